"""What keeps being asked: groups of questions that are all like each other."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from math import sqrt
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from ...schema import FaqEntry, Period, Question
from ..pages import Place
from .index import SearchIndex
from .similarity import Background, Batch, Floats, SimilarityModel, Slots, features_of, models, unit
from .subjects import TERMS, WORDS, subject_of_text, term_of

_LIKE_ONE, _LIKE_ALL = 0.3, 0.2
"""The probabilities that a question needs to join an entry: with one of its questions, and on average."""

_NEIGHBOURS, _ROUGHLY_ALIKE = 8, 0.6
_CELL, _SCORES_AT_ONCE, _PAIRS_AT_ONCE = 2000, 2_000_000, 500
_ROUNDS, _CORE, _DAY = 4, 40, 86_400e6
_FEW_WORDS, _SOLVED, _SELF_HELP = 4, 1.2, 0.5


class Group(NamedTuple):
    places: list[Place]
    """The one with the best answer, and then the most typical first."""
    latest: Place
    answered: bool


def entry_of(questions: Sequence[Question]) -> FaqEntry:
    """One question gives both the title and the answer, so that the two fit: that whose words the others bear out."""
    titles, answers = [_terms(each.title) for each in questions], [_terms(each.answer_text) for each in questions]
    asked = Counter(term for title in titles for term in title)
    said = Counter(term for both in zip(titles, answers, strict=True) for term in set.union(*both))

    def merit(index: int) -> tuple[bool, float]:
        question, title, answer = questions[index], titles[index], answers[index]
        typical = (1 + sum(asked[term] - 1 for term in title)) / (len(title) + _FEW_WORDS)
        borne_out = sum(said[term] - 0.8 for term in answer) / sqrt(len(answer) + _FEW_WORDS)
        if not question.answer:
            return False, typical
        own = question.answer.person == question.person
        return True, typical * borne_out * (_SELF_HELP if own else _SOLVED if question.outcome == "solved" else 1)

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


def _terms(text: str | None) -> set[int]:
    return set(map(term_of, subject_of_text(text or "").words.split()))


def groups_in(index: SearchIndex, channels: Collection[str], period: Period, encoder: str) -> list[Group]:
    """Those that two people or more have asked, the most asked first."""
    with index.questions(channels) as (table, names):
        slots = table.within(names, period)
        if len(slots) < 2:
            return []
        slots = slots[np.lexsort((table.places["seq"][slots], table.rows["time"][slots]))]
        model = models()[encoder if table.is_encoded(slots, encoder) else ""]
        background = Background(table.rows, table.encoded, slots, model)
        places, rows, encoded = table.places[slots], table.rows[slots], table.encoded[slots, : len(model.centre)]
    found = []
    for members in _Grouping(index, places["id"], rows, encoded, background, model).run():
        members = _without_bumps(members, rows, places["channel"])
        if len(set(rows["person"][members])) > 1:
            latest = max(members)
            best = max(members, key=rows["standing"].__getitem__)
            where = {each: (int(places["seq"][each]), names[places["channel"][each]]) for each in (best, *members)}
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
        """Parts each neighbourhood by average linkage. In a large one, the rest join the parts of its core."""
        from scipy.cluster.hierarchy import fcluster, linkage  # slow to import, and only the FAQ needs it

        hoods = list(map(np.array, self._neighbourhoods()))
        pairs = [np.stack(np.meshgrid(each, each[:_CORE], indexing="ij")).reshape(2, -1) for each in hoods]
        ends = np.cumsum([each.shape[1] for each in pairs], dtype=int)
        scored = np.split(self._probabilities(*np.hstack(pairs)), ends) if pairs else []
        for members, flat in zip(hoods, scored, strict=False):
            chances, core = flat.reshape(len(members), -1), members[:_CORE]
            distances = 1 - np.sqrt(chances[: len(core)] * chances[: len(core)].T)[np.triu_indices(len(core), 1)]
            parts = fcluster(linkage(distances, "average"), 1 - _LIKE_ALL, "distance")
            fits = np.stack([chances[:, parts == part].mean(axis=1) for part in range(1, parts.max() + 1)])
            homes = np.r_[parts - 1, np.where(fits.max(axis=0) >= _LIKE_ALL, fits.argmax(axis=0), -1)[len(core) :]]
            for home, fit in enumerate(fits):
                yield members[homes == home][np.argsort(-fit[homes == home], kind="stable")].tolist()

    def _neighbourhoods(self) -> Iterator[list[int]]:
        """A question joins a centre that it is like.

        Each knows only its nearest few, so a large group comes in parts, whose centres meet in the next round.
        """
        groups = {each: [each] for each in range(len(self.rows))}
        left = np.arange(len(self.rows))
        for _ in range(_ROUNDS):
            asked, found = self._pairs(left)
            chances = self._probabilities(asked, found)
            chances = np.sqrt(chances * chances[np.lexsort((asked, found))])  # the pair both ways round
            same = chances >= _LIKE_ONE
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
        from scipy.cluster.vq import kmeans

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
        return self.background.meanings(self.rows[some])

    def _probabilities(self, asked: Slots, found: Slots) -> Floats:
        chances = np.zeros(len(asked), np.float32)
        for start in range(0, len(asked), _PAIRS_AT_ONCE):
            span = slice(start, start + _PAIRS_AT_ONCE)
            some, (left, right) = np.unique(np.stack([asked[span], found[span]]), return_inverse=True)
            batch = Batch(self.rows[some], self.encoded[some], self.file.words(self.ids[some].tolist()))
            features = features_of(batch, left, right, self.background)
            features["burial"][:] = 0  # an old question counts as much as a new one
            chances[span] = self.model.probability(features, batch.rows["standing"][right])
        return chances
