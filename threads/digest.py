"""The figures of a period: its main threads, its questions, who helped, the wait for a reply, and its activity."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from heapq import nlargest
from math import inf, sqrt
from statistics import median

from ..schema import OUTCOMES, ActivityBucket, Digest, DigestThread, Helper, Outcome, Period, StoredMessage
from .periods import last_spoken_in
from .questions.listing import all_records, list_questions, questions_at
from .questions.records import QuestionRecord
from .questions.source import QuestionSource
from .text import telling_title

_MINUTE, _HOUR, _DAY = 60, 3600, 86_400
_STEPS = (_MINUTE, 5 * _MINUTE, 15 * _MINUTE, _HOUR, 3 * _HOUR, 6 * _HOUR, _DAY, 7 * _DAY, 28 * _DAY)
_BUCKETS, _HELPERS, _OPEN_QUESTIONS = 60, 10, 50
_A_MONDAY, _ONE_MINUTE = datetime(1, 1, 1, tzinfo=UTC), timedelta(minutes=1)
_ALWAYS = Period()


async def make_digest(sources: Sequence[QuestionSource], *, period: Period = _ALWAYS, limit: int = 10) -> Digest:
    """One digest of all these channels. `limit` is the number of main threads. Each message is read once."""
    tally = _Tally()
    for source in sources:
        async for messages in source.scan(period):
            tally.add_messages(source, [message for message in messages if message.is_speech])
        async for records in all_records(source, period):
            replies = await source.messages(
                [seq for record in records for seq in {*record.helpers, *record.answers[:1]}]
            )
            tally.add_questions(records, {message.seq: message for message in replies if message.is_speech})
    threads = [thread for source, key in tally.main_threads(limit) if (thread := await _main_thread(source, key))]
    waiting = await list_questions(sources, period=period, limit=_OPEN_QUESTIONS)
    step, activity = _activity(tally.minutes)
    wait = median(tally.waits or [inf])
    return Digest(
        since=min(tally.ends, default=None),
        until=max(tally.ends, default=None),
        last_message_at=None if tally.ends else await last_spoken_in(sources),
        messages=tally.minutes.total(),
        people=len(tally.names),
        thread_count=len(tally.voices),
        question_count=tally.outcomes.total(),
        outcomes={outcome: tally.outcomes[outcome] for outcome in OUTCOMES},
        open_question_count=tally.outcomes["ignored"],
        threads=threads,
        open_questions=waiting.messages,
        helpers=tally.helpers(),
        median_wait_seconds=wait if wait < inf else None,
        activity=activity,
        activity_step_seconds=step,
    )


class _Tally:
    def __init__(self) -> None:
        self.minutes: Counter[int] = Counter()
        self.ends: list[datetime] = []
        self.names: dict[str, str] = {}
        """The latest name of each person who wrote in the period."""
        self.voices: dict[tuple[QuestionSource, str], dict[str, int]] = defaultdict(dict)
        self.outcomes: Counter[Outcome] = Counter()
        self.waits: list[float] = []
        self._answers: Counter[str] = Counter()
        self._replies: Counter[str] = Counter()
        self._helper_names: dict[str, str] = {}

    def add_messages(self, source: QuestionSource, messages: list[StoredMessage]) -> None:
        for message in messages:
            person, voices = message.person, self.voices[source, str(message.thread_id)]
            self.minutes[(message.timestamp - _A_MONDAY) // _ONE_MINUTE] += 1
            voices[person] = voices.get(person, 0) + (not message.bot)
            self.names[person] = message.author
        if moments := [*self.ends, *(message.timestamp for message in messages)]:
            self.ends = [min(moments), max(moments)]

    def add_questions(self, records: list[QuestionRecord], replies: dict[int, StoredMessage]) -> None:
        """A question counts in the period in which it was asked, whenever its replies came."""
        for record in records:
            self.outcomes[record.outcome] += 1
            if record.waiting:
                self.waits.append(inf)
            elif record.replied_at:
                self.waits.append(max((record.replied_at - record.timestamp).total_seconds(), 0))
            helpers = {each.person: each.author for seq in record.helpers if (each := replies.get(seq))}
            self._replies.update(helpers.keys())
            self._helper_names.update(helpers)
            answer = replies.get(record.answers[0]) if record.answers else None
            if answer and answer.person in helpers:
                self._answers[answer.person] += 1

    def main_threads(self, count: int) -> list[tuple[QuestionSource, str]]:
        """Many voices count for more than one that goes on and on. Where people talk, a lone message is left out."""
        talks = [key for key, voices in self.voices.items() if sum(voices.values()) > 1] or list(self.voices)
        return nlargest(count, reversed(talks), key=lambda key: sum(map(sqrt, self.voices[key].values())))

    def helpers(self) -> list[Helper]:
        names = self._helper_names | self.names
        best = nlargest(_HELPERS, self._replies, key=lambda person: (self._answers[person], self._replies[person]))
        return [Helper(author=names[each], answers=self._answers[each], threads=self._replies[each]) for each in best]


async def _main_thread(source: QuestionSource, thread_id: str) -> DigestThread | None:
    if not (thread := next(iter(await source.threads([thread_id])), None)):
        return None
    said = [message for message in await source.opening(thread_id) if message.is_speech]
    asked = next(iter(await questions_at(source, await source.seqs_in(thread_id, 1))), None)
    # The title stands over the name of whoever wrote its words.
    telling = [(message, title) for message in said if (title := telling_title(message))]
    openings = [message for message, title in telling if title == thread.title] + [message for message, _ in telling]
    if asked and asked.title == thread.title:
        openings = await source.messages([asked.seq])
    if not (opening := next(iter(openings or said), None)):
        return None
    answer = asked.answer if asked else None
    return DigestThread(**dict(thread), channel=source.channel, opening=opening, asked=asked, answer=answer)


def _activity(minutes: Counter[int]) -> tuple[int, list[ActivityBucket]]:
    if not minutes:
        return _HOUR, []
    first, last = min(minutes) * _MINUTE, max(minutes) * _MINUTE
    longest = _STEPS[-1] * ((last - first) // (_STEPS[-1] * _BUCKETS) + 1)
    step = next((step for step in _STEPS if last // step - first // step < _BUCKETS), longest)
    counts = dict.fromkeys(range(first // step, last // step + 1), 0)
    for minute, count in minutes.items():
        counts[minute * _MINUTE // step] += count
    return step, [
        ActivityBucket(start=_A_MONDAY + timedelta(seconds=bucket * step), messages=count)
        for bucket, count in counts.items()
    ]
