"""The part of every question that a query scans, kept in memory: 250 bytes each, and an encoder's vector."""

from collections.abc import Iterable, Sequence
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...schema import Period
from .subjects import ROW, microseconds

_PLACE = np.dtype([("id", "<i8"), ("channel", "<i4"), ("seq", "<i8"), ("encoder", "<i2")])
_AT_ONCE = 4096


class QuestionTable:
    """Its arrays are in the order of the ids, which only rise. A row that is gone, or spare, has channel 0."""

    def __init__(self, birth: int) -> None:
        self.birth, self.version = birth, 0
        """Of the file that it mirrors."""
        self.places: NDArray[Any] = np.zeros(0, _PLACE)
        self.rows: NDArray[Any] = np.zeros(0, ROW)
        self.encoded: NDArray[np.int8] = np.zeros((0, 0), np.int8)
        self._used = 0
        self._encoders = {"": 0}

    def __len__(self) -> int:
        return int(np.count_nonzero(self.places["channel"]))

    def put(self, stored: Iterable[Any]) -> None:
        """New and changed rows of the file, in the order of their ids."""
        rest = iter(stored)
        while batch := list(islice(rest, _AT_ONCE)):
            places = np.array([(*each[:3], self._number(each[4])) for each in batch], _PLACE)
            known = self.places["id"][: self._used]
            slots, new = np.searchsorted(known, places["id"]), places["id"] > known.max(initial=0)
            slots[new] = np.arange(self._used, self._used + new.sum())
            self._used += int(new.sum())
            self._grow(max(len(each[5] or b"") for each in batch))
            self.places[slots], self.rows[slots] = places, np.frombuffer(b"".join(each[3] for each in batch), ROW)
            width = self.encoded.shape[1]
            vectors = b"".join((each[5] or b"").ljust(width, b"\0") for each in batch)
            self.encoded[slots] = np.frombuffer(vectors, np.int8).reshape(len(batch), width)

    def keep(self, ids: Sequence[int]) -> None:
        kept = np.isin(self.places["id"], ids)
        self.places["channel"][~kept] = 0
        if 2 * len(ids) < self._used:
            self.places, self.rows, self.encoded = self.places[kept], self.rows[kept], self.encoded[kept]
            self._used = len(self.places)

    def within(self, channels: Iterable[int], period: Period) -> NDArray[np.intp]:
        """The slots of the questions that have a subject."""
        chosen = np.isin(self.places["channel"], list(channels)) & (self.rows["terms"][:, 0] > 0)
        if period.since:
            chosen &= self.rows["time"] >= microseconds(period.since)
        if period.until:
            chosen &= self.rows["time"] <= microseconds(period.until)
        return np.flatnonzero(chosen)

    def is_encoded(self, slots: NDArray[np.intp], encoder: str) -> bool:
        return bool((self.places["encoder"][slots] == self._number(encoder)).all())

    def _number(self, encoder: str) -> int:
        return self._encoders.setdefault(encoder, len(self._encoders))

    def _grow(self, width: int) -> None:
        more = 0 if self._used <= len(self.rows) else self._used * 5 // 4 - len(self.rows)
        if more or width > self.encoded.shape[1]:
            self.places = np.concatenate([self.places, np.zeros(more, _PLACE)])
            self.rows = np.concatenate([self.rows, np.zeros(more, ROW)])
            self.encoded = np.pad(self.encoded, [(0, more), (0, max(width - self.encoded.shape[1], 0))])
