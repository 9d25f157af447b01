"""The one interface of all models, as the service sees it. Importing it loads no torch."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Generic, Protocol, TypeVar

from ..schema import Assignment, Message, StoredMessage
from .links import Links


class State(Protocol):
    """One channel's model state: bounded, and derived from its messages."""

    @property
    def nbytes(self) -> int:
        """About how much memory it holds."""

    def take_changes(self) -> dict[str, bytes | None]:
        """The rows that changed since the last call, by name. `None` removes a row."""


StateT = TypeVar("StateT", bound=State)


@dataclass(slots=True)
class Job(Generic[StateT]):
    """A channel's next messages, in order. Each has its `id` and `timestamp`."""

    state: StateT
    messages: Sequence[Message]
    links: Links


class Model(Protocol[StateT]):
    name: str
    device: str
    tail: int
    """How many of the latest messages, system lines and tombstones apart, `rebuild` wants."""

    @property
    def fingerprint(self) -> str: ...

    @property
    def label(self) -> str:
        """`name@fingerprint`, as assignments carry it."""

    def restore(self, rows: Mapping[str, bytes]) -> StateT:
        """The state that wrote these rows, exactly. No rows make a new channel."""

    def rebuild(self, messages: Sequence[StoredMessage]) -> StateT:
        """The state after these messages, oldest first, with their stored parents forced. Every row is new."""

    def amend(self, state: StateT, message: StoredMessage) -> list[str] | None:
        """Puts an edited message's new text in place of its old one, and gives its addressees.

        `None` means that this model cannot: drop the state, and `rebuild` it.
        """

    def assign(self, jobs: Sequence[Job[StateT]]) -> list[list[Assignment]]:
        """Decides many channels at once, one job each. If it raises, the jobs' states and links are spoilt."""
