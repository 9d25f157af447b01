import asyncio
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import pytest
from playwright.sync_api import expect

from tests.store.doubles import ToyJudge
from tests.threads.chatting import all_threads
from tests.web.reading import MARKUP, PHONE, card, press, row, scroll, texts, titles
from unbraid.formats.writers.html import write_html
from unbraid.schema import DOUBTFUL, StoredMessage
from unbraid.threads.insights import Insights
from unbraid.threads.local import LocalChannel

NOON = datetime(2024, 3, 1, 12, tzinfo=UTC)


def said(seq, author, text, parent=None, thread=None, **fields):
    defaults = {"channel": "help", "timestamp": NOON + timedelta(minutes=seq), "confidence": 0.9, "source": "model"}
    links = {"parent_id": parent and str(parent), "thread_id": str(thread or parent or seq)}
    return StoredMessage(
        seq=seq, id=str(seq), author=author, text=text, status="assigned", **links, **defaults | fields
    )


CHAT = [
    said(1, "ana", "why is my wifi down?"),
    said(2, "raj", "how do I undo a commit?", marks=[{"outcome": "ignored"}]),
    said(3, "tom", "which card", 1, confidence=DOUBTFUL),
    said(4, "eve", "eve has joined", kind="system"),
    said(5, "ana", "an old one", 3, 1),
    said(6, "eve", "try revert", 2, confidence=0.42),
    said(7, "lee", "where are the logs?", url="https://chat.example/7"),
]
WAITING = {"help": ["2", "7"]}


@pytest.fixture
def show(page, tmp_path):
    def show(messages, title="chat", **more):
        names = dict.fromkeys(message.channel for message in messages)
        channels = {name: LocalChannel.of([m for m in messages if m.channel == name], ToyJudge()) for name in names}
        threads = {name: all_threads(channel) for name, channel in channels.items()}
        with (tmp_path / "chat.html").open("w", encoding="utf-8") as out:
            write_html(iter(messages), threads, out, title, **more)
        page.goto((tmp_path / "chat.html").as_uri())

    return show


def test_the_file_shows_messages_arcs_threads_and_lanes_and_loads_nothing(page, show):
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    show(CHAT)
    expect(texts(page)).to_have_text([message.text for message in CHAT])
    expect(page.locator(".arcs path")).to_have_count(3)
    expect(page.locator("#timeline .lane")).to_have_count(3)
    expect(titles(page)).to_have_text([CHAT[0].text, CHAT[1].text, CHAT[6].text])
    expect(card(page, 1).locator(".people")).to_have_text("\u2068ana\u2069, \u2068tom\u2069")
    expect(card(page, 1).locator("time")).to_have_text("12:05")
    assert [url.split(":")[0] for url in requests] == ["file"]


def test_threads_and_doubt_can_be_told_without_colour(page, show):
    show(CHAT)
    expect(page.locator("#transcript .badge")).to_have_text(list("ABAABC"))
    expect(page.locator("#transcript .guess")).to_have_text(["doubtful 42%"])
    dashed = "arcs => arcs.map(arc => getComputedStyle(arc).strokeDasharray != 'none')"
    assert page.locator(".arcs path").evaluate_all(dashed) == [False, False, True]


@pytest.mark.parametrize("target", ["#threads .title", "#transcript .badge", "#timeline .lane"])
def test_one_click_reads_one_thread_and_back_returns(page, show, target):
    show(CHAT)
    page.locator(target).first.click()
    expect(texts(page)).to_have_text(["why is my wifi down?", "which card", "an old one"])
    page.go_back()
    expect(texts(page)).to_have_count(len(CHAT))


def test_unanswered_questions_are_listed_with_links_and_doubtful_answers_stay(page, show):
    show(CHAT, questions=WAITING)
    page.get_by_role("button", name="Unanswered").click()
    expect(titles(page)).to_have_text(["how do I undo a commit?", "where are the logs?"])
    expect(page.locator("#threads .tag")).to_have_text(["possibly answered", "unanswered"])
    expect(card(page, 7).get_by_role("link")).to_have_attribute("href", "https://chat.example/7")


