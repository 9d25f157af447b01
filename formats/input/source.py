"""One file's text, which can be read more than once."""

import codecs
import io
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from itertools import islice, pairwise
from pathlib import PurePosixPath
from typing import IO

import chardet

from ...schema import Notice
from ..errors import FormatError, LimitError
from ..options import ReadOptions
from . import limits

Warn = Callable[[Notice], None]

_BLOCK = 65_536
_SUFFIXES = re.compile(
    r"(\.(gz|zip|tar|tgz|txt|log|weechatlog|raw|ascii|jsonl?|ndjson|[ct]sv|xls[xm]|html|md))+$", re.I
)
_CONTROLS = re.compile("[\x00\x04-\x08\x0e\x10\x12-\x15]")

_ERAS = chardet.EncodingEra.MODERN_WEB | chardet.EncodingEra.LEGACY_ISO
_SELDOM_USED = ("iso8859-3", "iso8859-4", "iso8859-10", "iso8859-14", "iso8859-16")
_UNDECODED = "\udcff"
codecs.register_error("unbraid.mark", lambda error: (_UNDECODED, getattr(error, "end", 0)))


def ignore(_: Notice) -> None:
    """For a pass that only looks ahead."""


def stem_of(name: str) -> str:
    return _SUFFIXES.sub("", PurePosixPath(name).name[:300])


def _is_plain(text: bytes) -> bool:
    return text.isascii() and b"\0" not in text


def check_encoding(encoding: str) -> str:
    try:
        b"text".decode(encoding, "unbraid.mark")
    except (LookupError, ValueError):
        raise FormatError(f'"{encoding}" is not an encoding; try utf-8, cp1252 or shift_jis', "bad_option") from None
    return codecs.lookup(encoding).name


@dataclass
class Source:
    name: str
    """Its path from the top of the export, with `/` between the parts."""
    size: int
    open: Callable[[], IO[bytes]]
    options: ReadOptions
    warn: Warn = ignore
    is_workbook: bool = False
    aliases: dict[tuple[str, ...], None] = field(default_factory=dict, repr=False)
    """For each person whom it names, their id and their names. Shared with its copies."""
    _detected: list[str] = field(default_factory=list, repr=False)
    """Shared with its copies, so that the encoding is found once."""
    _reported: set[str] = field(default_factory=set, init=False, repr=False)
    _faults: int = field(default=0, init=False, repr=False)

    @cached_property
    def path(self) -> PurePosixPath:
        return PurePosixPath(self.name)

    def quiet(self) -> "Source":
        return replace(self, warn=ignore)

    def note_person(self, *names: str) -> None:
        self.aliases[names] = None

    def report(self, code: str, detail: str) -> None:
        self.warn(Notice(code=code, detail=f"{self.name}: {detail}"))

    def report_once(self, code: str, detail: str) -> None:
        if code not in self._reported:
            self._reported.add(code)
            self.report(code, detail)

    def fault(self, code: str, detail: str) -> None:
        """Reports a bad record. A file that holds little else is not read to its end."""
        self._faults += 1
        if self._faults > limits.UNREADABLE_RECORDS:
            raise LimitError(f"{self.name} has over {limits.UNREADABLE_RECORDS:,} unreadable records; {detail}")
        self.report(code, detail)

    def skip(self, where: str, reason: object) -> None:
        self.fault("unreadable_record", f"{where} was left out: {reason}")

    @property
    def start(self) -> bytes:
        """Not kept: an export may have a hundred thousand files."""
        with self.open() as stream:
            return stream.read(_BLOCK)

    @property
    def head(self) -> str:
        """The first lines, for telling the format."""
        return self.start.decode(self._encoding, "replace").lstrip("\ufeff")

    def head_lines(self) -> list[str]:
        lines = io.StringIO(self.head, self._newline)
        return [line.rstrip("\r\n").lstrip("\ufeff") for line in lines]

    @property
    def binary(self) -> bool:
        head = self.head
        return len(_CONTROLS.findall(head)) > 2 + len(head) / 100

    def lines(self) -> Iterator[tuple[int, str]]:
        """Numbered from 1, without their ends."""
        longest = limits.RECORD_CHARACTERS
        with self._decoded(self._newline) as stream:
            for number, line in enumerate(iter(partial(stream.readline, longest + 1), ""), 1):
                if len(line) > longest and line[-1] != "\n":
                    raise LimitError(f"{self.name}: line {number} is over {longest:,} characters long")
                if _UNDECODED in line:
                    line = self._marked(line, f"line {number}")
                yield number, line.rstrip("\r\n").lstrip("\ufeff")

    def blocks(self) -> Iterator[str]:
        with self._decoded("") as stream:
            for number, block in enumerate(iter(partial(stream.read, 4 * _BLOCK), "")):
                block = block if number else block.lstrip("\ufeff")
                yield self._marked(block, "the file") if _UNDECODED in block else block

    @cached_property
    def _encoding(self) -> str:
        if self.options.encoding:
            named = check_encoding(self.options.encoding)
            if named in ("utf-16", "utf-32"):  # these two insist on a mark
                return f"{named}-be" if codecs.BOM_BE in self.start[:4] else f"{named}-le"
            return named
        if not self._detected:
            guess = chardet.detect(self._sample(), encoding_era=_ERAS, exclude_encodings=_SELDOM_USED)["encoding"]
            self._detected.append(codecs.lookup(guess or "utf-8").name)
        return self._detected[0]

    def _sample(self) -> bytes:
        """The first lines that are not plain ASCII, each with the line before. All the rest would outvote them."""
        with self.open() as stream:
            blocks = iter(partial(stream.read, _BLOCK), b"")
            start = next(blocks, b"") + b"".join(islice((block for block in blocks if not block.isascii()), 2))
        lines = start.splitlines(keepends=True)
        return b"".join(line for line, below in pairwise([*lines, b""]) if not _is_plain(line + below))

    @cached_property
    def _newline(self) -> str | None:
        """A carriage return ends a line only in a file whose lines end so. Doubled CRLF has two for each."""
        head = self.head
        return None if head.count("\r") > 2 * head.count("\n") else "\n"

    def _decoded(self, newline: str | None) -> io.TextIOWrapper:
        if not self.options.encoding and not self._encoding.startswith(("utf", "ascii")):
            self.report_once("guessed_encoding", f"it was read as {self._encoding}; if that is wrong, pass --encoding")
        return io.TextIOWrapper(self.open(), self._encoding, "unbraid.mark", newline)

    def _marked(self, text: str, where: str) -> str:
        detail = f"{where} has bytes that are not {self._encoding}, and all such are shown as \ufffd; try --encoding"
        self.report_once("undecodable_bytes", detail)
        return text.replace(_UNDECODED, "\ufffd")
