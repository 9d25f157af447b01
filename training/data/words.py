"""A vocabulary and word vectors, learnt from the training logs."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import svds

from ...models.config import Reach
from ...models.state.people import People, spell
from ...models.state.window import Array
from ...models.text.mentions import Mentions
from ...models.text.tokens import CLASSES, Vocabulary, class_of, tokenise
from ...schema import UnbraidError
from .logs import Log

_LOGS, _LOGS_FOR_A_NICK, _AUTHORS = 5, 30, 8
"""A word has to be used this widely, which keeps spam out."""
_RECENT = 20
_ABUSIVE = re.compile(
    r"nig+(a|er|r)|fag|cunt|retard|kike|spic$|whore|slut|bitch|nazi|hitler|rap(e|ist)|jews?$|gay|homo"
)
_FILES = re.compile(r"[a-z]+\.(conf|list|lst|log|gz)|[ie]\.[eg]")


def _shareable(token: str) -> bool:
    """No addresses, hosts, paths or abuse."""
    kind = class_of(token)
    plain = kind in ("<word>", "<emoji>") or (kind == "<symbol>" and token.isprintable() and token[:2] != "<@")
    return len(token) <= 20 and not _ABUSIVE.search(token) and (plain or bool(_FILES.fullmatch(token)))


def build_vocabulary(logs: Sequence[Log], size: int) -> dict[str, float]:
    """Word to rarity. A word that someone has as a nick is in only if it is an everyday word where nobody has."""
    uses: Counter[str] = Counter()
    in_logs, authors = defaultdict(set), defaultdict(set)
    all_nicks: set[str] = set()
    total = 0
    for log in logs:
        nicks = {word for author in {message.author for message in log.messages} for word in spell(author)}
        all_nicks |= nicks
        for message in (message for message in log.messages if message.kind != "system"):
            total += 1
            tokens = set(tokenise(message.text))
            uses.update(tokens)
            for token in tokens - nicks:
                if log.corpus == "modern" and (token not in message.text or f"@{token}" in message.text):
                    continue  # names are written with a capital there, or tagged
                in_logs[token].add(log.name)
                authors[token].add(message.author)

    def widespread(word: str) -> bool:
        needed = _LOGS_FOR_A_NICK if word in all_nicks else min(_LOGS, len(logs))
        return len(in_logs[word]) >= needed and len(authors[word]) >= _AUTHORS

    words = sorted(filter(_shareable, filter(widespread, uses)), key=lambda word: (-uses[word], word))[:size]
    return {word: round(min(1.0, math.log(total / uses[word]) / math.log(total / 5)), 2) for word in words}


def _exchanges(log: Log, vocabulary: Vocabulary) -> Iterator[set[int]]:
    """Each message's words together with those of the message that it most plainly follows."""
    people, latest = People(Reach().people), dict[int, tuple[int, set[int]]]()
    for position, message in enumerate((message for message in log.messages if message.kind != "system"), 1):
        speaker = people.speaker(message.author, message.author_id)
        mentions = Mentions(people, vocabulary, speaker, position, message.text)
        mentions.read(message.mentions)
        words = {vocabulary.look_up(token).number for token in mentions.body}
        earlier = (latest.get(person) for person in (*(each.person for each in mentions.found[:1]), speaker.number))
        yield words | next((said[1] for said in earlier if said and position - said[0] <= _RECENT), set())
        speaker.spoke_at, latest[speaker.number] = position, (position, words)


def learn_vectors(logs: Sequence[Log], words: dict[str, float], size: int) -> Array:
    """[word, size]: the leading singular vectors of positive pointwise mutual information. It reads no labels."""
    vocabulary = Vocabulary(words)
    exchanges = [sorted(exchange) for log in logs for exchange in _exchanges(log, vocabulary)]
    starts = np.cumsum([0, *map(len, exchanges)])
    numbers = [number for exchange in exchanges for number in exchange]
    shape = (len(exchanges), len(vocabulary.numbers))
    presence = sparse.csr_array((np.ones(len(numbers), np.float32), numbers, starts), shape=shape)
    together = (presence.T @ presence).tocoo()
    counts = together.sum(axis=1)
    smoothed = counts**0.75 / (counts**0.75).sum()
    together.data = np.maximum(np.log(together.data / counts[together.row] / smoothed[together.col]), 0)
    together.eliminate_zeros()
    if not together.nnz:
        raise UnbraidError("the training logs hold too little text to learn word vectors from: give more of them")
    rank = min(size, shape[1] - 1)
    left, values, _ = svds(together.tocsr(), k=rank, v0=np.ones(shape[1]))
    vectors = np.zeros((shape[1], size), np.float32)
    vectors[1:, :rank] = (left * np.sqrt(values))[1:, ::-1]
    vectors[1:] -= vectors[1:].mean(axis=0)
    unit: Array = vectors / (np.linalg.norm(vectors, axis=1, keepdims=True) + np.float32(1e-6))
    return unit


def topic_vectors(vectors: Array, words: dict[str, float]) -> Array:
    """Scaled so that a plain sum over a message is led by its rare words."""
    vocabulary = Vocabulary(words)
    rarities = [0.0] * len(CLASSES) + [vocabulary.look_up(word).rarity for word in words]
    scaled: Array = vectors * np.array(rarities, np.float32)[:, None] ** 2
    return scaled


def read_glove(path: Path, words: dict[str, float]) -> Array:
    """A word and its numbers on each line. Words that the file lacks get zeros."""
    numbers = Vocabulary(words).numbers
    vectors = np.zeros((len(numbers), 0), np.float32)
    with path.open(encoding="utf-8-sig", errors="replace") as lines:
        for line_number, line in enumerate(lines, 1):
            word, *values = line.rstrip().split(" ")
            if len(values) < 2:  # a blank line, or word2vec's header
                continue
            if not vectors.size:
                vectors = np.zeros((len(numbers), len(values)), np.float32)
            if word in words and len(values) <= vectors.shape[1]:
                try:
                    vectors[numbers[word]] = np.array(values, np.float32).reshape(vectors.shape[1])
                except ValueError:
                    raise UnbraidError(
                        f"{path}:{line_number}: expected a word and {vectors.shape[1]} numbers"
                    ) from None
    if not vectors.any() or not np.isfinite(vectors).all():
        raise UnbraidError(f"{path} holds no usable vectors for the corpus's words; give a GloVe text file")
    return vectors
