import pytest
from playwright.sync_api import expect

from tests.web.reading import MARKUP, TOUCH, Room, card, click, entry, press, row, titles, write


def outcome(page, message_id):
    return entry(page, message_id).locator(".tag")


@pytest.fixture
def lunch(client):
    lunch = Room(client, "lunch")
    lunch.say("news", "eve", "Lunch is on the company tomorrow.")
    lunch.say("veg", "kim", "is there a vegetarian option?", "news")
    lunch.say("yay", "raj", "great news", "news")
    lunch("PATCH", "/questions/veg", json={"reopen": True})
    return lunch


def test_a_reply_to_a_question_in_the_middle_of_a_thread_clears_it(page, lunch):
    lunch.open(page)
    click(page, "Unanswered 1")
    card(page, "veg").click()
    expect(page.get_by_role("button", name="Mark resolved")).to_be_visible()
    expect(page.locator("#replying")).to_contain_text("vegetarian")
    write(page, "eve", "yes, two of them")
    expect(titles(page)).to_have_count(0)
    assert lunch.stored()[-1]["parent_id"] == "veg"


def test_a_new_question_in_a_resolved_thread_is_listed(page, lunch):
    lunch("PATCH", "/threads/news", json={"resolved": True})
    lunch.open(page)
    click(page, "Unanswered 0")
    lunch.say("when", "tom", "at what time?", "news")
    expect(titles(page)).to_have_text(["at what time?"])
    expect(row(page, "when").locator(".tag")).to_have_text("unanswered")


def test_a_question_is_marked_from_its_thread(page, lunch):
    lunch.open(page, thread="news", message="yay")
    expect(page.get_by_role("button", name="Mark as the answer")).to_be_visible()
    press(page, "a")
    expect(page.locator("#transcript .tag")).to_have_text(["answered", "answer"])
    press(page, "k")
    for key, tags in (("s", ["solved", "answer"]), ("o", ["unanswered"]), ("n", [])):
        press(page, key)
        expect(page.locator("#transcript .tag")).to_have_text(tags)
    click(page, "Mark as a question")
    expect(row(page, "veg").locator(".tag")).to_have_count(1)


def test_the_questions_of_all_channels_come_waiting_first_and_are_cleared_by_keyboard(page, room, lunch):
    room.say("fix", "eve", f"try this {MARKUP}", "thanks")
    room.say("joke", "tom", "who needs sleep?")
    room.open(page)
    page.get_by_label("Your name").fill("mei")
    press(page, "Escape", "q")
    expect(page.locator("#entries .tag")).to_have_text(["unanswered"] * 3 + ["answered"])
    expect(entry(page, "veg").locator(".facts")).to_contain_text("lunchjust now")
    expect(entry(page, "wifi").locator(".answer")).to_have_text(f"eve try this {MARKUP}")

    press(page, "n")
    expect(entry(page, "joke")).to_have_count(0)
    expect(entry(page, "veg").locator(".candidate")).to_contain_text(["great news"])
    press(page, "1")
    expect(entry(page, "veg").locator(".answer")).to_have_text("raj great news")
    press(page, "r", *"ask ana", "Enter")
    expect(outcome(page, "git")).to_have_text("replied")
    expect(entry(page, "git").locator(".reply")).to_have_text("mei ask ana")
    press(page, "End", "s")
    expect(outcome(page, "wifi")).to_have_text("solved")
    press(page, "o")
    expect(outcome(page, "veg")).to_have_text("unanswered")
    assert (lunch.outcomes(), room.outcomes()) == ({"veg": "ignored"}, {"git": "replied", "wifi": "solved"})
    press(page, "z")
    expect(entry(page, "veg").locator(".answer")).to_have_text("raj great news")


def test_an_answer_that_was_put_in_another_thread_that_day_can_be_chosen(page, client):
    room = Room(client)
    room.say("logs", "lee", "where are the logs?", timestamp="2020-01-01T10:00:00Z")
    room.say("var", "ana", "under /var", timestamp="2020-01-01T10:05:00Z")
    room.say("late", "raj", "hello all", timestamp="2020-02-01T10:00:00Z")
    room.open(page, view="questions")
    expect(page.locator(".candidate .excerpt")).to_have_text(["ana under /var"])
    press(page, "1")
    expect(entry(page, "logs").locator(".answer")).to_have_text("ana under /var")


@pytest.mark.parametrize("page", [TOUCH], indirect=True)
def test_on_a_phone_the_list_follows_other_channels_and_a_reply_goes_to_its_own(page, room, lunch):
    room.open(page, view="questions", tab="waiting")
    expect(page.locator("#entries article")).to_have_count(2)
    lunch.say("when", "tom", "at what time?")
    click(entry(page, "when"), "Reply")
    write(page, "eve", "try noon")
    click(page, "Send")
    expect(entry(page, "when")).to_have_count(0)
    assert lunch.outcomes()["when"] == "answered"
    click(entry(page, "veg"), "is there a vegetarian option?")
    expect(row(page, "veg")).to_have_class("selected")
    click(page, "← Questions")
    expect(entry(page, "veg")).to_be_visible()
    assert page.locator("#entries").evaluate("list => list.scrollWidth <= list.clientWidth")
    room("DELETE")
    expect(entry(page, "git")).to_have_count(0)


def test_a_threads_questions_can_be_listed_page_by_page(room):
    room.say("also", "kim", "and which driver?", "revert")
    first = room("GET", "/questions?open=false&thread=wifi&limit=1").json()
    rest = room("GET", f"/questions?open=false&thread=wifi&after={first['next']}").json()
    assert [each["id"] for each in first["messages"] + rest["messages"]] == ["also", "wifi"]
    assert room("GET", "/questions?thread=nowhere").json()["messages"] == []
