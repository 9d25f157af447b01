"""Records what a network is given for each labelled message, by the code that serves."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from ...models.backends.compiled import Backend, NetworkOutput
from ...models.config import Config
from ...models.engine import ChannelCursor, Encoder, Engine, Taken
from ...models.links import Links, Placement
from ...models.network.ops import MASKED
from ...models.state.pool import Array, Step
from ...models.step.stepper import StepResult, Turn
from ...schema import Assignment
from .logs import Log, first_line

Guesses = dict[int, int]
"""The parent that each line is taken to have had. A line without one starts a thread."""

_GROUP = 64
_UNDESCRIBED = Assignment(parent_id=None, thread_id="", confidence=0, source="", model="")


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


class _NoNetwork:
    """For a trace whose parents are all given."""

    vector_size, group = 0, _GROUP

    def score(self, step: Step, vectors: Array) -> Callable[[], NetworkOutput]:
        zeros = np.zeros(step.slots.shape, np.float32)
        return lambda: NetworkOutput(zeros, zeros, zeros)

    def update(self, step: Step, vectors: Array, scores: NetworkOutput) -> bool:
        return True


@dataclass(slots=True)
class _LogCursor(ChannelCursor):
    log: Log = field(kw_only=True)
    guesses: Guesses | None = field(kw_only=True)
    numbers: dict[int, int] = field(kw_only=True)
    """Each recorded line's number among the trace's messages."""
    questions: dict[int, int] = field(kw_only=True)


class Recorder(Engine):
    """Given no guesses, the network decides as it goes, so that it is trained on threads as it makes them."""

    def __init__(self, config: Config, weights: Mapping[str, Array], encoder: Encoder | None) -> None:
        """With only the `topics` of the weights, it can follow guesses alone."""
        self._decides = len(weights) > 1
        super().__init__(config, weights, "cpu", meaning=encoder)
        self._whole_steps = None

    def _cpu_backend(self) -> Backend:
        return super()._cpu_backend() if self._decides else _NoNetwork()

    def record(
        self, logs: Sequence[Log], guesses: Sequence[Guesses] | None, context: int, keep: int | None = None
    ) -> Trace:
        """With `keep`, only that many of each question's candidates are kept: the gold, and the network's best."""
        recorded = [
            [at for at in range(first_line(log, context), log.labelled[-1] + 1) if self.reader.takes(log.messages[at])]
            for log in logs
        ]
        asked = [sorted(set(log.labelled).intersection(lines)) for log, lines in zip(logs, recorded, strict=True)]
        starts, questions = (np.cumsum([0, *map(len, each)]).tolist() for each in (recorded, asked))
        self._trace = self._empty_trace(list(map(len, recorded)), questions[-1], keep)
        for first in range(0, len(logs), _GROUP):
            cursors = [
                _LogCursor(
                    self.restore({}),
                    log.messages[: log.labelled[-1] + 1],
                    Links(),
                    log=log,
                    guesses=guesses[at] if guesses else None,
                    numbers={line: number for number, line in enumerate(recorded[at], starts[at])},
                    questions={line: number for number, line in enumerate(asked[at], questions[at])},
                )
                for at, log in enumerate(logs[first : first + _GROUP], first)
            ]
            # By place and slot: each message's number, line and gold thread.
            self._kept = np.full((3, *self.stepper.allocator.pool.vectors.shape[:2]), -1)
            self.run(cursors)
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

    def _turn(self, cursor: ChannelCursor, at: int) -> Turn:
        assert isinstance(cursor, _LogCursor) and cursor.links
        state, utterance, placement, _ = super()._turn(cursor, at)
        if cursor.guesses is not None and not placement.fixed:
            parent = str(cursor.guesses.get(at, at))
            placement = Placement(cursor.links.threads.get(parent, parent), parent if parent != str(at) else None, True)
        return Turn(state, utterance, placement, at in cursor.questions or not placement.fixed)

    def _describe(self, decision: StepResult, turn: Turn) -> Assignment:
        return _UNDESCRIBED

    def _finish(self, group: Sequence[Taken], step: Step, wait: Callable[[], NetworkOutput]) -> None:
        super()._finish(group, step, wait)
        at = [(cursor, line) for cursor, line, _ in group if isinstance(cursor, _LogCursor)]
        trace, places = self._trace, step.channels[:, None]
        own = np.array([(each.numbers.get(line, -1), line, each.log.threads.get(line, -1)) for each, line in at])
        self._kept[:, step.channels, step.slots[:, 0]] = own.T
        kept, rows = own[:, 0] >= 0, own[own[:, 0] >= 0, 0]
        trace.tokens[rows], trace.facts[rows], trace.meanings[rows] = (
            step.tokens[kept],
            step.facts[kept],
            step.meanings[kept],
        )
        trace.edges[rows] = self._kept[0][places, np.column_stack([step.edges, step.before])][kept]
        if not (asked := [index for index, (each, line) in enumerate(at) if line in each.questions]):
            return

        numbers, lines, threads = self._kept[:, places[asked], step.slots[asked]]
        possible, parents = step.possible[asked] & (numbers >= 0), np.zeros(lines.shape, bool)
        same = threads == threads[:, :1]
        for row, (cursor, line) in enumerate(at[index] for index in asked):
            for parent in cursor.log.links.get(line, ()):
                parents[row] |= lines[row] == parent
            same[row, 0] = parents[row, 0] or (cursor.log.threads[line] == line and not cursor.log.links)
        ranking = np.where(possible, wait().logits[asked] - MASKED * parents, MASKED)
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
