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

from ...models.text.vectors import WordVectors
from .subjects import TERMS, WORDS, dequantised, term_of

FILE = Path(__file__).with_name("similarity.json")
Floats = NDArray[np.float32]
Slots = NDArray[np.intp]

_GRAMS, _GRAM_SIZES = 1 << 20, (3, 4, 5)
_UNRELATED = 0.2
"""The cosine up to which two words have nothing in common."""
_SAMPLE, _PRIOR, _LEAST_SIZE = 8192, 30, 300
"""Statistics come from up to this many questions, and a channel's own count for little until it has this many."""
_FEW, _MANY = 8, 80
"""Among fewer than many questions, a likeness is less likely to be chance."""
_BURIED = 1000
"""A question counts as half buried under this many later ones, each of which may be alike by chance."""
_ENOUGH_WORDS = 4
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
        return np.asarray(1 / (1 + np.exp(-self.bias - odds - _PREFERENCE[standing])))


@cache
def models() -> dict[str, SimilarityModel]:
    """By the encoder's name. That of the model that needs none is empty."""
    stored: dict[str, Any] = orjson.loads(FILE.read_bytes())
    return {name: SimilarityModel(**fields) for name, fields in stored.items()}


class Background:
    """What is usual among the questions that are searched. No other channel has a part in it."""

    def __init__(self, rows: NDArray[Any], encoded: NDArray[np.int8], slots: Slots, model: SimilarityModel) -> None:
        self.times = np.sort(rows["time"][slots])
        sample = slots[:: len(slots) // _SAMPLE + 1]
        # A question that is repeated word for word counts once.
        sample = sample[np.unique(rows["vector"][sample, :8].view(np.int64), return_index=True)[1]]
        size = len(sample) + _PRIOR
        # A few questions may all have one need, whose words are not therefore usual.
        counts = np.bincount(rows["terms"][sample].ravel(), minlength=TERMS).astype(np.float32)
        self.rarity: Floats = np.log(max(size, _LEAST_SIZE) / (counts + 1))
        self.rarity[0] = 0
        total = dequantised(encoded[sample, : len(model.centre)]).sum(axis=0) + _PRIOR * np.array(model.centre)
        self._centre = (total / size).astype(np.float32)
        # Whitened half way, so that what most of a room talks about does not make two questions alike.
        vectors = dequantised(rows["vector"][sample])
        self._mean, one = vectors.sum(axis=0) / size, np.eye(vectors.shape[1])
        vectors -= self._mean
        spread = vectors.T @ vectors + _MANY * one / len(one)
        self._whitening = np.linalg.inv(np.linalg.cholesky(spread + 2 * spread.diagonal().mean() * one)).T.astype("f")

    def meanings(self, rows: NDArray[Any]) -> Floats:
        """By the shipped vectors."""
        return unit((dequantised(rows["vector"]) - self._mean) @ self._whitening)

    def direction(self, rows: NDArray[Any]) -> Floats:
        """Its product with a shipped vector ranks that nearly as their `meanings` would."""
        return unit(self._whitening @ self.meanings(rows)[0])

    def centred(self, encoded: NDArray[np.int8]) -> Floats:
        """By the encoder's vectors."""
        return unit(dequantised(encoded[:, : len(self._centre)]) - self._centre)

    def burial(self, times: NDArray[np.int64]) -> Floats:
        """From 0, for the latest question, towards 1."""
        later = len(self.times) - np.searchsorted(self.times, times, side="right")
        return np.asarray(later / (later + _BURIED), np.float32)


class Batch(NamedTuple):
    """Questions that are compared with each other."""

    rows: NDArray[Any]
    encoded: NDArray[np.int8]
    words: list[str]
    """As `Subject` has them."""


def features_of(batch: Batch, asked: Slots, found: Slots, background: Background) -> dict[str, Floats]:
    """Of the pairs (`asked[i]`, `found[i]`), which are places in the batch."""
    numbers = {"": 0}
    texts = np.zeros((3, len(batch.words), WORDS), np.intp)  # [question or title or answer, text, word]
    for index, parts in enumerate(batch.words):
        for part, text in enumerate(parts.split("\n")):
            known = [numbers.setdefault(word, len(numbers)) for word in text.split()]
            texts[part, index, : len(known)] = known
    words = list(map(_word, numbers))
    terms, vectors = np.array([each.term for each in words]), np.array([each.vector for each in words])
    weights = background.rarity[terms]

    spelt = _spellings(texts.reshape(-1, WORDS), weights, words)
    spelling, title_spelling, answer_spelling = (
        spelt[asked].multiply(spelt[found + part * len(batch.words)]).sum(axis=1) for part in range(3)
    )

    # Each word is met by its nearest in the other text, and counts by how rare it is, here and in its language.
    left, right = texts[0, asked], texts[0, found]
    nearness = vectors[left] @ vectors[right].transpose(0, 2, 1)  # [pair, word, word]
    same = (terms[left][:, :, None] == terms[right][:, None]) & (left > 0)[..., None]
    nearness[same] = 1
    weights = weights * np.array([each.rarity + 0.3 for each in words], np.float32)

    def covered(side: Slots, nearest: Floats) -> Floats:
        met = np.maximum(nearest - _UNRELATED, 0) / (1 - _UNRELATED)
        return np.asarray((met * weights[side]).sum(axis=1) / np.maximum(weights[side].sum(axis=1), 1e-6))

    meanings, encoded = background.meanings(batch.rows), background.centred(batch.encoded)
    return {
        "spelling": spelling,
        "title_spelling": title_spelling,
        "answer_spelling": answer_spelling,
        "asked_covered": covered(left, nearness.max(axis=2)),
        "found_covered": covered(right, nearness.max(axis=1)),
        "shared_words": np.minimum(same.any(axis=2).sum(axis=1), _ENOUGH_WORDS) / _ENOUGH_WORDS,
        "meaning": (meanings[asked] * meanings[found]).sum(axis=1),
        "encoded_meaning": (encoded[asked] * encoded[found]).sum(axis=1),
        "length": np.log1p(np.count_nonzero(left, axis=1)),  # a long text shares a few words with anything
        "scarcity": np.full(len(asked), np.log(max(_MANY / (len(background.times) + _FEW), 1)), np.float32),
        # These two only tell doubtful ones apart: the same words are the same need, wherever they stand.
        "mid_thread": ~batch.rows["opens"][found] * (1 - spelling),
        "burial": background.burial(batch.rows["time"][found]) * (1 - spelling),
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
