"""The data folder and its locks. Two Redis servers would write the same files without complaint."""

import fcntl
import logging
import os
import signal
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import BinaryIO

from ...schema import UnbraidError

_LONGEST_SOCKET_PATH = 100
_ORPHAN_SECONDS = 30


@dataclass(frozen=True, slots=True)
class Folder:
    path: Path
    socket: Path
    redis_lock: BinaryIO
    """Redis inherits it, so it stays locked for as long as any Redis has the folder open."""

    def record_redis(self, pid: int) -> None:
        with suppress(OSError):  # on a full disk, Redis must still start
            self.redis_lock.truncate(0)
            self.redis_lock.write(b"%d" % pid)


def _try_lock(file: BinaryIO) -> bool:
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def _evict_orphan(lock: BinaryIO, path: Path) -> None:
    """With no supervisor alive, the lock's holder is the Redis of one that was killed. It stops cleanly."""
    lock.seek(0)
    if (pid := lock.read()).isdigit():
        with suppress(ProcessLookupError, PermissionError):
            os.kill(int(pid), signal.SIGTERM)
            os.kill(int(pid), signal.SIGCONT)
    deadline = time.monotonic() + _ORPHAN_SECONDS
    while not _try_lock(lock):
        if time.monotonic() > deadline:
            raise UnbraidError(f"an earlier Redis still has {path} open; stop it, or choose another --data-dir")
        time.sleep(0.05)


def _socket_path(path: Path, stack: ExitStack) -> Path:
    if len(os.fsencode(path / "redis.sock")) <= _LONGEST_SOCKET_PATH:
        return path / "redis.sock"
    # $TMPDIR may be as long as the data folder.
    return Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="unbraid-", dir="/tmp"))) / "redis.sock"


@contextmanager
def claim(data_dir: Path) -> Iterator[Folder]:
    path = data_dir.expanduser().absolute()
    with ExitStack() as stack:
        try:
            path.mkdir(mode=0o700, parents=True, exist_ok=True)
            serve_lock = stack.enter_context((path / "serve.lock").open("a+b", buffering=0))
            redis_lock = stack.enter_context((path / "redis.lock").open("a+b", buffering=0))
        except OSError as error:
            reason = "it is not a folder" if isinstance(error, FileExistsError) else error.strerror
            raise UnbraidError(f"cannot keep data in {path}: {reason}; choose another --data-dir") from None
        if not _try_lock(serve_lock):
            raise UnbraidError(f"another `unbraid serve` is using {path}; stop it, or choose another --data-dir")
        if not _try_lock(redis_lock):
            _evict_orphan(redis_lock, path)
        yield Folder(path, _socket_path(path, stack), redis_lock)


@contextmanager
def claim_index(data_dir: Path) -> Iterator[Path]:
    """The file of this server's search index. Servers that share a folder, beside --redis-url, each get their own."""
    folder = data_dir.expanduser().absolute() / "index"
    with ExitStack() as stack:
        try:
            folder.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            folder.mkdir(mode=0o700, exist_ok=True)
            number = next(n for n in count(1) if _try_lock(stack.enter_context((folder / f"{n}.lock").open("ab"))))
            # Nothing would take erased text out of an index that no server has.
            for path in folder.glob("*.lock"):
                with path.open("ab") as lock:
                    for file in folder.glob(f"{path.stem}.sqlite*") if _try_lock(lock) else ():
                        file.unlink()
        except OSError as error:
            why = {"folder": str(folder), "reason": error.strerror}
            logging.getLogger(__name__).warning(
                "the search index is built anew at each start; set --data-dir", extra=why
            )
            folder, number = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="unbraid-"))), 1
        yield folder / f"{number}.sqlite"
