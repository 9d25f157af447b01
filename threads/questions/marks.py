"""A person's word wins over a review's, and that over the model's."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from ...schema import Mark, MarkChange, Outcome, StoredMessage
from .judgement import Judgement

_WITH_ANSWER = ("solved", "answered")


def mark_of(message: StoredMessage, source: str) -> Mark | None:
    return next((mark for mark in message.marks if mark.source == source), None)


def marked(message: StoredMessage, change: MarkChange, last_id: str) -> StoredMessage:
    """The message with its mark from that source changed. `last_id` is the latest message of its thread."""
    mark = mark_of(message, change.source) or Mark(source=change.source)
    fields = dict(mark) | {"question": True}
    if change.question is False:
        fields = {"source": change.source, "question": False}
    elif change.reopen:
        fields |= {"outcome": None, "answer_ids": None, "reopened_after": last_id}
    elif change.outcome:
        kept = mark.answer_ids if change.outcome in _WITH_ANSWER else None
        fields |= {"outcome": change.outcome, "answer_ids": kept}
    elif change.answer_ids and mark.outcome not in _WITH_ANSWER:
        fields["outcome"] = None
    if change.answer_ids is not None:
        fields["answer_ids"] = list(dict.fromkeys(change.answer_ids))
    if change.title is not None:
        fields["title"] = " ".join(change.title.split()) or None
    others = unmarked(message, change.source).marks
    return message.model_copy(update={"marks": (*others, Mark(**fields))})


def unmarked(message: StoredMessage, source: str) -> StoredMessage:
    return message.model_copy(update={"marks": tuple(mark for mark in message.marks if mark.source != source)})


def without_review_title(message: StoredMessage) -> StoredMessage:
    """A reviewer wrote it from text that may since have been erased or edited away."""
    marks = [mark.model_copy(update={"title": None}) if mark.source == "review" else mark for mark in message.marks]
    return message.model_copy(update={"marks": tuple(marks)})


def overrule(
    judgement: Judgement | None,
    asked: StoredMessage,
    later: Sequence[StoredMessage],
    resolved: bool,
    by_id: Mapping[str, StoredMessage],
) -> Judgement | None:
    """`later` is what follows in its thread, and `resolved` says that a person resolved the thread after it."""
    review, correction = mark_of(asked, "review"), mark_of(asked, "correction")
    if not (last.question if (last := correction or review) else judgement):
        return None
    if judgement is None:
        judgement = Judgement(asked.id, str(asked.thread_id), "ignored", "")
        judgement = _counting_from(asked.seq, judgement, asked, later, by_id)
    if review and review.question:
        judgement = _apply(review, judgement, asked, later, by_id)
    if resolved and judgement.outcome not in ("solved", "dropped"):
        judgement = replace(judgement, outcome="solved", judged_by="correction")
    return _apply(correction, judgement, asked, later, by_id) if correction else judgement


def _apply(
    mark: Mark,
    judgement: Judgement,
    asked: StoredMessage,
    later: Sequence[StoredMessage],
    by_id: Mapping[str, StoredMessage],
) -> Judgement:
    if mark.reopened_after:
        judgement = _counting_from(by_id.get(mark.reopened_after, asked).seq, judgement, asked, later, by_id)
    outcome: Outcome = judgement.outcome
    answer_ids = judgement.answer_ids
    if mark.answer_ids is not None:
        answer_ids = tuple(key for key in mark.answer_ids if key in by_id and by_id[key].is_speech)
        if answer_ids and outcome != "solved":
            outcome = "answered"
        elif not answer_ids and outcome == "answered":
            outcome = "replied"
    outcome = mark.outcome or outcome
    return replace(
        judgement,
        outcome=outcome,
        answer_ids=answer_ids if outcome in _WITH_ANSWER else (),
        confirmation_id=judgement.confirmation_id if outcome == "solved" else None,
        reply_id=None if outcome == "ignored" else judgement.reply_id,
        title=mark.title or judgement.title,
        judged_by="correction" if judgement.judged_by == "correction" else mark.source,
    )


def _counting_from(
    seq: int,
    judgement: Judgement,
    asked: StoredMessage,
    later: Sequence[StoredMessage],
    by_id: Mapping[str, StoredMessage],
) -> Judgement:
    """What became of it, by the messages after `seq` alone."""
    reply_id = next(
        (each.id for each in later if each.seq > seq and each.person != asked.person and not each.bot), None
    )
    answer_ids = tuple(key for key in judgement.answer_ids if by_id[key].seq > seq)
    confirmed = judgement.confirmation_id is not None and by_id[judgement.confirmation_id].seq > seq
    outcome: Outcome = "solved" if confirmed else "answered" if answer_ids else "replied" if reply_id else "ignored"
    confirmation_id = judgement.confirmation_id if confirmed else None
    return replace(
        judgement, outcome=outcome, answer_ids=answer_ids, confirmation_id=confirmation_id, reply_id=reply_id
    )
