import asyncio
import threading
import time

import pytest

from tests.redis_servers import PATIENCE
from tests.store.chat import CHANNEL, calm_run, conversation, line, links, open_chat, take
from tests.store.doubles import POISON, WINDOW, ToyModel
from unbraid.service.worker import states


class Watched(ToyModel):
    """Keeps the shape of each batch, and can be held in the middle of one."""

    def __init__(self, name="toy", held=False):
        super().__init__(name)
        self.batches, self.entered, self.released = [], threading.Event(), threading.Event()
        if not held:
            self.released.set()

    def assign(self, jobs):
        self.batches.append([len(job.messages) for job in jobs])
        self.entered.set()
        self.released.wait(PATIENCE)
        return super().assign(jobs)

    async def until_entered(self):
        assert await asyncio.to_thread(self.entered.wait, PATIENCE)


@pytest.fixture
async def waiting(deployment):
    async with open_chat(deployment.url, worker=False) as chat:
        yield chat


def on_all_servers(deployment, pattern):
    return [(server.client, key) for server in deployment.primaries() for key in server.client.scan_iter(pattern)]


async def test_two_rounds_serve_all_partitions_and_the_first_is_committed_while_the_model_has_the_second(waiting):
    names = [f"room{number}" for number in range(32)]
    for name in names:
        await waiting.post(*conversation(3), channel=name, wait=0)
    released = threading.Event()

    class HeldNearTheEnd(Watched):
        def assign(self, jobs):
            if sum(map(len, self.batches)) + len(jobs) == len(names):
                released.wait(PATIENCE)
            return super().assign(jobs)

    model = HeldNearTheEnd()
    waiting.start_worker(model, lease_seconds=1)
    await waiting.health_where(lambda health: 0 < health.backlog < 96)
    released.set()
    health = await waiting.health_where(lambda health: health.workers and health.workers[0].messages == 96)
    assert sum(health.workers[0].batch_size.counts) == 2


async def test_a_flooding_channel_starves_no_other(deployment):
    async with open_chat(deployment.url, worker=False, partitions=1, batch_size=8) as chat:
        await chat.post(*conversation(200), channel="flood", wait=0)
        await chat.post(line("ana", "hello", "1"), channel="quiet", wait=0)
        chat.start_worker(model := Watched())
        await chat.get("199", "flood")
    assert model.batches[0] == [8]
    assert 1 in model.batches[1] + model.batches[2]


async def test_a_worker_that_remembers_nothing_gives_the_same_parents(waiting):
    waiting.start_worker(cache_mb=0.000001)
    log = conversation(150)
    for start in range(0, len(log), 10):
        await waiting.post(*log[start : start + 10])
    assert links(await waiting.messages()) == calm_run(log)
    (report,) = (await waiting.health_where(lambda health: health.ready and health.workers[0].messages == 150)).workers
    assert (report.cache_hits, report.cache_misses, report.cache_bytes, report.rebuilds) == (0, 15, 0, 0)


async def test_a_worker_reports_its_figures(chat):
    for message in conversation(3):
        await chat.post(message)
    health = await chat.health_where(lambda health: health.ready and health.workers[0].messages == 3)
    (report,) = health.workers
    assert (health.model, report.device, report.partitions, report.active) == (ToyModel().label, "cpu", 16, True)
    assert (report.cache_hits, report.cache_misses, report.batch_size.counts[0]) == (2, 1, 3)
    assert all(sum(stage.counts) >= 3 for stage in report.stage_seconds.values())


async def test_the_size_of_a_round_counts_its_messages_and_its_changes(idle_chat, monkeypatch):
    monkeypatch.setattr("unbraid.service.store.judging._TICK_SECONDS", 3600)
    (chat := idle_chat).start_worker()
    await chat.post(*conversation(3))
    await chat.store.edit(CHANNEL, "1", "edited")
    await chat.say("ana", "last")
    health = await chat.health_where(lambda health: health.ready and health.workers[0].messages == 4)
    assert health.workers[0].batch_size.sum == 5


