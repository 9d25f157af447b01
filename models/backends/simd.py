"""A matrix product and an exponential for kernels, which keep to the processor's vector registers.

BLAS spends longer on preparing matrices as small as the network's than on multiplying them.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import binding, ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from ..state.pool import Array
from .compiler import jitable

LANES = 16
_WIDE, _TALL = 64, 6
_WIDE_AND_TALL = bool(binding.get_host_cpu_features().get("avx512f"))
"""Whether the registers can hold such a tile."""
_LOG2_E, _LOG_2, _LIMIT = np.float32(1 / np.log(2)), np.float32(np.log(2)), np.float32(80)
_TAYLOR = tuple(np.float32(1 / factorial) for factorial in (720, 120, 24, 6, 2, 1, 1))


def _tile(height: int, width: int) -> Callable[..., None]:
    """An instruction that computes so many rows and columns of `multiply_into`, from a given row and column on."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        vector = ir.VectorType(ir.FloatType(), width)
        arrays = [context.make_array(kind)(context, builder, at) for kind, at in zip(signature.args[:4], arguments)]  # noqa: B905
        inputs, weight, bias, outputs = arrays
        rows, column = [builder.add(arguments[4], arguments[4].type(at)) for at in range(height)], arguments[5]

        def address(array: Any, row: Any, column: Any, kind: Any) -> Any:
            start = cgutils.pointer_add(builder, array.data, builder.mul(row, builder.extract_value(array.strides, 0)))
            return builder.bitcast(builder.gep(start, [column]), kind.as_pointer())

        first = builder.load(address(bias, column.type(0), column, vector), align=4)
        sums = [cgutils.alloca_once_value(builder, first) for _ in rows]
        with cgutils.for_range(builder, builder.extract_value(weight.shape, 0)) as loop:
            weights = builder.load(address(weight, loop.index, column, vector), align=4)
            for row, total in zip(rows, sums, strict=True):
                one = builder.load(address(inputs, row, loop.index, ir.VectorType(ir.FloatType(), 1)), align=4)
                spread = builder.shuffle_vector(one, one, ir.VectorType(ir.IntType(32), width)(None))
                term = builder.fmul(spread, weights, flags=["contract"])
                builder.store(builder.fadd(builder.load(total), term, flags=["contract"]), total)
        for row, total in zip(rows, sums, strict=True):
            builder.store(builder.load(total), address(outputs, row, column, vector), align=4)

    def typed(_: Any, inputs: Any, weight: Any, bias: Any, outputs: Any, row: Any, column: Any) -> Any:
        return types.void(inputs, weight, bias, outputs, types.intp, types.intp), emit

    return intrinsic(typed)


_block, _wide_row, _tall_block, _row = (_tile(h, w) for w in (_WIDE, LANES) for h in (_TALL, 1))


@jitable
def multiply_into(inputs: Array, weight: Array, bias: Array, outputs: Array) -> None:
    """`outputs = inputs @ weight + bias`, for float32 arrays whose rows are contiguous. `bias` is a vector."""
    height, width = outputs.shape
    tall, wide, whole = height - height % _TALL, width - width % _WIDE, width - width % LANES
    for column in range(0, wide, _WIDE):
        for row in range(0, tall if _WIDE_AND_TALL else 0, _TALL):
            _block(inputs, weight, bias, outputs, row, column)
        for row in range(tall, height):
            _wide_row(inputs, weight, bias, outputs, row, column)
    for column in range(wide if _WIDE_AND_TALL else 0, whole, LANES):
        for row in range(0, tall, _TALL):
            _tall_block(inputs, weight, bias, outputs, row, column)
        for row in range(tall, height if column >= wide else 0):
            _row(inputs, weight, bias, outputs, row, column)
    for column in range(whole, width):
        weights = np.ascontiguousarray(weight[:, column])
        for row in range(height):
            total = bias[column]
            for at in range(len(weights)):
                total += inputs[row, at] * weights[at]
            outputs[row, column] = total


@jitable
def exp(power: np.float32) -> np.float32:
    """To within 1e-5 of itself. A loop over it is vectorised, and one over `np.exp` is not."""
    power = -_LIMIT if power < -_LIMIT else _LIMIT if power > _LIMIT else power
    twos = np.floor(power * _LOG2_E + np.float32(0.5))
    rest, series = power - twos * _LOG_2, np.float32(0)
    for coefficient in _TAYLOR:
        series = series * rest + coefficient
    return series * np.int32((np.int32(twos) + 127) << 23).view(np.float32)
