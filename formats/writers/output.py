"""Where results go. A file appears whole or not at all, and never in the place of the input."""

import io
import os
import secrets
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TextIO

from ...schema import UnbraidError
from ..errors import FormatError
from ..export import read


def _is_result(path: Path) -> bool:
    """A page or Markdown that is no chat export, such as an earlier run leaves."""
    try:
        return path.suffix.lower() in (".html", ".htm", ".md") and not next(read(path))
    except FormatError:
        return True


def _is_input(output: Path, source: Path) -> bool:
    with suppress(OSError):
        if str(source) == "-":
            return os.path.samestat(output.stat(), os.fstat(sys.stdin.fileno()))
        if source.is_dir():
            return output.resolve().is_relative_to(source.resolve()) and not _is_result(output)
        return output.samefile(source)
    return False


def check_output(output: Path, *sources: Path) -> None:
    if output.is_dir():
        raise UnbraidError(f"{output} is a folder; name a file in it, such as {output / 'threads.html'}")
    if not output.parent.is_dir():
        raise UnbraidError(f"cannot write {output}: there is no folder {output.parent}")
    if output.is_file() and any(_is_input(output, source) for source in sources):
        raise UnbraidError(f"{output} is the input, or part of it, and would be lost; choose another name")
    if not os.access(output if output.exists() else output.parent, os.W_OK):
        raise UnbraidError(f"cannot write {output}: permission denied")


@contextmanager
def open_output(output: Path | None) -> Iterator[TextIO]:
    if output is None:
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(encoding="utf-8", newline="")
        yield sys.stdout
        sys.stdout.flush()
    elif output.exists() and not output.is_file():  # a pipe or a device
        with output.open("w", encoding="utf-8", newline="") as out:
            yield out
    else:
        yield from _replacing(output.resolve())


def _replacing(target: Path) -> Iterator[TextIO]:
    partial = target.with_name(f".unbraid-{secrets.token_hex(6)}.tmp")
    try:
        with partial.open("x", encoding="utf-8", newline="") as out:
            if target.exists():
                shutil.copymode(target, partial)
            yield out
            out.flush()
            os.fsync(out.fileno())
        partial.replace(target)
    finally:
        partial.unlink(missing_ok=True)
