"""Tells whether an export holds a chat that is already known, and what it adds to it.

A platform's id is the identity, of a chat and of a message. Without ids, overlap is the evidence. With no evidence,
chats stay apart unless the user names the channel. `split`, `replay` and `POST /imports` all ask `Incoming.plan`.
"""

import re
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Callable, Container, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import timedelta
from functools import cached_property
from itertools import accumulate, count, pairwise

from ...schema import ChannelOrigin, Message, Notice
from ...schema.text import count as counted
from ..record import NOBODY
from .alignment import Alignment, Pairs, unique_pairs
from .chats import SpooledChat
from .outline import Fingerprint, Outline

SAMPLE = 50

_COPY = re.compile(r" ?\(\d{1,3}\)$")
_ID_FORMS = re.compile(r"(\d{1,9})|(~\d+)|([0-9a-f]{20})|(.*)", re.S)
"""Counted, given by an import, given by the service, and any other."""
_ENOUGH = 3
"""So many messages in common are no coincidence."""
_UNIQUE_ID, _UNIQUE_TEXT = 15, 20
"""Nor is one id, or one text in the same minute, of so many characters."""
_STRANGERS = 200
_ZONE_STEP, _ZONES_APART, _HALF_DAY = 900, 14 * 3600, 12 * 3600


@dataclass
class Merge:
    """What an export changes in a channel. Messages go by their index in the export."""

    read: Callable[[int], Message]
    channel: str
    added: Sequence[int]
    after: Sequence[int] = ()
    """For each added message, how many of the channel's stand before it."""
    reorders: bool = False
    """Some go before the channel's last."""
    edited: dict[int, str] = field(default_factory=dict)
    """Each with its author as the channel has it."""
    deleted: list[int] = field(default_factory=list)
    outdated: list[int] = field(default_factory=list)
    """Their text differs, but the channel has it from a later export."""
    ids: dict[str, str] = field(default_factory=dict)
    """The export's ids that are others in the channel."""
    shift: float = 0
    """Seconds by which the channel's clock is ahead of the export's."""
    notices: list[Notice] = field(default_factory=list)

    def message(self, index: int) -> Message:
        """With the channel's ids and clock."""
        message = self.read(index)
        if not self.ids and not self.shift:
            return message
        links = {"id": message.id, "reply_to": message.reply_to, "in_thread": message.in_thread}
        moment = message.timestamp and message.timestamp + timedelta(seconds=self.shift)
        renamed = {name: self.ids.get(key, key) for name, key in links.items() if key}
        marks = tuple(mark.renamed(lambda key: self.ids.get(key, key)) for mark in message.marks)
        return message.model_copy(update={**renamed, "timestamp": moment, "marks": marks})

    def edits(self) -> Iterator[Message]:
        """To be posted. A conflict shows that the text is new, and not one that was since edited in the service."""
        for message, author in zip(map(self.message, self.edited), self.edited.values(), strict=True):
            yield Message(id=message.id, author=author, text=message.text)

    def note(self, code: str, detail: str) -> None:
        self.notices.append(Notice(code=code, detail=detail))


def family(name: str) -> str:
    """`general (2)` may be a second download of `general`, or the channel that was made for one."""
    return _COPY.sub("", name) or name


def within_reach(name: str, noted: Mapping[str, ChannelOrigin], prefix: str | None) -> set[str]:
    """The channels of a service that may take a chat of this name.

    `prefix` is the import's, or `None` if the user named the channel. A channel takes no chat from outside the prefix
    that is noted with it, so nobody can draw in a chat that they could not have written themselves.
    """
    return {
        other
        for other, each in noted.items()
        if (prefix is not None or name in noted) and (name.startswith(each.prefix or "") or other == name)
        if family(other) == family(name)
        or (prefix is not None and each.prefix is not None and each.prefix.startswith(prefix))
    }


