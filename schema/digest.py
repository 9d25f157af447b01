"""What happened in a channel, or in many, over a period."""

from datetime import datetime

from pydantic import BaseModel, Field

from .mark import Outcome
from .message import StoredMessage
from .question import Question
from .text import count
from .thread import Thread


class DigestThread(Thread):
    channel: str
    opening: StoredMessage = Field(description="The message that says what it is about.")
    asked: Question | None = Field(description="Its first question.")
    answer: StoredMessage | None = Field(description="The best answer to that.")


class Helper(BaseModel):
    author: str
    answers: int = Field(description="The period's questions whose best answer is theirs.")
    threads: int = Field(description="The period's questions that they replied to.")


class ActivityBucket(BaseModel):
    start: datetime
    messages: int


class Digest(BaseModel):
    since: datetime | None = Field(description="The time of the period's first message, if it has one.")
    until: datetime | None = Field(description="The time of its last.")
    last_message_at: datetime | None = Field(default=None, description="If it has none: when the last was written.")
    messages: int = Field(description="How many the period has, without system lines and deleted messages.")
    people: int = Field(description="How many wrote them.")
    thread_count: int = Field(description="How many threads they are in.")
    question_count: int = Field(description="How many questions were asked in the period.")
    outcomes: dict[Outcome, int] = Field(description="How many of those came to each outcome.")
    open_question_count: int = Field(description="How many are `ignored`. `open_questions` may list fewer.")
    threads: list[DigestThread] = Field(description="The main threads, the liveliest first.")
    open_questions: list[Question] = Field(description="Newest first.")
    helpers: list[Helper] = Field(description="Who answered most, first.")
    median_wait_seconds: float | None = Field(
        description="From a question to its first reply. An `ignored` one counts as endless, so `null` if half are."
    )
    activity: list[ActivityBucket] = Field(description="Messages in equal steps of time, empty steps too.")
    activity_step_seconds: int

    def questions_in_words(self) -> str:
        counts = ", ".join(f"{number:,} {name}" for name, number in self.outcomes.items() if number)
        most_wait = self.open_question_count > 0 and self.median_wait_seconds is None
        note = " Half or more still wait for a reply." if most_wait else ""
        return f"{count(self.question_count, 'question')}: {counts}.{note}" if counts else "No questions."
