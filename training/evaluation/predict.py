"""Runs a model over labelled logs, by the path that the service uses."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol, cast

from ...models.interface import Decision, Job
from ...models.links import Links
from ...review.files import review_messages
from ...review.reviewer import Reviewer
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

    def decide(self, jobs: Sequence[Job[Any]]) -> list[list[Decision]]: ...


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


def decide_logs(model: ScoredModel, logs: Sequence[Log], advance: Advance | None = None) -> list[list[Decision]]:
    """Each log is a channel, fed from its first line, and all the channels share each batch."""
    whole = [Job(model.restore({}), log.messages, Links()) for log in logs]
    if model.looks_ahead:
        from .foresight import decide_with_foresight

        return decide_with_foresight(cast(Any, model), whole)
    decisions: list[list[Decision]] = [[] for _ in logs]
    for start in range(0, max((len(log.messages) for log in logs), default=0), _SLICE):
        jobs = {
            index: Job(job.state, messages, job.links)
            for index, job in enumerate(whole)
            if (messages := job.messages[start : start + _SLICE])
        }
        for index, decided in zip(jobs, model.decide(list(jobs.values())), strict=True):
            decisions[index] += decided
            if advance:
                advance(len(decided))
    return decisions


def guess_parents(model: ScoredModel, logs: Sequence[Log]) -> list[dict[int, int]]:
    """Each line's served parent, or the line itself."""
    return [
        {line: int(decision.fields["parent_id"] or line) for line, decision in enumerate(decisions)}
        for decisions in decide_logs(model, logs)
    ]


def predict(
    model: ScoredModel, logs: Sequence[Log], served: bool = False, advance: Advance | None = None
) -> list[Prediction]:
    """Where the DAG-LSTM's δ rule gives a self-link beside the parent, `served` keeps the parent alone."""
    return [_prediction(decisions, served) for decisions in decide_logs(model, logs, advance)]


def as_stored(log: Log, assignments: Iterable[Assignment]) -> list[StoredMessage]:
    return [
        StoredMessage(channel="", seq=line + 1, status="assigned", **vars(message), **vars(assignment))
        for line, (message, assignment) in enumerate(zip(log.messages, assignments, strict=True))
    ]


def threaded(model: ScoredModel, logs: Sequence[Log]) -> list[list[StoredMessage]]:
    """The messages may have any ids."""
    decided = ((Assignment(**each.fields) for each in own) for own in decide_logs(model, logs))
    return list(map(as_stored, logs, decided))


def reviewed(reviewer: Reviewer, channels: Sequence[Sequence[StoredMessage]]) -> list[list[StoredMessage]]:
    """After a second look, by the path that `unbraid split --review` uses."""
    named = (each.model_copy(update={"channel": str(index)}) for index, own in enumerate(channels) for each in own)
    found: list[list[StoredMessage]] = [[] for _ in channels]
    for message in review_messages(named, reviewer):
        found[int(message.channel)].append(message)
    return found


def review(reviewer: Reviewer, logs: Sequence[Log], online: Sequence[Prediction]) -> list[Prediction]:
    channels = reviewed(reviewer, list(map(as_stored, logs, (each.assignments for each in online))))
    return [Prediction({int(each.id): {int(each.parent_id or each.id)} for each in own}) for own in channels]


def _prediction(decisions: Sequence[Decision], served: bool) -> Prediction:
    prediction = Prediction({}, assignments=[Assignment(**each.fields) for each in decisions])
    for line, (assignment, (_, runner_up, also_starts)) in enumerate(
        zip(prediction.assignments, decisions, strict=True)
    ):
        parent = int(assignment.parent_id or line)
        prediction.parents[line] = {parent, line} if also_starts and not served else {parent}
        if assignment.source == "model":
            prediction.choices[line] = Choice(parent, assignment.confidence, int(runner_up) if runner_up else None)
    return prediction
