"""A worker's heartbeat, and its share of the partitions. It has a thread, as a slow model must not cost a lease."""

import asyncio
import random
import threading
from collections.abc import Callable
from math import inf
from time import monotonic
from typing import Literal

from ..settings import WorkerSettings
from ..store.errors import MisconfiguredError, StoreError
from ..store.leases import Lease, LeaseTable, Roster
from ..store.results import WorkerReport
from ..store.transport.script import Place
from .metrics import log

_BEATS_A_LEASE, _HURRIED_SECONDS = 4, 0.1
_STALL_SECONDS = 120
"""A worker whose round has taken this long is thought hung, and lets its partitions go."""


class Heartbeat:
    def __init__(
        self, settings: WorkerSettings, report: WorkerReport, fingerprint: str, wake: Callable[[list[Place]], None]
    ) -> None:
        """`wake` is called from its thread after every beat, with the held partitions that have work."""
        self._table = LeaseTable(settings, report, fingerprint, settings.lease_seconds)
        self.token = self._table.token
        self.held: frozenset[Place] = frozenset()
        self.round_began = inf
        self.fault: Exception | None = None
        """Why it has stopped."""
        self._seconds = settings.lease_seconds
        self._report, self._fingerprint, self._wake = report, fingerprint, wake
        self._share = 0
        self._vacant_since: float | None = None
        self._standing = ""
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._run, name="unbraid-leases", daemon=True)

    def start(self) -> None:
        self._thread.start()

    def stop(self) -> None:
        """Hands the partitions back, so that others need not wait for the leases to lapse."""
        self._stopping.set()
        self._thread.join()

    def _run(self) -> None:
        with asyncio.Runner() as runner:
            try:
                while not self._stopping.is_set():
                    settled = monotonic() - self.round_began > _STALL_SECONDS or runner.run(self._beat())
                    self._stopping.wait(self._seconds / _BEATS_A_LEASE if settled else _HURRIED_SECONDS)
                runner.run(self._table.leave())
            except Exception as error:
                self.fault = error
                self._wake([])
            finally:
                runner.run(self._table.close())

    async def _beat(self) -> bool:
        """Whether it held just its share before, and still does."""
        before = (self.held, self._report.active)
        # After an outage every worker looks dead, so the active checkpoint gets time to show that it is not.
        may_succeed = self._vacant_since is not None and monotonic() - self._vacant_since > self._seconds / 2
        try:
            roster, leases = await self._table.renew(may_succeed)
        except MisconfiguredError:
            raise
        except StoreError as error:
            self._lose_touch(error)
            return True
        if isinstance(roster, StoreError):
            self._lose_touch(roster)
        else:
            self._take_stock(roster, len(leases))
        leases |= await self._rebalance(leases)
        self.held = frozenset(place for place, lease in leases.items() if lease.mine)
        self._report.partitions = len(self.held)
        self._wake([place for place in self.held if leases[place].has_work])
        return before == (self.held, self._report.active) and len(self.held) == self._share

    def _lose_touch(self, error: StoreError) -> None:
        self._vacant_since = None
        self._say("Redis is unavailable; waiting for it", reason=str(error))

    def _take_stock(self, roster: Roster, partitions: int) -> None:
        self._report.active = roster.fingerprint == self._fingerprint
        self._vacant_since = None if roster.workers else self._vacant_since or monotonic()
        self._share = 0
        if self._report.active:
            each, spare = divmod(partitions, len(roster.workers))
            self._share = each + (roster.workers.index(self._report.id) < spare)
        self._say("working" if self._report.active else "standing by while workers with another checkpoint are alive")

    async def _rebalance(self, leases: dict[Place, Lease]) -> dict[Place, Lease]:
        mine = [place for place, lease in leases.items() if lease.mine]
        free = [place for place, lease in leases.items() if lease.free]
        moves: dict[Place, Literal["take", "release"]] = dict.fromkeys(mine[self._share :], "release")
        for place in random.sample(free, max(0, min(len(free), self._share - len(mine)))):
            moves[place] = "take"
        return await self._table.change(moves)

    def _say(self, standing: str, **fields: str) -> None:
        if standing != self._standing:
            self._standing = standing
            (log.info if standing == "working" else log.warning)(
                standing, extra={"worker": self._report.id, "model": self._report.model, **fields}
            )
