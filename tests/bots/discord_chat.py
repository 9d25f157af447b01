"""A stand-in for Discord's REST API and gateway, written from Discord's documentation."""

import json
import re
from collections import defaultdict

import discord
import yarl
from aiohttp import web

from tests.bots.stand_in import StandIn
from unbraid.bots.platforms.discord import Discord

GUILD, BOT, FORUM = "100", "9" * 17, "103"
ACCOUNTS = {name: str(digit) * 17 for digit, name in enumerate(("ana", "bo", "cy", "relay"), 1)} | {"unbraid": BOT}
STAFF, JAILED = "201", "202"
MESSAGE_CONTENT, HAS_THREAD, VIEW = 1 << 15, 1 << 5, 1 << 10


def reply(body, status=200, **headers):
    return web.Response(
        body=json.dumps(body).encode(), status=status, headers={"Content-Type": "application/json"} | headers
    )


class DiscordChat(StandIn):
    room, helpers = "101", "102"

    def __init__(self, url, monkeypatch):
        super().__init__(url)
        self.monkeypatch, self.sequence, self.frames = monkeypatch, 0, []
        self.permissions = discord.Permissions(view_channel=True, send_messages=True, read_message_history=True)
        self.permissions.send_messages_in_threads = True
        self.rooms = {self.room: ("help", 0), self.helpers: ("staff", 0), FORUM: ("forum", 15)}
        self.overwrites, self.roles = defaultdict(list), defaultdict(list)
        self.has_intent = self.open_dms = True
        self.messages, self.threads, self.nicks, self.posts, self.commands, self.faults = {}, {}, {}, [], [], []

    async def start(self):
        await super().start()
        self.monkeypatch.setattr(discord.http.Route, "BASE", f"http://{self.address}/api")
        self.monkeypatch.setattr(
            discord.gateway.DiscordWebSocket, "DEFAULT_GATEWAY", yarl.URL(f"ws://{self.address}/socket")
        )
        self.monkeypatch.setattr(discord.Client, "before_identify_hook", _no_wait)

    def adapter(self, helpers=None, rooms=(), token="token"):
        adapter = Discord(token, rooms, helpers)
        adapter.client._connection.guild_ready_timeout = 0.02
        return adapter

    async def converse(self, connection):
        await connection.send_json({"op": 10, "d": {"heartbeat_interval": 600_000}})
        async for frame in connection:
            if frame.json()["op"] != 2:
                continue
            if frame.json()["d"]["intents"] & MESSAGE_CONTENT and not self.has_intent:
                await connection.close(code=4014)
                return
            self.socket = connection
            ready = {"user": self._user("unbraid"), "guilds": [{"id": GUILD, "unavailable": True}], "session_id": "s"}
            await self.dispatch("READY", ready | {"resume_gateway_url": f"ws://{self.address}/socket"})
            await self.dispatch("GUILD_CREATE", self._guild())

    async def api(self, request):
        if request.headers.get("Authorization", "Bot token") != "Bot token":
            return reply({"message": "401: Unauthorized", "code": 0}, 401)
        body = await request.json() if request.can_read_body else None
        match request.method, *request.match_info["path"].split("/"):
            case "GET", "users", "@me":
                return reply(self._user("unbraid"))
            case "GET", "oauth2", "applications", "@me":
                about = {"id": BOT, "name": "unbraid", "description": "", "icon": None, "verify_key": ""}
                return reply(about | {"bot_public": False, "bot_require_code_grant": False, "owner": self._user("ana")})
            case "PUT", "applications", _, "commands":
                self.commands = body
                return reply([])
            case "GET", "channels", room, "messages":
                later = sorted(int(id) for id, m in self.messages.items() if m["channel_id"] == room)
                page = [id for id in later if id > int(request.query["after"])][: int(request.query["limit"])]
                return reply([self.messages[str(id)] for id in reversed(page)])
            case "GET", "channels", room, "threads", "archived", "public":
                archived = [t for t in self.threads.values() if t["thread_metadata"]["archived"]]
                return reply({"threads": [t for t in archived if t["parent_id"] == room], "has_more": False})
            case "GET", "channels", _, "messages", id:
                return reply(self.messages[id]) if id in self.messages else reply({"code": 10008}, 404)
            case "GET", "guilds", _, "members", id:
                (user,) = (name for name in ACCOUNTS if ACCOUNTS[name] == id)
                return reply(self._member(user) | {"user": self._user(user)})
            case "POST", "channels", forum, "threads":
                await self.open_thread(id := str(700 + len(self.threads)), parent=forum, name=body["name"])
                self.posts.append((id, body["message"]))
                return reply(self.threads[id] | {"message": self._message("unbraid", "", id)})
            case "POST", "users", "@me", "channels":
                return reply({"id": body["recipient_id"], "type": 1, "recipients": [self._user("ana")]})
            case "POST", "interactions", id, _, "callback":
                self.posts.append(("callback", body))
                return reply({"interaction": {"id": id, "type": 2}})
            case ("POST", "channels", place, "messages") | ("POST", "webhooks", _, place):
                return self._post(place, body)
        raise AssertionError(request.path)

    def _post(self, place, body):
        if self.faults:
            return self.faults.pop(0)
        if place == FORUM:
            return reply({"message": "Cannot send messages in a non-text channel", "code": 50008}, 400)
        if len(body["content"]) > 2000:
            return reply({"message": "Invalid Form Body", "code": 50035}, 400)
        if place in ACCOUNTS.values() and not self.open_dms:
            return reply({"message": "Cannot send messages to this user", "code": 50007}, 403)
        self.posts.append((place, body))
        return reply(self._message("unbraid", body["content"], self.room))

    def _user(self, user, bot=False):
        return {"id": ACCOUNTS[user], "username": user, "discriminator": "0", "avatar": None, "bot": bot}

    def _member(self, user):
        return {"nick": self.nicks.get(user), "roles": self.roles[user], "joined_at": None, "flags": 0}

    def _guild(self):
        channels = [{"id": id, "name": name, "type": kind, "position": 0} for id, (name, kind) in self.rooms.items()]
        return {
            "id": GUILD,
            "unavailable": False,
            "owner_id": "1",
            "roles": [
                {"id": GUILD, "name": "@everyone", "permissions": str(self.permissions.value)},
                *({"id": id, "name": id, "permissions": "0"} for id in (STAFF, JAILED)),
            ],
            "members": [self._member("unbraid") | {"user": self._user("unbraid")}],
            "channels": [each | {"permission_overwrites": self.overwrites[each["id"]]} for each in channels],
            "threads": [thread for thread in self.threads.values() if not thread["thread_metadata"]["archived"]],
        }

    def _message(self, user, text, room, at=None, bot=False):
        moment = at or self.now()
        named = [name for name, id in ACCOUNTS.items() if f"<@{id}>" in text]
        return {
            "id": str(discord.utils.time_snowflake(moment) + 1),
            "type": 0,
            "guild_id": GUILD,
            "channel_id": room,
            "author": self._user(user, bot),
            "member": self._member(user),
            "content": text,
            "timestamp": moment.isoformat(),
            "mentions": [self._user(name) | {"member": self._member(name)} for name in named],
            "mention_roles": [],
        }

    async def dispatch(self, kind, data):
        self.sequence += 1
        self.frames.append({"op": 0, "s": self.sequence, "t": kind, "d": data})
        await self.push(self.frames[-1])

    async def redeliver(self):
        for frame in self.frames:
            if frame["t"] == "MESSAGE_CREATE":
                await self.push(frame)

    def account(self, user):
        return ACCOUNTS[user]

    def mention(self, user, name):
        return {"text": f"<@{ACCOUNTS[user]}>"}

    async def open_thread(self, id, kind=11, parent=None, archived=False, name="t"):
        state = {"archived": archived, "auto_archive_duration": 60, "archive_timestamp": self.now().isoformat()}
        self.threads[id] = {"id": id, "guild_id": GUILD, "parent_id": parent or self.room, "owner_id": BOT}
        self.threads[id] |= {
            "name": name,
            "type": kind,
            "message_count": 0,
            "member_count": 0,
            "thread_metadata": state,
        }
        if id in self.messages:
            self.messages[id] |= {"flags": HAS_THREAD}
        await self.dispatch("THREAD_CREATE", self.threads[id])

    async def say(self, user, text, reply_to=None, in_thread=None, bot=False, at=None, room=None, **extra):
        if in_thread and in_thread not in self.threads:
            await self.open_thread(in_thread, archived=at is not None)
        message = self._message(user, text, in_thread or room or self.room, at, bot) | extra
        if reply_to:
            message |= {"type": 19, "message_reference": {"type": 0, "message_id": reply_to, "channel_id": self.room}}
        self.messages[message["id"]] = message
        await self.dispatch("MESSAGE_CREATE", message)
        return message["id"]

    async def edit(self, user, id, text):
        self.messages[id] = self.messages[id] | {"content": text, "edited_timestamp": self.now().isoformat()}
        await self.dispatch("MESSAGE_UPDATE", self.messages[id])

    async def delete(self, user, id):
        room = self.messages.pop(id)["channel_id"]
        await self.dispatch("MESSAGE_DELETE", {"id": id, "channel_id": room, "guild_id": GUILD})

    async def rename(self, user, name):
        self.nicks[user] = name

    async def slash(self, user, show):
        data = {"id": "1", "name": "unbraid", "type": 1, "options": [{"name": "show", "type": 3, "value": show}]}
        where = {"guild_id": GUILD, "channel": {"id": self.room, "type": 0}, "attachment_size_limit": 1}
        who = {"application_id": BOT, "member": self._member(user) | {"user": self._user(user)}}
        await self.dispatch(
            "INTERACTION_CREATE", {"id": "7", "type": 2, "token": "followup", "version": 1, "data": data} | where | who
        )

    async def heard(self, room):
        """As a reader sees it: without the backslashes that escape markup."""
        return [re.sub(r"\\(.)", r"\1", body["content"]) for place, body in self.posts if place == room]

    async def told(self, user):
        return await self.heard(ACCOUNTS[user])

    def overwrite(self, room, target, *, allow):
        bits = {"allow": str(VIEW * allow), "deny": str(VIEW * (not allow))}
        self.overwrites[room].append({"id": target, "type": int(target in ACCOUNTS.values()), **bits})

    async def private_room(self, *users):
        self.rooms[room := str(110 + len(self.rooms))] = ("private", 0)
        self.overwrite(room, GUILD, allow=False)
        for user in ("unbraid", *users):
            self.overwrite(room, ACCOUNTS[user], allow=True)
        return room

    async def cut(self):
        await self.push({"op": 9, "d": False})
        self.socket = None


async def _no_wait(*_, **__):
    pass
