"""Follows a running service, and decides when each channel is reviewed."""

import threading
import time
from collections.abc import Callable
from contextlib import closing, suppress
from dataclasses import dataclass, field
from itertools import takewhile
from math import inf
from multiprocessing.pool import ThreadPool
from pathlib import Path
from queue import Empty, SimpleQueue

import prometheus_client as prometheus

from ..client import Client
from ..client.retries import Retries, backoff, may_pass
from ..schema import Event, TimeError, UnbraidError, parse_span
from ..schema.text import count
from .bookmarks import Bookmark, Bookmarks
from .llm.budget import DailyBudgetError, today
from .llm.reviewer import LlmReviewer
from .reviewer import BudgetError, Reviewer, ReviewError, Say, WeakModelError, WindowError
from .served import Visit

_TICK_SECONDS, _REPORT_SECONDS = 0.1, 1
_FIRST_RETRY, _LONGEST_RETRY, _LONGEST_DEBT = 2, 300, 6 * 3600
_SILENCES = 10
"""In a channel that never falls silent, a message waits at most this many times `quiet_after`."""


def parse_silence(span: str) -> float:
    try:
        return parse_span(span).total_seconds()
    except TimeError as error:
        raise UnbraidError(f"--quiet-after: {error}") from None


@dataclass(slots=True)
class _Channel:
    """One that has messages to be judged. Times are monotonic."""

    since: float = field(default_factory=time.monotonic)
    """When the oldest of them was heard."""
    heard_at: float = 0
    unseen: float = 0
    failures: int = 0
    retry_at: float = 0
    visit: Visit | None = None


@dataclass(slots=True)
class _Debt:
    """A window that the model could not do. The bookmark stays before it, and later windows go on from `place`."""

    since: float
    place: Bookmark | None = None
    failures: int = 0
    retry_at: float = 0


