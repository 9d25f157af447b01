"""Pages of channels, messages and threads."""

import re
from base64 import b64decode, urlsafe_b64encode
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

import orjson

from ...schema import Period, StoredMessage
from . import layout, scripts
from .database import Database
from .errors import NotFoundError, bad_cursor, no_channel, no_thread
from .layout import END, MAX_SEQ, RANK_LENGTH, Table
from .rows import MessageRow, ThreadRow, listing, public_part
from .transport.script import Call

MODEL_FAILED = "model_failed"
"""The warning on a message that the model could not take. Its state holds no trace of one."""

PAGE_BYTES = 8 << 20
"""A page ends early past this size, so that no read holds Redis or fills memory."""

_SCAN = 1000
_TAIL_PAGE, _TAIL_SCAN = 256, 20_000
"""How far back a tail is sought, through system lines and tombstones."""


@dataclass(slots=True)
class WholeThread:
    id: str
    row: ThreadRow | None
    messages: list[StoredMessage]


class PageReader:
    def __init__(self, database: Database) -> None:
        self._database = database

    async def channels(self, *, prefix: str = "", after: str | None = None, limit: int = 100) -> bytes:
        """A `ChannelPage`, by name."""
        start, stop = layout.starting_with(prefix.encode())
        if after is not None and (name := _name_in(after)) >= prefix.encode():
            start = b"(" + name
        await self._database.open()
        calls = [
            Call(scripts.CHANNELS, place, (start, stop, limit + 1, "", "first", "last"))
            for place in self._database.places
        ]
        found = sorted(row for rows in await self._database.router.run_all(calls) for row in rows)
        following = urlsafe_b64encode(found[limit - 1][0]).decode().rstrip("=") if len(found) > limit else None
        channels = [
            {"name": name.decode(), "size": int(last) - int(first) + 1} for name, _, first, last in found[:limit]
        ]
        return orjson.dumps({"channels": channels, "next": following})

    async def rows(self, channel: str, after: int, limit: int, descending: bool) -> tuple[list[MessageRow], bool]:
        """The messages past the seq `after`, and whether there are more."""
        rows, last = await self.scan(channel, after, limit, descending, limit, Period())
        return rows, last is not None

    async def members(
        self, channel: str, thread_id: str, after: int, limit: int, descending: bool
    ) -> tuple[list[MessageRow], bool, bytes]:
        """The same within a thread, and the thread's row."""
        low, high = layout.starting_with(thread_id.encode() + END)
        start = b"(" + layout.member(thread_id, after)
        scan = ("ZREVRANGEBYLEX", start, low) if descending else ("ZRANGEBYLEX", start, high)
        reply = await self._database.run(scripts.THREAD, channel, thread_id, *scan, limit, PAGE_BYTES)
        if reply is None or reply[2] is None:
            raise no_channel() if reply is None else no_thread()
        return [MessageRow(*row) for row in reply[0]], bool(reply[1]), reply[2]

    async def whole_thread(self, channel: str, thread_id: str) -> WholeThread:
        thread, after, more = WholeThread(thread_id, None, []), 0, True
        while more:
            try:
                rows, more, row = await self.members(channel, thread_id, after, _SCAN, descending=False)
            except NotFoundError:
                break
            thread.row = ThreadRow.decode(row)
            thread.messages += (each.parse(channel) for each in rows)
            after = rows[-1].seq if rows else after
        return thread

    async def parents(self, message: StoredMessage, limit: int, steps: int) -> list[StoredMessage]:
        """Up the chain from a message, nearest first and without tombstones."""
        rows = await self._database.run(scripts.PARENTS, message.channel, message.seq, limit, steps, PAGE_BYTES)
        return [MessageRow(*row).parse(message.channel) for row in rows]

    async def tail(self, channel: str, last: int, length: int) -> list[StoredMessage]:
        """The `length` messages up to `last` that a model took, and up to as many system lines and tombstones."""
        tail: list[StoredMessage] = []
        before, more, spoken = last + 1, True, 0
        while more and spoken < length and last - before < length + _TAIL_SCAN:
            rows, more = await self.rows(channel, before, _TAIL_PAGE, descending=True)
            for row in rows:
                message, before = row.parse(channel), row.seq
                counts = message.kind != "system" and not message.deleted
                failed = any(warning.code == MODEL_FAILED for warning in message.warnings)
                if failed or (not counts and len(tail) - spoken >= length):
                    continue
                tail.append(message)
                if (spoken := spoken + counts) == length:
                    break
        return tail[::-1]

    async def messages(
        self,
        channel: str,
        *,
        after: str | None = None,
        limit: int = 100,
        descending: bool = False,
        since: datetime | None = None,
        until: datetime | None = None,
    ) -> bytes:
        """A `MessagePage`. A period includes both of its ends."""
        start: int | None = _seq_in(after, descending)
        if since is None and until is None:
            return _page(channel, *await self.rows(channel, start or 0, limit, descending))
        # Timestamps need not rise with seq, so all are looked at. One more than the limit shows that there is more.
        found: list[MessageRow] = []
        while start is not None and len(found) <= limit and sum(len(row.body) for row in found[:-1]) < PAGE_BYTES:
            wanted = limit + 1 - len(found)
            rows, start = await self.scan(channel, start, wanted, descending, _SCAN, Period(since, until))
            found += rows
        more = start is not None or len(found) > limit
        return _page(channel, found[:-1] if more else found, more)

    async def thread(self, channel: str, thread_id: str, after: str | None, limit: int, descending: bool) -> bytes:
        rows, more, row = await self.members(channel, thread_id, _seq_in(after, descending), limit, descending)
        return b"%s,%s" % (public_part(row)[:-1], _page(channel, rows, more)[1:])

    async def threads(
        self,
        channel: str,
        *,
        after: str | None = None,
        limit: int = 100,
        unanswered: bool = False,
        participant: str | None = None,
        since: datetime | None = None,
        until: datetime | None = None,
        quiet_for: timedelta | None = None,
    ) -> bytes:
        """A `ThreadPage`, latest activity first. The last three look at the time of that activity."""
        if after is not None and not re.fullmatch(f"[0-9]{{{RANK_LENGTH}}}", after):
            raise bad_cursor()
        index = Table.UNANSWERED if unanswered else Table.ACTIVITY
        ends = [after.encode()] if after else []
        latest = (until, None if quiet_for is None else datetime.now(UTC) - quiet_for)
        ends += (layout.rank(layout.microseconds(each) + 1) for each in latest if each)
        start: bytes | None = b"(" + min(ends) if ends else b"+"
        stop = b"[" + layout.rank(layout.microseconds(since)) if since else b"-"
        person = b"" if participant is None else layout.participation(participant)
        found: list[list[bytes]] = []
        while start and len(found) <= limit:
            scan = (index.value, start, stop, limit - len(found), person, RANK_LENGTH)
            if (reply := await self._database.run(scripts.THREADS, channel, *scan)) is None:
                raise no_channel()
            found += reply[0]
            start = reply[1] and b"(" + reply[1]
        following = found[limit - 1][0].decode() if len(found) > limit else None
        return listing("threads", (public_part(row) for _, row in found[:limit]), next=following)

    async def scan(
        self, channel: str, after: int, limit: int, descending: bool, scan: int, period: Period
    ) -> tuple[list[MessageRow], int | None]:
        """The rows in the period among the next `scan`, and the seq to go on from, if there are more."""
        terms = (after, -1 if descending else 1, limit, scan, PAGE_BYTES, _stamp(period.since), _stamp(period.until))
        if (reply := await self._database.run(scripts.PAGE, channel, *terms)) is None:
            raise no_channel()
        return [MessageRow(*row) for row in reply[0]], reply[1]


def _page(channel: str, rows: list[MessageRow], more: bool) -> bytes:
    return listing("messages", (row.json(channel) for row in rows), next=str(rows[-1].seq) if more else None)


def _stamp(moment: datetime | None) -> str:
    """A time as bodies hold it, less the `Z`, so that the two compare as text."""
    return moment.astimezone(UTC).replace(tzinfo=None).isoformat() if moment else ""


def _seq_in(cursor: str | None, descending: bool) -> int:
    if cursor is None:
        return MAX_SEQ if descending else 0
    if not re.fullmatch("[0-9]{1,12}", cursor):
        raise bad_cursor()
    return int(cursor)


def _name_in(cursor: str) -> bytes:
    try:
        name = b64decode(cursor + "=" * (-len(cursor) % 4), b"-_", validate=True)
        name.decode()
    except ValueError:
        raise bad_cursor() from None
    return name
