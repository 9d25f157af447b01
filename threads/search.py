"""Which texts have every word of a query, in any order, case and script."""

import re
import unicodedata
from itertools import groupby, repeat

from ..schema.unicode import normalize

_ACCENTS = re.compile("[\u0300-\u036f]+")
_ALPHABET = r"[^\W_\u0590-\U0010ffff]"
"""Latin, Greek, Cyrillic and Armenian, whose words stand apart. Other scripts join them, or attach particles."""
_IN_ALPHABET = re.compile(_ALPHABET)
_CHANGE_OF_SCRIPT = re.compile(rf"(?<={_ALPHABET})(?=[^\W\0-\u058f])|(?<=[^\W\0-\u058f])(?={_ALPHABET})")
_STEM = 4
"""A word this long also finds those that begin with it."""


def fold(text: str) -> str:
    """Without case, accents or variants of width."""
    if text.isascii():
        return text.lower()
    return normalize("NFC", _ACCENTS.sub("", normalize("NFKD", text).casefold()))


class SearchQuery:
    def __init__(self, query: str) -> None:
        folded = fold(query)
        spaced = "".join(" " if mark else "".join(run) for mark, run in groupby(folded, _is_punctuation))
        words = _CHANGE_OF_SCRIPT.sub(" ", spaced).split() or folded.split()
        # The longest word is likeliest to rule a text out.
        self.words = sorted(set(words), key=len, reverse=True)
        self._patterns = [_pattern(word) for word in self.words]

    def matches(self, folded: str) -> bool:
        return all(map(re.Pattern.search, self._patterns, repeat(folded)))


def _is_punctuation(character: str) -> bool:
    return character != "#" and unicodedata.category(character).startswith("P")


def _pattern(word: str) -> re.Pattern[str]:
    """The word comes first, and its boundaries are checked after it, so that the search for it is a fast one."""
    literal = re.escape(word)
    starts = f"(?<!{_ALPHABET}{literal})" if _IN_ALPHABET.match(word) else ""
    is_stem = len(word) >= _STEM and word[-1].isalpha()
    ends = f"(?!{_ALPHABET})" if _IN_ALPHABET.match(word[-1]) and not is_stem else ""
    return re.compile(literal + starts + ends)
