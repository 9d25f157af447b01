"""One channel, untangled in this process."""

import uuid
from collections.abc import Callable, Iterable, Sequence
from datetime import UTC, datetime
from functools import lru_cache
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

from ..schema import Message, StoredMessage, UnbraidError
from .catalog import shipped
from .engine import Engine, collector_paused
from .interface import Decision, Job
from .links import Links


class RepeatedIdError(UnbraidError, ValueError):
    pass


validate_stored: Callable[[object], StoredMessage] = TypeAdapter(StoredMessage).validator.validate_python
_load_shipped = lru_cache(maxsize=4)(Engine.load)


def load_engine(model: str | Path, device: str, many_channels: bool) -> Engine:
    """Those who name the same shipped model share its weights."""
    return (_load_shipped if model in shipped() else Engine.load)(model, device, many_channels=many_channels)


class Disentangler:
    """Gives the parents that the service would. It keeps the model's bounded state, and each id's thread.

    >>> threads = Disentangler.load()
    >>> threads.add(author="ana", text="wifi died after the update").thread_id
    """

    def __init__(self, engine: Engine, channel: str = "default") -> None:
        self.engine, self.channel = engine, channel
        self._state = engine.restore({})
        self._links = Links()

    @classmethod
    def load(cls, model: str | Path = "default", device: str = "auto", channel: str = "default") -> "Disentangler":
        return cls(load_engine(model, device, many_channels=False), channel)

    def add(self, author: str, text: str, **fields: Any) -> StoredMessage:
        """Takes the fields of a posted message: `id`, `timestamp`, `reply_to` and the rest."""
        return self.add_many([Message(author=author, text=text, **fields)])[0]

    def add_many(self, messages: Iterable[Message]) -> list[StoredMessage]:
        """If an id is repeated, nothing is added."""
        complete, known, new = list(map(complete_message, messages)), self._links.threads, set()
        for message in complete:
            if message.id in known or message.id in new:
                raise RepeatedIdError(f"id {message.id!r} is taken: give each message of a channel its own, or none")
            new.add(message.id)
        job, first = Job(self._state, complete, self._links), len(known) + 1
        with collector_paused():
            return list(map(validate_stored, stored_fields(self.channel, first, job, self.engine.decide([job])[0])))


def stored_fields(channel: str, first: int, job: Job[Any], decisions: Sequence[Decision]) -> list[dict[str, Any]]:
    """Of a job's `StoredMessage`s, numbered from `first`, for a caller that does not store the model's state."""
    job.state.forget_changes()
    return [
        {"channel": channel, "seq": seq, "status": "assigned", **vars(message), **decision.fields}
        for seq, (message, decision) in enumerate(zip(job.messages, decisions, strict=True), first)
    ]


def complete_message(message: Message) -> Message:
    if message.id is not None and message.timestamp is not None:
        return message
    filled = {"id": message.id or uuid.uuid4().hex, "timestamp": message.timestamp or datetime.now(UTC)}
    return message.model_copy(update=filled)
