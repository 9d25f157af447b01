"""The one interface of all models, as the service sees it. Importing it loads no torch."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Generic, NamedTuple, Protocol, TypeVar

from ..schema import Assignment, StoredMessage, UnbraidError
from .links import AnyMessage, Links
from .state.window import Array


class DeviceError(UnbraidError):
    """The GPU has failed. No message is at fault, so nothing that the call did may be kept."""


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
    messages: Sequence[AnyMessage]
    links: Links


class Decision(NamedTuple):
    """An `Assignment` as plain data, and what only evaluation needs beside it."""

    fields: dict[str, Any]
    runner_up: str | None = None
    """The likeliest parent other than the message itself."""
    also_starts: bool = False
    """The δ rule predicts a self-link as well as the parent."""


class Model(Protocol[StateT]):
    name: str
    encoder_name: str
    """Empty unless it has a sentence encoder."""
    tail: int
    """How many of the latest messages, system lines and tombstones apart, `rebuild` wants."""

    @property
    def device(self) -> str: ...

    @property
    def fingerprint(self) -> str: ...

    @property
    def label(self) -> str:
        """`name@fingerprint`, as assignments carry it."""

    def restore(self, rows: Mapping[str, bytes]) -> StateT:
        """The state that wrote these rows, exactly. No rows make a new channel."""

    def rebuild(self, messages: Sequence[StoredMessage]) -> StateT:
        """The state after these messages, oldest first, with their stored parents forced. Every row is new."""

    def amend(self, state: StateT, message: StoredMessage) -> list[str]:
        """Puts an edited message's new text in place of its old one, and gives its addressees."""

    def embed(self, texts: Sequence[str]) -> Array | None:
        """That encoder's unit vectors."""

    def assign(self, jobs: Sequence[Job[StateT]]) -> list[list[Assignment]]:
        """Decides many channels at once, one job each. If it raises, the jobs' states and links are spoilt."""
