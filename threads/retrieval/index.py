"""The index of any number of channels: one SQLite file, which several processes may share.

It is derived, and only points at messages. Every method blocks, and may be called from any thread.
"""

import threading
from collections.abc import Collection, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import apsw
import numpy as np
import orjson
from numpy.typing import NDArray

from ...schema import Period, Question, StoredMessage, Thread
from ..pages import Key
from .subjects import microseconds, moment_of, quantised, subject_of
from .table import QuestionTable
from .words import TOKENIZER, columns_of

FORMAT = 2
"""A file of another format is emptied. Raise it whenever the tables, the words or the subjects change."""

_TABLES = f"""
CREATE TABLE state (birth, version, unmerged);
INSERT INTO state VALUES (random(), 0, 0);
CREATE TABLE channels (id INTEGER PRIMARY KEY AUTOINCREMENT, name UNIQUE, progress);
CREATE TABLE messages (id INTEGER PRIMARY KEY, channel, seq, time, UNIQUE (channel, seq));
CREATE VIRTUAL TABLE words USING fts5(text, forms, author, channel, columnsize=0, tokenize="{TOKENIZER}");
INSERT INTO words (words, rank) VALUES ('secure-delete', 1);
CREATE TABLE questions (
    id INTEGER PRIMARY KEY AUTOINCREMENT, channel, seq, version, encoder, row, text, words, encoded,
    UNIQUE (channel, seq)
);
CREATE INDEX changes ON questions (version);
CREATE INDEX encoders ON questions (encoder, channel);
CREATE TABLE cited (channel, seq, question INTEGER REFERENCES questions ON DELETE CASCADE, PRIMARY KEY (question, seq))
    WITHOUT ROWID;
CREATE INDEX citing ON cited (channel, seq);
PRAGMA user_version = {FORMAT};
"""
_PUT_QUESTION = """
INSERT INTO questions VALUES (NULL, ?, ?, ?, '', ?, ?, ?, NULL) ON CONFLICT DO UPDATE SET
    version = excluded.version, row = excluded.row, text = excluded.text, words = excluded.words,
    encoder = iif(text = excluded.text, encoder, ''), encoded = iif(text = excluded.text, encoded, NULL)
RETURNING id
"""
_AMONG = "IN (SELECT value FROM json_each(?))"

_SECOND, _IN_A_SECOND = 1_000_000, 1 << 24
"""A message's id is its second and a count within that, so that FTS5 gives hits in the order of time."""
_FEW_CHANNELS = 256
_FEW_ERASURES, _DROPPED_A_STEP, _PAGES_A_STEP = 64, 2000, 500
_CLEAN, _MERGING, _UNMERGED = range(3)
_BUSY_MS = 60_000


class IndexedQuestion(NamedTuple):
    question: Question
    thread: Thread | None
    cited: list[int]
    """The seqs of the messages whose words it holds."""


@dataclass(frozen=True, slots=True)
class IndexUpdate:
    messages: Sequence[StoredMessage] = ()
    """New or changed. Those that are not speech are removed."""
    questions: Sequence[IndexedQuestion] = ()
    judged: Sequence[int] = ()
    """The seqs at which there is no question but those in `questions`."""
    first: int = 0
    """All before this seq has expired."""


