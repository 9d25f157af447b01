"""Answers that let a run go on where it stopped.

An answer may repeat the chat. So each is masked with a stream that is drawn from its whole request, and can be read
only by someone who still has all of that text: what was erased cannot be had from here.
"""

import json
import sqlite3
import time
from contextlib import closing
from hashlib import sha256, shake_256
from pathlib import Path
from typing import Any

from ...schema import UnbraidError
from .endpoint import Prompt

_KEPT_SECONDS = 30 * 86_400


class AnswerCache:
    def __init__(self, path: Path, model: object) -> None:
        """`model` is all that decides an answer, beside its prompt."""
        self._path, self._model = path, model
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch(mode=0o600)
        self._run("DROP TABLE IF EXISTS answers")  # an earlier release's, in plain text
        self._run("CREATE TABLE IF NOT EXISTS masked (digest BLOB PRIMARY KEY, answer BLOB, time REAL)")
        self._run("DELETE FROM masked WHERE time < ?", time.time() - _KEPT_SECONDS)

    def get(self, prompt: Prompt) -> str | None:
        request = self._request(prompt)
        row = self._run("SELECT answer FROM masked WHERE digest = ?", sha256(request).digest())
        return _masked(row[0], request).decode() if row else None

    def put(self, prompt: Prompt, answer: str) -> None:
        request = self._request(prompt)
        row = sha256(request).digest(), _masked(answer.encode(), request), time.time()
        self._run("INSERT OR IGNORE INTO masked VALUES (?, ?, ?)", *row)

    def _request(self, prompt: Prompt) -> bytes:
        return json.dumps([self._model, prompt.system, prompt.user], sort_keys=True).encode()

    def _run(self, statement: str, *values: object) -> Any:
        try:
            with closing(sqlite3.connect(self._path, timeout=30)) as database, database:
                database.execute("PRAGMA secure_delete = ON")
                return database.execute(statement, values).fetchone()
        except sqlite3.Error as error:
            raise UnbraidError(f"{self._path}: {error}; delete it, or set UNBRAID_LLM_CACHE to another file") from None


def _masked(data: bytes, request: bytes) -> bytes:
    return bytes(byte ^ mask for byte, mask in zip(data, shake_256(request).digest(len(data)), strict=True))
