"""The files inside a path: a folder, a zip, a tar, gzip, or a pipe."""

import gzip
import io
import os
import re
import sys
import tarfile
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path, PurePosixPath
from tempfile import TemporaryFile
from typing import IO, Any, cast

from ..dates.stamps import DATE_IN_NAME
from ..errors import FormatError, LimitError
from ..options import ReadOptions
from . import limits
from .documents import whole
from .source import Source, stem_of

DAMAGE = (zipfile.BadZipFile, gzip.BadGzipFile, tarfile.TarError, zlib.error, EOFError)
"""What reading a damaged archive raises."""

_GZIP = b"\x1f\x8b"
_HIDDEN = re.compile(r"__MACOSX$|\.(?!\.$|json$|[0-9A-F]{2}.*\.json$)")
"""zulip-archive names a file after its topic, which may be empty or start with an encoded byte, such as `.2E`."""
_ARCHIVE_NAME = re.compile(r"\.(zip|tar|t?gz)$", re.I)
_ZIPS = (b"PK\x03\x04", b"PK\x05\x06")


def _hidden(name: str) -> bool:
    return any(_HIDDEN.match(part) for part in PurePosixPath(name).parts)


def _natural(name: str) -> list[list[str]]:
    """A sort key by which `part 2` follows the first file and comes before `part 10`."""
    *folders, file = name.split("/")
    parts = (*folders, stem_of(file))
    return [[re.sub(r"[0-9]+", lambda number: number[0].zfill(20), part) for part in parts], [name]]


def _member_name(entry: zipfile.ZipInfo) -> str:
    """Slack and macOS write names in UTF-8 without saying so."""
    name = entry.filename.replace("\\", "/")
    if not entry.flag_bits & 0x800:
        with suppress(UnicodeError):
            return name.encode("cp437").decode()
    return name


class _FileSlice(io.RawIOBase):
    """A stretch of a file that others read too."""

    def __init__(self, file: IO[bytes], start: int, size: int) -> None:
        self._file, self._start, self._size, self._position = file, start, size, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = 0) -> int:
        if (position := offset + (0, self._position, self._size)[whence]) < 0:
            raise OSError("negative position")
        self._position = position
        return position

    def readinto(self, buffer: Any) -> int:
        self._file.seek(self._start + min(self._position, self._size))
        data = self._file.read(max(0, min(len(buffer), self._size - self._position)))
        buffer[: len(data)] = data
        self._position += len(data)
        return len(data)


def _check_count(name: str, count: int) -> None:
    if count > limits.ARCHIVE_FILES:
        raise LimitError(f"{name} holds over {limits.ARCHIVE_FILES:,} files; give one channel's folder at a time")


