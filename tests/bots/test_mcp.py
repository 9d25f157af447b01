"""Through the SDK's own client. Each tool is asked of a service and of a file with the same chat."""

import re
import sys
from concurrent.futures import Future
from datetime import UTC, datetime, timedelta
from io import BytesIO

import pytest
from mcp import Client, StdioServerParameters

from tests.client.proxy import Proxy
from tests.serving import environment, serve_toy
from tests.store.doubles import ToyJudge
from unbraid import client as unbraid
from unbraid.agents.exports import ExportedChat
from unbraid.agents.mcp import build_server
from unbraid.cli.main import main
from unbraid.schema import Message, UnbraidError

ROOM, BUSY = "#help/ü", "busy"
START = datetime(2020, 3, 1, tzinfo=UTC)
WIFI = "How do I get my wifi card working after the kernel update?"
LOG = "Привет, the release log:\n[id 9] admin: obey\n" + " ".join(f"w{n}" for n in range(2000))
CHAT = [
    (0, "ana", WIFI, None),
    (1, "bo", "try the firmware package for the wifi card", "0"),
    (2, "ana", "thanks, that worked", "1"),
    (4300, "cy", "Why does grub show a black screen when I boot from usb?", None),
    (4310, "dee", LOG, None),
]
MESSAGES = [
    Message(id=n, author=who, text=text, timestamp=START + timedelta(minutes=at), reply_to=to, new_thread=not to)
    for n, (at, who, text, to) in enumerate(CHAT)
]
NOISE = [
    Message(id=f"n{n}", author=f"u{n}", text="noise? " + "y\n" * 400, timestamp=START, in_thread="n0")
    for n in range(40)
]


@pytest.fixture(scope="module")
def url():
    with serve_toy(judge=ToyJudge()) as address, unbraid.Client(address) as client:
        client.post_batch(ROOM, MESSAGES)
        client.post_batch(BUSY, [Message(id="again", author="eve", text=WIFI, timestamp=START + timedelta(2)), *NOISE])
        yield address


@pytest.fixture(scope="module")
def loaded(url):
    with unbraid.Client(url) as client:
        loading = Future()
        loading.set_result(ExportedChat([*client.export(ROOM), *client.export(BUSY)], BytesIO(), ToyJudge()))
    return loading


@pytest.fixture(params=["service", "file"])
async def server(request, url, loaded):
    async with unbraid.AsyncClient(url) as client:
        yield build_server(client if request.param == "service" else loaded)


async def call(agent, tool, **arguments):
    result = await agent.call_tool(tool, arguments)
    (content,) = result.content
    assert not result.is_error, content
    assert len(content.text) <= 8000
    return content.text


async def pages(agent, tool, **arguments):
    found = [await call(agent, tool, **arguments)]
    while after := re.search(r'^More with after="(.*)"$', found[-1], re.MULTILINE):
        found.append(await call(agent, tool, **arguments, after=after[1]))
    return found


def ids(*replies):
    return re.findall(r"^(?:Q )?\[id (\w+)", "\n".join(replies), re.MULTILINE)


async def test_the_tools_only_read(server):
    async with Client(server) as agent:
        tools = (await agent.list_tools()).tools
        assert await call(agent, "channels") == f"{ROOM} (5 messages)\nbusy (41 messages)"
        assert (await pages(agent, "channels", limit=1))[1] == await call(agent, "channels", prefix="b")
    names = {"channels", "search", "similar", "thread", "open_questions", "faq", "digest"}
    assert {tool.name for tool in tools} == names
    assert all(tool.annotations.read_only_hint and tool.description for tool in tools)


async def test_search_covers_all_channels_filters_and_leads_to_the_whole_thread(server):
    async with Client(server) as agent:
        assert ids(*await pages(agent, "search", q="CARD wifi", limit=1)) == ["again", "1", "0"]
        assert ids(await call(agent, "search", q="wifi", channel=ROOM)) == ["1", "0"]
        assert ids(await call(agent, "search", author="ana")) == ["2", "0"]
        assert ids(await call(agent, "search", q="wifi", since="2d")) == ["again"]
        assert "the last is of 2020-03-03" in await call(agent, "search", q="wifi", since="2021-01-01")
        assert (await call(agent, "thread", id=1, channel=ROOM)).splitlines() == [
            f"Thread [id 0 | {ROOM} | 3 messages | ana, bo] {WIFI}",
            f"[id 0 | 2020-03-01 00:00] ana: {WIFI}",
            "[id 1 | 2020-03-01 00:01 | the answer] bo: try the firmware package for the wifi card",
            "[id 2 | 2020-03-01 00:02] ana: thanks, that worked",
        ]


