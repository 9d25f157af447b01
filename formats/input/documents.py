"""JSON and JSON Lines, read a record at a time, and ways into them that never fail on an unexpected shape."""

import json
import re
from collections.abc import Collection, Iterator
from datetime import date, datetime, time
from typing import Any

from ..errors import FormatError, LimitError
from . import limits
from .source import Source

Object = dict[str, Any]
Entry = tuple[str, Any, Object]
"""A list's dotted path, one of its items, and the head of the object that holds the list."""

_HALF_CHARACTER = re.compile("[\ud800-\udfff]")
_DECODER = json.JSONDecoder(strict=False)
_NOT_STRUCTURE = bytes(set(range(256)) - set(b'"[]{}'))
_ONE_BRACKET = bytes.maketrans(b"{}", b"[]")
_HEX_ESCAPE = re.compile(r"\\(?:\\|x([0-9a-fA-F]{2}))")
_SPACE = re.compile(r"\s*")
_ASIDE = re.compile(r"\s*(```\w*\s*|//.*)?")
_HEAD_KEYS = 1000


def _too_deep(where: str) -> LimitError:
    return LimitError(f"{where}: JSON may be nested {limits.JSON_DEPTH} levels deep, and this is deeper")


def _check_structure(text: str, where: str, depth: int = 0, *, complete: bool = True) -> None:
    """`text` is a record, or the start of one, that stands `depth` levels down."""
    if text.count("[") + text.count("{") <= limits.JSON_DEPTH - depth:
        return
    unescaped = re.sub(rb'\\[\\"]', b"", text.encode(errors="replace"))
    brackets = b"".join(unescaped.translate(_ONE_BRACKET, _NOT_STRUCTURE).replace(b'""', b"").split(b'"')[::2])
    if brackets.count(b"[") > limits.JSON_RECORD_CONTAINERS:
        raise LimitError(f"{where}: a record holds over {limits.JSON_RECORD_CONTAINERS:,} objects and lists")
    for _ in range(limits.JSON_DEPTH - depth):
        brackets = brackets.replace(b"[]", b"")
    if brackets and complete:
        raise _too_deep(where)


def _valid_escapes(text: str) -> str:
    """Telegram up to 4.15 wrote `\\x1B`."""
    return _HEX_ESCAPE.sub(lambda found: f"\\u00{found[1]}" if found[1] else found[0], text) if "\\x" in text else text


def parse(text: str, where: str) -> Any:
    """Raises `ValueError` for what is not JSON."""
    try:
        value = _DECODER.decode(_valid_escapes(text))
    except RecursionError:
        raise _too_deep(where) from None
    _check_structure(text, where)
    return value


class _JsonStream:
    """Walks the objects and lists that hold the records, and leaves each record to `json`."""

    def __init__(self, source: Source, lists: Collection[str], searching: bool) -> None:
        self._name, self._blocks, self._lists, self._searching = source.name, source.blocks(), lists, searching
        self._text = self._rest = ""
        self._at = self._lines = self._records = self._since_record = 0

    def entries(self, head: Object) -> Iterator[Entry]:
        try:
            yield from self._walk("", head, "", 1)
            if self._next():
                raise self._error("Extra data")
        except json.JSONDecodeError as error:
            fault = f"line {self._lines + error.lineno:,} is not valid JSON ({error.msg})"
            raise FormatError(f"{self._name}: {fault}; the file may be cut short or edited") from None
        except ValueError:
            raise FormatError(f"{self._name}: a number in it has too many digits") from None
        except RecursionError:
            raise _too_deep(self._name) from None

    def _walk(self, path: str, head: Object, prefix: str, depth: int) -> Iterator[Entry]:
        if depth > limits.JSON_DEPTH:
            raise _too_deep(self._name)
        opener = self._next()
        if opener == "{":
            for _ in self._items("}"):
                if not isinstance(key := self._value(depth), str):
                    raise self._error("Expecting a key")
                self._take(":")
                yield from self._walk(f"{path}.{key[:200]}".lstrip("."), head, f"{prefix}{key[:200]}.", depth + 1)
        elif opener != "[":
            value = self._value(depth)
            if len(head) < _HEAD_KEYS:
                head[prefix[:-1]] = value
        elif path in self._lists:
            head[path] = []
            for _ in self._items("]"):
                yield path, self._value(depth), head
                self._records, self._since_record = self._records + 1, 0
        else:
            leads_on = any(wanted.startswith(f"{path}.") for wanted in self._lists)
            for _ in self._items("]"):
                if leads_on and self._next() == "{":
                    yield from self._walk(path, {}, "", depth + 1)
                else:
                    self._value(depth)
                if self._records or not self._searching:
                    self._since_record = 0

    def _items(self, closer: str) -> Iterator[None]:
        """Stops before each item of the object or list that opens here."""
        self._at += 1
        if self._next() == closer:
            self._at += 1
            return
        yield
        while self._take(f",{closer}") == ",":
            yield

    def _next(self) -> str:
        """The next character that is not a space. At the end there is none."""
        while True:
            self._at = _SPACE.match(self._text, self._at).end()  # type: ignore[union-attr]
            if self._at < len(self._text) or not self._read_more():
                return self._text[self._at : self._at + 1]

    def _take(self, allowed: str) -> str:
        if not (found := self._next()) or found not in allowed:
            raise self._error(f"Expecting {' or '.join(allowed)}")
        self._at += 1
        return found

    def _value(self, depth: int) -> Any:
        self._next()
        while True:
            try:
                value, end = _DECODER.raw_decode(self._text, self._at)
            except json.JSONDecodeError as error:
                if error.pos < len(self._text) and not error.msg.startswith("Unterminated string"):
                    raise
                _check_structure(self._text[self._at :], self._name, complete=False)
                if not self._read_more():
                    raise
            else:
                if isinstance(value, dict | list):
                    _check_structure(self._text[self._at : end], self._name, depth)
                self._at = end
                return value

    def _read_more(self) -> bool:
        """Doubles what is unread, so that a long record is tried few times. A cut after a comma splits no escape."""
        added, wanted = self._rest, len(self._text) - self._at
        for block in self._blocks:
            self._since_record += len(block)
            if self._since_record > limits.JSON_RECORD_CHARACTERS:
                raise LimitError(
                    f"{self._name}: over {limits.JSON_RECORD_CHARACTERS // limits.MIB} MiB of JSON "
                    f"follow record {self._records:,} and complete no message"
                )
            added += block
            if "," in block and min(wanted, 4 * limits.MIB) <= len(added):
                added, comma, self._rest = added.rpartition(",")
                added += comma
                break
        else:
            self._rest = ""
        if added:
            self._lines += self._text.count("\n", 0, self._at)
            self._text, self._at = self._text[self._at :] + _valid_escapes(added), 0
        return bool(added)

    def _error(self, message: str) -> json.JSONDecodeError:
        return json.JSONDecodeError(message, self._text, self._at)