def test_what_people_wrote_stays_text(page, show):
    show([said(1, MARKUP, MARKUP + "?", channel=MARKUP, url=" javascript:alert(1)//https://a")], title=MARKUP)
    press(page, "j", "Enter")
    expect(page.locator("#heading h2")).to_contain_text("</script><img")
    expect(texts(page)).to_have_text([MARKUP + "?"])
    expect(page.locator("#channel-name")).to_have_text(MARKUP)
    expect(page).to_have_title(MARKUP)
    expect(page.locator("img, a")).to_have_count(0)


def test_metadata_stays_out_of_the_file(show, tmp_path):
    show([said(1, "ana", "good morning", author_id="U0123", metadata={"email": "ana@home.example"})])
    written = (tmp_path / "chat.html").read_text(encoding="utf-8")
    assert "good morning" in written
    assert "ana@home.example" not in written
    assert "U0123" not in written


def test_code_links_and_emoji_look_as_they_do_in_chat(page, show):
    show(
        [
            said(1, "ana", "run `a :+1: b` first:\n```sh\nif <b>; then\n  x :tada:\n```\n> **so** it goes"),
            said(2, "raj", "see (https://a.example/x_(y)), [bank.example](https://b.example/) or <http://c.example>."),
            said(3, "eve", "[x](javascript:alert(1)) ![](data:text/html,x) https://d.example/\u202egpj.exe http://["),
            said(4, "tom", ":tada::+1::skin-tone-4: :slight_smile: :nope: at 1:100:2 std::smile::x <:party:123>"),
        ]
    )
    expect(row(page, 1).locator("code")).to_have_text(["a :+1: b", "if <b>; then\n  x :tada:"])
    assert row(page, 1).locator("pre").text_content() == "if <b>; then\n  x :tada:"
    expect(row(page, 1).locator(".quote b")).to_have_text("so")
    addresses = page.locator("#transcript a").evaluate_all("links => links.map(link => link.href)")
    assert addresses == ["https://a.example/x_(y)", "https://b.example/", "http://c.example/", "https://d.example/"]
    expect(row(page, 2)).to_contain_text("bank.example (b.example)")
    expect(row(page, 4).locator(".text")).to_have_text("🎉👍🏽 🙂 :nope: at 1:100:2 std::smile::x :party:")
    expect(page.locator("img")).to_have_count(0)


def test_each_line_runs_in_its_own_direction(page, show):
    show([said(1, "ana", "שלום `x`\nhello `y`")])
    middle = page.locator(".text").evaluate("text => text.getBoundingClientRect().x + text.clientWidth / 2")
    hebrew, english = (code.bounding_box()["x"] for code in page.locator(".text code").all())
    assert english < middle < hebrew


def test_people_can_be_told_apart_by_the_ends_of_their_names_and_by_their_ids(page, show):
    team = "Customer Support and Success Team of Europe: "
    names = [(team + "Ana", None), (team + "Raj", None), ("Alex", "1"), ("Alex", "2"), ("Alex", "1")]
    show([said(n, name, "hello", author_id=person) for n, (name, person) in enumerate(names, 1)])
    expect(page.locator(".who")).to_contain_text(["Ana", "Raj", "Alex", "Alex#2", "Alex"])
    assert page.locator(".author").evaluate_all("names => names.every(name => name.scrollWidth <= name.clientWidth)")
    tints = page.locator(".avatar").evaluate_all("all => all.map(one => getComputedStyle(one).backgroundColor)")
    assert (len(set(tints)), tints[2]) == (4, tints[4])


