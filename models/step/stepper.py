"""One step, for one message from each of some channels: `observe`, the network's scores, and `commit`."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..config import Config
from ..links import Placement
from ..network.wiring import Weights
from ..papers import features as paper_features
from ..state.channel import Allocator, ChannelState
from ..state.pool import (
    CHOICE,
    FIXED,
    FREE,
    PLAN,
    RANKED,
    ROW,
    TIE,
    TOKEN,
    WITHIN,
    Array,
    Readings,
    Step,
    Tables,
    Wording,
    pack_plan,
    pack_wording,
    unpack_choices,
)
from ..text.reader import Utterance
from ..text.tokens import BUCKETS
from ..text.vectors import WordVectors
from . import kernels
from .features import FACTS, MESSAGE_GROUPS, PAIR, PAIR_GROUPS, select

_PIECE_SCALE = 1 / 128
"""Makes a word piece's vector of about unit length."""
_BUFFERS_KEPT = 64
_UNPLACED = FREE, -1, -1


class Turn(NamedTuple):
    """A message whose step has come."""

    state: ChannelState
    utterance: Utterance
    placement: Placement
    scored: bool
    """False spares the pair features and the scores, where its parent is given."""


class StepResult(NamedTuple):
    parent_id: str | None
    thread_id: str
    thread_probability: float
    own_probability: float
    ranked: list[tuple[str | None, str, float]]
    """The likeliest parents, with their threads and probabilities. `None` is the message itself."""
    out_of_order: bool


