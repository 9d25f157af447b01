"""Pairs the messages of an export with those of a channel by their content, as `diff` would."""

from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from difflib import SequenceMatcher
from itertools import pairwise, product
from operator import attrgetter
from typing import NamedTuple

from .outline import Fingerprint, Outline

Pairs = dict[int, int]
"""The index of an export's message, to that of the same message in the channel."""

_SIMILAR, _MOST_COMPARED = 0.8, 400
_DELETED_SINCE = 3
"""An overlap may reach so much further on one side than on the other."""


class _Slot(NamedTuple):
    """Messages of the export and of the channel that may be the same. No pair is made across slots."""

    news: list[int]
    olds: list[int]
    whole: bool
    """Neither side begins or ends within it."""


class Alignment:
    """Of the messages `news` of an export, with the messages `olds` of a channel.

    `shift` is the seconds by which the channel's clock is ahead. With `None`, times are ignored and only order counts.
    """

    def __init__(self, export: Outline, known: Outline, news: list[int], olds: list[int], shift: float | None) -> None:
        self.shift, self.step = shift, max(export.step, known.step)
        self.pairs: Pairs = {}
        self._export, self._known, self._used = export, known, set[int]()
        self._slots = list(self._by_order(news, olds) if shift is None else self._by_time(news, olds, shift))
        shared = [slot for slot in self._slots if slot.news and slot.olds]
        for slot in shared:
            self._pair(slot.news, slot.olds, attrgetter("author", "text"))
            # An export gives everyone the name that they have on that day, so a name that it lacks may be anyone's.
            self._pair(slot.news, (old for old in slot.olds if known[old].author not in export.people))
        self._renames = {known[old].author: export[new].author for new, old in self.pairs.items()}
        for slot in (slot for slot in shared if not self._used.issuperset(slot.olds)):
            parts = self._by_order(slot.news, slot.olds, begins=False, ends=False) if slot.whole else ()
            for part in (*parts, slot):
                self._pair_changed(part)
        new, old = min(self.pairs.items(), default=(0, 0))
        if new:  # a log may give its joins no time, and then those that it begins with have none
            self._pair((each for each in range(new)[::-1] if not export[each].spoken), range(old)[: -new - 1 : -1])

    def disputed(self) -> int:
        """How many messages differ in the stretch that both sides cover."""
        export, known = self._export, self._known
        agreed = {n: o for n, o in self.pairs.items() if export[n].text == known[o].text or known[o].deleted}
        news, olds, ends, met = 0, 0, 0, set(agreed.values())
        for slot in self._slots:
            here = sum(export[new].spoken and new not in agreed for new in slot.news)
            there = sum(known[old].spoken and old not in met for old in slot.olds)
            news, olds, ends = (
                (news + here, olds + there, ends) if slot.whole else (news, olds, ends + min(here, there))
            )
        # Where times agree, what only one side has was deleted or missed. Without times, it speaks against them.
        return min(news, olds) if self.shift is not None else max(news, olds) + ends * bool(self.pairs)

    def _by_time(self, news: list[int], olds: list[int], shift: float) -> Iterator[_Slot]:
        """A slot for each minute, or for each second where both sides give those."""
        export, known, step = self._export, self._known, self.step
        slots = defaultdict[float, tuple[list[int], list[int]]](lambda: ([], []))
        for new in news:
            slots[(export[new].time + shift) // step][0].append(new)
        for old in olds:
            slots[known[old].time // step][1].append(old)
        first, late_start = sorted(((export.start + shift) // step, known.start // step))
        early_end, last = sorted(((export.end + shift) // step, known.end // step))
        for tick, sides in slots.items():
            begins, ends = first < tick == late_start, last > tick == early_end != first
            if step > 1 and (begins or ends):
                yield from self._by_order(*sides, begins=begins, ends=ends)
            else:
                yield _Slot(*sides, late_start <= tick <= early_end)

    def _by_order(self, news: list[int], olds: list[int], *, begins: bool = True, ends: bool = True) -> Iterator[_Slot]:
        """A slot for each anchor, which is a text that both sides have once, and one for each gap between them.

        Where the overlap `begins` or `ends` among these, that gap is read outwards, as far as both sides go.
        """
        anchors = _longest_rising(unique_pairs(self._export, self._known, news, olds))
        yield from (_Slot([new], [old], True) for new, old in anchors)
        for (new, old), (new_end, old_end) in pairwise([(-1, -1), *anchors, (len(self._export), len(self._known))]):
            here = news[bisect_right(news, new) : bisect_left(news, new_end)]
            there = olds[bisect_right(olds, old) : bisect_left(olds, old_end)]
            first, last = begins and new < 0, ends and new_end == len(self._export)
            if first != last:
                outwards = -1 if first else 1
                here = here[::outwards][: len(there) + _DELETED_SINCE * first]
                there = there[::outwards][: len(here) + _DELETED_SINCE]
            yield _Slot(here, there, not (first or last))

    def _pair_changed(self, slot: _Slot) -> None:
        """Edits and deletions. Place alone tells them only where both sides have all of a slot, and as many."""
        news, olds = [n for n in slot.news if n not in self.pairs], [o for o in slot.olds if o not in self._used]
        if slot.whole and len(news) == len(olds) and all(map(self._same_writer, news, olds)):
            return self._add(zip(news, olds, strict=True))
        if len(news) * len(olds) <= _MOST_COMPARED:
            likely = {pair: self._likeness(*pair) for pair in product(news, olds)}
            self._add(pair for pair in sorted(likely, key=lambda pair: -likely[pair]) if likely[pair] >= _SIMILAR)
        # In doubt, a message is the deleted one, which must not come back. An erased author's is so first.
        news.sort(key=lambda new: self._export[new].author in self._known.people)
        return self._pair(news, (old for old in olds if self._known[old].deleted), lambda _: None)

    def _likeness(self, new: int, old: int) -> float:
        """Where the texts cannot tell, a pair just counts, so that better ones come first."""
        now, then = self._export[new], self._known[old]
        if now.author != then.author and then.author in self._export.people:
            return 0
        grown = len(then.head) > 3 and now.head.startswith(then.head)
        possible = self._same_writer(new, old) and (now.deleted or grown or then.id in self._known.rewritten)
        return max(SequenceMatcher(None, now.head, then.head).ratio(), _SIMILAR * possible)

    def _same_writer(self, new: int, old: int) -> bool:
        now, then = self._export[new].author, self._known[old].author
        if now == then or self._known[old].deleted:
            return True
        return self._renames.get(then, None if then in self._export.people or now in self._known.people else now) == now

    def _pair(
        self, news: Iterable[int], olds: Iterable[int], key: Callable[[Fingerprint], Hashable] = attrgetter("text")
    ) -> None:
        """Those that are still free and have the same key, in order."""
        waiting = defaultdict[Hashable, deque[int]](deque)
        for old in olds:
            if old not in self._used:
                waiting[key(self._known[old])].append(old)
        for new in news if waiting else ():
            if new not in self.pairs and (queue := waiting.get(key(self._export[new]))):
                self._add([(new, queue.popleft())])

    def _add(self, pairs: Iterable[tuple[int, int]]) -> None:
        for new, old in pairs:
            if new not in self.pairs and old not in self._used:
                self.pairs[new] = old
                self._used.add(old)


def unique_pairs(export: Outline, known: Outline, news: Sequence[int], olds: list[int]) -> list[tuple[int, int]]:
    """The pairs whose text occurs once on each side, in the export's order."""
    here, there = Counter(export[new].text for new in news), Counter(known[old].text for old in olds)
    places = {text: old for old in olds if there[text := known[old].text] == here[text] == 1}
    return [(new, places[export[new].text]) for new in news if export[new].text in places]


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
