"""A message as the full-text index holds it, and a search as that index is asked.

Words are cut here and not by FTS5, whose tokenizers drop symbols and cannot find a word in a script without spaces.
"""

import re
import unicodedata
from functools import lru_cache
from hashlib import blake2b
from typing import NamedTuple

from Stemmer import Stemmer

from ...schema import StoredMessage
from ...schema.unicode import fold

TOKENIZER = "ascii tokenchars '#$+<=>^`|~_'"

_PUNCTUATION = re.escape(
    "".join(
        character
        for character in map(chr, range(0x10000))
        if (category := unicodedata.category(character))[0] == "P" or category in ("Cc", "Cf")
        if character != "#" and not character.isspace()
    )
)
_ALPHABET = r"[^\W_\u0590-\U0010ffff]"
"""Latin, Greek, Cyrillic and Armenian, whose words stand apart. In other scripts, each character is a token."""
_OTHER = rf"[^\0-\u058f\s{_PUNCTUATION}]"
_TOKEN = re.compile(rf"{_ALPHABET}+|[^\s{_PUNCTUATION}\ufe0f]|(?<={_OTHER})([\s{_PUNCTUATION}]++)(?={_OTHER})")
_QUERY_WORD = re.compile(rf"{_OTHER}+|(?:(?!{_OTHER})[^\s{_PUNCTUATION}])+")
_MARKS = re.compile(f"[{_PUNCTUATION}]{{1,16}}")
_FROM = re.compile(r'(?<!\S)from:(?:["“]([^"”]+)["”]?|(\S+))', re.IGNORECASE)
_PHRASE = re.compile(r'["“„«]([^"“”»]*)["“”»]')
_SHORT_I = re.compile("(?<=[аеиоуыэюя])и$")
_SHORTEST_PREFIX, _LONGEST_STEMMED = 4, 32
_ENGLISH, _RUSSIAN = Stemmer("english", 0), Stemmer("russian", 0)


class Columns(NamedTuple):
    text: str
    forms: str
    """Stems, and runs of punctuation."""
    author: str
    """The words of a name, and digests of the whole name and of the id."""


def columns_of(message: StoredMessage) -> Columns:
    folded = fold(message.text)
    tokens = _tokens(folded)
    forms = {stem(token) for token in tokens}.difference(tokens).union(map(_spelt, _MARKS.findall(folded)))
    return Columns(" ".join(tokens), " ".join(forms), _author_column(message.author, message.author_id or ""))


def matching(query: str, or_author: bool = False) -> list[str]:
    """FTS5 expressions that must all hold. With `or_author`, the words may be the writer's name instead."""
    names = [written_by(quoted or bare, whole=False) for quoted, bare in _FROM.findall(query)]
    words = _FROM.sub(" ", query).strip()
    folded = fold(words)
    phrases = [f'text:"{" ".join(tokens)}"' for tokens in map(_tokens, _PHRASE.findall(folded)) if tokens]
    terms = phrases + [
        _word(tokens) for tokens in map(_tokens, _QUERY_WORD.findall(_PHRASE.sub(" ", folded))) if tokens
    ]
    terms = list(dict.fromkeys(terms)) or [f'forms:"{_spelt(marks)}"*' for marks in _MARKS.findall(folded)]
    if terms and or_author and not names:
        return [f"({' AND '.join(terms)}) OR {written_by(words, whole=False)}"]
    return terms + names


def written_by(name: str, whole: bool) -> str:
    """A name in any case, or an id. Unless it must be `whole`, a first name, a last name or a handle will do."""
    options = [_digest(fold(name)), _digest(f"id {name}")]
    if not whole:
        options += [_digest(f"id {name.lstrip('@')}"), " ".join(_tokens(fold(name)))]
    return "author:({})".format(" OR ".join(f'"{option}"' for option in options if option))


def stem(word: str) -> str:
    return _stem(word) if 2 < len(word) <= _LONGEST_STEMMED else word


@lru_cache(maxsize=50_000)
def _stem(word: str) -> str:
    # Folding takes the breve from й, which ends many Russian words.
    return str(_ENGLISH.stemWord(word) if word.isascii() else _RUSSIAN.stemWord(_SHORT_I.sub("й", word)))


def _tokens(folded: str) -> list[str]:
    """`_` stands for a break between characters that are tokens, so that a word is not found across two."""
    return ["_" if found[1] else found[0] for found in _TOKEN.finditer(folded)]


def _word(tokens: list[str]) -> str:
    last = tokens[-1]
    phrase = f'text:"{" ".join(tokens)}"' + "*" * (len(last) >= _SHORTEST_PREFIX and last[-1].isalpha())
    return f'{phrase} OR {{text forms}}:"{stem(last)}"'.join("()") if len(tokens) == 1 else phrase


def _spelt(marks: str) -> str:
    return "_" + marks.encode().hex()


def _digest(name: str) -> str:
    return "_" + blake2b(name.encode(), digest_size=8).hexdigest()


@lru_cache(maxsize=1000)
def _author_column(name: str, author_id: str) -> str:
    handle = author_id.partition(":")[0] if author_id.startswith("@") else ""
    return " ".join([*_tokens(fold(name)), _digest(fold(name)), *_tokens(fold(handle)), _digest(f"id {author_id}")])
