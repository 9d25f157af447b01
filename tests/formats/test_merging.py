import json
import random
from datetime import timedelta

import pytest

from tests.formats.exports import (
    START,
    History,
    discord,
    edited,
    irc,
    numbered,
    talk,
    telegram,
    texts,
    untimed,
    whatsapp,
    with_ids,
)
from tests.formats.samples import slack_export, slack_message, zipped
from unbraid.formats import ReadOptions
from unbraid.formats.merge.archive import open_archive

CHAT = talk(range(30))
SEEDS = 12
STRANGERS = ("Di", "Ed", "Flo")
NEXT_DAY = START + timedelta(days=1)


@pytest.fixture
def merged(reader):
    """Each channel's messages, from files of one name unless they come as (name, content)."""

    def warn(notice):
        merge.warnings.append(notice.code)
        merge.told += notice.detail

    def merge(*files, **options):
        named = [file if isinstance(file, tuple) else ("_chat.txt", file) for file in files]
        paths = [reader.save(content, f"{number}/{name}") for number, (name, content) in enumerate(named)]
        with open_archive(paths, ReadOptions(**options), warn) as archive:
            return {chat.name: list(archive.spool.messages(chat)) for chat in archive.chats}

    merge.warnings, merge.told = [], ""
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


def test_one_id_of_the_platform_finds_a_chat_under_another_file_name(merged):
    ids = [f"1710928800.{number:06}" for number in range(30)]
    files = ("old.jsonl", with_ids(CHAT[:20], ids[:20])), ("new.jsonl", with_ids(CHAT[19:], ids[19:]))
    assert said(merged(*files)) == [texts(CHAT)]


def test_a_second_download_of_a_day_in_a_slack_folder_is_not_dropped_in_silence(merged):
    files = {"general/2024-03-20.json": slack_day(CHAT[:20]), "general/2024-03-20 (1).json": slack_day(CHAT[10:])}
    assert (said(merged(("slack.zip", zipped(files)))), merged.warnings) == ([texts(CHAT[:20])], ["unreadable_file"])


def test_files_that_only_follow_each_other_stay_apart_with_a_word_on_how_to_join_them(merged):
    files = ("march.txt", whatsapp(CHAT[:20])), ("april.txt", whatsapp(CHAT[20:]))
    assert (list(merged(*files)), "--channel" in merged.told) == (["march", "april"], True)
    assert said(merged(*files, channel="march")) == [texts(CHAT)]


def test_a_log_that_begins_with_a_line_without_a_time_doubles_nothing(merged):
    join = "=== Di has joined #help\n"
    [found] = said(merged(irc(CHAT[:10]) + join + irc(CHAT[10:20]), join + irc(CHAT[10:])))
    assert found == [*texts(CHAT[:10]), "Di has joined #help", *texts(CHAT[10:])]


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


def test_renames_and_a_deleted_root_in_a_later_slack_export_double_nothing(merged):
    def export(name, root):
        day = [
            slack_message("1710407100.000100", text="<@U1> has joined the channel", subtype="channel_join"),
            slack_message("1710407160.000100", thread_ts="1710407160.000100", **root),
            slack_message("1710407220.000100", "U2", "<@U1> try this", thread_ts="1710407160.000100"),
        ]
        users = [{"id": "U1", "name": name}, {"id": "U2", "name": f"{name}'s friend"}]
        return "slack.zip", zipped(slack_export({"general/2024-03-14.json": day}) | {"users.json": json.dumps(users)})

    deleted = {"user": "USLACKBOT", "subtype": "tombstone", "text": "This message was deleted."}
    files = export("ana", {"text": "my password is x"}), export("Ana L", deleted)
    assert said(merged(*files)) == [["@Ana L has joined the channel", "This message was deleted.", "@Ana L try this"]]
    assert "password" not in str(said(merged(*reversed(files))))


def rows(lines, prefix):
    return with_ids(lines, (f"{prefix}{number}" for number in range(len(lines))))


def slack_day(lines):
    return json.dumps([slack_message(f"{moment.timestamp():.6f}", author, text) for moment, author, text in lines])


@pytest.mark.parametrize("start", [START + timedelta(seconds=7), START + timedelta(hours=3)])
@pytest.mark.parametrize(
    ("name", "export"),
    [
        ("day.json", lambda lines, _: slack_day(lines)),
        ("messages.jsonl", rows),
        ("WhatsApp Chat with Family.txt", lambda lines, _: whatsapp(lines).replace(": ", " created group\n", 1)),
    ],
)
def test_a_name_and_people_in_common_mix_no_chats_and_the_warning_says_how_to_join_them(merged, name, export, start):
    files = (name, export(CHAT, "a")), (name, export(talk(range(12), topic="cake", start=start), "b"))
    assert [len(chat) for chat in merged(*files).values()] == [30, 12]
    assert (merged.warnings, "--channel" in merged.told) == (["other_chat"], True)
    if start.hour > START.hour:
        assert [len(chat) for chat in merged(*files, channel="one").values()] == [42]


