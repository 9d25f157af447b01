"""What is said of a thread as a whole: its title and its people by its messages, and the rest by its questions."""

import re
from collections.abc import Container, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from time import time
from typing import TYPE_CHECKING, Any, Self

from ..schema import StoredMessage, Thread
from .text import fallback_title, telling_title

if TYPE_CHECKING:
    from .questions.records import QuestionRecord

OPENING = 3
"""How many of a thread's first messages count as its opening. People say hello, and then ask."""

WORDS_READ = 50
"""How many of its first messages may give its title, so that an edit never rereads more."""

MAX_PARTICIPANTS = 256
"""The most names that a summary lists, so that a message costs the same in a thread of any size."""

_MOST_AHEAD_SECONDS = 86_400
_VISIBLE = re.compile(r"[^\s\u200b-\u200f\u2060\u2800\u3164\ufeff]")
_FALLBACK, _FROM_ANYONE, _FROM_ASKER = range(3)
_PUBLIC = tuple(Thread.model_fields)
_NOT_FROM_MESSAGES = (
    *("question", "answered", "possibly_answered", "first_reply_at", "answer_id", "question_title", "question_lines"),
    *("resolved", "resolved_seq", "chosen_title"),
)


@dataclass(slots=True)
class ThreadSummary:
    """The fields of a `Thread`, and what it takes to add one more message to them."""

    id: str
    started_at: datetime
    updated_at: datetime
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
    dated: bool = False
    """One of its timestamps can be believed. The others, over a day ahead of the clock, then do not count."""
    opening_title: str = ""
    title_rank: int = _FALLBACK
    question_title: str = ""
    question_lines: list[int] = field(default_factory=list)
    """The seqs of the messages whose words `question_title` may hold."""
    chosen_title: str = ""
    resolved_seq: int = 0
    """A person has resolved its questions up to this message."""

    @classmethod
    def start(cls, thread_id: str, first: StoredMessage) -> Self:
        """An empty thread, to which `first` is about to be added."""
        return cls(thread_id, first.timestamp, first.timestamp, url=first.url, asker=first.person)

    @classmethod
    def of(cls, thread_id: str, messages: Sequence[StoredMessage]) -> Self:
        summary = cls.start(thread_id, messages[0])
        for message in messages:
            summary.add(message)
        return summary

    @property
    def title(self) -> str:
        return self.chosen_title or self.question_title or self.opening_title

    @property
    def unanswered(self) -> bool:
        return self.question and not self.answered and not self.resolved

    def public(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in _PUBLIC}

    def add(self, message: StoredMessage) -> None:
        self.size += 1
        self._date(message.timestamp)
        self.listed |= message.kind != "system"
        if message.kind != "system" and not message.deleted:
            if len(self.participants) < MAX_PARTICIPANTS and message.author not in self.participants:
                self.participants.append(message.author)
            if self.size <= WORDS_READ:
                self._hear(message)
        if self.size == 1 and self.title_rank == _FALLBACK:
            self.opening_title = fallback_title(message)

    def reread(self, messages: Sequence[StoredMessage]) -> None:
        """Takes the first `WORDS_READ` messages again, after an edit."""
        fresh = self.of(self.id, messages)
        self.opening_title, self.title_rank = fresh.opening_title, fresh.title_rank

    def follow(self, first: "QuestionRecord | None", asker: str | None, waiting: "QuestionRecord | None") -> None:
        """Takes its first question, who asked that, and the first that nobody has taken up."""
        self.question = first is not None
        self.answered = self.question and waiting is None
        self.possibly_answered = waiting is not None and waiting.followed
        self.resolved = self.resolved_seq > 0 and waiting is None
        self.first_reply_at, self.answer_id = (first.replied_at, first.answer_id) if first else (None, None)
        # What someone asks about an announcement does not rename it.
        names_it = asker == self.asker or self.title_rank < _FROM_ASKER
        self.question_title, self.question_lines = (first.title, first.lines) if first and names_it else ("", [])

    def inherit(self, old: "ThreadSummary") -> None:
        """Keeps what people set, and what its questions gave until they are judged again."""
        for name in _NOT_FROM_MESSAGES:
            setattr(self, name, getattr(old, name))

    def forget(self, seqs: Container[int]) -> None:
        """These messages have changed or gone, so no title may keep their words."""
        if any(seq in seqs for seq in self.question_lines):
            self.question_title, self.question_lines = "", []

    def _date(self, moment: datetime) -> None:
        believed = moment.timestamp() < time() + _MOST_AHEAD_SECONDS
        if believed and not self.dated:
            self.started_at, self.updated_at, self.dated = moment, moment, True
        elif believed == self.dated and moment > self.updated_at:
            self.updated_at = moment

    def _hear(self, message: StoredMessage) -> None:
        from_asker = message.person == self.asker
        opening = from_asker and self.size <= OPENING
        rank = _FROM_ASKER if opening else _FROM_ANYONE if from_asker or not message.bot else _FALLBACK
        if rank > self.title_rank and _VISIBLE.search(message.text) and (title := telling_title(message)):
            self.opening_title, self.title_rank = title, rank
