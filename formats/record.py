"""A record of a file: as its reader found it, and as it comes out."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import PureWindowsPath
from typing import Any, NamedTuple
from urllib.parse import unquote

from ..schema import Message

NOBODY = "*"
"""The author of an event that names no one."""


def as_attachments(names: Iterable[str]) -> str:
    """The text of a message that holds only files: the last part of each name, path or link, in brackets."""
    paths = (unquote(name.partition("?")[0]) if "://" in name else name for name in names if name)
    return " ".join(f"[{PureWindowsPath(path).name or path}]" for path in paths)


class Origin(NamedTuple):
    """Which chat an export says that it holds. What it does not say is empty."""

    platform: str = ""
    server: str = ""
    """The Discord server, Slack workspace, IRC network and so on."""
    channel_id: str = ""
    """Only an id that is unique on the whole platform."""

    @property
    def key(self) -> str | None:
        """The same in every export of one chat, and in no other's."""
        return f"{self.platform}:{self.channel_id}" if self.channel_id else None


UNKNOWN = Origin()


@dataclass(slots=True)
class Draft:
    """A message's fields, not yet checked. A `timestamp` that had no zone has none here.

    Where replies are given by quoting, every draft has the field `quote`: the quoted words and their author, or empty.
    """

    where: str
    fields: dict[str, Any]
    channel: str | None = None
    origin: Origin = UNKNOWN
    unaided: dict[str, Any] = field(default_factory=dict)
    """The fields that would differ, had the writer not used the platform's reply button."""
    corrected: bool = False
    edited_at: datetime | None = None
    topic: str = ""
    """Names a native thread whose first message has yet to be found."""
    reviewed: bool = False
    joined: bool = False
    """Its chat was put together from all the files that hold it."""


@dataclass(slots=True)
class Record:
    channel: str
    message: Message
    """Its `id` and `timestamp` are set."""
    corrected: bool = False
    """A person or a reviewer chose its `reply_to`, even if that is `None`."""
    _unaided: dict[str, Any] = field(default_factory=dict, repr=False)
    origin: Origin = UNKNOWN
    native_id: bool = True
    """The file gave its id. Otherwise the id is its position, which another export of the chat will not share."""
    zoned: bool = True
    """Its time had a zone, or `ReadOptions.timezone` gave one. Otherwise it was taken as UTC."""
    timed: bool = True
    """The file gave its date. Otherwise it has that of the message before, or 1970-01-01."""
    edited_at: datetime | None = None
    reviewed: bool = False
    """It was `corrected` by a reviewer, which is a model, and not by a person."""
    file: str = ""
    """The log or table that holds it, by its path in the export."""
    states_channel: bool = False
    """Its channel is named by a column, or together with its server, and not just after a title or a file."""

    def without_reply(self) -> Message:
        """The message with no native link, and without the mention that a platform adds to a reply."""
        hidden = {"reply_to": None, "in_thread": None, "new_thread": False}
        return self.message.model_copy(update=self._unaided | hidden)
