"""The network of `default`, `accurate` and `hindsight`, as torch trains it and as a GPU runs it.

It gives every candidate a cheap score, and lets the best few attend to each other.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from ..config import Config
from ..step.features import visible
from ..text.tokens import UNKNOWN_WORD
from .base import Candidates, Chunks, MessageInputs, Network
from .layers import EDGES, MASKED, ShortlistSettings, meaning_scale
from .recurrent import DagLstm, ThreadGru, take

_MODULES: dict[str, Callable[[int, int], nn.Module]] = {
    "linear": nn.Linear,
    "unbiased": partial(nn.Linear, bias=False),
    "embedding": nn.Embedding,
    "dag-lstm": partial(DagLstm, edges=EDGES),
    "gru": ThreadGru,
}


class Shortlists(NamedTuple):
    """Of consecutive messages, as [message, option]."""

    positions: Tensor  # of each option in its channel; negative for none, and the highest is the message itself
    threads: Tensor
    authors: Tensor
    logits: Tensor
    states: Tensor  # [message, option, width]


def _normalise(states: Tensor) -> Tensor:
    return functional.layer_norm(states, states.shape[-1:])


class Shortlist(Network):
    seen: Tensor

    def __init__(self, config: Config) -> None:
        super().__init__(config)
        self.settings = own = ShortlistSettings.model_validate(config.network)
        self.register_buffer("seen", torch.tensor(visible(config.pair_features, own.blind_to)), False)
        self.key_size, self._meaning_scale = own.pair_size, meaning_scale(config)
        for name, (inputs, outputs, kind) in own.table(config).items():
            if outputs:
                self._add(name, _MODULES[kind](inputs, outputs))
        self.get_parameter("embedding.weight").data[0] = 0  # padding
        if own.lookahead:
            self.get_parameter("second.change.weight").data *= 0.1
            self._native = config.message_features.index("native")

    def _add(self, name: str, module: nn.Module) -> None:
        parent: nn.Module = self
        *path, last = name.split(".")
        for part in path:
            if not hasattr(parent, part):
                parent.add_module(part, nn.Module())
            parent = parent.get_submodule(part)
        parent.add_module(last, module)

    def _layer(self, name: str, inputs: Tensor) -> Tensor:
        outputs: Tensor = self.get_submodule(name)(inputs)
        return outputs

    def start_words(self, vectors: Tensor) -> None:
        size, words = min(vectors.shape[1], self.settings.word_size), self.get_parameter("embedding.weight")
        words.data.mul_(0.1)[:, :size] += vectors[:, :size] / vectors[:, :size].std() * 0.5

    def encode(self, said: MessageInputs) -> Tensor:
        """From the bag of a message's words, its first, second and last, its meaning, and its features."""
        tokens, words = said.tokens, self.get_parameter("embedding.weight")
        if self.training:
            unknown = torch.rand(tokens.shape, device=tokens.device) < self.settings.word_dropout
            tokens = tokens.masked_fill(unknown & (tokens > 0), UNKNOWN_WORD)
        last = ((tokens > 0).sum(dim=1, keepdim=True) - 1).clamp_(min=0)
        ends = functional.embedding(torch.cat([tokens[:, :2], tokens.gather(1, last)], dim=1), words, padding_idx=0)
        bag = functional.embedding_bag(tokens, words, mode="sum", padding_idx=0) * (last + 1.0).rsqrt()
        text = torch.cat([bag, ends.flatten(1), said.meanings * self._meaning_scale], dim=1)
        text = functional.dropout(text, self.settings.dropout, self.training)
        return functional.gelu(self._layer("read_text", text) + self._layer("read_facts", said.facts))

    def key(self, encoded: Tensor, context: Tensor, thread: Tensor) -> Tensor:
        return self._layer("as_candidate", torch.cat([encoded, context, thread], dim=1))

    def score(self, encoded: Tensor, context: Tensor, keys: Tensor, options: Candidates) -> dict[str, Tensor]:
        own = self.settings
        features = options.features * self.seen if own.blind_to else options.features
        question = self._layer("as_question", torch.cat([encoded, context], dim=1))[:, None]
        shift, gate, entry = question.split_with_sizes([own.pair_size, own.pair_size, own.width], dim=2)
        pairs = (self._layer("read_pair", features) + keys + shift).relu_()  # [message, candidate, pair]
        rough = self._layer("rough", pairs)[..., 0].where(options.possible, MASKED)

        messages, count = rough.shape
        ranking = functional.pad(rough.detach()[:, 1:], (1, 0), value=-MASKED)  # the message itself is always in
        best = ranking.topk(min(own.shortlist, count), dim=1, sorted=False).indices  # [message, option]
        rows = best + torch.arange(0, messages * count, count, device=best.device)[:, None]
        pairs, keys, features = (take(each.flatten(0, 1), rows) for each in (pairs, keys, features))
        states = self._layer("enter", torch.cat([pairs, keys * gate, features], dim=2)) + entry
        bias = self._relate(best, *(each.gather(1, best) for each in options[1:]))
        for layer in range(own.layers):
            states = self._compare(f"comparisons.{layer}", states, bias)
        link = rough.scatter_add(1, best, self._layer("fine", states)[..., 0])
        return {"link": link, "rough": rough, "best": best, "states": states}

    def _relate(self, ranks: Tensor, possible: Tensor, threads: Tensor, authors: Tensor) -> Tensor:
        """[message, head, option, option]: attention's bias for sharing a thread or an author, and for order."""
        threads, authors, ranks = threads[..., None], authors[..., None], ranks[..., None]
        relation = (threads == threads.mT) + 2 * (authors == authors.mT) + 4 * (ranks > ranks.mT)
        bias = take(self.get_parameter("relations.weight"), relation).permute(0, 3, 1, 2)
        return bias.where(possible[:, None, None], MASKED)

    def _compare(self, name: str, states: Tensor, bias: Tensor) -> Tensor:
        """A transformer layer over each message's options."""
        messages, heads, size, _ = bias.shape
        projected = self._layer(f"{name}.project", _normalise(states)).view(messages, size, 3, heads, -1)
        queries, keys, values = projected.permute(2, 0, 3, 1, 4).flatten(1, 2)  # [message * head, option, dimension]
        weights = bias.flatten(0, 1).baddbmm(queries, keys.mT, alpha=queries.shape[2] ** -0.5).softmax(dim=2)
        mixed = weights.bmm(values).view(messages, heads, size, -1).transpose(1, 2).flatten(2)
        states = states + self._layer(f"{name}.merge", mixed)
        return states + self._layer(f"{name}.narrow", self._layer(f"{name}.widen", _normalise(states)).relu_())

    def second_look(self, lists: Shortlists, asked: Tensor) -> Tensor:
        """[asked, option]: what the next messages make of each option, to add to its logit. It is `hindsight`'s."""
        positions, count, size, lookahead = lists.positions, *lists.positions.shape, self.settings.lookahead
        odds = lists.logits.detach().log_softmax(dim=1)[..., None]
        inputs = torch.cat([_normalise(lists.states), odds.exp() * 3, odds.clamp(min=-8) / 3], dim=2).flatten(0, 1)
        # The last row stands for an option that a later message did not shortlist.
        heard = self._layer("second.hear", functional.pad(inputs, (0, 0, 0, 1)))
        about, says = (half.contiguous() for half in heard.chunk(2, dim=1))

        options, own = positions[asked], positions.amax(dim=1)
        later = asked[:, None] + torch.arange(1, lookahead + 1, device=asked.device)
        present, later = later < count, later.clamp(max=count - 1)
        present &= own[later] - own[asked, None] <= 2 * lookahead
        shared, places = (options[:, :, None, None] == positions[later][:, None]).max(dim=3)
        rows = (later[:, None] * size + places).where(shared, count * size)  # [asked, option, later]
        own_rows = rows[torch.arange(len(asked), device=asked.device), options.argmax(dim=1)]
        # How much each later message has to do with this one, times what it says of the option.
        gates = take(about, own_rows).sigmoid() * present[..., None]
        states = lists.states[asked] + self._layer("second.tell", (gates[:, None] * take(says, rows)).sum(dim=2) / 2)
        bias = self._relate(-options, options >= 0, lists.threads[asked], lists.authors[asked])
        return self._layer("second.change", self._compare("second.comparison", states, bias))[..., 0]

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
        changes = self.second_look(Shortlists._make([*shortlisted, outputs["states"]]), asked)
        link = first.index_put((asked[:, None], best[asked]), changes, accumulate=True)
        return outputs | {"link": link, "first": first}
