import asyncio
import gzip
import json
import os
import random
import socket
import tempfile
from concurrent.futures import ThreadPoolExecutor
from operator import itemgetter
from pathlib import Path
from urllib.parse import quote

import pytest

from tests.api.calling import connect_http, following, frame, post_all, refusal, say
from tests.formats.exports import History, discord, edited, talk, telegram, texts, untimed, whatsapp, with_ids
from tests.serving import eventually, serve_toy, toy_worker
from unbraid.client import Client
from unbraid.formats import LimitError, ReadOptions
from unbraid.formats.merge.archive import open_archive
from unbraid.schema import Message
from unbraid.service.api import imports
from unbraid.service.api.spool import Warnings, spool_upload
from unbraid.service.store import importing, posting, scripts
from unbraid.service.store.database import Database
from unbraid.service.store.errors import UnavailableError
from unbraid.service.store.reading import PageReader

SEEDS = 3
CHAT = talk(range(30))
LOG = b"[12:00] <ana> wifi died\n[12:01] <bo> ana: which card?\n[12:02] <ana> bo: intel\n"


def json_lines(*messages):
    return "".join(json.dumps({"author": "ana", "text": "hi"} | message) + "\n" for message in messages).encode()


class Imports:
    """Sends files under a prefix of their own."""

    def __init__(self, client, prefix):
        self.client, self.prefix, self.warnings = client, prefix, []

    def __call__(self, content, filename="_chat.txt", **query):
        """Each channel's name, and how many messages were added, updated and unchanged."""
        answer = self.client.post(
            "/imports", params={"prefix": self.prefix, "filename": filename, **query}, content=content
        )
        assert answer.status_code == 200, answer.text
        self.warnings = [warning["code"] for warning in answer.json()["warnings"]]
        counts = itemgetter("added", "updated", "unchanged")
        return [(each["name"].removeprefix(self.prefix), *counts(each)) for each in answer.json()["channels"]]

    def path(self, channel="_chat"):
        return f"/channels/{quote(self.prefix + channel, safe='')}"

    def stored(self, channel="_chat", field="text"):
        return [json.loads(line)[field] for line in self.client.get(f"{self.path(channel)}/export").text.splitlines()]


@pytest.fixture(autouse=True)
def read_in_this_process():
    """Starting Python for each file would take most of these tests' time."""

    async def read(upload, spool, options, *_):
        with tempfile.NamedTemporaryFile() as copy:
            copy.write(upload.read())
            copy.flush()
            file, warnings = os.fdopen(os.dup(spool.fileno()), "r+b"), Warnings()
            with open_archive([Path(copy.name)], options, warnings.add, file=file) as archive:
                return archive.chats, warnings

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(imports, "spool_upload", read)
        yield patch


@pytest.fixture
def send(client, name):
    return Imports(client, f"{name}/")


def test_an_import_is_assigned_and_safe_to_repeat(send, client, read_in_this_process):
    read_in_this_process.undo()
    assert client.post("/imports", content="Wann,Wer\n1,ana\n").json()["columns"] == ["Wann", "Wer"]
    assert [send(body, "help.log") for body in (LOG, gzip.compress(LOG))] == [[("help", 3, 0, 0)], [("help", 0, 0, 3)]]
    assert send.stored("help", "parent_id") == [None, "0", "1"]


def test_a_file_of_several_channels_can_go_under_a_prefix(send):
    assert send(json_lines({"channel": "a"}, {"channel": "b"}, {"channel": "a"})) == [("a", 2, 0, 0), ("b", 1, 0, 0)]


def test_a_later_export_adds_and_edits_and_an_older_one_undoes_nothing(send):
    later = edited(CHAT, 12)
    send(whatsapp(CHAT[:20]))
    assert send(whatsapp(later[5:]), "renamed.txt") == [("_chat", 10, 1, 14)]
    assert (send(whatsapp(CHAT)), send.stored()) == ([("_chat", 0, 0, 30)], texts(later))
    assert send.stored(field="id") == [*map(str, range(20)), *(f"~{number}" for number in range(20, 30))]


