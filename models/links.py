"""What the platform has already said about a message's place: `reply_to`, `in_thread` and system lines."""

from dataclasses import dataclass, field

from ..schema import Assignment, Message, Notice


@dataclass(slots=True)
class Placement:
    """With no `thread_id` the model is free. Otherwise `parent_id` is final if `fixed`, and else the last resort."""

    thread_id: str | None = None
    parent_id: str | None = None
    fixed: bool = False
    source: str = "model"
    warnings: list[Notice] = field(default_factory=list)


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

    def place(self, message: Message, message_id: str) -> Placement:
        if message.kind == "system":
            return Placement(message_id, None, True, "rule")
        warnings = []
        reply_thread = self.threads.get(message.reply_to) if message.reply_to else None
        if message.reply_to and reply_thread is None:
            warnings.append(
                Notice(code="unknown_reply_to", detail="reply_to names no known message, so it was ignored")
            )
        # A native thread's root may arrive after its replies, and then joins them.
        key = message.in_thread or message_id
        anchor = self.anchors.get(key, key)
        native_thread = self.threads.get(anchor)
        if reply_thread is not None and native_thread in (None, reply_thread):
            return Placement(reply_thread, message.reply_to, True, "reply", warnings)
        if native_thread is not None:
            if reply_thread is not None:
                detail = "reply_to names a message outside in_thread, so it was ignored"
                warnings.append(Notice(code="reply_outside_thread", detail=detail))
            return Placement(native_thread, anchor, False, "reply", warnings)
        if key != message_id or message.new_thread:
            return Placement(message_id, None, True, "reply", warnings)
        return Placement(warnings=warnings)

    def may_depend(self, message: Message, unrecorded: Message) -> bool:
        """Whether its placement may depend on those of earlier messages, of which one may have a native link."""
        is_root = message.id in self.anchors or message.id == unrecorded.in_thread
        return bool(message.reply_to or message.in_thread or is_root)

    def record(self, message: Message, message_id: str, thread_id: str) -> None:
        key = message.in_thread
        self.threads[message_id] = thread_id
        if key and message.kind != "system" and self.anchors.get(key, key) not in self.threads:
            self.anchors[key] = message_id

    def assign_by_rule(self, message: Message, message_id: str, model: str) -> Assignment:
        """For a message that the model cannot take: native links hold, and otherwise it starts a thread."""
        placement = self.place(message, message_id)
        thread_id = placement.thread_id or message_id
        self.record(message, message_id, thread_id)
        return Assignment(
            parent_id=placement.parent_id,
            thread_id=thread_id,
            confidence=0.0 if placement.thread_id is None else 1.0,
            source="reply" if placement.source == "reply" else "rule",
            model=model,
            warnings=placement.warnings,
        )
