"""Asked before, on the corpora's labelled repeats: whole rooms, with the model's own threads and questions.

Each labelled request is put to all that was asked before it. With --fit, the similarity model for the checkpoint's
encoder, or for none, is fitted anew and written to the package.
"""

import asyncio
import json
from argparse import ArgumentParser
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import asdict, replace
from datetime import timedelta
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, logit

import unbraid
from benchmarks.command import heading, row
from unbraid.schema import CLOSE_SCORE, HINT_SCORE, Period, Question, StoredMessage
from unbraid.threads.insights import Insights, encoder_of
from unbraid.threads.local import LocalChannel
from unbraid.threads.questions.listing import all_records, describe
from unbraid.threads.questions.model import QuestionModel
from unbraid.threads.retrieval import similarity
from unbraid.threads.retrieval.nearest import Candidates, Filter
from unbraid.threads.retrieval.queries import Encoder
from unbraid.threads.retrieval.similarity import SimilarityModel
from unbraid.threads.retrieval.subjects import subject_of_text

_RIDGE, _FALSE, _SMALL = 0.2, 0.17, (10, 50)
SET_BY_HAND = {"burial": -3.0, "scarcity": 0.7}
"""They keep false offers level as a room grows. Three large rooms, two labelled only near their ends, cannot tell."""
_UNLABELLED = (
    "discord/*/*python-help*",
    "modern/unlabelled/slack-haskell-jp-questions*",
    "modern/unlabelled/zulip-ncar-python-questions*",
    "modern/unlabelled/gitter-Russian*",
    "modern/unlabelled/gitter-portugues*",
    "modern/unlabelled/gitter-python*",
)


class Trial(NamedTuple):
    room: str
    is_repeat: bool
    found: Candidates
    right: set[int]
    """The seqs of the questions that count as right."""
    labelled_from: int
    """Before this seq, a question that counts as wrong may be right."""


async def questions_in(room: LocalChannel) -> list[Question]:
    return [each async for records in all_records(room) for each in await describe(room, records)][::-1]


async def trials_in(room: LocalChannel, retrieval: Insights, labels: dict, size: int = 0) -> list[Trial]:
    """With a `size`, the room has only so many questions before each request."""
    by_id, questions = {message.id: message for message in room}, await questions_in(room)
    holding = {key: each.seq for each in questions for key in each.line_ids}
    asked_by = defaultdict(set)
    for each in questions:
        asked_by[each.person, each.thread_id].add(each.seq)
    groups = labels["same"] + [[request] for request in labels["once"]]
    labelled_from, trials = min(by_id[request[0]].seq for group in groups for request in group), []
    await retrieval.similar("")
    for group in groups:
        earlier: list[StoredMessage] = []
        for lines in sorted(([by_id[key] for key in request] for request in group), key=lambda lines: lines[0].seq):
            place = bisect_left(questions, lines[0].timestamp, key=lambda each: each.timestamp)
            since = questions[place - size].timestamp if 0 < size < place else None
            period = Period(since, lines[0].timestamp - timedelta(microseconds=1))
            text = "\n".join(line.text for line in lines)
            found = await retrieval.candidates(text, Filter([room.channel], period), 10)
            # A question that began a line earlier holds the request itself, which had not been written yet.
            own = {holding.get(line.id) for line in lines}
            found = found._replace(
                threads=[None if seq in own else key for (seq, _), key in zip(found.places, found.threads, strict=True)]
            )
            right = {seq for line in earlier for seq in asked_by[line.person, line.thread_id]} - own
            is_repeat = any(since is None or line.timestamp >= since for line in earlier)
            trials.append(Trial(room.channel, is_repeat, found, right, labelled_from))
            earlier += lines
    return trials


def offers(trial: Trial, model: SimilarityModel, answered: bool = False, first: int = 0) -> list[tuple[float, bool]]:
    """Best first, from the seq `first` on: each one's score, and whether it is right."""
    found = trial.found
    if not found.places:
        return []
    shown = [key is not None and seq >= first for (seq, _), key in zip(found.places, found.threads, strict=True)]
    chances = model.probability(found.features, found.standing) * shown * (found.standing >= answered)
    return [(score, seq in trial.right) for (seq, _), score in found._replace(probabilities=chances).best() if score]


def fit(trials: Sequence[Trial], start: SimilarityModel) -> SimilarityModel:
    """On the labelled parts of the rooms. No likeness may count against a pair."""
    trials = [each for each in trials if each.found.places]
    pairs = [(each, *pair) for each in trials for pair in zip(each.found.places, each.found.threads, strict=True)]
    kept = np.array([key is not None and seq >= each.labelled_from for each, (seq, _), key in pairs])
    truth = np.array([seq in each.right for each, (seq, _), _ in pairs])[kept]
    names = [name for name in trials[0].found.features if start.centre or name != "encoded_meaning"]
    columns = {name: np.concatenate([each.found.features[name] for each in trials])[kept] for name in names}
    fixed = sum(weight * columns.pop(name) for name, weight in SET_BY_HAND.items())
    inputs = np.stack([np.ones(len(truth)), *columns.values()], axis=1)

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        odds, slopes = inputs @ weights + fixed, np.r_[0, weights[1:]]
        total = np.logaddexp(0, odds).sum() - odds[truth].sum() + _RIDGE * slopes @ slopes
        return total, inputs.T @ (expit(odds) - truth) + 2 * _RIDGE * slopes

    bounds = [(None, 0) if name in ("bias", "length", "mid_thread") else (0, None) for name in ("bias", *columns)]
    bias, *weights = minimize(loss, np.zeros(len(bounds)), jac=True, bounds=bounds).x.round(2).tolist()
    model = replace(start, bias=bias, weights=dict(zip(columns, weights, strict=True)) | SET_BY_HAND)
    # A small shift lets one bar for "close" serve every model.
    firsts = [score for each in trials if not each.is_repeat for score, _ in offers(each, model)[:1]]
    return replace(model, bias=round(bias + float(logit(CLOSE_SCORE) - logit(np.quantile(firsts, 1 - _FALSE))), 2))


