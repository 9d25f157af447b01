"""Runs a shortlist network on a CPU, by the kernels. No result depends on what else is in the batch."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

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
        self._members: list[tuple[Any, ...]] = [
            (at * size, *_packed(config, own, weights, prefix)) for at, prefix in enumerate(member_prefixes(config))
        ]
        self._own_size = own.message_size + 2 * own.context_size + own.thread_size
        self._own: list[list[Array]] = []
        """By message and member."""
        widths = [max(layer[:2]) for layer in own.table(config).values() if layer.kind != "embedding"]
        widths += [10 * own.context_size, 6 * own.thread_size, own.heads * (own.shortlist + LANES)]
        rows = max(config.reach.candidates, own.shortlist + 2, own.width)
        # An odd number of cache lines, so that a column does not crowd into a few of the cache's sets.
        columns = (max(rows, *widths) // LANES + 2 | 1) * LANES
        self._work = aligned(np.zeros((kernels.MATRICES, rows, columns)))
        self._best, self._listed = np.zeros(own.shortlist + 1, np.int64), 0

    def score(self, batch: Batch, tasks: Sequence[Task]) -> None:
        sizes, work, best = self._sizes, self._work, self._best
        while len(self._own) < len(tasks):
            self._own.append([np.zeros(self._own_size, np.float32) for _ in self._members])
        for task, step, rows in zip(tasks, batch.steps, self._own, strict=False):
            vectors = task.state.window.vectors
            for (start, encoding, scoring, _), own in zip(self._members, rows, strict=True):
                kernels.encode(encoding, sizes, work, step, vectors, start, own)
                if task.scored:
                    self._listed = kernels.score(scoring, sizes, work, step, vectors, start, own, task.count, best)
            if len(rows) > 1:
                step.logits[:] /= len(rows)

    def update(self, batch: Batch, tasks: Sequence[Task]) -> None:
        sizes, work = self._sizes, self._work
        for task, step, rows in zip(tasks, batch.steps, self._own, strict=False):
            for (start, _, _, updating), own in zip(self._members, rows, strict=True):
                check_finite(kernels.update(updating, sizes, work, step, task.state.window.vectors, start, own))

    def shortlist(self) -> tuple[Array, Array]:
        """Of the message last scored: its options' ranks, and their states."""
        return self._best[: self._listed], self._work[kernels.STATES, : self._listed, : self._sizes.width]


def _packed(config: Config, own: ShortlistSettings, weights: Mapping[str, Array], prefix: str) -> list[Any]:
    """A layer that the network goes without is empty, and a feature that it is blind to has no weight."""
    shapes = {key: shape for name, layer in own.table(config).items() for key, shape in layer.shapes(name).items()}
    arrays = {name: np.array(weights.get(prefix + name, np.zeros(shape)), np.float32) for name, shape in shapes.items()}
    seen = visible(config.pair_features, own.blind_to)
    arrays["read_pair.weight"] *= seen
    arrays["enter.weight"][:, 2 * own.pair_size :] *= seen
    arrays["read_text.weight"][:, 4 * own.word_size :] *= meaning_scale(config)

    found = defaultdict[str, list[Array]](list)
    for name, array in arrays.items():
        if "weight" in name and not name.startswith("second."):
            field = name.removesuffix(".weight").rpartition(".")[2].removeprefix("weight_")
            bias = arrays.get(name.replace("weight", "bias"))
            found[field].append(array if field in ("embedding", "relations") else pack(array, bias))
    layers = {field: each[0] for field, each in found.items()}
    layers["rough"] = np.append(arrays["rough.weight"], arrays["rough.bias"])  # a product with one column is a loop
    for field in ("project", "merge", "widen", "narrow"):
        layers[field] = aligned(np.array(found[field] or np.zeros((0,) * 4)))
    return [kind._make(map(layers.get, kind._fields)) for kind in (kernels.Encoding, kernels.Scoring, kernels.Updating)]
