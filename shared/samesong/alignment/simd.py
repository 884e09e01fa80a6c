"""Explicit vectors for numba, so that a kernel can keep a block of results in registers.

A vector holds `LANES` 32-bit values, or twice as many of 16 bits. Everything has a portable LLVM form,
which the compiler maps to whatever the processor has. Loads and stores check no bounds. numba's cache
does not notice a change to this file: delete `__pycache__` after editing it.
"""

from collections.abc import Callable
from functools import reduce
from typing import Any

import numpy as np
from llvmlite import ir
from numba import config, njit, types
from numba.core import cgutils, codegen
from numba.extending import intrinsic, models, register_model

_FEATURES = codegen.get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES
LANES = 16 if "+avx512bw" in _FEATURES else 8
SHORTS = 2 * LANES

_INT = ir.IntType(32)


class Vector(types.Type):  # type: ignore[misc]
    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        self.lanes = LANES * 32 // dtype.bitwidth
        super().__init__(f"Vector({dtype})")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, vector: Vector) -> None:
        super().__init__(
            manager, vector, ir.VectorType(manager.lookup(vector.dtype).get_value_type(), vector.lanes)
        )


def _address(context: Any, builder: Any, kinds: Any, values: Any, vector: Vector) -> Any:
    data = context.make_array(kinds[0])(context, builder, values[0]).data
    return builder.bitcast(builder.gep(data, [values[1]]), context.get_value_type(vector).as_pointer())


def _shuffle(builder: Any, vector: Any, lanes: list[int]) -> Any:
    return builder.shuffle_vector(vector, vector, ir.Constant(ir.VectorType(_INT, len(lanes)), lanes))


@intrinsic
def load(_: Any, array: Any, index: Any) -> Any:
    """The vector at `index` of a contiguous array, as if it were flat."""
    vector = Vector(array.dtype)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, signature.args, values, vector), align=1)

    return vector(array, types.intp), emit


