"""Fits the question model's network to labelled requests."""

from collections.abc import Hashable, Mapping, Sequence
from random import Random
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from ...schema import Outcome, StoredMessage
from ...threads.questions.features import AHEAD, Array, Stretch, Words
from ...threads.questions.network import OUTCOMES, REPLY_ROLES, ROLES, Network
from ...threads.questions.titles import OPTIONS, TitleOptions
from ..fitting.muon import Muon
from ..fitting.recipe import QuestionFitting
from ..progress import Progress
from .labels import Request, good_titles, titled

_UNREAD = 0.5
"""The chance that a rare word is hidden: what a room talks about says nothing of what is a request elsewhere."""
_REPLY_WEIGHTS = torch.tensor([1, 0.15, 0.4, 0.6])
_BATCH, _WARM_UP = 6, 0.08


class Titles(NamedTuple):
    """The requests of a stretch whose titles are labelled."""

    words: Words
    inputs: tuple[Tensor, ...]
    allowed: Tensor  # [request, option]
    good: Tensor  # [request, option]


class Example(NamedTuple):
    """A stretch as the network takes it, with its targets."""

    words: Words
    facts: Tensor
    neighbours: tuple[Tensor, ...]
    followers: tuple[Tensor, ...]
    known: Tensor  # [message]: how much its labels count
    lines: Tensor  # [message, 2]: it is a request's fullest line; it is any of its lines
    roles: Tensor  # [message, role]
    outcomes: Tensor  # [question]
    replies: Tensor  # [question, follower, role]
    weights: Tensor  # [question]
    titles: Titles | None


def example(
    messages: Sequence[StoredMessage],
    requests: Sequence[Request],
    first: int,
    threads: Mapping[int, Hashable] | None = None,
    horizons: Array = None,
) -> Example:
    """`threads` are the labelled ones, if any. With `horizons`, each request is taken as it stood at its own."""
    stretch, threads = Stretch(messages, horizons), threads or dict(enumerate(each.thread_id for each in messages))
    lines, roles = np.zeros((len(messages), 2), np.float32), np.zeros((len(messages), len(ROLES)), np.float32)
    asked: list[tuple[int, float, Outcome, list[list[int]]]] = []
    for request in requests:
        main = request.lines[0]
        lines[main, 0] = lines[request.lines, 1] = roles[main, 0] = 1
        outcome, replies = _as_it_stood(
            request, stretch, threads, len(messages) if horizons is None else horizons[main]
        )
        roles[request.answers, 1] = roles[replies[2], 2] = roles[replies[3], 3] = 1
        asked += [(line, weight, outcome, replies) for line, weight in zip(request.lines, (1.0, 0.3), strict=False)]
    questions = np.array([line for line, *_ in asked], np.int64)
    followers = stretch.followers(questions)
    replying = [[np.isin(row, each) for each in own] for row, (*_, own) in zip(followers[0], asked, strict=True)]
    tensor = torch.from_numpy
    return Example(
        Words(*map(tensor, stretch.words)),
        tensor(stretch.facts),
        tuple(map(tensor, stretch.neighbours)),
        tuple(map(tensor, (questions, *followers))),
        tensor(stretch.said[:-1] & (np.arange(len(messages)) >= first)).float(),
        tensor(lines),
        tensor(roles),
        torch.tensor([OUTCOMES.index(outcome) for _, _, outcome, _ in asked], dtype=torch.long),
        tensor(np.array(replying, np.float32).reshape(len(asked), len(REPLY_ROLES), AHEAD)).mT,
        torch.tensor([weight for _, weight, *_ in asked]),
        _titles(labelled) if (labelled := titled(requests, messages)) else None,
    )


def _titles(labelled: Sequence[Sequence[str]]) -> Titles:
    each, tensor = TitleOptions(labelled), torch.from_numpy
    good = np.array([np.isin(range(len(OPTIONS)), good_titles(own)) for own in labelled])
    return Titles(Words(*map(tensor, each.words)), tuple(map(tensor, each.inputs)), tensor(each.allowed), tensor(good))


def _as_it_stood(
    request: Request, stretch: Stretch, threads: Mapping[int, Hashable], horizon: int
) -> tuple[Outcome, list[list[int]]]:
    """Its outcome before that line, and the lines in each of the `REPLY_ROLES`."""
    main, person = request.lines[0], stretch.person
    held_in = {threads.get(line) for line in (main, *request.answers)}
    later = [line for line in range(main + 1, stretch.none) if stretch.said[line] and threads.get(line) in held_in]
    own = [line for line in later if person[line] == person[main]]
    closing = own[-1:] if request.outcome == "dropped" else []
    if request.outcome == "solved":
        closing = [line for line in own if line >= min(request.answers[:1], default=main)][:1]
    others = [line for line in later if person[line] != person[main] and request.outcome != "ignored"]
    alone = closing if set(request.answers[:1]) <= set(own) else []
    roles = [[line for line in each if line < horizon] for each in (request.answers, others, closing, alone)]
    answers, replies, closed, _ = roles
    if closed or max(later, default=main) < horizon:
        return request.outcome, roles
    return "answered" if answers else "replied" if replies else "ignored", roles