def test_one_days_file_of_three_channels_is_three_chats(reader):
    days = [slack_day(talk(range(5), start=START + timedelta(hours=hour))) for hour in range(3)]
    names = "2024-03-20.json", "2024-03-20 (1).json", "2024-03-20 (2).json"
    with open_archive(list(map(reader.save, days, names)), ReadOptions()) as archive:
        assert list(map(len, archive.chats)) == [5, 5, 5]


def test_a_channel_column_joins_a_table_to_the_next(merged):
    later = talk(range(5), topic="cake", start=NEXT_DAY)
    files = [
        rows(lines, key).replace('{"id"', '{"channel": "help", "id"') for lines, key in ((CHAT, "a"), (later, "b"))
    ]
    assert said(merged(*files)) == [texts(CHAT + later)]


@pytest.mark.parametrize("export", [whatsapp, irc, untimed, numbered])
@pytest.mark.parametrize(
    "names",
    [
        ("a/log.txt", "b/log.txt"),
        ("old.txt", "new.txt"),
        ("_chat.txt", "_chat 2.txt"),
        ("log-2024-03-20.txt", "log-2024-03-20.log"),
    ],
)
def test_overlapping_exports_in_one_zip_are_merged(merged, export, names):
    files = dict(zip(names, (export(CHAT[:20]), export(CHAT[10:])), strict=True))
    assert said(merged(("both.zip", zipped(files)))) == [texts(CHAT)]


def test_overlapping_zips_in_one_folder_are_merged(reader):
    for name, lines in {"march.zip": CHAT[:20], "april.zip": CHAT[10:]}.items():
        reader.save(zipped({"_chat.txt": whatsapp(lines)}), f"exports/{name}")
    with open_archive([reader.folder / "exports"], ReadOptions()) as archive:
        assert [message.text for message in archive.messages()] == texts(CHAT)


def test_a_zip_keeps_two_rooms_apart_and_a_logs_days_together(merged):
    cake = talk(range(5), topic="cake", start=NEXT_DAY)
    files = {"a/messages.jsonl": rows(CHAT, "a"), "b/messages.jsonl": rows(cake, "b")}
    assert said(merged(("rooms.zip", zipped(files)))) == [texts(CHAT), texts(cake)]
    [days] = merged(("days.zip", zipped({f"#help/2024-03-2{day}.log": irc(CHAT) for day in range(3)}))).values()
    assert [(each.id, each.text) for each in days] == list(zip(map(str, range(90)), texts(CHAT) * 3, strict=True))


def test_a_days_log_that_was_saved_twice_in_one_folder_doubles_nothing(merged):
    files = {"#help/2024-03-20.log": irc(CHAT[:20]), "#help/2024-03-20.txt": irc(CHAT[10:])}
    assert said(merged(("days.zip", zipped(files)))) == [texts(CHAT)]


@pytest.mark.parametrize("note", ["Diese Nachricht wurde gelöscht.", "Se eliminó este mensaje", "Bu mesaj silindi"])
def test_a_deletion_holds_in_the_phones_language_even_if_the_longer_export_lacks_it(merged, note):
    deleted = [*CHAT[:10], (*CHAT[10][:2], note), *CHAT[11:]]
    assert said(merged(whatsapp(deleted[:20]), whatsapp(CHAT))) == [texts(deleted)]


def test_a_repeat_in_the_minute_between_two_exports_is_kept(merged):
    ok = (CHAT[9][0], "Ana", "ok")
    assert said(merged(whatsapp([*CHAT[:10], ok]), whatsapp([ok, *CHAT[10:]]), channel="family")) == [
        texts([*CHAT[:10], ok, ok, *CHAT[10:]])
    ]


def test_equal_messages_with_other_ids_are_two(merged):
    oks = [(START, "Ana", "ok")] * 4
    assert said(merged(rows(oks, "a"), rows(oks, "b"), channel="one")) == [["ok"] * 8]


@pytest.mark.parametrize("place", [10, 20])
def test_a_deletion_is_not_taken_for_an_edit(merged, place):
    def export(last, *sayings):
        return whatsapp([*CHAT[:place], *((CHAT[place - 1][0], "Di", text) for text in sayings), *CHAT[place:last]])

    def by_di(*files):
        return [message.text for chat in merged(*files).values() for message in chat if message.author == "Di"]

    first = export(20, "wrong group, sorry", "lunch at noon?")
    assert by_di(first, export(30, "lunch at one?")) == ["wrong group, sorry", "lunch at one?"]
    placeholder = export(30, "This message was deleted", "lunch at noon?")
    assert by_di(first, placeholder) == by_di(placeholder, first) == ["This message was deleted", "lunch at noon?"]
    if place == 20:  # the first export may have been made before the second message was written
        assert by_di(export(20, "wrong group"), export(30, "lunch?")) == ["wrong group", "lunch?"]


@pytest.mark.parametrize("form", [whatsapp, numbered, discord, irc, untimed, with_ids])
def test_whatever_people_did_between_exports_each_message_comes_once_in_order_and_as_last_written(merged, form):
    for seed in range(SEEDS):
        history = History(chance := random.Random(seed), form)
        files = history.exports if form in (irc, untimed) else chance.sample(history.exports, 3)
        [found] = said(merged(*files))
        assert [text.rstrip("!") for text in found] == history.first, seed
        assert all(found[number] == history.lines[number][2] for number in history.held[2]), seed
