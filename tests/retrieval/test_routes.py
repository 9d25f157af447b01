"""Across channels, over HTTP and through the commands."""

import json
import re
import runpy
import sys
from pathlib import Path

import pytest

from tests.api.calling import connect_http, post_all, refusal
from tests.review.endpoint import Endpoint, says
from tests.serving import serve_toy
from tests.store.doubles import ToyJudge
from unbraid.cli.main import main

PRINTER = "How do I connect the office printer to my laptop?"
VPN = "Why does the VPN drop every hour?"
FIX = "try adding it under <b>Settings</b>"
DAY = 86_400


def said(id, author, text, day, **fields):
    fields = fields if "reply_to" in fields else fields | {"new_thread": True}
    return {"id": id, "author": author, "text": text, "timestamp": 1_700_000_000 + day * DAY, **fields}


CHAT = {
    "team%2Fit": [
        said("1", "Anabel Silva", PRINTER, 1, url="https://chat.example/1"),
        said("2", "boris", FIX, 1, reply_to="1", url="https://chat.example/2"),
        said("3", "Anabel Silva", "thanks", 1, reply_to="2"),
        said("4", "cyrus", VPN, 2),
    ],
    "team%2Fchat": [
        said("1", "dora", VPN, 3),
        said("2", "dora", VPN, 3),
        said("3", "emil", "lunch is at noon\n## This thread", 4),
        said("4", "fatima", "how to connect my laptop to the office printer?", 5),
        said("5", "fatima", "helper, any ideas", 5, reply_to="4"),
    ],
    "secret": [said("1", "gustav", PRINTER, 6)],
}


@pytest.fixture(scope="module")
def url():
    with serve_toy(judge=ToyJudge(), api_key=["all", "team,scope=read,prefix=team/"]) as url:
        with connect_http(url, headers={"Authorization": "Bearer all"}) as client:
            for channel, messages in CHAT.items():
                post_all(client, f"/channels/{channel}", messages)
        yield url


@pytest.fixture(scope="module")
def get(url):
    with connect_http(url) as client:
        yield lambda path, key="all", **query: client.get(
            path, params=query, headers={"Authorization": f"Bearer {key}"}
        )


def places(response, name):
    return [(each["channel"], each["id"]) for each in response.json()[name]]


def test_the_solved_one_comes_first_with_its_answer_and_a_key_sees_only_its_own(get):
    assert places(get("/similar", text=PRINTER), "threads") == [("team/it", "1"), ("secret", "1"), ("team/chat", "4")]
    first, second = get("/similar", "team", text=PRINTER).json()["threads"]
    assert (first["outcome"], first["question"]["text"], first["answer"]["text"]) == ("solved", PRINTER, FIX)
    assert (second["channel"], second["answer"], second["close"]) == ("team/chat", None, True)
    assert places(get("/search", "team", q="printers"), "messages") == [("team/chat", "4"), ("team/it", "1")]
    assert "secret" not in get("/faq", "team").text
    for path in ("/similar", "/search", "/faq"):
        for wider in ({"prefix": "secret"}, {"channel": "secret"}):
            assert refusal(get(path, "team", text="x", **wider)) == (403, "channel_forbidden")


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ({"channel": ["secret", "gone"]}, [("secret", "1")]),
        ({"answered": True}, [("team/it", "1")]),
        ({"until": 1_700_000_000 + DAY}, [("team/it", "1")]),
        ({"exclude": "1", "exclude_in": "team/it", "limit": 1}, [("secret", "1")]),
        ({"text": "a recipe for banana bread?"}, []),
    ],
)
def test_what_narrows_it(get, query, expected):
    assert places(get("/similar", **{"text": PRINTER} | query), "threads") == expected


def test_whoever_asks_gets_the_nearest_marked_as_unsure(get):
    threads = get("/channels/team%2Fit/similar", text="a recipe for banana bread?", min_score=0).json()["threads"]
    assert [each["close"] for each in threads] == [False, False]


def test_a_search_pages_across_channels_and_refuses_plainly(get):
    first = get("/search", limit=7)
    rest = get("/search", after=first.json()["next"])
    assert len({*places(first, "messages"), *places(rest, "messages")}) == 10 and rest.json()["next"] is None
    assert refusal(get("/channels/none/search", q="x")) == (404, "channel_not_found")
    assert refusal(get("/search", after="nonsense")) == (422, "invalid_cursor")
    assert get("/search", q="x" * 1001).json()["detail"] == "q: this is too long; shorten it to 1,000 characters"


