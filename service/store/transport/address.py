"""What a Redis URL says, and connections made from it."""

import re
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import unquote

from redis.asyncio.connection import AbstractConnection, Connection, parse_url

from ...settings import JOURNAL_URL, MEMORY_URL
from ..errors import MisconfiguredError

if TYPE_CHECKING:
    from .in_process import InProcessRedis

Endpoint = tuple[str, int]
"""A host and port. Port 0 marks a socket's path, or an in-process store's name."""

_URL = re.compile(r"(rediss?)(?:\+(cluster|sentinel))?://([^/?#]*@)?([^/?#]+)(/[^?#]*)?(\?[^#]*)?", re.IGNORECASE)
_FORMS = "redis://HOST:PORT, rediss://HOST:PORT, unix:///PATH or redis+sentinel://HOST:PORT,HOST:PORT/SERVICE"


@dataclass(frozen=True, repr=False)
class RedisAddress:
    seeds: list[Endpoint]
    options: dict[str, Any]
    """redis-py's, for a connection."""
    service: str | None = None
    """The primary's name, where the seeds are sentinels."""
    sentinel_login: dict[str, str | None] = field(default_factory=dict)
    in_process: "InProcessRedis | None" = None

    @property
    def db(self) -> int:
        return int(self.options.get("db", 0))

    def connection(self, endpoint: Endpoint) -> AbstractConnection:
        """Not yet connected, and without timeouts or retries: those belong to the caller."""
        host, port = endpoint
        options: dict[str, Any] = {"socket_connect_timeout": 3.0, **self.options, "socket_timeout": None}
        kind = options.pop("connection_class", Connection)
        place = {"host": host, "port": port} if port or self.in_process else {}
        connection: AbstractConnection = kind(**options, **place)
        return connection


def describe(endpoint: Endpoint) -> str:
    return f"{endpoint[0]}:{endpoint[1]}" if endpoint[1] else endpoint[0]


def parse_address(url: str) -> RedisAddress:
    try:
        address = _parse(url)
        address = replace(address, options=address.options | {"protocol": 2, "driver_info": None})
        address.connection(address.seeds[0])
    except (ValueError, TypeError, KeyError):
        # The URL may hold a password, so no part of it is shown.
        raise MisconfiguredError(
            f"the Redis URL is not one of {_FORMS}, or has an unknown option; percent-encode a password"
        ) from None
    return address


def _parse(url: str) -> RedisAddress:
    if url.startswith((MEMORY_URL, JOURNAL_URL)):
        from fakeredis import FakeAsyncRedisConnection

        from .in_process import in_process_redis

        store = in_process_redis(url, Path(url.removeprefix(JOURNAL_URL)) if url.startswith(JOURNAL_URL) else None)
        listening = {"connection_class": FakeAsyncRedisConnection, "server": store.server}
        return RedisAddress([(url, 0)], listening, in_process=store)
    if url.startswith("unix://"):
        options: dict[str, Any] = dict(parse_url(url))
        return RedisAddress([(options["path"], 0)], options)
    if not (match := _URL.fullmatch(url)):
        raise ValueError
    scheme, mode, user, hosts, path, query = match.groups("")
    service = None
    if mode.lower() == "sentinel":
        service, _, db = path[1:].partition("/")
        path = f"/{db}"
    if service == "" or not re.fullmatch(r"/?[0-9]*", path):
        raise ValueError
    parsed: list[dict[str, Any]] = [
        dict(parse_url(f"{scheme}://{user}{host}{path}{query}")) for host in hosts.split(",")
    ]
    seeds = [(each.pop("host"), each.pop("port", 26379 if service else 6379)) for each in parsed]
    login = {name: parsed[0].pop(f"sentinel_{name}", None) for name in ("username", "password")}
    return RedisAddress(seeds, parsed[0], service and unquote(service), login)
