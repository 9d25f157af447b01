"""Strangers who each put a question to one helper. The wording is alike on purpose."""

from itertools import product

import pytest

from unbraid.models import Disentangler

THINGS = ["invoice", "password", "API key", "subscription", "webhook", "profile picture"]
WORDINGS = [
    "how do I change my {}?",
    "my {} stopped working after the update",
    "can you help me with my {}",
    "hi, where can I find the {} settings?",
    "I get an error when I open the {} page, any idea why?",
]
QUESTIONS = [wording.format(thing) for wording, thing in product(WORDINGS, THINGS)]
ANSWERS = ["Open Settings, then Account, and try again.", "Could you send me the exact error?", "Let me check that."]
FOLLOW_UPS = ["thanks, that worked", "@helper it still fails", "I tried that already"]


@pytest.mark.parametrize("answer", [None, "{answer}", "@{asker} {answer}"])
@pytest.mark.parametrize("bot", [False, True])
@pytest.mark.parametrize("follows_up", [False, True])
def test_each_stranger_gets_a_thread_and_keeps_it(engine, answer, bot, follows_up):
    merged, kept, answered = [], [], []
    for pace in (15, 120, 1200):
        room = Disentangler(engine)
        for number in range(30):
            asker, time = f"customer{number}", 1_700_000_000 + number * pace
            asked = room.add(asker, f"@helper {QUESTIONS[number * 7 % 30]}", timestamp=time)
            merged.append(asked.parent_id is not None)
            if answer:
                text = answer.format(asker=asker, answer=ANSWERS[number % 3])
                reply = room.add("helper", text, timestamp=time + pace // 5, bot=bot)
                answered.append(reply.thread_id == asked.thread_id)
            if follows_up:
                again = room.add(asker, FOLLOW_UPS[number % 3], timestamp=time + pace // 2)
                kept.append(again.thread_id == asked.thread_id)
    assert sum(merged) <= 0.05 * len(merged)
    assert sum(kept) >= 0.95 * len(kept)
    assert sum(answered) >= 0.95 * len(answered)
