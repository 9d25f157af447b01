"""A reviewer that follows a running service, and moves messages through its correction route."""

import sqlite3
import threading
import time
from contextlib import closing, suppress
from dataclasses import dataclass
from itertools import islice, takewhile
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import NamedTuple

from ..client import Client, ServiceError, Unreachable
from ..client.retries import may_pass
from ..schema import Event, StoredMessage, UnbraidError
from .endpoint import BudgetError
from .reviewer import Reviewer, ReviewError, ReviewWindow

_TICK_SECONDS = 0.2
_FIRST_RETRY, _LONGEST_RETRY = 2, 300
_OVERTAKEN = ("unknown_parent", "invalid_parent", "message_not_found", "channel_not_found")


class _Bookmark(NamedTuple):
    settled: int = 0
    """The last seq that was judged with all the later messages that the reviewer wants."""
    seen: int = 0
    """The last seq that was judged at all. Those after `settled` are judged again as more is said."""
    witness: str = ""
    """What `seen` was. If it is something else now, the channel was deleted and has begun again."""


class Bookmarks:
    """How far each channel has been reviewed."""

    def __init__(self, path: Path) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            self._database = sqlite3.connect(path, timeout=0, isolation_level="EXCLUSIVE")
            self._database.executescript(
                "PRAGMA locking_mode = EXCLUSIVE; BEGIN EXCLUSIVE;"
                "CREATE TABLE IF NOT EXISTS bookmarks (channel TEXT PRIMARY KEY, settled, seen, witness); COMMIT"
            )
        except sqlite3.Error as error:
            busy = error.sqlite_errorcode == sqlite3.SQLITE_BUSY
            cause = "another `unbraid review` is using it; stop that one" if busy else f"{error}; delete it"
            raise UnbraidError(f"{path}: {cause}, or name another file with --state") from None

    @property
    def started(self) -> bool:
        return self.get("") != _Bookmark()

    def start(self, places: dict[str, _Bookmark]) -> None:
        """No channel has an empty name, so that row records the first start."""
        self.put(places | {"": _Bookmark(witness="started")})

    def get(self, channel: str) -> _Bookmark:
        query = "SELECT settled, seen, witness FROM bookmarks WHERE channel = ?"
        return _Bookmark(*self._database.execute(query, [channel]).fetchone() or ())

    def put(self, places: dict[str, _Bookmark]) -> None:
        with self._database:
            rows = [(channel, *place) for channel, place in places.items()]
            self._database.executemany("REPLACE INTO bookmarks VALUES (?, ?, ?, ?)", rows)

    def close(self) -> None:
        self._database.close()


@dataclass(slots=True)
class _Activity:
    heard_at: float
    unseen: int
    failures: int = 0
    retry_at: float = 0


