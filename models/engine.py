"""A loaded checkpoint: the one path by which the service, `split`, `evaluate` and training get parents."""

import gc
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from pydantic import TypeAdapter

from ..schema import Assignment, Message, StoredMessage
from . import checkpoint
from .backends.compiled import CompiledBackend
from .backends.compiler import compiling_side_by_side
from .backends.devices import resolve
from .catalog import CheckpointError, locate
from .config import Config
from .interface import Decision, Job
from .links import Links, StoredLinks
from .network.layers import is_shortlist
from .state.channel import ChannelState
from .state.window import Array
from .step.batch import Backend
from .step.stepper import Stepper
from .text.sentences import Encoder, embed, load_encoder

if TYPE_CHECKING:
    from .backends.gpu import Gpu
    from .network.build import Network

_validate_assignment: Callable[[object], Assignment] = TypeAdapter(Assignment).validator.validate_python


def cpu_backend(config: Config, weights: Mapping[str, Array]) -> Backend:
    """The papers' networks are left to torch."""
    if is_shortlist(config):
        return CompiledBackend(config, weights)
    from .backends.batched import TorchBackend

    return TorchBackend(checkpoint.network_of(config, weights))


class Engine:
    tail = 300

    def __init__(
        self,
        config: Config,
        weights: Mapping[str, Array],
        *,
        backend: Backend | None = None,
        encoder: Encoder | None = None,
    ) -> None:
        """On the CPU, until `use_device`."""
        self.config, self.weights, self.name = config, weights, config.name
        self.fingerprint = checkpoint.fingerprint(config, weights)
        self.label = f"{self.name}@{self.fingerprint}"
        self.encoder_name = config.encoder or ""
        self.looks_ahead = bool(config.network.get("bidirectional"))
        self.backend, self.encoder = backend or cpu_backend(config, weights), encoder or load_encoder(config)
        self.stepper = Stepper(config, weights, self.label)
        self.gpu: Gpu | None = None
        self.lock = threading.RLock()

    @classmethod
    def load(cls, model: str | Path = "default", device: str = "auto", *, many_channels: bool = True) -> "Engine":
        """Without `many_channels` or an encoder, a GPU has nothing to gain, and `auto` does not try one."""
        config, weights = checkpoint.read(locate(model))
        if config.network.get("bidirectional"):
            raise CheckpointError(
                f"{model} looks ahead: it reads later messages, which have not been written when a parent is due."
                " Only `unbraid evaluate` can use it"
            )
        try:
            with compiling_side_by_side():  # A first message loads or compiles the kernels, so that no post waits.
                engine = cls(config, weights)
                engine.decide([Job(engine.restore({}), [Message(id="1", author="a", text="a")], Links())])
        except FloatingPointError as error:
            raise CheckpointError(f"{model} is damaged: {error}") from None
        engine.use_device(device if device != "auto" or many_channels or engine.encoder else "cpu")
        return engine

    def use_device(self, device: str) -> None:
        """`auto` takes a GPU if one passes its trial, and goes back to the CPU if it fails later. `cuda` raises."""
        if (found := resolve(device)) != "cpu":
            from .backends.gpu import Gpu

            self.gpu = Gpu(found, self.stepper, self.network, self.backend, self.encoder, optional=device == "auto")
            self.encoder = self.encoder and self.gpu.encode

    @property
    def device(self) -> str:
        return self.gpu.device if self.gpu and not self.gpu.failure else "cpu"

    @property
    def width(self) -> int:
        """How many channels are worth giving it at once."""
        return self.gpu.width if self.gpu and self.gpu.fewest_channels <= self.gpu.width else self.backend.width

    @cached_property
    def network(self) -> "Network":
        return checkpoint.network_of(self.config, self.weights)

    def restore(self, rows: Mapping[str, bytes]) -> ChannelState:
        return ChannelState(self.config, self.backend.vector_size, rows)

    def rebuild(self, messages: Sequence[StoredMessage]) -> ChannelState:
        state = self.restore({})
        self.decide([Job(state, [each for each in messages if not each.deleted], StoredLinks())])
        return state

    def decide(self, jobs: Sequence[Job[ChannelState]], backend: Backend | None = None) -> list[list[Decision]]:
        """Many channels at once, one job each. A `backend` takes the place of the engine's own, for this call."""
        if any(message.id is None for job in jobs for message in job.messages):
            raise ValueError("a message reached the model without an id")
        with self.lock, collector_paused():
            channels = self.stepper.read(jobs, self.encoder)
            self.stepper.run(backend or self.backend, self.gpu.take(channels) if self.gpu and not backend else channels)
        return [[task.decision for task in tasks] for tasks in channels]

    def assign(self, jobs: Sequence[Job[ChannelState]]) -> list[list[Assignment]]:
        with collector_paused():
            return [[_validate_assignment(each.fields) for each in decisions] for decisions in self.decide(jobs)]

    def amend(self, state: ChannelState, message: StoredMessage) -> list[str]:
        """Its words and vectors are made anew. Those of later messages stay as they were."""
        with self.lock:
            taken = self.stepper.reader.takes(message)
            return self.stepper.amend(self.backend, state, message, self.encoder) if taken else []

    def embed(self, texts: Sequence[str]) -> Array | None:
        """The sentence vectors of texts of any kind, if the checkpoint has an encoder."""
        with self.lock:
            return embed(self.encoder, texts) if self.encoder else None


@contextmanager
def collector_paused() -> Iterator[None]:
    """A run makes many small objects and no cycles. Looking for cycles among them took an eighth of its time."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()
