"""What the platform has already said about a message's place: `reply_to`, `in_thread` and system lines."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, cast

from ..schema import Assignment, Message, Notice, StoredMessage

AnyMessage = Message | StoredMessage
NO_LINKS = {"reply_to": None, "in_thread": None, "new_thread": False}
"""The fields that place a message natively, as they are without one."""


def head_of(message: AnyMessage, anchors: Mapping[str, str]) -> str:
    """The id that stands for its native thread: the root's, or that of the first message to name an unknown root.

    Without `in_thread` it is its own, unless it is a root that has arrived after its replies, and so joins them.
    """
    key = str(message.in_thread or message.id)
    return anchors.get(key, key)


@dataclass(slots=True, frozen=True)
class Placement:
    """With no `thread_id` the model is free. Otherwise `parent_id` is final if `fixed`, and else the last resort."""

    thread_id: str | None = None
    parent_id: str | None = None
    fixed: bool = False
    source: str = "model"
    warnings: Sequence[Notice] = ()


_UNPLACED = Placement()


@dataclass(slots=True)
class Links:
    """The part of a channel's record that new messages refer to. It grows as they are assigned.

    A caller that does not hold the whole record fills in, for each new message: `anchors` for its `in_thread` and
    its own id, and `threads` for its `reply_to`, its `in_thread` and the anchors found. It stores new anchors.
    """

    threads: dict[str, str] = field(default_factory=dict)
    """Message id to thread id."""
    anchors: dict[str, str] = field(default_factory=dict)
    """An `in_thread` value that named no known message, to the id of the first message that carried it."""
    pinned: dict[str, str | None] = field(default_factory=dict)
    """The messages that keep their parents while a channel is threaded again. `threads` must hold those too."""

    def place(self, message: AnyMessage, message_id: str) -> Placement:
        if message_id in self.pinned:
            thread_id = self.threads.get(parent_id) if (parent_id := self.pinned[message_id]) else None
            return Placement(thread_id or message_id, thread_id and parent_id, True, "reply")
        if message.kind == "system":
            return Placement(message_id, None, True, "rule")
        if not (message.reply_to or message.in_thread or message.new_thread or message_id in self.anchors):
            return _UNPLACED
        warnings = []
        reply_thread = self.threads.get(message.reply_to) if message.reply_to else None
        if message.reply_to and reply_thread is None:
            warnings.append(
                Notice(code="unknown_reply_to", detail="reply_to names no known message, so it was ignored")
            )
        native_thread = self.threads.get(head := head_of(message, self.anchors))
        if reply_thread is not None and native_thread in (None, reply_thread):
            return Placement(reply_thread, message.reply_to, True, "reply", warnings)
        if native_thread is not None:
            if reply_thread is not None:
                detail = "reply_to names a message outside in_thread, so it was ignored"
                warnings.append(Notice(code="reply_outside_thread", detail=detail))
            return Placement(native_thread, head, False, "reply", warnings)
        if message.in_thread not in (None, message_id) or message.new_thread:
            return Placement(message_id, None, True, "reply", warnings)
        return Placement(warnings=warnings)

    def record(self, message: AnyMessage, message_id: str, thread_id: str) -> None:
        self.threads[message_id] = thread_id
        in_a_thread = message.kind != "system" or message_id in self.pinned
        if message.in_thread and in_a_thread and head_of(message, self.anchors) not in self.threads:
            self.anchors[message.in_thread] = message_id

    def by_rule(self, message: AnyMessage, message_id: str, model: str) -> dict[str, Any]:
        """An `Assignment`'s fields where the model cannot decide: native links hold, or else it starts a thread."""
        placement = self.place(message, message_id)
        thread_id = placement.thread_id or message_id
        self.record(message, message_id, thread_id)
        return {
            "parent_id": placement.parent_id,
            "thread_id": thread_id,
            "confidence": 0.0 if placement.thread_id is None else 1.0,
            "source": "reply" if placement.source == "reply" else "rule",
            "model": model,
            "warnings": placement.warnings,
        }

    def assign_by_rule(self, message: Message, message_id: str, model: str) -> Assignment:
        return Assignment(**self.by_rule(message, message_id, model))


class StoredLinks(Links):
    """Keeps stored messages under the parents that they have."""

    def place(self, message: AnyMessage, message_id: str) -> Placement:
        stored = cast(StoredMessage, message)
        return Placement(stored.thread_id or message_id, stored.parent_id, fixed=True)
