"""Takes the people out of a chat. docs/files.md says what this cannot catch."""

import re
from collections.abc import Iterable
from functools import lru_cache

from ...schema import Mark, Message, StoredMessage
from ...schema.unicode import normalize
from ..merge.chats import ZONELESS
from ..record import NOBODY

_UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
"""Thai, Japanese and Chinese put no space after a name, and Korean joins a particle to it."""
_WORD = re.compile(rf"[{_UNSPACED}]|(?:[^\W_{_UNSPACED}]|[\u0300-\u036f\u0900-\u0963])+(?:['’]t\b)?")
_PATTERNS = re.compile(
    r"""(?P<link>(?:https?://|www\.|(?<![\w.-])(?=(?:[\w-]{1,60}\.){1,4}[a-z]{2,4}/))[^\s<>|"]*[^\s<>|"'.,;:!?)\]])
    |(?P<email>(?<![\w.+%~-])[\w.+%~'-]{1,64}@[\w-]+(?:\.[\w-]+)*\.[^\W\d]{2,})
    |<@!?(?P<tag>\w{1,40})(?:\|[^>]{0,80})?>
    |(?<![0-9A-Za-z])@(?P<handle>[^\W\d][\w.-]{0,63}(?<![.-])(?::[\w-]+(?:\.[\w-]+)+|\#\d{4})?)
    |\d{4}-\d\d-\d\d|(?<![\d.])\d\d?[./-]\d\d?[./-](?:19|20)\d\d(?![\d-])
    |(?P<number>(?:@|(?<![0-9a-z]))(?:\(?\+|\()?\d(?:\)?[ \xa0\u202f.\u2010-\u2013/-]?\(?\d){6,24}(?![0-9a-z]|:\d))""",
    re.I | re.X,
)
_PROFILE = re.compile(
    r"""(?:^|[/.])(?:t\.me|telegram\.me|wa\.me|m\.me|signal\.me|whatsapp\.com|matrix\.to|slack\.com|discord(?:app)?\.com
    |twitter\.com|x\.com|bsky\.app|instagram\.com|facebook\.com|fb\.com|linkedin\.com|vk\.com|tiktok\.com|twitch\.tv
    |snapchat\.com|steamcommunity\.com|keybase\.io|linktr\.ee|calendly\.com|paypal\.me|orcid\.org)/
    |(?:^|[/.])git(?:hub|lab)\.com/[^/]+/?(?:\?|$)|/[@~]|/(?:u|users?|profiles?|people|members?)[/.?]
    |(?:@|%40)[\w-]+\.|\d{15}|(?:phone|tel)=""",
    re.I | re.X,
)
_NOT_A_PHONE = re.compile(
    r"\d{1,3}(\.\d{1,3}){3}|\d+\.\d+|\d\d?\.\d\d?\.\d+-\d+|\d{1,8}|\d{1,3}( 000)+|\d{4}[-–]\d\d(?:\d\d)?"
)
_LOCAL_PHONE = re.compile(r"(?!19|20)\d{4}[-–]\d{4}")
_RUNNING_NUMBER = re.compile(r"[a-z~]?\d{1,6}")
_GROUPS = frozenset(("all", "channel", "everyone", "here", "room"))
_COMMON = re.compile(
    ".|about|all|also|am|an|and|any|are|as|at|be|bot|but|by|can|did|do|for|from|get|go|good|got|had|has|have|he|help"
    "|her|here|hi|him|his|how|if|in|is|it|its|just|me|mr|mrs|my|new|no|not|now|of|ok|on|one|or|our|out|she|so|some"
    "|that|the|them|then|there|they|this|to|too|up|us|user|was|we|what|when|who|why|will|with|yes|you|your"
)
"""Someone may go by one of these. It is then replaced only where it is capitalised within a sentence, or addressed."""
_ADDRESSED = re.compile(r"[:,]")
_SEPARATOR = 4


@lru_cache(maxsize=1 << 16)
def _fold(word: str) -> str:
    return re.sub("[\u0300-\u036f]", "", normalize("NFKD", word)).casefold()


def _words(name: str) -> tuple[str, ...]:
    return tuple(map(_fold, _WORD.findall(name)))


