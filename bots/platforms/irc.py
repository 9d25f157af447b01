"""IRC, through pydle."""

import asyncio
import logging
import re
import ssl
import string
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any
from uuid import uuid4

import pydle
from cachetools import LRUCache

from ...client.process import describe
from ...client.retries import backoff
from ...schema import UnbraidError
from ...schema.fields import parse_timestamp
from ...schema.text import strip_irc_formatting
from ..adapter import ALWAYS, Adapter, CommandRequest, PlatformRefusal, RateLimiter, RoomListener
from ..events import LONGEST_NAME, MessageDeleted, MessagePosted, RoomEvent, posted
from ..lines import BREAK, Line, plain

log = logging.getLogger(__name__)

NICK = re.compile(r"[\w\[\]\\`^{|}-]+")
_ADDRESSED = re.compile(rf"^({NICK.pattern})[:,]|(?<!\S)@({NICK.pattern})")
_CASE_MAPPINGS = {
    name: str.maketrans(string.ascii_uppercase + upper, string.ascii_lowercase + lower)
    for name, upper, lower in (("ascii", "", ""), ("rfc1459", "[]\\~", "{}|^"), ("strict-rfc1459", "[]\\", "{}|"))
}
# pydle sees no more than these: its own record of users sends a WHOIS for each of them, which reorders their lines and
# floods the bot off a large channel.
_HOUSEKEEPING = {"CAP", "AUTHENTICATE", "PING", "001", "410", "432", "433", "903", "904", "905", "906", "907"}
LINE_BYTES = 512
PREFIX_BYTES = len(":!@ ") + 11 + 64
"""What the server puts before a line when it passes it on, apart from the nick: a user name and a host."""
REGISTRATION_SECONDS = 90
_CHANNEL = re.compile(r"[#&+!][^\s,\x00\x07]{0,199}")
_PRIVATE_MODES = frozenset("ikpsAO")
"""Invite-only, with a key, private, secret, and for administrators or operators."""
_DENIALS = {
    "403": "there is no such channel",
    "404": "it may not speak there (+m or +b); give it voice",
    "405": "it is in too many channels",
    "471": "the channel is full (+l)",
    "473": "the channel is invite-only (+i); invite the bot",
    "474": "it is banned (+b)",
    "475": "the channel has a key (+k); invite the bot",
    "477": "only a registered nick may do that; use --account",
    "486": "they take private messages only from a registered nick (+R); use --account",
    "489": "the channel takes only TLS connections (+z); leave out --no-tls",
    "716": "they take private messages only from those whom they accept (+g)",
}
_REFUSAL = re.compile(r"[45]\d\d|716|9[2-9]\d")
"""Servers number their own refusals differently, so one that is not listed above is logged in the server's words."""
_LOGIN_FAULTS = {
    "432": "the server does not allow that nick; choose another --nick",
    "464": "the server wants another password in IRC_PASSWORD",
    "465": "the bot is banned from the server",
    "904": "the server refused the login; check --account and IRC_SASL_PASSWORD",
}


@dataclass(frozen=True)
class IrcLine:
    command: str
    source: str
    params: Sequence[str]
    tags: Mapping[str, str | bool]

    @property
    def nick(self) -> str:
        return self.source.partition("!")[0]

    def id_in(self, *tags: str) -> str | None:
        values = (self.tags.get(tag) for tag in tags)
        return next((v for v in values if isinstance(v, str) and v.strip(".") and len(v) <= LONGEST_NAME), None)

    @property
    def time(self) -> datetime:
        try:
            return parse_timestamp(self.tags.get("time"))
        except ValueError:
            return datetime.now(UTC)


