"""Through the SDK's own client. Each tool is asked of a service and of a file with the same chat."""

import json
import sys
from concurrent.futures import Future
from datetime import UTC, datetime, timedelta

import pytest
from mcp import Client, StdioServerParameters

from tests.client.proxy import Proxy
from tests.serving import environment, serve_toy
from unbraid import client as unbraid
from unbraid.agents.mcp import ExportedChat, ServedChat, build_server
from unbraid.cli.main import main
from unbraid.schema import Message

ROOM = "#help/ü"
START = datetime.now(UTC).replace(microsecond=0) - timedelta(days=3)
CHAT = [
    (0, "ana", "How do I get my wifi card working after the kernel update?", None),
    (1, "bo", "install the firmware package for the wifi card and reboot", "0"),
    (2, "ana", "thanks, that worked", "1"),
    (4300, "cy", "Why does grub show a black screen when I boot from usb?", None),
    (4310, "dee", "Привет, here is the release log " + "x" * 2000, None),
]
MESSAGES = [
    Message(id=n, author=who, text=text, timestamp=START + timedelta(minutes=at), reply_to=to, new_thread=not to)
    for n, (at, who, text, to) in enumerate(CHAT)
]


@pytest.fixture(scope="module")
def url():
    with serve_toy() as address, unbraid.Client(address) as client:
        client.post_batch(ROOM, MESSAGES)
        yield address


@pytest.fixture(params=["service", "file"])
async def server(request, url):
    async with unbraid.AsyncClient(url) as client:
        loading = Future()
        loading.set_result(await client.export(ROOM))
        yield build_server(ServedChat(client) if request.param == "service" else ExportedChat(loading))


async def call(agent, tool, **arguments):
    result = await agent.call_tool(tool, arguments)
    assert not result.is_error, result.content
    assert json.loads(result.content[0].text) == result.structured_content
    return result.structured_content


def ids(items):
    return [item["id"] for item in items]


async def test_six_tools_are_offered_and_all_only_read(server):
    async with Client(server) as agent:
        tools = (await agent.list_tools()).tools
        assert (await call(agent, "channels"))["channels"] == [{"name": ROOM, "size": 5}]
        assert (await call(agent, "channels", prefix="other"))["channels"] == []
    assert {tool.name for tool in tools} == {"channels", "search", "similar", "thread", "open_questions", "digest"}
    assert all(tool.annotations.read_only_hint and tool.description for tool in tools)


async def test_search_pages_filters_and_leads_to_the_whole_thread(server):
    async with Client(server) as agent:
        first = await call(agent, "search", channel=ROOM, q="CARD wifi", limit=1)
        second = await call(agent, "search", q="CARD wifi", limit=1, after=first["next"])
        assert ids(first["messages"] + second["messages"]) == ["1", "0"]
        assert ids((await call(agent, "search", author="ana"))["messages"]) == ["2", "0"]
        assert (await call(agent, "search", q="wifi", since="1d"))["messages"] == []
        page = await call(agent, "thread", id=first["messages"][0]["id"], limit=2)
        rest = await call(agent, "thread", id=0, after=page["next"])
        (excerpt,) = (await call(agent, "search", q="привет"))["messages"]
        (whole,) = (await call(agent, "thread", id="4"))["messages"]
    assert (page["id"], ids(page["messages"] + rest["messages"]), rest["next"]) == ("0", ["0", "1", "2"], None)
    assert (len(excerpt["text"]), excerpt["truncated"], whole["text"]) == (1000, True, MESSAGES[4].text)
    assert whole.keys() == {
        "id",
        "author",
        "text",
        "timestamp",
        "kind",
        "new_thread",
        "parent_id",
        "thread_id",
        "confidence",
    }


async def test_earlier_answers_open_questions_and_the_digest(server):
    async with Client(server) as agent:
        (found,) = (await call(agent, "similar", text="wifi card not working after a kernel update"))["threads"]
        assert (found["id"], found["answer"]["id"]) == ("0", "1")
        assert (await call(agent, "similar", text="best pizza dough recipe"))["threads"] == []
        assert ids((await call(agent, "open_questions"))["messages"]) == ["3"]
        digest = await call(agent, "digest")
        assert (await call(agent, "digest", since="1d"))["messages"] == 2
    assert (digest["messages"], digest["helpers"][0]["author"], ids(digest["open_questions"])) == (5, "bo", ["3"])


async def test_a_wrong_argument_is_an_error_that_the_agent_can_read(server):
    async with Client(server) as agent:
        for tool, arguments, cause in [
            ("digest", {"channel": "nowhere"}, "channel"),
            ("digest", {"since": "yesterday"}, "is not a time"),
            ("thread", {"id": "99"}, "thread"),
            ("thread", {"id": "0", "after": "junk"}, "after"),
            ("search", {}, "give words"),
            ("search", {"q": "wifi", "limit": 0}, "limit"),
        ]:
            result = await agent.call_tool(tool, arguments)
            assert result.is_error
            assert cause in result.content[0].text.removeprefix(f"Error executing tool {tool}")


async def test_a_service_that_is_away_is_named_and_the_server_goes_on(url):
    with Proxy.to(url) as proxy:
        async with (
            unbraid.AsyncClient(proxy.url, retries=0) as client,
            Client(build_server(ServedChat(client))) as agent,
        ):
            proxy.cut(stay_down=True)
            assert "unbraid serve" in (await agent.call_tool("channels", {})).content[0].text
            proxy.mend()
            assert (await call(agent, "channels"))["channels"]


@pytest.mark.parametrize("source", ["service", "file"])
async def test_the_command_speaks_on_standard_input_and_output(url, tmp_path, source):
    file = tmp_path / "help.jsonl"
    file.write_text("\n".join(each.model_dump_json(exclude_defaults=True) for each in MESSAGES), encoding="utf-8")
    arguments = ["-m", "unbraid.cli", "mcp", *(["--url", url] if source == "service" else [str(file)])]
    async with Client(StdioServerParameters(command=sys.executable, args=arguments, env=environment())) as agent:
        thread = await call(agent, "thread", id="2")
    assert [message["author"] for message in thread["messages"]] == ["ana", "bo", "ana"]


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("missing.zip", "missing.zip"),
        ("a.zip --url {url}", "not both"),
        ("--anonymize --url {url}", "for export files"),
        ("-", "standard input"),
    ],
)
def test_a_mistake_is_one_line_that_names_it(url, monkeypatch, capsys, words, cause):
    monkeypatch.setattr(sys, "argv", ["unbraid", "mcp", *words.format(url=url).split()])
    with pytest.raises(SystemExit):
        main()
    (line,) = capsys.readouterr().err.splitlines()
    assert cause in line
