"""Files in the layout of each exporter: where a message's words may hide, and how a chat's files join."""

import io
import json
import tarfile

import pytest

from tests.formats import samples
from tests.formats.samples import CASES, discord_message, document, json_lines, slack_message, telegram_message, zipped
from unbraid.formats import FormatError

EXPECTED = json.loads((CASES / "expected.json").read_text(encoding="utf-8"))


def links(records):
    return [((m := record.message).id, m.in_thread, m.new_thread) for record in records]


def at(minute):
    return f"2024-03-14T09:{minute:02}:00+00:00"


@pytest.mark.parametrize("name", EXPECTED)
def test_an_exporters_file_gives_its_messages(reader, name):
    expected, records = EXPECTED[name], reader.path(CASES / name)
    spoken = [record.message for record in records if record.message.kind != "system"]
    assert [message.author for message in spoken] == expected["authors"]
    assert expected.get("first_timestamp") in (None, spoken[0].timestamp.isoformat())
    texts = "\0".join(message.text for message in spoken)
    assert [words for words in expected.get("contains", ()) if words not in texts] == []
    assert [words for words in expected.get("lacks", ()) if words in texts] == []
    replies = {spoken[int(place)].id: spoken[to].id for place, to in expected.get("reply_positions", {}).items()}
    replies |= {key: parent for key, parent in expected.get("replies", {}).items() if parent}
    assert {m.id: m.reply_to or m.in_thread for m in spoken if m.reply_to or m.in_thread} == replies
    assert sorted({record.channel for record in records}) == expected.get("channels", [records[0].channel])
    assert sorted({m.metadata["topic"] for m in spoken if m.metadata}) == expected.get("topics", [])
    assert reader.warnings == []


def section(*elements):
    return {"type": "rich_text_section", "elements": elements}


RICH = section(
    {"type": "user", "user_id": "U2"}, {"type": "text", "text": " a <b:c> "}, {"type": "emoji", "name": "tada"}
)
FORM = {"type": "section", "text": {"type": "mrkdwn", "text": "Disk full"}, "fields": [{"text": "on <#C1>"}]}
BUTTONS = {"type": "actions", "elements": [{"type": "button", "text": {"text": "Approve"}}]}


@pytest.mark.parametrize(
    ("fields", "text"),
    [
        ({"blocks": [{"type": "rich_text", "elements": [RICH]}]}, "@Bo Li a <b:c> :tada:"),
        ({"text": "This content can't be displayed.", "blocks": [FORM, BUTTONS]}, "Disk full\non #help"),
        ({"text": "Alert", "blocks": [FORM]}, "Alert\nDisk full\non #help"),
        ({"attachments": [{"fallback": "[no preview]", "blocks": [FORM]}]}, "Disk full\non #help"),
        (
            {"text": "Build", "attachments": [{"title": "7", "fields": [{"title": "Is", "value": "red"}]}]},
            "Build\n7\nIs: red",
        ),
        ({"text": "see", "attachments": [{"is_share": True, "from_url": "u", "text": "the fix"}]}, "see\nthe fix"),
        ({"text": "see", "attachments": [{"from_url": "u", "text": "a page's preview"}]}, "see"),
        ({"files": [{"name": "a&b.log"}, {"mode": "tombstone"}]}, "[a&b.log] [file]"),
    ],
)
def test_slack_words_are_found_in_blocks_cards_and_files(reader, fields, text):
    day = [slack_message("1.0", **{"text": ""} | fields)]
    assert reader.messages(zipped(samples.slack_export({"help/2024-03-14.json": day})))[0].text == text


def test_slackdumps_replies_come_once_and_in_order_under_a_root_that_starts_a_thread(reader):
    root, broadcast = slack_message("1.0", thread_ts="1.0"), slack_message("3.0", thread_ts="1.0")
    messages = [root | {"slackdump_thread_replies": [root, broadcast]}, slack_message("2.0"), broadcast]
    records = reader.records(document({"channel_id": "C1", "name": "ops", "messages": messages}))
    assert links(records) == [("1.0", None, True), ("2.0", None, False), ("3.0", "1.0", False)]
    assert (records[0].channel, records[0].origin.key, records[0].without_reply().new_thread) == (
        "ops",
        "slack:C1",
        False,
    )


