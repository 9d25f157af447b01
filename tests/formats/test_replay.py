import pytest

from tests.formats.exports import edited, talk, telegram, texts, whatsapp
from tests.formats.samples import SAMPLES, json_lines, table
from tests.serving import serve_toy
from unbraid.client import Client
from unbraid.formats import pacing

KEY = "a-key-for-the-replay-tests"


@pytest.fixture(scope="module")
def url():
    with serve_toy(api_key=[KEY]) as address:
        yield address


@pytest.fixture
def replay(unbraid, reader, url):
    def run(content, channel, *flags):
        return unbraid("replay", reader.save(content), "--url", url, "--api-key", KEY, "--channel", channel, *flags)

    return run


def stored(url, channel):
    with Client(url, api_key=KEY) as client:
        return [(message.id, message.text) for message in client.iter_messages(channel)]


def test_a_log_is_posted_in_order_once_however_often_it_is_replayed(replay, url):
    log = "".join(f"[12:01] <ana> line {number}\n" for number in range(600))
    for _ in range(2):
        status, out, _ = replay(log, "#a/b", "--speed", "0")
        assert (status, f"Watch: {url}/#channel=%23a%2Fb" in out, "Posted 600 messages" in out) == (0, True, True)
    assert stored(url, "#a/b") == [(str(number), f"line {number}") for number in range(600)]


def test_another_log_is_not_mixed_into_a_channel(replay, url):
    assert replay("[12:01] <ana> one\n", "taken")[0] == 0
    status, _, err = replay("[12:01] <ana> other\n[12:02] <bo> two\n", "taken", "--speed", "0")
    assert (status, "--channel" in err, stored(url, "taken")) == (1, True, [("0", "one")])
    assert replay("[12:01] <ana> edited\n[12:02] <bo> two\n", "taken", "--skip-conflicts")[0] == 0
    assert stored(url, "taken") == [("0", "one"), ("~1", "two")]


def test_later_and_earlier_exports_are_merged_with_the_channel(replay, url):
    chat = talk(range(30))
    later = edited(chat, 12)
    for part, said in [
        (chat[5:20], "15 messages in"),
        (later[10:], "10 added, 1 updated, 9"),
        (chat[:15], "5 added, 0"),
    ]:
        status, out, _ = replay(whatsapp(part), "family", "--speed", "0")
        assert (status, said in out) == (0, True), out
    ids = [*(f"~{n}" for n in range(25, 30)), *map(str, range(15)), *(f"~{n}" for n in range(15, 25))]
    assert stored(url, "family") == list(zip(ids, texts(later), strict=True))


def test_with_no_channel_named_each_chat_finds_its_own(unbraid, reader, url):
    def replay(content, name):
        return unbraid("replay", reader.save(content, name), "--url", url, "--api-key", KEY, "--speed", "0")

    chat, other = talk(range(20), topic="cake"), talk(range(9), topic="tea")
    replay(telegram(chat[:9], 1, "Cooks"), "result.json")
    assert 'a channel of its own, "Cooks (2)"' in replay(telegram(chat[9:], 2, "Cooks"), "result.json")[2]
    replay(telegram(chat[9:], 1, "Bakers"), "result.json")
    replay(whatsapp(other[:6]), "old.txt")
    replay(whatsapp(other[2:]), "new.txt")
    assert [[text for _, text in stored(url, name)] for name in ("Cooks", "old")] == [texts(chat), texts(other)]


def test_a_refused_message_is_named_and_the_rest_are_posted(replay, url):
    content = json_lines(*({"author": "ana", "text": text} for text in ("a", "b" * 40_001, "c")))
    status, _, err = replay(content, "refused", "--speed", "0")
    assert (status, "message 1 was refused" in err, stored(url, "refused")) == (1, True, [("0", "a"), ("2", "c")])


def test_a_wrong_key_or_speed_is_an_error(replay):
    assert "401" in replay(SAMPLES["csv"], "no", "--api-key", "wrong")[2]
    assert "--speed" in replay(SAMPLES["csv"], "no", "--speed", "-1")[2]


def played(schedule, cost=0.0):
    """When each batch goes and how large it is, on a clock that only sleeping and posting move."""
    spent, sent = [], []
    for batch in pacing.batches(schedule, lambda: sum(spent), spent.append):
        sent.append((round(sum(spent), 3), len(batch)))
        spent.append(cost)
    return sent


def at(reader, *seconds):
    return reader.records(table(["time", "author", "text"], [[second, "ana", "hi"] for second in seconds]))


def test_speed_divides_the_logs_gaps_and_cuts_long_silences(reader):
    assert played(pacing.at_speed(at(reader, 0, 60, 60, 180, 90_000), 60)) == [(0, 1), (1, 2), (3, 1), (13, 1)]


def test_full_speed_goes_in_batches(reader):
    assert played(pacing.at_speed(at(reader, *range(1200)), 0)) == [(0, 500), (0, 500), (0, 200)]


def test_by_default_a_long_log_streams_for_half_a_minute_even_to_a_slow_service(reader):
    sent = played(pacing.evenly(at(reader, *range(1250)), 1250), cost=0.2)
    assert sum(size for _, size in sent) == 1250
    assert len(sent) > 100
    assert 29 < sent[-1][0] < 31