@intrinsic
def store(_: Any, array: Any, index: Any, vector: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.store(values[2], _address(context, builder, signature.args, values, vector), align=1)

    return types.void(array, types.intp, Vector(array.dtype)), emit


@intrinsic
def splat(_: Any, value: Any) -> Any:
    """The same value in every lane."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        empty = ir.Constant(context.get_value_type(signature.return_type), ir.Undefined)
        return _shuffle(builder, builder.insert_element(empty, values[0], _INT(0)), [0] * empty.type.count)

    return Vector(value)(value), emit


@intrinsic
def to_float(_: Any, vector: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.sitofp(values[0], context.get_value_type(signature.return_type))

    return Vector(types.float32)(vector), emit


@intrinsic
def to_codes(_: Any, low: Any, high: Any) -> Any:
    """Two vectors of floats in [1, 65536) as one of int16, in the same order: 4 + 11 bits of each."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        words = ir.VectorType(_INT, 2 * LANES)
        both = builder.shuffle_vector(*values, ir.Constant(words, list(range(2 * LANES))))
        bits = builder.sub(builder.bitcast(both, words), ir.Constant(words, [0x3F800000] * 2 * LANES))
        codes = builder.lshr(bits, ir.Constant(words, [12] * 2 * LANES))
        return builder.trunc(codes, context.get_value_type(signature.return_type))

    return Vector(types.int16)(low, high), emit


@intrinsic
def interleave(_: Any, a: Any, b: Any) -> Any:
    """a[0], b[0], a[1], b[1] and so on, as two vectors."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        order = [lane // 2 + lane % 2 * a.lanes for lane in range(2 * a.lanes)]
        masks = (
            ir.Constant(ir.VectorType(_INT, a.lanes), half) for half in (order[: a.lanes], order[a.lanes :])
        )
        return context.make_tuple(
            builder, signature.return_type, [builder.shuffle_vector(*values, m) for m in masks]
        )

    return types.UniTuple(a, 2)(a, a), emit


@intrinsic
def dot4(_: Any, sums: Any, unsigned: Any, signed: Any) -> Any:
    """`sums` plus the dot product of each lane's four bytes: 0 to 127 in one vector, signed in the other."""
    return sums(sums, unsigned, signed), _dot


@intrinsic
def dot8(_: Any, sums: Any, a: Any, b: Any, c: Any, d: Any) -> Any:
    """`dot4` of a with b and of c with d, in fewer steps. The signed bytes must lie within -64 to 64."""
    return sums(sums, a, b, c, d), _dot


def _dot(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    sums, operands = values[0], list(zip(values[1::2], values[2::2], strict=True))
    wide, shorts = sums.type, ir.VectorType(ir.IntType(16), SHORTS)

    def call(name: str, result: Any, *arguments: Any) -> Any:
        kind = ir.FunctionType(result, [argument.type for argument in arguments])
        return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), arguments)

    if ("+avx512vnni" if LANES == 16 else "+avxvnni") in _FEATURES:
        for pair in operands:
            sums = call(f"llvm.x86.avx512.vpdpbusd.{32 * LANES}", wide, sums, *pair)
        return sums
    octets = [
        [builder.bitcast(one, ir.VectorType(ir.IntType(8), 4 * LANES)) for one in pair] for pair in operands
    ]

    def halves(vector: Any) -> list[Any]:
        return [_shuffle(builder, vector, list(range(odd, vector.type.count, 2))) for odd in (0, 1)]

    if "+avx2" in _FEATURES:
        family = "llvm.x86." + ("avx512.{}.512" if LANES == 16 else "avx2.{}")
        first, second = ("pmaddubs.w", "pmaddw.d") if LANES == 16 else ("pmadd.ub.sw", "pmadd.wd")
        pairs = reduce(builder.add, (call(family.format(first), shorts, *pair) for pair in octets))
        return builder.add(sums, call(family.format(second), wide, pairs, ir.Constant(shorts, [1] * SHORTS)))
    products = (
        builder.mul(builder.zext(x, shorts), builder.sext(y, shorts))
        for a, b in octets
        for x, y in zip(halves(a), halves(b), strict=True)
    )
    for pairs in halves(reduce(builder.add, products)):
        sums = builder.add(sums, builder.sext(pairs, wide))
    return sums


@intrinsic
def when_at_most(_: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
    """`then` in the lanes where a <= b, and `otherwise` in the rest."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.select(_compare(builder, "<=", *values[:2]), *values[2:])

    return then(a, a, then, then), emit


@intrinsic
def below(_: Any, a: Any, b: Any) -> Any:
    """An integer with a bit for each lane in which a < b."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.zext(
            builder.bitcast(_compare(builder, "<", *values), ir.IntType(a.lanes)), ir.IntType(64)
        )

    return types.int64(a, a), emit


