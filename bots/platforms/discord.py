"""Discord, through discord.py, which also resumes the gateway and keeps to the rate limits."""

import asyncio
import logging
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from itertools import chain
from typing import Literal

import aiohttp
import discord
from cachetools import LRUCache
from discord import app_commands

from ...client.process import describe
from ...schema import StoredMessage, UnbraidError
from ..adapter import ALWAYS, Adapter, CommandRequest, PlatformRefusal, RoomListener
from ..events import (
    ChatCommand,
    MessageDeleted,
    MessageEdited,
    MessagePosted,
    RoomEvent,
    ThreadDeleted,
    file_marker,
    posted,
    quoted,
)
from ..lines import Line
from .discord_permissions import check, readable_by_all, reads

log = logging.getLogger(__name__)


NO_INTENT = (
    "Discord refused the Message Content intent; turn it on under Bot in the developer portal. "
    "A bot that reaches 10,000 people needs Discord's review for it, and again every year"
)
FORUM_POST = "post:"
NOTICE_TITLE = "Waiting questions"
_FIRST_DAY = discord.utils.snowflake_time(0)
LONGEST_MESSAGE = 2000
_MARKUP = re.compile(r"[\\*_~|`<>#\[\]()-]|:(?=\S)")
_LINK = re.compile(r"https://discord\.com/channels/[0-9]+/([0-9]+)/([0-9]+)")
_SPEECH = (
    discord.MessageType.default,
    discord.MessageType.reply,
    discord.MessageType.chat_input_command,
    discord.MessageType.context_menu_command,
)


