"""Word of commits, from one Redis reader to whoever in this process waits for it.

News says that a channel is worth reading again, so losing some loses nothing. It holds no text, but it does bring the
new assignments, which saves a poster that read.
"""

import asyncio
import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Set
from contextlib import contextmanager
from typing import NamedTuple

from .database import NEWS, Database
from .errors import UnavailableError
from .layout import END, FIELD
from .transport.listener import Listener
from .transport.script import Place

_DELETED = "-"
_PATIENCE_SECONDS = (0.5, 4.0)
"""With no news, a waiter looks anyway: soon at first, and then ever less, so that a backlog does not feed itself."""
_SUBSCRIBE_SECONDS = 5.0


class Assigned(NamedTuple):
    generation: str
    seq: int
    assignment: bytes


class Commit(NamedTuple):
    channel: str
    generation: str
    previous: str
    """The feed's last event before this commit."""
    assigned: int
    """The seq of the last message that has an assignment."""
    size: int
    """About how many bytes of frames it added."""
    answers: dict[str, Assigned]
    """By message id."""

    @classmethod
    def decode(cls, channel: str, line: bytes) -> "Commit":
        fields = line.split(FIELD)
        generation, assigned, ids = fields[0].decode(), int(fields[2]), fields[4::2]
        answers = {
            key.decode(): Assigned(generation, seq, assignment)
            for seq, (key, assignment) in enumerate(zip(ids, fields[5::2], strict=True), assigned - len(ids) + 1)
        }
        return cls(channel, generation, fields[1].decode(), assigned, int(fields[3]), answers)


Watcher = Callable[[Commit | None], None]
"""`None` says that news may have been missed."""


class Waiter:
    """One request's wait for a worker."""

    def __init__(self, seconds: float, ids: Set[str] = frozenset()) -> None:
        self.answers: dict[str, Assigned] = {}
        """What has been heard for the messages with these `ids`."""
        self._ids = ids
        self.channel_deleted = False
        self._loop = asyncio.get_running_loop()
        self._deadline = self._loop.time() + seconds
        self._heard, self._wanted = -1.0, math.inf
        self._woken = asyncio.Event()
        self._patience = _PATIENCE_SECONDS[0]

    def hear(self, commit: Commit | None) -> None:
        if commit is not None:
            self.answers |= {key: commit.answers[key] for key in commit.answers.keys() & self._ids}
        deleted = commit is not None and commit.generation == _DELETED
        self.channel_deleted |= deleted
        self._heard = math.inf if commit is None or deleted else max(self._heard, commit.assigned)
        if self._heard >= self._wanted:
            self._woken.set()

    def shorten(self, seconds: float) -> None:
        self._deadline = min(self._deadline, self._loop.time() + seconds)

    async def again(self, seq: int = 0) -> bool:
        """Waits until it is worth looking for the message `seq`, or for any change. False once time is up."""
        left = self._deadline - self._loop.time()
        if left <= 0:
            return False
        if self._heard < seq:
            self._wanted = seq
            self._woken.clear()
            alarm = self._loop.call_later(min(left, self._patience), self._woken.set)
            self._patience = min(2 * self._patience, _PATIENCE_SECONDS[1])
            try:
                await self._woken.wait()
            finally:
                alarm.cancel()
        self._heard = -1
        return True


class CommitListener:
    def __init__(self, database: Database) -> None:
        self.count = 0
        """Goes up with each piece of news. A read begun at some count has seen all the news up to it."""
        self._database = database
        self._listener: Listener | None = None
        self._by_channel: dict[str, set[Watcher]] = defaultdict(set)
        self._by_prefix: dict[Watcher, str] = {}

    async def open(self) -> Listener:
        await self._database.open()
        if self._listener is None:
            self._listener = self._database.listen(NEWS, self._on_message, self._on_subscribed)
        return self._listener

    async def subscribed(self) -> None:
        """Returns once every partition is being heard."""
        listener = await self.open()
        waiter = Waiter(_SUBSCRIBE_SECONDS)
        with self.watch_prefix("", waiter.hear):
            while len(listener.live) < len(self._database.places):
                if not await waiter.again():
                    raise UnavailableError("part of Redis is unavailable; try again")

    async def close(self) -> None:
        if self._listener:
            await self._listener.close()
            self._listener = None

    @contextmanager
    def watch(self, channel: str, watcher: Watcher) -> Iterator[None]:
        self._by_channel[channel].add(watcher)
        try:
            yield
        finally:
            self._by_channel[channel].remove(watcher)
            if not self._by_channel[channel]:
                del self._by_channel[channel]

    @contextmanager
    def watch_prefix(self, prefix: str, watcher: Watcher) -> Iterator[None]:
        self._by_prefix[watcher] = prefix
        try:
            yield
        finally:
            del self._by_prefix[watcher]

    def _on_message(self, _: Place, message: bytes) -> None:
        self.count += 1
        for line in message.split(END):
            name, rest = line.split(FIELD, 1)
            channel = name.decode()
            wide = (watcher for watcher, prefix in self._by_prefix.items() if channel.startswith(prefix))
            if watchers := [*self._by_channel.get(channel, ()), *wide]:
                commit = Commit.decode(channel, rest)
                for watcher in watchers:
                    watcher(commit)

    def _on_subscribed(self, place: Place) -> None:
        self.count += 1
        for channel, watchers in self._by_channel.items():
            if self._database.place(channel) == place:
                for watcher in watchers:
                    watcher(None)
        for watcher in self._by_prefix:
            watcher(None)