def report(name: str, trials: Sequence[Trial], models: dict[str, SimilarityModel], labelled: bool = False) -> None:
    """`models` is by room. With `labelled`, only the labelled part of a room is offered."""

    def ranked(each: Trial, answered: bool = False) -> list[tuple[float, bool]]:
        return offers(each, models[each.room], answered, labelled * each.labelled_from)

    repeats = [ranked(each) for each in trials if each.is_repeat]
    firsts = [max(ranked(each), default=(0,))[0] for each in trials if not each.is_repeat]
    hints = [right for each in trials for score, right in ranked(each, answered=True)[:1] if score >= HINT_SCORE]

    def share(count: int, least: float) -> float:
        return 100 * np.mean([any(right and score >= least for score, right in found[:count]) for found in repeats])

    false, at_20 = 100 * np.mean(np.array(firsts) >= CLOSE_SCORE), share(3, np.quantile(firsts, 0.8) + 1e-9)
    row(name, len(repeats), share(3, 0), share(3, CLOSE_SCORE), false, at_20, f"{sum(hints)} of {len(hints)}")


def report_calibration(trials: Sequence[Trial], models: dict[str, SimilarityModel]) -> None:
    made = np.array(
        [offer for each in trials for offer in offers(each, models[each.room], first=each.labelled_from)[:3]]
    )
    heading("score, held out, labelled parts", "offers", "mean score, %", "right, %")
    for low, high in ((0, 0.05), (0.05, CLOSE_SCORE), (CLOSE_SCORE, 0.4), (0.4, HINT_SCORE), (HINT_SCORE, 1)):
        inside = made[(low < made[:, 0]) & (made[:, 0] <= high)]
        row(f"{low} to {high}", len(inside), *(100 * inside.mean(axis=0)).tolist())


async def report_unlabelled(rooms: Sequence[LocalChannel], encoder: Encoder | None) -> None:
    """Some of these offers are right, so there are fewer false ones."""
    heading("a room with no labels", "questions", "that get a close offer, %")
    for room in rooms:
        retrieval, questions, offered = Insights(room, encoder=encoder), await questions_in(room), 0
        for each in questions:
            before = Period(until=each.timestamp - timedelta(microseconds=1))
            offered += bool((await retrieval.similar(each.full_text, period=before, exclude=each.thread_id)).threads)
        row(room.channel, len(questions), 100 * offered / len(questions))


async def centre_of(rooms: Sequence[LocalChannel], encoder: Encoder) -> list[float]:
    samples = [(await questions_in(room))[-100:] for room in rooms]
    vectors = await encoder.encode([subject_of_text(each.full_text).text for sample in samples for each in sample])
    return vectors.mean(axis=0, dtype=float).round(4).tolist()


async def run(rooms: list[LocalChannel], labels: list[dict], encoder: Encoder | None, refit: bool) -> None:
    name, models = encoder.name if encoder else "", similarity.models()
    if encoder and refit:
        models[name] = replace(models.get(name, models[""]), centre=await centre_of(rooms, encoder))
    labelled = [(room, Insights(room, encoder=encoder), own) for room, own in zip(rooms, labels, strict=True)]
    trials = [each for room in labelled for each in await trials_in(*room)]
    if refit:
        models[name] = fit(trials, models[name])
        similarity.FILE.write_text(json.dumps({key: asdict(model) for key, model in models.items()}) + "\n")
    shipped = {room.channel: models[name] for room in rooms}
    apart = {key: fit([each for each in trials if each.room != key], models[name]) for key in shipped}
    unburied = {key: replace(model, weights=model.weights | {"burial": 0}) for key, model in apart.items()}
    heading("", "repeats", "nearest", "found", "false offers", "found at 20% false", "hints that are right")
    report("as shipped", trials, shipped)
    for key in shipped:
        report(f"as shipped: {key}", [each for each in trials if each.room == key], shipped)
    report("as shipped: labelled parts", trials, shipped, labelled=True)
    for size in _SMALL:
        report(f"as shipped: {size} questions", [t for room in labelled for t in await trials_in(*room, size)], shipped)
    report("held out", trials, apart)
    report("held out: labelled parts", trials, apart, labelled=True)
    report("held out: without burial", trials, unburied)
    report_calibration(trials, apart)


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="the corpora, with requests/repeats.json")
    parser.add_argument("--model", default="default", help="a checkpoint's name or folder")
    parser.add_argument("--threads-by", help="another checkpoint, to thread the rooms with")
    parser.add_argument("--fit", action="store_true")
    given = parser.parse_args()
    labels, judge = json.loads((given.data / "requests" / "repeats.json").read_bytes()), QuestionModel.load(given.model)

    def room_of(pattern: str) -> LocalChannel:
        files = sorted(given.data.glob(pattern))
        name = files[0].name.removesuffix(".jsonl.gz")
        return LocalChannel.of(unbraid.split(files, model=given.threads_by or given.model, channel=name), judge)

    encoder = encoder_of(given.model)
    asyncio.run(run(list(map(room_of, labels)), list(labels.values()), encoder, given.fit))
    asyncio.run(report_unlabelled(list(map(room_of, _UNLABELLED)), encoder))


if __name__ == "__main__":
    main()
