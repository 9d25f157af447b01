"""From the network's logits to a parent, a thread and a confidence."""

import math
from typing import NamedTuple

import numpy as np
from numba.extending import register_jitable

from ..backends.compiler import jitable, kernel
from ..backends.simd import clear
from ..state.window import Array, Step

FREE, WITHIN, FIXED = range(3)
"""The model may choose any parent, or one within a given thread, or the parent is given."""
_WORTH_NAMING = 0.001


class Rule(NamedTuple):
    """A checkpoint's `decoding`."""

    by_thread: bool
    self_factor: float
    theta: float
    delta: float
    slope: float
    intercept: float


Alternatives = tuple[tuple[int, float], ...]
"""The slots of the three likeliest other candidates, or -1, with their probabilities, or 0 if not worth naming."""


@jitable
def log_odds(probability: float) -> float:
    probability = 1e-4 if probability < 1e-4 else 1 - 1e-4 if probability > 1 - 1e-4 else probability
    return math.log(probability / (1 - probability))


@register_jitable(fastmath=False)  # which would multiply by an inexact 1e-4
def rounded(probability: float) -> float:
    """To four places. NaN stays NaN."""
    return (probability * 10_000 + 0.5) // 1 / 10_000


@jitable
def _best(probabilities: Array, masses: Array, threads: Array, count: int, rule: Rule) -> tuple[int, bool]:
    """The parent's rank, and whether a self-link led it and passed θ, but not δ."""
    by_thread, self_factor, theta, delta, _, _ = rule
    own = probabilities[0] * self_factor
    best_thread, most = 0, own
    for thread in range(1, count):
        if masses[thread] > most:
            best_thread, most = thread, masses[thread]
    best, most = 0, 0.0
    for rank in range(1, count):
        if (threads[rank] == best_thread or not by_thread) and probabilities[rank] > most:
            best, most = rank, probabilities[rank]
    # Pappadopulo et al. 3.3, and with δ = 0 Yu and Joty 3.3. Where δ gives two links, the other message is the parent.
    leads = not by_thread and own >= theta and own >= most
    return (0, False) if leads and own - most >= delta else (best, leads)


@jitable
def _take_best(rows: Array, probabilities: Array) -> tuple[int, float]:
    best, most = 0, 0.0
    for rank in range(len(probabilities)):
        if probabilities[rank] > most:
            best, most = rank, probabilities[rank]
    probabilities[best] = 0
    return rows[best].slot if most else -1, rounded(most) if most >= _WORTH_NAMING else 0.0


@kernel
def choose(
    rows: Array, step: Step, rule: Rule, freedom: int, member: int, given: int, work: Array
) -> tuple[int, float, Alternatives, bool, bool]:
    """Chooses the parent of `rows[0]`, as far as that is not given, and links it.

    `member` and `given` are the slots of a message of its given thread and of its given parent, or -1. Gives the
    chosen parent's slot or -1, the confidence, the alternatives, whether the message is also predicted to start a
    thread, and whether a candidate is stamped too late.
    """
    q, count, probabilities, masses = rows[0], min(len(rows), len(step.slots)), work[0], work[1]
    parent = latest = chosen = 0
    mass, also_starts, out_of_order = 0.0, False, False
    for rank in range(1, len(rows) if member >= 0 else 0):
        parent = rank if rows[rank].slot == given else parent
        if rows[rank].slot == member:
            latest = 1
            while rows[latest].thread != rows[rank].thread:
                latest += 1

    clear(work)
    if freedom != FIXED:
        most, total, inside = -math.inf, 0.0, False
        for rank in range(count - 1, -1, -1):
            out_of_order |= not step.possible[rank]
            if step.possible[rank] and (freedom == FREE or (step.threads[rank] == latest if rank else not inside)):
                probabilities[rank], inside = 1, True
                most = step.logits[rank] if step.logits[rank] > most else most
        for rank in range(count):
            if probabilities[rank]:
                probabilities[rank] = math.exp(np.float32(step.logits[rank] - most))
                total += probabilities[rank]
        for rank in range(count):
            probabilities[rank] /= total
            masses[step.threads[rank]] += probabilities[rank]
        chosen, also_starts = _best(probabilities, masses, step.threads, count, rule)
        mass = masses[step.threads[chosen]]
        if chosen:
            parent, latest = chosen, step.threads[chosen]

    last = rows[latest]
    if parent:
        q.parent, q.parent_author = rows[parent].position, rows[parent].author
    if latest:
        q.thread, q.thread_size, q.thread_start = last.thread, last.thread_size + 1, last.thread_start
        gap = math.log1p(abs(q.time - last.time))
        q.thread_pace = last.thread_pace + (gap - last.thread_pace) / min(q.thread_size, 5)
    else:
        q.thread, q.thread_size, q.thread_start, q.thread_pace = q.position, 1, q.time, q.pace
    step.edges[3] = last.slot if 0 < latest < count else -1
    confidence = rounded(1 / (1 + math.exp(-rule.slope * log_odds(mass) - rule.intercept)))
    probabilities[chosen] = 0
    others = _take_best(rows, probabilities), _take_best(rows, probabilities), _take_best(rows, probabilities)
    return rows[chosen].slot if chosen else -1, confidence, others, also_starts, out_of_order
