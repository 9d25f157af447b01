import asyncio
import json
import resource
import socket
from urllib.parse import quote, urlsplit

import pytest
from websockets.asyncio.client import connect
from websockets.exceptions import ConnectionClosed

from tests.api.calling import HELLO, connect_http, feed_refusal, following, frame, open_feed, post_all, say
from tests.serving import eventually, serve_toy
from unbraid.service.api import protocol


def texts(feed, count):
    return [frame(feed)["message"]["text"] for _ in range(count)]


def test_a_feed_starts_now_and_carries_the_message_and_its_thread(url, client, room):
    say(client, room, "ana", "before", id=1)
    with following(url, f"{room}/feed") as feed:
        stored = say(client, room, "bo", "ana: after")
        event = frame(feed)
    assert (event["type"], event["message"]) == ("message", stored)
    assert (event["thread"]["id"], event["thread"]["size"]) == ("1", 2)


def test_a_feed_resumes_on_another_api_process_with_nothing_missed_or_repeated(redis_url, room):
    with (
        serve_toy(redis_url=redis_url) as one,
        serve_toy(redis_url=redis_url, worker=False) as other,
        connect_http(one) as client,
    ):
        post_all(client, room, [HELLO | {"text": text} for text in "abc"])
        with following(one, f"{room}/feed?after=0") as feed:
            first = frame(feed)
        with following(other, f"{room}/feed?after={quote(first['cursor'])}") as feed:
            say(client, room, "ana", "d")
            assert [first["message"]["text"], *texts(feed, 3)] == list("abcd")


def test_a_thread_s_feed_has_its_messages_and_its_moves(url, client, room):
    post_all(client, room, [{"id": "a/1", "author": "ana", "text": "a"}, {"id": "b", "author": "bo", "text": "b"}])
    with following(url, f"{room}/feed?thread=a%2F1") as joined, following(url, f"{room}/feed?thread=b") as left:
        say(client, room, "cy", "elsewhere")
        client.put(f"{room}/messages/b/parent", json={"parent_id": "a/1"})
        moved = {"type": "moved", "message_ids": ["b"], "from_thread_id": "b", "to_thread_id": "a/1"}
        assert frame(joined).items() >= moved.items()
        assert frame(left).items() >= moved.items()


def test_edits_and_deletions_follow_in_order_and_a_replay_shows_no_erased_text(url, client, room):
    with following(url, f"{room}/feed") as feed:
        say(client, room, "ana", "secret one", id=1)
        client.patch(f"{room}/messages/1", json={"text": "secret two"})
        client.delete(f"{room}/messages/1")
        assert [frame(feed)["type"] for _ in range(3)] == ["message", "edited", "deleted"]
    with following(url, f"{room}/feed?after=0") as feed:
        assert "secret" not in json.dumps([frame(feed) for _ in range(3)])


def test_one_socket_follows_every_channel_with_a_prefix(url, client, room, name):
    with following(url, f"/feed?prefix={quote(name)}-") as feed:
        for suffix in ("-a", "+other", "-b"):
            say(client, room + suffix, **HELLO)
        assert {frame(feed)["channel"] for _ in range(2)} == {f"{name}-a", f"{name}-b"}


def test_a_heartbeat_comes_to_those_who_ask_for_it(url, room):
    with following(url, f"{room}/feed") as plain, following(url, f"{room}/feed?heartbeat=1") as beating:
        assert frame(beating) == {"type": "heartbeat", "cursor": None}
        with pytest.raises(TimeoutError):
            plain.recv(timeout=0)


def test_what_a_client_sends_is_ignored(url, client, room):
    with following(url, f"{room}/feed") as feed:
        feed.send("ping")
        feed.send(b"\xff")
        say(client, room, **HELLO)
        assert texts(feed, 1) == ["hello"]


def test_a_bad_feed_is_refused_in_the_handshake(url, room):
    assert feed_refusal(url, f"{room}/feed?after=nonsense") == (422, "invalid_cursor")
    assert feed_refusal(url, "/channels/%ff/feed") == (422, "invalid_parameter")
    assert feed_refusal(url, f"/channels/{'x' * 257}/feed") == (422, "invalid_parameter")


