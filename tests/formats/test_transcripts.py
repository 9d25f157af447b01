"""Text exports, in the layouts and languages that their programs have."""

import pytest

from tests.formats.samples import CASES, zipped
from unbraid.formats.writers.output import check_output
from unbraid.schema import UnbraidError

LAYOUTS = {
    "line, japanese": '[LINE] Tripのトーク履歴\n\n2024/03/14(木)\n午後9:05\tAna B\t"hi\nthere"\n',
    "line, chinese": "[LINE] 與Trip的聊天記錄\n\n2024/03/14（四）\n下午09:05\tAna B\thi\nthere\n",
    "line, dotted": "[LINE] Chat history with Trip\n\n2024.03.14 Thursday\n9:05PM\tAna B\thi\nthere\n",
    "line, no title": "Thu, 14/03/2024\n21:05\tAna B\thi\nthere\n",
    "line, indonesian": "[LINE] Obrolan dengan Trip\n\nKam, 14/03/2024\n21.05\tAna B\thi\nthere\n",
    "line, thai": "[LINE] ประวัติการแชทกับ Trip\n\nพฤ. 14/03/2567\n21:05\tAna B\thi\nthere\n",
    "kakaotalk, time first": "KakaoTalk Chats with Trip (4)\n\n9:04pm, March 14, 2024\n"
    "9:04pm, March 14, 2024, Ana B invited Bo.\n9:05pm, March 14, 2024, Ana B : hi\nthere\n",
    "qq, weekday": "消息對象:Trip\n\n2024/3/14 星期四 下午 9:05:00 【管理员】【活跃】Ana B(12345678)\nhi\nthere\n",
    "zoom, japanese": "21:05:00 開始 Ana B 終了 皆様 : hi\nthere\n",
    "zoom, taiwanese": "21:05:00  Ana B 對 所有人:\n\thi\n\tthere\n",
    "zoom, reactions": "21:05:00 Ana B:\thi\nthere\n\tBo, Cy:👍\n",
    "kakaotalk, ios": "Talk.txt\n저장한 날짜 : 2024. 3. 15. 오후 8:02\n\n"
    "2024년 3월 14일 목요일\n"
    "2024. 3. 14. 오후 9:04: Bo님이 들어왔습니다.\n"
    "2024. 3. 14. 오후 9:05, Ana B : hi\nthere\n\n2024년 3월 15일 금요일\n",
    "kakaotalk, english": "Date Saved : Mar 15, 2024 at 8:02 PM\n\nMar 14, 2024 at 9:05\u202fPM, Ana B : hi\nthere\n",
    "kakaotalk, pc": "Trip with KakaoTalk Chats\n\n--------------- Thursday, March 14, 2024 ---------------\n"
    "[Ana B] [9:05 PM] hi\nthere\nBo left this chatroom.\n",
    "qq, direct": "消息记录（此消息记录为文本格式）\n\n消息对象:Trip\n\n2024/3/14 21:05:00 Ana B\nhi\nthere\n\n",
    "qq, e-mail": "消息对象:Trip\n\n2024-03-14 21:05:00 【群主】Ana B<ana@example.org>\nhi\nthere\n\n",
    "zoom, old": "21:05:00\t From  Ana B : hi\nthere\n",
    "zoom, inline": "21:05:00 From  Ana B  to  Bo(Privately) : hi\nthere\n",
    "zoom, dated": "2024-03-14 21:05:00 From Ana B To Everyone:\n\thi\n\tthere\n\n",
    "zoom, german": "21:05:00 Von Ana B an Alle:\n\thi\n\tthere\n",
    "element, old": "3/14/2024, 9:04:00 PM - Bo left the room: bye\n3/14/2024, 9:05:00 PM - Ana B: hi\nthere\n",
    "element, german": "Do., 14. März 2024, 21:05:00 - Ana B: hi\nthere\n",
    "signal": "[2024-03-14 21:05:00] Ana B: hi\nthere  \n(- Me: 👍 -)![a.jpg](./media/a.jpg)  \n"
    "[2024-03-14 21:06:00] Me: (This message was deleted)\n",
    "whatsapp, ios": "[14/03/24, 21:05:00] Ana B: hi\nthere \u200e<Pesan ini disunting>\n",
    "whatsapp, android": "14.03.24, 21:05 - Ana B: hi\nthere <Diese Nachricht wurde bearbeitet.>\n",
    "discord, no preamble": "[14-Mar-24 09:05 PM] Ana B#0001\nhi\nthere\n",
}


@pytest.mark.parametrize("name", LAYOUTS)
def test_a_message_is_its_header_and_the_lines_below(reader, name):
    records = reader.records(LAYOUTS[name], "2024-03-14.txt")
    spoken = [record.message for record in records if record.message.kind != "system"]
    assert [(f"{m.timestamp:%F %R}", m.author, m.text) for m in spoken] == [("2024-03-14 21:05", "Ana B", "hi\nthere")]
    assert (records[0].channel, reader.warnings) == ("Trip" if "Trip" in LAYOUTS[name] else "2024-03-14", [])


