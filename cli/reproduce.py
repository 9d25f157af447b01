"""`unbraid reproduce`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from ..schema import UnbraidError
from ..training.papers.table import load_table, names


def reproduce(
    table: Annotated[str, Argument(help=f"One of {', '.join(names())}.")],
    data: Annotated[Path, Option(help="The corpus's data/ folder, or a folder that holds irc/.")],
    out: Annotated[Path, Option("--out", "-o", help="A folder for the table, each run's result and its checkpoint.")],
    full: Annotated[bool, Option("--full", help="Train at the paper's own sizes. That wants a GPU.")] = False,
    runs: Annotated[
        int | None, Option(min=1, help="Runs for each row; dev chooses among them.", show_default="the table's")
    ] = None,
    seed: Annotated[int, Option(min=0, max=2**31, help="Of each row's first run.")] = 0,
    glove: Annotated[Path | None, Option(help="Start from the word vectors of this GloVe text file.")] = None,
    settings: Annotated[
        list[str] | None, Option("--set", metavar="KEY=VALUE", help="Change every recipe, as in data.logs=2.")
    ] = None,
    cache: Annotated[
        Path | None, Option(help="Prepared data and unfinished runs; runs may share it.", show_default="OUT/cache")
    ] = None,
    device: Annotated[str, Option(help="auto, cpu or cuda.")] = "auto",
) -> None:
    """Train and score every row of a paper's table, and print ours beside theirs. Run it again to resume."""
    chosen = load_table(table)
    chosen = chosen.model_copy(update={"full": full or chosen.full, "runs": runs or chosen.runs})
    if out.exists() and not out.is_dir():
        raise UnbraidError(f"-o {out} is a file; give a folder")

    from ..models.backends.devices import prepare_to_train
    from ..models.checkpoint import write_whole
    from ..training.data.cache import Cache
    from ..training.papers.reproduction import Reproduction, Result
    from ..training.papers.table_text import render
    from .progress import ConsoleProgress

    progress, kept = ConsoleProgress(), Cache(cache or out / "cache")
    work = Reproduction(chosen, data, out, kept, prepare_to_train(device), progress, settings or (), glove, seed)
    results: dict[str, list[Result]] = {}
    for row, result in work.run():
        results.setdefault(row.name, []).append(result)
        write_whole(out / f"{table}.md", render(chosen, results, work.test).encode())
        progress.say(f"{row.name}: link F1 {result.dev_link_f1:.1f} on dev")
    print(render(chosen, results, work.test), end="")
