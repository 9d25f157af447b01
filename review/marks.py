"""The marks that a reviewer's requests leave on messages."""

from collections.abc import Mapping, Sequence

from ..schema import Mark, StoredMessage
from ..threads.questions.marks import mark_of
from .reviewer import Request, ReviewWindow

_NO_QUESTION = Mark(source="review", question=False)
_PROGRESS = (None, "ignored", "replied", "dropped", "answered", "solved")


def marks_of(window: ReviewWindow, requests: Sequence[Request] | None, made: Mapping[str, Mark]) -> dict[str, Mark]:
    """By id: one for each judged message, and for each earlier question that has moved on. None is on a person's.

    `made` are the marks of earlier windows, which these messages may not carry yet.
    """
    if requests is None:
        return {}

    def current(message: StoredMessage) -> Mark | None:
        return made.get(message.id) or mark_of(message, "review")

    marks = {message.id: _NO_QUESTION for message in window.judged if not mark_of(message, "correction")}
    first, last = window.messages[window.start].seq, window.messages[window.stop - 1].seq
    for lines, outcome, answer_ids, title in requests:
        seqs = [line.seq for line in lines]
        if min(seqs) > last or any(mark_of(line, "correction") for line in lines):
            continue
        known = ((line, mark) for line in lines if (mark := current(line)) and mark.question)
        asked, old = next(known, (lines[0], _NO_QUESTION))
        if asked.seq < window.messages[0].seq:
            # Most of what followed it was not shown, so this reading can only add to the last.
            if not old.question or _PROGRESS.index(outcome) <= _PROGRESS.index(old.outcome):
                continue
            answer_ids = list(dict.fromkeys([*answer_ids, *(old.answer_ids or ())]))
        elif max(seqs) < first and not old.question and current(asked):
            continue
        marks[asked.id] = Mark(source="review", outcome=outcome, answer_ids=answer_ids[:3], title=old.title or title)
    return marks
