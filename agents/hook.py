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
from contextlib import aclosing, closing, suppress
from datetime import UTC, datetime, timedelta
from functools import partial
from hashlib import sha256
from pathlib import Path
from typing import Any
from uuid import uuid4

import httpx
from standardwebhooks.webhooks import Webhook

from ..client import AsyncClient
from ..client.errors import refusal
from ..client.process import Retrier, describe, if_there, run_until
from ..client.retries import backoff
from ..folders import FOLDERS
from ..schema import Event, Thread, ThreadDetail, UnbraidError
from .hook_state import HookState, TrackedThread, fingerprint

log = logging.getLogger(__name__)

SECRET_VARIABLE = "UNBRAID_HOOK_SECRET"
TIMEOUT_SECONDS = 30.0
PAGE = 500
FIRST_RETRY_SECONDS, LONGEST_RETRY_SECONDS = 1.0, 600.0
SETTLE_SECONDS = 10.0
"""Imported messages are old as they arrive. Their thread still waits this long for the rest."""
REPLAY_SECONDS = 10.0
"""A replay that is silent for this long before its end has lost that end to retention, or Redis is away."""
EXPIRY_CHECK_SECONDS = 600.0

_QUESTION_FIELDS = {"id", "outcome", "answer_ids", "title", "judged_by", "line_ids", "answer_line_ids"}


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
        self.reading = asyncio.Lock()
        """Held from the reading of a thread until its texts are noted, so that no erasure falls between the two."""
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
        async with aclosing(self.client.feed_all(self.prefix, questions=True)) as feed:
            async for event in feed:
                if event.channel is None:
                    await self.retrier.call(self._catch_up)
                elif event.type == "gap":
                    await self.retrier.call(partial(self._compare, event.channel))
                else:
                    await self._note(event.channel, event)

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
            async with aclosing(self.client.feed(channel, after=cursor, questions=True)) as feed:
                while (event := await asyncio.wait_for(anext(feed), REPLAY_SECONDS)).type != "gap":
                    await self._note(channel, event)
                    if event.cursor == end:
                        return True
        return False

    async def _compare(self, channel: str) -> None:
        """Without events to go by, every thread is read again. Only those that differ are delivered."""
        end = await self._end_of(channel)
        async with self.reading:
            sent, texts = self.state.sent(channel), self.state.texts(channel)

        async def read() -> dict[str, float]:
            if texts:
                async for message in self.client.iter_messages(channel):
                    texts.pop((message.id, fingerprint(message)), None)
            return {thread.id: self._quiet_at(thread) async for thread in self.client.iter_threads(channel)}

        due = dict.fromkeys(sent, 0.0) | (await if_there(read()) or {})
        self.state.changed(channel, due, end, erased={key for holders in texts.values() for key in holders})
        self.woken.set()

    async def _end_of(self, channel: str) -> str | None:
        async with aclosing(self.client.feed(channel)) as feed:
            return (await anext(feed)).cursor

    async def _note(self, channel: str, event: Event) -> None:
        ids = {event.thread and event.thread.id, event.message and event.message.thread_id, event.to_thread_id}
        due = {key: self._quiet_at(event.thread) for key in ids if key}
        if event.from_thread_id:
            due[event.from_thread_id] = self._quiet_at(event.from_thread)
        if event.message and event.message.kind == "system" and event.type == "message":
            due = {}
        erased = []
        if event.message and event.type in ("edited", "deleted"):
            async with self.reading:
                erased = self.state.rewritten(event.message)
        self.state.changed(channel, due, event.cursor, erased=erased if event.type == "deleted" else ())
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
        page = await if_there(self.client.messages(channel, limit=1))
        return page.messages[0].seq if page and page.messages else float("inf")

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
        async with self.reading:
            thread, questions = await self.retrier.call(lambda: if_there(self._read(tracked))) or (None, [])
            gone = thread is None or thread.merged_into is not None
            messages = thread.messages if thread and not gone else []
            if not tracked.checksum and not any(message.is_speech for message in messages):
                self.state.finish(tracked, forget=True)
                return
            self.state.hold(tracked, messages)
        data = {
            "channel": tracked.channel,
            "thread_id": tracked.id,
            "thread": thread and thread.model_dump(mode="json", include=set(Thread.model_fields)),
            "messages": [message.model_dump(mode="json") for message in messages],
            "questions": questions,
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
            self.state.release(tracked, messages)
            self.state.finish(tracked, forget=gone)

    async def _read(self, tracked: TrackedThread) -> tuple[ThreadDetail, list[dict[str, Any]]]:
        """The thread, whole, and its questions in the order in which they were asked."""
        thread = await self.client.thread(tracked.channel, tracked.id, limit=PAGE)
        while thread.next:
            page = await self.client.thread(tracked.channel, tracked.id, after=thread.next, limit=PAGE)
            thread.messages += page.messages
            thread.next = page.next
        if not (thread.question and thread.messages):
            return thread, []
        asked = self.client.iter_questions(tracked.channel, open=False, thread=thread.id)
        own = [each.model_dump(include=_QUESTION_FIELDS) async for each in asked]
        return thread, own[::-1]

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
