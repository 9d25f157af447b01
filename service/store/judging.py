"""Keeps the stored questions in step with the messages, off the path of any post.

A post writes nothing for it: all past `judged` in a channel's meta is new. A change flags the messages that it touched.
Judging is queued like a change, one bounded step at a time, by a reader that needs it or else by `JudgingSchedule`.
"""

import asyncio
import logging
import math
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from itertools import groupby, islice

import orjson

from ...schema import StoredMessage
from ...threads.questions.model import REACH, QuestionModel
from ...threads.questions.records import QuestionRecord, records_of, with_neighbours
from . import layout, scripts
from .database import WORK, Database, command
from .editing import ChannelEditor
from .errors import StoreError
from .layout import END, Table, member
from .questions import decode_record, encode_record, outcome_entry, thread_prefix
from .rows import ThreadRow
from .transport.script import Place

TOKEN = b"judge"
"""In the inbox, in the place of a change's token."""

_NEW_A_STEP, _CHANGED_A_STEP = 1000, 256
_TICK_SECONDS, _CHANNELS_A_TICK = 0.1, 8
_SHARE, _SHARE_WHEN_BUSY, _BUSY = 0.25, 0.02, 400
"""The part of a worker's time that judging may take unasked, and the messages a second past which it is busy."""
_MOST_OWED_SECONDS = 0.25
_log = logging.getLogger(__name__)


class JudgingSchedule:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._written: dict[str, None] = {}
        """The channels that may need judging, the longest waiting first."""
        self._walked: set[Place] = set()
        self._posted = 0
        self._owed = self._step_seconds = 0.0
        """The seconds that judging has taken beyond its share, and those of its last step."""

    def note(self, channel: str, messages: int) -> None:
        self._written[channel] = None
        self._posted += messages

    def note_step(self, seconds: float) -> None:
        """What readers asked for counts too, but must not hold the feeds back for long afterwards."""
        self._step_seconds, self._owed = seconds, min(self._owed + seconds, _MOST_OWED_SECONDS)

    async def run(self, model: str, held: Callable[[], Collection[Place]]) -> None:
        """Until it is cancelled. `held` gives the worker's partitions."""
        rate = 0.0
        while True:
            await asyncio.sleep(_TICK_SECONDS)
            # It rises at once and falls slowly, so that no step begins between two rounds of a flood.
            rate, self._posted = max(self._posted / _TICK_SECONDS, 0.8 * rate), 0
            allowed = (_SHARE_WHEN_BUSY if rate > _BUSY else _SHARE) * _TICK_SECONDS
            self._owed = max(self._owed - allowed, 0)
            try:
                await self._walk(model, held())
                if not self._owed:
                    await self._ask(model, min(math.ceil(allowed / (self._step_seconds or 1)), _CHANNELS_A_TICK))
            except StoreError as error:
                _log.debug("judging waits for Redis: %s", error)

    async def _walk(self, model: str, places: Collection[Place]) -> None:
        """Finds what a partition's last worker left unjudged, or judged with another model."""
        self._walked.intersection_update(places)
        for place in set(places) - self._walked:
            channels = await self._database.channels("", place=place, model=model)
            self._written |= {name: None for name, unjudged in channels if unjudged}
            self._walked.add(place)

    async def _ask(self, model: str, count: int) -> None:
        database, channels = self._database, list(islice(self._written, count))
        calls = []
        for channel in channels:
            del self._written[channel]
            calls.append(
                database.call(scripts.ASK_JUDGING, channel, model, database.topic(database.place(channel), WORK))
            )
        for channel, reply in zip(channels, await database.router.try_all(calls) if calls else (), strict=True):
            if isinstance(reply, StoreError):
                self._written[channel] = None