def test_enterprise_grids_workspaces_do_not_merge(reader):
    files = {"org_users.json": [{"id": "U1", "name": "ana"}], "channels.json": [{"id": "C0", "name": "all"}]}
    files["all/2024-03-14.json"] = [slack_message("1.0")]
    for number, team in enumerate(["red", "white"], 1):
        files[f"teams/{team}/channels.json"] = [{"id": f"C{number}", "name": "general"}]
        files[f"teams/{team}/general/2024-03-14.json"] = [slack_message("1.0")]
    assert [(r.channel, r.origin.key, r.message.author) for r in reader.records(zipped(files))] == [
        ("all", "slack:C0", "ana"),
        ("general", "slack:C1", "ana"),
        ("general (white)", "slack:C2", "ana"),
    ]
    assert reader.records(zipped(files), channel="general (white)")[0].message.url.startswith(
        "https://slack.com/archives/C2/"
    )


def discord_thread(root, title, *messages):
    channel = {"id": str(root), "type": "GuildPublicThread", "categoryId": "20", "category": "help", "name": title}
    return {"guild": {"id": "10"}, "channel": channel, "messages": messages}


def test_a_discord_threads_file_joins_the_message_that_started_it(reader):
    root, made = discord_message(1, timestamp=at(1)), discord_message(3, timestamp=at(3), type="ThreadCreated")
    files = {
        "a.json": discord_thread(1, "Greetings", root, discord_message(2, timestamp=at(2))),
        "b.json": discord_thread(3, "Bed levelling", discord_message(4, timestamp=at(4))),
        "c.json": samples.discord_export(root, made),
    }
    records = reader.records(zipped(files))
    assert links(records) == [("1", None, True), ("2", "1", False), ("3", None, True), ("4", "3", False)]
    assert [record.message.text for record in records[::2]] == ["hi", "Bed levelling"]
    assert {(record.channel, record.origin.key) for record in records} == {("help", "discord:20")}
    assert (records[1].message.url, reader.warnings) == ("https://discord.com/channels/10/1/2", [])


def test_a_forum_posts_title_leads_its_first_message(reader):
    records = reader.records(document(discord_thread(1, "Why the clog?", discord_message(1), discord_message(2))))
    assert links(records) == [("1", None, True), ("2", "1", False)]
    assert records[0].message.text == "Why the clog?\nhi"


def test_overlapping_exports_in_one_archive_give_each_message_once_as_last_edited(reader):
    one, two, three = (discord_message(number, timestamp=at(number)) for number in (1, 2, 3))
    edited = two | {"content": "edited", "timestampEdited": at(9)}
    records = reader.records(
        zipped({"a": samples.discord_export(two, three), "b": samples.discord_export(one, edited)})
    )
    assert [(r.message.id, r.message.text) for r in records] == [("1", "hi"), ("2", "edited"), ("3", "hi")]
    assert (records[1].edited_at.isoformat(), reader.warnings) == (at(9), [])


def test_partitions_without_ids_are_one_channel_in_the_order_of_their_numbers(reader):
    row = "AuthorID,Author,Date,Content,Attachments,Reactions\n1,ana,2024-03-14,{},,\n"
    parts = {"help [2] [part 10].csv": 10, "help [2] [part 2].csv": 2, "help [2].csv": 1}
    records = reader.records(zipped({name: row.format(number) for name, number in parts.items()}))
    assert [(r.channel, r.message.text) for r in records] == [("help [2]", "1"), ("help [2]", "2"), ("help [2]", "10")]


def test_discords_plain_text_with_its_sections(reader):
    rule = "=" * 62
    records = reader.records(
        f"{rule}\nGuild: Makers\nChannel: Text / help\nTopic: printers\n{rule}\n\n"
        "[14-Mar-24 09:15 AM] ana#0001 (pinned)\none\n\ntwo: three\n\n{Reactions}\n👍 (2)\n\n"
        "[14-Mar-24 09:16 AM] bo\n\n\n{Attachments}\nhttps://example.org/1/bed%20mesh.png?ex=1\n\n\n"
        "[14-Mar-24 09:17 AM] bo\n\n\n{Forwarded Message}\nshut today\nOriginally sent: 13-Mar-24 09:00 AM\n\n\n"
        f"[14-Mar-24 09:18 AM] zoe\nPinned a message.\n\n\n{rule}\nExported 4 message(s)\n{rule}\n"
    )
    assert [(r.channel, r.message.author, r.message.kind, r.message.text) for r in records] == [
        ("help", "ana", "message", "one\n\ntwo: three"),
        ("help", "bo", "message", "[bed mesh.png]"),
        ("help", "bo", "message", "shut today"),
        ("help", "zoe", "system", "Pinned a message."),
    ]


