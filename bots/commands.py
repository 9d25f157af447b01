"""Recognises `!threads`, `unbraid: threads` or `@unbraid threads`, and sees that each is answered once."""

import asyncio
import logging
import re
from collections import Counter
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta

from cachetools import LRUCache

from ..client import ServiceError, Unreachable
from ..client.process import describe, if_there
from ..schema import Message
from .adapter import CommandRequest
from .answers import HELP, Answerer, ThreadKey
from .events import ChatCommand, relay_of
from .lines import Line
from .view import Rooms

log = logging.getLogger(__name__)

_COMMAND = re.compile(rf"({'|'.join(HELP)}|help)(?:\s+(.{{1,1000}}))?", re.IGNORECASE | re.ASCII)
MOST_WAITING = 50
MOST_PER_PERSON = 4
STALE = timedelta(minutes=10)
AWAY = "I cannot read the threads just now. Please ask again in a while."
BRIDGED = "I answer only in private, and cannot do that through a bridge."


def parse(words: str) -> ChatCommand | None:
    match = _COMMAND.fullmatch(words.strip())
    return ChatCommand(match[1].lower(), (match[2] or "").strip()) if match else None


def recognise(text: str, trigger: str, names: Sequence[str]) -> ChatCommand | None:
    text = text.strip()
    if trigger and text.startswith(trigger):
        command = parse(text[len(trigger) :])
        if command and command.name != "help":  # `!help` is what people shout, and what other bots answer
            return command
    name = "|".join(re.escape(name.removeprefix("@")) for name in sorted(names, key=len, reverse=True))
    addressed = re.match(rf"<?@(?:{name})>?[:,]?\s|(?:{name})[:,]", text, re.IGNORECASE) if name else None
    return parse(text[addressed.end() :]) if addressed else None


def says_solved(message: Message) -> bool:
    """In a reply, the one word needs no trigger."""
    follows = message.reply_to or message.in_thread
    return bool(follows) and not message.bot and message.text.strip().rstrip(".!").lower() == "solved"


def is_stale(message: Message) -> bool:
    return message.timestamp is not None and datetime.now(UTC) - message.timestamp > STALE


class CommandQueue:
    """Takes requests one at a time, apart from the forwarders, so that a slow answer holds up no message."""

    def __init__(self, rooms: Rooms) -> None:
        self.rooms, self.client, self.adapter = rooms, rooms.client, rooms.adapter
        self.queue: asyncio.Queue[CommandRequest] = asyncio.Queue(MOST_WAITING)
        self.waiting: Counter[str] = Counter()
        self.listed: LRUCache[tuple[str, str | None], list[ThreadKey]] = LRUCache(10_000)

    def submit(self, request: CommandRequest) -> None:
        if is_stale(request.message):
            return
        if self.queue.full() or self.waiting[request.sender] >= MOST_PER_PERSON:
            log.warning("%s: too many requests are waiting; one was ignored", self.rooms.channels[request.room])
            return
        self.waiting[request.sender] += 1
        self.queue.put_nowait(request)

    async def run(self) -> None:
        while True:
            request = await self.queue.get()
            try:
                await self._serve(request)
            except Exception as error:  # no request may stop the bot
                log.warning("%s: could not answer: %s", self.rooms.channels[request.room], describe(error))
            self.waiting -= Counter([request.sender])
            self.queue.task_done()

    async def _serve(self, request: CommandRequest) -> None:
        channel = self.rooms.channels[request.room]
        try:
            noted = await if_there(self.client.message(channel, _reply_id(request))) if request.message.id else None
            if noted:
                return
            lines = await self._answer(channel, request)
        except (Unreachable, ServiceError):
            await self._send(request, [Line(AWAY)])
            raise
        await self._send(request, lines)
        if request.message.id:
            await self._record(channel, request)

    async def _answer(self, channel: str, request: CommandRequest) -> list[Line]:
        if relay_of(request.message) and request.command.name != "solved":
            return [Line(BRIDGED)]
        person = (channel, request.message.author_id)
        answer = await Answerer(self.rooms, request, self.listed.get(person, [])).answer()
        if answer.listed:
            self.listed[person] = answer.listed
        return answer.lines

    async def _send(self, request: CommandRequest, lines: list[Line]) -> None:
        if request.unasked:
            return
        if request.respond:
            await request.respond(lines)
        elif relay_of(request.message):  # a private answer would reach the bridge; these lines quote nobody
            await self.adapter.say(request.room, lines, request.message.in_thread)
        else:
            await self.adapter.tell(request, lines)

    async def _record(self, channel: str, request: CommandRequest) -> None:
        # Not the answer's text: it was private, and its quotes would outlive the deletion of what they quote.
        await self.client.post(
            channel,
            id=_reply_id(request),
            author=self.adapter.names(request.room)[0],
            text=f"(answered: {request.command.name})",
            bot=True,
            reply_to=request.message.id,
            kind="system" if request.unasked else "message",
            metadata={"unbraid": "answer"},
        )


def _reply_id(request: CommandRequest) -> str:
    return f"answer:{request.message.id}"[:256]
