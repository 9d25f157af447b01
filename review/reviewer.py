"""What a reviewer is: it takes a second look at a window of messages, once later ones are known."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

from ..schema import Outcome, StoredMessage, UnbraidError

Say = Callable[[str], None]
"""Tells the user one line."""
Find = Callable[[str], StoredMessage | None]
"""A message of the same channel, by its id."""

_FEWEST_JUDGED, _LEAST_CONTEXT = 4, 6


class ReviewError(UnbraidError):
    """A window could not be reviewed. Its messages stay as they were."""

    fatal = False
    """The next window would fail too."""


class WindowError(ReviewError):
    """The endpoint works, and gave nothing of use for this window."""


class TooLongError(WindowError):
    """The window or its answer does not fit the model."""


class BudgetError(ReviewError):
    """The next request would cost more than is left."""


class WeakModelError(ReviewError):
    """It would do worse than the small model."""


class Proposal(NamedTuple):
    parent_id: str | None
    confidence: float


class Request(NamedTuple):
    lines: list[StoredMessage]
    """The asker's messages that state it, the fullest first."""
    outcome: Outcome
    answer_ids: list[str]
    title: str | None


class Findings(NamedTuple):
    links: dict[str, Proposal]
    """By the messages' ids. Some may be left out."""
    requests: list[Request] | None = None
    """All that the window holds, if the reviewer looks for them."""


@dataclass(frozen=True, slots=True)
class ReviewWindow:
    """`messages[start:stop]` are to be judged. The rest of these messages, all of one channel, are their context."""

    messages: Sequence[StoredMessage]
    start: int
    stop: int
    find: Find = lambda _: None

    @property
    def judged(self) -> list[StoredMessage]:
        return [message for message in self.messages[self.start : self.stop] if message.is_speech]

    @property
    def movable(self) -> list[StoredMessage]:
        """Only guesses: never a native link, a declared start, a person's correction or an earlier review."""
        guesses = (message for message in self.judged if message.source in ("model", "rule"))
        return [message for message in guesses if not (message.new_thread or message.in_thread)]

    def smaller(self) -> list["ReviewWindow"]:
        """Its halves, each with less context. None, if it is as small as can be of use."""
        size, context = self.stop - self.start, max(self.start, len(self.messages) - self.stop)
        if size <= _FEWEST_JUDGED and context <= _LEAST_CONTEXT:
            return []
        context, middle = max(context * 3 // 4, size // 8, _LEAST_CONTEXT), self.start + size // 2
        spans = [(self.start, middle), (middle, self.stop)] if size > _FEWEST_JUDGED else [(self.start, self.stop)]
        return [_window(self.messages, start, stop, context, context, self.find) for start, stop in spans]


class Reviewer(ABC):
    lookback = 300
    """Messages that it is given before those that it judges."""
    lookahead = 12
    """Messages that it wants after them."""
    step = 5000
    """The most that it judges at once."""
    parallel = 1
    """Windows that it may be given at the same time."""
    teaches = False
    """Its answers are labels: a link that it confirms is marked as reviewed too."""
    costs_tokens = False
    """So a whole file is announced before any of it is reviewed, and a service is asked about in larger windows."""

    def __init__(self, say: Say = lambda _: None) -> None:
        self.say = say
        self.failure: ReviewError | None = None
        """Why most of a pass over a file failed, if it did."""

    @abstractmethod
    def review(self, window: ReviewWindow) -> Findings:
        """It may raise `ReviewError`."""

    def wants(self, window: ReviewWindow) -> bool:
        return bool(window.movable)

    def announce(self, windows: Sequence[ReviewWindow] | None = None) -> None:  # noqa: B027
        """Says what the user should know before these windows are reviewed, or before a service is followed."""

    def prepare(self) -> None:  # noqa: B027
        """Before the first window. It may raise `ReviewError`."""

    def remarks(self) -> list[str]:
        """What the user should know afterwards."""
        return []

    def raise_if_failed(self) -> None:
        if self.failure:
            raise self.failure

    def windows(self, messages: Sequence[StoredMessage], start: int, stop: int, find: Find) -> Iterator[ReviewWindow]:
        while start < stop:
            end = max(start, self.lookback) + self.step
            # What would be shown anyway needs no window of its own.
            end = stop if end + self.lookahead >= len(messages) else min(end, stop)
            yield _window(messages, start, end, self.lookback, self.lookahead, find)
            start = end

    def settle(self, window: ReviewWindow) -> Iterator[tuple[ReviewWindow, Findings]]:
        """The window, or else its parts that fit, each with the findings that may be carried out."""
        try:
            links, requests = self.review(window) if self.wants(window) else Findings({})
        except TooLongError:
            if not (parts := window.smaller()):
                raise
            for part in parts:
                yield from self.settle(part)
            return
        shown = {message.id: message for message in window.messages}

        def points_back(message: StoredMessage, parent_id: str | None) -> bool:
            parent = parent_id and (shown.get(parent_id) or window.find(parent_id))
            return parent_id is None or bool(parent and parent.is_speech and parent.seq < message.seq)

        proposed = ((message, links[message.id]) for message in window.movable if message.id in links)
        yield window, Findings({each.id: link for each, link in proposed if points_back(each, link[0])}, requests)


class Relinker(Protocol):
    @property
    def lookahead(self) -> int: ...

    def relink(self, messages: Sequence[StoredMessage]) -> list[tuple[str | None, float]]: ...


class HindsightReviewer(Reviewer):
    def __init__(self, network: Relinker, say: Say = lambda _: None) -> None:
        super().__init__(say)
        self._network, self.lookahead = network, network.lookahead

    def review(self, window: ReviewWindow) -> Findings:
        links = zip(window.messages, self._network.relink(window.messages), strict=True)
        known = {None, *(message.id for message in window.messages)}
        # A link to a message before the window was not among the network's choices.
        return Findings({message.id: Proposal(*link) for message, link in links if message.parent_id in known})


def _window(
    messages: Sequence[StoredMessage], start: int, stop: int, before: int, after: int, find: Find
) -> ReviewWindow:
    left = max(start - before, 0)
    return ReviewWindow(messages[left : stop + after], start - left, stop - left, find)
