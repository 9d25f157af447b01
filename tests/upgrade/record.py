"""Writes a release's fixtures: `python PATH/record.py COMMIT`. Run it with a checkout of that release installed and as
the working directory, and `PYTHONPATH=.` for that release's own test helpers."""

import asyncio
import gzip
import json
import shutil
import sys
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from tests import redis_servers
from tests.store.chat import conversation, eventually, line, open_chat
from unbraid.models import Engine
from unbraid.service.store.errors import UnavailableError

RELEASE = Path(__file__).parent / sys.argv[1]
HELP = [
    ("q", "ana", "how do I mount a disk?", {"author_id": "U1", "metadata": {"bot": 1, "new_thread": True}}),
    ("lunch", "bo", "pizza in the kitchen", {}),
    ("back", "cy", "which disk?", {"reply_to": "q"}),
    ("answer", "di", "run `udisksctl mount -b /dev/sdb1` as yourself", {"reply_to": "q"}),
    ("thanks", "ana", "thnaks", {"reply_to": "answer", "author_id": "U1"}),
    ("stray", "ed", "or put it in fstab", {"in_thread": "elsewhere"}),
    ("secret", "flo", "my password is hunter2", {"reply_to": "lunch"}),
    ("join", "gus", "gus has joined", {"kind": "system"}),
    ("open", "gus", "why is the build slow?", {"in_thread": "builds"}),
]
IMPORTED = [
    ("ask", "ana", "why does the printer jam on every page?", {"author_id": "U1", "url": "https://chat.test/1"}),
    ("tip", "bo", "ana: clean the rollers with a damp cloth", {"author_id": "U2", "mentions": ["U1"]}),
    ("fixed", "ana", "thanks bo, that fixed it", {"author_id": "U1", "reply_to": "tip", "mentions": ["bo"]}),
    ("forum", "cy", "which editor do you all use?", {"new_thread": True}),
    ("aside", "di", "lunch is here", {}),
    ("oops", "di", "my token is hunter3", {}),
    ("robot", "helper", "cy: have you read the manual?", {"bot": True, "reply_to": "forum"}),
]


async def frames_of(chat, channel):
    found = []
    async with chat.store.feed(channel, after="0") as frames:
        with suppress(TimeoutError):
            while True:
                found.append(json.loads(await asyncio.wait_for(anext(frames), 1)))
    return found


async def fill(chat):
    """`#help` has the shipped model's state, `toy` has the test model's, and retention has trimmed `trimmed`."""
    store = chat.store
    await chat.post(*conversation(40), channel="trimmed", wait=0)
    chat.start_worker(retain_messages=25)

    async def is_trimmed():
        return len(await chat.messages("trimmed")) == 25

    await eventually(is_trimmed)
    chat.stop_workers()
    chat.start_worker(Engine.load("default", "cpu"))
    for number, (message_id, author, text, fields) in enumerate(HELP):
        await chat.say(author, text, message_id, timestamp=1_700_000_000 + 60 * number, **fields)
    await store.edit("#help", "thanks", "thanks, that worked")
    await store.correct("#help", "lunch", None)
    await store.correct("#help", "stray", "q")
    await store.delete_message("#help", "secret")
    await store.update_thread("#help", "lunch", title="Chosen", resolved=True)
    await chat.say("bo", "cheese is left", "cheese", reply_to="lunch", timestamp=1_700_001_000)
    if RELEASE.name != "f4d2a09":
        await fill_imported(chat)
    chat.stop_workers()
    chat.start_worker()
    await chat.post(*conversation(80)[:40], channel="toy")
    chat.stop_workers()

    await chat.post(*conversation(80)[40:60], channel="toy", wait=0)
    await chat.post(
        line("ana", "one", "1", timestamp=1), line("bo", "two", "2", timestamp=2), channel="waiting", wait=0
    )
    await chat.post(line("cy", "three", "3", timestamp=3), channel="waiting", wait=0)
    for change, *arguments in [(store.edit, "1", "edited"), (store.correct, "2", "1"), (store.delete_message, "3")]:
        with suppress(UnavailableError):
            await change("waiting", *arguments, wait=0)


async def fill_imported(chat):
    """What the second release added: origins, reviews, `new_thread`, addressees, long threads and erased people."""
    from unbraid.schema import ChannelOrigin
    from unbraid.service.store.importing import ImportStore

    store, channel = chat.store, "team/imported"
    for number, (message_id, author, text, fields) in enumerate(IMPORTED):
        await chat.say(author, text, message_id, channel, timestamp=1_700_000_000 + 60 * number, **fields)
    chatter = [
        line("eve" if number < 105 else "fay", f"and {number}", f"long{number}", in_thread="long", timestamp=1.71e9)
        for number in range(110)
    ]
    await chat.post(*chatter, channel=channel)
    await ImportStore(store.database).note(channel, ChannelOrigin(origin="discord:22", prefix="team/"))
    await store.correct(channel, "aside", "forum", source="review")
    await store.correct(channel, "fixed", None)
    await store.update_thread(channel, "ask", resolved=True)
    await store.update_thread(channel, "forum", title="Chosen")
    await store.delete_message(channel, "oops")
    await store.erase_author(channel, "eve")


async def record_store(deployment):
    async with open_chat(deployment.url, worker=False) as chat:
        await fill(chat)
        served = {
            channel: {
                "messages": await chat.pages(chat.store.messages, "messages", channel),
                "threads": await chat.threads(channel),
                "frames": await frames_of(chat, channel),
            }
            for channel in [each["name"] for each in json.loads(await chat.store.channels())["channels"]]
        }
    (RELEASE / "served.json.gz").write_bytes(gzip.compress(json.dumps(served).encode(), mtime=0))
    deployment.servers[0].client.save()
    shutil.copy(deployment.servers[0].folder / "dump.rdb", RELEASE / "store.rdb")


if __name__ == "__main__":
    with TemporaryDirectory() as folder, redis_servers.single(folder) as deployment:
        asyncio.run(record_store(deployment))
