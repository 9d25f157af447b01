"""What a bot says unasked, where its operator has turned that on."""

import asyncio
import logging
from collections.abc import Callable, Mapping
from datetime import UTC, datetime, timedelta

from cachetools import LRUCache

from ..client import AsyncClient
from ..client.process import is_absent
from .adapter import Adapter, CommandRequest, describe
from .answers import LISTED, answered_threads, waiting_question
from .commands import is_stale
from .events import ChatCommand, MessagePosted, relay_of
from .forwarder import RoomForwarder
from .lines import Line, count

log = logging.getLogger(__name__)

LONGEST_INTERVAL = 30.0
OLDEST = timedelta(days=1)
"""How long after it fell due a question is still worth a notice."""
MOST_WAITING = 200
MOST_HINTED = 2


class Reminders:
    """Tells the helpers' room of questions that have waited."""

    def __init__(
        self, client: AsyncClient, adapter: Adapter, forwarders: Mapping[str, RoomForwarder], wait: timedelta
    ) -> None:
        self.client, self.adapter, self.forwarders, self.wait = client, adapter, forwarders, wait
        self.started = datetime.now(UTC)
        self.told: LRUCache[tuple[str, str], None] = LRUCache(100_000)

    async def run(self) -> None:
        while self.adapter.helpers:
            await asyncio.sleep(min(LONGEST_INTERVAL, max(0.1, self.wait.total_seconds() / 4)))
            for forwarder in list(self.forwarders.values()):
                # While a room is behind, the answer may be in its queue.
                if forwarder.room == self.adapter.helpers or not forwarder.idle.is_set():
                    continue
                try:
                    await self._remind(forwarder.room, forwarder.channel, self.adapter.helpers)
                except Exception as error:  # the next round tries again
                    if not is_absent(error):
                        log.warning("%s: could not tell the helpers: %s", forwarder.channel, describe(error))

    async def _remind(self, room: str, channel: str, helpers: str) -> None:
        # Only what fell due since the start: a restart repeats no notice, and a backfill causes none.
        now = datetime.now(UTC)
        first, last = max(self.started, now - OLDEST) - self.wait, now - self.wait
        waiting = self.client.iter_questions(channel, since=first, until=last)
        due = [question async for question in waiting if (channel, question.id) not in self.told][::-1]
        if not due:
            return
        place = self.adapter.title(room)
        lines = [
            Line(f"Waiting in {place}: {await waiting_question(self.client, question)}", question.url)
            for question in due[:LISTED]
        ]
        if len(due) > LISTED:
            lines.append(Line(f"And {count(len(due) - LISTED, 'more question')} in {place}."))
        await self.adapter.say(helpers, lines)
        self.told.update({(channel, question.id): None for question in due})


class Hints:
    """Tells someone who has just asked a question, privately, where it was answered before."""

    def __init__(self, client: AsyncClient, adapter: Adapter, channel_of: Callable[[str], str]) -> None:
        self.client, self.adapter, self.channel_of = client, adapter, channel_of
        self.queue: asyncio.Queue[CommandRequest] = asyncio.Queue(MOST_WAITING)
        self.told: LRUCache[tuple[str, str, str], None] = LRUCache(100_000)

    def submit(self, room: str, post: MessagePosted) -> None:
        message = post.message
        follows = (message.reply_to or message.in_thread) and not message.new_thread
        # Someone behind a bridge cannot be reached privately.
        if not (follows or message.bot or message.kind != "message" or relay_of(message) or self.queue.full()):
            self.queue.put_nowait(CommandRequest(room, post.sender, ChatCommand("hint"), message))

    async def run(self) -> None:
        while True:
            request = await self.queue.get()
            try:
                await self._hint(self.channel_of(request.room), request)
            except Exception as error:  # no hint may stop the bot
                log.warning("%s: could not give a hint: %s", self.channel_of(request.room), describe(error))
            self.queue.task_done()

    async def _hint(self, channel: str, request: CommandRequest) -> None:
        message = request.message
        if is_stale(message):
            return
        waiting = await self.client.questions(channel, since=message.timestamp)
        question = next((each for each in waiting.messages if each.id == message.id), None)
        if question is None:
            return
        similar = await self.client.similar(channel, question.text, exclude=question.thread_id)
        found = [thread for thread in similar.threads if thread.answer][:MOST_HINTED]
        if found and (channel, request.sender, found[0].id) not in self.told:
            self.told[channel, request.sender, found[0].id] = None
            title = f"This may have been answered before in {self.adapter.title(request.room)}:"
            await self.adapter.tell(request, [Line(title), *answered_threads(found, numbered=False)])