class Stepper:
    def __init__(self, config: Config, vector_size: int, topics: Array) -> None:
        self.config, self.allocator = config, Allocator(config, vector_size)
        facts, pairs = select(config.message_features, MESSAGE_GROUPS), select(config.pair_features, PAIR_GROUPS)
        self._sizes = len(facts), len(pairs)
        self._reads_all = tuple(pairs) == PAIR.names
        self._slow = [(at, slow) for at, name in enumerate(pairs) if (slow := paper_features.BY_NAME.get(name))]
        vectors, weights = np.array(topics, np.float32), np.ones(len(topics), np.float32)
        if config.word_pieces:
            pieces = WordVectors.load()
            vectors, weights = pieces.table[:, : config.word_pieces] * np.float32(_PIECE_SCALE), pieces.weights
        rule = config.decoding
        self._tables = Tables(
            window=config.reach.window,
            decoding=(rule.rule == "thread", float(rule.self_factor), float(rule.theta), float(rule.delta)),
            piece_vectors=vectors,
            piece_weights=weights,
            sums_meaning=not config.encoder,
            message_columns=_columns(facts, FACTS),
            pair_columns=_columns([] if self._reads_all else pairs, PAIR),
            places=np.zeros(BUCKETS, np.uint8),
        )
        self._buffers = self._new_step(_BUFFERS_KEPT)
        self.all_compiled = not (self._slow or config.reach.keep_words or config.encoder)
        """Whether kernels alone fill in a step."""
        self._views: dict[int, Step] = {}

    def _new_step(self, size: int) -> Step:
        config, each = self.config, (size, self.config.reach.candidates)
        pairs = np.zeros(each, PAIR)
        shape = (*each, self._sizes[1])
        return Step(
            channels=np.zeros(size, np.int64),
            scored=np.zeros(size, bool),
            given=np.zeros((size, 3), np.int64),
            tokens=np.zeros((size, config.reach.tokens), np.int64),
            facts=np.zeros((size, self._sizes[0]), np.float32),
            meanings=np.zeros((size, config.text_size), np.float32),
            edges=np.zeros((size, 3), np.int64),
            slots=np.zeros(each, np.int64),
            pairs=pairs,
            features=pairs.view(np.float32).reshape(shape) if self._reads_all else np.zeros(shape, np.float32),
            possible=np.zeros(each, bool),
            threads=np.zeros(each, np.int64),
            authors=np.zeros(each, np.int64),
            before=np.zeros(size, np.int64),
        )

    def buffers(self, size: int, shared: bool = True) -> Step:
        """`shared` ones are the same memory each time, and so stay in the cache."""
        if not shared or size > _BUFFERS_KEPT:
            return self._new_step(size)
        if size not in self._views:
            self._views[size] = Step(*(array[:size] for array in self._buffers))
        return self._views[size]

    def observe(self, step: Step, turns: Sequence[Turn], rank: int = -1) -> None:
        """Puts the messages in their windows, and fills in the step. With a `rank`, the message is there already."""
        kernels.observe(self.allocator.pool, step, self._tables, _readings(turns, rank))
        if self.config.reach.keep_words:
            for turn, slot in zip(turns, step.slots[:, 0].tolist(), strict=True):
                turn.state.spellings[slot] = turn.utterance.spelling
        if self._slow and step.scored.any():
            self._add_paper_features(step, [turn.state for turn in turns])

    def commit(self, step: Step, turns: Sequence[Turn], logits: Array) -> list[StepResult]:
        """Chooses each message's parent, as far as its placement leaves that open, and links it."""
        choices = np.zeros(len(turns), CHOICE)
        kernels.commit(self.allocator.pool, step, self._tables, logits, choices)
        return self._settle(turns, choices)

    def step_each(
        self, weights: Weights, turns: Sequence[Turn], shortlists: Array = kernels.NO_SHORTLISTS
    ) -> list[StepResult]:
        """Whole steps in one call. A channel may have several, if only its first is placed in a thread."""
        choices = np.zeros(len(turns), CHOICE)
        pool, step = self.allocator.pool, self.buffers(1)
        check_finite(kernels.step_each(weights, pool, step, self._tables, _readings(turns), choices, shortlists))
        return self._settle(turns, choices)

    def _settle(self, turns: Sequence[Turn], choices: Array) -> list[StepResult]:
        """Gives the new messages' slots their ids, and turns the chosen slots into ids."""
        decisions = []
        for (state, utterance, placement, _), choice in zip(turns, unpack_choices(choices.data), strict=True):
            own, parent, mass, own_probability, out_of_order = choice[:5]
            check_finite(not math.isnan(mass))
            ids, threads = state.ids, state.thread_ids
            ids[own] = threads[own] = utterance.id
            ranked = [
                (ids[slot] if slot != own else None, threads[slot], probability)
                for slot, probability in zip(choice[5 : 5 + RANKED], choice[5 + RANKED :], strict=True)
                if probability
            ]
            parent_id = ids[parent] if parent >= 0 else placement.parent_id
            threads[own] = threads[parent] if parent >= 0 else placement.thread_id or utterance.id
            state.changed.add(own)
            if utterance.misdated:
                state.changed.update(slot for slot, known in enumerate(ids) if known)
            decisions.append(StepResult(parent_id, threads[own], mass, own_probability, ranked, out_of_order))
        return decisions

    def revisit(self, step: Step, state: ChannelState, utterance: Utterance, wording: Wording) -> None:
        """Fills in the step for an edited message of the window, as if it were the newest."""
        rows = self.allocator.pool.rows[state.place]
        rank = rows["slot"].tolist().index(state.ids.index(utterance.id))
        rows.view(np.uint8).reshape(len(rows), -1)[rank, : pack_wording.size] = bytearray(pack_wording.pack(*wording))
        self.observe(step, [Turn(state, utterance, Placement(), False)], rank)
        state.changed.add(int(step.slots[0, 0]))
        threads = rows["thread"][rank:].tolist()
        step.before[0] = rows["slot"][rank + threads.index(threads[0], 1)] if threads[0] in threads[1:] else len(rows)

    def _add_paper_features(self, step: Step, states: Sequence[ChannelState]) -> None:
        rows = self.allocator.pool.rows[:, : step.slots.shape[1]].take(step.channels, axis=0)
        filled = zip(states, step.slots.tolist(), rows["position"][:, 0].tolist(), strict=True)
        spellings = [[state.spellings[slot] for slot in slots[:count]] for state, slots, count in filled]
        view = paper_features.View(rows, step.pairs, spellings)
        for at, feature in self._slow:
            step.features[:, :, at] = feature(view)


def check_finite(finite: bool) -> None:
    if not finite:
        raise FloatingPointError("the network gave a value that is not finite")


def _columns(names: Sequence[str], table: np.dtype[np.void]) -> Array:
    known = {name: at for at, name in enumerate(table.names or ())}
    return np.array([known.get(name, -1) for name in names], np.int64)


def _join(parts: Sequence[bytes], dtype: np.dtype[np.void]) -> Array:
    return np.frombuffer(bytearray().join(parts), dtype)


def _readings(turns: Sequence[Turn], rank: int = -1) -> Readings:
    plans = []
    for state, utterance, placement, scored in turns:
        given = _UNPLACED if placement.thread_id is None else _slots_of(state, placement)
        counts = len(utterance.tokens) // TOKEN.itemsize, len(utterance.ties) // TIE.itemsize
        plans.append(pack_plan(state.place, *counts, scored, *given, rank))
    _, rows, tokens, ties, *_ = zip(*[turn.utterance for turn in turns], strict=True)
    return Readings(_join(plans, PLAN), _join(rows, ROW), _join(tokens, TOKEN), _join(ties, TIE))


def _slots_of(state: ChannelState, placement: Placement) -> tuple[int, int, int]:
    member = state.thread_ids.index(placement.thread_id) if placement.thread_id in state.thread_ids else -1
    parent = state.ids.index(placement.parent_id) if placement.parent_id in state.ids else -1
    return FIXED if placement.fixed else WITHIN, member, parent
