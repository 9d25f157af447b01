"""What the bot needs from a platform, and what it offers in return. A room is a channel on the platform's side."""

import asyncio
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Collection, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from time import monotonic
from typing import Protocol, TypeVar

from ..schema import Message, StoredMessage, UnbraidError
from .events import ChatCommand, RoomEvent
from .lines import Line

EventT = TypeVar("EventT", bound=RoomEvent)

ALWAYS = datetime.min.replace(tzinfo=UTC)
"""Since when a person may read a room whose whole history is open to them."""


class PlatformRefusal(UnbraidError):
    """The platform said no, and will again. The text names the missing permission."""


@dataclass(frozen=True)
class CommandRequest:
    room: str
    sender: str
    command: ChatCommand
    message: Message
    """The message that asked. A slash command's has no id, since nobody else saw it."""
    respond: Callable[[Sequence[Line]], Awaitable[None]] | None = None
    """Given where the platform has a way to answer this very request."""
    unasked: bool = False
    """If the bot cannot say it in private, it says nothing."""


class RoomListener(Protocol):
    """None of these waits, so a handler that calls one before its first `await` keeps the platform's order."""

    def watch(self, room: str) -> None:
        """The bot is in this room."""

    def watches(self, room: str) -> bool: ...

    def missed(self, room: str | None = None, brief_since: datetime | None = None) -> None:
        """Events may have been missed, in one room or in all. Call it before passing on later ones.

        `brief_since` is the start of a break so short that the platform will probably send them again.
        """

    def receive(self, room: str, event: RoomEvent) -> None: ...

    def ask(self, request: CommandRequest) -> None: ...


class Adapter(ABC):
    prefix: str
    """With a room after it, the default name of its channel in the service."""
    helpers: str | None = None
    """The room that hears of waiting questions."""
    has_history = True

    @abstractmethod
    async def run(self, listener: RoomListener) -> None:
        """Passes on events for ever. Raises `UnbraidError` if it cannot start, and reconnects once it has."""

    @abstractmethod
    def names(self, room: str) -> Sequence[str]:
        """What people call the bot there."""

    @abstractmethod
    async def say(self, room: str, lines: Sequence[Line], in_thread: str | None = None) -> None:
        """To the whole room, or in one of its native threads."""

    @abstractmethod
    async def tell(self, request: CommandRequest, lines: Sequence[Line]) -> None:
        """To the asker alone."""

    @abstractmethod
    async def readable(self, request: CommandRequest, rooms: Collection[str]) -> dict[str, datetime]:
        """Those of the rooms that the platform surely shows to the asker, each with the time from which it does."""

    @abstractmethod
    async def readable_by_all(self, room: str, audience: str) -> datetime | None:
        """The time from which everyone who can read `audience` surely can read `room`, if they can."""

    def title(self, room: str) -> str:
        return room

    async def history(self, room: str, since: datetime, thorough: bool) -> Sequence[RoomEvent]:
        """Everything from that time on, oldest first. Unless `thorough`, it may leave out what is slow to find."""
        return []

    async def is_deleted(self, room: str, message: StoredMessage) -> bool:
        """Asked of a stored message that history lacks. True only if the platform had it, and says that it is gone."""
        return False

    async def complete(self, event: EventT) -> EventT:
        """Adds what takes a request to learn. It runs in the room's order."""
        return event


class RateLimiter:
    """Lets `burst` sends through at once, and then one every `seconds`."""

    def __init__(self, seconds: float, burst: int = 1) -> None:
        self.seconds, self.burst = seconds, burst
        self.paid_until = -float("inf")

    def reserve(self, now: float) -> float:
        """Takes the next turn, and says how long it is until then."""
        self.paid_until = max(self.paid_until, now) + self.seconds
        return max(0.0, self.paid_until - self.seconds * self.burst - now)

    async def wait(self) -> None:
        await asyncio.sleep(self.reserve(monotonic()))
