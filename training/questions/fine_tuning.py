"""Teaches the question model the marks in a user's own chat: people's, and a reviewer's."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import torch

from ...formats import Record
from ...models import Engine
from ...schema import Message, StoredMessage
from ...threads.questions.model import REACH, QuestionModel
from ...threads.questions.records import QuestionRecord, records_of
from ..data.logs import Log
from ..data.own_chat import by_channel
from ..evaluation.predict import threaded
from ..fitting.recipe import QuestionFitting
from ..progress import Progress
from .fitting import example, fit
from .labels import Request, load_requests

FEWEST_MARKS = 20
_PIECE, _HELD_OUT = 300, 0.2
_MARK_WEIGHT = 3
"""Of a marked line, against one where the old model's opinion stands in for a label."""


class Piece(NamedTuple):
    messages: list[StoredMessage]
    marked: list[int]
    questions: dict[int, QuestionRecord]
    """By line: the old model's, overruled by the marks."""


def fine_tune_questions(
    old: QuestionModel, engine: Engine, records: Sequence[Record], seed: int, progress: Progress
) -> tuple[QuestionModel | None, str]:
    """The new model, if it agrees better with the latest marks, which it is not fitted to; and a line that says so."""
    channels = [own for own in by_channel(records) if any(record.message.marks for record in own)]
    logs = [Log(own[0].channel, "own", list(map(_as_posted, own)), {}, {}, []) for own in channels]
    pieces = [piece for messages in threaded(engine, logs) for piece in _pieces(old, messages)]
    held = max(round(len(pieces) * _HELD_OUT), 1)
    train, test = pieces[:-held], pieces[-held:]
    if not train:
        return None, f"The question model is unchanged: its marks must span over {_PIECE} messages, to hold some out."
    examples = []
    for messages, marked, questions in train:
        lines = {message.seq: line for line, message in enumerate(messages)}
        requests = [
            Request(
                [line, *(lines[seq] for seq in each.lines if seq != each.seq)],
                each.outcome,
                [lines[seq] for seq in each.answers],
            )
            for line, each in questions.items()
        ]
        made = example(messages, requests, 0)
        made.known[marked] *= _MARK_WEIGHT
        made.weights[torch.isin(made.followers[0], torch.tensor(marked))] *= _MARK_WEIGHT
        examples.append([made])
    # Marks lie where the model was wrong, and alone they would have it forget the rest.
    rooms = load_requests(Path(), "train", "made-up")[::6]
    for room, messages in zip(rooms, threaded(engine, [room.log for room in rooms]), strict=True):
        examples.append([example(messages, room.requests, room.first, room.log.threads)])
    fitting = QuestionFitting(epochs=max(200 // len(examples), 4), learning_rate=1e-3, weight_decay=0)
    new = QuestionModel([fit(each.weights, examples, fitting, seed, progress) for each in old.networks], old.thresholds)
    before, after = (sum(sum(_agreements(model, piece)) for piece in test) for model in (old, new))
    marks = sum(len(piece.marked) for piece in test)
    counts = f"Of {marks} held-out marks, the old question model agrees with {before} and the new with {after}"
    return (
        (new, f"{counts}, so the checkpoint has the new.") if after > before else (None, f"{counts}, so the old stays.")
    )


def _as_posted(record: Record) -> Message:
    """A corrected link is left out: the question model must do with the threading model's own."""
    return record.without_reply() if record.corrected else record.message


def _pieces(old: QuestionModel, channel: Sequence[StoredMessage]) -> Iterator[Piece]:
    for first in range(0, len(channel), _PIECE):
        messages = list(channel[max(first - REACH, 0) : first + _PIECE + REACH])
        lines = {message.seq: line for line, message in enumerate(messages)}
        if marked := [lines[message.seq] for message in channel[first : first + _PIECE] if message.marks]:
            questions = records_of(old.judge(messages), messages, lines, {}, {})
            yield Piece(messages, marked, {lines[each.seq]: each for each in questions})


def _agreements(model: QuestionModel, piece: Piece) -> Iterator[bool]:
    judged = {key: each for each in model.judge(piece.messages) for key in each.line_ids}
    for line in piece.marked:
        ours, marked = judged.get(piece.messages[line].id), piece.questions.get(line)
        yield (ours and ours.outcome) == (marked and marked.outcome)
