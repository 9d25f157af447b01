"""One channel's part in a round: the operations that were fetched, and the writes that they come to."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self

from ...models.links import Links
from ...schema import Assignment, Message, StoredMessage
from ...threads.summary import ThreadSummary
from .database import command
from .layout import FIELD, Table, member, participation
from .pins import Pin
from .rows import ThreadRow, assignment_of, dump, posted_of, stored_of, tombstone_of
from .transport.node import Argument

LONG_THREAD = 100
"""Past this many messages, a thread notes where each person last wrote, so that retention need not read it whole."""

_CHUNK = 2000  # Lua unpacks at most 8,000 values
_FRAME_BYTES = 700
_UNIX_EPOCH_MS = 62_135_596_800_000


class QueuedChange(NamedTuple):
    entry: bytes
    token: bytes
    json: bytes
    edited: list[Any] | None
    """For an edit: its message's row, its thread's row, and the thread's first rows if the message is among them."""


class Edit(NamedTuple):
    message: StoredMessage
    """With its new text, and its old addressees."""
    thread: ThreadRow
    opening: list[StoredMessage]
    """The messages that give the thread its title, if this is one of them."""


@dataclass(slots=True)
class ChannelBatch:
    """Either a run of messages or one change."""

    channel: str
    version: str
    """Renewed at random by each commit. It fences the next one, and tells whether a cache still holds."""
    fingerprint: str
    """The checkpoint that wrote the stored model state. Empty where there is none."""
    first: int
    assigned: int
    tally: int
    """How many messages the erasure in progress has deleted."""
    time: int
    """The latest timestamp that is believed, in `layout.microseconds`. 0 if none is known."""
    suspect: bool
    """Its one message was in a round that outlasted its lease."""
    overdue: bool
    """Its one operation has outlasted a lease by itself."""
    reordered: int
    """The last seq of the history that an import has put in order, whose messages may have pins."""
    has_anchors: bool
    posts: list[tuple[bytes, int]]
    """The inbox entries that hold the messages, each with its last seq."""
    messages: list[Message]
    change: QueuedChange | None
    now_ms: int
    """By Redis's clock."""
    links: Links = field(default_factory=Links)
    """What the record says of the ids that its messages name."""
    pins: dict[int, Pin] = field(default_factory=dict)

    @classmethod
    def decode(cls, reply: list[Any], now_ms: int) -> Self:
        channel, meta, anchors, posts, bodies, change = reply
        version, fingerprint, first, assigned, tally, time, suspect, overdue, reordered = meta
        return cls(
            channel.decode(),
            version.decode(),
            (fingerprint or b"").decode(),
            int(first),
            int(assigned),
            int(tally or 0),
            int(time or 0),
            int(suspect or 0) > int(assigned),
            overdue == version,
            int(reordered or 0),
            bool(anchors),
            posts,
            [posted_of(body) for body in bodies],
            change and QueuedChange(*change),
            now_ms,
        )

    @property
    def last(self) -> int:
        """The seq of its last message."""
        return self.assigned + len(self.messages)

    def take_pins(self, stored: Sequence[bytes | None]) -> None:
        """One for each message."""
        for seq, (message, encoded) in enumerate(zip(self.messages, stored, strict=True), self.assigned + 1):
            if encoded:
                self.pins[seq] = pin = Pin.decode(encoded)
                if pin.fixed:
                    self.links.pinned[str(message.id)] = pin.parent_id
                if pin.deleted_kind:
                    message.author, message.kind = "*", "system"

    def finished_posts(self) -> list[bytes]:
        last = self.last
        return [entry for entry, seq in self.posts if seq <= last]

    def age_ms(self, entry: bytes) -> int:
        """A stream entry's id starts with the time at which it was added."""
        return self.now_ms - int(entry.partition(b"-")[0])


