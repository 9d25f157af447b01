"""What people have asked of such tools, from the chat's side and with the real model."""

import pytest

from tests.bots.memory_chat import MemoryChat
from tests.serving import serve_toy
from unbraid.models import Engine

QUESTION = "how do I get my wifi card working after the kernel update?"
OTHER = "does anyone know why grub shows a black screen when I boot from usb?"


@pytest.fixture(scope="module")
def url():
    with serve_toy(model=Engine.load("default", "cpu")) as address:
        yield address


@pytest.fixture
def unstarted(url):
    return MemoryChat(url)


async def test_a_question_stays_unanswered_until_another_person_replies(chat):
    async with chat.running():
        question = await chat.say("ana", QUESTION)
        await chat.say("ana", "anyone?")
        await chat.say("cy", "ana: thanks for asking, someone will help you soon", reply_to=question, bot=True)
        assert "wifi card" in await chat.ask("bo", "!unanswered")
        await chat.say("bo", "ana: install the firmware package for that wifi card")
        assert "wifi card" not in await chat.ask("bo", "!unanswered")


async def test_an_answer_in_two_lines_is_one_thread(chat):
    async with chat.running():
        for user, text in [("ana", QUESTION), ("cy", OTHER), ("bo", "ana: try modprobe iwlwifi"), ("bo", "and reboot")]:
            await chat.say(user, text)
        answer = await chat.ask("ana", "!thread")
    assert all(words in answer for words in ("wifi card", "try modprobe", "and reboot"))
    assert "grub" not in answer


async def test_correcting_an_answer_given_outside_the_native_thread_moves_its_replies_too(chat):
    async with chat.running():
        question = await chat.say("ana", QUESTION)
        await chat.say("ana", "it is an intel card", in_thread=question)
        stray = await chat.say("bo", "the firmware package was renamed")
        await chat.say("cy", "that fixed mine", reply_to=stray)
        await chat.arrived("that fixed mine")
        await chat.client.set_parent(chat.channel, stray, None)  # wherever the model put it, it starts out apart
        assert "that fixed mine" not in await chat.ask("ana", "!thread")
        await chat.client.set_parent(chat.channel, stray, question)
        answer = await chat.ask("ana", "!thread")
        await chat.say("bo", "glad to hear", reply_to=stray)
        assert (await chat.arrived("glad to hear")).thread_id == question
    assert all(words in answer for words in ("intel card", "was renamed", "that fixed mine"))


async def test_a_mention_by_id_counts_after_a_rename(chat):
    async with chat.running():
        question = await chat.say("ana", QUESTION)
        await chat.say("cy", OTHER)
        await chat.say("bo", "@zelda which version is that?", mentions=["ana"])
        assert (await chat.arrived("which version is that?")).thread_id == question
