"""A row of a table, or a JSON object with the usual keys, as a message."""

import json
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import lru_cache
from itertools import chain, islice
from typing import Any, NamedTuple

from ...schema.unicode import normalize
from ..dates.moments import Dates
from ..input.documents import Object, as_list, as_text, first_text
from ..input.source import Source
from ..record import NOBODY, Draft, as_attachments
from .columns import ColumnMap, key_of
from .streams import hide_reply_name

_NOTHING = {"null", "none", "nan", "n/a", "#n/a", "\\n"}
_WHOLE_NUMBER = re.compile(r"\d{1,15}\.0|\d(\.\d+)?[eE]\+0\d")  # as pandas and spreadsheets write an id
_ONLY_A_TIME = re.compile(r"\D*\d\d?[:.]\d\d(?![.\d]{4})")
_TIME_LIKE = re.compile(r"1\d{9}(\d{3}){0,3}(\.\d+)?$|.{0,30}(\d\d?:\d\d|\d+[./-]\d\d?[./-]\d\d)")
_TIME_NAME = re.compile(r"time(?!zone)|date|stamp|created")
_NAMES = ("display_name", "displayName", "nickname", "name", "username", "login")
_SIGNAL_EXPORT = {"quote", "sender", "sticker"}
_KINDS = {
    **dict.fromkeys(("action", "emote", "me"), "action"),
    **dict.fromkeys(("system", "service", "event", "join", "part", "leave", "quit", "topic", "nick"), "system"),
}


class TableRow(NamedTuple):
    where: str
    columns: ColumnMap
    record: Object


def _id(value: object) -> str:
    text = first_text(value, "id", "message_id", "_id") if isinstance(value, dict) else as_text(value).strip()
    if text.isdecimal():
        return text if text.isascii() else normalize("NFKC", text)
    if _WHOLE_NUMBER.fullmatch(text) and float(text).is_integer():
        return str(int(float(text)))
    return "" if text.lower() in _NOTHING else text


def _name(value: object) -> str:
    if isinstance(value, dict):
        return first_text(value, *_NAMES, "id")
    return as_text(value).strip()


def _true(value: object) -> bool:
    return value is True or as_text(value).strip().lower() in ("true", "1", "yes")


def _embedded(value: object) -> object:
    """A table holds lists and objects as JSON."""
    if isinstance(value, str) and value.startswith(("[", "{")):
        with suppress(ValueError, RecursionError):
            return json.loads(value)
    return value


def _listed(value: object, separators: str) -> list[Any]:
    if isinstance(value := _embedded(value), str):
        return re.split(separators, value)
    return [value] if isinstance(value, dict) else as_list(value)


def _mentions(value: object) -> list[str]:
    return [_id(item) or _name(item) for item in _listed(value, "[,;]")]


def _metadata(value: object) -> Object | None:
    value = _embedded(value)
    return value if isinstance(value, dict) else None


def _attachments(value: object) -> str:
    keys = ("name", "filename", "file_name", "fileName", "title", "url")
    files = (first_text(item, *keys) if isinstance(item, dict) else _id(item) for item in _listed(value, ","))
    return as_attachments(files)


_CONVERTERS: dict[str, Callable[[Any], Any]] = {
    "id": _id,
    "author_id": _id,
    "reply_to": _id,
    "in_thread": _id,
    "kind": lambda value: _KINDS.get(as_text(value).strip().lower(), "message"),
    "mentions": _mentions,
    "new_thread": _true,
    "bot": _true,
    "url": lambda value: as_text(value).strip(),
    "metadata": _metadata,
}
_OWN_CONVERTERS = _CONVERTERS | dict.fromkeys(("id", "author_id", "reply_to", "in_thread"), as_text)
_OWN_CONVERTERS["marks"] = lambda value: as_list(_embedded(value))
"""The ids that unbraid wrote are exact, even one such as "null"."""


def _stamp(values: Object) -> str:
    """The date and the time may have a column each."""
    time, day = first_text(values, "timestamp"), first_text(values, "date") if "date" in values else ""
    return f"{day} {time}" if day and ":" not in day and len(time) < 16 and _ONLY_A_TIME.match(time) else time or day


def _fields(values: Object, *, stored: bool) -> dict[str, Any]:
    converters = _OWN_CONVERTERS if stored else _CONVERTERS
    fields = {field: converters[field](value) for field, value in values.items() if field in converters}
    author, text = values.get("author"), values.get("text")
    if isinstance(text, list | dict):
        raise ValueError("its text is not a string; point at one with --column text=KEY.KEY")
    if stored and _true(values.get("deleted")):
        fields["kind"] = "system"
    fields["author"] = _name(author) or (NOBODY if fields.get("kind") == "system" else "")
    fields["text"] = as_text(text) or _attachments(values.get("attachments"))
    if not fields["author"]:
        raise ValueError("it has no author")
    if isinstance(author, dict) and not fields.get("author_id"):
        fields["author_id"] = _id(author)
    return fields