class JsonDocument:
    """A JSON file. Its lists are named by their dotted paths, and one at the top by ""."""

    def __init__(self, source: Source) -> None:
        self.source = source
        self.head: Object = {}
        """The plain values outside lists, by dotted path, as far as the file has been read."""

    def entries(self, *lists: str, searching: bool = False) -> Iterator[Entry]:
        """Other lists may be of any length, unless one is `searching` a file that may hold no chat at all."""
        return _JsonStream(self.source, lists, searching).entries(self.head)

    def objects(self, *lists: str) -> Iterator[Object]:
        quiet = type(self)(self.source.quiet())
        quiet.head = self.head
        return (record for _, record, _ in quiet.records(*lists))

    def records(self, *lists: str) -> Iterator[tuple[str, Object, Object]]:
        """Each object with its place and its list's head. The rest are reported."""
        for number, (_, record, head) in enumerate(self.entries(*lists), 1):
            if isinstance(record, dict) and record:
                yield f"record {number}", record, head
            else:
                self.source.skip(f"record {number}", "it is not a message")


class JsonLines(JsonDocument):
    """Its lines stand for any list that is asked for."""

    def records(self, *lists: str) -> Iterator[tuple[str, Object, Object]]:
        for number, line in self.source.lines():
            where = f"line {number}"
            if not line.startswith("{") and _ASIDE.fullmatch(line):
                continue
            try:
                record = parse(line.strip().removesuffix(","), f"{self.source.name}: {where}")
            except ValueError as error:
                self.source.skip(where, f"it is not valid JSON ({getattr(error, 'msg', error)})")
                continue
            if isinstance(record, dict):
                yield where, record, self.head
            else:
                self.source.skip(where, "it is not a JSON object")


def whole(text: str) -> str:
    """Exporters cut texts in the middle of an emoji."""
    return text if text.isascii() else _HALF_CHARACTER.sub("\ufffd", text)


def joined(*texts: str, by: str = "\n") -> str:
    """Those that are not empty."""
    return by.join(filter(None, texts))


def as_object(value: object) -> Object:
    return value if isinstance(value, dict) else {}


def dig(value: object, *path: str) -> Object:
    """The object at the end of a path of keys."""
    for key in path:
        value = as_object(value).get(key)
    return as_object(value)


def as_list(value: object) -> list[Any]:
    return value if isinstance(value, list) else []


def as_objects(value: object) -> list[Object]:
    return [item for item in value if isinstance(item, dict)] if value and isinstance(value, list) else []


def as_text(value: object) -> str:
    """A string, or a number or a date as it would be written. Anything else is empty, as are NaN and NaT."""
    if isinstance(value, str):
        return value if value.isascii() else whole(value)
    if value is None or isinstance(value, bool):
        return ""
    if isinstance(value, int):
        return str(value)
    if isinstance(value, float) and value == value:
        return str(int(value)) if value.is_integer() else str(value)
    if isinstance(value, date | time) and value == value:
        return value.isoformat().removesuffix("T00:00:00") if isinstance(value, datetime) else value.isoformat()
    return ""


def first_text(record: Object, *keys: str) -> str:
    for key in keys:
        value = record.get(key, "")
        if text := (value if type(value) is str and value.isascii() else as_text(value)).strip():
            return text
    return ""
