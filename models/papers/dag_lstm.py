"""The network of Pappadopulo et al. 2021. Its baseline and its ablations are settings."""

from typing import Literal

import torch
from pydantic import Field, NonNegativeInt, PositiveInt
from torch import Tensor, nn
from torch.nn import functional

from ..config import Config
from ..network.base import Candidates, Chunks, MessageInputs, Network
from ..network.layers import MASKED
from ..network.recurrent import DagLstm, ThreadGru
from .scorer import Scorer, ScorerSettings
from .text import BiLstm, WordEmbedding, strongest


class DagSettings(ScorerSettings):
    kind: Literal["dag-lstm"]
    word_size: PositiveInt = 32
    text_size: PositiveInt = 16
    """Of each direction of the BiLSTM over words."""
    message_size: PositiveInt = 32
    """Of χ."""
    context_size: PositiveInt = 32
    """Of each direction of φ."""
    thread_size: NonNegativeInt = 32
    """Of τ; 0 goes without thread encoding."""
    edges: Literal[1, 2, 3] = 3
    """How many of: the message before, the author's latest, the mentioned person's. With 1, it is a plain LSTM."""
    bidirectional: bool = False
    """It then looks ahead, and cannot be served."""
    word_dropout: float = Field(default=0.0, ge=0, lt=1)
    message_dropout: float = Field(default=0.0, ge=0, lt=1)
    """After the max-affine pooling."""


def reverse_edges(edges: Tensor) -> Tensor:
    """The [chunk, message, 3] edges of the same chunks read from their ends, and numbered from their ends."""
    chunks, length, _ = edges.shape
    from_end = torch.arange(length - 1, -1, -1, device=edges.device).expand(chunks, -1)
    targets = edges % (length + 1)  # -1 lands in a spare column
    following, authors_next = (
        edges.new_full((chunks, length + 1), -1).scatter_(1, targets[..., edge], from_end) for edge in (0, 1)
    )
    authors_next[:, length] = -1
    mentioned_next = authors_next.gather(1, targets[..., 2])  # what follows their latest message so far
    return torch.stack([following[:, :length], authors_next[:, :length], mentioned_next], dim=2).flip(1)


class DagNetwork(Network):
    def __init__(self, config: Config) -> None:
        super().__init__(config)
        self.settings = own = DagSettings.model_validate(config.network)
        self.edges, self.looks_ahead = own.edges, own.bidirectional
        self.word_vectors = WordEmbedding(self.words, own.word_size, own.word_dropout)
        self.text = BiLstm(own.word_size, own.text_size)
        self.affine = nn.Linear(2 * own.text_size, own.message_size)
        self.context = DagLstm(own.message_size, own.context_size, own.edges)
        if own.bidirectional:
            self.backwards = DagLstm(own.message_size, own.context_size, own.edges)
        if own.thread_size:
            self.thread = ThreadGru(own.message_size, own.thread_size)
        question = own.context_size * (1 + own.bidirectional)
        self.scorer = Scorer(config, own, question, question + own.thread_size)
        self.key_size = self.scorer.key_size

    def start_words(self, vectors: Tensor) -> None:
        self.word_vectors.start(vectors)

    def encode(self, said: MessageInputs) -> Tensor:
        vectors, present = self.word_vectors(said.tokens)
        pooled = strongest(self.affine(self.text(vectors, present)), present)  # χ, 2.2
        return functional.dropout(pooled, self.settings.message_dropout, self.training)

    def foresee(self, encoded: Tensor, edges: Tensor, sweeps: int = 1) -> Tensor:
        states = self.backwards.unroll(encoded.flip(1), reverse_edges(edges)[..., : self.edges], sweeps)
        return states[..., : self.backwards.hidden].flip(1)

    def unroll_context(self, encoded: Tensor, chunks: Chunks, sweeps: int) -> Tensor:
        past = super().unroll_context(encoded, chunks, sweeps)
        return torch.cat([past, self.foresee(encoded, chunks.edges, sweeps)], dim=2) if self.looks_ahead else past

    def key(self, encoded: Tensor, context: Tensor, thread: Tensor) -> Tensor:
        return self.scorer.key(torch.cat([context, thread], dim=1))  # ψ, 2.3

    def score(self, encoded: Tensor, context: Tensor, keys: Tensor, options: Candidates) -> dict[str, Tensor]:
        return {"link": self.scorer(context, keys, options.features)[..., 0].where(options.possible, MASKED)}  # 2.4
