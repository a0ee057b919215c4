"""The Walsh-Hadamard transform in place, three levels to a pass over memory."""

from typing import Any

import numpy as np
from llvmlite import ir

from bornbench.kernels.jit import kernel
from bornbench.kernels.vectors import Vector, intrinsic, store

_REGISTER_BYTES = 32
_LEAF_REGISTERS = 512  # 16 KiB, which stays in the first-level cache


def _exchange(builder: Any, value: Any, distance: int) -> Any:
    lanes = range(value.type.count)
    order = ir.VectorType(ir.IntType(32), len(lanes))([lane ^ distance for lane in lanes])
    return builder.shuffle_vector(value, value, order)


@intrinsic(prefer_literal=True)
def exchange(_: Any, vector: Any, distance: Any) -> Any:
    """Lane k becomes lane k XOR `distance`, which is a constant."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return _exchange(builder, values[0], distance.literal_value)

    return vector(vector, distance), build


@intrinsic
def _load(_: Any, array: Any, start: Any) -> Any:
    """As many values as fill a register."""
    vector = Vector(array.dtype, 8 * _REGISTER_BYTES // array.dtype.bitwidth)

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        first = builder.gep(context.make_array(array)(context, builder, values[0]).data, values[1:])
        pointer = builder.bitcast(first, context.get_value_type(vector).as_pointer())
        return builder.load(pointer, align=1)

    return vector(array, start), build


@intrinsic
def _across_lanes(_: Any, vector: Any) -> Any:
    """The transform of one register."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        (value,) = values
        for level in range(vector.width.bit_length() - 1):
            signs = value.type([1.0 - 2 * (lane >> level & 1) for lane in range(vector.width)])
            signed = builder.fmul(value, signs, flags=["contract"])
            value = builder.fadd(signed, _exchange(builder, value, 1 << level), flags=["contract"])
        return value

    return vector(vector), build


@kernel(forceinline=True)
def _eight(values: np.ndarray, at: int, step: int, across_lanes: bool) -> None:
    a, b = _load(values, at), _load(values, at + step)
    c, d = _load(values, at + 2 * step), _load(values, at + 3 * step)
    e, f = _load(values, at + 4 * step), _load(values, at + 5 * step)
    g, h = _load(values, at + 6 * step), _load(values, at + 7 * step)
    if across_lanes:
        a, b, c, d = _across_lanes(a), _across_lanes(b), _across_lanes(c), _across_lanes(d)
        e, f, g, h = _across_lanes(e), _across_lanes(f), _across_lanes(g), _across_lanes(h)
    a, b, c, d, e, f, g, h = a + b, a - b, c + d, c - d, e + f, e - f, g + h, g - h
    a, b, c, d, e, f, g, h = a + c, b + d, a - c, b - d, e + g, f + h, e - g, f - h
    store(values, at, a + e)
    store(values, at + step, b + f)
    store(values, at + 2 * step, c + g)
    store(values, at + 3 * step, d + h)
    store(values, at + 4 * step, a - e)
    store(values, at + 5 * step, b - f)
    store(values, at + 6 * step, c - g)
    store(values, at + 7 * step, d - h)


@kernel()
def transform(values: np.ndarray) -> None:
    """Of a contiguous float32 or float64 vector whose length is a power of two."""
    size, lanes = len(values), _REGISTER_BYTES // values.itemsize
    if size < 8 * lanes:
        step = 1
        while step < size:
            for at in range(size):
                if not at & step:
                    low, high = values[at], values[at + step]
                    values[at], values[at + step] = low + high, low - high
            step *= 2
        return
    leaf = min(size, _LEAF_REGISTERS * lanes)
    for end in range(leaf, size + 1, leaf):
        for at in range(end - leaf, end, 8 * lanes):
            _eight(values, at, lanes, np.bool_(True))
        # Depth first: a longer span is joined as soon as its parts are done, while they are cached.
        step = 8 * lanes
        while step < size and end & (min(8 * step, size) - 1) == 0:
            span = min(8 * step, size)
            if span == 8 * step:
                for start in range(end - max(span, leaf), end, span):
                    for at in range(start, start + step, lanes):
                        _eight(values, at, step, np.bool_(False))
            elif span == 4 * step:
                for at in range(0, step, lanes):
                    a, b = _load(values, at), _load(values, at + step)
                    c, d = _load(values, at + 2 * step), _load(values, at + 3 * step)
                    a, b, c, d = a + b, a - b, c + d, c - d
                    store(values, at, a + c)
                    store(values, at + step, b + d)
                    store(values, at + 2 * step, a - c)
                    store(values, at + 3 * step, b - d)
            else:
                for at in range(0, step, lanes):
                    a, b = _load(values, at), _load(values, at + step)
                    store(values, at, a + b)
                    store(values, at + step, a - b)
            step = span
