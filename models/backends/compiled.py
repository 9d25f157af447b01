"""Runs a shortlist network on a CPU, by the kernels. No result depends on what else is in the batch."""

from collections.abc import Mapping, Sequence

import numpy as np

from ..config import Config
from ..network.layers import ShortlistSettings, meaning_scale, member_prefixes
from ..state.window import Array
from ..step.batch import Batch, Task, check_finite
from ..step.features import visible
from . import kernels
from .simd import LANES, aligned, pack


class CompiledBackend:
    width = 1
    """One channel after another, whose window then stays in the core's cache."""
    scores_all = False

    def __init__(self, config: Config, weights: Mapping[str, Array]) -> None:
        own = ShortlistSettings.model_validate(config.network)
        self._sizes = kernels.Sizes(*(getattr(own, name) for name in kernels.Sizes._fields))
        size = own.pair_size + 2 * own.context_size + own.thread_size
        self.vector_size = config.members * size
        self._members = [
            (_packed(config, own, weights, prefix), at * size) for at, prefix in enumerate(member_prefixes(config))
        ]
        self._own_shape = config.members, own.message_size + 2 * own.context_size + own.thread_size
        widths = [max(layer[:2]) for layer in own.table(config).values() if layer.kind != "embedding"]
        widths += [10 * own.context_size, 6 * own.thread_size, own.heads * (own.shortlist + LANES)]
        rows = max(config.reach.candidates, own.shortlist + 2, own.width)
        # An odd number of cache lines, so that a column does not crowd into a few of the cache's sets.
        columns = (max(rows, *widths) // LANES + 2 | 1) * LANES
        self._work = aligned(np.zeros((kernels.MATRICES, rows, columns)))
        self._best, self._listed = np.zeros(own.shortlist + 1, np.int64), 0

    def score(self, batch: Batch, tasks: Sequence[Task]) -> Array:
        sizes, work, carried = self._sizes, self._work, np.empty((len(tasks), *self._own_shape), np.float32)
        for at, task in enumerate(tasks):
            step, vectors = batch.steps[at], task.state.window.vectors
            for member, (weights, start) in enumerate(self._members):
                own = carried[at, member]
                kernels.encode(weights, sizes, work, step, vectors, start, own)
                if task.scored:
                    self._listed = kernels.score(
                        weights, sizes, work, step, vectors, start, own, task.count, self._best
                    )
            if len(self._members) > 1:
                step.logits[:] /= len(self._members)
        return carried

    def update(self, batch: Batch, tasks: Sequence[Task], carried: Array) -> None:
        for at, task in enumerate(tasks):
            step, vectors = batch.steps[at], task.state.window.vectors
            for member, (weights, start) in enumerate(self._members):
                check_finite(
                    kernels.update(weights, self._sizes, self._work, step, vectors, start, carried[at, member])
                )

    def shortlist(self) -> tuple[Array, Array]:
        """Of the message last scored: its options' ranks, and their states."""
        return self._best[: self._listed], self._work[kernels.STATES, : self._listed, : self._sizes.width]


def _packed(config: Config, own: ShortlistSettings, weights: Mapping[str, Array], prefix: str) -> kernels.Weights:
    """A layer that the network goes without is empty, and a feature that it is blind to has no weight."""
    shapes = {key: shape for name, layer in own.table(config).items() for key, shape in layer.shapes(name).items()}
    arrays = {name: np.array(weights.get(prefix + name, np.zeros(shape)), np.float32) for name, shape in shapes.items()}
    seen = visible(config.pair_features, own.blind_to)
    arrays["read_pair.weight"] *= seen
    arrays["enter.weight"][:, 2 * own.pair_size :] *= seen
    arrays["read_text.weight"][:, 4 * own.word_size :] *= meaning_scale(config)

    found: dict[str, list[Array]] = {field: [] for field in kernels.Weights._fields}
    for name, array in arrays.items():
        if "weight" in name and not name.startswith("second."):
            field = name.removesuffix(".weight").rpartition(".")[2].removeprefix("weight_")
            looked_up = field in ("embedding", "relations")
            found[field].append(array if looked_up else pack(array, arrays.get(name.replace("weight", "bias"))))
    stacked = {field: found.pop(field) or np.zeros((0,) * 4) for field in ("project", "merge", "widen", "narrow")}
    single = {field: array for field, [array] in found.items()}
    return kernels.Weights(**single, **{field: aligned(np.array(layers)) for field, layers in stacked.items()})
