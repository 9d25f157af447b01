"""The probability that two questions have the same need: a logistic model over a few features of the pair.

`python -m benchmarks.repeats --fit` makes `similarity.json`: one model with no encoder, and one for each that it knows.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from pathlib import Path
from typing import Any, NamedTuple
from zlib import crc32

import numpy as np
import orjson
from numpy.typing import NDArray
from scipy.sparse import csr_array, diags_array
from scipy.special import expit

from ...models.text.vectors import WordVectors
from .subjects import TERMS, WORDS, term_of

FILE = Path(__file__).with_name("similarity.json")
Floats = NDArray[np.float32]
Slots = NDArray[np.intp]

_GRAMS, _GRAM_SIZES = 1 << 20, (3, 4, 5)
_UNRELATED = 0.2
"""The cosine up to which two words have nothing in common."""
_SAMPLE, _PRIOR = 8192, 30
"""Statistics come from up to this many questions, and a channel's own count for little until it has this many."""
_FEW, _MANY = 5, 100
"""Among fewer than many questions, a likeness is less likely to be chance. But one shared word is never enough."""
_ENOUGH_WORDS, _YEAR = 4, 365 * 86_400e6
_PREFERENCE = np.array([0, 0.1, 0.2])
"""Added to the log odds by a question's standing, so that a solved one comes first among equals."""


@dataclass(frozen=True)
class SimilarityModel:
    weights: dict[str, float]
    bias: float
    centre: Sequence[float] = ()
    """The mean of the encoder's vectors for questions, which they all lie near."""

    def probability(self, features: dict[str, Floats], standing: NDArray[np.int8]) -> Floats:
        odds = sum(weight * features[name] for name, weight in self.weights.items())
        return np.asarray(expit(self.bias + odds + _PREFERENCE[standing]))


@cache
def models() -> dict[str, SimilarityModel]:
    """By the encoder's name. That of the model that needs none is empty."""
    stored: dict[str, Any] = orjson.loads(FILE.read_bytes())
    return {name: SimilarityModel(**fields) for name, fields in stored.items()}


