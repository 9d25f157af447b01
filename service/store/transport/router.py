"""Runs scripts on the right servers. Every script is idempotent, so a call that may have failed is sent again."""

import asyncio
import logging
from collections import defaultdict
from collections.abc import Sequence
from math import inf
from time import monotonic
from typing import Any

from redis import exceptions as redis

from ..errors import MisconfiguredError, StoreError, StoreFullError, UnavailableError
from .address import RedisAddress, describe
from .node import FAILURES, Command, Node
from .replicas import ReplicaWait
from .script import Call, Script
from .topology import Topology

log = logging.getLogger(__name__)

_SECONDS_BETWEEN_WARNINGS = 60
_RIGHTS = "~unbraid:* &unbraid:* +@all -@dangerous +info +bgrewriteaof"
_PAUSES = (0.0, 0.05)
_PASSING = (redis.ConnectionError, redis.NoScriptError, redis.AskError, redis.ReadOnlyError, redis.TryAgainError)


class Router:
    def __init__(self, address: RedisAddress, barrier: Script, replicas: int | None) -> None:
        """A reply is given only once so many `replicas` hold all that the call wrote or saw. `None` is all of them."""
        self.topology = Topology(address)
        self.replicas = ReplicaWait(self.topology, replicas)
        self._address, self._barrier = address, barrier
        self._warned = -inf
        self._gathering: dict[Node, tuple[list[tuple[Call, asyncio.Future[Any]]], asyncio.Task[None]]] = {}

    async def run(self, call: Call) -> Any:
        return (await self.run_all([call]))[0]

    async def run_together(self, call: Call) -> Any:
        """For small calls: those that come while a trip to their server is under way share the next, and its sync."""
        try:
            node = await self.topology.primary(call.place.slot)
        except FAILURES:
            return await self.run(call)
        if node not in self._gathering:
            self._gathering[node] = [], asyncio.create_task(self._make_trips(node))
        answer = asyncio.get_running_loop().create_future()
        self._gathering[node][0].append((call, answer))
        if isinstance(reply := await answer, Exception):
            raise reply
        return reply

    async def run_all(self, calls: Sequence[Call]) -> list[Any]:
        replies = await self.try_all(calls)
        for reply in replies:
            if isinstance(reply, StoreError):
                raise reply
        return replies

    async def try_all(self, calls: Sequence[Call]) -> list[Any]:
        """One round trip to each server. A call that failed has a `StoreError` for its reply."""
        replies = await self._attempt(calls)
        if not any(isinstance(reply, Exception) for reply in replies):
            return replies
        for pause in _PAUSES:
            if all(not isinstance(reply, Exception) or _is_full(reply) for reply in replies):
                break
            await asyncio.sleep(pause)
            await self.topology.look_again()
            again = [index for index, reply in enumerate(replies) if isinstance(reply, _PASSING)]
            if not again:
                break
            for index, reply in zip(again, await self._attempt([calls[index] for index in again]), strict=True):
                replies[index] = reply
        return [self.explain(reply) if isinstance(reply, Exception) else reply for reply in replies]

    def explain(self, error: BaseException) -> StoreError:
        if isinstance(error, redis.RedisClusterException) and error.__cause__:
            error = error.__cause__
        if isinstance(error, StoreError):
            return error
        reason = "no answer in time" if isinstance(error, TimeoutError) else str(error).rstrip(".")[:300]
        if _is_full(error):
            if monotonic() - self._warned > _SECONDS_BETWEEN_WARNINGS:
                self._warned = monotonic()
                log.error("Redis refuses writes, as its memory or its disk is full", extra={"reason": reason})
            return StoreFullError("Redis's memory or disk is full; delete messages or channels, or give it more room")
        if isinstance(error, redis.AuthenticationError):
            return MisconfiguredError("Redis refused the user or password; give them in the Redis URL")
        if isinstance(error, redis.NoPermissionError):
            return MisconfiguredError(f"the Redis user lacks a right ({reason}); it needs {_RIGHTS}")
        cure = "try again"
        if isinstance(error, redis.ReadOnlyError):
            cure = "unless a failover is under way, give the primary's address"
        elif "certificate is not valid for" in reason:
            cure = "have its servers announce the names on their certificates, or add ?ssl_check_hostname=false"
        return UnavailableError(f"Redis at {describe(self._address.seeds[0])} is unavailable ({reason}); {cure}")

    async def _make_trips(self, node: Node) -> None:
        waiting, _ = self._gathering[node]
        while trip := waiting[:]:
            waiting.clear()
            try:
                replies = await self.try_all([call for call, _ in trip])
            except Exception as error:
                replies = [error] * len(trip)
            for (_, answer), reply in zip(trip, replies, strict=True):
                if not answer.cancelled():
                    answer.set_result(reply)
        del self._gathering[node]

    async def _attempt(self, calls: Sequence[Call]) -> list[Any]:
        shares: dict[Node, list[int]] = defaultdict(list)
        try:
            for index, call in enumerate(calls):
                shares[await self.topology.primary(call.place.slot)].append(index)
        except FAILURES as error:
            return [error] * len(calls)
        if len(shares) == 1:
            return await self._send(next(iter(shares)), calls)
        sent = [self._send(node, [calls[index] for index in share]) for node, share in shares.items()]
        replies: dict[int, Any] = {}
        for share, answers in zip(shares.values(), await asyncio.gather(*sent), strict=True):
            replies.update(zip(share, answers, strict=True))
        return [replies[index] for index in range(len(calls))]

    async def _send(self, node: Node, calls: Sequence[Call]) -> list[Any]:
        place = calls[0].place
        try:
            wanted = await self.replicas.wanted(node)
            commands = [self._command(node, call) for call in calls]
            if wanted:
                # WAIT covers only this connection's writes, so a read needs a write after it.
                commands += self._command(node, Call(self._barrier, place)), self.replicas.command(wanted)
            replies = await node.send(commands)
            for reply in replies:
                if isinstance(reply, redis.NoScriptError):
                    node.scripts.clear()
                elif isinstance(reply, redis.ReadOnlyError):
                    await self.topology.drop(node)
            if wanted:
                await self.replicas.check(node, place.slot, wanted, replies[-2:])
            else:
                await self.replicas.check_alone(node, place.slot)
        except FAILURES as error:
            return [error] * len(calls)
        return replies[: len(calls)]

    def _command(self, node: Node, call: Call) -> Command:
        script, prefix = call.script, call.place.prefix
        if script.digest in node.scripts:
            return ("EVALSHA", script.digest, 1, prefix, *call.arguments)
        node.scripts.add(script.digest)
        return ("EVAL", script.source, 1, prefix, *call.arguments)


def _is_full(error: BaseException) -> bool:
    """MISCONF is Redis's word for a disk that it cannot write to."""
    return isinstance(error, redis.OutOfMemoryError) or str(error).startswith("MISCONF")
