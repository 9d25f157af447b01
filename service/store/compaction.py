"""Has Redis rewrite its append-only files, which hold deleted and replaced text until then.

The script that removes text marks its partition as stale, so the duty outlives any process.
"""

import asyncio
import logging
from collections import defaultdict
from contextlib import suppress

from redis.exceptions import ResponseError

from . import scripts
from .database import Database
from .errors import StoreError
from .layout import ROOT
from .transport.node import FAILURES, Node
from .transport.replicas import replicas_in
from .transport.script import Call

log = logging.getLogger(__name__)

FINAL_SECONDS = 30
"""How long a process that stops waits for the last rewrite."""

_LOOK_SECONDS, _POLL_SECONDS = 2.0, 0.05
_PAUSE_MS, _PAUSE_AFTER_FAILURE_MS = 20_000, 600_000
"""The least time between rewrites, among all API processes. One that failed may have filled the disk for a while."""
_BYTES_A_MS = 1000
"""Edits and expiry never end, so the rewrites that they cause write at most a megabyte a second."""


class _RewriteFailed(Exception):
    pass


class Compactor:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._refusal = ""

    async def run(self) -> None:
        while True:
            await asyncio.sleep(_LOOK_SECONDS)
            with suppress(*FAILURES):
                await self.compact()

    async def finish(self) -> None:
        if self._database.places:
            with suppress(*FAILURES):
                await asyncio.wait_for(self.compact(now=True), FINAL_SECONDS)

    async def compact(self, now: bool = False) -> None:
        """If anything is stale, and unless it is too soon after the last time."""
        database, router = self._database, self._database.router
        await database.open()
        looks = [Call(scripts.STALE, place, (int(now),)) for place in database.places]
        stale = [
            (place, marks)
            for place, marks in zip(database.places, await router.try_all(looks), strict=True)
            if isinstance(marks, list) and marks
        ]
        if not stale or not (await router.run(Call(scripts.REWRITING, ROOT, (_PAUSE_MS,))) or now):
            return
        shares = defaultdict(list)
        for place, marks in stale:
            shares[await router.topology.primary(place.slot)].append((place, marks))
        pause, refusal = _PAUSE_MS, ""
        for node, share in shares.items():
            try:
                rest = await _rewrite(node) // _BYTES_A_MS + 1
                await router.run_all([Call(scripts.REWRITTEN, place, (rest, *marks)) for place, marks in share])
                await _rewrite_replicas(node)
            except _RewriteFailed as error:
                pause, refusal = _PAUSE_AFTER_FAILURE_MS, str(error)
            except FAILURES as error:
                refusal = str(error if isinstance(error, StoreError | ResponseError) else "a server did not answer")
        if refusal and refusal != self._refusal:
            log.error("deleted text is still in Redis's append-only file", extra={"reason": refusal})
        self._refusal = refusal
        await router.run(Call(scripts.REWRITING, ROOT, (pause, refusal)))


async def _rewrite_replicas(primary: Node) -> None:
    for replica in replicas_in(await primary.info("replication")):
        node = Node(primary.address, (replica["ip"], int(replica["port"])))
        try:
            await _rewrite(node)
        finally:
            await node.close()


async def _rewrite(node: Node) -> int:
    """Gives the new file's size. A rewrite that is already under way began too early to count."""
    if (await _when_idle(node)).get("aof_enabled") == "0":
        return 0
    if (await node.info("memory")).get("maxmemory") == "1":
        raise ResponseError("the disk has no room")  # the private Redis's guard set that, and rewrites once it fits
    (reply,) = await node.send([("BGREWRITEAOF",)])
    if isinstance(reply, ResponseError):
        if "in progress" in str(reply):
            await asyncio.sleep(_POLL_SECONDS)
            return await _rewrite(node)
        raise reply
    info = await _when_idle(node)
    if info.get("aof_last_bgrewrite_status", "ok") != "ok":
        raise _RewriteFailed("the rewrite failed; see Redis's log")
    return int(info.get("aof_current_size", 0))


async def _when_idle(node: Node) -> dict[str, str]:
    while True:
        info = await node.info("persistence")
        if "1" not in (info.get("aof_rewrite_in_progress"), info.get("aof_rewrite_scheduled")):
            return info
        await asyncio.sleep(_POLL_SECONDS)
