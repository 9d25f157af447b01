"""A question's title: the one or two of the asker's own sentences that say the need."""

import re
from collections.abc import Sequence
from itertools import combinations

import numpy as np

from ...schema import StoredMessage
from ..text import is_filler, own_words, title_of, with_hosts, without_links, without_opening
from .features import Stretch, tokens_of, topics_of, words_of
from .network import Network

_BREAK = re.compile(
    r"(?<=[^\s.]{2}[.!?])(?<!e\.g\.)(?<!i\.e\.)(?<!\bvs\.)\s+|(?<=[。？！])"
    r"|(?<=[a-z]{2}[.?])(?=I |[A-Z][a-z]+ )|\s*\n\s*"
)
_PAUSE = re.compile(r"\s*(?:\.{2,}|…|;| -+)\s+")
_LINK_OR_BULLET = re.compile(r"^(?:https?://\S+\s*|[*•-] )")
_MOST_SENTENCES, _LENGTH, _BETWEEN = 8, 140, " … "
OPTIONS = [(first, _MOST_SENTENCES) for first in range(_MOST_SENTENCES)] + [*combinations(range(_MOST_SENTENCES), 2)]
"""Each sentence alone, and each two."""


def sentences_of(lines: Sequence[StoredMessage]) -> list[str]:
    """Of a long request, the first ones and the last. One that is too long for a title is parted at its pauses."""
    whole = (each for line in lines for each in _BREAK.split(own_words(line.text, line.addressees)))
    parts = (part for each in whole for part in (_PAUSE.split(each) if len(each) > _LENGTH else [each]))
    said = (_LINK_OR_BULLET.sub("", without_opening(part)) for part in parts)
    found = list(
        dict.fromkeys(title_of(with_hosts(each), _LENGTH) for each in said if not is_filler(without_links(each)))
    )
    return found if len(found) <= _MOST_SENTENCES else found[: _MOST_SENTENCES - 3] + found[-3:]


class TitleOptions:
    """What the network is told of several requests' sentences, and which of the `OPTIONS` fit in a title."""

    def __init__(self, requests: Sequence[Sequence[str]]) -> None:
        texts, counts = [each for own in requests for each in own], np.array(list(map(len, requests)))
        self.words = words = words_of(list(map(tokens_of, texts)))
        starts, topics = counts.cumsum() - counts, topics_of(words)
        place = np.arange(len(texts)) - starts.repeat(counts)
        others = np.add.reduceat(topics, starts).repeat(counts, axis=0) - topics
        features = {
            "first": place == 0,
            "last": place == counts.repeat(counts) - 1,
            "place": np.log1p(place),
            "rarity": np.log1p(np.add.reduceat(words.rarities[words.tokens], words.starts)),
            "like_the_others": (topics * others).sum(axis=1) / np.linalg.norm(others, axis=1).clip(1e-6) * 2,
        }
        present = np.array(OPTIONS) < counts[:, None, None]  # [request, option, 2]
        options = np.where(present, starts[:, None, None] + OPTIONS, len(texts))
        adjacent = ((np.diff(options) == 1) & present[..., 1:]).astype(np.float32)
        self.inputs = Stretch.facts_of(texts), np.stack([*features.values()], 1, dtype=np.float32), options, adjacent
        fits = np.array([*map(len, texts), 0])[options].sum(axis=2) + len(_BETWEEN) <= _LENGTH
        self.allowed = np.where(np.arange(len(OPTIONS)) < _MOST_SENTENCES, present[..., 0], present[..., 1] & fits)


def titles_of(requests: Sequence[Sequence[StoredMessage]], networks: Sequence[Network]) -> list[str]:
    """Each request is its lines."""
    sentences = list(map(sentences_of, requests))
    if several := [own for own in sentences if len(own) > 1]:
        for own, option in zip(several, best_options(several, networks), strict=True):
            own[:] = [own[at] for at in OPTIONS[option] if at < len(own)]
    return [_join(*own) if len(own) > 1 else "".join(own) for own in sentences]


def best_options(requests: Sequence[Sequence[str]], networks: Sequence[Network]) -> list[int]:
    """Each request is its sentences."""
    each = TitleOptions(requests)
    logits = sum(network.rate_titles(each.words, *each.inputs) for network in networks)
    return list(np.where(each.allowed, logits, -np.inf).argmax(axis=1))


def _join(first: str, second: str) -> str:
    return first + (_BETWEEN if first[-1].isalnum() else " ") + second
