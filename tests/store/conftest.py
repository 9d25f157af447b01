from uuid import uuid4

import pytest

from tests import redis_servers
from tests.store.chat import open_chat
from unbraid.service.settings import MEMORY_URL


@pytest.fixture(scope="package")
def single(tmp_path_factory):
    with redis_servers.single(tmp_path_factory.mktemp("single")) as deployment:
        yield deployment


@pytest.fixture(scope="package")
def cluster(tmp_path_factory):
    with redis_servers.cluster(tmp_path_factory.mktemp("cluster"), replicas=0) as deployment:
        yield deployment


@pytest.fixture(autouse=True)
def quick_reports(monkeypatch):
    monkeypatch.setattr("unbraid.service.worker.heartbeat._BEATS_A_LEASE", 16)
    monkeypatch.setattr("unbraid.service.worker.states._PRUNE_SECONDS", 0.2)


@pytest.fixture
def deployment(cluster):
    """A Cluster refuses all that one server does, and keys of another slot too."""
    cluster.flush()
    return cluster


@pytest.fixture(params=["cluster", "memory"])
def url(request):
    return f"{MEMORY_URL}{uuid4().hex}" if request.param == "memory" else request.getfixturevalue("deployment").url


@pytest.fixture
async def chat(url):
    async with open_chat(url) as chat:
        yield chat


@pytest.fixture
async def idle_chat(url):
    """With no worker yet."""
    async with open_chat(url, worker=False) as chat:
        yield chat


@pytest.fixture
async def real_chat(deployment):
    """On real servers only, which the test can look into."""
    async with open_chat(deployment.url) as chat:
        yield chat
