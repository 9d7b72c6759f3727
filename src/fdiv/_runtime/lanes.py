"""Short vectors for kernels. LLVM maps them to whatever registers the processor has.

numba vectorises only simple loops, and at a cost for each one entered. With these, a walk through a tree can
carry many queries at once. In arithmetic and comparisons, a scalar on the right stands for a vector of its copies.
"""

import operator
from collections.abc import Callable
from functools import partial
from typing import Any

from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model

# So many float32 values fill the widest registers, AVX-512's.
LANES = 16
_MANTISSA_BITS = 23
intrinsic: Callable[[Callable[..., Any]], Any] = extending.intrinsic


class Lanes(types.Type):  # type: ignore[misc]
    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        super().__init__(f"Lanes({dtype})")


@register_model(Lanes)
class _Model(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, kind: Lanes) -> None:
        super().__init__(manager, kind, ir.VectorType(manager.lookup(kind.dtype).get_value_type(), LANES))


def _as_lanes(context: Any, builder: Any, value: Any, given: Any, wanted: Lanes) -> Any:
    if isinstance(given, Lanes):
        return value
    empty = ir.Constant(context.get_value_type(wanted), ir.Undefined)
    first = builder.insert_element(empty, context.cast(builder, value, given, wanted.dtype), cgutils.int32_t(0))
    return builder.shuffle_vector(first, empty, ir.Constant(ir.VectorType(cgutils.int32_t, LANES), None))


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    array = signature.args[0]
    start = builder.gep(context.make_array(array)(context, builder, arguments[0]).data, [arguments[1]])
    return builder.bitcast(start, context.get_value_type(Lanes(array.dtype)).as_pointer())


@intrinsic
def load(_typing: Any, array: Any, position: Any) -> Any:
    """The values from a position in a contiguous array, counted as if it were flat. Nothing checks the bounds."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, signature, arguments), align=1)

    return Lanes(array.dtype)(array, types.int64), generate


@intrinsic
def store(_typing: Any, array: Any, position: Any, values: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        vector = _as_lanes(context, builder, arguments[2], values, Lanes(array.dtype))
        builder.store(vector, _address(context, builder, signature, arguments), align=1)

    return types.void(array, types.int64, values), generate


@intrinsic
def prefetch(_typing: Any, array: Any, position: Any) -> Any:
    """Start bringing a position into the cache. One out of bounds is harmless."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        address = builder.bitcast(_address(context, builder, signature, arguments), cgutils.voidptr_t)
        kind = ir.FunctionType(ir.VoidType(), [address.type, *[cgutils.int32_t] * 3])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [address, *map(cgutils.int32_t, (0, 3, 1))])  # to read, to keep, as data

    return types.void(array, types.int64), generate


@intrinsic
def filled(_typing: Any, value: Any) -> Any:
    """A vector of copies of a scalar."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _as_lanes(context, builder, arguments[0], value, signature.return_type)

    return Lanes(types.unliteral(value))(value), generate


@intrinsic
def where(_typing: Any, flags: Any, first: Any, second: Any) -> Any:
    def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        return builder.select(arguments[0], arguments[1], _as_lanes(context, builder, arguments[2], second, first))

    return first(flags, first, second), generate


@intrinsic
def as_exponent(_typing: Any, values: Any) -> Any:
    """The float32 powers of two whose exponent fields are the lowest bits of these float32 values."""

    def generate(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        words = ir.VectorType(cgutils.int32_t, LANES)
        bits = builder.bitcast(arguments[0], words)
        return builder.bitcast(builder.shl(bits, words([_MANTISSA_BITS] * LANES)), arguments[0].type)

    return values(values), generate


@intrinsic
def bits_of(_typing: Any, flags: Any) -> Any:
    """A bit for each lane. With `count_of`, `first_of` and `bits &= bits - 1`, a loop visits only the true lanes."""

    def generate(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        return builder.zext(builder.bitcast(arguments[0], ir.IntType(LANES)), ir.IntType(64))

    return types.int64(flags), generate


@intrinsic
def count_of(_typing: Any, bits: Any) -> Any:
    """How many bits are set."""
    return types.int64(types.int64), lambda _context, builder, _signature, arguments: builder.ctpop(arguments[0])


@intrinsic
def first_of(_typing: Any, bits: Any) -> Any:
    """The position of the lowest bit that is set. There must be one."""

    def generate(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        return builder.cttz(arguments[0], cgutils.true_bit)

    return types.int64(types.int64), generate


@intrinsic
def lane_numbers(_typing: Any) -> Any:
    """0, 1, 2, … as uint32."""
    numbers = ir.Constant(ir.VectorType(cgutils.int32_t, LANES), list(range(LANES)))
    return Lanes(types.uint32)(), lambda *_: numbers


@intrinsic
def as_float32(_typing: Any, values: Any) -> Any:
    def generate(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        return builder.fptrunc(arguments[0], ir.VectorType(ir.FloatType(), LANES))

    return Lanes(types.float32)(values), generate


@intrinsic
def reinterpreted(_typing: Any, values: Any) -> Any:
    """The bits of float32 values as uint32, or the reverse."""
    result = Lanes(types.uint32 if values.dtype == types.float32 else types.float32)

    def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        return builder.bitcast(arguments[0], context.get_value_type(result))

    return result(values), generate


@intrinsic
def square_root(_typing: Any, values: Any) -> Any:
    def generate(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        return _call(builder, "sqrt", arguments[0].type, *arguments)

    return values(values), generate


def _binary(on_floats: Callable[..., Any], on_unsigned: Callable[..., Any]) -> Callable[..., Any]:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        left, right = signature.args
        emit = on_floats if isinstance(left.dtype, types.Float) else on_unsigned
        return emit(builder, arguments[0], _as_lanes(context, builder, arguments[1], right, left))

    return generate


def _comparison(sign: str) -> Callable[..., Any]:
    return _binary(
        lambda builder, *pair: builder.fcmp_ordered(sign, *pair),
        lambda builder, *pair: builder.icmp_unsigned(sign, *pair),
    )


def _call(builder: Any, operation: str, result: Any, *arguments: Any) -> Any:
    """One of LLVM's own functions, whose last argument is a vector."""
    element = arguments[-1].type.element
    kind = ir.FunctionType(result, [each.type for each in arguments])
    function = cgutils.get_or_insert_function(
        builder.module, kind, f"llvm.{operation}.v{LANES}{element.intrinsic_name}"
    )
    return builder.call(
        function, arguments, fastmath=() if isinstance(element, ir.IntType) else ("reassoc", "nnan", "nsz")
    )


