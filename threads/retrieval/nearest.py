"""The questions nearest to a text: a quick look at all of them, and then the similarity model on a shortlist."""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...schema import Period
from ..pages import Place
from .index import SearchIndex
from .similarity import Background, Batch, Floats, Slots, features_of, models
from .subjects import ROW, TERMS, Subject, dequantised, key_of, quantised

_SHORTLIST, _AT_ONCE = 40, 2048


class Filter(NamedTuple):
    channels: Collection[str]
    period: Period
    answered: bool | None = None
    exclude: str | None = None
    exclude_in: str | None = None


class Candidates(NamedTuple):
    places: list[Place]
    features: dict[str, Floats]
    probabilities: Floats
    threads: list[int]
    standing: NDArray[np.int8]

    def best(self) -> list[tuple[Place, float]]:
        """The likeliest of each thread, best first, with its probability."""
        firsts: dict[tuple[str, int], int] = {}
        for index in np.argsort(-self.probabilities, kind="stable").tolist():
            firsts.setdefault((self.places[index][1], self.threads[index]), index)
        return [(self.places[index], round(float(self.probabilities[index]), 4)) for index in firsts.values()]


def candidates(
    index: SearchIndex, subject: Subject, encoder: str, encoded: Floats, among: Filter, count: int
) -> Candidates:
    """`encoded` is the subject's vector from `encoder`, whose name is empty where there is none."""
    asked = np.frombuffer(subject.row, ROW)
    with index.questions(among.channels) as (table, names):
        slots = table.within(names, among.period)
        if not len(slots) or not subject.words:
            return Candidates([], {}, np.zeros(0, np.float32), [], np.zeros(0, np.int8))
        model = models()[encoder if table.is_encoded(slots, encoder) else ""]
        background, width = Background(table.rows, table.encoded, slots, model), len(model.centre)
        asked_encoded = quantised(encoded[None, :width])
        if among.answered is not None:
            slots = slots[(table.rows["standing"][slots] > 0) == among.answered]
        if among.exclude:
            inside = [key for key, name in names.items() if among.exclude_in in (None, name)]
            elsewhere = ~np.isin(table.places["channel"][slots], inside)
            slots = slots[elsewhere | (table.rows["thread"][slots] != key_of(among.exclude))]

        # An encoder's vectors tell all that the shipped ones do.
        meanings, meaning = table.rows["vector"], background.direction(asked)
        if width:
            meanings, meaning = table.encoded[:, :width], background.centred(asked_encoded)[0]
        weights = np.zeros(TERMS, np.float32)
        weights[asked["terms"]] = background.rarity[asked["terms"]] ** 2
        rough = np.zeros(len(slots), np.float32)
        for start in range(0, len(slots), _AT_ONCE):
            some = slots[start : start + _AT_ONCE]
            terms = table.rows["terms"][some]
            shared = weights.take(terms).sum(axis=1) / np.sqrt(weights.sum() * (terms > 0).sum(axis=1))
            cosines = dequantised(meanings[some]) @ meaning
            rough[start : start + _AT_ONCE] = shared / background.rarity.max() + (2 if width else 1) * cosines
        rough += 0.01 * table.rows["standing"][slots]
        favoured = rough - 0.3 * background.burial(table.rows["time"][slots]) + 0.1 * table.rows["opens"][slots]
        count = max(2 * count, _SHORTLIST)
        slots = slots[np.union1d(_highest(rough, count), _highest(favoured, count))]
        slots = slots[np.argsort(-table.rows["time"][slots], kind="stable")]
        places, rows = table.places[slots], table.rows[slots]
        batch = Batch(
            np.concatenate([asked, rows]),
            np.concatenate([asked_encoded, table.encoded[slots, :width]]),
            [subject.words, *index.words(places["id"].tolist())],
        )
    features = features_of(batch, np.zeros(len(rows), np.intp), np.arange(1, len(rows) + 1), background)
    where = [(seq, names[channel]) for channel, seq in places[["channel", "seq"]].tolist()]
    standing = rows["standing"]
    return Candidates(where, features, model.probability(features, standing), rows["thread"].tolist(), standing)


def _highest(scores: NDArray[np.float32], count: int) -> Slots:
    return np.argpartition(-scores, count)[:count] if count < len(scores) else np.arange(len(scores))
