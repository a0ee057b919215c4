"""Fixed-width vectors for kernels that the auto-vectoriser cannot reach.

They are plain LLVM vectors, which LLVM splits to fit the registers of whatever CPU it finds.
Arithmetic works lane by lane, and a scalar on the right stands for a vector of copies of it.
Widths must be compile-time constants. Nothing checks bounds.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import extending, types
from numba.extending import lower_builtin, models, register_model, type_callable
from numpy.typing import DTypeLike

_CACHE_LINE = 64

# Numba's annotations count the typing context among an intrinsic's arguments.
intrinsic: Any = extending.intrinsic


def aligned_zeros(size: int, dtype: DTypeLike) -> np.ndarray:
    """Zeros that start on a cache line, so that no vector straddles two."""
    length = size * np.dtype(dtype).itemsize
    raw = np.zeros(length + _CACHE_LINE, dtype=np.uint8)
    start = -raw.ctypes.data % _CACHE_LINE
    return raw[start : start + length].view(dtype)


class Vector(types.Type):
    """The Numba type of `width` lanes of `dtype`."""

    def __init__(self, dtype: Any, width: int) -> None:
        self.dtype, self.width = dtype, width
        super().__init__(f"Vector({dtype}, {width})")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        lane = manager.lookup(vector.dtype).get_value_type()
        super().__init__(manager, vector, ir.VectorType(lane, vector.width))


def _spread(context: Any, builder: Any, value: Any, source: Any, vector: Vector) -> Any:
    if isinstance(source, Vector):
        return value
    empty = context.get_value_type(vector)(ir.Undefined)
    lane = context.cast(builder, value, source, vector.dtype)
    first = builder.insert_element(empty, lane, ir.IntType(32)(0))
    return builder.shuffle_vector(first, empty, ir.VectorType(ir.IntType(32), vector.width)(None))


def _define(operation: Callable[..., Any], on_integers: str | None, on_floats: str | None) -> None:
    @type_callable(operation)
    def infer(context: Any) -> Any:
        def result(left: Any, right: Any) -> Vector | None:
            fits = isinstance(left, Vector) and (right == left or isinstance(right, types.Number))
            return left if fits else None

        return result

    @lower_builtin(operation, Vector, Vector)
    @lower_builtin(operation, Vector, types.Number)
    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        vector, other = signature.args
        right = _spread(context, builder, values[1], other, vector)
        if isinstance(vector.dtype, types.Float):
            return getattr(builder, str(on_floats))(values[0], right, flags=["contract"])
        return getattr(builder, str(on_integers))(values[0], right)


_define(operator.add, "add", "fadd")
_define(operator.sub, "sub", "fsub")
_define(operator.mul, "mul", "fmul")
_define(operator.truediv, None, "fdiv")
_define(operator.and_, "and_", None)
_define(operator.or_, "or_", None)
_define(operator.xor, "xor", None)
_define(operator.lshift, "shl", None)
_define(operator.rshift, "lshr", None)  # fills with zeros, whatever the sign


def _address(context: Any, builder: Any, signature: Any, values: Any, vector: Vector) -> Any:
    data = context.make_array(signature.args[0])(context, builder, values[0]).data
    index = context.cast(builder, values[1], signature.args[1], types.intp)
    return builder.bitcast(builder.gep(data, [index]), context.get_value_type(vector).as_pointer())


@intrinsic(prefer_literal=True)
def load(_: Any, array: Any, start: Any, width: Any) -> Any:
    """`array.flat[start : start + width]` of a contiguous array."""
    vector = Vector(array.dtype, width.literal_value)

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, signature, values, vector), align=1)

    return vector(array, start, width), build


@intrinsic
def store(_: Any, array: Any, start: Any, vector: Any) -> Any:
    """Write a vector into an array, from `start` on."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.store(values[2], _address(context, builder, signature, values, vector), align=1)

    return (types.void(array, start, vector), build) if array.dtype == vector.dtype else None


@intrinsic(prefer_literal=True)
def full(_: Any, width: Any, value: Any) -> Any:
    """A vector of `width` copies of a value."""
    vector = Vector(types.unliteral(value), width.literal_value)

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return _spread(context, builder, values[1], value, vector)

    return vector(width, value), build


@intrinsic
def view(_: Any, vector: Any, dtype: Any) -> Any:
    """The same bits as lanes of another type."""
    result = Vector(dtype.dtype, vector.width * vector.dtype.bitwidth // dtype.dtype.bitwidth)

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.bitcast(values[0], context.get_value_type(result))

    return result(vector, dtype), build


@intrinsic
def to_float(_: Any, vector: Any) -> Any:
    """Signed integers, or the truth values of a comparison, as float32."""
    result = Vector(types.float32, vector.width)

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        convert = builder.uitofp if vector.dtype == types.boolean else builder.sitofp
        return convert(values[0], context.get_value_type(result))

    return result(vector), build


@intrinsic
def exceeds(_: Any, left: Any, right: Any) -> Any:
    """`left > right` in each lane, for floats or signed integers."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        is_float = isinstance(left.dtype, types.Float)
        compare = builder.fcmp_ordered if is_float else builder.icmp_signed
        return compare(">", values[0], _spread(context, builder, values[1], right, left))

    return Vector(types.boolean, left.width)(left, right), build


@intrinsic
def pack_bits(_: Any, truths: Any) -> Any:
    """An int64 whose bit k is lane k of a comparison."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.zext(builder.bitcast(values[0], ir.IntType(truths.width)), ir.IntType(64))

    return types.int64(truths), build


@intrinsic(prefer_literal=True)
def unpack_bits(_: Any, bits: Any, width: Any) -> Any:
    """A uint8 vector whose lane k is bit k of an integer."""
    result = Vector(types.uint8, width.literal_value)

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        low = builder.trunc(values[0], ir.IntType(result.width))
        truths = builder.bitcast(low, ir.VectorType(ir.IntType(1), result.width))
        return builder.zext(truths, context.get_value_type(result))

    return result(bits, width), build


@intrinsic
def add_where(_: Any, vector: Any, bits: Any, term: Any) -> Any:
    """Floats with `term` added in each lane k for which bit k of an integer is set."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        low = builder.trunc(values[1], ir.IntType(vector.width))
        truths = builder.bitcast(low, ir.VectorType(ir.IntType(1), vector.width))
        sums = builder.fadd(values[0], _spread(context, builder, values[2], term, vector))
        return builder.select(truths, sums, values[0])

    return vector(vector, bits, term), build


@intrinsic
def to_double(_: Any, vector: Any) -> Any:
    """Lanes of float32 as float64."""
    result = Vector(types.float64, vector.width)

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.fpext(values[0], context.get_value_type(result))

    return result(vector), build
