"""Real API processes and workers on a real Redis, and the things that can be done to them."""

import signal
import subprocess
import sys
import time
from pathlib import Path

import httpx

from tests.redis_servers import Server, free_port, until
from tests.serving import UNBRAID, environment

ROOT = Path(__file__).resolve().parents[2]


class Process:
    def __init__(self, command, variables, log):
        self._command, self._variables, self._log = command, variables, log
        self.start()

    def start(self):
        with self._log.open("a") as log:
            self.popen = subprocess.Popen(
                self._command, env=environment(**self._variables), cwd=ROOT, stdout=log, stderr=log
            )

    def kill(self):
        self.popen.kill()
        self.popen.wait()


class Fleet:
    """Two API processes and two workers. With no `model`, the workers have the torch-free one."""

    def __init__(self, deployment, folder, model, lease_seconds):
        self.deployment = deployment
        shared = {"UNBRAID_REDIS_URL": deployment.url, "UNBRAID_LEASE_SECONDS": str(lease_seconds)}
        worker = [*UNBRAID, "worker", "--model", model] if model else [sys.executable, "-m", "tests.store.doubles"]
        ports = [str(free_port()) for _ in range(2)]
        self.hosts = [f"127.0.0.1:{port}" for port in ports]
        serve = [*UNBRAID, "serve", "--workers", "0", "--max-wait", "2", "--port"]
        self.apis = [Process([*serve, port], shared, folder / f"api-{port}.log") for port in ports]
        self.workers = [Process(worker, shared, folder / f"worker-{number}.log") for number in range(2)]
        self._http = httpx.Client(timeout=30, verify=False)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._http.close()
        for process in (*self.apis, *self.workers):
            process.kill()

    def settle(self):
        """Waits until everything is up, and each worker has its share."""
        self.deployment.settle()
        for host in self.hosts:
            until(lambda host=host: self._shares(host) == [8, 8], f"{host} to see both workers", seconds=120)

    def _shares(self, host):
        try:
            workers = self._http.get(f"http://{host}/readyz").json().get("workers", [])
        except httpx.TransportError:
            return None
        return [worker["partitions"] for worker in workers]


# Each fault is a generator: it strikes, yields while the service must carry on, and then mends what it broke.


def kill_worker(fleet, chance):
    (worker := chance.choice(fleet.workers)).kill()
    yield
    worker.start()


def stop_worker(fleet, chance):
    (worker := chance.choice(fleet.workers)).popen.terminate()
    yield
    assert worker.popen.wait(60) == 0, "a worker did not leave cleanly on SIGTERM"
    worker.start()


def freeze_worker(fleet, chance):
    """It thaws once its partitions are another's, and goes on with whatever round it was in."""
    (worker := chance.choice(fleet.workers)).popen.send_signal(signal.SIGSTOP)
    yield
    worker.popen.send_signal(signal.SIGCONT)


def kill_api(fleet, chance):
    (api := chance.choice(fleet.apis)).kill()
    yield
    api.start()


def cut_connections(fleet, _):
    for server in fleet.deployment.primaries():
        for kind in ("pubsub", "normal"):
            server.client.client_kill_filter(_type=kind, skipme=True)
    yield


def restart_redis(fleet, chance):
    (server := chance.choice(fleet.deployment.primaries())).kill()
    server.start()
    yield


def kill_everything(fleet, _):
    everything = (*fleet.deployment.servers, *fleet.apis, *fleet.workers)
    for process in everything:
        process.kill()
    for process in everything:
        process.start()
    yield


def kill_replica(fleet, chance):
    yield from _lose_a_replica(fleet, chance, Server.kill, Server.start)


def freeze_replica(fleet, chance):
    yield from _lose_a_replica(fleet, chance, Server.freeze, Server.thaw)


def _lose_a_replica(fleet, chance, strike, revive):
    strike(replica := chance.choice([server for server in fleet.deployment.servers if not server.is_primary]))
    yield
    revive(replica)


def fail_over(fleet, chance):
    yield from _replace_a_primary(fleet, chance, Server.kill, Server.start)


def freeze_primary(fleet, chance):
    yield from _replace_a_primary(fleet, chance, Server.freeze, Server.thaw)


def _replace_a_primary(fleet, chance, strike, revive):
    """The old primary returns at once. For a moment it takes writes, which must not be acknowledged."""
    primaries = fleet.deployment.primaries()
    replicas = [server for server in fleet.deployment.servers if server not in primaries]
    strike(old := chance.choice(primaries))
    new = until(lambda: next((server for server in replicas if server.is_primary), None), "a replica to take over")
    revive(old)
    if fleet.deployment.sentinels:
        time.sleep(1)
        # Sentinel would leave it for over eight seconds, so this does what an operator's tooling would.
        old.client.replicaof("127.0.0.1", new.port)
        old.client.config_rewrite()
    yield


FAULTS = [kill_worker, stop_worker, freeze_worker, kill_api, cut_connections, restart_redis, kill_everything]
FAILOVERS = [fail_over, freeze_primary, kill_replica, freeze_replica]
