"""What the store does when Redis is absent, full, locked, foreign or failing over."""

import asyncio
import subprocess
import sys
from functools import partial
from pathlib import Path

import pytest

from tests import redis_servers
from tests.redis_servers import PATIENCE, free_port, until
from tests.store.chat import CHANNEL, calm_run, conversation, eventually, line, links, open_chat, parse, take
from unbraid.service.settings import StoreSettings
from unbraid.service.store.database import Database
from unbraid.service.store.errors import MisconfiguredError, StoreFullError, UnavailableError
from unbraid.service.store.store import Store
from unbraid.service.store.transport.script import Script


async def test_an_absent_redis_is_an_error_and_all_goes_on_when_it_returns(tmp_path):
    log = conversation(60)
    with redis_servers.single(tmp_path) as deployment:
        (server,) = deployment.servers
        async with open_chat(deployment.url) as chat, chat.store.feed(CHANNEL) as one, chat.store.feed_many() as many:
            await chat.post(*log[:30])
            await take(many, 31)
            server.kill()
            with pytest.raises(UnavailableError, match=f"127.0.0.1:{server.port}"):
                await chat.post(*log[30:])
            server.start()
            await chat.post(*log[30:])
            assert links(await chat.messages()) == calm_run(log)
            assert [frame["message"]["seq"] for frame in (await take(one, 61))[1:]] == list(range(1, 61))
            assert (await take(many, 1))[0]["reason"] == "disconnected"


async def test_a_worker_waits_for_a_redis_that_is_not_there_yet(tmp_path):
    server = redis_servers.Server(tmp_path)
    async with open_chat(f"redis://127.0.0.1:{server.port}") as chat:
        with pytest.raises(UnavailableError):
            await chat.store.database.check()
        with server:
            assert (await chat.say("ana", "hello")).status == "assigned"


async def test_cut_connections_and_forgotten_scripts_go_unnoticed(real_chat, deployment):
    for number, message in enumerate(conversation(3), 1):
        assert (await real_chat.post(message))[0].seq == number
        for server in deployment.primaries():
            server.client.client_kill_filter(_type="normal" if number == 1 else "pubsub")
            server.client.script_flush()


async def test_calls_made_together_share_a_trip_and_each_gets_its_own_reply(single):
    single.flush()
    database, client = Database(StoreSettings(redis_url=single.url)), single.servers[0].client
    echo = Script("if ARGV[2] == '3' then return redis.error_reply('no') end return ARGV[2]")
    await database.open()
    before = client.info("stats")["total_connections_received"]
    calls = [asyncio.create_task(database.run_together(echo, f"room{number}", number)) for number in range(5)]
    await asyncio.sleep(0)
    calls[1].cancel()
    zero, _, two, failed, four = await asyncio.gather(*calls, return_exceptions=True)
    assert (zero, two, type(failed), four) == (b"0", b"2", UnavailableError, b"4")
    assert client.info("stats")["total_connections_received"] == before
    await database.close()


async def test_a_full_redis_refuses_new_text_and_still_drains_and_deletes(tmp_path):
    with redis_servers.single(tmp_path) as deployment:
        async with open_chat(deployment.url, worker=False) as chat:
            log = conversation(5)
            await chat.post(*log, wait=0)
            deployment.servers[0].client.config_set("maxmemory", 1)
            chat.start_worker()
            assert links(await chat.post(*log)) == calm_run(log)
            for write in (chat.say("ana", "more"), chat.store.edit(CHANNEL, "1", "more")):
                with pytest.raises(StoreFullError):
                    await write
            assert parse(await chat.store.delete_message(CHANNEL, "0")).deleted
            assert await chat.store.erase_author(CHANNEL, log[4].author)
            assert await chat.store.delete_channel(CHANNEL)


async def test_nothing_is_answered_or_announced_until_a_replica_holds_it(tmp_path):
    with (
        redis_servers.Server(tmp_path) as primary,
        redis_servers.Server(tmp_path, f"replicaof 127.0.0.1 {primary.port}", "appendonly no") as replica,
    ):
        until(lambda: primary.is_in_step, "the replica")
        url = f"redis://127.0.0.1:{primary.port}"
        async with open_chat(url, wait_replicas=0) as hasty, open_chat(url, worker=False, wait_replicas=1) as careful:
            await careful.store.database.check()
            async with careful.store.feed(CHANNEL) as frames:
                announced = asyncio.create_task(take(frames, 2))
                replica.freeze()
                await hasty.say("ana", "hello", "1")
                with pytest.raises(UnavailableError) as refusal:
                    await careful.say("ana", "hello", "1")
                assert (refusal.value.code, announced.done()) == ("replica_unavailable", False)
                replica.thaw()
                assert (await announced)[1]["message"]["id"] == "1"
            assert (await careful.say("ana", "again", "2")).parent_id == "1"


