"""A stand-in for Redis within this process, for `memory://` and for a machine that has no Redis.

With a folder, each script's writes are synced to a journal before anything can read them. The journal is an append-only
file in Redis's own format, so a Redis that is installed later takes the data over.
"""

import logging
import os
import re
import shutil
import threading
from collections.abc import Iterator, Sequence
from functools import cache
from hashlib import sha1
from importlib.resources import files
from pathlib import Path
from typing import Any

import hiredis
from fakeredis import FakeRedisConnection, FakeServer
from fakeredis.model import is_write_command
from redis.exceptions import OutOfMemoryError, ResponseError

from ..errors import MisconfiguredError

log = logging.getLogger(__name__)

_RECORDER = (files("unbraid.service.store") / "lua" / "record_writes.lua").read_text("utf-8")
_PASSING_KEY = re.compile(rb"unbraid:\{\w+\}:(lease|reports|deadlines|rewriting)")
"""Written every second, and void after a restart."""
_RESERVE = 16 << 20
_FIELDS = 1000


@cache
def in_process_redis(name: str, folder: Path | None) -> "InProcessRedis":
    return InProcessRedis(folder)


class InProcessRedis:
    def __init__(self, folder: Path | None) -> None:
        self.server = FakeServer()
        self._connection = FakeRedisConnection(server=self.server, protocol=2)
        self._lock = threading.Lock()
        self._flags: dict[str, str] = {}
        self._unsynced: list[list[bytes]] = []
        # fakeredis asks for a full collection after every script. Lua's own collector is enough.
        self._call("EVAL", "collectgarbage = function() end", 0)
        self._journal = folder and folder / "appendonly.aof"
        self._size = self._rewritten_size = self._replay(self._journal) if self._journal else 0

    def run(self, commands: Sequence[Sequence[Any]]) -> list[Any]:
        """The replies, with an error reply as its `ResponseError`. Their writes share one sync."""
        replies = []
        with self._lock:
            for command in commands:
                try:
                    replies.append(self._execute(*command))
                except ResponseError as error:
                    replies.append(error)
            if self._journal and self._unsynced:
                self._append(self._journal, [["MULTI"], *self._unsynced, ["EXEC"]])
                self._unsynced.clear()
        return replies

    def _execute(self, name: str, *arguments: Any) -> Any:
        match name:
            case "EVAL":
                return self._evaluate(self._define(arguments[0]), *arguments[1:])
            case "EVALSHA":
                return self._evaluate(*arguments)
            case "INFO":
                return b"aof_enabled:%d" % bool(self._journal)
            case "BGREWRITEAOF" if self._journal:
                return self._rewrite(self._journal)
        return self._call(name, *arguments)

    def _call(self, *command: Any) -> Any:
        self._connection.send_packed_command([hiredis.pack_command(command)])  # type: ignore[no-untyped-call]
        return self._connection.read_response()

    def _define(self, source: str) -> str:
        """As a function, since fakeredis compiles a script anew for each call. Gives its digest."""
        digest, (flags, _, body) = sha1(source.encode(), usedforsecurity=False).hexdigest(), source.partition("\n")
        if self._journal and "no-writes" not in flags:
            body = _RECORDER.replace("SCRIPT", body)
        self._flags[digest] = flags
        self._call("EVAL", f"redis['{digest}'] = function()\n{body}\nend", 0)
        return digest

    def _evaluate(self, digest: str, *arguments: Any) -> Any:
        flags, script = self._flags[digest], f"return redis['{digest}']()"
        if not self._journal or "no-writes" in flags:
            return self._call("EVAL", script, *arguments)
        if "allow-oom" not in flags and shutil.disk_usage(self._journal).free < _RESERVE:
            raise OutOfMemoryError("the disk is full")
        calls, *reply = self._call("EVAL", script, *arguments)
        self._unsynced += filter(_is_kept, calls)
        return reply[0] if reply else None

    def _append(self, journal: Path, commands: list[Any]) -> None:
        try:
            self._size += _write(journal, os.O_APPEND, iter(commands))
        except OSError as error:
            # As Redis does: memory now holds what the disk does not, and the restart reads the disk again.
            log.critical("the journal cannot be written to", extra={"reason": error.strerror})
            os._exit(1)
        if self._size > 2 * self._rewritten_size + 4 * _RESERVE:
            self._rewrite(journal)

    def _rewrite(self, journal: Path) -> ResponseError | None:
        fresh = journal.with_suffix(".new")
        try:
            size = _write(fresh, os.O_TRUNC, self._contents())
            fresh.replace(journal)
            self._size = size
            _sync(journal.parent)
        except OSError as error:
            fresh.unlink(missing_ok=True)
            return ResponseError(error.strerror)
        finally:
            self._rewritten_size = self._size
        return None

    def _contents(self) -> Iterator[Sequence[Any]]:
        """Commands that make every key again."""
        for key in self._call("KEYS", "*"):
            if _PASSING_KEY.fullmatch(key):
                continue
            match self._call("TYPE", key):
                case b"string" if (value := self._call("GET", key)) is not None:
                    yield "SET", key, value
                case b"hash":
                    yield from _in_parts("HSET", key, self._call("HGETALL", key))
                case b"zset":
                    yield from _in_parts("ZADD", key, self._call("ZRANGE", key, 0, -1, "WITHSCORES")[::-1])
                case b"stream":
                    yield from (("XADD", key, entry, *fields) for entry, fields in self._call("XRANGE", key, "-", "+"))
            if (left := self._call("PTTL", key)) > 0:
                yield "PEXPIRE", key, left

    def _replay(self, journal: Path) -> int:
        """Gives its size. A script whose writes were cut short was never answered, and is cut off."""
        reader, size, position = hiredis.Reader(), 0, 0
        group: list[list[bytes]] = []
        journal.touch(0o600)
        journal.with_suffix(".new").unlink(missing_ok=True)
        _sync(journal.parent)
        with journal.open("r+b") as file:
            try:
                while chunk := file.read(1 << 20):
                    reader.feed(chunk)
                    while command := reader.gets():
                        position += len(hiredis.pack_command(tuple(command)))
                        group.append(command)
                        if group[0] != [b"MULTI"] or command == [b"EXEC"]:
                            for each in group[1:-1] or group:
                                self._call(*each)
                            group, size = [], position
            except (hiredis.ProtocolError, ResponseError, TypeError):
                raise MisconfiguredError(
                    f"{journal} is a Redis snapshot, or is damaged after byte {size}; install Redis 7 or later to open "
                    "or repair it, or choose another --data-dir"
                ) from None
            if size < file.tell():
                log.error("the append-only file was truncated, and its last, unfinished write is dropped")
                file.truncate(size)
        return size


def _is_kept(command: list[bytes]) -> bool:
    return is_write_command(command[0].lower()) and not _PASSING_KEY.fullmatch(command[1])


def _in_parts(name: str, key: bytes, arguments: list[Any]) -> Iterator[Sequence[Any]]:
    return ((name, key, *arguments[start : start + _FIELDS]) for start in range(0, len(arguments), _FIELDS))


def _write(path: Path, mode: int, commands: Iterator[Sequence[Any]]) -> int:
    with os.fdopen(os.open(path, os.O_WRONLY | os.O_CREAT | mode, 0o600), "wb") as file:
        size = sum(file.write(hiredis.pack_command(tuple(command))) for command in commands)
        file.flush()
        os.fsync(file)
    return size


def _sync(folder: Path) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
