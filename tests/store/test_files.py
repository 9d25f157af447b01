"""What the files under the store hold: everything that was answered, and nothing that was deleted."""

import shutil

import pytest

from tests import redis_servers
from tests.api.calling import HELLO, connect_http, say
from tests.redis_servers import until
from tests.serving import serve_toy
from tests.store.chat import CHANNEL, calm_run, conversation, eventually, links, open_chat, replay
from unbraid.service.settings import JOURNAL_URL
from unbraid.service.store.errors import MisconfiguredError, StoreFullError

REMOVALS = {
    "message": lambda store: store.delete_message(CHANNEL, "secret"),
    "author": lambda store: store.erase_author(CHANNEL, "flo"),
    "channel": lambda store: store.delete_channel(CHANNEL),
    "edit": lambda store: store.edit(CHANNEL, "secret", "never mind"),
}


def holds_the_secret(folder):
    return any(b"hunter2" in file.read_bytes() for file in folder.rglob("*") if file.is_file())


async def remove_and_compact(url, folder):
    async with open_chat(url) as chat:
        for name, remove in REMOVALS.items():
            await chat.store.delete_channel(CHANNEL)
            await chat.store.compactor.finish()
            await chat.say("flo", "why does my password hunter2 not work?", "secret")
            await chat.say("ana", "change it", reply_to="secret")
            await chat.threads()
            await remove(chat.store)
            if name == "edit":
                await chat.threads()  # the question's title follows when it is judged again
            assert holds_the_secret(folder), name
            await chat.store.compactor.finish()
            assert not holds_the_secret(folder), name


async def test_removed_text_leaves_the_files_of_a_primary_and_its_replica(tmp_path):
    with (
        redis_servers.Server(tmp_path, "rdbcompression no") as primary,
        redis_servers.Server(tmp_path, "rdbcompression no", f"replicaof 127.0.0.1 {primary.port}"),
    ):
        until(lambda: primary.is_in_step, "the replica")
        await remove_and_compact(f"redis://127.0.0.1:{primary.port}", tmp_path)


async def test_removed_text_leaves_the_journal(tmp_path):
    await remove_and_compact(f"{JOURNAL_URL}{tmp_path}", tmp_path)


def test_a_running_api_asks_for_the_rewrite_and_says_while_it_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr("unbraid.service.store.compaction._LOOK_SECONDS", 0.02)
    monkeypatch.setattr("unbraid.service.store.compaction._PAUSE_MS", 50)
    with redis_servers.single(tmp_path, "rdbcompression no") as deployment:
        redis = deployment.servers[0].client
        redis.execute_command("ACL", "SETUSER", "default", "-bgrewriteaof")
        with serve_toy(redis_url=deployment.url) as url, connect_http(url) as client:
            say(client, "/channels/c", **HELLO | {"id": "1", "text": "hunter2"})
            client.delete("/channels/c/messages/1")
            assert "BGREWRITEAOF" in until(lambda: client.get("/readyz").json().get("notice"), "the notice")
            assert holds_the_secret(tmp_path)
            redis.execute_command("ACL", "SETUSER", "default", "+bgrewriteaof")
            until(lambda: "notice" not in client.get("/readyz").json(), "the rewrite")
            assert not holds_the_secret(tmp_path)


async def test_a_deleted_channel_leaves_its_workers_memory(chat):
    await chat.say("ana", "hello")
    await chat.health_where(lambda health: health.workers[0].cache_bytes)
    await chat.store.delete_channel(CHANNEL)
    await chat.health_where(lambda health: not health.workers[0].cache_bytes)


@pytest.mark.parametrize("rewritten", [False, True])
async def test_the_journal_opens_whole_after_a_kill_in_mid_write_and_in_a_real_redis(tmp_path, rewritten):
    log, live = conversation(40), tmp_path / "live"
    live.mkdir()
    async with open_chat(f"{JOURNAL_URL}{live}") as chat:
        await chat.post(*log[:30])
        await chat.store.edit(CHANNEL, "0", log[0].text + " ")
        await chat.store.update_thread(CHANNEL, "0", title="Chosen")
        if rewritten:
            await chat.store.compactor.finish()
        stored = await chat.messages(), await chat.threads()
        killed, taken_over = (shutil.copytree(live, tmp_path / name) for name in ("killed", "taken_over"))
    with (killed / "appendonly.aof").open("ab") as journal:
        journal.write(b"*1\r\n$5\r\nMULTI\r\n*1\r\n$8\r\nFLUSHALL\r\n*3\r\n$3\r\nSE")
    with redis_servers.single(tmp_path, f'dir "{taken_over}"') as deployment:
        for url in (f"{JOURNAL_URL}{killed}", deployment.url):
            async with open_chat(url) as chat:
                assert (await chat.messages(), await chat.threads()) == stored
                await chat.post(*log[30:])
                assert links(await chat.messages()) == calm_run(log)
                assert await replay(chat) == await chat.messages()
    async with open_chat(f"{JOURNAL_URL}{shutil.copytree(killed, tmp_path / 'again')}", worker=False) as chat:
        assert len(await eventually(chat.messages)) == 41


async def test_a_journal_refuses_new_text_on_a_full_disk_and_a_file_that_it_cannot_read(tmp_path, monkeypatch):
    async with open_chat(f"{JOURNAL_URL}{tmp_path}") as chat:
        await chat.say("ana", "hello", "1")
        monkeypatch.setattr("unbraid.service.store.transport.in_process._RESERVE", 1 << 60)
        with pytest.raises(StoreFullError):
            await chat.say("ana", "more")
        await chat.store.delete_message(CHANNEL, "1")
    (backup := tmp_path / "backup").mkdir()
    (backup / "appendonly.aof").write_bytes(b"REDIS0010\xfa\r\n")
    with pytest.raises(MisconfiguredError, match="install Redis"):
        async with open_chat(f"{JOURNAL_URL}{backup}", worker=False):
            pass