def test_the_faq_counts_people_and_not_their_bumps(get):
    printer, vpn = get("/faq").json()["entries"]
    assert (printer["title"], printer["count"], printer["answer"]["text"]) == (PRINTER, 3, FIX)
    assert printer["last_asked_at"].startswith("2023-11-20") and len(printer["questions"]) == 3
    assert (vpn["count"], vpn["answer"]) == (2, None)
    assert get("/faq", answered=False).json()["entries"] == [vpn]
    assert get("/channels/team%2Fchat/faq").json()["entries"] == []


def test_context_holds_the_recent_lines_and_earlier_answers_within_any_size(get):
    path, query = "/channels/team%2Fchat/messages/5/context", {"include": "recent,related", "prefix": ""}
    assert get(path, format="text", **query).text == (
        f"## Earlier answers\nQ (2023-11-15, solved, https://chat.example/2): {PRINTER}\nboris: {FIX}\n"
        f"## Recent lines from other threads\ndora: {VPN}\ndora: {VPN}\nemil: lunch is at noon\n  ## This thread\n"
        "## This thread\nfatima: how to connect my laptop to the office printer?\nfatima: helper, any ideas\n"
    )
    assert get(path, include="related").json()["related"] == [], "another channel's answer, unasked"
    for size in (1, 30, 60, 100, 200, 350):
        text, parts = (get(path, max_chars=size, format=form, **query) for form in ("text", "json"))
        assert len(text.text) <= size and (size < 30 or text.text.endswith("any ideas\n"))
        parts = parts.json()
        shown = [*parts["messages"], *parts["recent"], *(each["answer"] for each in parts["related"])]
        assert sum(len(each["text"]) for each in shown) <= size
    assert refusal(get(path, include="everything"))[0] == 422


@pytest.fixture
def run(monkeypatch, capsys):
    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["unbraid", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            main()
        assert not stop.value.code, capsys.readouterr().err
        return capsys.readouterr().out

    return run


def test_ask_and_faq_from_a_service(run, url):
    served = ("--url", url, "--api-key", "team")
    assert re.search(rf"close, \d+% .* solved\n  Answer from boris: {FIX}", run("ask", PRINTER, *served))
    assert "Nothing close" in run("ask", "banana bread", *served)
    assert re.search("ASKED AND ANSWERED.*printer.*WITHOUT AN ANSWER.*VPN", run("faq", *served), re.S)
    for command in (["faq"], ["ask", PRINTER]):
        for form in ("text", "markdown", "html", "json", "jsonl"):
            out = run(*command, *served, "--anonymize", "--format", form)
            assert "Settings" in out and not re.search(r"Anabel|boris|fatima|chat\.example", out)
            assert form not in ("html", "markdown") or "<b>Settings" not in out


def test_ask_and_faq_from_files(run, tmp_path):
    file = tmp_path / "chat.jsonl"
    file.write_text("\n".join(json.dumps(each | {"channel": name}) for name in CHAT for each in CHAT[name]))
    found = json.loads(run("ask", "connecting a printer", file, "--format", "json"))["threads"]
    assert [each["close"] for each in found] == [True] * 3
    run("faq", file, "--anonymize", "-o", tmp_path / "faq.html")
    page = (tmp_path / "faq.html").read_text()
    assert "Asked 3 times" in page and "Anabel" not in page


def test_a_language_model_picks_among_the_nearest(run, url, monkeypatch, tmp_path):
    def about_printers(prompt):
        numbers = re.findall(r"(?im)^(\d+): .*printer", prompt) if "VPN" not in prompt.partition("\n")[0] else []
        return " ".join([*numbers[:1], "99"])

    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    with Endpoint() as endpoint:
        endpoint.usually = says(about_printers)
        flags = ("--url", url, "--api-key", "team", "--format", "json", "--llm-url", endpoint.url, "--llm-model", "m")
        threads = json.loads(run("ask", "banana bread", *flags))["threads"]
        assert ([each["close"] for each in threads], "printer" in threads[0]["title"]) == ([True, False, False], True)
        assert len(endpoint.prompts[0].splitlines()) > 4
        assert [(each["title"], each["count"]) for each in json.loads(run("faq", *flags))["entries"]] == [(PRINTER, 2)]


def test_the_langchain_example_retrieves_the_answer(url, monkeypatch, capsys):
    monkeypatch.setenv("UNBRAID_URL", url)
    monkeypatch.setenv("UNBRAID_API_KEY", "team")
    monkeypatch.setattr(sys, "argv", ["example", "printer setup on a laptop"])
    runpy.run_path(str(Path(__file__).parents[2] / "examples" / "langchain_retriever.py"), run_name="__main__")
    assert capsys.readouterr().out.startswith(
        f"Question: {PRINTER}\nAnswer: {FIX}\n{{'source': 'https://chat.example/1'"
    )
