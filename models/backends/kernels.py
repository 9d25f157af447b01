"""The compiled form of `network.shortlist`: the same layers under the same names, for one message at a time.

What a message carries from `score` to `update` is its `own` row: its encoding, its DAG-LSTM's hidden state, its
thread's state (zero until it has a thread), and the DAG-LSTM's cell. All else is computed in the matrices of `work`.
"""

import math
from typing import NamedTuple

import numpy as np

from ..network.layers import MASKED
from ..state.window import Array, Step
from .compiler import jitable, kernel
from .simd import LANES, clear, copy, exp, multiply

MATRICES = 7
STATES = 0
"""Which matrix of `work` holds the shortlist's states after `score`."""
_ZERO, _ONE, _HALF = np.float32(0), np.float32(1), np.float32(0.5)


class Sizes(NamedTuple):
    message_size: int
    context_size: int
    thread_size: int
    pair_size: int
    width: int
    heads: int


class Encoding(NamedTuple):
    """In this and the next two, each field is the layer whose name in the table ends so, as `compiled` packs it."""

    embedding: Array
    read_text: Array
    read_facts: Array
    from_input: Array
    from_children: Array


class Scoring(NamedTuple):
    as_candidate: Array
    as_question: Array
    read_pair: Array
    rough: Array
    enter: Array
    relations: Array
    project: Array
    merge: Array
    widen: Array
    narrow: Array
    fine: Array


class Updating(NamedTuple):
    ih: Array
    hh: Array
    as_candidate: Array


@jitable
def _sigmoid(value: np.float32) -> np.float32:
    return _ONE / (_ONE + exp(-value))


@jitable
def _tanh(value: np.float32) -> np.float32:
    return _ONE - _ONE / (_HALF + _HALF * exp(value + value))


@jitable
def _normalise(values: Array, outputs: Array, rows: int, width: int) -> None:
    for row in range(rows):
        total = squares = _ZERO
        for at in range(width):
            total += values[row, at]
        mean = total / np.float32(width)
        for at in range(width):
            squares += (values[row, at] - mean) * (values[row, at] - mean)
        scale = _ONE / np.sqrt(squares / np.float32(width) + np.float32(1e-5))
        for at in range(width):
            outputs[row, at] = (values[row, at] - mean) * scale


@jitable
def _advance_dag(layer: Array, gates: Array, states: Array, start: int, edges: Array, size: int, new: Array) -> None:
    """`gates` is the message's share of u, i, o and f, and `new` gets its state. An edge of -1 is absent."""
    for edge in range(len(edges)):
        copy(new, edge * size, states[edges[edge], start:], size)
    carried = gates[4 * size :]
    multiply(new, layer, carried, 1, False)
    for at in range(size):
        kept = np.float32(-math.inf)
        for edge in range(len(edges)):
            if edges[edge] >= 0:
                forget = _sigmoid(gates[3 * size + at] + carried[(3 + edge) * size + at])
                gated = forget * states[edges[edge], start + size + at]
                kept = kept if kept > gated else gated
        fresh = _sigmoid(gates[size + at] + carried[size + at]) * _tanh(gates[at] + carried[at])
        cell = new[size + at] = fresh + kept if kept > -math.inf else fresh
        new[at] = _sigmoid(gates[2 * size + at] + carried[2 * size + at]) * _tanh(cell)


@jitable
def _advance_thread(layer: Array, gates: Array, before: Array, size: int, new: Array) -> None:
    """`gates` is the message's share of r, z and n, and `new` gets the thread's state."""
    carried = gates[3 * size :]
    multiply(before, layer, carried, 1, False)
    for at in range(size):
        fresh = _tanh(gates[2 * size + at] + _sigmoid(gates[at] + carried[at]) * carried[2 * size + at])
        new[at] = fresh + _sigmoid(gates[size + at] + carried[size + at]) * (before[at] - fresh)


