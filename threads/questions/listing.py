"""Questions as they are shown, and pages of them, from one channel or many."""

import asyncio
from base64 import urlsafe_b64decode, urlsafe_b64encode
from collections import defaultdict
from collections.abc import AsyncIterator, Collection, Iterable, Mapping, Sequence
from datetime import datetime
from heapq import nlargest

from ...schema import OUTCOMES, Outcome, Period, Question, QuestionPage, StoredMessage, UnbraidError
from ..text import title_of
from .records import QuestionRecord
from .source import QuestionSource

_ALWAYS = Period()
_CHANNELS_AT_ONCE, _RECORDS_A_STEP, _DESCRIBED_A_STEP = 32, 500, 100
_PAGE_CHARACTERS = 2_000_000

Found = tuple[QuestionSource, QuestionRecord]
_Key = tuple[datetime, int, str]


class CursorError(UnbraidError):
    pass


def parse_outcomes(given: Iterable[str]) -> list[Outcome]:
    """Each may be several, with commas between."""
    names = {name.strip().lower() for each in given for name in each.split(",")} - {""}
    if unknown := names.difference(OUTCOMES):
        raise ValueError(f'"{min(unknown)[:40]}" is not one of {", ".join(OUTCOMES)}')
    return [outcome for outcome in OUTCOMES if outcome in names]


async def list_questions(
    sources: Sequence[QuestionSource],
    *,
    open: bool = True,
    outcome: Collection[Outcome] = (),
    period: Period = _ALWAYS,
    thread: str | None = None,
    after: str | None = None,
    limit: int = 100,
) -> QuestionPage:
    """Newest first. `outcome` overrules `open`, which keeps those that nobody has taken up.

    A `thread` is one of the first source.
    """
    outcomes: Collection[Outcome] = outcome or (("ignored",) if open else OUTCOMES)
    before = key_in(after) if after else None
    if thread is None:
        found = await newest(sources, outcomes, period, limit + 1, before)
    else:
        within = [each async for each in _in_thread(sources[0], thread, outcomes) if each[1].timestamp in period]
        found = nlargest(limit + 1, (each for each in within if not before or _key(each) < before), key=_key)
    questions: list[Question] = []
    shown = 0
    while shown < min(len(found), limit) and sum(map(_size, questions)) < _PAGE_CHARACTERS:
        step = found[shown : min(shown + _DESCRIBED_A_STEP, limit)]
        questions += await describe_found(step)
        shown += len(step)
    return QuestionPage(messages=questions, next=cursor_of(_key(found[shown - 1])) if shown < len(found) else None)


async def newest(
    sources: Sequence[QuestionSource], outcomes: Collection[Outcome], period: Period, limit: int, before: _Key | None
) -> list[Found]:
    best: list[Found] = []
    for start in range(0, len(sources), _CHANNELS_AT_ONCE):
        if len(best) == limit:
            period = Period(best[-1][1].timestamp, period.until)
        some = sources[start : start + _CHANNELS_AT_ONCE]
        # One more, as the first may be the cursor's own.
        lists = await asyncio.gather(
            *(each.records(outcomes, period, before and before[:2], limit + 1) for each in some)
        )
        found = [(source, record) for source, records in zip(some, lists, strict=True) for record in records]
        best = nlargest(limit, best + [each for each in found if not before or _key(each) < before], key=_key)
    return best


async def _in_thread(source: QuestionSource, thread_id: str, outcomes: Collection[Outcome]) -> AsyncIterator[Found]:
    for thread in await source.threads([thread_id]):
        async for records in all_records(source, Period(thread.started_at, thread.updated_at), outcomes):
            for record in records:
                if record.thread_id == thread_id:
                    yield source, record


async def all_records(
    source: QuestionSource, period: Period = _ALWAYS, outcomes: Collection[Outcome] = OUTCOMES
) -> AsyncIterator[list[QuestionRecord]]:
    """In batches, newest first."""
    records = await source.records(outcomes, period, None, _RECORDS_A_STEP)
    while records:
        yield records
        records = await source.records(outcomes, period, (records[-1].timestamp, records[-1].seq - 1), _RECORDS_A_STEP)


async def describe(source: QuestionSource, records: Sequence[QuestionRecord]) -> list[Question]:
    """Each with its messages as they now are. One whose own message is gone is left out."""
    named = ((*each.lines, *each.answers, *each.answer_lines, each.confirmation, each.reply) for each in records)
    messages = await source.messages(sorted({seq for seqs in named for seq in seqs if seq}))
    said = {message.seq: message for message in messages if message.is_speech}
    return [question_of(record, said) for record in records if record.seq in said]


async def describe_found(found: Sequence[Found]) -> list[Question]:
    by_source = defaultdict(list)
    for source, record in found:
        by_source[source].append(record)
    lists = await asyncio.gather(*(describe(source, records) for source, records in by_source.items()))
    questions = {(each.channel, each.seq): each for described in lists for each in described}
    return [questions[key] for source, record in found if (key := (source.channel, record.seq)) in questions]


def question_of(record: QuestionRecord, said: Mapping[int, StoredMessage]) -> Question:
    asked = said[record.seq]
    lines, answers, answer_lines = (
        [said[seq] for seq in seqs if seq in said] for seqs in (record.lines, record.answers, record.answer_lines)
    )
    return Question(
        **vars(asked),
        outcome=record.outcome,
        answer_ids=[each.id for each in answers],
        # Until it is judged again, its title may hold the words of a line that was erased.
        title=record.title if len(lines) == len(record.lines) else title_of(asked.text),
        judged_by=record.judged_by,
        line_ids=[each.id for each in lines],
        full_text="\n".join(each.text for each in lines),
        answer=answers[0] if answers else None,
        answer_line_ids=[each.id for each in answer_lines],
        answer_text="\n".join(each.text for each in answer_lines) or None,
        confirmation=said.get(record.confirmation or 0),
        first_reply=said.get(record.reply or 0),
    )


def _size(question: Question) -> int:
    return 2 * (len(question.full_text) + len(question.answer_text or ""))


def _key(found: Found) -> _Key:
    source, record = found
    return record.timestamp, record.seq, source.channel


def cursor_of(key: _Key) -> str:
    moment, seq, channel = key
    return urlsafe_b64encode(f"{moment.isoformat()} {seq} {channel}".encode()).decode().rstrip("=")


def key_in(cursor: str) -> _Key:
    try:
        moment, seq, channel = urlsafe_b64decode(cursor + "==").decode().split(" ", 2)
        if moment.endswith("+00:00") and seq.isdecimal() and len(seq) <= 12:
            return datetime.fromisoformat(moment), int(seq), channel
    except ValueError:
        pass
    raise CursorError("after: this is not a cursor; pass the `next` of the page before")
