"""Which threads open with the same thing as a text, in the same words or in others.

Each opening has a vector and the hashes of its words, by which a few are shortlisted. Those are then compared word by
word: a word counts by how rare it is, in the language and in the channel, and is met by its nearest in the other text.
"""

import re
from collections.abc import Mapping
from typing import NamedTuple
from zlib import crc32

import numpy as np
from numpy.typing import NDArray

from ..models.text.vectors import WordVectors
from .search import fold
from .text import is_filler, own_words, without_links

_WORD = re.compile(r"[^\W_\u0e00-\U0010ffff]{2,}|(?=([^\W\0-\u0dff]{2}))")
"""Where a script has no spaces, each pair of characters stands for a word."""
_ASKING = frozenset(
    """
    about after all also am an and any anybody anyone anything are as at be been but by can cant could did do does
    doesnt dont for from get getting got guys had has have having hello help here hey hi how if im in into is it its
    ive just know like me my need no not of on one or our please possible question should so some somebody someone
    something tell than thanks that the their them then there these they this to try trying up us use using want was
    way we what whats when where which who why will with would you your
    без бы был была было вам вас вот все всем вопрос вы где да для до если есть еще же за из или им их как какие какои
    кто ли мне мы может можно на надо нас не нет нибудь но ну нужно он она они от по пожалуиста подскажите почему
    привет при коллеги так там то тут уже чем что чтобы это
    algum alguem alguien com como con da de del do el em en es esta estou eu fazer la los mas meu mi na nao no os para
    pessoal pode por posso puedo que sabe se tem um uma un una
    """.split()  # noqa: SIM905
)
"""Words of any question, folded. Some are rare in other writing, and a small channel cannot tell."""
_READ, _WORDS, _STEM, _HASHES, _SHORTLIST = 500, 40, 5, 1 << 16, 15
_UNRELATED = 0.2
"""The cosine up to which two words have nothing in common."""
_WHOLE, _OF_TEXT, _OF_OPENING = 0.33, 0.39, 0.28
"""The score's parts: the two vectors' cosine, and how much of each text the other covers."""
_OF_BEST = 0.6
"""A thread that scores less than this share of the best is left out."""
_CROWDING, _MARGIN = 0.46, 0.23
_CROWD_RANK, _LEAST_CROWD, _MOST_CROWD = 5, 0.15, 0.6


class NearThreads(NamedTuple):
    words: list[str]
    cosines: dict[str, float]
    """By thread."""
    bar: float
    """The score that counts as close. It rises where many threads are about as near, as in a room with one subject."""


