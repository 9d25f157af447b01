"""Floors for the shipped models on dev, a little under their figures, so that a change in a feature is noticed."""

import pytest

from unbraid.models import Engine
from unbraid.training.data.corpora import CORPORA, load
from unbraid.training.data.logs import excerpt
from unbraid.training.evaluation.calibration import expected_error, outcomes, reliability
from unbraid.training.evaluation.metrics import swallowed
from unbraid.training.evaluation.predict import predict
from unbraid.training.evaluation.report import Scored, effect_of_renaming
from unbraid.training.evaluation.variants import rename
from unbraid.training.fitting.tuning import by_corpus


@pytest.fixture(scope="module")
def dev(shared):
    return load(shared / "corpora", "dev", CORPORA)


@pytest.fixture(scope="module")
def predictions(engine, dev):
    return predict(engine, dev)


def test_default_is_accurate_on_busy_and_slow_channels(dev, predictions):
    scores = by_corpus(dev, predictions)
    assert scores["ubuntu"].link.f1 > 75
    assert scores["channel-two"].link.f1 > 78
    assert scores["gitter"].vi > 94


def test_default_does_not_merge_the_conversations_of_modern_rooms(dev, predictions):
    modern = by_corpus(dev, predictions)["modern"]
    assert modern.link.f1 > 83
    assert modern.start.f1 > 85.5
    assert modern.ari > 76
    assert modern.exact.f1 > 55


def test_default_starts_threads_on_discord_and_few_snowball(dev, predictions):
    discord = by_corpus(dev, predictions)["discord"]
    assert discord.link.f1 > 84 and discord.start.f1 > 86
    pairs = [pair for pair in zip(dev, predictions, strict=True) if pair[0].corpus in ("modern", "discord")]
    long = [each for log, prediction in pairs for each in swallowed(log, prediction.parents)]
    assert sum(long) < 0.8 * len(long)


@pytest.mark.parametrize("corpus", CORPORA)
def test_confidence_means_what_it_says(dev, predictions, corpus):
    own = [(log, prediction) for log, prediction in zip(dev, predictions, strict=True) if log.corpus == corpus]
    assert expected_error(reliability(outcomes(*zip(*own, strict=True)))) < 0.05


def test_other_nicks_change_few_parents(engine, dev, predictions):
    effect = effect_of_renaming(Scored(dev[:4], predictions[:4]), predict(engine, rename(dev[:4], 0)))
    assert effect["changed"] < 8


def test_accurate_is_accurate_on_modern_rooms(dev):
    """On 900 lines, as its encoder is slow on a CPU. Without the encoder, it is some seven points lower."""
    pytest.importorskip("transformers", reason="needs the accurate extra")
    logs = [excerpt(log, range(300)) for log in dev if log.corpus == "modern"][::5]
    assert by_corpus(logs, predict(Engine.load("accurate", "cpu"), logs))["modern"].link.f1 > 84