def test_a_long_message_offers_to_show_the_rest(page, show):
    show([said(1, "ana", "line\n" * 20 + "`end`"), said(2, "raj", "short")])
    expect(page.locator(".text code")).not_to_be_in_viewport()
    page.get_by_role("button", name="Show more").click()
    expect(page.locator(".text code")).to_be_in_viewport()
    page.get_by_role("button", name="Show less").click()
    expect(page.locator(".text code")).not_to_be_in_viewport()
    page.get_by_label("Search messages").fill("end")
    expect(page.locator("mark")).to_be_in_viewport()


def test_a_search_marks_its_words_and_back_returns_to_it_from_a_hit(page, show):
    show([*CHAT, said(8, "eve", "Down again: my Café's WIFI", 5, 1)])
    press(page, "/", *"wifi cafe down")
    expect(page.locator("mark")).to_have_text(["Down", "Café", "WIFI"])
    texts(page).click()
    expect(texts(page)).to_have_count(4)
    expect(row(page, 8)).to_have_class("selected")
    page.go_back()
    expect(page.get_by_label("Search messages")).to_have_value("wifi cafe down")
    expect(texts(page)).to_have_count(1)
    page.get_by_label("Search messages").fill("down from:ANA")
    expect(texts(page)).to_have_text(["why is my wifi down?"])
    page.go_back()
    expect(texts(page)).to_have_count(8)


def test_the_file_finds_what_the_service_would(page, show):
    lines = [
        "Deployment of the cat", "category 123 in C++", "c# and snake_case, v1.2", "Straße ΟΔΟΣ Ёлка", "docker安装失败",
        "İstanbul ｆｕｌｌ", "الكتاب الجديد", "한국어를 배워요", "really??? 🎉", "don't pay $12", "ガイド",
        "she installed two libraries", "stopping the cars", "I care, and hoped so", "две ошибки", "the cat, of course",
    ]  # fmt: skip
    queries = [
        "depl", "cat the", "12", "c++", "c", "c#", "case snake", "1.2", "STRASSE", "οδος елка", "安装docker", "失",
        "istanbul full", "كتاب", "한국", "???", "🎉", "don’t", "$12", "ployment", "カイ", "[", "a|b",
        '"of the cat"', '"the cat" course', '"cat the"', "“snake case”", "installing library", "stop", "car", "hope",
        "ошибками", "from:ana", "from:@SILVA cat", 'from:"ana silva"', "from:an", "ana", "silva cat",
        "from:bo from:ana",
    ]  # fmt: skip
    chat = [said(n, ["Ana Silva", "bo"][n % 2], line) for n, line in enumerate(lines, 1)]

    async def served():
        insights = Insights.of(chat)
        return [await insights.search(query, or_author=True) for query in queries]

    with ThreadPoolExecutor() as pool:  # Playwright has this thread's event loop
        pages = pool.submit(asyncio.run, served()).result()
    show(chat)
    shown = page.locator("#search").evaluate(
        """(box, queries) => queries.map(value => {
            Object.assign(box, { value }).dispatchEvent(new Event("input"));
            return [value, [...document.querySelectorAll("#transcript .text")].map(text => text.textContent)];
        })""",
        queries,
    )
    found = [[message.text for message in reversed(each.messages)] for each in pages]
    assert dict(shown) == dict(zip(queries, found, strict=True))


def test_a_question_within_a_thread_is_listed_as_open(page, show):
    asked = [said(8, "kim", "how do I list my cards?", 5, 1), said(9, "lee", "I mean, where is the mail log?", 7)]
    show([*CHAT, *asked], questions={"help": ["2", "8", "9"]})
    expect(page.locator("#transcript .waiting")).to_have_count(3)
    page.get_by_role("button", name="Unanswered 3").click()
    card(page, 8).click()
    expect(page.locator("#heading h2")).to_have_text("why is my wifi down?")
    expect(row(page, 8)).to_have_class("selected")


def test_it_can_be_read_by_keyboard_alone(page, show):
    show(CHAT, questions=WAITING)
    press(page, "j", "End", "ArrowUp", "p")
    expect(row(page, 2)).to_be_focused()
    press(page, "Enter")
    expect(texts(page)).to_have_text(["how do I undo a commit?", "try revert"])
    press(page, "Escape", "u", "ArrowDown", "Enter")
    expect(texts(page)).to_have_text(["where are the logs?"])
    press(page, "/", *"ANA")
    expect(texts(page)).to_have_text(["why is my wifi down?", "an old one"])


