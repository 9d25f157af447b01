"""A channel's whole model state: its window, its people, and its form as rows in a store."""

from array import array
from collections.abc import Mapping

import numpy as np
import orjson

from ..config import Config
from ..links import Placement
from ..text.reader import NO_SPELLING, Clock, Spelling, Utterance
from .people import People, Person
from .window import Array, Window

_CLOCK, _MESSAGE, _PERSON = "clock", "m", "p"
_ID_BYTES, _WORD_BYTES, _PERSON_BYTES = 200, 60, 1800  # as Python objects, with their indexes


class ChannelState:
    """Rows: `clock`; `m<slot>`, a message with its vectors; `p<number>`, a person with their mention history."""

    def __init__(self, config: Config, vector_size: int, rows: Mapping[str, bytes]) -> None:
        self._reach = reach = config.reach
        self.window, self.clock, self.people = Window.of(config, vector_size), Clock(), People(reach.people)
        self.rows = self.window.rows[:0]
        """Those of the window that hold a message."""
        # By slot.
        self.ids, self.thread_ids, self.spellings = [""] * reach.rows, [""] * reach.rows, [NO_SPELLING] * reach.rows
        self.versions = array("q", [0]) * (reach.rows + 1)
        """How often each vector has changed, for a copy on a device."""
        self._changed: set[int] = set()
        if rows:
            self._load(rows)

    @property
    def nbytes(self) -> int:
        strings = len(self.rows) * (_ID_BYTES + 16 * _WORD_BYTES * self._reach.keep_words)
        return sum(each.nbytes for each in self.window) + strings + len(self.people.by_number) * _PERSON_BYTES

    def admit(self, slot: int, utterance: Utterance) -> Array:
        """After a message has been pushed into the window. Its id and its thread's follow once that is chosen."""
        if len(self.rows) < len(self.ids):
            self.rows = self.window.rows[: len(self.rows) + 1]
        self.ids[slot], self.thread_ids[slot], self.spellings[slot] = "", "", utterance.spelling
        if utterance.misdated:
            self._changed.update(range(len(self.rows)))
        return self.rows

    def reword(self, slot: int, utterance: Utterance) -> Array:
        """Takes an edited message's new text, and gives the rows from it back."""
        rows = self.rows[self.rows["slot"].tolist().index(slot) :]
        rows.data.cast("B")[: len(utterance.row)], self.spellings[slot] = utterance.row, utterance.spelling
        return rows

    def slots_of(self, placement: Placement) -> tuple[int, int]:
        """Of any message of its thread, and of its parent. Either is -1 if it has left the window."""
        member = self.thread_ids.index(placement.thread_id) if placement.thread_id in self.thread_ids else -1
        return member, self.ids.index(placement.parent_id) if placement.parent_id in self.ids else -1

    def mark_changed(self, slot: int) -> None:
        self._changed.add(slot)
        self.versions[slot] += 1

    def forget_changes(self) -> None:
        """For an owner that stores nothing."""
        self._changed.clear()
        self.people.changed.clear()

    def take_changes(self) -> dict[str, bytes | None]:
        if not self._changed:
            return {}
        rows, buckets, meanings, vectors = self.window
        slots, packed, size = rows["slot"].tolist(), rows.data.cast("B"), rows.itemsize
        changes: dict[str, bytes | None] = {_CLOCK: orjson.dumps(self.clock)}
        for slot in self._changed:
            start = slots.index(slot) * size
            strings = orjson.dumps([self.ids[slot], self.thread_ids[slot], *self.spellings[slot]])
            parts = packed[start : start + size], buckets[slot], meanings[slot], vectors[slot], strings
            changes[f"{_MESSAGE}{slot}"] = b"".join(parts)
        for number in self.people.changed:
            person = self.people.by_number.get(number)
            changes[f"{_PERSON}{number}"] = orjson.dumps(person, option=orjson.OPT_NON_STR_KEYS) if person else None
        self.forget_changes()
        return changes

    def _load(self, rows: Mapping[str, bytes]) -> None:
        layout = np.dtype([(name, each.dtype, each.shape[1:]) for name, each in self.window._asdict().items()])
        messages = {int(name[1:]): data for name, data in rows.items() if name[0] == _MESSAGE}
        records = np.frombuffer(b"".join(data[: layout.itemsize] for data in messages.values()), layout)
        self.rows = self.window.rows[: len(records)]
        self.rows[:] = records["rows"][np.argsort(-records["rows"]["position"])]
        for name in ("buckets", "meanings", "vectors"):
            getattr(self.window, name)[list(messages)] = records[name]
        for slot, data in messages.items():
            self.ids[slot], self.thread_ids[slot], name, words = orjson.loads(data[layout.itemsize :])
            self.spellings[slot] = Spelling(name, words)
        self.clock = Clock(**orjson.loads(rows[_CLOCK]))
        self.people = People(self._reach.people, (_person(data) for name, data in rows.items() if name[0] == _PERSON))


def _person(data: bytes) -> Person:
    fields = orjson.loads(data)
    fields["mentioned"] = {int(other): tuple(contact) for other, contact in fields["mentioned"].items()}
    return Person(**fields)
