"""Short ways to call a server, and to read its answers."""

import json
import socket
from contextlib import contextmanager
from urllib.parse import urlsplit

import httpx
import pytest
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

HELLO = {"author": "ana", "text": "hello"}


def connect_http(url, **options):
    # Loading the certificates takes longer than most of these tests.
    return httpx.Client(base_url=url, timeout=120, verify=False, **options)


def say(client, room, author, text, **fields):
    response = client.post(f"{room}/messages", json={"author": author, "text": text, **fields})
    assert response.status_code == 201, response.text
    return response.json()


def post_all(client, room, messages):
    response = client.post(f"{room}/messages/batch", json={"messages": messages})
    assert response.status_code == 200, response.text
    return response.json()["messages"]


def problem(response):
    assert response.headers["content-type"] == "application/problem+json"
    body = response.json()
    assert body["status"] == response.status_code
    assert body["title"] and body["detail"]
    return body


def refusal(response):
    return response.status_code, problem(response)["code"]


def open_feed(url, path, **options):
    return connect(url.replace("http", "ws", 1) + path, open_timeout=60, max_size=None, proxy=None, **options)


def frame(feed):
    return json.loads(feed.recv(timeout=60))


@contextmanager
def following(url, path, **options):
    with open_feed(url, path, **options) as feed:
        assert frame(feed)["type"] == "hello"
        yield feed


def feed_refusal(url, path, **options):
    with pytest.raises(InvalidStatus) as refused, open_feed(url, path, **options):
        pass
    return refused.value.response.status_code, json.loads(refused.value.response.body)["code"]


def raw_status(url, request):
    """For requests that an HTTP client would mend or refuse to send."""
    address = urlsplit(url)
    with socket.create_connection((address.hostname, address.port), timeout=60) as connection:
        connection.sendall(request)
        return int(connection.recv(4096).split()[1])
