"""Everything that is measured of one corpus, as the plain data that `unbraid evaluate --json` prints."""

from collections.abc import Sequence
from typing import Any

from ..data.logs import Log
from ..papers.self_links import KINDS, counts_by_kind, with_gold_self_links
from .baselines import RULES, follow_until
from .calibration import expected_error, in_right_thread, outcomes, reliability
from .metrics import Counts, Scores, percent, pool, score_log, swallowed, total
from .overlap import overlap
from .predict import Prediction
from .significance import bootstrap, mcnemar

Report = dict[str, Any]


class Scored:
    """One system's predictions for some logs, scored log by log."""

    def __init__(self, logs: Sequence[Log], predictions: Sequence[Prediction]) -> None:
        self.logs, self.predictions = logs, predictions
        self.pairs = list(zip(logs, predictions, strict=True))
        self.linked = all(log.links and prediction.linked for log, prediction in self.pairs)
        self._parts = [score_log(log, prediction.parents) for log, prediction in self.pairs]
        self._overlaps = [overlap(log, prediction.parents) for log, prediction in self.pairs]

    def figures(self) -> Report:
        scores = pool(self._parts)
        long = [each for log, prediction in self.pairs for each in swallowed(log, prediction.parents)]
        return _figures(scores, self.linked) | {
            "one_to_one": percent(sum(self._overlaps), scores.lines),
            "long_threads": {"count": len(long), "swallowed": sum(long)},
        }

    def headline(self, sample: Sequence[int]) -> dict[str, float]:
        """The figures that get intervals, for the logs at these indexes."""
        scores = pool([self._parts[index] for index in sample])
        links = {"link": scores.link.f1, "self_link": scores.self_link.f1} if self.linked else {}
        one_to_one = percent(sum(self._overlaps[index] for index in sample), scores.lines)
        return links | {"exact": scores.exact.f1, "vi": scores.vi, "ari": scores.ari, "one_to_one": one_to_one}


def describe(scored: Scored, seed: int = 0) -> Report:
    report: Report = {"logs": len(scored.logs), **scored.figures()}
    report["given"] = sum(len(log.given) for log in scored.logs)
    report["rules"] = {
        name: Scored(scored.logs, [follow_until(log, silence) for log in scored.logs]).figures()
        for name, silence in RULES.items()
    }
    report["intervals"] = bootstrap(len(scored.logs), scored.headline, seed)
    if scored.linked:
        kinds = [counts_by_kind(log, prediction.parents) for log, prediction in scored.pairs]
        report["self_link_kinds"] = {kind: rates(total(each[kind] for each in kinds)) for kind in KINDS}
        given = [Prediction(with_gold_self_links(log, prediction)) for log, prediction in scored.pairs]
        report["gold_self_links"] = Scored(scored.logs, given).figures()
    if bins := reliability(outcomes(scored.logs, scored.predictions)):
        report["calibration"] = {"expected_error": expected_error(bins), "bins": [each._asdict() for each in bins]}
    return report


def compare(ours: Scored, theirs: Scored, seed: int = 0) -> Report:
    """The other system's figures, and ours less theirs. Both are resampled on the same logs."""

    def difference(sample: Sequence[int]) -> dict[str, float]:
        other = theirs.headline(sample)
        return {name: value - other[name] for name, value in ours.headline(sample).items() if name in other}

    report = theirs.figures() | {
        "difference": difference(range(len(ours.logs))),
        "difference_intervals": bootstrap(len(ours.logs), difference, seed),
    }
    if ours.linked and theirs.linked:
        first, second = ([each.parents for each in side.predictions] for side in (ours, theirs))
        test = mcnemar(ours.logs, first, second)
        report["mcnemar"] = test._asdict() | {"p": test.p}
    return report


def effect_of_revealing(plain: Scored, shown: Scored) -> Report:
    """Both runs, on only the lines that carried no `reply_to` in the second."""
    rest = [[line for line in log.labelled if log.messages[line].reply_to is None] for log in shown.logs]
    revealed = sum(len(log.labelled) - len(log.given) for log in shown.logs) - sum(map(len, rest))
    return {"revealed": revealed, "without": _figures_of_lines(plain, rest), "with": _figures_of_lines(shown, rest)}


def effect_of_renaming(plain: Scored, renamed: Sequence[Prediction]) -> Report:
    changed = [
        before.choices[line].parent != after.choices[line].parent
        for (log, before), after in zip(plain.pairs, renamed, strict=True)
        for line in log.labelled
        if line in before.choices and line in after.choices
    ]
    figures = Scored(plain.logs, renamed).figures()
    return {"messages": len(changed), "changed": percent(sum(changed), len(changed)), "renamed": figures}


def _figures_of_lines(scored: Scored, lines: Sequence[Sequence[int]]) -> Report:
    parts, right = [], []
    for (log, prediction), kept in zip(scored.pairs, lines, strict=True):
        parts.append(score_log(log, prediction.parents, kept))
        choices = prediction.choices
        right += [in_right_thread(log, line, choices[line].parent) for line in kept if line in choices]
    return _figures(pool(parts), scored.linked) | {"right_thread": percent(sum(right), len(right))}


def _figures(scores: Scores, linked: bool) -> Report:
    links = {"link": rates(scores.link), "self_link": rates(scores.self_link)} if linked else {}
    return {
        "lines": scores.lines,
        **links,
        "start": rates(scores.start if linked else scores.threads),
        "threads": {"gold": scores.threads.gold, "predicted": scores.threads.predicted},
        "exact": rates(scores.exact),
        "vi": scores.vi,
        "ari": scores.ari,
    }


def rates(counts: Counts) -> Report:
    return {"precision": counts.precision, "recall": counts.recall, "f1": counts.f1} | counts._asdict()
