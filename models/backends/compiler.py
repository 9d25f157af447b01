"""Compiles the engine's inner loops with Numba, and keeps their machine code on disk."""

import zlib
from collections.abc import Callable
from contextlib import suppress
from functools import wraps
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core import cgutils
from numba.extending import intrinsic, overload, register_jitable

Value = TypeVar("Value")
Function = TypeVar("Function", bound=Callable[..., Any])

# Sums may be reordered, so that they vectorise. NaN and infinity keep their meaning.
_OPTIONS: Any = {"fastmath": {"reassoc", "contract", "arcp", "nsz"}, "error_model": "numpy"}
_SOURCES = "backends/compiler backends/simd network/ops network/wiring state/pool step/features step/kernels"
_VERSION = zlib.crc32(b"".join((Path(__file__).parents[1] / f"{name}.py").read_bytes() for name in _SOURCES.split()))


def kernel(function: Function) -> Function:
    """Compiled, and called from Python."""
    # Numba notices a change to the kernel's own file, but not to the files of the functions that it calls.
    function.__qualname__ += f"_{_VERSION:x}"
    compiled = numba.njit(**_OPTIONS)(function)
    with suppress(RuntimeError):  # where no folder can be written, each process compiles for itself
        compiled.enable_caching()
    return cast(Function, compiled)


def jitable(function: Function) -> Function:
    """Plain Python, which a kernel may also call."""
    return register_jitable(**_OPTIONS)(function)


def compiled_as(loops: Callable[..., Any]) -> Callable[[Function], Function]:
    """Where a kernel calls the function, it gets `loops` instead."""

    def register(function: Function) -> Function:
        overload(function, jit_options=_OPTIONS)(wraps(loops)(lambda *_: loops))
        return function

    return register


def _borrowed(_: Any, kind: Any) -> Any:
    def without_owner(context: Any, builder: Any, kind: Any, value: Any) -> Any:
        if isinstance(kind, numba.types.BaseTuple):
            parts = zip(cast(Any, kind).types, cgutils.unpack_tuple(builder, value), strict=True)
            return context.make_tuple(builder, kind, [without_owner(context, builder, *part) for part in parts])
        if isinstance(kind, numba.types.Array):
            array = context.make_array(kind)(context, builder, value)
            array.meminfo = array.meminfo.type(None)
            return array._getvalue()
        return value

    return kind(kind), lambda context, builder, _, arguments: without_owner(context, builder, kind, arguments[0])


borrowed: Callable[[Value], Value] = cast(Any, intrinsic(_borrowed))
"""A kernel's own arguments, as arrays whose references are not counted: that took a fifth of a step's kernels.

The kernel's caller keeps them alive, so no view of them may be returned.
"""
