"""Compiles the engine's inner loops with Numba, and keeps their machine code on disk.

Kernels allocate nothing and count no references: their callers own every array. That makes them faster, and several
times quicker to compile, which a new user waits for.
"""

import zlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.extending import register_jitable

Function = TypeVar("Function", bound=Callable[..., Any])

# Sums may be reordered, so that they vectorise. NaN and infinity keep their meaning.
_OPTIONS: Any = {"fastmath": {"reassoc", "contract", "arcp", "nsz"}, "error_model": "numpy", "_nrt": False}
_SOURCES = "backends/compiler backends/simd backends/kernels state/window step/features step/observe step/choose"
_VERSION = zlib.crc32(b"".join((Path(__file__).parents[1] / f"{name}.py").read_bytes() for name in _SOURCES.split()))


def kernel(function: Function) -> Function:
    """Compiled for the types of its first call. Later calls must pass the same: checking would cost a tenth more."""
    # Numba notices a change to the kernel's own file, but not to the files of the functions that it calls.
    function.__qualname__ += f"_{_VERSION:x}"
    dispatcher = numba.njit(no_cfunc_wrapper=True, **_OPTIONS)(function)
    with suppress(RuntimeError):  # where no folder can be written, each process compiles for itself
        dispatcher.enable_caching()
    compiled: Any = None

    def call(*arguments: Any) -> Any:
        nonlocal compiled
        compiled = compiled or dispatcher.compile(tuple(map(numba.typeof, arguments)))
        return compiled(*arguments)

    return cast(Function, call)


def jitable(function: Function) -> Function:
    """For kernels to call."""
    return register_jitable(**_OPTIONS)(function)
