"""A store as these tests talk to it."""

import asyncio
import json
import random
import time
from contextlib import asynccontextmanager, suppress

from tests.redis_servers import PATIENCE
from tests.store.doubles import ToyJudge, ToyModel
from tests.threads.chatting import all_threads
from unbraid.models.interface import Job
from unbraid.models.links import Links
from unbraid.schema import Message, StoredMessage, Thread
from unbraid.service.store.errors import UnavailableError
from unbraid.service.store.layout import Table
from unbraid.service.store.rows import ThreadRow
from unbraid.service.store.store import Store
from unbraid.service.worker import WorkerSettings, WorkerThread
from unbraid.threads.local import LocalChannel
from unbraid.threads.questions.listing import list_questions

CHANNEL = "#help"


def line(author, text, id=None, **fields):
    return Message(author=author, text=text, id=id, **fields)


def conversation(count, seed=0, people=6):
    """Made-up chat with mentions, native replies and threads, joins, bots and doubt."""
    chance, messages = random.Random(seed), []
    for number in range(count):
        author, other = (f"user{chance.randrange(people)}" for _ in range(2))
        text = chance.choice(["hi", "how do I mount a disk?", f"{other}: try again", f"{other}: maybe", "thanks"])
        fields = {"timestamp": 1_550_000_000 + 20 * number, "bot": author == "user0"}
        if (roll := chance.random()) < 0.1:
            fields["reply_to"] = str(chance.randrange(number + 2))
        elif roll < 0.25:
            fields["in_thread"] = chance.choice([str(chance.randrange(number + 5)), "elsewhere", f"new{number}"])
        elif roll < 0.35:
            fields["kind"] = "system"
        messages.append(line(author, f"{text} ({number})" if roll > 0.7 else text, str(number), **fields))
    return messages


def calm_run(messages, model=None):
    """The parents and threads that a model gives with no store at all."""
    model = model or ToyModel()
    (assignments,) = model.assign([Job(model.restore({}), messages, Links())])
    return [(assignment.parent_id, assignment.thread_id) for assignment in assignments]


def implied_threads(messages):
    return all_threads(LocalChannel.of(messages, ToyJudge()))


def links(messages):
    return [(message.parent_id, message.thread_id) for message in messages]


def parse(stored):
    return StoredMessage.model_validate_json(getattr(stored, "json", stored))


async def eventually(question):
    """The first truthy answer. An absent Redis counts as no."""
    deadline = time.monotonic() + PATIENCE
    while time.monotonic() < deadline:
        with suppress(UnavailableError):
            if answer := await question():
                return answer
        await asyncio.sleep(0.02)
    raise TimeoutError("it never came true")


async def take(frames, count):
    async with asyncio.timeout(PATIENCE):
        return [json.loads(await anext(frames)) for _ in range(count)]


class Chat:
    def __init__(self, settings):
        self.settings, self.store, self.workers = settings, Store(settings), []

    def start_worker(self, model=None, judge=None, **changes):
        settings = self.settings.model_copy(update=changes)
        self.workers.append(WorkerThread(settings, model or ToyModel(), judge or ToyJudge()))
        self.workers[-1].start()
        return self.workers[-1]

    def stop_workers(self):
        while self.workers:
            self.workers.pop().stop()

    async def post(self, *messages, channel=CHANNEL, **options):
        return [parse(stored) for stored in await self.store.post(channel, messages, **options)]

    async def say(self, author, text, id=None, channel=CHANNEL, **fields):
        return (await self.post(line(author, text, id, **fields), channel=channel))[0]

    async def get(self, message_id, channel=CHANNEL, wait=PATIENCE):
        return parse(await self.store.message(channel, message_id, wait=wait))

    async def messages(self, channel=CHANNEL, **options):
        found = await self.pages(self.store.messages, "messages", channel, **options)
        return [StoredMessage(**message) for message in found]

    async def threads(self, channel=CHANNEL, **options):
        return await self.pages(self.store.threads, "threads", channel, **options)

    async def thread(self, thread_id, channel=CHANNEL):
        return json.loads(await self.store.thread(channel, thread_id))

    async def questions(self, channel=CHANNEL, **options):
        source = await self.store.questions.of(channel)
        return (await list_questions([source], **{"open": False, "limit": 1000} | options)).messages

    async def pages(self, read, name, *arguments, **options):
        found, page = [], {"next": None}
        while True:
            page = json.loads(await read(*arguments, after=page["next"], **options))
            assert page[name] or not found, "a cursor led to an empty page"
            found += page[name]
            if page["next"] is None:
                return found

    async def health_where(self, condition):
        async def question():
            health = await self.store.health()
            return condition(health) and health

        return await eventually(question)


