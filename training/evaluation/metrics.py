"""Link and thread metrics by the corpus's protocol: whole logs, labelled lines only, all logs pooled."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from math import comb, log2
from typing import NamedTuple

from ...schema import UnbraidError
from ..data.graphs import Parents, threads_of
from ..data.logs import Log

LONG = 20


class PredictionError(UnbraidError):
    pass


class Counts(NamedTuple):
    """How many things are gold, how many were predicted, and how many are both. Rates are percentages."""

    gold: int = 0
    predicted: int = 0
    matched: int = 0

    @property
    def precision(self) -> float:
        return percent(self.matched, self.predicted)

    @property
    def recall(self) -> float:
        return percent(self.matched, self.gold)

    @property
    def f1(self) -> float:
        return percent(2 * self.matched, self.gold + self.predicted)


@dataclass(frozen=True, slots=True)
class Scores:
    """Sums over logs, so that scores of parts pool into the score of the whole."""

    lines: int
    link: Counts
    self_link: Counts
    threads: Counts
    """All threads. Two match if they begin at the same line."""
    exact: Counts
    """Threads of more than one message."""
    pairs: Counts
    """Pairs of lines that share a thread."""
    bits: float
    """The variation of information, times `lines`."""

    @property
    def start(self) -> Counts:
        """Self-links or, where only threads are labelled, their first lines."""
        return self.self_link if self.link.gold else self.threads

    @property
    def vi(self) -> float:
        """One less the variation of information over its greatest value, so that higher is better."""
        return 100 - percent(self.bits, self.lines * log2(self.lines or 1))

    @property
    def ari(self) -> float:
        chance = self.pairs.gold * self.pairs.predicted / (comb(self.lines, 2) or 1)
        best = (self.pairs.gold + self.pairs.predicted) / 2
        return percent(self.pairs.matched - chance, best - chance) if best != chance else 100.0


def percent(part: float, whole: float) -> float:
    return 100 * part / whole if whole else 0.0


def total(counts: Iterable[Counts]) -> Counts:
    return Counts(*map(sum, zip(*counts, strict=True)))


def pool(parts: Sequence[Scores]) -> Scores:
    return Scores(
        lines=sum(part.lines for part in parts),
        link=total(part.link for part in parts),
        self_link=total(part.self_link for part in parts),
        threads=total(part.threads for part in parts),
        exact=total(part.exact for part in parts),
        pairs=total(part.pairs for part in parts),
        bits=sum(part.bits for part in parts),
    )


def score(logs: Sequence[Log], predictions: Sequence[Parents]) -> Scores:
    """One prediction for each log. Logs without gold links count towards the thread metrics alone."""
    return pool([score_log(log, parents) for log, parents in zip(logs, predictions, strict=True)])


def score_log(log: Log, prediction: Parents, only: Collection[int] | None = None) -> Scores:
    """With `only`, the other labelled lines count as context does: they join threads, and are not scored."""
    parents = labelled_part(log, prediction)
    lines = log.labelled if only is None else only
    linked = [line for line in lines if log.links.get(line) and line not in log.given]
    threads = threads_of(parents)
    table = contingency(log, threads, lines)
    gold_firsts, firsts = (
        {each[line]: line for line in sorted(lines, reverse=True)} for each in (log.threads, threads)
    )
    gold: Counter[int] = Counter()
    predicted: Counter[int] = Counter()
    for (gold_thread, thread), shared in table.items():
        gold[gold_thread] += shared
        predicted[thread] += shared
    whole = [shared for (ours, theirs), shared in table.items() if gold[ours] == predicted[theirs] == shared]
    sizes = (gold.values(), predicted.values(), table.values())
    gold_bits, predicted_bits, shared_bits = (sum(size * log2(size) for size in each) for each in sizes)
    return Scores(
        lines=len(lines),
        link=link_counts(log, parents, linked),
        self_link=self_link_counts(log, parents, linked),
        threads=Counts(len(gold), len(predicted), len({*gold_firsts.values()} & {*firsts.values()})),
        exact=Counts(*(sum(size > 1 for size in each) for each in (*sizes[:2], whole))),
        pairs=Counts(*(sum(comb(size, 2) for size in each) for each in sizes)),
        bits=max(gold_bits + predicted_bits - 2 * shared_bits, 0.0),
    )


def labelled_part(log: Log, prediction: Parents) -> dict[int, Collection[int]]:
    """Predictions for context lines are dropped, or they would join threads that the gold cannot."""
    if missing := [line for line in log.labelled if not prediction.get(line)]:
        others = f" and {len(missing) - 1} more" if len(missing) > 1 else ""
        raise PredictionError(f"{log.name}: no prediction for line {missing[0]}{others}; every labelled line needs one")
    return {line: prediction[line] for line in log.labelled}


def contingency(log: Log, threads: Mapping[int, int], lines: Iterable[int]) -> Counter[tuple[int, int]]:
    """How many of these lines each gold thread shares with each predicted one."""
    return Counter((log.threads[line], threads[line]) for line in lines)


def link_counts(log: Log, parents: Parents, lines: Collection[int]) -> Counts:
    return Counts(
        sum(len(log.links[line]) for line in lines),
        sum(len(set(parents[line])) for line in lines),
        sum(len(log.links[line].intersection(parents[line])) for line in lines),
    )


def self_link_counts(log: Log, parents: Parents, lines: Collection[int]) -> Counts:
    gold = {line for line in lines if line in log.links[line]}
    predicted = {line for line in lines if line in parents[line]}
    return Counts(len(gold), len(predicted), len(gold & predicted))


def swallowed(log: Log, parents: Parents) -> list[int]:
    """For each predicted thread of `LONG` labelled lines or more, how many labelled threads begin inside it."""
    threads = threads_of(parents)
    sizes = Counter(threads.get(line, line) for line in log.labelled)
    inside = Counter(threads[line] for line in log.labelled if log.threads[line] == line != threads.get(line, line))
    return [inside[thread] for thread, size in sizes.items() if size >= LONG]
