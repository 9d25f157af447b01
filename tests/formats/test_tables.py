"""CSV, xlsx, JSON Lines and the rows of a data frame."""

import gzip
import io
from datetime import datetime, time

import openpyxl
import pytest

from tests.formats.samples import CHAT, SAMPLES, json_lines, table, zipped
from unbraid.formats import FormatError
from unbraid.formats.export import read_rows
from unbraid.models.links import Links

HEADER = ["timestamp", "author", "text"]


@pytest.mark.parametrize(
    "content",
    [
        table(HEADER, CHAT, ";"),
        table(HEADER, CHAT, "\t"),
        "sep=;\n" + table(HEADER, CHAT, ";"),
        "Support chat, March,,\nExported:,2024-04-01 10:00,\n,,\n" + table(HEADER, CHAT) + ",,\n,,\n",
        table([" Sent At ", "User Name", "MESSAGE"], CHAT),
        table(["text", "mood", "author", "timestamp", ""], [[text, "ok", who, time, ""] for time, who, text in CHAT]),
        table(HEADER, CHAT[:1]) + table(HEADER, CHAT[1:]),
        "timestamp,author,text\n" + "".join(f"{time},{who},{text}\n" for time, who, text in CHAT),
    ],
)
def test_a_table_reads_the_same_however_a_spreadsheet_saved_it(reader, content):
    assert (reader.said(content), reader.warnings) == (CHAT, [])


def test_a_cell_may_hold_lines_and_a_space_may_follow_a_comma(reader):
    assert reader.messages('author, text, id\r\nana, "a,\r\n\r\nb", 7\r\n')[0].text == "a,\n\nb"


def test_an_unclosed_quote_costs_one_row_and_not_the_rest(reader):
    messages = reader.messages('author,text\nana,"oops\nbo,fine\nzoe,"also, fine"\n')
    assert [message.author for message in messages] == ["bo", "zoe"]
    assert reader.warnings == ["chat: line 2 was left out: a quote in it is out of place or never closed"]


def test_a_totals_row_is_reported_and_is_no_message(reader):
    assert (
        reader.said(table(["id", *HEADER], [*([n, *row] for n, row in enumerate(CHAT)), ["Total", "", "", ""]])) == CHAT
    )
    assert reader.warnings == ["chat: line 5 was left out: it has no author"]


def test_a_table_of_tabs_needs_no_quoting(reader):
    assert reader.messages('author\ttext\nana\t"raw" disk\n')[0].text == '"raw" disk'


def test_ids_that_pandas_made_floats_still_match(reader):
    first, second = reader.messages("id,user,text,parent_id\n1,ana,hi,NaN\n2,bo,ho,1.0\n")
    assert (first.reply_to, second.reply_to) == (None, first.id)


@pytest.mark.parametrize("content", ["Wer,Was\nana,hi\n", json_lines({"Wer": "ana", "Was": "hi"})])
def test_unusual_columns_are_listed_and_can_be_mapped(reader, content):
    with pytest.raises(FormatError, match=r"--column author=NAME --column text=NAME, with one of: Wer, Was"):
        reader.records(content)
    with pytest.raises(FormatError, match='no column "Wo"'):
        reader.records(content, columns={"author": "Wer", "text": "Was", "channel": "Wo"})
    assert reader.said(content, columns={"author": "wer", "text": "Was"})[0][1:] == ("ana", "hi")


def test_a_mapping_reaches_nested_keys_and_numbered_columns(reader):
    nested = json_lines({"by": {"nick": "ana"}, "body": {"plain": "hi"}})
    assert reader.said(nested, columns={"author": "by.nick", "text": "body.plain"})[0][1:] == ("ana", "hi")
    assert reader.said(table(CHAT[0], CHAT[1:]), columns={"timestamp": "1", "author": "2", "text": "3"}) == CHAT


