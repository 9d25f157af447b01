"""What stays of a message's place and thread while its channel is threaded again."""

from collections.abc import Iterable
from typing import Any, NamedTuple, Self

import orjson

from ...schema import Assignment, StoredMessage
from ...threads.summary import ThreadSummary

_DECISION = {"source", "confidence"}
_WHOLE = Assignment.model_fields.keys() - {"parent_id", "thread_id"}


class Pin(NamedTuple):
    fixed: bool = False
    """It keeps its parent, and the model has no say."""
    parent_id: str | None = None
    kept: dict[str, Any] | None = None
    """What else stays of its assignment."""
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
        return Assignment(**vars(assignment) | self.kept) if self.kept else assignment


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

    def pin(self, message: StoredMessage, *, follows_new: bool) -> Pin | None:
        """What comes before all new messages stays as it is, and so does a thread that a person named or resolved.

        Corrections stay too, and the links that a deleted text once explained.
        """
        if message.thread_id is None:
            return None
        if message.deleted:
            self._tombstones.add(message.id)
        thread = self._marked.get(message.thread_id)
        lacks_root = message.in_thread and not message.parent_id  # which may have come now
        fixed = (
            not follows_new
            or message.source in ("correction", "review")
            or not self._tombstones.isdisjoint((message.id, message.parent_id))
            or (thread is not None and not lacks_root)
        )
        kept = _DECISION if follows_new else _WHOLE
        pin = Pin(True, message.parent_id, message.model_dump(include=kept)) if fixed else Pin()
        pin = pin._replace(had_thread=message.id in self._thread_ids, deleted_kind=message.kind * message.deleted)
        if thread:
            pin = pin._replace(title=thread.chosen_title, resolved=message.seq <= thread.resolved_seq)
            thread.chosen_title = ""
        return pin if any(pin) else None
