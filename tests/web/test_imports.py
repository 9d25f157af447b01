import json
from io import BytesIO
from zipfile import ZipFile

from playwright.sync_api import expect

from tests.web.reading import MARKUP, click, texts


def drop(page, name, content):
    files = page.evaluate_handle(
        "([name, content]) => { const d = new DataTransfer(); d.items.add(new File([content], name)); return d }",
        [name, content],
    )
    page.dispatch_event("body", "drop", {"dataTransfer": files})


def whatsapp(name, numbers):
    return "".join(f"25/03/2024, 09:{n:02} - {name}: {name} says number {n}\n" for n in numbers)


def latest(page):
    return page.locator(".toast").first


def test_each_import_says_what_it_added_and_where_another_chat_went(page, room):
    room.open(page)
    drop(page, "club.txt", whatsapp("Ana", range(20)))
    expect(latest(page)).to_contain_text("imported into club: 20 added, 0 updated, 0 unchanged")
    drop(page, "club.txt", whatsapp("Ana", range(5, 30)))
    expect(latest(page)).to_contain_text("imported into club: 10 added, 0 updated, 15 unchanged")
    drop(page, "club.txt", whatsapp("Raj", range(40, 43)))
    expect(latest(page)).to_contain_text("imported into club (2): 3 added")
    expect(latest(page).locator("li")).to_contain_text(["club (2)"])
    expect(texts(page)).to_have_count(3)
    expect(page.locator(".toast.done:visible")).to_have_count(1)
    click(page, "Show 1 more")
    expect(page.locator(".toast.done:visible")).to_have_count(2)


def test_a_slack_direct_chat_is_listed_under_its_people(page, room):
    files = {
        "users.json": [{"id": "U1", "name": "ana"}, {"id": "U2", "name": "raj"}],
        "dms.json": [{"id": "D1", "members": ["U1", "U2"]}],
        "D1/2024-03-14.json": [{"type": "message", "user": "U1", "text": "psst", "ts": "1710407100.000100"}],
    }
    with ZipFile(export := BytesIO(), "w") as archive:
        for name, content in files.items():
            archive.writestr(name, json.dumps(content))
    room.open(page)
    page.locator("#file").set_input_files({"name": "slack.zip", "mimeType": "", "buffer": export.getvalue()})
    expect(page.locator("#channel-name")).to_have_text("ana, raj")


def test_failures_and_questions_stay_until_they_are_dealt_with(page, room):
    room.open(page)
    with page.expect_file_chooser() as chooser:
        page.get_by_role("button", name="Drop a chat export").click()
    export = b"03/04/2024, 09:00 - Ana: morning\n03/04/2024, 09:01 - Raj: hello\n"
    chooser.value.set_files({"name": "family.txt", "mimeType": "text/plain", "buffer": export})
    for number in range(5):
        drop(page, f"{number}{MARKUP}.png", "\0\1\2")
    expect(page.locator(".toast.failure")).to_contain_text([f"{MARKUP}.png was not imported: "] * 5)
    page.get_by_role("button", name="Day first").click()
    expect(page.locator(".day")).to_contain_text("3 April 2024")
    expect(page.locator("#transcript time")).to_have_text(["09:00", "09:01"])  # as written, though this is Tokyo
    expect(page.locator(".toast.failure")).to_have_count(5)
    assert page.locator("#notices").bounding_box()["height"] < 0.2 * page.viewport_size["height"]
    click(page, "Dismiss all")
    expect(page.locator(".toast")).to_have_count(0)


def test_an_import_shows_progress_and_one_that_was_cut_off_can_be_sent_again(page, room):
    held = []
    room.open(page)
    page.route("**/imports?*", lambda route: held.append(route), times=1)
    with page.expect_request("**/imports?*"):
        drop(page, "lunch.log", "[12:01] <ana> soup today\n[12:02] <raj> ana: again\n")
    expect(page.get_by_role("progressbar")).to_be_visible()
    room.say("meanwhile", "kim", "so that the server's count grows")
    expect(latest(page)).to_contain_text("about 1 message so far")
    held[0].abort()
    page.get_by_role("button", name="Try again").click()
    expect(texts(page)).to_have_text(["soup today", "ana: again"])


def test_unknown_columns_are_chosen_from_the_files_own_and_a_zone_can_be_given(page, room):
    room.open(page)
    drop(page, "tisch.csv", 'Wer,"Was, genau",Wann\nana,guten Tag,2024-03-25 09:00\n')
    for field, column in {"Author": "Wer", "Text": "Was, genau", "Time": "Wann"}.items():
        page.get_by_label(f"{field} column").select_option(column)
    page.get_by_label("Time zone").fill("Europe/Berlin")
    page.get_by_role("button", name="Import", exact=True).click()
    expect(texts(page)).to_have_text(["guten Tag"])
    expect(page.locator("#transcript time")).to_have_text("17:00")


def test_options_can_be_given_before_the_file_is_sent(page, room):
    room.open(page)
    page.locator("#channels-pane").get_by_role("button", name="Import with options").click()
    export = whatsapp("Kim", [50]).encode()
    page.get_by_label("Files").set_input_files({"name": "_chat.txt", "mimeType": "text/plain", "buffer": export})
    page.get_by_label("Time zone").fill("UTC")
    page.get_by_label("Into channel").fill("kim's")
    page.get_by_role("button", name="Import", exact=True).click()
    expect(page.locator("#channel-name")).to_have_text("kim's")
    expect(page.locator("#transcript time")).to_have_text("18:50")
