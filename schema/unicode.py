"""Unicode normalisation whose time and output grow no faster than the text. Nothing else calls `unicodedata`'s."""

import re
import unicodedata
from itertools import pairwise
from typing import Literal

Form = Literal["NFC", "NFD", "NFKC", "NFKD"]

_SHORT = 32
_MARK = r"(?:[^\w\0-\x7f]|[\uff9e\uff9f])"
"""Whatever may be, or decompose to, a combining mark."""
_MARKS = re.compile(f"(?<!{_MARK}){_MARK}{{{_SHORT},}}+")
_ACCENTS = re.compile("[\u0300-\u036f]+")
_GROWTH, _SLACK = 3, 256
_CANONICAL: dict[Form, Form] = {"NFKC": "NFC", "NFKD": "NFD"}


def normalize(form: Form, text: str) -> str:
    """As `unicodedata.normalize`, for all but two kinds of text that no language writes.

    Marks are sorted in quadratic time, so a run of over 32 is normalised in pieces. And one ligature can stand for 18
    letters, so a text that would grow over threefold keeps its compatibility characters.
    """
    if len(text) <= _SHORT or text.isascii():
        return unicodedata.normalize(form, text)
    cuts = [0, *(at + _SHORT for run in _MARKS.finditer(text) for at in range(*run.span(), _SHORT)[:-1]), len(text)]
    pieces = [text[start:end] for start, end in pairwise(cuts)]
    if form in _CANONICAL:
        decomposed = [unicodedata.normalize("NFKD", piece) for piece in pieces]
        if sum(map(len, decomposed)) > _GROWTH * len(text) + _SLACK:
            form = _CANONICAL[form]
        elif form == "NFKD":
            return "".join(decomposed)
    return "".join([unicodedata.normalize(form, piece) for piece in pieces])


def fold(text: str) -> str:
    """Without case, accents or variants of width."""
    if text.isascii():
        return text.lower()
    return normalize("NFC", _ACCENTS.sub("", normalize("NFKD", text).casefold()))