@intrinsic
def set_bits(_: Any, a: Any, b: Any, c: Any) -> Any:
    """How many bits are set in each lane of three int16 vectors together."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        def count(vector: Any, width: int) -> Any:
            kind = ir.VectorType(ir.IntType(width), SHORTS * 16 // width)
            name = f"llvm.ctpop.v{kind.count}i{width}"
            call = cgutils.get_or_insert_function(builder.module, ir.FunctionType(kind, [kind]), name)
            return builder.call(call, [builder.bitcast(vector, kind)])

        a, b, c = values
        if "+avx512bitalg" in _FEATURES:
            return builder.add(builder.add(count(a, 16), count(b, 16)), count(c, 16))
        # Counting takes many steps here. So a full adder leaves two vectors, whose bytes are paired last.
        ones = count(builder.xor(odd := builder.xor(a, b), c), 8)
        twos = count(builder.or_(builder.and_(a, b), builder.and_(odd, c)), 8)
        pairs = builder.bitcast(builder.add(ones, builder.add(twos, twos)), a.type)
        eight = ir.Constant(a.type, [8] * SHORTS)
        return builder.lshr(builder.add(pairs, builder.shl(pairs, eight)), eight)

    return a(a, a, a), emit


def _is_float(vector: Any) -> bool:
    return isinstance(vector.type.element, ir.FloatType)


def _compare(builder: Any, relation: str, a: Any, b: Any) -> Any:
    return (builder.fcmp_ordered if _is_float(a) else builder.icmp_signed)(relation, a, b)


def _larger(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(_compare(builder, ">", a, b), a, b)


def _across_lanes(operation: Callable[[Any, Any, Any], Any]) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        (rest,) = values
        while (count := rest.type.count) > 1:
            halves = (_shuffle(builder, rest, list(range(at, at + count // 2))) for at in (0, count // 2))
            rest = operation(builder, *halves)
        return builder.extract_element(rest, _INT(0))

    def typed(_: Any, vector: Any) -> Any:
        return vector.dtype(vector), emit

    return intrinsic(typed)


def _lanewise(operation: Callable[[Any, Any, Any], Any]) -> Any:
    def typed(_: Any, a: Any, b: Any) -> Any:
        return a(a, a), lambda context, builder, signature, values: operation(builder, *values)

    return intrinsic(typed)


def _arithmetic(name: str) -> Any:
    """A product may fuse with a sum, but sums keep their order."""
    return _lanewise(
        lambda builder, a, b: (
            getattr(builder, "f" + name)(a, b, flags=("contract",))
            if _is_float(a)
            else getattr(builder, name)(a, b)
        )
    )


add, subtract, multiply = map(_arithmetic, ("add", "sub", "mul"))
xor = _lanewise(lambda builder, a, b: builder.xor(a, b))
larger = _lanewise(_larger)
smaller = _lanewise(lambda builder, a, b: builder.select(_compare(builder, "<", a, b), a, b))
total = _across_lanes(lambda builder, a, b: (builder.fadd if _is_float(a) else builder.add)(a, b))
largest = _across_lanes(_larger)


@njit(cache=True)
def aligned(size: int, dtype: Any) -> np.ndarray:
    """An uninitialised array that starts on a cache line, so that no vector straddles two."""
    memory = np.empty(size + 64, dtype)
    start = (-np.int64(memory.ctypes.data)) % 64 // memory.itemsize
    return memory[start : start + size]


@njit(nogil=True, cache=True)
def transposed(matrix: np.ndarray) -> np.ndarray:
    """A contiguous copy of the transpose of a contiguous float32 matrix."""
    n, m = matrix.shape
    if min(n, m) < LANES:
        return matrix.T.copy()
    turned, spare = np.empty((m, n), np.float32), aligned(2 * LANES * LANES, np.float32)
    for row in range(0, n, LANES):
        for column in range(0, m, LANES):
            i, j = min(row, n - LANES), min(column, m - LANES)
            transpose(LANES, matrix, i * m + j, m, turned, j * n + i, n, spare)
    return turned


@njit(nogil=True, cache=True, inline="always")
def transpose(
    lanes: int,
    source: np.ndarray,
    start: int,
    stride: int,
    target: np.ndarray,
    at: int,
    step: int,
    spare: np.ndarray,
) -> None:
    """Transpose a square of `lanes` vectors, `stride` apart, into vectors `step` apart.

    Enough perfect shuffles of its rows transpose a square. `spare` has room for two squares.
    """
    square, held = lanes * lanes, 0
    _shuffle_rows(lanes, source, start, stride, spare, 0, lanes)
    for _ in range(1 + (lanes > 8) + (lanes > 16)):
        _shuffle_rows(lanes, spare, held, lanes, spare, square - held, lanes)
        held = square - held
    _shuffle_rows(lanes, spare, held, lanes, target, at, step)


@njit(nogil=True, cache=True, inline="always")
def _shuffle_rows(
    lanes: int, source: np.ndarray, start: int, stride: int, target: np.ndarray, at: int, step: int
) -> None:
    for row in range(lanes // 2):
        low, high = interleave(
            load(source, start + row * stride), load(source, start + (row + lanes // 2) * stride)
        )
        store(target, at + 2 * row * step, low)
        store(target, at + (2 * row + 1) * step, high)


@njit(cache=True)
def round_up(size: int, multiple: int) -> int:
    return (size + multiple - 1) // multiple * multiple
