import gzip
import json
import os
import threading
import tracemalloc

import pytest

from tests.formats.samples import CHAT, SAMPLES, zipped
from unbraid.formats import FormatError, LimitError, read
from unbraid.formats.input import limits, source

LOG = SAMPLES["weechat"].encode()


def test_archives_nest_two_deep_and_no_deeper(reader):
    assert reader.said(gzip.compress(zipped({"chat": LOG}))) == CHAT
    with pytest.raises(LimitError, match="nested 2 deep"):
        reader.records(gzip.compress(gzip.compress(gzip.compress(LOG))))


def test_a_gzip_bomb_is_refused(reader):
    with pytest.raises(LimitError, match="over 64 MiB"):
        reader.records(gzip.compress(bytes(limits.MIB)) * 65)


@pytest.mark.parametrize("pack", [gzip.compress, lambda log: zipped({"a": log[:9000], "b": log[9000:]})])
def test_a_caller_may_lower_what_an_archive_comes_to(reader, pack):
    with pytest.raises(LimitError):
        reader.records(pack(LOG * 100), max_bytes=10_000)


def test_too_many_files_are_refused(reader, monkeypatch):
    monkeypatch.setattr(limits, "ARCHIVE_FILES", 2)
    assert len(reader.records(zipped({"a": LOG, "b": LOG}))) == 6
    with pytest.raises(LimitError, match="over 2 files"):
        reader.records(zipped({"a": LOG, "b": LOG, "c": LOG}))


def test_a_name_in_a_zip_writes_nothing(reader):
    assert reader.said(zipped({"../escaped.gz": gzip.compress(LOG)}), "inner/chat.zip") == CHAT
    assert [path.name for path in reader.folder.rglob("*")] == ["inner", "chat.zip"]


@pytest.mark.parametrize("packed", [gzip.compress(LOG), zipped({"chat": LOG})], ids=["gzip", "zip"])
def test_an_archive_that_was_cut_short_says_so(reader, packed):
    with pytest.raises(FormatError, match="damaged or incomplete"):
        reader.records(packed[:-30])


def nested(levels):
    return '{"author": "[[[", "text": "\\"{{{", "more": ' + "[" * (levels - 1) + "]" * (levels - 1) + "}"


@pytest.mark.parametrize("name", ["json list", "slack day", "discord", "telegram", "element"])
def test_a_document_reads_the_same_whatever_the_order_of_its_keys_and_the_edges_of_its_blocks(
    reader, monkeypatch, name
):
    whole = reader.records(SAMPLES[name])
    backwards = json.loads(SAMPLES[name], object_pairs_hook=lambda pairs: dict(reversed(pairs)))
    assert reader.records(json.dumps(backwards)) == whole
    monkeypatch.setattr(source.Source, "blocks", lambda _: iter(SAMPLES[name]))
    assert reader.records(SAMPLES[name]) == whole


@pytest.mark.parametrize("padding", [0, 2 * limits.MIB])
def test_a_raw_tab_is_read_in_a_document_of_any_size(reader, padding):
    assert reader.messages('[\n{"author": "a", "text": "b\tc"}' + " " * padding + "]")[0].text == "b\tc"


def test_what_exporters_write_that_is_not_quite_json(reader):
    rows = r"""[{"author": "a", "text": "\x1B[0m \\x1B \ud83d! \ude00 \ud83d\ude00", "id": 18446744073709551616,
    "reply_to": NaN, "metadata": {"n": [1.5]}}]"""
    [message] = reader.messages(rows)
    assert message.text == "\x1b[0m \\x1B \ufffd! \ufffd 😀"
    assert (message.id, message.reply_to, message.metadata) == (str(2**64), None, {"n": [1.5]})


def test_an_escape_at_the_edge_of_a_block_is_not_cut(reader):
    text = "😀, 😀" * 30_000
    assert reader.messages(json.dumps([{"author": "a", "text": text}]))[0].text == text


