"""What a step works on, and the one protocol by which it runs any network."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Protocol

import numpy as np

from ..config import Config
from ..interface import Decision
from ..links import AnyMessage, Links, Placement
from ..state.channel import ChannelState
from ..state.window import Array, Step
from ..text.reader import Utterance
from .features import PAIR


@dataclass(slots=True)
class Task:
    """A message on its way through a step."""

    state: ChannelState
    links: Links
    message: AnyMessage
    utterance: Utterance
    """`UNREAD` for a system line that the model does not take."""
    meaning: Array | None = None
    """From the sentence encoder, if there is one."""
    placement: Placement = field(init=False)
    scored: bool = False
    """False spares the pair features and the scores, where its parent is given."""
    slot: int = 0
    count: int = 0
    """How many candidates it has."""
    decision: Decision = field(init=False)


class Batch:
    """The buffers of some messages' steps: `steps` has each one's own, and `first` stacks them."""

    def __init__(self, config: Config, size: int) -> None:
        each = size, config.reach.candidates
        pairs = np.zeros(each, PAIR)
        values = pairs.view(np.float32).reshape(*each, -1)
        reads_all = tuple(config.pair_features) == PAIR.names
        self._stacked = Step(
            tokens=np.zeros((size, config.reach.tokens), np.int64),
            facts=np.zeros((size, len(config.message_features)), np.float32),
            meanings=np.zeros((size, config.text_size), np.float32),
            edges=np.zeros((size, 4), np.int64),
            slots=np.zeros(each, np.int64),
            possible=np.zeros(each, bool),
            threads=np.zeros(each, np.int64),
            authors=np.zeros(each, np.int64),
            features=values if reads_all else np.zeros((*each, len(config.pair_features)), np.float32),
            logits=np.zeros(each, np.float32),
        )
        self.steps = [Step(*own) for own in zip(*self._stacked, strict=True)]
        self.pairs: Array = pairs
        """[message, candidate] of every pair feature, by name."""
        self.pair_values: list[tuple[Array, Array]] = list(zip(pairs, values, strict=True))

    def first(self, count: int) -> Step:
        return Step(*(array[:count] for array in self._stacked))


class Backend(Protocol):
    """Runs a network. One that wraps another sees every step: that is how training and reviewers watch the engine."""

    vector_size: int
    """Of what it keeps of a message."""
    width: int
    """How many channels it is best given at once."""
    scores_all: bool
    """Whether it wants the features even of a message whose parent is given."""

    def score(self, batch: Batch, tasks: Sequence[Task]) -> None:
        """Fills in the logits. `update` follows, for the same tasks."""

    def update(self, batch: Batch, tasks: Sequence[Task]) -> None:
        """Writes each message's vector into its window, now that its thread is known."""


def check_finite(finite: bool) -> None:
    if not finite:
        raise FloatingPointError("the network gave a value that is not finite")