def test_another_chat_gets_a_channel_of_its_own_and_is_found_there_again(send):
    other = talk(range(14), ("Di", "Ed"), "cake")
    send(whatsapp(CHAT))
    assert (send(whatsapp(other[:12])), send.warnings) == ([("_chat (2)", 12, 0, 0)], ["other_chat"])
    assert send(whatsapp(other)) == [("_chat (2)", 2, 0, 12)]
    assert (send.stored(), send.stored("_chat (2)")) == (texts(CHAT), texts(other))


def test_the_platforms_id_decides_between_chats(send):
    send(telegram(CHAT[:10], 7))
    assert send(telegram(CHAT[:10], 8)) == [("Family (2)", 10, 0, 0)]
    assert send(telegram(CHAT[20:], 7, "Renamed")) == [("Family", 10, 0, 0)]


def test_two_files_of_one_name_at_once_are_not_mixed(send):
    chats = [CHAT, talk(range(30), ("Di", "Ed"), "cake")]
    with ThreadPoolExecutor() as pool:
        names = [channels[0][0] for channels in pool.map(send, map(whatsapp, chats))]
    assert [send.stored(name) for name in names] == list(map(texts, chats))


def test_older_history_goes_first_and_what_people_did_stays(send, client):
    send(whatsapp(CHAT[5:]))  # its first message, "0", answers one that is not in it
    path = send.path()
    client.put(f"{path}/messages/9/parent", json={"parent_id": "3"})
    client.patch(f"{path}/messages/4", json={"text": "redacted"})
    client.patch(f"{path}/questions/8", json={"outcome": "solved", "answer_ids": ["10"]})
    client.delete(f"{path}/messages/6")
    kept = [client.get(f"{path}/messages/{key}").json() for key in (6, 9)]
    with following(str(client.base_url), f"{path}/feed", max_queue=None) as feed:
        assert (send(whatsapp(CHAT)), send.warnings) == ([("_chat", 5, 0, 25)], ["older_history"])
        assert itemgetter("type", "reason")(frame(feed)) == ("gap", "reordered")
    assert send.stored() == texts(edited(edited(CHAT, 9, "redacted"), 11, ""))
    assert send.stored(field="id") == [*(f"~{number}" for number in range(25, 30)), *map(str, range(25))]
    first = client.get(f"{path}/messages/0").json()
    assert (first["parent_id"], client.get(f"{path}/threads/0").json()["merged_into"]) == ("~29", first["thread_id"])
    facts = itemgetter("parent_id", "source", "confidence", "deleted", "author", "kind")
    assert [facts(client.get(f"{path}/messages/{key}").json()) for key in (6, 9)] == list(map(facts, kept))
    [question] = client.get(f"{path}/questions?outcome=solved").json()["messages"]
    assert itemgetter("id", "answer_ids", "judged_by")(question) == ("8", ["10"], "correction")
    assert send(whatsapp(CHAT)) == [("_chat", 0, 0, 30)]


def test_older_history_joins_no_two_threads_that_people_have_named_or_resolved(send, client):
    def marked():
        threads = client.get(f"{send.path()}/threads").json()["threads"]
        return {
            each["id"]: (each["title"], each["resolved"], each["size"]) for each in threads if "~" not in each["id"]
        }

    chat = talk(range(0, 24, 2), ("Ana", "Bo", "Cy", "Di", "Ed"))  # everyone goes on from their own last message
    send(whatsapp(chat[5:]))
    for number, key in enumerate(marked()):
        client.patch(f"{send.path()}/threads/{key}", json={"title": f"Title {number}", "resolved": number % 2 == 0})
    before = marked()
    send(whatsapp(chat))
    assert (len(before), marked()) == (5, before)