class Background(NamedTuple):
    """What is usual among the questions that are searched. No other channel has a part in it."""

    rarity: Floats
    """By term."""
    mean: Floats
    centre: Floats
    """Of the shipped vectors, and of the encoder's."""
    latest: int
    size: int

    @classmethod
    def of(cls, rows: NDArray[Any], encoded: NDArray[np.int8], slots: Slots, model: SimilarityModel) -> "Background":
        sample = slots[:: len(slots) // _SAMPLE + 1]
        counts = np.bincount(rows["terms"][sample].ravel(), minlength=TERMS)
        # A few questions may all have one need, whose words and meaning are not therefore usual.
        size = max(len(sample) + _PRIOR, 3 * _MANY)
        rarity = np.log(size / (counts.astype(np.float32) + 1))
        rarity[0] = 0
        total = encoded[sample, : len(model.centre)].sum(axis=0) / 254 + _PRIOR * np.array(model.centre)
        centre = total / (len(sample) + _PRIOR)
        mean = rows["vector"][sample].sum(axis=0) / size
        return cls(rarity, mean.astype(np.float32), centre.astype(np.float32), rows["time"][slots].max(), len(slots))

    def centred(self, encoded: NDArray[np.int8]) -> Floats:
        return unit(encoded[:, : len(self.centre)] / np.float32(254) - self.centre)

    def recency(self, times: NDArray[np.int64]) -> Floats:
        return np.asarray(np.exp((np.minimum(times, self.latest) - self.latest) / _YEAR), np.float32)


class Batch(NamedTuple):
    """Questions that are compared with each other."""

    rows: NDArray[Any]
    encoded: NDArray[np.int8]
    words: list[tuple[str, str]]
    """Those of each, and of its answer."""


def features_of(batch: Batch, asked: Slots, found: Slots, background: Background) -> dict[str, Floats]:
    """Of the pairs (`asked[i]`, `found[i]`), which are places in the batch."""
    numbers = {"": 0}
    texts = np.zeros((2, len(batch.words), WORDS), np.intp)  # [question or answer, text, word]
    for index, both in enumerate(batch.words):
        for side, text in enumerate(both):
            known = [numbers.setdefault(word, len(numbers)) for word in text.split()]
            texts[side, index, : len(known)] = known
    words = list(map(_word, numbers))
    terms, vectors = np.array([each.term for each in words]), np.array([each.vector for each in words])
    weights = background.rarity[terms]

    questions, answers = (_spellings(side, weights, words) for side in texts)
    spelling = questions[asked].multiply(questions[found]).sum(axis=1)

    # Each word is met by its nearest in the other text, and counts by how rare it is, here and in its language.
    left, right = texts[0, asked], texts[0, found]
    nearness = vectors[left] @ vectors[right].transpose(0, 2, 1)  # [pair, word, word]
    same = (terms[left][:, :, None] == terms[right][:, None]) & (left > 0)[..., None]
    nearness[same] = 1
    weights = weights * np.array([each.rarity + 0.3 for each in words], np.float32)

    def covered(side: Slots, nearest: Floats) -> Floats:
        met = np.maximum(nearest - _UNRELATED, 0) / (1 - _UNRELATED)
        return np.asarray((met * weights[side]).sum(axis=1) / np.maximum(weights[side].sum(axis=1), 1e-6))

    meanings, encoded = unit(batch.rows["vector"].astype(np.float32)), background.centred(batch.encoded)
    local = unit(batch.rows["vector"] - background.mean)
    return {
        "spelling": spelling,
        "answer_spelling": questions[asked].multiply(answers[found]).sum(axis=1),
        "asked_covered": covered(left, nearness.max(axis=2)),
        "found_covered": covered(right, nearness.max(axis=1)),
        "shared_words": np.minimum(same.any(axis=2).sum(axis=1), _ENOUGH_WORDS) / _ENOUGH_WORDS,
        "meaning": (meanings[asked] * meanings[found]).sum(axis=1),
        "local_meaning": (local[asked] * local[found]).sum(axis=1),
        "encoded_meaning": (encoded[asked] * encoded[found]).sum(axis=1),
        "scarcity": np.full(len(asked), np.log(max(_MANY / (background.size + _FEW), 1)), np.float32),
        # These two only tell doubtful ones apart: the same words are the same need, wherever and whenever they stand.
        "mid_thread": ~batch.rows["opens"][found] * (1 - spelling),
        "age": (1 - background.recency(batch.rows["time"][found])) * (1 - spelling),
    }


def unit(vectors: Floats) -> Floats:
    return np.asarray(vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-6))


class _Word(NamedTuple):
    term: int
    rarity: float
    vector: Floats
    grams: NDArray[np.int32]


@lru_cache(maxsize=20_000)
def _word(word: str) -> _Word:
    vectors, spaced = WordVectors.load(), f" {word} "
    grams = {spaced[start : start + size] for size in _GRAM_SIZES for start in range(len(spaced) - size + 1)}
    hashes = np.array([crc32(gram.encode()) % _GRAMS for gram in grams], np.int32)
    return _Word(term_of(word) if word else 0, vectors.rarity(word), vectors.embed([word])[0], hashes)


def _spellings(texts: Slots, weights: Floats, words: list[_Word]) -> Any:
    """[text, run of characters] sparse unit vectors, in which each word counts by its weight."""
    sizes = np.array([len(each.grams) for each in words])
    _, columns = np.unique(np.concatenate([each.grams for each in words]), return_inverse=True)
    shares = np.repeat(weights / np.sqrt(np.maximum(sizes, 1)), sizes)
    by_word = csr_array((shares, columns, np.r_[0, sizes.cumsum()]), shape=(len(words), len(columns) + 1))
    holds = (np.ones(texts.size, np.float32), texts.ravel(), np.arange(0, texts.size + 1, WORDS))
    sums = csr_array(holds, shape=(len(texts), len(words))) @ by_word
    return diags_array(1 / np.maximum(np.sqrt(sums.power(2).sum(axis=1)), 1e-6)) @ sums