class TopicIndex:
    """It holds no text. A row whose thread is gone is all zeros."""

    def __init__(self) -> None:
        self._rows: dict[str, int] = {}
        self._threads: list[tuple[str, int] | None] = []
        """Each row's thread, and the hash of its opening."""
        self._free: list[int] = []
        self._vectors = np.zeros((0, 0), np.int8)
        self._terms = np.zeros((0, _WORDS), np.uint16)

    @property
    def size(self) -> int:
        return self._vectors.nbytes + self._terms.nbytes

    def put(self, openings: Mapping[str, str]) -> None:
        for thread_id, opening in openings.items():
            row = self._rows.get(thread_id)
            if row is None or self._threads[row] != (thread_id, hash(opening)):
                text = _plain(opening)
                vector, terms = WordVectors.load().embed([text])[0], _hashes(_words(text))
                row = self._rows[thread_id] = self._new_row(len(vector)) if row is None else row
                self._threads[row] = thread_id, hash(opening)
                self._vectors[row], self._terms[row] = np.rint(127 * vector), terms + [0] * (_WORDS - len(terms))

    def remove(self, thread_id: str) -> None:
        if (row := self._rows.pop(thread_id, None)) is not None:
            self._threads[row], self._vectors[row], self._terms[row] = None, 0, 0
            self._free.append(row)

    def shortlist(self, text: str, count: int, exclude: str | None) -> NearThreads:
        text = _plain(fold(text))
        words, used = _words(text), len(self._threads)
        if not words or not self._rows or is_filler(text):
            return NearThreads(words, {}, 1)
        cosines = np.einsum("td,d->t", self._vectors[:used], WordVectors.load().embed([text])[0] / 127)
        if exclude in self._rows:
            cosines[self._rows[exclude]] = -9
        terms, asked, weights = self._terms[:used], _hashes(words), np.zeros(_HASHES, np.float32)
        weights[asked] = self._rarities_here()[asked] ** 2
        overlaps = weights[terms].sum(axis=1) / np.sqrt(weights.sum() * (1 + np.count_nonzero(terms, axis=1)) / 2)
        count = max(count, _SHORTLIST)
        nearest, sharing = np.argsort(-cosines)[:count], np.argsort(-cosines - 2 * overlaps)[:count]
        crowd = cosines[nearest[_CROWD_RANK - 1]] if len(nearest) >= _CROWD_RANK else _MOST_CROWD / 3
        found = {thread[0]: float(cosines[row]) for row in (*nearest, *sharing) if (thread := self._threads[row])}
        found.pop(exclude or "", None)
        return NearThreads(words, found, _MARGIN + _CROWDING * float(np.clip(crowd, _LEAST_CROWD, _MOST_CROWD)))

    def rank(self, shortlist: NearThreads, openings: Mapping[str, str]) -> dict[str, float]:
        """The scores of those that are close, best first."""
        if not openings:
            return {}
        vectors, here = WordVectors.load(), self._rarities_here()

        def weigh(words: list[str]) -> tuple[NDArray[np.float32], NDArray[np.int64], NDArray[np.float64]]:
            hashes = np.array(_hashes(words))
            weights = here[hashes] * [vectors.rarity(word) + 0.01 for word in words]
            return vectors.embed(words), hashes, weights / weights.sum()

        scores = {}
        asked, asked_hashes, asked_weights = weigh(shortlist.words)
        for thread_id, opening in openings.items():
            if words := _words(_plain(opening)):
                said, hashes, weights = weigh(words)
                nearness = np.clip((asked @ said.T - _UNRELATED) / (1 - _UNRELATED), 0, 1)  # [asked, said]
                nearness[asked_hashes[:, None] == hashes] = 1
                covered = _OF_TEXT * nearness.max(axis=1) @ asked_weights + _OF_OPENING * nearness.max(axis=0) @ weights
                scores[thread_id] = min(_WHOLE * shortlist.cosines[thread_id] + float(covered), 1)
        bar = max(shortlist.bar, max(scores.values(), default=0) * _OF_BEST)
        return {key: score for key, score in sorted(scores.items(), key=lambda item: -item[1]) if score >= bar}

    def _rarities_here(self) -> NDArray[np.float64]:
        """By hash: 1 for a word that no opening has, and near 0 for one that all have."""
        total = len(self._rows) + 30
        rarities = np.log(total / (np.bincount(self._terms.ravel(), minlength=_HASHES) + 1)) / np.log(total)
        return np.asarray(rarities).clip(min=0.01)

    def _new_row(self, width: int) -> int:
        if self._free:
            return self._free.pop()
        if len(self._threads) == len(self._terms):
            more = len(self._terms) // 2 + 16
            self._vectors = np.pad(self._vectors.reshape(-1, width), [(0, more), (0, 0)])
            self._terms = np.pad(self._terms, [(0, more), (0, 0)])
        self._threads.append(None)
        return len(self._threads) - 1


def _plain(text: str) -> str:
    return without_links(own_words(text))[:_READ]


def _words(text: str) -> list[str]:
    words = dict.fromkeys(found[1] or found[0] for found in _WORD.finditer(text.replace("'", "")))
    return [word for word in words if word not in _ASKING][:_WORDS]


def _hashes(words: list[str]) -> list[int]:
    """Never 0, which pads."""
    return [1 + crc32(word[:_STEM].encode()) % (_HASHES - 1) for word in words]
