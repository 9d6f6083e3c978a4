"""Explicit SIMD vectors for Numba kernels.

LLVM does not vectorise loops that mix 16-bit ranks with float weights well, so the O(n³) kernels work on
`LANES` columns at a time through the operations here. They emit portable LLVM vector code, with no
instruction of any one processor.

Within a kernel, `load` and `splat` make vectors, and `total` sums one to a number. Integer vectors have `>`
and `>=`, the masks that those give have `&` and `|`, and float vectors have `+`, `-` and `*`. This counts
the entries of a row that exceed a limit:

    counts = splat(np.int16(0))
    for column in range(0, n, LANES):
        counts = add_mask(counts, load(ranks, row, column) > splat(limit))
    return total(counts)

Loads do not check their bounds, so rows must be padded as `arrays.aligned_rows` pads them. Each operation
is a Numba intrinsic: its first parameter, `typing`, is Numba's own and is not passed by callers.
"""

import operator
from collections.abc import Callable
from typing import Any, cast

from llvmlite import binding, ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from triplet_pald.engine.kernels import inlined

LANES = 32 if binding.get_host_cpu_features().get("avx512bw") else 16
"""The 16-bit ranks that fit one register: 512 bits with AVX-512, and otherwise 256."""
BLOCK = 8
"""The length of the shorter float32 vectors in which the model holds a point's coordinates."""

_I16, _I32 = ir.IntType(16), ir.IntType(32)
# The upper 16 bits of the float32 values 0.5 and 1; their lower 16 bits are zero.
_HALF_BITS, _ONE_BITS = 0x3F00, 0x3F80


class _LanesType(types.Type):  # type: ignore[misc]
    """Numba's type for a vector of `count` values of `dtype`."""

    def __init__(self, dtype: Any, count: int = LANES) -> None:
        self.dtype, self.count = dtype, count
        super().__init__(f"Lanes({dtype}, {count})")


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):  # type: ignore[misc]
    """Tells Numba to represent that type as an LLVM vector."""

    def __init__(self, manager: Any, lanes: _LanesType) -> None:
        element = manager.lookup(lanes.dtype).get_value_type()
        super().__init__(manager, lanes, ir.VectorType(element, lanes.count))


def _operation(typer: Callable[..., Any]) -> Callable[..., Any]:
    """Declare an operation by a function that returns its signature and its code generator."""
    return cast(Callable[..., Any], intrinsic(typer))


def _constant(element: Any, value: float, count: int = LANES) -> Any:
    return ir.Constant(ir.VectorType(element, count), [value] * count)


def _shuffle(builder: Any, first: Any, second: Any, picks: Any) -> Any:
    """Emit the vector of the lanes numbered `picks`, counting through `first` and then `second`."""
    return builder.shuffle_vector(first, second, ir.Constant(ir.VectorType(_I32, len(picks)), list(picks)))


def _define_operator(symbol: Any, emit: Callable[[Any, Any, Any], Any], *, compares: bool = False) -> None:
    """Give two vectors of one type a Python operator. One that `compares` returns a mask."""

    def typer(left: Any, right: Any) -> Any:
        if isinstance(left, _LanesType) and left == right:
            return _LanesType(types.boolean, left.count) if compares else left
        return None

    type_callable(symbol)(lambda context: typer)
    lower_builtin(symbol, _LanesType, _LanesType)(lambda context, builder, sig, args: emit(builder, *args))


_define_operator(operator.gt, lambda builder, a, b: builder.icmp_signed(">", a, b), compares=True)
_define_operator(operator.ge, lambda builder, a, b: builder.icmp_signed(">=", a, b), compares=True)
_define_operator(operator.and_, lambda builder, a, b: builder.and_(a, b))
_define_operator(operator.or_, lambda builder, a, b: builder.or_(a, b))
_define_operator(operator.add, lambda builder, a, b: builder.fadd(a, b))
_define_operator(operator.sub, lambda builder, a, b: builder.fsub(a, b))
_define_operator(operator.mul, lambda builder, a, b: builder.fmul(a, b))


def _address(context: Any, builder: Any, matrix: Any, args: Any, vector: Any) -> Any:
    """Emit a pointer to the vector at matrix[row, column], where `args` begins with those three."""
    array = context.make_array(matrix)(context, builder, args[0])
    first = cgutils.get_item_pointer(context, builder, matrix, array, args[1:3])
    return builder.bitcast(first, vector.as_pointer())


def _lanes_of(dtype: Any, count: int) -> _LanesType:
    """Return the type of a vector of `count` values, or of twice as many bytes, which take as much room."""
    return _LanesType(dtype, 2 * count if dtype.bitwidth == 8 else count)


@inlined
def lanes_in(ranks: Any) -> int:
    """How many columns one `load` takes from a matrix."""
    return 2 * LANES if ranks.itemsize == 1 else LANES


