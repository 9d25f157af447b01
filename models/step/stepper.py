"""A message's way through the model: text, observe, features, score, choose, commit."""

import math
from collections.abc import Mapping, Sequence
from itertools import zip_longest

import numpy as np

from ...schema import Notice, StoredMessage
from ..config import Config
from ..interface import Decision, Job
from ..links import Links
from ..papers import features as paper_features
from ..state.channel import ChannelState
from ..state.window import ROW, Array, Step
from ..text.reader import UNREAD, Reader
from ..text.sentences import Encoder
from .batch import Backend, Batch, Task, check_finite
from .choose import FIXED, FREE, WITHIN, Rule, choose
from .features import FACTS, MESSAGE_GROUPS, PAIR, PAIR_GROUPS, Scratch, describe_pairs, select
from .observe import Tables, gather, observe, push

_OUT_OF_ORDER = Notice(
    code="out_of_order", detail="earlier messages are stamped over an hour later, and were passed over"
)


class Stepper:
    """It has one set of buffers, so one thread may use it at a time."""

    def __init__(self, config: Config, weights: Mapping[str, Array], label: str) -> None:
        self.config, self.reader, self._label = config, Reader(config, weights["topics"]), label
        facts, pairs = select(config.message_features, MESSAGE_GROUPS), select(config.pair_features, PAIR_GROUPS)
        record, rule, candidates = np.zeros(1, FACTS), config.decoding, config.reach.candidates
        self._batch, self._scratch = Batch(config, 1), Scratch.of(candidates, config.meaning_size)
        vectors, piece_weights = self.reader.pieces.first_dimensions(config.word_pieces)
        self._tables = Tables(
            piece_vectors=vectors,
            piece_weights=piece_weights,
            sums_meaning=not config.encoder,
            columns=_columns(facts, FACTS),
            facts=record,
            fact_values=record.view(np.float32),
            rarities=self._scratch.rarities,
        )
        self._pair_columns = None if tuple(pairs) == PAIR.names else _columns(pairs, PAIR)
        self._paper_features = [(at, own) for at, name in enumerate(pairs) if (own := paper_features.BY_NAME.get(name))]
        self._rule = Rule(
            rule.rule == "thread", *map(float, (rule.self_factor, rule.theta, rule.delta, *rule.calibration))
        )
        self._work = np.zeros((2, candidates))

    def read(self, jobs: Sequence[Job[ChannelState]], encoder: Encoder | None) -> list[list[Task]]:
        """What a text says depends on no decision, so all are read first, and the encoder gets them in one call."""
        read = self.reader.read
        channels = [
            [Task(job.state, job.links, each, read(each, job.state.people, job.state.clock)) for each in job.messages]
            for job in jobs
        ]
        if encoder and (spoken := [task for tasks in channels for task in tasks if task.utterance is not UNREAD]):
            for task, meaning in zip(spoken, encoder([task.utterance.sentence for task in spoken]), strict=True):
                task.meaning = meaning
        return channels

    def run(self, backend: Backend, channels: Sequence[Sequence[Task]]) -> None:
        """Decides each channel's tasks in order, with as many channels side by side as the backend likes."""
        if len(self._batch.steps) < (width := min(backend.width, len(channels))):
            self._batch = Batch(self.config, min(backend.width, 2 * width))
        for start in range(0, len(channels), backend.width):
            for tasks in zip_longest(*channels[start : start + backend.width]):
                if spoken := [task for task in tasks if task and not self._placed_by_rule(task)]:
                    self._step(backend, self._batch, spoken)

    def _placed_by_rule(self, task: Task) -> bool:
        if unread := task.utterance is UNREAD:
            task.decision = Decision(task.links.by_rule(task.message, str(task.message.id), self._label))
        return unread

    def _step(self, backend: Backend, batch: Batch, tasks: Sequence[Task]) -> None:
        """One message from each of some channels."""
        for at, task in enumerate(tasks):
            state, utterance = task.state, task.utterance
            task.placement = task.links.place(task.message, utterance.id)
            task.scored = backend.scores_all or not task.placement.fixed
            task.slot = push(state.window.rows, utterance.row, self.config.reach.window)
            self._observe(batch, at, task, state.admit(task.slot, utterance))
        if self._paper_features and any(task.scored for task in tasks):
            self._add_paper_features(batch, tasks)
        backend.score(batch, tasks)
        for at, task in enumerate(tasks):
            task.decision = self._choose(batch.steps[at], task)
        backend.update(batch, tasks)
        for task in tasks:
            task.state.mark_changed(task.slot)

    def _observe(self, batch: Batch, at: int, task: Task, rows: Array) -> None:
        """Fills in the step for `rows[0]`."""
        step, (_, buckets, meanings, _), utterance = batch.steps[at], task.state.window, task.utterance
        if task.meaning is not None:
            step.meanings[: len(task.meaning)] = task.meaning
        words = observe(rows, buckets, meanings, utterance.tokens, utterance.contacts, step, self._tables)
        if task.scored:
            pairs, values = batch.pair_values[at]
            task.count = describe_pairs(
                pairs, rows, buckets, meanings, words, utterance.contacts, step.threads, step.authors, self._scratch
            )
            if self._pair_columns is not None:
                gather(values, self._pair_columns, step.features)

    def _add_paper_features(self, batch: Batch, tasks: Sequence[Task]) -> None:
        step = batch.first(len(tasks))
        rows = np.stack([task.state.window.rows[: step.slots.shape[1]].view(f"V{ROW.itemsize}") for task in tasks])
        filled = zip(tasks, step.slots.tolist(), strict=True)
        spellings = [[task.state.spellings[slot] for slot in slots[: len(task.state.rows)]] for task, slots in filled]
        view = paper_features.View(rows.view(ROW), batch.pairs[: len(tasks)], spellings)
        for at, feature in self._paper_features:
            step.features[:, :, at] = feature(view)

    def _choose(self, step: Step, task: Task) -> Decision:
        """Chooses the parent, as far as the placement leaves that open, and commits the message to its thread."""
        state, placement, own, own_id = task.state, task.placement, task.slot, task.utterance.id
        ids, threads, free = state.ids, state.thread_ids, placement.thread_id is None
        given = (FREE, -1, -1) if free else (FIXED if placement.fixed else WITHIN, *state.slots_of(placement))
        parent, confidence, others, also_starts, late = choose(state.rows, step, self._rule, *given, self._work)
        check_finite(not math.isnan(confidence))
        parent_id = ids[parent] if parent >= 0 else placement.parent_id
        thread_id = threads[parent] if parent >= 0 else placement.thread_id or own_id
        fields = {
            "parent_id": parent_id,
            "thread_id": thread_id,
            "confidence": confidence if free else 1.0,
            "alternatives": [
                {"parent_id": ids[slot] or None, "thread_id": threads[slot] or own_id, "probability": share}
                for slot, share in others
                if share
            ],
            "addressees": task.utterance.addressees,
            "source": placement.source,
            "model": self._label,
            "warnings": [*placement.warnings, _OUT_OF_ORDER] if late else placement.warnings,
        }
        runner_up = parent_id or (ids[others[0][0]] if others[0][0] >= 0 else None)
        ids[own], threads[own] = own_id, thread_id
        task.links.record(task.message, own_id, thread_id)
        return Decision(fields, runner_up, also_starts and free and parent_id is not None)

    def latest_logits(self, task: Task) -> Array:
        """Of the task that was last run alone."""
        return self._batch.steps[0].logits[: task.count].astype(float)

    def amend(
        self, backend: Backend, state: ChannelState, message: StoredMessage, encoder: Encoder | None
    ) -> list[str]:
        """Steps an edited message again where it stands, as if it were the newest, and gives its addressees."""
        utterance = self.reader.reread(message, state.people, state.clock.position)
        if message.id in state.ids:
            task = Task(state, Links(), message, utterance, encoder([utterance.sentence])[0] if encoder else None)
            rows = state.reword(slot := state.ids.index(message.id), utterance)
            self._observe(self._batch, 0, task, rows)
            earlier = rows["slot"][1:][rows["thread"][1:] == rows["thread"][0]]
            self._batch.steps[0].edges[3] = earlier[0] if len(earlier) else -1
            backend.score(self._batch, [task])
            backend.update(self._batch, [task])
            state.mark_changed(slot)
        return utterance.addressees


def _columns(names: Sequence[str], table: np.dtype[np.void]) -> Array:
    known = {name: at for at, name in enumerate(table.names or ())}
    return np.array([known.get(name, -1) for name in names], np.int64)
