"""The compiled parts of a step, in order: `observe`, `score_each`, `commit`, `update_each`. Training runs them too."""

import math

import numpy as np

from ..backends.compiler import borrowed, jitable, kernel
from ..network import wiring as network
from ..network.ops import linear, part
from ..state.pool import FIXED, RANKED, WITHIN, WORDS, Array, Pool, Readings, Step, Tables
from .features import FACTS, Record, describe_message, describe_pairs, latest_by

FUTURE = 3600
"""A message stamped more than this many seconds after another cannot be its parent."""
_OPENING, _CLOSING = 3, 2
"""Tokens at each end of a message whose word pieces the network also reads apart."""
NO_SHORTLISTS = np.zeros((0, 1, 1), np.float32)


@jitable
def _filled(rows: Array) -> Array:
    return rows[: min(rows[0].position, len(rows))]


@jitable
def _push(rows: Array, new: Record, window: int) -> None:
    """Beyond the window, the oldest message goes that is not its author's latest: that holds their DAG-LSTM state."""
    leaving = slot = new.position - 1
    if leaving >= len(rows):
        leaving = len(rows) - 1
        for rank in range(len(rows) - 1, window - 1, -1):
            if rows[0].author == rows[rank].author or latest_by(rows, rows[rank].author) < rank:
                leaving = rank
                break
        slot = rows[leaving].slot
    for rank in range(leaving, 0, -1):
        rows[rank] = rows[rank - 1]
    rows[0] = new
    rows[0].slot, rows[0].thread = slot, -1
    for rank in range(1, min(1 + new.misdated, len(rows))):
        row, time = rows[rank], new.time - new.pause
        row.time, row.pause, row.thread_pace = time, 0.0, new.pace
        if row.thread >= new.position - new.misdated:
            row.thread_start = time


@jitable
def _sum_pieces(total: Array, tokens: Array, tables: Tables, weighted: bool) -> None:
    """Of about unit length, and shorter where there is little to sum."""
    total[:] = 0
    for token in tokens:
        for piece in token.pieces:
            if piece:
                vector, weight = tables.piece_vectors[piece], tables.piece_weights[piece] if weighted else np.float32(1)
                for at in range(len(total)):
                    total[at] += weight * vector[at]
    squares = np.float32(0)
    for at in range(len(total)):
        squares += total[at] * total[at]
    for at in range(len(total)):
        total[at] /= np.sqrt(squares) + np.float32(0.1)


@jitable
def _keep_words(buckets: Array, tokens: Array) -> Array:
    """Keeps the distinct words that count towards overlap, and gives their rarities."""
    buckets[:] = 0
    rarities, count = np.zeros(WORDS), 0
    for token in tokens:
        if token.bucket and count < WORDS:
            word = 0
            while word < count and buckets[word] != token.bucket:
                word += 1
            buckets[word], rarities[word], count = token.bucket, token.rarity, max(count, word + 1)
    return rarities[:count]


@jitable
def _read(pool: Pool, step: Step, tables: Tables, index: int, rows: Array, tokens: Array, ties: Array) -> Array:
    """What the network takes of the message `rows[0]` on its own. Gives the rarities of its words."""
    channel, q, width = step.channels[index], rows[0], pool.meanings.shape[2]
    rarities = _keep_words(pool.buckets[channel, q.slot], tokens)
    q.word_weight = rarities.sum()
    for at in range(step.tokens.shape[1]):
        step.tokens[index, at] = tokens[at].number if at < len(tokens) else 0
    meanings, ends = step.meanings[index], (step.meanings.shape[1] - width) // 2
    if tables.sums_meaning:
        _sum_pieces(meanings[:width], tokens, tables, True)
    _sum_pieces(meanings[width : width + ends], tokens[:_OPENING], tables, False)
    _sum_pieces(meanings[width + ends :], tokens[max(len(tokens) - _CLOSING, 0) :], tables, False)
    for at in range(width):
        pool.meanings[channel, q.slot, at] = meanings[at]

    facts = np.zeros(1, FACTS)
    describe_message(facts[0], rows, tokens, ties)
    values = facts.view(np.float32)
    for at, column in enumerate(tables.message_columns):
        step.facts[index, at] = values[column]
    for edge, rank in enumerate((min(1, len(rows) - 1), latest_by(rows, q.author), latest_by(rows, q.target))):
        step.edges[index, edge] = rows[rank].slot if rank else pool.rows.shape[1]
    return rarities


