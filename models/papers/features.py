"""The two papers' pair features, in NumPy: some compare spellings, which no kernel holds.

They are the 77 of Kummerfeld et al. 2019, from earlier messages alone; how nearly each of two messages spells the
other's author (Pappadopulo et al. 2021, 2.5); and the pointer's interactions (Yu and Joty 2020, 3.1.2).
"""

from collections.abc import Callable, Sequence
from itertools import accumulate, chain
from math import inf
from typing import NamedTuple, TypeVar

import numpy as np
from rapidfuzz.distance import Levenshtein, Prefix
from rapidfuzz.process import cdist

from ..state.people import identify
from ..state.window import Array
from ..text.reader import Spelling

Value = TypeVar("Value")


class RecordFields:
    """Gives each field of a structured array as an attribute."""

    def __init__(self, records: Array) -> None:
        self._records = records

    def __getattr__(self, name: str) -> Array:
        return self._records[name]


class View:
    """`q` holds the new messages' rows, [message, 1]; `c` the candidates'; and `pairs` the compiled features."""

    def __init__(self, rows: Array, pairs: Array, spellings: Sequence[Sequence[Spelling]]) -> None:
        self.q, self.c, self.pairs = RecordFields(rows[:, :1]), RecordFields(rows), RecordFields(pairs)
        self.spellings, self.shape = spellings, rows.shape
        self.rank = np.arange(rows.shape[1])[None]
        self.present: Array = self.c.position > 0
        self.earlier: Array = self.present & (self.rank > 0)


PairFeature = Callable[[View], Array]


def once(compute: Callable[[View], Value]) -> Callable[[View], Value]:
    """Keeps the result on the view, for the other features that need it."""
    name = f"once-{id(compute)}"

    def remembered(view: View) -> Value:
        known = vars(view)
        if name not in known:
            known[name] = compute(view)
        value: Value = known[name]
        return value

    return remembered


def binned(name: str, compute: PairFeature, starts: Sequence[int]) -> dict[str, PairFeature]:
    """A feature `<name>_<start>` for each range, up to the next start. The last range has no end."""
    values = once(compute)

    def within(start: int, end: float) -> PairFeature:
        return lambda view: (values(view) >= start) & (values(view) < end)

    return {f"{name}_{start}": within(start, end) for start, end in zip(starts, (*starts[1:], inf), strict=True)}


def prefixed(prefix: str, features: dict[str, PairFeature]) -> dict[str, PairFeature]:
    return {prefix + name: feature for name, feature in features.items()}


_ONCE = 1.0
"""Between log(1 + 1) and log(1 + 2)."""
_BOTS = identify("ubotu"), identify("ubottu")
_UNIT = 20
"""Distances and minutes are in twenties, not the original's hundreds, so that few epochs suffice to weigh them."""


def minutes(one: Array, other: Array) -> Array:
    """As the corpus's clock counts them: it shows no seconds."""
    between: Array = np.abs(np.floor(one / 60) - np.floor(other / 60))
    return between


@once
def minutes_apart(v: View) -> Array:
    return minutes(v.q.time, v.c.time)


def _messages_a_minute(v: View) -> Array:
    span = (minutes_apart(v) * v.present).max(axis=1, keepdims=True)
    rate: Array = v.present.sum(axis=1, keepdims=True) / np.maximum(span, 1)
    return rate


