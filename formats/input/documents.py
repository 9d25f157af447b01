"""JSON, read a record at a time, and ways into it that never fail on an unexpected shape."""

import json
import re
from collections.abc import Collection, Iterator
from datetime import date, datetime, time
from decimal import Decimal
from functools import cached_property
from typing import Any

from ..errors import FormatError, LimitError
from . import limits
from .source import Source

Object = dict[str, Any]
Entry = tuple[str, Any, Object]
"""A list's dotted path, one of its items, and the head of the object that holds the list."""

SMALL = limits.MIB
"""Up to this size a document is parsed at once, which is three times as fast."""

_HALF_CHARACTER = re.compile("[\ud800-\udfff]")
_DECODER = json.JSONDecoder(strict=False)
_NOT_STRUCTURE = bytes(set(range(256)) - set(b'"[]{}'))
_ONE_BRACKET = bytes.maketrans(b"{}", b"[]")
_ESCAPE = re.compile(r"\\(?:\\|x([0-9a-f]{2})|ud[89ab]\w\w\\ud[c-f]\w\w|(ud[89a-f][0-9a-f]{2}))", re.I)
_NOT_A_NUMBER = re.compile(r'(?<!\\)(": ?)(?:NaN|-?Infinity)(?=\s*[,}])')
_OPENERS = ("start_map", "start_array")
_HEAD_KEYS = 1000


def _too_deep(where: str) -> LimitError:
    return LimitError(f"{where}: JSON may be nested {limits.JSON_DEPTH} levels deep, and this is deeper")


def _is_shallow(text: str) -> bool:
    if text.count("[") + text.count("{") <= limits.JSON_DEPTH:
        return True
    unescaped = re.sub(rb'\\[\\"]', b"", text.encode(errors="replace"))
    brackets = b"".join(unescaped.translate(_ONE_BRACKET, _NOT_STRUCTURE).replace(b'""', b"").split(b'"')[::2])
    for _ in range(limits.JSON_DEPTH):
        brackets = brackets.replace(b"[]", b"")
    return not brackets


def _valid_escapes(text: str) -> str:
    """Telegram up to 4.15 wrote `\\x1B`, and exporters cut texts in the middle of an emoji."""
    return _ESCAPE.sub(lambda found: f"\\u00{found[1]}" if found[1] else "\\ufffd" if found[2] else found[0], text)


def parse(text: str, where: str) -> Any:
    """Raises `ValueError` for what is not JSON."""
    text = _valid_escapes(text) if "\\x" in text else text
    try:
        value = _DECODER.decode(text)
    except RecursionError:
        raise _too_deep(where) from None
    if not _is_shallow(text):
        raise _too_deep(where)
    return value


def _leads_to(path: str, lists: Collection[str]) -> bool:
    return any(wanted.startswith(f"{path}.") for wanted in lists)


def _walk(value: Any, path: str, lists: Collection[str], head: Object, prefix: str = "") -> Iterator[Entry]:
    if isinstance(value, dict):
        for key, inner in value.items():
            if isinstance(inner, dict | list):
                yield from _walk(inner, f"{path}.{key}".lstrip("."), lists, head, f"{prefix}{key}.")
            else:
                head[prefix + key] = inner
    elif path in lists:
        head[path] = []
        yield from ((path, item, head) for item in as_list(value))
    elif _leads_to(path, lists):
        for item in as_objects(value):
            yield from _walk(item, path, lists, {})


