"""A question's title: the asker's own sentence that says the need."""

import re
from collections.abc import Mapping, Sequence
from functools import lru_cache

from ...models.text.vectors import WordVectors
from ...schema import StoredMessage
from ..text import is_filler, own_words, title_of, with_hosts, without_opening
from .features import Stretch, tokens_of, words_of
from .network import ROLES, Network, probability

_BREAK = re.compile(
    r"(?<=[^\s.]{2}[.!?])(?<!e\.g\.)(?<!i\.e\.)(?<!\bvs\.)\s+|(?<=[。？！])|(?<=\w\?)(?=[A-Z])|\s*\n\s*"
)
_REFERS_BACK = re.compile(r"\b(?:it|this|that|these|them|they|это|его|их|isso|esto)\b", re.I)
_MOST_SENTENCES, _LENGTH = 10, 130
_ENOUGH = 3.5
"""The sum of its words' rarities at which a sentence has a subject of its own, unlike "any idea why?"."""


def _sentences(message: StoredMessage) -> list[str]:
    words = with_hosts(own_words(message.text, message.addressees))
    sentences = (without_opening(each) for each in _BREAK.split(words))
    return [each for each in sentences if not is_filler(each)][:_MOST_SENTENCES]


def titles_of(requests: Sequence[Sequence[StoredMessage]], network: Network) -> list[str]:
    """Each request is its lines. Where they have several sentences, the network says which one asks."""
    sentences = [[each for line in lines for each in _sentences(line)] for lines in requests]
    texts = list(dict.fromkeys(each for own in sentences if len(own) > 1 for each in own))
    tokens, asking, subjects = list(map(tokens_of, texts)), {}, {}
    if texts:
        roles = probability([network.read(words_of(tokens), Stretch.facts_of(texts))[1]])
        asking = dict(zip(texts, roles[:, ROLES.index("asks")].tolist(), strict=True))
        subjects = {
            text: min(sum(map(_rarity, set(own))) / _ENOUGH, 1) for text, own in zip(texts, tokens, strict=True)
        }
    return [title_of(_best(own, asking, subjects) if len(own) > 1 else "".join(own), _LENGTH) for own in sentences]


def _best(sentences: Sequence[str], asking: Mapping[str, float], subjects: Mapping[str, float]) -> str:
    """It asks, has a subject and comes early. Where it cannot stand alone, the one before or after joins it."""
    worth = [asking[each] ** 0.5 * subjects[each] ** 2 / (1 + at / 4) for at, each in enumerate(sentences)]
    best = sentences[at := worth.index(max(worth))]
    leans = subjects[best] < 1 or _REFERS_BACK.search(best)
    if at and leans and subjects[sentences[at - 1]] > 0.5 and len(joined := _join(sentences[at - 1], best)) <= _LENGTH:
        return joined
    return _join(best, sentences[at + 1]) if subjects[best] < 1 and at + 1 < len(sentences) else best


@lru_cache(maxsize=20_000)
def _rarity(token: str) -> float:
    return WordVectors.load().rarity(token) * token.isalpha()


def _join(first: str, second: str) -> str:
    return f"{first}{' …' * first[-1].isalnum()} {second}"
