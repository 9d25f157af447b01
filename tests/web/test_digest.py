from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.web.reading import MARKUP, Room, click, press, texts


@pytest.fixture
def room(client):
    room = Room(client)
    room.say("old", "lee", "where are the logs?", timestamp="2020-01-01T10:00:00Z")
    room.say("hi", "Gustavo", "hi", timestamp="2020-03-01T09:59:00Z")
    room.say("wifi", "Marisol", "why is my wifi down?", "hi", timestamp="2020-03-01T10:00:00Z")
    room.say("fix", MARKUP, f"try another driver {MARKUP}", "wifi", timestamp="2020-03-01T10:05:00Z")
    return room


def test_the_digest_counts_back_from_the_last_message_and_leads_to_threads(page, room):
    room.open(page)
    press(page, "d")
    figures = page.locator(".figures li")
    expect(figures).to_have_text(
        ["3 messages", "3 people", "1 thread", "0 open questions", "5 min median wait for a reply"]
    )
    expect(page.locator("#digest .answer")).to_contain_text(f"try another driver {MARKUP}")
    expect(page.locator(".helpers li")).to_contain_text("1 answer")
    room.say("later", "raj", "two months on", timestamp="2020-05-01T10:00:00Z")
    expect(figures.first).to_have_text("1 message")
    click(page, "All time")
    click(page.locator("#digest"), "where are the logs?")
    expect(texts(page)).to_have_text(["where are the logs?"])
    click(page, "← Digest")
    expect(figures.first).to_have_text("5 messages")
    room("DELETE", "/messages/fix")
    expect(figures.first).to_have_text("4 messages")
    assert "another driver" not in page.content()


def test_the_digest_is_saved_and_copied_with_or_without_names(page, room):
    def saved(label):
        with page.expect_download() as download:
            click(page, label)
        return Path(download.value.path()).read_text(encoding="utf-8")

    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    room.open(page, view="digest")
    named = saved("Save HTML")
    page.get_by_label("with names").uncheck()
    click(page, "Copy")
    expect(page.get_by_role("button", name="Copied")).to_be_visible()
    for anonymous in (page.evaluate("navigator.clipboard.readText()"), saved("Save Markdown")):
        assert ("wifi down" in anonymous, "Marisol" in anonymous, "the logs" in anonymous) == (True, False, False)
    page.goto("about:blank")
    page.set_content(named)
    expect(page.locator("article h3")).to_have_text("why is my wifi down?")
    expect(page.locator("article .meta").first).to_contain_text("Marisol")
