"""Tells whether an export holds a chat that is already known, and what it adds to it.

A platform's id is the identity, of a chat and of a message. Without ids, overlap is the evidence. With no evidence,
chats stay apart unless the user names the channel.

`split`, `replay` and `POST /imports` all ask `plan_merge`.
"""

import re
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from itertools import accumulate, count, pairwise
from math import inf

from ...schema import ChannelOrigin, Message, Notice
from ...schema.text import count as counted
from ..record import NOBODY
from .alignment import Alignment, Pairs, unique_pairs
from .chats import SpooledChat
from .outline import Fingerprint, Outline

SAMPLE = 50

_COPY = re.compile(r" ?\(\d{1,3}\)$")
_ID_FORMS = re.compile(r"(\d{1,9})|(~\d+)|([0-9a-f]{20})")
"""Counted, given by an import, and given by the service."""
_ENOUGH = 3
"""So many messages in common are no coincidence."""
_UNIQUE_ID, _UNIQUE_TEXT = 15, 20
"""Nor is one id, or one text in the same minute, of so many characters."""
_STRANGERS = 200
_ZONE_STEP, _ZONES_APART, _HALF_DAY = 900, 14 * 3600, 12 * 3600
_YEAR_1971 = 365 * 86_400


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
    deleted: list[int] = field(default_factory=list)
    outdated: list[int] = field(default_factory=list)
    """Their text differs, but the channel has it from a later export."""
    ids: dict[str, str] = field(default_factory=dict)
    """The export's ids that are others in the channel."""
    shift: float = 0
    """Seconds by which the channel's clock is ahead of the export's."""
    evidence: float = 0
    notices: list[Notice] = field(default_factory=list)

    def adapt(self, message: Message) -> Message:
        """With the channel's ids and clock."""
        if not self.ids and not self.shift:
            return message
        links = {"id": message.id, "reply_to": message.reply_to, "in_thread": message.in_thread}
        moment = message.timestamp and message.timestamp + timedelta(seconds=self.shift)
        renamed = {name: self.ids.get(key, key) for name, key in links.items() if key}
        marks = tuple(mark.renamed(lambda key: self.ids.get(key, key)) for mark in message.marks)
        return message.model_copy(update={**renamed, "timestamp": moment, "marks": marks})

    def edit(self, index: int, message: Message) -> Message:
        """To be posted. A conflict shows that the text is new, and not one that was since edited in the service."""
        return Message(id=self.adapt(message).id, author=self.edited[index], text=message.text)


def family(name: str) -> str:
    """`general (2)` may be a second download of `general`, or the channel that was made for one."""
    return _COPY.sub("", name) or name


def within_reach(name: str, noted: Mapping[str, ChannelOrigin], prefix: str | None) -> dict[str, str | None]:
    """The channels of a service that may take a chat of this name, with their platform ids.

    `prefix` is the import's, or `None` if the user named the channel. A channel takes no chat from outside the prefix
    that is noted with it, so nobody can draw in a chat that they could not have written themselves.
    """
    if prefix is None and name not in noted:
        return {}
    return {
        other: each.origin
        for other, each in noted.items()
        if name.startswith(each.prefix or "") or other == name
        if family(other) == family(name)
        or (prefix is not None and each.prefix is not None and each.prefix.startswith(prefix))
    }


