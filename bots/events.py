"""What happens in a room, in terms that every platform shares, and who really wrote it."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from ..schema import Message, StoredMessage, UnbraidError
from .lines import BREAK
from .settings import BotSettings

LONGEST_TEXT = 40_000
LONGEST_NAME = 256
MOST_MENTIONS = 100


@dataclass(frozen=True, slots=True)
class ChatCommand:
    name: str
    argument: str = ""


@dataclass(frozen=True, slots=True)
class MessagePosted:
    message: Message
    sender: str
    """The account that sent it, which nobody else can pose as: a user id, or a nick on IRC."""
    edited: bool = False
    """History shows it as it is after an edit."""
    command: ChatCommand | None = None


@dataclass(frozen=True, slots=True)
class MessageEdited:
    id: str
    text: str
    sender: str | None = None
    """Given where the platform leaves it to the reader to check that the editor is the author."""


@dataclass(frozen=True, slots=True)
class MessageDeleted:
    id: str


@dataclass(frozen=True, slots=True)
class ThreadDeleted:
    """A native thread went, and its messages with it."""

    in_thread: str


RoomEvent = MessagePosted | MessageEdited | MessageDeleted | ThreadDeleted


def storable(text: str, limit: int = LONGEST_TEXT) -> str:
    """Within the service's default limit, and without the lone surrogates that JSON lets through."""
    return text[:limit].encode(errors="replace").decode()


def posted(sender: str, *, author: str, text: str, edited: bool = False, **fields: Any) -> MessagePosted:
    """Mends what the service would refuse, since a message cut short is better than none."""
    mentions = [storable(name, LONGEST_NAME) for name in dict.fromkeys(fields.pop("mentions", ())) if name]
    message = Message(
        author=storable(author.strip() or sender, LONGEST_NAME),
        text=storable(text),
        mentions=mentions[:MOST_MENTIONS],
        author_id=storable(fields.pop("author_id", sender), LONGEST_NAME),
        **fields,
    )
    return MessagePosted(message, sender, edited)


def file_marker(name: object, kind: str = "file") -> str:
    """Stands for an attachment in a message that has no words."""
    return f"[{kind}: {name}]" if name else f"[{kind}]"


def quoted(text: str) -> str:
    """Someone else's message, as it is shown inside the one that shares it."""
    return "\n".join(f"> {line}" for line in text.splitlines())


def mark_roots(history: Sequence[RoomEvent]) -> Iterator[RoomEvent]:
    """Live, nobody knows yet that a native thread will grow from a message. History shows it."""
    roots = {event.message.in_thread for event in history if isinstance(event, MessagePosted)} - {None}
    for event in history:
        if isinstance(event, MessagePosted) and event.message.id in roots and not event.message.reply_to:
            yield replace(event, message=event.message.model_copy(update={"new_thread": True}))
        else:
            yield event


def relay_of(message: Message | StoredMessage) -> str | None:
    return (message.metadata or {}).get("relay")


class AuthorResolver:
    def __init__(self, settings: BotSettings) -> None:
        self.bridges = {name.casefold() for name in settings.bridges}
        self.bots = {name.casefold() for name in settings.known_bots}
        try:
            self.pattern = re.compile(settings.bridge_pattern, re.DOTALL)
        except re.error as error:
            raise UnbraidError(f"--bridge-pattern is not a regular expression: {error}") from None
        if not {"author", "text"} <= self.pattern.groupindex.keys():
            raise UnbraidError("--bridge-pattern needs the groups (?P<author>...) and (?P<text>...)")

    def identify(self, post: MessagePosted) -> MessagePosted:
        sender = post.sender.casefold()
        fields = self._unwrap(post) if sender in self.bridges else {"bot": True} if sender in self.bots else None
        return replace(post, message=post.message.model_copy(update=fields)) if fields else post

    def text_of_edit(self, stored: StoredMessage, text: str) -> str:
        match = self.pattern.fullmatch(text) if relay_of(stored) else None
        return match["text"] or "" if match else text

    def _unwrap(self, post: MessagePosted) -> dict[str, object]:
        match = self.pattern.fullmatch(post.message.text)
        # Bridges put a zero-width space into names, for the same reason as we do.
        author = (match["author"] or "").replace(BREAK, "").strip()[:LONGEST_NAME] if match else ""
        if not match or not author:
            return {"bot": True}
        identity = "/".join(filter(None, (post.sender, match.groupdict().get("network"), author)))
        return {
            "author": author,
            "author_id": identity[-LONGEST_NAME:],
            "text": match["text"] or "",
            "bot": False,
            "metadata": {"relay": post.sender},
        }
