"""`is_question` on held-out messages that open a thread. With --fit, it first makes threads/wording.json anew."""

import json
import random
import re
import runpy
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import NamedTuple
from zlib import crc32

import numpy as np
from scipy.optimize import minimize
from scipy.sparse import csr_matrix, hstack
from scipy.special import expit

from benchmarks.labelled_chat import ChatLine, label_rows, language_of, lines_by_file, parser_of
from unbraid.threads.questions.rules import is_question
from unbraid.threads.wording import WEIGHTS, Judgement, features, plain_words, scale, stems
from unbraid.training.data.corpora import load
from unbraid.training.evaluation.metrics import Counts

WRITERS = 12
"""A word or pair has a weight only if this many people wrote it."""
SMALLEST = 0.25


class Labelled(NamedTuple):
    file: str
    drawn: str
    label: str
    text: str

    @property
    def held_out(self) -> bool:
        return "/dev/" in self.file or crc32(self.file.encode()) % 4 == 0


def labelled(data: Path) -> list[Labelled]:
    files, rows = lines_by_file(data), label_rows("questions.tsv")
    return [
        Labelled(name, drawn, label, files[name][key].text) for name, drawn, label, ids in rows for key in ids.split()
    ]


def dev_openings(data: Path) -> list[tuple[str, bool]]:
    asking = dict(row[0].split(":") for row in label_rows("dev_questions.txt"))
    return [
        (message.text, str(line) in asking.get(log.name, "").split())
        for log in load(data, "dev", ("ubuntu", "channel-two", "new-domains", "gitter"))
        for line in log.labelled
        if log.threads[line] == line and (message := log.messages[line]).kind != "system" and not message.bot
    ]


def vocabulary(lines: Sequence[tuple[ChatLine, str]], cues: set[str]) -> dict[str, int]:
    """Without names: a word must be common in lower case, and very common if it begins someone's name."""
    written, plain = defaultdict(set), defaultdict(set)
    for line, words in lines:
        written[line.author].update(features(words), features(unmarked(words)) if "?" in words else ())
        plain[line.author].update(stems(plain_words(re.sub(r"\b[A-ZА-Я]\w*", "", line.text))))
    writers, plain_writers = (Counter(each for own in by.values() for each in own) for by in (written, plain))
    names = {stem for author in written for stem in stems(plain_words(re.sub("(?<=[a-z])(?=[A-Z0-9_])", " ", author)))}
    common = {word for word, count in plain_writers.items() if count >= (5 * WRITERS if word in names else WRITERS)}
    common -= {"fuck", "shit", "ubotu", "camperb"}
    kept = (each for each, count in writers.items() if count >= WRITERS)
    kept = (each for each in kept if each[0] == "#" or common.issuperset(each.split()))
    return {feature: number for number, feature in enumerate(sorted({*kept, *cues}))}


def unmarked(words: str) -> str:
    return words.replace(" ? ", " . ").strip(" .")


def guessed_labels(lines: Iterable[tuple[ChatLine, str]], cues: set[str]) -> Iterable[tuple[str, bool, float]]:
    """Words with no question mark, whether they probably ask, and how far to trust that."""
    chance = random.Random(0)
    for line, words in lines:
        if "?" in words:
            yield unmarked(words), True, 3 if line.opens else 0.25
            trouble = " ".join(part for part in re.split(r"(?<=[.!?\n])", words) if "?" not in part).strip()
            if line.opens and len(trouble) > 30:
                yield trouble, True, 3
        elif cues.intersection(features(words)):
            yield words, True, 3 if line.opens else 0.6
        elif line.opens and len(words) > 30 and "link" not in words:
            yield words, True, 0.25
        elif not line.opens and chance.random() < 0.5:
            yield words, False, 1


def matrix(texts: Iterable[str], numbers: dict[str, int]) -> csr_matrix:
    values, columns, ends = [], [], [0]
    for words in texts:
        found = features(words)
        known = [numbers[feature] for feature in found if feature in numbers]
        columns += known
        values += [1 / scale(len(found))] * len(known)
        ends.append(len(columns))
    return csr_matrix((values, columns, ends), shape=(len(ends) - 1, len(numbers)))


