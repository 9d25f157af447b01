import json
from uuid import uuid4

import httpx
import pytest
from playwright.sync_api import expect

from tests.serving import serve_toy
from tests.web.reading import (
    MARKUP,
    PHONE,
    SIDEWAYS,
    TOUCH,
    Room,
    box,
    card,
    click,
    connect,
    press,
    row,
    scroll,
    search,
    texts,
    titles,
    write,
)
from unbraid import Disentangler
from unbraid.web.page import ASSETS


def test_the_page_allows_only_its_own_script_and_cannot_be_framed(client):
    policy = dict(rule.split(" ", 1) for rule in client.get("/").headers["content-security-policy"].split("; "))
    assert (policy["default-src"], policy["frame-ancestors"], policy["connect-src"]) == ("'none'", "'none'", "'self'")
    assert [source[:8] for source in policy["script-src"].split()] == ["'sha256-"]


def test_messages_appear_as_they_are_posted_and_stay_text(page, room):
    room.open(page)
    room.say("odd", MARKUP, MARKUP, timestamp="2024-03-01T12:00:00Z", url="javascript:alert(1)")
    expect(row(page, "odd").locator(".text")).to_have_text(MARKUP)
    expect(row(page, "odd").locator("time")).to_have_text("21:00")
    row(page, "odd").locator(".text").click()
    expect(page.locator("#inspector")).to_contain_text("Starts a thread")
    expect(page.locator("img, a[href^=javascript]")).to_have_count(0)
    expect(page.locator("#trial")).to_be_hidden()


def test_anyone_can_type_and_a_reply_in_a_thread_joins_it(page, room):
    page.set_viewport_size(PHONE)
    room.open(page)
    row(page, "git").locator(".badge").click()
    write(page, "Mei Lin", "try reflog")
    expect(texts(page)).to_have_text(["how do I undo a commit?", "try reflog"])
    assert [room.stored()[-1][field] for field in ("author", "thread_id")] == ["Mei Lin", "git"]
    texts(page).last.click()
    expect(page.locator("#inspector")).to_contain_text("Placed by its writer")


@pytest.mark.parametrize("page", [TOUCH], indirect=True)
def test_a_small_phone_shows_the_channels_name_takes_several_lines_and_goes_back_to_the_list(page, client):
    room = Room(client, "product-team")
    room.say("git", "raj", "how do I undo a commit?")
    room.open(page)
    assert page.locator("#channel-name").evaluate("name => name.scrollWidth <= name.clientWidth")
    click(page.locator("#panes"), "Threads")
    for go_back in (page.go_back, lambda: click(page, "← Threads")):
        card(page, "git").click()
        expect(row(page, "git")).to_be_visible()
        go_back()
        expect(card(page, "git")).to_be_visible()
    card(page, "git").click()
    write(page, "mei", "run")
    press(page, *"ls")
    click(page, "Send")
    expect(texts(page)).to_have_count(2)
    assert room.stored()[-1]["text"] == "run\nls"
    search(page, "undo")
    assert page.locator("#search").bounding_box()["width"] > 250


def test_enter_breaks_the_line_within_a_code_block(page, room):
    room.open(page)
    write(page, "mei", "```")
    press(page, *"ls", "Enter", *"```", "Enter")
    expect(page.locator("#transcript pre")).to_have_text("ls")


def test_a_new_channel_can_be_started_and_others_chosen(page, room):
    room.open(page)
    page.get_by_label("Name of a new channel").fill("ideas")
    press(page, "Enter")
    write(page, "mei", "first")
    expect(texts(page)).to_have_text(["first"])
    expect(page.locator("#transcript .badge")).to_have_text(["A"])
    page.locator("#channels").get_by_text(room.name).click()
    expect(texts(page)).to_have_count(4)


def test_a_moved_message_takes_its_replies_and_changes_what_is_unanswered(page, room):
    room.open(page)
    page.get_by_role("button", name="Unanswered").click()
    expect(titles(page)).to_have_text(["how do I undo a commit?"])
    row(page, "revert").locator(".text").click()
    page.get_by_role("button", name="Move…").click()
    page.locator("#destinations").get_by_text("undo a commit").click()
    expect(titles(page)).to_have_text(["why is my wifi down?"])
    expect(card(page, "wifi").get_by_role("link")).to_have_attribute("href", "https://chat.example/1")
    expect(page.locator("#transcript .badge")).to_have_text(list("ABBB"))
    expect(page.locator("#inspector")).to_contain_text("Follows raj")
    assert [message["thread_id"] for message in room.stored()] == ["wifi", "git", "git", "git"]


