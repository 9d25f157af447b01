"""Finds whom a message mentions, in the ways that people write names."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from rapidfuzz.distance import JaroWinkler
from rapidfuzz.process import extract

from ..state.people import LOOSE_REACH, People, Person, identify, spell
from .tokens import NAME, Vocabulary, fold, tokenise

_EVERYDAY = 0.5
"""Words less rare than this open sentences, with a comma after them: "well, ..."."""
_SEARCHES = 48
"""Searches among people for one message. With many namesakes each is slow, and a message could ask for hundreds."""
_NAMESAKES, _ORNAMENTS = 512, 12
"""Comparisons with people's names for one message, and the symbols that may stand between two words of a name."""
_CROWDS = frozenset({"all", "channel", "everyone", "here", "room"})
_AFTER_ADDRESS = frozenset(":,;>-_|^`]}、")


class Mention(NamedTuple):
    person: int
    opens: bool
    """It stands before the message proper, as an address."""
    loose: bool = False
    known: bool = True
    written: str = ""
    """The name or id of someone who has yet to speak, where the message plainly addresses them."""


@dataclass(slots=True)
class Mentions:
    """One message's mentions, known people first. Its `body` is its tokens, with no address and all names alike."""

    people: People
    vocabulary: Vocabulary
    speaker: Person
    position: int
    text: str
    found: list[Mention] = field(default_factory=list)
    body: list[str] = field(default_factory=list)
    searches: int = 0
    namesakes: int = 0

    def read(self, declared: Sequence[str]) -> None:
        tokens, folded = tokenise(self.text), fold(self.text)
        body, first_words, look_up = self.body, self.people.by_first_word, self.vocabulary.look_up
        opens, at = True, 0
        # Most messages name no one after their opening, and then only their last two tokens need a look.
        plain = "'s" not in folded and "@" not in folded
        while at < len(tokens):
            if plain and not opens:
                plain, middle = False, tokens[at:-2]
                if first_words.keys().isdisjoint(middle):
                    body += middle
                    at += len(middle)
            token = tokens[at]
            named = token in first_words or token[0] == "<" or token.removesuffix("'s") in first_words
            suspect = opens or named or at >= len(tokens) - 2 or body[-1] == "@"
            match = self._match(tokens, at, opens) if suspect and self.searches < _SEARCHES else None
            if match is None:
                opens = opens and not look_up(token).wordlike and at < 8
                body.append(token)
                at += 1
                continue
            mention, at = match
            self._add(mention)
            if opens:
                body.clear()
                while at < len(tokens) and tokens[at] in _AFTER_ADDRESS:
                    at += 1
            elif body[-1] == "@":
                body[-1] = NAME
            else:
                body.append(NAME)
        for key in declared[:16]:
            self._add(self._declared(key, opens=not self.found))
        if len(self.found) > 1:
            self.found.sort(key=lambda mention: not mention.known)

    def names(self) -> list[str]:
        """Each person's current name."""
        people = self.people.by_number
        names = (people[each.person].names[0] if each.person in people else each.written for each in self.found)
        return [name for name in names if name and name.lower() not in _CROWDS]

    def _add(self, mention: Mention) -> None:
        if mention.person != self.speaker.number and all(mention.person != other.person for other in self.found):
            self.found.append(mention)

    def _declared(self, key: str, opens: bool) -> Mention:
        if identify(key) in self.people.by_number:
            return Mention(identify(key), opens)
        words = spell(key)
        named = self._whole_name(words, 0) if words[0] in self.people.by_first_word else None
        if named and named[1] == len(words):
            return Mention(named[0].number, opens)
        return Mention(identify(key), opens, known=False, written=key)

    def _match(self, tokens: list[str], at: int, opens: bool) -> tuple[Mention, int] | None:
        """The mention that starts at this token, and where it ends."""
        token = tokens[at]
        if token.startswith("<@"):
            return self._declared(self._as_written(token[2:-1].lstrip("!&").partition("|")[0]), opens), at + 1
        entry = self.vocabulary.look_up(token)
        if (
            (entry.known or not entry.wordlike)
            and not opens
            and tokens[at - 1] != "@"
            and token not in self.people.by_first_word
        ):
            return None
        tagged = at > 0 and tokens[at - 1] == "@" and (at == 1 or f"{tokens[at - 2]}@{token}" not in fold(self.text))
        tagged = tagged or (entry.unspaced and tokens[at - 1 : at] == ["@"])
        if token in self.people.by_first_word and (named := self._whole_name(tokens, at)):
            person, end = named
            distinctive = end > at + 1 or (
                entry.wordlike and not entry.known and len(token) > 2 and not token.isdigit()
            )
            if distinctive or tagged or (opens and self._punctuated(tokens, end, entry.rarity)):
                return Mention(person.number, opens), end
        if not entry.wordlike or entry.unspaced or not 2 < len(token) < 40:
            return None
        addressed = tagged or (opens and self._punctuated(tokens, at + 1, entry.rarity))
        searches = (addressed or not entry.known) and self.namesakes <= _NAMESAKES
        if searches and (similar := self._similar_name(token, addressed)):
            return Mention(similar.number, opens, loose=True), at + 1
        if tagged or (addressed and not entry.known and tokens[at + 1] == ":"):
            written = self._as_written(token) if tagged and opens else ""
            return Mention(identify(token), opens, known=False, written=written), at + 1
        return None

    def _as_written(self, folded: str) -> str:
        start = self.text.lower().find(folded)
        written = self.text[start : start + len(folded)]
        return written if fold(written) == folded else folded

    @staticmethod
    def _punctuated(tokens: list[str], end: int, rarity: float) -> bool:
        mark = tokens[end] if end < len(tokens) else ""
        return mark == ":" or (mark in _AFTER_ADDRESS and rarity > _EVERYDAY)

    def _whole_name(self, tokens: Sequence[str], at: int) -> tuple[Person, int] | None:
        """Of namesakes: the longest name, then one written with its ornaments, then the latest to speak."""
        self.searches += 1
        matches = []
        namesakes = self.people.by_first_word[tokens[at]]
        self.namesakes += len(namesakes)
        for number in namesakes if self.namesakes <= _NAMESAKES else ():
            person = self.people.by_number[number]
            for name in person.names:
                if end := self._end_of(spell(name), tokens, at):
                    matches.append((end, person is not self.speaker, name, person))
        if len(matches) > 1:
            text = fold(self.text)
            matches.sort(key=lambda m: (*m[:2], len(m[2]) * (fold(m[2]) in text), m[3].spoke_at), reverse=True)
        return (matches[0][3], matches[0][0]) if matches else None

    def _end_of(self, words: tuple[str, ...], tokens: Sequence[str], at: int) -> int | None:
        for word in words:
            last = min(at + _ORNAMENTS, len(tokens))
            while at < last and tokens[at] != word and not self.vocabulary.look_up(tokens[at]).wordlike:
                at += 1
            if at == len(tokens) or tokens[at] != word:
                return None
            at += 1
        return at

    def _similar_name(self, token: str, addressed: bool) -> Person | None:
        self.searches += 1
        token, forms = token.removesuffix("'s"), self.people.by_short_form
        matches = []
        for form, score, _ in extract(token, list(forms), scorer=JaroWinkler.similarity, score_cutoff=0.8, limit=None):
            shortened = form.startswith(token) and (addressed or len(token) > 3)
            if shortened or score >= (0.87 if addressed else 0.92):
                self.namesakes += len(forms[form])
                people = (self.people.by_number[number] for number in forms[form] - {self.speaker.number})
                recent = (one for one in people if self.position - one.spoke_at < LOOSE_REACH)
                matches += [(score + 0.05 * shortened, one.spoke_at, one) for one in recent]
        return max(matches, key=lambda match: match[:2])[2] if matches else None
