"""A channel's whole model state: its place in the pool, its people, and its form as rows in a store."""

import weakref
from collections.abc import Mapping

import numpy as np
import orjson

from ..config import Config
from ..papers.features import Spelling
from ..text.reader import Clock
from .people import People, Person
from .pool import Pool

_CLOCK, _MESSAGE, _PERSON = "clock", "m", "p"
_ID_BYTES, _WORD_BYTES, _PERSON_BYTES = 200, 60, 1800  # as Python objects, with their indexes


class Allocator:
    """Gives out the pool's places, and takes one back when its state is no longer used."""

    def __init__(self, config: Config, vector_size: int) -> None:
        self.config, self._vector_size = config, vector_size
        self.pool = Pool.of(config, vector_size, 1)
        self._free = [0]

    def take(self, owner: object) -> int:
        if not self._free:
            size, old = len(self.pool.rows), self.pool
            self.pool = Pool.of(self.config, self._vector_size, 2 * size)  # untouched pages cost nothing
            for larger, smaller in zip(self.pool, old, strict=True):
                larger[:size] = smaller
            self._free += range(2 * size - 1, size - 1, -1)
        place = self._free.pop()
        for array in self.pool:
            array[place].view(np.uint8).fill(0)
        weakref.finalize(owner, self._free.append, place)
        return place


class ChannelState:
    """Rows: `clock`; `m<slot>`, a message with its vectors; `p<number>`, a person with their mention history."""

    def __init__(self, allocator: Allocator, rows: Mapping[str, bytes]) -> None:
        self._allocator, reach = allocator, allocator.config.reach
        self.place = allocator.take(self)
        self.clock, self.people = Clock(), People(reach.people)
        # By slot.
        self.ids, self.thread_ids = [""] * reach.rows, [""] * reach.rows
        self.spellings = [Spelling("", [])] * reach.rows
        self.changed: set[int] = set()
        if rows:
            self._load(rows)

    @property
    def nbytes(self) -> int:
        pool, keeps_words = self._allocator.pool, self._allocator.config.reach.keep_words
        strings = min(self.clock.position, len(self.ids)) * (_ID_BYTES + 16 * _WORD_BYTES * keeps_words)
        return sum(array.strides[0] for array in pool) + strings + len(self.people.by_number) * _PERSON_BYTES

    def forget_changes(self) -> None:
        """For an owner that stores nothing."""
        self.changed.clear()
        self.people.changed.clear()

    def take_changes(self) -> dict[str, bytes | None]:
        if not self.changed:
            return {}
        pool, place, people = self._allocator.pool, self.place, self.people
        rows, buckets, meanings, vectors = (
            pool.rows[place],
            pool.buckets[place],
            pool.meanings[place],
            pool.vectors[place],
        )
        slots, packed, size = rows["slot"].tolist(), rows.data.cast("B"), rows.itemsize
        changes: dict[str, bytes | None] = {_CLOCK: orjson.dumps(self.clock)}
        for slot in self.changed:
            start = slots.index(slot) * size
            strings = orjson.dumps([self.ids[slot], self.thread_ids[slot], *self.spellings[slot]])
            parts = packed[start : start + size], buckets[slot], meanings[slot], vectors[slot], strings
            changes[f"{_MESSAGE}{slot}"] = b"".join(parts)
        for number in people.changed:
            person = people.by_number.get(number)
            changes[f"{_PERSON}{number}"] = orjson.dumps(person, option=orjson.OPT_NON_STR_KEYS) if person else None
        self.forget_changes()
        return changes

    def _load(self, rows: Mapping[str, bytes]) -> None:
        pool = self._allocator.pool
        layout = np.dtype([(name, array.dtype, array.shape[2:]) for name, array in pool._asdict().items()])
        messages = {int(name[1:]): data for name, data in rows.items() if name[0] == _MESSAGE}
        records = np.frombuffer(b"".join(data[: layout.itemsize] for data in messages.values()), layout)
        pool.rows[self.place, : len(records)] = records["rows"][np.argsort(-records["rows"]["position"])]
        for name in ("buckets", "meanings", "vectors"):
            getattr(pool, name)[self.place, list(messages)] = records[name]
        for slot, data in messages.items():
            self.ids[slot], self.thread_ids[slot], name, words = orjson.loads(data[layout.itemsize :])
            self.spellings[slot] = Spelling(name, words)
        self.clock = Clock(**orjson.loads(rows[_CLOCK]))
        people = (_person(data) for name, data in rows.items() if name[0] == _PERSON)
        self.people = People(self._allocator.config.reach.people, people)


def _person(data: bytes) -> Person:
    fields = orjson.loads(data)
    fields["mentioned"] = {int(other): tuple(tie) for other, tie in fields["mentioned"].items()}
    return Person(**fields)