@asynccontextmanager
async def open_chat(url, worker=True, **settings):
    chat = Chat(WorkerSettings(redis_url=url, **settings))
    try:
        if worker:
            chat.start_worker()
        yield chat
    finally:
        chat.stop_workers()
        await chat.store.close()


def everything_in(deployment):
    """Every key and every value, as Redis would save them: with the bytes of deleted stream entries."""
    parts = []
    for server in deployment.primaries():
        server.client.config_set("rdbcompression", "no")
        parts += [key + (server.client.dump(key) or b"") for key in server.client.scan_iter()]
    return b"\n".join(parts)


def commands_run(deployment, name):
    stats = [server.client.info("commandstats") for server in deployment.primaries()]
    return sum(each.get(f"cmdstat_{name}", {}).get("calls", 0) for each in stats)


def table(deployment, name, channel=CHANNEL):
    """The members of one of a channel's sorted sets, or the fields of a hash."""
    for server in deployment.primaries():
        for key in server.client.scan_iter(f"*}}:{name}:{channel}"):
            client = server.client
            return client.zrange(key, 0, -1) if client.type(key) == b"zset" else client.hkeys(key)
    return []


async def check_threads(chat, deployment, channel=CHANNEL, titled=()):
    """Every question, summary and index is what the messages imply, but for chosen titles. Gives the messages.

    `titled` are threads that an earlier release named, by its own rules. They keep those titles.
    """
    await chat.store.questions.of(channel)
    messages = await chat.messages(channel, limit=1000)
    stored = [Thread(**thread) for thread in await chat.threads(channel, limit=1000)]
    file = LocalChannel.of(messages, ToyJudge())
    source = await chat.store.questions.of(channel)
    rows = map(ThreadRow.decode, await source.fields(Table.THREADS, [thread.id for thread in stored]))
    file.resolved = {row.summary.id: row.summary.resolved_seq for row in rows}
    questions = await chat.questions(channel)
    assert questions == (await list_questions([file], open=False, limit=1000)).messages
    assert len(table(deployment, "questions", channel)) == len(table(deployment, "outcomes", channel)) == len(questions)
    ignored = sum(each.outcome == "ignored" for each in questions)
    assert len(table(deployment, "thread_questions", channel)) == len(questions) + ignored
    implied = {thread.id: thread for thread in all_threads(file)}
    assert sorted(thread.id for thread in stored) == sorted(implied)
    earlier = {each["id"]: each["title"] for each in titled}
    for thread in stored:
        kept = {"title": thread.title} if thread.title in ("Chosen", earlier.get(thread.id)) else {}
        assert thread == implied[thread.id].model_copy(update=kept), f"{thread!r}\n{implied[thread.id]!r}"
    waiting = await chat.threads(channel, unanswered=True)
    assert [thread["id"] for thread in waiting] == [thread.id for thread in stored if thread.unanswered]

    def entries(name):
        return {tuple(part.decode() for part in each.split(b"\xff")) for each in table(deployment, name, channel)}

    assert entries("members") == {(each.thread_id, f"{each.seq:012d}") for each in messages}
    people = {(person, each.thread_id) for each in messages for person in (each.author, each.author_id) if person}
    assert entries("people") == people
    native = {(each.in_thread, each.thread_id) for each in messages}
    for trace in table(deployment, "last_seen", channel):
        pair = tuple(part.decode() for part in trace.removeprefix(b"\xfe").split(b"\xff"))
        assert pair in (native if trace.startswith(b"\xfe") else people)
    return messages


async def replay(chat, channel=CHANNEL):
    """The messages that a client has once it has followed the feed from 0."""
    last = await chat.say("end", "the end of the replay", channel=channel, kind="system")
    seen = {}
    async with chat.store.feed(channel, after="0") as frames:
        while last.id not in seen:
            (frame,) = await take(frames, 1)
            if "message" in frame:
                seen[frame["message"]["id"]] = frame["message"]
            for message_id in frame.get("message_ids", ()):
                seen[message_id]["thread_id"] = frame["to_thread_id"]
    return sorted((StoredMessage(**message) for message in seen.values()), key=lambda message: message.seq)
