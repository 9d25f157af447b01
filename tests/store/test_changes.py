import asyncio
import json

import pytest

from tests.store.chat import (
    CHANNEL,
    check_threads,
    commands_run,
    conversation,
    everything_in,
    line,
    links,
    parse,
    replay,
    take,
)
from tests.store.doubles import POISON
from unbraid.service.store import judging
from unbraid.service.store.changes import Change
from unbraid.service.store.errors import ConflictError, InvalidError, NotFoundError, UnavailableError
from unbraid.threads.summary import WORDS_READ

STRAY = [
    line("ana", "how do I mount a disk?", "question"),
    line("bo", "use udisks", "stray"),
    line("cy", "bo: or fstab", "reply"),
    line("di", "cy: true", "deeper"),
]


async def test_a_corrected_message_takes_its_replies_along(chat):
    await chat.post(*STRAY)
    moved = parse(await chat.store.correct(CHANNEL, "stray", "question"))
    assert (moved.source, moved.confidence) == ("correction", 1)
    assert links(await chat.messages()) == [(each, "question") for each in (None, "question", "stray", "reply")]
    assert [(each["id"], each["size"], each["answered"]) for each in await chat.threads()] == [("question", 4, True)]
    assert (await chat.thread("stray"))["merged_into"] == "question"


async def test_later_messages_are_judged_on_the_corrected_threads(chat):
    await chat.post(*STRAY)
    await chat.store.correct(CHANNEL, "stray", "question")
    assert (await chat.say("di", "and more")).thread_id == "question"
    assert (await chat.say("ed", "native", in_thread="stray")).thread_id == "question"


@pytest.mark.parametrize("key", ["head", "a root that never came"])
async def test_a_native_thread_moves_with_its_head_whatever_parents_the_model_chose(chat, key):
    await chat.post(line("ana", "wifi?", "question"))
    await chat.say("bo", "so", "head", reply_to="question", in_thread=key if key != "head" else None)
    assert (await chat.say("ana", "that fixed it", "inside", in_thread=key)).parent_id == "question"
    await chat.store.correct(CHANNEL, "head", None)
    assert links(await chat.messages()) == [(None, "question"), (None, "head"), ("head", "head")]


async def test_a_null_parent_splits_a_thread_and_can_undo_a_merge(chat):
    await chat.post(*STRAY)
    before = await chat.threads()
    await chat.store.correct(CHANNEL, "stray", "question")
    await chat.store.correct(CHANNEL, "stray", None)
    assert await chat.threads() == before
    await chat.store.correct(CHANNEL, "reply", None)
    assert [(each["id"], each["size"]) for each in await chat.threads()] == [
        ("reply", 2),
        ("stray", 1),
        ("question", 1),
    ]


@pytest.mark.parametrize(
    ("parent", "code"), [("stray", "invalid_parent"), ("deeper", "invalid_parent"), ("nothing", "unknown_parent")]
)
async def test_a_parent_that_is_not_an_earlier_message_is_refused(chat, parent, code):
    posted = await chat.post(*STRAY)
    with pytest.raises(InvalidError) as refusal:
        await chat.store.correct(CHANNEL, "stray", parent)
    assert (refusal.value.code, await chat.messages()) == (code, posted)


async def test_an_edit_keeps_its_place_and_both_texts_are_a_retry(chat):
    await chat.post(line("ana", "tpyo", "1"), line("bo", "ana: so", "2"))
    await chat.store.edit(CHANNEL, "1", "between")
    edited = parse(await chat.store.edit(CHANNEL, "1", "how do I mount a disk?"))
    assert (edited.seq, edited.thread_id) == (1, "1")
    assert [(each["title"], each["question"]) for each in await chat.threads()] == [(edited.text, True)]
    assert [await chat.say("ana", text, "1") for text in ("tpyo", edited.text)] == [edited, edited]
    with pytest.raises(ConflictError):
        await chat.say("ana", "between", "1")


