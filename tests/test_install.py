"""`scripts/install` on machines unlike this one, which stand-in programs describe. Nothing is installed."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
# Its `-m venv` lays out the stand-ins for pip and for itself.
PYTHON = """
case $1$2 in
  -mvenv) mkdir -p .venv/bin && cp "$0" .venv/bin/python && cp "$(command -v pip)" .venv/bin ;;
  -c*) exec {executable} -I -S -c "import sys; sys.version_info = {version}; ${{2/ensurepip/sys}}" ;;
esac
"""


def python(minor, level="final"):
    return PYTHON.format(executable=sys.executable, version=(3, minor, 0, level, 0))


LAPTOP = {
    "python3": python(12),
    "pip": "[[ $* != show* && $* != *+cpu ]]",
    "uname": '[ "$1" = -s ] && echo Linux || echo Linux x86_64',
    "getconf": "echo glibc 2.35",
    "id": "echo 0",
    "apt-get": "",
    "apt-cache": "echo '  Candidate: 5:7.0.15-1'",
}


@pytest.fixture
def install(tmp_path):
    """Gives the exit status, what it said, and the commands that it ran."""
    shutil.copytree(ROOT / "scripts", tmp_path / "scripts")
    for name in ("pyproject.toml", "constraints.txt"):
        shutil.copy(ROOT / name, tmp_path)
    (programs := tmp_path / "bin").mkdir()
    (log := tmp_path / "commands").touch()
    for name in ("bash", "cat", "cksum", "cp", "dirname", "env", "grep", "head", "mkdir", "sed", "sort"):
        (programs / name).symlink_to(shutil.which(name))

    def run(machine, **variables):
        for name, body in (LAPTOP | machine).items():
            (programs / name).write_text(f'#!{programs}/bash\necho "{name} $*" >>{log}\n{body}\n')
            (programs / name).chmod(0o755)
        variables["PATH"] = programs
        result = subprocess.run([tmp_path / "scripts/install"], env=variables, capture_output=True, text=True)
        return result.returncode, result.stderr, log.read_text()

    return run


def test_a_laptop_gets_redis_and_the_cpu_build_of_torch_with_progress_shown(install):
    status, _, commands = install({})
    *_, torch, package = (line for line in commands.splitlines() if line.startswith("pip install"))
    assert status == 0 and "redis-server" in commands.partition("apt-get install")[2]
    assert commands.endswith("unbraid.models.warm_up\n")
    assert "/whl/cpu" in torch and "constraints.txt --editable" in package and "--quiet" not in torch + package


def test_cuda_comes_only_with_a_card_or_with_no_other_build_and_is_announced(install, tmp_path):
    status, said, commands = install({"nvidia-smi": ""})
    assert (status, "several GB" in said, "cpu" in commands) == (0, True, False)
    shutil.rmtree(tmp_path / ".venv")
    status, said, _ = install({"nvidia-smi": "false", "pip": "[[ $* == *--editable* ]]"})
    assert (status, "cannot be had" in said) == (0, True)


def test_a_torch_index_that_is_named_after_the_first_install_replaces_torch_once(install):
    install({})
    for variables in ({"TORCH_INDEX": "https://wheels.test/cu126"},) * 2 + ({},):
        commands = install({}, **variables)[2]
        assert commands.count("--force-reinstall --index-url https://wheels.test/cu126 torch") == 1
        assert commands.count("--editable") == 2


def test_ubuntu_22_04_is_told_of_python_before_anything_is_installed_and_is_never_given_redis_6(install):
    jammy = {"python3": python(10), "python3.11": python(11, "candidate"), "add-apt-repository": ""}
    jammy["apt-cache"] = "echo '  Candidate: 5:6.0.16-1ubuntu1'"
    status, said, commands = install(jammy)
    assert (status, "python3.12-venv" in said, "apt-get" in commands) == (1, True, False)
    status, said, commands = install(jammy | {"python3.12": python(12)})
    assert (status, "scripts/install-redis" in said, "apt-get install" in commands) == (0, True, False)


def test_a_python_that_is_too_new_is_refused_with_the_cure_or_passed_over(install):
    status, said, commands = install({"python3": python(15), "brew": ""})
    assert (status, "brew install python@3.12" in said, "install" in commands) == (1, True, False)
    assert "python3.13 -m venv" in install({"python3": python(15), "python3.13": python(13)})[2]


MAC = '[ "$1" = -s ] && echo Darwin || echo Darwin '


def test_an_older_macos_gets_the_versions_that_are_built_for_it(install):
    status, _, commands = install({"uname": MAC + "arm64", "sw_vers": "echo 13.6"})
    assert (status, "--editable" in commands, "--constraint" in commands) == (0, True, False)


@pytest.mark.parametrize("machine", [{"uname": MAC + "x86_64"}, {"getconf": "echo glibc 2.17"}, {"getconf": "false"}])
def test_where_torch_has_no_wheels_it_says_so_at_once(install, machine):
    status, said, commands = install(machine)
    assert (status, "Docker" in said, "install" in commands) == (1, True, False)
