"""Holds replies back until a primary's replicas have all that they show, so that a failover loses nothing."""

from collections import defaultdict
from collections.abc import Sequence
from time import monotonic
from typing import Any

from ..errors import UnavailableError
from .address import Endpoint
from .node import Command, Node
from .topology import Topology

_MILLISECONDS = 2000
_SECONDS_BETWEEN_COUNTS = 1.0


class ReplicaWait:
    """By default it waits for every replica in service.

    One that falls silent is waited for once. It may be gone, or it may have been promoted, so the reply then stands
    only if the server is confirmed to be the primary still.
    """

    def __init__(self, topology: Topology, fixed: int | None) -> None:
        self._topology, self._fixed = topology, fixed
        self._wanted: dict[Endpoint, int] = defaultdict(lambda: fixed or 0)
        self._counted: dict[Endpoint, float] = {}

    @property
    def active(self) -> bool:
        return any(self._wanted.values())

    async def wanted(self, node: Node) -> int:
        if self._fixed is None and monotonic() - self._counted.get(node.endpoint, 0) > _SECONDS_BETWEEN_COUNTS:
            # A replica reports once a second.
            live = [each for each in replicas_in(await node.info("replication")) if int(each["lag"]) < 2]
            self._wanted[node.endpoint] = max(self._wanted[node.endpoint], len(live))
            self._counted[node.endpoint] = monotonic()
        return self._wanted[node.endpoint]

    def command(self, wanted: int) -> Command:
        return "WAIT", wanted, _MILLISECONDS

    async def check(self, node: Node, slot: int, wanted: int, replies: Sequence[Any]) -> None:
        """Raises unless the calls may be answered. `replies` are those of the barrier and of `WAIT`."""
        barrier, holders = replies
        if str(barrier).startswith("MISCONF"):
            return  # a server with a full disk has taken no write, and can still be read
        for reply in replies:
            if isinstance(reply, Exception):
                raise reply
        if holders >= wanted:
            return
        if self._fixed is not None or not await self._topology.confirms(node, slot):
            detail = f"only {holders} of {wanted} replicas hold the write, and a failover may be under way; try again"
            raise UnavailableError(detail, "replica_unavailable")
        self._wanted[node.endpoint], self._counted[node.endpoint] = holders, monotonic()


def replicas_in(info: dict[str, str]) -> list[dict[str, str]]:
    """Those that are online, each with its `ip`, `port` and `lag`."""
    lines = [line for name, line in info.items() if name.startswith("slave") and "state=online" in line]
    return [dict(pair.split("=", 1) for pair in line.split(",")) for line in lines]
