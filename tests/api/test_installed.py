"""The project as others get it: a wheel, and the compose file."""

import json
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

from tests.api.calling import HELLO, connect_http, say
from tests.serving import environment, serve_process

ROOT = Path(__file__).parents[2]


def run(*command, **options):
    return subprocess.run(list(map(str, command)), check=True, stdout=subprocess.PIPE, text=True, **options).stdout


def test_a_wheel_of_what_the_image_copies_serves_the_page_and_assigns_a_message(tmp_path, monkeypatch):
    monkeypatch.delenv("PYTHONPATH", raising=False)
    source, venv = tmp_path / "source", tmp_path / "venv"
    source.mkdir()
    for name in [line[1:] for line in (ROOT / ".dockerignore").read_text().split() if line.startswith("!")]:
        for path in ROOT.glob(name):
            (shutil.copytree if path.is_dir() else shutil.copy)(path, source / path.name)
    run(sys.executable, "-m", "build", "--wheel", "--no-isolation", "--outdir", tmp_path, source)
    shutil.rmtree(source)
    run(sys.executable, "-m", "venv", "--without-pip", venv)
    python, (wheel,) = venv / "bin/python", tmp_path.glob("*.whl")
    run(sys.executable, "-m", "pip", "--python", python, "install", "--no-deps", "--no-index", "--no-compile", wheel)
    # This lends the dependencies. The checkout's own link is in a .pth file there, and those are not read in turn.
    (next(venv.glob("lib/*/site-packages")) / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    assert str(venv) in run(python, "-c", "import unbraid.service as found; print(found.__file__)", cwd=tmp_path)
    # The kernels are lent too. Numba knows their sources by the time of their last change.
    (installed,) = venv.glob("lib/*/site-packages/unbraid")
    for path in [*ROOT.glob("models/**/__pycache__/*.nb?"), *ROOT.glob("models/**/*.py")]:
        copy = installed / path.relative_to(ROOT)
        copy.parent.mkdir(exist_ok=True)
        (shutil.copystat if path.suffix == ".py" else shutil.copy)(path, copy)

    with serve_process("--max-wait", 120, command=[venv / "bin/unbraid"]) as server, connect_http(server.url) as client:
        assert "<html" in client.get("/").text
        assert say(client, "/channels/c", **HELLO)["source"] == "model"


@pytest.mark.skipif(not shutil.which("docker-compose"), reason="needs docker-compose, which conda-forge has")
def test_the_compose_file_publishes_only_the_api_and_runs_nothing_as_root():
    config = run("docker-compose", "--profile", "*", "config", "--format", "json", cwd=ROOT, env=environment())
    services = json.loads(config)["services"]
    assert [name for name, service in services.items() if "ports" in service] == ["api"]
    assert {service["user"] for service in services.values()} == {"redis", "10001"}
    assert services["redis"]["volumes"][0]["type"] == "volume"
    assert (services["gpu-worker"]["profiles"], services["reviewer"]["profiles"]) == (["gpu"], ["llm"])
    assert {service["build"]["args"]["EXTRAS"] for service in services.values() if "build" in service} == {"[accurate]"}
