"""The chats of one or several exports, merged."""

from array import array
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import datetime
from functools import partial
from itertools import chain, count, pairwise, repeat
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, NamedTuple

from ...schema import Message, Notice
from ...schema.period import last_spoken
from ..dates.stamps import DATE_IN_NAME, undated_folder
from ..errors import FormatError
from ..export import open_export
from ..input.source import Warn, ignore
from ..options import ReadOptions
from ..record import Record
from .chats import Spool, SpooledChat
from .matching import SAMPLE, Incoming, Merge, family
from .outline import Outline

_WRITTEN = {"text", "kind", "author", "author_id", "mentions"}


@dataclass
class Archive:
    name: str
    spool: Spool
    chats: list[SpooledChat]
    order: list[SpooledChat]
    """Each message's chat: in the file's order, or chat by chat for several files."""
    aliases: Sequence[tuple[str, ...]] = ()
    """Those of its exports."""

    @property
    def end(self) -> datetime | None:
        """When the last thing was said, from which a span counts back."""
        ends = (last_spoken(map(self.spool.read, reversed(chat.offsets))) for chat in self.chats)
        return max(filter(None, ends), default=None)

    def messages(self) -> Iterator[Message]:
        return chain.from_iterable(map(self.spool.messages, self.chats))


class _Part(NamedTuple):
    chat: SpooledChat
    file: tuple[int, str]
    """Two chats of one file are never the same."""
    series: Hashable
    """Shared by the files whose names say that they go on from each other, as a log's days do."""


@contextmanager
def archive_of(records: Iterable[Record]) -> Iterator[Archive]:
    with TemporaryFile() as file:
        spool, order = Spool(file), list[SpooledChat]()
        yield Archive("chat", spool, spool.fill(records, order), order)


@contextmanager
def open_archive(
    paths: Sequence[Path],
    options: ReadOptions,
    warn: Warn = ignore,
    through: Callable[[Iterable[Record]], Iterable[Record]] = iter,
    file: IO[bytes] | None = None,
) -> Iterator[Archive]:
    """Every file is read to its end first, so one that fails half-way leaves no half of a result.

    The messages go to `file`, which is closed at the end, or else to a temporary one.
    """
    if not paths:
        raise FormatError("no file was given", "no_messages")
    with file or TemporaryFile() as messages:
        spool, order, names, parts = Spool(messages), list[SpooledChat](), [], list[_Part]()
        aliases: list[tuple[str, ...]] = []
        for number, path in enumerate(paths):
            with open_export(path, options) as export:
                chats = spool.fill(through(export.records(warn, by_file=True)), order)
                names.append(export.name)
                aliases += export.aliases
            parts += (_Part(chat, (number, chat.file), _series(chat, path, paths)) for chat in chats)
        name = names[0]
        if len({part.file for part in parts}) > 1:
            merger = _Merger(spool, warn)
            chats = merger.run(parts, named=options.channel is not None)
            order = [each for chat in chats for each in repeat(chat, len(chat))]
            if len(parts) == len(paths):
                merger.point_out_sequels()
            if len(paths) > 1:
                name = chats[0].name if len(chats) == 1 else f"{name} and {len(names) - 1} more"
        yield Archive(name, spool, chats, order, aliases)


def _series(chat: SpooledChat, path: Path, paths: Sequence[Path]) -> Hashable:
    """Takes the date out of the name of a day's log that is given among other files, as reading a folder does."""
    if "/" in chat.file:
        return path, undated_folder(chat.file), chat.name
    is_day = path.name.startswith(chat.name) and DATE_IN_NAME.search(chat.name) and family(chat.name) == chat.name
    if len(paths) == 1 or not is_day:
        return None
    chat.name = DATE_IN_NAME.sub("", chat.name).strip("-_. ") or path.absolute().parent.name or chat.name
    return path.parent if sum(path.name == other.name for other in paths) > 1 else None, chat.name


class _Merger:
    def __init__(self, spool: Spool, warn: Warn) -> None:
        self._spool, self._warn = spool, warn
        self._channels: dict[str, SpooledChat] = {}
        self._outlines: dict[str, Outline] = {}

    def run(self, parts: list[_Part], *, named: bool) -> list[SpooledChat]:
        """Earliest first, so that the order in which the files were named changes nothing."""
        series: dict[Hashable, str] = {}
        filled, channels = defaultdict[Hashable, set[str]](set), self._channels
        for chat, file, key in sorted(parts, key=lambda part: part.chat.start.timestamp() * part.chat.dated):
            incoming, before = Incoming(chat, partial(self._spool.nth, chat), named), series.get(key) if key else None
            origins = {name: each.origin for name, each in channels.items()}
            goes_on = before and incoming.compare(before, self._outline(before), origins[before], named=True)
            merge = goes_on or incoming.plan(origins, origins.keys() - filled[file], partial(self._load, chat))
            for notice in merge.notices:
                if notice.code != "same_chat":  # which is what giving several files asks for
                    self._warn(notice)
            filled[file].add(merge.channel)
            series[key] = merge.channel
            if merge.channel in channels:
                self._apply(merge, chat)
            else:
                channels[merge.channel] = replace(chat, name=merge.channel)
        return list(channels.values())

    def point_out_sequels(self) -> None:
        unknown = [name for name, chat in self._channels.items() if chat.dated and not chat.origin]
        for one, other in pairwise(unknown):
            first, second = self._outline(one), self._outline(other)
            mostly_known = 2 * len(first.people & second.people) > len(second.people)
            if first.end <= second.start and mostly_known and family(one) != family(other):
                detail = f'nothing shows that "{other}" goes on from "{one}"; to join them, name one with --channel'
                self._warn(Notice(code="other_chat", detail=detail))

    def _load(self, chat: SpooledChat, name: str, sample: bool) -> Outline:
        if not (sample and chat.dated):
            return self._outline(name)
        indexes = self._outline(name).between(chat.start.timestamp())[:SAMPLE]
        return Outline(self._spool.nth(self._channels[name], index) for index in indexes)

    def _outline(self, name: str) -> Outline:
        if name not in self._outlines:
            self._outlines[name] = Outline(self._spool.messages(self._channels[name]), "{}")
        self._outlines[name].edited = self._channels[name].edited
        return self._outlines[name]

    def _apply(self, merge: Merge, chat: SpooledChat) -> None:
        spool, channel, known = self._spool, self._channels[merge.channel], self._outlines[merge.channel]
        for index in (*merge.edited, *merge.deleted):
            new = merge.message(index)
            place = known.places[str(new.id)]
            changed = {"text": new.text} if index in merge.edited else new.model_dump(include=_WRITTEN)
            channel.offsets[place] = spool.write(spool.nth(channel, place).model_copy(update=changed))
        added = [spool.write(known.add(merge.message(index))) for index in merge.added]
        if merge.reorders:
            places = chain(zip(merge.after, repeat(0), added), zip(count(), repeat(1), channel.offsets))
            channel.offsets = array("q", (offset for *_, offset in sorted(places)))
        else:
            channel.offsets.extend(added)
        channel.origin, channel.edited = channel.origin or chat.origin, max(channel.edited, chat.edited)
        if merge.reorders or merge.edited or merge.deleted:
            del self._outlines[merge.channel]