def test_every_field_of_a_posted_message_is_kept(reader):
    fields = {"author": "ana", "text": " a\0\n", "id": "x", "timestamp": "2024-03-14T09:05:00Z", "kind": "action"}
    fields |= {"author_id": "U1", "mentions": ["bo"], "reply_to": "w", "in_thread": "v", "bot": True}
    fields |= {"new_thread": True}
    fields |= {"url": "https://example.org/x", "metadata": {"messages": []}}
    assert reader.messages(json_lines(fields))[0].model_dump(mode="json") == fields


def test_a_repeated_id_is_made_unique_with_a_warning(reader):
    ids = [None, "0", "a", "a", "a~2", "a", None]
    rows = [{"author": "ana", "text": "hi"} | ({"id": name} if name else {}) for name in ids]
    assert [m.id for m in reader.messages(json_lines(*rows))] == ["0", "0~2", "a", "a~2", "a~2~2", "a~3", "~6"]
    assert reader.warnings[1] == 'chat: line 4 repeats the id "a", and was given "a~2"'


def test_of_unbraids_own_decisions_only_corrections_become_replies(reader):
    stored = {"channel": "c", "seq": 1, "status": "assigned", "author": "ana", "text": "hi", "thread_id": "a"}
    records = reader.records(
        json_lines(
            {**stored, "id": "a", "parent_id": None, "source": "model"},
            {**stored, "id": "b", "parent_id": "a", "source": "model"},
            {**stored, "id": "c", "parent_id": "b", "source": "correction", "reply_to": "a", "in_thread": "a"},
            {**stored, "id": "d", "parent_id": None, "source": "correction", "reply_to": "a"},
            {**stored, "id": "e", "parent_id": "a", "source": "reply", "reply_to": "a"},
        )
    )
    assert [record.message.reply_to for record in records] == [None, None, "b", None, "a"]
    assert [record.corrected for record in records] == [False, False, True, True, False]
    assert not any(record.message.in_thread for record in records)


def test_a_broken_first_line_does_not_hide_json_lines(reader):
    assert reader.said('{"user": "ana", "mess\n' + SAMPLES["jsonl"]) == CHAT
    assert "line 1" in reader.warnings[0]


def test_a_long_first_line_does_not_hide_json_lines(reader):
    rows = [{"author": "ana", "text": "x" * 100_000}, {"author": "bo", "text": "hi"}]
    assert len(reader.records(json_lines(*rows))) == 2


def test_half_an_emoji_is_replaced(reader):
    assert reader.messages('{"author": "ana", "text": "hi \\ud83d"}')[0].text == "hi \ufffd"


def test_a_table_that_runs_newest_first_is_pointed_out(reader):
    reader.records(table(HEADER, [[1000 - second, "ana", "hi"] for second in range(20)]))
    assert ["newest first" in warning for warning in reader.warnings] == [True]


def test_channel_picks_one_of_several_or_names_the_only_one(reader):
    content = "room,author,text\n#a,ana,1\n#b,bo,2\n#a,zoe,3\n"
    assert [(r.channel, r.message.id) for r in reader.records(content)] == [("#a", "0"), ("#b", "0"), ("#a", "1")]
    assert [record.message.text for record in reader.records(content, channel="a")] == ["1", "3"]
    assert {record.channel for record in reader.records(SAMPLES["discord"], channel="mine")} == {"mine"}
    with pytest.raises(FormatError, match='no channel "c"; it has: #a, #b'):
        reader.records(content, channel="c")


@pytest.mark.parametrize("source", ["correction", "review"])
def test_a_move_is_a_label_and_a_move_to_no_parent_starts_a_thread(reader, source):
    stored = {"seq": 1, "status": "assigned", "author": "ana", "text": "hi", "addressees": ["bo"], "source": source}
    rows = [{**stored, "id": "a", "parent_id": None}, {**stored, "id": "b", "parent_id": "a", "new_thread": True}]
    records = reader.records(gzip.compress(json_lines(*rows).encode()), "labelled.jsonl.gz")
    assert [(r.corrected, r.message.reply_to, r.message.new_thread) for r in records] == [
        (True, None, True),
        (True, "a", False),
    ]
    assert not records[0].without_reply().new_thread


