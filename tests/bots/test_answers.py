"""What a bot says, asked and unasked."""

from datetime import UTC, datetime, timedelta

import pytest

from tests.bots.chat import settled, until
from tests.bots.memory_chat import MemoryChat

WIFI = "How do I get my wifi card working after the kernel update?"
AGAIN = "how do I get my wifi card working after a kernel update?"
FIX = "try the firmware package and reboot"
GRUB = "Why does grub show a black screen when I boot from usb?"


@pytest.fixture
def unstarted(url):
    return MemoryChat(url)


async def answered(chat, **fields):
    question = await chat.say("ana", WIFI, url="https://chat.example/1", **fields)
    return question, await chat.say("bo", FIX, reply_to=question, **fields)


async def judged(chat, bot):
    await settled(bot)
    page = await chat.client.questions(chat.channel, open=False)
    return [(each.outcome, each.answer_ids, each.judged_by) for each in reversed(page.messages)]


async def test_catchup_puts_my_threads_first_and_starts_where_i_last_spoke(chat):
    async with chat.running():
        await chat.say("dee", "old news")
        await chat.say("ana", "wifi died")
        assert "Nothing new" in await chat.ask("ana", "!catchup")
        await chat.say("bo", "ana: which card")
        await chat.say("bo", "and which kernel")
        await chat.say("eve", "release is out", mentions=["ana"])
        await chat.say("cy", "lunch")
        assert (await chat.ask("ana", "unbraid: catchup")).splitlines() == [
            "Since you last spoke in room, just now: 4 messages in 3 threads.",
            '[1] Yours: "wifi died", 2 new. Latest: bo: and which kernel',
            '[2] Mentions you: "release is out", 1 new. Latest: eve: release is out',
            '[3] "lunch", 1 new. Latest: cy: lunch',
        ]
        await chat.say("fay", "a newer thread")
        assert "which card" in await chat.ask("ana", "!thread 1")
        assert "lunch" in await chat.ask("ana", "!thread cy")
        assert "no such conversation" in await chat.ask("ana", "!thread 99")
        assert "unbraid" not in await chat.ask("ana", "!threads")


QUERIES = (
    "threads",
    "thread 1",
    "thread ana",
    "thread",
    "catchup",
    "unanswered",
    "digest",
    "search hide",
    "similar hide it?",
)


async def test_no_command_shows_another_room_or_a_time_that_is_hidden_from_the_asker(chat):
    async with chat.running() as bot:
        await chat.say("ana", "how do I hide the secret?", room="other")
        root = await chat.say("ana", "how do I hide the secret?")
        await chat.say("bo", "try to hide it in a secret place", reply_to=root)
        await chat.say("cy", "who can hide a second secret?")
        await settled(bot)
        assert "secret" in await chat.ask("dee", "!similar hide the secret")
        chat.shown = {("other", "dee"): None, ("room", "dee"): datetime.now(UTC)}
        assert "secret" not in await chat.ask("dee", "!thread 1") + await chat.ask("dee", "!thread 2")
        await chat.say("bo", "or hide it in plain sight", reply_to=root)
        answers = [await chat.ask("dee", f"!{query}", reply_to=root) for query in (*QUERIES, "similar", "solved")]
        chat.shown["room", "dee"] = None
        assert await chat.ask("dee", "!threads") == "I cannot tell that you may read room."
    assert [answer for answer in answers if "secret" in answer] == []
    assert answers[1].splitlines()[1:] == ["… 2 earlier messages", "| bo: or hide it in plain sight"]


async def test_helpers_hear_of_a_question_with_only_a_me_too_and_of_no_old_answered_or_young_one(chat):
    chat.helpers, now = "staff", datetime.now(UTC)
    async with chat.running(notify_after=timedelta(seconds=0.4)):
        await chat.say("ana", "how did this work in 2019?", timestamp=now - timedelta(days=1))
        await chat.say("bo", "how do I boot?")
        await chat.say("cy", "bo: try the button")
        await chat.say("dee", "what happens in an hour?", timestamp=now + timedelta(hours=1))
        await chat.say("eve", "why is it slow?")
        await chat.say("fay", "eve: me too")
        notices = await until(lambda: chat.told("staff"))
    assert notices == ['Waiting in room: "why is it slow?" (eve, just now; replies, but no answer)']


async def test_a_question_inside_a_thread_is_listed_and_reaches_the_helpers(chat):
    chat.helpers = "staff"
    async with chat.running(notify_after=timedelta(seconds=0.3)):
        question, _ = await answered(chat)
        await chat.say("cy", GRUB, reply_to=question)
        assert await until(lambda: chat.told("staff")) == [f'Waiting in room: "{GRUB}" (cy, just now)']
        assert await chat.ask("dee", "!unanswered") == f'Unanswered in room:\n[1] "{GRUB}" (cy, just now)'
        assert FIX in await chat.ask("dee", "!thread 1")


