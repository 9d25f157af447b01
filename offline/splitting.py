"""Threads for a file, a data frame or a list of messages, in this process. torch is loaded on first use."""

import re
import warnings
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, closing
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any, Protocol, TypeVar, overload

from ..formats.anonymize.anonymizer import Anonymizer
from ..formats.errors import FormatError
from ..formats.export import read_rows
from ..formats.input.source import Warn
from ..formats.merge.archive import Archive, archive_of, open_archive
from ..formats.options import DateOrder, ReadOptions
from ..formats.progress import Bars
from ..formats.record import Record
from ..formats.writers.controls import say
from ..models.links import NO_LINKS
from ..review.catalog import load_reviewer
from ..review.files import review_messages
from ..review.reviewer import Reviewer
from ..schema import Message, Notice, Period, StoredMessage, UnbraidError, When
from .frames import Frame, is_frame
from .scorecard import Scorecard

_FEW_CHANNELS = 16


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
    also_hide: Iterable[str] = (),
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
    reviewer = load_reviewer(review, say=say) if review else None
    frame = Frame(source, options.columns) if is_frame(source) else None
    hidden = [also_hide] if isinstance(also_hide, str) else list(also_hide)
    anonymizer = Anonymizer(also_hide=hidden) if anonymize or hidden else None
    if frame and anonymizer:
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
        bars = stack.enter_context(closing(Bars(shown=bool(reviewer), always=True)))
        decided = list(
            untangle(archive, model, device, reviewer=reviewer, period=period, anonymizer=anonymizer, bars=bars)
        )
    if reviewer:
        reviewer.raise_if_failed()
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


def without_hints(records: Iterable[Record]) -> Iterator[Record]:
    """For a `Scorecard`: the links stay until they have been scored, but not the mention that gives a reply away."""
    for record in records:
        links = {name: getattr(record.message, name) for name in NO_LINKS}
        yield replace(record, message=record.without_reply().model_copy(update=links))


def untangle(
    archive: Archive,
    model: str | Path = "default",
    device: str = "auto",
    *,
    reviewer: Reviewer | None = None,
    period: Period | None = None,
    anonymizer: Anonymizer | None = None,
    scorecard: Scorecard | None = None,
    bars: Bars | None = None,
) -> Iterator[StoredMessage]:
    """In the archive's order. With a `scorecard`, native links are hidden from the model, and scored there."""
    if not archive.chats:
        return iter(())
    from ..models.disentangler import load_engine
    from .deciding import Deciding

    total, progress = len(archive.order), (bars or Bars(shown=False)).start
    deciding = Deciding(load_engine(model, device, len(archive.chats) > _FEW_CHANNELS), archive, scorecard is not None)
    messages = deciding.messages(progress("Untangling", total))
    if anonymizer:
        anonymizer.learn(archive.messages(), archive.aliases, (chat.name for chat in archive.chats))
    # Names help a network of our own, and must not reach another's.
    early = anonymizer if reviewer and reviewer.costs_tokens else None
    if early:
        messages = map(early.message, messages)
    if reviewer:
        messages = review_messages(messages, reviewer, progress("Reviewing", total), period)
    if scorecard:
        messages = _scored(messages, archive, scorecard, early)
    return map(anonymizer.message, messages) if anonymizer and not early else messages


def _scored(
    messages: Iterable[StoredMessage], archive: Archive, scorecard: Scorecard, anonymizer: Anonymizer | None
) -> Iterator[StoredMessage]:
    originals = {chat: archive.spool.messages(chat) for chat in archive.chats}
    for message, chat in zip(messages, archive.order, strict=True):
        native = next(originals[chat])
        scorecard.add(native if anonymizer is None else anonymizer.links(native), message)
        yield message
