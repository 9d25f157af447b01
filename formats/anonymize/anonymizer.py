"""Takes the people out of a chat. docs/files.md says what this cannot catch."""

import re
from collections import Counter
from collections.abc import Iterable
from functools import cached_property

from ...schema import Mark, Message, StoredMessage
from ...schema.text import count
from ..merge.chats import ZONELESS
from ..record import NOBODY
from . import clues
from .identifiers import IDENTIFIER, placeholder
from .people import People, fold, words_of

_RUNNING_NUMBER = re.compile(r"[a-z~]?\d{1,6}")
_GROUPS = frozenset(("all", "channel", "everyone", "here", "room"))
_HOST = re.compile(r"(?<![\w./-])[\w-]+(?:[./][\w-]+)+")
_PLAIN_WORD = re.compile(r"\b[a-z]{2,20}\b")
_LISTED = 40


class Anonymizer:
    """It must `learn` the whole chat before it is first used. People are numbered in the order of their first words."""

    def __init__(self, messages: Iterable[Message | StoredMessage] = (), also_hide: Iterable[str] = ()) -> None:
        self._also_hide = [name.strip() for name in also_hide if name.strip()]
        self._known = People()
        self._writers: dict[tuple[str, str | None, bool], str] = {}
        self._others: dict[tuple[str, ...], None] = {}
        """The id and names of those who get their numbers after all writers."""
        self._mentioned, self._wrote, self._words = Counter[str](), Counter[str](), Counter[str]()
        self._introduced: dict[tuple[str, str, bool], None] = {}
        self._hosts: set[str] = set()
        self._ids: dict[str, str] = {}
        self._channels: dict[str, str] = {}
        self._replaced, self._leftovers = Counter[str](), clues.Leftovers()
        self.learn(messages)

    def learn(
        self,
        messages: Iterable[Message | StoredMessage],
        aliases: Iterable[tuple[str, ...]] = (),
        channels: Iterable[str] = (),
    ) -> None:
        """`aliases` are those of `Export`."""
        self._others.update(dict.fromkeys(aliases))
        known, chats = self._known.by_name, dict.fromkeys(channels)
        for message in messages:
            pseudonym, text = self._author(message), message.text
            self._mentioned.update(message.mentions)
            if isinstance(message, StoredMessage):
                chats[message.channel] = None
            if message.kind == "system":
                self._others.update((("", *names), None) for names in clues.in_notice(text))
                self._hosts.update(clues.hosts_in(text))
                continue
            self._others.update((("", name), None) for name in clues.on_cards(text))
            self._mentioned.update(clues.handles(text))
            self._wrote[pseudonym] += 1
            self._words.update(_PLAIN_WORD.findall(text.lower()))
            self._introduced.update(((pseudonym, *each), None) for each in clues.introductions(text))
        self._others.update((("", name), None) for chat in chats for name in clues.in_channel_name(chat, known))

    @cached_property
    def _people(self) -> People:
        people = self._known
        for key, *names in self._others:
            if any(map(str.strip, names)):
                people.add(key, *names)
        activity = self._wrote.copy()
        for name, times in self._mentioned.items():
            activity[people.by_id.get(name) or people.knows(name) or people.add("", name, certain=False)] += times
        names_of: dict[str, list[str]] = {}
        for name, pseudonym in people.by_name.items():
            names_of.setdefault(pseudonym, []).append(name)
        for pseudonym, name, outright in self._introduced:
            own, words = names_of.get(pseudonym, []), [word for word in name.split() if len(word.encode()) > 2]
            if own and (outright or any(fold(word) in fold(" ".join(own)) for word in words)):
                people.add("", own[0], name)
        people.spare_ordinary(self._words, activity)
        for name in self._also_hide:
            people.force(name)
        return people

    def report(self) -> list[str]:
        """What was replaced so far, and what a person should check."""
        replaced = ", ".join(count(number, kind) for kind, number in self._replaced.most_common()) or "nothing"
        left = ", ".join(self._leftovers.likeliest(_LISTED))
        return [
            f"Anonymous: {count(self._people.count, 'person')} got a pseudonym. Replaced in text: {replaced}.",
            f"These were left, and may be names: {left}" if left else "Nothing that was left looks like a name.",
            "To hide more, add --also-hide NAME,NAME.",
        ]

    def message(self, message: StoredMessage) -> StoredMessage:
        links = {
            name: self.message_id(getattr(message, name))
            for name in ("reply_to", "in_thread", "parent_id", "thread_id")
        }
        # A join or a notice may name people who never wrote, with their hosts.
        notice = message.kind == "system" and bool(message.text)
        self._replaced.update(["notice"] * notice)
        alternatives = [
            each.model_copy(
                update={"parent_id": self.message_id(each.parent_id), "thread_id": self.message_id(each.thread_id)}
            )
            for each in message.alternatives
        ]
        changes = {
            "channel": self.channel(message.channel),
            "id": self.message_id(message.id),
            "author": self._author(message),
            "text": "[notice]" if notice else self.text(message.text),
            "mentions": list(map(self.name, message.mentions)),
            "addressees": list(map(self.name, message.addressees)),
            "alternatives": alternatives,
            "marks": tuple(map(self._mark, message.marks)),
            "author_id": None,
            "url": None,
            "metadata": ZONELESS if message.metadata == ZONELESS else None,
        }
        return message.model_copy(update=links | changes)

    def links(self, message: Message) -> Message:
        """With its native links as `message` gives them."""
        return message.model_copy(
            update={name: self.message_id(getattr(message, name)) for name in ("reply_to", "in_thread")}
        )

    def name(self, name: str) -> str:
        """The pseudonym for a name or a platform's id."""
        return self._people.pseudonym(name)

    def channel(self, name: str) -> str:
        """A private chat is named after a person or a number. Two channels never come to share a name."""
        if name not in self._channels:
            people, taken = clues.in_channel_name(name, self._people.by_name), self._channels.values()
            clean = ", ".join(map(self.name, people)) or self.text(name)
            self._channels[name] = f"{clean} ({len(taken) + 1})" if clean in taken else clean
        return self._channels[name]

    def text(self, text: str) -> str:
        parts, done = list[str](), 0
        for found in IDENTIFIER.finditer(text):
            if found.lastgroup and (replacement := self._replacement(found.lastgroup, found)) is not None:
                parts += self._without_names(text[done : found.start()]), replacement
                done = found.end()
        clean = "".join(parts) + self._without_names(text[done:])
        self._leftovers.note(clean)
        return clean

    def message_id(self, key: str | None) -> str | None:
        """A platform's id leads to the message, and so to its author."""
        if key is None or _RUNNING_NUMBER.fullmatch(key):
            return key
        return self._ids.setdefault(key, f"id{len(self._ids) + 1}")

    def _mark(self, mark: Mark) -> Mark:
        return mark.renamed(self.message_id).model_copy(update={"title": mark.title and self.text(mark.title)})

    def _author(self, message: Message | StoredMessage) -> str:
        if (name := message.author) in ("", NOBODY):
            return name
        if (key := (name, message.author_id, spoke := message.kind != "system")) not in self._writers:
            self._writers[key] = self._known.add(message.author_id or "", name, spoke=spoke, split=not message.bot)
        return self._writers[key]

    def _replacement(self, kind: str, found: re.Match[str]) -> str | None:
        """`None` leaves it to the search for names."""
        people, text = self._people, found[0]
        if kind in ("handle", "tag"):
            words = words_of(name := found[kind])
            longest = people.longest.get(words[0], 0) if words and kind == "handle" else 0
            if name.lower() in _GROUPS or longest > len(words) or (longest and not name.isascii()):
                return None  # the name may run on past the handle, or end within it
            return self._counted("name", f"@{self.name(text if text in people.by_id else name)}")
        if kind == "number" and (person := people.by_name.get(re.sub(r"\D", "", text))):
            return self._counted("name", "@" * text.startswith("@") + person)
        if hidden := placeholder(kind, text) or (kind == "link" and any(people.find(text)) and kind):
            return self._counted(hidden, f"[{hidden}]")
        return text if kind in ("link", "ip") else None

    def _without_names(self, text: str) -> str:
        if self._hosts:
            text = _HOST.sub(
                lambda m: self._counted("address", "[address]") if m[0].lower() in self._hosts else m[0], text
            )
        parts, done = list[str](), 0
        for start, end, pseudonym in self._people.find(text):
            parts += text[done:start], self._counted("name", pseudonym)
            done = end
        return "".join(parts) + text[done:]

    def _counted(self, kind: str, replacement: str) -> str:
        self._replaced[kind] += 1
        return replacement
