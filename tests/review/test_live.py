import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from uuid import uuid4

import pytest

from tests.review.chat import TopicNetwork, links, untangled
from tests.review.endpoint import by_topic, fails, hangs, says
from tests.serving import UNBRAID, environment, eventually, serve_toy
from unbraid.client import Client, ServiceError
from unbraid.review import live as review_live
from unbraid.review.endpoint import BudgetError, LlmSettings
from unbraid.review.live import LiveReview
from unbraid.review.reviewer import HindsightReviewer, load_reviewer
from unbraid.schema import Message, UnbraidError


@pytest.fixture(scope="module")
def url():
    with serve_toy(api_key=["writer", "reader,scope=read"]) as address:
        yield address


@pytest.fixture
def client(url):
    with Client(url, api_key="writer") as connected:
        yield connected


@pytest.fixture
def channel():
    return f"#{uuid4().hex}"


@pytest.fixture
def live(client, channel, tmp_path):
    def make(reviewer=None, client=client, **options):
        reviewer = reviewer or HindsightReviewer(TopicNetwork())
        return LiveReview(client, reviewer, tmp_path / "place.sqlite", prefix=channel, **options)

    return make


@contextmanager
def running(review):
    with ThreadPoolExecutor() as pool:
        finished = pool.submit(review.run)
        try:
            yield
        finally:
            review.stop()
        finished.result()


def post(client, channel, numbers, changes=None):
    """One author on three topics, which the toy model takes for one thread."""
    fields = [{"id": n, "author": "ana", "text": f"topic{n % 3}"} | (changes or {}).get(n, {}) for n in numbers]
    client.post_batch(channel, [Message(**each) for each in fields])


def reviewed(client, channel):
    return [int(message.id) for message in client.export(channel) if message.source == "review"]


def test_it_waits_for_later_messages_and_the_feed_hears_each_move(client, channel, live):
    feed = client.feed(channel)
    next(feed)
    with running(live(quiet_after=3600)):
        post(client, channel, range(15))
        moves = (event.message for event in feed if event.type == "moved")
        assert [(message.id, message.parent_id) for message in (next(moves), next(moves))] == [("1", None), ("2", None)]
        assert reviewed(client, channel) == [1, 2]
        post(client, channel, range(15, 27))
        eventually(lambda: reviewed(client, channel) == list(range(1, 15)))


def test_after_silence_it_judges_the_rest_and_moves_nothing_twice(client, channel, live):
    with running(live(quiet_after=0.1)):
        post(client, channel, range(6), {5: {"text": "topic1"}})
        eventually(lambda: reviewed(client, channel) == [1, 2, 3, 4])
        client.edit_message(channel, 3, "topic2")
        client.edit_message(channel, 5, "topic0")
        post(client, channel, [6], {6: {"text": "new"}})
        eventually(lambda: 6 in reviewed(client, channel))
    assert [message.parent_id for message in client.export(channel)] == [None, None, None, "0", "1", "0", None]


def test_it_yields_to_native_links_and_to_a_person_who_gets_there_first(client, channel, live):
    post(client, channel, range(7), {3: {"reply_to": 2}, 4: {"new_thread": True}})
    network = TopicNetwork()
    relink = network.relink
    network.relink = lambda messages: client.set_parent(channel, 5, 0) and relink(messages)
    live(HindsightReviewer(network)).run_once()
    found = [(message.parent_id, message.source) for message in client.export(channel)[3:]]
    assert found == [("2", "reply"), (None, "reply"), ("0", "correction"), ("3", "review")]


def test_a_first_start_leaves_old_history_and_later_starts_miss_nothing(client, channel, live):
    post(client, channel, range(30))
    live(backlog=5).run_once()
    assert reviewed(client, channel) == list(range(25, 30))
    post(client, channel, range(30, 60))
    post(client, f"{channel}/new", range(30))
    live(backlog=5).run_once()
    assert reviewed(client, channel) == list(range(25, 60))
    assert links(client.export(f"{channel}/new")) == untangled(30)


@pytest.mark.parametrize("size", [5, 30, 40])
def test_a_channel_that_was_deleted_and_begun_again_is_reviewed_from_its_start(client, channel, live, size):
    for count in (30, size):
        post(client, channel, range(count))
        live().run_once()
        assert links(client.export(channel)) == untangled(count)
        client.delete_channel(channel)


def test_what_a_failing_endpoint_missed_is_reviewed_once_it_is_back(client, channel, live, endpoint, monkeypatch):
    monkeypatch.setattr(review_live, "_FIRST_RETRY", 0)
    monkeypatch.setattr("unbraid.client.retries.sleep", lambda _: None)
    endpoint.script, said = [fails(500)] * 15, []
    post(client, channel, range(6))
    with running(live(load_reviewer("llm", LlmSettings(url=endpoint.url, model="tiny"), said.append), quiet_after=0)):
        eventually(lambda: links(client.export(channel)) == untangled(6), seconds=60)
    assert "answered 500; trying again" in said[1]


def test_a_spent_budget_or_a_key_that_may_not_write_stops_it(url, client, channel, live, endpoint):
    post(client, channel, range(20))
    with pytest.raises(BudgetError):
        live(load_reviewer("llm", LlmSettings(url=endpoint.url, model="tiny", budget=10))).run()
    with Client(url, api_key="reader") as reader, pytest.raises(ServiceError, match="read_only_key"):
        live(client=reader).run()


def test_two_cannot_share_one_place(client, channel, live):
    post(client, channel, range(20))
    with running(live()):
        eventually(lambda: reviewed(client, channel))
        with pytest.raises(UnbraidError, match="another `unbraid review`"):
            live().run_once()


def test_the_command_resumes_after_a_kill(url, client, channel, endpoint):
    post(client, channel, range(200))
    endpoint.script = [says(by_topic), hangs]
    command = [*UNBRAID, "review", "--with", "llm", "--url", url, "--prefix", channel]
    command += ["--llm-url", endpoint.url, "--llm-model", "tiny"]
    options = {"env": environment(UNBRAID_API_KEY="writer"), "stderr": subprocess.PIPE, "text": True, "cwd": "/"}
    with subprocess.Popen(command, **options) as process:
        try:
            eventually(lambda: len(endpoint.requests) == 2 or process.poll() is not None)
        finally:
            process.kill()
    assert reviewed(client, channel) == list(range(1, 58))
    finished = subprocess.run([*command, "--once"], **options, check=True)
    assert finished.stderr.startswith(f"Sending chat text to {endpoint.url}")
    assert (links(client.export(channel)), len(endpoint.requests)) == (untangled(200), 5)
