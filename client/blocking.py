"""The blocking client."""

import time
from collections.abc import Generator, Iterator
from typing import Any, Self, TypeVar

import httpx
from websockets.sync.client import connect

from ..schema import Event
from .address import Address
from .calls import ApiRequest, Pages
from .errors import Unreachable
from .feed import BREAKS, Subscription
from .retries import PATIENCE, Retries
from .routes import Routes

T = TypeVar("T")


class Client(Routes):
    """`url` and `api_key` default to `UNBRAID_URL` (else the local service) and `UNBRAID_API_KEY`."""

    def __init__(
        self, url: str | None = None, *, api_key: str | None = None, timeout: float = 60, retries: int = 5
    ) -> None:
        self._address, self._retries = Address(url, api_key), retries
        self._http = httpx.Client(base_url=self._address.url, headers=self._address.headers, timeout=timeout)

    def feed(
        self, channel: str, *, after: str | None = None, thread: str | None = None, questions: bool = False
    ) -> Generator[Event]:
        """A channel's events, `hello` first. It reconnects and resumes. `after="0"` starts at the beginning."""
        query = {"after": after, "thread": thread, "questions": questions or None}
        return self._follow(Subscription(self._address, self._retries, channel, **query))

    def feed_all(self, prefix: str = "", *, questions: bool = False) -> Generator[Event]:
        """The live events of all channels whose names start so. It reconnects, and then says `gap`."""
        query = {"prefix": prefix or None, "questions": questions or None}
        return self._follow(Subscription(self._address, self._retries, None, **query))

    def close(self) -> None:
        self._http.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _send(self, call: ApiRequest[T]) -> T:
        def attempt() -> T:
            try:
                return call.result(self._http.send(call.request(self._http)), retries.failures > 0)
            except httpx.RequestError as error:
                raise Unreachable(self._address.shown, error) from error

        retries = Retries(self._retries, patience=PATIENCE)
        return retries.call(attempt)

    def _walk(self, pages: Pages[T]) -> Iterator[T]:
        call: ApiRequest[Any] | None = pages.call
        while call:
            page = self._send(call)
            yield from pages.items(page)
            call = pages.after(page)

    def _follow(self, subscription: Subscription) -> Generator[Event]:
        while True:
            try:
                with connect(**subscription.connection()) as socket:
                    while True:
                        if event := subscription.read(socket.recv()):
                            yield event
            except BREAKS as error:
                time.sleep(subscription.pause(error))