class JudgingStep:
    def __init__(self, editor: ChannelEditor, model: QuestionModel) -> None:
        self._editor, self._model, self._writes, self._source = editor, model, editor.writes, editor.questions
        self._messages: dict[int, StoredMessage] = {}

    async def run(self) -> None:
        """Changed and new messages come first. Then, the newest first, those that another model judged."""
        batch, writes, name = self._editor.batch, self._writes, self._model.name
        (stored, left, last_model), flagged = await self._editor.read_all(
            command("HMGET", Table.META, "judged", "stale", "judging_with"),
            command("ZRANGE", Table.UNJUDGED, 0, _CHANGED_A_STEP - 1),
        )
        judged = batch.assigned if stored is None else int(stored)  # an earlier release wrote the channel
        stale = int(left) if last_model == name.encode() else judged
        new = range(judged + 1, min(max(judged, batch.first - 1) + _NEW_A_STEP, batch.assigned) + 1)
        if flagged or new:
            await self._judge({*map(int, flagged), *range(max(new.start, batch.first), new.stop)}, announce=True)
            if flagged:
                writes.run("ZREM", Table.UNJUDGED, *flagged)
        elif stale:
            # Without events: they would have the hook and the bots go through the channel's whole past.
            old = range(max(stale - _NEW_A_STEP + 1, batch.first), stale + 1)
            await self._judge(set(old), announce=False)
            stale = old.start - 1 if old.start > batch.first else 0
        progress: dict[str, int | str] = {"judged": max(judged, new.stop - 1), "stale": stale, "judging_with": name}
        for field, value in (progress | ({} if stale else {"judge": name})).items():
            writes.put(Table.META, field, value)

    async def _judge(self, changed: set[int], announce: bool) -> None:
        await self._load(sorted(changed))
        citing = await self._source.fields(Table.CITED, [message.id for message in self._messages.values()])
        changed.update(seq for seqs in citing if seqs for seq in orjson.loads(seqs))
        wanted, needed = await self._reach(with_neighbours(changed))
        stretch = await self._load(with_neighbours(needed))
        old = {record.seq: record for record in await self._source.records_at(sorted(wanted))}
        asking = [self._messages[seq] for seq in wanted if seq in self._messages]
        rows = await self._rows({str(each.thread_id) for each in asking} | {each.thread_id for each in old.values()})
        resolved = {key: row.summary.resolved_seq for key, row in rows.items()}
        cited = await self._cited([message for message in asking if message.marks])
        try:
            records = records_of(self._model.judge(stretch), stretch, wanted, resolved, cited)
        except Exception as error:
            # A channel must not stop at it. Its text may hold the messages', which stay out of logs.
            where = {"channel": self._source.channel, "seq": min(wanted)}
            _log.error(
                "the question model failed with %s, so marks alone count here", type(error).__name__, extra=where
            )
            records = records_of((), stretch, wanted, resolved, cited)
        new = {record.seq: record for record in records}
        differing = sorted(seq for seq in old.keys() | new.keys() if old.get(seq) != new.get(seq))
        for seq in differing:
            self._put(old.get(seq), present=False)
            self._put(new.get(seq), present=True)
        updated = await self._follow(rows, old.values(), new.values())
        if announce:
            for seq in differing:
                message = self._messages.get(seq)
                if message and message.thread_id in rows and _shown(old.get(seq)) != _shown(new.get(seq)):
                    self._writes.announce("question", rows[message.thread_id], message)
                    updated.discard(message.thread_id)
            for message in self._messages.values():
                if message.thread_id in updated:  # such as one whose question was moved away
                    updated.remove(message.thread_id)
                    self._writes.announce("question", rows[message.thread_id], message)

    async def _load(self, seqs: Sequence[int]) -> list[StoredMessage]:
        missing = [seq for seq in seqs if seq not in self._messages]
        self._messages |= {message.seq: message for message in await self._source.messages(missing)}
        return [self._messages[seq] for seq in seqs if seq in self._messages]

    async def _reach(self, touched: list[int]) -> tuple[set[int], set[int]]:
        """The seqs whose judgements may depend on those `touched`, and the seqs on which theirs depend in turn."""
        await self._load(touched)
        reads = []
        for _, run in groupby(enumerate(touched), lambda pair: pair[1] - pair[0]):
            spans: dict[str, list[int]] = {}
            for _, seq in run:
                if message := self._messages.get(seq):
                    spans.setdefault(str(message.thread_id), [seq, seq])[1] = seq
            for thread_id, (first, last) in spans.items():
                low, high = layout.starting_with(thread_id.encode() + END)
                most = ("LIMIT", 0, 2 * REACH)
                reads.append(command("ZREVRANGEBYLEX", Table.MEMBERS, b"(" + member(thread_id, first), low, *most))
                reads.append(command("ZRANGEBYLEX", Table.MEMBERS, b"(" + member(thread_id, last), high, *most))
        wanted, needed = set(touched), set(touched)
        for entries in await self._editor.read_all(*reads):
            seqs = list(map(layout.seq_in, entries))
            wanted.update(seqs[:REACH])
            needed.update(seqs)
        return wanted, needed

    async def _rows(self, thread_ids: set[str]) -> dict[str, ThreadRow]:
        rows = map(ThreadRow.decode, filter(None, await self._source.fields(Table.THREADS, list(thread_ids))))
        return {row.summary.id: await self._editor.up_to_date(row) for row in rows if row.summary.size}

    async def _cited(self, marked: list[StoredMessage]) -> dict[str, StoredMessage]:
        """The messages that these ones' marks name, however far away. Each is noted, so that a change to it is seen."""
        citing = defaultdict(set)
        for message in marked:
            for mark in message.marks:
                for key in mark.cited_ids:
                    citing[key].add(message.seq)
        for key, stored in zip(citing, await self._source.fields(Table.CITED, list(citing)), strict=True):
            self._writes.put(Table.CITED, key, orjson.dumps(sorted(citing[key].union(orjson.loads(stored or "[]")))))
        seqs = await self._source.fields(Table.IDS, list(citing))
        return {message.id: message for message in await self._load([int(seq) for seq in seqs if seq])}

    def _put(self, record: QuestionRecord | None, present: bool) -> None:
        if record:
            self._writes.put(Table.QUESTIONS, record.seq, encode_record(record) if present else None)
            self._writes.index(Table.OUTCOMES, outcome_entry(record.outcome, record.timestamp, record.seq), present)
            for waiting in {False, record.waiting}:
                entry = b"%s%012d" % (thread_prefix(record.thread_id, waiting), record.seq)
                self._writes.index(Table.THREAD_QUESTIONS, entry, present)

    async def _follow(
        self, rows: dict[str, ThreadRow], old: Collection[QuestionRecord], new: Collection[QuestionRecord]
    ) -> set[str]:
        """Brings the threads into line with their questions. Gives those that changed."""
        replaced, fresh = _by_thread(old), _by_thread(new)
        lists = [(key, waiting) for key, row in rows.items() if row.summary.question for waiting in (False, True)]
        reads = []
        for key, waiting in lists:
            bounds = layout.starting_with(thread_prefix(key, waiting))
            reads.append(command("ZRANGEBYLEX", Table.THREAD_QUESTIONS, *bounds, "LIMIT", 0, len(replaced[key]) + 1))
        stored = {layout.seq_in(entry) for entries in await self._editor.read_all(*reads) for entry in entries}
        others = await self._source.fields(Table.QUESTIONS, sorted(stored - {record.seq for record in old}))
        for record in map(decode_record, filter(None, others)):
            fresh[record.thread_id].append(record)
        firsts = {key: min(records) for key, records in fresh.items()}
        askers = {each.seq: each.person for each in await self._load([first.seq for first in firsts.values()])}
        updated = set()
        for key, row in rows.items():
            before, shown, first = row.encode(), row.summary.public(), firsts.get(key)
            waiting_first = min((record for record in fresh[key] if record.waiting), default=None)
            row.summary.follow(first, askers.get(first.seq) if first else None, waiting_first)
            if first and not askers.get(first.seq):
                row.summary.forget({first.seq})  # it is gone, and a later step will find that
            if row.encode() != before:
                self._writes.put_thread(row)
            if row.summary.public() != shown:
                updated.add(key)
        return updated


def _by_thread(records: Iterable[QuestionRecord]) -> defaultdict[str, list[QuestionRecord]]:
    found = defaultdict(list)
    for record in records:
        found[record.thread_id].append(record)
    return found


def _shown(record: QuestionRecord | None) -> QuestionRecord | None:
    return record and record._replace(helpers=[])
