"""From the recipe `questions` to a question model, and its card."""

import shutil
from collections.abc import Sequence
from functools import cache, partial
from pathlib import Path
from random import Random

import numpy as np

from ...models import Engine
from ...models.catalog import CARD, CONFIG, QUESTIONS, WEIGHTS, locate
from ...models.checkpoint import write_whole
from ...schema import StoredMessage
from ...threads.questions.features import AHEAD
from ...threads.questions.model import QuestionModel, Thresholds, decide, is_question
from ..data import corpora
from ..data.cache import Cache, digest_of_logs
from ..data.variations import vary_in_place
from ..evaluation.metrics import Counts
from ..evaluation.predict import threaded
from ..fitting.card import CREDITS
from ..fitting.recipe import QuestionRecipe
from ..progress import Progress
from .fitting import Example, example, fit
from .labels import RequestLog, load_requests
from .scores import by_corpus, score, table, titles_right

QUESTIONS_CARD = "QUESTIONS.md"
_LONGEST_SEEN = 12


def train_questions(
    recipe: QuestionRecipe, data: Path, out: Path, seed: int, kept: Cache, progress: Progress, command: str
) -> list[str]:
    """`out` becomes the threading checkpoint with this question model. Gives the table of dev scores."""
    engine = Engine.load(recipe.threads, "cpu")
    train, dev = (
        [
            log
            for name in recipe.corpora
            if corpora.has(name, split)
            for log in load_requests(data, split, name)[: recipe.logs]
        ]
        for split in ("train", "dev")
    )
    logs = [each.log for each in train]

    @cache
    def examples() -> list[list[Example]]:
        progress.say("threading the logs")
        random = Random(seed)
        forms = zip(threaded(engine, logs), threaded(engine, [vary_in_place(log, random) for log in logs]), strict=True)
        made = [_forms(each, *own, random) for each, own in zip(train, forms, strict=True)]
        return [own for each, own in zip(logs, made, strict=True) for _ in range(recipe.repeats.get(each.corpus, 1))]

    key = digest_of_logs(logs, [each.requests for each in train], engine.label, recipe.repeats, recipe.fitting, seed)
    members = [
        kept.get(f"questions-{key}-{own}", partial(lambda own: fit({}, examples(), recipe.fitting, own, progress), own))
        for own in range(seed, seed + recipe.members)
    ]
    stored = threaded(engine, [each.log for each in dev])
    thresholds = choose_thresholds(QuestionModel(members, Thresholds()), dev, stored, recipe.answer_precision)
    model = QuestionModel(members, thresholds)
    scores = [*table(by_corpus(dev, list(map(model.judge, stored)))), "", titles_right(model, dev, stored)]
    sources = [CREDITS[name] for name in recipe.corpora]
    save_beside(
        recipe.threads,
        out,
        model,
        sources,
        command,
        [f"On `{engine.name}`'s threads. These sets also chose the thresholds.", "", *scores],
    )
    return scores


def _forms(
    labelled: RequestLog, plain: Sequence[StoredMessage], varied: Sequence[StoredMessage], random: Random
) -> list[Example]:
    """As it is, varied, and live: a question must be judged rightly while its conversation is still going on."""
    log, lines = labelled.log, np.arange(len(plain))
    labels = labelled.requests, labelled.first, log.threads if set(log.labelled) - log.given else None
    cuts = np.cumsum([random.randint(1, _LONGEST_SEEN) for _ in lines])
    live = example(
        random.choice([plain, varied]), *labels, cuts[cuts.searchsorted(lines, "right")].clip(max=len(lines))
    )
    return [*[example(plain, *labels)] * 2, *[example(varied, *labels)] * 2, live]


def choose_thresholds(
    model: QuestionModel, dev: Sequence[RequestLog], stored: Sequence[Sequence[StoredMessage]], precision: float
) -> Thresholds:
    """The answer's, as low as gives that precision."""
    found = [(model.candidates(messages), messages) for messages in stored]

    def scores(tried: Thresholds) -> dict[str, Counts]:
        return score(
            dev, [[decide(each, said, tried) for each in own if is_question(each, tried)] for own, said in found]
        )

    options = [Thresholds(answer=percent / 100) for percent in range(25, 96)]
    return next((each for each in options if scores(each)["answer"].precision >= precision), options[-1])


def save_beside(
    threads: str | Path, out: Path, model: QuestionModel, sources: Sequence[str], command: str, scores: Sequence[str]
) -> None:
    """With a copy of the threading checkpoint, so that `--model` takes the folder."""
    out.mkdir(parents=True, exist_ok=True)
    for path in (locate(threads) / name for name in (CONFIG, WEIGHTS, CARD)):
        if path.is_file() and path.parent.resolve() != out.resolve():
            shutil.copyfile(path, out / path.name)
    write_whole(out / QUESTIONS, model.to_bytes())
    weights = sum(each.size for network in model.networks for each in network.weights.values())
    sections = [
        f"# {model.name}",
        f"Finds requests for help, their outcomes and their answers. It has {weights:,} trained weights.",
        "## Data",
        "The requests of the corpora are all model-labelled. The logs and their links are credited here.",
        "\n".join(f"- {line}" for line in sources),
        f"## Training\n\n```\n{command}\n```",
        "## Scores",
        "\n".join(scores),
        "Thresholds: " + ", ".join(f"{name} {value}" for name, value in model.thresholds._asdict().items()) + ".",
        "## Limits",
        f"- An answer is among the {AHEAD} lines after a question in its thread, or just after it in the channel.\n"
        "- It takes no bot's line for a question or an answer.\n"
        "- Most of its chat is in English and about software. Its word vectors cover many languages.",
    ]
    (out / QUESTIONS_CARD).write_text("\n\n".join(sections) + "\n", encoding="utf-8")