async def test_the_digest_has_threads_sure_answers_links_to_other_replies_open_questions_and_helpers(chat):
    async with chat.running():
        then = datetime.now(UTC) - timedelta(days=2)
        _, answer = await answered(chat, timestamp=then)
        await chat.say("ana", "thanks, that worked", reply_to=answer, timestamp=then)
        await chat.say("eve", "is it down?", timestamp=then)
        await chat.say("fay", "eve: same here", url="https://chat.example/2", timestamp=then)
        await chat.say("cy", GRUB)
        title, *lines = (await chat.ask("dee", "!digest")).splitlines()
        assert GRUB in await chat.ask("dee", f"!thread {lines[-2][1]}")
        recent = await chat.ask("dee", "!digest 24h")
        assert [word in recent for word in ("grub", "wifi", "unbraid")] == [True, False, False]
        assert "is not a time" in await chat.ask("dee", "!digest lately")
        assert "Nothing was said" in await chat.ask("dee", "!digest 2999-01-01")
    assert title.startswith("6 messages in 3 threads in room since ")
    assert title.endswith("3 questions: 1 solved, 1 replied, 1 ignored. The median wait for a first reply was 0 s.")
    assert lines[:5] == [
        f'[1] "{WIFI}" (ana, bo; 3 messages, 2 days ago) https://chat.example/1',
        f"| bo: {FIX}",
        "| ana: thanks, that worked",
        '[2] "is it down?" (eve, fay; 2 messages, 2 days ago)',
        "| There are replies, the first from fay. https://chat.example/2",
    ]
    assert (lines[-3], lines[-1]) == ("1 open question:", "Who helped: bo, fay")


async def test_similar_finds_the_earlier_answer_in_another_room_and_marks_a_far_one_as_unsure(chat):
    async with chat.running() as bot:
        await answered(chat, room="other")
        await settled(bot)
        assert (await chat.ask("cy", f"!similar {AGAIN}")).splitlines() == [
            "Asked before:",
            f'[1] "{WIFI}" (ana in other, just now) https://chat.example/1',
            f"| bo: {FIX}",
        ]
        assert (await chat.ask("cy", "!thread 1")).startswith(f'In other: "{WIFI}"')
        assert "nothing close" in await chat.ask("cy", "!similar which birthday card for my aunt who bakes")
        assert "similar [question]" in await chat.ask("cy", "!similar")
        await chat.say("cy", AGAIN)
        about_my_last = await chat.ask("cy", "!similar")
    assert (FIX in about_my_last, AGAIN in about_my_last) == (True, False)


async def test_search_finds_words_and_shows_a_long_text_where_they_are(chat):
    async with chat.running():
        await answered(chat)
        assert await chat.ask("dee", "!search REBOOT firmware") == f"Found in room:\n[1] bo: {FIX} (just now)"
        assert WIFI in await chat.ask("dee", "!thread 1")
        assert "No message" in await chat.ask("dee", "!search pizza")
        await chat.say("eve", "a long log " * 100 + "segfault")
        assert "log segfault" in await chat.ask("dee", "!search segfault")
        assert "No message" in await chat.ask("dee", "!search answered")


@pytest.mark.parametrize("hints", [False, True])
async def test_only_with_hints_is_an_asker_told_once_of_an_earlier_answer_that_they_may_read(chat, hints):
    chat.shown["other", "ivy"] = None
    async with chat.running(hints=hints, bridges=("relay",)) as bot:
        await answered(chat, room="other")
        await chat.say("eve", GRUB, room="other")
        await settled(bot)
        await chat.say("cy", AGAIN)
        chat.listener.receive(chat.room, chat.past[-1])
        await chat.say("dee", GRUB)
        await chat.say("eve", "Thanks everyone, wifi card and kernel update are great now!")
        await chat.say("relay", f"<fay> {AGAIN}")
        await chat.say("gus", AGAIN, bot=True)
        await chat.say("hal", AGAIN, timestamp=datetime.now(UTC) - timedelta(hours=1))
        await chat.say("ivy", AGAIN)
        await chat.say("ana", AGAIN)
        await settled(bot)
    hint = [
        ("cy", "This may have been answered before:"),
        ("cy", f'"{WIFI}" (ana in other, just now) https://chat.example/1'),
        ("cy", f"| bo: {FIX}"),
    ]
    assert chat.sent == (hint if hints else [])


async def test_a_language_model_decides_the_hints_among_the_nearest(chat):
    async with chat.running(hints=True, pick=lambda text, nearest: nearest if text == GRUB else []) as bot:
        await answered(chat, room="other")
        await chat.say("cy", AGAIN)
        await chat.say("dee", GRUB)
        await settled(bot)
    assert {user for user, _ in chat.sent} == {"dee"}


@pytest.mark.parametrize(
    ("user", "text", "replies", "marks"),
    [
        ("ana", "!solved", True, True),
        ("ana", "Solved!", True, True),
        ("ana", "!solved cy", False, True),
        ("bo", "unbraid: solved", True, True),
        ("mod", "!solved", True, True),
        ("eve", "!solved", True, False),
        ("eve", "solved", True, False),
        ("ana", "!solved nobody", False, False),
        ("ana", "solved", False, False),
    ],
)
async def test_an_asker_or_a_helper_can_say_which_answer_solved_it(chat, user, text, replies, marks):
    chat.helpers, chat.shown = "staff", {("staff", each): None for each in ("ana", "bo", "eve")}
    async with chat.running() as bot:
        question, first = await answered(chat)
        better = await chat.say("cy", "the module was renamed", reply_to=question)
        await chat.say(user, text, reply_to=better if replies else None)
        expected = ("solved", [better], "correction") if marks else ("answered", [first], "model")
        assert await judged(chat, bot) == [expected]
    assert bool(chat.sent) == (text.rstrip("!").lower() != "solved")


async def test_solved_in_a_native_thread_or_of_what_the_model_took_for_no_question(chat):
    async with chat.running() as bot:
        question, answer = await answered(chat)
        await chat.say("ana", "solved", in_thread=question)
        fix = await chat.say("dee", "turn it off and on", reply_to=await chat.say("cy", "my printer is dead"))
        assert await chat.ask("cy", "!solved", reply_to=fix) == 'Marked as solved: "my printer is dead"'
        assert await judged(chat, bot) == [("solved", [answer], "correction"), ("solved", [fix], "correction")]
