"""Joins a platform's adapter to the service, with a forwarder for each room."""

import asyncio
import logging
from contextlib import suppress
from datetime import datetime

from ..client import AsyncClient
from ..client.process import run_until
from .adapter import Adapter, CommandRequest
from .commands import CommandQueue, says_solved
from .events import AuthorResolver, ChatCommand, MessagePosted, RoomEvent
from .forwarder import RoomForwarder
from .notices import Hints, Reminders
from .settings import BotSettings
from .view import Rooms
from .writer import ChannelWriter

log = logging.getLogger(__name__)

DRAIN_SECONDS = 5.0


class Bot:
    def __init__(self, adapter: Adapter, settings: BotSettings) -> None:
        self.adapter, self.settings = adapter, settings
        self.authors = AuthorResolver(settings)
        self.client = AsyncClient(settings.url, retries=1)
        self.forwarders: dict[str, RoomForwarder] = {}
        self.rooms = Rooms(self.client, adapter)
        self.commands, self.hints = CommandQueue(self.rooms), Hints(self.rooms, settings.pick)
        self.reminders = Reminders(self.rooms, self.forwarders, settings.notify_after)
        self.tasks, self.turn = asyncio.TaskGroup(), asyncio.Lock()

    def watch(self, room: str) -> None:
        if room not in self.forwarders:
            prefix = self.adapter.prefix if self.settings.prefix is None else self.settings.prefix
            self.rooms.channels[room] = prefix + room
            writer = ChannelWriter(self.client, prefix + room, self.adapter, self.authors)
            self.forwarders[room] = RoomForwarder(room, self.adapter, writer, self.settings, self._react, self.turn)
            self.tasks.create_task(self.forwarders[room].run(self.tasks))
            log.info("passing %s on to the channel %s", self.adapter.title(room), writer.channel)

    def watches(self, room: str) -> bool:
        return room in self.forwarders

    def missed(self, room: str | None = None, brief_since: datetime | None = None) -> None:
        for forwarder in self.forwarders.values():
            if room in (None, forwarder.room):
                forwarder.missed(brief_since)

    def receive(self, room: str, event: RoomEvent) -> None:
        self.watch(room)
        self.forwarders[room].put(event)

    def ask(self, request: CommandRequest) -> None:
        self.commands.submit(request)

    def _react(self, room: str, post: MessagePosted) -> None:
        if post.command:
            self.ask(CommandRequest(room, post.sender, post.command, post.message))
        elif says_solved(post.message):
            self.ask(CommandRequest(room, post.sender, ChatCommand("solved"), post.message, unasked=True))
        elif self.settings.hints:
            self.hints.submit(room, post)

    async def run(self, stop: asyncio.Event) -> None:
        """Until `stop` is set. What is queued then gets a few seconds to reach the service."""
        async with self.client:
            jobs = (self.adapter.run(self), self.commands.run(), self.hints.run(), self.reminders.run())
            await run_until(lambda: self._drain(stop), self.tasks, *jobs)

    async def _drain(self, stop: asyncio.Event) -> None:
        await stop.wait()
        with suppress(TimeoutError):
            async with asyncio.timeout(DRAIN_SECONDS):
                for forwarder in list(self.forwarders.values()):
                    await forwarder.idle.wait()
        for forwarder in self.forwarders.values():
            if not forwarder.idle.is_set():
                log.warning("%s: stopping with events that the service has not taken", forwarder.channel)
