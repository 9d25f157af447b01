"""Puts each chat of a platform's export in order, whatever files and order its messages came in.

The messages wait in a temporary file, so memory holds only their ids and times.
"""

import marshal
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime
from itertools import accumulate, pairwise
from operator import itemgetter
from typing import IO, Any, NamedTuple

from .input.source import Source
from .record import Draft, Origin


def _seconds(moment: datetime) -> float:
    return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()


class _Spooled(NamedTuple):
    time: float
    id: str | None
    key: str | int
    """Its id, or else a hash of its author and text."""
    edited: float
    offset: int
    size: int


@dataclass(eq=False)
class Part:
    """What one file holds of one chat. A reader may fill in the chat's name and origin after its messages."""

    source: Source
    _spool: IO[bytes]
    origin: Origin
    name: str = ""
    in_order: bool = True
    """The file's order is the platform's, or its reverse. Otherwise only the times tell it."""
    finish: Callable[[Draft], None] | None = None
    """Completes a draft from what the rest of the export said. It sees the chat's drafts in order."""
    thread: tuple[str, str] | None = None
    """The id of the first message and the title, where the whole file is one thread."""
    roots: set[str] = field(default_factory=set)
    topics: Counter[str] = field(default_factory=Counter)
    entries: list[_Spooled] = field(default_factory=list)

    def add(self, draft: Draft) -> None:
        fields, entries = draft.fields, self.entries
        if not fields["author"]:
            return self.source.skip(draft.where, "it has no author")
        if root := fields.get("in_thread"):
            self.roots.add(root)
        if draft.topic:
            self.topics[draft.topic] += 1
        sent = fields.pop("timestamp")
        time = _seconds(sent) if sent else entries[-1].time if entries else 0.0
        edited = _seconds(draft.edited_at) if draft.edited_at else 0.0
        # Pickling a date with a zone would cost more than all the rest.
        dates = (sent.isoformat() if sent else None, draft.edited_at.isoformat() if draft.edited_at else None)
        packed = marshal.dumps((draft.where, fields, draft.unaided, draft.topic, *dates))
        key = fields["id"] or hash((fields["author"], fields["text"]))
        entries.append(_Spooled(time, fields["id"], key, edited, self._spool.tell(), self._spool.write(packed)))
        return None

    def ordered(self) -> Iterator[tuple[float, _Spooled, "Part"]]:
        """Oldest first, each with the time to merge it by. A wrong clock does not move a message past another."""
        entries = self.entries
        times = [entry.time for entry in entries if entry.time]
        if times and times[0] > times[-1] and (not self.in_order or all(a >= b for a, b in pairwise(times))):
            entries = entries[::-1]
        keys = (entry.time for entry in entries)
        return (
            (key, entry, self)
            for key, entry in zip(accumulate(keys, max) if self.in_order else keys, entries, strict=True)
        )

    def load(self, entry: _Spooled) -> Draft:
        self._spool.seek(entry.offset)
        where, fields, unaided, topic, sent, edited = marshal.loads(self._spool.read(entry.size))
        fields["timestamp"] = sent and datetime.fromisoformat(sent)
        edited_at = edited and datetime.fromisoformat(edited)
        draft = Draft(where, fields, unaided=unaided, edited_at=edited_at, topic=topic)
        if self.finish:
            self.finish(draft)
        return draft


def _merged(parts: list[Part]) -> list[tuple[float, _Spooled, Part]]:
    """Of a message that several files hold, the copy that was edited last is kept, or else the latest file's."""
    merged = sorted((item for part in parts for item in part.ordered()), key=itemgetter(0))
    if len(parts) == 1:
        return merged
    ranks = {part: (part.thread is None, rank) for rank, part in enumerate(parts)}
    keepers: dict[tuple[str | int, float], tuple[_Spooled, Part]] = {}
    for _, entry, part in merged:
        kept, keeper = keepers.setdefault((entry.key, entry.time), (entry, part))
        if keeper is not part and (entry.edited, ranks[part]) > (kept.edited, ranks[keeper]):
            keepers[entry.key, entry.time] = entry, part
    return [
        (time, entry, part)
        for time, entry, part in merged
        if not (entry.id or entry.time) or keepers[entry.key, entry.time][1] is part
    ]


def _chat(parts: list[Part]) -> Iterator[tuple[Source, Draft]]:
    parts.sort(key=lambda part: max(part.entries[0].time, part.entries[-1].time))
    name, origin = parts[-1].name, parts[-1].origin
    titles = dict(part.thread for part in parts if part.thread)
    roots, topics = set(titles), Counter[str]()
    for part in parts:
        roots |= part.roots
        topics.update(part.topics)
    starts: dict[str, str] = {}
    for _, entry, part in _merged(parts):
        draft = part.load(entry)
        draft.channel, draft.origin, draft.joined, fields = name, origin, True, draft.fields
        if draft.topic in starts:
            fields.update(in_thread=starts[draft.topic], new_thread=False)
        elif topics.get(draft.topic, 0) > 1 and entry.id and fields["kind"] != "system":
            starts[draft.topic], fields["new_thread"] = entry.id, True
        elif entry.id in roots and not (fields.get("reply_to") or fields.get("in_thread")):
            if fields["kind"] == "system" and entry.id in titles:  # Discord's "Started a thread."
                fields.update(kind="message", text=titles[entry.id])
            fields["new_thread"] = fields["kind"] != "system"
        yield part.source, draft


class Timeline:
    def __init__(self, spool: IO[bytes]) -> None:
        self._spool = spool
        self._mixed: dict[tuple[str, Origin, str], Part] = {}
        self.parts: list[Part] = []
        self.notes: dict[object, Any] = {}
        """What a reader learns in one file, and needs in the next."""

    def part(self, source: Source, origin: Origin, name: str = "", *, in_order: bool = True) -> Part:
        self.parts.append(Part(source, self._spool, origin, name, in_order))
        return self.parts[-1]

    def part_of(self, source: Source, origin: Origin, name: str = "") -> Part:
        """For a file that mixes chats, in no order: the same part each time."""
        if (key := (source.name, origin, name)) not in self._mixed:
            self._mixed[key] = self.part(source, origin, name, in_order=False)
        return self._mixed[key]

    def drafts(self) -> Iterator[tuple[Source, Draft]]:
        """One chat after another."""
        chats: dict[object, list[Part]] = {}
        for part in self.parts:
            if part.entries:
                chats.setdefault(part.origin.key or (part.origin, part.name or part.source.name), []).append(part)
        for parts in chats.values():
            yield from _chat(parts)
