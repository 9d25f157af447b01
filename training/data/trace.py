"""Records what a network is given for each labelled message, by the code that serves."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from ...models.config import Config
from ...models.engine import Engine, cpu_backend
from ...models.interface import Job
from ...models.links import AnyMessage, Links, Placement
from ...models.network.layers import MASKED
from ...models.state.channel import ChannelState
from ...models.state.window import Array
from ...models.step.batch import Batch, Task
from ...models.text.sentences import Encoder
from .logs import Log, first_line

Guesses = dict[int, int]
"""The parent that each line is taken to have had. A line without one starts a thread."""

_GROUP = 64


@dataclass(frozen=True)
class Trace:
    """Messages of all logs are numbered together, log after log; -1 is none. A question is a labelled message."""

    tokens: Array  # [message, token]
    facts: Array  # [message, feature]
    meanings: Array  # [message, dimension]
    edges: Array  # [message, 4]: the DAG-LSTM's three, and the message before in the thread
    logs: Array  # [message]
    candidates: Array  # [question, candidate]
    features: Array  # [question, candidate, feature]
    possible: Array  # [question, candidate]
    threads: Array  # [question, candidate]
    authors: Array  # [question, candidate]
    gold_parents: Array  # [question, candidate]
    gold_thread: Array  # [question, candidate]
    start_weights: Array  # [question]


def gold_guesses(log: Log) -> Guesses:
    """Where only its thread is known, a line follows the one before it there."""
    latest: dict[int, int] = {}
    guesses = {}
    for line in sorted(log.threads):
        thread = log.threads[line]
        guesses[line], latest[thread] = max(log.links.get(line) or [latest.get(thread, line)]), line
    return {line: guesses[line] for line in log.labelled}


@dataclass(slots=True)
class _GuessedLinks(Links):
    """Places each line under its guess, unless its platform has."""

    guesses: Guesses = field(default_factory=dict)

    def place(self, message: AnyMessage, message_id: str) -> Placement:
        if (placement := Links.place(self, message, message_id)).fixed:
            return placement
        parent = str(self.guesses.get(int(message_id), message_id))
        return Placement(self.threads.get(parent, parent), parent if parent != message_id else None, True)


@dataclass(slots=True)
class _Recording:
    log: Log
    numbers: dict[int, int]
    """Each recorded line's number among the trace's messages."""
    questions: dict[int, int]
    place: int


class Recorder:
    """A backend that watches another. Given no guesses, the network decides, so it trains on its own threads."""

    width, scores_all = _GROUP, True

    def __init__(self, config: Config, weights: Mapping[str, Array], encoder: Encoder | None) -> None:
        """With only the `topics` of the weights, it can follow guesses alone."""
        self.config, self._network = config, cpu_backend(config, weights) if len(weights) > 1 else None
        self.vector_size = self._network.vector_size if self._network else 0
        self._weights, self._encoder = weights, encoder

    def record(
        self, logs: Sequence[Log], guesses: Sequence[Guesses] | None, context: int, keep: int | None = None
    ) -> Trace:
        """With `keep`, only that many of each question's candidates are kept: the gold, and the network's best."""
        engine = Engine(self.config, self._weights, backend=self, encoder=self._encoder)
        takes = engine.stepper.reader.takes
        recorded = [
            [at for at in range(first_line(log, context), log.labelled[-1] + 1) if takes(log.messages[at])]
            for log in logs
        ]
        asked = [sorted(set(log.labelled).intersection(lines)) for log, lines in zip(logs, recorded, strict=True)]
        starts, questions = (np.cumsum([0, *map(len, each)]).tolist() for each in (recorded, asked))
        self._trace = self._empty_trace(list(map(len, recorded)), questions[-1], keep)
        for first in range(0, len(logs), _GROUP):
            jobs, self._recordings = [], dict[ChannelState, _Recording]()
            for at, log in enumerate(logs[first : first + _GROUP], first):
                links = _GuessedLinks(guesses=guesses[at]) if guesses else Links()
                jobs.append(Job(engine.restore({}), log.messages[: log.labelled[-1] + 1], links))
                numbers = {line: number for number, line in enumerate(recorded[at], starts[at])}
                own = {line: number for number, line in enumerate(asked[at], questions[at])}
                self._recordings[jobs[-1].state] = _Recording(log, numbers, own, at - first)
            # By place and slot: each message's number, line and gold thread.
            self._kept = np.full((3, _GROUP, self.config.reach.rows + 1), -1)
            engine.decide(jobs)
        return self._trace

    def _empty_trace(self, sizes: list[int], questions: int, keep: int | None) -> Trace:
        config, messages = self.config, sum(sizes)
        table = questions, min(keep or config.reach.candidates, config.reach.candidates)
        return Trace(
            tokens=np.zeros((messages, config.reach.tokens), np.int32),
            facts=np.zeros((messages, len(config.message_features)), np.float32),
            meanings=np.zeros((messages, config.text_size), np.float32),
            edges=np.zeros((messages, 4), np.int32),
            logs=np.repeat(np.arange(len(sizes)), sizes),
            candidates=np.zeros(table, np.int32),
            features=np.zeros((*table, len(config.pair_features)), np.float32 if keep else np.float16),
            possible=np.zeros(table, bool),
            threads=np.zeros(table, np.int16),
            authors=np.zeros(table, np.int16),
            gold_parents=np.zeros(table, bool),
            gold_thread=np.zeros(table, bool),
            start_weights=np.ones(questions, np.float32),
        )

    def score(self, batch: Batch, tasks: Sequence[Task]) -> None:
        if self._network:
            self._network.score(batch, tasks)

    def update(self, batch: Batch, tasks: Sequence[Task]) -> None:
        if self._network:
            self._network.update(batch, tasks)
        at = [(self._recordings[task.state], int(task.utterance.id)) for task in tasks]
        trace, step, places = self._trace, batch.first(len(tasks)), np.array([[each.place] for each, _ in at])
        own = np.array([(each.numbers.get(line, -1), line, each.log.threads.get(line, -1)) for each, line in at])
        self._kept[:, places[:, 0], step.slots[:, 0]] = own.T
        kept, rows = own[:, 0] >= 0, own[own[:, 0] >= 0, 0]
        trace.tokens[rows], trace.facts[rows], trace.meanings[rows] = (
            step.tokens[kept],
            step.facts[kept],
            step.meanings[kept],
        )
        trace.edges[rows] = self._kept[0][places, step.edges][kept]
        if not (asked := [index for index, (each, line) in enumerate(at) if line in each.questions]):
            return

        numbers, lines, threads = self._kept[:, places[asked], step.slots[asked]]
        possible, parents = step.possible[asked] & (numbers >= 0), np.zeros(lines.shape, bool)
        same = threads == threads[:, :1]
        for row, (recording, line) in enumerate(at[index] for index in asked):
            for parent in recording.log.links.get(line, ()):
                parents[row] |= lines[row] == parent
            same[row, 0] = parents[row, 0] or (recording.log.threads[line] == line and not recording.log.links)
        ranking = np.where(possible, step.logits[asked] - MASKED * parents, MASKED)
        ranking[:, 0] = np.inf
        chosen = np.sort(np.argsort(-ranking, axis=1)[:, : trace.possible.shape[1]], axis=1)
        rows = np.array([at[index][0].questions[at[index][1]] for index in asked])
        among_asked, among_all = (np.arange(len(asked))[:, None], chosen), (np.array(asked)[:, None], chosen)
        trace.candidates[rows], trace.possible[rows] = (
            np.where(possible, numbers, -1)[among_asked],
            possible[among_asked],
        )
        trace.gold_parents[rows], trace.gold_thread[rows] = (
            (parents & possible)[among_asked],
            (same & possible)[among_asked],
        )
        trace.features[rows] = step.features[among_all]
        trace.threads[rows], trace.authors[rows] = step.threads[among_all], step.authors[among_all]
