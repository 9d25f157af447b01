"""Which workers are alive, and which of them holds each partition."""

from collections.abc import Mapping
from typing import Any, Literal, NamedTuple

from ..settings import StoreSettings
from . import scripts
from .database import Database, new_token
from .errors import StoreError
from .layout import ROOT
from .results import WorkerReport
from .transport.script import Call, Place


class Lease(NamedTuple):
    mine: bool
    free: bool
    has_work: bool


class Roster(NamedTuple):
    fingerprint: str
    """The active checkpoint."""
    workers: list[str]
    """The live workers that have it."""


class LeaseTable:
    """As one worker sees it. A partition that cannot be reached is neither its own nor free."""

    def __init__(self, settings: StoreSettings, report: WorkerReport, fingerprint: str, seconds: float) -> None:
        self.token = new_token()
        self._database = Database(settings)
        self._report, self._fingerprint, self._milliseconds = report, fingerprint, int(seconds * 1000)

    async def renew(self, may_succeed: bool) -> tuple[Roster | StoreError, dict[Place, Lease]]:
        """One heartbeat. With `may_succeed`, its checkpoint becomes the active one if that has no worker."""
        database = self._database
        await database.open()
        calls = [database.opening(), self._heartbeat(self._report.model_dump_json(), may_succeed)]
        calls += [self._lease("renew", place) for place in database.places]
        opened, roster, *replies = await database.router.try_all(calls)
        leases = dict(zip(database.places, map(self._read, replies), strict=True))
        for reply in (opened, roster):
            if isinstance(reply, StoreError):
                return reply, leases
        database.accept(opened)
        return Roster(roster[0].decode(), sorted(worker.decode() for worker in roster[1])), leases

    async def change(self, moves: Mapping[Place, Literal["take", "release"]]) -> dict[Place, Lease]:
        replies = await self._database.router.try_all([self._lease(move, place) for place, move in moves.items()])
        return dict(zip(moves, map(self._read, replies), strict=True))

    async def leave(self) -> None:
        releases = [self._lease("release", place) for place in self._database.places]
        await self._database.router.try_all([*releases, self._heartbeat("", False)])

    async def close(self) -> None:
        await self._database.close()

    def _read(self, reply: Any) -> Lease:
        if isinstance(reply, StoreError):
            return Lease(False, False, False)
        return Lease(reply[0] == self.token.encode(), reply[0] is None, bool(reply[1]))

    def _lease(self, action: str, place: Place) -> Call:
        return Call(scripts.LEASE, place, (action, self.token, self._milliseconds))

    def _heartbeat(self, report: str, may_succeed: bool) -> Call:
        identity = (self._report.id, report, self._fingerprint, self._report.model)
        return Call(scripts.HEARTBEAT, ROOT, (*identity, self._milliseconds, int(may_succeed)))
