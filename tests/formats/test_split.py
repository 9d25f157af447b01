import csv
import gzip
import io
import json
import os
import pty
import subprocess
import sys

import pytest
from markdown_it import MarkdownIt

from tests.formats.by_name import by_name  # noqa: F401
from tests.formats.exports import talk, whatsapp
from tests.formats.samples import SAMPLES, json_lines, table
from tests.review.endpoint import Endpoint, fails
from unbraid.schema import StoredMessage

pytestmark = pytest.mark.usefixtures("by_name")

HOSTILE = [
    "=cmd|' /C calc'!A0",
    " @SUM(1)",
    "'+1",
    "a\x1b]0;title\x07\x9b2J\r\u202eb",
    "# big\n---\n1. [x](javascript:alert(1)) ![y](https://example.org/y) <img src=x> *a* _b_ `c` a_b &amp;\n\n    code",
]


@pytest.fixture
def run(unbraid, reader):
    return lambda content, *flags: unbraid("split", reader.save(content), *flags)


def parsed(output):
    return [json.loads(line) for line in output.splitlines()]


def hostile():
    return json_lines(*({"author": text[:20], "text": text, "url": "javascript:x"} for text in HOSTILE))


def test_a_pipe_gets_stored_messages_in_the_files_order(run):
    rows = [[number % 3, f"n{number}", f"n{number - 3}: hi"] for number in range(600)]
    status, out, err = run(table(["channel", "author", "text"], rows))
    messages = [StoredMessage(**fields) for fields in parsed(out)]
    assert (status, err) == (0, "")
    assert [message.author for message in messages] == [row[1] for row in rows]
    assert (messages[-1].channel, messages[-1].seq, messages[-1].parent_id) == ("2", 200, "198")


def test_text_gathers_each_thread(run):
    log = "[12:01] <ana> good morning\n[12:02] <zoe> lunch\n=== bo has joined #a\n[12:03] <bo> ana: reboot maybe\n"
    assert run(log, "--format", "text")[1].split("\n")[2:] == [
        "╭ Thread 1  2 messages · ana, bo",
        "│ 12:01 ana  good morning",
        "? 12:03  bo  ana: reboot maybe",
        "",
        "╭ Thread 2  1 message · zoe",
        "│ 12:02 zoe  lunch",
        "",
        "3 messages in 2 threads. ? marks a doubtful link. Not shown: 1 system line (joins, notices).",
        "",
    ]


@pytest.mark.parametrize("form", ["text", "jsonl", "json", "markdown"])
def test_no_control_character_reaches_a_terminal(run, form):
    status, out, err = run(hostile() + '{"author": "a", "text": "b", "time": "\\u001b[2J"}', "--format", form)
    assert status == 0, err
    assert "line 6" in err
    assert not set(out + err) & set("\x1b\x07\x9b\r\u202e")


def test_a_formula_stays_text_in_csv(run):
    rows = list(csv.DictReader(io.StringIO(run(hostile(), "--format", "csv")[1])))
    assert [row["text"] for row in rows[:3]] == ["'" + text for text in HOSTILE[:3]]
    assert rows[0]["author"].startswith("'=")


def test_a_message_is_never_markup_in_markdown(run):
    tokens = MarkdownIt().parse(run(hostile(), "--format", "md")[1])
    inline = [child for token in tokens for child in token.children or ()]
    assert {child.type for child in inline} == {"text", "strong_open", "strong_close", "hardbreak"}
    assert {token.tag for token in tokens} == {"", "h1", "h2", "p", "ul", "li"}
    assert HOSTILE[-1].split("\n")[2] in [child.content for child in inline]


@pytest.mark.parametrize("ending", ["jsonl", "json", "csv"])
def test_what_it_wrote_reads_back_the_same(run, reader, ending):
    fields = {"id": "-1.0", "author": "@ana", "mentions": ["a,b"], "bot": True, "metadata": {"a": [1]}, "time": 1.5}
    content = json_lines({**fields, "text": "=1"}, {"id": "null", "author": "bo", "text": " @ana: a\n'+1", "time": 2})
    before = reader.messages(content)
    assert run(content, "-o", reader.folder / f"out.{ending}") == (0, "", "")
    assert [record.message for record in reader.path(reader.folder / f"out.{ending}")] == before


