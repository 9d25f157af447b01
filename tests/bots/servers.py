"""Real IRC and Matrix servers. Each listens on loopback, and is configured to look up and contact nothing."""

import json
import os
import shutil
import socket
import subprocess
from contextlib import contextmanager
from pathlib import Path

import pytest

from tests.serving import eventually

SYNAPSE = Path(__file__).parents[2] / ".cache/synapse/bin/synapse_homeserver"
BRIDGE_TOKEN = "acts-for-everyone"

MODULES = "cap ircv3 ircv3_ctctags ircv3_msgid ircv3_servertime ircv3_echomessage redirect callerid services_account"
INSPIRCD = """
<server name="irc.test" description="test" network="test">
<admin name="test" nick="test" email="test@irc.test">
<bind address="127.0.0.1" port="{port}" type="clients">
<dns enabled="no" server="127.0.0.1" timeout="1">
<connect allow="*" resolvehostnames="no" useident="no" localmax="500" globalmax="500" maxconnwarn="no"
         fakelag="no" threshold="100000" commandrate="100000000" recvq="1M" pingfreq="1h" hardsendq="4M" softsendq="1M">
<pid file="{folder}/pid">
<path datadir="{folder}" logdir="{folder}" runtimedir="{folder}">
""" + "".join(f'<module name="{name}">\n' for name in MODULES.split())

NGIRCD = """
[Global]
Name = irc.test
Info = test
Listen = 127.0.0.1
Ports = {port}
MotdPhrase = test
[Limits]
MaxConnectionsIP = 0
MaxPenaltyTime = 0
PingTimeout = 3600
[Options]
DNS = no
Ident = no
PAM = no
IncludeDir = {folder}/none
"""


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


@contextmanager
def _running(command, folder, port):
    def listening():
        assert process.poll() is None, (folder / "log").read_text()
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    with (
        (folder / "log").open("w") as log,
        subprocess.Popen(command, cwd=folder, stdin=subprocess.DEVNULL, stdout=log, stderr=log) as process,
    ):
        try:
            eventually(listening, 240)
            yield port
        finally:
            process.kill()


def irc_server(name, folder):
    program = shutil.which(name, path=f"{os.environ['PATH']}{os.pathsep}/usr/sbin")
    if not program:
        pytest.skip(f"needs {name}")
    port, config = free_port(), folder / "server.conf"
    config.write_text({"inspircd": INSPIRCD, "ngircd": NGIRCD}[name].format(port=port, folder=folder))
    flags = {"inspircd": ["--nofork", "--nolog", "--runasroot"], "ngircd": ["--nodaemon", "--passive"]}[name]
    return _running([program, *flags, "--config", config], folder, port)


def synapse(folder):
    if not SYNAPSE.exists():
        pytest.skip("needs Synapse in .cache/synapse; scripts/test installs it")
    port, unlimited = free_port(), {"per_second": 1000, "burst_count": 1000}
    # The people are a bridge's users: only those may date their messages, and they have no rate limit.
    bridge = {"id": "people", "url": None, "as_token": BRIDGE_TOKEN, "hs_token": "unused", "rate_limited": False}
    bridge |= {"sender_localpart": "people", "namespaces": {"users": [{"exclusive": True, "regex": "@p_.*"}]}}
    config = {
        "server_name": "localhost",
        "listeners": [
            {"port": port, "bind_addresses": ["127.0.0.1"], "type": "http", "resources": [{"names": ["client"]}]}
        ],
        "database": {"name": "sqlite3", "args": {"database": ":memory:"}},
        "signing_key": "ed25519 a " + "A" * 43,
        "macaroon_secret_key": "for-tests",
        "report_stats": False,
        "trusted_key_servers": [],
        "federation_domain_whitelist": [],
        "send_federation": False,
        "enable_media_repo": False,
        "url_preview_enabled": False,
        "push": {"enabled": False},
        "presence": {"enabled": False},
        "enable_registration": True,
        "enable_registration_without_verification": True,
        "encryption_enabled_by_default_for_room_type": "invite",
        "bcrypt_rounds": 4,
        "gc_thresholds": [100_000, 50, 50],
        "log_config": str(folder / "log.yaml"),
        "user_directory": {"enabled": False},
        "update_user_directory_from_worker": "nobody",
        "stats": {"enabled": False},
        "rc_message": {"per_second": 2, "burst_count": 3},
        "rc_registration": unlimited,
        "rc_room_creation": unlimited,
        "rc_login": {"address": unlimited, "account": unlimited},
        "rc_joins": {"local": unlimited},
        "rc_invites": {"per_room": unlimited, "per_user": unlimited, "per_issuer": unlimited},
        "app_service_config_files": [str(folder / "bridge.yaml")],
    }
    (folder / "log.yaml").write_text(json.dumps({"version": 1, "root": {"level": "ERROR"}}))
    (folder / "bridge.yaml").write_text(json.dumps(bridge))
    (folder / "homeserver.yaml").write_text(json.dumps(config))
    return _running([SYNAPSE, "-c", folder / "homeserver.yaml"], folder, port)
