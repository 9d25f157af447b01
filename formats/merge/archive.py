"""The chats of one or several exports, merged."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import datetime
from itertools import chain, repeat
from pathlib import Path
from tempfile import TemporaryFile

from ...schema import Message
from ..dates.stamps import DATE_IN_NAME
from ..errors import FormatError
from ..export import open_export
from ..input.source import Warn, ignore
from ..options import ReadOptions
from ..record import Record
from .chats import Spool, SpooledChat
from .matching import Merge, Outline, candidates, choose, compare, strangers


@dataclass
class Archive:
    name: str
    spool: Spool
    chats: list[SpooledChat]
    order: list[SpooledChat]
    """Each message's chat: in the file's order, or chat by chat for several files."""

    @property
    def end(self) -> datetime | None:
        return max((chat.end for chat in self.chats), default=None)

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
) -> Iterator[Archive]:
    """Every file is read to its end first, so one that fails half-way leaves no half of a result."""
    if not paths:
        raise FormatError("no file was given", "no_messages")
    with TemporaryFile() as file:
        spool, order, names, files = Spool(file), list[SpooledChat](), [], []
        for path in paths:
            with open_export(path, options) as export:
                files.append(spool.fill(through(export.records(warn)), order))
                names.append(export.name)
        if len(paths) == 1:
            yield Archive(names[0], spool, files[0], order)
            return
        if options.channel is None:
            _join_days(paths, files)
        chats = _merged(spool, files, warn, chosen=options.channel is not None)
        order = [each for chat in chats for each in repeat(chat, len(chat))]
        yield Archive(
            chats[0].name if len(chats) == 1 else f"{names[0]} and {len(names) - 1} more", spool, chats, order
        )


def _join_days(paths: Sequence[Path], files: list[list[SpooledChat]]) -> None:
    """`#help-2024-03-05.log` and the next day's are one channel, as they are in a folder."""
    for path, (chat, *others) in zip(paths, files, strict=True):
        if not others and path.name.startswith(chat.name) and DATE_IN_NAME.search(chat.name):
            chat.name = DATE_IN_NAME.sub("", chat.name).strip("-_. ") or path.absolute().parent.name or chat.name


def _merged(spool: Spool, files: list[list[SpooledChat]], warn: Warn, *, chosen: bool) -> list[SpooledChat]:
    """Earliest first, so that the order in which the files were named changes nothing."""
    channels: dict[str, SpooledChat] = {}
    outlines: dict[str, Outline] = {}

    def outline(name: str) -> Outline:
        if name not in outlines:
            outlines[name] = Outline(spool.messages(channels[name]), channels[name].origin)
        outlines[name].edited_at = channels[name].edited_at
        return outlines[name]

    used = [set[str]() for _ in files]
    for chat, number in sorted(((c, n) for n, chats in enumerate(files) for c in chats), key=_earliest):
        origins = {name: each.origin for name, each in channels.items() if name not in used[number]}
        names = candidates(chat, origins)
        if len(files[number]) == 1:
            names += strangers(chat, origins)
        export = Outline(spool.messages(chat) if names else ())
        merge = choose(chat, (compare(chat, export, name, outline(name), chosen=chosen) for name in names), channels)
        for notice in merge.notices:
            if notice.code != "same_chat":  # which is what naming several files asks for
                warn(notice)
        used[number].add(merge.channel)
        if merge.channel not in channels:
            channels[merge.channel] = replace(chat, name=merge.channel)
        else:
            _apply(spool, merge, chat, channels[merge.channel], outlines)
    return list(channels.values())


def _earliest(entry: tuple[SpooledChat, int]) -> float:
    return entry[0].start.timestamp() if entry[0].dated else 0


def _apply(spool: Spool, merge: Merge, chat: SpooledChat, channel: SpooledChat, outlines: dict[str, Outline]) -> None:
    known, size = outlines[merge.channel], len(channel)
    for index in merge.edited:
        new = merge.adapt(spool.read(chat.offsets[index]))
        place = known.index[str(new.id)]
        channel.offsets[place] = spool.write(spool.read(channel.offsets[place]).model_copy(update={"text": new.text}))
    added = {index: spool.write(merge.adapt(spool.read(chat.offsets[index]))) for index in merge.added}
    if merge.reorders:
        merged = [added[index] if new else channel.offsets[index] for new, index in merge.interleave(size)]
        del channel.offsets[:]
        channel.offsets.extend(merged)
    else:
        channel.offsets.extend(added.values())
    known.extend(map(spool.read, added.values()))
    known.origin = channel.origin = channel.origin or chat.origin
    channel.end = max(channel.end, datetime.fromtimestamp(known.end, channel.end.tzinfo))
    channel.edited_at = max(filter(None, (channel.edited_at, chat.edited_at)), default=None)
    if merge.reorders or merge.edited:
        del outlines[merge.channel]
