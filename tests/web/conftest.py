import os
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.serving import serve_toy
from tests.store.doubles import ToyJudge
from tests.web.reading import Room, connect

DEADLINE = 60_000


@pytest.fixture(scope="package")
def browser():
    """Chromium, or with `TEST_BROWSER=firefox` the system's Firefox over WebDriver BiDi."""
    name = os.environ.get("TEST_BROWSER", "chromium")
    program = next(filter(None, map(shutil.which, [name, f"{name}-browser", f"{name}-esr"])), None)
    if program is None:
        pytest.skip(f"needs {name} on PATH")
    expect.set_options(timeout=DEADLINE)
    options = {"channel": "moz-firefox"} if name == "firefox" else {"args": ["--disable-gpu", "--disable-quic"]}
    with sync_playwright() as playwright:
        yield playwright[name].launch(executable_path=program, **options)


@pytest.fixture
def page(browser, request):
    """Any script error, or anything that the page's policy had to block, fails the test."""
    faults = []
    options = {"viewport": {"width": 1280, "height": 800}} | getattr(request, "param", {})
    context = browser.new_context(locale="en-GB", timezone_id="Asia/Tokyo", **options)
    context.set_default_timeout(DEADLINE)
    context.on("weberror", lambda fault: faults.append(fault.error.stack))
    context.on("console", lambda line: "Content Security Policy" in line.text and faults.append(line.text))
    yield context.new_page()
    context.close()
    assert faults == []


@pytest.fixture(scope="package")
def server():
    with serve_toy(judge=ToyJudge()) as url, connect(url) as client:
        yield client


@pytest.fixture
def client(server):
    """Of a server that has no channels."""
    for channel in server.get("/channels").json()["channels"]:
        Room(server, channel["name"])("DELETE")
    return server


@pytest.fixture
def room(client):
    room = Room(client)
    room.say("wifi", "ana", "why is my wifi down?", url="https://chat.example/1")
    room.say("git", "raj", "how do I undo a commit?")
    room.say("revert", "tom", "use revert", "wifi")
    room.say("thanks", "raj", "thanks", "revert")
    return room
