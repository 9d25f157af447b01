"""A message as it is posted, the decision about it, and the two together as they are stored."""

from datetime import datetime
from operator import not_
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, StrictBool

from .fields import Id, Name, Text, Timestamp
from .mark import Mark

Kind = Literal["message", "action", "system"]

DOUBTFUL = 0.6
"""A link with a confidence below this is shown as a guess."""

_MARKS = "What a person and a review have said of it as a question. Absent where there are none."


class Message(BaseModel):
    """What a client posts."""

    model_config = ConfigDict(extra="forbid")

    author: Name = Field(description="The name by which people address the writer.")
    text: Text = Field(description="May be empty.")
    id: Id | None = Field(default=None, description="Unique in the channel. A retry is safe only with one.")
    timestamp: Timestamp | None = Field(default=None, description="RFC 3339 or Unix seconds. Default: arrival.")
    kind: Kind = Field(default="message", description="A `system` line (join, quit) is a thread of its own.")
    author_id: Name | None = Field(default=None, description="A stable identity that survives renames.")
    mentions: list[Name] = Field(default_factory=list, description="Ids or names that the platform says are mentioned.")
    reply_to: Id | None = Field(default=None, description="A native reply. It wins over the model.")
    in_thread: Id | None = Field(default=None, description="A native thread. The model picks the parent within it.")
    new_thread: StrictBool = Field(default=False, description="The caller knows that this starts a thread.")
    bot: StrictBool = Field(default=False, description="Written by a program.")
    url: Text | None = Field(default=None, description="A link to the message on its platform.")
    metadata: dict[str, Any] | None = Field(default=None, description="Stored and returned untouched.")
    marks: tuple[Mark, ...] = Field(default=(), max_length=2, exclude_if=not_, description=_MARKS)

    @property
    def person(self) -> str:
        """Who wrote it, across renames."""
        return self.author_id or self.author

    @property
    def is_speech(self) -> bool:
        """As for a stored message."""
        return self.kind != "system" and "unbraid" not in (self.metadata or ())


class Notice(BaseModel):
    """A warning stored with a message."""

    code: str
    detail: str


class Alternative(BaseModel):
    parent_id: str | None
    thread_id: str
    probability: float


class Assignment(BaseModel):
    """Where a message belongs."""

    parent_id: str | None
    thread_id: str
    confidence: float
    alternatives: list[Alternative] = Field(default_factory=list)
    addressees: list[str] = Field(default_factory=list)
    source: str
    model: str
    warnings: list[Notice] = Field(default_factory=list)


class StoredMessage(BaseModel):
    """What the service answers. While `status` is `pending`, the fields after it are absent."""

    channel: str
    seq: int = Field(description="Counts the channel's messages from 1.")
    id: str
    author: str
    text: str
    timestamp: datetime
    kind: Kind = "message"
    author_id: str | None = None
    mentions: list[str] = Field(default_factory=list)
    reply_to: str | None = None
    in_thread: str | None = None
    new_thread: bool = False
    bot: bool = False
    url: str | None = None
    metadata: dict[str, Any] | None = None
    marks: tuple[Mark, ...] = Field(default=(), max_length=2, exclude_if=not_, description=_MARKS)
    deleted: bool = False
    status: Literal["assigned", "pending"]
    parent_id: str | None = Field(default=None, description="`null` where the message starts a thread.")
    thread_id: str | None = Field(default=None, description="The id of the message that started the thread.")
    confidence: float | None = Field(default=None, description="The probability that the thread is right.")
    alternatives: list[Alternative] = Field(default_factory=list)
    addressees: list[str] = Field(default_factory=list, description="The authors whom it addresses or mentions.")
    source: str | None = Field(default=None, description="`model`, `reply`, `rule`, `correction` or `review`.")
    model: str | None = Field(default=None, description="The checkpoint, as `name@fingerprint`.")
    warnings: list[Notice] = Field(default_factory=list)

    @property
    def person(self) -> str:
        """Who wrote it, across renames."""
        return self.author_id or self.author

    @property
    def is_speech(self) -> bool:
        """Not a system line, a tombstone, or the note that unbraid's bots keep of a command."""
        return self.kind != "system" and not self.deleted and "unbraid" not in (self.metadata or ())
