"""A GPU in an engine's service: tried before it is trusted, used where it is faster, and given up when it fails."""

import math
import time
import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np

from ...schema import Message
from ..interface import DeviceError, Job
from ..links import Links
from ..network.base import Network
from ..state.channel import ChannelState
from ..state.window import Array
from ..step.batch import Backend, Batch, Task
from ..step.stepper import Stepper
from ..text.sentences import Encoder
from .batched import TorchBackend
from .devices import describe_failure, report_failure

_TRIAL = (
    ("ana", "my wifi died after the update, any ideas?"),
    ("bo", "how do I undo a commit?"),
    ("cy", "ana: which card is it?"),
    ("di", "git revert makes a new one that undoes it"),
    ("ana", "a broadcom"),
    ("bo", "thanks, that worked"),
    ("eve", "hello all"),
)
_TOLERANCE = 0.03
"""In a probability. The encoder runs in half precision."""
_WIDTHS, _TIMED_STEPS, _WORTH_IT = (16, 64, 256, 512), 4, 0.9


def _chat(start: int, stop: int, linked: int = 0) -> list[Message]:
    """The first `linked` have their parents given, so that a close call among them cannot part two devices."""
    said = ((at, *_TRIAL[at % len(_TRIAL)]) for at in range(start, stop))
    links = [{"reply_to": str(at - 2)} if at > 1 else {"new_thread": True} for at in range(linked)] + [{}] * stop
    return [Message(id=str(at), author=author, text=text, timestamp=20 * at, **links[at]) for at, author, text in said]


class Gpu:
    """A backend and an encoder. It holds only copies, so whatever it fails at, the CPU can do instead."""

    scores_all = False

    def __init__(
        self, device: str, stepper: Stepper, network: Network, cpu: Backend, encoder: Encoder | None, *, optional: bool
    ) -> None:
        """If it is `optional`, a failure is logged, and the CPU carries on. Otherwise that raises `DeviceError`."""
        self.device, self.vector_size, self.width = device, cpu.vector_size, _WIDTHS[-1]
        self._stepper, self._cpu, self._cpu_encoder, self._optional = stepper, cpu, encoder, optional
        self.failure: str | None = None
        self.fewest_channels = math.inf
        """Steps with fewer are scored faster on the CPU."""
        try:
            with warnings.catch_warnings(action="ignore"):  # of a card that is too old, which the error says again
                self._backend = TorchBackend(network, device)
                self._encoder: Any = encoder and encoder.on(device)  # type: ignore[attr-defined]
                self._compare()
                self.fewest_channels = self._crossover()
        except Exception as error:
            self._fail("did not pass its trial", error)

    def _fail(self, how: str, error: Exception) -> None:
        self.failure, self.fewest_channels = describe_failure(self.device, how, error), math.inf
        report_failure(self.failure, optional=self._optional)

    def _check(self) -> None:
        if self.failure and not self._optional:
            raise DeviceError(self.failure)

    def _channel(self, rows: Any = ()) -> ChannelState:
        return ChannelState(self._stepper.config, self.vector_size, rows)

    def _compare(self) -> None:
        """The probabilities that each device gives the last message of a few small channels."""
        found = []
        for backend, encoder in ((self._cpu, self._cpu_encoder), (self._backend, self._encoder)):
            jobs = [Job(self._channel(), _chat(0, size + 1, size), Links()) for size in range(2, len(_TRIAL))]
            odds = []
            for tasks in self._stepper.read(jobs, encoder):
                self._stepper.run(backend, [tasks])
                odds.append(np.exp(logits := self._stepper.latest_logits(tasks[-1])) / np.exp(logits).sum())
            found.append(np.concatenate(odds))
        if not (gap := np.abs(found[0] - found[1]).max()) <= _TOLERANCE:
            raise ValueError(f"a probability differs from the CPU's by {gap:.2f}")

    def _crossover(self) -> float:
        """Times both on channels whose windows are full."""
        stepper, state, filled = self._stepper, self._channel(), self._stepper.config.reach.rows
        stepper.run(self._cpu, stepper.read([Job(state, _chat(0, filled), Links())], None))
        rows, messages = state.take_changes(), _chat(filled, filled + 1 + _TIMED_STEPS)

        def seconds(backend: Backend, width: int) -> float:
            channels = stepper.read([Job(self._channel(rows), messages, Links()) for _ in range(width)], None)
            stepper.run(backend, [tasks[:1] for tasks in channels])
            began = time.perf_counter()
            stepper.run(backend, [tasks[1:] for tasks in channels])
            return (time.perf_counter() - began) / width

        on_cpu = min(seconds(self._cpu, 64) for _ in range(2))
        return next((width for width in _WIDTHS if seconds(self._backend, width) < _WORTH_IT * on_cpu), math.inf)

    def encode(self, sentences: Sequence[str], *pieces: int) -> Array:
        assert self._cpu_encoder
        self._check()
        if self.failure:
            return self._cpu_encoder(sentences, *pieces)
        try:
            vectors: Array = self._encoder(sentences, *pieces)
        except RuntimeError as error:  # as torch raises every failure of a device
            self._fail("failed", error)
            return self._cpu_encoder(sentences, *pieces)
        if len(overflowed := np.flatnonzero(~np.isfinite(vectors).all(axis=1))):
            vectors[overflowed] = self._cpu_encoder([sentences[at] for at in overflowed.tolist()], *pieces)
        return vectors

    def take(self, channels: Sequence[Sequence[Task]]) -> Sequence[Sequence[Task]]:
        """Runs the steps that enough channels share, and gives the tasks that are left."""
        self._check()
        if len(channels) < self.fewest_channels:
            return channels
        channels = sorted(channels, key=len, reverse=True)
        depth = len(channels[int(self.fewest_channels) - 1])
        self._stepper.run(self, [tasks[:depth] for tasks in channels])
        return [tasks[depth:] for tasks in channels]

    def score(self, batch: Batch, tasks: Sequence[Task]) -> None:
        logits = batch.first(len(tasks)).logits
        self._scorer = self._cpu
        try:
            if not self.failure:
                self._backend.score(batch, tasks)
                # If one is not finite, the CPU will show whether a message is at fault.
                self._scorer = self._backend if np.isfinite(logits).all() else self._cpu
        except RuntimeError as error:
            self._fail("failed", error)
        if self._scorer is self._cpu:
            logits[:] = 0
            self._cpu.score(batch, tasks)

    def update(self, batch: Batch, tasks: Sequence[Task]) -> None:
        self._scorer.update(batch, tasks)
