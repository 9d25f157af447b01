"""The network of `default` and `accurate`, written once as pure functions of its weights.

Torch runs them to train and on a GPU, and Numba compiles the same lines for a CPU. `score` gives every candidate a
cheap score and lets the best few attend to each other. `update` makes the vector that is kept of the message.
"""

import math
from collections.abc import Callable, Mapping
from typing import Literal, NamedTuple

from ..backends.compiler import jitable
from ..config import Config, StrictModel
from ..text.tokens import CLASSES
from .ops import (
    Values,
    add,
    add_at,
    attend,
    best_of,
    dropout,
    embed,
    flatten,
    gated_max,
    gelu,
    join,
    linear,
    mask,
    multiply,
    normalise,
    part,
    pick,
    product,
    relate,
    relu,
    sigmoid,
    tanh,
)


class ShortlistSettings(StrictModel):
    kind: Literal["shortlist"]
    word_size: int = 32
    message_size: int = 64
    context_size: int = 32
    """Of the DAG-LSTM; 0 goes without."""
    thread_size: int = 32
    """Of the thread GRU; 0 goes without."""
    pair_size: int = 64
    shortlist: int = 12
    width: int = 64
    layers: int = 2
    heads: int = 4
    word_dropout: float = 0.1
    dropout: float = 0.1
    blind_to: tuple[str, ...] = ()
    """Pair features, or groups of them, that it is given and ignores: an ablation then shares its prepared data."""
    lookahead: int = 0
    """How many later messages a second look reads. Only a reviewer takes that look: the online answer ignores it."""

    def shapes(self, config: Config) -> dict[str, tuple[int, ...]]:
        """Of each array in the checkpoint of a network that has all its parts."""
        words, features = len(CLASSES) + len(config.vocabulary), len(config.pair_features)
        message, context, thread, pair, width = (
            self.message_size, self.context_size, self.thread_size, self.pair_size, self.width
        )  # fmt: skip
        layers = {
            "read_text.{}": (message, 4 * self.word_size + config.text_size),
            "read_facts.{}": (message, len(config.message_features)),
            "context.from_input.{}": (4 * context, message),
            "thread.gru.{}_ih": (3 * thread, message),
            "thread.gru.{}_hh": (3 * thread, thread),
            "as_candidate.{}": (pair, message + context + thread),
            "as_question.{}": (2 * pair + width, message + context),
            "rough.{}": (1, pair),
            "enter.{}": (width, 2 * pair + features),
            "fine.{}": (1, width),
        }
        for name, (outputs, inputs) in {"project": (3, 1), "merge": (1, 1), "widen": (2, 1), "narrow": (1, 2)}.items():
            places = [f"comparisons.{at}" for at in range(self.layers)] + ["second.comparison"] * bool(self.lookahead)
            layers |= {f"{place}.{name}.{{}}": (outputs * width, inputs * width) for place in places}
        if self.lookahead:
            layers |= {"second.hear.{}": (2 * width, width + 2), "second.tell.{}": (width, width)}
            layers |= {"second.change.{}": (1, width)}
        return {
            "topics": (words, config.topic_size),
            "embedding.weight": (words, self.word_size),
            "context.from_children.weight": (6 * context, 3 * context),
            "read_pair.weight": (pair, features),
            "relations.weight": (8, self.heads),
            **{name.format("weight"): shape for name, shape in layers.items()},
            **{name.format("bias"): shape[:1] for name, shape in layers.items()},
        }

    @staticmethod
    def scale_of(config: Config) -> float:
        """Makes each dimension of a unit meaning vector about as large as the other inputs."""
        return math.sqrt(config.meaning_size) * 0.3


class Weights(NamedTuple):
    """Matrices are [input, output]. Those of the attention layers are stacked, [layer, input, output]."""

    shortlist: int
    dropout: float
    meaning_scale: Values
    words: Values
    read_pair: Values
    relations: Values
    from_children: Values
    read_text: Values
    read_text_bias: Values
    read_facts: Values
    read_facts_bias: Values
    from_input: Values
    from_input_bias: Values
    gru_input: Values
    gru_input_bias: Values
    gru_state: Values
    gru_state_bias: Values
    as_candidate: Values
    as_candidate_bias: Values
    as_question: Values
    as_question_bias: Values
    rough: Values
    rough_bias: Values
    enter: Values
    enter_bias: Values
    fine: Values
    fine_bias: Values
    project: Values
    project_bias: Values
    merge: Values
    merge_bias: Values
    widen: Values
    widen_bias: Values
    narrow: Values
    narrow_bias: Values