class IrcReader:
    """Lines as events. IRC has no user ids, so this follows who is where under which nick."""

    def __init__(self) -> None:
        self.case_mapping = _CASE_MAPPINGS["rfc1459"]
        self.members: dict[str, dict[str, datetime]] = {}
        """Each room's nicks, with the time since which we have seen each there without a break."""
        self.private_modes: dict[str, set[str]] = {}
        self.opened: dict[str, datetime] = {}
        """When each room last lost such a mode."""
        self.identities: LRUCache[str, str] = LRUCache(100_000)

    def fold(self, name: str) -> str:
        return name.translate(self.case_mapping)

    def read(self, event: IrcLine) -> Iterator[tuple[str, RoomEvent]]:
        """Each event with its room."""
        nick = self.fold(event.nick)
        if account := event.id_in("account"):
            self.identities[nick] = self.fold(account)
        match event.command, *event.params:
            case "005", *tokens:
                for name in (token.partition("=")[2] for token in tokens if token.startswith("CASEMAPPING=")):
                    self.case_mapping = _CASE_MAPPINGS.get(name, _CASE_MAPPINGS["ascii"])
            case "353", _, *_, room, names:
                for name in names.split():
                    listed = self.fold(name.lstrip("~&@%+!").partition("!")[0])
                    self.members.get(self.fold(room), {}).setdefault(listed, event.time)
            case "324", _, room, modes, *_:
                self.private_modes[self.fold(room)] = set(modes) & _PRIVATE_MODES
            case "MODE", room, modes, *_:
                self._change_modes(self.fold(room), modes, event.time)
            case "PRIVMSG" | "NOTICE", room, text if "!" in event.source:
                yield from self._speech(event, self.fold(room), text)
            case "REDACT", room, target, *_ if target.strip("."):
                yield self.fold(room), MessageDeleted(target)
            case "JOIN", room, *_:
                self.members.setdefault(self.fold(room), {})[nick] = event.time
                yield self.fold(room), self._post(event, f"{event.nick} has joined", kind="system")
            case "PART", room, *_:
                self.members.get(self.fold(room), {}).pop(nick, None)
                yield self.fold(room), self._post(event, f"{event.nick} has left", kind="system")
            case "KICK", room, kicked, *_:
                self.members.get(self.fold(room), {}).pop(self.fold(kicked), None)
                yield self.fold(room), self._post(event, f"{event.nick} has kicked {kicked}", kind="system")
            case "NICK", new:
                yield from self._replace(event, f"{event.nick} is now known as {new}", self.fold(new))
            case "QUIT", *_:
                yield from self._replace(event, f"{event.nick} has quit", None)

    def forget(self, room: str) -> None:
        self.members.pop(room, None)
        self.private_modes.pop(room, None)

    def _change_modes(self, room: str, modes: str, time: datetime) -> None:
        held = self.private_modes.get(room, set())
        for sign, letters in re.findall(r"([+-])(\w+)", modes):
            if sign == "+":
                held |= set(letters) & _PRIVATE_MODES
            elif _PRIVATE_MODES.intersection(letters):
                held -= set(letters)
                self.opened[room] = time

    def _identity(self, nick: str) -> str:
        """The account, or else the nick under which we first saw this person."""
        return self.identities.get(self.fold(nick), self.fold(nick))

    def _post(self, event: IrcLine, text: str, **fields: Any) -> MessagePosted:
        fields |= {"id": event.id_in("msgid") or uuid4().hex, "timestamp": event.time}
        return posted(event.nick, author=event.nick, author_id=self._identity(event.nick), text=text, **fields)

    def _speech(self, event: IrcLine, room: str, text: str) -> Iterator[tuple[str, RoomEvent]]:
        kind = "message"
        if text.startswith("\x01"):
            verb, _, text = text.strip("\x01").partition(" ")
            if verb.upper() != "ACTION":
                return
            kind = "action"
        text = strip_irc_formatting(text)
        named = (first or later for first, later in _ADDRESSED.findall(text))
        yield (
            room,
            self._post(
                event,
                text,
                kind=kind,
                mentions=[self._identity(name) for name in named if self.fold(name) in self.members.get(room, ())],
                reply_to=event.id_in("+reply", "+draft/reply"),
                bot=event.command == "NOTICE" or "bot" in event.tags or "draft/bot" in event.tags,
            ),
        )

    def _replace(self, event: IrcLine, text: str, new: str | None) -> Iterator[tuple[str, RoomEvent]]:
        """A nick goes from every room, and a new one may take its place."""
        old, notice = self.fold(event.nick), self._post(event, text, kind="system")
        identity = self.identities.pop(old, old)
        if new:
            self.identities[new] = identity
        for room, members in self.members.items():
            if joined := members.pop(old, None):
                members.update({new: joined} if new else {})
                yield room, notice


