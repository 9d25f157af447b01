"""Takes in an export file, and merges it with what is stored. It can be sent again after any failure."""

import asyncio
import errno
import re
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from datetime import datetime
from tempfile import TemporaryFile
from typing import IO

from ...formats import FormatError, LimitError, ReadOptions
from ...formats.merge.chats import Spool, SpooledChat
from ...formats.merge.matching import SAMPLE, Incoming, Merge, family, within_reach
from ...formats.merge.outline import Outline
from ...schema import ChannelOrigin, Imported, ImportedChannel, Message, MessagePage, Notice
from ..settings import MIB
from ..store.errors import ConflictError, NotFoundError, QueueFullError, UnavailableError
from ..store.importing import ImportStore
from ..store.results import Stored
from .bodies import receive_body
from .calls import ApiCall
from .limits import check_fields
from .problems import ApiError
from .spool import Warnings, spool_upload

_QUEUE_PAUSE, _LONGEST_STALL = 0.1, 30
_LONGEST_NAME = 256
_PART_MESSAGES, _PART_CHARACTERS = 250, 500_000
_PAGE, _ATTEMPTS = 500, 5
_MEMORY_FLOOR, _MEMORY_TIMES = 256 * MIB, 8
_FLAG = re.compile(r"--(column|date-order|encoding|timezone|channel)\b( (?=\w+=|[dmy]{3}\b))?")


@dataclass
class Uploads:
    """One API process's imports. They are parsed one at a time, which bounds their memory."""

    open: int = 0
    parsing: asyncio.Lock = field(default_factory=asyncio.Lock)

    @contextmanager
    def slot(self, most: int) -> Iterator[None]:
        if self.open >= most:
            detail = f"the server takes {most} at once; send this file when one of them is done"
            raise ApiError(429, "too_many_imports", detail, headers={"Retry-After": "5"})
        self.open += 1
        try:
            yield
        finally:
            self.open -= 1


def _for_http(detail: str) -> str:
    """The readers' advice names flags of the command line."""
    return _FLAG.sub(lambda flag: f"?{flag[1].replace('-', '_')}=", detail)


@contextmanager
def refusals() -> Iterator[None]:
    try:
        yield
    except FormatError as error:
        status = 413 if isinstance(error, LimitError) else 422
        raise ApiError(status, error.code, _for_http(str(error)), columns=error.columns or None) from error
    except TimeoutError as error:
        detail = "the file took too long to arrive or to read, and nothing was stored; send it again, or in parts"
        raise ApiError(408, "import_timeout", detail, headers={"Connection": "close"}) from error
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT):
            raise
        raise ApiError(507, "disk_full", "the server's temporary folder has no room for the file; free some") from error


async def take(call: ApiCall, options: ReadOptions, prefix: str) -> tuple[Imported, bool]:
    """The answer, and whether some messages are still pending. Neither temporary file has a name on the disk."""
    settings, uploads = call.settings, call.request.app.state.uploads
    with uploads.slot(settings.max_imports), TemporaryFile() as file:
        with TemporaryFile() as upload:
            await _receive(call, upload)
            memory = _MEMORY_FLOOR + _MEMORY_TIMES * settings.max_import
            async with uploads.parsing:
                chats, warnings = await spool_upload(upload, file, options, memory, settings.import_timeout)
        chats = [replace(chat, name=prefix + chat.name) for chat in chats]
        for chat in chats:
            call.grant.check_channel(chat.name)
            if len(chat.name) > _LONGEST_NAME:
                raise ApiError(422, "invalid_parameter", "it makes a channel's name too long", at=("prefix",))
        job = _Import(call, Spool(file), warnings, prefix if options.channel is None else None)
        channels = await job.run(chats)
    notices = [Notice(code=notice.code, detail=_for_http(notice.detail)) for notice in warnings.listed()]
    return Imported(channels=channels, warnings=notices), job.pending


async def _receive(call: ApiCall, upload: IO[bytes]) -> None:
    now, seconds = asyncio.get_running_loop().time, call.settings.import_timeout
    deadline = now() + seconds

    def write(chunk: bytes) -> None:
        upload.write(chunk)
        timeout.reschedule(min(deadline, now() + _LONGEST_STALL))

    async with asyncio.timeout(min(seconds, _LONGEST_STALL)) as timeout:
        await receive_body(call.request, call.settings.max_import, write)
    upload.seek(0)