async def test_by_default_a_silent_replica_is_waited_for_once_and_again_when_it_is_back(tmp_path):
    with (
        redis_servers.Server(tmp_path, "appendonly no") as primary,
        redis_servers.Server(tmp_path, f"replicaof 127.0.0.1 {primary.port}") as replica,
    ):
        until(lambda: primary.is_in_step, "the replica")
        async with open_chat(f"redis://127.0.0.1:{primary.port}") as chat:
            await chat.store.database.check()
            await chat.say("ana", "hello")
            replica.freeze()
            held = asyncio.create_task(chat.say("ana", "held back"))
            assert not (await asyncio.wait([held], timeout=0.5))[0]
            assert (await held).status == "assigned"
            waits = primary.client.info("commandstats")["cmdstat_wait"]["calls"]
            await chat.say("ana", "at once")
            assert primary.client.info("commandstats")["cmdstat_wait"]["calls"] == waits
            replica.thaw()

            async def waits_again():
                await chat.messages()
                return primary.client.info("commandstats")["cmdstat_wait"]["calls"] > waits

            await eventually(waits_again)


async def test_a_redis_that_would_forget_is_refused_unless_that_is_accepted(tmp_path):
    blind = "user blind on nopass ~* &* +@all -info"
    with redis_servers.Server(tmp_path, "appendonly no", blind) as server:
        for user, cure in [("", "appendonly yes"), ("blind:x@", r"\+info")]:
            url = f"redis://{user}127.0.0.1:{server.port}"
            async with open_chat(url, worker=False) as chat:
                with pytest.raises(MisconfiguredError, match=f"{cure}.*--allow-data-loss"):
                    await chat.store.database.check()
            async with open_chat(url, worker=False, allow_data_loss=True) as chat:
                await chat.store.database.check()


async def test_a_failover_under_sentinels_with_an_acl_user_loses_nothing_that_was_acknowledged(tmp_path):
    log, names = conversation(40), ["room0", "room1"]
    with redis_servers.sentinel(tmp_path, password="hush") as deployment:
        async with open_chat(deployment.url) as chat:
            before = [await chat.post(*log[:20], channel=name) for name in names]
            async with chat.store.feed(names[0], after="0") as frames:
                await take(frames, 21)
                next(each for each in deployment.primaries() if each.client.keys(f"*:meta:{names[0]}")).kill()
                for name, acknowledged in zip(names, before, strict=True):
                    await eventually(lambda name=name: chat.post(*log[20:], channel=name))
                    messages = await chat.messages(name)
                    assert (messages[:20], links(messages)) == (acknowledged, calm_run(log))
                assert [frame["message"]["seq"] for frame in await take(frames, 20)] == list(range(21, 41))


async def test_a_replaced_primary_that_goes_on_answering_acknowledges_nothing_and_is_left(tmp_path):
    with redis_servers.sentinel(tmp_path) as deployment:
        old, new = deployment.servers
        async with open_chat(deployment.url) as chat, open_chat(deployment.url, worker=False) as unaware:
            await chat.say("ana", "hello")
            await unaware.store.database.check()
            unaware.store.database.router.replicas._wanted.clear()  # it last looked before the replica came
            old.client.execute_command("ACL", "SETUSER", "default", "-slaveof", "-replicaof")
            until(lambda: deployment.sentinels[0].client.execute_command("SENTINEL", "FAILOVER", "chat"), "a failover")
            until(lambda: new.is_primary, "the promotion")
            await asyncio.sleep(0.5)
            for key, poster in {"2": unaware, "3": chat}.items():
                await eventually(partial(poster.post, line("ana", "again", key), wait=0))
                assert new.client.hexists(new.client.keys(f"*:ids:{CHANNEL}")[0], key)
        assert old.is_primary


async def test_a_failover_behind_one_address_is_followed_by_writers_and_by_those_who_only_read(tmp_path):
    with (
        redis_servers.Server(tmp_path) as old,
        redis_servers.Server(tmp_path, f"replicaof 127.0.0.1 {old.port}") as new,
        redis_servers.OneAddress(old) as address,
    ):
        async with open_chat(address.url) as chat, open_chat(address.url, worker=False) as reader:
            await chat.say("ana", "hello", "1")
            async with reader.store.feed(CHANNEL) as frames:
                until(lambda: new.client.keys("*:assignments:*"), "the replica")
                new.client.replicaof("NO", "ONE")
                old.client.replicaof("127.0.0.1", free_port())
                with pytest.raises(UnavailableError, match="primary's address"):
                    await chat.say("ana", "again", "2")
                address.target = new
                assert (await chat.say("ana", "again", "2")).parent_id == "1"
                assert (await take(frames, 2))[1]["message"]["id"] == "2"