def _loader(count: int) -> Callable[..., Any]:
    def load(typing: Any, matrix: Any, row: Any, column: Any) -> Any:
        """matrix[row, column:column + count], with no check of the bounds."""

        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            vector = context.get_value_type(signature.return_type)
            return builder.load(_address(context, builder, matrix, args, vector), align=1, typ=vector)

        return _lanes_of(matrix.dtype, count)(matrix, types.intp, types.intp), emit

    return _operation(load)


def _splatter(count: int) -> Callable[..., Any]:
    def splat(typing: Any, value: Any) -> Any:
        """The value in every lane."""
        lanes = _lanes_of(value, count)

        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            blank = ir.Constant(context.get_value_type(signature.return_type), ir.Undefined)
            first_lane = builder.insert_element(blank, args[0], _I32(0))
            return _shuffle(builder, first_lane, blank, [0] * lanes.count)

        return lanes(value), emit

    return _operation(splat)


load, splat = _loader(LANES), _splatter(LANES)
load_block, splat_block = _loader(BLOCK), _splatter(BLOCK)


@_operation
def store(typing: Any, matrix: Any, row: Any, column: Any, values: Any) -> Any:
    """Write the lanes from matrix[row, column] on, with no check of the bounds."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store(args[3], _address(context, builder, matrix, args, args[3].type), align=1)

    return types.void(matrix, types.intp, types.intp, values), emit


@_operation
def add_mask(typing: Any, counts: Any, mask: Any) -> Any:
    """Add 1 to the counts in the lanes where the mask holds."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        # Sign extension turns a true lane into −1, hence the subtraction.
        return builder.sub(args[0], builder.sext(args[1], args[0].type))

    return counts(counts, mask), emit


@_operation
def total(typing: Any, values: Any) -> Any:
    """The sum of the lanes, added pairwise. Bytes are counts from 0 to 255, and are summed in 16 bits."""
    holds_bytes = values.dtype.bitwidth == 8

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        add = builder.fadd if isinstance(values.dtype, types.Float) else builder.add
        sums, count = args[0], values.count
        if holds_bytes:
            sums = builder.zext(sums, ir.VectorType(_I16, count))
        while count > 1:
            low = _shuffle(builder, sums, sums, range(count // 2))
            sums = add(low, _shuffle(builder, sums, sums, range(count // 2, count)))
            count //= 2
        return builder.extract_element(sums, _I32(0))

    return (types.int16 if holds_bytes else values.dtype)(values), emit


def _split_floats(builder: Any, narrow: Any, kept_bits: int) -> Any:
    """Widen 16-bit lanes into the top `kept_bits` bits of float32 lanes, with all even lanes first.

    Read as 32-bit integers, each pair of lanes holds an even one in its low half and an odd one in its high
    half. So one shift extracts the even lanes and one mask the odd ones. Keeping the lanes in order would
    take shuffles, which cost more than the rest of the loop. `weight_column` orders the weights to match.
    """
    half, dropped = LANES // 2, 32 - kept_bits
    pairs = builder.bitcast(narrow, ir.VectorType(_I32, half))
    even = builder.shl(pairs, _constant(_I32, dropped, half))
    odd = builder.and_(pairs, _constant(_I32, -1 << dropped, half))
    return builder.bitcast(_shuffle(builder, even, odd, range(LANES)), ir.VectorType(ir.FloatType(), LANES))


@_operation
def support_values(typing: Any, counted: Any, strict: Any) -> Any:
    """Support as float32: 0 outside the mask `counted`, and within it 1 where `strict`, else ½."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        bits = builder.select(args[1], _constant(_I16, _ONE_BITS), _constant(_I16, _HALF_BITS))
        return _split_floats(builder, builder.select(args[0], bits, _constant(_I16, 0)), 16)

    return _LanesType(types.float32)(counted, strict), emit


@_operation
def minus_two_where(typing: Any, mask: Any) -> Any:
    """−2.0 where the mask holds, else 0.

    The float32 −2.0 is two set bits followed by zeros, which makes it the cheapest to derive from a mask.
    """

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _split_floats(builder, builder.sext(args[0], ir.VectorType(_I16, LANES)), 2)

    return _LanesType(types.float32)(mask), emit


@inlined
def weight_column(y: int) -> int:
    """The column that holds the weight of item y, in the lane order of `_split_floats`."""
    lane = y % LANES
    return y - lane + (y % 2) * (LANES // 2) + lane // 2


@_operation
def add_products(typing: Any, sums: Any, factors: Any, weights: Any) -> Any:
    """sums + factors · weights, in the precision of the weights."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        widened = args[1] if factors == weights else builder.fpext(args[1], args[2].type)
        # The factors are powers of two, so fusing the two steps changes no bit of the result.
        product = builder.fmul(widened, args[2], flags=("contract",))
        return builder.fadd(args[0], product, flags=("contract",))

    return sums(sums, factors, weights), emit
