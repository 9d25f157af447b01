"""Tells whether an export holds a chat that is already known, and what it adds to it. docs/files.md gives the rules.

`split`, `replay` and `POST /imports` all take three steps: `candidates` names the channels worth comparing, `compare`
gives a `Merge` for each that is the same chat, and `choose` takes the best, or else a channel of the chat's own.
"""

import re
from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Container, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from itertools import accumulate, count, pairwise
from math import inf
from typing import NamedTuple

from ...schema import Message, Notice, StoredMessage
from ..writers.wording import count as counted
from .chats import SpooledChat

SAMPLE = 50

_COPY = re.compile(r" ?\(\d{1,3}\)$")
_GENERIC = re.compile(r"_?(chat|chats|export|history|log|messages?(_\d+)?|result|stdin|data|conversation)", re.I)
_ROOM_IN_URL = re.compile(r"/([^/?]+)/[^/?]+(?:\?|$)")
_ENOUGH = 3
"""So many messages, or people, in common are no coincidence."""
_STRANGERS = 200
_ZONE_STEP, _ZONES_APART, _HALF_DAY = 900, 14 * 3600, 12 * 3600
_YEAR_1971 = 365 * 86_400


class Fingerprint(NamedTuple):
    """What is compared of a message. A deleted one has no author."""

    id: str
    time: float
    author: str
    text: int
    spoken: bool


Pairs = dict[int, int]
"""The index of an export's message, to that of the same message in the channel."""


class Outline:
    """A chat without its text."""

    def __init__(self, messages: Iterable[Message | StoredMessage] = (), origin: str | None = None) -> None:
        self.origin = origin
        self.messages: list[Fingerprint] = []
        self.index: dict[str, int] = {}
        self.people: dict[str, str] = {}
        self.rooms: set[str] = set()
        """The platform's ids for the chat, as its messages' links give them."""
        self.start, self.end = inf, -inf
        self.edited_at: datetime | None = None
        self.has_seconds = False
        self.next_number = 0
        self.extend(messages)

    def extend(self, messages: Iterable[Message | StoredMessage]) -> None:
        for message in messages:
            key, time = message.id or "", message.timestamp.timestamp() if message.timestamp else 0
            spoken = message.kind != "system" and bool(message.author)
            author = self.people.setdefault(message.author, message.author) if spoken else message.author
            self.index[key] = len(self.messages)
            self.messages.append(Fingerprint(key, time, author, hash(message.text.strip()), spoken))
            self.start, self.end = min(self.start, time), max(self.end, time)
            self.has_seconds |= time % 60 != 0
            if len(key) < 10 and key.isdecimal():
                self.next_number = max(self.next_number, int(key) + 1)
            if message.url and (room := _ROOM_IN_URL.search(message.url[:300])):
                self.rooms.add(room[1])


@dataclass
class Merge:
    """What an export changes in a channel. Messages go by their index in the export."""

    channel: str
    added: Sequence[int]
    after: Sequence[int] = ()
    """For each added message, how many of the channel's stand before it."""
    reorders: bool = False
    """Some go before the channel's last."""
    edited: dict[int, str] = field(default_factory=dict)
    """Each with its author as the channel has it."""
    outdated: list[int] = field(default_factory=list)
    """Their text differs, but the channel has it from a later export."""
    ids: dict[str, str] = field(default_factory=dict)
    """The export's ids that are others in the channel."""
    shift: float = 0
    """Seconds by which the channel's clock is ahead of the export's."""
    identical: int = 0
    notices: list[Notice] = field(default_factory=list)

    def adapt(self, message: Message) -> Message:
        """With the channel's ids and clock."""
        if not self.ids and not self.shift:
            return message
        links = {"id": message.id, "reply_to": message.reply_to, "in_thread": message.in_thread}
        moment = message.timestamp and message.timestamp + timedelta(seconds=self.shift)
        renamed = {name: self.ids.get(key, key) for name, key in links.items() if key}
        return message.model_copy(update={**renamed, "timestamp": moment})

    def edit(self, index: int, message: Message) -> Message:
        """To be posted. A conflict shows that the text is new, and not one that was since edited in the service."""
        return Message(id=self.adapt(message).id, author=self.edited[index], text=message.text)

    def interleave(self, size: int) -> Iterator[tuple[bool, int]]:
        """The merged order: whether each message is the export's, and its index there or among the channel's `size`."""
        done = 0
        for index, before in zip(self.added, self.after, strict=True):
            yield from ((False, each) for each in range(done, before))
            yield True, index
            done = before
        yield from ((False, each) for each in range(done, size))


def family(name: str) -> str:
    """`general (2)` may be a second download of `general`, or the channel that was made for one."""
    return _COPY.sub("", name) or name


