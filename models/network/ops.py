"""The operations that `network` is written in, each as torch runs it and as a kernel does.

For torch, a message's vector is [message, width] and its candidates' are [message, candidate, width]. A kernel takes
one message at a time, so there they are [1, width] and [candidate, width].
"""

import math
from typing import Any

import numpy as np

from ..backends.compiler import compiled_as
from ..backends.simd import LANES, exp, multiply_into

Values = Any
"""A torch tensor or, within a kernel, a NumPy array."""

MASKED = -1e4
"""The score of a candidate that cannot be the parent."""
_ONE, _HALF = np.float32(1), np.float32(0.5)


def _torch() -> Any:
    """A process that only runs kernels never pays for the import."""
    import torch

    return torch


def _product(inputs: Values, weight: Values) -> Values:
    return linear(inputs, weight, np.zeros(weight.shape[1], np.float32))


@compiled_as(_product)
def product(inputs: Values, weight: Values) -> Values:
    """`weight` is [input, output]."""
    return inputs @ weight


def _linear(inputs: Values, weight: Values, bias: Values) -> Values:
    outputs = np.empty((len(inputs), weight.shape[1]), np.float32)
    multiply_into(inputs, weight, bias, outputs)
    return outputs


@compiled_as(_linear)
def linear(inputs: Values, weight: Values, bias: Values) -> Values:
    return _torch().nn.functional.linear(inputs, weight.T, bias)


def _add(values: Values, others: Values) -> Values:
    sums = np.empty_like(values)
    for row in range(len(values)):
        other = others[row if len(others) > 1 else 0]
        for at in range(len(other)):
            sums[row, at] = values[row, at] + other[at]
    return sums


@compiled_as(_add)
def add(values: Values, others: Values) -> Values:
    """`others` has the same shape, or is the message's vector, which goes to each of its candidates."""
    return values + (others if others.ndim == values.ndim else others[:, None])


def _multiply(values: Values, others: Values) -> Values:
    products = np.empty_like(values)
    for row in range(len(values)):
        other = others[row if len(others) > 1 else 0]
        for at in range(len(other)):
            products[row, at] = values[row, at] * other[at]
    return products


@compiled_as(_multiply)
def multiply(values: Values, others: Values) -> Values:
    return values * (others if others.ndim == values.ndim else others[:, None])


def _relu(values: Values) -> Values:
    flat = values.reshape(values.size)
    for at in range(len(flat)):
        flat[at] = 0 if flat[at] < 0 else flat[at]
    return values


@compiled_as(_relu)
def relu(values: Values) -> Values:
    """In place."""
    return values.relu_()


def _sigmoid(values: Values) -> Values:
    outputs = np.empty_like(values)
    for at in range(values.shape[1]):
        outputs[0, at] = _ONE / (_ONE + exp(-values[0, at]))
    return outputs


@compiled_as(_sigmoid)
def sigmoid(values: Values) -> Values:
    return values.sigmoid()


def _tanh(values: Values) -> Values:
    outputs = np.empty_like(values)
    for at in range(values.shape[1]):
        outputs[0, at] = _ONE - _ONE / (_HALF + _HALF * exp(values[0, at] + values[0, at]))
    return outputs


@compiled_as(_tanh)
def tanh(values: Values) -> Values:
    return values.tanh()


def _gelu(values: Values) -> Values:
    outputs = np.empty_like(values)
    for at in range(values.shape[1]):
        outputs[0, at] = _HALF * values[0, at] * (_ONE + math.erf(values[0, at] * np.float32(0.5**0.5)))
    return outputs


@compiled_as(_gelu)
def gelu(values: Values) -> Values:
    return _torch().nn.functional.gelu(values)


def _dropout(values: Values, rate: float) -> Values:
    return values


@compiled_as(_dropout)
def dropout(values: Values, rate: float) -> Values:
    """Kernels never train."""
    return _torch().nn.functional.dropout(values, rate) if rate else values


