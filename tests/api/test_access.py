import re
from base64 import urlsafe_b64encode
from urllib.parse import urlsplit

import pytest

from tests import redis_servers
from tests.api.calling import HELLO, connect_http, feed_refusal, following, frame, problem, refusal, say
from tests.serving import eventually, serve_toy
from unbraid.schema import UnbraidError
from unbraid.service.keys import parse_keys
from unbraid.service.settings import Settings
from unbraid.service.supervisor.listener import resolve

KEYS = ["root?>~", "reader,scope=read", "team,prefix=team%20a/", "slow,rate=0.001", "brisk,rate=2"]
LOG = b"[12:00] <ana> hello\n[12:01] <bo> ana: hi\n"


def bearer(key):
    return {"Authorization": f"Bearer {key}"}


@pytest.fixture(scope="module")
def guarded():
    with serve_toy(api_key=KEYS) as url:
        yield url


@pytest.fixture(scope="module")
def root(guarded):
    with connect_http(guarded, headers=bearer("root?>~")) as client:
        yield client


@pytest.fixture(scope="module")
def operations(root):
    """Every route in the spec that needs a key, so that a new one is covered too."""
    paths = root.get("/openapi.json").json()["paths"]
    found = [(method.upper(), re.sub(r"\{\w+\}", "x", path)) for path in paths for method in paths[path]]
    assert len(found) >= 19
    return [(method, path) for method, path in found if path not in ("/healthz", "/readyz")]


@pytest.mark.parametrize(
    ("headers", "code"),
    [({}, "missing_key"), (bearer("root"), "invalid_key"), ({"Authorization": b"Bearer \xff"}, "invalid_key")],
)
def test_every_route_and_feed_needs_a_key(guarded, operations, headers, code):
    with connect_http(guarded, headers=headers) as client:
        for method, path in operations:
            response = client.request(method, path)
            assert (refusal(response), response.headers["www-authenticate"]) == ((401, code), "Bearer")
    for path in ("/feed", "/channels/x/feed"):
        assert feed_refusal(guarded, path) == (401, "missing_key")


def test_a_read_key_reads_everything_and_writes_nothing(guarded, root, operations):
    for method, path in operations:
        response = root.request(method, path, headers=bearer("reader"))
        assert (
            response.status_code in (200, 404, 422) if method == "GET" else refusal(response) == (403, "read_only_key")
        )
    with following(guarded, "/feed", additional_headers=bearer("reader")):
        pass


def test_a_prefix_key_reaches_no_other_channel(guarded, root, operations):
    across = ["/channels", "/origins", "/questions", "/digest", "/period", "/search", "/similar", "/faq"]
    outside = [("GET", f"{path}?prefix=other&text=hi") for path in across]
    for method, path in [*operations, *outside, ("POST", "/imports?channel=x")]:
        if path not in (*across, "/imports"):
            response = root.request(method, path, headers=bearer("team"), content=LOG)
            assert refusal(response) == (403, "channel_forbidden"), path
    assert root.post("/imports?filename=x.log", headers=bearer("team"), content=LOG).status_code == 403
    for path in ("/channels/x/feed", "/feed?prefix=x"):
        assert feed_refusal(guarded, path, additional_headers=bearer("team")) == (403, "channel_forbidden")


def test_a_prefix_key_lists_and_follows_its_own_channels_alone(guarded, root):
    with following(guarded, "/feed", additional_headers=bearer("team")) as feed:
        say(root, "/channels/team", **HELLO)
        assert root.post("/channels/team%20a%2Fone/messages", json=HELLO, headers=bearer("team")).status_code == 201
        assert frame(feed)["channel"] == "team a/one"
    for query in ("", "?prefix=te"):
        assert root.get(f"/channels{query}", headers=bearer("team")).json()["channels"] == [
            {"name": "team a/one", "size": 1}
        ]