@dataclass
class Incoming:
    """A chat of an export, which `read` gives message by message."""

    chat: SpooledChat
    read: Callable[[int], Message]
    named: bool = False
    """The user says that it is the channel of its name, so only a contradiction keeps them apart."""
    force: bool = False
    """Not even that does."""

    @cached_property
    def outline(self) -> Outline:
        return Outline(map(self.read, range(len(self.chat))))

    def plan(
        self,
        origins: Mapping[str, str | None],
        open_to_it: Container[str],
        load: Callable[[str, bool], Outline],
        *,
        any_name: bool = True,
    ) -> Merge:
        """Where the chat goes: to the best channel that is `open_to_it`, or else to a new one.

        `origins` has every channel's platform id. `load` gives a channel's outline, or with `True` only its first
        `SAMPLE` since the chat's start. Channels of other names are looked into with `any_name`.
        """
        chat, reach = self.chat, {name: origin for name, origin in origins.items() if name in open_to_it}
        if same_id := [name for name, origin in reach.items() if origin and origin == chat.origin]:
            names = same_id
        else:
            possible = [name for name, origin in reach.items() if not (chat.origin and origin)]
            names = [name for name in possible if family(name) == family(chat.name)]
            strangers = [name for name in possible if name not in names][:_STRANGERS] if any_name else []
            names += [name for name in strangers if self._resembles(load(name, True))]
        merges = (
            self.compare(name, load(name, False), origins[name], self.named and name == chat.name) for name in names
        )

        def rank(merge: Merge) -> tuple[bool, int, bool]:
            return self.named and merge.channel == chat.name, -len(merge.added), merge.channel == chat.name

        if not (merge := max(filter(None, merges), key=rank, default=None)):
            return self._apart(origins)
        if merge.channel != chat.name:
            merge.note("same_chat", f'"{chat.name}" is the chat in "{merge.channel}", and was merged with it')
        return merge

    @cached_property
    def _said(self) -> set[int]:
        return {key for keys in _keys(self.outline) for key in keys}

    def _resembles(self, sample: Outline) -> bool:
        """Whether a channel of another name is worth comparing."""
        shares_id = any(len(each.id) >= _UNIQUE_ID and each.id in self.outline.places for each in sample)
        return shares_id or sum(not self._said.isdisjoint(keys) for keys in _keys(sample)) >= _ENOUGH

    def _apart(self, origins: Mapping[str, str | None]) -> Merge:
        name = self.chat.name
        merge = Merge(self.read, name, range(len(self.chat)))
        if name in origins:
            numbered = (f"{family(name)[:248]} ({number})" for number in count(2))
            merge.channel = next(each for each in numbered if each not in origins)
            own = f'a channel of its own, "{merge.channel}"'
            if self.named or (self.chat.origin and origins[name]):
                merge.note("other_chat", f'"{name}" holds another chat, so this one has {own}')
            else:
                cure = f'to join them, name "{name}" with --channel'
                merge.note("other_chat", f'nothing shows that this is the chat in "{name}", so it has {own}; {cure}')
        return merge

    def compare(self, name: str, known: Outline, origin: str | None, named: bool) -> Merge | None:
        """`None` if they are two chats, or nothing shows that they are one."""
        chat, export, force = self.chat, self.outline, self.force and name == self.chat.name
        if chat.origin and origin and chat.origin != origin:
            return None
        if not known:  # retention has emptied it
            return Merge(self.read, name, range(len(chat))) if name == chat.name or chat.origin else None
        dated, one_origin = chat.dated and known.dated == export.dated, bool(origin) and origin == chat.origin
        by_id = self._shared_ids(known, one_origin)
        keeps_ids, pairs = by_id is not None, by_id or {}
        aligned, proven, shift = _by_content(export, known, pairs, dated, keeps_ids)
        if pairs or force or one_origin:
            same = True
        elif chat.origin and export.rooms and known.rooms:
            same = not known.rooms.isdisjoint([*export.rooms, chat.origin.rpartition(":")[2]])
        elif named:
            clash = any(each.id in known.places for each in export)
            same = proven or not clash or aligned.disputed() < min(_ENOUGH, len(export), len(known))
        else:
            stated = name == chat.name and chat.states_channel and export.people & known.people - {NOBODY}
            same = proven or bool(stated and not aligned.disputed())
        if not same:
            return None
        shift = shift if dated and (proven or pairs) else 0
        if proven or (force and not keeps_ids):
            pairs |= aligned.pairs
        elif aligned.shift is not None and not keeps_ids:
            pairs |= {new: old for new, old in aligned.pairs.items() if known[old].deleted}
        if not chat.dated:  # it goes on from the last message that they share, or else from the channel's end
            shift = known[pairs[max(pairs)]].time - export[max(pairs)].time if pairs else known.end - export[0].time
        return self._merge(name, known, pairs, shift, dated=dated, keeps_ids=keeps_ids)

    def _shared_ids(self, known: Outline, one_origin: bool) -> Pairs | None:
        """`None` if it has no ids, or if most that both have name other messages, as row numbers do."""

        def agree(new: Fingerprint, old: Fingerprint) -> bool:
            same_time, unique = abs(new.time - old.time) < 60, len(new.id) >= _UNIQUE_ID
            if new.deleted or old.deleted or old.id in known.rewritten:
                return same_time or unique or not self.chat.dated or known.has_microseconds
            return (
                new.text == old.text or (same_time and (unique or one_origin)) or (unique and new.author == old.author)
            )

        export = self.outline
        shared = {new: known.places[each.id] for new, each in enumerate(export) if each.id in known.places}
        # Each text has one vote, since any two chats may have an "ok" in the same row.
        votes = {(agree(export[new], known[old]), export[new].text) for new, old in shared.items()}
        return shared if self.chat.native_ids and 2 * sum(vote for vote, _ in votes) >= len(votes) else None

    def _merge(self, name: str, known: Outline, pairs: Pairs, shift: float, *, dated: bool, keeps_ids: bool) -> Merge:
        """A message keeps its id in the channel. A new one keeps the platform's, or gets the next free one."""
        chat, export = self.chat, self.outline
        merge = Merge(self.read, name, *_places(export, known, pairs, shift), shift=shift)
        merge.reorders = bool(merge.after) and merge.after[0] < len(known)
        free = (key for key in map(known.new_id.format, count(len(known))) if key not in known.places)
        for new, each in enumerate(export):
            if (key := known[pairs[new]].id if new in pairs else each.id if keeps_ids else next(free)) != each.id:
                merge.ids[each.id] = key
        if dated:  # an export was made no earlier than its last message or edit
            later = max(export.end + shift, chat.edited) >= max(known.end, known.edited)
        else:
            later = len(known) in (max(pairs.values(), default=0) + 1, *merge.after[-1:])
        for new, old in sorted(pairs.items()):
            if known[old].deleted or export[new].text == known[old].text:
                continue
            if export[new].deleted:
                merge.deleted.append(new)
            elif later:
                merge.edited[new] = known[old].author
            else:
                merge.outdated.append(new)
        if merge.outdated:
            kept = counted(len(merge.outdated), "message")
            merge.note("older_text", f'"{name}" keeps its text of {kept}: this export is older')
        if shift and merge.added and chat.dated:
            moved = f"its times were moved by {shift / 3600:+g} hours"
            merge.note("other_timezone", f'"{chat.name}": {moved}, to agree with "{name}"')
        return merge