def candidates(chat: SpooledChat, origins: Mapping[str, str | None]) -> list[str]:
    """Of the channels given, with their platform ids: those with the chat's id, or else those of its name."""
    if chat.origin and (same := [name for name, origin in origins.items() if origin == chat.origin]):
        return sorted(same, key=lambda name: name != chat.name)
    stem = family(chat.name)
    related = [name for name in origins if name.startswith(stem) and family(name) == stem]
    return sorted((name for name in related if not (chat.origin and origins[name])), key=lambda name: name != chat.name)


def strangers(chat: SpooledChat, origins: Mapping[str, str | None]) -> list[str]:
    """The other channels that may hold it, for a file of one chat that was saved under another name."""
    named = set(candidates(chat, origins))
    return [name for name, origin in origins.items() if name not in named and not (chat.origin and origin)][:_STRANGERS]


def overlaps(export: Outline, sample: Outline) -> bool:
    """Whether a channel of another name is worth reading. `sample` is its first `SAMPLE` since the chat's start."""
    said = {(each.author, each.text) for each in sample.messages if each.spoken}
    early = (each for each in export.messages if sample.start - _ZONES_APART <= each.time <= sample.end + _ZONES_APART)
    return len(said.intersection((each.author, each.text) for each in early)) >= _ENOUGH


def compare(
    chat: SpooledChat, export: Outline, name: str, known: Outline, *, chosen: bool, force: bool = False
) -> Merge | None:
    """`None` if they are two chats. `chosen`: the user named this channel, so only a contradiction keeps them apart."""
    dated = chat.dated and (export.end > _YEAR_1971) == (known.end > _YEAR_1971)
    matcher = _Matcher(chat, export, known, dated)
    pairs = matcher.pairs(force)
    differing = [new for new, old in pairs.items() if _differs(export.messages[new], known.messages[old])]
    identical = sum(export.messages[new].spoken for new in pairs.keys() - differing)
    if not (force or _is_same_chat(matcher, pairs, identical, name, chosen)):
        return None
    merge = Merge(name, [], ids=_ids(chat, export, known, pairs), shift=matcher.shift, identical=identical)
    merge.added, merge.after = _places(matcher, pairs)
    merge.reorders = bool(merge.after) and merge.after[0] < len(known.messages)
    if _written(export.end + merge.shift, chat.edited_at) >= _written(known.end, known.edited_at):
        merge.edited = {new: known.messages[pairs[new]].author for new in sorted(differing)}
    else:
        merge.outdated = sorted(differing)
    return merge


def choose(chat: SpooledChat, merges: Iterable[Merge | None], taken: Container[str]) -> Merge:
    """The best of the merges, or else a new channel. Its notices say what a user would not expect."""
    merge = max(filter(None, merges), key=lambda each: each.identical, default=None)
    if merge is None:
        numbered = (f"{family(chat.name)[:248]} ({number})" for number in count(2))
        name = chat.name if chat.name not in taken else next(name for name in numbered if name not in taken)
        merge = Merge(name, range(len(chat)))
        if name != chat.name:
            detail = f'"{chat.name}" holds another chat, so this one has a channel of its own, "{name}"'
            merge.notices.append(Notice(code="other_chat", detail=detail))
    elif merge.channel != chat.name:
        detail = f'"{chat.name}" is the chat in "{merge.channel}", and was merged with it'
        merge.notices.append(Notice(code="same_chat", detail=detail))
    if merge.outdated:
        detail = f'"{merge.channel}" keeps its text of {counted(len(merge.outdated), "message")}: this export is older'
        merge.notices.append(Notice(code="older_text", detail=detail))
    if merge.shift and merge.added and chat.dated:
        detail = f'its times were moved by {merge.shift / 3600:+g} hours, to agree with "{merge.channel}"'
        merge.notices.append(Notice(code="other_timezone", detail=f'"{chat.name}": {detail}'))
    return merge


def _written(end: float, edited_at: datetime | None) -> float:
    """An export was made no earlier than its last message or edit."""
    return max(end, edited_at.timestamp()) if edited_at else end


def _differs(new: Fingerprint, old: Fingerprint) -> bool:
    return bool(old.author) and new.text != old.text


