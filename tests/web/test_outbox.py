from uuid import uuid4

from playwright.sync_api import expect

from tests.serving import serve_toy, toy_worker
from tests.web.reading import MARKUP, Room, box, click, connect, texts, write

POSTS = "**/messages?create=false"


def unsent(page):
    return page.locator("#outbox li")


def written(room):
    return [message["text"] for message in room.stored() if message["author"] == "mei"]


def test_a_hung_post_stays_in_view_and_goes_after_a_reload(page, room):
    page.clock.install()
    room.open(page)
    page.route(POSTS, lambda route: None, times=1)
    write(page, "mei", MARKUP)
    write(page, "mei", "second")
    expect(unsent(page)).to_contain_text([MARKUP, "second"])
    page.clock.fast_forward(4000)
    expect(unsent(page).first).to_contain_text("The server has not answered")
    page.reload()
    expect(texts(page)).to_contain_text([MARKUP, "second"])
    expect(unsent(page)).to_have_count(0)
    assert written(room) == [MARKUP, "second"]


def test_two_failed_messages_keep_their_rows_and_order_and_are_stored_once(page, room):
    def lose_the_answer(route):
        route.fetch()
        route.abort()

    page.route_web_socket("**/feed*", lambda socket: socket.send('{"type": "hello", "cursor": "0"}'))
    room.open(page)
    expect(texts(page)).to_have_count(4)
    page.route(POSTS, lose_the_answer)
    write(page, "mei", "first")
    write(page, "mei", "second")
    expect(unsent(page).locator(".unsent")).to_have_text(["mei first", "mei second"])
    expect(unsent(page).locator(".state")).to_contain_text(["Not sent", "Not sent"])
    assert written(room) == ["first"]
    page.unroute_all(behavior="wait")
    click(page, "Retry")
    expect(texts(page)).to_contain_text(["first", "second"])  # with the feed silent
    expect(unsent(page)).to_have_count(0)
    assert written(room) == ["first", "second"]


def test_tabs_share_one_queue_and_the_one_that_is_left_sends_it_in_order(page, room):
    other = page.context.new_page()
    for tab in (page, other):
        room.open(tab)
        expect(texts(tab)).to_have_count(4)
    page.context.route(POSTS, lambda route: route.abort())
    for number, tab in enumerate([other, page, other, page], 1):
        write(tab, "mei", f"t{number}")
        for each in (page, other):
            expect(unsent(each)).to_have_count(number)
    other.close()
    page.context.unroute_all(behavior="wait")
    expect(unsent(page)).to_have_count(0)
    assert written(room) == ["t1", "t2", "t3", "t4"]


def test_a_queued_reply_does_not_bring_back_a_channel_that_was_deleted_meanwhile(page, room, client):
    held = []
    room.open(page, thread="git")
    expect(texts(page)).to_have_count(1)
    page.route(POSTS, lambda route: held.append(route))
    with page.expect_request(POSTS):
        write(page, "mei", "try reflog")
    room("DELETE")
    expect(texts(page)).to_have_count(0)
    held[0].continue_()
    expect(unsent(page)).to_contain_text("Its channel has been deleted.")
    assert client.get("/channels").json()["channels"] == []


def test_a_draft_stays_in_its_channel(page, room, client):
    Room(client, "other").say("1", "ana", "hello")
    room.open(page)
    box(page).fill("half a thought")
    click(page.locator("#channels"), "other")
    expect(box(page)).to_have_value("")
    page.reload()
    click(page.locator("#channels"), room.name)
    expect(box(page)).to_have_value("half a thought")


def test_a_message_that_is_stored_but_pending_is_shown_until_a_worker_takes_it(page):
    store = {"redis_url": f"memory://{uuid4().hex}"}
    with serve_toy(worker=False, max_wait=0.1, **store) as url, connect(url) as client:
        room = Room(client)
        room.open(page)
        with page.expect_response(lambda response: response.status == 202):
            write(page, "mei", "anyone?")
        expect(unsent(page)).to_contain_text("waiting for a thread")
        page.reload()
        expect(unsent(page)).to_contain_text("anyone?")
        with toy_worker(**store):
            expect(texts(page)).to_have_text(["anyone?"])
            expect(unsent(page)).to_have_count(0)
        assert written(room) == ["anyone?"]


def test_a_refused_message_holds_up_no_other_and_can_be_edited(page, room):
    room.open(page)
    write(page, "mei", "long " * 8001)
    write(page, "mei", "short")
    expect(texts(page).last).to_have_text("short")
    page.reload()
    expect(unsent(page).locator(".state")).to_contain_text("Not sent: text")
    page.get_by_role("button", name="Edit").click()
    expect(page.get_by_label("Message", exact=True)).to_have_value("long " * 8001)
    expect(unsent(page)).to_have_count(0)


def test_a_blank_message_or_name_is_not_sent(page, room):
    room.open(page)
    write(page, "mei", " \n\u200b\u3000")
    write(page, "  ", "nameless")
    write(page, "mei", "real")
    expect(texts(page).last).to_have_text("real")
    assert [message["text"] for message in room.stored()[4:]] == ["real"]