async def test_a_worker_on_a_gpu_takes_over_a_thousand_channels_in_two_rounds(single, monkeypatch):
    monkeypatch.setattr(states, "_COLD_SECONDS", PATIENCE)
    single.flush()
    async with open_chat(single.url, worker=False, lease_seconds=PATIENCE) as chat:
        for number in range(1200):
            await chat.post(line("ana", "hi"), channel=str(number), wait=0)
        model = Watched()
        model.device = "cuda"
        chat.start_worker(model)
        await chat.health_where(lambda health: not health.backlog)
    assert (len(model.batches), sum(map(sum, model.batches))) == (2, 1200)


async def test_stored_model_state_stays_bounded(real_chat, deployment):
    await real_chat.post(*conversation(300))
    assert [client.hlen(key) for client, key in on_all_servers(deployment, "*:state:*")] == [WINDOW]


async def test_state_that_cannot_be_read_is_rebuilt_from_the_record(real_chat, deployment):
    log = conversation(140)
    await real_chat.post(*log[:100])
    real_chat.stop_workers()
    ((client, key),) = on_all_servers(deployment, "*:state:*")
    client.hset(key, "damaged", b"\xff")
    real_chat.start_worker()
    await real_chat.post(*log[100:])
    assert (links(await real_chat.messages()), client.hlen(key)) == (calm_run(log), WINDOW)


async def test_a_rebuild_looks_past_a_run_of_joins(real_chat):
    await real_chat.post(line("ana", "hello", "1"), *(line("bo", "joined", kind="system") for _ in range(600)))
    await real_chat.store.correct(CHANNEL, "1", None)
    assert (await real_chat.say("cy", "ana: hi")).parent_id == "1"


async def test_partitions_spread_over_the_workers_that_are_alive(waiting):
    def shares(*expected):
        return lambda health: sorted(report.partitions for report in health.workers) == list(expected)

    for _ in range(3):
        waiting.start_worker(lease_seconds=1)
    await waiting.health_where(shares(5, 5, 6))
    log = conversation(60)
    await asyncio.gather(*(waiting.post(*log[:30], channel=str(number)) for number in range(12)))
    waiting.workers.pop().stop()
    await asyncio.gather(*(waiting.post(*log[30:], channel=str(number)) for number in range(12)))
    await waiting.health_where(shares(8, 8))
    assert [links(await waiting.messages(str(number))) for number in range(12)] == [calm_run(log)] * 12


async def test_partitions_spread_evenly_over_a_clusters_primaries(cluster):
    cluster.flush()
    async with open_chat(cluster.url) as chat:
        await chat.health_where(lambda health: health.ready)
        assert {len(server.client.keys("*:lease")) for server in cluster.primaries()} <= {4, 5, 6}


async def test_a_worker_that_has_lost_its_lease_writes_nothing(waiting, deployment):
    await waiting.post(line("ana", "hello", "1"), wait=0)
    waiting.start_worker(model := Watched(held=True))
    await model.until_entered()
    for client, key in on_all_servers(deployment, "*:lease"):
        client.set(key, "another worker")
    model.released.set()
    waiting.stop_workers()
    assert (await waiting.get("1", wait=0)).status == "pending"
    assert len(on_all_servers(deployment, "*:lease")) == 16


async def test_work_on_a_channel_deleted_meanwhile_never_reaches_the_new_one(waiting):
    await waiting.post(line("ana", "old", "old"), line("ana", "older"), wait=0)
    waiting.start_worker(model := Watched(held=True))
    await model.until_entered()
    await waiting.store.delete_channel(CHANNEL)
    await waiting.post(line("ana", "new", "new"), wait=0)
    model.released.set()
    assert links([await waiting.get("new")]) == [(None, "new")]
    assert [thread["id"] for thread in await waiting.threads()] == ["new"]


