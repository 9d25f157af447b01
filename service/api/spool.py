"""Reads an upload in a process of its own, which can be bounded in memory and time, and cannot hold up the API."""

import asyncio
import json
import os
import pickle
import resource
import signal
import sys
from collections import Counter
from contextlib import suppress
from dataclasses import asdict
from math import ceil
from pathlib import Path
from typing import IO

from ...formats import FormatError, LimitError, ReadOptions
from ...formats.merge.archive import open_archive
from ...formats.merge.chats import SpooledChat
from ...schema import Notice

_WARNINGS_OF_A_KIND = 20


class Warnings:
    """The first few of each kind."""

    def __init__(self) -> None:
        self.first: list[Notice] = []
        self.counts = Counter[str]()

    def add(self, notice: Notice) -> None:
        self.counts[notice.code] += 1
        if self.counts[notice.code] <= _WARNINGS_OF_A_KIND:
            self.first.append(notice)

    def listed(self) -> list[Notice]:
        unshown = {code: count - _WARNINGS_OF_A_KIND for code, count in self.counts.items()}
        return self.first + [Notice(code=code, detail=f"and {n:,} more") for code, n in unshown.items() if n > 0]


async def spool_upload(
    upload: IO[bytes], spool: IO[bytes], options: ReadOptions, memory: int, seconds: float
) -> tuple[list[SpooledChat], Warnings]:
    """Fills `spool`. Raises `TimeoutError` after `seconds`, and what the readers raise."""
    job = json.dumps([spool.fileno(), asdict(options), memory, seconds])
    command = sys.executable, "-P", "-c", f"from {__name__} import main; main()", job
    child = await asyncio.create_subprocess_exec(
        *command, stdin=upload, stdout=asyncio.subprocess.PIPE, pass_fds=[spool.fileno()], start_new_session=True
    )
    try:
        answer, _ = await asyncio.wait_for(child.communicate(), seconds)
    finally:
        with suppress(ProcessLookupError):
            child.kill()
        await child.wait()
    if child.returncode in (-signal.SIGABRT, -signal.SIGKILL):  # how a compiled library, and the system, run out
        raise _too_much_memory(memory)
    if child.returncode:
        raise RuntimeError(f"the process that reads an upload ended with status {child.returncode}")
    result: tuple[list[SpooledChat], Warnings] | Exception = pickle.loads(answer)
    if isinstance(result, Exception):
        raise result
    return result


def _too_much_memory(memory: int) -> LimitError:
    return LimitError(f"reading the file takes over {memory >> 20:,} MiB of memory; export it in parts")


def main() -> None:
    descriptor, options, memory, seconds = json.loads(sys.argv[1])
    signal.alarm(ceil(seconds) + 5)  # should the API be killed meanwhile
    with suppress(ValueError):  # the limit is lower already
        resource.setrlimit(resource.RLIMIT_DATA, (memory, memory))
    os.nice(5)
    warnings, result = Warnings(), object()
    try:
        file = os.fdopen(descriptor, "r+b")
        with open_archive([Path("-")], ReadOptions(**options), warnings.add, file=file) as archive:
            result = archive.chats, warnings
    except (FormatError, OSError) as error:
        result = error
    except MemoryError:
        result = _too_much_memory(memory)
    pickle.dump(result, sys.stdout.buffer)
