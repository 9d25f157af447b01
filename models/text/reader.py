"""Turns a message into the records that kernels take. It is the only part of a step that handles text."""

import math
import re
import time
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import starmap
from typing import NamedTuple

from ...schema import StoredMessage
from .. import legacy
from ..config import Config
from ..links import AnyMessage
from ..state.people import NOBODY, People, Person, identify, spell
from ..state.window import Array, pack_author_facts, pack_contact, pack_text_facts, pack_token
from .mentions import Mention, Mentions
from .tokens import NAME, READ_CHARACTERS, UNSPACED, Vocabulary, bucket_of, fold, sentence_of
from .vectors import PIECES, WordVectors

# Each choice starts with a mark, so that the search skips the letters.
_CODE = re.compile(r"`|\[<-CODE|\{\s*$|\}\s*$|;\s*$|\((?<=\w\()\)|-(?<=\s-)-?[a-z]|=>|->|::")
_NO_MENTION = Mention(NOBODY, opens=False)
_FILLER, _CHARACTER_PAIR = 0.3, 0.7
"""Words less rare than the first do not count towards overlap. The second is the rarity of two unspaced characters."""
_WORDS_KEPT, _WORD_LENGTH = 48, 24
_LEAP, _YEAR, _MISDATED = 30 * 86400, 365 * 86400, 8


@dataclass(slots=True)
class Clock:
    position: int = 0
    time: float = 0.0
    pace: float = 0.0
    quick_pace: float = 0.0
    after_command: bool = False
    before_leap: Sequence[float] = ()
    """The first four fields, as they were before the time last leapt by over a month."""

    def tick(self, stamp: float) -> tuple[float, int]:
        """Gives the pause before a message, and how many of those just before it have proved to be stamped wrongly."""
        misdated = 0
        if not self.position:
            self.position, self.time = 1, stamp
            return 0.0, 0
        if stamp - self.time > _YEAR and stamp - time.time() > _YEAR:
            stamp = self.time
        elif abs(stamp - self.time) > _LEAP:
            misdated = self._leap(stamp)
        pause = abs(stamp - self.time)
        # A plain mean at first, so that a new channel's pace is known after a few messages.
        self.pace += (math.log1p(pause) - self.pace) / min(self.position, 50)
        self.quick_pace += (math.log1p(pause) - self.quick_pace) / min(self.position, 6)
        self.position += 1
        self.time = stamp
        return pause, misdated

    def _leap(self, stamp: float) -> int:
        """A leap that soon comes back was a wrong clock, and is undone. So are first messages from the future."""
        first = (0, stamp if self.time - time.time() > _YEAR else math.inf, 0.0, 0.0)
        position, before, pace, quick_pace = self.before_leap or first
        since = self.position - int(position)
        if since <= _MISDATED and 0 <= stamp - before < abs(self.time - before) / 10:
            self.time, self.pace, self.quick_pace, self.before_leap = before, pace, quick_pace, ()
            return since
        self.before_leap = (self.position, self.time, self.pace, self.quick_pace)
        return 0


class Spelling(NamedTuple):
    """A message's author and words. Both are empty unless the checkpoint keeps words."""

    name: str
    words: list[str]


@dataclass(slots=True)
class Utterance:
    """A message as the model has read it."""

    id: str
    row: bytes  # one ROW
    tokens: bytes  # of TOKEN
    contacts: bytes  # of CONTACT
    misdated: int
    addressees: list[str]
    spelling: Spelling
    sentence: str
    """Empty unless the checkpoint has an encoder."""


NO_SPELLING = Spelling("", [])
UNREAD = Utterance("", b"", b"", b"", 0, [], NO_SPELLING, "")


