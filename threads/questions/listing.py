"""Questions as they are shown, and pages of them, from one channel or many."""

import asyncio
from collections.abc import AsyncIterator, Collection, Iterable, Mapping, Sequence
from heapq import nlargest
from itertools import chain

from ...schema import OUTCOMES, Outcome, Period, Question, QuestionPage, StoredMessage
from ..pages import Key, key_in, page_of
from ..text import title_of
from .records import QuestionRecord
from .source import QuestionSource

_ALWAYS = Period()
_CHANNELS_AT_ONCE, _RECORDS_A_STEP = 32, 500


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
    """Newest first. `outcome` overrules `open`, which keeps those that nobody has taken up."""
    outcomes: Collection[Outcome] = outcome or (("ignored",) if open else OUTCOMES)
    before = key_in(after) if after else None
    keys: list[Key] = []

    async def candidates(source: QuestionSource, period: Period) -> list[Key]:
        if thread is None:  # one more again, as the first may be the cursor's own
            records = await source.records(outcomes, period, before and before[:2], limit + 2)
        else:
            records = await source.records_at(await source.seqs_in(thread))
        found = [(each.timestamp, each.seq, source.channel) for each in records if each.outcome in outcomes]
        return [key for key in found if key[0] in period and (not before or key < before)]

    for start in range(0, len(sources), _CHANNELS_AT_ONCE):
        period = Period(keys[-1][0], period.until) if len(keys) > limit else period
        lists = await asyncio.gather(*(candidates(each, period) for each in sources[start : start + _CHANNELS_AT_ONCE]))
        keys = nlargest(limit + 1, chain(keys, *lists))
    named = {source.channel: source for source in sources}
    questions, cursor = await page_of(keys, limit, lambda channel, seqs: questions_at(named[channel], seqs))
    return QuestionPage(messages=[each for each in questions if each.outcome in outcomes], next=cursor)


async def all_records(source: QuestionSource, period: Period = _ALWAYS) -> AsyncIterator[list[QuestionRecord]]:
    """In batches, newest first."""
    start = None
    while records := await source.records(OUTCOMES, period, start, _RECORDS_A_STEP):
        yield records
        start = records[-1].timestamp, records[-1].seq - 1


async def questions_at(source: QuestionSource, seqs: Sequence[int]) -> list[Question]:
    return await describe(source, await source.records_at(seqs))


async def describe(source: QuestionSource, records: Sequence[QuestionRecord]) -> list[Question]:
    """Each with its messages as they now are. One whose own message is gone is left out."""
    named = ((*each.lines, *each.answers, *each.answer_lines, each.confirmation, each.reply) for each in records)
    messages = await source.messages(sorted({seq for seqs in named for seq in seqs if seq}))
    said = {message.seq: message for message in messages if message.is_speech}
    return [_question_of(record, said) for record in records if record.seq in said]


def _question_of(record: QuestionRecord, said: Mapping[int, StoredMessage]) -> Question:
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
