"""Static multilingual word-piece vectors, which ship with the package. They need neither torch nor a download."""

from collections.abc import Mapping, Sequence
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy
from numpy.typing import NDArray

from .tokens import UNSPACED, tokenise

FILE = Path(__file__).parents[2] / "checkpoints" / "vectors" / "vectors.safetensors"
WORD_START = "▁"
PIECES = 6
"""Of one word. The rest of it is not read."""
_LONGEST = 16
_COMMONEST, _RARITY_SPAN = 7.5, 7.0
"""A word's rarity rises from 0 to 1 over this span of surprisal, in nats."""


class WordVectors:
    """Piece 0 is padding. The dimensions are principal components, so the first few also serve alone."""

    def __init__(self, arrays: Mapping[str, NDArray[Any]]) -> None:
        pieces, surprisals = arrays["pieces"].tobytes().decode().split("\n"), arrays["surprisals"]
        self._numbers = dict(zip(pieces[1:], range(1, len(pieces)), strict=True))
        self._surprisals = surprisals.data
        self.table: NDArray[np.int8] = arrays["table"]
        self.weights = np.clip((surprisals - _COMMONEST) / _RARITY_SPAN, 0.25, 1) ** 2
        """Common pieces say little about the topic."""
        self.pieces_of = lru_cache(maxsize=50_000)(self._pieces_of)

    @staticmethod
    @cache
    def load() -> "WordVectors":
        return WordVectors(safetensors.numpy.load_file(FILE))

    def first_dimensions(self, count: int) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
        """The pieces' vectors, of about unit length, and their weights."""
        return self.table[:, :count] * np.float32(1 / 128), self.weights

    def _pieces_of(self, token: str) -> tuple[int, ...]:
        """The longest known piece first. Links and blocks of code stand for their kind."""
        word = "link" if token.startswith(("http", "[<-l")) else "code" if token.startswith(("```", "[<-")) else token
        rest = word[: PIECES * _LONGEST] if UNSPACED.match(word) else WORD_START + word[: PIECES * _LONGEST]
        found: list[int] = []
        numbers = self._numbers
        while rest and len(found) < PIECES:
            piece = rest[:_LONGEST]
            while piece and piece not in numbers:
                piece = piece[:-1]
            if piece:
                found.append(numbers[piece])
            rest = rest[len(piece) or 1 :]
        return tuple(found)

    def rarity(self, token: str) -> float:
        """From 0, for the commonest words of any language, to 1."""
        pieces = self.pieces_of(token)
        surprisal = sum(map(self._surprisals.__getitem__, pieces))
        return min(max((surprisal - _COMMONEST) / _RARITY_SPAN, 0.0), 1.0) if pieces else 1.0

    def embed(self, texts: Sequence[str]) -> NDArray[np.float32]:
        """[text, dimension] unit vectors, and zeros for a text with no known piece."""
        sums = np.zeros((len(texts), self.table.shape[1]), np.float32)
        for index, text in enumerate(texts):
            pieces = np.array([piece for token in tokenise(text) for piece in self.pieces_of(token)], np.intp)
            sums[index] = self.weights.take(pieces) @ self.table.take(pieces, axis=0)
        sums /= np.maximum(np.linalg.norm(sums, axis=1, keepdims=True), 1e-6)
        return sums
