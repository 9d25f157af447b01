"""What is said of a thread as a whole: its title, its people, its answer, and whether it is a question that waits."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from time import time
from typing import Any, Self

from ..schema import DOUBTFUL, StoredMessage, Thread
from .answers import BestAnswer
from .questions.rules import is_question
from .text import fallback_title, telling_title, title_of

__all__ = ["MAX_PARTICIPANTS", "OPENING", "WORDS_READ", "ThreadSummary", "is_blank", "summarise", "title_of"]

OPENING = 3
"""How many of a thread's first messages decide whether it is a question. People say hello, and then ask."""

WORDS_READ = 50
"""How many of its first messages may give its title or its answer, so that an edit never rereads more."""

MAX_PARTICIPANTS = 256
"""The most names that a summary lists, so that a message costs the same in a thread of any size."""

_MOST_AHEAD_SECONDS = 86_400
_VISIBLE = re.compile(r"[^\s\u200b-\u200f\u2060\u2800\u3164\ufeff]")
_FALLBACK, _FROM_ANYONE, _FROM_ASKER, _CHOSEN = range(4)
_PUBLIC = tuple(Thread.model_fields)


@dataclass(slots=True)
class ThreadSummary:
    """The fields of a `Thread`, and what it takes to add one more message to them."""

    id: str
    started_at: datetime
    updated_at: datetime
    title: str = ""
    size: int = 0
    participants: list[str] = field(default_factory=list)
    question: bool = False
    answered: bool = False
    possibly_answered: bool = False
    first_reply_at: datetime | None = None
    answer_id: str | None = None
    resolved: bool = False
    url: str | None = None
    merged_into: str | None = None

    asker: str = ""
    listed: bool = False
    """It holds more than system lines."""
    headless: bool = False
    """Its first message is gone, so nobody can say what was asked, or by whom."""
    dated: bool = False
    """One of its timestamps can be believed. The others, over a day ahead of the clock, then do not count."""
    title_rank: int = _FALLBACK
    best: BestAnswer = field(default_factory=BestAnswer)

    @classmethod
    def start(cls, thread_id: str, first: StoredMessage) -> Self:
        """An empty thread, to which `first` is about to be added."""
        moment = first.timestamp
        return cls(thread_id, moment, moment, url=first.url, asker=first.person, headless=first.id != thread_id)

    @classmethod
    def of(cls, thread_id: str, messages: Sequence[StoredMessage]) -> Self:
        summary = cls.start(thread_id, messages[0])
        for message in messages:
            summary.add(message)
        return summary

    @property
    def unanswered(self) -> bool:
        return self.question and not self.answered and not self.resolved

    @property
    def named(self) -> bool:
        """A person chose its title."""
        return self.title_rank == _CHOSEN

    def name(self, title: str) -> None:
        self.title, self.title_rank = title, _CHOSEN

    def unname(self) -> None:
        """The next summing up gives it a title from its messages again."""
        self.title_rank = _FALLBACK

    def public(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in _PUBLIC}

    def add(self, message: StoredMessage) -> None:
        self.size += 1
        self._date(message.timestamp)
        self.listed |= message.kind != "system"
        if message.kind != "system" and not message.deleted:
            if len(self.participants) < MAX_PARTICIPANTS and message.author not in self.participants:
                self.participants.append(message.author)
            if not is_blank(message.text):
                self._hear(message)
        if self.size == 1 and self.title_rank == _FALLBACK:
            self.title = fallback_title(message)

    def reread(self, messages: Sequence[StoredMessage]) -> None:
        """Takes the first `WORDS_READ` messages again, after an edit that neither blanked a text nor filled one."""
        fresh = self.of(self.id, messages)
        self.question, self.best = fresh.question, fresh.best
        self.answer_id = self.best.id if self.answered else None
        if not self.named:
            self.title, self.title_rank = fresh.title, fresh.title_rank

    def _date(self, moment: datetime) -> None:
        believed = moment.timestamp() < time() + _MOST_AHEAD_SECONDS
        if believed and not self.dated:
            self.started_at, self.updated_at, self.dated = moment, moment, True
        elif believed == self.dated and moment > self.updated_at:
            self.updated_at = moment

    def _hear(self, message: StoredMessage) -> None:
        from_asker, read = message.person == self.asker, self.size <= WORDS_READ
        opening = from_asker and self.size <= OPENING
        rank = _FROM_ASKER if opening else _FROM_ANYONE if from_asker or not message.bot else _FALLBACK
        if read and rank > self.title_rank and (title := telling_title(message)):
            self.title, self.title_rank = title, rank
        if self.headless:
            return
        if from_asker:
            if opening and not self.question and not message.bot:
                self.question = is_question(message.text)
            if read:
                self.best.add_from_asker(message)
        elif not message.bot:
            self.first_reply_at = self.first_reply_at or message.timestamp
            self.answered = self.answered or message.confidence is None or message.confidence >= DOUBTFUL
            self.possibly_answered = not self.answered
            if read:
                self.best.add_reply(message)
        self.answer_id = self.best.id if self.answered else None


def summarise(messages: Iterable[StoredMessage]) -> list[Thread]:
    """The threads of one channel's messages, given in order, with the latest activity first."""
    summaries: dict[str, ThreadSummary] = {}
    for message in messages:
        if (thread_id := message.thread_id) is not None:
            summary = summaries.pop(thread_id) if thread_id in summaries else ThreadSummary.start(thread_id, message)
            summary.add(message)
            summaries[thread_id] = summary
    return [Thread(**summary.public()) for summary in reversed(summaries.values()) if summary.listed]


def is_blank(text: str) -> bool:
    return _VISIBLE.search(text) is None
