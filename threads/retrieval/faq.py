"""What keeps being asked: questions gathered around the one that most of them are like."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.cluster.vq import kmeans
from scipy.sparse import csr_array

from ...schema import FaqEntry, Period, Question
from .index import SearchIndex
from .similarity import Background, Batch, Floats, SimilarityModel, Slots, features_of, models, unit
from .subjects import TERMS, WORDS, subject_of_text, term_of

SAME_NEED = 0.3
"""The probability from which a question joins an entry."""

_NEIGHBOURS, _ROUGHLY_ALIKE = 8, 0.6
_CELL, _SCORES_AT_ONCE, _PAIRS_AT_ONCE = 2000, 2_000_000, 500
_ROUNDS, _DAY = 4, 86_400e6
_TITLE_WORDS, _ANSWER_WORDS, _SOLVED = 4, 8, 1.2


class Group(NamedTuple):
    places: list[tuple[str, int]]
    """Each question's channel and seq: the one with the best answer, and then the most typical first."""
    latest: tuple[str, int]
    answered: bool


def entry_of(questions: Sequence[Question]) -> FaqEntry:
    """One question gives both the title and the answer, so that the two fit: a typical one, with a full answer."""
    titles = [set(map(term_of, subject_of_text(each.title).words.split())) for each in questions]
    counts = Counter(term for title in titles for term in title)

    def merit(index: int) -> tuple[bool, float]:
        question, title = questions[index], titles[index]
        typical = sum(counts[term] - 1 for term in title) / (len(title) + _TITLE_WORDS)
        fullness = min(len(subject_of_text(question.answer_text or "").words.split()) + 1, _ANSWER_WORDS)
        return question.answer is not None, typical * fullness * (_SOLVED if question.outcome == "solved" else 1)

    lead = questions[max(range(len(questions)), key=merit)]
    return FaqEntry(
        channel=lead.channel,
        title=lead.title,
        count=len(questions),
        last_asked_at=max(each.timestamp for each in questions),
        questions=[lead, *sorted((q for q in questions if q is not lead), key=lambda q: q.timestamp, reverse=True)],
        answer=lead.answer,
        answer_text=lead.answer_text,
    )


def groups_in(index: SearchIndex, channels: Collection[str], period: Period, encoder: str) -> list[Group]:
    """Those that two people or more have asked, the most asked first."""
    with index.questions(channels) as (table, names):
        slots = table.within(names, period)
        if len(slots) < 2:
            return []
        slots = slots[np.lexsort((table.places["seq"][slots], table.rows["time"][slots]))]
        model = models()[encoder if table.is_encoded(slots, encoder) else ""]
        background = Background.of(table.rows, table.encoded, slots, model)
        places, rows, encoded = table.places[slots], table.rows[slots], table.encoded[slots, : len(model.centre)]
    found = []
    for members in _Grouping(index, places["id"], rows, encoded, background, model).run():
        members = _without_bumps(members, rows, places["channel"])
        if len(set(rows["person"][members])) > 1:
            latest = max(members)
            best = max(members, key=rows["standing"].__getitem__)
            where = {each: (names[places["channel"][each]], int(places["seq"][each])) for each in (best, *members)}
            found.append((len(members), latest, Group(list(where.values()), where[latest], rows["standing"][best] > 0)))
    return [group for _, _, group in sorted(found, reverse=True)]


def _without_bumps(members: list[int], rows: NDArray[Any], channels: NDArray[np.int32]) -> list[int]:
    """One person's repeats in a thread, or within a day, count once: as the one that fared best."""
    times: dict[int, list[int]] = {}
    threads, kept = set(), set()
    for each in sorted(members, key=lambda each: -rows["standing"][each]):
        time, thread, person = rows[["time", "thread", "person"]][each].tolist()
        key = (channels[each], thread, person)
        if key not in threads and all(abs(time - other) > _DAY for other in times.get(person, ())):
            times.setdefault(person, []).append(time)
            threads.add(key)
            kept.add(each)
    return [each for each in members if each in kept]