class Discord(Adapter):
    prefix = "discord/"

    def __init__(self, token: str, rooms: Sequence[str] = (), helpers: str | None = None) -> None:
        for room in [*rooms, *([helpers] if helpers else [])]:
            if not (room.isascii() and room.isdecimal()):
                raise UnbraidError(f'"{room}" is not a channel id; in Developer Mode, use Copy Channel ID')
        self.token, self.only, self.helpers = token, rooms, helpers
        intents = discord.Intents(guilds=True, guild_messages=True, message_content=True)
        self.client = discord.Client(
            intents=intents, allowed_mentions=discord.AllowedMentions.none(), max_messages=None
        )
        self.tree = app_commands.CommandTree(self.client)
        self.tree.command(name="unbraid", description="The conversations in this channel")(self._slash)
        for name in dir(self):
            if name.startswith("on_"):
                self.client.event(getattr(self, name))
        self.ready = asyncio.Event()
        self.members: LRUCache[tuple[str, str], discord.Member | discord.User] = LRUCache(10_000)
        """By room and user, with their roles as they last wrote. A server's member list takes a privileged intent."""

    def names(self, room: str) -> Sequence[str]:
        channel, user = self._channel(room), self.client.user
        return [*([channel.guild.me.display_name] if channel else []), user.name if user else "unbraid"]

    def title(self, room: str) -> str:
        return f"#{channel.name}" if (channel := self._channel(room)) else room

    def _channel(self, room: str) -> discord.abc.GuildChannel | None:
        channel = self.client.get_channel(int(room))
        return channel if isinstance(channel, discord.abc.GuildChannel) else None

    def _visible(self, room: str) -> discord.abc.GuildChannel:
        if channel := self._channel(room):
            return channel
        raise _unseen(room)

    def _room(self, channel: object) -> str | None:
        room = room_of(channel)
        return room if not self.only or room in self.only else None

    async def run(self, listener: RoomListener) -> None:
        self.listener = listener
        try:
            async with self.client:
                await self.client.login(self.token)
                await self._register()
                await self.client.connect()
        except discord.LoginFailure:
            raise PlatformRefusal("Discord does not accept DISCORD_TOKEN; copy the bot's token again") from None
        except discord.PrivilegedIntentsRequired:
            raise PlatformRefusal(NO_INTENT) from None
        except AttributeError:  # how discord.py fails when its very first connection to the gateway does
            if self.client.ws is not None:
                raise
            raise UnbraidError(
                "could not reach Discord's gateway; check that WebSockets may leave this network"
            ) from None
        except (discord.DiscordException, aiohttp.ClientError, OSError) as error:
            raise UnbraidError(f"could not use Discord: {describe(error)}") from None

    async def _register(self) -> None:
        try:
            await self.tree.sync()
        except discord.HTTPException as error:
            log.warning("no /unbraid command; it needs the scope applications.commands: %s", describe(error))

    async def on_connect(self) -> None:
        """A new session, and not a resumed one: Discord will not replay what we missed."""
        self.ready.clear()
        self.listener.missed()

    async def on_ready(self) -> None:
        self.ready.set()
        for room in self.only:
            self.listener.watch(room)
        for guild in self.client.guilds:
            await self.on_guild_join(guild)

    async def on_guild_join(self, guild: discord.Guild) -> None:
        channels: list[discord.abc.GuildChannel] = [*guild.text_channels, *guild.forums]
        for channel in channels:
            if channel.permissions_for(guild.me).view_channel and (room := self._room(channel)):
                self.listener.watch(room)

    async def on_guild_available(self, guild: discord.Guild) -> None:
        if self.ready.is_set():  # it is back from an outage
            self.listener.missed()
            await self.on_guild_join(guild)

    async def on_message(self, message: discord.Message) -> None:
        if (room := self._room(message.channel)) and (change := self._read(message)):
            self.members[room, str(message.author.id)] = message.author
            self.listener.receive(room, change)

    def _read(self, message: discord.Message) -> RoomEvent | None:
        return None if message.author == self.client.user else read(message)

    async def on_raw_message_edit(self, edit: discord.RawMessageUpdateEvent) -> None:
        if room := self._room(edit.message.channel):
            self.listener.receive(room, MessageEdited(str(edit.message_id), text_of(edit.message)))

    async def on_thread_update(self, before: discord.Thread, after: discord.Thread) -> None:
        if before.name != after.name and isinstance(after.parent, discord.ForumChannel) and (room := self._room(after)):
            with suppress(discord.NotFound):  # a post outlives its first message
                self.listener.receive(room, MessageEdited(str(after.id), text_of(await after.fetch_message(after.id))))

    async def on_raw_message_delete(self, gone: discord.RawMessageDeleteEvent) -> None:
        await self._delete(gone.channel_id, [gone.message_id])

    async def on_raw_bulk_message_delete(self, gone: discord.RawBulkMessageDeleteEvent) -> None:
        await self._delete(gone.channel_id, gone.message_ids)

    async def on_raw_thread_delete(self, gone: discord.RawThreadDeleteEvent) -> None:
        parent = self.client.get_channel(gone.parent_id)
        if room := self._room(parent):
            self.listener.receive(room, ThreadDeleted(thread_key(gone.thread_id, parent)))

    async def _delete(self, channel_id: int, message_ids: Iterable[int]) -> None:
        # Only an archived thread has to be fetched, and nothing else in one can be overtaken meanwhile.
        if room := self._room(self.client.get_channel(channel_id) or await self.client.fetch_channel(channel_id)):
            for message_id in sorted(message_ids):
                self.listener.receive(room, MessageDeleted(str(message_id)))

    @app_commands.describe(show="What to show", which="A thread's number, a name, a span, a question, or words to find")
    async def _slash(
        self,
        interaction: discord.Interaction,
        show: Literal["threads", "thread", "catchup", "unanswered", "digest", "similar", "search", "solved"],
        which: app_commands.Range[str, 0, 1000] = "",
    ) -> None:
        room, channel, user = self._room(interaction.channel), interaction.channel, str(interaction.user.id)
        if not room or not self.listener.watches(room):
            await interaction.response.send_message("I do not read this channel.", ephemeral=True)
            return
        self.members[room, user] = interaction.user
        await interaction.response.defer(ephemeral=True)

        async def respond(lines: Sequence[Line]) -> None:
            for content in contents(lines):
                await interaction.followup.send(content, ephemeral=True, suppress_embeds=True)

        in_thread = thread_key(channel.id, channel.parent) if isinstance(channel, discord.Thread) else None
        asker = posted(user, author=interaction.user.display_name, text="", in_thread=in_thread).message
        self.listener.ask(CommandRequest(room, user, ChatCommand(show, which), asker, respond))

    async def history(self, room: str, since: datetime, thorough: bool) -> Sequence[RoomEvent]:
        await self.ready.wait()
        messages = await messages_since(self._visible(room), since)
        return [change for message in messages if (change := self._read(message))]

    async def is_deleted(self, room: str, message: StoredMessage) -> bool:
        link = _LINK.fullmatch(message.url or "")
        try:
            if link and link[2] == message.id:
                await self.client.get_partial_messageable(int(link[1])).fetch_message(int(link[2]))
        except (discord.NotFound, discord.Forbidden) as error:
            return isinstance(error, discord.NotFound)
        return False

    async def readable(self, request: CommandRequest, rooms: Collection[str]) -> dict[str, datetime]:
        member = self.members.get((request.room, request.sender))
        if not isinstance(member, discord.Member):
            return {}
        # Without Read Message History, a person sees only what comes while they look.
        shown = {request.room: datetime.now(UTC)}
        for room in rooms:
            channel = member.guild.get_channel(int(room))
            is_age_restricted = room != request.room and getattr(channel, "nsfw", False)
            if channel and reads(channel.permissions_for(member)) and not is_age_restricted:
                shown[room] = ALWAYS
        return {room: shown[room] for room in rooms if room in shown}

    async def readable_by_all(self, room: str, audience: str) -> datetime | None:
        place = await self._place(int(audience))
        outer = place.parent if isinstance(place, discord.Thread) else place
        is_read = isinstance(outer, discord.abc.GuildChannel) and await readable_by_all(self._visible(room), outer)
        return ALWAYS if is_read else None

    async def _place(self, place_id: int) -> object:
        try:
            return self.client.get_channel(place_id) or await self.client.fetch_channel(place_id)  # if it is archived
        except (discord.NotFound, discord.Forbidden):
            raise _unseen(place_id) from None

    async def say(self, room: str, lines: Sequence[Line], in_thread: str | None = None) -> None:
        place_id = int((in_thread or room).removeprefix(FORUM_POST))
        place = await self._place(place_id)
        if isinstance(place, discord.Thread):
            check(place, "view_channel", "send_messages_in_threads")
        elif isinstance(place, discord.abc.GuildChannel):
            check(place, "view_channel", "send_messages")
        if isinstance(place, discord.ForumChannel):
            await self._post_in_forum(place, lines)
        else:
            await _send(self.client.get_partial_messageable(place_id), lines)

    async def _post_in_forum(self, forum: discord.ForumChannel, lines: Sequence[Line]) -> None:
        """A forum takes no messages, only posts. Notices share one for as long as it is open."""
        for post in forum.threads:
            if post.owner_id == forum.guild.me.id and post.name == NOTICE_TITLE and not (post.archived or post.locked):
                await self.say(str(forum.id), lines, str(post.id))
                return
        tags = [tag for tag in forum.available_tags if not tag.moderated][:1] if forum.flags.require_tag else []
        first, *rest = contents(lines)
        made = await forum.create_thread(name=NOTICE_TITLE, content=first, applied_tags=tags, suppress_embeds=True)
        for content in rest:
            await made.thread.send(content, suppress_embeds=True)

    async def tell(self, request: CommandRequest, lines: Sequence[Line]) -> None:
        try:
            await _send(await self.client.create_dm(discord.Object(int(request.sender))), lines)
        except discord.Forbidden:
            if not request.unasked:
                closed = Line("Your direct messages are closed to me. Ask with /unbraid instead.")
                await self.say(request.room, [closed], request.message.in_thread)


