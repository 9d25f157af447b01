import json
import re
import subprocess
import sys
from html.parser import HTMLParser

import pytest

from tests.api.calling import connect_http, post_all
from tests.review.endpoint import Endpoint, by_topic, says, texts
from tests.serving import serve_toy
from tests.store.doubles import ToyJudge
from tests.threads.chatting import START, chat, ids
from unbraid.cli.digest import digest as digest_command
from unbraid.schema import Period, UnbraidError
from unbraid.threads.digest import make_digest
from unbraid.threads.local import LocalChannel
from unbraid.threads.report import FORMATS, render

WEEK = chat(
    ("Ana Silva", "hi all", None, {"url": "https://chat.example/1"}),
    ("Ana Silva", "How do I reset my password?", 1),
    ("Boris", "Try the link under the login form, Ana.", 2),
    ("Ana Silva", "thanks!", 3),
    ("Cyrus", "Does it work on a phone too?", 3),
    ("Dora", "joined", None, {"kind": "system"}),
    ("Dora", "Where do the logs go?", None),
    ("helpbot", "Someone will be with you soon.", 7, {"bot": True}),
    ("Cyrus", "Why is the build red?", None),
    ("Dora", "Same here.", 9),
    ("Boris", "A test times out. Try it again.", 9),
)


async def digest_of(*channels, **options):
    return await make_digest([LocalChannel.of(messages, ToyJudge()) for messages in channels], **options)


async def test_a_digest_has_the_threads_questions_helpers_and_wait():
    digest = await digest_of(WEEK)
    assert (digest.messages, digest.people, digest.thread_count, digest.question_count) == (10, 5, 3, 4)
    assert digest.outcomes == {"solved": 1, "answered": 1, "replied": 0, "ignored": 2, "dropped": 0}
    assert [(each.title, each.opening.id, each.answer.id) for each in digest.threads[:2]] == [
        ("How do I reset my password?", "2", "3"),
        ("Why is the build red?", "9", "11"),
    ]
    assert ids(digest.open_questions) == ["7", "5"]
    assert (digest.helpers[0].author, digest.helpers[0].answers) == ("Boris", 2)
    assert "helpbot" not in {helper.author for helper in digest.helpers}
    assert [bucket.messages for bucket in digest.activity] == [1] * 5 + [0] + [1] * 5


async def test_the_wait_does_not_hide_those_who_still_wait():
    digest = await digest_of(WEEK)
    assert digest.median_wait_seconds is None
    assert "Half or more still wait" in render({"help": digest}, "text")
    assert (await digest_of(WEEK, period=Period.parse(until=START + 4 * 60))).median_wait_seconds == 60


async def test_one_digest_covers_many_channels_and_names_each():
    other = [each.model_copy(update={"channel": "other"}) for each in WEEK[:4]]
    digest = await digest_of(WEEK, other)
    assert (digest.messages, digest.people, digest.thread_count, digest.outcomes["solved"]) == (14, 5, 4, 2)
    assert {each.channel for each in digest.threads} == {"help", "other"}
    assert "other · Ana Silva" in render({"All": digest}, "text")


async def test_a_title_stands_over_whoever_wrote_its_words():
    talk = chat(("ana", "hi", None), ("bo", "The release is out today.", 1), ("cy", "Great news.", 2))
    lunch = chat(("ana", "Lunch is on the company.", None), ("bo", "is there a vegetarian option?", 1))
    shown = [(await digest_of(each)).threads[0] for each in (talk, lunch)]
    assert [(each.title, each.opening.author) for each in shown] == [(talk[1].text, "bo"), (lunch[0].text, "ana")]
    assert "bo asked: is there a vegetarian option?" in render({"help": await digest_of(lunch)}, "text")


async def test_a_period_counts_its_own_messages_and_questions():
    digest = await digest_of(WEEK, period=Period.parse(START + 8 * 60, START + 10 * 60))
    assert (digest.messages, digest.question_count, digest.median_wait_seconds) == (3, 1, 60)
    assert (ids(digest.threads), digest.open_questions) == (["9"], [])


@pytest.mark.parametrize("form", FORMATS)
async def test_an_empty_period_and_one_of_centuries_both_render(form):
    ends = chat(("ana", "then", None, {"timestamp": "0001-01-02T00:00:00Z"}), ("bo", "now", None))
    long = await digest_of(ends)
    empty = await digest_of(WEEK, period=Period.parse(0, 1))
    assert len(long.activity) <= 61
    assert "now" in render({"c": long}, form)
    assert ('"messages": 0' if form == "json" else "No message") in render({"c": empty}, form)


