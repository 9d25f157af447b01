import asyncio
import random
import socket
import sqlite3
import sys
from contextlib import asynccontextmanager, closing
from datetime import UTC, datetime, timedelta
from uuid import uuid4

import pytest
from aiohttp import web
from standardwebhooks import Webhook

from tests.bots.chat import until
from tests.client.proxy import Proxy
from tests.serving import environment, serve_toy
from unbraid.agents import hook as module
from unbraid.agents.hook import Hook
from unbraid.cli.main import main
from unbraid.client import AsyncClient
from unbraid.client.retries import backoff
from unbraid.schema import Message, UnbraidError

SECRET = "whsec_" + "c2VjcmV0" * 4
LONG_AGO = datetime.now(UTC) - timedelta(days=1)


class Indexer:
    """A receiver that checks each signature, with the people who post beside it."""

    def __init__(self, url, state):
        self.url, self.state, self.secret = url, state, SECRET
        self.prefix = f"{uuid4().hex[:8]}/"
        self.channel = self.prefix + "#hélp"
        self.client = AsyncClient(url)
        self.tries, self.accepted, self.read = [], [], 0
        self.answer = lambda body: web.Response(status=204)

    async def receive(self, request):
        body = Webhook(self.secret).verify(await request.read(), dict(request.headers))
        self.tries.append((request.headers["webhook-id"], body))
        response = self.answer(body)
        if response.status < 300:
            self.accepted.append(body)
        return response

    def hook(self, quiet=0.1, url=None):
        options = {"url": url or self.url, "prefix": self.prefix, "state": self.state}
        return Hook(self.target, quiet_after=timedelta(seconds=quiet), **options)

    @asynccontextmanager
    async def running(self, **options):
        hook, stop = self.hook(**options), asyncio.Event()
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(hook.run(stop))
            yield hook
            await until(
                lambda: (
                    not hook.state.db.execute("SELECT * FROM threads WHERE checksum > '' AND NOT delivered").fetchall()
                )
            )
            stop.set()

    async def post(self, id, text=None, **fields):
        links = {} if "reply_to" in fields or "kind" in fields else {"new_thread": True}
        return await self.client.post(self.channel, id=id, author=id, text=text or id, **links | fields)

    async def next(self, count=1):
        """The next deliveries, as their types, threads and texts."""
        await until(lambda: len(self.accepted) >= self.read + count, 60)
        self.read += count
        return sorted(
            (body["type"], body["data"]["thread_id"], [message["text"] for message in body["data"]["messages"]])
            for body in self.accepted[self.read - count : self.read]
        )


@pytest.fixture
async def indexer(url, tmp_path, monkeypatch):
    monkeypatch.setenv("UNBRAID_HOOK_SECRET", SECRET)
    monkeypatch.setattr(module, "FIRST_RETRY_SECONDS", 0.05)
    monkeypatch.setattr(module, "backoff", lambda failures, *bounds: backoff(failures, *bounds) if bounds else 0.02)
    monkeypatch.setattr(module, "SETTLE_SECONDS", 0.05)
    indexer, app = Indexer(url, tmp_path / "state.sqlite"), web.Application()
    app.router.add_post("/in", indexer.receive)
    listener = socket.create_server(("127.0.0.1", 0))
    indexer.target = f"http://127.0.0.1:{listener.getsockname()[1]}/in"
    runner = web.AppRunner(app, shutdown_timeout=0.1, access_log=None)
    await runner.setup()
    await web.SockSite(runner, listener).start()
    yield indexer
    await runner.cleanup()
    await indexer.client.aclose()


async def test_a_quiet_thread_is_delivered_whole_and_again_when_it_revives_or_is_edited(indexer, monkeypatch):
    monkeypatch.setattr(module, "PAGE", 4)
    await indexer.post("a", "wifi died ☹")
    replies = [Message(id=f"r{n}", author="bo", text=f"r{n}", reply_to="a") for n in range(5)]
    await indexer.client.post_batch(indexer.channel, replies)
    await indexer.post("join", kind="system")
    await indexer.client.post("elsewhere", author="cy", text="not under the prefix")
    texts = ["wifi died ☹", *(reply.text for reply in replies)]
    async with indexer.running():
        assert await indexer.next() == [("thread.quiet", "a", texts)]
        await indexer.post("late", reply_to="a")
        assert await indexer.next() == [("thread.quiet", "a", [*texts, "late"])]
        await indexer.client.edit_message(indexer.channel, "late", "later")
        assert await indexer.next() == [("thread.quiet", "a", [*texts, "later"])]
    data = indexer.accepted[0]["data"]
    assert (data["channel"], data["thread"]["size"], data["messages"][1]["parent_id"]) == (indexer.channel, 6, "a")
    assert len({id for id, _ in indexer.tries}) == len(indexer.tries) == 3


