"""`unbraid serve` as a process. Most of these run it with no worker, and so without loading torch."""

import json
import math
import os
import re
import shutil
import signal
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from urllib.parse import quote, urlsplit

import psutil
import pytest
from safetensors.numpy import load_file, save_file
from websockets.exceptions import ConnectionClosed

from tests.api.calling import HELLO, connect_http, following, frame, refusal, say
from tests.api.processes import child, children, gone, role_of
from tests.serving import UNBRAID, eventually, refusal_of, serve_process, toy_worker
from unbraid.models.catalog import locate
from unbraid.service.supervisor.folder import claim
from unbraid.service.supervisor.private_redis import find_binary

ROOM = "/channels/c"


def post_pending(client, text="hello"):
    return client.post(f"{ROOM}/messages?wait=false", json=HELLO | {"text": text})


def stored_texts(client):
    return [message["text"] for message in client.get(f"{ROOM}/messages").json().get("messages", [])]


def failure(*flags):
    return refusal_of("serve", "--port", 0, *flags)


def test_in_an_odd_folder_ctrl_c_leaves_no_process_or_deleted_text_and_a_backup_restores_as_the_docs_say(tmp_path):
    folder = tmp_path / ("a 'long' \"name\" #?% é" + "x" * 120)
    with serve_process("--workers", 0, "--data-dir", folder) as server, connect_http(server.url) as client:
        assert str(folder) in server.banner and post_pending(client).status_code == 202
        client.post("/channels/gone/messages?wait=false", json=HELLO | {"text": "hunter2"})
        assert client.delete("/channels/gone").status_code == 204
        socket_path = child(server, "redis").net_connections("unix")[0].laddr
        subprocess.run(["redis-cli", "-s", socket_path, "--rdb", tmp_path / "appendonly.aof"], check=True)
        assert "another `unbraid serve` is using" in failure("--workers", 0, "--data-dir", folder)
        running = children(server)
        assert len(running) == 2 and not child(server, "redis").net_connections("inet")
        os.killpg(server.process.pid, signal.SIGINT)
        assert (server.process.wait(), server.log) == (0, "")
        assert gone(running)
    assert not [file for file in folder.rglob("*") if file.is_file() and b"hunter2" in file.read_bytes()]
    with serve_process("--workers", 0, "--data-dir", tmp_path) as server, connect_http(server.url) as client:
        assert stored_texts(client) == ["hello"]


def test_whichever_process_is_killed_nothing_is_lost_and_the_port_and_folder_can_be_used_again(tmp_path):
    flags = ["--workers", 0, "--data-dir", tmp_path]
    with serve_process(*flags) as server, connect_http(server.url, headers={"Connection": "close"}) as client:
        for count, role in enumerate(["api", "redis"], 1):
            post_pending(client)
            (victim := child(server, role)).kill()
            eventually(lambda victim=victim: gone([victim]))
            eventually(lambda count=count: stored_texts(client) == ["hello"] * count)
            assert f'"role": "{role}"' in server.log
        post_pending(client, "cut off")
        orphans = children(server)
        server.process.kill()
    (file,) = tmp_path.glob("appendonlydir/*.incr.aof")
    os.truncate(file, file.read_bytes().index(b"cut off"))
    with serve_process(*flags, "--port", urlsplit(server.url).port) as server, connect_http(server.url) as client:
        assert stored_texts(client) == ["hello"] * 2 and gone(orphans)
        assert "append-only file was truncated" in server.log


def test_a_redis_that_outlived_its_supervisor_is_stopped_before_the_folder_is_used(tmp_path):
    with claim(tmp_path) as folder:
        command = [find_binary(), "--port", "0", "--unixsocket", "s"]
        orphan = subprocess.Popen(command, cwd=tmp_path, pass_fds=[folder.redis_lock.fileno()])
        folder.record_redis(orphan.pid)
    try:
        eventually((tmp_path / "s").exists)
        with claim(tmp_path):
            assert orphan.wait(timeout=60) == 0
    finally:
        orphan.kill()


def test_sigterm_answers_the_posts_in_flight_and_tells_feeds_to_come_back(redis_url):
    with serve_process("--workers", 0, "--redis-url", redis_url) as server, connect_http(server.url) as client:
        with ThreadPoolExecutor() as pool, following(server.url, f"{ROOM}/feed") as feed:
            waiting = pool.submit(say, client, ROOM, **HELLO)
            eventually(lambda: stored_texts(client))
            server.process.terminate()
            with pytest.raises(ConnectionClosed) as closed:
                frame(feed)
            with toy_worker(redis_url):
                assert (waiting.result()["status"], closed.value.rcvd.code) == ("assigned", 1012)
        assert server.process.wait() == 0


