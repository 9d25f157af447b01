"""A platform that is only a list, for tests of what all bots share."""

from datetime import UTC, datetime
from uuid import uuid4

from tests.bots.chat import Chat
from unbraid.bots.adapter import ALWAYS, Adapter
from unbraid.bots.events import posted


class MemoryChat(Chat, Adapter):
    room, has_history = "room", False

    def __init__(self, url):
        super().__init__(url)
        self.past, self.sent = [], []
        self.shown = {}
        """By room and person: since when they may read it, or `None`. The default is always."""

    def adapter(self):
        return self

    def names(self, room):
        return ["unbraid"]

    async def run(self, listener):
        self.listener = listener
        listener.watch(self.room)

    async def history(self, room, since, thorough):
        return [post for post in self.past if post.message.timestamp >= since]

    async def readable(self, request, rooms):
        return {room: since for room in rooms if (since := self.shown.get((room, request.sender), ALWAYS))}

    async def readable_by_all(self, room, audience):
        return ALWAYS

    async def tell(self, request, lines):
        self.sent += [(request.sender, str(line)) for line in lines]

    async def say(self, who, what, room=None, **fields):
        if not isinstance(what, str):  # the bot, to a room
            self.sent += [(who, str(line)) for line in what]
            return None
        post = posted(who, author=who, text=what, **{"id": uuid4().hex, "timestamp": datetime.now(UTC)} | fields)
        self.past.append(post)
        self.listener.receive(room or self.room, post)
        return post.message.id

    async def told(self, user):
        return [line for to, line in self.sent if to == user]
