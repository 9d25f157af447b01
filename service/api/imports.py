"""Takes in an export file, and merges it with what is stored. It can be sent again after any failure."""

import asyncio
import errno
import re
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from tempfile import TemporaryFile
from typing import IO

from ...formats import FormatError, LimitError, ReadOptions
from ...formats.merge.chats import Spool, SpooledChat
from ...formats.merge.matching import SAMPLE, Merge, Outline, candidates, choose, compare, family, overlaps, strangers
from ...schema import ChannelOrigin, Imported, ImportedChannel, Message, MessagePage, Notice
from ..settings import MIB
from ..store import ConflictError, NotFoundError, QueueFullError, Stored, UnavailableError
from ..store.importing import ImportStore
from .bodies import chunks
from .calls import ApiCall
from .limits import check_fields
from .problems import ApiError
from .spool import Warnings, spool_upload

_QUEUE_PAUSE, _LONGEST_STALL = 0.1, 30
_LONGEST_NAME = 256
_PART_MESSAGES, _PART_CHARACTERS = 250, 500_000
_PAGE, _ATTEMPTS = 500, 3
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


def _busy() -> ApiError:
    return ApiError(409, "channel_busy", "the channel changed while the file was being merged with it; send it again")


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
        job = _Import(call, Spool(file), warnings, prefix, chosen=options.channel is not None)
        channels = await job.run(chats)
    notices = [Notice(code=notice.code, detail=_for_http(notice.detail)) for notice in warnings.listed()]
    return Imported(channels=channels, warnings=notices), job.pending


async def _receive(call: ApiCall, upload: IO[bytes]) -> None:
    now, seconds = asyncio.get_running_loop().time, call.settings.import_timeout
    deadline = now() + seconds
    async with asyncio.timeout(min(seconds, _LONGEST_STALL)) as timeout:
        async for chunk in chunks(call.request, call.settings.max_import):
            upload.write(chunk)
            timeout.reschedule(min(deadline, now() + _LONGEST_STALL))
    upload.seek(0)