async def _send(place: discord.abc.Messageable, lines: Sequence[Line]) -> None:
    for content in contents(lines):
        await place.send(content, suppress_embeds=True)


def _unseen(channel: str | int) -> PlatformRefusal:
    return PlatformRefusal(
        f"the bot sees no channel {channel}; add it to that server, with the permission View Channel"
    )


async def messages_since(channel: discord.abc.GuildChannel, since: datetime) -> list[discord.Message]:
    check(channel, "view_channel", "read_message_history")  # without the second, Discord answers an empty list
    after = max(since - timedelta(milliseconds=1), _FIRST_DAY)
    sources: list[discord.abc.Messageable] = [channel] if isinstance(channel, discord.abc.Messageable) else []
    if isinstance(channel, discord.TextChannel | discord.ForumChannel):
        sources += await _threads(channel, after)
    found = [message for source in sources async for message in source.history(limit=None, after=after)]
    return sorted(found, key=lambda message: message.id)


def _has_news(thread: discord.Thread, after: datetime) -> bool:
    return not thread.last_message_id or discord.utils.snowflake_time(thread.last_message_id) > after


async def _threads(channel: discord.TextChannel | discord.ForumChannel, after: datetime) -> list[discord.Thread]:
    threads = {thread.id: thread for thread in channel.threads}
    async for thread in channel.archived_threads(limit=None):  # the latest to be archived come first
        if thread.archive_timestamp < after:
            break
        threads[thread.id] = thread
    return [thread for thread in threads.values() if not thread.is_private() and _has_news(thread, after)]


