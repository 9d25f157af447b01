"""A recipe: a model's settings and how to train it, as a TOML file."""

import tomllib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, TypeVar

from pydantic import Field, NonNegativeFloat, PositiveFloat, ValidationError

from ...models.config import Config, StrictModel
from ...schema.errors import UnbraidError, explain

_SHIPPED = Path(__file__).parent.parent / "recipes"
Settings = TypeVar("Settings", bound=StrictModel)


class RecipeError(UnbraidError):
    pass


class Data(StrictModel):
    corpora: tuple[str, ...] = ("ubuntu",)
    logs: int | None = Field(default=None, ge=1)
    """Use only this many logs of each corpus, to try a recipe briefly."""
    vocabulary: int = Field(default=6000, ge=1)
    word_vectors: int = Field(default=64, ge=1)
    """The width of the word vectors that are learnt when no GloVe file is given."""
    context: int = Field(default=100, ge=0)
    """Lines before a log's first label that can be parents."""
    threads: Literal["gold", "own", "scout"] = "gold"
    """The threads that earlier messages are in while training: the labelled ones, or the network's own from the second
    epoch on. `scout` is another name for `own`."""
    keep: int | None = Field(default=None, ge=2)
    """With the network's own threads, train on only this many candidates: the gold, and those that it ranks best."""
    variations: float = Field(default=0, ge=0)
    """How many altered copies of a log are taken for each plain one. They are made anew for each epoch."""
    repeats: dict[str, NonNegativeFloat] = Field(default_factory=dict)
    """How often an epoch takes each log of a corpus, on average. The default is 1."""
    help_desks: int = Field(default=0, ge=0)
    """Rooms in each epoch where strangers put questions to one helper. They are made from the labelled threads."""
    start_weights: dict[str, PositiveFloat] = Field(default_factory=dict)
    """Multiplies the odds of a start that are learnt from a corpus, where a merge costs more than a split."""


class Loss(StrictModel):
    link: float = 1.0
    """On the probability of any gold parent."""
    thread: float = 0.0
    """On the probability of any message of the gold thread."""
    rough: float = 0.0
    """The same two on a network's first-stage scores."""
    first: float = 0.0
    """The same two on the scores before a second look."""
    pair: float = 0.0
    """On whether each candidate is in the same conversation, for a network that says so."""


class Fitting(StrictModel):
    epochs: int = Field(default=4, ge=1)
    patience: int = Field(default=3, ge=1)
    """Epochs without a better dev score before training stops."""
    judge_by: Literal["accuracy", "loss", "last"] = "accuracy"
    """The dev score that picks the epoch, or else the `last`, which has ended the schedule. The papers use accuracy."""
    optimiser: Literal["adamw", "muon"] = "adamw"
    """`muon` orthogonalises the updates of the hidden matrices, and leaves the rest to AdamW."""
    learning_rate: float = Field(default=3e-3, gt=0)
    schedule: Literal["constant", "one-cycle"] = "one-cycle"
    weight_decay: float = Field(default=0.0, ge=0)
    clip_norm: float | None = None
    clip_value: float | None = None
    chunk: int = Field(default=32, ge=1)
    """Labelled messages in a chunk."""
    chunk_context: int = Field(default=0, ge=0)
    """Messages before them that the recurrences read, if that is more than the candidates."""
    chunk_future: int = Field(default=0, ge=0)
    """Messages after them, for a network that looks ahead."""
    chunks: int = Field(default=8, ge=1)
    """Chunks in a batch."""
    sweeps: int = Field(default=1, ge=1)
    """How many edges of the recurrences gradients reach back through."""
    loss: Loss = Loss()


class Recipe(StrictModel):
    about: str = ""
    start: str | None = None
    """A trained model with the same words and sizes, whose weights are the first ones."""
    model: Config
    data: Data = Data()
    fitting: Fitting = Fitting()
    tune: tuple[Literal["self_factor", "theta", "delta", "calibration"], ...] = ("calibration",)
    """What to choose on dev after fitting, in order."""


class QuestionFitting(StrictModel):
    epochs: int = Field(default=14, ge=1)
    learning_rate: float = Field(default=8e-3, gt=0)
    weight_decay: float = Field(default=0.3, ge=0)
    dropout: float = Field(default=0.1, ge=0, lt=1 / 3)


class QuestionRecipe(StrictModel):
    """Of the question model. The table `[questions]` tells it from a threading model's."""

    corpora: tuple[str, ...]
    logs: int | None = Field(default=None, ge=1)
    """Use only this many logs of each corpus, to try a recipe briefly."""
    repeats: dict[str, int] = Field(default_factory=dict)
    """How often an epoch takes each log of a corpus, if not once."""
    threads: str = "default"
    """The model whose threads it learns on, mistakes included."""
    members: int = Field(default=1, ge=1)
    answer_precision: float = Field(default=72, gt=0, lt=100)
    """The percentage of shown answers that must be right on dev."""
    fitting: QuestionFitting = QuestionFitting()


def names() -> list[str]:
    return sorted(path.stem for path in _SHIPPED.glob("*.toml"))


def merge(base: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    merged = dict(base)
    for key, value in changes.items():
        nested = isinstance(value, dict) and isinstance(base.get(key), dict)
        merged[key] = merge(base[key], value) if nested else value
    return merged


def _read(source: str, seen: tuple[Path, ...] = ()) -> dict[str, Any]:
    path = _SHIPPED / f"{source}.toml" if source in names() else (seen[-1].parent if seen else Path()) / source
    if not path.is_file():
        raise RecipeError(f'no recipe "{source}": give a TOML file, or one of {", ".join(names())}')
    if (path := path.resolve()) in seen:
        raise RecipeError(f"{path} extends itself")
    try:
        fields = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except ValueError as error:
        raise RecipeError(f"{path} is not TOML: {error}") from None
    base: dict[str, Any] = {}
    extended = fields.pop("extends", [])
    for other in extended if isinstance(extended, list) else [extended]:
        base = merge(base, _read(str(other), (*seen, path)))
    return merge(merge(base, {"model": {"name": path.stem}}), fields)


def load_recipe(source: str, settings: Sequence[str] = (), sizes: str | None = None) -> Recipe:
    """`source` is a name or a file, which may say `extends = "another"`, or a list. `settings` are TOML."""
    return _validate(Recipe, source, _fields(source, settings, sizes))


def load_question_recipe(source: str, settings: Sequence[str] = ()) -> QuestionRecipe | None:
    fields = _fields(source, settings, None)
    return _validate(QuestionRecipe, source, fields["questions"]) if "questions" in fields else None


def _fields(source: str, settings: Sequence[str], sizes: str | None) -> dict[str, Any]:
    fields = _read(source)
    if sizes:  # a paper's own, from recipes/sizes
        fields = merge(fields, _read(str(_SHIPPED / "sizes" / f"{sizes}.toml")))
        fields["model"]["name"] = Path(source).stem
    for setting in settings:
        try:
            fields = merge(fields, tomllib.loads(setting))
        except ValueError:
            raise RecipeError(f'--set {setting}: write it as TOML, such as fitting.epochs=2 or about="text"') from None
    return fields


def _validate(kind: type[Settings], source: str, fields: Mapping[str, Any]) -> Settings:
    try:
        return kind.model_validate(fields)
    except ValidationError as error:
        raise RecipeError(f"recipe {source}: {explain(error)}") from None
