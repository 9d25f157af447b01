from datetime import UTC, datetime, timedelta

from tests.bots.chat import settled, until
from tests.bots.platforms import on, with_history, with_replies
from unbraid.bots.lines import BREAK

HOSTILE = "how do I stop @everyone @room <!channel> <@UBO> cy **pinging** [x](https://a.example)?"


@on("inspircd", "ngircd", "slack", "discord")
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
async def test_downtime_and_a_lost_connection_leave_no_gap_and_no_old_command_is_answered(chat):
    await chat.say("ana", "before the bot's time")
    async with chat.running():
        root = await chat.say("ana", "one")
        await chat.arrived("one")
    await chat.say("bo", "two", in_thread=root)
    await chat.say("ana", "!threads")
    await chat.say("ana", "three")
    async with chat.running() as bot:
        await chat.arrived("three")
        await chat.cut()
        await chat.say("bo", "four")
        await chat.connected()
        await chat.say("bo", "five")
        await chat.arrived("five")
        await settled(bot)
    assert await chat.texts() == ["one", "two", "three", "four", "five"]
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
    assert (named.author, named.author_id, named.mentions) == ("bo", chat.account("bo"), [chat.account("ana")])


@with_history
async def test_native_threads_edits_and_deletions_are_passed_on_and_those_of_a_break_too(chat):
    async with chat.running():
        root, typo, gone, secret = [await chat.say("ana", text) for text in ("wifi", "tpyo", "hunter1", "hunter2")]
        inside = await chat.say("bo", "hunter3", in_thread=root)
        await chat.edit("ana", root, "wifi died")
        await chat.delete("ana", gone)
        await chat.say("bo", "last")
        await chat.arrived("last")
    stored = await chat.stored()
    assert [each.text for each in stored] == ["wifi died", "tpyo", "", "hunter2", "hunter3", "last"]
    assert (stored[4].in_thread, stored[4].reply_to, stored[4].thread_id) == (root, None, root)
    assert (stored[0].url[:8], stored[2].deleted) == ("https://", True)
    await chat.delete("ana", secret)
    await chat.delete("bo", inside)
    await chat.edit("ana", typo, "typo")
    await chat.client.post(chat.channel, id="123", author="web", text="not from the platform")
    async with chat.running():
        assert await chat.texts() == ["wifi died", "typo", "", "", "", "last", "not from the platform"]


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
async def test_helpers_hear_once_of_an_open_rooms_question_and_a_private_room_is_shown_to_its_members_alone(
    chat, platform, caplog
):
    private = await chat.private_room("ana", "bo")
    helpers = await chat.create_room() if platform == "matrix" else chat.helpers
    async with chat.running(chat.adapter(helpers, [chat.room, private]), notify_after=timedelta(seconds=0.2)) as bot:
        await until(lambda: bot.watches(private))
        await chat.say("cy", HOSTILE)
        await until(lambda: chat.heard(helpers))
        await chat.say("bo", "how do I rotate the signing keys?", room=private)
        await until(lambda: "kept from the helpers" in caplog.text)
        await chat.say("bo", "hello")
        await chat.arrived("hello")
        assert [bool(await chat.shown_since(bot, user, private)) for user in ("bo", "cy")] == [True, False]
    (notice,) = await chat.heard(helpers)
    assert not any(ping in notice for ping in ("@everyone", "@room", "<@UBO>"))
    assert "**pinging**" in notice.replace(BREAK, "")
    assert await chat.heard(chat.room) == []
