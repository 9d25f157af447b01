"""A small made-up room with known answers, on which a model must beat the small one before it changes anything."""

import re
from collections.abc import Iterable, Mapping
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import NamedTuple

from ...schema import Mark, StoredMessage
from ..marks import marks_of
from ..reviewer import Reviewer, ReviewWindow

_ROOM = Path(__file__).with_name("room.txt").read_text("utf-8")
_LINE, _QUESTION = re.compile(r"^(\d+)>(\d+) (\d+) (\w+): (.*)", re.M), re.compile(r"^(\d+) [a-z]+(.*)", re.M)
_LEAST_PARENTS, _LEAST_QUESTIONS = 0.7, 0.6
"""Well above what the small models get here. A test holds them to that."""


class Score(NamedTuple):
    parents: float
    """The share that are right."""
    questions: float
    """F1, where a right one has the right first answer, or rightly none."""

    @property
    def passes(self) -> bool:
        return self.parents >= _LEAST_PARENTS and self.questions >= _LEAST_QUESTIONS

    def __str__(self) -> str:
        return (
            f"{self.parents:.0%} right parents (it takes {_LEAST_PARENTS:.0%}), "
            f"and F1 {100 * self.questions:.0f} on questions with their answers (it takes {100 * _LEAST_QUESTIONS:.0f})"
        )


def window() -> ReviewWindow:
    """The whole room, with no links yet."""
    messages, time = [], datetime(2025, 1, 1, tzinfo=UTC)
    for key, _, pause, author, text in _LINE.findall(_ROOM):
        time += timedelta(seconds=int(pause))
        said = {"id": key, "author": author, "text": text, "timestamp": time, "thread_id": key}
        messages.append(StoredMessage(channel="made-up", seq=int(key), status="assigned", source="model", **said))
    return ReviewWindow(messages, 0, len(messages))


def score(parents: Mapping[str, str | None], answers: Mapping[str, Iterable[str]]) -> Score:
    """`answers` has each question that was found. Both are by id."""
    links = {line: parent for line, parent, *_ in _LINE.findall(_ROOM)}
    known = {(line, *answer.split()) for line, answer in _QUESTION.findall(_ROOM)}
    found = {(key, *list(answer_ids)[:1]) for key, answer_ids in answers.items()}
    right = sum((parents.get(line, "?") or line) == parent for line, parent in links.items())
    return Score(right / len(links), 2 * len(known & found) / (len(known) + len(found)))


def score_reviewer(reviewer: Reviewer) -> Score:
    parents, marks = dict[str, str | None](), dict[str, Mark]()
    for part, findings in reviewer.settle(window()):
        parents |= {key: link.parent_id for key, link in findings.links.items()}
        marks |= marks_of(part, findings.requests, marks)
    return score(parents, {key: mark.answer_ids or () for key, mark in marks.items() if mark.question})