def test_line_for_pc_has_names_as_long_as_their_lines_begin_alike(reader):
    log = "2024.03.14 Thursday\n21:05 Ana B hi all\n21:06 Bo joined the group.\n21:06 Bo hi Ana\n21:07 Ana B yes\n"
    found = [(m.author, m.text) for m in reader.messages(log) if m.kind != "system"]
    assert (found, len(reader.warnings)) == ([("Ana B", "hi all"), ("Bo", "hi Ana"), ("Ana B", "yes")], 1)


def test_a_word_of_a_name_is_not_zooms_to_in_another_language(reader):
    log = "21:05:00\t From  Maria A Lopez : hi\n21:06:00 From Anh To Do to Everyone:\n\thi\n"
    assert [message.author for message in reader.messages(log)] == ["Maria A Lopez", "Anh To Do"]


def test_zooms_replies_and_reactions_are_told_by_their_shape_in_any_language(reader):
    said = ["is the exam open book?", '"is the exam open boo..." に返信\n\t\n\tyes', '"is the exam open boo..." に 👍']
    messages = reader.messages("".join(f"21:05:00 From Ana to Everyone:\n\t{text}\n" for text in said))
    assert (messages[1].text, messages[1].reply_to, messages[2].kind) == ("yes", "0", "system")


def test_a_date_within_a_message_starts_no_day(reader):
    log = '2024/03/14(Thu)\n09:15\tAna\t"we meet\n\n2024/03/20(Wed)\nat noon"\n09:16\tBo\tok\n'
    assert [(m.timestamp.day, m.text) for m in reader.messages(log)] == [
        (14, "we meet\n\n2024/03/20(Wed)\nat noon"),
        (14, "ok"),
    ]


def test_a_chat_may_open_with_hundreds_of_joins(reader):
    assert len(reader.messages("14/03/2024, 09:00 - Bo joined\n" * 300 + "14/03/2024, 10:00 - Ana: hi\n")) == 301


def test_kakaotalks_csv_has_notices(reader):
    table = 'Date,User,Message\n2024-03-14 21:05:00,"Bo","Bo님이 들어왔습니다."\n2024-03-14 21:06:00,"Bo","hi"\n'
    assert [message.kind for message in reader.messages(table)] == ["system", "message"]


def test_zooms_saved_chat_has_the_date_and_title_of_its_folder(reader):
    [record] = reader.records(LAYOUTS["zoom, german"], "2024-03-14 21.00.00 Standup/meeting_saved_chat.txt")
    assert (record.channel, f"{record.message.timestamp:%F %R}") == ("2024-03-14 21.00.00 Standup", "2024-03-14 21:05")


def test_subtitles_are_not_chat(reader):
    with pytest.raises(UnbraidError, match="is not a known"):
        reader.records("WEBVTT\n\n1\n00:00:01.000 --> 00:00:02.000\nAna: hi\n")


def test_brackets_that_someone_typed_stay(reader):
    assert reader.messages("14.03.24, 21:05 - Ana: open it with <your editor>\n")[0].text.endswith("<your editor>")


def test_an_irc_log_with_trailing_spaces_is_not_signals(reader):
    assert reader.messages("[2024-03-14 09:15:00] <ana> bo: hi  \n")[0].author == "ana"


def test_a_result_may_replace_an_earlier_one_in_the_exports_folder_but_not_the_export(reader):
    check_output(reader.save("# Threads\n", "threads.md"), reader.folder)
    with pytest.raises(UnbraidError, match="is the input"):
        check_output(reader.save((CASES / "signal-export.md").read_bytes(), "chat.md"), reader.folder)


def test_elements_actions_and_pictures_are_speech(reader):
    log = "".join(f"3/14/2024, 9:05:00 PM - {line}\n" for line in ("Bo: hi", "* Ana waves", "Ana sent an image."))
    found = [(m.author, m.kind, m.text) for m in reader.messages(log)[1:]]
    assert found == [("Ana", "action", "waves"), ("Ana", "message", "[image]")]


def test_qq_has_a_channel_for_each_chat(reader):
    first = (CASES / "qq.txt").read_text(encoding="utf-8")
    records = reader.records(first + first.partition("\n")[2].replace("胶片摄影小组", "书法"))
    assert [record.channel for record in records] == ["胶片摄影小组"] * 4 + ["书法"] * 4
    assert (records[3].message.text, records[3].message.author_id) == ("[图片]", "100200303")


def test_a_quote_finds_its_author_and_then_the_latest(reader):
    lines = ["Ana: ok", "Bo: ok", "Bo: ok then", '<@ana:a.org "ok"> 1', '<@bo:a.org "ok"> 2', '<@bo:a.org "gone"> 3']
    log = "".join(f"3/14/2024, 9:05:00 PM - {'Cy: ' * (line[0] == '<')}{line}\n" for line in lines)
    assert [(m.text, m.reply_to) for m in reader.messages(log)[3:]] == [("1", "0"), ("2", "1"), ("3", None)]


def test_signals_three_files_of_a_chat_give_it_once(reader):
    files = {"Hall/chat.md": "signal-export.md", "Hall/data.json": "signal-export-data.json"}
    records = reader.records(zipped({name: (CASES / case).read_bytes() for name, case in files.items()}))
    assert [record.channel for record in records] == ["Hall"] * 4
