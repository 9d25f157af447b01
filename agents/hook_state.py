"""What the hook has sent and still owes, in an SQLite file: ids and checksums, and no text."""

import json
import sqlite3
import time
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple
from zlib import crc32

from ..schema import StoredMessage, UnbraidError

_TABLES = """
CREATE TABLE IF NOT EXISTS cursors (channel TEXT PRIMARY KEY, cursor TEXT NOT NULL);
CREATE TABLE IF NOT EXISTS threads (
    channel TEXT, id TEXT,
    due REAL,                              -- when to look at it next, or NULL
    revision INTEGER NOT NULL DEFAULT 0,   -- counts its changes
    erased INTEGER NOT NULL DEFAULT 0,     -- the receiver may hold text that is gone
    failures INTEGER NOT NULL DEFAULT 0,
    checksum TEXT, webhook_id TEXT, created TEXT, first_seq INTEGER,   -- of what was last sent
    delivered INTEGER NOT NULL DEFAULT 0,
    PRIMARY KEY (channel, id)
);
CREATE INDEX IF NOT EXISTS threads_due ON threads (due) WHERE due IS NOT NULL;
CREATE TABLE IF NOT EXISTS texts (         -- the messages that the receiver may have, each under a thread
    channel TEXT, id TEXT, thread TEXT, fingerprint INTEGER,
    PRIMARY KEY (channel, id, thread)
) WITHOUT ROWID;
CREATE INDEX IF NOT EXISTS texts_thread ON texts (channel, thread);
-- A file from before `texts` has its threads read again.
UPDATE threads SET due = 0 WHERE checksum > '' AND NOT (SELECT user_version FROM pragma_user_version);
PRAGMA user_version = 1;
"""


class TrackedThread(NamedTuple):
    channel: str
    id: str
    due: float
    revision: int
    erased: bool
    failures: int
    checksum: str | None
    webhook_id: str
    created: str
    first_seq: int | None
    delivered: bool


class HookState:
    """A cursor moves in the same transaction as the threads that its event touched, so a crash loses neither."""

    def __init__(self, path: Path) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            self.db = sqlite3.connect(path, timeout=0)
            self.db.executescript(
                f"PRAGMA locking_mode=EXCLUSIVE; PRAGMA journal_mode=WAL; PRAGMA synchronous=NORMAL; {_TABLES}"
            )
        except sqlite3.Error as error:
            cause = "another hook is using it" if error.sqlite_errorcode == sqlite3.SQLITE_BUSY else str(error)
            raise UnbraidError(f"cannot keep the hook's state in {path}: {cause}; name another with --state") from None

    def close(self) -> None:
        self.db.close()

    def cursors(self) -> dict[str, str]:
        return dict(self.db.execute("SELECT channel, cursor FROM cursors"))

    def changed(self, channel: str, due: dict[str, float], cursor: str | None, erased: Iterable[str] = ()) -> None:
        with self.db:
            self.db.executemany(
                """INSERT INTO threads (channel, id, due) VALUES (?, ?, ?) ON CONFLICT DO UPDATE
                   SET revision = revision + 1, due = iif(erased, due, max(excluded.due, coalesce(due, 0)))""",
                [(channel, key, moment) for key, moment in due.items()],
            )
            self.db.executemany(
                "UPDATE threads SET erased = 1, revision = revision + 1, due = ? WHERE channel = ? AND id = ?",
                [(time.time(), channel, key) for key in erased],
            )
            if cursor is not None:
                self.db.execute("REPLACE INTO cursors VALUES (?, ?)", (channel, cursor))

    def sent(self, channel: str, before_seq: float = float("inf")) -> list[str]:
        query = "SELECT id FROM threads WHERE channel = ? AND checksum IS NOT NULL AND coalesce(first_seq, 0) < ?"
        return [key for (key,) in self.db.execute(query, (channel, before_seq))]

    def next_due(self) -> TrackedThread | None:
        row = self.db.execute("SELECT * FROM threads WHERE due IS NOT NULL ORDER BY due LIMIT 1").fetchone()
        return TrackedThread(*row) if row else None

    def update(self, thread: TrackedThread, **fields: Any) -> TrackedThread:
        with self.db:
            query = f"UPDATE threads SET {', '.join(f'{name} = ?' for name in fields)} WHERE channel = ? AND id = ?"
            self.db.execute(query, (*fields.values(), thread.channel, thread.id))
        return thread._replace(**fields)

    def finish(self, thread: TrackedThread, *, forget: bool) -> None:
        """It stays due if it has changed since it was read."""
        action = "DELETE FROM threads" if forget else "UPDATE threads SET due = NULL, erased = 0"
        with self.db:
            key = (thread.channel, thread.id, thread.revision)
            self.db.execute(f"{action} WHERE channel = ? AND id = ? AND revision = ?", key)

    def hold(self, thread: TrackedThread, messages: Sequence[StoredMessage]) -> None:
        """From now on the receiver may have these texts, beside those that it had."""
        rows = [(thread.channel, each.id, thread.id, fingerprint(each)) for each in messages if not each.deleted]
        with self.db:
            self.db.executemany("REPLACE INTO texts VALUES (?, ?, ?, ?)", rows)

    def release(self, thread: TrackedThread, messages: Sequence[StoredMessage]) -> None:
        """The receiver has replaced the thread with these messages."""
        kept = json.dumps([each.id for each in messages if not each.deleted])
        with self.db:
            query = "DELETE FROM texts WHERE channel = ? AND thread = ? AND id NOT IN (SELECT value FROM json_each(?))"
            self.db.execute(query, (thread.channel, thread.id, kept))

    def texts(self, channel: str) -> dict[tuple[str, int], list[str]]:
        """By a message's id and fingerprint, the threads under which the receiver may have it."""
        holders = defaultdict(list)
        for key, thread, mark in self.db.execute(
            "SELECT id, thread, fingerprint FROM texts WHERE channel = ?", [channel]
        ):
            holders[key, mark].append(thread)
        return holders

    def rewritten(self, message: StoredMessage) -> list[str]:
        """Notes an edit or a deletion, and gives the threads under which the receiver may have the old text."""
        with self.db:
            query = "UPDATE texts SET fingerprint = ? WHERE channel = ? AND id = ? RETURNING thread"
            return [key for (key,) in self.db.execute(query, (fingerprint(message), message.channel, message.id))]


def fingerprint(message: StoredMessage) -> int:
    """Tells a message from another that has taken its id."""
    return crc32(f"{message.author}\n{message.text}".encode())
