"""What a bot says unasked, where its operator has turned that on."""

import asyncio
import logging
from collections.abc import Mapping
from datetime import UTC, datetime, timedelta

from cachetools import LRUCache

from ..client.process import describe, is_absent
from ..schema import HINT_SCORE, NEAREST, Question
from ..schema.text import count
from .adapter import CommandRequest
from .answers import LISTED
from .commands import is_stale
from .events import ChatCommand, MessagePosted, relay_of
from .forwarder import RoomForwarder
from .lines import Line
from .quoting import answer_lines, asked
from .settings import Pick
from .view import Rooms, View

log = logging.getLogger(__name__)

LONGEST_INTERVAL = 30.0
OLDEST = timedelta(days=1)
"""How long after it fell due a question is still worth a notice."""
MOST_WAITING = 200


class Reminders:
    """Tells the helpers' room of questions that have waited for an answer."""

    def __init__(self, rooms: Rooms, forwarders: Mapping[str, RoomForwarder], wait: timedelta) -> None:
        self.client, self.adapter, self.forwarders, self.wait = rooms.client, rooms.adapter, forwarders, wait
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
        waiting = self.client.iter_questions(channel, outcome=["ignored", "replied"], since=first, until=last)
        due = [question async for question in waiting if (channel, question.id) not in self.told][::-1]
        if not due:
            return
        place, since = self.adapter.title(room), await self.adapter.readable_by_all(room, helpers)
        shown = View({channel: since} if since else {}).questions(due)
        if len(shown) < len(due):
            log.warning("%s: a question is kept from the helpers, as not all of them surely may read it", place)
        lines = [Line(f"Waiting in {place}: {asked(question)}", question.url) for question in shown[:LISTED]]
        if len(shown) > LISTED:
            lines.append(Line(f"And {count(len(shown) - LISTED, 'more question')} in {place}."))
        if lines:
            await self.adapter.say(helpers, lines)
        self.told.update({(channel, question.id): None for question in due})


class Hints:
    """Tells someone who has just asked a question, privately, where it was answered before."""

    def __init__(self, rooms: Rooms, pick: Pick | None) -> None:
        self.rooms, self.pick = rooms, pick
        self.queue: asyncio.Queue[CommandRequest] = asyncio.Queue(MOST_WAITING)
        self.told: LRUCache[tuple[str, str, str], None] = LRUCache(100_000)

    def submit(self, room: str, post: MessagePosted) -> None:
        message = post.message
        follows = (message.reply_to or message.in_thread) and not message.new_thread
        # Someone behind a bridge cannot be reached privately.
        if not (follows or message.bot or message.kind != "message" or relay_of(message) or self.queue.full()):
            self.queue.put_nowait(CommandRequest(room, post.sender, ChatCommand("similar"), message, unasked=True))

    async def run(self) -> None:
        while True:
            request = await self.queue.get()
            try:
                await self._hint(request)
            except Exception as error:  # no hint may stop the bot
                log.warning("%s: could not give a hint: %s", self.rooms.channels[request.room], describe(error))
            self.queue.task_done()

    async def _hint(self, request: CommandRequest) -> None:
        message = request.message
        if is_stale(message):
            return
        page = await self.rooms.client.questions(self.rooms.channels[request.room], open=False, since=message.timestamp)
        question = next((each for each in page.messages if each.id == message.id and not each.answer), None)
        earlier = question and await self._earlier(question, await self.rooms.view(request, everywhere=True))
        if earlier and (key := (request.sender, earlier.channel, earlier.id)) not in self.told:
            self.told[key] = None
            text = asked(earlier, self.rooms.title(earlier.channel))
            lines = [Line("This may have been answered before:"), Line(text, earlier.url), *answer_lines(earlier)]
            await self.rooms.adapter.tell(request, lines)

    async def _earlier(self, question: Question, view: View) -> Question | None:
        """The best answered question, if it is close enough to be offered unasked."""
        query = {"limit": NEAREST, "min_score": 0 if self.pick else HINT_SCORE, "answered": True}
        found = await self.rooms.similar(view, question.full_text, question, **query)
        # Whoever asks a second time has seen the first answer.
        nearest = [each for each, _ in found if each.answer and each.person != question.person][:NEAREST]
        picked = await asyncio.to_thread(self.pick, question.full_text, nearest) if self.pick else nearest
        return next(iter(picked), None)