async def test_a_deleted_message_leaves_its_links_and_stays_erased(chat):
    await chat.post(*STRAY)
    tombstone = parse(await chat.store.delete_message(CHANNEL, "reply"))
    assert (tombstone.deleted, tombstone.text, tombstone.author, tombstone.parent_id) == (True, "", "", "stray")
    assert await chat.post(STRAY[2]) == [tombstone]
    assert (await chat.say("ed", "late", reply_to="reply")).thread_id == "stray"
    with pytest.raises(ConflictError, match="deleted"):
        await chat.store.edit(CHANNEL, "reply", "back")


async def test_a_repeated_change_is_announced_once(chat):
    await chat.post(*STRAY)
    async with chat.store.feed(CHANNEL) as frames:
        for _ in range(2):
            await chat.store.correct(CHANNEL, "stray", "question")
            await chat.store.edit(CHANNEL, "stray", "edited")
            await chat.store.delete_message(CHANNEL, "reply")
            await chat.store.update_thread(CHANNEL, "question", resolved=True)
        await chat.say("ana", "end")
        kinds = [frame["type"] for frame in await take(frames, 6)]
    assert kinds == ["hello", "moved", "edited", "deleted", "thread", "message"]


async def test_deleted_text_is_nowhere_in_redis(real_chat, deployment):
    extras = {"metadata": {"note": "SECRET"}, "url": "https://example.org/SECRET", "mentions": ["SECRET"]}
    await real_chat.post(line("bo", "hello", "0"), line("ana", "SECRET as posted", "1", **extras))
    await real_chat.store.edit(CHANNEL, "1", "SECRET as edited")
    await real_chat.store.correct(CHANNEL, "1", "0")
    await real_chat.say("bo", "so the model state holds it")
    assert b"SECRET" in everything_in(deployment)
    await real_chat.store.delete_message(CHANNEL, "1")
    assert b"SECRET" not in everything_in(deployment)
    await real_chat.say("bo", "nor does a rebuild bring it back")
    assert b"SECRET" not in everything_in(deployment)


async def test_an_erased_person_is_nowhere_in_redis(real_chat, deployment):
    roots = [line("ZELDA", "MINE", str(n), author_id="U-ZELDA", in_thread=f"t{n}") for n in range(150)]
    await real_chat.post(*roots, line("bo", "kept", "bo", reply_to="7"), line("ZELDA", "joined", kind="system"))
    await real_chat.say("ZELDA-renamed", "MINE", author_id="U-ZELDA")
    await real_chat.post(*(line("cy", "joined", kind="system") for _ in range(900)))
    to_her = await real_chat.say("bo", "hello", "to her", mentions=["U-ZELDA", "cy", "@ZELDA-Renamed"])
    await real_chat.store.correct(CHANNEL, "9", "8")
    assert await real_chat.store.erase_author(CHANNEL, "U-ZELDA") == 151
    assert await real_chat.get("to her") == to_her.model_copy(update={"mentions": ["cy"]})
    assert await real_chat.store.erase_author(CHANNEL, "ZELDA") == 1
    assert await real_chat.store.erase_author(CHANNEL, "ZELDA") == 0
    assert not any(word in everything_in(deployment) for word in (b"ZELDA", b"MINE"))
    assert [message.id for message in await real_chat.messages() if message.is_speech] == ["bo", "to her"]


async def test_an_erased_person_is_no_longer_anyones_addressee(chat):
    await chat.post(line("Zoë", "hi", author_id="U1"), line("cy", "hi"), line("bo", "Zoë: hi", "1"))
    assert (await chat.say("bo", "cy: hi", "2")).addressees == ["cy"] and (await chat.get("1")).addressees == ["Zoë"]
    await chat.store.erase_author(CHANNEL, "U1")
    assert [(each.text, each.addressees) for each in (await replay(chat))[2:4]] == [("Zoë: hi", []), ("cy: hi", ["cy"])]


