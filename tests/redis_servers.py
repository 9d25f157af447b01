"""Real Redis servers on loopback: one alone, under Sentinel, or a Cluster. `TEST_REDIS_SERVER` names the program."""

import os
import secrets
import shutil
import signal
import socket
import socketserver
import subprocess
import threading
import time
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from select import select

import redis
from redis.backoff import NoBackoff
from redis.retry import Retry

PATIENCE = 60
_given_out = set()


def free_port():
    """From below the ports that the system hands out, so that none is taken while its server is down."""
    while True:
        port = 10_000 + secrets.randbelow(22_000)
        with socket.socket() as probe, suppress(OSError):
            probe.bind(("127.0.0.1", port))
            if port not in _given_out:
                _given_out.add(port)
                return port


def until(condition, what, seconds=PATIENCE):
    deadline = time.monotonic() + seconds
    while True:
        with suppress(redis.RedisError):
            if result := condition():
                return result
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {seconds} s for {what}")
        time.sleep(0.02)


def program():
    name = os.environ.get("TEST_REDIS_SERVER")
    found = shutil.which(name) if name else shutil.which("redis-server") or shutil.which("valkey-server")
    if not found:
        raise FileNotFoundError(f"{name or 'redis-server'} is needed for these tests")
    return found


class Server:
    def __init__(self, folder, *lines, password=None, sentinel=False):
        self.port = free_port()
        self.folder = Path(folder) / str(self.port)
        self.folder.mkdir(parents=True)
        self.client = redis.Redis(
            "127.0.0.1", self.port, password=password, protocol=2, socket_timeout=10, retry=Retry(NoBackoff(), 0)
        )
        self.process = None
        self._mode = ["--sentinel"] if sentinel else []
        settings = [f"port {self.port}", "bind 127.0.0.1", "logfile log", f'dir "{self.folder}"']
        if not sentinel:
            settings += ['save ""', "appendonly yes", "appendfsync no", "repl-diskless-sync-delay 0"]
        if password:
            settings.append(f"user chat on >{password}2 ~* &* +@all")
            settings += [f'requirepass "{password}"', *([] if sentinel else [f'masterauth "{password}"'])]
        (self.folder / "redis.conf").write_text("\n".join([*settings, *lines, ""]))

    def start(self):
        self.process = subprocess.Popen([program(), str(self.folder / "redis.conf"), *self._mode])
        until(lambda: self.process.poll() is not None or self.client.ping(), "Redis to start")
        assert self.process.poll() is None, (self.folder / "log").read_text()

    def kill(self):
        self.process.kill()
        self.process.wait()
        self.client.connection_pool.disconnect()

    def freeze(self):
        self.process.send_signal(signal.SIGSTOP)

    def thaw(self):
        self.process.send_signal(signal.SIGCONT)

    @property
    def is_primary(self):
        return self.process.poll() is None and self.client.info("replication")["role"] == "master"

    @property
    def is_in_step(self):
        """A primary with a replica that acknowledges its writes, or such a replica."""
        info = self.client.info("replication")
        if info["role"] != "master":
            return info["master_link_status"] == "up"
        # With no write before it, WAIT counts a replica that is online and is not yet being sent anything.
        return self.client.pipeline(transaction=False).publish("in-step", "").wait(1, 100).execute()[1] > 0

    def __enter__(self):
        try:
            self.start()
        except BaseException:
            self.kill()
            raise
        return self

    def __exit__(self, *_):
        self.kill()


@dataclass
class Deployment:
    url: str
    servers: list[Server]
    replicated: bool = False
    sentinels: list[Server] = field(default_factory=list)

    def primaries(self):
        return [server for server in self.servers if server.is_primary]

    def settle(self):
        """Waits until every replica is in step, and a Cluster's servers all know it."""
        if self.replicated:
            until(lambda: all(server.is_in_step for server in self.servers), "replication")
        if self.servers[0].client.info("cluster")["cluster_enabled"]:
            until(lambda: all(map(self._sees_all, self.servers)), "the Cluster to agree")

    def flush(self):
        for server in self.primaries():
            server.client.flushall()

    def _sees_all(self, server):
        nodes = server.client.execute_command("CLUSTER", "NODES").decode()
        whole = nodes.count("slave") == len(self.servers) - 3 and "fail" not in nodes
        return whole and b"cluster_state:ok" in server.client.execute_command("CLUSTER", "INFO")


