"""Scores each doubtful link again, once the next dozen messages are known. It looks ahead, so it is never served.

A second network, of `default`'s kind, threads the channel on its own, and then takes its second look. What comes of
that is averaged with the online model's probabilities.
"""

import math
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import cast

import numpy as np
import torch

from ..models import Engine, checkpoint
from ..models.backends.compiled import CompiledBackend
from ..models.catalog import HINDSIGHT
from ..models.interface import Job
from ..models.links import Links
from ..models.network.layers import MASKED
from ..models.network.shortlist import Shortlist, Shortlists
from ..models.step.batch import Batch, Task
from ..models.step.choose import rounded
from ..schema import StoredMessage
from .reviewer import Findings, Proposal, Reviewer, ReviewWindow, Say

_SURE = 0.9
"""A parent that the online model gave this probability is left alone."""
_ONLINE_SHARE = 0.3
_UNNAMED = 0.005
"""The probability of a parent that the online model did not name."""
_BATCH = 128


class _ShortlistKeeper:
    """A backend that keeps each message's shortlist: its options' lines, threads, authors and logits, and states."""

    width, scores_all = 1, True

    def __init__(self, backend: CompiledBackend, network: Shortlist, messages: int) -> None:
        self._backend, self.vector_size, self.update = backend, backend.vector_size, backend.update
        shape = messages, network.settings.shortlist
        self.kept = np.full(shape, -1), np.zeros(shape, int), np.zeros(shape, int), np.full(shape, MASKED, np.float32)
        self.states = np.zeros((*shape, network.settings.width), np.float32)

    def score(self, batch: Batch, tasks: Sequence[Task]) -> None:
        self._backend.score(batch, tasks)
        step, lines = batch.steps[0], tasks[0].state.rows["position"] - 1
        best, states = self._backend.shortlist()
        for kept, values in zip(self.kept, (lines, step.threads, step.authors, step.logits), strict=True):
            kept[lines[0], : len(best)] = values[best]
        self.states[lines[0], : len(best)] = states


def _as_declared(message: StoredMessage) -> StoredMessage:
    """A link that has been settled since it was posted holds like a native one."""
    if message.source not in ("correction", "review"):
        return message
    links = {"reply_to": message.parent_id, "in_thread": None, "new_thread": message.parent_id is None}
    return message.model_copy(update=links)


def _online_probabilities(message: StoredMessage) -> dict[str | None, float]:
    others = {each.parent_id: each.probability for each in message.alternatives}
    return others | {message.parent_id: max(1 - sum(others.values()), _UNNAMED)}


class Hindsight(Reviewer):
    def __init__(self, engine: Engine, say: Say = lambda _: None) -> None:
        super().__init__(say)
        self._engine, self._network = engine, cast(Shortlist, engine.network)
        self.lookahead = self._network.settings.lookahead

    @classmethod
    def load(cls, folder: Path = HINDSIGHT, say: Say = lambda _: None) -> "Hindsight":
        return cls(Engine(*checkpoint.read(folder)), say)

    def review(self, window: ReviewWindow) -> Findings:
        links = zip(window.messages, self.relink(window.messages), strict=True)
        known = {None, *(message.id for message in window.messages)}
        # A link to a message before the window was not among the network's choices.
        return Findings({message.id: Proposal(*link) for message, link in links if message.parent_id in known})

    def relink(self, messages: Sequence[StoredMessage]) -> list[tuple[str | None, float]]:
        """The best parent of each of a channel's consecutive messages, and the probability of its thread."""
        spoken = [message for message in messages if message.kind != "system" and not message.deleted]
        online = {line: _online_probabilities(each) for line, each in enumerate(spoken) if each.source == "model"}
        doubtful = [line for line, probabilities in online.items() if probabilities[spoken[line].parent_id] < _SURE]
        scores = self._second_look(spoken, doubtful) if doubtful else {}

        links, threads = {}, dict[str | None, str]()
        for line, message in enumerate(spoken):
            parent_id = message.parent_id
            if line in scores:
                logits = {spoken[option].id if option != line else None: logit for option, logit in scores[line]}
                parent_id, _ = links[message.id] = _choose(logits, online[line], threads)
            threads[message.id] = threads.get(parent_id, str(message.thread_id)) if parent_id else message.id
        return [links.get(message.id, (message.parent_id, message.confidence or 0.0)) for message in messages]

    @torch.inference_mode()
    def _second_look(self, spoken: Sequence[StoredMessage], lines: list[int]) -> dict[int, list[tuple[int, float]]]:
        """Each of those lines' options, with their logits."""
        engine, scores = self._engine, {}
        keeper = _ShortlistKeeper(cast(CompiledBackend, engine.backend), self._network, len(spoken))
        engine.decide([Job(engine.restore({}), list(map(_as_declared, spoken)), Links())], keeper)
        whole = Shortlists._make(map(torch.from_numpy, (*keeper.kept, keeper.states)))
        for start in range(0, len(lines), _BATCH):
            batch = lines[start : start + _BATCH]
            lists = Shortlists(*(each[batch[0] : batch[-1] + 1 + self.lookahead] for each in whole))
            asked = torch.tensor(batch) - batch[0]
            logits = lists.logits[asked] + self._network.second_look(lists, asked)
            for line, options, own in zip(batch, lists.positions[asked].tolist(), logits.tolist(), strict=True):
                scores[line] = [(option, logit) for option, logit in zip(options, own, strict=True) if option >= 0]
        return scores


def _choose(
    logits: dict[str | None, float], online: dict[str | None, float], threads: dict[str | None, str]
) -> tuple[str | None, float]:
    """The likeliest thread's best parent, and that thread's probability."""
    most, masses, weights = max(logits.values()), defaultdict[str | None, float](float), {}
    for parent_id, logit in logits.items():
        weight = math.exp((logit - most) * (1 - _ONLINE_SHARE)) * online.get(parent_id, _UNNAMED) ** _ONLINE_SHARE
        weights[parent_id] = weight
        masses[threads.get(parent_id)] += weight
    thread = max(masses, key=masses.__getitem__)
    parent_id = max((each for each in weights if threads.get(each) == thread), key=weights.__getitem__)
    return parent_id, rounded(masses[thread] / sum(masses.values()))