@jitable
def _attend(projected: Array, bias: Array, queries: Array, weights: Array, size: int, width: int, heads: int) -> None:
    """Leaves the mixed values in `queries`. Weights are [key, head and query], so that a softmax runs down columns."""
    each, padded = width // heads, -(-size // LANES) * LANES
    lanes, scale, most, total = heads * padded, _ONE / np.sqrt(np.float32(each)), weights[size], weights[size + 1]
    for row in range(size):
        copy(weights[row], 0, bias[row], lanes)
    for head in range(heads):
        start = head * each
        for row in range(size):
            for at in range(each):
                queries[at, row] = projected[row, start + at] * scale
        multiply(projected[:, width + start :], queries[:each, :size], weights[:, head * padded :], size, True)
    copy(most, 0, weights[0], lanes)
    clear(total)
    for row in range(size):
        for at in range(lanes):
            most[at] = weights[row, at] if weights[row, at] > most[at] else most[at]
    for row in range(size):
        for at in range(lanes):
            weights[row, at] = exp(weights[row, at] - most[at])
            total[at] += weights[row, at]
    for row in range(size):
        for at in range(lanes):
            weights[row, at] /= total[at]
    for head in range(heads):
        start = 2 * width + head * each
        values = projected[:size, start : start + each]
        multiply(weights[:, head * padded :].T, values, queries[:, head * each :], size, False)


@jitable
def _shortlist(logits: Array, count: int, best: Array) -> int:
    """The message itself, and then the best of the others. Gives how many those are."""
    size = 1
    for candidate in range(1, count):
        if logits[candidate] > MASKED:
            at = size
            while at > 1 and logits[best[at - 1]] < logits[candidate]:
                best[at], at = best[at - 1], at - 1
            best[at], size = candidate, size + (size < len(best) - 1)
    return size


@kernel
def encode(w: Encoding, n: Sizes, work: Array, step: Step, vectors: Array, start: int, own: Array) -> None:
    """`vectors` is [slot, dimension], and this member's begin at `start`."""
    inputs, outputs, size, count = work[0, 0], work[0, 1], w.embedding.shape[1], 1
    while count < len(step.tokens) and step.tokens[count]:
        count += 1
    clear(inputs)
    scale = _ONE / np.sqrt(np.float32(count))
    for token in range(count):
        for at in range(size):
            inputs[at] += w.embedding[step.tokens[token], at] * scale
    copy(inputs, size, w.embedding[step.tokens[0]], size)
    copy(inputs, 2 * size, w.embedding[step.tokens[1]], size)
    copy(inputs, 3 * size, w.embedding[step.tokens[count - 1]], size)
    copy(inputs, 4 * size, step.meanings, len(step.meanings))
    multiply(inputs, w.read_text, outputs, 1, False)
    multiply(step.facts, w.read_facts, outputs, 1, True)
    clear(own)
    for at in range(n.message_size):
        own[at] = _HALF * outputs[at] * (_ONE + math.erf(outputs[at] * np.float32(0.5**0.5)))

    multiply(own, w.from_input, outputs, 1, False)
    _advance_dag(w.from_children, outputs, vectors, start + n.pair_size, step.edges[:3], n.context_size, inputs)
    copy(own, n.message_size, inputs, n.context_size)
    copy(own, n.message_size + n.context_size + n.thread_size, inputs[n.context_size :], n.context_size)


