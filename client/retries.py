"""When to try again: the project's one back-off scheme."""

from collections.abc import Awaitable, Callable
from math import inf
from time import sleep
from typing import Any, TypeVar

import tenacity

from .errors import ServiceError, Unreachable

T = TypeVar("T")
PASSING = (429, 502, 503, 504)
PATIENCE = 300.0
"""The most seconds that a client's request spends waiting between tries."""


def backoff(failures: int, first: float = 0.25, longest: float = 10.0) -> float:
    """Seconds to wait: they double with each earlier failure, and are jittered so that clients spread out."""
    state = tenacity.RetryCallState(tenacity.Retrying(), None, (), {})
    state.attempt_number += failures
    return tenacity.wait_exponential(first, max=longest)(state) * tenacity.wait_random(0.75, 1)(state)


def may_pass(error: BaseException) -> bool:
    return isinstance(error, Unreachable) or (isinstance(error, ServiceError) and error.status in PASSING)


class Retries:
    """The tries of one request, which end with its last error.

    An error's `retry_after` is obeyed. A `status` of 429 is a server pacing its client: it uses up time but no tries.
    """

    def __init__(
        self,
        allowed: float = inf,
        *,
        passing: Callable[[BaseException], bool] = may_pass,
        patience: float = inf,
        on_retry: Callable[[BaseException], object] = lambda _: None,
    ) -> None:
        """`patience` is the most seconds spent waiting between tries."""
        self.allowed, self.passing, self.patience, self.on_retry = allowed, passing, patience, on_retry
        self.failures, self.pauses, self.waited = 0, 0, 0.0

    def call(self, request: Callable[[], T]) -> T:
        return tenacity.Retrying(sleep=sleep, **self._policy())(request)

    async def acall(self, request: Callable[[], Awaitable[T]]) -> T:
        async def attempt() -> T:  # tenacity awaits only what is declared async, which a lambda is not
            return await request()

        return await tenacity.AsyncRetrying(**self._policy())(attempt)

    def pause(self, error: BaseException) -> float:
        """Seconds to wait before the next try. Raises the error if there is to be none."""
        seconds = max(backoff(self.pauses), getattr(error, "retry_after", None) or 0)
        if not self.passing(error) or self.failures >= self.allowed or self.waited + seconds > self.patience:
            raise error
        self.failures += getattr(error, "status", None) != 429
        self.pauses += 1
        self.waited += seconds
        self.on_retry(error)
        return seconds

    def _policy(self) -> dict[str, Any]:
        return {"wait": lambda state: self.pause(state.outcome.exception())}
