"""Runs a model over labelled logs, by the path that the service uses."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

from ...models.interface import Job
from ...models.links import Links
from ...review.reviewer import Reviewer, review_messages
from ...schema import Assignment, StoredMessage
from ..data.logs import Log

_SLICE = 128

Advance = Callable[[int], None]
"""Told how many more lines are done."""


class ScoredModel(Protocol):
    """What scoring needs of an `Engine`."""

    @property
    def label(self) -> str: ...

    @property
    def looks_ahead(self) -> bool: ...

    def restore(self, rows: Mapping[str, bytes]) -> Any: ...

    def assign(self, jobs: Sequence[Job[Any]]) -> list[list[Assignment]]: ...


class Choice(NamedTuple):
    """A decision that the model made, as opposed to a rule or a native reply."""

    parent: int
    confidence: float
    runner_up: int | None = None
    """The best parent other than the line itself."""


@dataclass(frozen=True)
class Prediction:
    """What a model or a file says of one log."""

    parents: dict[int, set[int]]
    choices: dict[int, Choice] = field(default_factory=dict)
    linked: bool = True
    """False for thread labels: `parents` then only chains each thread together."""
    assignments: Sequence[Assignment] = ()
    """A model's own answers, for a reviewer."""


def assign_logs(model: ScoredModel, logs: Sequence[Log], advance: Advance | None = None) -> list[list[Assignment]]:
    """Each log is a channel, fed from its first line, and all the channels share each batch."""
    channels = [(model.restore({}), Links()) for _ in logs]
    assignments: list[list[Assignment]] = [[] for _ in logs]
    longest = max((len(log.messages) for log in logs), default=0)
    step = max(longest, 1) if model.looks_ahead else _SLICE
    for start in range(0, longest, step):
        jobs = {
            index: Job(state, messages, links)
            for index, (state, links) in enumerate(channels)
            if (messages := logs[index].messages[start : start + step])
        }
        for index, decided in zip(jobs, model.assign(list(jobs.values())), strict=True):
            assignments[index] += decided
            if advance:
                advance(len(decided))
    return assignments


def guess_parents(model: ScoredModel, logs: Sequence[Log]) -> list[dict[int, int]]:
    """Each line's served parent, or the line itself."""
    return [
        {line: int(assignment.parent_id or line) for line, assignment in enumerate(assignments)}
        for assignments in assign_logs(model, logs)
    ]


def predict(
    model: ScoredModel, logs: Sequence[Log], served: bool = False, advance: Advance | None = None
) -> list[Prediction]:
    """Where the DAG-LSTM's δ rule gives a self-link beside the parent, `served` keeps the parent alone."""
    return [_prediction(assignments, served) for assignments in assign_logs(model, logs, advance)]


def review(reviewer: Reviewer, logs: Sequence[Log], online: Sequence[Prediction]) -> list[Prediction]:
    """The online links after a second look, by the path that `unbraid split --review` uses."""
    stored = (
        StoredMessage(channel=str(index), seq=line + 1, status="assigned", **vars(message), **vars(assignment))
        for index, (log, prediction) in enumerate(zip(logs, online, strict=True))
        for line, (message, assignment) in enumerate(zip(log.messages, prediction.assignments, strict=True))
    )
    reviewed = [Prediction({}) for _ in logs]
    for message in review_messages(stored, reviewer):
        reviewed[int(message.channel)].parents[int(message.id)] = {int(message.parent_id or message.id)}
    return reviewed


def _prediction(assignments: Sequence[Assignment], served: bool) -> Prediction:
    prediction = Prediction({}, assignments=assignments)
    for line, assignment in enumerate(assignments):
        parent = int(assignment.parent_id or line)
        # Only an engine loaded for evaluation adds these two fields.
        also_starts, runner_up = getattr(assignment, "also_starts", False), getattr(assignment, "runner_up", None)
        prediction.parents[line] = {parent, line} if also_starts and not served else {parent}
        if assignment.source == "model":
            prediction.choices[line] = Choice(parent, assignment.confidence, int(runner_up) if runner_up else None)
    return prediction