def test_a_slow_client_is_closed_with_1013_holds_nobody_up_and_can_resume(room):
    large, count = HELLO | {"text": "x" * 40_000}, 300
    with serve_toy(feed_buffer_mb=1) as url, connect_http(url) as client, socket.socket() as narrow:
        narrow.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1 << 16)
        narrow.connect(("127.0.0.1", urlsplit(url).port))
        with following(url, f"{room}/feed", sock=narrow, max_queue=1) as slow, following(url, f"{room}/feed") as quick:
            for _ in range(count // 5):
                post_all(client, room, [large] * 5)
                assert len(texts(quick, 5)) == 5
            seen = []
            with pytest.raises(ConnectionClosed) as closed:
                while len(seen) < count:
                    seen.append(frame(slow))
        assert closed.value.rcvd.code == 1013
        with following(url, f"{room}/feed?after={quote(seen[-1]['cursor'])}") as resumed:
            assert [frame(resumed)["message"]["seq"] for _ in range(len(seen), count)] == [
                *range(len(seen) + 1, count + 1)
            ]


def stall(connection, url, path):
    """Asks for a feed or a page, and reads none of it."""
    upgrade = "Connection: Upgrade\r\nUpgrade: websocket\r\nSec-WebSocket-Version: 13\r\n"
    upgrade += "Sec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==\r\n"
    connection.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1 << 12)
    connection.connect(("127.0.0.1", urlsplit(url).port))
    connection.sendall(f"GET {path} HTTP/1.1\r\nHost: localhost\r\n{upgrade * ('/feed' in path)}\r\n".encode())
    eventually(lambda: b"xxxx" in connection.recv(4096, socket.MSG_PEEK))


def test_a_client_that_reads_nothing_is_cut_off(room, monkeypatch):
    with serve_toy() as url, connect_http(url) as client, socket.socket() as feed, socket.socket() as export:
        post_all(client, room, [HELLO | {"text": "x" * 40_000}] * 200)
        monkeypatch.setattr(protocol, "STALL_SECONDS", 0.2)
        stall(export, url, f"{room}/export")
        stall(feed, url, f"{room}/feed?after=0")
        for sign in ('feeds_total{reason="stalled"} 1', "open_feeds 0", 'count{route="export_channel"'):
            eventually(lambda sign=sign: sign in client.get("/metrics").text)


def test_a_client_that_reads_nothing_does_not_hold_up_a_shutdown(room, monkeypatch):
    monkeypatch.setattr("unbraid.service.api.server._FLUSH_SECONDS", 0.1)
    with socket.socket() as stalled, serve_toy(max_wait=3600) as url, connect_http(url) as client:
        post_all(client, room, [HELLO | {"text": "x" * 40_000}] * 200)
        stall(stalled, url, f"{room}/feed?after=0")
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection(("127.0.0.1", urlsplit(url).port))


async def test_a_thousand_sockets_all_get_their_events(url, client, room):
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, 4096), hard))
    address = url.replace("http", "ws", 1) + room
    feeds = [await connect(f"{address}{number % 10}/feed", proxy=None, open_timeout=60) for number in range(1000)]
    for number in range(10):
        say(client, f"{room}{number}", "ana", str(number))
    for number, feed in enumerate(feeds):
        assert json.loads(await feed.recv())["type"] == "hello"
        assert json.loads(await feed.recv())["message"]["text"] == str(number % 10)
    await asyncio.gather(*(feed.close() for feed in feeds))


def test_a_closed_socket_is_forgotten(url, client, room):
    with open_feed(url, f"{room}/feed"):
        eventually(lambda: "unbraid_open_feeds 1.0" in client.get("/metrics").text)
    eventually(lambda: "unbraid_open_feeds 0.0" in client.get("/metrics").text)


def test_erasing_far_more_than_a_feed_may_fall_behind_keeps_a_client_that_reads(room):
    with serve_toy(feed_buffer_mb=0.02) as url, connect_http(url) as client:
        post_all(client, room, [HELLO | {"new_thread": True}] * 200)
        with following(url, f"{room}/feed", max_queue=None) as feed:
            assert client.delete(f"{room}/authors/ana").json() == {"erased": 200}
            assert {frame(feed)["type"] for _ in range(200)} == {"deleted"}