class _Metrics:
    def __init__(self, path: Path | None) -> None:
        self._path, self._registry, self._written_at = path, prometheus.CollectorRegistry(), -inf

        def gauge(name: str, meaning: str) -> prometheus.Gauge:
            return prometheus.Gauge(f"unbraid_review_{name}", meaning, registry=self._registry)

        def counter(name: str, meaning: str) -> prometheus.Counter:
            return prometheus.Counter(f"unbraid_review_{name}", meaning, registry=self._registry)

        self.lag = gauge("lag_seconds", "How long the oldest message that is not settled has waited.")
        self.paused = gauge("paused", "The day's budget is spent, or the model has not passed its check.")
        self.messages = counter("messages", "Messages settled.")
        self.tokens = counter("tokens", "Tokens spent.")
        self.failures = counter("failures", "Tries that failed.")
        gauge("report_timestamp_seconds", "When these figures were written.").set_function(time.time)

    def write(self, at_once: bool = False) -> None:
        if self._path and (at_once or time.monotonic() > self._written_at + _REPORT_SECONDS):
            self._written_at = time.monotonic()
            prometheus.write_to_textfile(str(self._path), self._registry)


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
        on_move: Say = lambda _: None,
    ) -> None:
        self._client, self._reviewer, self._state, self._on_move = client, reviewer, state, on_move
        self._prefix, self._quiet_after, self._backlog = prefix, quiet_after, backlog
        self._news: SimpleQueue[Event | Visit | BaseException] = SimpleQueue()
        self._channels: dict[str, _Channel] = {}
        self._debts: dict[str, _Debt] = {}
        self._stopping, self._metrics = threading.Event(), _Metrics(metrics)
        self._enough = reviewer.lookahead + reviewer.step * reviewer.costs_tokens
        self._budget, self._counted, self._spent_on = None, 0, ""
        if isinstance(reviewer, LlmReviewer):
            # The bookmarks let it resume, so nothing of a service's chat is kept outside the service.
            self._budget, reviewer.cached = reviewer.endpoint.budget, False

    def run(self, on_start: Callable[[], None] = lambda: None) -> None:
        """Until `stop`, or until the service refuses it, the model fails its check or the run's budget is spent."""
        with closing(Bookmarks(self._state)) as self._bookmarks, ThreadPool(self._reviewer.parallel) as pool:
            try:
                self._begin()
                on_start()
                self._prepare()
                threading.Thread(target=self._listen, daemon=True).start()
                while not self._stopping.is_set():
                    for visit in self._due():
                        pool.apply_async(visit.run, callback=self._news.put, error_callback=self._news.put)
                    self._take_news()
                    self._report()
            finally:
                self.stop()
                self._count_tokens()
                self._metrics.write(at_once=True)

    def run_once(self) -> None:
        """Judges all that has not been judged, without waiting for more."""
        with closing(Bookmarks(self._state)) as self._bookmarks:
            try:
                self._begin()
                self._reviewer.prepare()
                pending = self._names()
                while pending:
                    visit = self._visit(pending[0], quiet=True).run()
                    self._keep_place(visit)
                    if visit.error:
                        raise visit.error
                    pending = pending if visit.more else pending[1:]
            finally:
                self._count_tokens()

    def stop(self) -> None:
        self._stopping.set()

    def _names(self) -> list[str]:
        return [channel.name for channel in self._client.iter_channels(prefix=self._prefix or None)]

    def _begin(self) -> None:
        """A first start leaves old history alone. A channel that appears later is reviewed from its beginning."""
        self._reviewer.announce()
        names = self._names()
        if not self._bookmarks.started:
            latest = {name: self._client.messages(name, order="desc", limit=1).messages for name in names}
            skipped = {name: max(page[0].seq - self._backlog, 0) for name, page in latest.items() if page}
            self._bookmarks.start({name: Bookmark(seq, seq) for name, seq in skipped.items()})
        if self._budget:
            self._budget.by_day.update(self._bookmarks.tokens())
        self._reviewer.say(f"Reviewing {count(len(names), 'channel')}, and any new ones.")

    def _prepare(self) -> None:
        failures, began = 0, time.monotonic()
        self._metrics.paused.set(1)
        while not self._stopping.is_set():
            self._metrics.write(at_once=True)
            try:
                self._reviewer.prepare()
                return
            except ReviewError as error:
                pause = self._after_failure("", error, failures)
            self._count_tokens()
            self._metrics.lag.set(time.monotonic() - began)
            self._stopping.wait(pause)
            failures += 1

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
        channel = self._channels.setdefault(name, _Channel())
        channel.heard_at = time.monotonic()
        channel.unseen += 1 if event.type == "message" else inf
        if event.reason == "channel_deleted":
            self._bookmarks.put({name: Bookmark()})
            self._debts.pop(name, None)

    def _due(self) -> list[Visit]:
        now, visits = time.monotonic(), list[Visit]()
        for name, debt in self._debts.items():
            if debt.place and now >= debt.retry_at:
                channel = self._channels.setdefault(name, _Channel())
                # A long backlog gets its turn first, or the same window would be tried for ever.
                if not channel.visit and channel.unseen < inf:
                    debt.place, channel.unseen = None, inf
        free = self._reviewer.parallel - sum(bool(channel.visit) for channel in self._channels.values())
        for name, channel in self._channels.items() if self._spent_on != today() else ():
            quiet = now >= min(channel.heard_at + self._quiet_after, channel.since + _SILENCES * self._quiet_after)
            ready = not channel.visit and now >= channel.retry_at and (quiet or channel.unseen >= self._enough)
            if ready and len(visits) < free:
                channel.visit, channel.unseen = self._visit(name, quiet), 0
                visits.append(channel.visit)
        return visits

    def _visit(self, name: str, quiet: bool) -> Visit:
        place = ((debt := self._debts.get(name)) and debt.place) or self._bookmarks.get(name)
        return Visit(self._client, self._reviewer, name, place, quiet, self._on_move)

    def _finish(self, visit: Visit) -> None:
        """The channel goes to the back of the line, if it has more to judge."""
        now, name = time.monotonic(), visit.channel
        channel = self._channels.pop(name)
        self._keep_place(visit)
        self._metrics.messages.inc(visit.judged)
        channel.visit = None
        if visit.error is None:
            channel.failures = 0
            if (debt := self._debts.get(name)) and not debt.place and (visit.judged or not visit.more):
                del self._debts[name]
        elif isinstance(visit.error, WindowError) and visit.past_error:
            debt = self._debts.setdefault(name, _Debt(channel.since))
            if debt.place is None:
                debt.retry_at = now + self._after_failure(name, visit.error, debt.failures, _LONGEST_DEBT)
                debt.failures += 1
            else:
                self._metrics.failures.inc()
            debt.place, channel.retry_at = (
                visit.past_error,
                now + backoff(channel.failures, _FIRST_RETRY, _LONGEST_RETRY),
            )
            channel.failures += 1
        else:
            channel.retry_at = now + self._after_failure(name, visit.error, channel.failures)
            channel.failures, visit.more = channel.failures + 1, True
        if visit.more:
            channel.unseen = inf
        elif channel.unseen or not visit.quiet:
            channel.since = now
        else:
            return
        self._channels[name] = channel

    def _keep_place(self, visit: Visit) -> None:
        self._count_tokens()
        if (debt := self._debts.get(visit.channel)) and debt.place and visit.place != Bookmark():
            debt.place = visit.place
        elif visit.place != self._bookmarks.get(visit.channel) or debt:
            self._bookmarks.put({visit.channel: visit.place})
            if debt:
                debt.place = None

    def _after_failure(self, channel: str, error: Exception, failures: int, longest: float = _LONGEST_RETRY) -> float:
        """Seconds until the next try. Raises the error if there is to be none."""
        if isinstance(error, DailyBudgetError):
            if self._spent_on != today():
                self._reviewer.say(f"warning: {error}; it pauses until midnight UTC, and then catches up")
            self._spent_on = today()
            return _FIRST_RETRY
        self._metrics.failures.inc()
        if isinstance(error, BudgetError | WeakModelError) or not (isinstance(error, ReviewError) or may_pass(error)):
            raise error
        pause = backoff(failures, _FIRST_RETRY, longest)
        self._reviewer.say(f"warning: {channel and channel + ': '}{error}; trying again in {pause:.0f} seconds")
        return pause

    def _count_tokens(self) -> None:
        if self._budget and (spent := self._budget.spent) > self._counted:
            self._metrics.tokens.inc(spent - self._counted)
            self._bookmarks.put_tokens(self._budget.by_day)
            self._counted = spent

    def _report(self) -> None:
        now = time.monotonic()
        waiting = [each.since for each in self._channels.values()] + [each.since for each in self._debts.values()]
        self._metrics.lag.set(now - min(waiting, default=now))
        self._metrics.paused.set(self._spent_on == today())
        self._metrics.write()
