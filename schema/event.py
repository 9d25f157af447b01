"""A frame of the feed."""

from pydantic import BaseModel, Field

from .message import StoredMessage
from .question import Question
from .thread import Thread


class Event(BaseModel):
    """`hello`, `message`, `moved`, `edited`, `deleted`, `thread`, `question` or `gap`. Clients ignore other types."""

    type: str
    cursor: str | None = None
    channel: str | None = None
    message: StoredMessage | None = None
    thread: Thread | None = None
    question: Question | None = Field(default=None, description="On `question`: `null` if the message is none now.")
    message_ids: list[str] = Field(default_factory=list)
    from_thread: Thread | None = Field(default=None, description="On `moved`: the thread that was left, as it now is.")
    from_thread_id: str | None = None
    to_thread_id: str | None = None
    reason: str | None = Field(default=None, description="Why there is a `gap`.")
