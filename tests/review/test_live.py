import re
import sqlite3
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from uuid import uuid4

import pytest

from tests import redis_servers
from tests.review.chat import TopicReviewer, links, untangled
from tests.review.endpoint import by_topic, fails, hangs, says, texts
from tests.serving import UNBRAID, environment, eventually, serve_process, serve_toy, toy_worker
from unbraid.client import Client, ServiceError
from unbraid.formats import read
from unbraid.review import live as review_live
from unbraid.review.live import LiveReview
from unbraid.review.reviewer import BudgetError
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
        reviewer = reviewer or TopicReviewer()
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
    live(TopicReviewer(meanwhile=lambda: client.set_parent(channel, 5, 0)), once=True).run()
    found = [(message.parent_id, message.source) for message in client.export(channel)[3:]]
    assert found == [("2", "reply"), (None, "reply"), ("0", "correction"), ("3", "review")]


def test_a_first_start_leaves_old_history_and_later_starts_miss_nothing(client, channel, live):
    post(client, channel, range(30))
    live(backlog=5, once=True).run()
    assert reviewed(client, channel) == list(range(25, 30))
    post(client, channel, range(30, 60))
    post(client, f"{channel}/new", range(30))
    live(backlog=5, once=True).run()
    assert reviewed(client, channel) == list(range(25, 60))
    assert links(client.export(f"{channel}/new")) == untangled(30)


@pytest.mark.parametrize("size", [5, 30, 40])
def test_a_channel_that_was_deleted_and_begun_again_is_reviewed_from_its_start(client, channel, live, size):
    for count in (30, size):
        post(client, channel, range(count))
        live(once=True).run()
        assert links(client.export(channel)) == untangled(count)
        client.delete_channel(channel)


def questions(client, channel):
    return [
        (each.id, each.outcome, each.answer_ids, each.judged_by) for each in client.iter_questions(channel, open=False)
    ]


def metric(path, name):
    found = path.exists() and re.search(rf"^unbraid_review_{name} (.*)", path.read_text(), re.M)
    return float(found[1]) if found else 0


@pytest.fixture(autouse=True)
def hurried(monkeypatch):
    monkeypatch.setattr(review_live, "_FIRST_RETRY", 0.01)
    monkeypatch.setattr(review_live, "_REPORT_SECONDS", 0)


def test_a_conversation_is_settled_when_quiet_and_again_when_it_revives(client, channel, live, llm, tmp_path):
    post(client, channel, range(12), {0: {"text": "wifi help with the driver"}, 1: {"text": "lunch?"}})
    with running(live(llm(window=20), quiet_after=0.05)):
        eventually(lambda: all(message.marks for message in client.export(channel)))
        assert questions(client, channel) == [("0", "ignored", [], "review")]
        post(client, channel, [12], {12: {"text": "wifi use the backport", "author": "bo", "reply_to": 0}})
        eventually(lambda: questions(client, channel) == [("0", "answered", ["12"], "review")])
    assert reviewed(client, channel) == list(range(12))
    assert client.questions(channel, open=False).messages[0].title == "with the driver"
    with closing(sqlite3.connect(tmp_path / "cache/unbraid/llm.sqlite")) as cache:
        assert not cache.execute("SELECT * FROM masked").fetchall()


def test_a_mark_by_a_person_wins_and_no_title_outlives_its_text(client, channel, live, llm, endpoint):
    def answer(prompt):
        client.mark_question(channel, 0, outcome=None)
        client.delete_message(channel, 2)
        return by_topic(prompt).partition("REQUESTS")[0] + "1 ignored\n2+3 ignored | secret printer jams"

    post(client, channel, range(3), {1: {"text": "printer jams"}, 2: {"text": "secret"}})
    endpoint.usually = says(answer)
    live(llm(), once=True).run()
    assert [(each.id, each.judged_by) for each in client.iter_questions(channel)] == [("1", "review")]
    assert "secret" not in str(client.export(channel))


@pytest.mark.parametrize("fault", [fails(500), fails(400), fails(429, "insufficient_quota"), says("No.")])
def test_it_keeps_what_it_owes_across_a_restart(client, channel, live, llm, endpoint, tmp_path, fault):
    endpoint.usually, metrics = fault, tmp_path / "review.prom"
    post(client, channel, range(6))
    with running(live(llm(), quiet_after=0, metrics=metrics)):
        eventually(lambda: metric(metrics, "failures_total") >= 2 and metric(metrics, "lag_seconds"))
    endpoint.script, endpoint.usually = [fault] * 3, says(by_topic)
    with running(live(llm(), quiet_after=0, metrics=metrics)):
        eventually(lambda: metric(metrics, "messages_total") == 6 and not metric(metrics, "lag_seconds"))
    assert links(client.export(channel)) == untangled(6)