def plan_merge(
    chat: SpooledChat,
    messages: Iterable[Message],
    origins: Mapping[str, str | None],
    read: Callable[[str, bool], Outline],
    taken: Mapping[str, str | None],
    *,
    named: bool,
    any_name: bool = True,
    force: bool = False,
) -> Merge:
    """Where the chat goes: to the best of the channels in `origins`, or else to a new one whose name is not `taken`.

    `read` gives a channel's outline, or with `True` only its first `SAMPLE` since the chat's start. Channels of other
    names are looked into with `any_name`. The rest is as for `compare`.
    """
    unknown = [name for name, origin in origins.items() if not (chat.origin and origin)]
    same_id = [name for name, origin in origins.items() if origin and origin == chat.origin]
    names = same_id or [name for name in unknown if family(name) == family(chat.name)]
    strangers = [name for name in unknown if name not in names][:_STRANGERS] if any_name and not same_id else []
    export = Outline(messages if names or strangers else ())
    said = _signature(export if strangers else Outline())
    names += [name for name in strangers if len(said & _signature(read(name, True))) >= _ENOUGH]
    best = None
    for name in sorted(names, key=lambda name: name != chat.name):
        own, known = name == chat.name, read(name, False)
        known.origin = origins[name]
        merge = compare(chat, export, name, known, named=named and own, force=force and own)
        if merge and (best is None or merge.evidence > best.evidence):
            best = merge
    return _explained(chat, best, taken, named)