def arrange(stored: Mapping[str, Values], layers: int, stack: Callable[[list[Values]], Values]) -> dict[str, Values]:
    """The arrays of `Weights`, from those that a checkpoint names. A part that the network goes without is `None`."""
    names = {name: f"{name}.{{}}" for name in ("read_text", "read_facts", "as_candidate", "as_question")}
    names |= {"rough": "rough.{}", "enter": "enter.{}", "fine": "fine.{}", "from_input": "context.from_input.{}"}
    names |= {"gru_input": "thread.gru.{}_ih", "gru_state": "thread.gru.{}_hh"}

    def matrix(name: str) -> Values:
        return stored[name].T if name in stored else None

    arrays = {"words": stored["embedding.weight"], "relations": stored["relations.weight"]}
    arrays |= {"read_pair": matrix("read_pair.weight"), "from_children": matrix("context.from_children.weight")}
    for field, name in names.items():
        arrays |= {field: matrix(name.format("weight")), f"{field}_bias": stored.get(name.format("bias"))}
    for field in ("project", "merge", "widen", "narrow"):
        arrays[field] = stack([matrix(f"comparisons.{layer}.{field}.weight") for layer in range(layers)])
        arrays[f"{field}_bias"] = stack([stored[f"comparisons.{layer}.{field}.bias"] for layer in range(layers)])
    return arrays


@jitable
def encode(w: Weights, tokens: Values, facts: Values, meanings: Values) -> Values:
    text = dropout(join((embed(w.words, tokens), meanings * w.meaning_scale)), w.dropout)
    return gelu(add(linear(text, w.read_text, w.read_text_bias), linear(facts, w.read_facts, w.read_facts_bias)))


@jitable
def advance_dag(from_children: Values, own: Values, children: Values, present: Values) -> Values:
    """The DAG-LSTM of Pappadopulo et al. 2021, A.1. A state is its hidden half, and then its cell.

    `own` is the message's share of the gates u, i, o and f. Each edge has an f of its own.
    """
    size, edges = children.shape[-1] // 2, children.shape[-2]
    carried = product(flatten(part(children, 0, size)), from_children)
    gates = add(part(own, 0, 3 * size), part(carried, 0, 3 * size))
    forget = part(own, 3 * size, size)
    forget = add(part(join((forget, forget, forget)), 0, edges * size), part(carried, 3 * size, edges * size))
    # The max, since a sum would grow with every path through the DAG.
    kept = gated_max(sigmoid(forget), part(children, size, size), present)
    cell = add(kept, multiply(sigmoid(part(gates, size, size)), tanh(part(gates, 0, size))))  # eq. 5
    return join((multiply(sigmoid(part(gates, 2 * size, size)), tanh(cell)), cell))  # eq. 6


@jitable
def advance_thread(weight: Values, bias: Values, own: Values, before: Values) -> Values:
    """The GRU along a thread (Pappadopulo et al. 2021, 2.3). `own` is the message's share of the gates r, z and n."""
    size, carried = before.shape[-1], linear(before, weight, bias)
    gates = sigmoid(add(part(own, 0, 2 * size), part(carried, 0, 2 * size)))
    fresh = tanh(add(part(own, 2 * size, size), multiply(part(gates, 0, size), part(carried, 2 * size, size))))
    return add(fresh, multiply(part(gates, size, size), before - fresh))


@jitable
def key_of(w: Weights, encoded: Values, context: Values, thread: Values) -> Values:
    """All that `score` needs of a message as a candidate."""
    return linear(join((encoded, context, thread)), w.as_candidate, w.as_candidate_bias)


@jitable
def score(
    w: Weights,
    encoded: Values,
    context: Values,
    keys: Values,
    features: Values,
    possible: Values,
    threads: Values,
    authors: Values,
) -> tuple[Values, Values, Values, Values]:
    """Each candidate's logit and cheap first score, and then the shortlist and its states.

    The first candidate is the message itself.
    """
    size = keys.shape[-1]
    question = linear(join((encoded, context)), w.as_question, w.as_question_bias)
    shift, gate, entry = part(question, 0, size), part(question, size, size), part(question, 2 * size, len(w.fine))
    pairs = relu(add(add(product(features, w.read_pair), keys), shift))
    rough = mask(linear(pairs, w.rough, w.rough_bias), possible)

    best = best_of(rough, w.shortlist)
    inputs = join((pick(pairs, best), multiply(pick(keys, best), gate), pick(features, best)))
    states = add(linear(inputs, w.enter, w.enter_bias), entry)
    bias = relate(w.relations, best, threads, authors, possible)
    for layer in range(len(w.project)):
        mixed = attend(linear(normalise(states), w.project[layer], w.project_bias[layer]), bias)
        states = add(states, linear(mixed, w.merge[layer], w.merge_bias[layer]))
        wide = relu(linear(normalise(states), w.widen[layer], w.widen_bias[layer]))
        states = add(states, linear(wide, w.narrow[layer], w.narrow_bias[layer]))
    return add_at(rough, best, linear(states, w.fine, w.fine_bias)), rough, best, states


@jitable
def update(w: Weights, encoded: Values, state: Values, before: Values) -> Values:
    """A message's key, its DAG-LSTM state and its thread's, from the thread's state `before` it."""
    thread = advance_thread(w.gru_state, w.gru_state_bias, linear(encoded, w.gru_input, w.gru_input_bias), before)
    return join((key_of(w, encoded, part(state, 0, state.shape[-1] // 2), thread), state, thread))
