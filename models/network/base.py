"""What every network is made of, and the two ways to run it: a step for serving, whole chunks for training."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn

from ..config import Config
from ..text.tokens import CLASSES
from .layers import EDGES
from .recurrent import Cell, take


class MessageInputs(NamedTuple):
    """Messages on their own."""

    tokens: Tensor  # [message, token], padded with 0
    facts: Tensor  # [message, feature]
    meanings: Tensor  # [message, dimension]
    ahead: Tensor | None = None  # [message, dimension]: from `foresee`, for a step of a network that looks ahead


class Candidates(NamedTuple):
    """Each message's candidate parents, newest first. The first is the message itself."""

    features: Tensor  # [message, candidate, feature]
    possible: Tensor  # [message, candidate]
    threads: Tensor  # [message, candidate]: which candidate is the latest of the same thread
    authors: Tensor  # [message, candidate]: which candidate is the latest by the same author


class Chunks(NamedTuple):
    """Stretches of logs. Indexes are within a chunk, and -1 for none, unless they say otherwise."""

    said: MessageInputs  # chunk after chunk, each padded to the same length
    edges: Tensor  # [chunk, message, 3]: the message before, the author's latest, the mentioned person's latest
    thread_edges: Tensor  # [chunk, message, 1]
    candidates: Tensor  # [question, candidate]: indexes into `said`
    options: Candidates


class Network(nn.Module):
    """A message's cached vector is its `key`, then its state in `context`, then its state in `thread`."""

    key_size: int
    looks_ahead = False
    topics: Tensor

    def __init__(self, config: Config) -> None:
        super().__init__()
        self.words = len(CLASSES) + len(config.vocabulary)
        self.slots = config.reach.rows
        self.context, self.thread = Cell(), Cell()
        self.edges = EDGES
        """How many of the three edges `context` follows."""
        self.register_buffer("topics", torch.zeros(self.words, config.topic_size))

    @property
    def vector_size(self) -> int:
        return self.key_size + self.context.size + self.thread.size

    def encode(self, said: MessageInputs) -> Tensor:
        """[message, width], from the message alone."""
        raise NotImplementedError

    def key(self, encoded: Tensor, context: Tensor, thread: Tensor) -> Tensor:
        """[message, key_size]: all that `score` needs of a message as a candidate."""
        raise NotImplementedError

    def score(self, encoded: Tensor, context: Tensor, keys: Tensor, options: Candidates) -> dict[str, Tensor]:
        """`link` is [message, candidate] logits, `MASKED` where impossible. Other entries are for training."""
        raise NotImplementedError

    def foresee(self, encoded: Tensor, edges: Tensor, sweeps: int = 1) -> Tensor:
        """If it `looks_ahead`: [chunk, message, dimension] of context from the later messages of each chunk."""
        raise NotImplementedError

    def start_words(self, vectors: Tensor) -> None:
        """Takes [word, dimension] vectors to start training from."""

    def _own_key(self, encoded: Tensor, context: Tensor) -> Tensor:
        return self.key(encoded, context, encoded.new_zeros(len(encoded), self.thread.hidden))

    def score_step(
        self, inputs: MessageInputs, children: Tensor, present: Tensor, keys: Tensor, options: Candidates | None
    ) -> tuple[Tensor, Tensor, Tensor]:
        """One new message for each channel: its logits (0 without `options`), its encoding and its state in `context`.

        What a network foresees rides behind the state, where `update` finds it.
        """
        encoded = self.encode(inputs)
        own = self.context.project(encoded)
        state = self.context.advance(own, children[:, : self.edges], present[:, : self.edges])
        state = state if inputs.ahead is None else torch.cat([state, inputs.ahead], dim=1)
        if options is None:
            return keys.new_zeros(keys.shape[:2]), encoded, state
        context = self._context_in(state)
        keys = torch.cat([self._own_key(encoded, context)[:, None], keys[:, 1:]], dim=1)
        return self.score(encoded, context, keys, options)["link"], encoded, state

    def update(self, encoded: Tensor, state: Tensor, before: Tensor) -> Tensor:
        """The new message's vector, from that of the message `before` it in its thread."""
        carried = before[:, None, before.shape[1] - self.thread.size :]
        thread = self.thread.advance(self.thread.project(encoded), carried, carried[..., :0])
        return torch.cat([self.key(encoded, self._context_in(state), thread), state[:, : self.context.size], thread], 1)

    def _context_in(self, state: Tensor) -> Tensor:
        return torch.cat([state[:, : self.context.hidden], state[:, self.context.size :]], dim=1)

    def unroll_context(self, encoded: Tensor, chunks: Chunks, sweeps: int) -> Tensor:
        return self.context.unroll(encoded, chunks.edges[..., : self.edges], sweeps)[..., : self.context.hidden]

    def forward(self, chunks: Chunks, sweeps: int = 1) -> dict[str, Tensor]:
        encoded = self.encode(chunks.said)
        by_chunk = torch.unflatten(encoded, 0, chunks.edges.shape[:2])
        context = self.unroll_context(by_chunk, chunks, sweeps).flatten(0, 1)
        thread = self.thread.unroll(by_chunk, chunks.thread_edges, sweeps).flatten(0, 1)
        asked = chunks.candidates[:, 0]
        asked_encoded, asked_context = take(encoded, asked), take(context, asked)
        keys = torch.cat([self.key(encoded, context, thread), self._own_key(asked_encoded, asked_context)])
        indexes = chunks.candidates.clone()
        indexes[:, 0] = torch.arange(len(encoded), len(keys), device=indexes.device)
        return self.score(asked_encoded, asked_context, take(keys, indexes), chunks.options)


class Ensemble(Network):
    """Several networks, trained apart, whose scores are averaged. They all follow the ensemble's decisions."""

    def __init__(self, config: Config, members: Sequence[Network]) -> None:
        super().__init__(config)
        self.members = nn.ModuleList(members)
        self.topics.copy_(members[0].topics)

    def forward(self, chunks: Chunks, sweeps: int = 1) -> dict[str, Tensor]:
        outputs = [member(chunks, sweeps) for member in self.members]
        return {
            name: torch.stack([each[name] for each in outputs]).mean(dim=0) for name in outputs[0] if name != "best"
        }


def members_of(network: Network) -> list[Network]:
    return [each for each in network.modules() if isinstance(each, Network) and not isinstance(each, Ensemble)]
