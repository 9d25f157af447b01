"""A worker's only way to Redis: it fetches operations, reads what they need, and commits what they come to."""

import asyncio
from collections import defaultdict
from collections.abc import Awaitable, Callable, Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from itertools import chain
from time import thread_time
from typing import Any, NamedTuple

import orjson

from ...models.state.window import Array
from ...schema import StoredMessage
from ...threads.questions.model import QuestionModel
from ...threads.summary import WORDS_READ
from ..settings import StoreSettings
from . import judging, scripts
from .batches import ChannelBatch, QueuedChange, WriteBatch
from .changes import Change, ChangeResult
from .database import ENCODE, NEWS, WORK, Database, command, new_token
from .editing import ChannelEditor
from .errors import ConflictError, InvalidError, NotFoundError, StoreError
from .layout import ROOT, Table
from .reading import PageReader
from .retention import Sweeper, expire
from .rows import ThreadRow
from .transport.listener import Listener
from .transport.script import Call, Place

_FETCH_BYTES, _CHANNEL_BYTES = 16 << 20, 32 << 10
"""Long messages cost the model more, so a round takes fewer of them."""


class Committed(NamedTuple):
    version: str
    written: list[WriteBatch]
    unleased: list[WriteBatch]
    """Refused, as their partition's lease had lapsed."""
    errors: list[StoreError]
    more: set[Place]
    """The partitions that still have work."""


