"""What `unbraid train --from` does to a room's threads, judged on model-labelled stretches that it was not given."""

import argparse
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

import orjson

import unbraid
from benchmarks.command import heading, row
from unbraid.formats import read
from unbraid.models import Engine
from unbraid.review.reviewer import Findings, Proposal, Reviewer, ReviewWindow
from unbraid.training.data import modern
from unbraid.training.data.cache import Cache
from unbraid.training.data.corpora import folder_of
from unbraid.training.evaluation.metrics import score
from unbraid.training.evaluation.predict import predict
from unbraid.training.fitting.fine_tuning import fine_tune
from unbraid.training.fitting.recipe import load_recipe
from unbraid.training.progress import Progress


class LabelReviewer(Reviewer):
    """The corpus's labels, in place of an endpoint's answers."""

    teaches = True

    def __init__(self, labels: dict[str, str]) -> None:
        super().__init__()
        self._labels = labels

    def review(self, window: ReviewWindow) -> Findings:
        found = {each.id: self._labels[each.id] for each in window.movable if each.id in self._labels}
        return Findings({key: Proposal(None if label == key else label, 1.0) for key, label in found.items()})


def reviewed(stretches: Sequence[Path], model: str) -> list[bytes]:
    """What `unbraid split --review llm -o labelled.jsonl` would write."""
    rows = [each | {"channel": path.name} for path in stretches for each in modern.read_rows(path)]
    labels = {each["id"]: each.pop("label") for each in rows if "label" in each}
    stored = unbraid.split(rows, review=LabelReviewer(labels), model=model, device="cpu")
    return [message.model_dump_json().encode() for message in stored]


def measure(name: str, lines: Sequence[bytes], judges: Sequence[Path], options: argparse.Namespace) -> None:
    old, logs = (
        Engine.load(options.model, "cpu"),
        [modern.log_of(path.name, "modern", modern.read_rows(path)) for path in judges],
    )

    def report(engine: Engine, which: str, advice: str) -> None:
        scores = score(logs, [each.parents for each in predict(engine, logs)])
        threads = f"{scores.threads.predicted} of {scores.threads.gold}"
        row(name, which, threads, scores.link.f1, scores.start.f1, scores.ari, scores.exact.f1, advice)

    report(old, "old", "")
    with TemporaryDirectory() as temporary:
        folder, fitting = Path(temporary), load_recipe("fine-tune", options.set).fitting
        (chat := folder / "chat.jsonl").write_bytes(b"\n".join(lines))
        for seed in range(options.seeds):
            new, comparison, _ = fine_tune(old, read(chat), fitting, folder / "out", seed, Cache(folder), Progress())
            report(new, f"seed {seed}", f"{comparison.doubt() or 'serve it'} (p = {comparison.p:.2g})")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter)
    parser.add_argument("--data", type=Path, required=True, help="a folder that holds modern/")
    parser.add_argument("--model", default="default", help="a checkpoint's name or folder")
    parser.add_argument("--replies", type=int, default=3000, help="Telegram messages whose native replies teach")
    parser.add_argument("--rooms", nargs="*", default=["php", "ruby"], help="Gitter rooms that a reviewer labels")
    parser.add_argument("--seeds", type=int, default=1, help="runs of each case")
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE", help="changes the recipe")
    options = parser.parse_args()
    corpus = folder_of(options.data, "modern")
    heading("labels", "model", "threads", "right parent", "start F1", "ARI", "exact F1", "advice")
    if options.replies:
        rows = modern.read_rows(corpus / f"unlabelled/telegram-qa_load{modern.ENDING}")[-options.replies :]
        measure("Telegram's replies", list(map(orjson.dumps, rows)), sorted(corpus.glob("dev/telegram-*")), options)
    for room in options.rooms:
        # Each half of the room's stretches teaches in turn, and the other judges.
        stretches = sorted(corpus.glob(f"*/gitter-{room}-[0-9]*"))
        for half in (0, 1):
            lines = reviewed(stretches[half::2], options.model)
            measure(f"{room}, half {half + 1}", lines, stretches[1 - half :: 2], options)


if __name__ == "__main__":
    main()
