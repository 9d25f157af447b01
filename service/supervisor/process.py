"""A supervised process, and the supervisor's end of an API, worker or reviewer. `child.py` is the other end."""

import json
import logging
import os
import signal
import socket
import subprocess
import sys
import time
from abc import ABC, abstractmethod
from contextlib import suppress

from prometheus_client.multiprocess import mark_process_dead

from ...client.retries import backoff
from ...schema import UnbraidError
from ..settings import Settings
from ..store.compaction import FINAL_SECONDS

log = logging.getLogger(__name__)

_STEADY_SECONDS = 10
_FIRST_PAUSE, _LONGEST_PAUSE = 0.1, 5


class Process(ABC):
    """It runs in a process group of its own, so that Ctrl-C reaches the supervisor alone, which stops all in order."""

    def __init__(self, role: str, grace: float) -> None:
        self.role = role
        self.grace = grace
        """Seconds between SIGTERM and SIGKILL."""
        self._popen: subprocess.Popen[bytes] | None = None
        self._started = 0.0
        self._failures = 0
        self._restart_at: float | None = None

    @abstractmethod
    def _spawn(self) -> subprocess.Popen[bytes]: ...

    @abstractmethod
    def _serving(self) -> bool: ...

    @abstractmethod
    def _last_words(self) -> str | None:
        """Why it exited, if it said."""

    @property
    def alive(self) -> bool:
        return self._popen is not None and self._popen.poll() is None

    def start(self) -> None:
        self._started, self._restart_at = time.monotonic(), None
        self._popen = self._spawn()

    def ready(self) -> bool:
        """Whether its first start has finished. A failure then is the user's to mend, so it is not restarted."""
        if not self.alive:
            raise UnbraidError(self._cause())
        return self._serving()

    def keep_alive(self) -> None:
        now = time.monotonic()
        if self._restart_at is None and not self.alive:
            steady = now - self._started > _STEADY_SECONDS
            self._restart_at = now if steady else now + backoff(self._failures, _FIRST_PAUSE, _LONGEST_PAUSE)
            self._failures = 0 if steady else self._failures + 1
            log.warning("restarting a process", extra={"role": self.role, "cause": self._cause()})
        if self._restart_at is not None and now >= self._restart_at:
            try:
                self.start()
            except (OSError, UnbraidError) as error:
                log.error("cannot start a process", extra={"role": self.role, "cause": str(error)})

    def terminate(self) -> None:
        if self._popen:
            self._popen.terminate()
            self._popen.send_signal(signal.SIGCONT)

    def kill(self) -> None:
        if self._popen:
            self._popen.kill()
            self._popen.wait()

    def _cause(self) -> str:
        status = self._popen.returncode if self._popen else 0
        ending = f"was killed by signal {-status}" if status < 0 else f"exited with status {status}"
        return (status > 0 and self._last_words()) or f"the {self.role} process {ending}"


class ChildProcess(Process):
    """Settings travel over a private socket, and so keys and passwords show in no list of processes."""

    def __init__(
        self,
        role: str,
        settings: Settings,
        listener: socket.socket | None = None,
        shared: str | None = None,
        service_url: str | None = None,
    ) -> None:
        """`shared` is the folder in which several API processes count requests together."""
        super().__init__(role, grace=settings.drain_seconds + FINAL_SECONDS + 3)
        self._settings, self._shared = settings, shared
        self._listeners = [listener.fileno()] if listener else []
        self._arguments = [service_url] if service_url else list(map(str, self._listeners))
        self._line: socket.socket | None = None
        self._heard = b""

    @property
    def model(self) -> str | None:
        return self._report().get("model")

    def _spawn(self) -> subprocess.Popen[bytes]:
        if self._line:
            self._line.close()
        self._line, theirs = socket.socketpair()
        self._heard = b""
        # -P: a file such as `redis.py` in the current folder is not imported.
        command = [sys.executable, "-P", "-m", f"{__package__}.child", self.role, *self._arguments]
        # A process is a core. Threads of its own would contend with the others, those that feed a GPU too.
        variables = {"OMP_NUM_THREADS": "1", **os.environ}
        if self._shared:
            variables["PROMETHEUS_MULTIPROC_DIR"] = self._shared
            if self._popen:
                mark_process_dead(self._popen.pid, self._shared)  # type: ignore[no-untyped-call]
        with theirs:
            popen = subprocess.Popen(
                command, stdin=theirs.fileno(), pass_fds=self._listeners, env=variables, process_group=0
            )
        with suppress(ConnectionError):
            self._line.sendall(json.dumps(self._settings.model_dump(), default=str).encode() + b"\n")
        return popen

    def _report(self) -> dict[str, str]:
        if self._line:
            with suppress(BlockingIOError, ConnectionError):
                self._heard += self._line.recv(1 << 16, socket.MSG_DONTWAIT)
        return dict(json.loads(self._heard.splitlines()[-1])) if self._heard.endswith(b"\n") else {}

    def _serving(self) -> bool:
        return "model" in self._report()

    def _last_words(self) -> str | None:
        return self._report().get("error")