async def test_a_deleted_channel_leaves_nothing_and_starts_afresh(real_chat, deployment):
    await real_chat.post(*conversation(60))
    await real_chat.store.edit(CHANNEL, "1", "edited")
    await real_chat.store.correct(CHANNEL, "9", "8")
    await real_chat.say("user1", "cached by the worker")
    assert [await real_chat.store.delete_channel(CHANNEL) for _ in range(2)] == [True, False]
    assert not any(word in everything_in(deployment) for word in (CHANNEL.encode(), b"user1"))
    with pytest.raises(NotFoundError):
        await real_chat.messages()
    again = await real_chat.say("user1", "a new start", "1")
    assert (again.seq, again.parent_id) == (1, None)


async def test_changes_keep_their_order_among_messages_that_wait(idle_chat):
    await idle_chat.post(*STRAY[:2], wait=0)
    with pytest.raises(UnavailableError) as refusal:
        await idle_chat.store.correct(CHANNEL, "stray", "question", wait=0)
    assert refusal.value.code == "worker_unavailable"
    await idle_chat.post(*STRAY[2:], wait=0)
    deleting = asyncio.create_task(idle_chat.store.delete_message(CHANNEL, "deeper"))
    idle_chat.start_worker()
    assert parse(await deleting).thread_id == "question"
    async with idle_chat.store.feed(CHANNEL, after="0") as frames:
        kinds = [frame["type"] for frame in await take(frames, 7)]
    assert kinds == ["hello", "message", "message", "moved", "message", "message", "deleted"]


async def test_a_thread_keeps_the_title_and_mark_that_a_person_gave_it(chat):
    await chat.post(line("ana", "hi", "1"))
    await chat.store.update_thread(CHANNEL, "1", title="Disks")
    await chat.say("ana", "how do I mount a disk?", "2")
    await chat.store.update_thread(CHANNEL, "1", resolved=True)
    await chat.store.edit(CHANNEL, "1", "hello")
    assert [(each["title"], each["resolved"]) for each in await chat.threads()] == [("Disks", True)]
    assert await chat.threads(unanswered=True) == []
    restored = json.loads(await chat.store.update_thread(CHANNEL, "1", title="", resolved=False))
    assert (restored["title"], await chat.threads(unanswered=True)) == ("how do I mount a disk?", [restored])


async def test_a_thread_whose_first_message_moves_away_and_back_keeps_its_title_and_mark(chat):
    await chat.post(*STRAY)
    await chat.store.update_thread(CHANNEL, "stray", title="Mounting", resolved=True)
    before = await chat.threads()
    await chat.store.correct(CHANNEL, "stray", "question")
    await chat.store.correct(CHANNEL, "stray", None)
    assert await chat.threads() == before


async def test_a_thread_can_be_named_through_a_message_that_is_in_it(chat):
    await chat.post(*STRAY)
    await chat.store._changes.apply(CHANNEL, Change(kind="thread", target="deeper", of_message=True, text="Disks"), 30)
    assert (await chat.thread("stray"))["title"] == "Disks"


async def test_a_reviewer_moves_a_guess_once_and_a_person_has_the_last_word(chat):
    await chat.post(*STRAY)
    moves = [parse(await chat.store.correct(CHANNEL, "stray", "question", source="review")) for _ in range(2)]
    assert (moves[0].source, moves[0].thread_id, moves[1]) == ("review", "question", moves[0])
    for code in ("already_reviewed", "already_corrected"):
        with pytest.raises(ConflictError) as refusal:
            await chat.store.correct(CHANNEL, "stray", None, source="review")
        assert refusal.value.code == code
        assert parse(await chat.store.correct(CHANNEL, "stray", "question")).source == "correction"


@pytest.mark.parametrize(
    "fields", [{"reply_to": "stray"}, {"in_thread": "stray"}, {"new_thread": True}, {"kind": "system"}]
)
async def test_a_reviewer_never_overrides_the_platform(chat, fields):
    *_, native = await chat.post(*STRAY, line("ed", "so", "native", **fields))
    with pytest.raises(ConflictError) as refusal:
        await chat.store.correct(CHANNEL, "native", "question", source="review")
    assert (refusal.value.code, await chat.get("native")) == ("native_link", native)


