"""Posts each thread that has gone quiet to a URL, signed as Standard Webhooks says.

The feed only says which threads have changed. A delivery reads its thread afresh, so no chat text is kept here.
"""

import asyncio
import base64
import json
import logging
import os
import secrets
import sqlite3
import time
from collections.abc import Iterable
from contextlib import aclosing, closing, suppress
from datetime import UTC, datetime, timedelta
from functools import partial
from hashlib import sha256
from pathlib import Path
from typing import Any, NamedTuple
from uuid import uuid4

import httpx
from standardwebhooks.webhooks import Webhook

from ..bots.adapter import describe
from ..client import AsyncClient, ServiceError
from ..client.errors import refusal
from ..client.process import Retrier, is_absent, run_until
from ..client.retries import backoff
from ..folders import FOLDERS
from ..schema import Event, Thread, ThreadDetail, UnbraidError

log = logging.getLogger(__name__)

SECRET_VARIABLE = "UNBRAID_HOOK_SECRET"
TIMEOUT_SECONDS = 30.0
FIRST_RETRY_SECONDS, LONGEST_RETRY_SECONDS = 1.0, 600.0
SETTLE_SECONDS = 10.0
"""Imported messages are old as they arrive. Their thread still waits this long for the rest."""
REPLAY_SECONDS = 10.0
"""A replay that is silent for this long before its end has lost that end to retention, or Redis is away."""
EXPIRY_CHECK_SECONDS = 600.0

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
                """UPDATE threads SET erased = 1, revision = revision + 1, due = ?
                   WHERE channel = ? AND id = ? AND checksum IS NOT NULL""",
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


