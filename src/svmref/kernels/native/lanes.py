"""A Numba type for a short row of floats that stays in the processor's vector registers.

Numba vectorises only innermost loops, so a running sum over a row goes through memory. A value of
this type does not. It is 256 bytes wide, which LLVM splits into the registers that the machine has.
``+``, ``-`` and ``*`` work lane by lane, and spread a plain number over all lanes.
"""

import math
import operator
from functools import partial
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from svmref._runtime.arrays import Array
from svmref._runtime.jit import compiled
from svmref._runtime.jit_cache import processor

_WORD = ir.IntType(32)
#: Whether four values of this type fit in the registers, with room to spare.
FOUR_FIT = "+avx512f" in processor()[2]


class Lanes(types.Type):
    """64 float32 or 32 float64."""

    def __init__(self, dtype: Any) -> None:
        self.dtype, self.count = dtype, 8 * 256 // dtype.bitwidth
        real = ir.FloatType() if dtype == types.float32 else ir.DoubleType()
        self.vector = ir.VectorType(real, self.count)
        self.bits = ir.VectorType(ir.IntType(dtype.bitwidth), self.count)
        super().__init__(f"Lanes({dtype})")

    def every(self, value: float) -> Any:
        """Return a constant."""
        return self.vector([float(value)] * self.count)

    def spread(self, context: Any, builder: Any, value: Any, kind: Any) -> Any:
        """Emit ``value``, of the Numba type ``kind``, in every lane."""
        if kind == self:
            return value
        value = context.cast(builder, value, kind, self.dtype)
        first = builder.insert_element(self.vector(None), value, _WORD(0))
        return builder.shuffle_vector(first, first, ir.VectorType(_WORD, self.count)(None))

    def call(self, builder: Any, name: str, result: Any, *arguments: Any, **flags: Any) -> Any:
        """Emit a call of one of LLVM's own functions."""
        kind = ir.FunctionType(result, [argument.type for argument in arguments])
        name = f"llvm.{name}.v{self.count}f{self.dtype.bitwidth}"
        function = cgutils.get_or_insert_function(builder.module, kind, name)
        return builder.call(function, arguments, **flags)

    def address(self, context: Any, builder: Any, kind: Any, array: Any, first: Any) -> Any:
        """Emit a pointer to the lanes that start at a flat position of a contiguous array."""
        data = context.make_array(kind)(context, builder, array).data
        return builder.bitcast(builder.gep(data, [first]), self.vector.as_pointer())


@register_model(Lanes)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Lanes) -> None:
        super().__init__(manager, kind, kind.vector)


def _define(function: Any, instruction: str) -> None:
    def result(x: Any, y: Any) -> Any:
        return x if isinstance(x, Lanes) else y if isinstance(y, Lanes) else None

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pairs = zip(arguments, signature.args, strict=True)
        x, y = (signature.return_type.spread(context, builder, *pair) for pair in pairs)
        return getattr(builder, instruction)(x, y, flags=["contract"])

    type_callable(function)(lambda context: result)
    for operands in (Lanes, Lanes), (Lanes, types.Float), (types.Float, Lanes):
        lower_builtin(function, *operands)(emit)


_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")


@intrinsic  # type: ignore[untyped-decorator]
def width(context: Any, array: Any) -> Any:
    """Return the number of lanes for an array's type, as a constant."""
    count = Lanes(array.dtype).count
    return types.intp(array), lambda context, *_: context.get_constant(types.intp, count)


@intrinsic  # type: ignore[untyped-decorator]
def load(context: Any, array: Any, first: Any) -> Any:
    """Return the lanes at ``array.flat[first:]``. No bound is checked."""
    lanes = Lanes(array.dtype)

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(lanes.address(context, builder, array, *arguments), align=4)

    return lanes(array, types.intp), emit


@intrinsic  # type: ignore[untyped-decorator]
def store(context: Any, array: Any, first: Any, lanes: Any) -> Any:
    """Write the lanes to ``array.flat[first:]``. No bound is checked."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(arguments[2], lanes.address(context, builder, array, *arguments[:2]), align=4)

    return types.none(array, types.intp, Lanes(array.dtype)), emit


@intrinsic  # type: ignore[untyped-decorator]
def prefetch(context: Any, array: Any, first: Any) -> Any:
    """Start to bring ``array.flat[first]`` into the cache. A place out of bounds does no harm."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        start = context.make_array(array)(context, builder, arguments[0]).data
        byte, flag = ir.IntType(8).as_pointer(), ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [byte, flag, flag, flag])
        function = builder.module.declare_intrinsic("llvm.prefetch", [byte], kind)
        place = builder.bitcast(builder.gep(start, [arguments[1]]), byte)
        builder.call(function, [place, flag(0), flag(3), flag(1)])  # to read, all levels, data

    return types.none(array, types.intp), emit


