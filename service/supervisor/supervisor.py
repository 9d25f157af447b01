"""Starts everything, restarts what exits, and stops it all in the order that loses nothing."""

import asyncio
import resource
import secrets
import signal
import socket
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from ...client.retries import Retries
from ...models.catalog import locate
from ...schema import UnbraidError
from ...schema.text import count
from .. import logs
from ..keys import parse_keys
from ..settings import JOURNAL_URL, Settings
from ..store.database import Database
from ..store.errors import UnavailableError
from .folder import Folder, claim, claim_index
from .listener import listen, url_of
from .private_redis import PrivateRedis, find_binary
from .process import ChildProcess, Process

_TICK = 0.05
_ECHO_SECONDS = 0.3
_REDIS_PATIENCE = 5
_OPEN_FILES = 65_536


@dataclass(frozen=True, slots=True)
class Running:
    url: str
    model: str | None
    store: str | None
    """Where messages are kept. `None` in in-memory mode."""
    access: str
    review: str | None


class _Supervisor:
    def __init__(self, stack: ExitStack) -> None:
        self._stack = stack
        self._processes: list[Process] = []
        self._asked_at: float | None = None
        self._hurried = False
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            # Under `nohup`, a hang-up stays ignored.
            if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:
                signal.signal(number, self._on_signal)

    def _on_signal(self, *_: object) -> None:
        """A later signal cuts the drain short, but not the echo of a wrapper that passes the first one on."""
        self._asked_at = self._asked_at or time.monotonic()
        self._hurried = time.monotonic() - self._asked_at > _ECHO_SECONDS

    def start(self, processes: Sequence[Process]) -> None:
        """Groups stop in the reverse of the order in which they started."""
        self._stack.callback(self._stop, processes)
        for process in processes:
            process.start()
        self._processes += processes

    def wait_until_ready(self) -> bool:
        while not self._asked_at and [process for process in self._processes if not process.ready()]:
            time.sleep(_TICK)
        return not self._asked_at

    def watch(self) -> None:
        while not self._asked_at:
            for process in self._processes:
                process.keep_alive()
            time.sleep(2 * _TICK)

    def _stop(self, processes: Sequence[Process]) -> None:
        began = time.monotonic()
        for process in processes:
            process.terminate()
        for process in processes:
            while process.alive and time.monotonic() < began + process.grace and not self._hurried:
                time.sleep(_TICK)
            process.kill()


async def _check_store(settings: Settings) -> None:
    """A Redis that starts alongside gets a few seconds. A mistyped URL gets an error."""
    database = Database(settings)
    try:
        retries = Retries(passing=lambda error: isinstance(error, UnavailableError), patience=_REDIS_PATIENCE)
        await retries.acall(database.check)
    finally:
        await database.close()


def _allow_many_sockets() -> None:
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = _OPEN_FILES if hard == resource.RLIM_INFINITY else min(hard, _OPEN_FILES)
    if 0 < soft < wanted:
        with suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))


def _describe_access(settings: Settings) -> str:
    if keys := parse_keys(settings.api_key):
        return count(len(keys), "API key")
    return "no key: open to all who can reach it" if settings.allow_no_key else "no key: this machine only"


def _start_private_store(
    settings: Settings, supervisor: _Supervisor, folder: Folder, binary: str | None
) -> tuple[str, str]:
    """Its URL, and what it is."""
    if binary:
        supervisor.start([redis := PrivateRedis(binary, folder, settings)])
        return redis.url, f"a private Redis in {folder.path}"
    if (folder.path / "appendonlydir").exists():
        raise UnbraidError(
            f"{folder.path} holds a Redis's data, and no Redis 7 or later is on PATH; "
            "install it (`scripts/install-redis` in the checkout), or choose another --data-dir"
        )
    return JOURNAL_URL + str(folder.path), f"a journal in {folder.path}; install Redis 7 or later for full speed"


def _start_children(
    settings: Settings, supervisor: _Supervisor, listeners: list[socket.socket], stack: ExitStack
) -> list[ChildProcess]:
    workers = [] if settings.in_process else [ChildProcess("worker", settings) for _ in range(settings.workers)]
    shared = stack.enter_context(TemporaryDirectory(prefix="unbraid-")) if len(listeners) > 1 else None
    apis = [ChildProcess("api", settings, listener, shared) for listener in listeners]
    supervisor.start(workers)
    supervisor.start(apis)
    return [*workers, *apis]


def _with_reviewer(settings: Settings, stack: ExitStack) -> Settings:
    """It is a client like any other, so where keys are needed it gets one of its own."""
    folder = Path(stack.enter_context(TemporaryDirectory(prefix="unbraid-")))
    keys = settings.api_key and [*settings.api_key, f"{secrets.token_urlsafe()},rate=0"]
    return settings.model_copy(update={"api_key": keys, "review_metrics": folder / "review.prom"})


def supervise(settings: Settings, announce: Callable[[Running], None]) -> None:
    """Returns after SIGINT or SIGTERM, once the API has drained and nothing is left running."""
    access = _describe_access(settings)
    if settings.workers:
        locate(settings.model)
    logs.configure(settings.log_level)
    _allow_many_sockets()
    with ExitStack() as stack:
        binary = None if settings.redis_url else find_binary()
        apis = settings.api_count if settings.redis_url or binary else 1
        listeners = [stack.enter_context(listener) for listener in listen(settings, apis)]
        supervisor = _Supervisor(stack)
        store = None if settings.in_memory else "the Redis of --redis-url"
        if not settings.redis_url:
            folder = stack.enter_context(claim(settings.data_dir))
            url, store = _start_private_store(settings, supervisor, folder, binary)
            settings = settings.model_copy(update={"redis_url": url})
        if not (settings.in_memory or settings.index_file):
            settings = settings.model_copy(update={"index_file": stack.enter_context(claim_index(settings.data_dir))})
        if not supervisor.wait_until_ready():
            return
        if not settings.in_process:
            asyncio.run(_check_store(settings))
        settings = _with_reviewer(settings, stack) if settings.review else settings
        children = _start_children(settings, supervisor, listeners, stack)
        # From the first moment of the drain, new clients are refused and not left to queue.
        for listener in listeners:
            stack.callback(listener.close)
        reviewer = ChildProcess("review", settings, service_url=url_of(listeners[0]))
        if settings.review and supervisor.wait_until_ready():
            supervisor.start([reviewer])
        if supervisor.wait_until_ready():
            announce(Running(url_of(listeners[0]), children[0].model, store, access, reviewer.model))
            supervisor.watch()
