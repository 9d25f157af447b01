"""The `unbraid` command. Each subcommand's module is imported only when it is named, and imports torch only to run."""

import os
import sys
from importlib import import_module
from importlib.metadata import version
from typing import Annotated

import typer
from pydantic import ValidationError

from ..schema.errors import UnbraidError, explain

COMMANDS = (
    "serve",
    "worker",
    "gpu",
    "split",
    "digest",
    "questions",
    "ask",
    "faq",
    "replay",
    "review",
    "hook",
    "mcp",
    "bot",
    "train",
    "evaluate",
    "reproduce",
)


def _show_version(asked: bool) -> None:
    if asked:
        print(version("unbraid"))
        raise typer.Exit


def _root(
    _: Annotated[bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show it.")] = False,
) -> None:
    """Untangle group chat: every message gets a parent and a thread."""


def build(arguments: list[str]) -> typer.Typer:
    app = typer.Typer(add_completion=False, pretty_exceptions_enable=False, callback=_root)
    for name in [name for name in arguments[:1] if name in COMMANDS] or COMMANDS:
        command = getattr(import_module(f"unbraid.cli.{name}"), name)
        if isinstance(command, typer.Typer):
            app.add_typer(command, name=name)
        else:
            app.command(name)(command)
    return app


def _one_line(error: Exception) -> str:
    if isinstance(error, ValidationError):
        text = explain(error)
    elif isinstance(error, OSError) and error.filename:
        text = f"{error.filename}: {error.strerror}"
    else:
        text = getattr(error, "format_message", error.__str__)()
    return "".join(char if char.isprintable() else " " for char in text)


def main() -> None:
    arguments = sys.argv[1:] or ["--help"]
    # On a GPU, torch would compile some operations as it meets them, and so need a C compiler.
    os.environ.setdefault("TORCH_DISABLE_NATIVE_JIT", "1")
    # NumPy's matrices here are small: its further threads gain nothing, and keep a core busy while they wait.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    if sys.platform == "win32":
        # Output that goes to a file or a pipe would be in a code page, which lacks most of chat's characters.
        for stream in (sys.stdout, sys.stderr):
            stream.reconfigure(encoding="utf-8")  # type: ignore[union-attr]
    try:
        sys.exit(build(arguments)(arguments, prog_name="unbraid", standalone_mode=False))
    except (KeyboardInterrupt, typer.Abort):
        sys.exit(130)
    except Exception as error:
        # Usage errors are click's, which typer ships under a private name.
        if not isinstance(error, UnbraidError | ValidationError | OSError) and not hasattr(error, "format_message"):
            raise
        print(f"unbraid: {_one_line(error)}", file=sys.stderr)
        sys.exit(getattr(error, "exit_code", 1))