def _of_one_message(side: Callable[[View], RecordFields]) -> tuple[dict[str, PairFeature], dict[str, PairFeature]]:
    """Those that the original gives for any candidate, and those that it leaves at 0 for the message itself."""

    def since_own(v: View, values: Array) -> Array:
        return np.where(side(v).previous_position > 0, values, -1)

    always: dict[str, PairFeature] = {
        "system": lambda v: side(v).system,
        "hour": lambda v: np.floor(side(v).time / 3600) % 24 / 24,
        "bot": lambda v: (side(v).bot > 0) | (side(v).author == _BOTS[0]) | (side(v).author == _BOTS[1]),
        "never_spoke": lambda v: side(v).previous_position == 0,
        **binned("silent_minutes", lambda v: since_own(v, minutes(side(v).time, side(v).previous_time)), (0, 2, 10)),
    }
    of_others: dict[str, PairFeature] = {
        "targeted": lambda v: side(v).target > 0,
        "spoke_before": lambda v: side(v).previous_position > 0,
        "previous_targeted": lambda v: side(v).previous_targeted,
        "first_message": lambda v: side(v).previous_position == 0,
        **binned("silent_messages", lambda v: since_own(v, side(v).position - side(v).previous_position), (1, 5, 20)),
    }
    return always, of_others


def _unless_itself(features: dict[str, PairFeature]) -> dict[str, PairFeature]:
    def masked(feature: PairFeature) -> PairFeature:
        return lambda v: np.logical_and(feature(v), v.earlier)

    return {name: masked(feature) for name, feature in features.items()}


def _same_target(v: View) -> Array:
    ours, theirs = (np.stack([side.target, side.second_target, side.third_target]) for side in (v.q, v.c))
    same: Array = ((ours[:, None] == theirs) & (theirs > 0)).any(axis=(0, 1))
    return same


@once
def _word_counts(v: View) -> Array:
    """[2, channel, candidate]: distinct words in common, and of the candidate. A line's time and nick are words too."""
    counts = np.zeros((2, *v.shape), np.float32)
    for index, rows in enumerate(v.spellings):
        common = set(rows[0].words).intersection
        counts[:, index, : len(rows)] = [len(common(row.words)) for row in rows], [len(row.words) for row in rows]
    counts[0] += np.add(minutes_apart(v) == 0, v.pairs.same_author, dtype=np.float32)
    counts[1] += 2
    return counts


_QUERY, _QUERY_REST = _of_one_message(lambda v: v.q)
_LINK, _LINK_REST = _of_one_message(lambda v: v.c)
_LINK_REST |= {
    "author_spoke_next": lambda v: v.c.author == np.roll(v.c.author, 1, axis=1),
    "author_spoke_just_before": lambda v: (v.c.previous_position == v.c.position - 1) & (v.c.previous_position > 0),
}
_BOTH: dict[str, PairFeature] = {
    "itself": lambda v: v.rank == 0,
    "distance": lambda v: np.minimum(v.q.position - v.c.position, 100) / _UNIT,
    "not_adjacent": lambda v: (v.q.position - v.c.position) > 1,
    "minutes": lambda v: np.minimum(minutes_apart(v), 100) / _UNIT,
    **binned("minutes", minutes_apart, (0, 1, 5, 60)),
    "link_targets_query": lambda v: v.pairs.candidate_mentions_author,
    "query_targets_link": lambda v: v.pairs.mentions_candidate,
    "same_author": lambda v: v.c.author == v.q.author,
}
_BOTH_REST: dict[str, PairFeature] = {
    "query_silent_between": lambda v: v.q.previous_position < v.c.position,
    "link_silent_between": lambda v: v.pairs.authors_latest,
    "query_addressed_link_before": lambda v: v.pairs.mention_given_before,
    "query_addressed_link_between": lambda v: v.pairs.mention_given_since,
    "query_addressed_link_again": lambda v: v.pairs.mentions_given > _ONCE,  # for "will address"
    "link_addressed_query_before": lambda v: v.pairs.mention_received_before,
    "link_addressed_query_between": lambda v: v.pairs.mention_received_since,
    "link_addressed_query_again": lambda v: v.pairs.mentions_received > _ONCE,  # for "will address"
    "same_target": _same_target,
}
_WORDS: dict[str, PairFeature] = {
    "share_of_link": lambda v: _word_counts(v)[0] / _word_counts(v)[1] * v.earlier,
    "share_of_query": lambda v: _word_counts(v)[0] / _word_counts(v)[1, :, :1] * v.earlier,
    **_unless_itself(
        {
            "no_common_word": lambda v: _word_counts(v)[0] == 0,
            "one_common_word": lambda v: _word_counts(v)[0] == 1,
            "common_words": lambda v: _word_counts(v)[0] > 1,
            "many_common_words": lambda v: _word_counts(v)[0] > 5,
        }
    ),
}

