"""Threads for a file, a data frame or a list of messages, in this process. torch is loaded on first use."""

import re
import sys
import warnings
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing
from dataclasses import replace
from itertools import islice
from os import SEEK_END, PathLike
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, Any, Protocol, TypeVar, cast, overload

from pydantic import TypeAdapter

from ..formats.anonymize.anonymizer import Anonymizer
from ..formats.errors import FormatError
from ..formats.export import read_rows
from ..formats.input.source import Warn, ignore
from ..formats.merge.archive import Archive, archive_of, open_archive
from ..formats.merge.chats import SpooledChat
from ..formats.options import DateOrder, ReadOptions
from ..formats.progress import Bars
from ..formats.record import Record
from ..formats.writers.controls import one_line
from ..review.reviewer import Reviewer, load_reviewer, review_messages
from ..schema import Message, Notice, Period, StoredMessage, UnbraidError, When
from .frames import Frame, is_frame
from .scorecard import Scorecard

_BATCH, _ROUND, _CHANNELS = 256, 4096, 1024
_IN_MEMORY = 10_000
_LIST = TypeAdapter(list[StoredMessage])
_NO_LINKS = {"reply_to": None, "in_thread": None, "new_thread": False}


class _DataFrame(Protocol):
    @property
    def columns(self) -> Any: ...


FrameT = TypeVar("FrameT", bound=_DataFrame)
_Source = str | PathLike[str] | Iterable[str | PathLike[str]] | Iterable[Mapping[str, Any] | Message]


@overload
def split(source: FrameT, **options: Any) -> FrameT: ...
@overload
def split(source: _Source, **options: Any) -> list[StoredMessage]: ...
def split(  # type: ignore[misc]
    source: Any,
    *,
    review: str | Reviewer | None = None,
    model: str | Path = "default",
    device: str = "auto",
    since: When | None = None,
    until: When | None = None,
    anonymize: bool = False,
    channel: str | None = None,
    columns: Mapping[str, str] | None = None,
    date_order: DateOrder | None = None,
    encoding: str | None = None,
    timezone: str | None = None,
) -> Any:
    """Gives each message a parent and a thread. The options are those of `unbraid split`.

    A pandas or Polars frame comes back with `parent_id`, `thread_id` and `confidence` added. A path, several paths,
    or dicts give a list of `StoredMessage`. What cannot be read is named in a `UserWarning`.
    """
    Period.parse(since, until)
    options = ReadOptions(
        channel=channel, columns=columns or {}, date_order=date_order, encoding=encoding, timezone=timezone
    )
    reviewer = load_reviewer(review, say=_say) if review else None
    frame = Frame(source, options.columns) if is_frame(source) else None
    if frame and anonymize:
        raise UnbraidError("a frame keeps all of its columns, so it cannot be made anonymous; pass its rows as dicts")
    items: list[Any] = frame.rows() if frame else _listed(source)
    with ExitStack() as stack:
        notices: list[Notice] = []
        if items and all(isinstance(item, str | PathLike) for item in items):
            archive = stack.enter_context(open_archive(list(map(Path, items)), options, notices.append))
        else:
            rows = _read_rows(items, options, notices.append)
            if frame:  # a frame's rows may have been sorted by anything
                rows.sort(key=lambda row: row[1].message.timestamp or 0)
            archive = stack.enter_context(archive_of(record for _, record in rows))
        _warn(notices)
        period = Period.parse(since, until, archive.end)
        anonymizer = Anonymizer(archive.messages()) if anonymize else None
        bars = stack.enter_context(closing(Bars(shown=bool(reviewer), always=True)))
        decided = list(untangle(archive, model, device, reviewer=reviewer, anonymizer=anonymizer, bars=bars))
    if not frame:
        return [message for message in decided if message.timestamp in period]
    by_row = {row: message for (row, _), message in zip(rows, decided, strict=True)}
    inside = sorted(row for row, message in by_row.items() if message.timestamp in period)
    return frame.with_results(by_row, list(range(len(items))) if period == Period() else inside)


def _listed(source: Any) -> list[Any]:
    if isinstance(source, str | PathLike):
        return [source]
    if isinstance(source, Mapping | bytes) or not isinstance(source, Iterable):
        kind = type(source).__name__
        raise UnbraidError(f"split takes a path, a pandas or Polars DataFrame, or a list of dicts, and not a {kind}")
    return list(source)


def _read_rows(items: list[Any], options: ReadOptions, warn: Warn) -> list[tuple[int, Record]]:
    try:
        return list(read_rows(list(map(_as_row, items)), options, warn)) if items else []
    except FormatError as error:  # the readers' advice names flags of the command line
        advice = re.sub(r"(--column \w+=NAME ?)+", 'columns={"author": NAME, "text": NAME}', str(error))
        error.args = (re.sub(r"--date-order (\w+)", r'date_order="\1"', advice),)
        raise


def _as_row(item: object) -> Mapping[str, Any]:
    if isinstance(item, Message | StoredMessage):
        return item.model_dump(exclude_none=True)
    if not isinstance(item, Mapping):
        raise UnbraidError(
            f"split takes a list of paths or a list of dicts, and this one holds a {type(item).__name__}"
        )
    return item


