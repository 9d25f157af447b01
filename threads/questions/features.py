"""What the question model is told of a stretch of chat: each message's words, its neighbours, and how they relate."""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ...models.text.tokens import tokenise
from ...models.text.vectors import PIECES, WordVectors
from ...schema import StoredMessage

Array = Any
"""NumPy's when judging, and torch's when training."""

NEAR = 8
"""A thread's judgements also depend on the messages within this many seqs of its own, whatever their thread."""
BACK, AHEAD = 12, 24
"""How many messages of its thread a message sees before it, and a question after it."""

_TOPIC = 64
_UNKNOWN_PAUSE = 40
"""Seconds between lines that bear the same time, as in a log of minutes, or when a program posts them at once."""
_HEAD, _TAIL = 48, 12
"""The tokens that are read of a long text: people ask at its start or its end."""
_NAME = re.compile(r"(?<!\w)@[\w.-]+|<@[^\s>]{1,64}>")
_SHAPES = ("?", "http", "`", "\n", "!")


class Words(NamedTuple):
    """All the messages' tokens in one row. Each message has two at least, which mark its start and end."""

    vectors: Array  # [distinct token, dimension]
    rarities: Array  # [distinct token]
    tokens: Array  # [token]: which distinct one
    starts: Array  # [message]


class Stretch:
    """Messages are numbered in order, and the number after the last stands for none."""

    def __init__(self, messages: Sequence[StoredMessage], horizons: Array = None) -> None:
        """Training gives each message a horizon: the first that it cannot see, as if that were yet to be written."""
        self.messages, self.none = messages, len(messages)
        self._horizons = self.none if horizons is None else horizons[:, None]
        self._read_fields()
        said = zip(messages, self.said.tolist(), strict=False)
        self.words = words_of([tokens_of(each.text, each.addressees) if heard else [] for each, heard in said])
        self._topics = np.pad(topics_of(self.words), [(0, 1), (0, 0)])
        self.in_thread = self._thread_windows()  # [message, BACK + 1 + AHEAD]
        self._nearby = self._channel_windows()  # [message, NEAR + 1 + NEAR]
        own = np.arange(self.none)[:, None]
        inside, outside = (np.stack(each, axis=1) for each in self._neighbours(own))
        self.neighbours = inside, outside, self.relate(own, np.hstack([inside, outside]))
        links = self._starts[:-1], self._stated[:-1], self._confidence[:-1], self._first[:-1] >= 0
        self.facts = self.facts_of([each.text for each in messages], links)

    def _read_fields(self) -> None:
        messages, none = self.messages, self.none
        numbers = {message.id: number for number, message in enumerate(messages)}
        codes: dict[str | None, int] = {}

        def code(name: str | None) -> int:
            return codes.setdefault(name, len(codes))

        rows = []
        for each in messages:
            first, second = (*map(code, each.addressees[:2]), -1, -1)[:2]
            other = next((other for other in each.alternatives if other.thread_id != each.thread_id), None)
            ids = code(each.person), code(each.author), first, second, code(each.thread_id)
            links = numbers.get(each.parent_id or "", none), code(other.thread_id) if other else -1
            flags = each.is_speech and not each.bot, each.parent_id is None, each.source != "model"
            sizes = each.timestamp.timestamp(), 1.0 if each.confidence is None else each.confidence
            rows.append((each.seq, *ids, *links, *flags, *sizes, other.probability if other else 0))
        table = np.array([*rows, (-9, -2, -2, -1, -1, -2, none, -1, 0, 0, 0, 0, 0, 0)]).T
        self.seq, self.person, self._name, self._first, self._second, self.thread = table[:6].astype(np.int64)
        self.parent, self._other_thread = table[6:8].astype(np.int64)
        self.said, self._starts, self._stated = table[8:11].astype(bool)
        self.time, self._confidence, self._other_probability = table[11:]

    def _thread_windows(self) -> Array:
        order = np.argsort(self.thread[:-1], kind="stable")
        padded = np.pad(order, (BACK, AHEAD), constant_values=self.none)
        found = padded[np.argsort(order)[:, None] + np.arange(BACK + 1 + AHEAD)]
        return self._seen(found, self.thread[found] == self.thread[:-1, None])

    def _channel_windows(self) -> Array:
        padded = np.pad(np.arange(self.none), NEAR, constant_values=self.none)
        found = padded[np.arange(self.none)[:, None] + np.arange(2 * NEAR + 1)]
        return self._seen(found, abs(self.seq[found] - self.seq[:-1, None]) <= NEAR)

    def _seen(self, found: Array, chosen: Array) -> Array:
        return np.where(chosen & self.said[found] & (found < self._horizons), found, self.none)

    def first(self, among: Array, chosen: Array = True) -> Array:
        """The first of each row that is chosen."""
        chosen = chosen & (among != self.none)
        return np.where(chosen.any(axis=1), among[np.arange(len(among)), chosen.argmax(axis=1)], self.none)

    def addresses(self, speaker: Array, hearer: Array) -> Array:
        return (self._first[speaker] == self._name[hearer]) | (self._second[speaker] == self._name[hearer])

    def _neighbours(self, own: Array) -> tuple[list[Array], list[Array]]:
        """Those that say most about a message: of its thread, and of the channel around it."""
        first, person = self.first, self.person[own]
        before, after = self.in_thread[:, BACK - 1 :: -1], self.in_thread[:, BACK + 1 : 2 * BACK + 1]
        above, below = self._nearby[:, NEAR - 1 :: -1], self._nearby[:, NEAR + 1 :]
        reply = first(after, self.person[after] != person)
        inside = [
            first(before),
            first(before, before == self.parent[own]),
            first(before, self.person[before] == person),
            first(before, self.person[before] != person),
            first(before[:, ::-1], self.person[before[:, ::-1]] == person),
            first(after),
            first(after, self.person[after] == person),
            reply,
            first(after, (self.person[after] == person) & (after > reply[:, None])),
            first(after, (self.person[after] != person) & (after > reply[:, None])),
        ]
        outside = [
            first(above),
            first(above, (self.person[above] == person) & (self.thread[above] != self.thread[own])),
            first(below),
            first(below, (self.person[below] != person) & (self.thread[below] != self.thread[own])),
        ]
        return inside, outside

    def relate(self, own: Array, other: Array) -> Array:
        """[message, neighbour, feature]"""
        mine, seconds = self.person[own], abs(self.time[other] - self.time[own])
        table = {
            "present": other != self.none,
            "same_person": self.person[other] == mine,
            "same_thread": self.thread[other] == self.thread[own],
            "is_parent": self.parent[own] == other,
            "is_child": self.parent[other] == own,
            "addressed": self.addresses(own, other),
            "addresses": self.addresses(other, own),
            "might_be_in_thread": (self._other_thread[other] == self.thread[own]) * self._other_probability[other] * 3,
            "seconds": np.log1p(np.where(seconds < 1, _UNKNOWN_PAUSE, seconds)).clip(max=13) / 4,
            "lines": np.log1p(abs(self.seq[other] - self.seq[own])).clip(max=5) / 2,
            "cosine": np.einsum("mnd,md->mn", self._topics[other], self._topics[own[:, 0]]) * 2,
        }
        return np.stack(list(table.values()), axis=-1, dtype=np.float32) * table["present"][..., None]

    @staticmethod
    def facts_of(texts: Sequence[str], links: Sequence[Array] = (True, False, 1, False)) -> Array:
        """[message, feature]: what a message shows by itself, so that a neighbour needs no neighbours.

        `links` say whether it starts a thread, whether its link was stated, how sure that is, and whether it addresses.
        """
        starts = [text[:1000] for text in texts]
        shapes = [[mark in text for text in starts] for mark in _SHAPES]
        columns = np.broadcast_arrays(*shapes, np.log1p(list(map(len, starts))) / 2 - 2, *links)
        return np.stack(columns, axis=1, dtype=np.float32)

    def followers(self, questions: Array) -> tuple[Array, Array, Array]:
        """The lines that may take up each question, in order; their features; and where each one's sequels are."""
        own, below = questions[:, None], self._nearby[questions, NEAR + 1 :]
        strays = np.where(self.thread[below] != self.thread[own], below, self.none)
        lines = np.sort(np.hstack([self.in_thread[questions, BACK + 1 :], strays]), axis=1)[:, :AHEAD]
        present, people, threads = lines != self.none, self.person[lines], self.thread[lines]
        inside, by_asker = threads == self.thread[own], people == self.person[own]
        later = np.triu(np.ones((AHEAD, AHEAD), bool), 1) & present[:, None] & present[..., None]
        child = later & (self.parent[lines][:, None] == lines[..., None])  # [question, line, later line]
        same = later & (people[:, None] == people[..., None])
        named = later & self.addresses(lines[:, None], lines[..., None])
        descends = self.parent[lines] == own
        for line in range(AHEAD):
            descends |= child[:, line] & descends[:, line, None]
        table = {
            "descends": descends,
            "answers_asker": (child & by_asker[..., None]).any(axis=1),
            "continues_itself": (child & same).any(axis=1),
            "first_by_its_author": ~same.any(axis=1),
            "last_by_its_author": ~same.any(axis=2),
            "asker_replies": (child & by_asker[:, None]).any(axis=2),
            "asker_addresses": (named & by_asker[:, None]).any(axis=2),
            "others_before": np.log1p((inside & ~by_asker).cumsum(axis=1)),
            "askers_before": np.log1p((inside & by_asker).cumsum(axis=1)),
            "askers_after": np.log1p((later & by_asker[:, None]).sum(axis=2)),
        }
        features = np.dstack([self.relate(own, lines), np.stack(list(table.values()), axis=-1, dtype=np.float32)])
        together = later & (threads[:, None] == threads[..., None])
        sequels = [later & by_asker[:, None], (child | named) & by_asker[:, None], together, same]
        firsts = np.arange(len(lines))[:, None] * AHEAD
        places = [np.where(each.any(axis=2), firsts + each.argmax(axis=2), lines.size) for each in sequels]
        return lines, features, np.stack(places, axis=-1)


