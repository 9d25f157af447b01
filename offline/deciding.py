"""Runs the model over an archive's chats, on several cores where it can, and gives the messages in the file's order."""

import os
import pickle
import signal
import struct
import sys
import traceback
import warnings
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from itertools import islice
from tempfile import TemporaryFile
from typing import IO, Any

from ..formats.merge.archive import Archive
from ..formats.merge.chats import SpooledChat
from ..models import Engine
from ..models.disentangler import complete_message, stored_fields, validate_stored
from ..models.interface import Job
from ..models.links import NO_LINKS, Links
from ..schema import StoredMessage, UnbraidError

_FEWEST, _MOST, _IN_MEMORY = 16, 1024, 16_384
"""The messages of one chat that are decided together, and about how many of all chats are held at once."""
_WORTH_A_PROCESS, _PROCESSES = 1000, 6
"""The messages that repay starting one. More processes than the second would outrun the one that writes."""
_RECEIPT = struct.Struct("=3q")

Batch = tuple[int, list[dict[str, Any]] | Callable[[], list[dict[str, Any]]]]
"""A chat's number, and the fields of its next messages, or what reads them back from a file."""


@dataclass(frozen=True)
class Deciding:
    engine: Engine
    archive: Archive
    hide_links: bool = False

    def messages(self, advance: Callable[[int], None]) -> Iterator[StoredMessage]:
        chats, processes = self.archive.chats, self._processes()
        shares, run = self._shares(processes or 1), self._forked if processes else self._here
        with ExitStack() as stack:
            sources = [run(share, stack.enter_context(TemporaryFile()), stack) for share in shares]
            waiting = [deque[Any]() for _ in chats]

            def of_chat(number: int, source: Iterator[Batch]) -> Iterator[StoredMessage]:
                while True:
                    while not waiting[number]:
                        other, batch = next(source)
                        waiting[other].append(batch)
                    batch = waiting[number].popleft()
                    fields = deque(batch() if callable(batch) else batch)
                    advance(len(fields))
                    del batch  # so that each message is freed as it goes
                    while fields:
                        yield validate_stored(fields.popleft())

            owned = zip(shares, sources, strict=True)
            streams = {chat: of_chat(number, source) for share, source in owned for chat, number in share.items()}
            yield from (next(streams[chat]) for chat in self.archive.order)

    def _processes(self) -> int:
        """How many to fork. Even one lets a lone chat be written out while it is decided."""
        if sys.platform != "linux" or self.engine.width > 1 or self.engine.encoder or self.engine.gpu:
            return 0  # torch has threads of its own, which a fork would not copy
        cores, worth = len(os.sched_getaffinity(0)), len(self.archive.order) // _WORTH_A_PROCESS
        return min(cores, worth, _PROCESSES, len(self.archive.chats)) if cores > 1 else 0

    def _shares(self, count: int) -> list[dict[SpooledChat, int]]:
        """The chats of each process, with their numbers."""
        shares, loads = [dict[SpooledChat, int]() for _ in range(count)], [0] * count
        for number, chat in sorted(enumerate(self.archive.chats), key=lambda each: -len(each[1])):
            shares[lightest := loads.index(min(loads))][chat] = number
            loads[lightest] += len(chat)
        return shares

    def _rounds(self, share: dict[SpooledChat, int]) -> Iterator[Sequence[tuple[int, list[dict[str, Any]]]]]:
        """Each has the chat that is due next, and then as many others as the engine likes side by side."""
        engine, spool = self.engine, self.archive.spool
        size = min(max(_IN_MEMORY // len(self.archive.chats), _FEWEST), _MOST)
        due, taken, open_jobs = dict.fromkeys(share, 0), dict.fromkeys(share, 0), dict[SpooledChat, Job[Any]]()
        for wanted in self.archive.order:
            if wanted not in taken:
                continue
            due[wanted] += 1
            if due[wanted] <= taken[wanted]:
                continue
            chats, jobs = [wanted, *islice((chat for chat in taken if chat is not wanted), engine.width - 1)], []
            for chat in chats:
                job = open_jobs[chat] = open_jobs.get(chat) or Job(engine.restore({}), [], Links())
                read = map(spool.read, chat.offsets[taken[chat] : taken[chat] + size])
                messages = [each.model_copy(update=NO_LINKS) if self.hide_links else each for each in read]
                jobs.append(Job(job.state, list(map(complete_message, messages)), job.links))
            batches = []
            for chat, job, decisions in zip(chats, jobs, engine.decide(jobs), strict=True):
                batches.append((share[chat], stored_fields(chat.name, taken[chat] + 1, job, decisions)))
                taken[chat] += size
                if taken[chat] >= len(chat):
                    del taken[chat], open_jobs[chat]
            yield batches

    def _here(self, share: dict[SpooledChat, int], file: IO[bytes], stack: ExitStack) -> Iterator[Batch]:
        for wanted, *early in self._rounds(share):
            yield from ((number, _reader(file, *_set_aside(file, fields))) for number, fields in early)
            yield wanted

    def _forked(self, share: dict[SpooledChat, int], file: IO[bytes], stack: ExitStack) -> Iterator[Batch]:
        """The child writes to a file, so that it never waits for the parent, and sends a receipt for each batch."""
        receiving, sending = os.pipe()
        own = replace(self, archive=replace(self.archive, spool=self.archive.spool.snapshot()))
        # A progress bar's thread makes Python warn, but the child touches nothing of it.
        with self.engine.lock, warnings.catch_warnings(action="ignore", category=DeprecationWarning):
            child = os.fork()
        if not child:
            try:
                os.close(receiving)
                for batches in own._rounds(share):
                    for number, fields in batches:
                        os.write(sending, _RECEIPT.pack(number, *_set_aside(file, fields)))
            except Exception as error:
                reason = traceback.format_exception_only(error)[-1].strip()
                os.write(sending, _RECEIPT.pack(-1, 0, 0) + reason.encode(errors="replace"))
            finally:
                os._exit(0)
        os.close(sending)
        stack.callback(os.waitpid, child, 0)
        stack.callback(os.kill, child, signal.SIGKILL)
        return _received(stack.enter_context(os.fdopen(receiving, "rb")), file)


def _received(receipts: IO[bytes], file: IO[bytes]) -> Iterator[Batch]:
    while (receipt := receipts.read(_RECEIPT.size)) and (parts := _RECEIPT.unpack(receipt))[0] >= 0:
        yield parts[0], _reader(file, *parts[1:])
    raise UnbraidError(f"a process that was untangling some channels ended: {receipts.read().decode() or 'killed'}")


def _set_aside(file: IO[bytes], fields: list[dict[str, Any]]) -> tuple[int, int]:
    place = file.seek(0, os.SEEK_END), file.write(pickle.dumps(fields))
    file.flush()
    return place


def _reader(file: IO[bytes], offset: int, size: int) -> Callable[[], Any]:
    def read() -> Any:
        if sys.platform == "linux":  # a child may be writing, and shares the file's position
            return pickle.loads(os.pread(file.fileno(), size, offset))
        file.seek(offset)
        return pickle.loads(file.read(size))

    return read