@jitable
def _list_candidates(step: Step, index: int, rows: Array) -> None:
    threads, authors = np.empty(len(rows), np.int64), np.empty(len(rows), np.int64)
    for rank in range(len(rows)):
        threads[rank], authors[rank] = rows[rank].thread, rows[rank].author
        thread = author = 0
        while threads[thread] != threads[rank]:
            thread += 1
        while authors[author] != authors[rank]:
            author += 1
        step.slots[index, rank], step.threads[index, rank], step.authors[index, rank] = rows[rank].slot, thread, author
        step.possible[index, rank] = rows[rank].time <= rows[0].time + FUTURE
    for rank in range(len(rows), step.slots.shape[1]):
        step.slots[index, rank], step.threads[index, rank], step.authors[index, rank] = 0, rank, rank
        step.possible[index, rank] = False


@jitable
def _compare(pool: Pool, step: Step, tables: Tables, index: int, rows: Array, rarities: Array, ties: Array) -> None:
    channel, pairs, threads, authors = step.channels[index], step.pairs[index], step.threads[index], step.authors[index]
    values = pairs.view(np.float32)
    for at in range(len(values)):
        values[at] = 0
    buckets, meanings = pool.buckets[channel], pool.meanings[channel]
    describe_pairs(pairs, rows, buckets, meanings, rarities, ties, threads, authors, tables.places)
    for rank in range(len(pairs) if len(tables.pair_columns) else 0):
        for at, column in enumerate(tables.pair_columns):
            step.features[index, rank, at] = values[rank * (len(values) // len(pairs)) + max(column, 0)]


@kernel
def observe(pool: Pool, step: Step, tables: Tables, read: Readings) -> None:
    """Puts each new row at the head of its channel's window, and fills in the step."""
    pool, step, tables, read = borrowed((pool, step, tables, read))
    tokens, ties = read.tokens, read.ties
    for index in range(len(read.plans)):
        plan, given = read.plans[index], step.given[index]
        step.channels[index], step.scored[index], rows = plan.channel, plan.scored, pool.rows[plan.channel]
        given[0], given[1], given[2] = plan.freedom, 0, 0
        for row in _filled(rows) if plan.member >= 0 else rows[:0]:
            given[1] = row.thread if row.slot == plan.member else given[1]
            given[2] = row.position if row.slot == plan.parent else given[2]
        if plan.rank < 0:
            _push(rows, read.rows[index], tables.window)
        rows = _filled(rows)[max(plan.rank, 0) :]
        rarities = _read(pool, step, tables, index, rows, tokens[: plan.tokens], ties[: plan.ties])
        rows = rows[: step.slots.shape[1]]
        _list_candidates(step, index, rows)
        if plan.scored:
            _compare(pool, step, tables, index, rows, rarities, ties[: plan.ties])
        tokens, ties = tokens[plan.tokens :], ties[plan.ties :]


@jitable
def _gather(vectors: Array, slots: Array, start: int, width: int) -> Array:
    gathered = np.empty((len(slots), width), np.float32)
    for row, slot in enumerate(slots):
        source = vectors[slot][start:]
        for at in range(width):
            gathered[row, at] = source[at]
    return gathered


@jitable
def put(target: Array, values: Array) -> None:
    for at in range(len(target)):
        target[at] = values[0, at]


@jitable
def _keep_shortlist(kept: Array, step: Step, index: int, best: Array, scores: Array, compared: Array) -> None:
    for row, rank in enumerate(best):
        kept[row, 0], kept[row, 1], kept[row, 2] = rank + 1, step.threads[index, rank], step.authors[index, rank]
        kept[row, 3] = scores[rank]
        put(kept[row, 4:], compared[row:])


@kernel
def score_each(
    w: network.Weights,
    member: int,
    vectors: Array,
    step: Step,
    logits: Array,
    encoded: Array,
    states: Array,
    shortlists: Array,
) -> None:
    """Adds a member's share to `logits`, and keeps what `update_each` needs. Each message is computed on its own.

    `shortlists` is empty but for a reviewer. It gets each option's rank from 1, thread, author, logit and state.
    """
    w, vectors, step = borrowed((w, vectors, step))
    key_size, size = w.as_candidate.shape[1], states.shape[2]
    for index in range(len(logits)):
        kept = vectors[step.channels[index]].reshape(vectors.shape[1], -1)
        start, one = member * vectors.shape[3], slice(index, index + 1)
        message = network.encode(w, step.tokens[index], step.facts[one], step.meanings[one])
        children = _gather(kept, step.edges[index], start + key_size, size)
        own = linear(message, w.from_input, w.from_input_bias)
        state = network.advance_dag(w.from_children, own, children, step.edges[index] < len(kept) - 1)
        put(encoded[index, member], message)
        put(states[index, member], state)
        if step.scored[index]:
            context, keys = part(state, 0, size // 2), _gather(kept, step.slots[index], start, key_size)
            put(keys[0], network.key_of(w, message, context, np.zeros((1, len(w.gru_state)), np.float32)))
            features, possible = step.features[index], step.possible[index]
            scores, _, best, compared = network.score(
                w, message, context, keys, features, possible, step.threads[index], step.authors[index]
            )
            for rank in range(len(scores)):
                logits[index, rank] += scores[rank] / vectors.shape[2]
            if len(shortlists):
                _keep_shortlist(shortlists[index], step, index, best, scores, compared)


@kernel
def update_each(w: network.Weights, member: int, vectors: Array, step: Step, encoded: Array, states: Array) -> bool:
    """Writes each message's vector. False if one is not finite."""
    w, vectors, step = borrowed((w, vectors, step))
    total, size = 0.0, len(w.gru_state)
    for index in range(len(encoded)):
        kept, one = vectors[step.channels[index]], slice(member, member + 1)
        before = part(kept[step.before[index]][one], kept.shape[2] - size, size)
        vector = network.update(w, encoded[index][one], states[index][one], before)
        put(kept[step.slots[index, 0], member], vector)
        total += vector.sum()
    return math.isfinite(total)


@jitable
def _probabilities(logits: Array, allowed: Array) -> Array:
    most, probabilities = -math.inf, np.zeros(len(allowed))
    for rank in range(len(allowed)):
        most = max(most, logits[rank]) if allowed[rank] else most
    for rank in range(len(allowed)):
        if allowed[rank]:
            probabilities[rank] = np.exp(np.float32(logits[rank] - most))
    return probabilities / probabilities.sum()  # type: ignore[no-any-return]


@jitable
def _choose(probabilities: Array, masses: Array, threads: Array, decoding: tuple[bool, float, float, float]) -> int:
    by_thread, self_factor, theta, delta = decoding
    best_thread, own = 0, probabilities[0] * self_factor
    for thread in range(1, len(masses)):
        if masses[thread] > (masses[best_thread] if best_thread else own):
            best_thread = thread
    best = 0
    for rank in range(1, len(probabilities)):
        if (threads[rank] == best_thread or not by_thread) and probabilities[rank] > (
            probabilities[best] if best else 0
        ):
            best = rank
    # Pappadopulo et al. 3.3, and with δ = 0 Yu and Joty 3.3. Where δ gives two links, the other message is the parent.
    return 0 if not by_thread and own >= theta and own - probabilities[best] >= delta else best


@jitable
def _link(rows: Array, parent: int, latest: int) -> None:
    """Puts the newest message in a thread. `parent` and `latest` are ranks, and 0 for none."""
    q, last = rows[0], rows[latest]
    if parent:
        q.parent, q.parent_author = rows[parent].position, rows[parent].author
    if latest:
        q.thread, q.thread_size, q.thread_start = last.thread, last.thread_size + 1, last.thread_start
        gap = math.log1p(abs(q.time - last.time))
        q.thread_pace = last.thread_pace + (gap - last.thread_pace) / min(q.thread_size, 5)
    else:
        q.thread, q.thread_size, q.thread_start, q.thread_pace = q.position, 1, q.time, q.pace


@kernel
def commit(pool: Pool, step: Step, tables: Tables, logits: Array, choices: Array) -> None:
    """Chooses each message's parent, as far as that is not given, and links it."""
    for index in range(len(choices)):
        rows, choice = _filled(pool.rows[step.channels[index]]), choices[index]
        freedom, thread, position = step.given[index]
        size, parent, latest = min(len(rows), logits.shape[1]), 0, 0
        for rank in range(len(rows) - 1 if thread else 0, 0, -1):
            parent = rank if rows[rank].position == position else parent
            latest = rank if rows[rank].thread == thread else latest

        choice.slot, choice.parent = rows[0].slot, -1
        if freedom != FIXED:
            threads, allowed = step.threads[index], step.possible[index, :size].copy()
            choice.out_of_order = not allowed.all()
            if freedom == WITHIN:
                for rank in range(size):
                    allowed[rank] = allowed[rank] and rank > 0 and threads[rank] == latest
                allowed[0] = not allowed.any()
            probabilities, masses = _probabilities(logits[index], allowed), np.zeros(size)
            for rank in range(size):
                masses[threads[rank]] += probabilities[rank]
            chosen = _choose(probabilities, masses, threads, tables.decoding)
            if chosen:
                parent, latest, choice.parent = chosen, threads[chosen], rows[chosen].slot
            choice.thread_probability, choice.own_probability = masses[threads[chosen]], probabilities[0]
            for place in range(RANKED):
                rank = int(probabilities.argmax())
                choice.slots[place], choice.probabilities[place] = rows[rank].slot, probabilities[rank]
                probabilities[rank] = 0
        _link(rows, parent, latest)
        step.before[index] = rows[latest].slot if 0 < latest < size else len(pool.rows[0])


@kernel
def step_each(
    w: network.Weights, pool: Pool, step: Step, tables: Tables, read: Readings, choices: Array, shortlists: Array
) -> bool:
    """A whole step for one message after another, with no return to Python. The network is its only member.

    In `shortlists`, the options' ranks give way to their positions in the channel.
    """
    w, pool, step, tables, read = borrowed((w, pool, step, tables, read))
    encoded = np.empty((1, 1, len(w.from_input)), np.float32)
    states = np.empty((1, 1, len(w.from_input_bias) // 2), np.float32)
    tokens, ties, member, finite = read.tokens, read.ties, pool.vectors.shape[2] - 1, True
    for index in range(len(choices)):
        one, logits = slice(index, index + 1), np.zeros(step.slots.shape, np.float32)
        observe(pool, step, tables, Readings(read.plans[one], read.rows[one], tokens, ties))
        score_each(w, member, pool.vectors, step, logits, encoded, states, shortlists[one])
        for option in shortlists[one].reshape(-1, shortlists.shape[2]):
            option[0] = pool.rows[step.channels[0], int(option[0]) - 1].position if option[0] else 0
        commit(pool, step, tables, logits, choices[one])
        finite &= update_each(w, member, pool.vectors, step, encoded, states)
        tokens, ties = tokens[read.plans[index].tokens :], ties[read.plans[index].ties :]
    return finite
