"""Dot products of 16-bit integers, for kernels: of a few rows with `LANES` others at once, summed in registers.

A 32-bit *word* holds a pair of the integers. x86 multiplies pairs and adds them in one instruction, and so gets
through twice as many products as in float32. Other processors multiply each half of the words in turn.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from fdiv._runtime.lanes import LANES, Lanes, intrinsic

# LLVM does not reliably find that instruction by itself. Here are the feature that it needs, its name and the number
# of its sums, widest first.
_INSTRUCTIONS = (
    ("+avx512bw", "llvm.x86.avx512.pmaddw.d.512", 16),
    ("+avx2", "llvm.x86.avx2.pmadd.wd", 8),
    ("+sse2", "llvm.x86.sse2.pmadd.wd", 4),
)
_WORDS = ir.VectorType(cgutils.int32_t, LANES)
_HALVES = ir.VectorType(ir.IntType(16), 2 * LANES)
_FLOATS = ir.VectorType(ir.FloatType(), LANES)


@intrinsic
def dot_products(_typing: Any, words: Any, rows: Any, panels: Any, position: Any, count: Any, span: Any) -> Any:
    """A float32 vector for each of a tuple of rows: its first `count` words, times as many vectors from `position`.

    The panels are counted as if they were flat. Each `span` of words is summed in int32, which it must not overflow.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        _, all_rows, _, first_vector, all_words, longest = arguments
        left, right = (context.make_array(signature.args[i])(context, builder, arguments[i]) for i in (0, 2))
        width = builder.extract_value(left.shape, 1)
        starts = [builder.gep(left.data, [builder.mul(row, width)]) for row in cgutils.unpack_tuple(builder, all_rows)]
        vectors = builder.bitcast(builder.gep(right.data, [first_vector]), _WORDS.as_pointer())
        features = context.codegen().magic_tuple()[2].split(",")

        def of_word(index: Any) -> list[Any]:
            vector = builder.load(builder.gep(vectors, [index]), align=1)
            return [_pair_products(builder, features, vector, builder.gep(start, [index])) for start in starts]

        def of_span(first: Any) -> list[Any]:
            end = builder.add(first, longest)
            stop = builder.select(builder.icmp_signed("<", end, all_words), end, all_words)
            sums = _summed(builder, builder.add, [_WORDS(None)] * len(rows), of_word, first, stop, first.type(1))
            return [builder.sitofp(each, _FLOATS) for each in sums]

        totals = _summed(builder, builder.fadd, of_span(longest.type(0)), of_span, longest, all_words, longest)
        return context.make_tuple(builder, signature.return_type, totals)

    result = types.UniTuple(Lanes(types.float32), len(rows))
    return result(words, rows, panels, types.int64, types.int64, types.int64), generate


def _summed(builder: Any, add: Any, initial: list[Any], terms: Callable[[Any], list[Any]], *indices: Any) -> list[Any]:
    """Each initial value plus its terms, in a loop over a range of indices."""
    sums = [cgutils.alloca_once_value(builder, each) for each in initial]
    with cgutils.for_range_slice(builder, *indices) as (index, _):
        for total, term in zip(sums, terms(index), strict=True):
            builder.store(add(builder.load(total), term), total)
    return [builder.load(total) for total in sums]


def _pair_products(builder: Any, features: list[str], vector: Any, address: Any) -> Any:
    """The dot product of each pair in a vector with the pair at an address."""
    for feature, name, width in _INSTRUCTIONS:
        if feature in features:
            factors = [builder.bitcast(each, _HALVES) for each in (vector, _copies(builder, address))]
            return _by_registers(builder, name, width, factors)
    halves = builder.bitcast(address, _HALVES.element.as_pointer())
    products = []
    for half in (0, 1):
        ours = _copies(builder, builder.gep(halves, [cgutils.int32_t(half)]))
        theirs = _pick(builder, builder.bitcast(vector, _HALVES), range(half, 2 * LANES, 2))
        products.append(builder.mul(builder.sext(ours, _WORDS), builder.sext(theirs, _WORDS)))
    return builder.add(*products)


def _copies(builder: Any, address: Any) -> Any:
    value = builder.load(address)
    first = builder.insert_element(ir.VectorType(value.type, LANES)(None), value, cgutils.int32_t(0))
    return _pick(builder, first, [0] * LANES)


def _by_registers(builder: Any, name: str, width: int, factors: list[Any]) -> Any:
    register = ir.VectorType(ir.IntType(16), 2 * width)
    kind = ir.FunctionType(ir.VectorType(cgutils.int32_t, width), [register, register])
    instruction = cgutils.get_or_insert_function(builder.module, kind, name)
    parts = [
        builder.call(instruction, [_pick(builder, each, range(start, start + 2 * width)) for each in factors])
        for start in range(0, 2 * LANES, 2 * width)
    ]
    while len(parts) > 1:
        left, right, *rest = parts
        parts = [*rest, _pick(builder, left, range(2 * left.type.count), right)]
    return parts[0]


def _pick(builder: Any, vector: Any, places: Any, following: Any = None) -> Any:
    mask = ir.Constant(ir.VectorType(cgutils.int32_t, len(places)), list(places))
    return builder.shuffle_vector(vector, following or vector, mask)
