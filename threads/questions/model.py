"""Finds the questions in a stretch of one channel, and what became of each."""

from collections.abc import Sequence
from pathlib import Path

from ...schema import Outcome, StoredMessage
from ..text import telling_title, title_of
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
            for asked, is_open in questions_in(members):
                later = [each for each in members if each.seq > asked.seq and each.is_speech and not each.bot]
                replies = [] if is_open else [each for each in later if each.person != asked.person]
                answers = tuple(each.id for each in replies if "?" not in each.text and len(each.text) > 12)[:1]
                outcome: Outcome = "ignored" if is_open else "answered" if answers else "replied"
                title, reply = telling_title(asked) or title_of(asked.text), replies[0].id if replies else None
                found.append((asked.seq, Judgement(asked.id, key, outcome, title, (asked.id,), answers, None, reply)))
        return [judgement for _, judgement in sorted(found, key=lambda pair: pair[0])]
