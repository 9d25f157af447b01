"""Runs a network over a step: as compiled kernels here, or by torch in `torch_backend`."""

from collections.abc import Callable, Mapping
from typing import NamedTuple, Protocol

import numpy as np

from ..config import Config
from ..network.wiring import ShortlistSettings, Weights, arrange
from ..state.pool import Array, Step
from ..step import kernels


class NetworkOutput(NamedTuple):
    logits: Array  # [message, candidate]
    encoded: Array  # [message, member, dimension]
    states: Array  # [message, member, dimension]: of the DAG-LSTM


class Backend(Protocol):
    vector_size: int
    """Of one member: its key, its DAG-LSTM state and its thread's state."""
    group: int
    """How many channels it is best given at once."""

    def score(self, step: Step, vectors: Array) -> Callable[[], NetworkOutput]:
        """Starts the work, and gives a function that waits for it."""

    def update(self, step: Step, vectors: Array, scores: NetworkOutput) -> bool:
        """Writes each message's vector, once `step.before` is known. False if one is not finite."""


class CompiledBackend:
    group = 16
    """More would spill out of a core's cache."""

    def __init__(self, config: Config, weights: Mapping[str, Array]) -> None:
        self._own = own = ShortlistSettings.model_validate(config.network)
        self.vector_size = own.pair_size + 2 * own.context_size + own.thread_size
        self.members: list[Weights] = []
        for member in range(config.members):
            prefix = f"members.{member}." if config.members > 1 else ""
            arrays = arrange(
                {name.removeprefix(prefix): array for name, array in weights.items()}, own.layers, np.stack
            )
            copies = {name: _aligned(array) for name, array in arrays.items()}
            self.members.append(Weights(own.shortlist, 0.0, np.float32(own.scale_of(config)), **copies))

    @staticmethod
    def runs(config: Config) -> bool:
        """The papers' networks, and ablations that lack a part, are left to torch."""
        own = config.network
        whole = all(own.get(part, 1) for part in ("context_size", "thread_size", "layers"))
        return own.get("kind") == "shortlist" and whole and not own.get("blind_to")

    def score(self, step: Step, vectors: Array) -> Callable[[], NetworkOutput]:
        each = len(step.channels), len(self.members)
        scores = NetworkOutput(
            np.zeros(step.slots.shape, np.float32),
            np.empty((*each, self._own.message_size), np.float32),
            np.empty((*each, 2 * self._own.context_size), np.float32),
        )
        for member, weights in enumerate(self.members):
            kernels.score_each(weights, member, vectors, step, *scores, kernels.NO_SHORTLISTS)
        return lambda: scores

    def update(self, step: Step, vectors: Array, scores: NetworkOutput) -> bool:
        members = enumerate(self.members)
        return all(
            kernels.update_each(w, member, vectors, step, scores.encoded, scores.states) for member, w in members
        )


def _aligned(array: Array) -> Array:
    """A copy that starts at a cache line, so that no wide load straddles two."""
    spare = np.empty(array.size + 16, np.float32)
    copy = spare[-spare.ctypes.data % 64 // 4 :][: array.size].reshape(array.shape)
    copy[:] = array
    return copy