def test_variables_set_what_flags_do_and_neither_keys_nor_text_reach_the_log(tmp_path):
    variables = {"UNBRAID_API_KEY": "hunter2 other,scope=read", "UNBRAID_WORKERS": "0", "UNBRAID_MAX_TEXT": "1"}
    flags = ["--max-text", 20, "--log-level", "debug"]
    with serve_process(*flags, env=variables) as server, connect_http(server.url) as client:
        assert post_pending(client).status_code == 401
        client.headers["Authorization"] = "Bearer hunter2"
        assert [post_pending(client, "private" * times).status_code for times in (1, 3)] == [202, 422]
        api = child(server, "api")
        assert "hunter2" not in " ".join(api.cmdline())
        if sys.platform == "linux":
            assert "libtorch" not in Path(f"/proc/{api.pid}/maps").read_text()
        eventually(lambda: server.log.count("\n") >= 3)
        assert [json.loads(line)["status"] for line in server.log.splitlines()] == [401, 202, 422]
        assert "hunter2" not in server.log + server.banner and "private" not in server.log


def test_a_full_redis_gives_507_until_a_deletion_and_a_second_ctrl_c_waits_for_no_post():
    flags = ["--workers", 0, "--redis-memory", 4_000_000, "--max-wait", 3600]
    with serve_process(*flags) as server, connect_http(server.url) as client:
        eventually(lambda: post_pending(client, "x" * 40_000).status_code != 202)
        assert refusal(post_pending(client, "x" * 40_000)) == (507, "store_full")
        assert client.delete(ROOM).status_code == 204
        eventually(lambda: post_pending(client).status_code == 202)
        with ThreadPoolExecutor() as pool:
            pool.submit(client.post, f"{ROOM}/messages", json=HELLO)
            eventually(lambda: len(stored_texts(client)) == 2)
            running = children(server)
            eventually(lambda: server.process.send_signal(signal.SIGINT) or server.process.poll() is not None)
        assert gone(running)


@pytest.fixture
def small_disk(tmp_path):
    """A command prefix under which `tmp_path` is a disk of 8 MB."""
    mount = f'mount -t tmpfs -o size=8m none {tmp_path} && exec "$@"'
    prefix = ["unshare", "--map-root-user", "--mount", "sh", "-c", mount, "-"]
    if not shutil.which("unshare") or subprocess.run([*prefix, "true"], capture_output=True).returncode:
        pytest.skip("needs user namespaces, to mount a small disk")
    return prefix


def test_a_disk_that_messages_fill_gives_507_and_deleting_them_makes_room(tmp_path, small_disk):
    flags, text = ["--workers", 0, "--data-dir", tmp_path], "x" * 40_000
    with serve_process(*flags, command=[*small_disk, *UNBRAID]) as server, connect_http(server.url) as client:
        eventually(lambda: post_pending(client, text).status_code == 507)
        assert "the disk is full" in server.log
        assert client.delete(ROOM).status_code == 204
        eventually(lambda: post_pending(client).status_code == 202)
        assert stored_texts(client) == ["hello"]


def test_a_disk_that_something_else_fills_loses_nothing_and_still_deletes(tmp_path, small_disk):
    flags = ["--workers", 0, "--data-dir", tmp_path]
    with serve_process(*flags, command=[*small_disk, *UNBRAID]) as server, connect_http(server.url) as client:
        folder = Path(f"/proc/{server.process.pid}/root{tmp_path}")
        post_pending(client)
        # Unnoticed until Redis has failed to write, and exited.
        server.process.send_signal(signal.SIGSTOP)
        try:
            with pytest.raises(OSError, match="No space"):
                (folder / "filler").write_bytes(bytes(8 << 20))
            assert post_pending(client, "x" * 40_000).status_code == 503
        finally:
            server.process.send_signal(signal.SIGCONT)
        eventually(lambda: post_pending(client).status_code == 507)
        with toy_worker(f"unix://{folder}/redis.sock"):
            (message,) = client.get(f"{ROOM}/messages").json()["messages"]
            assert client.delete(f"{ROOM}/messages/{message['id']}").json()["deleted"]
            (folder / "filler").unlink()
            eventually(lambda: post_pending(client).status_code == 202)
        assert [server.log.count(words) for words in ("the disk is full", "restarting", "are taken")] == [1, 1, 1]


