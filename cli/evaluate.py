"""`unbraid evaluate`."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from fractions import Fraction
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Option

from ..formats.writers.controls import say
from ..schema import UnbraidError
from .groups import with_group
from .review import LlmFlags

if TYPE_CHECKING:
    from ..training.data.logs import Log
    from ..training.evaluation.predict import Advance


_WITH_REQUESTS = ("modern", "discord")


def _share(text: str) -> float:
    try:
        share = float(Fraction(text) if "/" in text else text)
    except (ValueError, ArithmeticError):
        share = -1
    if not 0 <= share <= 1:
        raise typer.BadParameter("give a share from 0 to 1, such as 0.25 or 1/3")
    return share


@with_group(LlmFlags, "llm")
def evaluate(
    llm: LlmFlags,
    data: Annotated[
        Path | None, Option(help="The corpus's data/ folder, or a folder that holds irc/ and the others.")
    ] = None,
    split: Annotated[str, Option(help="train, dev or test.")] = "dev",
    corpus: Annotated[
        list[str] | None,
        Option(
            help="ubuntu, channel-two, new-domains, gitter, modern, discord or all, and may be repeated;"
            " or requests, which scores questions and answers.",
            show_default="ubuntu",
        ),
    ] = None,
    model: Annotated[str | None, Option(help="A model's name, or a checkpoint's folder.")] = None,
    links: Annotated[str | None, Option(help="Links or thread labels: a file, a folder or a quoted pattern.")] = None,
    against: Annotated[str | None, Option(help="Another model, or other links, to compare with.")] = None,
    write_links: Annotated[Path | None, Option(help="Write the links to this file, or into this folder.")] = None,
    as_json: Annotated[bool, Option("--json", help="Print every figure as JSON.")] = False,
    served: Annotated[bool, Option("--served", help="Score one parent a message, as the service gives.")] = False,
    plot: Annotated[Path | None, Option(help="Write the reliability plot of `confidence` to this SVG file.")] = None,
    reveal: Annotated[
        float | None,
        Option(parser=_share, metavar="FRACTION", help="Run again with this share of gold links as native replies."),
    ] = None,
    rename: Annotated[bool, Option("--rename", help="Run again with every nick replaced.")] = False,
    seed: Annotated[int, Option(help="For the intervals, --reveal and --rename.")] = 0,
    device: Annotated[str, Option(help="auto, cpu or cuda.")] = "auto",
    review: Annotated[
        str | None,
        Option(
            metavar="hindsight|llm", help="Also score this reviewer. Without --data, llm is tried on a made-up room."
        ),
    ] = None,
) -> None:
    """Score a model, or anyone's links, against labelled logs."""
    from ..review.llm.reviewer import LlmReviewer

    reviewer = llm.reviewer(review) if review else None
    if isinstance(reviewer, LlmReviewer):
        if data is None:
            reviewer.try_room()
            return
        reviewer.checked, model = True, model or (None if links else "default")
    if data is None:
        raise UnbraidError("name the labelled logs with --data DIR")
    if (model is None) == (links is None):
        raise UnbraidError("give one of --model (such as --model default) and --links")
    for flag, given in {"--plot": plot, "--reveal": reveal is not None, "--rename": rename, "--review": review}.items():
        if given and model is None:
            raise UnbraidError(f"{flag} needs --model: a file of links cannot be run again, and has no confidence")
    for path in (write_links, plot):
        if path and not path.parent.is_dir():
            raise UnbraidError(f"cannot write {path}: there is no folder {path.parent}")

    if corpus == ["requests"]:
        from ..training.questions.evaluation import evaluate_questions

        if model is None or against or write_links or plot or reveal is not None or rename:
            raise UnbraidError("--corpus requests takes --model, and no flag that is about links")
        figures, text = evaluate_questions(data, split, _WITH_REQUESTS, model, device, reviewer)
        print(json.dumps(figures, indent=2) if as_json else text)
        if reviewer:
            reviewer.raise_if_failed()
        return

    from ..training.evaluation import calibration, link_files, reliability_plot, report_text
    from ..training.evaluation.run import Evaluation, Files, model_or_files, run_model

    logs = _logs(data, split, corpus or ["ubuntu"])
    named = (review, reviewer) if review and reviewer else None
    with _progress() as advance:
        system = Files(links) if links is not None else run_model(model or "", device, served, advance)
        other = None if against is None else model_or_files(against, device, served, advance)
        predictions, reports = Evaluation(system, other, reveal, rename, seed, named).run(logs)

    figures = {"source": system.name, "split": split, "corpora": reports}
    texts = (
        [] if as_json else [report_text.render(f"{system.name} on {name} {split}", reports[name]) for name in reports]
    )
    labelled = [name for name in reports if name in _WITH_REQUESTS]
    if isinstance(reviewer, LlmReviewer) and not reviewer.failure and labelled and (data / "requests").is_dir():
        from ..training.questions.evaluation import evaluate_questions

        reviewer.say = lambda _: None  # the same readings, from the cache
        figures["questions"], text = evaluate_questions(data, split, labelled, model or "", device, reviewer)
        texts.append(text)
    print(json.dumps(figures, indent=2) if as_json else "\n\n\n".join(texts))
    if write_links:
        link_files.write_links(write_links, logs, predictions)
    if plot:
        bins = calibration.reliability(calibration.outcomes(logs, predictions))
        plot.write_text(reliability_plot.plot(bins, f"{system.name}, {split} logs"), encoding="utf-8")
    if reviewer:
        reviewer.raise_if_failed()


def _logs(data: Path, split: str, named: list[str]) -> list["Log"]:
    """A corpus that is asked for by name must have the split."""
    from ..training.data.corpora import CORPORA, folder_of, has, load

    chosen = dict.fromkeys(name for each in named for name in each.split(","))
    if "all" in chosen:
        absent = [name for name in ("modern", "discord") if has(name, split) and not folder_of(data, name).is_dir()]
        for name in absent:
            say(f"warning: {data} holds no {name}/, so that corpus is left out")
        return load(data, split, [name for name in CORPORA if name not in absent])
    return [log for name in chosen for log in load(data, split, [name])]


@contextmanager
def _progress() -> Iterator["Advance"]:
    from rich.console import Console
    from rich.progress import Progress, SpinnerColumn, TimeElapsedColumn

    console = Console(stderr=True)
    columns = SpinnerColumn(), "{task.completed:,} lines assigned", TimeElapsedColumn()
    with Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as progress:
        task = progress.add_task("", total=None, visible=False)
        yield lambda lines: progress.update(task, advance=lines, visible=True)
