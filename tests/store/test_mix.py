"""Everything at once, in a seeded order, while workers are killed."""

import asyncio
import os
import random
import re
import subprocess
import sys
from contextlib import suppress

import pytest

from tests.store.chat import check_threads, conversation, eventually, line, open_chat, replay
from unbraid.schema import MarkChange
from unbraid.service.store.errors import ConflictError, InvalidError, NotFoundError

SIZE, KEPT = 400, 250
TEXTS = ["why is it slow?", "", "user1: run `sync` first", "thanks, that worked", "hi", "... on Linux", "user2: try it"]
MARKS = [{"outcome": None}, {"outcome": "solved"}, {"title": "Mine"}, {"reopen": True}, {"answer_ids": []}]
EAGER_WORKER = """
import runpy
from unbraid.service.store import retention
retention.GRACE_MS = retention._SWEEP_SECONDS = 0
runpy.run_module("tests.store.doubles", run_name="__main__")
"""


def start_worker(url):
    settings = {"UNBRAID_REDIS_URL": url, "UNBRAID_LEASE_SECONDS": "1", "UNBRAID_RETAIN_MESSAGES": str(KEPT)}
    return subprocess.Popen([sys.executable, "-c", EAGER_WORKER], env=os.environ | settings, stderr=subprocess.DEVNULL)


def erasable(message):
    """Every third person may be erased. No text names them: a title keeps leaving out a name that has been erased."""
    if (found := re.match(r"(user(\d+)): ", message.text)) and not int(found[2]) % 3:
        return message.model_copy(update={"text": message.text[found.end() :], "mentions": [found[1]]})
    return message


async def meddle(chat, channel, seed, people, progress):
    chance, store, log = random.Random(seed), chat.store, list(map(erasable, conversation(SIZE, seed, people)))

    async def review(*arguments):
        await store.correct(*arguments, source="review")

    async def mark(channel, thread_id):
        await store.update_thread(
            channel, thread_id, resolved=chance.random() < 0.8, title=chance.choice(["Chosen", "", None])
        )

    async def judge(channel, message_id, answer_id):
        fields = chance.choice([*MARKS, {"answer_ids": [answer_id]}, {"answer_ids": [answer_id]}])
        await store.mark(channel, message_id, MarkChange(**fields, source=chance.choice(["correction", "review"])))

    async def post(channel, message):
        await store.post(channel, [message])

    for count in range(10, SIZE + 1, 10):
        await chat.post(*log[count - 10 : count], channel=channel)
        progress.put_nowait(count)
        for _ in range(4):
            other, one = sorted(chance.randrange(max(count - KEPT - 30, 0), count) for _ in range(2))
            again = log[chance.randrange(count)]  # a retry, or an id that has expired
            change, *arguments = chance.choice(
                [
                    *[(store.correct, str(one), str(other))] * 3,
                    (store.correct, str(one), None),
                    (review, str(one), str(other)),
                    *[(store.edit, str(one), chance.choice(TEXTS))] * 3,
                    (store.delete_message, str(one)),
                    (store.erase_author, f"user{3 * chance.randrange(2 * people)}"),
                    (mark, str(other)),
                    (judge, str(one), str(other)),
                    (judge, str(other), str(one)),
                    (store.unmark, str(other)),
                    (post, again),
                    (post, again.model_copy(update={"reply_to": str(one)})),
                    (post, line("late", "from the far future", timestamp="2100-01-01T00:00:00Z", reply_to=str(one))),
                ]
            )
            with suppress(InvalidError, ConflictError, NotFoundError):
                await change(channel, *arguments)


@pytest.mark.parametrize("seed", range(int(os.environ.get("TEST_MIX_SEEDS", "1"))))
async def test_after_any_mix_the_summaries_indexes_and_feed_agree_with_the_messages(single, seed):
    single.flush()
    channels, progress = {"few": 3, "some": 12, "many": 40}, asyncio.Queue()
    workers = [start_worker(single.url) for _ in range(2)]

    async def kill_workers():
        for _ in range(2):
            for _ in range(SIZE // 10):
                await progress.get()
            workers[-2].kill()
            workers.append(start_worker(single.url))

    async with open_chat(single.url, worker=False) as chat:
        try:
            clients = [meddle(chat, name, 100 * seed + people, people, progress) for name, people in channels.items()]
            await asyncio.gather(kill_workers(), *clients)
            for name in channels:
                await eventually(lambda name=name: is_trimmed(chat, name))
        finally:
            for worker in workers:
                worker.kill()
                worker.wait()
        chat.start_worker()
        for name in channels:
            replayed = await replay(chat, name)
            messages = await check_threads(chat, single, name)
            assert replayed == messages
            by_id = {message.id: message for message in messages}
            for message in messages:
                if parent := by_id.get(message.parent_id):
                    assert (parent.seq < message.seq, parent.thread_id) == (True, message.thread_id)


async def is_trimmed(chat, channel):
    return len(await chat.messages(channel, limit=1000)) == KEPT
