"""Which server is the primary for a slot. redis-py finds that out; this decides when to ask again."""

import asyncio
from collections.abc import Awaitable, Iterable
from contextlib import suppress
from time import monotonic
from typing import Any

from redis.asyncio import ConnectionPool, Redis, Sentinel
from redis.asyncio.cluster import ClusterNode, NodesManager
from redis.asyncio.sentinel import MasterNotFoundError
from redis.cluster import PRIMARY
from redis.exceptions import ResponseError

from ..errors import UnavailableError
from .address import Endpoint, RedisAddress
from .node import FAILURES, Node

_TIMEOUTS = {"socket_connect_timeout": 1.0, "socket_timeout": 1.0}
"""Servers are asked in turn, so this is how long a frozen one can delay the answer."""
_TRUSTED_SECONDS = 1.5
"""A primary that has been replaced may go on answering without an error, so an answer is not trusted for long."""


class Topology:
    def __init__(self, address: RedisAddress) -> None:
        self._address = address
        self._nodes: dict[Endpoint, Node] = {}
        self._sentinel = _sentinel_client(address) if address.service else None
        self._cluster: NodesManager | None = None
        self._only_primary = address.seeds[0]
        self._known = bool(address.in_process)
        self._asked = 0.0
        self._asking: asyncio.Task[None] | None = None

    @property
    def fails_over(self) -> bool:
        """Other servers choose the primary, and can be asked which it is."""
        return bool(self._sentinel or self._cluster)

    async def primary(self, slot: int) -> Node:
        if not self._known:
            await self._refresh()
        elif self.fails_over and monotonic() - self._asked > _TRUSTED_SECONDS:
            await self.look_again()
        if self._cluster is None:
            return self._node(self._only_primary)
        owner = self._cluster.get_node_from_slot(slot)
        return self._node((owner.host, int(owner.port)))

    async def look_again(self) -> None:
        """Keeps the last answer if it gets none."""
        if not self._address.in_process:
            with suppress(*FAILURES):
                await self._refresh()

    async def confirms(self, node: Node, slot: int) -> bool:
        """Whether it is the primary, by the word of enough servers that no failover can be under way out of sight."""
        await self._refresh()
        if self._sentinel:
            sentinels: list[Any] = self._sentinel.sentinels
            states = await _answers(each.sentinel_master(self._address.service) for each in sentinels)
            agreed = all(
                (each["ip"], each["port"]) == node.endpoint and "failover" not in each["flags"] for each in states
            )
            return agreed and 2 * len(states) >= len(sentinels)
        if self._cluster:
            primaries = self._cluster.get_nodes_by_server_type(PRIMARY)
            views = await _answers(
                self._node((each.host, int(each.port))).send([("CLUSTER", "SLOTS")]) for each in primaries
            )
            owners = [
                owner[2]
                for (view,) in views
                if isinstance(view, list)
                for low, high, owner, *_ in view
                if low <= slot <= high
            ]
            if len(set(owners)) > 1 or 2 * len(owners) <= len(primaries):
                return False
        return await self.primary(slot) is node

    async def drop(self, node: Node) -> None:
        """A demoted primary keeps its clients, while its address may already lead to the new one."""
        if self._nodes.get(node.endpoint) is node:
            del self._nodes[node.endpoint]
        await node.close()

    async def close(self) -> None:
        if self._asking:
            self._asking.cancel()
            await asyncio.wait([self._asking])
        for node in list(self._nodes.values()):
            await self.drop(node)
        if self._sentinel:
            await self._sentinel.aclose()
        if self._cluster:
            await self._cluster.aclose()
            await self._cluster.aclose("startup_nodes")

    def _node(self, endpoint: Endpoint) -> Node:
        if endpoint not in self._nodes:
            self._nodes[endpoint] = Node(self._address, endpoint)
        return self._nodes[endpoint]

    async def _refresh(self) -> None:
        """Callers at the same time share one answer."""
        if self._asking is None or self._asking.done():
            self._asking = asyncio.create_task(self._ask())
            self._asking.add_done_callback(lambda task: task.cancelled() or task.exception())
        await asyncio.shield(self._asking)

    async def _ask(self) -> None:
        try:
            if not (self._known or self._sentinel or self._cluster) and await self._is_cluster():
                self._cluster = _cluster_client(self._address)
            if self._cluster:
                await self._cluster.initialize(self._address.seeds)
            elif self._sentinel:
                self._only_primary = await self._sentinel.discover_master(str(self._address.service))
            elif self._known:
                await self._drop_if_demoted(self._node(self._only_primary))
            self._known = True
        except MasterNotFoundError:
            raise UnavailableError(
                f'no sentinel in the Redis URL knows a live primary named "{self._address.service}"; '
                "check that name, and ?sentinel_username= and ?sentinel_password="
            ) from None
        finally:
            self._asked = monotonic()

    async def _is_cluster(self) -> bool:
        if len(self._address.seeds) > 1:
            return True
        (slots,) = await self._node(self._only_primary).send([("CLUSTER", "SLOTS")])
        if isinstance(slots, ResponseError) and str(slots).startswith("BUSY"):
            raise slots
        return isinstance(slots, list)

    async def _drop_if_demoted(self, node: Node) -> None:
        """For a process that only reads, and so is never told READONLY. Unlike `ROLE`, any user may send `HELLO`."""
        (hello,) = await node.send([("HELLO",)])
        if isinstance(hello, list) and b"replica" in hello:
            await self.drop(node)


async def _answers(questions: Iterable[Awaitable[Any]]) -> list[Any]:
    """Those that come within a second."""
    replies = await asyncio.gather(*(asyncio.wait_for(each, 1) for each in questions), return_exceptions=True)
    return [reply for reply in replies if not isinstance(reply, BaseException)]


def _cluster_client(address: RedisAddress) -> NodesManager:
    """The half of `RedisCluster` that maps slots. The other half cannot put a `WAIT` on a script's connection."""
    options: dict[str, Any] = _TIMEOUTS | address.options
    seeds = [ClusterNode(*_keep_name(seed), **options) for seed in address.seeds]
    return NodesManager(seeds, require_full_coverage=False, connection_kwargs=options, address_remap=_keep_name)


def _keep_name(endpoint: Endpoint) -> Endpoint:
    """redis-py puts 127.0.0.1 for a lower-case `localhost`, and a certificate for that name then fails."""
    return ("LOCALHOST", endpoint[1]) if endpoint[0] == "localhost" else endpoint


def _sentinel_client(address: RedisAddress) -> Sentinel:
    options: dict[str, Any] = _TIMEOUTS | address.options | {"db": 0} | address.sentinel_login
    client = Sentinel([])
    client.sentinels = [
        Redis.from_pool(ConnectionPool(host=host, port=port, **options)) for host, port in address.seeds
    ]
    return client
