"""Lets a network that looks ahead be evaluated: it reads the logs once, and is then told what is to come."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ...models import Engine
from ...models.backends.batched import TorchBackend
from ...models.interface import Decision, Job
from ...models.links import Links
from ...models.network.base import MessageInputs
from ...models.network.layers import EDGES
from ...models.state.window import Array
from ...models.step.batch import Batch, Task


class _FirstReading:
    """A backend that keeps one channel's inputs, with each edge as the line that it comes from."""

    vector_size, width, scores_all = 0, 1, False

    def __init__(self) -> None:
        self.inputs: list[tuple[Array, ...]] = []
        self._lines = {-1: -1}  # by slot

    def score(self, batch: Batch, tasks: Sequence[Task]) -> None:
        step = batch.first(1)
        self._lines[tasks[0].slot] = len(self.inputs)
        edges = np.array([[self._lines[slot] for slot in step.edges[0, :EDGES]]])
        self.inputs.append((step.tokens.copy(), step.facts.copy(), step.meanings.copy(), edges))

    def update(self, batch: Batch, tasks: Sequence[Task]) -> None:
        pass


class _SecondReading(TorchBackend):
    def __init__(self, engine: Engine, jobs: Sequence[Job[Any]]) -> None:
        super().__init__(engine.network)
        self._ahead = {job.state: iter(_foresee(engine, job)) for job in jobs}

    def score(self, batch: Batch, tasks: Sequence[Task], ahead: Tensor | None = None) -> None:
        super().score(batch, tasks, torch.stack([next(self._ahead[task.state]) for task in tasks]))


@torch.inference_mode()
def _foresee(engine: Engine, job: Job[Any]) -> Sequence[Tensor]:
    reading = _FirstReading()
    engine.decide([Job(engine.restore({}), job.messages, Links())], reading)
    if not reading.inputs:
        return []
    tokens, facts, meanings, edges = (
        torch.from_numpy(np.concatenate(each)) for each in zip(*reading.inputs, strict=True)
    )
    encoded = engine.network.encode(MessageInputs(tokens, facts, meanings))
    return list(engine.network.foresee(encoded[None], edges[None])[0])


def decide_with_foresight(engine: Engine, jobs: Sequence[Job[Any]]) -> list[list[Decision]]:
    """Each job is a whole log."""
    return engine.decide(jobs, _SecondReading(engine, jobs))
