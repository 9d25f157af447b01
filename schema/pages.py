"""Lists as the service returns them. Pass `next` as `after`; it is `None` at the end."""

from pydantic import BaseModel

from .message import StoredMessage
from .question import Question
from .thread import Thread


class Channel(BaseModel):
    name: str
    size: int


class ChannelPage(BaseModel):
    channels: list[Channel]
    next: str | None


class MessagePage(BaseModel):
    messages: list[StoredMessage]
    next: str | None


class QuestionPage(BaseModel):
    messages: list[Question]
    next: str | None


class ThreadPage(BaseModel):
    threads: list[Thread]
    next: str | None