def _extreme(end: str) -> Any:
    # Written as a comparison and a choice, it would be stored under a mask, which AMD's processors do slowly.
    generate = _binary(
        lambda builder, *pair: _call(builder, f"{end}num", pair[0].type, *pair),
        lambda builder, *pair: _call(builder, f"u{end}", pair[0].type, *pair),
    )

    def choose(_typing: Any, left: Any, right: Any) -> Any:
        return left(left, right), generate

    return intrinsic(choose)


def _reduction(of_floats: str, of_unsigned: str) -> Any:
    def reduce(_typing: Any, values: Any) -> Any:
        def generate(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
            element = arguments[0].type.element
            operation = of_floats if isinstance(values.dtype, types.Float) else of_unsigned
            start = [element(0)] if operation == "fadd" else []
            return _call(builder, f"vector.reduce.{operation}", element, *start, *arguments)

        return values.dtype(values), generate

    return intrinsic(reduce)


def _overload(function: Any, generate: Callable[..., Any], gives_flags: bool = False) -> None:
    """Give an operator a meaning for a vector on its left."""

    def typing(_context: Any) -> Any:
        def result(left: Any, right: Any) -> Any:
            if not isinstance(left, Lanes):
                return None
            return Lanes(types.boolean) if gives_flags else left

        return result

    extending.type_callable(function)(typing)
    for right in (Lanes, types.Number):
        lower_builtin(function, Lanes, right)(generate)


def _in_order(operation: Callable[..., Any]) -> Callable[..., Any]:
    """numba lets LLVM reorder any operation that has no flags of its own, which would undo compensated sums."""
    return partial(operation, flags=("contract",))


_overload(operator.add, _binary(_in_order(ir.IRBuilder.fadd), ir.IRBuilder.add))
_overload(operator.sub, _binary(_in_order(ir.IRBuilder.fsub), ir.IRBuilder.sub))
_overload(operator.mul, _binary(_in_order(ir.IRBuilder.fmul), ir.IRBuilder.mul))
_overload(operator.truediv, _binary(_in_order(ir.IRBuilder.fdiv), ir.IRBuilder.udiv))
_overload(operator.and_, _binary(ir.IRBuilder.and_, ir.IRBuilder.and_))
_overload(operator.or_, _binary(ir.IRBuilder.or_, ir.IRBuilder.or_))
_overload(operator.rshift, _binary(ir.IRBuilder.lshr, ir.IRBuilder.lshr))
_overload(operator.lt, _comparison("<"), gives_flags=True)
_overload(operator.le, _comparison("<="), gives_flags=True)
_overload(operator.ge, _comparison(">="), gives_flags=True)
_overload(operator.ne, _comparison("!="), gives_flags=True)
minimum = _extreme("min")
maximum = _extreme("max")
total = _reduction("fadd", "add")
least = _reduction("fmin", "umin")
any_of = _reduction("", "or")