def test_each_channel_of_an_export_has_its_own_messages(page, show):
    show([*CHAT, said(1, "kim", "lunch", channel="__proto__")])
    page.get_by_role("button", name="__proto__").click()
    expect(texts(page)).to_have_text(["lunch"])
    page.reload()
    expect(titles(page)).to_have_text(["lunch"])


def test_an_empty_log_says_so(page, show):
    show([])
    expect(page.get_by_text("No messages here.")).to_be_visible()


def test_a_log_without_dates_counts_its_days(page, show):
    show([said(day, "ana", "hello", timestamp=datetime(1970, 1, day, 23, 30, tzinfo=UTC)) for day in (1, 2)])
    expect(page.locator(".day")).to_have_text(["Day 1", "Day 2"])


def test_dark_mode_follows_the_system_until_it_is_switched(page, show):
    page.emulate_media(color_scheme="dark")
    show(CHAT)
    expect(page.locator("body")).to_have_css("background-color", "rgb(21, 23, 28)")
    page.locator("#theme").click()
    expect(page.locator("body")).to_have_css("background-color", "rgb(255, 255, 255)")


def test_on_a_phone_everything_fits_and_is_within_reach(page, show):
    page.set_viewport_size(PHONE)
    show([*CHAT, said(8, "n" * 200, "w" * 400, 1)])
    expect(row(page, 8).locator("time")).to_be_in_viewport(ratio=1)
    page.locator("#panes").get_by_text("Threads").click()
    card(page, 2).click()
    expect(row(page, 6)).to_be_visible()
    expect(texts(page)).to_have_count(2)


def test_any_part_of_100_000_messages_can_be_reached_while_few_are_drawn(page, show):
    size = 100_000
    seqs = range(1, size + 1)
    show([said(n, "ana", "word " * ((n - 1) % 50), n - 1 if n % 50 != 1 else None, n - (n - 1) % 50) for n in seqs])
    expect(row(page, 1)).to_be_in_viewport()
    scroll(page, "#transcript", 0.5)
    expect(row(page, 1)).to_have_count(0)
    assert int(page.locator("#transcript article").first.get_attribute("data-id")) == pytest.approx(size / 2, abs=200)
    scroll(page, "#transcript", 1)
    scroll(page, "#threads", 1)
    expect(row(page, size)).to_be_in_viewport()
    expect(card(page, size - 49)).to_be_in_viewport()
    assert page.locator("*").count() < 3000


def test_the_list_of_threads_keeps_up_with_the_transcript(page, show):
    show([said(n, "ana", f"line {n}") for n in range(1, 400)])
    expect(card(page, 1)).to_be_in_viewport()
    scroll(page, "#transcript", 1)
    expect(card(page, 1)).to_have_count(0)
    expect(card(page, 385)).to_be_attached()


def test_scrolling_moves_the_text_by_just_as_much_as_was_asked(page, show):
    show([said(n, "ana", "word " * (n % 9 * 15)) for n in range(1, 400)])
    expect(row(page, 1)).to_be_in_viewport()
    moves = page.locator("#transcript").evaluate("""async node => {
        const frame = () => new Promise(requestAnimationFrame), moves = [];
        for (const by of [...Array(20).fill(400), ...Array(15).fill(-400)]) {
            const top = row => row.getBoundingClientRect().top;
            const { id } = [...node.querySelectorAll("article")].find(row => top(row) > 500).dataset;
            const now = () => top(node.querySelector(`[data-id="${id}"]`)), before = now();
            node.scrollTop += by;
            await frame(); await frame();
            moves.push(before - now());
        }
        return moves;
    }""")
    assert moves == pytest.approx([400] * 20 + [-400] * 15, abs=1.5)
