"""What a process beside the service needs: its extra, its signals, and patience while the service is away."""

import asyncio
import logging
import shlex
import signal
import sys
from collections.abc import Awaitable, Callable, Coroutine
from importlib.util import find_spec
from typing import Any, TypeVar

from ..schema import UnbraidError
from . import ServiceError
from .retries import Retries, may_pass

T = TypeVar("T")
log = logging.getLogger(__name__)

LIBRARIES = {
    "irc": ("pydle", "puresasl"),
    "matrix": ("nio",),
    "slack": ("slack_bolt", "aiohttp"),
    "discord": ("discord",),
    "mcp": ("mcp",),
}


def require(extra: str) -> None:
    for library in LIBRARIES[extra]:
        if find_spec(library) is None:
            cure = f"run: {shlex.quote(sys.executable)} -m pip install 'unbraid[{extra}]'"
            raise UnbraidError(f"this needs the extra `{extra}` ({library} is missing); {cure}")


def launch(run: Callable[[asyncio.Event], Awaitable[None]]) -> None:
    """Calls `run` with an event that SIGTERM and Ctrl-C set."""
    # Libraries stay at `error`: below it, they print people's messages.
    logging.basicConfig(level=logging.ERROR, format="%(asctime)s %(levelname)s %(message)s")
    logging.getLogger("unbraid").setLevel(logging.INFO)

    async def main() -> None:
        stop, loop = asyncio.Event(), asyncio.get_running_loop()
        before = {  # the loop's own handlers do not exist on Windows
            number: signal.signal(number, lambda *_: loop.call_soon_threadsafe(stop.set))
            for number in (signal.SIGINT, signal.SIGTERM)
        }
        try:
            await run(stop)
        finally:
            for number, handler in before.items():
                signal.signal(number, handler)

    asyncio.run(main())


class _Finished(Exception):
    """Raised in a task group to end all of its tasks."""


async def run_until(
    end: Callable[[], Awaitable[object]], tasks: asyncio.TaskGroup, *jobs: Coroutine[Any, Any, None]
) -> None:
    """Runs the jobs in the group until `end` returns. If one fails, all stop, and its own error is raised."""
    try:
        async with tasks:
            for job in jobs:
                tasks.create_task(job)
            await end()
            raise _Finished
    except ExceptionGroup as group:
        if not isinstance(group.exceptions[0], _Finished):
            raise group.exceptions[0] from None


def describe(error: BaseException) -> str:
    """One short line for a log. An error may quote a server, and so hold anything."""
    words = "".join(char if char.isprintable() else " " for char in str(error)[:320]).split()
    return " ".join(words) or type(error).__name__


def is_absent(error: BaseException) -> bool:
    absent = ("channel_not_found", "message_not_found", "thread_not_found")
    return isinstance(error, ServiceError) and error.code in absent


async def if_there(request: Awaitable[T]) -> T | None:
    """`None` where the channel, message or thread does not exist."""
    try:
        return await request
    except ServiceError as error:
        if is_absent(error):
            return None
        raise


class Retrier:
    """Repeats a request for as long as the service is away, and logs each outage once."""

    def __init__(self, waiting: str) -> None:
        self.waiting = waiting
        self.stalled = False

    async def call(self, request: Callable[[], Awaitable[T]]) -> T:
        try:
            result = await Retries(passing=_is_outage, on_retry=self._stall).acall(request)
        finally:
            stalled, self.stalled = self.stalled, False
        if stalled:
            log.info("the service is back")
        return result

    def _stall(self, error: BaseException) -> None:
        if not self.stalled:
            log.warning("%s: %s", self.waiting, error)
        self.stalled = True


def _is_outage(error: BaseException) -> bool:
    return may_pass(error) or (isinstance(error, ServiceError) and error.status >= 500)
