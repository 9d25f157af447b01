"""The routes and the command, with a scripted model: see `ToyJudge`."""

import csv
import io
import json
import re
from io import StringIO

import pytest

from tests.api.calling import connect_http, post_all, refusal
from tests.serving import serve_toy
from tests.store.doubles import ToyJudge
from tests.threads.chatting import all_threads, chat
from unbraid.cli.questions import questions as command
from unbraid.formats import read
from unbraid.formats.anonymize.anonymizer import Anonymizer
from unbraid.schema import UnbraidError
from unbraid.threads.anonymous import anonymous
from unbraid.threads.local import LocalChannel
from unbraid.threads.questions.listing import list_questions
from unbraid.threads.report import QUESTION_FORMATS, write_questions

LINES = [
    {"id": "q", "author": "Ana Silva", "text": "=1+1 <b>how</b> do I mount a disk?", "url": "https://chat.example/q"},
    {"id": "a", "author": "Boris", "text": "Ana, try udisks", "reply_to": "q"},
    {"id": "r", "author": "Cyrus", "text": "why is it slow?"},
    {"id": "s", "author": "Dora", "text": "same here", "reply_to": "r", "url": "https://chat.example/s"},
    {"id": "i", "author": "Edda", "text": "where are the logs?"},
]


@pytest.fixture(scope="module")
def url():
    with serve_toy(judge=ToyJudge(), api_key=["root", "team,prefix=team/"]) as url:
        with connect_http(url, headers={"Authorization": "Bearer root"}) as client:
            for name in ("team%2Fone", "team%2Ftwo", "other"):
                post_all(client, f"/channels/{name}", [each | {"timestamp": 1000 + n} for n, each in enumerate(LINES)])
        yield url


@pytest.fixture
def client(url):
    with connect_http(url, headers={"Authorization": "Bearer root"}) as client:
        yield client


def listed(client, path, **query):
    return [each["id"] for each in client.get(path, params=query).json()["messages"]]


def test_outcome_overrules_open(client):
    path = "/channels/team%2Fone/questions"
    assert (listed(client, path), listed(client, path, open=False)) == (["i"], ["i", "r", "q"])
    assert listed(client, path, outcome="replied,answered", open=True) == ["r", "q"]
    assert listed(client, path, open=False, since=1001, until=1002) == ["r"]
    assert refusal(client.get(path, params={"outcome": "lost"})) == (422, "invalid_parameter")
    assert refusal(client.get(path, params={"after": "nonsense"})) == (422, "invalid_cursor")
    assert refusal(client.get("/channels/none/questions")) == (404, "channel_not_found")


def test_a_key_pages_through_its_own_channels_alone_and_misses_no_tie(client):
    found, page, key = [], {"next": ""}, {"Authorization": "Bearer team"}
    while page["next"] is not None:
        page = client.get("/questions", params={"open": False, "limit": 1, "after": page["next"]}, headers=key).json()
        found += [(each["id"], each["channel"]) for each in page["messages"]]
    assert found == [(name, channel) for name in "irq" for channel in ("team/two", "team/one")]
    assert client.get("/digest", headers=key).json()["question_count"] == 6


def test_the_route_gives_a_digest_to_save_with_or_without_names(client):
    named, hidden = (client.get("/digest", params={"format": "html", "anonymize": each}) for each in (False, True))
    assert named.headers["content-type"].startswith("text/html") and "Boris" in named.text
    assert "try udisks" in hidden.text and not re.search(r"Ana|Silva|Boris|Cyrus|Dora|chat\.example", hidden.text)


@pytest.mark.parametrize("body", [{}, {"outcome": "lost"}, {"outcome": "ignored", "answer_ids": ["a"]}])
def test_a_mark_that_makes_no_sense_is_refused(client, body):
    assert refusal(client.patch("/channels/other/questions/q", json=body)) == (422, "invalid_field")


def test_marks_are_exported_and_hold_in_a_file_and_after_an_import(client, tmp_path):
    assert client.patch("/channels/other/questions/i", json={"outcome": None}).json()["outcome"] is None
    client.patch("/channels/other/questions/r", json={"outcome": "solved", "answer_ids": ["s"]}).raise_for_status()
    export = tmp_path / "other.jsonl"
    export.write_bytes(client.get("/channels/other/export").content)
    marks = {each.message.id: mark.outcome for each in read(export) for mark in each.message.marks}
    assert marks == {"r": "solved", "i": None}
    client.post("/imports", params={"prefix": "copy/"}, content=export.read_bytes()).raise_for_status()
    copied = client.get("/questions", params={"prefix": "copy/", "open": False}).json()["messages"]
    assert [(each["id"], each["judged_by"]) for each in copied] == [("r", "correction"), ("q", "model")]


@pytest.mark.parametrize("form", QUESTION_FORMATS)
def test_the_command_shows_answers_or_points_at_replies_and_can_name_nobody(url, client, capsys, form):
    command(url=url, api_key="root", channel="team/one", form=form)
    out = capsys.readouterr().out
    assert "try udisks" in out and "https://chat.example/s" in out
    assert form not in ("html", "markdown") or "<b>how" not in out
    if form == "jsonl":
        route = client.get("/channels/team%2Fone/questions", params={"open": False}).json()["messages"]
        assert list(map(json.loads, out.splitlines())) == route
    if form == "csv":
        assert list(csv.DictReader(io.StringIO(out)))[-1]["question"].startswith("'=1+1")
    command(url=url, api_key="root", prefix="team/", form=form, anonymize=True, outcome=["answered,replied"])
    out = capsys.readouterr().out
    assert "udisks" in out and not re.search(r"Ana|Silva|Boris|Cyrus|Dora|chat\.example|logs", out)


def test_a_wrong_outcome_is_named():
    with pytest.raises(UnbraidError, match="--outcome"):
        command(channel="c", outcome=["open"])


async def test_half_of_a_number_at_the_end_of_a_cut_title_is_not_shown():
    messages = chat(("ana", "who has +49 171 2345 678?", None))
    (question,) = (await list_questions([LocalChannel.of(messages, ToyJudge())])).messages
    cut = question.model_copy(update={"title": "who has +49 171 23…"})
    assert anonymous(cut, Anonymizer(messages)).title == "who has…"


def test_messages_that_outgrow_memory_give_the_same_threads(monkeypatch):
    messages = chat(("ana", "why is it slow?", None), ("bo", "try a cache", 1), ("cy", "where are the logs?", None))
    held = LocalChannel.of(messages, ToyJudge())
    monkeypatch.setattr("unbraid.threads.local._HELD_BYTES", 1)
    written = LocalChannel.of(messages, ToyJudge())
    assert (list(written), all_threads(written)) == (messages, all_threads(held))


async def test_an_answer_loses_only_the_askers_name():
    answer = "@Ana Silva try [the docs](https://docs.example/a)\n@cy wrote them\n```sh\nmake\n```"
    channel, out = LocalChannel.of(chat(("Ana Silva", "how?", None), ("bo", answer, 1)), ToyJudge()), StringIO()
    write_questions((await list_questions([channel], open=False)).messages, "text", out)
    assert "Answer from bo: try [the docs](https://docs.example/a)\n    @cy wrote them\n    make\n" in out.getvalue()
