"""`unbraid train`."""

import shlex
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from ..formats import read
from ..models.catalog import locate
from ..schema import UnbraidError
from ..training.fitting.recipe import Recipe, load_question_recipe, load_recipe, names
from .groups import with_group
from .progress import ConsoleProgress
from .reading import ReadFlags, warn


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

    device, kept, progress = prepare_to_train(device), Cache(cache or out / "cache"), ConsoleProgress()
    if not isinstance(chosen, Recipe):
        from ..training.questions.train import train_questions

        lines = train_questions(chosen, data, out, seed, kept, progress, command)
    elif start:
        from ..training.teaching import teach

        records = read(data, flags.options(channel), warn)
        lines = teach(start, records, chosen.fitting, out, seed, kept, device, progress, command)
    else:
        from ..training.data.training_data import TrainingData
        from ..training.fitting.card import describe_trained
        from ..training.fitting.train import train

        prepared = TrainingData(chosen, data, glove, kept, device, progress)
        lines = describe_trained(out, train(prepared, out, seed)[0], prepared, command)
    print(
        *lines, f"The checkpoint is in {out}. {kept.folder} only speeds up another run, and can be deleted.", sep="\n"
    )