class _RowReader:
    def __init__(self, source: Source, dates: Dates) -> None:
        self._source, self._dates = source, dates
        self._threads: dict[tuple[str | None, str], str] = {}
        self._labels: dict[tuple[str | None, str], str] = {}
        self._looks = 20
        """How many more rows without a time are searched for one."""

    def draft(self, row: TableRow) -> Draft:
        values = row.columns.pick(row.record)
        fields = _fields(values, stored=row.columns.stored)
        draft = Draft(row.where, fields, _name(values["channel"]) if "channel" in values else None)
        if "timestamp" in values or "date" in values:
            fields["timestamp"] = self._dates.of_record(_stamp(values), row.where)
        elif self._looks:
            self._point_at_times(row)
        if fields.get("in_thread") and not row.columns.stored:
            self._name_thread(draft, labels=row.columns.labels_threads)
        names = [_name(row.record.get(name)) for name in row.columns.person] if row.columns.person else []
        if isinstance(user := values.get("author"), dict):
            names += [first_text(user, key) for key in _NAMES]
        if names and set(names) - {fields["author"], ""}:
            self._source.note_person(fields.get("author_id", ""), fields["author"], *names)
        if "quote" in values:
            fields["quote"] = as_text(values["quote"]), ""
        if row.columns.keys >= _SIGNAL_EXPORT:
            fields["text"] = as_text(values.get("text")).rstrip() or _attachments(values.get("attachments"))
            fields["kind"] = "system" if any(_true(row.record.get(key)) for key in ("deleted", "call")) else "message"
        if fields.get("reply_to") and "actiontype" in row.columns.keys:  # chat-downloader, from Twitch
            hide_reply_name(draft)
        if isinstance(decider := values.get("source"), str) and decider in ("correction", "review"):
            parent = as_text(values["parent_id"]) if "parent_id" in values else fields.get("reply_to")
            fields.update(reply_to=parent, in_thread=None, new_thread=not parent)
            draft.corrected, draft.reviewed = True, decider == "review"
        return draft

    def _name_thread(self, draft: Draft, *, labels: bool) -> None:
        """A column may number its threads 1, 2, 3, which must not be taken for the ids of other threads' messages."""
        fields, thread = draft.fields, draft.fields["in_thread"]
        key = (draft.channel, thread)
        if thread == fields.get("id") and key not in self._labels:
            fields["new_thread"] = not fields.get("reply_to")
        if labels:
            if key not in self._labels:
                clashes = self._threads.get(key, thread) != thread if "id" in fields else thread.isdecimal()
                self._labels[key] = f"thread {thread}" if clashes else thread
            self._threads[draft.channel, fields.get("id", "")] = thread
            fields["in_thread"] = self._labels[key]

    def _point_at_times(self, row: TableRow) -> None:
        self._looks -= 1
        for name in row.columns.unused:
            value = row.record.get(name)
            nested = value.items() if isinstance(value, dict) else ()
            for path, found in [(name, value), *((f"{name}.{key}", inner) for key, inner in nested)]:
                if (text := as_text(found)) and (_TIME_LIKE.match(text) or _TIME_NAME.search(key_of(path))):
                    detail = f'no times were read; if "{path[:60]}" holds them, pass --column timestamp={path[:60]}'
                    self._source.report_once("missing_time", detail)


def read(source: Source, rows: Callable[[Source], Iterable[TableRow]], *, spreadsheet: bool = False) -> Iterator[Draft]:
    def survey() -> Iterator[str]:
        return (_stamp(row.columns.pick(row.record)) for row in rows(source.quiet()))

    reader = _RowReader(source, Dates(source, survey, spreadsheet=spreadsheet))
    for row in rows(source):
        try:
            yield reader.draft(row)
        except ValueError as error:
            source.skip(row.where, error)


def read_objects(source: Source, records: Callable[[Source], Iterable[tuple[str, Object]]]) -> Iterator[Draft]:
    """Each object may have keys of its own."""

    @lru_cache(maxsize=256)
    def columns(keys: tuple[str, ...]) -> ColumnMap:
        return ColumnMap(keys, source.options.columns)

    def rows(source: Source) -> Iterator[TableRow]:
        found = (TableRow(where, columns(tuple(record)), record) for where, record in records(source))
        first: list[TableRow] = []
        for row in islice(found, 100):
            first.append(row)
            if row.columns.complete:
                break
        if first and not first[-1].columns.complete:
            raise first[0].columns.refusal(source.name)
        return chain(first, found)

    return read(source, rows)
