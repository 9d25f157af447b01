"""Asked before, on the corpora's labelled repeats: whole rooms, with the model's own threads and questions.

Each labelled request is put to all that was asked before it. With --fit, the similarity model for the checkpoint's
encoder, or for none, is fitted anew and written to the package.
"""

import asyncio
import json
from argparse import ArgumentParser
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
from unbraid.schema import CLOSE_SCORE, HINT_SCORE, Period, StoredMessage
from unbraid.threads.local import LocalChannel
from unbraid.threads.questions.listing import all_records, describe
from unbraid.threads.questions.model import QuestionModel
from unbraid.threads.retrieval import similarity
from unbraid.threads.retrieval.local import LocalRetrieval, encoder_of
from unbraid.threads.retrieval.nearest import Candidates, Filter
from unbraid.threads.retrieval.queries import Encoder
from unbraid.threads.retrieval.similarity import SimilarityModel
from unbraid.threads.retrieval.subjects import subject_of_text

_RIDGE, _FALSE = 0.05, 0.175
SET_BY_HAND = {"age": -3.0, "scarcity": 0.6}
"""Two rooms are labelled only near their ends, so a fit would make too much of age. And no room is small."""


class Trial(NamedTuple):
    room: str
    is_repeat: bool
    found: Candidates
    right: set[int]
    """The seqs of the questions that count as right."""


async def trials_in(room: LocalChannel, labels: dict, encoder: Encoder | None) -> list[Trial]:
    by_id = {message.id: message for message in room}
    questions = [each async for records in all_records(room) for each in await describe(room, records)]
    holding = {key: each.seq for each in questions for key in each.line_ids}
    asked_by = defaultdict(set)
    for each in questions:
        asked_by[each.person, each.thread_id].add(each.seq)
    retrieval = LocalRetrieval([room], encoder)
    await retrieval.similar("")
    trials = []
    for group in labels["same"] + [[request] for request in labels["once"]]:
        earlier: list[StoredMessage] = []
        for lines in sorted(([by_id[key] for key in request] for request in group), key=lambda lines: lines[0].seq):
            among = Filter([room.channel], Period(until=lines[0].timestamp - timedelta(microseconds=1)))
            found = await retrieval.candidates("\n".join(line.text for line in lines), among, 10)
            # A question that began a line earlier holds the request itself, which had not been written yet.
            own = {holding.get(line.id) for line in lines}
            found = found._replace(
                threads=[None if seq in own else key for (_, seq), key in zip(found.places, found.threads, strict=True)]
            )
            right = {seq for line in earlier for seq in asked_by[line.person, line.thread_id]} - own
            trials.append(Trial(room.channel, bool(earlier), found, right))
            earlier += lines
    return trials


def offers(trial: Trial, model: SimilarityModel, answered: bool = False) -> list[tuple[float, bool]]:
    """Best first: each one's score, and whether it is right."""
    found = trial.found
    if not found.places:
        return []
    shown = np.array([key is not None for key in found.threads]) & (found.standing >= answered)
    best = found._replace(probabilities=model.probability(found.features, found.standing) * shown).best()
    return [(score, seq in trial.right) for (_, seq), score in best if score]


def fit(trials: Sequence[Trial], start: SimilarityModel) -> SimilarityModel:
    trials = [each for each in trials if each.found.places]
    kept = np.array([key is not None for each in trials for key in each.found.threads])
    truth = np.array([seq in each.right for each in trials for _, seq in each.found.places])[kept]
    names = [name for name in trials[0].found.features if start.centre or name != "encoded_meaning"]
    columns = {name: np.concatenate([each.found.features[name] for each in trials])[kept] for name in names}
    fixed = sum(weight * columns.pop(name) for name, weight in SET_BY_HAND.items())
    inputs = np.stack([np.ones(len(truth)), *columns.values()], axis=1)

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        odds, slopes = inputs @ weights + fixed, np.r_[0, weights[1:]]
        total = np.logaddexp(0, odds).sum() - odds[truth].sum() + _RIDGE * slopes @ slopes
        return total, inputs.T @ (expit(odds) - truth) + 2 * _RIDGE * slopes

    bias, *weights = minimize(loss, np.zeros(inputs.shape[1]), jac=True, method="L-BFGS-B").x.round(2).tolist()
    model = replace(start, bias=bias, weights=dict(zip(columns, weights, strict=True)) | SET_BY_HAND)
    # A small shift lets one bar for "close" serve every model.
    firsts = [score for each in trials if not each.is_repeat for score, _ in offers(each, model)[:1]]
    return replace(model, bias=round(bias + float(logit(CLOSE_SCORE) - logit(np.quantile(firsts, 1 - _FALSE))), 2))


