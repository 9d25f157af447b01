"""What opens the checkpoints of earlier releases.

All releases write format 1. A setting that was added later has a default which means what is written here.
"""

import numpy as np

from .config import Config
from .state.window import Array
from .text.tokens import NAME, Vocabulary


class TopicVectors:
    """With `word_pieces = 0`, in place of `WordVectors`: each word is one piece, whose vector the checkpoint holds."""

    def __init__(self, config: Config, topics: Array) -> None:
        self._topics, self._vocabulary = topics, Vocabulary(config.vocabulary)

    def first_dimensions(self, count: int) -> tuple[Array, Array]:
        return np.array(self._topics, np.float32), np.ones(len(self._topics), np.float32)

    def pieces_of(self, token: str) -> tuple[int, ...]:
        return (self._vocabulary.look_up(token).number,)

    def rarity(self, token: str) -> float:
        return 1.0


def sentence_of_tokens(body: list[str]) -> str:
    """With `encoder_reads = "tokens"`."""
    return " ".join("link" if word.startswith(("http", "[<-l")) else word for word in body[:48] if word != NAME)