async def test_a_lively_thread_waits_but_an_erasure_does_not(indexer):
    async with indexer.running(quiet=3600):
        await indexer.post("lively")
        await indexer.post("a", timestamp=LONG_AGO)
        await indexer.post("b", "hunter2", reply_to="a", timestamp=LONG_AGO)
        while await indexer.next() != [("thread.quiet", "a", ["a", "hunter2"])]:
            pass
        await indexer.post("c", reply_to="a")
        await indexer.client.delete_message(indexer.channel, "lively")
        await indexer.client.delete_author(indexer.channel, "b")
        assert await indexer.next() == [("thread.erased", "a", ["a", "", "c"])]
    assert {body["data"]["thread_id"] for body in indexer.accepted} == {"a"}
    assert not any(b"hunter2" in file.read_bytes() for file in indexer.state.parent.iterdir())


async def test_text_that_was_moved_out_of_a_lively_thread_is_withdrawn_from_it_at_once(indexer):
    await indexer.post("a", timestamp=LONG_AGO)
    await indexer.post("b", "hunter2", reply_to="a", timestamp=LONG_AGO)
    async with indexer.running(quiet=3600):
        await indexer.next()
        await indexer.post("c", reply_to="a")
        await indexer.client.set_parent(indexer.channel, "b", None)
        assert await indexer.next() == [("thread.quiet", "b", ["hunter2"])]
        await indexer.client.delete_message(indexer.channel, "b")
        assert await indexer.next(2) == [("thread.erased", "a", ["a", "c"]), ("thread.erased", "b", [""])]


async def test_an_erased_person_leaves_the_mentions_that_were_delivered(indexer):
    await indexer.post("zelda")
    await indexer.post("a", mentions=["zelda"])
    async with indexer.running():
        await indexer.next(2)
        await indexer.client.delete_author(indexer.channel, "zelda")
        await indexer.next(2)
    held = {body["data"]["thread_id"]: body["data"] for body in indexer.accepted}
    assert "zelda" not in str(held["a"])


async def test_a_channel_that_was_made_again_meanwhile_has_its_old_text_withdrawn_at_once(indexer):
    await indexer.post("a", "hunter2", timestamp=LONG_AGO)
    async with indexer.running(quiet=3600):
        await indexer.next()
    await indexer.client.delete_channel(indexer.channel)
    await indexer.post("a", "new and lively")
    async with indexer.running(quiet=3600):
        assert await indexer.next() == [("thread.erased", "a", ["new and lively"])]


async def test_importing_older_messages_erases_nothing(indexer):
    await indexer.post("a")
    await indexer.post("b", reply_to="root")
    async with indexer.running():
        await indexer.next(2)
        root = Message(id="root", author="cy", text="root", timestamp=LONG_AGO)
        await indexer.client.import_messages(indexer.channel, [root])
        assert await indexer.next(3) == [
            ("thread.merged", "b", []),
            ("thread.quiet", "a", ["a"]),
            ("thread.quiet", "root", ["root", "b"]),
        ]


async def test_a_delivery_has_the_threads_questions_and_comes_again_with_a_mark(indexer):
    await indexer.post("a", "why?")
    await indexer.post("b", "because", reply_to="a")
    async with indexer.running():
        await indexer.next()
        await indexer.client.mark_question(indexer.channel, "a", outcome="solved", answer_ids=["b"])
        await indexer.next()
    judged = [each for body in indexer.accepted for each in body["data"]["questions"]]
    assert [(each["id"], each["outcome"], each["answer_ids"], each["judged_by"]) for each in judged] == [
        ("a", "replied", [], "model"),
        ("a", "solved", ["b"], "correction"),
    ]
    assert indexer.accepted[-1]["data"]["messages"][0]["marks"][0]["outcome"] == "solved"


