"""One store in Redis, once its format is checked. The API and the workers both go through it."""

import asyncio
from collections.abc import Callable, Iterable
from secrets import token_hex
from typing import Any

from redis.exceptions import NoPermissionError

from ..settings import StoreSettings
from . import layout, scripts
from .errors import MisconfiguredError, StoreFullError
from .layout import Table
from .transport.address import describe, parse_address
from .transport.listener import Listener
from .transport.node import FAILURES, Argument, Command, parse_info
from .transport.router import Router
from .transport.script import Call, Place, Script

WORK, NEWS = b"work", b"news"
"""Each partition's topics: the first wakes its worker, and the second tells API processes of commits."""
ENCODE = b"encode:"
"""With a worker's id after it, the topic on which that worker is sent texts for its sentence encoder."""
_CHANNELS_A_PAGE = 500


def new_token() -> str:
    return token_hex(8)


def command(name: str, table: Table, *arguments: Argument) -> list[Argument]:
    """A command on one of a channel's tables, as the scripts take it."""
    return [name, table, len(arguments), *arguments]


class Database:
    def __init__(self, settings: StoreSettings, *, wait_replicas: int | None = 0) -> None:
        self.settings = settings
        self._address = parse_address(settings.redis_url)
        self.router = Router(self._address, scripts.BARRIER, wait_replicas)
        self.places: list[Place] = []
        """The partitions, once it is open."""
        self._checked = False
        self._opening: asyncio.Task[None] | None = None

    @property
    def trusts_news(self) -> bool:
        """Whether a commit is safe by the time that it is announced. News waits for no replica and no journal."""
        return not (self.router.replicas.active or self._address.in_process)

    async def open(self) -> None:
        if self._checked:
            return
        if self._opening is None or self._opening.done():
            self._opening = asyncio.create_task(self._open())
            self._opening.add_done_callback(lambda task: task.cancelled() or task.exception())
        await asyncio.shield(self._opening)

    async def _open(self) -> None:
        await self._check_server()
        try:
            self.accept(await self.router.run(self.opening()))
        except StoreFullError:
            # What a Redis with a full disk holds can still be read.
            (opened,) = await self._send(("HMGET", layout.ROOT.prefix + b"meta", "format", "partitions"))
            if not isinstance(opened, list) or None in opened:
                raise
            self.accept(opened)
        self._checked = True

    async def check(self) -> None:
        """Reaches Redis, and checks it, the stored format and that it keeps messages."""
        await self._open()
        if self._address.in_process or self.settings.allow_data_loss:
            return
        for node in {await self.router.topology.primary(place.slot) for place in self.places}:
            try:
                facts = await node.info()
            except FAILURES as error:
                raise self.router.explain(error) from None
            if facts.get("aof_enabled") != "1" and facts.get("connected_slaves", "0") == "0":
                fault = (
                    "has neither an append-only file nor a replica, so a restart would lose messages; "
                    "run `CONFIG SET appendonly yes` and put `appendonly yes` in its configuration"
                    if facts
                    else "refuses INFO, so nothing shows that it keeps messages; give its user `+info`"
                )
                raise MisconfiguredError(
                    f"Redis at {describe(node.endpoint)} {fault}, or pass --allow-data-loss to accept the risk"
                )

    def opening(self) -> Call:
        """Makes the store if Redis is new or was emptied, and reads its format."""
        return Call(scripts.OPEN, layout.ROOT, (layout.FORMAT, len(self.places) or self.settings.partitions))

    def accept(self, opened: list[bytes]) -> None:
        version, partitions = opened
        if version != b"%d" % layout.FORMAT:
            raise MisconfiguredError(
                f"this Redis holds unbraid's stored format {version.decode()}, and this release reads format "
                f"{layout.FORMAT}; upgrade unbraid, or give it another Redis"
            )
        if self.places and len(self.places) != int(partitions):
            raise MisconfiguredError("the store was made anew with another number of partitions; restart this process")
        self.places = layout.partitions(int(partitions))

    async def close(self) -> None:
        if self._opening:
            self._opening.cancel()
            await asyncio.wait([self._opening])
        await self.router.topology.close()

    def place(self, channel: str) -> Place:
        return layout.partition_of(channel, self.places)

    def topic(self, place: Place, name: bytes) -> bytes:
        """Topics span a server's databases, so each names its own."""
        return b"%s%s:%d" % (place.prefix, name, self._address.db)

    def listen(
        self,
        name: bytes,
        on_message: Callable[[Place, bytes], None],
        on_subscribed: Callable[[Place], None],
        among: Iterable[Place] = (),
    ) -> Listener:
        """To every partition's topic of this name, or to those `among`."""
        places = {self.topic(place, name): place for place in among or self.places}
        return Listener(
            self.router.topology,
            {topic: place.slot for topic, place in places.items()},
            lambda topic, message: on_message(places[topic], message),
            lambda topic: on_subscribed(places[topic]),
            self._check_again,
        )

    async def publish(self, name: bytes, message: bytes) -> bool:
        """On the root's topic of this name. Says whether anyone heard."""
        (heard,) = await self._send(("SPUBLISH", self.topic(layout.ROOT, name), message))
        return isinstance(heard, int) and heard > 0

    def call(self, script: Script, channel: str, *arguments: Argument) -> Call:
        return Call(script, self.place(channel), (channel, *arguments))

    def reading(self, channel: str, commands: Iterable[list[Argument]]) -> Call:
        return self.call(scripts.READ, channel, *(argument for each in commands for argument in each))

    async def run(self, script: Script, channel: str, *arguments: Argument) -> Any:
        await self.open()
        return await self.router.run(self.call(script, channel, *arguments))

    async def run_together(self, script: Script, channel: str, *arguments: Argument) -> Any:
        await self.open()
        return await self.router.run_together(self.call(script, channel, *arguments))

    async def read(self, channel: str, *commands: list[Argument]) -> Any:
        await self.open()
        return await self.router.run(self.reading(channel, commands))

    async def channels(
        self, prefix: str, *fields: str, names: Iterable[str] | None = None, place: Place | None = None, model: str = ""
    ) -> list[list[Any]]:
        """By name, a row of `channels.lua` for each with this prefix: of all, of these `names`, or in one `place`."""
        await self.open()
        ranges = [(each, *layout.starting_with(prefix.encode())) for each in ([place] if place else self.places)]
        if names is not None:
            wanted = {name: b"[" + name.encode() for name in names if name.startswith(prefix)}
            ranges = [(self.place(name), bound, bound) for name, bound in wanted.items()]
        found: list[list[Any]] = []
        while ranges:
            calls = [Call(scripts.CHANNELS, each, (*ends, _CHANNELS_A_PAGE, model, *fields)) for each, *ends in ranges]
            pages = list(zip(ranges, await self.router.run_all(calls), strict=True))
            found += ([name.decode(), *rest] for _, rows in pages for name, *rest in rows)
            ranges = [
                (each, b"(" + rows[-1][0], stop) for (each, _, stop), rows in pages if len(rows) == _CHANNELS_A_PAGE
            ]
        return sorted(found)

    def _check_again(self) -> None:
        self._checked = False

    async def _send(self, *commands: Command) -> list[Any]:
        try:
            return await (await self.router.topology.primary(layout.ROOT.slot)).send(commands)
        except FAILURES as error:
            await self.router.topology.look_again()
            raise self.router.explain(error) from None

    async def _check_server(self) -> None:
        if self._address.in_process:
            return
        # Nobody else knows this topic, so no message can come between the replies.
        topic = self.topic(layout.ROOT, new_token().encode())
        info, *pubsub = await self._send(
            ("INFO",), ("SPUBLISH", topic, ""), ("SSUBSCRIBE", topic), ("SUNSUBSCRIBE", topic)
        )
        facts = parse_info(info)
        if int(facts.get("redis_version", "7").partition(".")[0]) < 7:
            raise MisconfiguredError(f"this Redis is version {facts['redis_version']}; unbraid needs 7.0 or later")
        if facts.get("maxmemory", "0") != "0" and facts.get("maxmemory_policy", "").startswith("allkeys"):
            raise MisconfiguredError("this Redis evicts keys, and would lose messages; set maxmemory-policy noeviction")
        for reply in pubsub:
            if isinstance(reply, NoPermissionError) or "unknown command" in str(reply):
                raise MisconfiguredError(
                    "Redis refuses sharded Pub/Sub; give its user `&unbraid:* +@pubsub`, on Redis 7.0 or later"
                )
