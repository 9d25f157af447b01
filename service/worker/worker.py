"""A worker's life: wait for word of work, run rounds while there is any, and leave cleanly."""

import asyncio
import gc
import os
import random
import signal
import socket
import sys
import threading
from contextlib import suppress
from math import inf
from secrets import token_hex
from time import monotonic
from typing import Any, Self

import uvloop

from ...models.interface import DeviceError, Model
from ...threads.questions.model import QuestionModel
from ..settings import WorkerSettings
from ..store.errors import MisconfiguredError, StoreError
from ..store.queue import WorkQueue
from ..store.transport.script import Place
from .heartbeat import Heartbeat
from .metrics import log, log_fault, new_report
from .rounds import Rounds

_RETRY_SECONDS = 0.25


class Worker:
    def __init__(self, settings: WorkerSettings, model: Model[Any], questions: QuestionModel | None = None) -> None:
        report = new_report(f"{socket.gethostname()}-{os.getpid()}-{token_hex(3)}", model.label, model.device)
        self._report, report.encoder = report, model.encoder_name
        self._queue = WorkQueue(settings, questions or QuestionModel.load(settings.model))
        self._rounds = Rounds(self._queue, settings, model, report)
        self._heartbeat = Heartbeat(settings, report, model.fingerprint, self._wake_from_afar)
        self._ready: set[Place] = set()
        self._running: dict[asyncio.Task[None], tuple[list[Place], float]] = {}
        self._woken = asyncio.Event()
        self._loop: asyncio.AbstractEventLoop | None = None
        self._stopping = False

    def stop(self) -> None:
        """From any thread. The round in hand is committed, and what is still queued stays for other workers."""
        self._stopping = True
        self._wake_from_afar([])

    async def run(self) -> None:
        self._loop = asyncio.get_running_loop()
        try:
            if await self._connect():
                await self._serve()
        finally:
            await self._queue.close()

    async def _connect(self) -> bool:
        said = False
        while not self._stopping:
            try:
                await self._queue.open()
                return True
            except MisconfiguredError:
                raise
            except StoreError as error:
                if not said:
                    log.warning("Redis is unavailable; waiting for it", extra={"reason": str(error)})
                said = True
            await asyncio.sleep(_RETRY_SECONDS)
        return False

    async def _serve(self) -> None:
        heartbeat = self._heartbeat
        listener = self._queue.listen(lambda place: self._wake([place]))
        heartbeat.start()
        judging = asyncio.create_task(self._queue.keep_judging(lambda: heartbeat.held))
        encoder = self._report.encoder and asyncio.create_task(
            self._queue.serve_encoder(self._report.id, self._rounds.encode)
        )
        try:
            while not self._stopping:
                if heartbeat.fault:
                    raise heartbeat.fault
                self._woken.clear()
                await self._queue.sweep(heartbeat.held)
                await self._rounds.tidy()
                self._start_rounds(heartbeat.held)
                await self._woken.wait()
        finally:
            judging.cancel()
            if encoder:
                encoder.cancel()
                await asyncio.wait([encoder])
            await asyncio.gather(*self._running, return_exceptions=True)
            await listener.close()
            await asyncio.to_thread(heartbeat.stop)

    def _start_rounds(self, held: frozenset[Place]) -> None:
        """Two run at once, on different partitions, so that the model works on one while Redis commits the other."""
        for task in [task for task in self._running if task.done()]:
            del self._running[task]
            task.result()
        self._ready &= held
        free = list(self._ready.difference(*(places for places, _ in self._running.values())))
        random.shuffle(free)
        share = (len(held) + 1) // 2
        while free and len(self._running) < 2:
            places, free = free[:share], free[share:]
            self._ready.difference_update(places)
            task = asyncio.create_task(self._round(places))
            task.add_done_callback(lambda _: self._woken.set())
            self._running[task] = places, monotonic()
        self._heartbeat.round_began = min((began for _, began in self._running.values()), default=inf)

    async def _round(self, places: list[Place]) -> None:
        try:
            more = await self._rounds.run(places, self._heartbeat.token)
        except DeviceError:
            raise  # its work stays queued, for a worker whose device is sound
        except Exception as error:
            log_fault("a round failed, and its work stays queued", error)
            # One at a time, so that whatever is wrong holds up a single partition.
            for place in places if len(places) > 1 else ():
                await self._round([place])
        else:
            self._ready |= more

    def _wake(self, places: list[Place]) -> None:
        self._ready.update(places)
        self._woken.set()

    def _wake_from_afar(self, places: list[Place]) -> None:
        if self._loop:
            with suppress(RuntimeError):  # the loop has closed
                self._loop.call_soon_threadsafe(self._wake, places)


def run_worker(settings: WorkerSettings, model: Model[Any], questions: QuestionModel | None = None) -> None:
    """Works in the main thread until SIGTERM or SIGINT."""
    worker = Worker(settings, model, questions)
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: worker.stop())
    # Full collections would otherwise walk all of torch, in the middle of some round.
    gc.freeze()
    gc.set_threshold(20_000, 20, 20)
    _run(worker)


class WorkerThread:
    def __init__(self, settings: WorkerSettings, model: Model[Any], questions: QuestionModel | None = None) -> None:
        self._worker = Worker(settings, model, questions)
        self._thread = threading.Thread(target=_run, args=[self._worker], name="unbraid-worker", daemon=True)

    def start(self) -> None:
        self._thread.start()

    def stop(self) -> None:
        self._worker.stop()
        self._thread.join()

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()


def _run(worker: Worker) -> None:
    # Its matrices are small, so more threads only contend. More workers are the way to use more cores.
    if torch := sys.modules.get("torch"):
        torch.set_num_threads(1)
    uvloop.run(worker.run())