async def test_a_state_file_that_does_not_say_which_messages_were_sent_learns_it(indexer):
    await indexer.post("a", timestamp=LONG_AGO)
    async with indexer.running():
        await indexer.next()
    with closing(sqlite3.connect(indexer.state)) as db:
        db.executescript("DROP TABLE texts; PRAGMA user_version = 0")
    async with indexer.running(quiet=3600) as hook:
        await until(lambda: hook.state.texts(indexer.channel))
        await indexer.post("b", reply_to="a")
        await indexer.client.delete_message(indexer.channel, "a")
        assert await indexer.next() == [("thread.erased", "a", ["", "b"])]


async def test_a_correction_delivers_both_threads_and_a_deleted_channel_erases_all(indexer):
    await indexer.post("a")
    await indexer.post("b")
    async with indexer.running():
        await indexer.next(2)
        await indexer.client.set_parent(indexer.channel, "b", "a")
        assert await indexer.next(2) == [("thread.merged", "b", []), ("thread.quiet", "a", ["a", "b"])]
        await indexer.client.set_parent(indexer.channel, "b", None)
        assert await indexer.next(2) == [("thread.quiet", "a", ["a"]), ("thread.quiet", "b", ["b"])]
        await indexer.client.delete_channel(indexer.channel)
        assert await indexer.next(2) == [("thread.erased", "a", []), ("thread.erased", "b", [])]
    assert len({id for id, _ in indexer.tries}) == 8


async def test_a_restart_delivers_what_happened_meanwhile_and_nothing_else(indexer):
    for id in "abc":
        await indexer.post(id)
    async with indexer.running():
        await indexer.next(3)
    await indexer.post("a2", reply_to="a")
    await indexer.client.delete_message(indexer.channel, "b")
    await indexer.client.post(indexer.prefix + "new", id="n", author="ana", text="n")
    async with indexer.running():
        assert await indexer.next(3) == [
            ("thread.erased", "b", [""]),
            ("thread.quiet", "a", ["a", "a2"]),
            ("thread.quiet", "n", ["n"]),
        ]
    await indexer.client.delete_channel(indexer.prefix + "new")
    async with indexer.running():
        assert await indexer.next() == [("thread.erased", "n", [])]
    assert len(indexer.tries) == 7


async def test_after_any_mix_of_changes_and_restarts_the_receiver_holds_what_the_service_does(indexer):
    chance, client, channel, ids = random.Random(7), indexer.client, indexer.channel, []
    indexer.answer = lambda body: web.Response(status=500 if len(indexer.tries) % 5 == 0 else 200)

    async def change():
        step, target = chance.random(), chance.choice(ids) if ids else None
        if step < 0.6 or not target:
            ids.append(f"m{len(ids)}")
            await indexer.post(ids[-1], **{"reply_to": target} if target and step < 0.4 else {})
        elif step < 0.8:
            await client.set_parent(channel, target, chance.choice([None, *ids[: ids.index(target)]]))
        elif step < 0.9 and not (await client.message(channel, target)).deleted:
            await client.edit_message(channel, target, f"edited {step}")
        else:
            await client.delete_message(channel, target)

    async def agree():
        held = {body["data"]["thread_id"]: body["data"]["messages"] for body in indexer.accepted}
        texts = [(key, each["id"], each["text"]) for key, messages in held.items() for each in messages if each["text"]]
        return sorted(texts) == sorted((m.thread_id, m.id, m.text) for m in await client.export(channel) if m.text)

    for _ in range(3):
        stop = asyncio.Event()
        running = asyncio.create_task(indexer.hook(quiet=0.01).run(stop))
        for step in range(16):
            await change()
            if step == 11:
                stop.set()
        await running
    async with indexer.running(quiet=0.01):
        await until(agree)


async def test_nothing_is_missed_while_the_service_is_away(indexer):
    await indexer.post("a")
    with Proxy.to(indexer.url) as proxy:
        async with indexer.running(url=proxy.url):
            await indexer.next()
            proxy.cut(stay_down=True)
            await indexer.post("b")
            proxy.mend()
            assert await indexer.next() == [("thread.quiet", "b", ["b"])]


async def test_a_refused_thread_is_retried_under_one_id_and_holds_up_no_other(indexer, caplog):
    indexer.answer = lambda body: web.Response(status=500 if body["data"]["thread_id"] == "bad" else 200)
    await indexer.post("bad", "private words")
    async with indexer.running():
        await until(lambda: len(indexer.tries) >= 2)
        await indexer.post("good")
        assert await indexer.next() == [("thread.quiet", "good", ["good"])]
        indexer.answer = lambda body: web.Response()
        assert await indexer.next() == [("thread.quiet", "bad", ["private words"])]
    first, *later = [each for each in indexer.tries if each[1]["data"]["thread_id"] == "bad"]
    assert later == [first] * len(later)
    assert "it answered 500" in caplog.text
    assert "private words" not in caplog.text


