"""How many hidden native replies the model finds again, beside what simple rules find."""

from collections import defaultdict, deque
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from ..schema import Message, StoredMessage

_METHODS = ("the model", "the line above", "15 minutes' silence", "one thread")
_SILENCE = timedelta(minutes=15)
_RECENT = 50
"""Chance is the share of so many earlier messages that a method puts in a reply's thread."""

Link = tuple[str | None, str]
"""A parent and a thread."""


@dataclass
class _Tally:
    threads: int = 0
    parents: int = 0
    replies_joined: int = 0
    threaded_joined: int = 0
    chance: float = 0
    right_starts: int = 0
    wrong_starts: int = 0


@dataclass
class _Room:
    threads: dict[str, tuple[str, ...]] = field(default_factory=dict)
    """For each spoken message, its thread by each method."""
    recent: list[deque[str]] = field(default_factory=lambda: [deque(maxlen=_RECENT) for _ in _METHODS])
    roots: set[str] = field(default_factory=set)
    last: tuple[str, datetime] | None = None

    def links(self, stored: StoredMessage) -> list[Link]:
        model, start = (stored.parent_id, stored.thread_id or stored.id), (None, stored.id)
        if self.last is None:
            return [model, start, start, start]
        above, then = self.last
        _, first, burst, _ = self.threads[above]
        return [model, (above, first), start if stored.timestamp - then > _SILENCE else (above, burst), (first, first)]


class Scorecard:
    def __init__(self) -> None:
        self._rooms = defaultdict[str, _Room](_Room)
        self._tallies = [_Tally() for _ in _METHODS]
        self._replies = self._threaded = self._roots = 0

    def add(self, native: Message, stored: StoredMessage) -> None:
        """A link to anything but an earlier spoken message of the file cannot be found, and is not counted."""
        if native.kind == "system":
            return
        room = self._rooms[stored.channel]
        links = room.links(stored)
        is_reply = native.reply_to in room.threads
        target = room.threads.get((native.reply_to if is_reply else native.in_thread) or "")
        self._replies += is_reply
        self._threaded += bool(target) and not is_reply
        for method, (tally, recent, (parent, thread)) in enumerate(zip(self._tallies, room.recent, links, strict=True)):
            tally.threads += parent is None
            if target:
                tally.parents += is_reply and parent == native.reply_to
                tally.replies_joined += is_reply and thread == target[method]
                tally.threaded_joined += not is_reply and thread == target[method]
                tally.chance += recent.count(thread) / len(recent)
                tally.wrong_starts += parent is None
            recent.append(thread)
        room.threads[stored.id], room.last = tuple(thread for _, thread in links), (stored.id, stored.timestamp)
        root = stored.id if native.new_thread else native.in_thread
        if root and root in room.threads and root not in room.roots:
            room.roots.add(root)
            self._roots += 1
            for tally, thread in zip(self._tallies, room.threads[root], strict=True):
                tally.right_starts += thread == root

    def report(self) -> str:
        model, lines = self._tallies[0], []
        if self._replies:
            parents, threads = _share(model.parents, self._replies), _share(model.replies_joined, self._replies)
            lines.append(
                f"Native replies hidden: {self._replies:,}. "
                f"The model recovered the parent of {parents} and the thread of {threads}."
            )
        if self._threaded:
            lines.append(
                f"Replies in native threads hidden: {self._threaded:,}. "
                f"The model recovered the thread of {_share(model.threaded_joined, self._threaded)}."
            )
        if not lines:
            return "Native replies hidden: 0. The file has none to recover."
        rows = [self._scores(tally) for tally in self._tallies]
        lines += ["", " " * 20 + "".join(f"{column:>14}" for column in rows[0])]
        lines += [
            f"{name:20}" + "".join(f"{cell:>14}" for cell in row.values())
            for name, row in zip(_METHODS, rows, strict=True)
        ]
        lines += ["", 'Merging everything wins "same thread", so judge by "above chance", which it cannot.']
        if self._roots:
            lines.append(f"Start F1 is over the {self._roots:,} roots of native threads and the hidden replies.")
        return "\n".join(lines)

    def _scores(self, tally: _Tally) -> dict[str, str]:
        hidden, joined = self._replies + self._threaded, tally.replies_joined + tally.threaded_joined
        above_chance = (joined - tally.chance) / (hidden - tally.chance) if hidden > tally.chance else 0
        scores = {"threads": f"{tally.threads:,}"}
        if self._replies:
            scores["right parent"] = f"{tally.parents / self._replies:.0%}"
        scores |= {"same thread": f"{joined / hidden:.0%}", "above chance": f"{above_chance:z.0%}"}
        if self._roots:
            scores["start F1"] = (
                f"{2 * tally.right_starts / (self._roots + tally.right_starts + tally.wrong_starts):.0%}"
            )
        return scores


def _share(count: int, total: int) -> str:
    return f"{count:,} ({count / total:.0%})"
