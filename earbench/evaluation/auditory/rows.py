"""A type for compiled code: one float32 for each band, which lives in the processor's vector registers.

Left to itself, the compiler keeps a filter's state in memory and uses half of a register's width. Arithmetic on a
`Row` is band by band, and a number stands for itself in every band. LLVM fits it to any processor.
"""

import math
import operator
import weakref
from collections import deque
from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, lower_cast, models, register_model, type_callable

from earbench.evaluation.auditory.ear import BANDS, RATE_HZ, Floats

Row = Any

_FLOATS, _INTEGERS = ir.VectorType(ir.FloatType(), BANDS), ir.VectorType(ir.IntType(32), BANDS)
_FAST = ("fast",)
_CACHE_LINE_BYTES = 64
_REUSED_COUNTS = range(RATE_HZ, 6 * RATE_HZ)
_spare: deque[Floats] = deque(maxlen=12)
_MANTISSA_BITS = _INTEGERS([23] * BANDS)
_BITS_OF_ROOT_HALF = _INTEGERS([0x3F3504F3] * BANDS)


def empty_rows(count: int) -> Floats:
    """An array of shape (count, bands) that starts on a cache line, so that no load straddles two.

    The memory of a sentence's arrays is used again, since fresh pages cost an eighth of a score's time.
    """
    is_reused = count in _REUSED_COUNTS
    try:
        memory = _spare.pop() if is_reused else _memory_for(count)
    except IndexError:
        memory = _memory_for(_REUSED_COUNTS.stop)
    # Through a memoryview, so that every view of the result keeps `flat` alive, and not just `memory`.
    flat = np.frombuffer(memory.data, np.float32, count * BANDS, -memory.ctypes.data % _CACHE_LINE_BYTES)
    if is_reused:
        weakref.finalize(flat, _spare.append, memory)
    return flat.reshape(count, BANDS)


def _memory_for(count: int) -> Floats:
    return np.empty(count * BANDS + _CACHE_LINE_BYTES, np.float32)


class _RowType(numba.types.Type):
    pass


_ROW = _RowType("auditory_row")
register_model(_RowType)(lambda manager, kind: models.PrimitiveModel(manager, kind, _FLOATS))


@lower_cast(numba.types.Number, _RowType)
def _spread(context: Any, builder: Any, kind: Any, _: Any, number: Any) -> Any:
    single = context.cast(builder, number, kind, numba.float32)
    first = builder.insert_element(_FLOATS(None), single, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, _INTEGERS(None))


def _define(function: Any, count: int, emit: Callable[..., Any]) -> None:
    """Give a Python function its meaning for `count` arguments, of which at least one is a row."""

    def result(*kinds: Any) -> Any:
        return _ROW if _ROW in kinds else None

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        given = zip(values, signature.args, strict=True)
        return emit(builder, *(context.cast(builder, value, kind, _ROW) for value, kind in given))

    type_callable(function)(lambda _: (lambda a: result(a)) if count == 1 else (lambda a, b: result(a, b)))
    for kinds in [(_ROW,)] if count == 1 else [(_ROW, _ROW), (_ROW, _NUMBER), (_NUMBER, _ROW)]:
        lower_builtin(function, *kinds)(lower)


def _llvm(name: str) -> Callable[..., Any]:
    def emit(builder: Any, *rows: Any) -> Any:
        kind = ir.FunctionType(_FLOATS, [_FLOATS] * len(rows))
        function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}.v{BANDS}f32")
        return builder.call(function, rows, fastmath=_FAST)

    return emit


def _arithmetic(name: str) -> Callable[..., Any]:
    return lambda builder, one, other: getattr(builder, name)(one, other, flags=_FAST)


def octaves(row: Row) -> Row:
    """The whole number nearest to log2 of a positive value."""
    raise NotImplementedError


def _octaves(builder: Any, row: Any) -> Any:
    bits = builder.sub(builder.bitcast(row, _INTEGERS), _BITS_OF_ROOT_HALF)
    return builder.sitofp(builder.ashr(bits, _MANTISSA_BITS), _FLOATS)


def _ldexp(builder: Any, row: Any, doublings: Any) -> Any:
    exponent = builder.shl(builder.fptosi(doublings, _INTEGERS), _MANTISSA_BITS)
    return builder.bitcast(builder.add(builder.bitcast(row, _INTEGERS), exponent), _FLOATS)


_NUMBER = numba.types.Number
for _function, _name in {
    operator.add: "fadd",
    operator.iadd: "fadd",
    operator.sub: "fsub",
    operator.mul: "fmul",
    operator.truediv: "fdiv",
}.items():
    _define(_function, 2, _arithmetic(_name))
_define(max, 2, _llvm("maxnum"))
_define(min, 2, _llvm("minnum"))
_define(abs, 1, _llvm("fabs"))
_define(math.sqrt, 1, _llvm("sqrt"))
_define(math.floor, 1, _llvm("floor"))
_define(math.ldexp, 2, _ldexp)
_define(octaves, 1, _octaves)


def _address(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    array = context.make_array(signature.args[0])(context, builder, values[0])
    return builder.gep(builder.bitcast(array.data, _FLOATS.as_pointer()), [values[1]])


def _holds_rows(array: Any) -> bool:
    return array.dtype == numba.float32 and array.layout == "C"


@intrinsic
def row_of(_: Any, number: Any) -> Any:
    """The same number in every band."""
    return _ROW(number), lambda context, builder, _, values: context.cast(builder, values[0], number, _ROW)


@intrinsic
def load(_: Any, array: Any, index: Any) -> Any:
    """One row of an array of shape (rows, bands). As elsewhere in compiled code, no bounds are checked."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, signature, values), align=4)

    return (_ROW(array, numba.intp), lower) if _holds_rows(array) else None


@intrinsic
def store(_: Any, array: Any, index: Any, row: Any) -> Any:
    def lower(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.store(values[2], _address(context, builder, signature, values), align=4)

    return (numba.void(array, numba.intp, _ROW), lower) if _holds_rows(array) else None


@intrinsic
def load_skewed(_: Any, array: Any, index: Any, offsets: Any) -> Any:
    """Each band's value from its own place: so many values after the start of the row."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        start = builder.bitcast(_address(context, builder, signature, values), ir.FloatType().as_pointer())
        places, row = context.make_array(offsets)(context, builder, values[2]).data, _FLOATS(None)
        for band in map(ir.IntType(32), range(BANDS)):
            value = builder.load(builder.gep(start, [builder.load(builder.gep(places, [band]))]))
            row = builder.insert_element(row, value, band)
        return row

    return (_ROW(array, numba.intp, offsets), lower) if _holds_rows(array) else None
