"""The chats of one or several exports, merged."""

from array import array
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import datetime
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
from .matching import SAMPLE, Merge, compare, family, plan_merge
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


def column_mapping(pairs: Iterable[str]) -> dict[str, str]:
    mapping = {}
    for pair in pairs:
        field, _, name = pair.partition("=")
        if not name.strip():
            raise FormatError(f'--column takes FIELD=NAME, such as author=Speaker, and not "{pair}"', "bad_option")
        mapping[field.strip()] = name.strip()
    return mapping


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
        spool, order, names, chats = Spool(messages), list[SpooledChat](), [], list[_Part]()
        aliases: list[tuple[str, ...]] = []
        for number, path in enumerate(paths):
            with open_export(path, options) as export:
                found = spool.fill(through(export.records(warn, by_file=True)), order)
                names.append(export.name)
                aliases += export.aliases
            chats += (_Part(chat, (number, chat.file), _series(chat, path, paths)) for chat in found)
        if len({part.file for part in chats}) <= 1:
            yield Archive(names[0], spool, found, order, aliases)
            return
        merged = _Merger(spool, warn, named=options.channel is not None).run(chats)
        name = names[0] if len(paths) == 1 else f"{names[0]} and {len(names) - 1} more"
        order = [each for chat in merged for each in repeat(chat, len(chat))]
        yield Archive(merged[0].name if len(merged) == 1 < len(paths) else name, spool, merged, order, aliases)


class _Part(NamedTuple):
    chat: SpooledChat
    file: tuple[int, str]
    """Two chats of one file are never the same."""
    series: Hashable
    """Shared by the files whose names say that they go on from each other, as a log's days do."""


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
    def __init__(self, spool: Spool, warn: Warn, *, named: bool) -> None:
        self._spool, self._warn, self._named = spool, warn, named
        self._channels: dict[str, SpooledChat] = {}
        self._outlines: dict[str, Outline] = {}

    def run(self, parts: list[_Part]) -> list[SpooledChat]:
        """Earliest first, so that the order in which the files were named changes nothing."""
        series: dict[Hashable, str] = {}
        filled = defaultdict[Hashable, set[str]](set)
        for chat, file, key in sorted(parts, key=_earliest):
            merge = self._plan(chat, filled[file], series.get(key))
            for notice in merge.notices:
                if notice.code != "same_chat":  # which is what giving several files asks for
                    self._warn(notice)
            filled[file].add(merge.channel)
            if key:
                series[key] = merge.channel
            if merge.channel in self._channels:
                self._apply(merge, chat)
            else:
                self._channels[merge.channel] = replace(chat, name=merge.channel)
        if len(parts) == len({number for _, (number, _), _ in parts}):
            self._point_out_sequels()
        return list(self._channels.values())

    def _point_out_sequels(self) -> None:
        unknown = [name for name, chat in self._channels.items() if chat.dated and not chat.origin]
        for one, other in pairwise(unknown):
            first, second = self._outline(one), self._outline(other)
            common = len(first.people.keys() & second.people.keys())
            if first.end <= second.start and 2 * common > len(second.people) and family(one) != family(other):
                detail = f'nothing shows that "{other}" goes on from "{one}"; to join them, name one with --channel'
                self._warn(Notice(code="other_chat", detail=detail))

    def _plan(self, chat: SpooledChat, filled: set[str], goes_on: str | None) -> Merge:
        def read(name: str, sample: bool) -> Outline:
            known = self._outline(name)
            if not (sample and chat.dated):
                return known
            first = known.since(chat.start.timestamp()).start
            return Outline(map(self._spool.read, self._channels[name].offsets[first : first + SAMPLE]))

        if goes_on:
            export = Outline(self._spool.messages(chat))
            if merge := compare(chat, export, goes_on, self._outline(goes_on), named=True):
                return merge
        taken = {name: each.origin for name, each in self._channels.items()}
        origins = {name: origin for name, origin in taken.items() if name not in filled}
        return plan_merge(chat, self._spool.messages(chat), origins, read, taken, named=self._named)

    def _outline(self, name: str) -> Outline:
        if name not in self._outlines:
            self._outlines[name] = Outline(self._spool.messages(self._channels[name]), "{}")
        self._outlines[name].edited_at = self._channels[name].edited_at
        return self._outlines[name]

    def _apply(self, merge: Merge, chat: SpooledChat) -> None:
        spool, channel, known = self._spool, self._channels[merge.channel], self._outlines[merge.channel]
        for index in (*merge.edited, *merge.deleted):
            new = merge.adapt(spool.read(chat.offsets[index]))
            place = known.index[str(new.id)]
            changed = {"text": new.text} if index in merge.edited else new.model_dump(include=_WRITTEN)
            channel.offsets[place] = spool.write(spool.read(channel.offsets[place]).model_copy(update=changed))
        added = []
        for index in merge.added:
            known.extend([message := merge.adapt(spool.read(chat.offsets[index]))])
            added.append(spool.write(message))
        if merge.reorders:
            places = chain(zip(merge.after, repeat(0), added), zip(count(), repeat(1), channel.offsets))
            channel.offsets = array("q", (offset for *_, offset in sorted(places)))
        else:
            channel.offsets.extend(added)
        channel.origin = channel.origin or chat.origin
        channel.end = max(channel.end, datetime.fromtimestamp(known.end, channel.end.tzinfo))
        channel.edited_at = max(filter(None, (channel.edited_at, chat.edited_at)), default=None)
        if merge.reorders or merge.edited or merge.deleted:
            del self._outlines[merge.channel]


def _earliest(part: _Part) -> float:
    return part.chat.start.timestamp() if part.chat.dated else 0
