import os

import pytest

from tests.review.endpoint import Endpoint
from unbraid.review.catalog import load_reviewer
from unbraid.review.files import review_messages


@pytest.fixture(autouse=True)
def own_home(monkeypatch, tmp_path):
    for name in [name for name in os.environ if name.startswith("UNBRAID_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))


@pytest.fixture
def endpoint():
    with Endpoint() as server:
        yield server


@pytest.fixture
def pauses(monkeypatch):
    slept = []
    monkeypatch.setattr("unbraid.client.retries.sleep", slept.append)
    return slept


@pytest.fixture
def llm(endpoint, pauses):
    """Makes a reviewer on the stand-in, with windows of 100 lines. Its `said` has what it told the user."""

    def make(**settings):
        said, usual = [], {"url": endpoint.url, "model": "tiny", "window": 100, "parallel": 1, "unchecked": True}
        reviewer = load_reviewer("llm", said.append, **usual | settings)
        reviewer.said = said
        return reviewer

    return make


@pytest.fixture
def run(llm):
    def review(messages, period=None, **settings):
        reviewer = llm(**settings)
        reviewed = list(review_messages(messages, reviewer, period=period))
        return reviewed, "\n".join([*reviewer.said, str(reviewer.failure or "")])

    return review