class Hook:
    def __init__(
        self,
        target: str,
        *,
        quiet_after: timedelta,
        url: str | None = None,
        prefix: str = "",
        state: Path | None = None,
    ) -> None:
        self.target, self.quiet, self.prefix = _checked_url(target), quiet_after.total_seconds(), prefix
        self.client = AsyncClient(url)
        path = state or _default_state(self.client.url, prefix, target)
        self.state = HookState(path)
        self.signer = _signer(path.with_suffix(".secret"))
        self.http = httpx.AsyncClient(timeout=TIMEOUT_SECONDS)
        self.retrier = Retrier("deliveries wait for the service")
        self.woken = asyncio.Event()
        self.failures = 0
        log.info("posting quiet threads to %s; the cursor is kept in %s", self.target.host, path)

    async def run(self, stop: asyncio.Event) -> None:
        with closing(self.state):
            async with self.client, self.http:
                try:
                    await run_until(stop.wait, asyncio.TaskGroup(), self._follow(), self._deliver(), self._expire())
                except sqlite3.OperationalError as error:
                    raise UnbraidError(f"could not write the hook's state: {error}") from None

    async def _follow(self) -> None:
        """The feed of all channels is live only, so each time that it opens, every channel is caught up first."""
        async with aclosing(self.client.feed_all(self.prefix)) as feed:
            async for event in feed:
                if event.channel is None:
                    await self.retrier.call(self._catch_up)
                elif event.type == "gap":
                    await self.retrier.call(partial(self._compare, event.channel))
                else:
                    self._note(event.channel, event)

    async def _catch_up(self) -> None:
        cursors = self.state.cursors()
        present = [channel.name async for channel in self.client.iter_channels(prefix=self.prefix)]
        for channel in dict.fromkeys([*present, *(name for name in cursors if name.startswith(self.prefix))]):
            if channel not in cursors or not await self._replay(channel, cursors[channel]):
                await self._compare(channel)

    async def _replay(self, channel: str, cursor: str) -> bool:
        """Whether the channel's feed still had everything since the cursor."""
        end = await self._end_of(channel)
        if end == cursor:
            return True
        with suppress(TimeoutError):
            async with aclosing(self.client.feed(channel, after=cursor)) as feed:
                while (event := await asyncio.wait_for(anext(feed), REPLAY_SECONDS)).type != "gap":
                    self._note(channel, event)
                    if event.cursor == end:
                        return True
        return False

    async def _compare(self, channel: str) -> None:
        """Without events to go by, every thread is read again. Only those that differ are delivered."""
        end, due = await self._end_of(channel), {}
        try:
            due = {thread.id: self._quiet_at(thread) async for thread in self.client.iter_threads(channel)}
        except ServiceError as error:
            if not is_absent(error):
                raise
        self.state.changed(channel, due, end, erased=set(self.state.sent(channel)) - due.keys())
        self.woken.set()

    async def _end_of(self, channel: str) -> str | None:
        async with aclosing(self.client.feed(channel)) as feed:
            return (await anext(feed)).cursor

    def _note(self, channel: str, event: Event) -> None:
        ids = {event.thread and event.thread.id, event.message and event.message.thread_id, event.to_thread_id}
        due = {key: self._quiet_at(event.thread) for key in ids if key}
        if event.from_thread_id:
            due[event.from_thread_id] = self._quiet_at(event.from_thread)
        if event.message and event.message.kind == "system" and event.type == "message":
            due = {}
        self.state.changed(channel, due, event.cursor, erased=due if event.type == "deleted" else ())
        self.woken.set()

    def _quiet_at(self, thread: Thread | None) -> float:
        now = time.time()
        written = min(thread.updated_at.timestamp(), now) if thread else 0.0
        return max(written + self.quiet, now + min(self.quiet, SETTLE_SECONDS))

    async def _expire(self) -> None:
        """Retention drops a channel's oldest messages without an event."""
        while True:
            await asyncio.sleep(EXPIRY_CHECK_SECONDS)
            for channel in self.state.cursors():
                if channel.startswith(self.prefix):
                    oldest = await self.retrier.call(partial(self._oldest_seq, channel))
                    self.state.changed(channel, {}, None, erased=self.state.sent(channel, oldest))
            self.woken.set()

    async def _oldest_seq(self, channel: str) -> float:
        try:
            messages = (await self.client.messages(channel, limit=1)).messages
        except ServiceError as error:
            if not is_absent(error):
                raise
            messages = []
        return messages[0].seq if messages else float("inf")

    async def _deliver(self) -> None:
        while True:
            self.woken.clear()
            tracked = self.state.next_due()
            if tracked and tracked.due <= time.time():
                await self._send(tracked)
                continue
            with suppress(TimeoutError):
                async with asyncio.timeout(tracked and tracked.due - time.time()):
                    await self.woken.wait()

    async def _send(self, tracked: TrackedThread) -> None:
        # From here on the receiver may get this text, so an erasure while it is being read must count too.
        self.state.update(tracked, checksum=tracked.checksum or "")
        thread = await self.retrier.call(partial(self._read, tracked))
        gone = thread is None or thread.merged_into is not None
        messages = thread.messages if thread and not gone else []
        if not tracked.checksum and not any(message.is_speech for message in messages):
            self.state.finish(tracked, forget=True)
            return
        data = {
            "channel": tracked.channel,
            "thread_id": tracked.id,
            "thread": thread and thread.model_dump(mode="json", include=set(Thread.model_fields)),
            "messages": [message.model_dump(mode="json") for message in messages],
        }
        checksum = sha256(_as_json(data)).hexdigest()
        if checksum != tracked.checksum:
            tracked = self.state.update(
                tracked,
                checksum=checksum,
                webhook_id=f"msg_{uuid4().hex}",
                created=datetime.now(UTC).isoformat().replace("+00:00", "Z"),
                first_seq=messages[0].seq if messages else 0,
                delivered=False,
            )
        kind = "merged" if thread and gone else "erased" if gone or tracked.erased else "quiet"
        body = _as_json({"type": f"thread.{kind}", "timestamp": tracked.created, "data": data})
        if tracked.delivered or await self._post(tracked, body):
            self.state.finish(tracked, forget=gone)

    async def _read(self, tracked: TrackedThread) -> ThreadDetail | None:
        try:
            thread = await self.client.thread(tracked.channel, tracked.id, limit=500)
            while thread.next:
                page = await self.client.thread(tracked.channel, tracked.id, after=thread.next, limit=500)
                thread.messages += page.messages
                thread.next = page.next
        except ServiceError as error:
            if is_absent(error):
                return None
            raise
        return thread

    async def _post(self, tracked: TrackedThread, body: bytes) -> bool:
        now = datetime.now(UTC)
        headers = {
            "content-type": "application/json",
            "webhook-id": tracked.webhook_id,
            "webhook-timestamp": str(int(now.timestamp())),
            "webhook-signature": self.signer.sign(tracked.webhook_id, now, body.decode()),
        }
        try:
            async with (
                asyncio.timeout(TIMEOUT_SECONDS),
                self.http.stream("POST", self.target, content=body, headers=headers) as response,
            ):
                status, asked = response.status_code, refusal(response.status_code, response.headers, b"").retry_after
        except (httpx.RequestError, TimeoutError) as error:
            await self._postpone(tracked, describe(error), None)
            return False
        if status == 410:
            raise UnbraidError(f"{self.target.host} answered 410 Gone, and so wants no more deliveries")
        if status in (400, 413, 422):  # the receiver is well, and dislikes this one thread
            self.failures = 0
        if not response.is_success:
            await self._postpone(tracked, f"it answered {status}", asked)
            return False
        self.failures = 0
        self.state.update(tracked, delivered=True, failures=0)
        return True

    async def _postpone(self, tracked: TrackedThread, reason: str, asked: float | None) -> None:
        """A thread that is refused waits ever longer and holds up no other. Failures in a row slow all of them."""
        asked = min(asked or 0.0, LONGEST_RETRY_SECONDS)
        wait = max(asked, backoff(tracked.failures, FIRST_RETRY_SECONDS, LONGEST_RETRY_SECONDS))
        log.warning("%r: thread %r was not delivered (%s); next try in %.0f s", *tracked[:2], reason, wait)
        self.state.update(tracked, due=time.time() + wait, failures=tracked.failures + 1)
        await asyncio.sleep(max(asked, backoff(self.failures)))
        self.failures += 1