class _Grouping(NamedTuple):
    file: SearchIndex
    ids: NDArray[np.int64]
    rows: NDArray[Any]
    encoded: NDArray[np.int8]
    background: Background
    model: SimilarityModel

    def run(self) -> Iterator[list[int]]:
        """A question joins a centre that it is itself like, so that no chain of likenesses joins two subjects.

        Each knows only its nearest few, so a large group comes in parts, whose centres meet in the next round.
        """
        groups = {each: [each] for each in range(len(self.rows))}
        left = np.arange(len(self.rows))
        for _ in range(_ROUNDS):
            asked, found = self._pairs(left)
            chances = self._probabilities(asked, found)
            chances = np.sqrt(
                chances * chances[np.lexsort((asked, found))]
            )  # with that of the pair the other way round
            same = chances >= SAME_NEED
            likes = csr_array((chances[same], (found[same], asked[same])), shape=(len(self.rows),) * 2)
            support, taken = likes.sum(axis=1), set[int]()
            for centre in np.argsort(-support, kind="stable")[: np.count_nonzero(support)].tolist():
                span = slice(*likes.indptr[centre : centre + 2])
                nearest = likes.indices[span][np.argsort(-likes.data[span], kind="stable")].tolist()
                if centre not in taken and (joining := [each for each in nearest if each not in taken]):
                    taken.update(joining, [centre])
                    groups[centre] += [member for each in joining for member in groups.pop(each)]
            left = np.array([each for each in np.union1d(asked[same], found[same]).tolist() if each in groups], np.intp)
        return (members for members in groups.values() if len(members) > 1)

    def _pairs(self, among: Slots) -> tuple[Slots, Slots]:
        """Each question with its nearest few by a quick measure, both ways round."""
        size, found = len(self.rows), [np.zeros(0, np.intp)]
        for cell in self._cells(among):
            meanings, terms = self._meanings(cell), self.rows["terms"][cell]
            holds = (unit(self.background.rarity[terms]).ravel(), terms.ravel(), np.arange(0, terms.size + 1, WORDS))
            words = csr_array(holds, shape=(len(cell), TERMS))
            words.eliminate_zeros()
            step, count = _SCORES_AT_ONCE // len(cell) + 1, min(_NEIGHBOURS + 1, len(cell))
            for start in range(0, len(cell), step):
                scores = meanings[start : start + step] @ meanings.T + (words[start : start + step] @ words.T).toarray()
                nearest = np.argpartition(scores, -count, axis=1)[:, -count:]
                row, column = np.nonzero(np.take_along_axis(scores, nearest, axis=1) >= _ROUGHLY_ALIKE)
                one, other = cell[start + row], cell[nearest[row, column]]
                found += [(one * size + other)[one != other], (other * size + one)[one != other]]
        return np.divmod(np.unique(np.concatenate(found)), size)

    def _cells(self, among: Slots) -> list[Slots]:
        """Among very many, each is compared only within the two clusters of meanings that it is nearest to."""
        if len(among) <= 4 * _CELL:
            return [among] if len(among) else []
        count = 2 * len(among) // _CELL
        sample = self._meanings(among[:: _CELL // 100 + 1])
        seeds = np.unique(sample[:: max(len(sample) // count, 1)], axis=0)
        centres, _ = kmeans(sample, seeds)
        parts = np.array_split(among, count)
        homes = np.concatenate([np.argsort(self._meanings(part) @ unit(centres).T)[:, -2:] for part in parts])
        return [cell for home in range(len(centres)) if len(cell := among[(homes == home).any(axis=1)])]

    def _meanings(self, some: Slots) -> Floats:
        if self.model.centre:
            return self.background.centred(self.encoded[some])
        return unit(self.rows["vector"][some] - self.background.mean)

    def _probabilities(self, asked: Slots, found: Slots) -> Floats:
        chances = np.zeros(len(asked), np.float32)
        for start in range(0, len(asked), _PAIRS_AT_ONCE):
            span = slice(start, start + _PAIRS_AT_ONCE)
            some, (left, right) = np.unique(np.stack([asked[span], found[span]]), return_inverse=True)
            batch = Batch(self.rows[some], self.encoded[some], self.file.words(self.ids[some].tolist()))
            features = features_of(batch, left, right, self.background)
            features["age"][:] = 0  # an old question counts as much as a new one
            chances[span] = self.model.probability(features, batch.rows["standing"][right])
        return chances
