"""Finds the parent of a reply that an export gives only as a quote of the parent's words."""

import re
from collections import deque

_REMEMBERED, _COMPARED = 5000, 200
_CUT_SHORT = re.compile(r"[\ufffd?]*(\.\.\.|…)$")


def _comparable(text: str) -> str:
    return " ".join(re.sub(r"^[> ]+", "", text[: 10 * _COMPARED], flags=re.M).split())[:_COMPARED]


class QuoteIndex:
    """One channel's latest messages."""

    def __init__(self) -> None:
        self._said = deque[tuple[str, str, str]](maxlen=_REMEMBERED)

    def add(self, message_id: str, author: str, text: str) -> None:
        self._said.appendleft((_comparable(text), author.casefold(), message_id))

    def find(self, quote: str, author: str) -> str | None:
        """The latest message that starts so. The right author counts most, and then that the quote is all of it."""
        quote = _comparable(quote)
        start, author = _CUT_SHORT.sub("", quote).rstrip(), author.casefold()
        found = [
            ((author in name, start != quote or text == quote), message_id)
            for text, name, message_id in (self._said if start else ())
            if text.startswith(start)
        ]
        return max(found, key=lambda pair: pair[0])[1] if found else None