class Reader:
    """What it finds depends on no decision, so a channel's messages can be read ahead of their steps."""

    def __init__(self, config: Config, topics: Array) -> None:
        self._config = config
        self.pieces = WordVectors.load() if config.word_pieces else legacy.TopicVectors(config, topics)
        self.vocabulary = Vocabulary(config.vocabulary, self.pieces.rarity)
        self._token = lru_cache(maxsize=50_000)(self._pack_token)

    def takes(self, message: AnyMessage) -> bool:
        return message.kind != "system" or self._config.reach.system_lines

    def read(self, message: AnyMessage, people: People, clock: Clock) -> Utterance:
        """Moves `people` and `clock` on by this message."""
        if not self.takes(message):
            return UNREAD
        pause, misdated = clock.tick(message.timestamp.timestamp() if message.timestamp else clock.time)
        speaker = people.speaker(message.author, message.author_id)
        mentions, facts = self._read_text(message, people, speaker, clock.position)
        native, partner = (
            bool(message.reply_to or message.in_thread),
            mentions.found[0].person if mentions.found else speaker.partner,
        )
        author = pack_author_facts(
            clock.position,
            clock.time,
            pause,
            clock.pace,
            clock.quick_pace,
            misdated,
            speaker.number,
            self.vocabulary.look_up(spell(message.author)[0]).bucket,
            message.kind == "system",
            message.kind == "action",
            message.bot,
            native,
            clock.after_command,
            partner,
            speaker.spoke_at,
            speaker.spoke_time,
            speaker.spoke_to_someone,
            speaker.messages,
            speaker.natives,
            speaker.commands_answered,
        )
        utterance = self._utterance(message, mentions, facts + author, people.contacts(speaker), misdated)

        for mention in mentions.found:
            people.mention(speaker, mention.person, clock.position)
        speaker.messages += 1
        speaker.natives += native
        speaker.commands_answered += clock.after_command
        speaker.spoke_at, speaker.spoke_time = clock.position, clock.time
        speaker.spoke_to_someone, speaker.partner = bool(mentions.found), partner
        clock.after_command = message.text.startswith("!")
        return utterance

    def reread(self, message: StoredMessage, people: People, position: int) -> Utterance:
        """An edited message, whose `row` has only its `TextFacts`. Nothing is moved on."""
        number = identify(message.person)
        speaker = people.by_number.get(number) or Person(number)
        mentions, facts = self._read_text(message, people, speaker, position)
        return self._utterance(message, mentions, facts, people.contacts(speaker), 0)

    def _read_text(self, message: AnyMessage, people: People, speaker: Person, position: int) -> tuple[Mentions, bytes]:
        whole, text = message.text, message.text[:READ_CHARACTERS]
        mentions = Mentions(people, self.vocabulary, speaker, position, text)
        mentions.read(message.mentions)
        first, second, third, *_ = *mentions.found, _NO_MENTION, _NO_MENTION, _NO_MENTION
        return mentions, pack_text_facts(
            first.person,
            second.person,
            third.person,
            first.opens,
            first.loose,
            not first.known,
            "?" in whole or "？" in whole or "؟" in whole,
            not first.opens and text[:1].isupper(),
            "http://" in text or "https://" in text or "www." in text or "[<-LINK" in text,
            bool(_CODE.search(text, 0, 200)),
            len(text),
            text.count("\n"),
        )

    def _utterance(
        self, message: AnyMessage, mentions: Mentions, row: bytes, contacts: Sequence[tuple[int, ...]], misdated: int
    ) -> Utterance:
        body, text, config = mentions.body, mentions.text, self._config
        unspaced = not text.isascii() and UNSPACED.search(fold(text))
        tokens = map(self._token, body, ["", *body]) if unspaced else map(self._token, body)
        spelling, sentence = NO_SPELLING, ""
        if config.reach.keep_words:
            words = dict.fromkeys(map(_bare, fold(text).split(maxsplit=_WORDS_KEPT)[:_WORDS_KEPT]))
            spelling = Spelling(_bare(fold(message.author)), list(words))
        if config.encoder:
            sentence = sentence_of(text) if config.encoder_reads == "text" else legacy.sentence_of_tokens(body)
        packed, names = b"".join(starmap(pack_contact, contacts)), mentions.names() if mentions.found else []
        return Utterance(message.id or "", row, b"".join(tokens), packed, misdated, names, spelling, sentence)

    def _pack_token(self, token: str, before: str = "") -> bytes:
        """In a script without spaces, each two neighbouring characters stand for a word."""
        entry = self.vocabulary.look_up(token)
        bucket, rarity = entry.bucket * (entry.rarity > _FILLER), entry.rarity
        if entry.unspaced:
            bucket, rarity = bucket_of(before + token) if UNSPACED.match(before) else 0, _CHARACTER_PAIR
        pieces = () if token == NAME and self._config.word_pieces else self.pieces.pieces_of(token)
        marks = token in ("?", "؟"), token in (".", "。", "!"), token == "!", entry.kind == "<emoji>"
        return pack_token(entry.number, bucket, rarity, entry.known, *marks, *pieces, *[0] * (PIECES - len(pieces)))


def _bare(word: str) -> str:
    return (word.strip("@:,;.?!()\"'") or word)[:_WORD_LENGTH]