class _Matcher:
    """Finds the messages that an export shares with a channel: by their ids if those agree, or else as `diff` would."""

    def __init__(self, chat: SpooledChat, export: Outline, known: Outline, dated: bool) -> None:
        self.chat, self.export, self.known, self.dated = chat, export, known, dated
        self._new, self._old = export.messages, known.messages
        first, last = (export.start - _ZONES_APART, export.end + _ZONES_APART) if dated else (-inf, inf)
        self.near = [index for index, each in enumerate(self._old) if first <= each.time <= last]
        self.by_id = False
        self._step = 1 if export.has_seconds and known.has_seconds else 60
        self.shift = self._zone_difference() if dated else 0.0

    def pairs(self, force: bool) -> Pairs:
        shared = {new: self.known.index[each.id] for new, each in enumerate(self._new) if each.id in self.known.index}
        if self.chat.native_ids:
            self.by_id = bool(shared) and all(
                self._agree(self._new[new], self._old[old]) for new, old in shared.items()
            )
            # Two "ok"s may look alike in all but their ids. A channel with a "0" has ids that were only counted.
            distinct = not shared and (self.chat.origin or not self.dated) and "0" not in self.known.index
            if self.by_id or distinct:
                return shared
        pairs = self._by_content(force)
        if pairs and not self.dated:
            self.shift = self._old[pairs[max(pairs)]].time - self._new[max(pairs)].time
        return pairs

    def _agree(self, new: Fingerprint, old: Fingerprint) -> bool:
        alike = (abs(new.time + self.shift - old.time) < 60) + (new.author == old.author) + (new.text == old.text)
        return alike + (not old.author) >= 2

    def _zone_difference(self) -> float:
        """WhatsApp writes every time in the zone that the phone is in on the day of the export."""
        pairs = self._unique(lambda each, _: (each.author, each.text))
        gaps = Counter(self._old[old].time // 60 * 60 - self._new[new].time // 60 * 60 for new, old in pairs)
        [(gap, votes)] = gaps.most_common(1) or [(0, 0)]
        return (
            gap if votes >= max(_ENOUGH, len(pairs) / 2) and gap % _ZONE_STEP == 0 and abs(gap) <= _ZONES_APART else 0
        )

    def _moment(self, message: Fingerprint, shift: float) -> float:
        """A log with no date counts its days from its own first line."""
        return (message.time + shift if self.dated else message.time % _HALF_DAY) // self._step

    def _whole(self, message: Fingerprint, shift: float) -> Hashable:
        return self._moment(message, shift), message.author, message.text

    def _renamed(self, message: Fingerprint, shift: float) -> Hashable:
        """An export gives each contact the name that they have on that day."""
        in_both = message.author in self.export.people and message.author in self.known.people
        return self._moment(message, shift), in_both and message.author, message.text

    def _edited(self, message: Fingerprint, shift: float) -> Hashable:
        return self._moment(message, shift), message.author

    def _unique(self, key: Callable[[Fingerprint, float], Hashable], shift: float = 0) -> list[tuple[int, int]]:
        """The pairs whose key occurs once on each side, in the export's order."""
        olds: dict[Hashable, int] = {}
        news: dict[Hashable, int] = {}
        for index in self.near:
            name = key(self._old[index], 0)
            olds[name] = -1 if name in olds else index
        for index, message in enumerate(self._new if olds else ()):
            if (name := key(message, shift)) in olds:
                news[name] = -1 if name in news else index
        return [(new, olds[name]) for name, new in news.items() if new >= 0 and olds[name] >= 0]

    def _by_content(self, force: bool) -> Pairs:
        anchors = _longest_rising(self._unique(self._whole, self.shift))
        pairs, gaps = dict(anchors), []
        for (new, old), (new_end, old_end) in pairwise([(-1, -1), *anchors, (len(self._new), len(self._old))]):
            if new + 1 < new_end and old + 1 < old_end:
                news: Sequence[int] = range(new + 1, new_end)
                olds = self.near[bisect_right(self.near, old) : bisect_left(self.near, old_end)]
                if anchors and new < 0:  # the overlap ends somewhere before the first anchor, so work back from it
                    news, olds = news[::-1], olds[::-1]
                if not self.dated and anchors and (new < 0 or new_end == len(self._new)):
                    news, olds = news[: len(olds)], olds[: len(news)]
                gaps.append((news, olds))
        used = set(pairs.values())

        def pair(news: Iterable[int], olds: Iterable[int], key: Callable[[Fingerprint, float], Hashable]) -> None:
            waiting = defaultdict[Hashable, deque[int]](deque)
            for old in olds:
                if old not in used:
                    waiting[key(self._old[old], 0)].append(old)
            for new in news if waiting else ():
                if new not in pairs and (queue := waiting.get(key(self._new[new], self.shift))):
                    pairs[new] = queue.popleft()
                    used.add(pairs[new])

        for news, olds in gaps:
            pair(news, olds, self._whole)
        if self.dated:  # two exports may order the messages of one minute differently
            pair(range(len(self._new)), self.near, self._whole)
        shares_some = force or bool(pairs)
        for news, olds in gaps:
            if shares_some:  # or else one export ends in the minute in which the other starts
                pair(news, olds, self._renamed)
                pair(news, olds, self._edited)
            pair(news, (old for old in olds if not self._old[old].author), self._moment)
        return pairs


def _longest_rising(pairs: list[tuple[int, int]]) -> list[tuple[int, int]]:
    """The most pairs that keep their order on both sides, by patience sorting."""
    tops: list[int] = []
    piles = []
    for _, old in pairs:
        piles.append(pile := bisect_left(tops, old))
        tops[pile : pile + 1] = [old]
    rising: list[tuple[int, int]] = []
    for pair, pile in zip(reversed(pairs), reversed(piles), strict=True):
        if pile == len(tops) - len(rising) - 1:
            rising.append(pair)
    return rising[::-1]


def _is_same_chat(matcher: _Matcher, pairs: Pairs, identical: int, name: str, chosen: bool) -> bool:
    chat, export, known = matcher.chat, matcher.export, matcher.known
    if chat.origin and known.origin:
        return chat.origin == known.origin
    if chat.origin and export.rooms and known.rooms and not (matcher.by_id and identical):
        return not known.rooms.isdisjoint([*export.rooms, chat.origin.rpartition(":")[2]])
    related = family(name) == family(chat.name)
    overlap = _overlap(matcher, pairs)
    if identical >= max(overlap / 2, 1 if related else _ENOUGH):
        return True
    if not related:
        return False
    if pairs and not (export.people and known.people):  # nothing but joins, notices and deleted messages
        return len(pairs) > min(len(export.messages), len(known.messages)) / 2
    clash = any(each.id in known.index for each in export.messages)
    if chosen and ((matcher.by_id and matcher.dated) or not clash):
        return True
    if overlap or (clash and not matcher.dated):
        return False
    # One follows the other, or fills a hole in it. Only the name and the people can tell.
    common = len(export.people.keys() & known.people.keys())
    telling = not _GENERIC.fullmatch(family(name).rpartition("/")[2]) or (chat.native_ids and not clash)
    return chosen or (telling and common >= min(_ENOUGH, min(len(export.people), len(known.people)) // 2 + 1))


def _overlap(matcher: _Matcher, pairs: Pairs) -> int:
    """How many spoken messages the two would share, if they were one chat."""
    export, known = matcher.export, matcher.known
    if matcher.dated:
        start, end = export.start + matcher.shift, export.end + matcher.shift
        if (start < end == known.start < known.end) or (known.start < known.end == start < end):
            return 0
        new = sum(each.spoken and known.start <= each.time + matcher.shift <= known.end for each in export.messages)
        near = map(known.messages.__getitem__, matcher.near)
        return min(new, sum((each.spoken or not each.author) and start <= each.time <= end for each in near))
    if not pairs:
        return 0
    first, last = min(pairs), max(pairs)
    before, after = min(first, pairs[first]), min(len(export.messages) - last, len(known.messages) - pairs[last])
    return sum(each.spoken for each in export.messages[first - before : last + after])


def _ids(chat: SpooledChat, export: Outline, known: Outline, pairs: Pairs) -> dict[str, str]:
    """A message keeps the id that it has in the channel. A new one keeps the platform's, or gets the next number."""
    numbers = map(str, count(max(known.next_number, export.next_number if chat.native_ids else 0)))
    ids = {}
    for index, each in enumerate(export.messages):
        if index in pairs:
            key = known.messages[pairs[index]].id
        else:
            key = each.id if chat.native_ids and each.id not in known.index else next(numbers)
        if key != each.id:
            ids[each.id] = key
    return ids


def _places(matcher: _Matcher, pairs: Pairs) -> tuple[list[int], list[int]]:
    """Each side keeps its own order. Between two shared messages, new ones go in by time."""
    new, old = matcher.export.messages, matcher.known.messages
    limits = list(accumulate((pairs.get(index, len(old)) for index in reversed(range(len(new)))), min))[::-1]
    # The earliest time from each message on: one that is stamped far ahead does not push the others back.
    floors = list(accumulate((each.time for each in reversed(old)), min))[::-1]
    leads = matcher.export.start + matcher.shift < matcher.known.start
    added, after, place = [], [], 0
    for index, each in enumerate(new):
        if index in pairs:
            place, leads = max(place, pairs[index] + 1), False
            continue
        by_time = (bisect_left if leads and not place else bisect_right)(floors, each.time + matcher.shift)
        place = max(place, min(by_time, limits[index]) if matcher.dated else limits[index])
        added.append(index)
        after.append(place)
    return added, after
