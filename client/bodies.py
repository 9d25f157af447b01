"""What the client sends."""

import json
from collections.abc import Iterable
from datetime import datetime
from typing import Any, TypedDict
from uuid import uuid4

from ..schema import Kind, Mark, MarkSource, Message, Outcome


class Fields(TypedDict, total=False):
    """The fields of `Message`, as keywords."""

    author: str
    text: str
    id: str | int | None
    timestamp: datetime | str | float | None
    kind: Kind
    author_id: str | None
    mentions: list[str]
    reply_to: str | int | None
    in_thread: str | int | None
    new_thread: bool
    bot: bool
    url: str | None
    metadata: dict[str, Any] | None
    marks: tuple[Mark, ...]


class MarkFields(TypedDict, total=False):
    """The fields of `MarkChange`, as keywords."""

    outcome: Outcome | None
    answer_ids: list[str]
    title: str
    question: bool
    reopen: bool
    source: MarkSource


def one(message: Message) -> bytes:
    """It is given its id before the first try, so that a retry stores nothing twice."""
    if message.id is None:
        message = message.model_copy(update={"id": uuid4().hex})
    return message.model_dump_json(exclude_defaults=True).encode()


def many(messages: Iterable[Message]) -> bytes:
    return b'{"messages":[' + b",".join(map(one, messages)) + b"]}"


def changes(**fields: object) -> bytes:
    return json.dumps({name: value for name, value in fields.items() if value is not None}).encode()