def test_several_api_processes_share_a_port_a_rate_limit_and_their_metrics():
    flags = ["--workers", 0, "--api-processes", 2, "--api-key", "free", "--api-key", "slow,rate=0.001"]
    headers = {"Connection": "close", "Authorization": "Bearer free"}
    with serve_process(*flags, "--log-level", "debug") as server, connect_http(server.url, headers=headers) as client:
        statuses = [client.get("/channels", headers={"Authorization": "Bearer slow"}).status_code for _ in range(30)]
        assert statuses == [200] + [429] * 29
        eventually(lambda: server.log.count("\n") == 30)
        if sys.platform == "linux":
            assert len({json.loads(line)["pid"] for line in server.log.splitlines()}) == 2
        assert "already in use" in failure(*flags, "--port", urlsplit(server.url).port)

        with following(server.url, f"{ROOM}/feed", additional_headers={"Authorization": "Bearer free"}):
            assert all("unbraid_open_feeds 1.0" in client.get("/metrics").text for _ in range(5))
            for process in children(server):
                if role_of(process) == "api":
                    process.kill()
            eventually(lambda: server.log.count("restarting") == 2)
            eventually(lambda: "unbraid_open_feeds 0.0" in client.get("/metrics").text)
        assert re.search(r'unbraid_request_seconds_count\{.*"429"\} 29.0', client.get("/metrics").text)

        running = children(server)
        server.process.terminate()
        assert (server.process.wait(), len(running), gone(running)) == (0, 3, True)


def test_with_no_usable_redis_it_keeps_messages_through_a_kill_and_hands_them_to_a_redis_later(tmp_path, monkeypatch):
    (tmp_path / "redis-server").write_text("#!/bin/sh\necho Redis server v=6.0.16 sha=00000000:0\n")
    (tmp_path / "redis-server").chmod(0o755)
    flags, bare = ["--data-dir", tmp_path / "data"], {"PATH": str(tmp_path)}
    with serve_process(*flags, env=bare) as server, connect_http(server.url) as client:
        assert "a journal in" in server.banner and not client.get("/healthz").json()["trial"]
        answered = say(client, ROOM, **HELLO)
        child(server, "api").kill()
        server.process.kill()
    with serve_process(*flags, "--workers", 0) as server, connect_http(server.url) as client:
        assert client.get(f"{ROOM}/messages").json()["messages"] == [answered]
    monkeypatch.setenv("PATH", str(tmp_path))
    assert "holds a Redis's data" in failure(*flags)


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--model", "nonesuch"], 'no model "nonesuch"'),
        (["--host", "0.0.0.0"], "--api-key"),
        (["--max-batch", "many"], "--max-batch"),
        (["--data-dir", __file__], "not a folder"),
        (["--redis-url", "localhost:6379"], "redis://"),
    ],
)
def test_a_mistake_is_one_line_that_names_it(flags, words):
    assert words in failure(*flags)


def test_a_checkpoint_of_nans_is_one_line_from_serve_and_from_worker(tmp_path, redis_url):
    folder = shutil.copytree(locate("default"), tmp_path / "model")
    weights = load_file(folder / "model.safetensors")
    save_file({name: array * math.nan for name, array in weights.items()}, folder / "model.safetensors")
    for command in (["serve", "--port", "0"], ["worker"]):
        assert "not finite" in refusal_of(*command, "--model", folder, "--device", "cpu", "--redis-url", redis_url)


def test_a_taken_port_is_one_line():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "already in use" in failure("--port", taken.getsockname()[1])


def test_an_absent_redis_is_one_line_without_its_password(tmp_path, monkeypatch):
    monkeypatch.setattr("unbraid.service.supervisor.supervisor._REDIS_PATIENCE", 0.3)
    line = failure("--redis-url", f"unix://:hunter2@{quote(str(tmp_path))}/none.sock")
    assert "Redis" in line and "hunter2" not in line


def test_cuda_where_there_is_none_is_one_line_and_leaves_nothing_running(tmp_path, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    assert "cuda" in failure("--device", "cuda", "--data-dir", tmp_path)
    assert not psutil.pid_exists(int((tmp_path / "redis.lock").read_text()))
