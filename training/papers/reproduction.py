"""Trains and scores the rows of a paper's table. Each result is kept as it arrives, so a second run only adds."""

import copy
import json
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError

from ...models.checkpoint import write_whole
from ...models.engine import Engine
from ..data import corpora
from ..data.cache import Cache, digest
from ..data.logs import labelled_stretch
from ..data.training_data import TrainingData
from ..evaluation.metrics import score
from ..evaluation.predict import predict
from ..evaluation.report import Scored
from ..fitting.recipe import Recipe, load_recipe
from ..fitting.train import train
from ..progress import Progress
from .search import draw
from .table import PaperRow, PaperTable


class Result(BaseModel):
    model: str
    seed: int | None = None
    drawn: list[str] = []
    """The settings that random search chose."""
    seconds: float | None = None
    """Of CPU, in fitting."""
    dev_link_f1: float
    test: dict[str, Any]
    parents: list[dict[int, set[int]]]
    """Of each test log's labelled lines, for McNemar's test."""


@dataclass
class Reproduction:
    table: PaperTable
    data: Path
    out: Path
    cache: Cache
    device: str
    progress: Progress
    settings: Sequence[str] = ()
    glove: Path | None = None
    seed: int = 0
    _prepared: TrainingData | None = field(default=None, init=False)

    def __post_init__(self) -> None:
        base = next(row for row in self.table.rows if row.name == self.table.base)
        limit = self._recipe(base).data.logs
        self._dev = [labelled_stretch(log) for log in corpora.load(self.data, "dev")[:limit]]
        self.test = corpora.load(self.data, "test")[:limit]
        glove = self.glove and (self.glove.resolve(), self.glove.stat().st_mtime)
        self._inputs = digest(self.data.resolve(), [log.name for log in self.test], glove)

    def run(self) -> Iterator[tuple[PaperRow, Result]]:
        """Every row's first run comes before any row's second, so that a long search has a whole table early."""
        for number in range(self.table.runs):
            for row in self.table.rows:
                if row.recipe:
                    yield row, self._trained(row, self.seed + number)
                elif row.shipped and not number:
                    yield row, self._shipped(row.shipped)

    def _recipe(self, row: PaperRow, drawn: Sequence[str] = ()) -> Recipe:
        settings = [f"tune={json.dumps(row.tune)}", *drawn, *self.settings]
        return load_recipe(str(row.recipe), settings, row.sizes if self.table.full else None)

    def _trained(self, row: PaperRow, seed: int) -> Result:
        drawn = draw(self._recipe(row), seed) if self.table.search else []
        recipe = self._recipe(row, drawn)
        name = f"{row.recipe}-{seed}-{digest(self._inputs, recipe.model_dump(exclude={'about'}))[:8]}"

        def make() -> Result:
            self.progress.say(f"{row.name}: training {row.recipe} with seed {seed}")
            engine, standing = train(self._data_for(recipe), self.out / "checkpoints" / name, seed)
            return self._score(engine, served=False, seed=seed, drawn=drawn, seconds=round(standing.seconds))

        return self._kept(name, make)

    def _shipped(self, model: str) -> Result:
        engine = Engine.load(model, self.device)
        name = f"{model}-{digest(self._inputs, engine.fingerprint)[:8]}"
        return self._kept(name, lambda: self._score(engine, served=True))

    def _data_for(self, recipe: Recipe) -> TrainingData:
        """Reading the corpus takes longer than fitting a small row, so rows with the same data share it."""
        if self._prepared is None or self._prepared.recipe.data != recipe.data:
            self._prepared = TrainingData(recipe, self.data, self.glove, self.cache, self.device, self.progress)
        data = copy.copy(self._prepared)
        data.recipe, data.config = recipe, data.complete(recipe.model)
        return data

    def _score(self, engine: Engine, served: bool, **how: Any) -> Result:
        dev = score(self._dev, [each.parents for each in predict(engine, self._dev, served)])
        test = Scored(self.test, predict(engine, self.test, served))
        parents = [{line: prediction.parents[line] for line in log.labelled} for log, prediction in test.pairs]
        return Result(model=engine.label, dev_link_f1=dev.link.f1, test=test.figures(), parents=parents, **how)

    def _kept(self, name: str, make: Callable[[], Result]) -> Result:
        path = self.out / "results" / f"{name}.json"
        try:
            return Result.model_validate_json(path.read_bytes())
        except (FileNotFoundError, ValidationError):
            path.parent.mkdir(parents=True, exist_ok=True)
        result = make()
        write_whole(path, result.model_dump_json().encode())
        return result