def test_while_a_channel_is_threaded_again_nothing_is_back_or_partial_and_posts_are_taken(redis_url):
    with serve_toy(redis_url=redis_url, worker=False, max_wait=0.2, max_waiting=30) as url, connect_http(url) as client:
        send = Imports(client, "")
        with toy_worker(redis_url):
            eventually(lambda: client.get("/readyz").is_success)
            client.post("/imports?filename=_chat.txt", content=whatsapp(CHAT[5:]))
            eventually(lambda: client.delete(f"{send.path()}/authors/Ana").is_success)
        assert client.post("/imports?filename=_chat.txt", content=whatsapp(CHAT)).status_code == 202
        erased = [index > 4 and author == "Ana" for index, (_, author, _) in enumerate(CHAT)]
        assert send.stored(field="deleted") == erased
        assert refusal(client.get(f"{send.path()}/search?q=wifi")) == (503, "worker_unavailable")
        assert client.post(f"{send.path()}/messages", json={"author": "Di", "text": "live"}).status_code == 202
        with toy_worker(redis_url):
            assert len(eventually(lambda: client.get(f"{send.path()}/search?q=wifi").json().get("messages"))) == 22
        assert send.stored(field="deleted") == [*erased, False]


def test_a_post_does_not_wait_long_for_history_to_be_threaded_again(redis_url, monkeypatch):
    monkeypatch.setattr(posting, "_BEHIND_HISTORY_SECONDS", 0)
    with serve_toy(redis_url=redis_url, worker=False, max_wait=0.01) as url, connect_http(url) as client:
        with toy_worker(redis_url):
            client.post("/imports?channel=a", content=whatsapp(CHAT[5:]))
            eventually(lambda: client.get("/channels/a/messages/24").json()["status"] == "assigned")
        client.post("/imports?channel=a", content=whatsapp(CHAT))
    with serve_toy(redis_url=redis_url, worker=False, max_wait=300) as url, connect_http(url) as client:
        assert client.post("/channels/a/messages", json={"author": "Di", "text": "live"}, timeout=10).status_code == 202


@pytest.mark.parametrize("export", [whatsapp, untimed])
def test_a_text_that_was_taken_out_of_the_channels_last_message_is_not_brought_back(send, client, export):
    send(export(CHAT[:20]))
    client.patch(f"{send.path()}/messages/19", json={"text": "[removed]"})
    assert (send(export(CHAT)), send.stored()) == ([("_chat", 10, 0, 20)], texts(edited(CHAT, 19, "[removed]")))


def test_what_was_read_as_a_channel_was_put_in_order_is_refused(send, client, monkeypatch):
    send(whatsapp(CHAT[5:]))
    read = PageReader.threads

    async def overtaken(*arguments, **options):
        await asyncio.to_thread(send, whatsapp(CHAT))
        return await read(*arguments, **options)

    monkeypatch.setattr(PageReader, "threads", overtaken)
    assert refusal(client.get(f"{send.path()}/threads")) == (503, "worker_unavailable")


@pytest.mark.parametrize("times", [True, False])
def test_an_export_of_what_was_posted_without_times_doubles_nothing_and_brings_nothing_back(send, client, times):
    posted = [{"id": number, "author": author, "text": text} for number, (_, author, text) in enumerate(CHAT)]
    post_all(client, path := send.path(), posted)
    client.delete(f"{path}/messages/3")
    client.patch(f"{path}/messages/4", json={"text": "redacted"})
    for export in (with_ids(CHAT, range(30)), whatsapp(CHAT)) if times else (json_lines(*posted), untimed(CHAT)):
        assert send(export) == [("_chat", 0, 0, 30)]
    assert send.stored() == texts(edited(edited(CHAT, 3, ""), 4, "redacted"))