class _JsonStream:
    """What `_walk` does, on ijson's events. No more than one record is ever built."""

    def __init__(self, source: Source, lists: Collection[str], searching: bool) -> None:
        self._searching = searching
        self._name, self._lists, self._blocks = source.name, lists, source.blocks()
        self._rest = ""
        self._lines = self._records = self._characters = self._containers = 0

    def entries(self, head: Object) -> Iterator[Entry]:
        import ijson

        self._events: Iterator[tuple[str, Any]] = ijson.basic_parse(self)
        try:
            for event, _ in self._events:
                yield from self._walk(event, "", head, "", 1)
        except (ijson.JSONError, ValueError, ArithmeticError) as error:
            reason = (str(error).splitlines() or [""])[0][:80]
            fault = f"it is not valid JSON after record {self._records:,}, at or before line {self._lines + 1:,}"
            raise FormatError(f"{self._name}: {fault} ({reason}); the file may be cut short or edited") from None

    def read(self, size: int) -> bytes:
        """Gives ijson the text, cut after a comma so that no escape is cut in two."""
        if not size:
            return b""
        for block in self._blocks:
            self._characters += len(block)
            if self._characters > limits.JSON_RECORD_CHARACTERS:
                raise LimitError(
                    f"{self._name}: over {limits.JSON_RECORD_CHARACTERS // limits.MIB} MiB of JSON "
                    f"follow record {self._records:,} and complete no message"
                )
            if cut := block.rfind(",") + 1:
                text, self._rest = self._rest + block[:cut], block[cut:]
                break
            self._rest += block
        else:
            text, self._rest = self._rest, ""
        self._lines += text.count("\n")
        if "NaN" in text or "Infinity" in text:  # as Python writes a data frame's gaps
            text = _NOT_A_NUMBER.sub(r"\1null", text)
        return _valid_escapes(text).encode()

    def _walk(self, opener: str, path: str, head: Object, prefix: str, depth: int) -> Iterator[Entry]:
        if depth > limits.JSON_DEPTH:
            raise _too_deep(self._name)
        if opener == "start_map":
            for event, key in self._events:
                if event == "end_map":
                    return
                event, value = next(self._events)
                if event in _OPENERS:
                    yield from self._walk(
                        event, f"{path}.{key[:200]}".lstrip("."), head, f"{prefix}{key[:200]}.", depth + 1
                    )
                elif len(head) < _HEAD_KEYS:
                    head[prefix + key] = float(value) if type(value) is Decimal else value
        elif path in self._lists:
            head[path] = []
            for event, value in self._events:
                if event == "end_array":
                    return
                item = self._build(event, depth + 1) if event in _OPENERS else value
                self._records += 1
                self._characters = self._containers = 0
                yield path, item, head
        elif _leads_to(path, self._lists):
            for event, _ in self._events:
                if event == "end_array":
                    return
                if event == "start_map":
                    yield from self._walk(event, path, {}, "", depth + 1)
                elif event == "start_array":
                    self._pass_over(depth + 1)
        else:
            self._pass_over(depth)

    def _pass_over(self, depth: int) -> None:
        level = depth
        for event, _ in self._events:
            if self._records or not self._searching:
                self._characters = 0
            if event in _OPENERS:
                if (level := level + 1) > limits.JSON_DEPTH:
                    raise _too_deep(self._name)
            elif event in ("end_map", "end_array") and (level := level - 1) < depth:
                return

    def _build(self, opener: str, depth: int) -> Any:
        if depth > limits.JSON_DEPTH:
            raise _too_deep(self._name)
        self._containers += 1
        if self._containers > limits.JSON_RECORD_CONTAINERS:
            most = f"{limits.JSON_RECORD_CONTAINERS:,} objects and lists"
            raise LimitError(f"{self._name}: record {self._records + 1:,} holds over {most}")
        events = self._events
        if opener == "start_map":
            fields: Object = {}
            for event, key in events:
                if event == "end_map":
                    break
                event, value = next(events)
                if value is None:
                    fields[key] = None if event == "null" else self._build(event, depth + 1)
                else:
                    fields[key] = float(value) if type(value) is Decimal else value
            return fields
        items = []
        for event, value in events:
            if event == "end_array":
                break
            if event in _OPENERS:
                value = self._build(event, depth + 1)
            items.append(float(value) if type(value) is Decimal else value)
        return items


class JsonDocument:
    """A JSON file. Its lists are named by their dotted paths, and one at the top by ""."""

    def __init__(self, source: Source) -> None:
        self.source = source
        self.head: Object = {}
        """The plain values outside lists, by dotted path, as far as the file has been read."""

    @property
    def small(self) -> bool:
        return self.source.size <= SMALL

    @cached_property
    def value(self) -> Any:
        """The whole of a small document."""
        name = self.source.name
        try:
            return parse("".join(self.source.blocks()), name)
        except json.JSONDecodeError as error:
            fault = f"line {error.lineno}, column {error.colno} is not valid JSON ({error.msg})"
            raise FormatError(f"{name}: {fault}; the file may be cut short or edited") from None
        except ValueError:
            raise FormatError(f"{name}: a number in it has too many digits") from None

    def entries(self, *lists: str, searching: bool = False) -> Iterator[Entry]:
        """Other lists may be of any length, unless one is `searching` a file that may hold no chat at all."""
        if self.small:
            return _walk(self.value, "", lists, self.head)
        return _JsonStream(self.source, lists, searching).entries(self.head)

    def objects(self, *lists: str) -> Iterator[Object]:
        return (item for _, item, _ in self.entries(*lists) if isinstance(item, dict))

    def records(self, *lists: str, source: Source | None = None) -> Iterator[tuple[str, Object, Object]]:
        """Each object with its place and its list's head. The rest are reported, to `source` if there is one."""
        for number, (_, record, head) in enumerate(self.entries(*lists), 1):
            if isinstance(record, dict) and record:
                yield f"record {number}", record, head
            else:
                (source or self.source).skip(f"record {number}", "it is not a message")


def whole(text: str) -> str:
    """Exporters cut texts in the middle of an emoji."""
    return text if text.isascii() else _HALF_CHARACTER.sub("\ufffd", text)


def as_object(value: object) -> Object:
    return value if isinstance(value, dict) else {}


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