def _signature(outline: Outline) -> set[int]:
    """Each text with its minute, in any time zone, or where there are no dates with the text before it."""
    spoken = [each for each in outline.messages if each.spoken]
    return {
        hash((each.text, each.time % _ZONE_STEP // 60 if each.time > _YEAR_1971 else before.text))
        for before, each in pairwise(spoken[:1] + spoken)
    }


def compare(
    chat: SpooledChat, export: Outline, name: str, known: Outline, *, named: bool, force: bool = False
) -> Merge | None:
    """`None` if they are two chats, or nothing shows that they are one.

    `named`: the user says that it is this channel, so only a contradiction keeps them apart. With `force`, none does.
    """
    if chat.origin and known.origin and chat.origin != known.origin:
        return None
    if not known.messages:  # retention has emptied it
        return Merge(name, range(len(chat))) if name == chat.name or chat.origin else None
    dated = chat.dated and (export.end > _YEAR_1971) == (known.end > _YEAR_1971)
    by_id = _shared_ids(chat, export, known)
    keeps_ids = chat.native_ids and by_id is not None
    aligned, proven, shift = _by_content(export, known, by_id or {}, dated, keeps_ids)
    pairs = dict(by_id or {})
    if proven or (force and not keeps_ids):
        pairs |= aligned.pairs
    elif aligned.shift is not None and not keeps_ids:
        pairs |= {new: old for new, old in aligned.pairs.items() if known.messages[old].deleted}
    if not (by_id or force or _is_same_chat(chat, export, known, aligned, proven, named, name == chat.name)):
        return None

    merge = Merge(name, [], evidence=inf if named else len(pairs), shift=shift if dated and (proven or by_id) else 0)
    if not chat.dated:  # it goes on from the last message that they share, or else from the channel's end
        last = max(pairs, default=None)
        ours, theirs = (0, known.end) if last is None else (last, known.messages[pairs[last]].time)
        merge.shift = theirs - export.messages[ours].time
    merge.ids = _ids(export, known, pairs, keeps_ids)
    merge.added, merge.after = _places(export, known, pairs, merge.shift)
    merge.reorders = bool(merge.after) and merge.after[0] < len(known.messages)
    if dated:
        later = _written(export.end + merge.shift, chat.edited_at) >= _written(known.end, known.edited_at)
    else:
        later = len(known.messages) in (max(pairs.values(), default=0) + 1, *merge.after[-1:])
    for new, old in sorted(pairs.items()):
        given, stored = export.messages[new], known.messages[old]
        if stored.deleted or given.text == stored.text:
            continue
        if given.deleted:
            merge.deleted.append(new)
        elif later:
            merge.edited[new] = stored.author
        else:
            merge.outdated.append(new)
    return merge


def _explained(chat: SpooledChat, merge: Merge | None, taken: Mapping[str, str | None], named: bool) -> Merge:
    """The merge, or else a new channel. Its notices say what a user would not expect."""
    details = {}
    if merge is None:
        numbered = (f"{family(chat.name)[:248]} ({number})" for number in count(2))
        name = chat.name if chat.name not in taken else next(name for name in numbered if name not in taken)
        merge = Merge(name, range(len(chat)))
        if name != chat.name and (named or (chat.origin and taken[chat.name])):
            details["other_chat"] = f'"{chat.name}" holds another chat, so this one has a channel of its own, "{name}"'
        elif name != chat.name:
            details["other_chat"] = (
                f'nothing shows that this is the chat in "{chat.name}", so it has a channel of its own, "{name}"; '
                f'to join them, name "{chat.name}" with --channel'
            )
    elif merge.channel != chat.name:
        details["same_chat"] = f'"{chat.name}" is the chat in "{merge.channel}", and was merged with it'
    if merge.outdated:
        kept = counted(len(merge.outdated), "message")
        details["older_text"] = f'"{merge.channel}" keeps its text of {kept}: this export is older'
    if merge.shift and merge.added and chat.dated:
        moved = f'its times were moved by {merge.shift / 3600:+g} hours, to agree with "{merge.channel}"'
        details["other_timezone"] = f'"{chat.name}": {moved}'
    merge.notices = [Notice(code=code, detail=detail) for code, detail in details.items()]
    return merge


def _shared_ids(chat: SpooledChat, export: Outline, known: Outline) -> Pairs | None:
    """`None` if most ids that both have name other messages, as row numbers do."""
    if not chat.native_ids:
        return {}
    one_origin = chat.origin is not None and chat.origin == known.origin

    def agree(new: Fingerprint, old: Fingerprint) -> bool:
        same_time, unique = abs(new.time - old.time) < 60, len(new.id) >= _UNIQUE_ID
        if new.deleted or old.deleted:
            return same_time or unique or not chat.dated or known.has_microseconds
        return new.text == old.text or (same_time and (unique or one_origin)) or (unique and new.author == old.author)

    shared = {new: known.index[each.id] for new, each in enumerate(export.messages) if each.id in known.index}
    # Each text has one vote, since any two chats may have an "ok" in the same row.
    votes = {(agree(export.messages[n], known.messages[o]), export.messages[n].text) for n, o in shared.items()}
    return shared if 2 * sum(vote for vote, _ in votes) >= len(votes) else None


def _by_content(
    export: Outline, known: Outline, by_id: Pairs, dated: bool, keeps_ids: bool
) -> tuple[Alignment, bool, float]:
    """How the messages that no id has paired line up, whether that is more than chance, and how the clocks differ."""
    used, everything = set(by_id.values()), range(len(known.messages))
    news = [new for new in range(len(export.messages)) if new not in by_id]
    near = known.since(export.start - _ZONES_APART) if dated else everything
    near_olds = [old for old in near if not dated or known.messages[old].time <= export.end + _ZONES_APART]
    timed = dated or (export.end > 0 and known.end > 0)
    shift = _clock_difference(export, known, near_olds, dated) if timed else None
    trials = [(shift, near_olds)]
    # Summer time may have shifted only a part, and the channel's times may be those at which its posts arrived.
    if (dated and shift) or (timed and known.has_microseconds and not export.has_microseconds):
        trials.append((None, list(everything)))
    form = _form(export.messages[0].id) if keeps_ids else None
    results = []
    for each, indexes in trials:
        olds = [old for old in indexes if old not in used]
        if each is None:  # two "ok"s may look alike in all but their ids
            olds = [old for old in olds if _form(known.messages[old].id) != form]
        aligned = Alignment(export, known, news, olds, each)
        same = aligned.identical()
        if any(_form(known.messages[old].id) == form for old in aligned.pairs.values()):
            enough = not each and len({message.text for message in same}) >= _ENOUGH
        else:
            exact = dated and each is not None
            telling = exact and any(aligned.step == 1 or len(message.head) >= _UNIQUE_TEXT for message in same)
            all_of_one = len(aligned.pairs) == min(len(news), len(everything) - len(used)) and (exact or not dated)
            lost = sum(known.messages[old].deleted for old in aligned.pairs.values())
            enough = telling or all_of_one or len(same) + lost >= (_ENOUGH - 1 if exact else _ENOUGH)
            enough = enough and (bool(same) or not keeps_ids or lost >= _ENOUGH)
        results.append((aligned, bool(aligned.pairs) and enough and len(same) >= aligned.disputed()))
    return *max(results, key=lambda result: result[1] * len(result[0].pairs)), shift or 0


def _form(message_id: str) -> int:
    found = _ID_FORMS.fullmatch(message_id)
    return (found and found.lastindex) or 0


def _clock_difference(export: Outline, known: Outline, olds: list[int], dated: bool) -> float:
    """WhatsApp writes all times in the phone's zone of that day. A log with no date counts days from its first line."""
    new, old = export.messages, known.messages
    pairs = unique_pairs(new, old, range(len(new)), olds, lambda each, _: each.text, 0)
    gaps = Counter(old[there].time // 60 * 60 - new[here].time // 60 * 60 for here, there in pairs)
    [(gap, votes)] = gaps.most_common(1) or [(0, 0)]
    if not dated:
        return gap if gap % _HALF_DAY == 0 else 0
    return gap if votes >= max(_ENOUGH, len(pairs) / 3) and gap % _ZONE_STEP == 0 and abs(gap) <= _ZONES_APART else 0


def _is_same_chat(
    chat: SpooledChat, export: Outline, known: Outline, aligned: Alignment, proven: bool, named: bool, same_name: bool
) -> bool:
    if chat.origin and known.origin:
        return True
    if chat.origin and export.rooms and known.rooms:
        return not known.rooms.isdisjoint([*export.rooms, chat.origin.rpartition(":")[2]])
    if proven:
        return True
    if not named:
        people = export.people.keys() & known.people.keys() - {NOBODY}
        return same_name and chat.states_channel and bool(people) and not aligned.disputed()
    clash = any(each.id in known.index for each in export.messages)
    return not clash or aligned.disputed() < min(_ENOUGH, len(export.messages), len(known.messages))


def _written(end: float, edited_at: datetime | None) -> float:
    """An export was made no earlier than its last message or edit."""
    return max(end, edited_at.timestamp()) if edited_at else end


def _ids(export: Outline, known: Outline, pairs: Pairs, keeps_ids: bool) -> dict[str, str]:
    """A message keeps the id that it has in the channel. A new one keeps the platform's, or gets the next free one."""
    free = (key for key in map(known.new_id.format, count(len(known.messages))) if key not in known.index)
    ids = {
        each.id: known.messages[pairs[index]].id if index in pairs else each.id if keeps_ids else next(free)
        for index, each in enumerate(export.messages)
    }
    return {given: key for given, key in ids.items() if key != given}


def _places(export: Outline, known: Outline, pairs: Pairs, shift: float) -> tuple[list[int], list[int]]:
    """Each side keeps its own order. Between two shared messages, new ones go in by time, the older side's first."""
    new, size, rest = export.messages, len(known.messages), known.since(export.start + shift)
    limits = list(accumulate((pairs.get(index, size) for index in reversed(range(len(new)))), min))[::-1]
    # The earliest time from each message on: one that is stamped far ahead does not push the others back.
    floors = list(accumulate((known.messages[index].time for index in reversed(rest)), min))[::-1]
    leads, is_older = export.start + shift < known.start, export.end + shift < known.end
    added, after, place = [], [], 0
    for index, each in enumerate(new):
        if index in pairs:
            place, leads = max(place, pairs[index] + 1), is_older
            continue
        by_time = rest.start + (bisect_left if leads else bisect_right)(floors, each.time + shift)
        place = max(place, min(by_time, limits[index]))
        added.append(index)
        after.append(place)
    return added, after
