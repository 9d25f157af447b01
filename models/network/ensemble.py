"""Several networks of one kind, trained apart, whose scores are averaged."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from ..config import Config
from .base import Candidates, Chunks, MessageInputs, Network, Places, StepOutput


class Ensemble(Network):
    """A message's cached vector is its members' vectors side by side. They all follow the ensemble's decisions."""

    def __init__(self, config: Config, members: Sequence[Network]) -> None:
        super().__init__(config)
        self._members = list(members)
        self.members = nn.ModuleList(members)
        self.key_size = sum(member.vector_size for member in members)
        self.topics.copy_(members[0].topics)

    def step(self, said: MessageInputs, options: Candidates | None, vectors: Tensor, places: Places) -> StepOutput:
        shares = zip(self._members, vectors.chunk(len(self._members), dim=1), strict=True)
        logits, finishes = zip(*(member.step(said, options, own, places) for member, own in shares), strict=True)
        mean = torch.stack(logits).mean(dim=0) if options else None
        return mean, lambda latest: torch.cat([finish(latest) for finish in finishes], dim=1)

    def forward(self, chunks: Chunks, sweeps: int = 1) -> dict[str, Tensor]:
        outputs = [member(chunks, sweeps) for member in self._members]
        return {name: torch.stack([output[name] for output in outputs]).mean(dim=0) for name in outputs[0]}


def members_of(network: Network) -> list[Network]:
    return network._members if isinstance(network, Ensemble) else [network]