async def test_a_replay_follows_the_new_parents_within_a_native_thread_that_moved(chat):
    await chat.post(line("ana", "wifi?", "question"), line("bo", "so", "head", reply_to="question"))
    await chat.say("ana", "that fixed it", "inside", in_thread="head")
    await chat.store.correct(CHANNEL, "head", None)
    assert await replay(chat) == await chat.messages()


async def test_an_edit_changes_the_state_in_place_and_leaves_none_of_the_old_text(real_chat, deployment):
    await real_chat.post(*STRAY, line("ed", "bo: SECRET", "edited"))
    real_chat.stop_workers()
    real_chat.start_worker()
    for text, addressees in [("ana: SECRET again", ["ana"]), ("cy: sorry", ["cy"])]:
        assert parse(await real_chat.store.edit(CHANNEL, "edited", text)).addressees == addressees
    assert b"SECRET" not in everything_in(deployment)
    assert (await real_chat.say("ana", "ed: yes")).parent_id == "edited"
    (report,) = (await real_chat.health_where(lambda health: health.workers and health.workers[0].messages)).workers
    assert (report.rebuilds, report.cache_misses, report.cache_hits) == (0, 1, 2)


async def test_the_title_after_an_edit_leaves_out_whom_the_new_text_addresses(chat):
    await chat.post(line("ana", "hello"), line("bo", "the printer is jammed", "2", new_thread=True))
    await chat.store.edit(CHANNEL, "2", "ana: the scanner is jammed")
    assert (await chat.thread("2"))["title"] == "the scanner is jammed"


async def test_a_state_that_cannot_take_an_edit_is_dropped(real_chat, deployment):
    await real_chat.post(*STRAY, line("ed", "bo: SECRET", "edited"))
    assert parse(await real_chat.store.edit(CHANNEL, "edited", POISON)).addressees == []
    assert b"SECRET" not in everything_in(deployment)
    assert (await real_chat.say("ana", "di: yes")).parent_id == "deeper"


async def test_an_edit_reads_no_more_in_a_long_thread_and_keeps_its_summary_right(real_chat, deployment, monkeypatch):
    replies = (line("bo", "", str(number), reply_to="q") for number in range(1000))
    await real_chat.post(line("ana", "hi", "q"), *replies)
    await real_chat.thread("q")
    real_chat.stop_workers()
    monkeypatch.setattr(judging, "_TICK_SECONDS", 3600)
    real_chat.start_worker()
    await real_chat.store.edit(CHANNEL, "5", "no")
    before = commands_run(deployment, "hget")
    await real_chat.store.edit(CHANNEL, "q", "how do I mount a disk?")
    await real_chat.store.edit(CHANNEL, "5", "try `udisksctl mount -b /dev/sdb1`")
    await real_chat.store.edit(CHANNEL, "900", "never mind")
    assert commands_run(deployment, "hget") - before < 6 * WORDS_READ
    await check_threads(real_chat, deployment)
    assert (await real_chat.thread("q"))["answer_id"] == "5"


@pytest.mark.parametrize("name", ['a","text":"b', '\\","thread_id":"', "ÿ\0\n🧵"])
async def test_any_id_can_be_edited_and_followed_as_a_parent(chat, name):
    await chat.post(line("ana", "hi", name), line("bo", "so", f"{name}2", reply_to=name))
    assert parse(await chat.store.edit(CHANNEL, name, "how do I mount a disk?")).id == name
    assert (await chat.thread(name))["question"]
    context = json.loads(await chat.store.context(CHANNEL, f"{name}2", limit=2))
    assert [message["id"] for message in context["messages"]] == [name, f"{name}2"]


async def test_a_tombstone_addresses_nobody_even_in_a_replay_of_its_move(real_chat, deployment):
    await real_chat.post(line("ana", "hello", "0"), line("ZELDA", "hi", "1"), line("bo", "ZELDA: hi", "2"))
    await real_chat.store.correct(CHANNEL, "2", "0")
    assert (await replay(real_chat))[2].addressees == ["ZELDA"]
    for message_id in "12":
        assert parse(await real_chat.store.delete_message(CHANNEL, message_id)).addressees == []
    assert b"ZELDA" not in everything_in(deployment)