def telegram(**fields):
    return document(samples.telegram_chat(telegram_message(1, text="", **fields)))


def discord(**fields):
    return samples.discord_export(discord_message(1, content="", **fields))


def messenger(**fields):
    return document({"messages": [{"sender_name": "ana", "timestamp_ms": 1710407100000, **fields}]})


def plain(text):
    return {"type": "plain", "text": text}


RICH_BLOCKS = [
    {"type": "heading", "level": 1, "text": plain("Plan")},
    {"type": "list", "kind": "bullet", "items": [{"content": "text", "text": plain("pack")}]},
    {"type": "table", "title": {"type": "empty"}, "rows": [{"cells": [{"text": plain("a")}, {"text": plain("b")}]}]},
    {"type": "photo", "photo": "photos/1.jpg", "caption": {"text": {"type": "empty"}}},
]
WORDLESS = {
    "[bed.png]": discord(attachments=[{"fileName": "bed.png"}]),
    "[Wave]": discord(stickers=[{"name": "Wave"}]),
    "Status: down": discord(embeds=[{"title": "", "fields": [{"name": "Status", "value": "down"}]}]),
    "[plan.pdf]": discord(forwardedMessage={"content": "", "attachments": [{"fileName": "plan.pdf"}]}),
    "[a.png]": "AuthorID,Author,Date,Content,Attachments,Reactions\n1,ana,2024-03-14,,https://example.org/a.png?x=1,\n",
    "[notes.txt]": telegram(file="(File not included.)", file_name="notes.txt"),
    "[photo]": telegram(photo="(File not included. Change data exporting settings to download.)"),
    "[sticker 👍]": telegram(file="stickers/a.webp", media_type="sticker", sticker_emoji="👍"),
    "[location]": telegram(location_information={"latitude": 1}),
    "Plan\npack\na | b\n[photo]": telegram(rich_message={"blocks": RICH_BLOCKS}),
    "[7.jpg]": messenger(photos=[{"uri": "messages/inbox/a_1/photos/7.jpg"}]),
    "https://example.org": messenger(content="ana sent an attachment.", share={"link": "https://example.org"}),
    "[cv.doc]": json_lines({"user": "ana", "text": "", "files": [{"name": "cv.doc"}]}),
}


@pytest.mark.parametrize("text", WORDLESS)
def test_a_message_with_no_text_of_its_own_shows_what_it_holds(reader, text):
    assert ([message.text for message in reader.messages(WORDLESS[text])], reader.warnings) == ([text], [])


@pytest.mark.parametrize("content", [telegram(), "[12:01] *** Joins: ana (a@example.org)\n", "author,text\nana,\n"])
def test_a_file_in_which_nobody_speaks_does_not_pass_in_silence(reader, content):
    reader.records(content)
    assert ["may have been misread" in warning for warning in reader.warnings] == [True]


def telegram_page(*messages):
    header = '<div class="page_header"><div class="content"><div class="text bold">\nTrip\n </div></div></div>'
    body = f'<div class="page_body chat_page"><div class="history">\n{"".join(messages)}</div></div>'
    return f'<!DOCTYPE html>\n<html><body><div class="page_wrap">{header}{body}</div></body></html>'


def notice(number, text):
    return f'<div class="message service" id="message{number}"><div class="body details">\n{text}\n </div></div>\n'


def bubble(number, name, inner):
    picture = '<div class="pull_left userpic_wrap"><div class="userpic"><div class="initials">A</div></div></div>'
    time = f'<div class="pull_right date details" title="04.03.2024 10:0{number}:00 UTC+01:00">\n10:0{number}\n</div>'
    sender = f'<div class="from_name">\n{name}\n </div>' if name else ""
    body = f'<div class="body">{time}{sender}{inner}</div>'
    return f'<div class="message default clearfix" id="message{number}">{picture}{body}</div>\n'