class Anonymizer:
    """People become `person1`, `person2` and so on, in the order in which they first wrote.

    A number tells nothing of a name, as a hash of it would to anyone who can guess the name.
    """

    def __init__(self, messages: Iterable[Message | StoredMessage] = ()) -> None:
        self._count = 0
        self._by_id: dict[str, str] = {}
        self._by_name: dict[str, str] = {}
        self._phrases: dict[tuple[str, ...], str] = {}
        self._surnames: dict[str, str] = {}
        self._longest: dict[str, int] = {}
        """The most words of a name that starts with this one."""
        self._ids: dict[str, str] = {}
        self._channels: dict[str, str] = {}
        people, mentioned = {}, dict[str, None]()
        for message in messages:
            pseudonym = self._author(message)
            if not message.bot:
                people[message.author] = pseudonym
            mentioned.update(dict.fromkeys(message.mentions))
        for name in mentioned:
            pseudonym = self.name(name)
            if " " in name:
                people.setdefault(name, pseudonym)
        self._learn_parts(people)

    def message(self, message: StoredMessage) -> StoredMessage:
        links = {
            name: self.message_id(getattr(message, name))
            for name in ("reply_to", "in_thread", "parent_id", "thread_id")
        }
        # A join or a notice may name people who never wrote, with their hosts.
        text = "[notice]" if message.kind == "system" and message.text else self.text(message.text)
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
            "text": text,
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
        known = self._by_id.get(name) or self._by_name.get(name) or self._phrases.get(_words(name))
        return known or self._learn(name, self._next())

    def channel(self, name: str) -> str:
        """A private chat is named after a person or a number. Two channels never come to share a name."""
        if name not in self._channels:
            clean, taken = self.text(name), self._channels.values()
            self._channels[name] = f"{clean} ({len(taken) + 1})" if clean in taken else clean
        return self._channels[name]

    def text(self, text: str) -> str:
        parts, done = list[str](), 0
        for found in _PATTERNS.finditer(text):
            if (replacement := self._replacement(found)) is not None:
                parts += self._without_names(text[done : found.start()]), replacement
                done = found.end()
        return "".join(parts) + self._without_names(text[done:])

    def _mark(self, mark: Mark) -> Mark:
        return mark.renamed(self.message_id).model_copy(update={"title": mark.title and self.text(mark.title)})

    def _next(self) -> str:
        self._count += 1
        return f"person{self._count}"

    def _author(self, message: Message | StoredMessage) -> str:
        """An id follows a person through renames, and tells two people of one name apart."""
        name, key = message.author, message.author_id
        if name in ("", NOBODY):
            return name
        if key and key not in self._by_id:
            namesake = self._by_name.get(name)
            self._by_id[key] = namesake if namesake and namesake not in self._by_id.values() else self._next()
            if len(key) > 5:
                self._learn(key, self._by_id[key])
        pseudonym = self._by_id[key] if key else self._by_name.get(name) or self._next()
        return pseudonym if name in self._by_name else self._learn(name, pseudonym)

    def _learn(self, name: str, pseudonym: str) -> str:
        self._by_name.setdefault(name, pseudonym)
        if digits := re.sub(r"\D", "", name) * (not any(map(str.isalpha, name))):
            self._by_name.setdefault(digits, pseudonym)
        if (words := _words(name)) and (not digits or len(digits) > 5):
            self._phrases.setdefault(words, pseudonym)
            self._longest[words[0]] = max(self._longest.get(words[0], 0), len(words))
        return pseudonym

    def _learn_parts(self, people: dict[str, str]) -> None:
        """Ana Silva is also "ana" and "Silva". A part that two people share stands for neither."""
        firsts: dict[str, str] = {}
        for name, pseudonym in people.items():
            for place, word in enumerate(_WORD.findall(name)):
                if len(word) > 1 + bool(place) and not word.isdecimal():
                    parts = self._surnames if place else firsts
                    parts[_fold(word)] = pseudonym if parts.get(_fold(word), pseudonym) == pseudonym else "[name]"
        for word, pseudonym in firsts.items():
            self._phrases.setdefault((word,), pseudonym)

    def message_id(self, key: str | None) -> str | None:
        """A platform's id leads to the message, and so to its author."""
        if key is None or _RUNNING_NUMBER.fullmatch(key):
            return key
        return self._ids.setdefault(key, f"id{len(self._ids) + 1}")

    def _replacement(self, found: re.Match[str]) -> str | None:
        """`None` leaves it to the search for names."""
        kind = found.lastgroup
        if kind == "link":
            return "[link]" if _PROFILE.search(found[0]) or self._without_names(found[0]) != found[0] else found[0]
        if kind == "email":
            return "[email]"
        if kind == "number":
            if person := self._by_name.get(re.sub(r"\D", "", found[0])):
                return "@" * found[0].startswith("@") + person
            return None if _NOT_A_PHONE.fullmatch(found[0]) and not _LOCAL_PHONE.fullmatch(found[0]) else "[number]"
        if kind is None or found[kind].lower() in _GROUPS:
            return None
        words = _words(found[kind])
        longest = self._longest.get(words[0], 0) if words and kind == "handle" else 0
        if longest > len(words) or (longest and not found[kind].isascii()):
            return None  # the name may run on past the handle, or end within it
        return f"@{self.name(found[0] if found[0] in self._by_id else found[kind])}"

    def _without_names(self, text: str) -> str:
        found = list(_WORD.finditer(text))
        words = [_fold(word[0]) for word in found]
        parts, done = list[str](), 0
        for index, word in enumerate(words):
            if (word in self._longest or word in self._surnames) and found[index].start() >= done:
                length, pseudonym = self._name_at(text, found, words, index)
                if pseudonym:
                    parts += text[done : found[index].start()], pseudonym
                    done = found[index + length - 1].end()
        return "".join(parts) + text[done:]

    def _name_at(self, text: str, found: list[re.Match[str]], words: list[str], index: int) -> tuple[int, str | None]:
        """The longest name that starts at this word: its length in words, and its pseudonym."""
        first, word = found[index], words[index]
        for length in range(min(self._longest.get(word, 0), len(words) - index, 12), 1, -1):
            last = found[index + length - 1]
            close = last.end() - first.start() <= sum(map(len, words[index : index + length])) + _SEPARATOR * length
            if close and (pseudonym := self._phrases.get(tuple(words[index : index + length]))):
                return length, pseudonym
        pseudonym = self._phrases.get((word,)) or (self._surnames.get(word) if not first[0].islower() else None)
        if pseudonym and _COMMON.fullmatch(word):
            before = text[max(0, first.start() - 2) : first.start()]
            addressed = before.endswith("@") or (not before and _ADDRESSED.match(text, first.end()))
            within_sentence = len(word) > 1 and first[0].istitle() and before[:1].isalpha()
            return 1, pseudonym if addressed or within_sentence else None
        return 1, pseudonym
