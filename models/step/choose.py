"""From the network's logits to a parent, a thread and a confidence."""

import math

import numpy as np

from ..backends.compiler import jitable, kernel
from ..backends.simd import clear
from ..config import Decoding
from ..state.window import Array, Step

FREE, WITHIN, FIXED = range(3)
"""The model may choose any parent, or one within a given thread, or the parent is given."""
Rule = tuple[bool, float, float, float]
"""Whether by thread, and then `self_factor`, `theta` and `delta`."""


@jitable
def _best(probabilities: Array, masses: Array, threads: Array, count: int, rule: Rule) -> tuple[int, bool]:
    """The parent's rank, and whether a self-link led it and passed θ, but not δ."""
    by_thread, self_factor, theta, delta = rule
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


@kernel
def choose(
    rows: Array, step: Step, rule: Rule, freedom: int, member: int, given: int, work: Array, ranked: Array
) -> tuple[int, float, bool, bool]:
    """Chooses the parent of `rows[0]`, as far as that is not given, and links it.

    `member` and `given` are the slots of a message of its given thread and of its given parent, or -1. `ranked` gets
    the slots of the likeliest candidates, and their probabilities. Gives the chosen parent's slot or -1, its thread's
    probability, whether the message is also predicted to start a thread, and whether a candidate came too late.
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
    clear(ranked)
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
        for place in range(len(ranked)):
            best = 0
            for rank in range(count):
                best = rank if probabilities[rank] > probabilities[best] else best
            ranked[place, 0], ranked[place, 1], probabilities[best] = rows[best].slot, probabilities[best], 0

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
    return rows[chosen].slot if chosen else -1, mass, also_starts, out_of_order


def log_odds(probability: float) -> float:
    probability = min(max(probability, 1e-4), 1 - 1e-4)
    return math.log(probability / (1 - probability))


def calibrate(thread_probability: float, decoding: Decoding) -> float:
    slope, intercept = decoding.calibration
    return rounded(1 / (1 + math.exp(-slope * log_odds(thread_probability) - intercept)))


def rounded(probability: float) -> float:
    """To four places. `round` goes through decimal digits, and takes five times as long."""
    return int(probability * 10_000 + 0.5) / 10_000
