"""A conversation within a channel."""

from datetime import datetime

from pydantic import BaseModel, Field

from .message import StoredMessage


class Thread(BaseModel):
    id: str = Field(description="The id of the message that started it.")
    title: str
    size: int
    participants: list[str]
    started_at: datetime
    updated_at: datetime
    question: bool = Field(default=False, description="It holds a question.")
    answered: bool = Field(default=False, description="It holds a question, and none that is `ignored`.")
    possibly_answered: bool = Field(default=False, description="Others wrote in it after its `ignored` question.")
    first_reply_at: datetime | None = Field(default=None, description="When its first question was taken up.")
    answer_id: str | None = Field(default=None, description="The best answer to its first question.")
    resolved: bool = Field(default=False, description="A person said so, and no later question is `ignored`.")
    url: str | None = Field(default=None, description="The link of its first message.")
    merged_into: str | None = Field(default=None, description="Set once a correction has merged it away.")

    @property
    def unanswered(self) -> bool:
        return self.question and not self.answered and not self.resolved


class ThreadDetail(Thread):
    messages: list[StoredMessage]
    next: str | None = None
