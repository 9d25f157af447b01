"""The people of a channel: their names, and the sparse matrix of who has mentioned whom."""

import hashlib
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import takewhile
from typing import Any

from ..text.tokens import class_of, fold, tokenise

NOBODY = 0
LOOSE_REACH = 150
"""A shortened or misspelt name counts only for someone who spoke within this many messages."""
_NEVER = (0, 0, 0)
_NAMES_KEPT = 3
_NAME_WORDS = 8
_PARTNERS_KEPT = 16
_NAME_PART = re.compile(r"[^\W\d_]+?(?:(?<=[a-z])(?=[A-Z])|(?![^\W\d_]))")  # letters, cut where camelCase rises


@lru_cache(maxsize=20_000)
def identify(key: str) -> int:
    """An id or a name as a number that a float64 holds. A mention of someone yet to speak gets their number too."""
    return 1 + int.from_bytes(hashlib.blake2b(fold(key).encode(errors="replace"), digest_size=6).digest())


@lru_cache(maxsize=20_000)
def spell(name: str) -> tuple[str, ...]:
    """A name's words: people leave out the ornaments of `|ana_|`."""
    tokens = tokenise(name)
    words = [token for token in tokens if class_of(token) not in ("<symbol>", "<emoji>")]
    return tuple(words or tokens or [name])[:_NAME_WORDS]


@lru_cache(maxsize=20_000)
def _short_forms(*names: str) -> set[str]:
    parts = {fold(part) for name in names for part in _NAME_PART.findall(name)[:4]}
    return {form for form in (*parts, *("".join(spell(name)) for name in names)) if len(form) >= 3}


@dataclass(slots=True)
class Person:
    number: int
    names: list[str] = field(default_factory=list)
    """The current one first."""
    messages: int = 0
    spoke_at: int = 0
    spoke_time: float = 0.0
    spoke_to_someone: bool = False
    commands_answered: int = 0
    natives: int = 0
    """How many of their messages named a parent or a thread."""
    partner: int = NOBODY
    """Whom they last mentioned."""
    mentioned: dict[int, tuple[int, int, int]] = field(default_factory=dict)
    """Their row of the mention-history matrix: person to how often, first position and latest position."""


class People:
    """The latest speakers, longest silent first."""

    def __init__(self, limit: int, people: Iterable[Person] = ()) -> None:
        self._limit = limit
        self.by_number = {person.number: person for person in sorted(people, key=lambda person: person.spoke_at)}
        self.by_first_word: dict[str, set[int]] = {}
        self.by_short_form: dict[str, set[int]] = {}
        """Of those who spoke lately: searching it costs in proportion to its size."""
        self._lately: dict[int, Person] = {}
        self.changed: set[int] = set()
        self._mentioners: dict[int, set[int]] = {}
        for person in self.by_number.values():
            self._index(person)
            self._note_recent(person)
            for other in person.mentioned:
                self._mentioners.setdefault(other, set()).add(person.number)

    def speaker(self, name: str, author_id: str | None) -> Person:
        number = identify(author_id or name)
        person = self.by_number.pop(number, None) or Person(number)
        self.by_number[number] = person
        self.changed.add(number)
        if person.names[:1] != [name]:
            self._unindex(person)
            person.names = [name, *(old for old in person.names if old != name)][:_NAMES_KEPT]
            self._index(person)
        self._note_recent(person)
        if len(self.by_number) > self._limit:
            silent = self.by_number.pop(next(iter(self.by_number)))
            self._unindex(silent)
            self.changed.add(silent.number)
            for other in silent.mentioned:
                _discard(self._mentioners, other, silent.number)
        return person

    def mention(self, speaker: Person, other: int, position: int) -> None:
        count, first, _ = speaker.mentioned.pop(other, (0, position, position))
        speaker.mentioned[other] = (count + 1, first, position)
        self._mentioners.setdefault(other, set()).add(speaker.number)
        if len(speaker.mentioned) > _PARTNERS_KEPT:
            del speaker.mentioned[oldest := next(iter(speaker.mentioned))]
            _discard(self._mentioners, oldest, speaker.number)

    def contacts(self, person: Person) -> Sequence[tuple[int, ...]]:
        """Their row and column of the matrix: each other person, the mentions given to them, and those got."""
        number, given, got = person.number, person.mentioned, self._mentioners.get(person.number, ())
        one_way = [(other, *counts, *_NEVER) for other, counts in given.items() if other not in got]
        return one_way + [(other, *given.get(other, _NEVER), *self.by_number[other].mentioned[number]) for other in got]

    def _note_recent(self, person: Person) -> None:
        lately = self._lately
        if lately.pop(person.number, None) is None:
            for form in _short_forms(*person.names):
                self.by_short_form.setdefault(form, set()).add(person.number)
            if lately:
                since = next(reversed(lately.values())).spoke_at - LOOSE_REACH
                for silent in list(takewhile(lambda other: other.spoke_at < since, lately.values())):
                    self._forget_forms(silent)
        lately[person.number] = person

    def _forget_forms(self, person: Person) -> None:
        if self._lately.pop(person.number, None):
            for form in _short_forms(*person.names):
                _discard(self.by_short_form, form, person.number)

    def _index(self, person: Person) -> None:
        for name in person.names:
            self.by_first_word.setdefault(spell(name)[0], set()).add(person.number)

    def _unindex(self, person: Person) -> None:
        self._forget_forms(person)
        for word in {spell(name)[0] for name in person.names}:
            _discard(self.by_first_word, word, person.number)


def _discard(index: dict[Any, set[int]], key: object, number: int) -> None:
    index[key].discard(number)
    if not index[key]:
        del index[key]
