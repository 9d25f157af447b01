"""Drops old messages, where the operator has asked for it. The feed gives each one's age."""

from collections import defaultdict
from collections.abc import Collection
from time import monotonic

import orjson

from ...schema import StoredMessage
from ...threads.summary import MAX_PARTICIPANTS
from . import scripts
from .batches import LONG_THREAD, native_trace, traces
from .changes import Change, enqueuing
from .database import Database, new_token
from .editing import ChannelEditor
from .errors import StoreError
from .layout import MAX_SEQ, Table, member, participation
from .reading import WholeThread
from .rows import ThreadRow
from .transport.script import Call, Place

GRACE_MS = 5000
"""A message outlives the count by this long, so that its poster and the live feeds can read it."""

_SWEEP_SECONDS, _CHANNELS_A_SWEEP, _EVENTS_A_STEP = 1.0, 200, 256
_FOR_EVER = 10**15


class Sweeper:
    """Walks the channels, a page of each partition at a time, and queues an expiry for those that need one."""

    def __init__(self, database: Database) -> None:
        count, days = database.settings.retain_messages, database.settings.retain_days
        max_age_ms = _FOR_EVER if days is None else int(min(days * 86_400_000, _FOR_EVER))
        self._policy = Change(kind="expire", keep=count or MAX_SEQ, keep_ms=GRACE_MS, max_age_ms=max_age_ms)
        self._database, self._wanted = database, bool(count or days)
        self._cursors: dict[Place, bytes] = {}
        self._due = 0.0

    async def sweep(self, places: Collection[Place]) -> None:
        if not self._wanted or monotonic() < self._due:
            return
        self._due = monotonic() + _SWEEP_SECONDS
        database, policy = self._database, self._policy
        terms = (_CHANNELS_A_SWEEP, policy.keep, policy.keep_ms, policy.max_age_ms)
        calls = [Call(scripts.SWEEP, place, (self._cursors.get(place, b"-"), *terms)) for place in places]
        expiries = []
        for place, reply in zip(places, await database.router.try_all(calls), strict=True):
            if not isinstance(reply, StoreError):
                channels, self._cursors[place] = reply
                expiries += [enqueuing(database, channel.decode(), new_token(), policy) for channel in channels]
        await database.router.try_all(expiries)


async def expire(editor: ChannelEditor, policy: Change, tail: int) -> bool:
    """One bounded step. Says whether that was all."""
    batch, writes = editor.batch, editor.writes
    first, events = batch.first, []
    for entry, (_, kind, *_) in await editor.read("XRANGE", Table.FEED, "-", "+", "COUNT", _EVENTS_A_STEP):
        age = batch.age_ms(entry)
        if age <= policy.max_age_ms and (batch.assigned - first < policy.keep or age <= policy.keep_ms):
            break
        events.append(entry)
        first += kind == b"message"
    if events:
        writes.run("XDEL", Table.FEED, *events)
        writes.put(Table.META, "floor", events[-1])
    if first > batch.first:
        await _drop_before(editor, first)
        remembered = await editor.pages.tail(batch.channel, batch.assigned, tail) if batch.fingerprint else []
        if not remembered or remembered[0].seq < first:
            writes.drop_state()
    return len(events) < _EVENTS_A_STEP


async def _drop_before(editor: ChannelEditor, first: int) -> None:
    writes, channel = editor.writes, editor.channel
    dropped: list[StoredMessage] = []
    while (after := editor.batch.first - 1 + len(dropped)) < first - 1:
        rows, _ = await editor.pages.rows(channel, after, first - 1 - after, descending=False)
        if not rows:
            return  # the channel was deleted and made anew, so the commit will fail
        dropped += (row.parse(channel) for row in rows)
    by_thread = defaultdict(list)
    for message in dropped:
        by_thread[str(message.thread_id)].append(message)
        for table in (Table.BODIES, Table.ASSIGNMENTS, Table.FIRST_ASSIGNMENTS):
            writes.put(table, message.seq, None)
        for table in (Table.IDS, Table.FIRST_TEXTS):
            writes.put(table, message.id, None)
    for stored in await editor.read("HMGET", Table.THREADS, *(message.id for message in dropped)):
        if stored and (row := ThreadRow.decode(stored)).summary.merged_into is not None:
            writes.remove_thread(row)
    await _forget_citations(editor, dropped, first)
    kept: list[StoredMessage] = []
    for thread_id, messages in by_thread.items():
        kept += await _shrink(editor, thread_id, messages, first)
    await _pass_on_native_threads(editor, dropped, kept)
    writes.put(Table.META, "first", first)