class Tags(HTMLParser):
    def __init__(self, page):
        super().__init__()
        self.found = []
        self.feed(page)

    def handle_starttag(self, tag, attributes):
        self.found.append((tag, dict(attributes).get("href")))


async def test_what_people_wrote_stays_text():
    nasty = "<script>alert(1)</script> \x1b[2J \u202e *bold* <img src=x> how do I stop it?"
    lines = [
        (nasty, nasty, None, {"url": "javascript:alert(1)"}),
        (nasty + "2", nasty[:-1] + " Try so, I think. " * 5, 1),
    ]
    digests = {nasty: await digest_of(chat(*lines, (nasty, nasty, None)))}
    for form in FORMATS:
        assert not re.search("[\x1b\u202e]", render(digests, form))
    tags = Tags(render(digests, "html")).found
    assert not {"script", "img", "a"} & {tag for tag, _ in tags}
    assert not re.search(r"<|javascript:|(?<!\\)\*bold", render(digests, "markdown"))


@pytest.fixture(scope="module")
def service():
    with serve_toy(judge=ToyJudge()) as url, connect_http(url) as client:
        posted = {"id", "author", "text", "timestamp", "kind", "bot", "url"}
        links = [{"reply_to": each.parent_id, "new_thread": each.parent_id is None} for each in WEEK]
        post_all(
            client,
            "/channels/help",
            [each.model_dump(mode="json", include=posted) | link for each, link in zip(WEEK, links, strict=True)],
        )
        client.patch("/channels/help/threads/7", json={"resolved": True}).raise_for_status()
        yield url


def from_service(service, capsys, **flags):
    digest_command(url=service, channel="help", **flags)
    return capsys.readouterr()


def test_the_command_gives_the_routes_shape(service, capsys):
    with connect_http(service) as client:
        route = client.get("/channels/help/digest").json()
    assert json.loads(from_service(service, capsys, form="json").out) == {"channels": {"help": route}}


@pytest.mark.parametrize("form", FORMATS)
def test_an_anonymous_digest_names_nobody_and_keeps_what_was_resolved(service, capsys, form):
    out = from_service(service, capsys, form=form, anonymize=True).out
    assert not re.search(r"Ana|Silva|Boris|Cyrus|Dora|chat\.example", out)
    assert "person2" in out
    assert re.search(r'1 open question|1</b> open question|"open_question_count": 1', out)


def test_a_language_model_settles_a_copy_of_the_service(service, capsys, monkeypatch, tmp_path):
    def answer(prompt):
        red = next(line for line, text in texts(prompt).items() if "build red" in text)
        return by_topic(prompt) + f"\n{red} dropped | build is red"

    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    before = from_service(service, capsys, form="json").out
    with Endpoint() as endpoint:
        endpoint.usually = says(answer)
        out, err = from_service(service, capsys, form="json", llm_url=endpoint.url, llm_model="m", llm_unchecked=True)
    digest = json.loads(out)["channels"]["help"]
    assert (digest["question_count"], "build is red" in [each["title"] for each in digest["threads"]]) == (1, True)
    assert (len(endpoint.requests), endpoint.url in err) == (1, True)
    assert from_service(service, capsys, form="json").out == before


@pytest.mark.parametrize(
    ("flags", "complaint"),
    [({}, "name either"), ({"channel": "c", "form": "csv"}, "--format"), ({"channel": "c", "since": "soon"}, "since")],
)
def test_a_wrong_flag_is_named(flags, complaint):
    with pytest.raises(UnbraidError, match=complaint):
        digest_command(**flags)


def test_an_export_becomes_a_page_with_its_marks_and_a_span_counts_back_from_its_end(tmp_path):
    lines = [
        {"id": "1", "author": "ana", "text": "Where is the old manual?", "timestamp": START - 10**7},
        {"id": "2", "author": "bo", "text": "Why is the build red?", "timestamp": START, "new_thread": True},
        {"id": "3", "author": "cy", "text": "A test times out.", "timestamp": START + 300, "reply_to": "2"},
    ]
    lines[1]["marks"] = [{"answer_ids": ["3"], "title": "A red build"}]
    export = (json.dumps(each | {"seq": seq, "status": "assigned"}) for seq, each in enumerate(lines, 1))
    (tmp_path / "help.jsonl").write_text("\n".join(export))
    command = [sys.executable, "-m", "unbraid.cli", "digest", "help.jsonl", "--since", "7d", "-o", "week.html"]
    subprocess.run(command, cwd=tmp_path, check=True)
    page = (tmp_path / "week.html").read_text("utf-8")
    assert all(part in page for part in ("A red build", "A test times out.", "5 min"))
    assert "old manual" not in page
