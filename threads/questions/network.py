"""The question model's network, written once: NumPy runs it to judge, and torch to train."""

from collections.abc import Mapping, Sequence

import numpy as np

from ...schema import Outcome
from .features import Array, Words

OUTCOMES: tuple[Outcome, ...] = ("solved", "answered", "replied", "ignored", "dropped")
ROLES = ("asks", "answers", "confirms", "settles_alone")
"""What a message's words alone suggest."""
REPLY_ROLES = ("answers", "takes_up", "confirms", "settles_alone")
"""What a later line does for a question."""
HOPS = 2
FILTERS, ALONE, WIDTH, SEEN = 96, 40, 64, 16
"""The sizes of what is read of a text, of a message by itself, of one in its place, and of what a neighbour shows."""


class Network:
    """Training overrides the few operations that the two libraries spell differently."""

    def __init__(self, weights: Mapping[str, Array]) -> None:
        self.weights = weights

    def linear(self, name: str, values: Array, outputs: int) -> Array:
        flat = values.reshape(-1, values.shape[-1]) @ self.weights[f"{name}.weight"] + self.weights[f"{name}.bias"]
        return flat.reshape(*values.shape[:-1], outputs)

    def take(self, values: Array, rows: Array) -> Array:
        """The row after the last is zeros."""
        return np.vstack([values, np.zeros_like(values[:1])])[rows]

    def join(self, *parts: Array) -> Array:
        return np.concatenate(parts, axis=-1)

    def largest(self, values: Array) -> Array:
        return values.max(axis=1)

    def pool(self, values: Array, starts: Array) -> Array:
        return np.maximum.reduceat(values, starts)

    def activate(self, values: Array, dropouts: int = 1) -> Array:
        """Training drops this many times the usual share of the values."""
        return np.maximum(values, 0)

    def read(self, words: Words, facts: Array) -> tuple[Array, Array]:
        """Each message by itself, and its `ROLES`. Filters read each three neighbouring tokens."""
        tokens, vectors = words.tokens, words.vectors * 4
        left, middle, right = (self.linear(f"filter.{at}", vectors, FILTERS) for at in range(3))
        before, after = self.join(tokens[-1:], tokens[:-1]), self.join(tokens[1:], tokens[:1])
        filtered = self.take(left, before) + self.take(middle, tokens) + self.take(right, after)
        text = self.join(self.activate(self.pool(filtered, words.starts), dropouts=3), facts)
        roles = self.linear("roles", text, len(ROLES))
        return self.join(self.activate(self.linear("alone", text, ALONE)), roles / 3 + 1), roles

    def find(self, alone: Array, inside: Array, outside: Array, relations: Array) -> tuple[Array, Array]:
        """Each message among its neighbours, and the logits that it is a request's fullest line, or any line."""
        count = len(alone)
        around = self.take(self.linear("outside", alone, SEEN), outside).reshape(count, -1)
        states = self.activate(self.linear("enter", self.join(alone, around, relations.reshape(count, -1)), WIDTH))
        for hop in range(HOPS):
            seen = self.take(self.linear(f"hop.{hop}.seen", states, SEEN), inside).reshape(count, -1)
            mixed = self.activate(self.linear(f"hop.{hop}.mix", self.join(states, seen), WIDTH))
            states = states + self.linear(f"hop.{hop}.out", mixed, WIDTH)
        return states, self.linear("request", states, 2)

    def follow(
        self, alone: Array, states: Array, questions: Array, lines: Array, features: Array, sequels: Array
    ) -> tuple[Array, Array]:
        """The logits of each question's outcomes, and of the `REPLY_ROLES` of each of its `lines`."""
        present, by_asker, same_thread = features[..., :1], features[..., 1:2], features[..., 2:3]
        asked = self.linear("asked", self.take(states, questions), WIDTH)
        said = self.take(self.linear("line", alone, WIDTH), lines)
        said = said + self.take(self.linear("line_in_thread", states, WIDTH), lines) * same_thread
        pairs = self.activate(asked[:, None] + said + self.linear("pair", features, WIDTH)) * present
        for hop in range(HOPS):
            seen = self.take(self.linear(f"turn.{hop}.seen", pairs, SEEN).reshape(-1, SEEN), sequels)
            mixed = self.linear(f"turn.{hop}.mix", self.join(pairs, seen.reshape(*lines.shape, -1)), WIDTH)
            pairs = pairs + self.activate(mixed + self.linear(f"turn.{hop}.all", self.largest(pairs), WIDTH)[:, None])
            pairs = pairs * present
        roles = self.linear("reply", pairs, len(REPLY_ROLES))
        # The outcome is told of the asker's lines and of the others' apart.
        told = self.join(self.linear("told", pairs, SEEN).clip(min=0), (roles / 3 + 2).clip(min=0), features)
        others, own = self.largest(told * (present - by_asker)), self.largest(told * by_asker)
        whole = self.join(self.activate(self.linear("whole", self.join(asked, others, own), WIDTH)), others, own)
        return self.linear("outcome", whole, len(OUTCOMES)), roles

    def rate_titles(self, words: Words, facts: Array, features: Array, options: Array, adjacent: Array) -> Array:
        """The logits of each request's `options`, which are one or two of its sentences."""
        sentences = self.activate(
            self.linear("sentence", self.join(self.read(words, facts)[0], facts, features), ALONE)
        )
        both = self.join(self.take(sentences, options).reshape(*options.shape[:2], -1), adjacent)
        return self.linear("title", self.activate(self.linear("option", both, ALONE)), 1)[..., 0]


def probability(logits: Sequence[Array]) -> Array:
    """Of the mean of several networks' logits."""
    return (1 + np.tanh(np.mean(logits, axis=0) / 2)) / 2
