from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.web.reading import MARKUP, Room, click, entry, press, row, scroll, search, texts

PRINTER = "why does my printer skip every other page?"
DUPLEX = "try turning off duplex in the printer settings"


def hits(page):
    return page.locator("#entries .hit")


@pytest.fixture
def office(client):
    office = Room(client, "office")
    office.say("printer", "Kim Lee", PRINTER, author_id="@klee:chat.example")
    office.say("duplex", "tom", DUPLEX, "printer")
    return office


def test_one_box_gives_earlier_answers_from_any_channel_above_the_word_hits(page, room, office):
    room.open(page)
    search(page, "printer skips every other page")
    expect(page.locator("#entries h3")).to_have_text(["Earlier answers", "Messages with these words"])
    expect(page.locator("#entries .answer")).to_have_text([f"tom {DUPLEX}"])
    expect(hits(page).locator("mark")).to_have_text(["printer", "skip", "every", "other", "page"])
    press(page, "Enter", "Enter")
    expect(page.locator("#channel-name")).to_have_text("office")
    expect(texts(page)).to_have_text([PRINTER, DUPLEX])
    click(page, "← Results")
    click(page, "This channel")
    search(page, "where can I park a bicycle")
    expect(page.locator("#entries .title")).to_have_text([PRINTER])
    expect(page.locator("#entries .guess")).to_have_text("unsure")


def test_any_part_of_a_name_or_a_handle_finds_a_person_and_a_long_query_is_taken(page, office):
    for query in ("kim", "from:kim", "from:@klee", 'from:"Kim Lee" printer'):
        office.open(page, q=query)
        expect(hits(page)).to_have_text([PRINTER])
        expect(page.locator(".hit + .facts")).to_contain_text("Kim Lee")
    search(page, f"{PRINTER} " * 500)
    expect(page.locator("#entries .answer")).to_have_count(1)
    expect(page.locator("#board header")).to_contain_text("only its start")


def test_an_early_hit_opens_in_its_thread_and_going_back_shows_what_was_said_around_it(page, room):
    room.say("early", "kim", "The Broadcom driver needs a rebuild", "thanks")
    room.fill(1100)
    room.open(page, q="line from:ana")
    expect(entry(page, 1100)).to_be_in_viewport()
    scroll(page, "#entries", 1)
    expect(entry(page, 1050)).to_be_attached()
    search(page, "rebuild broadcom")
    expect(hits(page)).to_have_count(1)
    hits(page).click()
    expect(page.locator("#heading h2")).to_have_text("why is my wifi down?")
    page.go_back()
    expect(page.get_by_label("Search messages")).to_have_value("rebuild broadcom")
    press(page, "Escape")
    expect(row(page, "early")).to_have_class("selected")
    expect(row(page, 1)).to_be_in_viewport()
    room.say("new", "raj", "the latest")
    page.reload()
    expect(row(page, "early")).to_be_in_viewport()
    scroll(page, "#transcript", 1)
    expect(row(page, 501)).to_be_attached()
    click(page, "Jump to latest")
    expect(row(page, "new")).to_be_in_viewport()


def test_results_follow_new_and_deleted_messages(page, room):
    room.open(page, q="wifi")
    expect(hits(page)).to_have_count(1)
    room.say("new", "kim", f"my wifi is fine {MARKUP}")
    room("DELETE", "/messages/wifi")
    expect(hits(page)).to_have_text([f"my wifi is fine {MARKUP}"])
    expect(page.locator("body")).not_to_contain_text("wifi down")


def test_asked_before_answers_the_selected_question_from_any_channel(page, office, room):
    room.say("again", "lee", "my printer skips every other page, any ideas?", "thanks")
    room.open(page, thread="wifi", message="again")
    expect(page.locator("#similar .answer")).to_have_text([f"tom {DUPLEX}"])
    page.locator("#similar .title").click()
    expect(row(page, "printer")).to_have_class("selected")
    expect(page.locator("#similar")).to_be_hidden()


def test_the_faq_gives_what_keeps_being_asked_with_its_answer_and_can_be_saved(page, office, room):
    room.say("again", "lee", PRINTER)
    room.open(page)
    press(page, "f")
    expect(page.locator("#entries .answer")).to_have_text([f"tom {DUPLEX}"])
    click(page, "Asked 2 times")
    expect(page.locator(".askings .place")).to_have_text(["office", room.name])
    with page.expect_download() as saved:
        click(page, "Save HTML")
    assert DUPLEX in Path(saved.value.path()).read_text(encoding="utf-8")