def test_a_browser_gives_its_key_as_a_subprotocol(guarded):
    offered = ["unbraid", "bearer." + urlsafe_b64encode(b"root?>~").decode().rstrip("=")]
    with following(guarded, "/feed", subprotocols=offered, origin="https://app.example") as feed:
        assert feed.subprotocol == "unbraid"
    for wrong in ("bearer.cm9vdA", "bearer.a", "bearer."):
        assert feed_refusal(guarded, "/feed", subprotocols=["unbraid", wrong]) == (401, "invalid_key")


def test_health_and_the_page_need_no_key_but_details_do(guarded, root):
    with connect_http(guarded) as client:
        assert client.get("/healthz").json() == {"status": "ok"}
        assert client.get("/readyz").json() == {"status": "ready"}
        assert client.get("/").status_code == client.get("/docs").status_code == 200
    assert root.get("/readyz").json()["workers"][0]["device"] == "cpu"


def test_a_prefix_key_is_told_nothing_about_the_hosts(root, tmp_path):
    assert root.get("/readyz", headers=bearer("team")).json().keys() == {"status", "version", "trial", "model"}
    with redis_servers.single(tmp_path) as redis:
        pass
    with serve_toy(worker=False, redis_url=redis.url, api_key=KEYS) as url, connect_http(url) as client:
        for path in ("/readyz", "/channels"):
            told, kept = (problem(client.get(path, headers=bearer(key)))["detail"] for key in ("reader", "team"))
            assert ("Redis" in told, "Redis" in kept) == (True, False)


def test_each_key_has_its_own_rate(root):
    first, second = (root.get("/channels", headers=bearer("slow")) for _ in range(2))
    assert (first.status_code, refusal(second)) == (200, (429, "rate_limited"))
    assert 900 < int(second.headers["retry-after"]) <= 1000
    for status in (200, 429, 200):
        eventually(lambda status=status: root.get("/channels", headers=bearer("brisk")).status_code == status)


@pytest.mark.parametrize(
    "written", ["", "hunter2,hunter2", "hunter2,scope=admin", "hunter2,prefix=", "hunter2,rate=-1", "hunter2é"]
)
def test_a_malformed_key_is_refused_without_being_shown(written):
    with pytest.raises(UnbraidError, match="API key 2") as refused:
        parse_keys(["fine", written])
    assert "hunter2" not in str(refused.value)


@pytest.mark.parametrize("host", ["evil.example", "localhost.evil.example", "127.0.0.1.evil.example:80", "a@localhost"])
def test_without_keys_a_foreign_host_header_is_refused(client, host):
    assert refusal(client.get("/channels", headers={"Host": host})) == (403, "host_forbidden")


@pytest.mark.parametrize("host", ["localhost:8000", "LOCALHOST.", "127.0.0.1", "[::1]:8000", "app.localhost"])
def test_without_keys_this_machine_s_names_work(client, host):
    assert client.get("/channels", headers={"Host": host}).status_code == 200


@pytest.mark.parametrize("origin", ["https://evil.example", "null", "http://127.0.0.1:1"])
def test_without_keys_another_site_s_page_can_neither_post_nor_listen(url, client, room, origin):
    response = client.post(f"{room}/messages", json=HELLO, headers={"Origin": origin})
    assert refusal(response) == feed_refusal(url, "/feed", origin=origin) == (403, "origin_forbidden")
    assert client.post(f"{room}/messages", json=HELLO, headers={"Origin": url}).json()["seq"] == 1


def test_other_hosts_and_origins_can_be_allowed():
    with serve_toy(worker=False, allow_host=["chat.lan"], allow_origin=["https://app.example/"]) as url:
        headers = {"Host": f"chat.lan:{urlsplit(url).port}", "Origin": "https://app.example"}
        with connect_http(url, headers=headers) as client:
            assert client.get("/channels").headers["access-control-allow-origin"] == "https://app.example"
            assert client.options("/channels/c", headers={"Access-Control-Request-Method": "DELETE"}).is_success


def test_an_address_beyond_loopback_needs_a_key_or_consent():
    with pytest.raises(UnbraidError, match="--api-key"):
        resolve(Settings(host="0.0.0.0"))
    assert resolve(Settings(host="0.0.0.0", api_key=["k"])) == resolve(Settings(host="0.0.0.0", allow_no_key=True))