def test_a_message_that_the_platform_shows_as_deleted_is_deleted(send):
    send(whatsapp(CHAT[:20]))
    assert send(whatsapp(edited(CHAT, 8, "This message was deleted"))) == [("_chat", 10, 1, 19)]
    assert (send(whatsapp(CHAT)), send.stored()) == ([("_chat", 0, 0, 30)], texts(edited(CHAT, 8, "")))


@pytest.mark.parametrize(("form", "gone"), [("1710928800.00{}000", "$other"), ("{}", "2"), ("$event{}", "2")])
def test_a_backfill_goes_by_ids_alone_and_leaves_what_came_before_it_as_it_was(url, name, form, gone):
    def message(number, text):
        return Message(id=form.format(number), author="ana", text=text, timestamp=1710928800 + number / 1000)

    with Client(url) as client:
        deleted = message(2, "x").model_copy(update={"id": gone})
        client.post_batch(name, [message(1, "ok"), deleted, message(3, "maybe y"), message(8, "z")])
        client.delete_message(name, gone)
        before = client.export(name)[:3]
        for number, text in (4, "ok"), (5, "missed"):
            assert client.import_messages(name, [message(number, text)]).channels[0].added == 1
        after = client.export(name)
    assert ([each.text for each in after[3:]], after[:3]) == (["ok", "missed", "z"], before)


def test_an_import_takes_no_number_from_a_live_poster(send, client):
    say(client, send.path(), "Di", "first", id=1)
    send(whatsapp(CHAT), channel="_chat")
    assert client.post(f"{send.path()}/messages", json={"id": 2, "author": "Di", "text": "next"}).status_code == 201
    assert send.stored() == [*texts(CHAT), "first", "next"]


@pytest.mark.parametrize("export", [whatsapp, untimed, discord])
def test_what_is_posted_during_a_first_import_goes_after_it(send, client, monkeypatch, export):
    note, channel = imports._Import._note, "general" if export is discord else "_chat"

    async def interrupted(*arguments):
        monkeypatch.setattr(imports._Import, "_note", note)
        await asyncio.to_thread(say, client, send.path(channel), "Ana", "live", id=25)
        await note(*arguments)

    monkeypatch.setattr(imports, "_PART_MESSAGES", 10)
    monkeypatch.setattr(imports._Import, "_note", interrupted)
    assert (send(export(CHAT)), send.stored(channel)) == ([(channel, 30, 0, 0)], [*texts(CHAT), "live"])
    assert "25" not in send.stored(channel, "parent_id")


@pytest.mark.parametrize("form", [whatsapp, with_ids])
def test_in_any_order_and_through_crashes_imports_give_each_message_once_and_none_that_was_erased(
    client, name, monkeypatch, form
):
    run, calls = Database.run, [0]

    async def crashing(database, script, *arguments):
        writes = script in (scripts.POST, scripts.STAGE, scripts.SWAP, scripts.NOTE_ORIGIN)
        reply = await run(database, script, *arguments)
        calls[0] -= writes
        if writes and not calls[0]:
            raise UnavailableError("killed")
        return reply

    monkeypatch.setattr(Database, "run", crashing)
    monkeypatch.setattr(imports, "_PART_MESSAGES", 15)
    for seed in range(SEEDS):
        history, send = History(chance := random.Random(seed), form), Imports(client, f"{name}/{seed}/")
        stored, erased = set(), set()
        for number in chance.sample(range(3), 3):
            calls[0] = chance.randint(1, 4)
            client.post("/imports", params={"channel": f"{send.prefix}_chat"}, content=history.exports[number])
            calls[0] = 0
            send(history.exports[number], channel="_chat")
            stored.update(history.held[number])
            authors = dict(zip(sorted(stored), send.stored(field="author"), strict=True))
            if chance.random() < 0.5:
                client.delete(f"{send.path()}/authors/{(author := chance.choice(['Ana', 'Bo']))}")
                erased.update(place for place in stored if authors[place] == author)
        expected = ["" if place in erased else text for place, text in enumerate(history.first)]
        assert [text.rstrip("!") for text in send.stored()] == expected, seed