@pytest.mark.parametrize(
    "content",
    [
        "author,text,thread\na,q,wifi\nb,q,wifi\nc,q,wifi\nd,q,disk\ne,q,wifi\nf,q,disk\n",
        "author,text,Thread\na,q,1\nb,q,1\nc,q,1\nd,q,2\ne,q,1\nf,q,2\n",
        "id,author,text,thread\n1,a,q,1\n2,b,q,1\n3,c,q,1\n4,d,q,2\n5,e,q,1\n6,f,q,2\n",
        "id,author,text,thread\n1,a,q,\n2,b,q,1\n3,c,q,1\n4,d,q,4\n5,e,q,1\n6,f,q,4\n",
    ],
    ids=["names", "numbers", "numbers that are also ids", "ids of first messages"],
)
def test_a_column_named_thread_is_a_native_thread(reader, content):
    links, messages = Links(), reader.messages(content)
    threads = [links.assign_by_rule(message, message.id, "").thread_id for message in messages]
    assert threads == [messages[index].id for index in (0, 0, 0, 3, 0, 3)]


def workbook(**sheets):
    book, out = openpyxl.Workbook(write_only=True), io.BytesIO()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(out)
    return out.getvalue()


def test_a_workbook_reads_as_its_csv_would(reader):
    rows = [[when.replace(tzinfo=None), who, text] for when, who, text in CHAT]
    content = workbook(Chat=[["Support chat"], [], HEADER, *rows, []], Empty=[])
    assert (reader.said(content, "book.xlsx"), reader.warnings) == (CHAT, [])
    assert {record.channel for record in reader.records(zipped({"a.xlsx": content, "b.xlsx": content}))} == {"a", "b"}


def test_each_sheet_of_chat_is_a_channel_and_any_cell_may_be_text(reader):
    rows = [["ID", "Date", "Time", "User", "Text"], [7, datetime(2024, 3, 14), time(9, 5), "ana", 42]]
    records = reader.records(workbook(help=rows, random=[["user", "text"], ["bo", True]], totals=[["who", "sum"]]))
    assert [(r.channel, r.message.id, r.message.text) for r in records] == [
        ("help", "7", "42"),
        ("random", "0", "TRUE"),
    ]
    assert records[0].message.timestamp == CHAT[0][0]
    assert ['"totals"' in warning for warning in reader.warnings] == [True]


def test_a_workbook_that_cannot_be_read_says_what_to_do(reader):
    with pytest.raises(FormatError, match="--column author=NAME") as refused:
        reader.records(workbook(Chat=[["Wer", "Was"], ["ana", "hi"]]))
    assert refused.value.columns == ["Wer", "Was"]
    for content in (zipped({"xl/workbook.xml": "<"}), zipped({"mimetype": "ods"}), b"\xd0\xcf\x11\xe0" + bytes(500)):
        with pytest.raises(FormatError, match=r"save it .*CSV"):
            reader.records(content)


def test_a_data_frames_rows_are_read_with_their_gaps():
    pandas = pytest.importorskip("pandas")
    columns = {"ID": [1, 2, 3], "User": ["ana", None, "bo"], "Message": ["hi", "lost", None], "parent": [None, None, 1]}
    frame = pandas.DataFrame(columns | {"Sent At": pandas.to_datetime([CHAT[0][0], CHAT[1][0], None])})
    warnings = []
    found = [(index, record.message) for index, record in read_rows(frame.to_dict("records"), warn=warnings.append)]
    assert [(index, m.id, m.text, m.reply_to, m.timestamp) for index, m in found] == [
        (0, "1", "hi", None, CHAT[0][0]),
        (2, "3", "", "1", CHAT[0][0]),
    ]
    assert [warning.code for warning in warnings] == ["unreadable_record", "missing_time"]