def test_telegrams_pages_are_one_chat(reader):
    forwarded = (
        '<div class="forwarded body"><div class="from_name">Zoe <span class="date details" title="01.01.2020 00:00:00">'
        '</span></div><div class="text">\nold news\n </div></div>'
    )
    reply = '<div class="reply_to details">In reply to <a href="messages.html#go_to_message2">this message</a></div>'
    file = '<div class="media_wrap"><div class="body"><div class="title bold">a.pdf</div></div></div>'
    pages = {
        "messages.html": telegram_page(
            notice(-1, "4 March 2024"),
            notice(1, "Ana joined"),
            bubble(
                2,
                "Ana",
                '<div class="text">\na &lt;b&gt;<br><strong>c</strong>\n </div><span class="reactions">👍</span>',
            ),
            bubble(3, "", forwarded),
        ),
        "messages2.html": telegram_page(bubble(4, "Bo via @gif", reply + file)),
        "css/style.css": "body {}",
    }
    records = reader.records(zipped(pages))
    assert [((m := r.message).id, f"{m.timestamp:%F %R}", m.author, m.text, m.reply_to) for r in records] == [
        ("1", "2024-03-04 09:02", "*", "Ana joined", None),
        ("2", "2024-03-04 09:02", "Ana", "a <b>\nc", None),
        ("3", "2024-03-04 09:03", "Ana", "old news", None),
        ("4", "2024-03-04 09:04", "Bo", "[a.pdf]", "2"),
    ]
    assert ({record.channel for record in records}, reader.warnings) == ({"Trip"}, [])


@pytest.mark.parametrize(
    ("stamp", "zone", "hour", "warnings"),
    [
        ("04.07.2024 10:01:00 UTC+01:00", None, 8, 1),
        ("04.07.2024 10:01:00 UTC+01:00", "Europe/Paris", 8, 0),
        ("04.07.2024 10:01:00 UTC+01:00", "Africa/Lagos", 9, 0),
        ("04.07.2024 10:01:00 UTC+03:00", None, 7, 0),
    ],
)
def test_a_telegram_page_names_the_winters_offset_in_summer(reader, stamp, zone, hour, warnings):
    page = telegram_page(bubble(1, "Ana", '<div class="text">hi</div>')).replace("04.03.2024 10:01:00 UTC+01:00", stamp)
    assert reader.messages(page, timezone=zone)[0].timestamp.hour == hour
    assert ["--timezone" in warning for warning in reader.warnings] == [True] * warnings


def test_a_telegram_page_of_notices_alone_is_dated_by_its_heading(reader):
    [joined] = reader.messages(telegram_page(notice(-1, "4 March 2024"), notice(1, "Ana joined")))
    assert f"{joined.timestamp:%F}" == "2024-03-04"


def test_a_forums_json_from_after_a_topic_was_created_does_not_collapse(reader):
    said = [telegram_message(number, reply_to_message_id=to) for number, to in ((5, 1), (6, 1), (7, 6))]
    assert [m.reply_to for m in reader.messages(json.dumps(samples.telegram_chat(*said)))] == [None, None, "6"]


def test_a_forums_later_page_alone_does_not_collapse(reader):
    inner = '<div class="reply_to"><a href="messages.html#go_to_message1">this</a></div><div class="text">hi</div>'
    page = telegram_page(*(bubble(number, "Ana", inner) for number in (5, 6)))
    assert [message.reply_to for message in reader.messages(page)] == [None, None]


def test_discords_page_has_notices_files_emoji_and_exact_times(reader):
    def message(number, inner):
        snowflake = 1217762898739200000 + (number << 22)
        return f"<div class=chatlog__message-container data-message-id={snowflake}>{inner}</div>"

    page = "<!doctype html><style>.chatlog__x{}</style>" + "".join(
        message(number, inner)
        for number, inner in enumerate(
            [
                "<span class=chatlog__system-notification-author title=bo_1 data-user-id=2>Bo</span>"
                "<span class=chatlog__system-notification-content><span>joined the server.</span></span>",
                "<span class=chatlog__author data-user-id=1>Ana</span><span class=chatlog__author-tag>BOT</span>"
                '<div class="chatlog__content"><span class=chatlog__markdown-mention title=bo_1>@Bo</span> a &lt; b\n'
                "c <img class=chatlog__emoji alt=👍></div><div class=chatlog__reactions><img alt=🎉>2</div>",
                '<div class=chatlog__attachment><a href="https://example.org/bed.png?x=1"><img alt=Image></a></div>',
            ]
        )
    )
    assert [(m.timestamp.microsecond, m.author, m.kind, m.bot, m.text, m.mentions) for m in reader.messages(page)] == [
        (0, "Bo", "system", False, "joined the server.", []),
        (1000, "Ana", "message", True, "@Bo a < b\nc 👍", ["Bo"]),
        (2000, "Ana", "message", True, "[bed.png]", []),
    ]


def test_pages_of_discords_api_are_one_channel_as_lists_or_as_lines(reader):
    records = json.loads((CASES / "discord-api.json").read_bytes())
    pages = reader.records(zipped({"1.json": records[:3], "2.jsonl": json_lines(*records[2:])}))
    assert [record.message for record in pages] == [
        record.message for record in reader.path(CASES / "discord-api.json")
    ]
    assert len({record.channel for record in pages}) == 1