_KUMMERFELD = prefixed(
    "kummerfeld.",
    binned("rate", _messages_a_minute, (0, 1, 3, 10))
    | prefixed("query_", _QUERY | _QUERY_REST)
    | prefixed("link_", _LINK | _unless_itself(_LINK_REST))
    | _BOTH
    | _unless_itself(_BOTH_REST)
    | _WORDS,
)

_FAR = 5
_NO_WORDS = ["\0" * 2 * _FAR]


class Likeness(NamedTuple):
    """Of a name and the word of a message that is most like it."""

    distance: Array
    prefix: Array
    name_length: Array


def _compare(names: list[str], words: list[str]) -> tuple[Array, Array]:
    """[name, word] twice."""
    distances = cdist(names, words, scorer=Levenshtein.distance, score_cutoff=_FAR - 1)
    return distances, cdist(names, words, scorer=Prefix.similarity)


def _unlike(v: View) -> Likeness:
    return Likeness(np.full(v.shape, _FAR), np.zeros(v.shape, int), np.ones(v.shape, int))


@once
def _author_in_candidate(v: View) -> Likeness:
    found = _unlike(v)
    for index, rows in enumerate(v.spellings):
        name, texts = rows[0].name, [row.words or _NO_WORDS for row in rows[1:]]
        if texts:
            starts, at = [0, *accumulate(map(len, texts[:-1]))], (index, slice(1, 1 + len(texts)))
            distances, prefixes = _compare([name], list(chain.from_iterable(texts)))
            found.distance[at] = np.minimum.reduceat(distances[0], starts)
            found.prefix[at] = np.maximum.reduceat(prefixes[0], starts)
            found.name_length[at] = len(name)
    return found


@once
def _candidate_in_message(v: View) -> Likeness:
    found = _unlike(v)
    for index, rows in enumerate(v.spellings):
        if names := [row.name for row in rows[1:]]:
            at = index, slice(1, 1 + len(names))
            distances, prefixes = _compare(names, rows[0].words or _NO_WORDS)
            found.distance[at], found.prefix[at] = distances.min(axis=1), prefixes.max(axis=1)
            found.name_length[at] = list(map(len, names))
    return found


def _likeness_features(likeness: Callable[[View], Likeness]) -> dict[str, PairFeature]:
    return {
        **binned("distance", lambda v: likeness(v).distance, range(_FAR + 1)),
        **binned("prefix", lambda v: likeness(v).prefix, range(3, 8)),
        "starts_a_word": lambda v: likeness(v).prefix == likeness(v).name_length,
    }


_NAMES = {
    **prefixed("names.author_", _likeness_features(_author_in_candidate)),
    **prefixed("names.candidate_", _likeness_features(_candidate_in_message)),
}

GROUPS: dict[str, dict[str, PairFeature]] = {
    "@kummerfeld": _KUMMERFELD,
    "@kummerfeld-words": prefixed("kummerfeld.", _WORDS),
    "@names": _NAMES,
    "@pointer": {
        "pointer.hours": lambda v: np.minimum(np.floor(minutes_apart(v) / 60), 3),
        "pointer.minutes": lambda v: minutes_apart(v) % 60 / 10,
        "pointer.mention": lambda v: v.pairs.mentions_candidate,  # eq. 2
        "pointer.mention_back": lambda v: v.pairs.candidate_mentions_author,
        "pointer.history": lambda v: v.pairs.mentions_given,  # eq. 3
        "pointer.history_back": lambda v: v.pairs.mentions_received,  # eq. 4
    },
}
BY_NAME = {name: feature for group in GROUPS.values() for name, feature in group.items()}
