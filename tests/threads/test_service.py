"""The same answers from a store as from a file, whatever has been done to it."""

import asyncio
import random
from uuid import uuid4

import pytest

from tests import redis_servers
from tests.api.calling import connect_http, post_all, refusal
from tests.serving import serve_toy
from tests.store.chat import CHANNEL, conversation, eventually, line, open_chat
from tests.threads.chatting import ids
from unbraid.service.store import MEMORY_URL, NotFoundError
from unbraid.service.store import insights as stored
from unbraid.threads.insights import Insights

PRINTER = "How do I connect the office printer to my laptop?"


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with redis_servers.single(tmp_path_factory.mktemp("insights")) as deployment:
        yield deployment


@pytest.fixture
def url(server):
    server.flush()
    return server.url


@pytest.fixture
async def chat(url):
    async with open_chat(url) as chat:
        yield chat


async def found(chat, query):
    return ids((await chat.store.insights.of(CHANNEL).search(query, limit=1000)).messages)


async def similar(chat, text):
    return ids((await chat.store.insights.of(CHANNEL).similar(text)).threads)


async def test_what_is_erased_or_edited_away_is_never_found(chat):
    await chat.post(line("ana", PRINTER, "q"), line("bo", "use the printer cable", "a", reply_to="q"))
    assert (await found(chat, "printer"), await similar(chat, PRINTER)) == (["a", "q"], ["q"])
    await chat.store.edit(CHANNEL, "q", "Where is lunch today?")
    assert (await found(chat, "printer"), await found(chat, "lunch"), await similar(chat, PRINTER)) == (
        ["a"],
        ["q"],
        [],
    )
    await chat.store.erase_author(CHANNEL, "bo")
    assert await found(chat, "printer") == []


async def test_a_channel_made_anew_keeps_nothing_of_the_old(chat):
    await chat.say("ana", PRINTER, "old")
    assert await found(chat, "printer") == ["old"]
    await chat.store.delete_channel(CHANNEL)
    with pytest.raises(NotFoundError):
        await found(chat, "printer")
    await chat.say("bo", "lunch?", "new")
    assert (await found(chat, "printer"), await found(chat, "lunch")) == ([], ["new"])


async def test_what_has_expired_is_never_found(url):
    async with open_chat(url, worker=False) as chat:
        chat.start_worker()
        await chat.say("ana", PRINTER, "old")
        assert await similar(chat, PRINTER) == ["old"]
        chat.stop_workers()
        chat.start_worker(retain_days=1e-9)

        async def expired():
            return not await chat.messages()

        await eventually(expired)
        assert (await found(chat, "printer"), await similar(chat, PRINTER)) == ([], [])
        assert not chat.store.insights.of(CHANNEL).index.entries


async def test_after_any_changes_the_service_says_what_a_file_of_its_messages_says(chat, monkeypatch):
    monkeypatch.setattr(stored, "_STEP", 7)
    chance, messages, live = random.Random(1), conversation(120), chat.store.insights.of(CHANNEL)
    for end in range(30, 121, 30):
        await chat.post(*messages[end - 30 : end])
        await live.search()
        edited, deleted, moved = map(str, chance.sample(range(end - 29, end), 3))
        await chat.store.edit(CHANNEL, edited, "why is the disk full?")
        await chat.store.delete_message(CHANNEL, deleted)
        await chat.store.correct(CHANNEL, moved, chance.choice([None, "0"]))
        file = Insights.of(await chat.messages())
        assert await live.search("disk") == await file.search("disk")


async def test_a_channel_too_large_for_memory_is_still_searched_whole(url):
    async with open_chat(url, search_memory_mb=1) as chat:
        await chat.post(*(line("ana", f"needle {'hay ' * 5000}", str(number)) for number in range(80)))
        assert await found(chat, "needle") == [str(number) for number in reversed(range(80))]
        index = chat.store.insights.of(CHANNEL).index
        assert index.too_old and index.size <= 1 << 20


async def test_a_large_channel_is_indexed_before_anyone_asks_and_erased_text_leaves(chat, monkeypatch):
    monkeypatch.setattr(stored, "LARGE", 2)
    monkeypatch.setattr(stored, "_PAUSE_SECONDS", 0.01)
    await chat.post(line("ana", "secret", "1"), line("bo", "plain", "2"))
    keeping = asyncio.create_task(chat.store.insights.keep_up())

    async def holds(*texts):
        kept = chat.store.insights._kept.get(CHANNEL)
        return kept and tuple(entry.text for entry in kept.index.entries.values()) == texts

    await eventually(lambda: holds("secret", "plain"))
    await chat.store.delete_message(CHANNEL, "1")
    await eventually(lambda: holds("plain"))
    keeping.cancel()


def test_the_routes():
    with serve_toy(redis_url=f"{MEMORY_URL}{uuid4().hex}") as address, connect_http(address) as client:
        asked = {"id": "q", "author": "ana", "text": PRINTER, "timestamp": 1000}
        answer = {"id": "a", "author": "bo", "text": "Add it under Settings.", "timestamp": 1090, "reply_to": "q"}
        more = {"id": "m", "author": "cy", "text": "How do I do that on Linux?", "timestamp": 1100, "reply_to": "a"}
        post_all(client, "/channels/c", [asked, answer, more])

        def get(route, **query):
            return client.get(f"/channels/c/{route}", params=query).json()

        assert [each["id"] for each in get("search", q="LAPTOP printer", until="1970-01-01")["messages"]] == ["q"]
        (thread,) = get("similar", text="connect a printer to a laptop")["threads"]
        assert (thread["id"], thread["answer"]["id"]) == ("q", "a")
        assert get("similar", text=PRINTER, exclude="q") == {"threads": []}
        assert refusal(client.get("/channels/none/search?q=x")) == (404, "channel_not_found")
        assert client.get("/channels/c/search?q=x&after=nonsense").status_code == 422