@pytest.mark.parametrize(
    "content",
    [
        zipped({"messages/c1180014162739200000/channel.json": {"id": "1"}, "account/user.json": {"id": "2"}}),
        document([{"ID": 1, "Timestamp": "2024-03-14 09:15:00", "Contents": "hi", "Attachments": ""}]),
        "ID,Timestamp,Contents,Attachments\n1,2024-03-14 09:15:00,hi,\n",
    ],
    ids=["zip", "json", "csv"],
)
def test_discords_data_package_is_refused_with_what_to_use_instead(reader, content):
    with pytest.raises(FormatError, match=r"only your own messages.*DiscordChatExporter"):
        reader.records(content)


def test_a_teams_chat_has_quoted_replies_split_mentions_and_events(reader):
    def said(number, content, **more):
        sender = {"user": {"id": "u1", "displayName": "Ana Silva"}}
        fields = {"id": str(number), "createdDateTime": at(number), "chatId": "19:a", "from": sender}
        return fields | {"body": {"contentType": "html", "content": content}} | more

    mentions = [{"id": number, "mentioned": {"user": {"id": "u2", "displayName": "Bo"}}} for number in (0, 1)]
    quote = [{"id": "1", "contentType": "messageReference"}]
    event = {"from": None, "eventDetail": {"@odata.type": "#microsoft.graph.membersAddedEventMessageDetail"}}
    value = [
        said(3, "<systemEventMessage/>", **event),
        said(2, '<attachment id="1"></attachment><p>one</p><p>two <emoji alt="🙂"></emoji></p>', attachments=quote),
        said(1, '<at id="0">Bo</at>&nbsp;<at id="1">Li</at> look', mentions=mentions),
    ]
    assert [(m.text, m.kind, m.reply_to, m.mentions) for m in reader.messages(document({"value": value}))] == [
        ("@Bo Li look", "message", None, ["u2"]),
        ("one\ntwo 🙂", "message", "1", []),
        ("members added", "system", None, []),
    ]


def test_a_slack_direct_chat_is_named_after_its_people(reader):
    files = {"dms.json": [{"id": "D1", "members": ["U2", "U1"]}], "D1/2024-03-14.json": [slack_message("1.0")]}
    export = zipped(samples.slack_export(files | {"help/2024-03-14.json": [slack_message("2.0")]}))
    assert [record.channel for record in reader.records(export)] == ["Bo Li, ana", "help"]
    assert [record.origin.key for record in reader.records(export, channel="D1")] == ["slack:D1"]


def test_a_page_that_is_nested_too_deeply_is_refused_rather_than_cut(reader):
    with pytest.raises(FormatError, match="255 levels"):
        reader.records(telegram_page(bubble(1, "Ana", '<div class="text">' + "<b>" * 300 + "deep")))


def test_a_long_run_of_spaces_in_a_page_is_kept(reader):
    text = "a" + " " * 500_000 + "b"
    assert reader.messages(telegram_page(bubble(1, "Ana", f'<div class="text">{text}</div>')))[0].text == text


def test_messengers_files_join_oldest_first_and_its_notices_are_told(reader):
    def file(*messages):
        records = [{"sender_name": "ana", "timestamp_ms": 1710407100000 + n, "content": text} for n, text in messages]
        return {"messages": records, "title": "Caf\xc3\xa9", "thread_path": "inbox/cafe_17"}

    files = {
        "cafe_17/message_1.json": file((4, "Liked a message")),
        "cafe_17/message_2.json": file((2, "c"), (1, "b"), (1, "a")),
    }
    records = reader.records(zipped(files))
    assert [record.message.text for record in records if record.message.kind == "message"] == ["a", "b", "c"]
    assert ({(record.channel, record.origin.key) for record in records}, reader.warnings) == (
        {("Café", "messenger:17")},
        [],
    )


def test_a_google_chat_space_has_its_name_and_its_threads(reader):
    def said(name, topic, minute):
        date = f"jueves, 14 de marzo de 2024, 9:0{minute}:00 UTC"
        return {
            "creator": {"name": "Ana"},
            "created_date": date,
            "text": "hi",
            "topic_id": topic,
            "message_id": f"S/{name}",
        }

    messages = [said("a", "a", 1), said("c", "a", 3), said("b", "b", 2)]
    files = {"Space S/messages.json": {"messages": messages}, "Space S/group_info.json": {"name": "Rooms"}}
    records = reader.records(zipped(files | {"Space S/File-list.csv": samples.SAMPLES["csv"]}))
    assert links(records) == [("S/a", None, True), ("S/b", None, False), ("S/c", "S/a", False)]
    assert ({record.channel for record in records}, reader.warnings) == ({"Rooms"}, [])