def _normalise(values: Values) -> Values:
    outputs, width = np.empty_like(values), np.float32(values.shape[1])
    for row in range(len(values)):
        total = squares = np.float32(0)
        for at in range(values.shape[1]):
            total += values[row, at]
        for at in range(values.shape[1]):
            outputs[row, at] = values[row, at] - total / width
            squares += outputs[row, at] * outputs[row, at]
        scale = _ONE / np.sqrt(squares / width + np.float32(1e-5))
        for at in range(values.shape[1]):
            outputs[row, at] *= scale
    return outputs


@compiled_as(_normalise)
def normalise(values: Values) -> Values:
    return _torch().nn.functional.layer_norm(values, values.shape[-1:])


def _join(parts: tuple[Values, ...]) -> Values:
    width = 0
    for each in parts:
        width += each.shape[1]
    joined, start = np.empty((len(parts[0]), width), np.float32), 0
    for each in parts:
        for row in range(len(each)):
            target = joined[row, start:]
            for at in range(each.shape[1]):
                target[at] = each[row, at]
        start += each.shape[1]
    return joined


@compiled_as(_join)
def join(parts: tuple[Values, ...]) -> Values:
    return _torch().cat(parts, dim=-1)


def _part(values: Values, start: int, width: int) -> Values:
    return values[:, start : start + width].copy()


@compiled_as(_part)
def part(values: Values, start: int, width: int) -> Values:
    return values[..., start : start + width]


def _flatten(values: Values) -> Values:
    return values.reshape(1, values.size)


@compiled_as(_flatten)
def flatten(values: Values) -> Values:
    """A message's rows, one after another, as its vector."""
    return values.flatten(1)


def _gated_max(gates: Values, cells: Values, present: Values) -> Values:
    strongest, found = np.zeros((1, cells.shape[1]), np.float32), False
    for edge in range(len(cells)):
        if present[edge]:
            for at in range(cells.shape[1]):
                gated = gates[0, edge * cells.shape[1] + at] * cells[edge, at]
                strongest[0, at] = max(strongest[0, at], gated) if found else gated
            found = True
    return strongest


@compiled_as(_gated_max)
def gated_max(gates: Values, cells: Values, present: Values) -> Values:
    """The elementwise max of the gated cells over the edges that are present, or 0."""
    gated = (gates.reshape(cells.shape) * cells).where(present[..., None], -math.inf)
    return gated.amax(dim=1).nan_to_num(neginf=0.0)


def _embed(table: Values, tokens: Values) -> Values:
    count, embedded = max(int(np.count_nonzero(tokens)), 1), np.zeros((4, table.shape[1]), np.float32)
    scale = np.float32(count**-0.5)
    for at in range(table.shape[1]):
        for token in tokens[:count]:
            embedded[0, at] += table[token, at] * scale
        embedded[1, at], embedded[2, at] = table[tokens[0], at], table[tokens[1], at]
        embedded[3, at] = table[tokens[count - 1], at]
    return flatten(embedded)


@compiled_as(_embed)
def embed(table: Values, tokens: Values) -> Values:
    """The bag of a message's words, and then its first, second and last."""
    torch = _torch()
    last = ((tokens > 0).sum(dim=1, keepdim=True) - 1).clamp_(min=0)
    ends = torch.nn.functional.embedding(join((tokens[:, :2], tokens.gather(1, last))), table, padding_idx=0)
    bag = torch.nn.functional.embedding_bag(tokens, table, mode="sum", padding_idx=0) * (last + 1.0).rsqrt()
    return join((bag, ends.flatten(1)))


def _mask(scores: Values, possible: Values) -> Values:
    masked = np.empty(len(possible), np.float32)
    for at in range(len(possible)):
        masked[at] = scores[at, 0] if possible[at] else MASKED
    return masked


@compiled_as(_mask)
def mask(scores: Values, possible: Values) -> Values:
    """[candidate, 1] to [candidate]."""
    return scores[..., 0].where(possible, MASKED)


def _best_of(scores: Values, count: int) -> Values:
    best, size = np.zeros(count + 1, np.int64), 1
    for candidate in range(1, len(scores)):
        if scores[candidate] > MASKED:
            at = size
            while at > 1 and scores[best[at - 1]] < scores[candidate]:
                best[at], at = best[at - 1], at - 1
            best[at], size = candidate, min(size + 1, count)
    return best[:size]


