"""Cuts traces into chunks of neighbouring questions, which share their candidates, and stacks chunks into batches."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from ...models.network.base import Candidates, Chunks, MessageInputs
from ...models.state.window import Array
from ..fitting.recipe import Fitting
from .trace import Trace


class Chunk(NamedTuple):
    trace: Trace
    questions: slice


class Minibatch(NamedTuple):
    chunks: Chunks
    gold_parents: Tensor  # [question, candidate]
    gold_thread: Tensor
    start_weights: Tensor  # [question]


def cut(trace: Trace, size: int, random: np.random.Generator | None = None) -> list[Chunk]:
    """With `random`, the cuts fall elsewhere each time."""
    _, starts = np.unique(trace.logs[trace.candidates[:, 0]], return_index=True)
    return [
        Chunk(trace, slice(max(at, start), min(at + size, stop)))
        for start, stop in zip(starts, [*starts[1:], len(trace.candidates)], strict=True)
        for at in range(start - (random.integers(size) if random else 0), stop, size)
    ]


def _messages(chunk: Chunk, context: int, future: int) -> Array:
    """The numbers of the messages that a chunk needs, in order."""
    trace, candidates = chunk.trace, chunk.trace.candidates[chunk.questions]
    stretch = np.arange(max(0, candidates[0, 0] - context), min(len(trace.logs), candidates[-1, 0] + 1 + future))
    return np.union1d(candidates[candidates >= 0], stretch[trace.logs[stretch] == trace.logs[candidates[0, 0]]])


def _within(messages: Array, numbers: Array) -> Array:
    indexes = np.searchsorted(messages, numbers).clip(max=len(messages) - 1)
    return np.where(messages[indexes] == numbers, indexes, -1)


def stack(chunks: Sequence[Chunk], fitting: Fitting, device: str) -> Minibatch:
    needed = [_messages(chunk, fitting.chunk_context, fitting.chunk_future) for chunk in chunks]
    length = max(map(len, needed))
    edges = np.full((len(chunks), length, 4), -1)
    candidates = []
    for index, ((trace, questions), messages) in enumerate(zip(chunks, needed, strict=True)):
        edges[index, : len(messages)] = _within(messages, trace.edges[messages])
        candidates.append(_within(messages, trace.candidates[questions]).clip(min=0) + index * length)
    padded = [np.pad(messages, (0, length - len(messages)), mode="edge") for messages in needed]

    def join(parts: Sequence[Array], dtype: torch.dtype) -> Tensor:
        return torch.from_numpy(np.concatenate(parts)).to(device, dtype)

    def by_message(name: str, dtype: torch.dtype) -> Tensor:
        return join([getattr(chunk.trace, name)[rows] for chunk, rows in zip(chunks, padded, strict=True)], dtype)

    def by_question(name: str, dtype: torch.dtype = torch.bool) -> Tensor:
        return join([getattr(trace, name)[questions] for trace, questions in chunks], dtype)

    said = MessageInputs(
        by_message("tokens", torch.long), by_message("facts", torch.float), by_message("meanings", torch.float)
    )
    groups = by_question("threads", torch.long), by_question("authors", torch.long)
    options = Candidates(by_question("features", torch.float), by_question("possible"), *groups)
    graph = join([edges], torch.long)
    inputs = Chunks(said, graph[..., :3], graph[..., 3:], join(candidates, torch.long), options)
    return Minibatch(
        inputs, by_question("gold_parents"), by_question("gold_thread"), by_question("start_weights", torch.float)
    )
