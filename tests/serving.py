"""Real servers for tests, each on a free port with a store of its own."""

import io
import os
import re
import socket
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import ExitStack, contextmanager, redirect_stderr
from pathlib import Path
from unittest import mock

import httpx
import pytest

from tests import redis_servers
from tests.store.doubles import ToyModel
from unbraid.cli.main import main
from unbraid.service.api.server import ApiServer
from unbraid.service.settings import Settings
from unbraid.service.worker import WorkerThread

UNBRAID = (sys.executable, "-m", "unbraid.cli")


def eventually(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "the condition never came to hold"
        time.sleep(0.02)
    return result


def wait_until_ready(url):
    with httpx.Client(base_url=url, timeout=120, verify=False) as client:
        eventually(lambda: client.get("/readyz").status_code == 200)


def environment(**variables):
    return {name: value for name, value in os.environ.items() if not name.startswith("UNBRAID_")} | variables


def refusal_of(*arguments):
    """The one line with which the command refuses to start. It runs in this process, which is left as it was."""
    with (
        mock.patch("sys.argv", ["unbraid", *map(str, arguments)]),
        mock.patch("signal.signal"),
        mock.patch("unbraid.service.logs.configure"),
        redirect_stderr(io.StringIO()) as said,
        pytest.raises(SystemExit) as stopped,
    ):
        main()
    (line,) = said.getvalue().splitlines()
    assert stopped.value.code
    return line


class Serve:
    """A running `unbraid serve`."""

    def __init__(self, process, log):
        self.process, self._log = process, log
        self.banner = ""
        while "Ctrl-C" not in self.banner:
            line = process.stdout.readline()
            assert line, f"`unbraid serve` exited: {self.log}"
            self.banner += line
        self.url = re.search(r"http://\S+", self.banner)[0]

    @property
    def log(self):
        return self._log.read_text()


@contextmanager
def serve_process(*flags, env=None, command=UNBRAID):
    """`unbraid serve`, once its banner is out. Later flags win, so `--data-dir` and `--port` may be given."""
    with tempfile.TemporaryDirectory() as folder:
        log = Path(folder, "stderr")
        arguments = [*command, "serve", "--port", "0", "--data-dir", f"{folder}/data", *map(str, flags)]
        with log.open("w") as stderr:
            process = subprocess.Popen(
                arguments,
                stdout=subprocess.PIPE,
                stderr=stderr,
                text=True,
                cwd=folder,
                env=environment(**env or {}),
                start_new_session=True,
            )
        with process:
            try:
                yield Serve(process, log)
            finally:
                process.terminate()


@contextmanager
def serve(*flags, env=None):
    """The URL of a real, ready `unbraid serve`, with the real model."""
    with serve_process(*flags, env=env) as server:
        wait_until_ready(server.url)
        yield server.url


@contextmanager
def toy_worker(redis_url, model=None, judge=None, **settings):
    with WorkerThread(Settings(redis_url=redis_url, **settings), model or ToyModel(), judge):
        yield


@contextmanager
def serve_toy(*, worker=True, model=None, judge=None, **settings):
    """The URL of the real API on a real Redis, in threads of this process, with the torch-free model.

    Keywords are settings, such as `api_key=["secret"]`, `port=` or `redis_url="memory://NAME"`.
    """
    with ExitStack() as stack:
        if "redis_url" not in settings:
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
            settings["redis_url"] = stack.enter_context(redis_servers.single(folder)).url
        listener = stack.enter_context(socket.create_server(("127.0.0.1", settings.pop("port", 0)), backlog=4096))
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        if worker:
            stack.enter_context(toy_worker(model=model, judge=judge, **settings))
        server = ApiServer(Settings(**settings))
        thread = threading.Thread(target=server.run, args=[[listener.dup()]], daemon=True)
        thread.start()
        try:
            eventually(lambda: server.started)
            if worker:
                wait_until_ready(url)
            yield url
        finally:
            server.should_exit = True
            thread.join()
