"""The baseline of Kummerfeld et al. 2019: pooled word vectors and pair features, into a feed-forward network."""

from typing import Literal

import torch
from pydantic import Field, NonNegativeInt
from torch import Tensor

from ..config import Config
from ..network.base import Candidates, MessageInputs, Network
from ..network.layers import MASKED
from .scorer import Scorer, ScorerSettings
from .text import WordEmbedding, mean, strongest


class FeedForwardSettings(ScorerSettings):
    kind: Literal["feed-forward"]
    word_size: NonNegativeInt = 32
    """0 goes without text."""
    word_dropout: float = Field(default=0.0, ge=0, lt=1)


class FeedForward(Network):
    def __init__(self, config: Config) -> None:
        super().__init__(config)
        own = FeedForwardSettings.model_validate(config.network)
        self.word_vectors = WordEmbedding(self.words, own.word_size, own.word_dropout) if own.word_size else None
        self.scorer = Scorer(config, own, 2 * own.word_size, 2 * own.word_size)
        self.key_size = self.scorer.key_size

    def start_words(self, vectors: Tensor) -> None:
        if self.word_vectors:
            self.word_vectors.start(vectors)

    def encode(self, said: MessageInputs) -> Tensor:
        if not self.word_vectors:
            return said.facts[:, :0]
        vectors, present = self.word_vectors(said.tokens)
        return torch.cat([strongest(vectors, present), mean(vectors, present)], dim=1)

    def key(self, encoded: Tensor, context: Tensor, thread: Tensor) -> Tensor:
        return self.scorer.key(encoded)

    def score(self, encoded: Tensor, context: Tensor, keys: Tensor, options: Candidates) -> dict[str, Tensor]:
        return {"link": self.scorer(encoded, keys, options.features)[..., 0].where(options.possible, MASKED)}
