"""People on a real IRC server, as plain sockets."""

import asyncio
import re
import socket
from uuid import uuid4

from tests.bots.chat import Chat
from tests.client.proxy import Proxy
from unbraid.bots.platforms.irc import Irc, IrcServer


class Lobby:
    """Connections that were opened a test early, since InspIRCd welcomes newcomers only once a second."""

    def __init__(self, port):
        self.port = port
        self.waiting = [self._open() for _ in range(4)]

    def _open(self):
        connection = socket.create_connection(("127.0.0.1", self.port))
        hello = f"CAP REQ :message-tags echo-message\r\nNICK w{uuid4().hex[:6]}\r\nUSER u 0 * :u\r\nCAP END\r\n"
        connection.sendall(hello.encode())
        return connection

    def take(self):
        self.waiting.append(self._open())
        return self.waiting.pop(0)

    def close(self):
        for connection in self.waiting:
            connection.close()


class Person:
    async def connect(self, lobby, nick):
        self.reader, self.writer = await asyncio.open_connection(sock=lobby.take())
        self.lines = []
        await self._read_until(b" 001 ")
        await self.send(f"NICK {nick}")
        return self

    async def send(self, line=b""):
        """Returns, with what came meanwhile, once the server has dealt with the line."""
        start, mark = len(self.lines), uuid4().hex.encode()
        self.writer.write((line if isinstance(line, bytes) else line.encode()) + b"\r\nPING :" + mark + b"\r\n")
        await self._read_until(mark)
        return b"".join(self.lines[start:]).decode(errors="replace")

    async def _read_until(self, mark):
        while mark not in (line := await self.reader.readline()):
            assert line, self.lines
            self.lines.append(line)


class IrcChat(Chat):
    def __init__(self, url, lobby):
        super().__init__(url)
        tag = uuid4().hex[:6]
        self.room, self.helpers, self.nick = f"#help{tag}", f"#staff{tag}", f"b{tag}"
        self.lobby, self.proxy, self.people = lobby, Proxy(lobby.port), {}

    async def start(self):
        await asyncio.gather(*map(self.person, ("ana", "bo", "cy")))

    async def close(self):
        for person in self.people.values():
            person.writer.write(b"QUIT\r\n")
            await person.reader.read()
            person.writer.close()
        self.proxy.__exit__()
        await super().close()

    def adapter(self, helpers=None, rooms=None, logged=(), **network):
        settings = {"host": "127.0.0.1", "port": self.proxy.port, "tls": False, "nick": self.nick, "pace": 0}
        self.irc = Irc(IrcServer(**settings | network), rooms or [self.room], helpers, logged)
        return self.irc

    async def delivered(self):
        link, see, ponged = self.irc.connection, self.irc.connection.see, asyncio.Event()
        link.see = lambda line: ponged.set() if line.command == "PONG" else see(line)
        await link.rawmsg("PING", "done")
        await ponged.wait()
        link.see = see

    async def person(self, nick):
        if nick not in self.people:
            self.people[nick] = await Person().connect(self.lobby, nick)
            await self.people[nick].send(f"JOIN {self.room},{self.helpers}")
        return self.people[nick]

    def account(self, user):
        return user

    def mention(self, user, name):
        return {"text": f"{name}:"}

    async def say(self, user, text, reply_to=None, bot=False, room=None):
        tags = f"@+draft/reply={reply_to} " if reply_to else ""
        echo = await (await self.person(user)).send(
            f"{tags}{'NOTICE' if bot else 'PRIVMSG'} {room or self.room} :{text}"
        )
        ids = re.findall(rf"msgid=([^; ]+)\S* :{user}!\S+ (?:PRIVMSG|NOTICE)", echo)
        return ids[-1] if ids else None

    async def rename(self, user, name):
        await self.people[user].send(f"NICK {name}")

    async def raw_from_bot(self, user):
        await self.people[user].send()
        lines = (re.sub(rb"^@\S+ ", b"", line) for line in self.people[user].lines)
        return [line for line in lines if re.match(rf":{self.nick}\S* (NOTICE|PRIVMSG) ".encode(), line)]

    async def told(self, user, target=None):
        parts = (line.decode().rstrip("\r\n").split(" ", 3) for line in await self.raw_from_bot(user))
        return [text[1:] for _, _, to, text in parts if to == (target or user)]

    async def heard(self, room):
        return await self.told("cy", room)

    async def private_room(self, *users):
        room = f"#{uuid4().hex[:6]}"
        for user in users:
            await self.people[user].send(f"JOIN {room}\r\nMODE {room} +s")
        return room

    async def cut(self):
        self.proxy.cut()