async def test_a_worker_that_is_told_to_stop_finishes_its_round_and_hands_back_its_partitions(waiting, deployment):
    await waiting.post(line("ana", "hello", "1"), wait=0)
    worker = waiting.start_worker(model := Watched(held=True))
    await model.until_entered()
    stopping = asyncio.create_task(asyncio.to_thread(worker.stop))
    model.released.set()
    await stopping
    assert (await waiting.get("1", wait=0)).status == "assigned"
    assert ((await waiting.store.health()).workers, on_all_servers(deployment, "*:lease")) == ([], [])


async def test_another_checkpoint_stands_by_and_then_takes_over_without_loss(waiting):
    old, new, log = ToyModel("old"), ToyModel("new"), conversation(160)
    first = waiting.start_worker(old)
    await waiting.post(*log[:40])
    waiting.start_worker(new)
    health = await waiting.health_where(lambda health: len(health.workers) == 2)
    before = await waiting.post(*log[:80])
    assert [(report.active, report.partitions) for report in health.workers if report.model == new.label] == [
        (False, 0)
    ]
    first.stop()
    await waiting.post(*log[80:])
    messages = await waiting.messages()
    assert (messages[:80], links(messages)) == (before, calm_run(log))
    assert [message.model for message in messages] == [old.label] * 80 + [new.label] * 80


async def test_a_message_that_breaks_the_model_is_placed_by_rule_and_blocks_nothing(idle_chat, caplog):
    log = conversation(40)
    await idle_chat.post(*log[:20], line("zed", f"SECRET {POISON}", "bad"), *log[20:], wait=0)
    await idle_chat.post(*log, channel="other", wait=0)
    async with idle_chat.store.feed(CHANNEL, after="0") as frames:
        idle_chat.start_worker()
        assert len(await take(frames, 42)) == 42
    await idle_chat.get("39", "other")
    messages = await idle_chat.messages()
    bad = messages.pop(20)
    assert (bad.source, bad.thread_id, bad.warnings[0].code) == ("rule", "bad", "model_failed")
    assert links(messages) == links(await idle_chat.messages("other")) == calm_run(log)
    (entry,) = [entry for entry in caplog.records if entry.levelname == "ERROR"]
    assert (entry.channel, entry.seq) == (CHANNEL, 21)
    assert "SECRET" not in str(vars(entry))


async def test_no_stored_message_can_block_a_rebuild(chat):
    await chat.post(line("ana", "hello", "1"), line("zed", POISON, reply_to="1"), line("bo", "harmless", "2"))
    await chat.store.edit(CHANNEL, "2", POISON)
    later = await chat.say("cy", "ana: hi")
    assert (later.parent_id, later.source) == ("1", "model")


class Stalling(ToyModel):
    """Over a text that says SLOW, it takes so long that another worker gets the lease for a while."""

    def __init__(self, deployment):
        super().__init__()
        self.deployment = deployment

    def assign(self, jobs):
        for message in (message for job in jobs for message in job.messages):
            self.stall(message)
        return super().assign(jobs)

    def amend(self, state, message):
        self.stall(message)
        return super().amend(state, message)

    def stall(self, message):
        if "SLOW" in message.text:
            time.sleep(0.55)
            for client, key in on_all_servers(self.deployment, "*:lease"):
                client.set(key, "another worker", px=500)


async def test_what_outlasts_its_lease_is_set_aside_and_the_rest_is_decided(single):
    single.flush()
    async with open_chat(single.url, worker=False, partitions=1, lease_seconds=1) as chat:
        log = conversation(10)
        await chat.post(*log[:5], line("zed", "SLOW", "slow"), *log[5:], wait=0)
        await chat.post(*log, channel="other", wait=0)
        chat.start_worker(Stalling(single))
        await chat.health_where(lambda health: not health.backlog)
        messages = await chat.messages()
        slow = messages.pop(5)
        assert (slow.source, [warning.code for warning in slow.warnings]) == ("rule", ["model_failed"])
        assert links(messages) == links(await chat.messages("other")) == calm_run(log)
        await chat.store.edit(CHANNEL, "1", "SLOW")
        assert (await chat.get("1")).text == "SLOW"
