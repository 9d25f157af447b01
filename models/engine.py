"""A loaded checkpoint: the one path by which the service, `split` and `evaluate` get parents."""

import gc
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, cast

import numpy as np
from pydantic import TypeAdapter

from ..schema import Assignment, Message, Notice, StoredMessage
from . import checkpoint
from .backends.compiled import Backend, CompiledBackend, NetworkOutput
from .backends.devices import resolve
from .catalog import CheckpointError, locate
from .config import Config
from .interface import Job
from .links import Links, Placement
from .network.wiring import Weights
from .state.channel import ChannelState
from .state.people import Person, identify
from .state.pool import Array, Step
from .step.confidence import calibrate, rounded
from .step.stepper import Stepper, StepResult, Turn, check_finite
from .text.reader import AnyMessage, Reader, Utterance

if TYPE_CHECKING:
    from .network.build import Network

Encoder = Callable[[Sequence[str]], Array]
"""Gives each sentence's meaning vector."""

_READ_AHEAD = 256
"""Messages of each channel whose text is read, and encoded, before any of them is decided."""
_WORTH_A_GPU = 256
"""With `auto`, a step of fewer channels stays on the CPU."""
_ALTERNATIVES, _WORTH_NAMING = 3, 0.001
_validate_assignment: Callable[[object], Assignment] = TypeAdapter(Assignment).validator.validate_python
_OUT_OF_ORDER = Notice(
    code="out_of_order", detail="earlier messages are stamped over an hour later, and were passed over"
)


@dataclass(slots=True)
class ChannelCursor:
    """How far a call has got with one channel. Without `links`, the messages keep their stored parents."""

    state: ChannelState
    messages: Sequence[AnyMessage]
    links: Links | None
    assignments: dict[int, Assignment] = field(default_factory=dict)
    at: int = 0
    read: dict[int, tuple[Utterance, Array | None]] = field(default_factory=dict)
    """The messages that have been read ahead, with their encoded meanings."""


Taken = tuple[ChannelCursor, int, Turn]
"""A turn, and where its message is."""


