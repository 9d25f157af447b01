"""`unbraid train`."""

import shlex
from collections import deque
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from ..formats import ReadOptions, read
from ..models.catalog import locate
from ..schema import UnbraidError
from ..training.fitting.recipe import Recipe, load_question_recipe, load_recipe, names
from .groups import with_group
from .progress import ConsoleProgress
from .reading import ReadFlags, warn

if TYPE_CHECKING:
    from ..training.data.cache import Cache


@with_group(ReadFlags, "flags")
def train(
    flags: ReadFlags,
    data: Annotated[Path, Option(help="The corpus's folder. With --from, your own chat: any file that split reads.")],
    out: Annotated[Path, Option("--out", "-o", help="The new checkpoint's folder.")],
    recipe: Annotated[str | None, Argument(help=f"A TOML file, or one of {', '.join(names())}.")] = None,
    seed: Annotated[int, Option(min=0, max=2**32 - 1)] = 0,
    start: Annotated[str | None, Option("--from", metavar="MODEL", help="Fine-tune this model on --data.")] = None,
    glove: Annotated[Path | None, Option(help="Start from the word vectors of this GloVe text file.")] = None,
    settings: Annotated[
        list[str] | None, Option("--set", metavar="KEY=VALUE", help="Change the recipe, as in fitting.epochs=2.")
    ] = None,
    cache: Annotated[
        Path | None, Option(help="Prepared data and unfinished runs; runs may share it.", show_default="OUT/cache")
    ] = None,
    device: Annotated[str, Option(help="auto, cpu or cuda.")] = "auto",
    channel: Annotated[str | None, Option(metavar="NAME", help="With --from, only this channel of the file.")] = None,
) -> None:
    """Train a model from a recipe, or fine-tune one on your own chat. Run it again to resume."""
    if recipe is None and start is None:
        raise UnbraidError("name a recipe, such as default, or a model to fine-tune with --from")
    if start and glove:
        raise UnbraidError("--glove is for a new model: one that is fine-tuned keeps its words")
    if start and locate(start).resolve() == out.resolve():
        raise UnbraidError(f"-o {out} would overwrite the model that --from names; give another folder")
    if out.exists() and not out.is_dir():
        raise UnbraidError(f"-o {out} is a file; give a folder")
    questions = load_question_recipe(recipe, settings or ()) if recipe and not start else None
    chosen = questions or load_recipe(recipe or "fine-tune", settings or ())
    # The card is shared with the checkpoint, so it names no folder of this machine.
    words = ["unbraid", "train", *[Path(recipe or "").name] * bool(recipe), "--data", "DATA", "-o", "OUT"]
    words += ["--from", Path(start).name] if start else ["--glove", glove.name] if glove else []
    command = shlex.join([*words, "--seed", str(seed), *(word for each in settings or () for word in ("--set", each))])

    from ..models.backends.devices import prepare_to_train
    from ..training.data.cache import Cache

    device, kept = prepare_to_train(device), Cache(cache or out / "cache")
    if not isinstance(chosen, Recipe):
        from ..training.questions.train import train_questions

        lines = train_questions(chosen, data, out, seed, kept, ConsoleProgress(), command)
    elif start:
        lines = _fine_tune(start, chosen, data, flags.options(channel), out, seed, kept, device, command)
    else:
        lines = _train(chosen, data, glove, out, seed, kept, device, command)
    print(
        *lines, f"The checkpoint is in {out}. {kept.folder} only speeds up another run, and can be deleted.", sep="\n"
    )


def _train(
    recipe: Recipe, data: Path, glove: Path | None, out: Path, seed: int, cache: "Cache", device: str, command: str
) -> list[str]:
    from ..training.data.training_data import TrainingData
    from ..training.fitting.card import describe_trained
    from ..training.fitting.train import train

    prepared = TrainingData(recipe, data, glove, cache, device, ConsoleProgress())
    engine, _ = train(prepared, out, seed)
    return describe_trained(out, engine, prepared, command)


def _fine_tune(
    start: str,
    recipe: Recipe,
    data: Path,
    options: ReadOptions,
    out: Path,
    seed: int,
    cache: "Cache",
    device: str,
    command: str,
) -> list[str]:
    from ..models import Engine
    from ..threads.questions.model import QuestionModel
    from ..training.fitting.card import write_card
    from ..training.fitting.fine_tuning import MOST_MESSAGES, TooFewLabels, fine_tune
    from ..training.questions.fine_tuning import FEWEST_MARKS, fine_tune_questions
    from ..training.questions.train import save_beside

    old, questions, progress = Engine.load(start, device), QuestionModel.load(start), ConsoleProgress()
    records = list(deque((each for each in read(data, options, warn) if each.message.kind != "system"), MOST_MESSAGES))
    marks, inherited = (
        sum(bool(each.message.marks) for each in records),
        f"All that {old.label} was trained on: see its card.",
    )
    try:
        new, comparison, sources = fine_tune(old, records, recipe.fitting, out, seed, cache, progress)
    except TooFewLabels as error:
        if marks < FEWEST_MARKS:
            raise UnbraidError(f"{error}; or else {FEWEST_MARKS} marks on questions, and it has {marks}") from None
        threads, lines = start, [f"The threading model is unchanged: {error}."]
    else:
        doubt = comparison.doubt()
        verdict = f"Not recommended: {doubt}." if doubt else f"It beat {old.name} there."
        scores = [f"- {line}" for line in (*comparison.summary().splitlines(), verdict)]
        write_card(out, new, f"{old.name}, fine-tuned.", [inherited, *sources], command, scores)
        threads, lines = str(out), [comparison.summary(), comparison.advice(start, str(out))]
    tuned, verdict = None, f"The question model is unchanged: it needs {FEWEST_MARKS} marks, and the chat has {marks}."
    if marks >= FEWEST_MARKS:
        tuned, verdict = fine_tune_questions(questions, old, records, seed, progress)
    sources = [
        f"All that {questions.name} was trained on: see its card.",
        *[f"{marks:,} marks of its user's."] * bool(tuned),
    ]
    save_beside(threads, out, tuned or questions, sources, command, [verdict])
    return [*lines, verdict]
