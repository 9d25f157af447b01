"""`unbraid evaluate --corpus requests`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ...models import Engine
from ...review.reviewer import Reviewer
from ...threads.questions.model import QuestionModel
from ..evaluation.predict import reviewed, threaded
from ..evaluation.report import rates
from .labels import load_requests
from .scores import as_marked, by_corpus, table, titles_right


def evaluate_questions(
    data: Path, split: str, corpora: Sequence[str], model: str, device: str, reviewer: Reviewer | None
) -> tuple[dict[str, Any], str]:
    """The figures, and the same as text."""
    logs = [log for name in corpora for log in load_requests(data, split, name)]
    engine, judge = Engine.load(model, device), QuestionModel.load(model)
    channels = threaded(engine, [each.log for each in logs])
    scores = by_corpus(logs, list(map(judge.judge, channels)))
    if reviewer:
        after = by_corpus(logs, [as_marked(judge, channel) for channel in reviewed(reviewer, channels)])
        scores |= {f"{name}, reviewed": own for name, own in after.items()}
    source = f"{judge.name} on the threads of {engine.label}"
    figures = {name: {key: rates(counts) for key, counts in own.items()} for name, own in scores.items()}
    text = "\n".join([f"{source}, requests {split}", "", *table(scores), "", titles_right(judge, logs, channels)])
    return {"source": source, "split": split, "corpora": figures}, text