class IrcConnection(pydle.Client):  # type: ignore[misc]
    """pydle does TLS, registration, capabilities, SASL and parsing."""

    RECONNECT_ON_ERROR = False
    READ_TIMEOUT = 120

    def __init__(self, nick: str, see: Callable[[IrcLine], None], **sasl: str | None) -> None:
        super().__init__(nick, username="unbraid", realname="unbraid: say my name, a colon and help", **sasl)
        self.see = see
        self.ended: asyncio.Future[BaseException | None] = asyncio.get_running_loop().create_future()
        self._offered: list[str] = []

    async def handle_forever(self) -> None:
        fault = None
        try:
            await super().handle_forever()
        except Exception as error:  # pydle would let the task die with the connection still open
            fault = error
        if not self.ended.done():
            self.ended.set_result(fault)

    async def on_data(self, data: bytes) -> None:
        """It gets one line at a time. Unlike pydle's own, it starts no task for each, so lines keep their order."""
        self._receive_buffer = data
        try:
            message = self._parse_message()
        except (pydle.protocol.ProtocolViolation, ValueError):
            return
        command = str(message.command).zfill(3)
        if command in _HOUSEKEEPING:
            await self.on_raw(message)
        self.see(IrcLine(command, message.source or "", message.params, message.tags))

    async def on_raw_cap_ls(self, params: list[str]) -> None:
        """A long list comes in parts, and pydle would end the negotiation after the first."""
        self._offered.append(params[-1])
        if params[:-1] != ["*"]:
            offered, self._offered = " ".join(self._offered), []
            await super().on_raw_cap_ls([offered])

    async def _wanted(self, _: Any) -> bool:
        return True

    on_capability_server_time_available = on_capability_draft_message_redaction_available = _wanted

    async def whois(self, nickname: str) -> None:
        return None


@dataclass(frozen=True, kw_only=True)
class IrcServer:
    host: str
    port: int
    tls: bool = True
    nick: str = "unbraid"
    account: str | None = None
    sasl_password: str | None = field(default=None, repr=False)
    password: str | None = field(default=None, repr=False)
    pace: float = 2.0