def room_of(channel: object) -> str | None:
    """A thread belongs to its parent channel, unless it is private: all of the channel could ask about it."""
    if isinstance(channel, discord.Thread):
        return None if channel.is_private() else str(channel.parent_id)
    return str(channel.id) if isinstance(channel, discord.abc.GuildChannel) else None


def thread_key(thread_id: int, parent: object) -> str:
    """A thread has the id of the message that it starts from. A forum's post is inside its thread, and follows none."""
    return f"{FORUM_POST}{thread_id}" if isinstance(parent, discord.ForumChannel) else str(thread_id)


def _starts_thread(message: discord.Message) -> bool:
    """A forum post's first message, or the line that stands for a thread made without one. Each has the thread's id."""
    if message.type == discord.MessageType.thread_created:
        return message.reference is not None and message.reference.channel_id == message.id
    return message.id == message.channel.id and isinstance(message.channel, discord.Thread)


def _words_of_embed(embed: discord.Embed) -> list[str | None]:
    return [embed.title, embed.description, *(f"{field.name}: {field.value}" for field in embed.fields)]


def _words_of_component(component: object) -> list[str]:
    if isinstance(component, discord.TextDisplay):
        return [component.content]
    return [words for child in getattr(component, "children", ()) for words in _words_of_component(child)]


def _words(text: str, message: discord.Message | discord.MessageSnapshot) -> str:
    """The text and its embeds, but not the previews that Discord adds to links. Failing that, what is attached."""
    embeds = [
        embed for embed in message.embeds if not text or (embed.type == "rich" and not (embed.url and "://" in text))
    ]
    components = getattr(message, "components", ())  # discord.py sets it only where Discord sends it
    parts = [text, *chain(*map(_words_of_embed, embeds), *map(_words_of_component, components))]
    markers = [
        *(file_marker(file.filename) for file in message.attachments),
        *(file_marker(sticker.name, "sticker") for sticker in message.stickers),
        *(file_marker(None, "image") for embed in embeds if embed.image.url),
    ]
    return "\n".join(filter(None, parts)) or "\n".join(markers)


def text_of(message: discord.Message) -> str:
    if message.type not in _SPEECH:
        return message.content if _starts_thread(message) else message.system_content or ""
    title = message.channel.name if isinstance(message.channel, discord.Thread) and _starts_thread(message) else None
    poll = [message.poll.question, *(f"- {answer.text}" for answer in message.poll.answers)] if message.poll else []
    forwarded = (quoted(_words(each.content, each)) for each in message.message_snapshots)
    body = "\n".join(filter(None, [_words(message.clean_content, message), *poll, *forwarded]))
    return body if not title or body.startswith(title) else f"{title}\n{body}".rstrip()


def read(message: discord.Message) -> MessagePosted | None:
    if message.type == discord.MessageType.thread_starter_message:
        return None
    # Forwards, pins and crossposts have a reference too.
    target = message.reference.message_id if message.reference and message.type == discord.MessageType.reply else None
    channel = message.channel
    return posted(
        str(message.author.id),
        id=message.id,
        author=message.author.display_name,
        text=text_of(message),
        timestamp=message.created_at,
        kind="message" if message.type in _SPEECH or _starts_thread(message) else "system",
        mentions=[str(user.id) for user in message.mentions],
        reply_to=target,
        in_thread=thread_key(channel.id, channel.parent) if isinstance(channel, discord.Thread) else None,
        new_thread=target is None and (message.flags.has_thread or _starts_thread(message)),
        bot=message.author.bot,
        url=message.jump_url,
        edited=message.edited_at is not None,
    )


def contents(lines: Sequence[Line]) -> Iterator[str]:
    """The lines with their markup escaped, in as few messages as fit."""
    content = ""
    for line in lines:
        text = discord.utils.escape_mentions(_MARKUP.sub(r"\\\g<0>", line.text))
        text += f" <{line.url}>" if line.url else ""
        if content and len(f"{content}\n{text}".encode("utf-16-le")) // 2 > LONGEST_MESSAGE:
            yield content
            content = ""
        content = f"{content}\n{text}" if content else text
    if content:
        yield content
