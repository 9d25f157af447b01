"""What a reviewer is: it takes a second look at a window of messages, once later ones are known."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import NamedTuple

from ..schema import Outcome, StoredMessage, UnbraidError

Say = Callable[[str], None]
"""Tells the user one line."""

MOST_FAILURES = 4
"""Of windows in a row, or of the parts of one, after which the rest is not tried."""
_FEWEST_JUDGED, _LEAST_CONTEXT = 4, 6


class ReviewError(UnbraidError):
    """A window could not be reviewed, and its messages stay as they were. If it is `fatal`, the next would fail too."""

    def __init__(self, detail: str, fatal: bool = False) -> None:
        super().__init__(detail)
        self.fatal = fatal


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
    find: Callable[[str], StoredMessage | None] = lambda _: None
    """Any message of the channel, by its id."""
    brief: bool = False
    """Only the ends of each text are to be read."""

    @property
    def size(self) -> int:
        return self.stop - self.start

    @property
    def judged(self) -> list[StoredMessage]:
        return [message for message in self.messages[self.start : self.stop] if message.is_speech]

    @property
    def movable(self) -> list[StoredMessage]:
        """Only guesses: never a native link, a declared start, a person's correction or an earlier review."""
        guesses = (message for message in self.judged if message.source in ("model", "rule"))
        return [message for message in guesses if not (message.new_thread or message.in_thread)]

    def possible(self, links: dict[str, Proposal]) -> dict[str, Proposal]:
        """Those that give a movable message no parent, or an earlier one that somebody said."""
        shown = {message.id: message for message in self.messages}

        def points_back(message: StoredMessage, parent_id: str | None) -> bool:
            parent = parent_id and (shown.get(parent_id) or self.find(parent_id))
            return parent_id is None or bool(parent and parent.is_speech and parent.seq < message.seq)

        proposed = ((message, links[message.id]) for message in self.movable if message.id in links)
        return {message.id: link for message, link in proposed if points_back(message, link.parent_id)}

    def around(self, start: int, stop: int, before: int, after: int) -> "ReviewWindow":
        """A part of it, with so many messages as context."""
        left = max(start - before, 0)
        return ReviewWindow(self.messages[left : stop + after], start - left, stop - left, self.find)

    def smaller(self) -> list["ReviewWindow"]:
        """Its halves, each with less context, and as a last resort its brief form."""
        context = max(self.start, len(self.messages) - self.stop)
        if self.size <= _FEWEST_JUDGED and context <= _LEAST_CONTEXT:
            return [] if self.brief else [replace(self, brief=True)]
        context, middle = max(context * 3 // 4, self.size // 8, _LEAST_CONTEXT), self.start + self.size // 2
        cuts = [self.start, middle, self.stop] if self.size > _FEWEST_JUDGED else [self.start, self.stop]
        return [self.around(start, stop, context, context) for start, stop in pairwise(cuts)]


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
    checked = True
    """It may change things. Until then it needs `check`."""

    def __init__(self, say: Say = lambda _: None) -> None:
        self.say = say
        self.failure: ReviewError | None = None
        """Why most of a pass over a file failed, if it did."""

    @abstractmethod
    def review(self, window: ReviewWindow) -> Findings:
        """It may raise `ReviewError`."""

    def wants(self, window: ReviewWindow) -> bool:
        return bool(window.movable)

    def announce(self, windows: Sequence[ReviewWindow] = ()) -> None:  # noqa: B027
        """Says what the user should know before these windows are reviewed, or before a service is followed."""

    def check(self) -> None:  # noqa: B027
        """It may raise `ReviewError`."""

    def sum_up(self) -> None:  # noqa: B027
        """Says what the user should know afterwards."""

    def raise_if_failed(self) -> None:
        if self.failure:
            raise self.failure

    def settle(self, window: ReviewWindow) -> Iterator[tuple[ReviewWindow, Findings]]:
        """The window, or else its parts that fit, each with the findings that may be carried out.

        The error of a part that the model could not do is raised once the others have had their turn.
        """
        pending, failures = [window], list[WindowError]()
        while pending and len(failures) < MOST_FAILURES:
            part = pending.pop(0)
            try:
                links, requests = self.review(part) if self.wants(part) else Findings({})
            except TooLongError:
                if not (smaller := part.smaller()):
                    raise
                pending[:0] = smaller
            except WindowError as error:
                failures.append(error)
            else:
                yield part, Findings(part.possible(links), requests)
        if failures:
            raise failures[0]
