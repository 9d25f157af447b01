"""The service's index: the same answers as from a file, whatever has been done to the store."""

import asyncio
import random

import numpy as np
import pytest

from tests import redis_servers
from tests.store.chat import CHANNEL, conversation, eventually, line, open_chat
from tests.store.doubles import ToyJudge, ToyModel
from tests.threads.chatting import ids
from unbraid.service.store import indexing, retrieval
from unbraid.service.store.errors import UnavailableError
from unbraid.service.supervisor.folder import claim_index
from unbraid.threads.insights import Insights
from unbraid.threads.local import LocalChannel
from unbraid.threads.retrieval import index, similarity

PRINTER = "How do I connect the office printer to my laptop?"


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with redis_servers.single(tmp_path_factory.mktemp("index")) as deployment:
        yield deployment


@pytest.fixture
def url(server):
    server.flush()
    return server.url


@pytest.fixture
def file(tmp_path):
    return tmp_path / "1.sqlite"


@pytest.fixture
async def chat(url, file):
    async with open_chat(url, index_file=file) as chat:
        yield chat


async def found(chat, query):
    return ids((await chat.store.retrieval.search(query, limit=1000)).messages)


async def similar(chat, text):
    return ids((await chat.store.retrieval.similar(text)).threads)


def on_disk(file, word):
    return any(word.encode() in path.read_bytes() for path in file.parent.iterdir())


async def test_after_any_changes_the_service_says_what_a_file_of_its_messages_says(chat, monkeypatch):
    monkeypatch.setattr(indexing, "_EVENTS_A_STEP", 7)
    monkeypatch.setattr(indexing, "_MESSAGES_A_STEP", 11)
    chance, messages, live = random.Random(1), conversation(120), chat.store.retrieval

    async def answers(source):
        nearest = await source.similar("mounting a disk", min_score=0, limit=100)
        return await source.search("disk"), nearest, await source.faq()

    for end in range(30, 121, 30):
        await chat.post(*messages[end - 30 : end])
        await answers(live)
        edited, deleted, moved = map(str, chance.sample(range(end - 29, end), 3))
        await chat.store.edit(CHANNEL, edited, "why is the disk full?")
        await chat.store.delete_message(CHANNEL, deleted)
        await chat.store.correct(CHANNEL, moved, chance.choice([None, "0"]))
        expected = await answers(Insights(LocalChannel.of(await chat.messages(), ToyJudge())))
        assert await answers(live) == expected
    assert expected[0].messages and expected[1].threads and expected[2].entries


@pytest.mark.parametrize("how", ["edit", "delete", "author", "many", "channel", "expiry"])
async def test_erased_text_leaves_every_file_though_nobody_asks(chat, file, monkeypatch, how):
    monkeypatch.setattr(retrieval, "PAUSE_SECONDS", 0.01)
    monkeypatch.setattr(retrieval, "_BUSY_PAUSE_SECONDS", 0.01)
    monkeypatch.setattr(index, "_FEW_ERASURES", 0 if how == "many" else 64)
    await chat.say("cy", "zebra crossing?", channel="other")
    await chat.post(line("ana", PRINTER, "q"), line("bo", "try qxsecretword", "a", reply_to="q"))
    assert (await found(chat, "qxsecretword"), await similar(chat, PRINTER)) == (["a"], ["q"])
    assert on_disk(file, "xsecretword")
    if how == "expiry":
        chat.stop_workers()
        chat.start_worker(retain_days=1e-9)
    elif how == "edit":
        await chat.store.edit(CHANNEL, "a", "try the cable")
    elif how == "delete":
        await chat.store.delete_message(CHANNEL, "a")
    elif how == "channel":
        await chat.store.delete_channel(CHANNEL)
    else:
        await chat.store.erase_author(CHANNEL, "bo")
    keeping = asyncio.create_task(chat.store.retrieval.keep_up())
    await eventually(lambda: asyncio.to_thread(lambda: not on_disk(file, "xsecretword")))
    keeping.cancel()
    assert await found(chat, "qxsecretword") == []
    assert len(await found(chat, "zebra")) == 1 or how == "expiry"


