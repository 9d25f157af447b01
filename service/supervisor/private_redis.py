"""A Redis of the service's own: no TCP port, a private socket, and an append-only file in the data folder."""

import ctypes
import logging
import re
import shutil
import signal
import subprocess
import sys
from urllib.parse import quote

from redis import Redis, RedisError
from redis.backoff import NoBackoff
from redis.retry import Retry

from ..settings import PrivateStore
from .disk import DiskGuard
from .folder import Folder
from .process import Process

log = logging.getLogger(__name__)

_PR_SET_PDEATHSIG = 1


def find_binary() -> str | None:
    """The first that is new enough. The link is not resolved: Debian's points at another program's name."""
    for binary in filter(None, map(shutil.which, ("redis-server", "valkey-server"))):
        if not re.search(r"\bv=[0-6]\.", subprocess.run([binary, "--version"], capture_output=True, text=True).stdout):
            return binary
    return None


def _stop_with_parent() -> None:
    """Where the kernel cannot do this, the next start stops the orphan."""
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, int(signal.SIGTERM))


class PrivateRedis(Process):
    def __init__(self, binary: str, folder: Folder, settings: PrivateStore) -> None:
        super().__init__("redis", grace=60)
        self.url = f"unix://{quote(str(folder.socket))}"
        self._binary, self._folder = binary, folder
        self._client = Redis(unix_socket_path=str(folder.socket), socket_timeout=1, retry=Retry(NoBackoff(), 0))
        self._disk = DiskGuard(folder.path, settings)
        self._log = folder.path / "redis.log"
        self._log_start: int | None = None
        self._loaded = False

    def keep_alive(self) -> None:
        super().keep_alive()
        if self.alive and self._serving():
            self._disk.tend(self._client)

    def _spawn(self) -> subprocess.Popen[bytes]:
        options = {
            "port": 0,
            "unixsocket": self._folder.socket,
            "unixsocketperm": 600,
            "save": "",
            "appendonly": "yes",
            # A backup with `redis-cli --rdb` would otherwise wait five seconds for other takers.
            "repl-diskless-sync-delay": 0,
            "maxmemory-policy": "noeviction",
            # The slow log would keep the text of messages, deleted ones too.
            "slowlog-log-slower-than": -1,
            **self._disk.options_to_start_with(write_failed="AOF write error" in self._said()),
        }
        with self._log.open("ab") as output:
            self._log_start, self._loaded = output.tell(), False
            popen = subprocess.Popen(
                [self._binary, *(word for name, value in options.items() for word in (f"--{name}", str(value)))],
                cwd=self._folder.path,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                pass_fds=[self._folder.redis_lock.fileno()],
                process_group=0,
                umask=0o077,
                # So a write past a limit on file size fails, as on a full disk, and is no fatal signal.
                restore_signals=False,
                preexec_fn=_stop_with_parent,
            )
        self._folder.record_redis(popen.pid)
        return popen

    def _serving(self) -> bool:
        if not self._loaded:
            try:
                self._loaded = not self._client.info("persistence")["loading"]
            except RedisError:
                return False
            if self._loaded and "aof-load-truncated is enabled" in self._said():
                log.error(
                    "Redis's append-only file was truncated, and the writes past the cut are lost. After a power cut "
                    "that is one unfinished write; otherwise messages may be missing, so restore a backup",
                    extra={"see": self._log},
                )
        return self._loaded

    def _said(self) -> str:
        """What it has logged since it was last started."""
        if self._log_start is None:
            return ""
        try:
            with self._log.open("rb") as file:
                file.seek(self._log_start)
                return file.read().decode(errors="replace")
        except OSError:
            return ""

    def _last_words(self) -> str:
        lines = self._said().strip().splitlines() or ["it gave no reason"]
        return f"Redis stopped: {lines[-1].rpartition(' # ')[2]} (see {self._log})"
