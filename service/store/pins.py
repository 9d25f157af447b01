"""What stays of a message's place and thread while its channel is threaded again."""

from collections.abc import Iterable
from typing import NamedTuple, Self

import orjson

from ...schema import Assignment, StoredMessage
from ...threads.summary import ThreadSummary


class Pin(NamedTuple):
    fixed: bool = False
    """It keeps the three that follow, and the model has no say."""
    parent_id: str | None = None
    source: str | None = None
    confidence: float | None = None
    had_thread: bool = False
    """A thread had its id. If it now joins another, that id leads there."""
    title: str = ""
    resolved: bool = False
    """A person has resolved its thread up to it, or further."""
    deleted_kind: str = ""
    """The kind of a tombstone. The model is told that it is a system line, and so does not read it."""

    @classmethod
    def decode(cls, stored: bytes) -> Self:
        return cls(*orjson.loads(stored))

    def encode(self) -> bytes:
        return orjson.dumps(tuple(self))

    def restore(self, assignment: Assignment) -> Assignment:
        kept = {"source": self.source, "confidence": self.confidence}
        return assignment.model_copy(update=kept) if self.fixed else assignment


class Pinner:
    """Takes a channel's threads, and then its messages in order."""

    def __init__(self) -> None:
        self._thread_ids: set[str] = set()
        self._marked: dict[str, ThreadSummary] = {}
        self._tombstones: set[str | None] = set()

    def add_threads(self, threads: Iterable[ThreadSummary]) -> None:
        for thread in threads:
            self._thread_ids.add(thread.id)
            if thread.chosen_title or thread.resolved_seq:
                self._marked[thread.id] = thread

    def pin(self, message: StoredMessage) -> Pin | None:
        """A thread that a person has named or resolved stays whole. So do the links that lost text once explained."""
        if message.thread_id is None:
            return None
        if message.deleted:
            self._tombstones.add(message.id)
        thread = self._marked.get(message.thread_id)
        lacks_root = message.in_thread and not message.parent_id  # which may have come now
        fixed = (
            message.source in ("correction", "review")
            or not self._tombstones.isdisjoint((message.id, message.parent_id))
            or (thread is not None and not lacks_root)
        )
        pin = Pin(True, message.parent_id, message.source, message.confidence) if fixed else Pin()
        pin = pin._replace(had_thread=message.id in self._thread_ids, deleted_kind=message.kind * message.deleted)
        if thread:
            pin = pin._replace(title=thread.chosen_title, resolved=message.seq <= thread.resolved_seq)
            thread.chosen_title = ""
        return pin if any(pin) else None
