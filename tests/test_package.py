import ast
import subprocess
import sys
import tomllib
from importlib.metadata import packages_distributions
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

import unbraid
from unbraid.cli.main import COMMANDS
from unbraid.service.settings import Settings

ROOT = Path(__file__).parent.parent
NOT_SHIPPED = {"tests", "benchmarks", "build"}
PARTS = [path.parent for path in ROOT.glob("*/__init__.py") if path.parent.name not in NOT_SHIPPED]


def test_the_package_list_names_every_folder_of_source():
    folders = [path.parent.relative_to(ROOT) for part in PARTS for path in part.rglob("__init__.py")]
    listed = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]["packages"]
    assert sorted(listed) == sorted(["unbraid", *(".".join(["unbraid", *folder.parts]) for folder in folders)])


def test_every_data_file_beside_the_source_is_shipped():
    data = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]["package-data"]
    folders = {package: ROOT.joinpath(*package.split(".")[1:]) for package in data}
    shipped = {path for package, globs in data.items() for each in globs for path in folders[package].glob(each)}
    files = {path for part in PARTS for path in part.rglob("[!.]*.*") if "__pycache__" not in path.parts}
    assert {path for path in files - shipped if path.suffix != ".py"} == set()


def test_every_library_that_the_source_imports_is_declared():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    extras = [each for name, extra in project["optional-dependencies"].items() if name != "dev" for each in extra]
    declared = {canonicalize_name(Requirement(each).name) for each in project["dependencies"] + extras}
    files = [*ROOT.glob("*.py"), *(path for part in PARTS for path in part.rglob("*.py"))]
    nodes = [node for path in files for node in ast.walk(ast.parse(path.read_bytes()))]
    modules = [node.module for node in nodes if isinstance(node, ast.ImportFrom) and not node.level]
    modules += [alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names]
    libraries = {module.partition(".")[0] for module in modules} - sys.stdlib_module_names - {"unbraid"}
    sources = packages_distributions()
    assert {canonicalize_name(sources.get(name, [name])[0]) for name in libraries} - declared == set()


def test_every_public_name_imports():
    assert [getattr(unbraid, name).__name__ for name in unbraid.__all__] == unbraid.__all__


def test_importing_the_package_loads_nothing_heavy(tmp_path):
    check = "import sys, unbraid; assert not {'torch', 'numba', 'numpy', 'redis', 'fastapi'} & sys.modules.keys()"
    subprocess.run([sys.executable, "-c", check], check=True, cwd=tmp_path)


def test_every_setting_of_the_service_is_described_where_it_is_declared():
    assert [name for name, field in Settings.model_fields.items() if not field.description] == []


def test_the_command_gives_its_version(tmp_path):
    command = [sys.executable, "-m", "unbraid.cli", "--version"]
    assert subprocess.check_output(command, text=True, cwd=tmp_path).strip() == unbraid.__version__


# The libraries load first, as they choose their own ways by the platform.
AS_ON_WINDOWS = """
import asyncio, multiprocessing.pool, os, signal, socket, sys
import fastapi, httpx, numba, pydantic_settings, redis.asyncio, rich.console, typer.rich_utils
sys.platform = "win32"
sys.modules.update(dict.fromkeys(["fcntl", "resource", "uvloop", "pwd", "grp", "termios"]))
del signal.SIGHUP, signal.SIGKILL, socket.AF_UNIX, os.fork, os.getuid
from unbraid.cli.main import main
main()
"""


def run_as_on_windows(folder, *arguments):
    return subprocess.run([sys.executable, "-c", AS_ON_WINDOWS, *arguments], capture_output=True, text=True, cwd=folder)


def test_every_command_loads_without_what_windows_lacks(tmp_path):
    result = run_as_on_windows(tmp_path, "--help")
    assert (result.returncode, result.stderr) == (0, "")
    assert all(name in result.stdout for name in COMMANDS)


def test_split_needs_nothing_that_windows_lacks(tmp_path):
    (tmp_path / "chat.csv").write_text("author,text\nana,привет\nlee,ana: hello\n", encoding="utf-8")
    result = run_as_on_windows(tmp_path, "split", "chat.csv")
    assert result.returncode == 0 and "привет" in result.stdout, result.stderr


@pytest.mark.parametrize("command", ["serve", "worker"])
def test_on_windows_the_server_says_what_to_use(tmp_path, command):
    (line,) = run_as_on_windows(tmp_path, command, "--redis-url", "memory://").stderr.splitlines()
    assert "WSL" in line and "Docker" in line
