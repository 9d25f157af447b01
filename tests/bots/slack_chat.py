"""A stand-in for Slack's Web API and Socket Mode, written from Slack's documentation."""

import asyncio
import json
from collections import defaultdict
from uuid import uuid4

from aiohttp import web

from tests.bots.stand_in import StandIn
from unbraid.bots.platforms.slack import Slack, SlackApp

PAGE = 3


class SlackChat(StandIn):
    room, helpers = "C1", "C2"

    def __init__(self, url):
        super().__init__(url)
        self.scopes = "channels:history,channels:read,chat:write,groups:read,users:read"
        self.names, self.messages, self.posts, self.acknowledged, self.frames = {"UBOT": "unbraid"}, {}, [], {}, []
        self.calls, self.history_open = [], asyncio.Event()
        self.history_open.set()
        self.rooms = {"C1": "help", "C2": "staff"}
        self.private, self.guests = set(), set()
        self.members = defaultdict(lambda: {"UBOT", "UANA", "UBO", "UCY"})
        self.faults = {}
        """Answers that a method gives before its proper one."""

    def adapter(self, helpers=None, rooms=(), **tokens):
        tokens = {"bot_token": "xoxb-1", "app_token": "xapp-1"} | tokens
        return Slack(SlackApp(api_url=f"http://{self.address}/api/", **tokens), rooms, helpers)

    async def converse(self, connection):
        self.socket = connection
        await connection.send_json({"type": "hello"})
        async for frame in connection:
            self.acknowledged[frame.json()["envelope_id"]] = frame.json().get("payload")

    async def api(self, request):
        method = request.match_info["path"]
        is_json = request.content_type == "application/json"
        given = {**request.query, **(await request.json() if is_json else await request.post())}
        token = "xapp-1" if method == "apps.connections.open" else "xoxb-1"
        if request.headers["Authorization"] != f"Bearer {token}":
            return web.json_response({"ok": False, "error": "invalid_auth"})
        self.calls.append((method, given))
        if method == "conversations.history":
            await self.history_open.wait()
        if self.faults.get(method):
            return self.faults[method].pop(0)
        return web.json_response({"ok": True, **self._answer(method, given)}, headers={"X-OAuth-Scopes": self.scopes})

    def _answer(self, method, given):
        match method:
            case "auth.test":
                return {"user_id": "UBOT", "bot_id": "B0", "team_id": "T1", "url": "https://team.example/"}
            case "apps.connections.open":
                return {"url": f"ws://{self.address}/socket"}
            case "users.conversations":
                kinds = {room: "private_channel" if room in self.private else "public_channel" for room in self.rooms}
                joined = [room for room in self.rooms if given.get("user", "UBOT") in self.members[room]]
                listed = [{"id": room, "name": self.rooms[room]} for room in joined if kinds[room] in given["types"]]
                return {"channels": listed}
            case "conversations.members":
                return {"members": sorted(self.members[given["channel"]])}
            case "users.info":
                return {"user": self._user(given["user"])}
            case "conversations.history":
                roots = [m for m in self._in(given["channel"]) if m.get("thread_ts", m["ts"]) == m["ts"]]
                return _page(roots if "oldest" in given and "latest" not in given else roots[::-1], given)
            case "conversations.replies" if given["ts"] not in self.messages:
                return {"ok": False, "error": "thread_not_found"}
            case "conversations.replies":
                return _page([m for m in self._in(given["channel"]) if m.get("thread_ts") == given["ts"]], given)
            case "chat.postMessage" | "chat.postEphemeral":
                self.posts.append(given)
                return {}
        raise AssertionError(method)

    def _in(self, room):
        return [message for _, message in sorted(self.messages.items()) if message["channel"] == room]

    def _user(self, account):
        profile = {"display_name": self.names.get(account, account[1:].lower())}
        return {"id": account, "team_id": "T1", "is_restricted": account in self.guests, "profile": profile}

    def account(self, user):
        return f"U{user.upper()}"

    def mention(self, user, name):
        return {"text": f"<@{self.account(user)}>"}

    async def envelope(self, kind, payload):
        self.frames.append({"envelope_id": uuid4().hex, "type": kind, "payload": payload | {"team_id": "T1"}})
        await self.push(self.frames[-1])
        return self.frames[-1]["envelope_id"]

    async def event(self, **event):
        event = {"type": "message", "channel": self.room, "channel_type": "channel", **event}
        await self.envelope("events_api", {"type": "event_callback", "event_id": uuid4().hex, "event": event})

    async def redeliver(self):
        for frame in self.frames:
            await self.push(frame | {"retry_attempt": 1})

    async def say(self, user, text, reply_to=None, in_thread=None, bot=False, at=None, room=None, **extra):
        ts = f"{(at or self.now()).timestamp():.6f}"
        text = text if text.startswith("<@") else text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
        message = {"ts": ts, "user": self.account(user), "text": text, "channel": room or self.room}
        if root := in_thread or reply_to:
            message["thread_ts"] = root
            self.messages[root] |= {"thread_ts": root, "latest_reply": ts}
        self.messages[ts] = message | ({"bot_id": "B1"} if bot else {}) | extra
        await self.event(**self.messages[ts])
        return ts

    async def edit(self, user, id, text):
        self.messages[id] = self.messages[id] | {"text": text, "edited": {"user": self.account(user)}}
        await self.event(subtype="message_changed", hidden=True, ts="1.1", message=self.messages[id])

    async def delete(self, user, id):
        del self.messages[id]
        await self.event(subtype="message_deleted", hidden=True, ts="1.2", deleted_ts=id)

    async def rename(self, user, name):
        self.names[self.account(user)] = name
        await self.event(type="user_change", user=self._user(self.account(user)))

    async def slash(self, user, text, room=None):
        command = {"command": "/unbraid", "text": text, "user_id": self.account(user), "channel_id": room or self.room}
        return await self.envelope("slash_commands", command)

    async def told(self, user):
        return [_words(post) for post in self.posts if post.get("user") == self.account(user)]

    async def heard(self, room):
        return [_words(post) for post in self.posts if post["channel"] == room and "user" not in post]

    async def private_room(self, *users):
        self.rooms[room := f"G{len(self.rooms)}"] = "private"
        self.private.add(room)
        self.members[room] = {"UBOT", *map(self.account, users)}
        return room

    async def cut(self):
        await self.push({"type": "disconnect", "reason": "refresh_requested"})
        self.socket = None


def _page(messages, given):
    messages = [
        m for m in messages if float(given.get("oldest", 0)) < float(m["ts"]) < float(given.get("latest", "inf"))
    ]
    start = int(given.get("cursor") or 0)
    cursor = str(start + PAGE) if start + PAGE < len(messages) else ""
    return {"messages": messages[start : start + PAGE], "response_metadata": {"next_cursor": cursor}}


def _words(post):
    (block,) = json.loads(post["blocks"]) if isinstance(post["blocks"], str) else post["blocks"]
    return "\n".join(
        "".join(part.get("url") or part["text"] for part in line["elements"]) for line in block["elements"]
    )