def report(name: str, trials: Sequence[Trial], models: dict[str, SimilarityModel]) -> None:
    """`models` is by room."""
    ranked = [(each.is_repeat, offers(each, models[each.room])) for each in trials]
    repeats = [found for is_repeat, found in ranked if is_repeat]
    firsts = [found[0][0] if found else 0 for is_repeat, found in ranked if not is_repeat]
    bar = np.quantile(firsts, 0.8, method="higher")
    hints = [
        right for each in trials for score, right in offers(each, models[each.room], True)[:1] if score >= HINT_SCORE
    ]

    def share(count: int, least: float) -> float:
        return 100 * np.mean([any(right and score >= least for score, right in found[:count]) for found in repeats])

    false = 100 * np.mean(np.array(firsts) >= CLOSE_SCORE)
    at_20 = f"{share(3, bar + 1e-9):.1f} (score {bar:.3f})"
    row(name, share(3, 0), share(10, 0), share(3, CLOSE_SCORE), false, at_20, f"{sum(hints)} of {len(hints)}")


def report_calibration(trials: Sequence[Trial], models: dict[str, SimilarityModel]) -> None:
    made = np.array([offer for each in trials for offer in offers(each, models[each.room])[:3]])
    heading("score", "offers", "mean score, %", "right, %")
    for low, high in ((0, 0.05), (0.05, CLOSE_SCORE), (CLOSE_SCORE, 0.3), (0.3, HINT_SCORE), (HINT_SCORE, 1)):
        inside = made[(low < made[:, 0]) & (made[:, 0] <= high)]
        row(f"{low} to {high}", len(inside), *(100 * inside.mean(axis=0)).tolist())


async def centre_of(rooms: Sequence[LocalChannel], encoder: Encoder) -> list[float]:
    samples = [await describe(room, (await anext(all_records(room)))[:100]) for room in rooms]
    vectors = await encoder.encode([subject_of_text(each.full_text).text for sample in samples for each in sample])
    return vectors.mean(axis=0, dtype=float).round(4).tolist()


async def run(rooms: list[LocalChannel], labels: list[dict], encoder: Encoder | None, refit: bool) -> list[Trial]:
    name, models = encoder.name if encoder else "", similarity.models()
    if encoder and refit:
        models[name] = replace(models.get(name, models[""]), centre=await centre_of(rooms, encoder))
    trials = [each for room, own in zip(rooms, labels, strict=True) for each in await trials_in(room, own, encoder)]
    if refit:
        models[name] = fit(trials, models[name])
        similarity.FILE.write_text(json.dumps({key: asdict(model) for key, model in models.items()}) + "\n")
    shipped = {room.channel: models[name] for room in rooms}
    apart = {key: fit([each for each in trials if each.room != key], models[name]) for key in shipped}
    ageless = replace(models[name], weights=models[name].weights | {"age": 0})
    heading("", "nearest", "among ten", "found", "false offers", "found at 20% false", "hints that are right")
    report("as shipped", trials, shipped)
    report("each room fitted on the others", trials, apart)
    report("with age left out", trials, dict.fromkeys(shipped, ageless))
    for key in shipped:
        report(key, [each for each in trials if each.room == key], shipped)
    report_calibration(trials, apart)
    return trials


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="the corpora, with requests/repeats.json")
    parser.add_argument("--model", default="default", help="a checkpoint's name or folder")
    parser.add_argument("--fit", action="store_true")
    given = parser.parse_args()
    labels, judge = json.loads((given.data / "requests" / "repeats.json").read_bytes()), QuestionModel.load(given.model)
    rooms = [LocalChannel.of(unbraid.split(given.data / name, model=given.model), judge) for name in labels]
    asyncio.run(run(rooms, list(labels.values()), encoder_of(given.model), given.fit))


if __name__ == "__main__":
    main()
