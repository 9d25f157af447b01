"""A reader's place in a feed, kept across connections. It does no I/O, so both clients share it."""

import json
from typing import Any

from pydantic import ValidationError
from websockets.exceptions import ConnectionClosed, InvalidStatus, WebSocketException

from ..schema import Event
from .address import Address
from .calls import path, target
from .errors import ServiceError, Unreachable, refusal
from .retries import PATIENCE, Retries

BREAKS = (OSError, EOFError, WebSocketException)
KNOWN_TYPES = ("hello", "message", "moved", "edited", "deleted", "thread", "question", "gap")
POLICY_VIOLATION = 1008


class Subscription:
    def __init__(self, address: Address, retries: int, channel: str | None, **query: object) -> None:
        """With no `channel` it is to many, and cannot be resumed."""
        self.address, self.query, self.resumable = address, query, channel is not None
        self.where = "/feed" if channel is None else path("channels", channel, "feed")
        self.retries = Retries(retries, patience=PATIENCE)
        self.greeted = False

    def connection(self) -> dict[str, Any]:
        uri = self.address.feed_url + target(self.where, self.query)
        # A reader who leaves with frames unread never sees the server's goodbye, and would wait ten seconds for it.
        return {"uri": uri, "additional_headers": self.address.headers, "max_size": None, "close_timeout": 1}

    def read(self, data: str | bytes) -> Event | None:
        """The event to pass on, if the frame holds one."""
        try:
            event = Event.model_validate_json(data)
        except ValidationError:
            if json.loads(data).get("type") in KNOWN_TYPES:
                raise
            return None
        if event.type == "hello":
            return self._greet(event)
        self._advance(event)
        return event

    def pause(self, cause: BaseException) -> float:
        """Seconds until the next connection. A feed that has opened once is given up only if it is refused."""
        return self.retries.pause(self._explain(cause))

    def _greet(self, hello: Event) -> Event | None:
        again, self.greeted, self.retries = self.greeted, True, Retries()
        if self.query.get("after") is None:
            self._advance(hello)
        if not again:
            return hello
        return None if self.resumable else Event(type="gap")

    def _advance(self, event: Event) -> None:
        if self.resumable and event.cursor is not None:
            self.query["after"] = event.cursor

    def _explain(self, cause: BaseException) -> ServiceError | Unreachable:
        if isinstance(cause, InvalidStatus):
            headers = {name.lower(): value for name, value in cause.response.headers.raw_items()}
            return refusal(cause.response.status_code, headers, bytes(cause.response.body or b""))
        if isinstance(cause, ConnectionClosed) and cause.rcvd and cause.rcvd.code == POLICY_VIOLATION:
            return ServiceError(403, "feed_refused", cause.rcvd.reason or "the service refused the feed")
        return Unreachable(self.address.shown, cause)