async def test_a_user_needs_the_documented_rights_and_is_told_when_pub_sub_is_not_among_them(tmp_path):
    rights = "~unbraid:* &unbraid:* +@all -@dangerous +info +bgrewriteaof"
    assert rights in (Path(__file__).parents[2] / "docs/deployment.md").read_text()
    with redis_servers.Server(tmp_path, f"user chat on >hush {rights}") as server:
        url = f"redis://chat:hush@127.0.0.1:{server.port}"
        async with open_chat(url) as chat:
            assert (await chat.say("ana", "hello")).status == "assigned"
            assert await chat.store.delete_channel(CHANNEL)
        async with open_chat(url, worker=False) as running, open_chat(url, worker=False) as starting:
            await running.post(line("ana", "now it listens"), wait=0)
            server.client.execute_command("ACL", "SETUSER", "chat", "resetchannels")
            with pytest.raises(MisconfiguredError, match="&unbraid:"):
                await starting.store.database.check()
            with pytest.raises(MisconfiguredError, match="&unbraid:"):
                async with asyncio.timeout(PATIENCE):
                    while await running.store.health():
                        await asyncio.sleep(0.02)


async def test_a_redis_that_cannot_write_to_its_disk_is_full_and_can_still_be_read(tmp_path, caplog):
    with redis_servers.Server(tmp_path, "save 3600 1") as server:
        url = f"redis://127.0.0.1:{server.port}"
        async with open_chat(url) as chat:
            await chat.say("ana", "hello")
        (server.folder / "dump.rdb").mkdir()
        server.client.bgsave()
        until(lambda: server.client.info()["rdb_last_bgsave_status"] == "err", "the snapshot to fail")
        async with open_chat(url, worker=False) as chat:
            with pytest.raises(StoreFullError):
                await chat.say("ana", "more")
            assert [message.text for message in await chat.messages()] == ["hello"]
    assert "unable to persist to disk" in caplog.records[-1].reason


async def test_a_misnamed_sentinel_service_is_named(tmp_path):
    with redis_servers.Server(tmp_path, sentinel=True) as sentinel:
        async with open_chat(f"redis+sentinel://127.0.0.1:{sentinel.port}/chats", worker=False) as chat:
            with pytest.raises(UnavailableError, match='named "chats"'):
                await chat.store.database.check()


async def test_a_partition_whose_slot_moves_to_another_primary_loses_nothing(tmp_path):
    log = conversation(40)
    with redis_servers.cluster(tmp_path, replicas=0) as deployment:
        async with open_chat(deployment.url) as chat:
            await chat.post(*log[:20])
            source, target, _ = sorted(deployment.servers, key=lambda each: not each.client.keys(f"*:{CHANNEL}"))
            slot = source.client.execute_command("CLUSTER", "KEYSLOT", source.client.keys(f"*:{CHANNEL}")[0])
            old, new = (each.client.execute_command("CLUSTER", "MYID") for each in (source, target))
            target.client.execute_command("CLUSTER", "SETSLOT", slot, "IMPORTING", old)
            source.client.execute_command("CLUSTER", "SETSLOT", slot, "MIGRATING", new)
            for key in source.client.execute_command("CLUSTER", "GETKEYSINSLOT", slot, 100):
                source.client.migrate("127.0.0.1", target.port, [key], 0, 10_000)
                with pytest.raises(UnavailableError):
                    await chat.post(*log[20:])
            for server in (target, source):
                server.client.execute_command("CLUSTER", "SETSLOT", slot, "NODE", new)
            await eventually(lambda: chat.post(*log[20:]))
            assert links(await chat.messages()) == calm_run(log)


def certify(folder, name):
    """A certificate for that name, a port, and the lines that make a Redis serve TLS there."""
    key, certificate, port = folder / "key.pem", folder / "certificate.pem", free_port()
    request = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -subj /CN=test -days 2"
    names = ["-addext", f"subjectAltName={name}", "-keyout", key, "-out", certificate]
    subprocess.run([*request.split(), *names], check=True, capture_output=True)
    tls = [f"tls-port {port}", f"tls-cert-file {certificate}", f"tls-key-file {key}", "tls-auth-clients no"]
    return certificate, port, tls


