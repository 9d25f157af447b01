"""Follows a running service, and decides when each channel is reviewed."""

import threading
from collections.abc import Callable
from contextlib import closing, suppress
from dataclasses import dataclass, field
from itertools import takewhile
from math import inf
from multiprocessing.pool import ThreadPool
from pathlib import Path
from queue import Empty, SimpleQueue
from time import monotonic, time
from typing import Any

from prometheus_client import CollectorRegistry, Counter, Gauge, write_to_textfile

from ..client import Client
from ..client.retries import Retries, backoff, may_pass
from ..schema import Event, TimeError, UnbraidError, parse_span
from ..schema.text import count
from .bookmarks import Bookmark, Bookmarks
from .llm.budget import Budget, DailyBudgetError, today
from .llm.reviewer import LlmReviewer
from .reviewer import BudgetError, Reviewer, ReviewError, Say, WeakModelError, WindowError
from .served import Visit

_TICK_SECONDS, _REPORT_SECONDS = 0.1, 1
_FIRST_RETRY, _LONGEST_RETRY, _LONGEST_REWIND = 2, 300, 6 * 3600
_SILENCES = 10
"""In a channel that never falls silent, a message waits at most this many times `quiet_after`."""


def parse_silence(span: str) -> float:
    try:
        return parse_span(span).total_seconds()
    except TimeError as error:
        raise UnbraidError(f"--quiet-after: {error}") from None


@dataclass(slots=True)
class _Channel:
    """One that has messages to be judged. Times are monotonic.

    After a window that the model could not do, `place` goes on while the stored bookmark stays, until `rewind_at`.
    """

    place: Bookmark
    unseen: float = 0
    """How many messages wait, or `inf` for a backlog."""
    since: float = field(default_factory=monotonic)
    """When the oldest of them was heard."""
    heard_at: float = field(default_factory=monotonic)
    visit: Visit | None = None
    failures: int = 0
    retry_at: float = 0
    owed_since: float = inf
    rewinds: int = 0
    rewind_at: float = inf