def test_a_matrix_threads_root_starts_a_thread(reader):
    reply = samples.matrix_event("$2", body="ho", **{"m.relates_to": {"rel_type": "m.thread", "event_id": "$1"}})
    assert links(reader.records(document([samples.matrix_event("$1", body="hi"), reply]))) == [
        ("$1", None, True),
        ("$2", "$1", False),
    ]


def test_a_mattermost_export_has_a_channel_for_each_team_and_its_replies_in_order(reader):
    def post(team, second, **more):
        fields = {"team": team, "channel": "help", "user": "ana", "message": "hi", "create_at": 1710407100000 + second}
        return {"type": "post", "post": fields | more}

    reply = {"user": "bo", "message": "", "create_at": 1710407100003, "attachments": [{"path": "2024/a/fix.diff"}]}
    direct = {"channel_members": ["bo", "ana"], "user": "bo", "message": "psst", "create_at": 1710407100000}
    lines = json_lines(
        {"type": "version", "version": 1},
        {"type": "user", "user": {"username": "ana"}},
        post("red", 2, type="system_join_channel"),
        post("red", 1, replies=[reply]),
        post("white", 1),
        {"type": "direct_post", "direct_post": direct},
    )
    records = reader.records(zipped({"import.jsonl": lines, "data/2024/a/log.csv": samples.SAMPLES["csv"]}))
    assert [
        (r.channel, r.message.kind, r.message.text, r.message.in_thread, r.message.new_thread) for r in records
    ] == [
        ("help", "message", "hi", None, True),
        ("help", "system", "hi", None, False),
        ("help", "message", "[fix.diff]", records[0].message.id, False),
        ("help (white)", "message", "hi", None, False),
        ("ana, bo", "message", "psst", None, False),
    ]


def tarred(files):
    out = io.BytesIO()
    with tarfile.open(fileobj=out, mode="w:gz") as archive:
        for name, value in files.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(content := document(value).encode())
            archive.addfile(entry, io.BytesIO(content))
    return out.getvalue()


def test_a_zulip_topic_is_a_native_thread(reader):
    def said(number, sender, recipient, topic, text="hi"):
        fields = {"id": number, "sender": sender, "recipient": recipient, "subject": topic, "content": text}
        return fields | {"date_sent": 1710407100.5 + number}

    realm = {
        "zerver_userprofile": [{"id": 1, "full_name": "Ana"}, {"id": 2, "full_name": "Bo"}],
        "zerver_stream": [{"id": 5, "name": "help"}],
        "zerver_recipient": [
            {"id": 7, "type": 2, "type_id": 5},
            {"id": 8, "type": 1, "type_id": 1},
            {"id": 9, "type": 1, "type_id": 2},
        ],
    }
    files = {
        "export/realm.json": realm,
        "export/messages-000001.json": {
            "zerver_message": [said(1, 1, 7, "wifi"), said(2, 1, 7, "disk"), said(4, 2, 8, "")]
        },
        "export/messages-000002.json": {"zerver_message": [said(3, 2, 7, "WiFi", "@**Ana|1** try"), said(5, 1, 9, "")]},
    }
    records = reader.records(tarred(files), "zulip.tar.gz")
    assert links(records) == [
        ("1", None, True),
        ("2", None, True),
        ("3", "1", False),
        ("4", None, False),
        ("5", None, False),
    ]
    assert [record.channel for record in records] == ["help"] * 3 + ["Ana, Bo"] * 2
    assert (records[2].message.author, records[2].message.text, records[2].message.mentions) == (
        "Bo",
        "@Ana try",
        ["1"],
    )


def test_zulips_api_gives_html(reader):
    content = '<p><span class="user-mention" data-user-id="1">@Ana</span> a &lt; b</p>'
    fields = {
        "id": 3,
        "sender_full_name": "Bo",
        "timestamp": 1710407100,
        "subject": "wifi",
        "display_recipient": "help",
    }
    [record] = reader.records(document({"messages": [fields | {"content": content, "content_type": "text/html"}]}))
    assert (record.channel, record.message.text, record.message.mentions) == ("help", "@Ana a < b", ["1"])
