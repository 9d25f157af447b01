"""One channel, untangled in this process."""

import uuid
from collections.abc import Iterable, Mapping, Sequence
from datetime import UTC, datetime
from functools import lru_cache
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

from ..schema import Assignment, Message, StoredMessage, UnbraidError
from .catalog import shipped
from .engine import Engine
from .interface import Job
from .links import Links


class RepeatedIdError(UnbraidError, ValueError):
    pass


_validate_stored = TypeAdapter(StoredMessage).validator.validate_python
_load_shipped = lru_cache(maxsize=4)(Engine.load)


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
        """Channels that name the same shipped model share its weights."""
        return cls((_load_shipped if model in shipped() else Engine.load)(model, device), channel)

    def add(self, author: str, text: str, **fields: Any) -> StoredMessage:
        """Takes the fields of a posted message: `id`, `timestamp`, `reply_to` and the rest."""
        return self.add_many([Message(author=author, text=text, **fields)])[0]

    def add_many(self, messages: Iterable[Message]) -> list[StoredMessage]:
        """If an id is repeated, nothing is added."""
        return add_side_by_side({self: messages})[0]

    def _job(self, messages: Iterable[Message]) -> Job[Any]:
        complete = [_complete(message) for message in messages]
        known, new = self._links.threads, set()
        for message in complete:
            if message.id in known or message.id in new:
                raise RepeatedIdError(f"id {message.id!r} is taken: give each message of a channel its own, or none")
            new.add(message.id)
        return Job(self._state, complete, self._links)

    def _store(self, messages: Sequence[Message], assignments: list[Assignment]) -> list[StoredMessage]:
        self._state.forget_changes()
        first = len(self._links.threads) - len(messages) + 1
        return [
            _validate_stored(
                {"channel": self.channel, "seq": seq, "status": "assigned", **vars(message), **vars(assignment)}
            )
            for seq, (message, assignment) in enumerate(zip(messages, assignments, strict=True), first)
        ]


def add_side_by_side(batches: Mapping[Disentangler, Iterable[Message]]) -> list[list[StoredMessage]]:
    """`add_many` for channels that share an engine, which then decides them together."""
    jobs = [channel._job(messages) for channel, messages in batches.items()]
    decided = next(iter(batches)).engine.assign(jobs) if jobs else []
    return [
        channel._store(job.messages, assignments)
        for channel, job, assignments in zip(batches, jobs, decided, strict=True)
    ]


def _complete(message: Message) -> Message:
    if message.id is not None and message.timestamp is not None:
        return message
    filled = {"id": message.id or uuid.uuid4().hex, "timestamp": message.timestamp or datetime.now(UTC)}
    return message.model_copy(update=filled)