async def test_a_clean_stop_leaves_no_erased_text_and_a_restart_does_not_index_again(url, file, monkeypatch):
    async with open_chat(url, index_file=file) as chat:
        await chat.post(line("ana", PRINTER, "q"), line("bo", "qxsecretword", "s"))
        assert (await found(chat, "qxsecretword"), await similar(chat, PRINTER)) == (["s"], ["q"])
        await chat.store.delete_message(CHANNEL, "s")
        await chat.store.retrieval.finish()
    assert not on_disk(file, "xsecretword")
    monkeypatch.delattr(index.SearchIndex, "update")
    async with open_chat(url, index_file=file) as chat:
        assert (await found(chat, "printer"), await similar(chat, PRINTER)) == (["q"], ["q"])


async def test_processes_share_a_file_and_one_that_is_damaged_is_built_anew(url, file):
    file.write_bytes(b"not a database" * 1000)
    async with open_chat(url, index_file=file) as one, open_chat(url, index_file=file, worker=False) as other:
        await one.post(*(line("ana", f"needle {number}?", str(number)) for number in range(600)))
        first, second = await asyncio.gather(found(one, "needle"), found(other, "needle"))
        assert first == second == [str(number) for number in reversed(range(600))]
        await one.say("bo", PRINTER, "q")
        assert await similar(one, PRINTER) == await similar(other, PRINTER) == ["q"]
    with file.open("r+b") as damaged:
        damaged.seek(4096)
        damaged.write(b"\xff" * 40_000)
    async with open_chat(url, index_file=file) as chat:
        with pytest.raises(UnavailableError, match="index"):
            await found(chat, "needle")
        assert await found(chat, "needle") == first


async def test_a_channel_made_anew_keeps_nothing_of_the_old(chat):
    await chat.say("ana", PRINTER, "old")
    assert (await found(chat, "printer"), await similar(chat, PRINTER)) == (["old"], ["old"])
    await chat.store.delete_channel(CHANNEL)
    await chat.say("bo", "lunch?", "new")
    assert (await found(chat, "printer"), await similar(chat, PRINTER), await found(chat, "lunch")) == ([], [], ["new"])


async def test_messages_that_wait_for_the_worker_are_waited_for(chat):
    await chat.say("ana", "needle", "0")
    await chat.post(*(line("ana", "needle") for _ in range(500)), wait=0)
    assert len(await found(chat, "needle")) == 501


async def test_the_questions_of_another_model_replace_the_old(chat):
    await chat.post(line("ana", PRINTER, "q"), line("bo", "my wifi is down!", "w"))
    assert (await similar(chat, PRINTER), await similar(chat, "wifi is down")) == (["q"], [])
    chat.stop_workers()
    chat.start_worker(judge=ToyJudge("other", "!"))
    assert await eventually(lambda: similar(chat, "wifi is down")) == ["w"]
    assert await similar(chat, PRINTER) == []


async def test_a_workers_encoder_is_used_and_without_it_the_shipped_vectors_are(url, monkeypatch):
    class Encoding(ToyModel):
        encoder_name = "toy"

        def embed(self, texts):
            return np.array([[0.5] * 4 if "printer" in text or "xyzzy" in text else [0.5, -0.5] * 2 for text in texts])

    monkeypatch.setitem(similarity.models(), "toy", similarity.SimilarityModel({"encoded_meaning": 9}, -6, [0] * 4))
    async with open_chat(url, worker=False) as chat:
        chat.start_worker(Encoding())
        await chat.post(line("ana", PRINTER, "q"), line("bo", "where is lunch?"))
        assert await eventually(lambda: similar(chat, "xyzzy")) == ["q"]
        chat.stop_workers()
        assert (await similar(chat, "xyzzy"), await similar(chat, PRINTER)) == ([], ["q"])


def test_servers_that_share_a_folder_get_a_file_each_and_one_that_none_has_is_removed(tmp_path):
    with claim_index(tmp_path) as first, claim_index(tmp_path) as second:
        first.touch(), second.touch()
    with claim_index(tmp_path) as again:
        assert (again, first.exists(), second.exists()) == (first, True, False)
    with claim_index(first) as elsewhere:
        assert elsewhere.parent.is_dir() and tmp_path not in elsewhere.parents
