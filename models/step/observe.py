"""Kernels that put a message in its channel's window, and describe it and its candidates to the network."""

from typing import NamedTuple

import numpy as np

from ..backends.compiler import jitable, kernel
from ..backends.simd import clear, copy, records
from ..state.window import CONTACT, ROW, TOKEN, WORDS, Array, Step
from .features import describe_message, latest_by

FUTURE = 3600
"""A message stamped more than this many seconds after another cannot be its parent."""
_OPENING, _CLOSING = 3, 2
"""Tokens at each end of a message whose word pieces the network also reads apart."""


class Tables(NamedTuple):
    """What `observe` reads of a checkpoint, and where it leaves what the pair features need."""

    piece_vectors: Array  # [piece, dimension]
    piece_weights: Array  # [piece]
    sums_meaning: bool
    """False where an encoder has put the meaning in the step."""
    columns: Array
    """Where each message feature that the network reads is, among all."""
    facts: Array  # one record of FACTS
    fact_values: Array  # the same memory, as numbers
    rarities: Array  # [word]


@kernel
def push(rows: Array, row: bytes, window: int) -> int:
    """Puts a row at the head of the window, and gives its slot.

    Beyond `window`, the oldest message goes that is not its author's latest: that holds their DAG-LSTM state.
    """
    new = records(row, ROW)
    q = new[0]
    leaving = slot = q.position - 1
    if leaving >= len(rows):
        leaving = len(rows) - 1
        for rank in range(len(rows) - 1, window - 1, -1):
            if rows[0].author == rows[rank].author or latest_by(rows, rows[rank].author) < rank:
                leaving = rank
                break
        slot = rows[leaving].slot
    copy(rows, 1, rows, leaving)
    copy(rows, 0, new, 1)
    rows[0].slot, rows[0].thread = slot, -1
    for rank in range(1, min(1 + q.misdated, len(rows))):
        c, time = rows[rank], q.time - q.pause
        c.time, c.pause, c.thread_pace = time, 0.0, q.pace
        if c.thread >= q.position - q.misdated:
            c.thread_start = time
    return slot  # type: ignore[no-any-return]


@jitable
def _sum_pieces(total: Array, tokens: Array, vectors: Array, weights: Array, weighted: bool) -> None:
    """Of about unit length, and shorter where there is little to sum."""
    clear(total)
    for token in range(len(tokens)):
        for piece in tokens[token].pieces:
            if piece:
                weight = weights[piece] if weighted else np.float32(1)
                for at in range(len(total)):
                    total[at] += weight * vectors[piece, at]
    squares = np.float32(0)
    for at in range(len(total)):
        squares += total[at] * total[at]
    scale = np.float32(1) / (np.sqrt(squares) + np.float32(0.1))
    for at in range(len(total)):
        total[at] *= scale


@kernel
def observe(rows: Array, buckets: Array, meanings: Array, text: bytes, contacts: bytes, step: Step, t: Tables) -> int:
    """Fills in the step for `rows[0]`, but for its pair features. Gives how many of its words count towards overlap."""
    tokens = records(text, TOKEN)
    q, size, words = rows[0], len(tokens), 0
    own_buckets = buckets[q.slot]
    clear(own_buckets)
    clear(step.tokens)
    for at in range(size):
        token, word = tokens[at], 0
        if at < len(step.tokens):
            step.tokens[at] = token.number
        if token.bucket and words < WORDS:
            while word < words and own_buckets[word] != token.bucket:
                word += 1
            own_buckets[word], t.rarities[word], words = token.bucket, token.rarity, words + (word == words)
    weight = 0.0
    for word in range(words):
        weight += t.rarities[word]
    q.word_weight = weight

    width = meanings.shape[1]
    ends = (len(step.meanings) - width) // 2
    if t.sums_meaning:
        _sum_pieces(step.meanings[:width], tokens, t.piece_vectors, t.piece_weights, True)
    _sum_pieces(step.meanings[width : width + ends], tokens[:_OPENING], t.piece_vectors, t.piece_weights, False)
    _sum_pieces(step.meanings[width + ends :], tokens[-_CLOSING:], t.piece_vectors, t.piece_weights, False)
    copy(meanings[q.slot], 0, step.meanings, width)

    describe_message(t.facts[0], rows, tokens, records(contacts, CONTACT))
    for at in range(len(t.columns)):
        step.facts[at] = t.fact_values[t.columns[at]]
    for edge, rank in enumerate((int(len(rows) > 1), latest_by(rows, q.author), latest_by(rows, q.target))):
        step.edges[edge] = rows[rank].slot if rank else -1

    clear(step.logits)
    for rank in range(len(step.slots)):
        slot, thread, author, possible = 0, rank, rank, False
        if rank < len(rows):
            c, thread, author = rows[rank], 0, 0
            slot, possible = c.slot, c.time <= q.time + FUTURE
            while rows[thread].thread != c.thread:
                thread += 1
            while rows[author].author != c.author:
                author += 1
        step.slots[rank], step.threads[rank], step.authors[rank], step.possible[rank] = slot, thread, author, possible
    return words


@kernel
def gather(values: Array, columns: Array, features: Array) -> None:
    """For a network that reads only some of the pair features. A column of -1 is one that no kernel computes."""
    for rank in range(len(features)):
        for at in range(len(columns)):
            features[rank, at] = values[rank, columns[at]]
