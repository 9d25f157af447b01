"""A reviewer's pass over messages that are all there, as a file's are."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice, pairwise
from multiprocessing.pool import ThreadPool

from ..models.links import head_of
from ..schema import Mark, Period, StoredMessage
from ..schema.text import count
from .marks import marks_of
from .reviewer import (
    MOST_FAILURES,
    BudgetError,
    Findings,
    Proposal,
    Reviewer,
    ReviewError,
    ReviewWindow,
    WeakModelError,
)

_BLOCK = 10_000


def review_messages(
    messages: Iterable[StoredMessage],
    reviewer: Reviewer,
    advance: Callable[[int], None] = lambda _: None,
    period: Period | None = None,
) -> Iterator[StoredMessage]:
    """The same messages, of any mix of channels, reviewed. `advance` is told each number done.

    No tokens are spent outside the `period`. What fails stays as it was: call `reviewer.raise_if_failed` afterwards.
    """
    channels: defaultdict[str, _ReviewedChannel] = defaultdict(_ReviewedChannel)
    run, period = _Run(reviewer), period if period and reviewer.costs_tokens else Period()
    remaining, judged, moved = iter(messages), 0, 0
    blocks = iter(lambda: list(islice(remaining, None if reviewer.costs_tokens else _BLOCK)), [])
    for block, following in pairwise(chain(blocks, [[]])):
        later = _by_channel(following)
        windows = [
            window
            for name, own in _by_channel(block).items()
            for window in channels[name].windows(own, later[name], reviewer, period)
            if reviewer.wants(window)
        ]
        advance(len(block) - sum(window.size for window in windows))
        for part, findings in run.findings(windows):
            channels[part.messages[0].channel].take(part, findings)
            advance(part.size)
        for message in block:
            proposal = channels[message.channel].proposals.pop(message.id, None)
            moves = proposal is not None and proposal.parent_id != message.parent_id
            judged, moved = judged + (proposal is not None), moved + moves
            yield channels[message.channel].place(message, proposal if moves or reviewer.teaches else None)
    reviewer.say(f"Reviewed {count(judged, 'link')}, and changed {moved:,}.")
    run.finish()


class _Run:
    """Reviews several windows at once, and gives up on an endpoint that keeps failing."""

    def __init__(self, reviewer: Reviewer) -> None:
        self._reviewer = reviewer
        self._done = self._failed = self._failures_in_a_row = 0
        self._given_up: ReviewError | None = None
        self._missed: Counter[str] = Counter()
        """Messages, by cause."""

    def findings(self, windows: list[ReviewWindow]) -> Iterator[tuple[ReviewWindow, Findings]]:
        """In the windows' order."""
        self._reviewer.announce(windows)
        if not windows:
            return
        try:
            self._reviewer.check()
        except WeakModelError:
            raise
        except ReviewError as error:
            self._given_up = error
        # Unlike an executor's threads, these do not make Ctrl-C wait for their answers.
        with ThreadPool(self._reviewer.parallel) as pool:
            for window, (parts, failure) in zip(windows, pool.imap(self._settle, windows), strict=True):
                self._done += (done := sum(part.size for part, _ in parts))
                if failure:
                    self._missed[str(failure)] += window.size - done
                    self._failed += 0 if isinstance(failure, BudgetError) else window.size - done
                yield from parts

    def finish(self) -> None:
        self._reviewer.sum_up()
        for cause, number in self._missed.items():
            self._reviewer.say(f"warning: no review of {count(number, 'message')}: {cause}")
        if self._failed > self._done:
            self._reviewer.failure = ReviewError(f"most of the review failed: {self._missed.most_common(1)[0][0]}")

    def _settle(self, window: ReviewWindow) -> tuple[list[tuple[ReviewWindow, Findings]], ReviewError | None]:
        parts: list[tuple[ReviewWindow, Findings]] = []
        if self._given_up:
            return parts, self._given_up
        try:
            parts.extend(self._reviewer.settle(window))
        except ReviewError as error:
            self._failures_in_a_row = 0 if parts or isinstance(error, BudgetError) else self._failures_in_a_row + 1
            if error.fatal or self._failures_in_a_row >= MOST_FAILURES:
                self._given_up = error
            return parts, error
        self._failures_in_a_row = 0
        return parts, None


def _by_channel(messages: Iterable[StoredMessage]) -> defaultdict[str, list[StoredMessage]]:
    grouped = defaultdict(list)
    for message in messages:
        grouped[message.channel].append(message)
    return grouped


class _ReviewedChannel:
    def __init__(self) -> None:
        self.proposals: dict[str, Proposal] = {}
        self._marks: dict[str, Mark] = {}
        self._recent: list[StoredMessage] = []
        self._threads: dict[str, str] = {}
        self._heads: dict[str, str] = {}
        """A native thread's id, to the first message that belonged to it."""

    def windows(
        self, block: list[StoredMessage], later: list[StoredMessage], reviewer: Reviewer, period: Period
    ) -> Iterator[ReviewWindow]:
        first, known = len(self._recent), self._recent + block
        self._recent = known[max(len(known) - reviewer.lookback, 0) :]
        inside = [index for index in range(first, len(known)) if known[index].timestamp in period]
        start, stop = (inside[0], inside[-1] + 1) if inside else (0, 0)
        whole = ReviewWindow(known + later[: reviewer.lookahead], start, stop, {each.id: each for each in known}.get)
        while start < stop:
            end = max(start, reviewer.lookback) + reviewer.step
            # What would be shown anyway needs no window of its own.
            end = stop if end + reviewer.lookahead >= len(whole.messages) else min(end, stop)
            yield whole.around(start, end, reviewer.lookback, reviewer.lookahead)
            start = end

    def take(self, window: ReviewWindow, findings: Findings) -> None:
        self.proposals |= findings.links
        self._marks |= marks_of(window, findings.requests, self._marks)

    def place(self, message: StoredMessage, proposal: Proposal | None) -> StoredMessage:
        """The message under its final parent, in the thread that its parent has ended up in."""
        changes: dict[str, object] = {}
        parent_id = proposal.parent_id if proposal else message.parent_id
        if proposal:
            changes = {
                "parent_id": parent_id,
                "confidence": proposal.confidence,
                "alternatives": [],
                "source": "review",
            }
        if mark := self._marks.pop(message.id, None):
            changes["marks"] = (mark,)
        head = self._head_of(message)
        if head and self._threads.get(parent_id or "") != self._threads[head]:
            changes["parent_id"] = parent_id = head
        thread_id = message.id if parent_id is None else self._threads.get(parent_id, str(message.thread_id))
        self._threads[message.id] = thread_id
        if thread_id != message.thread_id:
            changes["thread_id"] = thread_id
        others = [(other, self._threads.get(other.parent_id or "", other.thread_id)) for other in message.alternatives]
        if not proposal and any(other.thread_id != now for other, now in others):
            changes["alternatives"] = [other.model_copy(update={"thread_id": now}) for other, now in others]
        return message.model_copy(update=changes) if changes else message

    def _head_of(self, message: StoredMessage) -> str | None:
        """A native thread stays whole when a review parts its head from the parent that the model gave a member."""
        if message.source != "reply":
            return None
        if (head := head_of(message, self._heads)) in self._threads:
            return head
        if message.in_thread:
            self._heads[message.in_thread] = message.id
        return None