@pytest.mark.parametrize(("name", "start"), [("a.HTML", "<!doctype"), ("a.md", "# help"), ("a.txt", "━━ help")])
def test_the_extension_picks_the_format(run, reader, name, start):
    run(SAMPLES["discord"], "-o", reader.folder / name)
    written = (reader.folder / name).read_text(encoding="utf-8")
    assert written.lower().startswith(start)
    assert "ça dépend" in written or "\\u00e7a d" in written


def test_the_input_is_never_overwritten(unbraid, reader):
    path = reader.save(SAMPLES["csv"], "logs/chat.csv")
    (link := reader.folder / "link.csv").symlink_to(path)
    for source, output in [(path, path), (path, link), (path.parent, path)]:
        status, _, err = unbraid("split", source, "-o", output)
        assert (status, "is the input" in err) == (1, True)
    assert path.read_text(encoding="utf-8") == SAMPLES["csv"]


def test_a_failure_leaves_the_old_output_and_no_half_file(run, reader):
    old = reader.save("old", "out/threads.jsonl")
    assert run("[12:01] <ana> hi\n" * 600 + "x" * 2**21, "-o", old)[0] == 1
    assert [path.read_text() for path in old.parent.iterdir()] == ["old"]


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--format", "pdf"], "text, jsonl"),
        (["-o", "threads.pdf"], "--format"),
        (["-o", "nowhere/a.html"], "no folder"),
        (["--column", "author"], "FIELD=NAME"),
        (["--column", "writer=a"], "is not one of author"),
        (["--date-order", "dym"], "dmy, mdy"),
        (["--encoding", "klingon"], "not an encoding"),
        (["--channel", ".."], "1 to 256"),
        (["--since", "yesterday"], "since: "),
        (["--review", "twice"], "hindsight or llm"),
        (["--review", "llm"], "--llm-url"),
    ],
)
def test_a_bad_flag_gets_one_line_that_names_the_cause(run, flags, cause):
    status, out, err = run(SAMPLES["csv"], *flags)
    assert (status, out, err.count("\n"), cause in err) == (1, "", 1, True)


def test_ignore_replies_hides_them_and_counts_those_recovered(run):
    rows = [[1, "ana", "hi", "", ""], [2, "bo", "ana: ho", 1, ""], [3, "zoe", "ana: hu", 2, ""], [4, "al", "ha", 1, ""]]
    content = table(
        ["id", "author", "text", "reply_to", "in_thread"], [*rows, [5, "al", "bo: x", "", 1], [6, "a", "", 9]]
    )
    _, out, err = run(content, "--ignore-replies")
    assert [message["parent_id"] for message in parsed(out)] == [None, "1", "1", None, "2", None]
    assert err.startswith(
        "Native replies hidden: 3. The model recovered the parent of 1 (33%) and the thread of 2 (67%).\n"
        "Replies in native threads hidden: 1. The model recovered the thread of 1 (100%).\n"
    )


QUESTIONS = table(
    ["author", "text", "url", "bot"],
    [
        ["ana", "how do I mount a disk?", "https://example.org/1", ""],
        ["ana", "ana: anyone", "", ""],
        ["helper", "ana: please wait", "", "true"],
        ["bo", "why is my wifi so slow?", "https://example.org/2", ""],
        ["al", "bo: yours too?", "", ""],
        ["zoe", "where are the logs kept?", "https://example.org/3", ""],
        ["al", "zoe: in /var/log", "", ""],
    ],
)


@pytest.mark.parametrize("form", ["text", "markdown", "jsonl", "csv", "html"])
def test_unanswered_lists_waiting_questions_with_their_links(run, form):
    out = run(QUESTIONS, "--unanswered", "--format", form)[1].replace("\\/", "/")
    assert [f"https://example.org/{number}" in out for number in (1, 2, 3)] == [True, True, False]


def test_an_open_question_in_whose_thread_others_wrote_is_possibly_answered(run):
    listed = parsed(run(QUESTIONS, "--unanswered", "--format", "jsonl")[1])
    assert [(each["author"], each["possibly_answered"]) for each in listed] == [
        ("ana", False),
        ("bo", True),
        ("al", False),
    ]
    assert [line[7:] for line in run(QUESTIONS, "--unanswered")[1].split("\n") if "possibly" in line] == [
        "bo  (possibly answered)"
    ]