async def test_gone_stops_the_hook_and_the_thread_is_still_owed(indexer):
    indexer.answer = lambda body: web.Response(status=410)
    await indexer.post("a")
    with pytest.raises(UnbraidError, match="410 Gone"):
        await indexer.hook().run(asyncio.Event())
    indexer.answer = lambda body: web.Response()
    async with indexer.running():
        assert await indexer.next() == [("thread.quiet", "a", ["a"])]


async def test_what_retention_drops_is_reported_as_erased(indexer, monkeypatch):
    monkeypatch.setattr(module, "EXPIRY_CHECK_SECONDS", 0.1)
    with serve_toy(retain_messages=2) as indexer.url:
        async with AsyncClient(indexer.url) as indexer.client, indexer.running():
            await indexer.post("a")
            await indexer.next()
            await indexer.post("b")
            await indexer.post("c")
            assert ("thread.erased", "a", []) in await indexer.next(3)


async def test_a_key_that_may_only_read_the_prefix_is_enough_and_a_wrong_one_stops_the_hook(indexer, monkeypatch):
    with serve_toy(api_key=["admin", f"viewer,scope=read,prefix={indexer.prefix}"]) as indexer.url:
        indexer.prefix = ""
        monkeypatch.setenv("UNBRAID_API_KEY", "wrong")
        with pytest.raises(UnbraidError, match="invalid_key"):
            await indexer.hook().run(asyncio.Event())
        monkeypatch.setenv("UNBRAID_API_KEY", "viewer")
        async with AsyncClient(indexer.url, api_key="admin") as indexer.client:
            await indexer.client.post("private", author="cy", text="not for the viewer")
            await indexer.post("a")
            async with indexer.running():
                assert await indexer.next() == [("thread.quiet", "a", ["a"])]
    assert len(indexer.tries) == 1


async def test_the_command_makes_a_secret_and_survives_being_killed(indexer, tmp_path):
    async def start():
        flags = ["--url", indexer.url, "--prefix", indexer.prefix, "--quiet-after", "0.1s"]
        command = [sys.executable, "-m", "unbraid.cli", "hook", indexer.target, *flags]
        return await asyncio.create_subprocess_exec(*command, env=environment(XDG_STATE_HOME=str(tmp_path)))

    indexer.answer = lambda body: web.Response(status=503)
    process = await start()
    try:
        (file,) = await until(lambda: list(tmp_path.glob("unbraid/*.secret")))
        indexer.secret = (await until(file.read_text)).strip()
        await indexer.post("a")
        await until(lambda: indexer.tries)
        process.kill()
        await process.wait()
        indexer.answer = lambda body: web.Response()
        process = await start()
        assert await indexer.next() == [("thread.quiet", "a", ["a"])]
    finally:
        process.terminate()
    assert await process.wait() == 0
    assert len({id for id, _ in indexer.tries}) == 1
    assert file.stat().st_mode & 0o077 == 0


async def test_two_hooks_cannot_share_a_state_file(indexer):
    async with indexer.running():
        with pytest.raises(UnbraidError, match="another hook"):
            indexer.hook()


@pytest.mark.parametrize(
    ("words", "secret", "cause"),
    [
        ("example.org", SECRET, "must be a URL"),
        ("{url} --quiet-after soon", SECRET, "--quiet-after"),
        ("{url}", "not base64!", "UNBRAID_HOOK_SECRET must be"),
        ("{url} --state {folder}/notes.txt", SECRET, "not a database"),
    ],
)
def test_a_mistake_is_one_line_that_names_it(url, tmp_path, monkeypatch, capsys, words, secret, cause):
    (tmp_path / "notes.txt").write_text("someone's notes")
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path))
    monkeypatch.setenv("UNBRAID_HOOK_SECRET", secret)
    monkeypatch.setattr(sys, "argv", ["unbraid", "hook", *words.format(url=url, folder=tmp_path).split(), "--url", url])
    with pytest.raises(SystemExit):
        main()
    assert cause in capsys.readouterr().err.splitlines()[-1]