async def test_a_tls_cluster_that_announces_addresses_which_its_certificate_lacks_says_what_to_do(tmp_path):
    certificate, port, tls = certify(tmp_path, "DNS:localhost")
    lines = ["cluster-enabled yes", f"cluster-port {free_port()}", "cluster-announce-ip 127.0.0.1", "tls-cluster yes"]
    with redis_servers.Server(tmp_path, *tls, *lines, f"tls-ca-cert-file {certificate}") as server:
        server.client.execute_command("CLUSTER", "ADDSLOTSRANGE", 0, 16383)
        until(lambda: b"cluster_state:ok" in server.client.execute_command("CLUSTER", "INFO"), "the Cluster")
        url = f"rediss://localhost:{port}?ssl_ca_certs={certificate}"
        async with open_chat(url, worker=False) as chat:
            with pytest.raises(UnavailableError, match="ssl_check_hostname=false"):
                await chat.store.database.check()
        async with open_chat(f"{url}&ssl_check_hostname=false") as chat:
            assert (await chat.say("ana", "hello")).status == "assigned"
        server.client.config_set("cluster-announce-hostname", "localhost")
        server.client.config_set("cluster-preferred-endpoint-type", "hostname")
        async with open_chat(url) as chat:
            assert (await chat.say("ana", "again")).status == "assigned"


async def test_tls_and_a_password_are_honoured(tmp_path):
    certificate, port, tls = certify(tmp_path, "IP:127.0.0.1")
    with redis_servers.Server(tmp_path, *tls, password="p@ss/word"):
        place, trust = f"127.0.0.1:{port}", f"?ssl_ca_certs={certificate}"
        async with open_chat(f"rediss://:p%40ss%2Fword@{place}{trust}") as chat:
            assert (await chat.say("ana", "hello")).status == "assigned"
        for url, error, cause in [
            (f"rediss://:guess@{place}{trust}", MisconfiguredError, "password"),
            (f"rediss://{place}{trust}", MisconfiguredError, "password"),
            (f"rediss://:guess@{place}", UnavailableError, "certificate"),
        ]:
            async with open_chat(url, worker=False) as chat:
                with pytest.raises(error, match=cause) as refusal:
                    await chat.store.database.check()
            assert "guess" not in str(refusal.value)


@pytest.mark.parametrize(
    "url",
    [
        "localhost:6379",
        "http://:hush@localhost",
        "redis://:hush@localhost:port",
        "redis://:hush/@localhost",
        "redis://:hush@localhost/first",
        "redis://:hush@localhost?no_such_option=1",
        "redis+sentinel://:hush@localhost",
        "unix://",
    ],
)
def test_a_bad_url_is_refused_without_showing_its_password(url):
    with pytest.raises(MisconfiguredError, match="redis://HOST:PORT") as refusal:
        Store(StoreSettings(redis_url=url))
    assert "hush" not in str(refusal.value)


async def test_two_databases_of_one_server_are_two_stores(single):
    single.flush()
    async with (
        open_chat(f"{single.url}/1") as one,
        open_chat(f"{single.url}/2") as two,
        two.store.feed_many() as frames,
    ):
        await one.say("ana", "in one", "1")
        await two.say("ana", "in two", "1")
        assert (await take(frames, 2))[1]["message"]["text"] == "in two"


async def test_the_number_of_partitions_is_the_stores_own(url):
    async with open_chat(url, partitions=3) as first:
        await first.say("ana", "hello", "1")
    async with open_chat(url, partitions=64) as second:
        assert (await second.say("ana", "again")).parent_id == "1"


async def test_a_redis_that_evicts_keys_is_refused(tmp_path):
    with redis_servers.single(tmp_path, "maxmemory 100mb", "maxmemory-policy allkeys-lru") as deployment:
        async with open_chat(deployment.url, worker=False) as chat:
            with pytest.raises(MisconfiguredError, match="noeviction"):
                await chat.say("ana", "hello")


async def test_a_later_stored_format_is_refused_and_left_alone(single):
    single.flush()
    client = single.servers[0].client
    client.hset("unbraid:{store}:meta", mapping={"format": 2, "partitions": 16})
    async with open_chat(single.url, worker=False) as chat:
        with pytest.raises(MisconfiguredError, match="format 2"):
            await chat.post(line("ana", "hello"))
    command = [sys.executable, "-m", "tests.store.doubles"]
    worker = subprocess.run(command, env={"UNBRAID_REDIS_URL": single.url}, capture_output=True, timeout=PATIENCE)
    assert (worker.returncode, b"format 2" in worker.stderr, client.dbsize()) == (1, True, 1)
