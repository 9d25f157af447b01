"""A file as people really save it reads like a clean one."""

import gzip
import random

import pytest

from tests.formats.samples import CASES, CHAT, SAMPLES, document, lines, slack_export, slack_message, zipped
from unbraid.formats import FormatError

SAVED = {
    "clean": str.encode,
    "bom": lambda text: text.encode("utf-8-sig"),
    "utf-16": lambda text: text.encode("utf-16"),
    "utf-16 with no mark": lambda text: text.encode("utf-16-be"),
    "utf-32": lambda text: text.encode("utf-32"),
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "cr": lambda text: text.replace("\n", "\r").encode(),
    "no last line end": lambda text: text.rstrip("\n").encode(),
    "empty lines": lambda text: ("\n" + text.replace("\n", "\n\n  \n")).encode(),
    "gzip": lambda text: gzip.compress(text.encode()),
    "zip": lambda text: zipped({"chat": text, "__MACOSX/._chat": b"\0\5\26\7"}),
}
EXPORTS = {
    "discord.json": 6,
    "matrix-messages.json": 3,
    "telegram.json": 4,
    "telegram-account.json": 2,
    "whatsapp-android.txt": 50,
    "whatsapp-ios.txt": 12,
}


@pytest.mark.parametrize("name", SAMPLES)
def test_every_format_is_recognised_however_it_was_saved(reader, name):
    clean = reader.messages(SAMPLES[name])
    assert [(message.timestamp, message.author, message.text) for message in clean] == CHAT
    for how, save in SAVED.items():
        assert (reader.messages(save(SAMPLES[name])), reader.warnings) == (clean, []), how


@pytest.mark.parametrize("name", SAMPLES)
def test_windows_1252_is_read_and_named(reader, name):
    assert reader.said(SAMPLES[name].encode("cp1252")) == CHAT
    assert len(reader.warnings) == 1
    assert "--encoding" in reader.warnings[0]


@pytest.mark.parametrize("name", EXPORTS)
def test_real_exports_come_out_whole_however_they_were_saved(reader, shared, name):
    clean = reader.path(shared / "exports" / name)
    assert (len(clean), reader.warnings) == (EXPORTS[name], [])
    text = (shared / "exports" / name).read_text(encoding="utf-8")
    for how, save in SAVED.items():
        assert reader.messages(save(text)) == [record.message for record in clean], how


@pytest.mark.parametrize(
    ("encoding", "text"),
    [
        ("cp1252", "déjà vu"),
        ("cp1252", "that's naïve, but très bien"),
        ("cp1251", "Привет, после обновления перестал работать звук. Что мне теперь делать?"),
        ("cp1250", "Po aktualizacji nie działa dźwięk, czy ktoś może mi pomóc?"),
        ("iso8859-2", "Po aktualizacji nie działa dźwięk, czy ktoś może mi pomóc?"),
        ("cp1254", "Güncellemeden sonra ses çalışmıyor, ne yapmalıyım?"),
        ("cp932", "更新したら音が出なくなりました。どうすればいいですか。教えてください。"),
        ("gb18030", "更新以后没有声音了，请问我现在应该怎么办？谢谢大家的帮助。"),
        ("cp949", "업데이트 후에 소리가 나지 않습니다. 어떻게 해야 하나요? 감사합니다."),
    ],
)
def test_the_encodings_of_other_scripts_are_told_apart(reader, encoding, text):
    log = "[12:00] <bo> does anyone know why the build fails?\n" * 20 + f"[12:01] <ana> {text}\n"
    assert reader.messages(log.encode(encoding))[-1].text == text


def test_a_named_encoding_wins_over_the_guess(reader):
    assert reader.messages("[12:01] <ana> żółć\n".encode("cp1250"), encoding="cp1250")[0].text == "żółć"


@pytest.mark.parametrize("encoding", ["klingon", "hex", "idna", "utf-16"])
def test_an_encoding_that_does_not_fit_is_an_error(reader, encoding):
    with pytest.raises(FormatError):
        reader.messages(SAMPLES["csv"], encoding=encoding)


@pytest.mark.parametrize("line", ["[12:01] <ana> {}\n", "author,text\nana,{}\n", '{{"author": "ana", "text": "{}"}}\n'])
@pytest.mark.parametrize(
    ("encodings", "texts"),
    [
        (
            "cp1252 utf-8 utf-16",
            [
                "meet at the café later",
                "ça ne marche plus après la mise à jour",
                "Grüße",
                "atenção",
                "£5 or €6",
                "“so” – ok…",
            ],
        ),
        ("cp1251 koi8-r utf-8 utf-16", ["привет", "Добрый день", "Привет, как дела?", "не работает звук"]),
    ],
)
def test_a_file_of_a_few_words_needs_no_encoding(reader, line, encodings, texts):
    for encoding in encodings.split():
        assert [reader.messages(line.format(text).encode(encoding))[0].text for text in texts] == texts, encoding


