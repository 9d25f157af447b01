import subprocess
import sys
from itertools import islice
from pathlib import Path

import pytest

from tests.serving import environment, eventually
from unbraid.client import Client, ServiceError, Unreachable
from unbraid.client.address import Address
from unbraid.client.feed import Subscription

EXAMPLE = Path(__file__).parents[2] / "examples" / "prompt_from_thread.py"


def texts(feed, number):
    return [event.message.text for event in islice(feed, number)]


def test_the_feed_resumes_after_each_break_with_nothing_missed_or_repeated(connect, client, proxy, channel):
    client.post(channel, author="ana", text="before")
    feed = connect(proxy.url).feed(channel)
    assert next(feed).type == "hello"
    for turn in "ab":
        proxy.cut()
        for number in range(3):
            client.post(channel, author="ana", text=f"{turn}{number}")
    assert texts(feed, 2) == ["a0", "a1"]
    proxy.cut()
    client.post(channel, author="ana", text="last")
    assert texts(feed, 5) == ["a2", "b0", "b1", "b2", "last"]


def test_the_feed_starts_from_a_cursor_and_keeps_to_a_thread(client, channel):
    for id, author in enumerate(["ana", "bo", "ana"]):
        client.post(channel, id=id, author=author, text=f"m{id}")
    _, first = islice(client.feed(channel, after="0"), 2)
    assert texts(islice(client.feed(channel, after=first.cursor), 1, None), 2) == ["m1", "m2"]
    assert texts(islice(client.feed(channel, after="0", thread="0"), 1, None), 2) == ["m0", "m2"]


def test_the_feed_of_many_channels_says_when_it_may_have_missed_something(connect, client, proxy, channel):
    feed = connect(proxy.url).feed_all(channel)
    assert next(feed).type == "hello"
    proxy.cut()
    assert next(feed).type == "gap"
    client.post(f"{channel}/x", author="ana", text="hi")
    assert next(feed).channel == f"{channel}/x"


def test_a_feed_that_cannot_open_is_an_error_and_not_a_silence(connect, client, proxy, channel):
    with pytest.raises(ServiceError, match="invalid_cursor"):
        next(client.feed(channel, after="nonsense"))
    proxy.cut(stay_down=True)
    with pytest.raises(Unreachable):
        next(connect(proxy.url, retries=0).feed(channel))


def test_a_frame_from_a_later_release_does_not_break_the_feed(url):
    subscription = Subscription(Address(url, ""), 0, "c")
    assert subscription.read('{"type": "notice", "message": "just text"}') is None


def test_the_example_prompts_with_the_thread_and_not_the_last_lines(url, channel):
    assert len(EXAMPLE.read_text().splitlines()) < 40
    command, variables = [sys.executable, EXAMPLE, channel], environment(UNBRAID_URL=url)
    with Client(url) as client, subprocess.Popen(command, env=variables, stdout=subprocess.PIPE, text=True) as bot:
        try:
            assert "Listening" in bot.stdout.readline()
            client.post(channel, id="q", author="ana", text="wifi died")
            client.post(channel, author="bo", text="who is for lunch")
            client.post(channel, id="ask", author="ana", text="helper: any ideas?", reply_to="q")
            (reply,) = eventually(lambda: [each for each in client.iter_messages(channel) if each.bot])
        finally:
            bot.terminate()
        assert bot.stdout.read().splitlines()[1:] == ["ana: wifi died", "ana: helper: any ideas?", ""]
    assert reply.reply_to == "ask"
