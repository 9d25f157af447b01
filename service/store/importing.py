"""What imports need beyond posting: where each channel came from, taking turns, and putting older messages first."""

import asyncio
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager, suppress

from ...schema import ChannelOrigin, Message, StoredMessage
from . import scripts
from .database import NEWS, WORK, Database, command, new_token
from .errors import ConflictError, StoreError, no_channel
from .layout import LINEAGE, Table
from .pins import Pinner
from .reading import PageReader
from .rows import ThreadRow, body_of
from .transport.node import Argument

_PAGE, _PAGE_BYTES = 500, 1 << 20
_CLAIM_SECONDS, _STAGE_SECONDS, _PAUSE = 6, 60, 0.1
_CATCH_UPS = 100


class ImportStore:
    def __init__(self, database: Database) -> None:
        self._database = database

    async def channels(self, prefix: str) -> dict[str, ChannelOrigin]:
        rows = await self._database.channels(prefix, "origin", "import_prefix")
        return {
            name: ChannelOrigin(origin=origin and origin.decode(), prefix=None if under is None else under.decode())
            for name, _, origin, under in rows
        }

    async def last_and_edited(self, channel: str) -> tuple[int, set[str]]:
        """The channel's last seq, and the ids of its messages that were edited."""
        reads = command("HGET", Table.META, "last"), command("HKEYS", Table.FIRST_TEXTS)
        last, edited = await self._database.read(channel, *reads)
        return int(last or 0), set(map(bytes.decode, edited))

    async def note(self, channel: str, noted: ChannelOrigin) -> None:
        """What is noted already stays."""
        fields = ("origin", noted.origin), ("import_prefix", noted.prefix)
        parts = [part for name, value in fields if value is not None for part in (name, value)]
        if not await self._database.run(scripts.NOTE_ORIGIN, channel, *parts):
            raise no_channel()

    @asynccontextmanager
    async def turn(self, name: str, wait: float) -> AsyncIterator[None]:
        """Two files of one name are merged one after the other, whichever API processes they reach."""
        token, deadline = new_token(), asyncio.get_running_loop().time() + wait

        async def claim(seconds: int) -> bool:
            return bool(await self._database.run(scripts.CLAIM, name, token, seconds * 1000))

        async def renew() -> None:
            while True:
                await asyncio.sleep(_CLAIM_SECONDS / 3)
                with suppress(StoreError):
                    await claim(_CLAIM_SECONDS)

        while not await claim(_CLAIM_SECONDS):
            if asyncio.get_running_loop().time() > deadline:
                raise ConflictError("another file of this name is being imported; send it again later", "channel_busy")
            await asyncio.sleep(_PAUSE)
        renewing = asyncio.create_task(renew())
        try:
            yield
        finally:
            renewing.cancel()
            with suppress(StoreError):
                await claim(0)

    async def insert(self, channel: str, messages: Iterable[tuple[Message, str | None]]) -> str | None:
        """Puts each message before the one with that id, or last, and has the whole channel threaded again.

        The new order is built aside and swapped in by one script, so a crash leaves either the old channel or the new.
        Gives its last id, or `None`, with nothing done, if the channel had any change but posts meanwhile.
        """
        (generation, changes, assigned, reordered), waiting = await self._database.read(
            channel,
            command("HMGET", Table.META, "generation", "changes", "assigned", "reordered"),
            command("HLEN", Table.CHANGES),
        )
        if generation is None or waiting or int(assigned) < int(reordered or 0):
            return None
        stage = _Stage(self._database, channel, generation.decode())
        try:
            return stage.last_id if await stage.build(messages) and await stage.swap(changes or b"") else None
        finally:
            with suppress(StoreError):
                await stage.discard()


class _Stage:
    def __init__(self, database: Database, channel: str, generation: str) -> None:
        self._database, self._channel, self._generation = database, channel, generation
        self._token = generation[:LINEAGE] + new_token()[LINEAGE:]
        self._pinner = Pinner()
        self._writes: list[Argument] = []
        self._bytes = self._size = self._kept = self._pins = self._last = 0
        self.last_id = ""

    async def build(self, messages: Iterable[tuple[Message, str | None]]) -> bool:
        cursor = None
        while cursor != b"0":
            scan = command("HSCAN", Table.THREADS, cursor or 0, "COUNT", _PAGE)
            ((cursor, found),) = await self._database.read(self._channel, scan)
            self._pinner.add_threads(ThreadRow.decode(row).summary for row in found[1::2])
        remaining = iter(messages)
        waiting = next(remaining, None)
        async for stored, body in self._unread():
            while waiting and waiting[1] == stored.id:
                await self._add(str(waiting[0].id), body_of(waiting[0]))
                waiting = next(remaining, None)
            await self._keep(stored, body)
        while waiting and waiting[1] is None:
            await self._add(str(waiting[0].id), body_of(waiting[0]))
            waiting = next(remaining, None)
        return waiting is None

    async def swap(self, changes: bytes) -> bool:
        """`changes` counted the channel's when it was first read. What has been posted since goes last."""
        database, channel = self._database, self._channel
        topics = [database.topic(database.place(channel), name) for name in (WORK, NEWS)]
        dropped = [table.value for table in Table if table is not Table.FIRST_TEXTS]
        for _ in range(_CATCH_UPS):
            await self._flush()
            facts = self._generation, changes, self._last, self._size, self._pins
            if (
                outcome := await database.run(scripts.SWAP, channel, self._token, *topics, *facts, *dropped)
            ) != b"behind":
                return bool(outcome == b"swapped")
            async for stored, body in self._unread():
                await self._keep(stored, body)
        return False

    async def discard(self) -> None:
        await self._database.run(scripts.UNSTAGE, self._channel, self._token, 0)

    async def _unread(self) -> AsyncIterator[tuple[StoredMessage, bytes]]:
        more = True
        while more:
            rows, more = await PageReader(self._database).rows(self._channel, self._last, _PAGE, descending=False)
            for row in rows:
                self._last = row.seq
                yield row.parse(self._channel), row.body

    async def _keep(self, stored: StoredMessage, body: bytes) -> None:
        self._kept += 1
        await self._add(stored.id, body)
        if pin := self._pinner.pin(stored, follows_new=self._size > self._kept):
            self._pins += 1
            await self._write(Table.PINS, str(self._size), pin.encode())

    async def _add(self, message_id: str, body: bytes) -> None:
        self._size, self.last_id = self._size + 1, message_id
        await self._write(Table.IDS, message_id, str(self._size))
        await self._write(Table.BODIES, str(self._size), body)

    async def _write(self, table: Table, field: str, value: str | bytes) -> None:
        self._writes += table.value, field, value
        self._bytes += len(value)
        if len(self._writes) >= 6 * _PAGE or self._bytes >= _PAGE_BYTES:
            await self._flush()

    async def _flush(self) -> None:
        await self._database.run(scripts.STAGE, self._channel, self._token, _STAGE_SECONDS, *self._writes)
        self._writes, self._bytes = [], 0