@pytest.mark.parametrize("shift", range(3))
def test_a_long_file_in_utf_8_is_utf_8_wherever_its_characters_are_cut(reader, shift):
    log = f"[12:00] <bo> hi{'!' * shift}\n" + f"[12:01] <ana> {'소리가나지않습니다' * 300}\n" * 30
    assert (reader.messages(log)[-1].text[:3], reader.warnings) == ("소리가", [])


def test_a_stray_zero_byte_does_not_make_a_file_utf_16(reader):
    log = "[12:00] <bo> is anything open this late, or should we head home?\n" * 3 + "[12:01] <ana> the café\0\n"
    assert reader.messages(log)[-1].text == "the café\0"


def test_the_first_accent_may_come_late(reader):
    log = f"[12:01] <ana> {'plain words ' * 40}\n" * 300 + "[12:02] <bo> ça ne marche plus après la mise à jour\n"
    assert reader.messages(log.encode("cp1252"))[-1].text == "ça ne marche plus après la mise à jour"


def test_one_latin_1_line_spoils_no_other_and_is_reported(reader):
    log = "[12:01] <ana> 日本語\n".encode() + "[12:02] <bo> café\n".encode("latin-1")
    assert [message.text for message in reader.messages(log)] == ["日本語", "caf\ufffd"]
    assert ["line 2" in warning and "--encoding" in warning for warning in reader.warnings] == [True]


@pytest.mark.parametrize("name", ["irssi", "weechat", "twitch", "whatsapp ios", "jsonl"])
def test_a_title_above_a_log_is_reported_and_changes_nothing(reader, name):
    assert reader.said("Support chat, March\n" + SAMPLES[name]) == CHAT
    assert [warning[:25] for warning in reader.warnings] == ["chat: line 1 was left out"]


@pytest.mark.parametrize("name", ["irssi", "weechat", "twitch", "csv", "jsonl"])
def test_an_unreadable_line_is_reported_by_its_number(reader, name):
    before = SAMPLES[name].split("\n")
    assert reader.said("\n".join([*before[:2], '?? "garbled', *before[2:]])) == CHAT
    assert [warning[:25] for warning in reader.warnings] == ["chat: line 3 was left out"]


@pytest.mark.parametrize(
    "content",
    [
        "",
        " \n\n",
        "Dear all,\nthe meeting is at 12:30 today.\nNote: bring cake\n",
        "<!DOCTYPE html>\n<html>\n<p> hello\n",
        "# Notes\n* one thing\n* another\n--- \n",
        b"\x89PNG\r\n\x1a\n" + bytes(range(256)) * 4,
        '{"name": "a package", "version": 1}',
        "A story.\n" * 20 + "<ana> said she\n",
        "[2024-03-14 09:15:00] INFO: started\n[2024-03-14 09:15:01] ERROR: no disk\n",
        "14/03/2024, 09:15 - the boiler was serviced\n15/03/2024, 10:00 - the roof was checked\n",
        "A story.\n" * 20 + "14/03/2024, 09:15 - Ana: said she\n",
        "[1, 2, 3]",
        "[]",
        "author,text\n",
    ],
)
def test_what_is_not_chat_is_refused(reader, content):
    with pytest.raises(FormatError):
        reader.records(content)


_SPLINTERS = [
    *(b'"', b"\n", b"\r", b"\0", b"\xff", b",", b"\t", b":", b"[", b"}", b"<", b"\\ud83d", b"9999", b"-1", b"1e999"),
    *(b"null", b"[]", b"{}", b"true", b"0000", b"/", b" "),
]
_FUZZED = {
    **{name: text.encode() for name, text in SAMPLES.items()},
    **{name: (CASES / name).read_bytes() for name in ("line.txt", "zoom-saved.txt", "qq.txt", "discord-html.html")},
    "corpus": lines("help {time:%Y-%m-%d} [{time:%H:%M}]  * {author} {text}").encode(),
    "gzip": gzip.compress(SAMPLES["csv"].encode(), mtime=0),
    "slack": zipped(slack_export({"help/2024-03-14.json": document([slack_message("1.5")])})),
}


def survives(reader, content):
    try:
        records = reader.records(content)
    except FormatError:
        return True
    ids = {(record.channel, record.message.id) for record in records}
    return len(ids) == len(records) and all(r.message.timestamp and r.message.model_dump_json() for r in records)


@pytest.mark.parametrize("name", _FUZZED)
def test_a_damaged_file_gives_records_or_a_clear_error(reader, name):
    chance = random.Random(name)
    for _ in range(25):
        content = bytearray(_FUZZED[name])
        for _ in range(chance.randint(1, 3)):
            at = chance.randrange(len(content))
            splinter = chance.choice(_SPLINTERS)
            content[at : at + chance.choice([0, 1, 4, len(splinter), len(splinter)])] = splinter
        assert survives(reader, bytes(content)), bytes(content)
