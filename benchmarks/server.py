"""A real `unbraid serve`, and what a stretch of load costs it."""

import argparse
import re
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import httpx
import psutil
import redis
import uvloop
from prometheus_client.parser import text_string_to_metric_families

from benchmarks.load import drive

UNBRAID = (sys.executable, "-m", "unbraid.cli")
ROLES = ("api", "worker", "redis")
CPU_COLUMNS = ("API µs", "worker µs", "Redis µs")


def _role_of(process: psutil.Process) -> str:
    return next((word for word in process.cmdline() if word in ROLES), "redis")


def _wait_until(condition: Callable[[], bool]) -> None:
    deadline = time.monotonic() + 120
    while not condition():
        if time.monotonic() > deadline:
            raise SystemExit("the server has stopped working")
        time.sleep(0.02)


@dataclass(frozen=True)
class Run:
    messages: int
    seconds: float
    latencies: list[float]
    used: Counter[str]
    """How far each of `Server.counters` moved."""

    @property
    def rate(self) -> float:
        return self.messages / self.seconds

    def micros(self, *counters: str) -> list[float]:
        """A message's share of these counters of seconds."""
        return [1e6 * self.used[name] / self.messages for name in counters]


class Server:
    def __init__(self, url: str, pid: int, socket: str) -> None:
        self.url = url
        self._children = psutil.Process(pid).children()
        self._socket = socket
        self._http = httpx.Client(base_url=url, timeout=60)

    def _playing(self, role: str) -> list[psutil.Process]:
        return [child for child in self._children if _role_of(child) == role]

    def counters(self) -> Counter[str]:
        """Each role's processor seconds, and the workers' metrics, summed."""
        found: Counter[str] = Counter()
        for role in ROLES:
            found[role] = sum(sum(child.cpu_times()[:4]) for child in self._playing(role))
        for family in text_string_to_metric_families(self._http.get("/metrics").text):
            for sample in family.samples:
                name = sample.name.removeprefix("unbraid_worker_")
                found[sample.labels["stage"] if name == "stage_seconds_sum" else name] += sample.value
        return found

    def worker_megabytes(self) -> float:
        return max(child.memory_info().rss for child in self._playing("worker")) / 1e6

    def redis_megabytes(self) -> float:
        with redis.Redis(unix_socket_path=self._socket) as connection:
            return connection.info("memory")["used_memory"] / 1e6

    def run(self, lanes: Sequence[Sequence[bytes]], messages: int, rate: float | None = None) -> Run:
        used, began = self.counters(), time.perf_counter()
        latencies = uvloop.run(drive(self.url, lanes, rate))
        seconds = time.perf_counter() - began
        return Run(messages, seconds, latencies, self._since(used, messages))

    def _since(self, before: Counter[str], messages: int) -> Counter[str]:
        """Workers report with their heartbeat. Processor time is read first, so that it leaves out this wait."""
        processors = {role: seconds for role, seconds in self.counters().items() if role in ROLES}
        _wait_until(lambda: self.counters()["messages_total"] >= before["messages_total"] + messages)
        after = {**self.counters(), **processors}
        return Counter({name: value - before[name] for name, value in after.items()})


@contextmanager
def served(options: argparse.Namespace, environment: Mapping[str, str] | None = None) -> Iterator[Server]:
    """Its data is in a temporary folder, so `TMPDIR` chooses the disk."""
    model = options.model if "/" not in options.model else str(Path(options.model).resolve())
    with tempfile.TemporaryDirectory() as folder:
        flags = ["--port", "0", "--data-dir", folder, "--model", model, "--device", options.device, "--max-wait", "600"]
        command = [*UNBRAID, "serve", *flags, *options.serve]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, cwd=folder, env=environment) as process:
            try:
                url = next(found[0] for line in process.stdout if (found := re.search(r"http://\S+", line)))
                with httpx.Client(base_url=url, timeout=120) as http:
                    _wait_until(lambda: http.get("/readyz").status_code == 200)
                yield Server(url, process.pid, f"{folder}/redis.sock")
            finally:
                process.terminate()
