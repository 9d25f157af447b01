"""What kernels need and Numba lacks: a product of small matrices, plain moves of memory, and an exp that vectorises.

BLAS spends longer on preparing matrices as small as the network's than on multiplying them.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import binding, ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from ..state.window import Array
from .compiler import jitable

LANES = 16
_TALL, _WIDE = 6, 4
"""The rows and panels of a tile. Only AVX-512 has the registers for a tile that is both tall and wide."""
_LOG2_E, _LOG_2, _LIMIT = np.float32(1 / np.log(2)), np.float32(np.log(2)), np.float32(80)
_TAYLOR = tuple(np.float32(1 / factorial) for factorial in (720, 120, 24, 6, 2, 1, 1))
_INDEX, _VECTOR = cgutils.intp_t, ir.VectorType(ir.FloatType(), LANES)


def pack(weight: Array, bias: Array | None = None) -> Array:
    """A layer's [output, input] weights as `multiply` streams them: [panel, input + 1, lane], with the bias last."""
    outputs, inputs = weight.shape
    panels = -(-outputs // LANES)
    rows = np.zeros((panels * LANES, inputs + 1), np.float32)
    rows[:outputs, :inputs], rows[:outputs, inputs] = weight, 0 if bias is None else bias
    return aligned(rows.reshape(panels, LANES, inputs + 1).transpose(0, 2, 1))


def aligned(array: Array) -> Array:
    """A copy that starts at a cache line, so that no wide load straddles two."""
    spare = np.empty(array.size + LANES, np.float32)
    result = spare[-spare.ctypes.data % 64 // 4 :][: array.size].reshape(array.shape)
    result[:] = array
    return result


def _define_multiply(function: ir.Function) -> None:
    """Covers the outputs with tiles, each of which is summed in vector registers."""
    code = ir.IRBuilder(function.append_basic_block())
    inputs, input_row, input_column, weights, weight_panel, weight_row, outputs, output_row = function.args[:8]
    rows, panels, depth, biased, adding = function.args[8:]

    def address(base: Any, *steps: Any, kind: Any = _VECTOR) -> Any:
        for count, stride in zip(steps[::2], steps[1::2], strict=True):
            base = code.gep(base, [code.mul(count, stride)])
        return code.bitcast(base, kind.as_pointer())

    def tile(own_rows: list[Any], own_panels: list[Any]) -> None:
        places = [(row, panel) for row in own_rows for panel in own_panels]
        targets = [address(outputs, row, output_row, panel, _INDEX(4 * LANES)) for row, panel in places]
        sums = [cgutils.alloca_once_value(code, _VECTOR(None)) for _ in places]
        with cgutils.for_range(code, depth) as loop:
            for (row, panel), total in zip(places, sums, strict=True):
                source = address(
                    inputs, row, input_row, loop.index, input_column, kind=ir.VectorType(ir.FloatType(), 1)
                )
                one = code.load(source, align=4)
                spread = code.shuffle_vector(one, one, ir.VectorType(ir.IntType(32), LANES)(None))
                lanes = code.load(address(weights, panel, weight_panel, loop.index, weight_row), align=4)
                term = code.fmul(spread, lanes, flags=["contract"])
                code.store(code.fadd(code.load(total), term, flags=["contract"]), total)
        biases = [address(weights, panel, weight_panel, depth, weight_row) for _, panel in places]
        for wanted, terms in ((biased, biases), (adding, targets)):
            with code.if_then(wanted):
                for term, total in zip(terms, sums, strict=True):
                    code.store(code.fadd(code.load(total), code.load(term, align=4)), total)
        for total, target in zip(sums, targets, strict=True):
            code.store(code.load(total), target, align=4)

    def cover(height: int, top: Any, bottom: Any, width: int, left: Any, right: Any) -> None:
        with (
            cgutils.for_range_slice(code, left, right, _INDEX(width)) as (panel, _),
            cgutils.for_range_slice(code, top, bottom, _INDEX(height)) as (row, _),
        ):
            tile(*([code.add(first, _INDEX(at)) for at in range(n)] for first, n in ((row, height), (panel, width))))

    tall, wide = (code.sub(size, code.urem(size, _INDEX(step))) for size, step in ((rows, _TALL), (panels, _WIDE)))
    zero = covered = _INDEX(0)
    if binding.get_host_cpu_features().get("avx512f"):
        cover(_TALL, zero, tall, _WIDE, zero, covered := wide)
    cover(_TALL, zero, tall, 1, covered, panels)
    cover(1, tall, rows, _WIDE, zero, wide)
    cover(1, tall, rows, 1, wide, panels)
    code.ret_void()


def _multiply(_: Any, inputs: Any, weights: Any, outputs: Any, rows: Any, adding: Any) -> Any:
    def emit(context: Any, code: Any, signature: Any, arguments: Any) -> None:
        arrays = [context.make_array(signature.args[at])(context, code, arguments[at]) for at in range(3)]
        starts = [code.bitcast(array.data, cgutils.voidptr_t) for array in arrays]
        strides = [[_INDEX(0), *cgutils.unpack_tuple(code, array.strides)] for array in arrays]
        *panels, depth, columns = cgutils.unpack_tuple(code, arrays[1].shape)
        if panels:
            layout, depth = strides[1][1:3], code.sub(depth, _INDEX(1))
        else:
            layout = [_INDEX(4 * LANES), strides[1][1]]
            panels = [code.udiv(code.add(columns, _INDEX(LANES - 1)), _INDEX(LANES))]
        values = [starts[0], *strides[0][-2:], starts[1], *layout, starts[2], strides[2][-2], arguments[3], *panels]
        values += [depth, cgutils.bool_t(weights.ndim == 3), arguments[4]]
        kind = ir.FunctionType(ir.VoidType(), [value.type for value in values])
        function = cgutils.get_or_insert_function(code.module, kind, "unbraid_multiply")
        if function.is_declaration:
            function.linkage = "internal"
            function.attributes.add("noinline")
            _define_multiply(function)
        code.call(function, values)

    return types.void(inputs, weights, outputs, types.intp, types.boolean), emit


def _copy(_: Any, target: Any, start: Any, source: Any, count: Any) -> Any:
    def emit(context: Any, code: Any, signature: Any, arguments: Any) -> None:
        to, of = (context.make_array(signature.args[at])(context, code, arguments[at]) for at in (0, 2))
        cgutils.raw_memmove(code, code.gep(to.data, [arguments[1]]), of.data, arguments[3], to.itemsize)

    return types.void(target, types.intp, source, types.intp), emit


def _clear(_: Any, target: Any) -> Any:
    def emit(context: Any, code: Any, signature: Any, arguments: Any) -> None:
        array = context.make_array(target)(context, code, arguments[0])
        cgutils.memset(code, array.data, code.mul(array.nitems, array.itemsize), 0)

    return types.void(target), emit


def _records(_: Any, packed: Any, dtype: Any) -> Any:
    kind = types.Array(dtype.dtype, 1, "C")

    def emit(context: Any, code: Any, signature: Any, arguments: Any) -> Any:
        source, array = context.make_array(packed)(context, code, arguments[0]), context.make_array(kind)(context, code)
        size = _INDEX(dtype.dtype.size)
        data, count = code.bitcast(source.data, array.data.type), code.udiv(source.nitems, size)
        context.populate_array(array, data=data, shape=[count], strides=[size], itemsize=size, meminfo=None)
        return array._getvalue()

    return kind(packed, dtype), emit


def _instruction(definition: Callable[..., Any]) -> Callable[..., Any]:
    return intrinsic(definition)


multiply = _instruction(_multiply)
"""`multiply(inputs, weights, outputs, rows, adding)` sets, or adds to, `outputs[:rows]` with `inputs[:rows] @ weights`.

`weights` is a layer from `pack`, or a plain [input, output] matrix. Inputs and outputs may be wider than it, or one
row alone. It reads the weights and writes the outputs in whole panels, so their rows need room up to the next `LANES`.
"""
copy = _instruction(_copy)
"""`copy(target, start, source, count)` is `target[start : start + count] = source[:count]`, in contiguous memory."""
clear = _instruction(_clear)
"""Fills a contiguous array with zeros."""
records = _instruction(_records)
"""`np.frombuffer`, which in Python would cost more than the kernel that reads the records."""


@jitable
def exp(power: np.float32) -> np.float32:
    """To within 1e-5 of itself. A loop over it is vectorised, and one over `np.exp` is not."""
    power = -_LIMIT if power < -_LIMIT else _LIMIT if power > _LIMIT else power
    twos = np.floor(power * _LOG2_E + np.float32(0.5))
    rest, series = power - twos * _LOG_2, np.float32(0)
    for coefficient in _TAYLOR:
        series = series * rest + coefficient
    return series * np.int32((np.int32(twos) + 127) << 23).view(np.float32)
