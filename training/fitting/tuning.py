"""Chooses a model's decoding settings on dev, by running it as it is served."""

from collections.abc import Callable, Sequence
from statistics import fmean

import numpy as np
from scipy.optimize import minimize

from ...models.config import Config
from ...models.engine import Engine
from ...models.step.choose import log_odds
from ..data.logs import Log
from ..evaluation.calibration import Outcome, outcomes
from ..evaluation.metrics import Scores, score
from ..evaluation.predict import Prediction, predict
from ..progress import Progress

Objective = Callable[[dict[str, Scores]], float]
"""Takes the scores of each corpus."""


def breadth(scores: dict[str, Scores]) -> float:
    """Every metric of every corpus. A corpus weighs by the root of its size: the small ones are noisy, but count."""
    means = [fmean([s.vi, s.ari, s.exact.f1, *([s.link.f1] * 2 if s.link.gold else [])]) for s in scores.values()]
    return fmean(means, [s.lines**0.5 for s in scores.values()])


_SEARCHES: dict[str, tuple[Sequence[float], Objective]] = {
    "self_factor": ((1.0, 0.7, 1.4, 0.5), breadth),
    # Pappadopulo et al. 3.3: θ for the F1 of self-links, then δ for that of whole threads.
    "theta": ((0.0, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9), lambda scores: fmean(s.self_link.f1 for s in scores.values())),
    "delta": ((0.0, 0.2, 0.4, 0.6, 0.8), lambda scores: fmean(s.exact.f1 for s in scores.values())),
}


def by_corpus(logs: Sequence[Log], predictions: Sequence[Prediction]) -> dict[str, Scores]:
    scores = {}
    for corpus in dict.fromkeys(log.corpus for log in logs):
        chosen = [index for index, log in enumerate(logs) if log.corpus == corpus]
        scores[corpus] = score([logs[index] for index in chosen], [predictions[index].parents for index in chosen])
    return scores


def with_decoding(config: Config, **changes: object) -> Config:
    return config.model_copy(update={"decoding": config.decoding.model_copy(update=changes)})


def fit_calibration(judged: Sequence[Outcome]) -> tuple[float, float]:
    """Platt scaling, drawn gently towards no change so that a few messages cannot send it far."""
    odds = np.array([log_odds(outcome.confidence) for outcome in judged])
    signs = np.array([1.0 if outcome.right else -1.0 for outcome in judged])

    def loss(line: Sequence[float]) -> float:
        return float(np.logaddexp(0, -signs * (line[0] * odds + line[1])).sum() + (line[0] - 1) ** 2 + line[1] ** 2)

    slope, intercept = minimize(loss, [1.0, 0.0]).x
    return round(float(slope), 3), round(float(intercept), 3)


def tune(
    config: Config, settings: Sequence[str], engine: Callable[[Config], Engine], dev: Sequence[Log], progress: Progress
) -> Config:
    for name in settings:
        if name == "calibration":
            raw = predict(engine(with_decoding(config, calibration=(1.0, 0.0))), dev)
            config = with_decoding(config, calibration=fit_calibration(outcomes(dev, raw)))
        else:
            values, objective = _SEARCHES[name]
            tried = [with_decoding(config, **{name: value}) for value in values]
            scores = [objective(by_corpus(dev, predict(engine(each), dev))) for each in progress.track(tried, name)]
            config = tried[scores.index(max(scores))]
        progress.say(f"dev chose {name} = {getattr(config.decoding, name)}")
    return config
