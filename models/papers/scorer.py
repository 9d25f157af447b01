"""The feed-forward network that the papers' models put on [message; candidate; pair features]."""

from collections.abc import Callable
from itertools import pairwise
from typing import Literal

import torch
from pydantic import Field, PositiveInt
from torch import Tensor, nn
from torch.nn import functional

from ..config import Config, StrictModel
from ..step.features import visible

_ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {"relu": torch.relu_, "softsign": functional.softsign}


class ScorerSettings(StrictModel):
    layers: tuple[PositiveInt, ...] = (128, 64)
    """The widths of the hidden layers. With none, the score is linear."""
    activation: Literal["relu", "softsign"] = "relu"
    dropout: float = Field(default=0.0, ge=0, lt=1)
    """After each hidden layer."""
    blind_to: tuple[str, ...] = ()
    """Pair features, or groups of them, that it is given and ignores: an ablation then shares its prepared data."""


class Scorer(nn.Module):
    """The first layer is split by input, so that a candidate is projected once for all the messages that follow it."""

    seen: Tensor

    def __init__(self, config: Config, own: ScorerSettings, question: int, candidate: int, outputs: int = 1) -> None:
        super().__init__()
        widths = (*own.layers, outputs)
        self.register_buffer("seen", torch.tensor(visible(config.pair_features, own.blind_to)), False)
        self.key_size, self.dropout, self.activation = widths[0], own.dropout, _ACTIVATIONS[own.activation]
        self.sizes = [question, candidate, len(config.pair_features)]
        self.first = nn.Linear(sum(self.sizes), widths[0])
        self.rest = nn.ModuleList(nn.Linear(*sizes) for sizes in pairwise(widths))

    def key(self, candidates: Tensor) -> Tensor:
        return functional.linear(candidates, self.first.weight.split_with_sizes(self.sizes, dim=1)[1])

    def forward(self, questions: Tensor, keys: Tensor, features: Tensor) -> Tensor:
        """[message, candidate, output]."""
        from_question, _, from_features = self.first.weight.split_with_sizes(self.sizes, dim=1)
        pairs = keys.flatten(0, 1).addmm(features.flatten(0, 1), (from_features * self.seen).T)
        hidden = pairs.view(keys.shape) + functional.linear(questions, from_question, self.first.bias)[:, None]
        hidden = hidden.flatten(0, 1)
        for layer in self.rest:
            hidden = layer(functional.dropout(self.activation(hidden), self.dropout, self.training))
        return torch.unflatten(hidden, 0, keys.shape[:2])
