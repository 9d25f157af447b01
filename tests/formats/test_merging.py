import random
from datetime import timedelta
from itertools import pairwise

import pytest

from tests.formats.exports import START, discord, edited, irc, numbered, talk, telegram, texts, untimed, whatsapp
from unbraid.formats import ReadOptions
from unbraid.formats.merge.archive import open_archive

CHAT = talk(range(30))
STRANGERS = ("Di", "Ed", "Flo")
NEXT_DAY = START + timedelta(days=1)


@pytest.fixture
def merged(reader):
    """Each channel's messages, from files of one name unless they come as (name, content)."""

    def merge(*files, **options):
        named = [file if isinstance(file, tuple) else ("_chat.txt", file) for file in files]
        paths = [reader.save(content, f"{number}/{name}") for number, (name, content) in enumerate(named)]
        with open_archive(paths, ReadOptions(**options), lambda notice: merge.warnings.append(notice.code)) as archive:
            return {chat.name: list(archive.spool.messages(chat)) for chat in archive.chats}

    merge.warnings = []
    return merge


def said(channels):
    return [[message.text for message in messages] for messages in channels.values()]


@pytest.mark.parametrize("export", [whatsapp, irc, untimed, numbered, discord, telegram])
@pytest.mark.parametrize("parts", [[(0, 20), (5, 30)], [(5, 30), (0, 20)], [(10, 15), (0, 30)], [(0, 30), (0, 30)]])
def test_overlapping_exports_give_each_message_once_and_in_order(merged, export, parts):
    channels = merged(*(export(CHAT[start:stop]) for start, stop in parts))
    assert said(channels) == [texts(CHAT)]
    assert len({message.id for messages in channels.values() for message in messages}) == 30


@pytest.mark.parametrize("export", [whatsapp, irc, untimed, numbered, discord])
@pytest.mark.parametrize("index", [5, 12, 19])
def test_the_later_exports_edit_is_applied(merged, export, index):
    later = edited(CHAT, index)
    assert said(merged(export(CHAT[:20]), export(later[5:]))) == [texts(later)]


def test_an_older_export_does_not_undo_an_edit(merged):
    later = edited(CHAT, 12)
    assert said(merged(whatsapp(later), whatsapp(CHAT[5:20]))) == [texts(later)]
    assert merged.warnings == ["older_text"]


@pytest.mark.parametrize("export", [whatsapp, irc, untimed, numbered])
@pytest.mark.parametrize("start", [START, NEXT_DAY])
@pytest.mark.parametrize("people", [("Ana", "Bo", "Cy"), STRANGERS])
def test_another_chat_of_the_same_name_gets_a_channel_of_its_own(merged, export, start, people):
    other = talk(range(12), people, "cake", start)
    channels = merged(export(CHAT), export(other))
    assert (list(channels), said(channels)) == (["_chat", "_chat (2)"], [texts(CHAT), texts(other)])
    assert merged.warnings == ["other_chat"]


@pytest.mark.parametrize("export", [discord, telegram])
def test_the_platforms_id_decides_whatever_the_names_and_people(merged, export):
    later = talk(range(5), STRANGERS, "cake", NEXT_DAY)
    assert said(merged(export(CHAT, "22"), export(later, "22", "renamed"))) == [texts(CHAT + later)]
    assert said(merged(export(CHAT, "22"), export(CHAT, "23"))) == [texts(CHAT)] * 2


def test_the_days_of_a_log_are_one_channel(merged):
    later = talk(range(5), topic="cake")
    channels = merged(("#help-2024-03-21.log", irc(later)), ("#help-2024-03-20.log", irc(CHAT)))
    assert (list(channels), said(channels)) == (["#help"], [texts(CHAT + later)])


def test_a_chat_is_recognised_under_another_file_name(merged):
    assert said(merged(("old.txt", whatsapp(CHAT[:20])), ("new.txt", whatsapp(CHAT[15:])))) == [texts(CHAT)]


def test_a_cut_within_a_minute_is_no_edit(merged):
    busy = talk(range(8), ("Ana",), step=20)
    assert said(merged(whatsapp(busy[:4]), whatsapp(busy[4:]), channel="family")) == [texts(busy)]


def test_a_renamed_contact_and_another_time_zone_double_nothing(merged):
    abroad = [(moment + timedelta(hours=5.5), author.replace("Bo", "Bo Lund"), text) for moment, author, text in CHAT]
    [messages] = merged(whatsapp(CHAT[:20]), whatsapp(abroad[5:])).values()
    assert [(each.timestamp, each.text) for each in messages] == [(moment, text) for moment, _, text in CHAT]


def test_replies_follow_their_parents_to_new_ids(merged):
    second = numbered(CHAT[5:9]).replace("text\n", "text,reply_to\n").replace("wifi 8", "wifi 8,1")
    [messages] = merged(numbered(CHAT[:8]), second).values()
    assert (messages[8].id, messages[8].reply_to, messages[5].id) == ("9", "6", "6")


@pytest.mark.parametrize("export", [whatsapp, numbered, discord, irc])
def test_any_overlapping_pieces_of_a_repetitive_chat_make_the_whole(merged, export):
    chance = random.Random(0)
    for _ in range(8):
        chat = [
            (moment, chance.choice("AB"), chance.choice(["ok", "ok", text]))
            for moment, _, text in talk(range(90), step=20)
        ]
        cuts = [0, *sorted(chance.sample(range(12, 78, 3), 2)), 90]
        pieces = [chat[max(0, start - 12) : stop] for start, stop in pairwise(cuts)]
        if export is not irc:
            chance.shuffle(pieces)
        assert said(merged(*map(export, pieces))) == [texts(chat)]
