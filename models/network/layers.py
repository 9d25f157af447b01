"""The table of the layers of `default`, `accurate` and `hindsight`. Reading it loads no torch.

`shortlist` makes its modules from it, `backends.compiled` packs the same layers for the kernels, and `checkpoint`
checks a file against it. A new layer is a line here, its use in `shortlist`, and its use in `backends.kernels`.
"""

import math
from typing import Literal, NamedTuple, Self

from pydantic import Field, NonNegativeInt, PositiveInt, model_validator

from ..config import Config, StrictModel
from ..text.tokens import CLASSES

MASKED = -1e4
"""The score of a candidate that cannot be the parent."""
EDGES = 3
"""Into a message's DAG-LSTM step: from the message before, the author's latest, and the mentioned person's latest."""
Shapes = dict[str, tuple[int, ...]]


class Layer(NamedTuple):
    inputs: int
    outputs: int
    kind: Literal["linear", "unbiased", "embedding", "dag-lstm", "gru"] = "linear"

    def shapes(self, name: str) -> Shapes:
        """Of its arrays in a checkpoint."""
        inputs, outputs, kind = self
        if kind == "embedding":
            return {f"{name}.weight": (inputs, outputs)}
        if kind == "dag-lstm":
            children = Layer(EDGES * outputs, (3 + EDGES) * outputs, "unbiased").shapes(f"{name}.from_children")
            return Layer(inputs, 4 * outputs).shapes(f"{name}.from_input") | children
        if kind == "gru":
            sides = {"ih": Layer(inputs, 3 * outputs), "hh": Layer(outputs, 3 * outputs)}
            return {
                f"{key}_{side}": shape for side in sides for key, shape in sides[side].shapes(f"{name}.gru").items()
            }
        return {f"{name}.weight": (outputs, inputs)} | ({f"{name}.bias": (outputs,)} if kind == "linear" else {})


class ShortlistSettings(StrictModel):
    kind: Literal["shortlist"]
    word_size: PositiveInt = 32
    message_size: PositiveInt = 64
    context_size: NonNegativeInt = 32
    """Of the DAG-LSTM; 0 goes without."""
    thread_size: NonNegativeInt = 32
    """Of the thread GRU; 0 goes without."""
    pair_size: PositiveInt = 64
    shortlist: PositiveInt = 12
    width: PositiveInt = 64
    layers: NonNegativeInt = 2
    heads: PositiveInt = 4
    word_dropout: float = Field(default=0.1, ge=0, lt=1)
    dropout: float = Field(default=0.1, ge=0, lt=1)
    blind_to: tuple[str, ...] = ()
    """Pair features, or groups of them, that it is given and ignores: an ablation then shares its prepared data."""
    lookahead: NonNegativeInt = 0
    """How many later messages a second look reads. Only a reviewer takes that look: the online answer ignores it."""

    @model_validator(mode="after")
    def _heads_share_the_width(self) -> Self:
        if self.width % self.heads:
            raise ValueError("width must be a multiple of heads")
        return self

    def table(self, config: Config) -> dict[str, Layer]:
        """In the order in which a seed draws their weights. A layer without outputs is one that it goes without."""
        message, context, thread = self.message_size, self.context_size, self.thread_size
        pair, width, features = self.pair_size, self.width, len(config.pair_features)
        table = {
            "embedding": Layer(len(CLASSES) + len(config.vocabulary), self.word_size, "embedding"),
            "read_text": Layer(4 * self.word_size + config.text_size, message),
            "read_facts": Layer(len(config.message_features), message),
            "context": Layer(message, context, "dag-lstm"),
            "thread": Layer(message, thread, "gru"),
            "as_candidate": Layer(message + context + thread, pair),
            "as_question": Layer(message + context, 2 * pair + width),
            "read_pair": Layer(features, pair, "unbiased"),
            "rough": Layer(pair, 1),
            "enter": Layer(2 * pair + features, width),
            "relations": Layer(8, self.heads, "embedding"),
        }
        for at in range(self.layers):
            table |= _comparison(f"comparisons.{at}", width)
        table["fine"] = Layer(width, 1)
        if self.lookahead:
            table |= {"second.hear": Layer(width + 2, 2 * width), "second.tell": Layer(width, width)}
            table |= _comparison("second.comparison", width) | {"second.change": Layer(width, 1)}
        return table


def _comparison(name: str, width: int) -> dict[str, Layer]:
    return {
        f"{name}.project": Layer(width, 3 * width),
        f"{name}.merge": Layer(width, width),
        f"{name}.widen": Layer(width, 2 * width),
        f"{name}.narrow": Layer(2 * width, width),
    }


def meaning_scale(config: Config) -> float:
    """Makes each dimension of a unit meaning vector about as large as the other inputs."""
    return math.sqrt(config.meaning_size) * 0.3


def is_shortlist(config: Config) -> bool:
    return config.network.get("kind") == "shortlist"


def member_prefixes(config: Config) -> list[str]:
    """What each network's arrays start with in a checkpoint."""
    return [f"members.{at}." for at in range(config.members)] if config.members > 1 else [""]