@kernel
def score(
    w: Scoring, n: Sizes, work: Array, step: Step, vectors: Array, start: int, own: Array, count: int, best: Array
) -> int:
    """Adds this member's logits for the first `count` candidates. Gives how many of `best` are its shortlist."""
    states, pairs, inputs, outputs, bias, weights = work[STATES], work[1], work[2], work[3], work[4], work[5]
    question, logits, size = work[6, 0], work[6, 1], n.pair_size
    gate, entry = question[size:], question[2 * size :]
    multiply(own, w.as_candidate, question, 1, False)
    copy(vectors[step.slots[0]], start, question, size)
    multiply(own, w.as_question, question, 1, False)
    multiply(step.features, w.read_pair, pairs, count, False)
    for rank in range(count):
        key, total = vectors[step.slots[rank], start:], w.rough[size]
        for at in range(size):
            value = pairs[rank, at] + key[at] + question[at]
            value = pairs[rank, at] = _ZERO if value < 0 else value
            total += value * w.rough[at]
        logits[rank] = total if step.possible[rank] else MASKED

    listed = _shortlist(logits, count, best)
    padded = -(-listed // LANES) * LANES
    for row in range(listed):
        one = best[row]
        key, gated = vectors[step.slots[one], start:], inputs[row, size:]
        copy(inputs[row], 0, pairs[one], size)
        for at in range(size):
            gated[at] = key[at] * gate[at]
        copy(inputs[row], 2 * size, step.features[one], step.features.shape[1])
        copy(states[row], 0, entry, n.width)
        for column in range(listed):
            other = best[column]
            shared = (step.threads[one] == step.threads[other]) + 2 * (step.authors[one] == step.authors[other])
            for head in range(n.heads):
                bias[column, head * padded + row] = w.relations[shared + 4 * (one > other), head]
    multiply(inputs, w.enter, states, listed, True)
    for layer in range(len(w.project)):
        _normalise(states, inputs, listed, n.width)
        multiply(inputs, w.project[layer], outputs, listed, False)
        _attend(outputs, bias, inputs, weights, listed, n.width, n.heads)
        multiply(inputs, w.merge[layer], states, listed, True)
        _normalise(states, inputs, listed, n.width)
        multiply(inputs, w.widen[layer], outputs, listed, False)
        for row in range(listed):
            for at in range(2 * n.width):
                outputs[row, at] = _ZERO if outputs[row, at] < 0 else outputs[row, at]
        multiply(outputs, w.narrow[layer], states, listed, True)
    multiply(states, w.fine, outputs, listed, False)
    for row in range(listed):
        logits[best[row]] += outputs[row, 0]
    for rank in range(count):
        step.logits[rank] += logits[rank]
    return listed


@kernel
def update(w: Updating, n: Sizes, work: Array, step: Step, vectors: Array, start: int, own: Array) -> bool:
    """Writes the message's key, its DAG-LSTM state and its thread's. False if they are not finite."""
    outputs, vector, thread = work[0, 0], vectors[step.slots[0], start:], own[n.message_size + n.context_size :]
    thread_start = n.pair_size + 2 * n.context_size
    multiply(own, w.ih, outputs, 1, False)
    _advance_thread(w.hh, outputs, vectors[step.edges[3], start + thread_start :], n.thread_size, thread)
    multiply(own, w.as_candidate, outputs, 1, False)
    copy(vector, 0, outputs, n.pair_size)
    copy(vector, n.pair_size, own[n.message_size :], n.context_size)
    copy(vector, n.pair_size + n.context_size, thread[n.thread_size :], n.context_size)
    copy(vector, thread_start, thread, n.thread_size)
    total = _ZERO
    for at in range(thread_start + n.thread_size):
        total += vector[at]
    return math.isfinite(total)


@kernel
def unroll_dag(layer: Array, gates: Array, edges: Array, states: Array, work: Array) -> None:
    """For training: the state of one message after another. `work` is two rows of ten states' width, and a panel."""
    for row in range(len(gates)):
        copy(work[0], 0, gates[row], gates.shape[1])
        _advance_dag(layer, work[0], states, 0, edges[row], states.shape[1] // 2, work[1])
        copy(states[row], 0, work[1], states.shape[1])


@kernel
def unroll_thread(layer: Array, gates: Array, edges: Array, states: Array, work: Array) -> None:
    for row in range(len(gates)):
        copy(work[0], 0, gates[row], gates.shape[1])
        _advance_thread(layer, work[0], states[edges[row, 0]], states.shape[1], states[row])