def _warn(notices: list[Notice]) -> None:
    more = [f"and {len(notices) - 10:,} more"] if len(notices) > 10 else []
    if notices:
        warnings.warn("\n".join([notice.detail for notice in notices[:10]] + more), stacklevel=3)


def _say(line: str) -> None:
    print(one_line(line), file=sys.stderr)


def split_files(
    paths: Sequence[Path],
    options: ReadOptions | None = None,
    *,
    model: str | Path = "default",
    device: str = "auto",
    anonymize: bool = False,
    warn: Warn = ignore,
) -> Iterator[StoredMessage]:
    """The threaded messages of these exports, one at a time."""
    with open_archive(paths, options or ReadOptions(), warn) as archive:
        yield from untangle(archive, model, device, anonymizer=Anonymizer(archive.messages()) if anonymize else None)


def without_hints(records: Iterable[Record]) -> Iterator[Record]:
    """For a `Scorecard`: the links stay until they have been scored, but not the mention that gives a reply away."""
    for record in records:
        links = {name: getattr(record.message, name) for name in _NO_LINKS}
        yield replace(record, message=record.without_reply().model_copy(update=links))


def untangle(
    archive: Archive,
    model: str | Path = "default",
    device: str = "auto",
    *,
    reviewer: Reviewer | None = None,
    anonymizer: Anonymizer | None = None,
    scorecard: Scorecard | None = None,
    bars: Bars | None = None,
) -> Iterator[StoredMessage]:
    """In the archive's order. With a `scorecard`, native links are hidden from the model, and scored there."""
    total, progress = len(archive.order), (bars or Bars(shown=False)).start
    messages = _side_by_side(archive, model, device, scorecard is not None, progress("Untangling", total))
    # Names help a network of our own, and must not reach another's.
    early = anonymizer if reviewer and reviewer.paid else None
    if early:
        messages = map(early.message, messages)
    if reviewer:
        messages = review_messages(messages, reviewer, progress("Reviewing", total))
    if scorecard:
        messages = _scored(messages, archive, scorecard, early)
    return map(anonymizer.message, messages) if anonymizer and not early else messages


def _side_by_side(
    archive: Archive, model: str | Path, device: str, hide_links: bool, advance: Callable[[int], None]
) -> Iterator[StoredMessage]:
    if not archive.chats:
        return
    from ..models import Disentangler
    from ..models.disentangler import add_side_by_side

    engine = Disentangler.load(model, device).engine
    channels: dict[SpooledChat, Disentangler] = {}
    taken = dict.fromkeys(archive.chats, 0)
    with TemporaryFile() as file:
        backlog = _Backlog(file)
        for wanted in archive.order:
            if (message := backlog.take(wanted)) is not None:
                yield message
                continue
            chats = [wanted, *islice((chat for chat in taken if chat is not wanted), _CHANNELS - 1)]
            size, batches = min(_BATCH, max(_ROUND // len(chats), 16)), {}
            for chat in chats:
                read = map(archive.spool.read, chat.offsets[taken[chat] : taken[chat] + size])
                channels[chat] = channels.get(chat) or Disentangler(engine, chat.name)
                batches[channels[chat]] = [each.model_copy(update=_NO_LINKS) if hide_links else each for each in read]
            for chat, decided in zip(chats, add_side_by_side(batches), strict=True):
                advance(len(decided))
                if chat is wanted:
                    message = decided.pop(0)
                backlog.put(chat, decided, soon=chat is wanted)
                taken[chat] += size
                if taken[chat] >= len(chat):
                    del taken[chat], channels[chat]
            yield cast(StoredMessage, message)


class _Backlog:
    """Messages that are decided before their turn to come out, as when an export gives one channel after another."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self._queues = defaultdict[SpooledChat, deque[StoredMessage | tuple[int, int]]](deque)
        self._in_memory = 0

    def put(self, chat: SpooledChat, messages: list[StoredMessage], *, soon: bool) -> None:
        if soon or self._in_memory < _IN_MEMORY:
            self._queues[chat].extend(messages)
            self._in_memory += len(messages)
        else:
            self._queues[chat].append((self._file.seek(0, SEEK_END), self._file.write(_LIST.dump_json(messages))))

    def take(self, chat: SpooledChat) -> StoredMessage | None:
        if not (queue := self._queues[chat]):
            return None
        if isinstance(first := queue.popleft(), tuple):
            self._file.seek(first[0])
            first, *rest = _LIST.validate_json(self._file.read(first[1]))
            queue.extendleft(reversed(rest))
            self._in_memory += 1 + len(rest)
        self._in_memory -= 1
        return first


def _scored(
    messages: Iterable[StoredMessage], archive: Archive, scorecard: Scorecard, anonymizer: Anonymizer | None
) -> Iterator[StoredMessage]:
    originals = {chat: archive.spool.messages(chat) for chat in archive.chats}
    for message, chat in zip(messages, archive.order, strict=True):
        native = next(originals[chat])
        scorecard.add(native if anonymizer is None else anonymizer.links(native), message)
        yield message