class _Import:
    def __init__(self, call: ApiCall, spool: Spool, warnings: Warnings, prefix: str, *, chosen: bool) -> None:
        self._call, self._spool, self._warnings, self._prefix, self._chosen = call, spool, warnings, prefix, chosen
        self._store = ImportStore(call.store.database)
        self._filled: set[str] = set()
        """Two chats of one file are never the same."""
        self.pending = False

    async def run(self, chats: list[SpooledChat]) -> list[ImportedChannel]:
        listed = {} if self._chosen else await self._store.channels(self._call.grant.narrow(self._prefix))
        # A chat is found under another name only among what was imported with the same prefix.
        others = {name: each for name, each in listed.items() if each.prefix == self._prefix}
        channels = []
        for chat in chats:
            async with self._store.turn(family(chat.name), self._call.settings.import_timeout):
                merge, known = await self._plan(chat, others, alone=len(chats) == 1)
                channels.append(await self._carry_out(chat, merge, known))
        return channels

    async def _plan(
        self, chat: SpooledChat, others: dict[str, ChannelOrigin], *, alone: bool
    ) -> tuple[Merge, list[str]]:
        """With the ids that the channel has, in order."""
        related = await self._store.channels(self._call.grant.narrow(family(chat.name)[:248]))
        same_name = {name: each for name, each in related.items() if family(name) == family(chat.name)}
        origins = {name: each.origin for name, each in (others | same_name).items() if name not in self._filled}
        names = candidates(chat, origins)
        sampled = strangers(chat, origins) if alone and chat.dated else []
        export = await self._outline_of(chat) if names or sampled else Outline()
        for name in sampled:
            with suppress(NotFoundError):
                sample = await self._call.store.messages(name, since=chat.start, limit=SAMPLE)
                if await asyncio.to_thread(overlaps, export, Outline(MessagePage.model_validate_json(sample).messages)):
                    names.append(name)
        merges, ids = [], {}
        for name in names:
            known = await self._outline_in(name, origins[name])
            chosen = self._chosen and name == chat.name
            if merge := await asyncio.to_thread(compare, chat, export, name, known, chosen=chosen):
                merges.append(merge)
                ids[name] = list(known.index) if merge.reorders else []
        merge = choose(chat, merges, related)
        self._call.grant.check_channel(merge.channel)
        return merge, ids.get(merge.channel, [])

    async def _outline_of(self, chat: SpooledChat) -> Outline:
        outline = Outline()
        for start in range(0, len(chat), _PAGE):
            outline.extend(
                self._fit(self._spool.read(each), quiet=True) for each in chat.offsets[start : start + _PAGE]
            )
            await asyncio.sleep(0)
        return outline

    async def _outline_in(self, channel: str, origin: str | None) -> Outline:
        outline, page = Outline(origin=origin), MessagePage(messages=[], next="0")
        with suppress(NotFoundError):
            while page.next:
                found = await self._call.store.messages(channel, after=page.next, limit=_PAGE)
                page = MessagePage.model_validate_json(found)
                outline.extend(page.messages)
        return outline

    async def _carry_out(self, chat: SpooledChat, merge: Merge, known: list[str]) -> ImportedChannel:
        channel = merge.channel
        self._filled.add(channel)
        origin = ChannelOrigin(origin=chat.origin, prefix=None if self._chosen else self._prefix)
        updated = 0
        for index in merge.edited:
            updated += await self._edit(channel, merge.edit(index, self._fit(self._spool.read(chat.offsets[index]))))
        if merge.reorders:
            places = [known[place] if place < len(known) else None for place in merge.after]
            for attempt in range(_ATTEMPTS):
                added = self._added(chat, merge, quiet=attempt > 0)
                if await self._store.insert(channel, zip(added, places, strict=True)):
                    break
                await asyncio.sleep(_QUEUE_PAUSE)
            else:
                raise _busy()
            await self._wait_for_all(channel, known[0])
            detail = f'"{channel}" gained earlier messages, so it was put in order and threaded again; its ids stay'
            merge.notices.append(Notice(code="older_history", detail=detail))
        else:
            for number, part in enumerate(self._parts(self._added(chat, merge))):
                try:
                    await self._post(channel, part)
                except ConflictError:
                    raise _busy() from None
                if number == 0:
                    await self._store.note(channel, origin)
        await self._store.note(channel, origin)
        for notice in merge.notices:
            self._warnings.add(notice)
        size, new = len(chat), len(merge.added)
        return ImportedChannel(name=channel, size=size, added=new, updated=updated, unchanged=size - new - updated)

    def _added(self, chat: SpooledChat, merge: Merge, *, quiet: bool = False) -> Iterator[Message]:
        return (self._fit(merge.adapt(self._spool.read(chat.offsets[index])), quiet=quiet) for index in merge.added)

    async def _edit(self, channel: str, message: Message) -> bool:
        try:
            await self._post(channel, [message])
        except ConflictError:
            await self._call.store.edit(channel, str(message.id), message.text, wait=self._call.patience())
            return True
        return False

    async def _wait_for_all(self, channel: str, any_id: str) -> None:
        """A change that changes nothing is applied after all that is queued."""
        try:
            await self._call.store.update_thread(channel, any_id, wait=self._call.patience(not self.pending))
        except (NotFoundError, ConflictError):
            pass
        except (UnavailableError, QueueFullError):
            self.pending = True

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

    async def _post(self, channel: str, messages: list[Message]) -> None:
        """Once a wait has run out, the rest are not waited for."""
        call = self._call
        deadline = time.monotonic() + call.patience()
        batch: list[Stored] = []
        while not batch:
            try:
                batch = await call.store.post(channel, messages, wait=call.patience(not self.pending))
            except QueueFullError:
                if time.monotonic() > deadline:
                    detail = "no worker is taking the messages, and only some are stored; start one, and send it again"
                    raise ApiError(503, "worker_unavailable", detail, headers={"Retry-After": "5"}) from None
                await asyncio.sleep(_QUEUE_PAUSE)
        self.pending |= any(stored.pending for stored in batch)

    def _fit(self, message: Message, *, quiet: bool = False) -> Message:
        """One oversized field does not cost the whole file."""
        settings = self._call.settings
        try:
            check_fields(vars(message), settings)
        except ApiError as error:
            name = str(error.at[0])
            cut = {"text": message.text[: settings.max_text], "mentions": []}.get(name)
            if not quiet:
                detail = f"message {message.id}: {name} is over its limit, so is {'cut short' if cut else 'left out'}"
                self._warnings.add(Notice(code="over_limit", detail=detail))
            return self._fit(message.model_copy(update={name: cut}), quiet=quiet)
        return message
