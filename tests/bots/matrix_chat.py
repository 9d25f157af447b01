"""People on a real Synapse."""

from urllib.parse import quote
from uuid import uuid4

import httpx

from tests.bots.chat import Chat
from tests.bots.servers import BRIDGE_TOKEN
from tests.client.proxy import Proxy
from unbraid.bots.platforms.matrix import Matrix


class MatrixChat(Chat):
    def __init__(self, url, port):
        super().__init__(url)
        self.http = httpx.AsyncClient(base_url=f"http://127.0.0.1:{port}/_matrix/client/v3", timeout=90, verify=False)
        self.proxy, self.tag, self.people, self.joined = Proxy(port), uuid4().hex[:6], set(), set()

    async def start(self):
        bot = await self.call(
            "POST",
            "/register",
            {"username": f"bot{self.tag}", "password": "x", "auth": {"type": "m.login.dummy"}},
            token=None,
        )
        self.token, self.user = bot["access_token"], bot["user_id"]
        self.room = await self.create_room()

    async def close(self):
        self.proxy.__exit__()
        await self.http.aclose()
        await super().close()

    def adapter(self, helpers=None, rooms=None, token=None):
        return Matrix(self.proxy.url, token or self.token, rooms or [self.room], helpers)

    async def call(self, method, path, body=None, token=BRIDGE_TOKEN, **query):
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        response = await self.http.request(method, path, json=body, params=query, headers=headers)
        assert response.is_success, response.text
        return response.json()

    def account(self, user):
        return f"@p_{user}{self.tag}:localhost"

    async def act(self, user, method, path, body=None, **query):
        if user not in self.people:
            self.people.add(user)
            await self.call(
                "POST",
                "/register",
                {"type": "m.login.application_service", "username": f"p_{user}{self.tag}", "inhibit_login": True},
            )
            await self.act(user, "PUT", f"/profile/{self.account(user)}/displayname", {"displayname": user})
        return await self.call(method, path, body, user_id=self.account(user), **query)

    async def create_room(self, **options):
        room = (await self.act("ana", "POST", "/createRoom", {"preset": "public_chat", **options}))["room_id"]
        self.joined.add(("ana", room))
        return room

    async def private_room(self, *users):
        """Made public first, since the server encrypts what starts out private."""
        room = await self.create_room(invite=[self.user])
        for user in set(users) - {"ana"}:
            self.joined.add((user, room))
            await self.act(user, "POST", f"/join/{quote(room)}", {})
        await self.set_state("join_rules", room, join_rule="invite")
        return room

    async def set_state(self, kind, room=None, **content):
        await self.act("ana", "PUT", f"/rooms/{quote(room or self.room)}/state/m.room.{kind}/", content)

    async def send(self, user, content, room=None, **query):
        room = room or self.room
        if (user, room) not in self.joined:
            self.joined.add((user, room))
            await self.act(user, "POST", f"/join/{quote(room)}", {}, **query)
        path = f"/rooms/{quote(room)}/send/m.room.message/{uuid4().hex}"
        return (await self.act(user, "PUT", path, {"msgtype": "m.text", **content}, **query))["event_id"]

    def mention(self, user, name):
        return {"text": "so,", "mentions": [self.account(user)]}

    async def say(self, user, text, reply_to=None, in_thread=None, bot=False, at=None, mentions=(), room=None):
        content = {"body": text, "msgtype": "m.notice" if bot else "m.text", "m.mentions": {"user_ids": mentions}}
        if in_thread:
            relation = {"rel_type": "m.thread", "event_id": in_thread, "is_falling_back": True}
            content["m.relates_to"] = relation | {"m.in_reply_to": {"event_id": in_thread}}
        elif reply_to:
            content["m.relates_to"] = {"m.in_reply_to": {"event_id": reply_to}}
            content["body"] = f"> <@someone:localhost> what was said\n> before\n\n{text}"
        return await self.send(user, content, room, **{"ts": int(at.timestamp() * 1000)} if at else {})

    async def edit(self, user, id, text):
        new, relation = {"msgtype": "m.text", "body": text}, {"rel_type": "m.replace", "event_id": id}
        await self.send(user, {"body": f"* {text}", "m.new_content": new, "m.relates_to": relation})

    async def delete(self, user, id):
        await self.act(user, "PUT", f"/rooms/{quote(self.room)}/redact/{quote(id)}/{uuid4().hex}", {})

    async def rename(self, user, name):
        path = f"/rooms/{quote(self.room)}/state/m.room.member/{self.account(user)}"
        await self.act(user, "PUT", path, {"membership": "join", "displayname": name})

    async def events(self, room):
        return (await self.call("GET", f"/rooms/{quote(room)}/messages", token=self.token, dir="f", limit=500))["chunk"]

    async def sent(self, room):
        own = (event for event in await self.events(room) if event["sender"] == self.user)
        return [event["content"] for event in own if event["type"] == "m.room.message"]

    async def heard(self, room):
        return [content["body"] for content in await self.sent(room)]

    async def private_rooms(self, user):
        async def is_private(room):
            members = {event["state_key"] for event in await self.events(room) if event["type"] == "m.room.member"}
            return members == {self.user, self.account(user)} and ("ana", room) not in self.joined

        rooms = (await self.call("GET", "/joined_rooms", token=self.token))["joined_rooms"]
        return [room for room in rooms if await is_private(room)]

    async def told(self, user):
        return [body for room in await self.private_rooms(user) for body in await self.heard(room)]

    async def cut(self):
        self.proxy.cut()
