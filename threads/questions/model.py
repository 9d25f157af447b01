"""Finds the questions in a stretch of one channel, and what became of each. It needs no torch."""

import zlib
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
import safetensors.numpy

from ...models.catalog import QUESTIONS, CheckpointError, question_weights
from ...schema import Outcome, StoredMessage
from .features import AHEAD, BACK, Array, Stretch
from .judgement import Judgement
from .network import HOPS, OUTCOMES, Network, probability
from .titles import titles_of

_RUN = 3
"""A request's other lines are within this many of its thread's messages."""
REACH = AHEAD + HOPS * BACK + 4 * _RUN
"""A question's judgement depends on no message of its thread that is further than this many from it."""
_UNLIKELY = 0.2


class Thresholds(NamedTuple):
    """The probabilities that must be passed. The last three are of that and of its being a request at all.

    A calibrated probability gives the best F1 at about half that F1, which sets the first three.
    """

    request: float = 0.39
    ignored: float = 0.33
    solved: float = 0.3
    answer: float = 0.5


class Candidate(NamedTuple):
    """What may be a question, before any threshold. Messages are named by their place in the stretch."""

    line: int
    lines: list[int]
    probability: float
    outcomes: dict[Outcome, float]
    answers: list[tuple[float, int]]
    """The likeliest first."""
    replies: list[int]
    confirmations: list[tuple[float, int]]


class QuestionModel:
    """Several networks, whose logits are averaged."""

    def __init__(self, members: Sequence[Mapping[str, Array]], thresholds: Thresholds) -> None:
        self.networks, self.thresholds = list(map(Network, members)), thresholds
        self.name = f"questions@{zlib.crc32(self.to_bytes()):08x}"
        """Changes whenever the judgements may."""

    @classmethod
    def load(cls, checkpoint: str | Path = "default") -> Self:
        """The checkpoint's own question model, or else the shipped one."""
        path, members = question_weights(checkpoint), defaultdict[str, dict[str, Array]](dict)
        try:
            arrays = safetensors.numpy.load_file(path)
            thresholds = Thresholds(*arrays.pop("thresholds").tolist())
        except (safetensors.SafetensorError, KeyError, TypeError) as error:
            raise CheckpointError(
                f"{path} is not a question model ({error}); without {QUESTIONS}, the shipped one is used"
            ) from None
        for key, array in sorted(arrays.items()):
            member, name = key.split(".", 1)
            members[member][name] = array
        return cls(list(members.values()), thresholds)

    def to_bytes(self) -> bytes:
        arrays = {f"{at}.{name}": each for at, own in enumerate(self.networks) for name, each in own.weights.items()}
        return safetensors.numpy.save(arrays | {"thresholds": np.array(self.thresholds)})

    def judge(self, messages: Sequence[StoredMessage]) -> list[Judgement]:
        """In order. `messages` are assigned ones of one channel, in order, and may have gaps."""
        found = [each for each in self.candidates(messages) if is_question(each, self.thresholds)]
        titles = titles_of([[messages[line] for line in each.lines] for each in found], self.networks)
        return [decide(each, messages, self.thresholds, title) for each, title in zip(found, titles, strict=True)]

    def candidates(self, messages: Sequence[StoredMessage]) -> list[Candidate]:
        if not messages:
            return []
        stretch, networks = Stretch(messages), self.networks
        alone = [each.read(stretch.words, stretch.facts)[0] for each in networks]
        states, logits = zip(
            *(each.find(own, *stretch.neighbours) for each, own in zip(networks, alone, strict=True)), strict=True
        )
        # Which of a run of lines says it best is a toss-up, so the likeliest of them stands for all.
        fullest, part = np.pad(probability(logits) * stretch.said[:-1, None], [(0, 1), (0, 0)]).T
        runs = stretch.in_thread[:, BACK - _RUN : BACK + _RUN + 1]
        runs = np.where(stretch.person[runs] == stretch.person[:-1, None], runs, stretch.none)
        likelihood = (np.minimum(fullest[runs].sum(axis=1), 1) + part[:-1]) / 2
        questions = np.flatnonzero((fullest[runs].argmax(axis=1) == _RUN) & (likelihood > _UNLIKELY))
        if not len(questions):
            return []

        followers = stretch.followers(questions)
        outcomes, roles = zip(
            *(each.follow(alone[at], states[at], questions, *followers) for at, each in enumerate(networks)),
            strict=True,
        )
        odds, person = np.exp(np.mean(outcomes, axis=0)), stretch.person.tolist()
        shares = (odds / odds.sum(axis=1, keepdims=True)).tolist()
        answering, taking_up, confirming, _ = np.moveaxis(probability(roles), -1, 0).tolist()
        found = []
        for row, (line, later) in enumerate(zip(questions.tolist(), followers[0].tolist(), strict=True)):
            later = [each for each in later if each != stretch.none]
            own = [each for each in later if person[each] == person[line]]
            found.append(
                Candidate(
                    line,
                    [each for each in runs[line].tolist() if each == line or part[each] > 0.5],
                    float(likelihood[line]),
                    dict(zip(OUTCOMES, shares[row], strict=True)),
                    sorted(zip(answering[row], later, strict=False), reverse=True)[:3],
                    [
                        each
                        for each, share in zip(later, taking_up[row], strict=False)
                        if share > _UNLIKELY and each not in own
                    ],
                    [(share, each) for each, share in zip(later, confirming[row], strict=False) if each in own],
                )
            )
        return found


def is_question(candidate: Candidate, thresholds: Thresholds) -> bool:
    """One that nobody took up is harder to be sure of, and costs more to miss."""
    ignored = candidate.probability * candidate.outcomes["ignored"]
    return candidate.probability > thresholds.request or ignored > thresholds.ignored


def decide(
    candidate: Candidate, messages: Sequence[StoredMessage], thresholds: Thresholds, title: str = ""
) -> Judgement:
    shares = {name: candidate.probability * share for name, share in candidate.outcomes.items()}
    likely = (line for share, line in candidate.answers if candidate.probability * share > thresholds.answer)
    answers = [line for line in likely if any(map(str.isalnum, messages[line].text))]
    confirmations = [each for each in candidate.confirmations if not answers or each[1] >= answers[0]]
    outcome: Outcome
    if confirmations and shares["solved"] > thresholds.solved:
        outcome = "solved"
    elif answers:
        outcome = "answered"
    elif confirmations and shares["dropped"] == max(shares.values()):
        outcome = "dropped"
    elif shares["ignored"] > thresholds.ignored or not candidate.replies:
        outcome = "ignored"
    else:
        outcome = "answered" if shares["answered"] + shares["solved"] > 2 * shares["replied"] else "replied"
    asked = messages[candidate.line]
    return Judgement(
        asked.id,
        str(asked.thread_id),
        outcome,
        title,
        line_ids=tuple(messages[line].id for line in candidate.lines),
        answer_ids=tuple(messages[line].id for line in answers),
        confirmation_id=messages[max(confirmations)[1]].id
        if outcome == "solved" and max(confirmations)[0] > _UNLIKELY
        else None,
        reply_id=messages[candidate.replies[0]].id if candidate.replies and outcome != "ignored" else None,
    )