@pytest.mark.parametrize(
    ("start", "error"),
    [
        ("[", "over 1,000 unreadable"),
        ('[{"author": "a", "text": "b"},', "over 1,000 unreadable"),
        ('{"guild": {"id": 1}, "messages": [', "over 1,000 unreadable"),
        ("[[", "over 1,000 objects"),
        ('{"other": [', "complete no message"),
    ],
)
def test_endless_empty_objects_are_refused_before_their_end(reader, monkeypatch, start, error):
    for name, limit in (
        ("UNREADABLE_RECORDS", 1000),
        ("JSON_RECORD_CONTAINERS", 1000),
        ("JSON_RECORD_CHARACTERS", 300_000),
    ):
        monkeypatch.setattr(limits, name, limit)
    with pytest.raises(LimitError, match=error):
        reader.records(start + "{}," * 400_000 + "not JSON, and never reached")


def test_a_long_list_beside_the_messages_is_passed_over(reader, monkeypatch):
    monkeypatch.setattr(limits, "JSON_RECORD_CHARACTERS", 600_000)
    page = {"chunk": json.loads(SAMPLES["element"])["messages"], "pictures": ["x" * 1000] * 1000, "state": []}
    assert reader.said(json.dumps(page)) == CHAT


def test_a_large_export_is_not_held_in_memory(reader):
    message = '{{"id": {}, "type": "message", "date_unixtime": 5, "from": "ana", "text": "' + "word " * 8000 + '"}}'
    path = reader.save('{"messages": [' + ",".join(map(message.format, range(700))) + "]}")
    assert peak_while_reading(path, 700) < path.stat().st_size / 2


def test_a_document_that_was_cut_short_says_where(reader):
    with pytest.raises(FormatError, match=r"line 2\d is not valid JSON .* cut short"):
        reader.records(SAMPLES["telegram"][:-30])


def test_json_nests_a_hundred_deep_and_no_deeper(reader):
    assert len(reader.records(f"[{nested(99)}]")) == 1
    assert len(reader.records(nested(100))) == 1
    for content in (nested(101), f"[{nested(100)}]", SAMPLES["jsonl"] + nested(50_000), "[" * 1_000_000):
        with pytest.raises(LimitError, match="100 levels"):
            reader.records(content)


@pytest.mark.parametrize(
    "content", ["[12:01] <ana> " + "a" * 2**20, "14.03.24, 09:00 - Ana: hi\n" + ("a" * 999 + "\n") * 1100], ids=len
)
def test_an_endless_message_is_refused(reader, content):
    with pytest.raises(LimitError, match="1,048,576 characters"):
        reader.records(content)


def test_a_pipe_is_read_like_a_file(reader):
    os.mkfifo(pipe := reader.folder / "pipe")
    threading.Thread(target=pipe.write_bytes, args=[gzip.compress(LOG)], daemon=True).start()
    assert len(reader.path(pipe, channel="mine")) == 3


@pytest.mark.parametrize(
    ("header", "line"),
    [
        ("", "[12:01] <ana> {}"),
        ("", "14/03/24, 09:00 - ana: {}"),
        ("author,text\n", "ana,{}"),
        ("", '{{"author": "ana", "text": "{}"}}'),
    ],
)
def test_line_formats_are_not_held_in_memory(reader, header, line):
    path = reader.save(header + (line.format("word " * 1600) + "\n") * 500)
    assert peak_while_reading(path, 500) < path.stat().st_size / 4


def test_a_folder_of_logs_is_not_held_in_memory(reader):
    for day in range(40):
        reader.save(("[12:01] <ana> " + "word " * 4000 + "\n") * 4, f"{day}.log")
    assert peak_while_reading(reader.folder, 160) < 1_200_000


def peak_while_reading(path, count):
    tracemalloc.start()
    try:
        assert sum(1 for _ in read(path)) == count
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
