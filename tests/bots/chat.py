"""What the tests do in a chat, whatever its platform, and what they then see in the service."""

import asyncio
import inspect
from contextlib import asynccontextmanager, suppress
from uuid import uuid4

from unbraid.bots.adapter import CommandRequest
from unbraid.bots.bot import Bot
from unbraid.bots.events import ChatCommand
from unbraid.bots.settings import BotSettings
from unbraid.client import AsyncClient, ServiceError


async def until(condition, seconds=120):
    pause = 0.004
    async with asyncio.timeout(seconds):
        while True:
            result = condition()
            if result := await result if inspect.isawaitable(result) else result:
                return result
            await asyncio.sleep(pause := min(pause * 1.3, 0.05))


async def settled(bot):
    """Once the bot has stored, reconciled and answered all that it has been given."""

    def is_done(forwarder):
        return forwarder.idle.is_set() and (forwarder.catching_up is None or forwarder.catching_up.done())

    await until(lambda: all(map(is_done, bot.forwarders.values())))
    await bot.commands.queue.join()
    await bot.hints.queue.join()


class Chat:
    """A platform's side gives `room`, `helpers`, `adapter`, `say`, `told`, `heard` and `cut`, and if it has them,
    `edit`, `delete` and `rename`."""

    def __init__(self, url):
        self.url, self.prefix = url, f"{uuid4().hex[:8]}/"
        self.client = AsyncClient(url, api_key="")

    @property
    def channel(self):
        return self.prefix + self.room

    async def start(self):
        pass

    async def close(self):
        await self.client.aclose()

    async def connected(self):
        pass

    async def delivered(self):
        """Once the platform has dealt with all that the bot has sent."""

    def bot(self, adapter=None, **settings):
        return Bot(adapter or self.adapter(), BotSettings(**{"url": self.url, "prefix": self.prefix, **settings}))

    @asynccontextmanager
    async def running(self, adapter=None, **settings):
        """A bot that is live in all its rooms. If it stops by itself, so does the test."""
        bot, stop = self.bot(adapter, **settings), asyncio.Event()
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(bot.run(stop))
            await until(lambda: bot.watches(self.room))
            await self.connected()
            await settled(bot)
            yield bot
            stop.set()

    async def fails(self, adapter=None, **settings):
        await asyncio.wait_for(self.bot(adapter, **settings).run(asyncio.Event()), 90)

    async def stored(self, *, system=False):
        with suppress(ServiceError):
            everything = [each async for each in self.client.iter_messages(self.channel)]
            return [each for each in everything if each.status == "assigned" and (system or each.kind != "system")]
        return []

    async def texts(self):
        return [each.text for each in await self.stored()]

    async def arrived(self, ending):
        async def found():
            return [each for each in await self.stored(system=True) if each.text.endswith(ending)]

        return (await until(found))[-1]

    async def ask(self, user, command, **links):
        """The private answer, once the bot has finished with the request."""
        before, answered = len(await self.told(user)), await self._answers()
        await self.say(user, command, **links)

        async def done():
            return await self._answers() > answered

        await until(done)
        await self.delivered()
        return "\n".join((await self.told(user))[before:])

    async def shown_since(self, bot, user, room):
        """Since when the bot would show the room to this person."""
        request = CommandRequest(self.room, self.account(user), ChatCommand("similar"), None)
        return (await bot.adapter.readable(request, [room])).get(room)

    async def _answers(self):
        return sum(each.id.startswith("answer:") for each in await self.stored())
