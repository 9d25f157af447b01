"""`split` on several cores."""

import os
import sys

import psutil
import pytest

import unbraid
from unbraid.models import Engine
from unbraid.offline import deciding

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks")


@pytest.fixture
def rows(logs, modern):
    """Two channels that follow one another, and two that take turns."""
    first, second, third, fourth = (
        [{"channel": f"room{at}", **each.model_dump(exclude_none=True)} for each in messages[:120]]
        for at, messages in enumerate([*logs[:2], *modern])
    )
    return first + second[:50] + [row for pair in zip(third, fourth, strict=True) for row in pair]


@pytest.fixture
def forks(monkeypatch):
    started, fork = [], os.fork
    monkeypatch.setattr(os, "fork", lambda: started.append(fork()) or started[-1])
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: {0, 1, 2})
    monkeypatch.setattr(deciding, "_MOST", 32)
    return started


def test_processes_give_what_one_gives_in_the_same_order(rows, forks, monkeypatch):
    alone = unbraid.split(rows)
    monkeypatch.setattr(deciding, "_WORTH_A_PROCESS", 100)
    assert unbraid.split(rows) == alone
    assert len(forks) == 3
    assert not any(map(psutil.pid_exists, forks))


@pytest.mark.parametrize(("fault", "reason"), [(lambda: 1 / 0, "ZeroDivisionError"), (lambda: os._exit(9), "killed")])
def test_a_process_that_ends_early_is_an_error_and_not_a_short_result(rows, forks, monkeypatch, fault, reason):
    unbraid.split(rows[:1])
    monkeypatch.setattr(deciding, "_WORTH_A_PROCESS", 100)
    monkeypatch.setattr(Engine, "decide", lambda *_: fault())
    with pytest.raises(unbraid.UnbraidError, match=reason):
        unbraid.split(rows)
    assert not any(map(psutil.pid_exists, forks))
