"""The asyncio client."""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterator
from typing import Any, Self, TypeVar

import httpx
from websockets.asyncio.client import connect

from ..schema import Event
from .address import Address
from .calls import ApiRequest, Pages
from .errors import Unreachable
from .feed import BREAKS, Subscription
from .retries import PATIENCE, Retries
from .routes import Routes

T = TypeVar("T")


class AsyncClient(Routes):
    """`Client` for asyncio: the same methods, awaited."""

    def __init__(
        self, url: str | None = None, *, api_key: str | None = None, timeout: float = 60, retries: int = 5
    ) -> None:
        self._address, self._retries = Address(url, api_key), retries
        self._http = httpx.AsyncClient(base_url=self._address.url, headers=self._address.headers, timeout=timeout)

    def feed(
        self, channel: str, *, after: str | None = None, thread: str | None = None, questions: bool = False
    ) -> AsyncGenerator[Event]:
        """See `Client.feed`."""
        query = {"after": after, "thread": thread, "questions": questions or None}
        return self._follow(Subscription(self._address, self._retries, channel, **query))

    def feed_all(self, prefix: str = "", *, questions: bool = False) -> AsyncGenerator[Event]:
        """See `Client.feed_all`."""
        query = {"prefix": prefix or None, "questions": questions or None}
        return self._follow(Subscription(self._address, self._retries, None, **query))

    async def aclose(self) -> None:
        await self._http.aclose()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()

    async def _send(self, call: ApiRequest[T]) -> T:
        async def attempt() -> T:
            try:
                return call.result(await self._http.send(call.request(self._http)), retries.failures > 0)
            except httpx.RequestError as error:
                raise Unreachable(self._address.shown, error) from error

        retries = Retries(self._retries, patience=PATIENCE)
        return await retries.acall(attempt)

    async def _walk(self, pages: Pages[T]) -> AsyncIterator[T]:
        call: ApiRequest[Any] | None = pages.call
        while call:
            page = await self._send(call)
            for item in pages.items(page):
                yield item
            call = pages.after(page)

    async def _follow(self, subscription: Subscription) -> AsyncGenerator[Event]:
        while True:
            try:
                async with connect(**subscription.connection()) as socket:
                    while True:
                        if event := subscription.read(await socket.recv()):
                            yield event
            except BREAKS as error:
                await asyncio.sleep(subscription.pause(error))