class SearchIndex:
    def __init__(self, path: Path | None = None, cache_mb: float = 32) -> None:
        """With no `path` it is this object's own, and leaves no file."""
        self._path, self._cache_mb, self._lock = path, cache_mb, threading.RLock()
        self._connection: apsw.Connection | None = None
        self._table = QuestionTable(0)

    def close(self) -> None:
        with self._lock:
            if self._connection:
                self._connection.close()
            self._connection = None

    def clear(self) -> None:
        """For a file that has turned out to be damaged."""
        with self._lock:
            self.close()
            with closing(apsw.Connection(str(self._path or ""))) as db:
                db.set_busy_timeout(_BUSY_MS)
                _empty(db)

    def progress(self, channels: Collection[str] | None = None) -> dict[str, str]:
        """What was last stored with each channel's update."""
        if channels is None:
            return dict(self._all("SELECT name, progress FROM channels WHERE name NOT NULL"))
        return dict(self._all(f"SELECT name, progress FROM channels WHERE name {_AMONG}", _json(channels)))

    def update(self, channel: str, update: IndexUpdate, before: str = "", after: str = "") -> bool:
        """Does nothing, and says so, unless the channel's progress is still `before`. That becomes `after`."""
        said = [(each, columns_of(each)) for each in update.messages if each.is_speech]
        subjects = [(question.seq, subject_of(question, thread), cited) for question, thread, cited in update.questions]
        with self._writing() as db:
            if (db.execute("SELECT progress FROM channels WHERE name = ?", (channel,)).get or "") != before:
                return False
            put = "INSERT INTO channels VALUES (NULL, ?1, ?2) ON CONFLICT DO UPDATE SET progress = ?2 RETURNING id"
            key = db.execute(put, (channel, after)).get
            seqs = _json([each.seq for each in update.messages])
            self._remove_messages(f"channel = ? AND seq {_AMONG}", key, seqs)
            self._remove_messages("channel = ? AND seq < ?", key, update.first)
            rows = []
            for message, columns in said:
                time = microseconds(message.timestamp)
                start = time // _SECOND * _IN_A_SECOND
                put = """INSERT INTO messages VALUES (
                    (SELECT coalesce(max(id) + 1, ?1) FROM messages WHERE id BETWEEN ?1 AND ?2), ?3, ?4, ?5)"""
                db.execute(put, (start, start + _IN_A_SECOND - 1, key, message.seq, time))
                rows.append((db.last_insert_rowid(), *columns, str(key)))
            # FTS5 writes a segment whenever ids fall.
            db.executemany("INSERT INTO words (rowid, text, forms, author, channel) VALUES (?,?,?,?,?)", sorted(rows))

            gone = set(update.judged).difference(seq for seq, _, _ in subjects)
            self._remove_questions(f"channel = ? AND seq {_AMONG}", key, _json(gone))
            self._remove_questions("channel = ? AND seq < ?", key, update.first)
            version = subjects and self._new_version()
            for seq, subject, cited in subjects:
                number = db.execute(_PUT_QUESTION, (key, seq, version, *subject)).get
                db.execute("DELETE FROM cited WHERE question = ?", (number,))
                db.executemany("INSERT OR IGNORE INTO cited VALUES (?, ?, ?)", [(key, each, number) for each in cited])
            return True

    def drop(self, channel: str, progress: str) -> None:
        """Hides a channel at once, if it is still at this `progress`. `scrub` removes it."""
        with self._writing() as db:
            db.execute("UPDATE channels SET name = NULL WHERE name = ? AND progress = ?", (channel, progress))

    def scrub(self) -> bool:
        """One short step of getting removed text out of the files. Says whether there is more to do."""
        with self._lock:
            dropped = self._db.execute("SELECT id FROM channels WHERE name IS NULL LIMIT 1").get
            unmerged = self._db.execute("SELECT unmerged FROM state").get
            if dropped is not None:
                self._scrub_channel(dropped)
            # A merge that has begun goes on to its end, so that a stream of removals cannot keep it from one.
            if unmerged & _MERGING or (unmerged and dropped is None):
                self._merge()
            elif dropped is None:  # the log still has the pages as they were
                self._db.set_busy_timeout(100)
                self._db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchall()
                self._db.set_busy_timeout(_BUSY_MS)
            return dropped is not None or bool(unmerged)

    def citing(self, channel: str, seqs: Sequence[int], first: int) -> list[int]:
        """The questions that hold words of these messages, or of any before the seq `first`."""
        select = "SELECT questions.seq FROM cited JOIN questions ON id = question WHERE cited.channel = ? AND cited.seq"
        with self._lock:
            key = self._db.execute("SELECT id FROM channels WHERE name = ?", (channel,)).get
            return [seq for (seq,) in self._all(f"{select} {_AMONG} UNION {select} < ?", key, _json(seqs), key, first)]

    def search(
        self, channels: Collection[str], terms: list[str], period: Period, before: Key | None, limit: int
    ) -> list[Key]:
        """The newest messages that meet all of FTS5's `terms`."""
        since = microseconds(period.since) if period.since else -(1 << 57)
        until = min(map(microseconds, filter(None, [period.until, before and before[0]])), default=1 << 58)
        found: list[Key] = []
        with self._lock:
            names = self._keys(channels)
            if len(names) <= _FEW_CHANNELS and not (terms and len(names) == self._count("channels")):
                terms = [*terms, f"channel:({' OR '.join(map(str, names or [0]))})"]
            key = "words.rowid" if terms else "id"
            source = "words CROSS JOIN messages ON id = words.rowid AND words MATCH :terms" if terms else "messages"
            select = (
                f"SELECT time, seq, messages.channel FROM {source} WHERE {key} BETWEEN :low AND :high ORDER BY {key}"
            )
            given = {
                "terms": " AND ".join(f"({term})" for term in terms),
                "low": since // _SECOND * _IN_A_SECOND,
                "high": (until // _SECOND + 1) * _IN_A_SECOND,
            }
            with closing(self._db.execute(f"{select} DESC", given)) as rows:
                for time, seq, channel in rows:
                    # Within a second, ids are in the order of indexing, which differs between processes.
                    if len(found) >= limit and time // _SECOND < microseconds(found[-1][0]) // _SECOND:
                        break
                    hit = (moment_of(time), seq, names.get(channel, ""))
                    if channel in names and since <= time <= until and (before is None or hit < before):
                        found.append(hit)
        return sorted(found, reverse=True)[:limit]

    @contextmanager
    def questions(self, channels: Collection[str]) -> Iterator[tuple[QuestionTable, dict[int, str]]]:
        """Every question, and these channels' names by their keys. Nothing changes while it is held."""
        with self._lock, self._db as db:
            birth, version = db.execute("SELECT birth, version FROM state").get
            table = self._table = self._table if self._table.birth == birth else QuestionTable(birth)
            if table.version != version:
                select = "SELECT id, channel, seq, row, encoder, encoded FROM questions WHERE version > ? ORDER BY +id"
                table.put(db.execute(select, (table.version,)))
                if len(table) != self._count("questions"):
                    table.keep(orjson.loads(db.execute("SELECT json_group_array(id) FROM questions").get))
                table.version = version
            yield table, self._keys(channels)

    def words(self, ids: Sequence[int]) -> list[str]:
        """Those of each question. Empty for one that is gone."""
        found = dict(self._all(f"SELECT id, words FROM questions WHERE id {_AMONG}", _json(ids)))
        return [found.get(key, "") for key in ids]

    def unencoded(self, encoder: str, channels: Collection[str], limit: int) -> list[tuple[int, str]]:
        """The ids and texts of questions that lack this encoder's vector."""
        select = f"SELECT id, text FROM questions WHERE (encoder < ?1 OR encoder > ?1) AND +channel {_AMONG} LIMIT ?"
        return self._all(select, encoder, _json(self._keys(channels)), limit)

    def put_encoded(self, encoder: str, texts: list[tuple[int, str]], vectors: NDArray[np.float32]) -> None:
        with self._writing() as db:
            version = self._new_version()
            rows = [
                (encoder, row.tobytes(), version, *each) for each, row in zip(texts, quantised(vectors), strict=True)
            ]
            db.executemany("UPDATE questions SET encoder = ?, encoded = ?, version = ? WHERE id = ? AND text = ?", rows)

    @property
    def _db(self) -> apsw.Connection:
        if self._connection is None:
            self._connection = _open(self._path, self._cache_mb)
        return self._connection

    @contextmanager
    def _writing(self) -> Iterator[apsw.Connection]:
        with self._lock, _transaction(self._db):
            yield self._db

    def _all(self, select: str, *given: Any) -> list[Any]:
        with self._lock:
            return self._db.execute(select, given).fetchall()

    def _count(self, table: str) -> int:
        return int(self._db.execute(f"SELECT count(*) FROM {table}").get)

    def _keys(self, channels: Collection[str]) -> dict[int, str]:
        return dict(self._all(f"SELECT id, name FROM channels WHERE name {_AMONG}", _json(channels)))

    def _new_version(self) -> int:
        return int(self._db.execute("UPDATE state SET version = version + 1 RETURNING version").get)

    def _remove_messages(self, where: str, *given: Any) -> int:
        """FTS5 takes a few out of its pages at once. Many are marked, which is far quicker, and left to a merge."""
        ids = sorted(self._all(f"DELETE FROM messages WHERE {where} RETURNING id", *given))
        many, at_once = len(ids) > _FEW_ERASURES, "INSERT INTO words (words, rank) VALUES ('secure-delete', ?)"
        if many:
            self._db.execute(f"UPDATE state SET unmerged = unmerged | {_UNMERGED}; {at_once}", (0,))
        self._db.executemany("DELETE FROM words WHERE rowid = ?", ids)
        if many:
            self._db.execute(at_once, (1,))
        return len(ids)

    def _remove_questions(self, where: str, *given: Any) -> int:
        if removed := len(self._all(f"DELETE FROM questions WHERE {where} RETURNING id", *given)):
            self._new_version()
        return removed

    def _scrub_channel(self, key: int) -> None:
        with self._writing() as db:
            some = f"id IN (SELECT id FROM {{}} WHERE channel = ? LIMIT {_DROPPED_A_STEP})"
            removed = self._remove_messages(some.format("messages"), key)
            if not removed + self._remove_questions(some.format("questions"), key):
                db.execute("DELETE FROM channels WHERE id = ?", (key,))

    def _merge(self) -> None:
        """A negative count of pages starts a merge of all segments into one, and a positive one goes on with it."""
        with self._writing() as db:
            unmerged, changes = db.execute("SELECT unmerged FROM state").get, db.total_changes()
            pages = _PAGES_A_STEP if unmerged & _MERGING else -_PAGES_A_STEP
            db.execute("INSERT INTO words (words, rank) VALUES ('merge', ?)", (pages,))
            waiting = unmerged & _UNMERGED if unmerged & _MERGING else _CLEAN
            db.execute("UPDATE state SET unmerged = ?", (waiting | _MERGING * (db.total_changes() - changes > 1),))


def _open(path: Path | None, cache_mb: float) -> apsw.Connection:
    db = apsw.Connection(str(path or ""))
    db.set_busy_timeout(_BUSY_MS)
    try:
        usable = db.pragma("user_version") in (0, FORMAT)
    except (apsw.NotADBError, apsw.CorruptError):
        usable = False
    if not usable:
        _empty(db)
    settings = {"journal_mode": "WAL", "synchronous": "NORMAL", "secure_delete": 1, "foreign_keys": 1}
    for name, value in (settings | {"cache_size": -int(1000 * cache_mb)}).items():
        db.pragma(name, value)
    with _transaction(db):
        if not db.pragma("user_version"):
            db.execute(_TABLES)
    return db


def _empty(db: apsw.Connection) -> None:
    db.config(apsw.SQLITE_DBCONFIG_RESET_DATABASE, 1)
    db.execute("VACUUM")
    db.config(apsw.SQLITE_DBCONFIG_RESET_DATABASE, 0)


@contextmanager
def _transaction(db: apsw.Connection) -> Iterator[None]:
    """It takes the write lock first, so that it waits for another process and does not fail."""
    db.execute("BEGIN IMMEDIATE")
    try:
        yield
        db.execute("COMMIT")
    finally:
        if db.in_transaction:
            db.execute("ROLLBACK")


def _json(values: Collection[object]) -> str:
    return orjson.dumps(list(values)).decode()
