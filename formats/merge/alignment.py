"""Pairs the messages of an export with those of a channel by their content, as `diff` would."""

from bisect import bisect_left, bisect_right
from collections import defaultdict, deque
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from difflib import SequenceMatcher
from itertools import pairwise, product

from .outline import Fingerprint, Outline

Pairs = dict[int, int]
"""The index of an export's message, to that of the same message in the channel."""

_Key = Callable[[Fingerprint, float], Hashable]
_SIMILAR, _MOST_COMPARED = 0.75, 400
_DELETED_SINCE = 3
"""Without times, an overlap may reach so much further in the channel than in the export."""


class Alignment:
    """Of the messages `news` of an export, with the messages `olds` of a channel.

    `shift` is the seconds by which the channel's clock is ahead. With `None`, times are ignored and only order counts.
    """

    def __init__(
        self, export: Outline, known: Outline, news: Sequence[int], olds: Sequence[int], shift: float | None
    ) -> None:
        self.shift, self.step = shift, max(export.step, known.step)
        self.pairs: Pairs = {}
        self._new, self._old, self._people = export.messages, known.messages, export.people
        self._known_people, self._renames = known.people, dict[str, str]()
        self._news, self._olds, self._used = news, olds, set[int]()
        starts = sorted(self._tick(time) for time in (export.start + (shift or 0), known.start))
        ends = sorted(self._tick(time) for time in (export.end + (shift or 0), known.end))
        self._common = starts[1], ends[0]
        self._cuts = {tick for tick, other in (starts[::-1], ends) if tick not in (other, starts[0])}
        """The minutes in which one side begins or ends, so that it may lack some of their messages."""
        if news and olds:
            self._align()

    def identical(self) -> list[Fingerprint]:
        return [self._new[n] for n, o in self.pairs.items() if self._new[n].spoken and self._same_text(n, o)]

    def disputed(self) -> int:
        """How many messages differ in the stretch that both sides cover."""
        agreed = {n: o for n, o in self.pairs.items() if self._same_text(n, o) or self._deleted(n, o)}
        news, olds = self._news, self._olds
        if self.shift is None:
            first, last = min(self.pairs, default=0), max(self.pairs, default=0)
            if not self.pairs:
                return 0
            new, old = bisect_left(news, first), bisect_left(olds, self.pairs[first])
            new_end, old_end = bisect_left(news, last), bisect_left(olds, self.pairs[last])
            before, after = min(new, old), min(len(news) - new_end, len(olds) - old_end)
            news, olds = news[new - before : new_end + after], olds[old - before : old_end + after]
        counts = (
            sum(self._counts(self._new[new], self.shift) for new in set(news).difference(agreed)),
            sum(self._counts(self._old[old], 0) for old in set(olds).difference(agreed.values())),
        )
        # Where times agree, what only one side has was deleted or missed. Without times, it speaks against them.
        return max(counts) if self.shift is None else min(counts)

    def _counts(self, message: Fingerprint, shift: float | None) -> bool:
        tick = self._tick(message.time + (shift or 0))
        return (
            (message.spoken or message.deleted)
            and self._common[0] <= tick <= self._common[1]
            and tick not in self._cuts
        )

    def _align(self) -> None:
        unique = unique_pairs(self._new, self._old, self._news, self._olds, self._words, self.shift or 0)
        anchors = _longest_rising([pair for pair in unique if self._may_be_writer(*pair)])
        self._add(anchors)
        self._renames = {self._old[old].author: self._new[new].author for new, old in anchors}
        gaps = list(self._gaps(anchors))
        for news, olds, _ in gaps:
            self._pair(news, olds, self._whole)
            self._pair(news, (old for old in olds if self._old[old].author not in self._people), self._words)
            if anchors:  # a log may give its joins no time, and then those that it begins with have none
                self._pair(
                    (new for new in news if not (self._new[new].spoken or self._new[new].deleted)),
                    olds,
                    lambda each, _: each.text,
                )
        everywhere = (self._news, self._olds) if self.shift is not None else ((), ())
        self._pair(*everywhere, self._whole)  # two exports may order the messages of one minute differently
        for gap in gaps:
            self._pair_changed(*gap)
        self._pair_tombstones(*everywhere)

    def _gaps(self, anchors: list[tuple[int, int]]) -> Iterator[tuple[Sequence[int], Sequence[int], bool]]:
        """What lies between two anchors on each side, and whether it has an anchor at both ends."""
        for (new, old), (new_end, old_end) in pairwise([(-1, -1), *anchors, (len(self._new), len(self._old))]):
            if new + 1 < new_end and old + 1 < old_end:
                news = self._news[bisect_right(self._news, new) : bisect_left(self._news, new_end)]
                olds = self._olds[bisect_right(self._olds, old) : bisect_left(self._olds, old_end)]
                enclosed = new >= 0 and new_end < len(self._new)
                if anchors and new < 0:  # the overlap ends somewhere before the first anchor, so work back from it
                    news, olds = news[::-1], olds[::-1]
                if anchors and self.shift is None and not enclosed:
                    news, olds = news[: len(olds)], olds[: len(news) + _DELETED_SINCE]
                yield news, olds, enclosed

    def _pair_changed(self, news: Sequence[int], olds: Sequence[int], enclosed: bool) -> None:
        """Edits and deletions. Place alone tells them only where both sides have all of a minute, and as many."""
        minutes = defaultdict[Hashable, tuple[list[int], list[int]]](lambda: ([], []))
        for old in olds:
            if old not in self._used:
                minutes[self._moment(self._old[old], 0)][1].append(old)
        for new in news:
            if new not in self.pairs and (tick := self._moment(self._new[new], self.shift or 0)) in minutes:
                minutes[tick][0].append(new)
        for minute, (news, olds) in minutes.items():
            whole = enclosed or (self.shift is not None and (self.step == 1 or minute not in self._cuts))
            if whole and len(news) == len(olds) and all(map(self._same_writer, news, olds)):
                self._add(zip(news, olds, strict=True))
                continue
            if len(news) * len(olds) <= _MOST_COMPARED:
                likely = [(self._likeness(*pair), pair) for pair in product(news, olds) if self._may_be_writer(*pair)]
                self._add(pair for likeness, pair in sorted(likely, key=lambda each: -each[0]) if likeness >= _SIMILAR)
            self._pair_tombstones(news, olds)

    def _pair_tombstones(self, news: Iterable[int], olds: Iterable[int]) -> None:
        """In doubt, a message is the deleted one: it must not come back."""
        self._pair(news, (old for old in olds if self._old[old].deleted), self._moment)

    def _likeness(self, new: int, old: int) -> float:
        """A deletion has no text to go by, and an addition may be of any length, so better matches come first."""
        now, then = self._new[new].head, self._old[old].head
        possible = self._same_writer(new, old) and (self._new[new].deleted or (len(then) > 3 and now.startswith(then)))
        return max(SequenceMatcher(None, now, then).ratio(), _SIMILAR * possible)

    def _pair(self, news: Iterable[int], olds: Iterable[int], key: _Key) -> None:
        """Those that are still free and have the same key, in order."""
        waiting = defaultdict[Hashable, deque[int]](deque)
        for old in olds:
            if old not in self._used:
                waiting[key(self._old[old], 0)].append(old)
        for new in news if waiting else ():
            if new not in self.pairs and (queue := waiting.get(key(self._new[new], self.shift or 0))):
                self._add([(new, queue.popleft())])

    def _add(self, pairs: Iterable[tuple[int, int]]) -> None:
        for new, old in pairs:
            if new not in self.pairs and old not in self._used:
                self.pairs[new] = old
                self._used.add(old)

    def _tick(self, time: float) -> float:
        return 0 if self.shift is None else time // self.step

    def _moment(self, message: Fingerprint, shift: float) -> Hashable:
        return self._tick(message.time + shift)

    def _words(self, message: Fingerprint, shift: float) -> Hashable:
        return self._tick(message.time + shift), message.text

    def _whole(self, message: Fingerprint, shift: float) -> Hashable:
        return self._tick(message.time + shift), message.author, message.text

    def _may_be_writer(self, new: int, old: int) -> bool:
        """An export gives everyone the name that they have on that day, so a name that it lacks may be anyone's."""
        author = self._old[old].author
        return author == self._new[new].author or author not in self._people

    def _same_writer(self, new: int, old: int) -> bool:
        """Where the texts say nothing. The anchors have shown who goes by another name."""
        now, then = self._new[new].author, self._old[old].author
        if now == then or self._old[old].deleted:
            return True
        return self._renames.get(then, None if then in self._people or now in self._known_people else now) == now

    def _same_text(self, new: int, old: int) -> bool:
        return self._new[new].text == self._old[old].text

    def _deleted(self, new: int, old: int) -> bool:
        return self._new[new].deleted or self._old[old].deleted


def unique_pairs(
    new: list[Fingerprint], old: list[Fingerprint], news: Iterable[int], olds: Iterable[int], key: _Key, shift: float
) -> list[tuple[int, int]]:
    """The pairs whose key occurs once on each side, in the export's order."""
    there: dict[Hashable, int] = {}
    here: dict[Hashable, int] = {}
    for index in olds:
        name = key(old[index], 0)
        there[name] = -1 if name in there else index
    for index in news if there else ():
        if (name := key(new[index], shift)) in there:
            here[name] = -1 if name in here else index
    return [(index, there[name]) for name, index in here.items() if index >= 0 and there[name] >= 0]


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
