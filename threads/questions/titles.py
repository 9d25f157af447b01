"""A question's title: the asker's own sentence that says the need."""

import re
from collections.abc import Sequence

from ...schema import StoredMessage
from ..text import TITLE_LENGTH, is_filler, own_words, title_of, with_hosts, without_opening

_BREAK = re.compile(r"(?<=[^\s.]{2}[.!?])(?<!e\.g\.)(?<!i\.e\.)(?<!\bvs\.)\s+|(?<=[。？！])|\s*\n\s*")
_MOST_SENTENCES = 10
_ENOUGH = 2.5
"""The sum of its words' rarities at which a sentence has a subject of its own, unlike "any idea why?"."""


def sentences_of(message: StoredMessage) -> list[str]:
    words = with_hosts(own_words(message.text, message.addressees))
    sentences = (without_opening(each) for each in _BREAK.split(words))
    return [each for each in sentences if not is_filler(each)][:_MOST_SENTENCES]


def title_from(sentences: Sequence[tuple[str, float, Sequence[float]]]) -> str:
    """Each comes with the probability that it asks, and its words' rarities. Its neighbours join it if they fit."""
    if not sentences:
        return ""
    subjects = [min(sum(rarities) / _ENOUGH, 1) for *_, rarities in sentences]
    best = max(range(len(sentences)), key=lambda at: sentences[at][1] * subjects[at] ** 2)
    title = sentences[best][0]
    if best and len(joined := _join(sentences[best - 1][0], title)) <= TITLE_LENGTH:
        title = joined
    elif subjects[best] < 1 and best + 1 < len(sentences):
        title = _join(title, sentences[best + 1][0])
    return title_of(title)


def _join(first: str, second: str) -> str:
    return f"{first}{' …' * first[-1].isalnum()} {second}"