def test_nothing_that_a_scoped_key_writes_draws_in_anothers_chat(redis_url):
    def bearer(key):
        return {"Authorization": f"Bearer {key}"}

    def bait(url, channel, key):
        room = f"/channels/{quote(channel, safe='')}"
        with connect_http(url, headers=bearer(key)) as scoped:
            said = [{"author": author, "text": text, "timestamp": at.isoformat()} for at, author, text in CHAT[:5]]
            post_all(scoped, room, said)
            assert scoped.put(f"{room}/origin", json={"origin": "discord:77", "prefix": ""}).status_code == 204

    def lands(url):
        with connect_http(url, headers=bearer("admin")) as admin:
            names = [Imports(admin, "")(export)[0][0] for export in (discord(CHAT, "77"), whatsapp(CHAT[:20]))]
            admin.delete("/channels/general")
            return names

    keys = ["admin", "team,prefix=team/", "near,prefix=_chat("]
    with serve_toy(redis_url=redis_url, api_key=keys) as url:
        bait(url, "team/mine", "team")
        bait(url, "team/old", "admin")  # as an earlier release noted it for the scoped key
        bait(url, "_chat(2)", "near")
        with connect_http(url, headers=bearer("team")) as scoped:
            Imports(scoped, "")(discord(CHAT[:5], "77", "team/imported"))
        assert lands(url) == ["general", "general"]


def test_an_erased_person_is_not_brought_back(send, client):
    send(whatsapp(CHAT[:20]))
    client.delete(f"{send.path()}/authors/Ana")
    assert send(whatsapp(CHAT[:21])) == [("_chat", 1, 0, 20)]
    assert "Ana" not in send.stored(field="author")


@pytest.mark.parametrize("meanwhile", ["crash", "post", "deletion"])
def test_putting_a_channel_in_order_loses_nothing_to_what_happens_meanwhile(send, client, monkeypatch, meanwhile):
    send(whatsapp(CHAT[5:]))
    flush, path = importing._Stage._flush, send.path()

    async def interrupted(stage):
        monkeypatch.undo()
        await flush(stage)
        if meanwhile == "crash":
            raise UnavailableError("Redis went away")
        if meanwhile == "post":
            await asyncio.to_thread(client.post, f"{path}/messages", json={"author": "Di", "text": "live"})
        else:
            await asyncio.to_thread(client.delete, f"{path}/messages/24")

    monkeypatch.setattr(importing._Stage, "_flush", interrupted)
    first = client.post("/imports", params={"prefix": send.prefix, "filename": "_chat.txt"}, content=whatsapp(CHAT))
    assert first.status_code == (503 if meanwhile == "crash" else 200)
    whole = {"crash": texts(CHAT), "post": [*texts(CHAT), "live"], "deletion": [*texts(CHAT[:29]), ""]}[meanwhile]
    if meanwhile == "crash":
        assert send.stored() == whole[5:]
        send(whatsapp(CHAT))
    assert send.stored() == whole


def test_columns_and_a_time_zone_can_be_given(send, client):
    body = "Wann,Wer,Was\n2024-03-05 10:00,ana,hallo\n"
    problem = client.post("/imports", content=body).json()
    assert (problem["columns"], "?column=author=NAME" in problem["detail"]) == (["Wann", "Wer", "Was"], True)
    send(body, column=["author=Wer", "text=Was", "timestamp=Wann"], timezone="Europe/Berlin")
    assert send.stored(field="timestamp") == ["2024-03-05T09:00:00Z"]
    assert refusal(client.post("/imports?column=author", content=body)) == (422, "bad_option")


