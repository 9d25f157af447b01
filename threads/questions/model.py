"""Finds the questions in a stretch of one channel, and what became of each."""

from collections.abc import Sequence
from pathlib import Path

from ...schema import Outcome, StoredMessage
from ..summary import ThreadSummary
from ..text import title_of
from .judgement import Judgement
from .rules import questions_in

NEAR = 6
"""A thread's judgements also depend on the messages within this many seqs of its own, whatever their thread."""
REACH = 60
"""A question's judgement depends on no message of its thread that is further than this many from it."""


class QuestionModel:
    name = "rules"
    """Changes whenever the judgements may."""

    @classmethod
    def load(cls, checkpoint: str | Path = "default") -> "QuestionModel":
        """The question model that goes with a threading checkpoint. It loads no torch."""
        return cls()

    def judge(self, messages: Sequence[StoredMessage]) -> list[Judgement]:
        """In order. `messages` are assigned ones of one channel, in order, and may have gaps."""
        threads: dict[str, list[StoredMessage]] = {}
        for message in messages:
            threads.setdefault(str(message.thread_id), []).append(message)
        found = []
        for key, members in threads.items():
            answer = ThreadSummary.of(key, members).answer_id
            for index, (asked, is_open) in enumerate(questions_in(members)):
                answers = (answer,) if answer and not index and not is_open else ()
                outcome: Outcome = "ignored" if is_open else "answered" if answers else "replied"
                found.append((asked.seq, Judgement(asked.id, key, outcome, title_of(asked.text), (asked.id,), answers)))
        return [judgement for _, judgement in sorted(found, key=lambda pair: pair[0])]