def test_the_real_model_colours_a_gzipped_pipe_on_a_terminal_with_a_progress_bar():
    log = gzip.compress(SAMPLES["dated irc"].encode() + b"=== bo has joined #help\n" * 1000)
    ours, theirs = pty.openpty()
    command = [sys.executable, "-m", "unbraid.cli", "split", "-"]
    environment = os.environ | {"TERM": "xterm", "NO_COLOR": "", "LC_ALL": "C.UTF-8"}
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=theirs, stderr=theirs, env=environment) as process:
        os.close(theirs)
        process.stdin.write(log)
        process.stdin.close()
        shown = b""
        with os.fdopen(ours, "rb", buffering=0) as screen, pytest.raises(OSError, match="Input/output"):
            while True:
                shown += screen.read(4096)
    assert process.returncode == 0, shown
    assert b"Untangling" in shown
    assert "\x1b[36;1m╭ Thread 1" in shown.decode()
    assert "which card is it?" in shown.decode()


def test_the_scorecard_sets_simple_rules_beside_the_model_and_merging_wins_nothing(run):
    rows = []
    for number in range(0, 40, 4):  # two conversations at once, every hour
        time = 1_700_000_000 + 900 * number
        rows += [[number, time, "ana", "wifi", ""], [number + 1, time, "zoe", "lunch", ""]]
        rows += [[number + 2, time, "bo", "ana: x", number], [number + 3, time, "al", "zoe: y", number + 1]]
    err = run(table(["id", "time", "author", "text", "in_thread"], rows), "--ignore-replies")[2]
    assert [line.split("  ")[0].split() + line[20:].split() for line in err.split("\n")[3:7]] == [
        ["the", "model", "20", "100%", "100%", "100%"],
        ["the", "line", "above", "1", "100%", "0%", "10%"],
        ["15", "minutes'", "silence", "10", "100%", "100%", "67%"],
        ["one", "thread", "1", "100%", "0%", "10%"],
    ]


DAYS = table(
    ["time", "author", "text"],
    [
        ["2024-03-01 10:00", "ana", "how do I mount a disk?"],
        ["2024-03-05 23:00", "zoe", "where are the logs kept?"],
        ["2024-03-09 10:00", "al", "zoe: in /var/log"],
    ],
)


@pytest.mark.parametrize("form", ["text", "jsonl", "json", "csv", "markdown", "html"])
def test_a_period_limits_every_output(run, form):
    def shown(*flags):
        out = run(DAYS, "--format", form, *flags)[1]
        return [words in out for words in ("mount a disk", "zoe: in ")]

    assert (shown("--since", "4d"), shown("--until", "2024-03-05")) == ([False, True], [True, False])


def test_a_period_changes_no_link_and_opens_no_question(run):
    assert [message["parent_id"] for message in parsed(run(DAYS, "--since", "1d")[1])] == ["1"]
    waiting = parsed(run(DAYS, "--until", "2024-03-05", "--unanswered", "--format", "jsonl")[1])
    assert [question["author"] for question in waiting] == ["ana"]
    assert "no message lies in that period" in run(DAYS, "--since", "2025-01-01")[2]


def test_several_exports_are_threaded_as_one(unbraid, reader):
    chat = talk(range(12))
    later, earlier = reader.save(whatsapp(chat[5:]), "b/_chat.txt"), reader.save(whatsapp(chat[:8]), "a/_chat.txt")
    assert unbraid("split", later, earlier) == unbraid("split", reader.save(whatsapp(chat), "_chat.txt"))
    assert "is the input" in unbraid("split", later, earlier, "-o", earlier)[2]


TOPICS = table(
    ["author", "text"], [["Marisol", "wifi died"], ["Quentin", "lunch soon"], ["Odile", "wifi again, Marisol?"]]
)


def test_a_review_by_a_language_model_moves_links_and_is_sent_no_names(run, monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    with Endpoint() as endpoint:
        status, out, err = run(TOPICS, "--review", "llm", "--llm-url", endpoint.url, "--llm-model", "m", "--anonymize")
        endpoint.usually = fails(400)
        failed = run(TOPICS, "--review", "llm", "--llm-url", endpoint.url, "--llm-model", "m")
    assert (failed[0], len(parsed(failed[1])), "most of the review failed" in failed[2]) == (1, 3, True)
    assert (status, [message["parent_id"] for message in parsed(out)]) == (0, [None, None, "0"])
    assert (parsed(out)[2]["source"], "changed 1" in err) == ("review", True)
    assert ("person1" in endpoint.prompts[1], "Marisol" in endpoint.prompts[1]) == (True, False)