def test_a_message_can_be_made_a_new_thread_by_keyboard(page, room):
    room.open(page)
    expect(texts(page)).to_have_count(4)
    press(page, "k", "k", "m", "ArrowDown", "Enter")
    expect(page.locator("#transcript .badge")).to_have_text(list("ABCC"))
    expect(card(page, "revert")).to_contain_text("2 messages")


def test_the_reader_of_a_thread_follows_it_when_someone_merges_it(page, room):
    room.open(page)
    card(page, "git").click()
    room("PUT", "/messages/git/parent", json={"parent_id": "wifi"})
    expect(page.locator("#heading h2")).to_have_text("why is my wifi down?")
    expect(titles(page)).to_have_count(1)
    expect(texts(page)).to_have_count(4)


def test_a_doubtful_guess_can_be_confirmed(page, room):
    room.open(page)
    room("POST", "/messages", json={"id": "guess", "author": "mei", "text": "raj: maybe not"})
    row(page, "guess").get_by_text("doubtful 30%").click()
    page.get_by_role("button", name="Keep here").click()
    expect(row(page, "guess").locator(".tag")).to_have_text(["corrected"])


def test_move_offers_parents_within_the_thread_and_finds_threads_that_are_not_loaded(page, room):
    room("PATCH", "/threads/wifi", json={"title": "Wireless"})
    room.fill(800)
    room.open(page, thread="100", message="700")
    click(page, "Move…")
    page.locator("#destinations").get_by_text("ana: line 250").click()
    expect(page.locator("#inspector")).to_contain_text("Follows ana: line 250")
    expect(page.locator("#heading")).to_contain_text("5 messages")
    click(page, "Move…")
    for words, found in (("undo commit", "how do I undo a commit?"), ("wireless", "Wireless")):
        page.get_by_label("Find a thread").fill(words)
        expect(page.locator("#destinations button")).to_contain_text([found])
    page.locator("#destinations button").click()
    expect(row(page, 700)).to_have_count(0)
    assert room("GET", "/messages/700").json()["thread_id"] == "wifi"


def test_a_join_is_shown_but_is_no_thread(page, room):
    room.open(page)
    room.say("join", "mei", "mei has joined", kind="system")
    expect(row(page, "join")).to_be_visible()
    expect(titles(page)).to_have_count(2)


def test_a_resolved_question_leaves_the_list(page, room):
    room.open(page)
    page.get_by_role("button", name="Unanswered").click()
    card(page, "git").click()
    page.get_by_role("button", name="Mark resolved").click()
    expect(page.get_by_text("No question is waiting")).to_be_visible()


def test_edits_show_and_deleted_text_leaves_the_whole_page(page, room):
    room.open(page)
    row(page, "revert").locator(".text").click()
    room("PATCH", "/messages/git", json={"text": "how do I undo a merge?"})
    room("DELETE", "/messages/wifi")
    expect(texts(page)).to_have_text(["Deleted", "how do I undo a merge?", "use revert", "thanks"])
    expect(card(page, "git")).to_contain_text("undo a merge")
    assert "wifi down" not in page.content()


def test_a_deleted_channel_empties_and_starts_again(page, room):
    room.open(page)
    expect(texts(page)).to_have_count(4)
    room("DELETE")
    expect(texts(page)).to_have_count(0)
    room.say("again", "ana", "a fresh start")
    expect(texts(page)).to_have_text(["a fresh start"])
    expect(titles(page)).to_have_text(["a fresh start"])


def test_a_long_channel_is_paged_and_new_messages_leave_the_reader_in_place(page, client):
    room = Room(client)
    room.fill(700)
    room.open(page)
    row(page, 700).locator(".badge").click()
    expect(texts(page)).to_have_text([f"line {n}" for n in range(100, 701, 150)])  # though it began before the page
    click(page, "All messages")
    expect(row(page, 700)).to_be_in_viewport()
    with page.expect_response(lambda response: "/messages?" in response.url and "after=" in response.url):
        scroll(page, "#transcript", 0)
    expect(row(page, 200)).to_be_attached()
    room.say("new", "raj", "the latest")
    expect(card(page, "new")).to_be_visible()
    expect(row(page, 201)).to_be_in_viewport()
    scroll(page, "#transcript", 0)
    expect(row(page, 1)).to_be_in_viewport()
    page.get_by_role("button", name="Jump to latest").click()
    expect(row(page, "new")).to_be_in_viewport()
    scroll(page, "#threads", 1)
    expect(page.locator("#all-threads .count")).to_have_text("151")


