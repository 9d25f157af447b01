"""CSV and its kin, as programs and spreadsheets save them, and xlsx workbooks."""

import csv
import re
import warnings
from collections import deque
from collections.abc import Iterator, Mapping
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from itertools import dropwhile, islice, pairwise
from typing import Any

from ..errors import FormatError, LimitError
from ..input.documents import as_text, whole
from ..input.limits import RECORD_CHARACTERS
from ..input.source import Source
from ..record import Draft
from ..writers.table import unguard
from . import discord, rows
from .columns import ColumnMap
from .layouts import KAKAO_NOTICE

_SEPARATORS = ",;\t|"
_HEADER_ROWS, _WIDEST, _LONGEST = 200, 1000, 2**20
_ESCAPED = re.compile("_x([0-9A-F]{4})_")  # as Excel writes a control character
_MOST_REREAD = 200_000


@dataclass(frozen=True)
class TableHeader:
    line: int
    """0 where the columns go by number."""
    names: list[str]
    separator: str
    padded: bool
    columns: ColumnMap


def _split(line: str, separator: str) -> list[str]:
    try:
        return next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
    except csv.Error:
        return []


def _by_number(mapping: Mapping[str, str]) -> bool:
    return bool(mapping) and all(name.isdecimal() for name in mapping.values())


def headers(number: int, line: str, mapping: Mapping[str, str]) -> Iterator[TableHeader]:
    """The line as a header, under each separator that it has, the likeliest first."""
    numbered = _by_number(mapping)
    for separator in sorted(_SEPARATORS, key=line.count, reverse=True):
        if len(names := _split(line, separator)) > 1:
            names = [str(place + 1) for place in range(len(names))] if numbered else names
            padded = line.count(f"{separator} ") >= len(names) - 1
            yield TableHeader(0 if numbered else number, names, separator, padded, ColumnMap(names, mapping))


class _CsvRecords:
    """Splits lines into cells. After a stray quote it goes on from the next line, which `csv` would swallow."""

    def __init__(self, source: Source, header: TableHeader) -> None:
        self._source, self._header = source, header
        self._lines = dropwhile(lambda line: line[0] <= header.line, source.lines())
        self._again: deque[tuple[int, str]] = deque()
        self._taken: list[tuple[int, str]] = []
        self._size = self._reread = 0

    def _feed(self) -> Iterator[str]:
        while line := self._again.popleft() if self._again else next(self._lines, None):
            self._taken.append(line)
            self._size += len(line[1]) + 1
            if self._size > RECORD_CHARACTERS:
                raise csv.Error
            yield line[1].replace("\r", "") + "\n"

    def __iter__(self) -> Iterator[tuple[int, list[str]]]:
        csv.field_size_limit(max(csv.field_size_limit(), RECORD_CHARACTERS))
        separator, padded = self._header.separator, self._header.padded
        while True:
            try:
                for cells in csv.reader(self._feed(), delimiter=separator, skipinitialspace=padded, strict=True):
                    yield self._taken[0][0], cells
                    self._taken, self._size = [], 0
            except csv.Error:
                yield from self._recover()
            else:
                return

    def _recover(self) -> Iterator[tuple[int, list[str]]]:
        (number, line), *rest = self._taken
        self._taken, self._size = [], 0
        self._again.extendleft(reversed(rest))
        self._reread += len(rest)
        if self._reread > _MOST_REREAD:
            raise LimitError(f"{self._source.name}: too many quotes are never closed, such as that in line {number}")
        # Many programs that write tabs quote nothing.
        if self._header.separator == "\t" and len(cells := line.split("\t")) == len(self._header.names):
            yield number, cells
        else:
            self._source.skip(f"line {number}", "a quote in it is out of place or never closed")


def _fit(cells: list[str], header: TableHeader) -> list[str]:
    width = len(header.names)
    if any(cell.strip() for cell in cells[width:]):
        if header.names[-1] != header.columns.name_of("text"):
            raise ValueError(f"it has {len(cells)} cells, and the header has {width}")
        return [*cells[: width - 1], header.separator.join(cells[width - 1 :])]
    if header.columns.name_of("text") not in header.names[: len(cells)]:
        raise ValueError(f"it has {len(cells)} of the header's {width} cells")
    return cells


def _rows(header: TableHeader, source: Source) -> Iterator[rows.TableRow]:
    for number, cells in _CsvRecords(source, header):
        if not "".join(cells).strip() or cells == header.names or cells == ["```"]:
            continue
        try:
            cells = _fit(cells, header)
        except ValueError as error:
            source.skip(f"line {number}", error)
            continue
        yield _row(f"line {number}", header.names, header.columns, cells)


