import logging
import socket
from contextlib import closing

import pytest

from tests.bots import servers
from tests.bots.discord_chat import DiscordChat
from tests.bots.irc_chat import IrcChat, Lobby
from tests.bots.matrix_chat import MatrixChat
from tests.bots.slack_chat import SlackChat
from tests.serving import serve_toy
from tests.store.doubles import ToyJudge


@pytest.fixture(autouse=True)
def loopback_only(monkeypatch, caplog):
    """A library that addressed any other host would be stopped before its lookup, and fail the test."""
    strays, lookup, connect = [], socket.getaddrinfo, socket.socket.connect

    def check(host):
        if host != "127.0.0.1":
            strays.append(host)
            raise OSError(f"{host} is not loopback")

    def guarded_connect(connection, address):
        if connection.family != socket.AF_UNIX:
            check(address[0])
        return connect(connection, address)

    monkeypatch.setattr(socket, "getaddrinfo", lambda host, *a, **k: check(host) or lookup(host, *a, **k))
    monkeypatch.setattr(socket.socket, "connect", guarded_connect)
    for variable in ("UNBRAID_API_KEY", "http_proxy", "https_proxy", "HTTP_PROXY", "HTTPS_PROXY"):
        monkeypatch.delenv(variable, raising=False)
    caplog.set_level(logging.INFO, "unbraid.bots")
    yield
    assert not strays


@pytest.fixture(autouse=True)
def quickly(monkeypatch, tmp_path):
    monkeypatch.delenv("SSL_CERT_FILE", raising=False)
    monkeypatch.setenv("SSL_CERT_DIR", str(tmp_path))  # or each client spends 30 ms on loading the world's authorities
    monkeypatch.setattr("unbraid.bots.platforms.slack.SEND_SECONDS", 0)
    for module in ("bots.platforms.irc", "bots.platforms.matrix", "bots.forwarder", "client.retries"):
        monkeypatch.setattr(f"unbraid.{module}.backoff", lambda *_, **__: 0.02)


@pytest.fixture(scope="package")
def url():
    with serve_toy(judge=ToyJudge()) as address:
        yield address


@pytest.fixture(scope="package")
def inspircd(tmp_path_factory):
    with servers.irc_server("inspircd", tmp_path_factory.mktemp("inspircd")) as port, closing(Lobby(port)) as lobby:
        yield lobby


@pytest.fixture(scope="package")
def ngircd(tmp_path_factory):
    with servers.irc_server("ngircd", tmp_path_factory.mktemp("ngircd")) as port, closing(Lobby(port)) as lobby:
        yield lobby


@pytest.fixture(scope="package")
def matrix(tmp_path_factory):
    with servers.synapse(tmp_path_factory.mktemp("synapse")) as port:
        yield port


@pytest.fixture
def unstarted(request, platform, url, monkeypatch):
    if platform == "slack":
        return SlackChat(url)
    if platform == "discord":
        return DiscordChat(url, monkeypatch)
    return (MatrixChat if platform == "matrix" else IrcChat)(url, request.getfixturevalue(platform))


@pytest.fixture
async def chat(unstarted):
    await unstarted.start()
    yield unstarted
    await unstarted.close()
