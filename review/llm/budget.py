"""The tokens that were spent, and those that may be."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from math import inf
from threading import Condition

from ..reviewer import BudgetError


class DailyBudgetError(BudgetError):
    """Tomorrow it will fit."""


def today() -> str:
    return datetime.now(UTC).date().isoformat()


class Budget:
    def __init__(self, total: int | None, daily: int | None) -> None:
        self.total, self.daily = (inf if limit is None else limit for limit in (total, daily))
        self.spent = 0
        self.by_day: Counter[str] = Counter()
        self._held = 0
        self._changed = Condition()

    @contextmanager
    def hold(self, least: int, most: int) -> Iterator[int]:
        """Sets tokens aside for a request. If fewer than `most` are free, it waits to see what the others spend."""
        with self._changed:
            self._changed.wait_for(lambda: not self._held or self._left() - self._held >= most)
            if self._left() < least:
                raise self.exhausted()
            granted = int(min(most, self._left()))
            self._held += granted
        try:
            yield granted
        finally:
            with self._changed:
                self._held -= granted
                self._changed.notify_all()

    def spend(self, tokens: int) -> None:
        with self._changed:
            self.spent += tokens
            self.by_day[today()] += tokens

    def exhausted(self) -> BudgetError:
        if self.total - self.spent <= self._left():
            return BudgetError(f"the budget of {self.total:,} tokens is spent; run it again to go on from here")
        return DailyBudgetError(f"today's budget of {self.daily:,} tokens is spent")

    def _left(self) -> float:
        return min(self.total - self.spent, self.daily - self.by_day[today()])