def regression(inputs: csr_matrix, targets: np.ndarray, trust: np.ndarray | float, decay: float) -> np.ndarray:
    """Logistic. The bias comes first."""

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        odds = inputs @ weights[1:] + weights[0]
        errors = trust * (expit(odds) - targets)
        total = (trust * (np.logaddexp(0, odds) - targets * odds)).sum() + decay / 2 * weights[1:] @ weights[1:]
        return total, np.r_[errors.sum(), errors @ inputs + decay * weights[1:]]

    return minimize(loss, np.zeros(inputs.shape[1] + 1), jac=True, method="L-BFGS-B", options={"maxiter": 80}).x


def fit(data: Path) -> None:
    examples = labelled(data)
    phrases = [(plain_words(cue), label) for label, row in label_rows("cues.tsv") for cue in row.split(", ")]
    cues = {" ".join(stems(words)) for words, label in phrases if label == "request"}
    unseen = {each.text for each in examples}
    texts = {
        line.text: line for name, file in lines_by_file(data).items() if "/dev/" not in name for line in file.values()
    }
    lines = [(line, plain_words(text)) for text, line in texts.items() if text not in unseen]
    numbers = vocabulary(lines, {each for words, _ in phrases for each in features(words)})

    # Question marks label the whole corpus, roughly. The true labels then say how far to go by that.
    words, asks, trust = zip(*guessed_labels(lines, cues), strict=True)
    rough = regression(matrix(words, numbers), np.array(asks, float), np.array(trust), 1.0)[1:]
    cued = np.array([3.0 * (feature in cues) for feature in numbers])
    known = [(plain_words(each.text), each.label) for each in examples if not each.held_out]
    known += 3 * phrases
    tasks = {
        Judgement.UNMARKED: ([(words, label != "none") for words, label in known if "?" not in words], [rough, cued]),
        Judgement.MARKED: ([(words, label != "none") for words, label in known if "?" in words], [cued]),
        Judgement.REQUEST: ([(words, label == "request") for words, label in known if label != "none"], [cued]),
    }
    fitted = {}
    for judgement, (pairs, priors) in tasks.items():
        inputs, starts = matrix((words for words, _ in pairs), numbers), np.array(priors).T
        targets = np.array([target for _, target in pairs], float)
        bias, *rest = regression(hstack([inputs, inputs @ starts]).tocsr(), targets, 1.0, 0.1)
        weights = rest[: len(numbers)] + starts @ rest[len(numbers) :]
        kept = {
            name: round(weight, 2) for name, weight in zip(numbers, weights, strict=True) if abs(weight) >= SMALLEST
        }
        fitted[judgement] = {"": round(bias, 2), **kept}
    WEIGHTS.write_text(json.dumps(fitted, ensure_ascii=False, separators=(",", ":")) + "\n", "utf-8")


def measure(rule: Callable[[str], bool], openings: Sequence[tuple[str, bool]]) -> str:
    found = [asks for text, asks in openings if rule(text)]
    counts = Counts(sum(asks for _, asks in openings), len(found), sum(found))
    return f"{counts.precision:.1f}, {counts.recall:.1f}, {counts.f1:.1f}"


def main() -> None:
    parser = parser_of(__doc__)
    parser.add_argument("--fit", action="store_true")
    parser.add_argument("--against", metavar="FILE", help="a Python file with another is_question")
    arguments = parser.parse_args()
    if arguments.fit:
        fit(arguments.data)
    rules = {"`is_question`": is_question, "holds a `?`": lambda text: "?" in text or "？" in text}
    if arguments.against:
        rules[arguments.against] = runpy.run_path(arguments.against)["is_question"]
    sets = defaultdict(list)
    for each in labelled(arguments.data):
        if each.held_out and each.drawn == "opening":
            room = "Ubuntu, with no `?`" if each.file.startswith("irc") else language_of(each.file)
            for name in (room, "all of those"):
                sets[name].append((each.text, each.label != "none"))
    sets["IRC and Gitter dev logs"] = dev_openings(arguments.data)
    print("Precision, recall and F1.\n\n| openings | messages | questions |", *(f"{name} |" for name in rules))
    print("|---" * (3 + len(rules)) + "|")
    for name, openings in sets.items():
        scores = (f"{measure(rule, openings)} |" for rule in rules.values())
        print(f"| {name} | {len(openings)} | {sum(asks for _, asks in openings)} |", *scores)


if __name__ == "__main__":
    main()