def _as_json(value: object) -> bytes:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":")).encode()


def _checked_url(target: str) -> httpx.URL:
    with suppress(httpx.InvalidURL):
        if (url := httpx.URL(target)).scheme in ("http", "https") and url.host and (url.port or 0) <= 65535:
            return url
    raise UnbraidError("the receiver must be a URL, such as https://example.org/threads")


def _default_state(*identity: str) -> Path:
    return FOLDERS.user_state_path / f"hook-{sha256(_as_json(identity)).hexdigest()[:12]}.sqlite"


def _signer(file: Path) -> Webhook:
    """With the secret from the environment, or else one that is made once and kept in the file."""
    secret, source = os.environ.get(SECRET_VARIABLE), SECRET_VARIABLE
    if not secret:
        file.touch(0o600)
        if not file.read_text(encoding="ascii"):
            file.write_text(f"whsec_{base64.b64encode(secrets.token_bytes(32)).decode()}\n", encoding="ascii")
        secret, source = file.read_text(encoding="ascii"), str(file)
        log.info("%s is not set, so deliveries are signed with the secret in %s", SECRET_VARIABLE, file)
    with suppress(ValueError):
        written = secret.strip().removeprefix("whsec_").rstrip("=")
        if key := base64.b64decode(written + "=" * (-len(written) % 4), validate=True):
            return Webhook(key)
    raise UnbraidError(f"{source} must be whsec_ and base64; make one with: echo whsec_$(openssl rand -base64 32)")
