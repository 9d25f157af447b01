"""Any chat export, as records."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import cached_property
from io import BytesIO
from pathlib import Path
from typing import Any

from .channels import ChannelBuilder, ChannelNames
from .dates.moments import find_zone
from .dates.stamps import undated_folder
from .errors import FormatError
from .input.recognition import read_files
from .input.source import Source, Warn, check_encoding, ignore
from .input.unpacking import DAMAGE, Unpacker
from .options import ReadOptions
from .readers import rows as row_reader
from .readers.columns import check_mapping
from .record import Draft, Record

_Named = Iterator[tuple[str, Source, Draft]]


def _named(drafts: Iterable[tuple[Source, Draft]]) -> _Named:
    names = ChannelNames()
    return ((names.of(source, draft), source, draft) for source, draft in drafts)


def _built(drafts: _Named, whole: Source, by_file: bool = False) -> Iterator[tuple[Draft, Record]]:
    """`whole` stands for the export in what is said of all of it."""
    zone = find_zone(whole.options.timezone)
    channels: dict[tuple[str, str], ChannelBuilder] = {}
    logs: dict[tuple[str, str], ChannelBuilder] = {}
    count, spoken, last = 0, False, None
    for name, source, draft in drafts:
        if (key := (name, source.name if by_file and not draft.joined else "")) not in channels:
            channels[key] = ChannelBuilder(name, zone, last if "timestamp" in draft.fields else None, key[1])
            if draft.origin.platform == "irc" and "id" not in draft.fields and not draft.channel:
                # A log's next day has nothing to be merged with, unless the one before runs on into it.
                earlier = logs.get(series := (name, undated_folder(source.name)))
                channels[key] = logs[series] = earlier if earlier and earlier.precedes(draft) else channels[key]
        if record := channels[key].add(source, draft):
            count, last = count + 1, record.message.timestamp
            spoken = spoken or (record.message.kind != "system" and bool(record.message.text.strip()))
            yield draft, record
    if not count:
        raise FormatError(f"{whole.name} holds no readable messages", "no_messages")
    if not spoken:
        whole.report("no_speech", "every record in it is a notice or has no text; it may have been misread")


class Export:
    """An open file, folder or archive. It can be read more than once, even from a pipe."""

    def __init__(self, name: str, sources: list[Source], options: ReadOptions) -> None:
        self.name = name
        self._sources = sources
        self._options = options

    def records(self, warn: Warn = ignore, *, by_file: bool = False) -> Iterator[Record]:
        """`by_file`: ids are unique only within each log or table, which is yet to be merged with the others."""
        drafts = self._drafts(warn)
        if self._options.channel is not None:
            found, given = self._chosen
            drafts = ((given, source, draft) for name, source, draft in drafts if name == found)
        for _, record in _built(drafts, Source(self.name, 0, BytesIO, self._options, warn), by_file):
            yield record

    @property
    def aliases(self) -> list[tuple[str, ...]]:
        """Once it has been read: the id, which may be empty, and the names of each person whom it names."""
        return list(dict.fromkeys(names for source in self._sources for names in source.aliases))

    def _drafts(self, warn: Warn) -> _Named:
        with _whole_archive(self.name):
            yield from _named(read_files([replace(source, warn=warn) for source in self._sources]))

    @cached_property
    def _chosen(self) -> tuple[str, str]:
        """The channel to read, and the name to give it."""
        wanted = self._options.channel or ""
        names: dict[str, None] = {}
        for name, _, draft in self._drafts(ignore):
            if wanted in (name, draft.origin.channel_id):
                return name, name
            names[name] = None
        if len(names) <= 1:
            return next(iter(names), ""), wanted
        for name in names:
            if name.removeprefix("#").casefold() == wanted.removeprefix("#").casefold():
                return name, name
        listed = ", ".join(list(names)[:30]) + (", ..." if len(names) > 30 else "")
        raise FormatError(f'{self.name} has no channel "{wanted}"; it has: {listed}', "unknown_channel")


@contextmanager
def _whole_archive(name: str) -> Iterator[None]:
    try:
        yield
    except DAMAGE as error:
        raise FormatError(f"{name} is a damaged or incomplete archive ({error}); fetch it again") from None


def _check(options: ReadOptions) -> None:
    check_mapping(options.columns)
    find_zone(options.timezone)
    if options.encoding:
        check_encoding(options.encoding)
    if options.channel is not None and (options.channel in ("", ".", "..") or len(options.channel) > 256):
        raise FormatError('a channel\'s name has 1 to 256 characters, and is not "." or ".."', "bad_option")


@contextmanager
def open_export(path: Path, options: ReadOptions) -> Iterator[Export]:
    """`-` is standard input."""
    _check(options)
    with ExitStack() as cleanup:
        unpacker = Unpacker(path, options, cleanup)
        with _whole_archive(unpacker.name):
            sources = unpacker.unpack()
        yield Export(unpacker.name, sources, options)


def read(path: Path, options: ReadOptions | None = None, warn: Warn = ignore) -> Iterator[Record]:
    """Every record of a chat export. `warn` hears of each one that is left out or changed."""
    with open_export(Path(path), options or ReadOptions()) as export:
        yield from export.records(warn)


def read_rows(
    rows: Sequence[Mapping[str, Any]], options: ReadOptions | None = None, warn: Warn = ignore
) -> Iterator[tuple[int, Record]]:
    """The rows of a data frame, read as a CSV's are. Each record comes with its row's index."""
    options = options or ReadOptions()
    _check(options)
    if not rows:
        return
    source = Source(options.name or "the table", 0, BytesIO, options, warn)

    def numbered(_: Source) -> Iterator[tuple[str, dict[str, Any]]]:
        for number, row in enumerate(rows, 1):
            # NumPy's numbers and arrays become Python's.
            yield f"row {number}", {str(k): v.tolist() if hasattr(v, "tolist") else v for k, v in row.items()}

    def drafts() -> Iterator[tuple[Source, Draft]]:
        for draft in row_reader.read_objects(source, numbered):
            draft.channel = draft.channel or options.channel or "chat"
            yield source, draft

    for draft, record in _built(_named(drafts()), source):
        yield int(draft.where.removeprefix("row ")) - 1, record
