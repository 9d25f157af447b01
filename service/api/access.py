"""Who is calling, what they may reach, and how often."""

import binascii
import hashlib
import hmac
import math
from base64 import urlsafe_b64decode
from pathlib import Path

from starlette.requests import HTTPConnection

from ..keys import Key, parse_keys
from ..settings import Access
from .problems import ApiError
from .rates import TokenBucket

SUBPROTOCOL = "unbraid"
_KEY_SUBPROTOCOL = "bearer."


class Grant:
    """A key's rights, and its rate limit."""

    def __init__(self, key: Key, default_rate: float, bucket_file: Path | None) -> None:
        self._writes = key.writes
        self._prefix = key.prefix
        rate = default_rate if key.rate is None else key.rate
        self._bucket = TokenBucket(rate, bucket_file) if rate else None

    @property
    def reaches_all(self) -> bool:
        return not self._prefix

    def spend(self) -> None:
        if self._bucket and (pause := self._bucket.take()):
            detail = f"this key may make {self._bucket.rate:g} requests a second; wait, or use the batch route"
            raise ApiError(429, "rate_limited", detail, headers={"Retry-After": str(math.ceil(pause))})

    def check_write(self) -> None:
        if not self._writes:
            raise ApiError(403, "read_only_key", "this key may only read; use one with scope=write")

    def check_channel(self, channel: str) -> None:
        if not channel.startswith(self._prefix):
            raise ApiError(403, "channel_forbidden", f'this key reaches only channels that start with "{self._prefix}"')

    def narrow(self, prefix: str) -> str:
        """The part of `prefix` that this key reaches."""
        if self._prefix.startswith(prefix):
            return self._prefix
        self.check_channel(prefix)
        return prefix


def _presented(connection: HTTPConnection) -> bytes | None:
    scheme, _, secret = connection.headers.get("authorization", "").partition(" ")
    if scheme.lower() == "bearer":
        return secret.strip().encode("latin-1")
    # A browser cannot set a WebSocket's headers, and a key in the URL would end up in proxies' logs.
    for offered in connection.scope.get("subprotocols", ()):
        if offered.startswith(_KEY_SUBPROTOCOL):
            try:
                return urlsafe_b64decode(offered.removeprefix(_KEY_SUBPROTOCOL) + "==")
            except (binascii.Error, ValueError):
                return b""
    return None


class Gate:
    def __init__(self, settings: Access, shared: Path | None = None) -> None:
        keys = parse_keys(settings.api_key)
        grants = [
            Grant(key, settings.rate_limit, shared and shared / f"rate-{number}")
            for number, key in enumerate(keys or [Key("")])
        ]
        self._everyone = None if keys else grants[0]
        self._grants = [(hashlib.sha256(key.secret.encode()).digest(), grants[n]) for n, key in enumerate(keys)]
        self._scopes = [key.prefix for key in keys if key.writes]

    def scope_of(self, channel: str) -> str:
        """The prefix of the narrowest key that may write to it."""
        return max(filter(channel.startswith, self._scopes), key=len, default="")

    def recognise(self, connection: HTTPConnection) -> Grant | None:
        if self._everyone:
            return self._everyone
        # Digests have one length, and every key is compared, so the time taken tells nothing.
        digest = hashlib.sha256(_presented(connection) or b"").digest()
        matches = [grant for known, grant in self._grants if hmac.compare_digest(known, digest)]
        return matches[0] if matches else None

    def admit(self, connection: HTTPConnection) -> Grant:
        grant = self.recognise(connection)
        if grant is None:
            code, fault = ("missing_key", "no") if _presented(connection) is None else ("invalid_key", "an unknown")
            detail = f"the request has {fault} API key; send `Authorization: Bearer KEY`"
            raise ApiError(401, code, detail, headers={"WWW-Authenticate": "Bearer"})
        grant.spend()
        if connection.scope.get("method", "GET") not in ("GET", "HEAD"):
            grant.check_write()
        return grant