def test_a_first_message_moved_away_and_back_keeps_its_title_and_mark(page, room):
    room("PATCH", "/threads/git", json={"title": "Undoing commits", "resolved": True})
    room.open(page)
    row(page, "git").locator(".text").click()
    for destination, threads in (("wifi down", 1), ("A new thread", 2)):
        page.get_by_role("button", name="Move…").click()
        page.locator("#destinations").get_by_text(destination).click()
        expect(titles(page)).to_have_count(threads)
    expect(card(page, "git").locator(".title")).to_have_text("Undoing commits")
    expect(card(page, "git").locator(".tag")).to_have_text("resolved")


def test_a_reviewers_move_is_shown_as_such_and_needs_no_further_request(page, room):
    room("POST", "/messages", json={"id": "guess", "author": "mei", "text": "ana: try reflog"})
    room.open(page)
    expect(card(page, "wifi")).to_contain_text("4 messages")
    requests = []
    page.on("request", lambda request: "/threads" in request.url and requests.append(request.url))
    room("PUT", "/messages/guess/parent", json={"parent_id": "git", "source": "review"})
    expect(card(page, "wifi")).to_contain_text("3 messages")
    row(page, "guess").get_by_text("reviewed").click()
    expect(page.locator("#inspector")).to_contain_text("Placed by a reviewer")
    assert requests == []


def test_a_double_click_resolves_once_even_if_the_button_turns_in_between(page, room):
    changes = []
    page.on("request", lambda request: request.method == "PATCH" and changes.append(request.post_data_json))
    room.open(page, thread="git")
    page.get_by_role("button", name="Mark resolved").click()
    page.get_by_role("button", name="Reopen thread").hover()
    page.mouse.down(click_count=2)
    page.mouse.up(click_count=2)
    write(page, "mei", "noted")
    expect(texts(page)).to_have_count(2)
    assert changes == [{"resolved": True}]


def test_an_unknown_thread_says_so_and_takes_no_reply(page, room):
    room.open(page, thread="nowhere")
    expect(page.locator("#heading h2")).to_have_text("No such thread")
    expect(page.get_by_label("Message", exact=True)).to_be_disabled()
    page.get_by_role("button", name="All messages").click()
    expect(page.get_by_label("Message", exact=True)).to_be_enabled()


def test_a_failure_covers_no_button_and_a_phone_held_sideways_has_room_for_a_thread(page, room):
    room.open(page, thread="wifi", message="revert")
    page.route("**/parent", lambda route: route.abort())
    page.get_by_role("button", name="Move…").click()
    page.locator("#destinations button").first.click()
    expect(page.locator(".toast")).to_contain_text("Not moved")
    for size in ({"width": 1280, "height": 800}, PHONE, PHONE | {"height": 400}, SIDEWAYS):
        page.set_viewport_size(size)
        page.get_by_role("button", name="Move…").click(trial=True)
        expect(page.locator("#theme")).to_be_in_viewport(ratio=1)
    assert page.locator("#transcript").bounding_box()["height"] > 120
    click(page, "Move…")
    expect(page.get_by_role("button", name="Cancel")).to_be_in_viewport(ratio=1)


def test_an_empty_server_offers_a_new_channel_and_is_empty_again_once_it_is_deleted(page, client):
    page.goto(str(client.base_url))
    page.get_by_label("Name of a new channel").fill("ideas")
    press(page, "Enter")
    write(page, "mei", "first")
    expect(texts(page)).to_have_text(["first"])
    for answer, left in (("Cancel", ["ideas"]), ("Delete", [])):
        page.get_by_role("button", name="Delete channel").click()
        page.get_by_role("button", name=answer, exact=True).click()
        expect(page.locator("#channels bdi")).to_have_text(left)
        assert [channel["name"] for channel in client.get("/channels").json()["channels"]] == left
    expect(page.get_by_role("button", name="Play the demo")).to_be_visible()


def test_a_feed_that_falls_silent_is_replaced_and_nothing_is_missed(page, room):
    sockets, frames = [], []

    def proxy(socket):
        """The first socket passes nothing after its hello. Later ones wait for the test."""
        sockets.append(socket)
        if len(sockets) == 1:
            socket.connect_to_server().on_message(lambda frame: '"hello"' in frame and socket.send(frame))
        else:
            socket.connect_to_server().on_message(frames.append)

    page.clock.install()
    page.route_web_socket("**/feed?*heartbeat=5*", proxy)
    room.open(page)
    expect(texts(page)).to_have_count(4)
    page.clock.fast_forward(8000)
    sockets[0].send('{"type": "heartbeat"}')
    room.say("missed", "kim", "still there?")
    page.clock.fast_forward(8000)
    assert page.locator("#connection").text_content() == "Live"
    page.clock.fast_forward(8000)
    expect(page.locator("#connection")).to_have_text("Reconnecting…")
    while len(frames) < 2:
        page.wait_for_timeout(20)
    for frame in frames[:]:
        sockets[-1].send(frame)
    expect(row(page, "missed")).to_be_visible()
    expect(page.locator("#connection")).to_have_text("Live")


