"""Vector registers for compiled loops. Numba vectorises only long loops, and a field's sums are a few columns wide.

Lanes are 16 floats, which LLVM fits to whatever registers the processor has. They take +, -, *, min and max,
with other lanes or a number on the right, and abs and round. Loads and stores touch nothing outside the columns that
they name. Numba's cache does not see a change to this file: delete the `*.nbi` files after one.
"""

import operator
from collections.abc import Callable
from functools import partial
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from driftd.stats.jit import FAST_MATH

LANES = 16

_INDEX = ir.IntType(32)


class Lanes(types.Type):  # type: ignore[misc]
    def __init__(self, dtype: Any) -> None:
        super().__init__(f"Lanes({dtype})")
        self.dtype = dtype
        self.vector = ir.VectorType({types.float32: ir.FloatType(), types.float64: ir.DoubleType()}[dtype], LANES)
        self.suffix = _suffix(self.vector)


register_model(Lanes)(lambda manager, lanes: models.PrimitiveModel(manager, lanes, lanes.vector))
_primitive: Callable[[Callable[..., Any]], Callable[..., Any]] = intrinsic


@_primitive
def load(_: Any, array: Any, row: Any, start: Any, stop: Any) -> Any:
    """As much of array[row, start:stop] as fits, and zeros after it."""
    lanes = Lanes(array.dtype)

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        arguments = _place(context, builder, array, *values)
        return _call(builder, f"masked.load.{lanes.suffix}.p0", lanes.vector, *arguments, lanes.vector(None))

    return lanes(array, types.intp, types.intp, types.intp), build


@_primitive
def store(_: Any, array: Any, row: Any, start: Any, stop: Any, lanes: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, values: Any) -> None:
        place = _place(context, builder, array, *values[:-1])
        _call(builder, f"masked.store.{lanes.suffix}.p0", ir.VoidType(), values[-1], *place)

    return types.void(array, types.intp, types.intp, types.intp, Lanes(array.dtype)), build


@_primitive
def prefetch(_: Any, array: Any, row: Any, column: Any) -> Any:
    """Start to fetch array[row, column] into cache. It does no harm outside the array."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> None:
        address = _address(context, builder, array, values[0], values[1:])
        _call(builder, "prefetch.p0", ir.VoidType(), address, _INDEX(0), _INDEX(3), _INDEX(1))

    return types.void(array, types.intp, types.intp), build


@_primitive
def filled(_: Any, number: Any) -> Any:
    """The float in every lane."""
    lanes = Lanes(number)
    return lanes(number), lambda context, builder, signature, values: _spread(builder, values[0])


@_primitive
def total(_: Any, lanes: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        number = lanes.vector.element
        return _call(builder, f"vector.reduce.fadd.{lanes.suffix}", number, number(0), *values, free=FAST_MATH)

    return lanes.dtype(lanes), build


@_primitive
def above(_: Any, lanes: Any, bars: Any, count: Any) -> Any:
    """How many of the first `count` lanes are greater than their bars."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        flags = builder.and_(builder.fcmp_ordered(">", *values[:2]), _first(builder, values[2]))
        return builder.ctpop(builder.zext(builder.bitcast(flags, ir.IntType(LANES)), cgutils.intp_t))

    return types.intp(lanes, lanes, types.intp), build


def _place(context: Any, builder: Any, kind: Any, array: Any, row: Any, start: Any, stop: Any) -> tuple[Any, ...]:
    """The address, alignment and mask of some columns."""
    if kind.layout != "C":
        raise TypeError("lanes need a contiguous array")
    return _address(context, builder, kind, array, [row, start]), _INDEX(1), _first(builder, builder.sub(stop, start))


def _first(builder: Any, count: Any) -> Any:
    numbers = ir.VectorType(_INDEX, LANES)(list(range(LANES)))
    return builder.icmp_signed("<", numbers, _spread(builder, builder.trunc(count, _INDEX)))


def _address(context: Any, builder: Any, kind: Any, array: Any, index: Any) -> Any:
    return cgutils.get_item_pointer(context, builder, kind, context.make_array(kind)(context, builder, array), index)


def _spread(builder: Any, number: Any) -> Any:
    first = builder.insert_element(ir.VectorType(number.type, LANES)(None), number, _INDEX(0))
    return builder.shuffle_vector(first, first, ir.VectorType(_INDEX, LANES)(None))


def _suffix(vector: Any) -> str:
    """The names of LLVM's own functions end in the types that they are for."""
    return f"v{vector.count}{vector.element.intrinsic_name}"


def _call(builder: Any, name: str, result: Any, *arguments: Any, free: tuple[str, ...] = ()) -> Any:
    kind = ir.FunctionType(result, [each.type for each in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}"), arguments, fastmath=free)


def _define(function: Any, operation: Callable[..., Any], operands: int) -> None:
    """`operation` takes a builder and that many vectors."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        lanes = signature.return_type
        vectors = (
            value if kind == lanes else _spread(builder, context.cast(builder, value, kind, lanes.dtype))
            for kind, value in zip(signature.args, values, strict=True)
        )
        return operation(builder, *vectors)

    def result(lanes: Any, other: Any = None) -> Any:
        return lanes if isinstance(lanes, Lanes) else None

    type_callable(function)(lambda context: result)
    lower_builtin(function, Lanes, *[types.Any] * (operands - 1))(build)


for _function, _operation in {
    operator.add: ir.IRBuilder.fadd,
    operator.iadd: ir.IRBuilder.fadd,
    operator.sub: ir.IRBuilder.fsub,
    operator.isub: ir.IRBuilder.fsub,
    operator.mul: ir.IRBuilder.fmul,
}.items():
    _define(_function, partial(_operation, flags=FAST_MATH), 2)
_define(min, lambda builder, a, b: builder.select(builder.fcmp_ordered("<", a, b), a, b), 2)
_define(max, lambda builder, a, b: builder.select(builder.fcmp_ordered(">", a, b), a, b), 2)
_define(abs, lambda builder, a: _call(builder, f"fabs.{_suffix(a.type)}", a.type, a), 1)
_define(round, lambda builder, a: _call(builder, f"rint.{_suffix(a.type)}", a.type, a), 1)