def tokens_of(text: str, addressees: Sequence[str] = ()) -> list[str]:
    """Names become `@`, so that none sways it."""
    text = _NAME.sub("@", text if len(text) < 500 else f"{text[:380]} {text[-120:]}")
    for name in addressees[:2]:
        text = "@" + text[len(name) :] if text.startswith(name) else text
    tokens = tokenise(text)
    return tokens if len(tokens) <= _HEAD + _TAIL else tokens[:_HEAD] + tokens[-_TAIL:]


def words_of(texts: Sequence[Sequence[str]]) -> Words:
    """A token is known only by the shipped multilingual vectors, so the model holds no word of any chat."""
    row = [token for tokens in texts for token in ("<start>", *tokens, "<end>")]
    distinct, known = {token: number for number, token in enumerate(dict.fromkeys(row))}, WordVectors.load()
    pieces = np.array([(*known.pieces_of(token), *[0] * PIECES)[:PIECES] for token in distinct])
    vectors = known.table[pieces].sum(axis=1, dtype=np.float32)
    vectors /= np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1)
    starts = np.cumsum([0, *(len(tokens) + 2 for tokens in texts[:-1])])
    return Words(vectors, known.weights[pieces].max(axis=1), np.array([distinct[token] for token in row]), starts)


def topics_of(words: Words) -> Array:
    """A unit vector for each text, in which its rare words count most."""
    topics = np.add.reduceat((words.vectors[:, :_TOPIC] * words.rarities[:, None])[words.tokens], words.starts)
    return (topics / np.maximum(np.linalg.norm(topics, axis=1, keepdims=True), 1e-6)).astype(np.float32)
