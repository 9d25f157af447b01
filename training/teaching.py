"""`unbraid train --from`: teaches both models a user's own chat, each as far as its labels allow."""

from collections import deque
from collections.abc import Iterable
from pathlib import Path

from ..formats import Record
from ..models import Engine
from ..schema import UnbraidError
from ..threads.questions.model import QuestionModel
from .data.cache import Cache
from .fitting.card import write_card
from .fitting.fine_tuning import MOST_MESSAGES, TooFewLabels, fine_tune
from .fitting.recipe import Fitting
from .progress import Progress
from .questions.fine_tuning import FEWEST_MARKS, fine_tune_questions
from .questions.train import save_beside

_INHERITED = "All that {} was trained on: see its card."


def teach(
    start: str,
    chat: Iterable[Record],
    fitting: Fitting,
    out: Path,
    seed: int,
    cache: Cache,
    device: str,
    progress: Progress,
    command: str,
) -> list[str]:
    """Writes the checkpoint and its cards. Gives the verdicts, to be printed."""
    old, questions = Engine.load(start, device), QuestionModel.load(start)
    records = list(deque((each for each in chat if each.message.kind != "system"), MOST_MESSAGES))
    marks = sum(bool(each.message.marks) for each in records)
    try:
        new, comparison, sources = fine_tune(old, records, fitting, out, seed, cache, progress)
    except TooFewLabels as error:
        if marks < FEWEST_MARKS:
            raise UnbraidError(f"{error}; or else {FEWEST_MARKS} marks on questions, and it has {marks}") from None
        threads, lines = start, [f"The threading model is unchanged: {error}."]
    else:
        doubt = comparison.doubt()
        verdict = f"Not recommended: {doubt}." if doubt else f"It beat {old.name} there."
        scores = [f"- {line}" for line in (*comparison.summary().splitlines(), verdict)]
        write_card(out, new, f"{old.name}, fine-tuned.", [_INHERITED.format(old.label), *sources], command, scores)
        threads, lines = str(out), [comparison.summary(), comparison.advice(start, str(out))]
    tuned, verdict = None, f"The question model is unchanged: it needs {FEWEST_MARKS} marks, and the chat has {marks}."
    if marks >= FEWEST_MARKS:
        tuned, verdict = fine_tune_questions(questions, old, records, seed, progress)
    sources = [_INHERITED.format(questions.name), *[f"{marks:,} marks of its user's."] * bool(tuned)]
    save_beside(threads, out, tuned or questions, sources, command, [verdict])
    return [*lines, verdict]