class WriteBatch:
    """Its writes are committed together, or not at all."""

    def __init__(self, batch: ChannelBatch) -> None:
        self.batch = batch
        self.result = ""
        """What became of its change, once that is finished."""
        self.edit: Edit | None = None
        self.keeps_state = True
        self.threads: dict[str, ThreadRow | None] = {}
        """The rows that it writes or removes."""
        self._time = batch.time
        self._answers: list[bytes] = []
        self._frame_bytes = 0
        self._commands: list[Argument] = []
        self._hashes: dict[Table, dict[Argument, Argument | None]] = defaultdict(dict)
        self._indexes: dict[Table, dict[bytes, bool]] = defaultdict(dict)

    @property
    def time(self) -> int:
        """The channel's time, or else the clock's."""
        return self._time or (self.batch.now_ms + _UNIX_EPOCH_MS) * 1000

    def add_messages(self, assignments: Sequence[Assignment], links: Links, known: Mapping[str, ThreadRow]) -> None:
        """The batch's messages as they were decided. `known` has the rows of the stored threads that they join."""
        batch, touched = self.batch, dict[str, ThreadRow]()
        stored, members = self._hashes[Table.ASSIGNMENTS], self._indexes[Table.MEMBERS]
        for seq, (posted, assignment) in enumerate(zip(batch.messages, assignments, strict=True), batch.assigned + 1):
            thread_id, pin = assignment.thread_id, batch.pins.get(seq)
            assignment = pin.restore(assignment) if pin else assignment
            message = stored_of(batch.channel, seq, posted, assignment)
            if pin and pin.deleted_kind:
                message = tombstone_of(message.model_copy(update={"kind": pin.deleted_kind}))
            row = touched.get(thread_id) or known.get(thread_id) or ThreadRow(ThreadSummary.start(thread_id, message))
            touched[thread_id] = row
            row.add(message, self.time)
            if pin:
                self._restore(pin, message, row.summary)
            self._time = max(self._time, row.believed_time())
            stored[seq] = json = assignment.__pydantic_serializer__.to_json(assignment)
            self._answers += (message.id.encode(), json)
            members[member(thread_id, seq)] = True
            self.take_part(message, thread_id, row.summary.size)
            self.announce("message", row, message)
        for row in touched.values():
            self.put_thread(row)
        for key, anchor in links.anchors.items() - batch.links.anchors.items():
            self.put(Table.ANCHORS, key, anchor)
        if not batch.assigned:  # which tells the channel from one that an earlier release left unjudged
            self.put(Table.META, "judged", 0)
        if batch.assigned < batch.reordered <= batch.last:
            self.run("UNLINK", Table.PINS)
        if done := batch.finished_posts():
            self.run("XDEL", Table.INBOX, *done)

    def finish_edit(self, edit: Edit, addressees: list[str]) -> None:
        """A title leaves out whom its message addresses, so it is taken again only now."""
        edited, summary = edit.message.model_copy(update={"addressees": addressees}), edit.thread.summary
        self.put_addressees(edit.message, addressees)
        if edit.opening:
            summary.reread([edited if each.seq == edited.seq else each for each in edit.opening])
        summary.forget({edited.seq})
        self.put_thread(edit.thread)
        self.judge_again([edited.seq])
        self.announce("edited", edit.thread, edited)

    def judge_again(self, seqs: Collection[int]) -> None:
        """Flags changed messages. The questions on which they bear are judged anew."""
        flags = [part for seq in seqs for part in (self.batch.now_ms, seq)]
        for start in range(0, len(flags), _CHUNK):
            self.run("ZADD", Table.UNJUDGED, "NX", *flags[start : start + _CHUNK])

    def put_state(self, rows: Mapping[str, bytes | None], fingerprint: str | None = None) -> None:
        """The changed rows of the model's state. With a `fingerprint`, they replace what is stored."""
        if fingerprint:
            self.run("UNLINK", Table.STATE)
            self.put(Table.META, "fingerprint", fingerprint)
        self._hashes[Table.STATE].update(rows.items())

    def drop_state(self) -> None:
        """The next message rebuilds it from the record."""
        if self.keeps_state:
            self.keeps_state = False
            self.run("UNLINK", Table.STATE)
            self.put(Table.META, "fingerprint", None)

    def put_addressees(self, message: StoredMessage, addressees: list[str]) -> None:
        if addressees != message.addressees:
            self.put_assignment(message.model_copy(update={"addressees": addressees}))

    def put_assignment(self, message: StoredMessage) -> None:
        self.put(Table.ASSIGNMENTS, message.seq, assignment_of(message))

    def put_thread(self, row: ThreadRow) -> None:
        self._index_thread(row, False)
        row.indexed = (row.entry(), row.summary.unanswered)
        self._index_thread(row, True)
        self.put(Table.THREADS, row.summary.id, row.encode())
        self.threads[row.summary.id] = row

    def remove_thread(self, row: ThreadRow) -> None:
        self._index_thread(row, False)
        self.put(Table.THREADS, row.summary.id, None)
        self.threads[row.summary.id] = None

    def take_part(self, message: StoredMessage, thread_id: str, position: int) -> None:
        for person in (message.author, message.author_id):
            if person:
                self._indexes[Table.PEOPLE][participation(person, thread_id)] = True
        if position > LONG_THREAD:
            self._hashes[Table.LAST_SEEN].update(dict.fromkeys(traces(message, thread_id), message.seq))

    def remove_trace(self, trace: bytes) -> None:
        self.index(Table.PEOPLE, trace, False)
        self.put(Table.LAST_SEEN, trace, None)

    def announce(self, kind: str, row: ThreadRow, message: StoredMessage | None) -> None:
        """Adds an event to the feed."""
        self._add_event(kind, message.seq if message else 0, row, "", dump([row.snapshot()]))
        # An erasure or a step of judging makes many events at once, and says nothing of how well a reader keeps up.
        if kind not in ("deleted", "question"):
            self._frame_bytes += _FRAME_BYTES + (len(message.text) if message else 0)

    def announce_move(self, source: ThreadRow, target: ThreadRow, moved: Sequence[StoredMessage]) -> None:
        details = dump([target.snapshot(), *(each.id for each in moved)])
        self._add_event("moved", moved[0].seq, target, source.summary.id, details, "left", dump(source.snapshot()))

    def run(self, name: str, table: Table, *arguments: Argument) -> None:
        """Commands run in order, and before any `put` or `index`."""
        self._commands += command(name, table, *arguments)

    def put(self, table: Table, name: Argument, value: Argument | None) -> None:
        """`None` removes the field."""
        self._hashes[table][name] = value

    def index(self, table: Table, entry: bytes, present: bool = True) -> None:
        self._indexes[table][entry] = present

    def arguments(self) -> list[Argument]:
        """This channel's part of a call of `commit.lua`."""
        batch, writes = self.batch, list(self._commands)
        for name, table, arguments in self._gathered():
            for start in range(0, len(arguments), _CHUNK):
                chunk = arguments[start : start + _CHUNK]
                writes += (name, table, len(chunk))
                writes += chunk
        token = batch.change.token if batch.change and self.result else ""
        news = FIELD.join([b"%d" % self._frame_bytes, *self._answers])
        return [batch.channel, batch.version, batch.last, self._time, token, self.result, news, len(writes), *writes]

    def _restore(self, pin: Pin, message: StoredMessage, thread: ThreadSummary) -> None:
        thread.chosen_title = thread.chosen_title or pin.title
        if pin.resolved:
            thread.resolved, thread.resolved_seq = True, message.seq
        if pin.had_thread and thread.id != message.id:
            moment = message.timestamp
            self.put_thread(ThreadRow(ThreadSummary(message.id, moment, moment, merged_into=thread.id)))

    def _gathered(self) -> Iterator[tuple[str, Table, Sequence[Argument]]]:
        for table, fields in self._hashes.items():
            if None in fields.values():
                yield "HDEL", table, [name for name, value in fields.items() if value is None]
            yield "HSET", table, [part for name, value in fields.items() if value is not None for part in (name, value)]
        for table, entries in self._indexes.items():
            if not all(entries.values()):
                yield "ZREM", table, [entry for entry, present in entries.items() if not present]
            yield "ZADD", table, [part for entry, present in entries.items() if present for part in (b"0", entry)]

    def _add_event(self, kind: str, seq: int, row: ThreadRow, source: str, details: bytes, *more: Argument) -> None:
        fields = ("type", kind, "seq", seq, "thread", row.summary.id, "from", source, "details", details, *more)
        self._commands += ("XADD", Table.FEED, len(fields) + 1, "*", *fields)

    def _index_thread(self, row: ThreadRow, present: bool) -> None:
        entry, unanswered = row.indexed
        if entry:
            self.index(Table.ACTIVITY, entry, present)
            if unanswered:
                self.index(Table.UNANSWERED, entry, present)


def traces(message: StoredMessage, thread_id: str) -> list[bytes]:
    """What a message leaves in its thread's indexes: its author, by name and by id, and its native thread."""
    people = [participation(person, thread_id) for person in (message.author, message.author_id) if person]
    return [*people, native_trace(message.in_thread, thread_id)] if message.in_thread else people


def native_trace(key: str, thread_id: str) -> bytes:
    return FIELD + participation(key, thread_id)
