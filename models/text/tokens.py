"""Cuts text in any script into tokens, and looks them up."""

import re
import zlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import lru_cache

from ...schema.unicode import normalize

READ_CHARACTERS = 1000
BUCKETS = 1 << 16

PADDING, NAME = "<padding>", "<name>"
CLASSES = (PADDING, NAME, "<word>", "<number>", "<url>", "<code>", "<path>", "<dotted>", "<emoji>", "<symbol>")
UNKNOWN_WORD = CLASSES.index("<word>")

# Thai, Lao, Burmese, Khmer, kana and Han have no spaces: each character is a token.
_UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uf900-\ufaff"
_EMOJI = "\u2600-\u27bf\U0001f000-\U0001faff"
_PUNCTUATION = r"\x00-/:-@\[-`{-\xbf" + "\u060c\u061b\u061f\u0964\u2000-\u2bff\u3000-\u303f\ufe00-\ufe0f\ufeff"
# Named by what it is not, because \w leaves out the vowel signs of Indic scripts.
_LETTER = rf"[^{_PUNCTUATION}{_EMOJI}{_UNSPACED}\s]"
_TOKEN = re.compile(
    rf"""https?://[^\s>]+ | {_LETTER}+(?:['./]{_LETTER}+)* | ```.*?(?:```|$) | \[<-[a-z]+->\] | <@[^\s>][^>]{{0,255}}>
    | [:;]-?[()pd/](?!{_LETTER}) | \.\.+ | [^\s\ufe00-\ufe0f\u200b-\u200f]""",
    re.VERBOSE | re.DOTALL,
)
_CLASS = re.compile(
    rf"""(?P<url>https?://|www\.|\[<-(?:link|issue)) | (?P<code>```|\[<-) | (?P<number>[0-9][0-9./]*$)
    | (?P<emoji>[{_EMOJI}]) | (?P<symbol>[{_PUNCTUATION}]) | (?P<path>.*/) | (?P<dotted>.*\.) | (?P<word>)""",
    re.VERBOSE,
)
UNSPACED = re.compile(f"[{_UNSPACED}]")
_STEM = 6
_FAMILIAR = 0.35
"""A word of another language that is less rare than this is taken for no one's name."""
_ADDRESS = re.compile(r"^\s*(?:[^\s:@]{1,32} ?:(?:\s+|$))|(?<!\w)@[\w-]+[,:]?|<@[^\s>][^>]{0,255}>")
_LINK = re.compile(r"https?://\S+|\[<-LINK->\]")


def fold(text: str) -> str:
    if text.isascii():
        return text.lower()
    return normalize("NFKC", text).replace("’", "'").casefold()


def tokenise(text: str) -> list[str]:
    return _TOKEN.findall(fold(text[:READ_CHARACTERS])[:READ_CHARACTERS])


def sentence_of(text: str) -> str:
    """What a sentence encoder reads: the start of the text, without addresses, so that no name sways it."""
    return " ".join(_LINK.sub("link", _ADDRESS.sub(" ", text[:400])).split())


def class_of(token: str) -> str:
    match = None if token.isascii() and token.isalpha() else _CLASS.match(token)
    return f"<{match.lastgroup if match else 'word'}>"


def bucket_of(word: str) -> int:
    """Never 0, which pads."""
    return 1 + zlib.crc32(word.encode(errors="replace")) % (BUCKETS - 1)


@dataclass(slots=True)
class Entry:
    number: int
    kind: str
    known: bool
    wordlike: bool
    unspaced: bool
    rarity: float
    """0 for what says nothing about the topic, 1 for a word never seen."""
    bucket: int
    """Shared by words with one stem."""


class Vocabulary:
    def __init__(self, rarities: Mapping[str, float], guess_rarity: Callable[[str], float] = lambda _: 1.0) -> None:
        """`guess_rarity` is for the words that `rarities` lacks."""
        self._rarities, self._guess_rarity = rarities, guess_rarity
        self.numbers = {word: number for number, word in enumerate((*CLASSES, *rarities))}
        self.look_up = lru_cache(maxsize=50_000)(self._look_up)

    def _look_up(self, token: str) -> Entry:
        kind = NAME if token == NAME else class_of(token)
        wordlike = kind not in ("<symbol>", "<emoji>", "<code>", NAME) and not token.startswith("[")
        rarity = self._rarities.get(token)
        if rarity is None:
            short_number = kind == "<number>" and len(token) < 3
            rarity = self._guess_rarity(token) if kind == "<word>" else 0.6 if short_number else 1.0
        number, known = self.numbers.get(token, self.numbers[kind]), token in self._rarities or rarity < _FAMILIAR
        stem = token[:_STEM] if token.isalpha() else token
        return Entry(number, kind, known, wordlike, bool(UNSPACED.match(token)), rarity * wordlike, bucket_of(stem))
