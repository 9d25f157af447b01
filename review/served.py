"""One window of a service's channel: it is read, reviewed, and changed through the routes that people use."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import islice, takewhile
from multiprocessing.pool import ThreadPool

from ..client import Client, ServiceError, Unreachable
from ..client.process import is_absent
from ..schema import Mark, StoredMessage
from ..threads.questions.marks import mark_of
from .bookmarks import Bookmark
from .marks import marks_of
from .reviewer import Findings, Reviewer, ReviewError, ReviewWindow, Say

_MARKS_AT_ONCE = 16


@dataclass
class Visit:
    """`run` fills in how far it came."""

    client: Client
    reviewer: Reviewer
    channel: str
    place: Bookmark
    quiet: bool
    """The latest messages are judged too, with nothing after them."""
    on_move: Say
    more: bool = False
    """Another window may be ready."""
    judged: int = 0
    error: Exception | None = None
    past_window: Bookmark = Bookmark()  # noqa: RUF009
    """Where it would have come to, had nothing failed."""

    def run(self) -> "Visit":
        try:
            self._review_next()
        except (ReviewError, ServiceError, Unreachable) as error:
            self.error = error
        return self

    def _review_next(self) -> None:
        reviewer, after = self.reviewer, max(self.place.settled - self.reviewer.lookback, 0)
        messages, wanted = [], reviewer.lookback + reviewer.step + reviewer.lookahead
        with _unless_overtaken():
            listed = islice(self.client.iter_messages(self.channel, after=str(after)), wanted)
            messages = list(takewhile(lambda message: message.status == "assigned", listed))
        if self.place.is_void(messages):
            self.place, self.more = Bookmark(), True
            return
        start = sum(message.seq <= self.place.settled for message in messages)
        self.more = len(messages) == wanted
        ripe = max(len(messages) - reviewer.lookahead, start)
        unseen = bool(messages) and messages[-1].seq > self.place.seen
        stop = len(messages) if self.quiet and unseen and not self.more else ripe
        if stop == start:
            return

        def past(message: StoredMessage) -> Bookmark:
            # A teacher's word is final, and so nothing that it has judged needs another look.
            last_ripe = messages[ripe - 1].seq if ripe else 0
            settled = message.seq if reviewer.teaches else min(message.seq, last_ripe)
            return self.place.past(message)._replace(settled=max(settled, self.place.settled))

        made: dict[str, Mark] = {}
        self.past_window = past(messages[stop - 1])
        for part, findings in reviewer.settle(ReviewWindow(messages, start, stop, self._find)):
            self._move(part, findings)
            made |= (marks := marks_of(part, findings.requests, made))
            self._mark(part, findings, marks)
            if part.messages[part.start] is messages[start]:  # no part before it has failed
                start += part.size
                self.place = past(messages[start - 1])
            self.judged += len(findings.links.keys() | marks.keys())

    def _find(self, message_id: str) -> StoredMessage | None:
        with _unless_overtaken():
            return self.client.message(self.channel, message_id)
        return None

    def _move(self, window: ReviewWindow, findings: Findings) -> None:
        for message in window.judged:
            link = findings.links.get(message.id)
            if link and ((moves := link.parent_id != message.parent_id) or self.reviewer.teaches):
                with _unless_overtaken():
                    self.client.set_parent(self.channel, message.id, link.parent_id, source="review")
                    if moves:
                        change = "starts a thread" if link.parent_id is None else f"follows {link.parent_id}"
                        self.on_move(f"{self.channel}: message {message.id} now {change}")

    def _mark(self, window: ReviewWindow, findings: Findings, marks: dict[str, Mark]) -> None:
        stored = {message.id: mark_of(message, "review") for message in window.messages}
        stating = {line.id: request.lines for request in findings.requests or () for line in request.lines}
        changed = [(key, mark, stating.get(key, [])) for key, mark in marks.items() if mark != stored.get(key)]
        # The service judges a thread anew after a mark, and once is enough for those that come together.
        with ThreadPool(_MARKS_AT_ONCE) as pool:
            pool.starmap(self._put_mark, changed, chunksize=1)

    def _put_mark(self, key: str, mark: Mark, lines: list[StoredMessage]) -> None:
        put = partial(self.client.mark_question, self.channel, key, source="review")
        with _unless_overtaken():
            if not mark.question:
                put(question=False)
                return
            # A line may have been erased or edited while the model read it.
            intact = all((now := self._find(line.id)) and now.text == line.text for line in lines)
            title = (intact and mark.title) or ""
            if mark.outcome == "ignored":
                put(reopen=True, title=title)  # so that a reply counts at once, and not only after the next reading
            else:
                answers = (each for each in mark.answer_ids or () if (now := self._find(each)) and now.is_speech)
                put(outcome=mark.outcome, answer_ids=[*answers], title=title)


@contextmanager
def _unless_overtaken() -> Iterator[None]:
    """By a person, another reviewer, a deletion or retention."""
    try:
        yield
    except ServiceError as error:
        conflict = error.status == 409
        if not (conflict or is_absent(error) or error.code in ("unknown_parent", "invalid_parent", "unknown_answer")):
            raise