@pytest.mark.parametrize("window", [20, 100], ids=["whole", "a part"])
def test_a_window_that_is_refused_holds_up_no_other(client, channel, live, llm, endpoint, window):
    def behave(handler, prompt):
        lines = texts(prompt).values()
        (fails(413) if len(lines) > 22 else fails(400) if "rude" in lines else says(by_topic))(handler, prompt)

    endpoint.usually = behave
    post(client, channel, range(26), {0: {"text": "rude", "new_thread": True}, 1: {"new_thread": True}})
    with running(live(llm(window=window), quiet_after=0)):
        eventually(lambda: 25 in reviewed(client, channel))
        assert 2 not in reviewed(client, channel)
        client.delete_message(channel, 0)
        eventually(lambda: reviewed(client, channel) == list(range(2, 26)))


def test_a_daily_budget_pauses_it_even_across_a_restart(client, channel, live, llm, endpoint, tmp_path, monkeypatch):
    post(client, channel, range(20))
    metrics = tmp_path / "review.prom"
    for tokens in (900, 0):
        with running(live(llm(window=20, daily_budget=1500), quiet_after=0, metrics=metrics)):
            eventually(lambda: metric(metrics, "paused") and metric(metrics, "lag_seconds"))
            assert (len(endpoint.requests), metric(metrics, "tokens_total")) == (1, tokens)
            if not tokens:
                for module in ("live", "llm.budget"):
                    monkeypatch.setattr(f"unbraid.review.{module}.today", lambda: "tomorrow")
                eventually(lambda: links(client.export(channel)) == untangled(20))
        metrics.unlink()


def test_a_spent_budget_or_a_key_that_may_not_write_stops_it(url, client, channel, live, llm):
    post(client, channel, range(20))
    with pytest.raises(BudgetError):
        live(llm(budget=10), quiet_after=0).run()
    with Client(url, api_key="reader") as reader, pytest.raises(ServiceError, match="read_only_key"):
        live(client=reader).run()


def test_two_cannot_share_one_place(client, channel, live):
    post(client, channel, range(20))
    with running(live()):
        eventually(lambda: reviewed(client, channel))
        with pytest.raises(UnbraidError, match="another `unbraid review`"):
            live(once=True).run()


def test_the_command_resumes_after_a_kill(url, client, channel, live, llm, endpoint, tmp_path):
    post(client, channel, range(30))
    endpoint.script = [says(by_topic), hangs]
    command = [*UNBRAID, "review", "--with", "llm", "--url", url, "--prefix", channel]
    command += [
        "--llm-url",
        endpoint.url,
        "--llm-model",
        "tiny",
        "--llm-unchecked",
        "--state",
        tmp_path / "place.sqlite",
    ]
    variables = environment(UNBRAID_API_KEY="writer", UNBRAID_LLM_WINDOW="20")
    options = {"env": variables, "stderr": subprocess.PIPE, "text": True, "cwd": "/"}
    with subprocess.Popen([*command, "--quiet-after", "1s"], **options) as process:
        try:
            eventually(lambda: len(endpoint.requests) == 2 or process.poll() is not None)
        finally:
            process.kill()
        assert process.stderr.read().startswith(f"Sending chat text to {endpoint.url}")
    assert reviewed(client, channel) == list(range(16))
    live(llm(window=20), once=True).run()
    assert (links(client.export(channel)), len(endpoint.requests)) == (untangled(30), 3)


def test_serve_starts_a_reviewer_whose_work_is_in_its_metrics_and_its_export(endpoint, tmp_path):
    flags = ["--review", "llm", "--llm-url", endpoint.url, "--llm-model", "tiny", "--quiet-after", "1s"]
    with (
        redis_servers.single(tmp_path) as redis,
        toy_worker(redis.url),
        serve_process("--workers", 0, "--redis-url", redis.url, "--api-key", "all", *flags) as server,
        Client(server.url, api_key="all") as client,
    ):
        post(client, "help", range(5), {1: {"text": "wifi help please"}, 4: {"text": "wifi use a cable"}})
        eventually(lambda: "unbraid_review_messages_total 5" in client.metrics())
        assert ("unbraid_review_tokens_total 1800" in client.metrics(), "1 API key\n" in server.banner) == (True, True)
        (tmp_path / "export.jsonl").write_text("\n".join(each.model_dump_json() for each in client.export("help")))
    records = list(read(tmp_path / "export.jsonl"))
    assert [record.message.reply_to for record in records if record.reviewed] == [None, None, None, "0", "1"]
    assert [record.message.marks[0].answer_ids for record in records] == [None, ["4"], None, None, None]