def noted_origins(call: ApiCall, channels: dict[str, ChannelOrigin]) -> dict[str, ChannelOrigin]:
    """Whatever was noted, a channel that a scoped key may write draws no chat from outside that key's prefix."""
    for name, noted in channels.items():
        scope = call.request.app.state.gate.scope_of(name)
        if noted.prefix is not None or len(scope) > len(family(name)):
            noted.prefix = max(noted.prefix or "", scope, key=len)
    return channels


class _Import:
    def __init__(self, call: ApiCall, spool: Spool, warnings: Warnings, prefix: str | None) -> None:
        """`prefix` is `None` if the user named the channel."""
        self._call, self._spool, self._warnings = call, spool, warnings
        self._prefix = None if prefix is None else call.grant.narrow(prefix)
        self._store = ImportStore(call.store.database)
        self._filled: set[str] = set()
        """Two chats of one file are never the same."""
        self._cut: set[tuple[str | None, str]] = set()
        self.pending = False

    async def run(self, chats: list[SpooledChat]) -> list[ImportedChannel]:
        others = {} if self._prefix is None else await self._store.channels(self._prefix)
        channels = []
        for chat in chats:
            async with self._store.turn(family(chat.name), self._call.settings.import_timeout):
                channels.append(await self._merge(chat, others, alone=len(chats) == 1))
            self._filled.add(channels[-1].name)
        return channels

    async def _merge(self, chat: SpooledChat, others: dict[str, ChannelOrigin], *, alone: bool) -> ImportedChannel:
        """If the channel changes meanwhile, the rest is planned anew, and goes before what was posted meanwhile."""
        result, notices = ImportedChannel(name=chat.name, size=len(chat)), []
        incoming = Incoming(chat, lambda index: self._fit(self._spool.nth(chat, index)), named=self._prefix is None)
        for attempt in range(_ATTEMPTS):
            merge, known, last_seq = await self._plan(incoming, others, alone=alone)
            result.name = merge.channel
            await self._change(merge, result)
            if merge.reorders or (attempt and merge.added and known):
                done = await self._insert(merge, known, result)
            else:
                done = await self._append(chat, merge, last_seq, result)
                if known and not merge.added:  # an earlier try may have left it to the worker
                    await self._wait_for(merge.channel, known[-1].id)
            notices += [notice for notice in merge.notices if notice not in notices]
            if done:
                break
            if result.added:
                incoming.chat, incoming.named = replace(chat, name=result.name), True
            await asyncio.sleep(_QUEUE_PAUSE * attempt)
        else:
            detail = "the channel kept changing while the file was being merged with it; send it again"
            raise ApiError(409, "channel_busy", detail)
        await self._note(chat, result.name)
        if not self.pending:  # or else the next reader would wait for its questions to be judged
            with suppress(UnavailableError):
                await self._call.store.questions.of(result.name, self._call.patience())
        for notice in notices:
            self._warnings.add(notice)
        result.unchanged = max(result.size - result.added - result.updated, 0)
        return result

    async def _plan(
        self, incoming: Incoming, others: dict[str, ChannelOrigin], *, alone: bool
    ) -> tuple[Merge, Outline, int]:
        """With the outline and the last seq of the channel that it chose."""
        call, chat = self._call, incoming.chat
        noted = noted_origins(call, others | await self._store.channels(call.grant.narrow(family(chat.name)[:248])))
        reach = within_reach(chat.name, noted, None if incoming.named else self._prefix) - self._filled
        loop, loaded = asyncio.get_running_loop(), dict[str, tuple[Outline, int]]()

        def load(name: str, sample: bool) -> Outline:
            loading = self._outline(name, chat.start if sample else None)
            loaded[name] = asyncio.run_coroutine_threadsafe(loading, loop).result()
            return loaded[name][0]

        origins = {name: each.origin for name, each in noted.items()}
        merge = await asyncio.to_thread(incoming.plan, origins, reach, load, any_name=alone)
        call.grant.check_channel(merge.channel)
        return merge, *loaded.get(merge.channel, (Outline(), 0))

    async def _outline(self, channel: str, since: datetime | None) -> tuple[Outline, int]:
        """With the channel's last seq. Given a time, only a sample from then on."""
        outline, page = Outline(), MessagePage(messages=[], next="0")
        last_seq, outline.rewritten = await self._store.last_and_edited(channel)
        with suppress(NotFoundError):
            while page.next and not (since and outline):
                size = SAMPLE if since else _PAGE
                found = await self._call.store.messages(channel, after=page.next, since=since, limit=size)
                for message in (page := MessagePage.model_validate_json(found)).messages:
                    last_seq = outline.add(message).seq
        return outline, last_seq

    async def _change(self, merge: Merge, result: ImportedChannel) -> None:
        """Edits and deletions."""
        store, channel, patience = self._call.store, merge.channel, self._call.patience()
        for message in map(merge.message, merge.deleted):
            await store.delete_message(channel, str(message.id), wait=patience)
            result.updated += 1
        for message in merge.edits():
            try:
                await self._post(channel, [message], None)
            except ConflictError:
                await store.edit(channel, str(message.id), message.text, wait=patience)
                result.updated += 1

    async def _append(self, chat: SpooledChat, merge: Merge, last_seq: int, result: ImportedChannel) -> bool:
        """False as soon as someone else has posted, since the rest may belong before that."""
        for number, part in enumerate(self._parts(map(merge.message, merge.added))):
            try:
                await self._post(merge.channel, part, last_seq)
            except ConflictError:
                return False
            if not number:
                await self._note(chat, merge.channel)
            last_seq, result.added = last_seq + len(part), result.added + len(part)
        return True

    async def _insert(self, merge: Merge, known: Outline, result: ImportedChannel) -> bool:
        await self._wait_for(merge.channel, known[-1].id)
        places = (known[place].id if place < len(known) else None for place in merge.after)
        last = await self._store.insert(merge.channel, zip(map(merge.message, merge.added), places, strict=True))
        if last is not None:
            result.added += len(merge.added)
            await self._wait_for(merge.channel, last)
            detail = "gained earlier messages, so it was put in order and threaded again; its ids stay"
            merge.note("older_history", f'"{merge.channel}" {detail}')
        return last is not None

    async def _note(self, chat: SpooledChat, channel: str) -> None:
        await self._store.note(channel, ChannelOrigin(origin=chat.origin, prefix=self._prefix))

    async def _wait_for(self, channel: str, message_id: str) -> None:
        with suppress(NotFoundError):
            stored = await self._call.store.message(channel, message_id, wait=self._call.patience(not self.pending))
            self.pending |= stored.pending

    def _parts(self, messages: Iterable[Message]) -> Iterator[list[Message]]:
        """A part takes at most half of a channel's queue, which leaves room for live posts."""
        most = min(_PART_MESSAGES, max(1, self._call.settings.max_waiting // 2))
        part, characters = [], 0
        for message in messages:
            part.append(message)
            if len(part) >= most or (characters := characters + len(message.text)) >= _PART_CHARACTERS:
                yield part
                part, characters = [], 0
        if part:
            yield part

    async def _post(self, channel: str, messages: list[Message], last_seq: int | None) -> None:
        """Once a wait has run out, the rest are not waited for."""
        call = self._call
        deadline = time.monotonic() + call.patience()
        batch: list[Stored] = []
        while not batch:
            try:
                batch = await call.store.post(channel, messages, wait=call.patience(not self.pending), after=last_seq)
            except QueueFullError:
                if time.monotonic() > deadline:
                    detail = "no worker is taking the messages, and only some are stored; start one, and send it again"
                    raise ApiError(503, "worker_unavailable", detail, headers={"Retry-After": "5"}) from None
                await asyncio.sleep(_QUEUE_PAUSE)
        self.pending |= any(stored.pending for stored in batch)

    def _fit(self, message: Message) -> Message:
        """One oversized field does not cost the whole file."""
        settings = self._call.settings
        try:
            check_fields(vars(message), settings)
        except ApiError as error:
            name = str(error.at[0])
            cut = {"text": message.text[: settings.max_text], "mentions": []}.get(name)
            if (message.id, name) not in self._cut:
                self._cut.add((message.id, name))
                detail = f"message {message.id}: {name} is over its limit, so is {'cut short' if cut else 'left out'}"
                self._warnings.add(Notice(code="over_limit", detail=detail))
            return self._fit(message.model_copy(update={name: cut}))
        return message
