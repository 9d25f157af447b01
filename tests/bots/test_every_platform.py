from datetime import UTC, datetime, timedelta

from tests.bots.chat import until
from tests.bots.platforms import everywhere, on, with_history, with_replies
from unbraid.bots.lines import BREAK

HOSTILE = "how do I stop @everyone @room <!channel> <@UBO> cy **pinging** [x](https://a.example)?"


@everywhere
async def test_messages_arrive_in_order_and_the_bot_is_silent_until_asked(chat):
    said = [(user, f"{user} says <{n}> & ü") for n in range(2) for user in ("ana", "bo", "cy")]
    async with chat.running():
        for user, text in said:
            await chat.say(user, text)
        await chat.arrived(said[-1][1])
        stored = await chat.stored()
        assert [(each.author, each.text, each.author_id) for each in stored] == [
            (user, text, chat.account(user)) for user, text in said
        ]
        assert await chat.told("ana") == []

        answer = await chat.ask("ana", "!threads")
        assert [line[:3] for line in answer.splitlines()[1:]] == ["[1]", "[2]", "[3]"]
        assert "bo says <1> & ü" in await chat.ask("ana", "!thread 2")
        command, reply = (await chat.stored(system=True))[-2:]
        assert (reply.bot, reply.reply_to, reply.parent_id) == (True, command.id, command.id)
        assert "says" not in reply.text
    assert await chat.heard(chat.room) == await chat.told("bo") == []


@with_history
async def test_native_threads_edits_and_deletions_are_passed_on(chat):
    async with chat.running():
        root = await chat.say("ana", "wifi died")
        other = await chat.say("bo", "my password is hunter2")
        inside = await chat.say("bo", "which card", in_thread=root)
        await chat.edit("ana", root, "wifi died today")
        await chat.delete("bo", other)
        await chat.say("ana", "done")
        await chat.arrived("done")
        stored = {each.id: each for each in await chat.stored()}
    assert (stored[inside].in_thread, stored[inside].reply_to, stored[inside].thread_id) == (root, None, root)
    assert (stored[root].text, stored[other].text, stored[other].deleted) == ("wifi died today", "", True)
    assert stored[root].url.startswith("https://")
    assert len(stored) == 4


@with_history
async def test_downtime_and_a_lost_connection_leave_no_gap_and_no_old_command_is_answered(chat):
    await chat.say("ana", "before the bot's time")
    async with chat.running():
        root = await chat.say("ana", "one")
        await chat.arrived("one")
    await chat.say("bo", "two", in_thread=root)
    await chat.say("ana", "!threads")
    await chat.say("ana", "three")
    async with chat.running():
        await chat.arrived("three")
        await chat.cut()
        await chat.say("bo", "four")
        await chat.connected()
        await chat.say("bo", "five")
        await chat.arrived("five")
        await chat.ask("bo", "!unanswered")
    assert (await chat.texts())[:-1] == ["one", "two", "three", "four", "five"]
    assert await chat.told("ana") == []


@with_history
async def test_history_from_2019_keeps_its_times_marks_its_roots_and_can_be_loaded_again(chat, caplog):
    times = [datetime(2019, 3, 1, 12, minute, tzinfo=UTC) for minute in range(5)]
    root = await chat.say("ana", "old 0", at=times[0])
    for number in range(1, 5):
        await chat.say("bo", f"old {number}", at=times[number], in_thread=root if number in (2, 4) else None)
    async with chat.running(backfill=times[0]):
        await chat.say("bo", "live reply", in_thread=await chat.say("cy", "live root"))
        await chat.arrived("live reply")
    stored = await chat.stored()
    async with chat.running(backfill=times[0]):
        assert await chat.stored() == stored
    assert [each.text for each in stored] == [*(f"old {number}" for number in range(5)), "live root", "live reply"]
    assert ([each.timestamp for each in stored[:5]], stored[4].thread_id) == (times, root)
    assert [(each.id, each.parent_id) for each in stored if each.new_thread] == [(root, None)]
    assert "refused" not in caplog.text


@with_replies
async def test_a_native_reply_a_bots_line_and_a_mention_after_a_rename_are_passed_on(chat):
    async with chat.running():
        question = await chat.say("ana", "wifi died")
        await chat.say("cy", "someone will help you soon", reply_to=question, bot=True)
        await chat.rename("ana", "zelda")
        mention = chat.mention("ana", "zelda")
        await chat.say("bo", mention.pop("text") + " which version", **mention)
        await chat.arrived("which version")
    _, reply, named = await chat.stored()
    assert (reply.bot, reply.thread_id, reply.source) == (True, question, "reply")
    assert (named.bot, named.mentions) == (False, [chat.account("ana")])


@with_history
async def test_what_changed_while_the_bot_was_away_is_reconciled(chat):
    async with chat.running():
        root, typo, secret = [await chat.say("ana", text) for text in ("root", "tpyo", "hunter2")]
        inside = await chat.say("bo", "hunter3", in_thread=root)
        await chat.say("bo", "last")
        await chat.arrived("last")
    await chat.delete("ana", secret)
    await chat.delete("bo", inside)
    await chat.edit("ana", typo, "typo")
    await chat.client.post(chat.channel, id="123", author="web", text="not from the platform")
    async with chat.running():
        assert await chat.texts() == ["root", "typo", "", "", "last", "not from the platform"]


@with_replies
async def test_a_private_room_is_shown_to_its_members_alone_and_not_to_the_helpers(chat, platform, caplog):
    private = await chat.private_room("ana", "bo")
    helpers = await chat.create_room() if platform == "matrix" else chat.helpers
    async with chat.running(chat.adapter(helpers, [chat.room, private]), notify_after=timedelta(seconds=0.2)) as bot:
        await until(lambda: bot.watches(private))
        await chat.say("ana", "how do I rotate the signing keys?", room=private)
        await until(lambda: "kept from the helpers" in caplog.text)
        found = [await chat.ask(user, "!similar how to rotate signing keys") for user in ("bo", "cy")]
    assert ["signing keys" in each for each in found] == [True, False]
    assert await chat.heard(helpers) == []


@on("slack", "discord")
async def test_redelivered_events_are_stored_and_answered_once(chat):
    async with chat.running():
        id = await chat.say("ana", "one")
        await chat.edit("ana", id, "one, edited")
        await chat.ask("ana", "!threads")
        await chat.redeliver()
        await chat.ask("bo", "!threads")
    assert [text for text in await chat.texts() if "answered" not in text] == ["one, edited"]
    assert len(await chat.told("ana")) == 1


@with_replies
async def test_helpers_hear_once_of_a_waiting_question_and_its_text_pings_nobody(chat, platform):
    helpers = await chat.create_room() if platform == "matrix" else chat.helpers

    async def heard(words):
        return [line for line in await chat.heard(helpers) if words in line]

    async with chat.running(chat.adapter(helpers), notify_after=timedelta(seconds=0.3)):
        await chat.say("ana", HOSTILE)
        await until(lambda: heard("how do I stop"))
        await chat.say("bo", "why is my screen black?")
        await until(lambda: heard("screen black"))
    (notice,) = await heard("how do I stop")
    assert not any(ping in notice for ping in ("@everyone", "@room", "<@UBO>"))
    assert "**pinging**" in notice.replace(BREAK, "")
    assert await chat.heard(chat.room) == []
