"""What a reviewer of a service keeps across restarts: its place in each channel, and the day's tokens."""

import sqlite3
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from ..schema import StoredMessage, UnbraidError


class Bookmark(NamedTuple):
    settled: int = 0
    """The last seq that needs no further look."""
    seen: int = 0
    """The last seq that was judged at all. Those after `settled` are judged again as more is said."""
    witness: str = ""
    """What `seen` was. If it is something else now, the channel was deleted or put in another order."""

    def past(self, message: StoredMessage) -> "Bookmark":
        return self._replace(seen=message.seq, witness=_witness(message)) if message.seq > self.seen else self

    def is_void(self, messages: Sequence[StoredMessage]) -> bool:
        """`messages` are those around it."""
        if not messages or messages[-1].seq < self.seen:
            return self.seen > 0
        return any(each.seq == self.seen and self.witness not in ("", _witness(each)) for each in messages)


class Bookmarks:
    def __init__(self, path: Path) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            self._database = sqlite3.connect(path, timeout=0, isolation_level="EXCLUSIVE")
            self._database.executescript(
                "PRAGMA locking_mode = EXCLUSIVE; BEGIN EXCLUSIVE;"
                "CREATE TABLE IF NOT EXISTS bookmarks (channel TEXT PRIMARY KEY, settled, seen, witness);"
                "CREATE TABLE IF NOT EXISTS tokens (day TEXT PRIMARY KEY, spent); COMMIT"
            )
        except sqlite3.Error as error:
            busy = error.sqlite_errorcode == sqlite3.SQLITE_BUSY
            cause = "another `unbraid review` is using it; stop that one" if busy else f"{error}; delete it"
            raise UnbraidError(f"{path}: {cause}, or name another file with --state") from None

    @property
    def started(self) -> bool:
        return self.get("") != Bookmark()

    def start(self, places: dict[str, Bookmark]) -> None:
        """No channel has an empty name, so that row records the first start."""
        self.put(places | {"": Bookmark(witness="started")})

    def get(self, channel: str) -> Bookmark:
        query = "SELECT settled, seen, witness FROM bookmarks WHERE channel = ?"
        return Bookmark(*self._database.execute(query, [channel]).fetchone() or ())

    def put(self, places: Mapping[str, Bookmark]) -> None:
        with self._database:
            rows = [(channel, *place) for channel, place in places.items()]
            self._database.executemany("REPLACE INTO bookmarks VALUES (?, ?, ?, ?)", rows)

    def tokens(self) -> dict[str, int]:
        """By day."""
        return dict(self._database.execute("SELECT day, spent FROM tokens"))

    def put_tokens(self, by_day: Mapping[str, int]) -> None:
        with self._database:
            self._database.executemany("REPLACE INTO tokens VALUES (?, ?)", list(by_day.items()))

    def close(self) -> None:
        self._database.close()


def _witness(message: StoredMessage) -> str:
    return f"{message.timestamp.timestamp()} {message.id}"
