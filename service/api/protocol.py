"""What uvicorn's protocols leave undone: a limit on headers, offers of HTTP/2, and clients that stop reading."""

import asyncio
import re
from typing import Any, cast

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol
from uvicorn.protocols.websockets.websockets_sansio_impl import WebSocketsSansIOProtocol

STALL_SECONDS = 20
_LONGEST_HEAD = 1 << 16
_OFFER_OF_HTTP2 = re.compile(rb"\r\nupgrade: *h2c(?=\r\n)", re.I)


class _CutsStalled(asyncio.Protocol):
    """A client that takes nothing would hold its unsent data for ever, and no closing frame could reach it."""

    transport: asyncio.Transport
    _watch: asyncio.TimerHandle | None = None

    def pause_writing(self) -> None:
        super().pause_writing()
        self._watch_from(self.transport.get_write_buffer_size())

    def resume_writing(self) -> None:
        self._stop_watching()
        super().resume_writing()

    def connection_lost(self, exc: Exception | None) -> None:
        self._stop_watching()
        super().connection_lost(exc)

    def cut(self) -> None:
        self.transport.abort()

    def _watch_from(self, unsent: int) -> None:
        self._watch = asyncio.get_running_loop().call_later(STALL_SECONDS, self._check, unsent)

    def _check(self, before: int) -> None:
        if (unsent := self.transport.get_write_buffer_size()) < before:
            self._watch_from(unsent)
        else:
            self.cut()

    def _stop_watching(self) -> None:
        if self._watch:
            self._watch.cancel()


class WebSocketProtocol(_CutsStalled, WebSocketsSansIOProtocol):
    def cut(self) -> None:
        cast(dict[str, Any], self.scope)["app"].state.metrics.dropped_feeds.labels("stalled").inc()
        super().cut()


class _OneWrite:
    """Holds a successful answer's head until its body comes. A second write would cost a tenth of a post."""

    def __init__(self, transport: asyncio.Transport) -> None:
        self._transport, self._head = transport, b""

    def __getattr__(self, name: str) -> Any:
        return getattr(self._transport, name)

    def write(self, data: bytes) -> None:
        if not self._head and data.startswith(b"HTTP/1.1 20"):
            self._head = data
        else:
            data, self._head = self._head + data, b""
            self._transport.write(data)


class HttpProtocol(_CutsStalled, HttpToolsProtocol):
    _head_bytes = 0
    _in_body = False

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.ws_protocol_class = WebSocketProtocol

    def data_received(self, data: bytes) -> None:
        # Java's client and `curl --http2` offer this upgrade, and the parser then drops the request's body.
        if not self._in_body and (offer := _OFFER_OF_HTTP2.search(data)) and b"\r\n\r\n" not in data[: offer.end()]:
            data = data[: offer.start()] + data[offer.end() :]
        self._head_bytes += len(data)
        super().data_received(data)
        # The parser would hold headers of any length, before any key has been checked.
        if self._head_bytes > _LONGEST_HEAD and not self.transport.is_closing():
            self.send_400_response(f"The request's headers are over {_LONGEST_HEAD} bytes.")

    def on_headers_complete(self) -> None:
        self._head_bytes, self._in_body = 0, True
        super().on_headers_complete()
        if self.cycle and self.cycle.scope is self.scope and self.scope["method"] == "POST":
            self.cycle.transport = cast(asyncio.Transport, _OneWrite(self.transport))

    def on_body(self, body: bytes) -> None:
        self._head_bytes = 0
        super().on_body(body)

    def on_message_complete(self) -> None:
        self._in_body = False
        super().on_message_complete()