class TorchNetwork(Network):
    """A weight is made when it is first used."""

    def __init__(self, weights: Mapping[str, Array], dropout: float) -> None:
        self.weights: dict[str, Tensor] = {
            name: torch.tensor(each, requires_grad=True) for name, each in weights.items()
        }
        self.dropout = dropout

    def _weight(self, name: str, shape: tuple[int, ...], spread: float) -> Tensor:
        if name not in self.weights:
            self.weights[name] = (torch.randn(shape) * spread).requires_grad_()
        return self.weights[name]

    def linear(self, name: str, values: Tensor, outputs: int) -> Array:
        self._weight(f"{name}.weight", (values.shape[-1], outputs), 0.7 / values.shape[-1] ** 0.5)
        self._weight(f"{name}.bias", (outputs,), 0)
        return super().linear(name, values, outputs)

    def take(self, values: Tensor, rows: Tensor) -> Tensor:
        return functional.pad(values, (0, 0, 0, 1)).index_select(0, rows.flatten()).view(*rows.shape, values.shape[1])

    def join(self, *parts: Tensor) -> Tensor:
        return torch.cat(parts, dim=-1)

    def largest(self, values: Tensor) -> Tensor:
        return values.max(dim=1).values

    def pool(self, values: Tensor, starts: Tensor) -> Tensor:
        return functional.embedding_bag(torch.arange(len(values)), values, starts, mode="max")

    def activate(self, values: Tensor, dropouts: int = 1) -> Tensor:
        share = self.dropout * dropouts
        return values.relu() * ((torch.rand(values.shape) > share) / (1 - share))

    def loss(self, each: Example) -> Tensor:
        surprise = functional.binary_cross_entropy_with_logits
        alone, roles = self.read(_partly_read(each.words), each.facts)
        states, lines = self.find(alone, *each.neighbours)
        total = surprise(lines, each.lines, each.known[:, None], reduction="sum")
        total = total + 0.5 * surprise(roles, each.roles, each.known[:, None], reduction="sum")
        if len(each.outcomes):
            outcomes, replies = self.follow(alone, states, *each.followers)
            present = each.followers[2][..., :1] * each.weights[:, None, None] * _REPLY_WEIGHTS
            total = total + surprise(replies, each.replies, present, reduction="sum")
            total = total + functional.cross_entropy(outcomes, each.outcomes, reduction="none") @ each.weights
        if titles := each.titles:
            rated = self.rate_titles(_partly_read(titles.words), *titles.inputs).masked_fill(
                ~titles.allowed, -torch.inf
            )
            total = total - rated.log_softmax(dim=1).masked_fill(~titles.good, -torch.inf).logsumexp(dim=1).sum()
        return total / 300


def _partly_read(words: Words) -> Words:
    return words._replace(vectors=words.vectors * (torch.rand(len(words.vectors)) >= _UNREAD * words.rarities)[:, None])


def fit(
    start: Mapping[str, Array],
    examples: Sequence[Sequence[Example]],
    fitting: QuestionFitting,
    seed: int,
    progress: Progress,
) -> dict[str, Array]:
    """One network's weights. Each epoch takes one of the forms in which each log is given."""
    torch.manual_seed(seed)
    random, network = Random(seed), TorchNetwork(start, fitting.dropout)
    network.loss(max((forms[0] for forms in examples), key=lambda each: (bool(each.titles), len(each.outcomes))))
    weights = list(network.weights.values())
    hidden = [each for each in weights if each.ndim == 2 and each.shape[1] > len(OUTCOMES)]
    rest = [each for each in weights if each.ndim == 1 or each.shape[1] <= len(OUTCOMES)]
    optimisers = [
        Muon(hidden, fitting.learning_rate, fitting.weight_decay),
        torch.optim.AdamW(rest, betas=(0.9, 0.98), weight_decay=fitting.weight_decay, fused=True),
    ]
    order = [random.choice(forms) for _ in range(fitting.epochs) for forms in random.sample(examples, len(examples))]
    for first in progress.track(range(0, len(order), _BATCH), "questions"):
        cycle = min((first + _BATCH) / len(order) / _WARM_UP, (1 - first / len(order)) / (1 - _WARM_UP))
        torch.autograd.backward([network.loss(each) for each in order[first : first + _BATCH]])
        torch.nn.utils.clip_grad_norm_(weights, 1.0)
        for optimiser in optimisers:
            optimiser.param_groups[0]["lr"] = fitting.learning_rate * cycle
            optimiser.step()
            optimiser.zero_grad()
    return {name: weight.detach().numpy() for name, weight in network.weights.items()}
