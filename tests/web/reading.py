"""The parts of the page, as the tests name them."""

from urllib.parse import quote, urlencode
from uuid import uuid4

import httpx
from playwright.sync_api import expect

MARKUP = '</script><img src=x onerror="document.title=1"><b>bold</b> &amp; <!-- $title $data'
PHONE = {"width": 375, "height": 700}
TOUCH = {"viewport": {"width": 320, "height": 568}, "has_touch": True, "is_mobile": True}
SIDEWAYS = {"width": 667, "height": 330}


class Room:
    """One channel, as another client sees it. Replies are native, so no test depends on a model's guess."""

    def __init__(self, client, name=None):
        self.client, self.name = client, name or f"#team/{uuid4().hex[:6]} ?&%"

    def __call__(self, method, path="", **options):
        return self.client.request(method, f"/channels/{quote(self.name, safe='')}{path}", **options).raise_for_status()

    def say(self, message_id, author, text, reply_to=None, **fields):
        place = {"reply_to": reply_to} if reply_to else {"in_thread": f"own {message_id}"}
        self("POST", "/messages", json={"id": message_id, "author": author, "text": text, **place, **fields})

    def fill(self, size):
        lines = [
            {"id": n, "author": "ana", "text": f"line {n}", "in_thread": f"t{(n - 1) % 150}"}
            for n in range(1, size + 1)
        ]
        for start in range(0, size, 1000):
            self("POST", "/messages/batch", json={"messages": lines[start : start + 1000]})

    def stored(self):
        return self("GET", "/messages").json()["messages"]

    def outcomes(self):
        return {each["id"]: each["outcome"] for each in self("GET", "/questions?open=false").json()["messages"]}

    def open(self, page, **view):
        page.goto(f"{self.client.base_url}#{urlencode({'channel': self.name, **view})}")
        expect(page.locator("#connection")).to_have_text("Live")


def connect(url, **options):
    return httpx.Client(base_url=url, timeout=120, **options)


def texts(page):
    return page.locator("#transcript .text")


def row(page, message_id):
    return page.locator(f'#transcript article[data-id="{message_id}"]')


def titles(page):
    return page.locator("#threads .title")


def card(page, thread_id):
    return page.locator(f'#threads article[data-id="{thread_id}"]')


def entry(page, message_id):
    return page.locator(f'#entries article[data-id="{message_id}"]')


def box(page):
    return page.get_by_label("Message", exact=True)


def click(within, name):
    within.get_by_role("button", name=name).click()


def search(page, words):
    page.get_by_label("Search messages").fill(words)


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)


def scroll(page, part, fraction):
    """As if the scroll bar were dragged that far."""
    page.locator(part).evaluate("(node, by) => { node.scrollTop = by * node.scrollHeight }", fraction)


def write(page, author, text):
    page.get_by_label("Your name").fill(author)
    box(page).fill(text)
    press(page, "Enter")