class LiveReview:
    """It judges a message once enough has been said after it, or after `quiet_after` seconds of silence."""

    def __init__(
        self,
        client: Client,
        reviewer: Reviewer,
        state: Path,
        *,
        prefix: str = "",
        quiet_after: float = 30,
        backlog: int = 500,
    ) -> None:
        self._client, self._reviewer, self._state = client, reviewer, state
        self._prefix, self._quiet_after, self._backlog = prefix, quiet_after, backlog
        self._events: SimpleQueue[Event | Exception] = SimpleQueue()
        self._active: dict[str, _Activity] = {}
        self._stopping = threading.Event()

    def run(self) -> None:
        """Until `stop`, or until the service refuses it or the budget is spent."""
        with closing(Bookmarks(self._state)) as self._bookmarks:
            self._begin()
            threading.Thread(target=self._listen, daemon=True).start()
            try:
                while not self._stopping.wait(_TICK_SECONDS):
                    self._take_events()
                    while not self._stopping.is_set() and (channel := self._next_due()):
                        self._visit(channel)
                        self._take_events()
            finally:
                self.stop()

    def run_once(self) -> None:
        """Judges all that has not been judged, without waiting for more."""
        with closing(Bookmarks(self._state)) as self._bookmarks:
            self._begin()
            for channel in self._channels():
                while self._review_next(channel, quiet=True):
                    pass

    def stop(self) -> None:
        self._stopping.set()

    def _channels(self) -> list[str]:
        return [channel.name for channel in self._client.iter_channels(prefix=self._prefix or None)]

    def _begin(self) -> None:
        """A first start leaves old history alone. A channel that appears later is reviewed from its beginning."""
        channels = self._channels()
        if not self._bookmarks.started:
            latest = {name: self._client.messages(name, order="desc", limit=1).messages for name in channels}
            skipped = {name: max(page[0].seq - self._backlog, 0) for name, page in latest.items() if page}
            self._bookmarks.start({name: _Bookmark(seq, seq) for name, seq in skipped.items()})
        self._reviewer.say(f"Reviewing {len(channels):,} channel{'s' * (len(channels) != 1)}, and any new ones.")

    def _listen(self) -> None:
        try:
            with closing(self._client.feed_all(self._prefix)) as feed:
                for event in takewhile(lambda _: not self._stopping.is_set(), feed):
                    if event.type in ("hello", "gap", "message"):
                        self._events.put(Event(type=event.type, channel=event.channel, reason=event.reason))
        except Exception as error:
            self._events.put(error)

    def _take_events(self) -> None:
        with suppress(Empty):
            while isinstance(event := self._events.get_nowait(), Event):
                self._note(event)
            raise event

    def _note(self, event: Event) -> None:
        if event.channel and event.reason in ("channel_deleted", "reordered"):
            self._bookmarks.put({event.channel: _Bookmark()})
        try:
            channels = [event.channel] if event.channel else self._channels()
        except (ServiceError, Unreachable) as error:
            if not may_pass(error):
                raise
            time.sleep(_FIRST_RETRY)
            self._events.put(event)
            return
        for channel in channels:
            activity = self._active.setdefault(channel, _Activity(0, 0))
            activity.heard_at = time.monotonic()
            activity.unseen += 1 if event.type == "message" else self._reviewer.lookahead

    def _next_due(self) -> str | None:
        now = time.monotonic()
        for channel, activity in self._active.items():
            if now >= activity.retry_at and (activity.unseen >= self._reviewer.lookahead or self._is_quiet(activity)):
                return channel
        return None

    def _is_quiet(self, activity: _Activity) -> bool:
        return time.monotonic() >= activity.heard_at + self._quiet_after

    def _visit(self, channel: str) -> None:
        """One window, and then the channel goes to the back of the line."""
        activity = self._active.pop(channel)
        quiet = self._is_quiet(activity)
        try:
            more = self._review_next(channel, quiet)
        except (ReviewError, ServiceError, Unreachable) as error:
            if isinstance(error, BudgetError) or not (isinstance(error, ReviewError) or may_pass(error)):
                raise
            pause = min(_FIRST_RETRY << activity.failures, _LONGEST_RETRY)
            activity.failures, activity.retry_at = activity.failures + 1, time.monotonic() + pause
            self._reviewer.say(f"warning: {channel}: {error}; trying again in {pause} seconds")
            self._reviewer.forget_failures()
            self._active[channel] = activity
            return
        if more or not quiet:
            self._active[channel] = _Activity(activity.heard_at, self._reviewer.lookahead if more else 0)

    def _review_next(self, channel: str, quiet: bool) -> bool:
        """Judges the next window, and says whether another may be ready."""
        reviewer, place = self._reviewer, self._bookmarks.get(channel)
        wanted = reviewer.lookback + reviewer.step + reviewer.lookahead
        messages = self._read(channel, max(place.settled - reviewer.lookback, 0), wanted)
        if _began_again(place, messages):
            self._bookmarks.put({channel: _Bookmark()})
            return True
        start = sum(message.seq <= place.settled for message in messages)
        settled = max(min(start + reviewer.step, len(messages) - reviewer.lookahead), start)
        more = settled == start + reviewer.step
        unseen = bool(messages) and messages[-1].seq > place.seen
        stop = len(messages) if quiet and unseen and not more else settled
        if stop == start:
            return False
        self._move(ReviewWindow(messages[: stop + reviewer.lookahead], start, stop))
        if (last := messages[stop - 1]).seq > place.seen:
            place = place._replace(seen=last.seq, witness=_witness(last))
        self._bookmarks.put({channel: place._replace(settled=messages[settled - 1].seq) if settled > start else place})
        return more

    def _read(self, channel: str, after: int, count: int) -> list[StoredMessage]:
        try:
            messages = self._client.iter_messages(channel, after=str(after))
            return list(takewhile(lambda message: message.status == "assigned", islice(messages, count)))
        except ServiceError as error:
            if error.code != "channel_not_found":
                raise
            return []

    def _move(self, window: ReviewWindow) -> None:
        try:
            proposals = self._reviewer.proposals(window)
        except ReviewError as error:
            if not error.lasting:
                raise
            self._reviewer.say(f"warning: {len(window.open_links()):,} links stay as they were: {error}")
            return
        for message, (parent_id, _) in proposals:
            if parent_id == message.parent_id:
                continue
            try:
                self._client.set_parent(message.channel, message.id, parent_id, source="review")
            except ServiceError as error:
                # A person, another reviewer or retention has got there first.
                if error.status != 409 and error.code not in _OVERTAKEN:
                    raise
            else:
                change = "starts a thread" if parent_id is None else f"follows {parent_id}"
                self._reviewer.say(f"{message.channel}: message {message.id} now {change}")


def _witness(message: StoredMessage) -> str:
    return f"{message.timestamp.timestamp()} {message.id}"


def _began_again(place: _Bookmark, messages: list[StoredMessage]) -> bool:
    if not messages or messages[-1].seq < place.seen:
        return place.seen > 0
    return any(message.seq == place.seen and place.witness not in ("", _witness(message)) for message in messages)
