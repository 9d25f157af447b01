"""The pointer network of Yu and Joty 2020, as the paper has it or as their released code does."""

from typing import Literal

import torch
from pydantic import Field, NonNegativeInt, PositiveInt
from torch import Tensor
from torch.nn import functional

from ..config import Config
from ..network.base import Candidates, MessageInputs, Network
from ..network.layers import MASKED
from .scorer import Scorer, ScorerSettings
from .text import BiLstm, WordEmbedding


class PointerSettings(ScorerSettings):
    kind: Literal["pointer"]
    word_size: PositiveInt = 32
    text_size: NonNegativeInt = 8
    """Of each direction of the BiLSTM; 0 goes without text."""
    tanh: bool = False
    """The paper squashes scores to ±1 before the softmax (eq. 11). Its code does not."""
    word_dropout: float = Field(default=0.0, ge=0, lt=1)
    text_dropout: float = Field(default=0.0, ge=0, lt=1)
    """On the BiLSTM's states."""


def align(own: Tensor, own_shares: Tensor, others: Tensor, other_shares: Tensor) -> Tensor:
    """Topic coherence (eq. 5 to 9), each half averaged over its tokens: [message, candidate, 8 * width].

    `own` is [message, token, width] and `others` [message, token, candidate, width], both zero at padding. A token's
    share is 1 / length, and 0 for padding. With the candidates innermost, every sum and softmax runs along whole rows.
    """
    messages, tokens, candidates, _ = others.shape
    # Two more dimensions make the product itself mask the padding of both sides.
    own_mask, other_mask = (own_shares[..., None] == 0) * MASKED, (other_shares[..., None] == 0) * MASKED
    queries = torch.cat([own, own_mask, torch.ones_like(own_mask)], dim=2)
    keys = torch.cat([others, torch.ones_like(other_mask), other_mask], dim=3)
    likeness = queries.bmm(keys.flatten(1, 2).mT)  # [message, own token, other token * candidate]

    # Eq. 5, averaged over own tokens first, so that no attended vector is ever formed for each candidate and token.
    outwards = likeness.view(messages, tokens, tokens, candidates).softmax(dim=2).flatten(2)
    # Not by `bmm`, whose gradient here is an outer product: on a GPU, torch needs a C compiler for those.
    received = (own_shares[..., None] * outwards).sum(dim=1).view(messages, tokens, candidates, 1)
    own_attended = (received * others).sum(dim=1)
    own_product = (outwards.mT.bmm(own * own_shares[..., None]).view(others.shape) * others).sum(dim=1)
    own_mean = (own_shares[..., None] * own).sum(dim=1, keepdim=True).expand_as(own_attended)

    attended = likeness.softmax(dim=1).mT.bmm(own).view(others.shape) * other_shares[..., None]  # eq. 6
    other_attended, other_product = attended.sum(dim=1), (attended * others).sum(dim=1)
    other_mean = others.sum(dim=1) * other_shares[:, 0, :, None]
    own_half = [own_mean, own_attended, own_mean - own_attended, own_product]  # eq. 7
    return torch.cat([*own_half, other_mean, other_attended, other_mean - other_attended, other_product], dim=2)


class Pointer(Network):
    """A message's key is its tokens' BiLSTM states, and then their shares."""

    def __init__(self, config: Config) -> None:
        super().__init__(config)
        self.settings = own = PointerSettings.model_validate(config.network)
        self.tokens, self.width = config.reach.tokens, 2 * own.text_size
        self.key_size = self.tokens * (self.width + 1) if self.width else 0
        if self.width:
            self.word_vectors = WordEmbedding(self.words, own.word_size, own.word_dropout)
            self.text = BiLstm(own.word_size, own.text_size)
        self.scorer = Scorer(config, own, question=0, candidate=8 * self.width, outputs=2)

    def start_words(self, vectors: Tensor) -> None:
        if self.width:
            self.word_vectors.start(vectors)

    def encode(self, said: MessageInputs) -> Tensor:
        if not self.width:
            return said.facts[:, :0]
        vectors, present = self.word_vectors(said.tokens)
        states = functional.dropout(self.text(vectors, present), self.settings.text_dropout, self.training)
        return torch.cat([(states * present[..., None]).flatten(1), present / present.sum(dim=1, keepdim=True)], dim=1)

    def key(self, encoded: Tensor, context: Tensor, thread: Tensor) -> Tensor:
        return encoded

    def _coherence(self, encoded: Tensor, keys: Tensor) -> Tensor:
        if not self.width:
            return keys
        own, others = (torch.unflatten(key[..., : -self.tokens], -1, (self.tokens, -1)) for key in (encoded, keys))
        own_shares, other_shares = (key[..., -self.tokens :].detach() for key in (encoded, keys))
        return align(own, own_shares, others.transpose(1, 2).contiguous(), other_shares.mT.contiguous())

    def score(self, encoded: Tensor, context: Tensor, keys: Tensor, options: Candidates) -> dict[str, Tensor]:
        coherence = self.scorer.key(self._coherence(encoded, keys))
        link, pair = self.scorer(encoded[:, :0], coherence, options.features).unbind(dim=2)  # eq. 10, 11 and 13
        return {"link": (link.tanh() if self.settings.tanh else link).where(options.possible, MASKED), "pair": pair}
