"""A Redis that each earlier release filled: `record.py` says with what."""

import gzip
import json
import shutil
from pathlib import Path

import pytest

from tests import redis_servers
from tests.store.chat import calm_run, check_threads, conversation, eventually, line, links, open_chat, replay, take
from unbraid.schema import StoredMessage, Thread
from unbraid.service.store.errors import ConflictError, UnavailableError
from unbraid.service.store.importing import ImportStore

HERE = Path(__file__).parent


@pytest.fixture(params=["f4d2a09", "90eff74"])
def release(request):
    return HERE / request.param


@pytest.fixture
def served(release):
    return json.loads(gzip.decompress((release / "served.json.gz").read_bytes()))


@pytest.fixture
def deployment(tmp_path, release):
    shutil.copy(release / "store.rdb", tmp_path / "dump.rdb")
    with redis_servers.single(tmp_path, "appendonly no", f'dir "{tmp_path}"') as deployment:
        yield deployment


@pytest.fixture
async def chat(deployment):
    async with open_chat(deployment.url, worker=False) as chat:
        yield chat


def with_new_fields(message):
    return {"new_thread": False} | ({"addressees": []} if message["status"] == "assigned" else {}) | message


def check_thread(now, then):
    assert now.keys() == Thread.model_fields.keys()
    assert {name: now[name] for name in then} == then | {"updated_at": then["updated_at"].replace("+00:00", "Z")}


async def test_with_no_worker_it_serves_what_it_served_in_todays_shape(chat, served):
    for channel, was in served.items():
        messages = await chat.pages(chat.store.messages, "messages", channel)
        assert messages == [with_new_fields(message) for message in was["messages"]]
        for now, then in zip(await chat.threads(channel), was["threads"], strict=True):
            check_thread(now, then)
        async with chat.store.feed(channel, after="0") as frames:
            replayed = await take(frames, len(was["frames"]))
        for now, then in zip(replayed, was["frames"], strict=True):
            assert (now["type"], now["cursor"]) == (then["type"], then["cursor"])
            if "message" in then:
                assert now["message"] == with_new_fields(then["message"])
                assert now["message"].keys() == StoredMessage.model_fields.keys() - {"marks"}
                check_thread(now["thread"], then["thread"])


@pytest.mark.parametrize("release", [HERE / "90eff74"], ids=["90eff74"])
async def test_origins_marks_reviews_and_tombstones_outlast_further_changes(chat, deployment):
    channel = "team/imported"
    (origin,) = (await ImportStore(chat.store.database).channels("team/")).values()
    assert (origin.origin, origin.prefix) == ("discord:22", "team/")
    chat.start_worker()
    for root in ("ask", "forum", "long0"):
        assert (await chat.say("gus", "one more thing", channel=channel, reply_to=root)).thread_id == root
    assert await chat.store.erase_author(channel, "U2") == 1
    messages = {each.id: each for each in await check_threads(chat, deployment, channel)}
    assert [messages[name].source for name in ("aside", "fixed")] == ["review", "correction"]
    assert sum(each.deleted for each in messages.values()) == 107
    assert (await chat.thread("ask", channel))["resolved"]
    assert (await chat.thread("forum", channel))["title"] == "Chosen"


async def test_its_questions_are_found_without_a_flood_of_events_and_never_listed_in_part(chat, deployment, served):
    with pytest.raises(UnavailableError):
        await chat.store.questions.of("#help", wait=0)
    chat.start_worker()
    outcomes = {each.id: each.outcome for each in await chat.questions()}
    assert (outcomes["q"], outcomes["open"]) == ("replied", "ignored")
    redis = deployment.servers[0].client
    assert b"question" not in {fields[b"type"] for _, fields in redis.xrange(*redis.keys("*:feed:#help"))}
    for channel in served.keys() - {"waiting"}:
        await check_threads(chat, deployment, channel, served[channel]["threads"])
    lunch = await chat.thread("lunch")
    assert (lunch["title"], lunch["resolved"]) == ("Chosen", True)


async def test_a_retry_of_an_old_post_is_recognised(chat):
    retries = [line("ana", "thnaks", "thanks"), line("bo", "pizza in the kitchen", "lunch"), line("flo", "x", "secret")]
    assert [(each.created, each.pending) for each in await chat.store.post("#help", retries)] == [(False, False)] * 3
    with pytest.raises(ConflictError):
        await chat.say("bo", "another text", "lunch")


async def test_a_worker_finishes_what_waited_and_goes_on_from_the_stored_state(chat, deployment):
    chat.start_worker()
    await chat.post(*conversation(80)[60:], channel="toy")
    assert links(await chat.messages("toy")) == calm_run(conversation(80))
    health = await chat.health_where(lambda health: not health.backlog and health.workers[0].messages == 43)
    waited = [(each.text, each.parent_id, each.deleted) for each in await check_threads(chat, deployment, "waiting")]
    assert waited == [("edited", None, False), ("two", "1", False), ("", None, True)]
    assert health.workers[0].rebuilds == 0


async def test_its_threads_take_messages_and_changes_of_every_kind(chat, deployment):
    chat.start_worker()
    await chat.threads()
    assert (await chat.say("ana", "ed: good to know")).parent_id == "stray"
    assert (await chat.say("hal", "try a cache", in_thread="builds")).thread_id == "open"
    await chat.store.edit("#help", "cheese", "olives are left")
    await chat.store.correct("#help", "stray", None)
    assert await chat.store.erase_author("#help", "U1") == 2
    assert await replay(chat) == await check_threads(chat, deployment)
    lunch = await chat.thread("lunch")
    assert (lunch["title"], lunch["resolved"]) == ("Chosen", True)


async def test_retention_empties_it(chat, deployment, served):
    chat.start_worker(retain_days=1e-9)

    async def is_empty():
        return not any(each["size"] for each in json.loads(await chat.store.channels())["channels"])

    await eventually(is_empty)
    assert [await chat.questions(name) for name in served] == [[]] * len(served)
    tables = {key.split(b":")[2] for name in served for key in deployment.servers[0].client.keys(f"*:{name}")}
    assert tables <= {b"meta", b"inbox", b"feed", b"changes"}