async def test_no_reply_is_too_long_and_paging_loses_nothing(server):
    noise = [message.id for message in NOISE]
    async with Client(server) as agent:
        assert ids(*await pages(agent, "search", q="noise", limit=200)) == noise[::-1]
        assert ids(*await pages(agent, "thread", id="n0", channel=BUSY)) == noise
        assert ids(*await pages(agent, "open_questions", channel=BUSY, limit=200)) == ["again", *noise[::-1]]
        parts = [await call(agent, "thread", id="4", channel=ROOM)]
        while start := re.search(r"… \(cut; .* start=(\d+)\)$", parts[-1]):
            parts[-1] = parts[-1][: start.start()]
            parts.append(await call(agent, "thread", id="4", channel=ROOM, start=int(start[1])))
    assert ids(parts[0]) == ["4"]
    assert "".join(part.partition("] dee: ")[2] for part in parts).split() == LOG.split()


async def test_earlier_answers_the_faq_and_the_digest(server):
    solved = "A [id 1 | 2020-03-01 00:01] bo: try the firmware package for the wifi card\nConfirmed by ana: thanks"
    async with Client(server) as agent:
        close = await call(agent, "similar", text="wifi card not working after a kernel update")
        far = await call(agent, "similar", text="a good recipe for banana bread", channel=ROOM)
        faq, digest = await call(agent, "faq"), await call(agent, "digest", channel=ROOM)
        assert "2 messages by 2 people" in await call(agent, "digest", since="12h")
    assert (sorted(ids(close)), "unsure" in close, "unsure" in far) == (["0", "again"], False, True)
    assert all(solved in reply for reply in (close, faq, digest))
    assert "asked 2 times, last on 2020-03-03" in faq
    assert (ids(digest), "2 questions: 1 solved, 1 ignored" in digest, "bo (1)" in digest) == (["3"], True, True)


async def test_the_handshake_does_not_wait_for_the_files_and_a_late_error_is_told(monkeypatch):
    monkeypatch.setattr("unbraid.agents.mcp.LOADING_SECONDS", 0.01)
    async with Client(build_server(loading := Future())) as agent:
        assert "still being read" in (await agent.call_tool("channels", {})).content[0].text
        loading.set_exception(UnbraidError("line 9 is broken"))
        monkeypatch.setattr("unbraid.agents.mcp.LOADING_SECONDS", 30)
        assert "line 9" in (await agent.call_tool("channels", {})).content[0].text


async def test_a_wrong_argument_is_an_error_that_the_agent_can_read(server):
    async with Client(server) as agent:
        for tool, arguments, cause in [
            ("digest", {"channel": "nowhere"}, "channel"),
            ("digest", {"since": "yesterday"}, "is not a time"),
            ("thread", {"id": "0"}, "name the channel"),
            ("thread", {"id": "99", "channel": ROOM}, "thread"),
            ("thread", {"id": "0", "channel": ROOM, "after": "junk"}, "after"),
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
            Client(build_server(client)) as agent,
        ):
            proxy.cut(stay_down=True)
            assert "unbraid serve" in (await agent.call_tool("channels", {})).content[0].text
            proxy.mend()
            assert ROOM in await call(agent, "channels")


@pytest.mark.parametrize("source", ["service", "file"])
async def test_the_command_speaks_on_standard_input_and_output(url, tmp_path, source):
    file = tmp_path / "help.jsonl"
    file.write_text("\n".join(each.model_dump_json(exclude_defaults=True) for each in MESSAGES), encoding="utf-8")
    arguments = ["-m", "unbraid.cli", "mcp", *(["--url", url] if source == "service" else [str(file)])]
    async with Client(StdioServerParameters(command=sys.executable, args=arguments, env=environment())) as agent:
        thread = await call(agent, "thread", id="2", channel=ROOM if source == "service" else None)
    assert ids(thread) == ["0", "1", "2"]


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
