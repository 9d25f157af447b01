"""Compiles the engine's inner loops with Numba, and keeps their machine code on disk.

Kernels allocate nothing and count no references: their callers own every array. That makes them faster, and several
times quicker to compile, which a new user waits for.
"""

import os
import sys
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from subprocess import DEVNULL, Popen
from typing import Any, TypeVar, cast

import numba
from numba.extending import register_jitable

Function = TypeVar("Function", bound=Callable[..., Any])

# Sums may be reordered, so that they vectorise. NaN and infinity keep their meaning.
_OPTIONS: Any = {"fastmath": {"reassoc", "contract", "arcp", "nsz"}, "error_model": "numpy", "_nrt": False}
_SOURCES = "backends/compiler backends/simd backends/kernels state/window step/features step/observe step/choose"
_VERSION = zlib.crc32(b"".join((Path(__file__).parents[1] / f"{name}.py").read_bytes() for name in _SOURCES.split()))
_caches: set[str | None] = set()


def kernel(function: Function) -> Function:
    """Compiled for the types of its first call. Later calls must pass the same: checking would cost a tenth more."""
    # Numba notices a change to the kernel's own file, but not to the files of the functions that it calls.
    function.__qualname__ += f"_{_VERSION:x}"
    dispatcher = numba.njit(**_OPTIONS | {"no_cfunc_wrapper": True})(function)
    with suppress(RuntimeError):  # where no folder can be written, each process compiles for itself
        dispatcher.enable_caching()
    compiled: Any = None
    _caches.add(dispatcher.stats.cache_path)

    def call(*arguments: Any) -> Any:
        nonlocal compiled
        compiled = compiled or dispatcher.compile(tuple(map(numba.typeof, arguments)))
        return compiled(*arguments)

    return cast(Function, call)


@contextmanager
def compiling_side_by_side() -> Iterator[None]:
    """The first time, another process compiles the network's kernels, which this one then finds on the disk."""
    first = all(folder and not any(Path(folder).glob(f"*_{_VERSION:x}-*")) for folder in _caches)
    with ExitStack() as stack:
        if first and (os.cpu_count() or 1) > 1:
            command = [sys.executable, "-P", "-m", "unbraid.models.warm_up", "--network"]
            stack.callback(stack.enter_context(Popen(command, stdin=DEVNULL, stdout=DEVNULL, stderr=DEVNULL)).kill)
        yield


def jitable(function: Function) -> Function:
    """For kernels to call."""
    return register_jitable(**_OPTIONS)(function)
