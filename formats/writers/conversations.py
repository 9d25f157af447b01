"""Messages gathered by thread, as the writers take them."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple, Protocol

from ...schema import DOUBTFUL, Period, StoredMessage, Thread


class Conversation(NamedTuple):
    thread: Thread | None
    """`None` for a join or a notice that nobody replied to."""
    messages: list[StoredMessage]
    questions: list[StoredMessage]
    """Those that nobody has taken up."""

    @property
    def channel(self) -> str:
        return self.messages[0].channel


def is_doubtful(message: StoredMessage) -> bool:
    return message.parent_id is not None and message.confidence is not None and message.confidence < DOUBTFUL


class Gatherer(Protocol):
    def add(self, message: StoredMessage) -> StoredMessage: ...

    def conversations(self, period: Period) -> Iterator[Conversation]: ...


class Selection(NamedTuple):
    """What is shown of the messages. Threads are judged whole, whatever part of them lies in the period."""

    gatherer: Gatherer
    period: Period

    def within(self, messages: Iterable[StoredMessage]) -> Iterator[StoredMessage]:
        if self.period == Period():
            return iter(messages)
        return (message for message in messages if message.timestamp in self.period)

    def conversations(self, messages: Iterable[StoredMessage] = ()) -> Iterator[Conversation]:
        """Adds these, then gives all: channel by channel, in the order in which they began."""
        for message in messages:
            self.gatherer.add(message)
        yield from self.gatherer.conversations(self.period)