@compiled_as(_best_of)
def best_of(scores: Values, count: int) -> Values:
    """The first candidate, and the best of the others."""
    ranking = scores.detach().clone()
    ranking[:, 0] = -MASKED
    return ranking.topk(min(count, scores.shape[1]), dim=1, sorted=False).indices


def _pick(values: Values, best: Values) -> Values:
    picked = np.empty((len(best), values.shape[1]), np.float32)
    for row in range(len(best)):
        source = values[best[row]]
        for at in range(len(source)):
            picked[row, at] = source[at]
    return picked


@compiled_as(_pick)
def pick(values: Values, best: Values) -> Values:
    messages, size, width = values.shape
    rows = best + _torch().arange(0, messages * size, size, device=best.device)[:, None]
    return values.flatten(0, 1).index_select(0, rows.flatten()).view(messages, -1, width)


def _add_at(scores: Values, best: Values, changes: Values) -> Values:
    sums = scores.copy()
    for row in range(len(best)):
        sums[best[row]] += changes[row, 0]
    return sums


@compiled_as(_add_at)
def add_at(scores: Values, best: Values, changes: Values) -> Values:
    return scores.scatter_add(1, best, changes[..., 0])


def _relate(table: Values, best: Values, threads: Values, authors: Values, possible: Values) -> Values:
    bias = np.empty((table.shape[1], len(best), len(best)), np.float32)
    for row, one in enumerate(best):
        for column, other in enumerate(best):
            relation = (threads[one] == threads[other]) + 2 * (authors[one] == authors[other]) + 4 * (one > other)
            for head in range(len(bias)):
                bias[head, row, column] = table[relation, head]
    return bias


@compiled_as(_relate)
def relate(table: Values, best: Values, threads: Values, authors: Values, possible: Values) -> Values:
    """[head, candidate, candidate]: the table's bias for sharing a thread or an author, and for order."""
    threads, authors = threads.gather(1, best)[..., None], authors.gather(1, best)[..., None]
    relation = (threads == threads.mT) + 2 * (authors == authors.mT) + 4 * (best[..., None] > best[:, None])
    bias = table.index_select(0, relation.flatten()).view(*relation.shape, -1).permute(0, 3, 1, 2)
    return bias.where(possible.gather(1, best)[:, None, None], MASKED)


def _attend(projected: Values, bias: Values) -> Values:
    heads, size, _ = bias.shape
    width, padded = projected.shape[1] // 3, -(-size // LANES) * LANES
    each, zeros = width // heads, np.zeros(max(width, padded), np.float32)
    queries = np.zeros((width, padded), np.float32)
    for row in range(size):
        for at in range(width):
            queries[at, row] = projected[row, at]
    weights, mixed = np.empty((size, padded), np.float32), np.empty((size, width), np.float32)
    turned, scale = np.empty((size, size), np.float32), np.float32(each**-0.5)
    for head in range(heads):
        start = head * each
        multiply_into(projected[:, width + start :], queries[start : start + each], zeros, weights)
        for query in range(size):
            most = np.float32(-math.inf)
            for key in range(size):
                turned[query, key] = weights[key, query] * scale + bias[head, query, key]
                most = max(most, turned[query, key])
            for key in range(size):
                turned[query, key] -= most
        flat = turned.reshape(turned.size)
        for at in range(len(flat)):
            flat[at] = exp(flat[at])
        for query in range(size):
            total = np.float32(0)
            for key in range(size):
                total += turned[query, key]
            for key in range(size):
                turned[query, key] /= total
        multiply_into(turned, projected[:, 2 * width + start :], zeros, mixed[:, start : start + each])
    return mixed


@compiled_as(_attend)
def attend(projected: Values, bias: Values) -> Values:
    """Self-attention. `projected` holds each candidate's queries, keys and values."""
    messages, heads, size, _ = bias.shape
    queries, keys, values = projected.view(messages, size, 3, heads, -1).permute(2, 0, 3, 1, 4).flatten(1, 2)
    weights = bias.flatten(0, 1).baddbmm(queries, keys.mT, alpha=queries.shape[2] ** -0.5).softmax(dim=2)
    return weights.bmm(values).view(messages, heads, size, -1).transpose(1, 2).flatten(2)