async def _forget_citations(editor: ChannelEditor, dropped: list[StoredMessage], first: int) -> None:
    """Of the messages that go, and by them. A question that stays is judged again, which notes its own anew."""
    cited = (key for message in dropped for mark in message.marks for key in mark.cited_ids)
    ids = [*(message.id for message in dropped), *cited]
    for key, citing in zip(ids, await editor.questions.fields(Table.CITED, ids), strict=True):
        if citing:
            editor.writes.put(Table.CITED, key, None)
            editor.writes.judge_again([seq for seq in orjson.loads(citing) if seq >= first])


async def _shrink(
    editor: ChannelEditor, thread_id: str, dropped: list[StoredMessage], first: int
) -> list[StoredMessage]:
    """Takes messages off a thread's start. Gives those that it read of the rest: no more than the summary needs."""
    channel, writes = editor.channel, editor.writes
    lost = {trace for each in dropped for trace in (*traces(each, thread_id), native_trace(each.id, thread_id))}
    kept: list[StoredMessage] = []
    while True:
        after, count = (kept[-1].seq, len(kept)) if kept else (first - 1, LONG_THREAD)
        rows, more, stored = await editor.pages.members(channel, thread_id, after, count, descending=False)
        kept += (row.parse(channel) for row in rows)
        old = ThreadRow.decode(stored)
        if not more:
            editor.rewrite(WholeThread(thread_id, old, dropped + kept), kept)
            return kept
        lost -= {trace for each in kept for trace in traces(each, thread_id)}
        last_seen = await editor.read("HMGET", Table.LAST_SEEN, *lost) if lost else []
        if old.outdated or len(kept) < LONG_THREAD or any(seq and int(seq) >= first for seq in last_seen):
            continue
        if row := _shortened(old, ThreadRow.of(thread_id, kept, old, writes.time), dropped, lost):
            for message in dropped:
                writes.index(Table.MEMBERS, member(thread_id, message.seq), False)
            for trace in lost:
                writes.remove_trace(trace)
            gone = {message.seq for message in dropped}
            row.summary.forget(gone)
            writes.judge_again({*gone, kept[0].seq})
            writes.put_thread(row)
            return kept


def _shortened(old: ThreadRow, start: ThreadRow, dropped: list[StoredMessage], lost: set[bytes]) -> ThreadRow | None:
    """The row of what remains, from its old one and that of its new `start`. `None` if they cannot tell."""
    was, summary = old.summary, start.summary
    stayed = [name for name in was.participants if participation(name, was.id) not in lost]
    names = list(dict.fromkeys(summary.participants + stayed))[:MAX_PARTICIPANTS]
    has_latest = summary.updated_at == was.updated_at or all(each.timestamp < was.updated_at for each in dropped)
    has_everyone = len(names) == MAX_PARTICIPANTS or len(was.participants) < MAX_PARTICIPANTS
    if not (summary.listed and summary.dated == was.dated and has_latest and has_everyone):
        return None
    summary.size, summary.participants, summary.updated_at = was.size - len(dropped), names, was.updated_at
    start.last_seq, start.stand_in_time = old.last_seq, old.stand_in_time
    start.gaps = [gap for gap in old.gaps if gap[1] > dropped[-1].seq]
    return start


async def _pass_on_native_threads(
    editor: ChannelEditor, dropped: list[StoredMessage], kept: list[StoredMessage]
) -> None:
    """A native thread whose root or anchor goes lives on in its oldest remaining message."""
    gone = {message.id for message in dropped}
    keys = gone | {message.in_thread for message in dropped if message.in_thread}
    anchors = await editor.anchors(keys)
    heirs = {message.in_thread: message.id for message in reversed(kept)}
    for key in keys:
        if anchors.get(key, key) in gone:
            editor.writes.put(Table.ANCHORS, key, heirs.get(key))