class _Metrics(CollectorRegistry):
    def __init__(self) -> None:
        super().__init__()
        own: dict[str, Any] = {"namespace": "unbraid_review", "registry": self}
        self.lag = Gauge("lag_seconds", "How long the oldest message that is not settled has waited.", **own)
        self.paused = Gauge("paused", "The day's budget is spent, or the model has not passed its check.", **own)
        self.messages = Counter("messages", "Messages settled.", **own)
        self.tokens = Counter("tokens", "Tokens spent.", **own)
        self.failures = Counter("failures", "Tries that failed.", **own)
        Gauge("report_timestamp_seconds", "When these figures were written.", **own).set_function(time)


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
        metrics: Path | None = None,
        once: bool = False,
        on_move: Say = lambda _: None,
    ) -> None:
        self._client, self._reviewer, self._state, self._on_move = client, reviewer, state, on_move
        self._prefix, self._quiet_after, self._backlog, self._once = prefix, 0 if once else quiet_after, backlog, once
        self._news: SimpleQueue[Event | Visit | BaseException] = SimpleQueue()
        self._channels: dict[str, _Channel] = {}
        self._stopping = threading.Event()
        self._metrics, self._metrics_path, self._reported_at = _Metrics(), metrics, -inf
        self._budget, self._counted, self._spent_on = Budget(None, None), 0, ""
        self._enough = reviewer.lookahead
        if isinstance(reviewer, LlmReviewer):
            # The bookmarks let it resume, so nothing of a service's chat is kept outside the service.
            self._budget, reviewer.cached = reviewer.endpoint.budget, False
            self._enough += reviewer.step

    def run(self, on_start: Callable[[], None] = lambda: None) -> None:
        """Until `stop`, or until the service refuses it, the model fails its check or the run's budget is spent."""
        with closing(Bookmarks(self._state)) as self._bookmarks, ThreadPool(self._reviewer.parallel) as pool:
            try:
                self._begin()
                on_start()
                self._check()
                if not self._once:
                    threading.Thread(target=self._listen, daemon=True).start()
                while not self._stopping.is_set() and (self._channels or not self._once):
                    for visit in self._due():
                        pool.apply_async(visit.run, callback=self._news.put, error_callback=self._news.put)
                    self._take_news()
                    if monotonic() > self._reported_at + _REPORT_SECONDS:
                        self._report()
            finally:
                self.stop()
                self._report()

    def stop(self) -> None:
        self._stopping.set()

    def _names(self) -> list[str]:
        return [channel.name for channel in self._client.iter_channels(prefix=self._prefix or None)]

    def _begin(self) -> None:
        """A first start leaves old history alone. A channel that appears later is reviewed from its beginning."""
        self._reviewer.announce()
        self._budget.by_day.update(self._bookmarks.tokens())
        names = self._names()
        if not self._bookmarks.started:
            latest = {name: self._client.messages(name, order="desc", limit=1).messages for name in names}
            skipped = {name: max(page[0].seq - self._backlog, 0) for name, page in latest.items() if page}
            self._bookmarks.start({name: Bookmark(seq, seq) for name, seq in skipped.items()})
        self._channels = {name: _Channel(self._bookmarks.get(name), unseen=inf) for name in names}
        self._reviewer.say(f"Reviewing {count(len(names), 'channel')}{'' if self._once else ', and any new ones'}.")

    def _check(self) -> None:
        failures, pause = 0, 0.0
        while not self._reviewer.checked and not self._stopping.wait(pause):
            self._report()
            try:
                self._reviewer.check()
            except ReviewError as error:
                failures, pause = failures + 1, self._after_failure("", error, failures)

    def _listen(self) -> None:
        try:
            with closing(self._client.feed_all(self._prefix)) as feed:
                for event in takewhile(lambda _: not self._stopping.is_set(), feed):
                    if event.type in ("hello", "gap", "message"):
                        for name in [event.channel] if event.channel else Retries().call(self._names):
                            self._news.put(Event(type=event.type, channel=name, reason=event.reason))
        except Exception as error:
            self._news.put(error)

    def _take_news(self) -> None:
        with suppress(Empty):
            news = self._news.get(timeout=_TICK_SECONDS)
            while not isinstance(news, BaseException):
                self._hear(news) if isinstance(news, Event) else self._finish(news)
                news = self._news.get_nowait()
            raise news

    def _hear(self, event: Event) -> None:
        name = str(event.channel)
        if event.reason == "channel_deleted":
            self._bookmarks.put({name: Bookmark()})
            self._channels.pop(name, None)
        channel = self._channels.get(name) or self._channels.setdefault(name, _Channel(self._bookmarks.get(name)))
        channel.heard_at = monotonic()
        if not (channel.unseen or channel.visit):
            channel.since = channel.heard_at
        channel.unseen += 1 if event.type == "message" else inf

    def _due(self) -> list[Visit]:
        now, visits = monotonic(), list[Visit]()
        free = self._reviewer.parallel - sum(bool(channel.visit) for channel in self._channels.values())
        for name, channel in self._channels.items() if self._spent_on != today() else ():
            if len(visits) >= free:
                break
            if channel.visit or now < channel.retry_at:
                continue
            # A backlog has its turn first, or the same window would be tried for ever.
            if now >= channel.rewind_at and channel.unseen < inf:
                channel.place, channel.unseen, channel.rewind_at = self._bookmarks.get(name), inf, inf
            quiet = now >= min(channel.heard_at + self._quiet_after, channel.since + _SILENCES * self._quiet_after)
            if channel.unseen >= (1 if quiet else self._enough):
                channel.visit = Visit(self._client, self._reviewer, name, channel.place, quiet, self._on_move)
                channel.unseen = 0
                visits.append(channel.visit)
        return visits

    def _finish(self, visit: Visit) -> None:
        name, now, error = visit.channel, monotonic(), visit.error
        self._metrics.messages.inc(visit.judged)
        if not (channel := self._channels.get(name)) or channel.visit is not visit:
            return  # it was deleted meanwhile
        if visit.place != channel.place and (channel.rewind_at == inf or visit.place == Bookmark()):
            self._bookmarks.put({name: visit.place})
            channel.rewind_at = inf
        channel.place, channel.visit = visit.place, None
        if isinstance(error, WindowError):
            channel.place, channel.owed_since = visit.past_window, min(channel.owed_since, channel.since)
            if channel.rewind_at == inf:
                channel.rewind_at = now + backoff(channel.rewinds, _FIRST_RETRY, _LONGEST_REWIND)
                channel.rewinds += 1
        if error:
            channel.retry_at = now + self._after_failure(f"{name}: ", error, channel.failures)
        channel.failures = channel.failures + 1 if error and not visit.judged else 0
        if visit.more or error:
            channel.unseen = inf
        else:
            channel.since, channel.unseen = now, max(channel.unseen, 0 if visit.quiet else 1)
            if channel.rewind_at == inf:
                channel.owed_since, channel.rewinds = inf, 0
        del self._channels[name]
        if channel.unseen or channel.rewind_at < inf:
            self._channels[name] = channel  # at the back of the line

    def _after_failure(self, place: str, error: Exception, failures: int) -> float:
        """Seconds until the next try. Raises the error if there is to be none."""
        if isinstance(error, DailyBudgetError) and not self._once:
            if self._spent_on != today():
                self._reviewer.say(f"warning: {error}; it pauses until midnight UTC, and then catches up")
            self._spent_on = today()
            return _FIRST_RETRY
        self._metrics.failures.inc()
        passing = isinstance(error, ReviewError) or may_pass(error)
        if self._once or isinstance(error, BudgetError | WeakModelError) or not passing:
            raise error
        self._reviewer.say(f"warning: {place}{error}; it will be tried again")
        return backoff(failures, _FIRST_RETRY, _LONGEST_RETRY)

    def _report(self) -> None:
        now = self._reported_at = monotonic()
        if (spent := self._budget.spent) > self._counted:
            self._metrics.tokens.inc(spent - self._counted)
            self._bookmarks.put_tokens(self._budget.by_day)
            self._counted = spent
        waiting = (min(each.since, each.owed_since) for each in self._channels.values())
        self._metrics.lag.set(now - min(waiting, default=now))
        self._metrics.paused.set(self._spent_on == today() or not self._reviewer.checked)
        if self._metrics_path:
            write_to_textfile(str(self._metrics_path), self._metrics)