def _row(where: str, names: list[str], columns: ColumnMap, cells: list[str]) -> rows.TableRow:
    """Of two columns with one name, the first counts."""
    pairs = zip(names, map(unguard, cells) if columns.stored else cells, strict=False)
    return rows.TableRow(where, columns, dict(reversed(list(pairs))))


def read(source: Source, header: TableHeader) -> Iterator[Draft]:
    from_discord = discord.matches_columns(header.columns.keys)
    for draft in rows.read(source, partial(_rows, header), spreadsheet=True):
        if from_discord:
            discord.mend_row(draft.fields)
            draft.origin = discord.ORIGIN
        elif header.names == ["Date", "User", "Message"] and re.fullmatch(KAKAO_NOTICE, draft.fields["text"]):
            draft.fields["kind"] = "system"  # KakaoTalk for Mac
        yield draft


def refusal(source: Source, lines: list[str]) -> FormatError | None:
    """Says what is missing, if the lines look like a table at all."""
    filled = list(islice(filter(str.strip, lines), 12))
    for line, below in pairwise(filled):
        for header in islice(headers(1, line, source.options.columns), 1):
            named = all(len(name) < 40 and not re.search(r"[{}<>=]", name) for name in header.names)
            if named and len(header.columns.names) > 1 and len(_split(below, header.separator)) == len(header.names):
                return header.columns.refusal(source.name)
    return None


def _cells(sheet: Any) -> Iterator[tuple[int, list[str]]]:
    sheet.reset_dimensions()  # some programs state the size wrongly
    for number, values in enumerate(sheet.iter_rows(values_only=True), 1):
        cells = [str(value).upper() if isinstance(value, bool) else as_text(value) for value in values[:_WIDEST]]
        if "".join(cells).strip():
            yield number, [_ESCAPED.sub(lambda found: whole(chr(int(found[1], 16))), cell) for cell in cells]
        if number > _LONGEST:
            raise ValueError("a sheet has more rows than xlsx allows")


def _sheet_header(source: Source, sheet: Any) -> TableHeader | None:
    """The first row that names an author and a text, or else the first with several names."""
    mapping, nearest = source.options.columns, None
    for number, names in islice(_cells(sheet), _HEADER_ROWS):
        if _by_number(mapping):
            number, names = 0, [str(place + 1) for place in range(len(names))]
        header = TableHeader(number, names, "", False, ColumnMap(names, mapping))
        if header.columns.complete:
            return header
        nearest = nearest or (header if len(header.columns.names) > 1 else None)
    return nearest


def _sheet_rows(sheet: Any, header: TableHeader, _: Source) -> Iterator[rows.TableRow]:
    for number, cells in _cells(sheet):
        if number > header.line and cells != header.names:
            yield _row(f"{sheet.title}, row {number}", header.names, header.columns, cells)


def _read_sheets(source: Source, workbook: Any) -> Iterator[Draft]:
    found = [(sheet, header) for sheet in workbook.worksheets if (header := _sheet_header(source, sheet))]
    if not (chats := [(sheet, header) for sheet, header in found if header.columns.complete]):
        raise (
            found[0][1].columns.refusal(source.name)
            if found
            else FormatError(f"{source.name} is empty", "unknown_format")
        )
    for sheet, header in found:
        if not header.columns.complete:
            source.report("unreadable_file", f'the sheet "{sheet.title}" has no author and text, and was left out')
            continue
        for draft in rows.read(source, partial(_sheet_rows, sheet, header), spreadsheet=True):
            draft.channel = draft.channel or (sheet.title if len(chats) > 1 else None)
            yield draft


def read_workbook(source: Source) -> Iterator[Draft]:
    """Where several sheets hold chat, each is a channel."""
    from openpyxl import load_workbook

    try:
        with source.open() as stream:
            with warnings.catch_warnings(action="ignore"):  # of styles and extensions that it does not know
                workbook = load_workbook(stream, read_only=True, data_only=True, keep_links=False)
            with closing(workbook):
                yield from _read_sheets(source, workbook)
    except (LookupError, ValueError, TypeError, AttributeError, ArithmeticError, SyntaxError, OSError) as error:
        raise FormatError(
            f"{source.name} is a damaged workbook ({str(error)[:100]}); save it again, or as CSV"
        ) from None