class WorkQueue:
    """Calls on many channels leave out those that cannot be read now. They keep their place in the queue."""

    def __init__(self, settings: StoreSettings, questions: QuestionModel) -> None:
        self._database = Database(settings)
        self._pages = PageReader(self._database)
        self._sweeper = Sweeper(self._database)
        self._questions, self._judging = questions, judging.JudgingSchedule(self._database)

    async def open(self) -> None:
        await self._database.open()

    async def close(self) -> None:
        await self._database.close()

    def place(self, channel: str) -> Place:
        return self._database.place(channel)

    def listen(self, wake: Callable[[Place], None]) -> Listener:
        """Calls `wake` with each partition that may have work."""
        return self._database.listen(WORK, lambda place, _: wake(place), wake)

    async def sweep(self, places: Collection[Place]) -> None:
        """Queues what retention has to drop, if a sweep is due."""
        await self._sweeper.sweep(places)

    async def keep_judging(self, held: Callable[[], Collection[Place]]) -> None:
        """Queues the judging of what has been written in the partitions that are `held`, until it is cancelled."""
        await self._judging.run(self._questions.name, held)

    async def serve_encoder(self, worker: str, encode: Callable[[list[str]], Awaitable[Array | None]]) -> None:
        """Answers `EncodingClient`s, until it is cancelled. `encode` gives `None` where it fails."""
        database, requests = self._database, asyncio.Queue[bytes]()
        topic = ENCODE + worker.encode()
        listener = database.listen(topic, lambda _, request: requests.put_nowait(request), lambda _: None, [ROOT])
        try:
            while True:
                name, token, texts = orjson.loads(await requests.get())
                vectors = await encode(texts)
                with suppress(StoreError):
                    body = b"" if vectors is None else vectors.astype("<f4").tobytes()
                    await database.publish(name.encode(), b"%s %s" % (token.encode(), body))
        finally:
            await listener.close()

    async def fetch(self, places: Sequence[Place], quota: int, budget: int) -> list[ChannelBatch]:
        """At most `quota` messages from a channel, and about `budget` from a partition. It removes nothing."""
        terms = (quota, budget, _FETCH_BYTES // len(places), _CHANNEL_BYTES, WORDS_READ)
        replies = await self._database.router.try_all([Call(scripts.FETCH, place, terms) for place in places])
        return [
            ChannelBatch.decode(each, reply[0]) for reply in replies if isinstance(reply, list) for each in reply[1]
        ]

    async def states(self, channels: Sequence[str]) -> dict[str, dict[str, bytes]]:
        """The stored rows of the model's state."""
        calls = {channel: self._database.reading(channel, [command("HGETALL", Table.STATE)]) for channel in channels}
        return {
            channel: {name.decode(): value for name, value in zip(flat[::2], flat[1::2], strict=True)}
            for channel, (flat,) in (await self._ask(calls)).items()
        }

    async def versions(self, channels: Iterable[str]) -> dict[str, str]:
        """A channel that was deleted has an empty one."""
        shares = defaultdict(list)
        for channel in channels:
            shares[self.place(channel)].append(channel)
        replies = await self._database.router.try_all([Call(scripts.VERSIONS, *share) for share in shares.items()])
        return {
            channel: (version or b"").decode()
            for share, reply in zip(shares.values(), replies, strict=True)
            if isinstance(reply, list)
            for channel, version in zip(share, reply, strict=True)
        }

    async def tail(self, batch: ChannelBatch, length: int) -> list[StoredMessage]:
        return await self._pages.tail(batch.channel, batch.assigned, length)

    async def with_links(self, batches: Sequence[ChannelBatch]) -> list[ChannelBatch]:
        """Fills in their `links` and `pins`."""
        reads = {
            each.channel: self._database.reading(
                each.channel, [command("HMGET", Table.PINS, *range(each.assigned + 1, each.last + 1))]
            )
            for each in batches
            if each.assigned < each.reordered
        }
        pins = await self._ask(reads)
        batches = [batch for batch in batches if batch.channel in pins or batch.channel not in reads]
        for batch in batches:
            if batch.channel in pins:
                batch.take_pins(*pins[batch.channel])
        asked = {batch.channel: names for batch in batches if (names := _named_ids(batch))}
        replies = await self._ask({each: self._database.call(scripts.LINKS, each, *asked[each]) for each in asked})
        for batch in batches:
            for name, reply in zip(asked.get(batch.channel, ()), replies.get(batch.channel, ()), strict=False):
                anchor, own, anchored = reply
                if own:
                    batch.links.threads[name] = orjson.loads(own)["thread_id"]
                if anchored:
                    batch.links.anchors[name] = anchor.decode()
                    batch.links.threads[anchor.decode()] = orjson.loads(anchored)["thread_id"]
        return [batch for batch in batches if batch.channel in replies or batch.channel not in asked]

    async def threads(self, wanted: Mapping[WriteBatch, Collection[str]]) -> dict[WriteBatch, dict[str, ThreadRow]]:
        """The rows of those of these threads that have messages, ready to be added to."""
        calls = {
            writes.batch.channel: self._database.reading(writes.batch.channel, [command("HMGET", Table.THREADS, *ids)])
            for writes, ids in wanted.items()
            if ids
        }
        replies = await self._ask(calls)
        found: dict[WriteBatch, dict[str, ThreadRow]] = {}
        for writes, ids in wanted.items():
            if not ids:
                found[writes] = {}
            elif reply := replies.get(writes.batch.channel):
                rows = [row for row in map(ThreadRow.decode, filter(None, reply[0])) if row.summary.size]
                editor = ChannelEditor(self._database, writes)
                try:
                    found[writes] = {row.summary.id: await editor.up_to_date(row) for row in rows}
                except StoreError:
                    continue
        return found

    async def apply(self, batch: ChannelBatch, queued: QueuedChange, tail: int) -> WriteBatch:
        """A long change takes several rounds, and leaves the inbox in the last. `tail` is the model's."""
        editor = ChannelEditor(self._database, WriteBatch(batch))
        if queued.token == judging.TOKEN:
            began = thread_time()
            await judging.JudgingStep(editor, self._questions).run()
            editor.writes.run("XDEL", Table.INBOX, queued.entry)
            self._judging.note_step(thread_time() - began)
            return editor.writes
        try:
            result = await _step(editor, queued, tail)
        except (NotFoundError, ConflictError, InvalidError) as refusal:
            return self.refuse(batch, queued, refusal)
        return _finished(editor.writes, queued, result) if result else editor.writes

    def refuse(self, batch: ChannelBatch, queued: QueuedChange, error: StoreError) -> WriteBatch:
        return _finished(WriteBatch(batch), queued, ChangeResult.of(error))

    async def commit(self, batches: Sequence[WriteBatch], lease: str) -> Committed:
        """A channel that has changed since it was fetched is neither written nor reported."""
        database, done = self._database, Committed(new_token(), [], [], [], set())
        shares: dict[Place, list[WriteBatch]] = defaultdict(list)
        for writes in batches:
            shares[database.place(writes.batch.channel)].append(writes)
        calls = []
        for place, share in shares.items():
            arguments = chain.from_iterable(writes.arguments() for writes in share)
            calls.append(Call(scripts.COMMIT, place, (lease, database.topic(place, NEWS), done.version, *arguments)))
        for (place, share), reply in zip(shares.items(), await database.router.try_all(calls), strict=True):
            if isinstance(reply, StoreError):
                done.errors.append(reply)
            elif reply is None:
                done.unleased.extend(share)
            else:
                done.written.extend(writes for writes, written in zip(share, reply[1], strict=True) if written)
                if reply[0]:
                    done.more.add(place)
        for writes in batches:
            self._judging.note(writes.batch.channel, len(writes.batch.messages))
        return done

    async def mark_slow(self, batches: Sequence[ChannelBatch], alone: bool) -> None:
        """Tells whoever takes them next that they outlasted a lease: `suspect`, or if one did so alone, `overdue`."""
        call = self._database.call
        await self._ask(
            {
                each.channel: call(
                    scripts.MARK_SLOW, each.channel, each.version, each.last, int(alone or not each.messages)
                )
                for each in batches
            }
        )

    async def _ask(self, calls: Mapping[str, Call]) -> dict[str, Any]:
        """One round trip. The replies by channel, without those that failed."""
        replies = await self._database.router.try_all(list(calls.values())) if calls else []
        return {key: reply for key, reply in zip(calls, replies, strict=True) if not isinstance(reply, StoreError)}


def _named_ids(batch: ChannelBatch) -> list[str]:
    """A message's own id matters only where it may be the late root of a native thread."""
    own = batch.has_anchors
    named = (name for each in batch.messages for name in (each.reply_to, each.in_thread, each.id if own else None))
    return list(dict.fromkeys(filter(None, chain(named, batch.links.pinned.values()))))


async def _step(editor: ChannelEditor, queued: QueuedChange, tail: int) -> ChangeResult | None:
    """`None` while the change has more to do."""
    change, result = Change.model_validate_json(queued.json), ChangeResult()
    match change.kind:
        case "correct":
            await editor.correct(change)
        case "edit":
            await editor.edit(change.text or "", queued.edited)
        case "delete":
            await editor.delete(change.target)
        case "thread":
            await editor.update_thread(change)
        case "mark" | "unmark":
            await editor.mark(change)
        case "erase":
            erased, rest = await editor.erase(change)
            result.erased = editor.batch.tally + erased
            if rest:
                editor.writes.put(Table.CHANGES, queued.token, rest.model_dump_json(exclude_defaults=True))
                editor.writes.put(Table.META, "tally", result.erased)
                return None
        case "expire":
            if not await expire(editor, change, tail):
                return None
    return result


def _finished(writes: WriteBatch, queued: QueuedChange, result: ChangeResult) -> WriteBatch:
    writes.result = result.model_dump_json()
    writes.run("XDEL", Table.INBOX, queued.entry)
    writes.put(Table.CHANGES, queued.token, None)
    if writes.batch.tally:
        writes.put(Table.META, "tally", None)
    return writes