def test_stalled_uploads_are_few_time_out_and_leave_no_file(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    head = b"POST /imports HTTP/1.1\r\nHost: localhost\r\nContent-Length: 999\r\nExpect: 100-continue\r\n\r\n"
    with (
        serve_toy(redis_url="memory://uploads", worker=False, max_imports=1, import_timeout=0.5) as url,
        socket.create_connection(("127.0.0.1", int(url.rpartition(":")[2]))) as stalled,
        connect_http(url) as client,
    ):
        stalled.sendall(head)
        assert b" 100 " in stalled.recv(999)
        stalled.sendall(LOG)
        assert refusal(client.post("/imports", content=LOG)) == (429, "too_many_imports")
        assert list(tmp_path.iterdir()) == []
        assert b" 408 " in stalled.recv(999)


def test_the_process_that_reads_a_file_is_bounded_and_names_no_file(tmp_path, monkeypatch):
    def spool(content, memory=2**30, seconds=60):
        with tempfile.TemporaryFile() as upload, tempfile.TemporaryFile() as file:
            upload.write(content)
            upload.seek(0)
            return asyncio.run(spool_upload(upload, file, ReadOptions(name="chat"), memory, seconds))

    monkeypatch.setenv("TMPDIR", str(tmp_path))
    with pytest.raises(TimeoutError):
        spool(gzip.compress(LOG * 100_000), seconds=0.3)
    assert list(tmp_path.iterdir()) == []
    with pytest.raises(LimitError, match="MiB of memory"):
        spool(json_lines({"text": "x" * 900_000}), memory=2**20)


def test_an_oversized_message_is_cut_with_a_warning(client, room, name):
    body = json_lines({"text": "x" * 40_001}, {})
    warnings = client.post("/imports", params={"channel": name}, content=body).json()["warnings"]
    assert [warning["code"] for warning in warnings].count("over_limit") == 1
    assert [len(message["text"]) for message in client.get(f"{room}/messages").json()["messages"]] == [40_000, 2]


@pytest.mark.parametrize(
    "body", [b"", bytes(range(256)) * 9, b"PK\x03\x04broken", gzip.compress(LOG * 999)[:-20]], ids=len
)
def test_a_file_that_cannot_be_read_stores_nothing(client, room, name, body):
    assert refusal(client.post("/imports", params={"channel": name}, content=body))[0] == 422
    assert client.get(f"{room}/messages").status_code == 404


@pytest.mark.parametrize("query", ["filename=../../x", "filename=%00", "filename=/", "encoding=hex", "channel=.."])
def test_odd_parameters_break_nothing(client, query):
    assert client.post(f"/imports?prefix=odd/&{query}", content=LOG).status_code in (200, 422)


def test_an_import_has_its_own_size_limit_and_stays_within_the_queue():
    body = LOG * 10
    with serve_toy(max_body=10, max_import=len(body), max_waiting=4) as url, connect_http(url) as client:
        assert refusal(client.post("/imports", content=body + b"\n")) == (413, "body_too_large")
        assert refusal(client.post("/imports", content=gzip.compress(body * 5))) == (413, "file_too_large")
        assert client.post("/imports", content=body).json()["channels"][0]["added"] == 30


def test_with_no_worker_an_import_is_pending_until_the_queue_is_full():
    with serve_toy(worker=False, max_wait=0.01, max_waiting=4) as url, connect_http(url) as client:
        assert client.post("/imports?channel=short", content=LOG).status_code == 202
        assert refusal(client.post("/imports?channel=long", content=LOG * 2)) == (503, "worker_unavailable")


def test_ambiguous_dates_name_the_parameter_that_settles_them(client, room, name):
    body = b"timestamp,author,text\n01/02/2020 10:00,ana,hi\n01/02/2020 10:01,bo,ana: hello\n"
    assert "?date_order=dmy" in client.post("/imports", params={"channel": name}, content=body).json()["detail"]
    client.post("/imports", params={"channel": name, "date_order": "dmy"}, content=body)
    assert client.get(f"{room}/messages/0").json()["timestamp"] == "2020-02-01T10:00:00Z"