@intrinsic  # type: ignore[untyped-decorator]
def total(context: Any, lanes: Any) -> Any:
    """Return the sum of the lanes."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        real, name = lanes.vector.element, "vector.reduce.fadd"
        return lanes.call(builder, name, real, real(-0.0), *arguments, fastmath=["reassoc"])

    return lanes.dtype(lanes), emit


@intrinsic  # type: ignore[untyped-decorator]
def all_below(context: Any, lanes: Any, bound: Any) -> Any:
    """Say whether every lane is under ``bound``."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        below = builder.fcmp_ordered(
            "<", arguments[0], lanes.spread(context, builder, arguments[1], bound)
        )
        mask = ir.IntType(lanes.count)
        return builder.icmp_signed("==", builder.bitcast(below, mask), mask(-1))

    return types.boolean(lanes, bound), emit


def _power_of_two(builder: Any, lanes: Lanes, t: Any) -> tuple[Any, Any, Any]:
    """Emit e, r and p such that 2^t = (1 + r·p)·2^w, where e is w placed in the exponent's bits.

    Adding 1.5·2^mantissa rounds t to the whole number w and leaves that in the low bits. Of the
    rest, |r| ≤ ½, a polynomial gives p to rounding. Results stop falling at 2^least, so that
    products with them are never slow denormals.
    """
    mantissa, degree, least = (23, 5, -80) if lanes.dtype == types.float32 else (52, 11, -900)
    rounder, floor = lanes.every(1.5 * 2**mantissa), lanes.every(least)
    t = builder.select(builder.fcmp_ordered(">", t, floor), t, floor)
    whole = builder.fadd(t, rounder)
    rest = builder.fsub(t, builder.fsub(whole, rounder))
    p, *others = map(lanes.every, _series(degree))
    for term in others:
        p = lanes.call(builder, "fmuladd", lanes.vector, p, rest, term)
    shift = lanes.bits([mantissa] * lanes.count)
    return builder.shl(builder.bitcast(whole, lanes.bits), shift), rest, p


def _scaled(builder: Any, lanes: Lanes, value: Any, exponent: Any) -> Any:
    return builder.bitcast(builder.add(builder.bitcast(value, lanes.bits), exponent), lanes.vector)


@intrinsic  # type: ignore[untyped-decorator]
def exp2(context: Any, lanes: Any) -> Any:
    """Return 2^t for t up to about 0."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        exponent, rest, p = _power_of_two(builder, lanes, *arguments)
        value = lanes.call(builder, "fmuladd", lanes.vector, p, rest, lanes.every(1))
        return _scaled(builder, lanes, value, exponent)

    return lanes(lanes), emit


@intrinsic  # type: ignore[untyped-decorator]
def tanh(context: Any, lanes: Any) -> Any:
    """Return tanh t as ∓m/(2 + m), where m = exp(−2|t|) − 1 keeps its digits near 0."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        call, one = partial(lanes.call, builder), lanes.every(1)
        t = builder.fmul(call("fabs", lanes.vector, *arguments), lanes.every(-2 / math.log(2)))
        exponent, rest, p = _power_of_two(builder, lanes, t)
        power = _scaled(builder, lanes, one, exponent)
        m = call("fmuladd", lanes.vector, power, builder.fmul(rest, p), builder.fsub(power, one))
        ratio = builder.fdiv(m, builder.fadd(m, lanes.every(2)))
        return call("copysign", lanes.vector, ratio, *arguments)

    return lanes(lanes), emit


def _series(degree: int) -> list[float]:
    """A polynomial for (2^r − 1)/r on |r| ≤ ½, highest power first.

    It is the Taylor series, with its higher powers folded into the lower by Chebyshev polynomials.
    """
    # In x = 2r.
    c = [math.log(2) ** (j + 1) / math.factorial(j + 1) / 2**j for j in range(degree + 4)]
    while len(c) > degree:
        chebyshev = np.polynomial.chebyshev.cheb2poly([0] * (len(c) - 1) + [1])
        c = list(c - c[-1] / chebyshev[-1] * chebyshev)[:-1]
    return [c[j] * 2**j for j in reversed(range(degree))]


@compiled
def empty(count: int, like: Array) -> Array:
    """Return an array that starts on a cache line. A load across two lines costs double."""
    space = np.empty(count + 16, like.dtype)
    skip = -np.intp(space.ctypes.data) % 64 // like.itemsize
    return space[skip : skip + count]


@compiled
def zeros(count: int, like: Array) -> Array:
    """The same, filled with zeros."""
    space = empty(count, like)
    for i in range(count):
        space[i] = 0
    return space