def test_a_read_that_hangs_is_made_again(page, room):
    page.add_init_script("AbortSignal.timeout = AbortSignal.timeout.bind(AbortSignal, 1500)")
    page.route("**/messages?order=desc*", lambda route: None, times=1)
    room.open(page)
    expect(texts(page)).to_have_count(4)


def test_it_resumes_after_the_server_restarts_with_nothing_missed_or_repeated(page):
    store = {"redis_url": f"memory://{uuid4().hex}"}
    with serve_toy(**store) as steady, connect(steady) as client:
        room = Room(client)
        room.say("1", "ana", "before")
        with serve_toy(worker=False, **store) as url:
            page.goto(url)
            expect(texts(page)).to_have_text(["before"])
            room.say("2", "ana", "live")
            expect(texts(page)).to_have_text(["before", "live"])
        expect(page.locator("#connection")).to_have_text("Reconnecting…")
        room.say("3", "ana", "meanwhile")
        room("PATCH", "/messages/1", json={"text": "edited"})
        reloads = []
        page.on("request", lambda request: "/messages" in request.url and reloads.append(request.url))
        with serve_toy(worker=False, port=httpx.URL(url).port, **store):
            expect(texts(page)).to_have_text(["edited", "live", "meanwhile"])
            expect(page.locator("#connection")).to_have_text("Live")
    assert reloads == []


def test_only_a_working_key_is_taken_its_limits_are_told_and_it_stays_out_of_addresses(page):
    def enter(key):
        page.get_by_label("API key", exact=True).fill(key)
        press(page, "Enter")

    key, addresses = "s3cret/+?>>~", []
    page.on("request", lambda request: addresses.append(request.url))
    page.on("websocket", lambda socket: addresses.append(socket.url))
    keys = [key, "viewer,scope=read", "narrow,prefix=team/"]
    with serve_toy(api_key=keys, redis_url=f"memory://{uuid4().hex}") as url:
        page.goto(url)
        enter("wrong")
        expect(page.get_by_text("refused that key")).to_be_visible()
        enter("viewer")
        expect(page.locator("#key")).to_be_hidden()
        write(page, "ana", "let in")
        expect(page.locator("#outbox")).to_contain_text("Not sent: this key may only read")
        click(page, "Delete channel")
        page.locator("#confirm-delete").click()
        expect(page.locator(".toast")).to_contain_text("may only read")
        click(page, "Change key")
        enter(key)
        expect(texts(page)).to_have_text(["let in"])
        expect(page.get_by_text("may only read")).to_have_count(0)

        click(page, "Change key")
        enter("typo")
        expect(page.get_by_text("refused that key")).to_be_visible()
        click(page, "Cancel")
        page.reload()
        expect(texts(page)).to_have_text(["let in"])

        click(page, "Change key")
        enter("narrow")
        expect(page.locator("#no-messages")).to_contain_text('only channels that start with "team/"')
        expect(page.locator("#connection")).to_have_text("No access")
        expect(box(page)).to_be_disabled()

        click(page, "Change key")
        click(page, "Forget the key")
        expect(page.get_by_text("needs an API key")).to_be_visible()
    assert not any("s3cret" in address for address in addresses)


def test_a_server_that_keeps_nothing_says_so_and_the_demo_plays_on_after_a_reload(page):
    with serve_toy(redis_url=f"memory://{uuid4().hex}") as url, connect(url) as client:
        page.add_init_script("{ const wait = setTimeout; setTimeout = (act, ms) => wait(act, ms == 600 ? 50 : ms) }")
        page.goto(url)
        lines = json.loads(page.locator("#data").text_content())
        page.get_by_role("button", name="Play the demo").click()
        expect(row(page, "demo-2")).to_be_attached()
        page.reload()
        expect(texts(page)).to_have_text([line["text"] for line in lines])
        expect(page.locator("#trial")).to_contain_text(client.get("/healthz").json()["notice"].replace("`", ""))
        notice, *said = client.get("/channels/made-up-demo/messages").json()["messages"]
    assert "made up" in notice["text"]
    assert {message["source"] for message in said} == {"model"}


def test_the_model_untangles_the_demo():
    room, now, threads = Disentangler.load(), 1_700_000_000, []
    for line in map(json.loads, (ASSETS / "demo.jsonl").read_text(encoding="utf-8").splitlines()[1:]):
        now += line.pop("after")
        threads.append(room.add(**line, timestamp=now).thread_id)
    assert 1 < len(set(threads)) < len(threads) / 2
