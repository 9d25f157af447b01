"""One run of `unbraid evaluate`: who is scored, on which logs, and under which changes to them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from ...models.catalog import locate
from ...review.reviewer import Reviewer
from ...schema import UnbraidError
from ..data.logs import Log
from . import variants
from .link_files import names_files, read_predictions
from .predict import Advance, Prediction, ScoredModel, predict, review
from .report import Report, Scored, compare, describe, effect_of_renaming, effect_of_revealing


class System(Protocol):
    """Something that says where the lines of logs belong."""

    @property
    def name(self) -> str: ...

    def predict(self, logs: Sequence[Log]) -> list[Prediction]: ...


@dataclass(frozen=True)
class Files:
    name: str

    def predict(self, logs: Sequence[Log]) -> list[Prediction]:
        return read_predictions(self.name, logs)


@dataclass(frozen=True)
class Runner:
    model: ScoredModel
    served: bool = False
    advance: Advance | None = None

    @property
    def name(self) -> str:
        return self.model.label

    def predict(self, logs: Sequence[Log]) -> list[Prediction]:
        return predict(self.model, logs, self.served, self.advance)


def run_model(name: str, device: str, served: bool, advance: Advance | None = None) -> Runner:
    from ...models import Engine, checkpoint

    engine = Engine(*checkpoint.read(locate(name)))  # which, unlike `load`, takes a model that looks ahead
    engine.use_device("cpu" if engine.looks_ahead else device)
    return Runner(engine, served, advance)


def model_or_files(source: str, device: str, served: bool, advance: Advance | None = None) -> System:
    try:
        locate(source)
    except UnbraidError as error:
        if names_files(source):
            return Files(source)
        raise UnbraidError(f"{error}; nor is it a file or folder of links") from None
    return run_model(source, device, served, advance)


@dataclass(frozen=True)
class Evaluation:
    system: System
    against: System | None = None
    reveal: float | None = None
    rename: bool = False
    seed: int = 0
    reviewer: tuple[str, Reviewer] | None = None
    """With its name."""

    def run(self, logs: Sequence[Log]) -> tuple[list[Prediction], dict[str, Report]]:
        """The system's predictions, and a report for each corpus: pooled, the largest would drown the rest."""
        other = self.against.predict(logs) if self.against else None
        predictions = self.system.predict(logs)
        reviewed = review(self.reviewer[1], logs, predictions) if self.reviewer else None
        reports = {}
        for corpus in dict.fromkeys(log.corpus for log in logs):
            own = [index for index, log in enumerate(logs) if log.corpus == corpus]
            scored = Scored([logs[index] for index in own], [predictions[index] for index in own])
            reports[corpus] = describe(scored, self.seed) | self._variants(scored)
            if self.against and other:
                comparison = compare(scored, Scored(scored.logs, [other[index] for index in own]), self.seed)
                reports[corpus]["against"] = {"source": self.against.name} | comparison
            if self.reviewer and reviewed:
                after = Scored(scored.logs, [reviewed[index] for index in own])
                online = compare(after, scored, self.seed)
                reports[corpus]["review"] = {"source": self.reviewer[0], **after.figures(), "online": online}
        return predictions, reports

    def _variants(self, scored: Scored) -> Report:
        report = {}
        if self.reveal is not None:
            shown = [variants.reveal(log, self.reveal, self.seed) for log in scored.logs]
            report["reveal"] = effect_of_revealing(scored, Scored(shown, self.system.predict(shown)))
        if self.rename:
            report["rename"] = effect_of_renaming(scored, self.system.predict(variants.rename(scored.logs, self.seed)))
        return report