class Unpacker:
    """Nothing is written under a name that an archive chose. What must be copied goes to a file that has no name,
    so a process that is killed leaves no chat behind."""

    def __init__(self, path: Path, options: ReadOptions, cleanup: ExitStack) -> None:
        own_name = "stdin" if str(path) == "-" else Path(os.path.normpath(path.absolute())).name
        self.name = whole(PurePosixPath(options.name or own_name).name) or "chat"
        self._path = path
        self._options = options
        self._cleanup = cleanup
        self._scratch: IO[bytes] | None = None
        self._allowed = options.max_bytes
        self._spent = 0

    def unpack(self) -> list[Source]:
        name, path = self.name, self._path
        if str(path) == "-":
            sources = [self._copy(name, sys.stdin.buffer)]
        elif path.is_dir():
            sources = list(self._folder(name, path))
        elif path.is_file():
            folder = whole(path.absolute().parent.name)  # Zoom gives a meeting's date and title only there
            is_meeting = name == "meeting_saved_chat.txt" and DATE_IN_NAME.match(folder)
            sources = [self._file(f"{folder}/{name}" if is_meeting else name, path)]
        else:
            with path.open("rb") as pipe:
                sources = [self._copy(name, pipe)]
        by_ratio = max(limits.UNPACKED_FLOOR, limits.UNPACKED_RATIO * sum(source.size for source in sources))
        self._allowed, self._spent = min(self._allowed, by_ratio), 0
        return sorted(self._opened(sources, 1), key=lambda file: _natural(file.name))

    def _file(self, name: str, path: Path) -> Source:
        return Source(name, path.stat().st_size, lambda: path.open("rb"), self._options)

    def _folder(self, name: str, folder: Path) -> Iterator[Source]:
        paths = []
        for parent, folders, files in os.walk(folder):
            folders[:] = [child for child in folders if not _hidden(child)]
            paths += [Path(parent, file) for file in files if not _hidden(file)]
            _check_count(name, len(paths))
        for path in filter(Path.is_file, paths):
            yield self._file(whole(f"{name}/{path.relative_to(folder).as_posix()}"), path)

    def _opened(self, sources: list[Source], depth: int) -> Iterator[Source]:
        """A zip or a tar among files of other kinds is someone's attachment, and is not looked into."""
        only_archives = len(sources) == 1 or all(_ARCHIVE_NAME.search(source.name) for source in sources)
        for source in sources:
            if only_archives or source.path.suffix.lower() in (".gz", ".xlsx"):
                yield from self._open(source, depth)
            else:
                yield source

    def _open(self, source: Source, depth: int) -> Iterable[Source]:
        start = source.start
        is_tar = start[257:262] == b"ustar" and b"\0" in start[:265]
        if not is_tar and not start.startswith((_GZIP, *_ZIPS)):
            return [source]
        if depth > limits.ARCHIVE_DEPTH:
            raise LimitError(f"{source.name}: archives may be nested {limits.ARCHIVE_DEPTH} deep; unpack it first")
        with source.open() as stream:
            if start.startswith(_GZIP):
                inner = [self._copy(source.name.removesuffix(".gz"), cast(IO[bytes], gzip.GzipFile(fileobj=stream)))]
            else:
                # Seeking in a zip's member unpacks it again from its start.
                archive = self._copy(source.name, stream) if isinstance(stream, zipfile.ZipExtFile) else source
                inner = self._tar_members(archive) if is_tar else self._zip_members(archive)
                if len(inner) == 1 and inner[0] is archive:
                    return inner
        return self._opened(inner, depth + 1)

    def _slice(self, name: str, file: IO[bytes], start: int, size: int) -> Source:
        return Source(name, size, lambda: io.BufferedReader(_FileSlice(file, start, size)), self._options)

    def _tar_members(self, source: Source) -> list[Source]:
        file, members = self._cleanup.enter_context(source.open()), []
        with tarfile.open(fileobj=file, mode="r:") as archive:
            for count, entry in enumerate(archive, 1):
                _check_count(source.name, count)
                if entry.isfile() and not entry.issparse() and not _hidden(entry.name):
                    name = whole(f"{source.name}/{entry.name.removeprefix('./')}")
                    members.append(self._slice(name, file, entry.offset_data, entry.size))
        return members

    def _zip_members(self, source: Source) -> list[Source]:
        """A spreadsheet is a zip too, and stays whole."""
        try:
            archive = zipfile.ZipFile(self._cleanup.enter_context(source.open()))
        except (NotImplementedError, ValueError, OSError) as error:
            raise zipfile.BadZipFile(error) from None
        entries = archive.infolist()
        _check_count(source.name, len(entries))
        # Only growth counts: photos and videos do not shrink, and are never read.
        self._spend(source.name, max(0, sum(entry.file_size for entry in entries) - source.size))
        members = []
        for entry in entries:
            name = _member_name(entry)
            if name.endswith("/") or _hidden(name):
                continue
            # bzip2 and LZMA members are unpacked without a bound, whatever size they declare.
            if entry.flag_bits & 1 or entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                raise FormatError(f"{source.name} is encrypted or packed in an unusual way; unpack it first")
            opener = partial(_open_member, archive, entry)
            members.append(Source(f"{source.name}/{name}", entry.file_size, opener, self._options))
        names = {entry.filename for entry in entries}
        source.is_workbook = "xl/workbook.xml" in names
        return [source] if names & {"xl/workbook.xml", "xl/workbook.bin", "mimetype"} else members

    def _copy(self, name: str, stream: IO[bytes]) -> Source:
        scratch = self._scratch = self._scratch or self._cleanup.enter_context(TemporaryFile())  # noqa: SIM115
        start = end = scratch.seek(0, os.SEEK_END)
        while block := stream.read(limits.MIB):
            self._spend(name, len(block))
            scratch.seek(end)  # `stream` may be reading the same file
            end += scratch.write(block)
        return self._slice(name, scratch, start, end - start)

    def _spend(self, name: str, size: int) -> None:
        self._spent += size
        if self._spent > self._allowed:
            raise LimitError(
                f"{name} comes to over {self._allowed / limits.MIB:,.0f} MiB, which is the limit for it; "
                "if you trust it, unpack it and give the plain file or folder"
            )


def _open_member(archive: zipfile.ZipFile, entry: zipfile.ZipInfo) -> IO[bytes]:
    try:
        return archive.open(entry)
    except (RuntimeError, ValueError, OSError) as error:
        raise zipfile.BadZipFile(error) from None
