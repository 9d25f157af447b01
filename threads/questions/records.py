"""What is kept of a question: the model's judgement, overruled by marks, with messages named by their `seq`."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Container, Iterable, Mapping, Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from operator import attrgetter
from typing import NamedTuple

from ...schema import JudgedBy, Outcome, StoredMessage
from ..text import fallback_title, telling_title
from .features import NEAR
from .judgement import Judgement
from .marks import overrule
from .model import REACH

_MOST_ANSWER_LINES, _MOST_HELPERS = 5, 10
_SAME_TURN = timedelta(minutes=3)


class QuestionRecord(NamedTuple):
    """Its title is its only text, so that whatever else is shown of it is read afresh."""

    seq: int
    id: str
    thread_id: str
    timestamp: datetime
    outcome: Outcome
    title: str
    judged_by: JudgedBy
    lines: list[int]
    answers: list[int]
    answer_id: str | None
    answer_lines: list[int]
    confirmation: int | None
    reply: int | None
    replied_at: datetime | None
    followed: bool
    """Another person wrote in its thread after it, whether or not to it."""
    helpers: list[int]
    """One reply by each person who took it up."""

    @property
    def waiting(self) -> bool:
        """The one meaning of "unanswered" and "open"."""
        return self.outcome == "ignored"


def with_neighbours(seqs: Iterable[int]) -> list[int]:
    """In order, with all those within `NEAR` of them."""
    found: list[int] = []
    for seq in sorted(seqs):
        found += range(max(seq - NEAR, found[-1] + 1 if found else 1), seq + NEAR + 1)
    return found


def records_of(
    judgements: Iterable[Judgement],
    messages: Sequence[StoredMessage],
    wanted: Container[int],
    resolved: Mapping[str, int],
    cited: Mapping[str, StoredMessage],
) -> list[QuestionRecord]:
    """The questions at the `wanted` seqs. `messages` are all that the model was given.

    `resolved` has the seq through which a person resolved each thread, and `cited` the messages that marks name.
    """
    by_id = {**cited, **{message.id: message for message in messages}}
    threads = defaultdict(list)
    for message in messages:
        threads[message.thread_id].append(message)
    judged: dict[str, Judgement] = {}
    for judgement in judgements:
        # A mark holds on to its question, whichever of the lines the model now takes for the main one.
        for key in [key for key in judgement.line_ids if by_id[key].marks] or [judgement.id]:
            judged[key] = replace(judgement, id=key)
    records = []
    for asked in messages:
        if (asked.id in judged or asked.marks) and asked.seq in wanted and asked.is_speech:
            thread_id, members = str(asked.thread_id), threads[asked.thread_id]
            start = bisect_right(members, asked.seq, key=attrgetter("seq"))
            later = [each for each in members[start : start + REACH] if each.is_speech]
            is_resolved = asked.seq <= resolved.get(thread_id, 0)
            # What it replied to has expired, and without that a helper's question back would pass for a request.
            orphan = start == 1 and asked.id != thread_id
            if found := overrule(None if orphan else judged.get(asked.id), asked, later, is_resolved, by_id):
                records.append(_record(found, asked, later, by_id))
    return records


def _record(
    judgement: Judgement, asked: StoredMessage, later: list[StoredMessage], by_id: Mapping[str, StoredMessage]
) -> QuestionRecord:
    answers = [by_id[key] for key in judgement.answer_ids]
    others = [each for each in later if each.person != asked.person and not each.bot]
    replies = [by_id[judgement.reply_id]] if judgement.reply_id else []
    replies += (each for each in answers if each.person != asked.person and not each.bot)
    if judgement.outcome != "ignored":
        own = {asked.id, *judgement.line_ids}
        replies += (each for each in others if each.parent_id in own)
    replies.sort(key=attrgetter("seq"))
    helpers = {each.person: each.seq for each in reversed(replies)}
    return QuestionRecord(
        seq=asked.seq,
        id=asked.id,
        thread_id=str(asked.thread_id),
        timestamp=asked.timestamp,
        outcome=judgement.outcome,
        title=judgement.title or telling_title(asked) or fallback_title(asked),
        judged_by=judgement.judged_by,
        lines=sorted({asked.seq, *(by_id[key].seq for key in judgement.line_ids)}),
        answers=[each.seq for each in answers],
        answer_id=answers[0].id if answers else None,
        answer_lines=_answer_lines(answers, later, asked) if answers else [],
        confirmation=by_id[judgement.confirmation_id].seq if judgement.confirmation_id else None,
        reply=replies[0].seq if replies else None,
        replied_at=replies[0].timestamp if replies else None,
        followed=bool(others),
        helpers=sorted(helpers.values())[:_MOST_HELPERS],
    )


def _answer_lines(answers: list[StoredMessage], later: list[StoredMessage], asked: StoredMessage) -> list[int]:
    """The best answer, its writer's other answers, a line that leads into it, and those that follow in one breath."""
    best = answers[0]
    lines = {each.seq for each in answers if each.person == best.person}

    def same_turn(one: StoredMessage, other: StoredMessage) -> bool:
        to_another = other.addressees and asked.author not in other.addressees
        return one.person == other.person and abs(other.timestamp - one.timestamp) <= _SAME_TURN and not to_another

    if (place := next((index for index, each in enumerate(later) if each.seq == best.seq), None)) is not None:
        if place and same_turn(best, before := later[place - 1]) and before.text.rstrip().endswith(":"):
            lines.add(before.seq)
        for before, after in zip(later[place:], later[place + 1 :], strict=False):
            if len(lines) >= _MOST_ANSWER_LINES or not same_turn(before, after):
                break
            lines.add(after.seq)
    return sorted(lines)
