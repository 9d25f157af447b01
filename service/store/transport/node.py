"""One Redis server."""

import asyncio
from collections.abc import Sequence
from typing import Any

from hiredis import pack_command
from redis.asyncio.connection import AbstractConnection
from redis.exceptions import RedisClusterException, RedisError, ResponseError

from ..errors import StoreError
from .address import Endpoint, RedisAddress

Argument = bytes | str | int
Command = Sequence[Argument]

FAILURES = (RedisError, RedisClusterException, OSError, StoreError)
"""What a connection can raise. A timeout is an `OSError`."""

_CONNECTIONS = 64
_SECONDS = 5.0


class Node:
    """Sends commands down one connection in one write, so that a `WAIT` covers those before it."""

    def __init__(self, address: RedisAddress, endpoint: Endpoint) -> None:
        self.endpoint = endpoint
        self.scripts: set[str] = set()
        """The digests of the scripts that it is thought to hold."""
        self.address = address
        self._closed = False
        self._idle: list[AbstractConnection] = []
        self._room = asyncio.Semaphore(_CONNECTIONS)

    def connection(self) -> AbstractConnection:
        return self.address.connection(self.endpoint)

    async def send(self, commands: Sequence[Command]) -> list[Any]:
        """The replies, with an error reply as its `ResponseError`."""
        if self.address.in_process:
            return self.address.in_process.run(commands)
        # redis-py's pipeline packs each argument in Python, and costs from 1.5 to 3 times the CPU of this.
        packed = [pack_command(tuple(command)) for command in commands]  # type: ignore[arg-type]
        async with asyncio.timeout(_SECONDS), self._room:
            connection = self._idle.pop() if self._idle else self.connection()
            try:
                await connection.send_packed_command(packed, check_health=False)
                replies = [await _reply(connection) for _ in commands]
            except BaseException as error:
                await connection.disconnect(nowait=True)
                if isinstance(error, Exception):
                    await self._disconnect_idle()  # what cut this connection has probably cut the idle ones
                raise
            self._idle.append(connection)
            if self._closed:
                await self._disconnect_idle()
            return replies

    async def info(self, section: str = "default") -> dict[str, str]:
        return parse_info(*await self.send([("INFO", section)]))

    async def close(self) -> None:
        self._closed = True
        await self._disconnect_idle()

    async def _disconnect_idle(self) -> None:
        self.scripts.clear()
        while self._idle:
            await self._idle.pop().disconnect(nowait=True)


def parse_info(reply: bytes | ResponseError) -> dict[str, str]:
    """Empty where the user may not ask."""
    lines = reply.decode(errors="replace").splitlines() if isinstance(reply, bytes) else []
    return dict(line.split(":", 1) for line in lines if ":" in line)


async def _reply(connection: AbstractConnection) -> Any:
    try:
        return await connection.read_response()
    except ResponseError as error:
        return error
