"""What was asked before: the threads like a text, the FAQ, and a message's context."""

from datetime import datetime
from typing import Literal

from pydantic import BaseModel, Field

from .mark import Outcome
from .message import StoredMessage
from .question import Question
from .thread import Thread

CLOSE_SCORE = 0.15
"""The score from which a thread is offered as close. Under a fifth of the questions that are new get such an offer."""
HINT_SCORE = 0.7
"""The score from which a hint is worth giving unasked."""
NEAREST = 10
"""How many of the nearest a language model picks among."""

ContextPart = Literal["recent", "related"]


class SimilarThread(Thread):
    channel: str
    question: Question = Field(description="The one that matched.")  # type: ignore[assignment]
    outcome: Outcome = Field(description="That question's.")
    answer: StoredMessage | None = Field(description="That question's.")
    score: float = Field(description="The probability that the need is the same.")
    close: bool = Field(description="Where it is false, show the thread as unsure.")


class SimilarThreads(BaseModel):
    """Best first."""

    threads: list[SimilarThread]


class FaqEntry(BaseModel):
    channel: str = Field(description="That of the first of `questions`, which gives the title and the answer.")
    title: str
    count: int = Field(description="How often it was asked. One person's repeats within a thread or a day count once.")
    last_asked_at: datetime
    questions: list[Question] = Field(description="Up to 100. After the first, the newest first.")
    answer: StoredMessage | None
    answer_text: str | None = Field(description="With its writer's lines around it.")


class Faq(BaseModel):
    """The most asked first."""

    entries: list[FaqEntry]


class RelatedAnswer(BaseModel):
    channel: str
    thread_id: str
    title: str = Field(description="Of the question.")
    asked_at: datetime
    outcome: Outcome
    score: float
    answer: StoredMessage = Field(description="Its `text` includes its writer's lines around it.")


class Context(BaseModel):
    messages: list[StoredMessage] = Field(description="Of its thread, oldest first.")
    recent: list[StoredMessage] = Field(default_factory=list, description="Of other threads, oldest first.")
    related: list[RelatedAnswer] = Field(default_factory=list, description="Earlier answers, best first.")
    truncated: bool
