"""The weights of `default` and `accurate`, as torch trains them. What they compute is in `models.network`."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from ..config import Config
from ..papers.recurrent import DagLstm, ThreadGru, take
from ..step.features import PAIR_GROUPS, select
from ..text.tokens import UNKNOWN_WORD
from . import wiring as network
from .base import Candidates, Chunks, MessageInputs, Network
from .ops import Values, attend, join, normalise, relate
from .wiring import ShortlistSettings, Weights


def _attention_layer(width: int) -> nn.ModuleDict:
    sizes = {"project": (1, 3), "merge": (1, 1), "widen": (1, 2), "narrow": (2, 1)}
    return nn.ModuleDict({name: nn.Linear(width * before, width * after) for name, (before, after) in sizes.items()})


class Shortlists(NamedTuple):
    """Of consecutive messages, as [message, option]."""

    positions: Tensor  # of each option in its channel; negative for none, and the highest is the message itself
    threads: Tensor
    authors: Tensor
    logits: Tensor
    states: Tensor  # [message, option, width]


class SecondLook(nn.Module):
    """The reviewer `hindsight`'s part: what the next messages make of a message, and of each of its options."""

    def __init__(self, width: int, lookahead: int) -> None:
        super().__init__()
        self.lookahead = lookahead
        self.hear, self.tell = nn.Linear(width + 2, 2 * width), nn.Linear(width, width)
        self.comparison, self.change = _attention_layer(width), nn.Linear(width, 1)
        self.change.weight.data *= 0.1

    def forward(self, lists: Shortlists, asked: Tensor, relations: Tensor) -> Tensor:
        """[asked, option]: what to add to the logits."""
        positions, count, size = lists.positions, *lists.positions.shape
        odds = lists.logits.detach().log_softmax(dim=1)[..., None]
        inputs = join((normalise(lists.states), odds.exp() * 3, odds.clamp(min=-8) / 3)).flatten(0, 1)
        # The last row stands for an option that a later message did not shortlist.
        about, says = (half.contiguous() for half in self.hear(nn.functional.pad(inputs, (0, 0, 0, 1))).chunk(2, dim=1))

        options, own = positions[asked], positions.amax(dim=1)
        later = asked[:, None] + torch.arange(1, self.lookahead + 1, device=asked.device)
        present, later = later < count, later.clamp(max=count - 1)
        present &= own[later] - own[asked, None] <= 2 * self.lookahead
        shared, places = (options[:, :, None, None] == positions[later][:, None]).max(dim=3)
        rows = (later[:, None] * size + places).where(shared, count * size)  # [asked, option, later]
        own_rows = rows[torch.arange(len(asked), device=asked.device), options.argmax(dim=1)]
        # How much each later message has to do with this one, times what it says of the option.
        gates = take(about, own_rows).sigmoid() * present[..., None]
        states = lists.states[asked] + self.tell((gates[:, None] * take(says, rows)).sum(dim=2) / 2)

        newest_first, layer = options.argsort(dim=1, descending=True), self.comparison
        ranked = (each.gather(1, newest_first) for each in (lists.threads[asked], lists.authors[asked], options >= 0))
        bias = relate(relations, newest_first.argsort(dim=1), *ranked)
        states = states + layer["merge"](attend(layer["project"](normalise(states)), bias))
        states = states + layer["narrow"](layer["widen"](normalise(states)).relu())
        return self.change(states)[..., 0]  # type: ignore[no-any-return]


class Shortlist(Network):
    seen: Tensor

    def __init__(self, config: Config) -> None:
        super().__init__(config)
        self.settings = own = ShortlistSettings.model_validate(config.network)
        features = len(config.pair_features)
        blind = select(own.blind_to, PAIR_GROUPS)
        self.register_buffer("seen", torch.tensor([name not in blind for name in config.pair_features]), False)
        self.key_size, self._meaning_scale = own.pair_size, own.scale_of(config)
        self.embedding = nn.Embedding(self.words, own.word_size, padding_idx=0)
        self.read_text = nn.Linear(4 * own.word_size + config.text_size, own.message_size)
        self.read_facts = nn.Linear(len(config.message_features), own.message_size)
        if own.context_size:
            self.context = DagLstm(own.message_size, own.context_size, self.edges)
        if own.thread_size:
            self.thread = ThreadGru(own.message_size, own.thread_size)
        self.as_candidate = nn.Linear(own.message_size + own.context_size + own.thread_size, own.pair_size)
        self.as_question = nn.Linear(own.message_size + own.context_size, 2 * own.pair_size + own.width)
        self.read_pair = nn.Linear(features, own.pair_size, bias=False)
        self.rough = nn.Linear(own.pair_size, 1)
        self.enter = nn.Linear(2 * own.pair_size + features, own.width)
        self.relations = nn.Embedding(8, own.heads)
        self.comparisons = nn.ModuleList(_attention_layer(own.width) for _ in range(own.layers))
        self.fine = nn.Linear(own.width, 1)
        if own.lookahead:
            self.second = SecondLook(own.width, own.lookahead)
            self._native = config.message_features.index("native")

    def start_words(self, vectors: Tensor) -> None:
        size = min(vectors.shape[1], self.settings.word_size)
        self.embedding.weight.data.mul_(0.1)[:, :size] += vectors[:, :size] / vectors[:, :size].std() * 0.5

    def _weights(self) -> Weights:
        own, stored = self.settings, dict(self.named_parameters())
        arrays = network.arrange(stored, own.layers, list)
        return Weights(own.shortlist, own.dropout * self.training, self._meaning_scale, **arrays)

    def encode(self, said: MessageInputs) -> Values:
        tokens = said.tokens
        if self.training:
            unknown = torch.rand(tokens.shape, device=tokens.device) < self.settings.word_dropout
            tokens = tokens.masked_fill(unknown & (tokens > 0), UNKNOWN_WORD)
        return network.encode(self._weights(), tokens, said.facts, said.meanings)

    def key(self, encoded: Tensor, context: Tensor, thread: Tensor) -> Values:
        return network.key_of(self._weights(), encoded, context, thread)

    def score(self, encoded: Tensor, context: Tensor, keys: Tensor, options: Candidates) -> dict[str, Tensor]:
        features = options.features * self.seen if self.settings.blind_to else options.features
        scores = network.score(self._weights(), encoded, context, keys, features, *options[1:])
        return dict(zip(("link", "rough", "best", "states"), scores, strict=True))

    def forward(self, chunks: Chunks, sweeps: int = 1) -> dict[str, Tensor]:
        """With a second look, `link` is what comes of that, and `first` is the online answer."""
        outputs = super().forward(chunks, sweeps)
        if not self.settings.lookahead:
            return outputs
        # Later messages' features give a native reply away.
        asked = (chunks.said.facts[chunks.candidates[:, 0], self._native] == 0).nonzero()[:, 0]
        if not len(asked):
            return outputs
        first, best, options, length = outputs["link"], outputs["best"], chunks.options, chunks.edges.shape[1]
        # Twice as far apart, so that no chunk's messages seem to follow another's.
        positions = (chunks.candidates + chunks.candidates // length * length).where(options.possible, -1)
        shortlisted = [each.gather(1, best) for each in (positions, options.threads, options.authors, first)]
        changes = self.second(Shortlists._make([*shortlisted, outputs["states"]]), asked, self.relations.weight)
        link = first.index_put((asked[:, None], best[asked]), changes, accumulate=True)
        return outputs | {"link": link, "first": first}
