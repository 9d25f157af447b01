"""Messages and threads as Redis holds them: JSON that is spliced into answers, not parsed."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from hashlib import sha256
from itertools import groupby
from operator import attrgetter
from typing import Any, NamedTuple, Self, TypeVar

import orjson
from pydantic import BaseModel

from ...schema import Assignment, Mark, Message, StoredMessage
from ...threads.summary import ThreadSummary
from . import upgrade
from .layout import microseconds, rank

_TOMBSTONE = b'{"deleted":true,'
_BODY = set(Message.model_fields)
_ASSIGNMENT = set(Assignment.model_fields)

_ModelT = TypeVar("_ModelT", bound=BaseModel)
_set = object.__setattr__

_LONG_GAP = 100
_SNAPSHOT = (
    *("size", "participants", "updated_at", "question", "answered", "possibly_answered", "resolved"),
    *("first_reply_at", "answer_id"),
)
_snapshot_of = attrgetter(*_SNAPSHOT)
_STATE = (
    *("asker", "listed", "dated", "opening_title", "title_rank", "question_title", "question_lines", "chosen_title"),
    "resolved_seq",
)
_state_of = attrgetter(*_STATE)


class MessageRow(NamedTuple):
    seq: int
    body: bytes
    assignment: bytes | None = None
    first_text: bytes | None = None
    """The digest of the text as it was posted, if it has been edited."""

    @property
    def deleted(self) -> bool:
        return self.body.startswith(_TOMBSTONE)

    def json(self, channel: str) -> bytes:
        body, assignment = self.body, self.assignment
        missing = (b"" if self.deleted else b',"deleted":false') + upgrade.missing_fields(body, assignment)
        status = b'"assigned",' + assignment[1:] if assignment else b'"pending"}'
        return b'{"channel":%s,"seq":%d,%s%s,"status":%s' % (
            orjson.dumps(channel),
            self.seq,
            body[1:-1],
            missing,
            status,
        )

    def parse(self, channel: str) -> StoredMessage:
        return StoredMessage.model_validate_json(self.json(channel))


def posted_of(body: bytes) -> Message:
    """It was checked when it was posted, and must not be refused now."""
    values = orjson.loads(body)
    values["timestamp"] = datetime.fromisoformat(values["timestamp"])
    values["marks"] = tuple(map(Mark.model_validate, values["marks"])) if "marks" in values else ()
    upgrade.complete_posted(values)
    return _unchecked(Message, values)


def stored_of(channel: str, seq: int, posted: Message, assignment: Assignment) -> StoredMessage:
    rest = {"channel": channel, "seq": seq, "deleted": False, "status": "assigned"}
    return _unchecked(StoredMessage, vars(posted) | vars(assignment) | rest)


def _unchecked(kind: type[_ModelT], values: dict[str, Any]) -> _ModelT:
    """`model_construct` for values that lack no field. That looks at each in Python, and is slower than checking."""
    model = kind.__new__(kind)
    _set(model, "__dict__", values)
    _set(model, "__pydantic_fields_set__", set(values))
    _set(model, "__pydantic_extra__", None)
    _set(model, "__pydantic_private__", None)
    return model


def body_of(message: Message | StoredMessage) -> bytes:
    if isinstance(message, Message):
        return message.__pydantic_serializer__.to_json(message)
    body = message.model_dump_json(include=_BODY).encode()
    return _TOMBSTONE + body[1:] if message.deleted else body


def assignment_of(message: StoredMessage) -> bytes:
    return message.model_dump_json(include=_ASSIGNMENT).encode()


def first_assignment_of(message: StoredMessage) -> bytes:
    """Without the addressees: they follow the text, and an erasure must find them in one place."""
    return message.model_dump_json(include=_ASSIGNMENT - {"addressees"}).encode()


def tombstone_of(message: StoredMessage) -> StoredMessage:
    """It keeps the id, the time and the links."""
    erased: dict[str, Any] = {"author": "", "text": "", "author_id": None, "url": None, "metadata": None}
    return message.model_copy(update=erased | {"mentions": [], "addressees": [], "marks": (), "deleted": True})


def digest(text: str) -> bytes:
    return sha256(text.encode()).digest()[:16]


def dump(value: object) -> bytes:
    """JSON with times as pydantic writes them."""
    return orjson.dumps(value, option=orjson.OPT_UTC_Z)


def listing(name: str, items: Iterable[bytes], **rest: object) -> bytes:
    """`{name: [items], **rest}`."""
    return b'{"%s":[%s],%s' % (name.encode(), b",".join(items), orjson.dumps(rest)[1:])


@dataclass(slots=True)
class ThreadRow:
    """Stored as two lines of JSON: the `Thread`, and what it takes to add to it."""

    summary: ThreadSummary
    last_seq: int = 0
    stand_in_time: int = 0
    """The channel's time when a message came whose own could not be believed, in `microseconds`."""
    gaps: list[list[int]] = field(default_factory=list)
    """The first and last seq of each long run of tombstones, for readers to jump over."""
    outdated: bool = False
    """An earlier release wrote it. It must be summed up anew before it is added to."""
    indexed: tuple[bytes | None, bool] = (None, False)
    """Its entry in the index of activity as that is stored, and whether the unanswered have it too."""

    @classmethod
    def of(cls, thread_id: str, messages: Sequence[StoredMessage], old: "ThreadRow | None", time: int) -> Self:
        """Sums up a thread, and keeps what people and its questions had set on its `old` row."""
        row = cls(ThreadSummary.start(thread_id, messages[0]))
        for message in messages:
            row.add(message, (old and old.stand_in_time) or time)
        runs = ([each.seq for each in run] for deleted, run in groupby(messages, attrgetter("deleted")) if deleted)
        row.gaps = [[run[0], run[-1]] for run in runs if len(run) >= _LONG_GAP]
        if old:
            row._succeed(old)
        return row

    @classmethod
    def decode(cls, stored: bytes) -> Self:
        public, private = map(orjson.loads, stored.split(b"\n"))
        for name in ("started_at", "updated_at", "first_reply_at"):
            public[name] = public.get(name) and datetime.fromisoformat(public[name])
        title, outdated = public.pop("title"), False
        if len(private) < len(_STATE) + 3:
            private, outdated = upgrade.thread_state(title, public["resolved"], private)
        summary = ThreadSummary(**public, **dict(zip(_STATE, private, strict=False)))
        last_seq, stand_in_time, gaps = private[len(_STATE) :]
        row = cls(summary, last_seq, stand_in_time, gaps, outdated)
        row.indexed = (row.entry(), summary.unanswered)
        return row

    def encode(self) -> bytes:
        private = (*_state_of(self.summary), self.last_seq, self.stand_in_time, self.gaps)
        return b"%s\n%s" % (dump(self.summary.public()), orjson.dumps(private))

    def add(self, message: StoredMessage, time: int) -> None:
        """`time` is the channel's, which places the thread in the list if the message's own is not believed."""
        summary = self.summary
        summary.add(message)
        self.last_seq = message.seq
        if (message.timestamp > summary.updated_at or not summary.dated) and not message.deleted:
            self.stand_in_time = max(self.stand_in_time, time)

    def believed_time(self) -> int:
        return microseconds(self.summary.updated_at) if self.summary.dated else 0

    def entry(self) -> bytes | None:
        """Its place in the indexes of activity."""
        if not self.summary.listed:
            return None
        return rank(max(self.believed_time(), self.stand_in_time), self.last_seq) + self.summary.id.encode()

    def merged_into(self, thread_id: str) -> "ThreadRow":
        """What is left once its messages have moved. It holds none of their text, which an erasure would miss."""
        summary = self.summary
        row = ThreadRow(ThreadSummary(summary.id, summary.started_at, summary.updated_at, merged_into=thread_id))
        row._succeed(self)
        row.summary.follow(None, None, None)
        return row

    def snapshot(self) -> list[object]:
        """The figures that a feed event keeps. Text and names are looked up when it is read."""
        size, participants, *rest = _snapshot_of(self.summary)
        return [size, len(participants), *rest]

    def _succeed(self, old: "ThreadRow") -> None:
        self.indexed = old.indexed
        self.summary.inherit(old.summary)


def public_part(row: bytes) -> bytes:
    return upgrade.complete_thread(row.partition(b"\n")[0])


def as_of(thread: dict[str, Any], snapshot: list[Any]) -> dict[str, Any]:
    """A thread as it was at an event."""
    then = thread | dict(zip(_SNAPSHOT, snapshot, strict=False))
    then["participants"] = thread["participants"][: then["participants"]]
    if len(snapshot) < len(_SNAPSHOT):
        upgrade.complete_snapshot(then, thread)
    return then
