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
_CONFIRMED_SECONDS = 0.5
"""Less than it takes to notice a failure and promote a replica."""


class ReplicaWait:
    """By default it waits for every replica in service.

    One that falls silent is waited for once. It may be gone, or it may have been promoted, so the reply then stands
    only if the server is confirmed to be the primary still. So does any reply of a server that has no replica: it
    may be an old primary that has come back.
    """

    def __init__(self, topology: Topology, fixed: int | None) -> None:
        self._topology, self._fixed = topology, fixed
        self._wanted: dict[Endpoint, int] = defaultdict(lambda: fixed or 0)
        self._counted: dict[Endpoint, float] = {}
        self._confirmed: dict[Endpoint, float] = {}

    @property
    def active(self) -> bool:
        return any(self._wanted.values()) or (self._fixed is None and self._topology.fails_over)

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
        if self._fixed is not None:
            detail = f"{holders} of the {wanted} replicas that --wait-replicas asks for answered; try again"
            raise UnavailableError(detail, "replica_unavailable")
        await self._confirm(node, slot)
        self._wanted[node.endpoint], self._counted[node.endpoint] = holders, monotonic()

    async def check_alone(self, node: Node, slot: int) -> None:
        """The same, where no replica was waited for."""
        unconfirmed = monotonic() - self._confirmed.get(node.endpoint, 0) > _CONFIRMED_SECONDS
        if self._fixed is None and self._topology.fails_over and unconfirmed:
            await self._confirm(node, slot)

    async def _confirm(self, node: Node, slot: int) -> None:
        asked = monotonic()
        if not await self._topology.confirms(node, slot):
            raise UnavailableError(
                "no replica holds the write, and a failover is under way; try again", "replica_unavailable"
            )
        self._confirmed[node.endpoint] = asked


def replicas_in(info: dict[str, str]) -> list[dict[str, str]]:
    """Those that are online, each with its `ip`, `port` and `lag`."""
    lines = [line for name, line in info.items() if name.startswith("slave") and "state=online" in line]
    return [dict(pair.split("=", 1) for pair in line.split(",")) for line in lines]