class Irc(Adapter):
    has_history = False

    def __init__(
        self, network: IrcServer, rooms: Sequence[str], helpers: str | None = None, logged: Sequence[str] = ()
    ) -> None:
        """Anyone may read the history of the `logged` rooms."""
        self.network, self.rooms, self.helpers, self.logged = network, rooms, helpers, logged
        self.to_join = [*rooms, *([helpers] if helpers else [])]
        for room in self.to_join:
            if not _CHANNEL.fullmatch(room):
                raise UnbraidError(f"\"{room}\" is not an IRC channel; write it as '#name', in quotes")
        if not NICK.fullmatch(network.nick):
            raise UnbraidError(f'"{network.nick}" is not an IRC nick; use letters, digits and - _ [ ] {{ }} | ^')
        self.prefix = f"irc/{network.host.lower()}/"
        self.reader = IrcReader()
        self.pace = RateLimiter(network.pace, burst=4)
        self.nick = network.nick
        self.connection: IrcConnection | None = None
        self.outbox: asyncio.Queue[tuple[str, ...]] = asyncio.Queue()
        """Commands that answer a line from the server, which is read without waiting."""
        self.forwards: list[str] = []
        """The channels that the server has put the bot in, in place of those that it asked for."""
        self.askers: LRUCache[str, str | None] = LRUCache(100)
        """The room in which each nick last asked."""
        self.welcomed = asyncio.Event()
        self.logged_in = False
        self.last_word = ""

    def names(self, room: str) -> Sequence[str]:
        return [self.nick]

    async def run(self, listener: RoomListener) -> None:
        self.listener, failures, ever = listener, 0, False
        where = f"{self.network.host}:{self.network.port}"
        while True:
            started = asyncio.get_running_loop().time()
            reason = await self._session()
            ever = ever or self.welcomed.is_set()
            if not ever:
                hint = "" if self.last_word else f"; check the port, and {'--no-tls' if self.network.tls else '--tls'}"
                raise UnbraidError(f"could not connect to {where}: {reason}{hint}")
            failures = 0 if asyncio.get_running_loop().time() - started > 300 else failures + 1
            log.warning("lost %s (%s); reconnecting. IRC keeps no history of the meantime", where, reason)
            await asyncio.sleep(backoff(failures) * 3)

    async def _session(self) -> str:
        """Lasts as long as one connection, and says why it ended."""
        net = self.network
        self.welcomed.clear()
        self.reader.members.clear()
        self.reader.private_modes.clear()
        self.outbox, self.forwards, self.logged_in, self.last_word = asyncio.Queue(), [], False, ""
        self.connection = link = IrcConnection(
            net.nick, self._see, sasl_username=net.account, sasl_password=net.sasl_password, sasl_mechanism="PLAIN"
        )
        sending = asyncio.create_task(self._send_outbox(link))
        try:
            await link.connect(net.host, net.port, tls=net.tls, tls_verify=True, password=net.password)
            fault = await link.ended
        except (OSError, UnicodeError) as error:
            fault = error
        finally:
            sending.cancel()
            await link.disconnect()
        if isinstance(fault, PlatformRefusal):
            self.last_word = str(fault)
        elif isinstance(fault, ssl.SSLCertVerificationError):
            self.last_word = f"{describe(fault)}; check the host's name, or trust a private CA with SSL_CERT_FILE"
        return self.last_word or (describe(fault) if fault else "the connection closed")

    async def _send_outbox(self, link: IrcConnection) -> None:
        try:
            await asyncio.wait_for(self.welcomed.wait(), REGISTRATION_SECONDS)
            while True:
                command = await self.outbox.get()
                await self.pace.wait()
                await link.rawmsg(*command)
        except OSError:
            await link.disconnect()

    def _see(self, event: IrcLine) -> None:
        self._follow_own_state(event)
        own = self.reader.fold(event.nick) == self.reader.fold(self.nick)
        for room, change in self.reader.read(event):
            if self._reads(room) and not own:
                self.listener.receive(room, change)
        if own and event.command == "NICK":
            self.nick = event.params[0]
        elif own and event.command == "JOIN" and self._reads(event.params[0]):
            self.listener.watch(self.reader.fold(event.params[0]))
            if self.helpers:
                self.outbox.put_nowait(("MODE", event.params[0]))

    def _follow_own_state(self, event: IrcLine) -> None:
        match event.command, *event.params:
            case code, *_ if code in _LOGIN_FAULTS and not self.welcomed.is_set():
                raise PlatformRefusal(_LOGIN_FAULTS[code])
            case "903", *_:
                self.logged_in = True
            case "001", nick, *_:
                if self.network.account and not self.logged_in:
                    raise PlatformRefusal("the server offers no SASL login; leave out --account")
                self.nick = nick
            case "376" | "422", *_ if not self.welcomed.is_set():
                self.welcomed.set()
                for room in self.to_join:
                    self.outbox.put_nowait(("JOIN", room))
            case "INVITE", nick, room if self._among(nick, [self.nick]) and self._is_wanted(room):
                if self.outbox.qsize() < len(self.to_join):
                    self.outbox.put_nowait(("JOIN", room))
            case "KICK", room, nick, *_ if self._among(nick, [self.nick]):
                self.reader.forget(self.reader.fold(room))
                log.warning("%s: the bot was kicked; invite it to bring it back", plain(room))
            case "PART", room, *_ if self._among(event.nick, [self.nick]):
                self.reader.forget(self.reader.fold(room))
                log.warning("%s: the bot was removed; invite it to bring it back", plain(room))
            case "470", _, room, other, *_ if _CHANNEL.fullmatch(other):
                self._follow_forward(room, other)
            case code, _, *target, reason if _REFUSAL.fullmatch(code) and self.welcomed.is_set() and code != "422":
                self._refused(target[0] if target else self.network.host, code, reason)
            case "ERROR", *_, reason:
                self.last_word = plain(reason)

    def _follow_forward(self, room: str, other: str) -> None:
        if self._reads(room):
            self.forwards.append(other)
            log.warning("%s: the server forwarded the bot to %s, which it reads instead", plain(room), plain(other))
        else:  # the helpers' notices quote other rooms, so they go nowhere else
            log.warning("%s: the server forwarded the bot to %s; no notice goes there", plain(room), plain(other))

    def _refused(self, target: str, code: str, reason: str) -> None:
        log.warning(
            "%s: the server refused the bot: %s", plain(target), _DENIALS.get(code, f"{plain(reason)} ({code})")
        )
        if (room := self.askers.pop(self.reader.fold(target), None)) and code != "401":  # 401: they have gone
            closed = f"{target}: your private messages are closed to me. Let {self.nick} write to you, and ask again."
            self.outbox.put_nowait(("NOTICE", room, closed))

    def _is_wanted(self, room: str) -> bool:
        return self._among(room, [*self.to_join, *self.forwards])

    def _reads(self, room: str) -> bool:
        return self._among(room, [*self.rooms, *self.forwards])

    def _among(self, name: str, names: Sequence[str]) -> bool:
        return self.reader.fold(name) in map(self.reader.fold, names)

    async def readable(self, request: CommandRequest, rooms: Collection[str]) -> dict[str, datetime]:
        """IRC shows a person what is said while they are there. A channel without +n takes lines from outsiders."""
        nick = self.reader.fold(request.sender)
        return {room: since for room in rooms if (since := self._shown_since(room, nick))}

    async def readable_by_all(self, room: str, audience: str) -> datetime | None:
        if self.reader.private_modes.get(room) == set():
            return self.reader.opened.get(room, ALWAYS)
        times = [self._shown_since(room, nick) for nick in self.reader.members.get(self.reader.fold(audience), ())]
        return max(filter(None, times)) if times and all(times) else None

    def _shown_since(self, room: str, nick: str) -> datetime | None:
        return (
            ALWAYS if self._among(room, self.logged) else self.reader.members.get(self.reader.fold(room), {}).get(nick)
        )

    async def say(self, room: str, lines: Sequence[Line], in_thread: str | None = None) -> None:
        present = self.reader.members.get(self.reader.fold(room), {})

        def unpinged(word: re.Match[str]) -> str:
            return word[0][0] + BREAK + word[0][1:] if self.reader.fold(word[0]) in present else word[0]

        # Clients also match a nick that brackets or hyphens touch, as in `[ana]`.
        await self._notice(room, [re.sub(r"\w+", unpinged, NICK.sub(unpinged, str(line))) for line in lines])

    async def tell(self, request: CommandRequest, lines: Sequence[Line]) -> None:
        if self.reader.fold(request.sender) not in self.reader.members.get(request.room, ()):
            raise PlatformRefusal("the asker is not in the channel")
        self.askers[self.reader.fold(request.sender)] = None if request.unasked else request.room
        await self._notice(request.sender, [str(line) for line in lines])

    async def _notice(self, target: str, texts: Sequence[str]) -> None:
        """NOTICE, because no bot may answer one."""
        room = LINE_BYTES - PREFIX_BYTES - len(f"{self.nick}NOTICE {target} :\r\n".encode())
        for text in texts:
            if len(text.encode()) > room:
                text = text.encode()[: room - 3].decode(errors="ignore") + "…"
            await self.pace.wait()
            if not (self.connection and self.connection.connected and self.welcomed.is_set()):
                raise ConnectionError("not connected to IRC")
            await self.connection.rawmsg("NOTICE", target, text)