class Engine:
    tail = 300

    def __init__(
        self,
        config: Config,
        network: "Network | Mapping[str, Array]",
        device: str,
        *,
        evaluation: bool = False,
        meaning: Encoder | None = None,
    ) -> None:
        """`network` may be its weights alone, which spares a CPU the loading of torch."""
        self.config, self.name, self.device = config, config.name, resolve(device)
        self.weights = dict(network) if isinstance(network, Mapping) else checkpoint.weights_of(network)
        self.looks_ahead = bool(config.network.get("bidirectional"))
        self.reader, self.encoder = Reader(config), meaning or self._load_encoder()
        self._cpu = self._cpu_backend()
        self._gpu = None if self.device == "cpu" else self._torch_backend(self.device)
        self._gpu_from = _WORTH_A_GPU if device == "auto" else 1
        self.stepper = Stepper(config, self._cpu.vector_size, self.weights["topics"])
        alone = self._cpu.members if isinstance(self._cpu, CompiledBackend) and self.stepper.all_compiled else []
        self._whole_steps = alone[0] if len(alone) == 1 else None
        self._lock = threading.RLock()  # the pool and the step's buffers are shared by all channels

    def __new__(cls, *_: object, evaluation: bool = False, **__: object) -> "Engine":
        if evaluation and cls is Engine:
            from .evaluation import EvaluationEngine

            return object.__new__(EvaluationEngine)
        return object.__new__(cls)

    @classmethod
    def load(cls, model: str | Path = "default", device: str = "auto", *, evaluation: bool = False) -> "Engine":
        """For `evaluation` it is an `EvaluationEngine`, whose model may look ahead."""
        config, weights = checkpoint.read(locate(model))
        if config.network.get("bidirectional") and not evaluation:
            raise CheckpointError(
                f"{model} looks ahead: it reads later messages, which have not been written when a parent is due."
                " Only `unbraid evaluate` can use it"
            )
        engine = cls(config, weights, device, evaluation=evaluation)
        try:  # A first message loads or compiles the kernels, so that no post waits for that.
            engine.assign([Job(engine.restore({}), [Message(id="1", author="a", text="a")], Links())])
        except FloatingPointError as error:
            raise CheckpointError(f"{model} is damaged: {error}") from None
        return engine

    def _load_encoder(self) -> Encoder | None:
        if not self.config.encoder:
            return None
        from .text.encoder import SentenceEncoder

        return SentenceEncoder(self.config.encoder, self.config.meaning_size, self.device)

    def _cpu_backend(self) -> Backend:
        compiled = CompiledBackend.runs(self.config)
        return CompiledBackend(self.config, self.weights) if compiled else self._torch_backend("cpu")

    def _torch_backend(self, device: str) -> Backend:
        from .backends.batched import TorchBackend

        return TorchBackend(self.network, device)

    @cached_property
    def network(self) -> "Network":
        return checkpoint.network_of(self.config, self.weights)

    @cached_property
    def fingerprint(self) -> str:
        return checkpoint.fingerprint(self.config, self.weights)

    @cached_property
    def label(self) -> str:
        return f"{self.name}@{self.fingerprint}"

    def restore(self, rows: Mapping[str, bytes]) -> ChannelState:
        with self._lock:
            return ChannelState(self.stepper.allocator, rows)

    def rebuild(self, messages: Sequence[StoredMessage]) -> ChannelState:
        state = self.restore({})
        self.run(
            [ChannelCursor(state, [each for each in messages if self.reader.takes(each) and not each.deleted], None)]
        )
        return state

    def assign(self, jobs: Sequence[Job[ChannelState]]) -> list[list[Assignment]]:
        if any(message.id is None for job in jobs for message in job.messages):
            raise ValueError("a message reached the model without an id")
        cursors = [ChannelCursor(job.state, job.messages, job.links) for job in jobs]
        self.run(cursors)
        return [[cursor.assignments[at] for at in range(cursor.at)] for cursor in cursors]

    def amend(self, state: ChannelState, message: StoredMessage) -> list[str] | None:
        """Its words and vectors are made anew. Those of later messages stay as they were."""
        if not self.reader.takes(message):
            return []
        number = identify(message.author_id or message.author)
        speaker = state.people.by_number.get(number) or Person(number)
        utterance, wording = self.reader.reread(message, state.people, speaker, state.clock.position)
        if message.id in state.ids:
            with self._lock:
                pool, step = self.stepper.allocator.pool, self.stepper.buffers(1)
                if self.encoder:
                    step.meanings[:, : self.config.meaning_size] = self.encoder([utterance.sentence])
                self.stepper.revisit(step, state, utterance, wording)
                check_finite(self._cpu.update(step, pool.vectors, self._cpu.score(step, pool.vectors)()))
        return utterance.addressees

    def run(self, cursors: Sequence[ChannelCursor]) -> None:
        """Takes every cursor to its end."""
        with self._lock, _collector_paused():
            while cursors := [cursor for cursor in cursors if cursor.at < len(cursor.messages)]:
                self._read_ahead([cursor for cursor in cursors if not cursor.read])
                on_gpu = self._gpu if len(cursors) >= self._gpu_from else None
                depth = _READ_AHEAD if self._whole_steps and not on_gpu else 1
                taken = [each for cursor in cursors for each in self._take(cursor, depth)]
                if on_gpu:
                    # The device scores one group while the host observes the next, or commits the one before.
                    groups = _split(taken, min(on_gpu.group, max(len(taken) // 2, _WORTH_A_GPU // 2)))
                    for group, begun in [(group, self._begin(group, on_gpu, shared=False)) for group in groups]:
                        self._finish(group, *begun)
                elif self._whole_steps and taken:
                    self._record(taken, self._step_each(self._whole_steps, [turn for _, _, turn in taken]))
                else:
                    for group in _split(taken, self._cpu.group):
                        self._finish(group, *self._begin(group, self._cpu, shared=True))

    def _read_ahead(self, cursors: Sequence[ChannelCursor]) -> None:
        """The encoder gets all the channels' sentences in one call."""
        read = [
            (cursor, at, self.reader.read(message, cursor.state.people, cursor.state.clock))
            for cursor in cursors
            for at, message in enumerate(cursor.messages[cursor.at : cursor.at + _READ_AHEAD], cursor.at)
            if self.reader.takes(message)
        ]
        meanings = iter(self.encoder([each.sentence for _, _, each in read]) if self.encoder and read else ())
        for cursor, at, utterance in read:
            cursor.read[at] = utterance, next(meanings, None)

    def _take(self, cursor: ChannelCursor, most: int) -> list[Taken]:
        """The channel's next turns. A native link may lead to one of them, so its message waits for the next call."""
        taken: list[Taken] = []
        links, messages = cursor.links, cast(Sequence[Message], cursor.messages)
        while cursor.at < len(messages) and len(taken) < most:
            at, message = cursor.at, messages[cursor.at]
            if at in cursor.read:
                if taken and (not links or links.may_depend(message, messages[taken[0][1]])):
                    break
                taken.append((cursor, at, self._turn(cursor, at)))
            elif self.reader.takes(message):
                break
            elif links:
                cursor.assignments[at] = links.assign_by_rule(message, str(message.id), self.label)
            cursor.at += 1
        return taken

    def _turn(self, cursor: ChannelCursor, at: int) -> Turn:
        message, (utterance, _) = cursor.messages[at], cursor.read[at]
        if cursor.links:
            placement = cursor.links.place(cast(Message, message), utterance.id)
        else:
            stored = cast(StoredMessage, message)
            placement = Placement(stored.thread_id or stored.id, stored.parent_id, fixed=True)
        return Turn(cursor.state, utterance, placement, not placement.fixed)

    def _step_each(self, weights: Weights, turns: Sequence[Turn]) -> list[StepResult]:
        return self.stepper.step_each(weights, turns)

    def _begin(
        self, group: Sequence[Taken], backend: Backend, shared: bool
    ) -> tuple[Step, Callable[[], NetworkOutput]]:
        step = self.stepper.buffers(len(group), shared)
        if self.encoder:
            step.meanings[:, : self.config.meaning_size] = np.array([cursor.read[at][1] for cursor, at, _ in group])
        self.stepper.observe(step, [turn for _, _, turn in group])
        return step, backend.score(step, self.stepper.allocator.pool.vectors)

    def _finish(self, group: Sequence[Taken], step: Step, wait: Callable[[], NetworkOutput]) -> None:
        scores = wait()
        decisions = self.stepper.commit(step, [turn for _, _, turn in group], scores.logits)
        check_finite(self._cpu.update(step, self.stepper.allocator.pool.vectors, scores))
        self._record(group, decisions)

    def _record(self, taken: Sequence[Taken], decisions: Sequence[StepResult]) -> None:
        for (cursor, at, turn), decision in zip(taken, decisions, strict=True):
            del cursor.read[at]
            if cursor.links:
                cursor.links.record(cast(Message, cursor.messages[at]), turn.utterance.id, decision.thread_id)
                cursor.assignments[at] = self._describe(decision, turn)

    def _describe(self, decision: StepResult, turn: Turn) -> Assignment:
        placement, chosen = turn.placement, decision.parent_id
        free = placement.thread_id is None
        # Validated as plain data in one call, which costs half as much as building each part.
        return _validate_assignment(
            {
                "parent_id": chosen,
                "thread_id": decision.thread_id,
                "confidence": calibrate(decision.thread_probability, self.config.decoding) if free else 1.0,
                "alternatives": [
                    {"parent_id": parent_id, "thread_id": thread_id, "probability": rounded(probability)}
                    for parent_id, thread_id, probability in decision.ranked
                    if parent_id != chosen and probability >= _WORTH_NAMING and (free or parent_id)
                ][:_ALTERNATIVES],
                "addressees": turn.utterance.addressees,
                "source": placement.source,
                "model": self.label,
                "warnings": [*placement.warnings, _OUT_OF_ORDER] if decision.out_of_order else placement.warnings,
            }
        )


def _split(taken: Sequence[Taken], size: int) -> list[Sequence[Taken]]:
    return [taken[start : start + size] for start in range(0, len(taken), size)]


@contextmanager
def _collector_paused() -> Iterator[None]:
    """A run makes many small objects and no cycles. Looking for cycles among them took an eighth of its time."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()