def _keys(outline: Outline) -> Iterator[list[int]]:
    """Each text with the one before it, and with its minute in any time zone."""
    spoken = [each for each in outline if each.spoken]
    for before, each in pairwise(spoken[:1] + spoken):
        minutes = [each.time % _ZONE_STEP // 60] if outline.dated else []
        yield [hash((each.text, context)) for context in (before.text, *minutes)]


def _by_content(
    export: Outline, known: Outline, by_id: Pairs, dated: bool, keeps_ids: bool
) -> tuple[Alignment, bool, float]:
    """How the messages that no id has paired line up, whether that is more than chance, and how the clocks differ."""
    used, news = set(by_id.values()), [new for new in range(len(export)) if new not in by_id]
    near = known.between(export.start - _ZONES_APART, export.end + _ZONES_APART) if dated else range(len(known))
    timed = dated or (export.end > 0 and known.end > 0)
    shift = _clock_difference(export, known, list(near), dated) if timed else None
    trials = [Alignment(export, known, news, [old for old in near if old not in used], shift)]
    # Summer time may have shifted only a part, and the channel's times may be those at which its posts arrived.
    if (dated and shift) or (timed and known.has_microseconds and not export.has_microseconds):
        trials.append(Alignment(export, known, news, [old for old in range(len(known)) if old not in used], None))

    def proves(aligned: Alignment) -> bool:
        exact = dated and aligned.shift is not None
        same = [export[n] for n, o in aligned.pairs.items() if export[n].spoken and export[n].text == known[o].text]
        if keeps_ids and _form(export[0]) in {_form(known[old]) for old in aligned.pairs.values()}:
            enough = not shift and len({each.text for each in same}) >= _ENOUGH  # two ids, two messages
        else:
            lost = sum(known[old].deleted for old in aligned.pairs.values())
            telling = exact and any(aligned.step == 1 or len(each.head) >= _UNIQUE_TEXT for each in same)
            all_of_one = len(aligned.pairs) == min(len(news), len(known) - len(used)) and exact == dated
            enough = telling or all_of_one or len(same) + lost + exact >= _ENOUGH
            enough = enough and (bool(same) or not keeps_ids or lost >= _ENOUGH)
        return bool(aligned.pairs) and enough and len(same) >= aligned.disputed()

    best = max(filter(proves, trials), key=lambda aligned: len(aligned.pairs), default=None)
    return best or trials[0], best is not None, shift or 0


def _form(message: Fingerprint) -> int | None:
    return found.lastindex if (found := _ID_FORMS.fullmatch(message.id)) else None


def _clock_difference(export: Outline, known: Outline, olds: list[int], dated: bool) -> float:
    """WhatsApp writes all times in the phone's zone of that day. A log with no date counts days from its first line."""
    pairs = unique_pairs(export, known, range(len(export)), olds)
    gaps = Counter(known[old].time // 60 * 60 - export[new].time // 60 * 60 for new, old in pairs)
    [(gap, votes)] = gaps.most_common(1) or [(0, 0)]
    if not dated:
        return gap if gap % _HALF_DAY == 0 else 0
    return gap if votes >= max(_ENOUGH, len(pairs) / 3) and gap % _ZONE_STEP == 0 and abs(gap) <= _ZONES_APART else 0


def _places(export: Outline, known: Outline, pairs: Pairs, shift: float) -> tuple[list[int], list[int]]:
    """Each side keeps its own order. Between two shared messages, new ones go in by time, the older side's first."""
    size, rest = len(known), known.between(export.start + shift)
    limits = list(accumulate((pairs.get(index, size) for index in reversed(range(len(export)))), min))[::-1]
    # The earliest time from each message on: one that is stamped far ahead does not push the others back.
    floors = list(accumulate((known[index].time for index in reversed(rest)), min))[::-1]
    leads, is_older = export.start + shift < known.start, export.end + shift < known.end
    added, after, place = [], [], 0
    for index, each in enumerate(export):
        if index in pairs:
            place, leads = max(place, pairs[index] + 1), is_older
            continue
        by_time = size - len(rest) + (bisect_left if leads else bisect_right)(floors, each.time + shift)
        place = max(place, min(by_time, limits[index]))
        added.append(index)
        after.append(place)
    return added, after