@contextmanager
def single(folder, *lines, password=None):
    with Server(folder, *lines, password=password) as server:
        yield Deployment(f"redis://{f':{password}@' if password else ''}127.0.0.1:{server.port}", [server])


@contextmanager
def cluster(folder, replicas=1):
    """Three primaries, each with its replicas, and a node timeout of two seconds."""
    with ExitStack() as stack:
        buses = [free_port() for _ in range(3 * (1 + replicas))]
        lines = ["cluster-enabled yes", "cluster-node-timeout 2000", "cluster-replica-validity-factor 0"]
        servers = [stack.enter_context(Server(folder, *lines, f"cluster-port {bus}")) for bus in buses]
        names = [server.client.execute_command("CLUSTER", "MYID") for server in servers]
        for index, server in enumerate(servers[:3]):
            server.client.execute_command("CLUSTER", "SET-CONFIG-EPOCH", index + 1)
            slots = (index * 16384 // 3, (index + 1) * 16384 // 3 - 1)
            server.client.execute_command("CLUSTER", "ADDSLOTSRANGE", *slots)
        for index, server in enumerate(servers):
            for other, bus in zip(servers[:index], buses, strict=False):
                server.client.execute_command("CLUSTER", "MEET", "127.0.0.1", other.port, bus)
        for index, server in enumerate(servers[3:]):
            follow = ("CLUSTER", "REPLICATE", names[index % 3])
            until(lambda server=server, follow=follow: server.client.execute_command(*follow), "the servers to meet")
        hosts = ",".join(f"127.0.0.1:{server.port}" for server in servers[:3])
        deployment = Deployment(f"redis://{hosts}", servers, replicated=replicas > 0)
        deployment.settle()
        yield deployment


@contextmanager
def sentinel(folder, password=None):
    """A primary, a replica and three sentinels. With a password, all ask for it, and have the ACL user `chat`."""
    with ExitStack() as stack:
        primary = stack.enter_context(Server(folder, password=password))
        replica = stack.enter_context(Server(folder, f"replicaof 127.0.0.1 {primary.port}", password=password))
        deployment = Deployment("", [primary, replica], replicated=True)
        deployment.settle()
        lines = [
            f"sentinel monitor chat 127.0.0.1 {primary.port} 2",
            "sentinel down-after-milliseconds chat 2000",
            "sentinel failover-timeout chat 4000",
            *([f"sentinel auth-pass chat {password}"] if password else []),
        ]
        watchers = [stack.enter_context(Server(folder, *lines, password=password, sentinel=True)) for _ in range(3)]
        for watcher in watchers:
            until(lambda watcher=watcher: _watches_all(watcher), "the sentinels to meet")
        hosts = ",".join(f"127.0.0.1:{watcher.port}" for watcher in watchers)
        user, query = (
            (f"chat:{password}2@", f"?sentinel_username=chat&sentinel_password={password}2") if password else ("", "")
        )
        deployment.sentinels = watchers
        deployment.url = f"redis+sentinel://{user}{hosts}/chat{query}"
        yield deployment


class OneAddress(socketserver.ThreadingTCPServer):
    """A managed Redis's name: new connections go to `target`, and old ones stay where they were."""

    daemon_threads = True

    def __init__(self, target):
        super().__init__(("127.0.0.1", 0), None)
        self.target, self.url = target, f"redis://127.0.0.1:{self.server_address[1]}"
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()

    def finish_request(self, client, _):
        with suppress(OSError), socket.create_connection(("127.0.0.1", self.target.port)) as server:
            while data := (source := select([client, server], [], [])[0][0]).recv(1 << 16):
                (server if source is client else client).sendall(data)

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


def _watches_all(watcher):
    seen = watcher.client.sentinel_master("chat")
    return seen["num-slaves"] == 1 and seen["num-other-sentinels"] == 2
