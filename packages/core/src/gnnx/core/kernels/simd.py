"""A vector of `LANES` floats for Numba kernels.

Rows here are a few dozen floats wide. The auto-vectoriser spends longer entering and leaving a loop
of that length than inside it, unless each width is compiled apart. With explicit vectors one
compilation serves every width, and running sums stay in registers. LLVM maps them onto whatever
the processor has. None of these functions checks bounds, and all work only inside a `kernel`.
"""

import operator
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils, codegen, config, types
from numba.core.types.misc import VarArg
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import lower_builtin, models, register_model

from gnnx.core.arrays import Floats

Function = TypeVar("Function", bound=Callable[..., Any])

FEATURES: str = (
    codegen.get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES
)
"""Those of the processor that Numba compiles for."""

LANES = 32 if "+avx512f" in FEATURES else 16
"""Two registers of AVX-512 or of AVX2."""

_INT = ir.IntType(32)
_VECTOR = ir.VectorType(ir.FloatType(), LANES)
_INTS = ir.VectorType(_INT, LANES)
_SUFFIX = f"v{LANES}f32"


def kernel(function: Function, counted: bool = True) -> Function:
    """Compile on first use, once per installation. NaN and infinity keep their meaning."""
    options = {"fastmath": {"contract"}, "error_model": "numpy", "nogil": True, "cache": True}
    return cast(Function, numba.njit(**options, _nrt=counted)(function))


def borrowing(function: Function) -> Function:
    """A kernel that neither makes nor is returned an array, and so counts no references.

    Numba counts each slice with an atomic instruction, which shows in loops over small tiles.
    """
    return kernel(function, counted=False)


def inlined(function: Function) -> Function:
    """A part of other kernels, which takes or returns vectors."""
    options = {"error_model": "numpy", "forceinline": True, "no_cpython_wrapper": True}
    return cast(Function, numba.njit(**options)(function))


class Vector:
    """For the type checker. Arithmetic is lane by lane, and a number stands for all lanes."""

    __add__: Callable[["Vector", "Vector | float"], "Vector"]
    __sub__: Callable[["Vector", "Vector | float"], "Vector"]
    __mul__: Callable[["Vector", "Vector | float"], "Vector"]
    __truediv__: Callable[["Vector", "Vector | float"], "Vector"]


class _VectorType(types.Type):
    pass


VECTOR_TYPE = _VectorType("gnnx.Vector")
register_model(_VectorType)(lambda dmm, kind: models.PrimitiveModel(dmm, kind, _VECTOR))


class Call:
    """One call of a vector function, as it is turned into LLVM instructions."""

    def __init__(self, context: Any, builder: Any, signature: Any, values: Any) -> None:
        self.context, self.build, self.types, self.values = context, builder, signature.args, values

    def cast(self, position: int, kind: Any) -> Any:
        return self.context.cast(self.build, self.values[position], self.types[position], kind)

    def spread(self, scalar: Any) -> Any:
        empty = ir.VectorType(scalar.type, LANES)(ir.Undefined)
        return self.build.shuffle_vector(
            self.build.insert_element(empty, scalar, _INT(0)), empty, _INTS(None)
        )

    def vector(self, position: int) -> Any:
        if self.types[position] == VECTOR_TYPE:
            return self.values[position]
        return self.spread(self.cast(position, types.float32))

    def llvm(self, name: str, result: Any, *values: Any, **options: Any) -> Any:
        kind = ir.FunctionType(result, [value.type for value in values])
        function = cgutils.get_or_insert_function(self.build.module, kind, f"llvm.{name}")
        return self.build.call(function, values, **options)

    def address(self, first: int) -> tuple[Any, Any]:
        """For the arguments `array, *index[, stop]`: a pointer, and how many lanes are in reach."""
        kind = self.types[first]
        array = self.context.make_array(kind)(self.context, self.build, self.values[first])
        index = [self.cast(i, types.intp) for i in range(first + 1, len(self.values))]
        limited = len(index) > kind.ndim
        stop = index.pop() if limited else cgutils.unpack_tuple(self.build, array.shape)[-1]
        pointer = cgutils.get_item_pointer(self.context, self.build, kind, array, index)
        return pointer, self.build.trunc(self.build.sub(stop, index[-1]), _INT)

    def access(self, first: int, whole: Callable[[Any], Any], masked: Callable[..., Any]) -> None:
        pointer, reach = self.address(first)
        pointer = self.build.bitcast(pointer, _VECTOR.as_pointer())
        # A predictable branch costs less than a mask, even with AVX-512.
        with self.build.if_else(self.build.icmp_signed(">=", reach, _INT(LANES))) as (full, short):
            with full:
                whole(pointer)
            with short:
                mask = self.build.icmp_signed("<", _INTS(list(range(LANES))), self.spread(reach))
                masked(pointer, _INT(4), mask)


def _define(function: Any, result: Any, lower: Callable[[Call], Any]) -> None:
    """Teach Numba a function. An operator is taken over only where its left side is a vector."""
    is_operator = function.__module__ == "_operator"

    def generic(_: Any, arguments: Any, keywords: Any) -> Any:
        return None if is_operator and arguments[0] != VECTOR_TYPE else result(*arguments)

    template = type("Template", (AbstractTemplate,), {"key": function, "generic": generic})
    infer_global(function, types.Function(template))
    pattern = (_VectorType, types.Any) if is_operator else (VarArg(types.Any),)
    lower_builtin(function, *pattern)(lambda *site: lower(Call(*site)))


def lowered(result: Any) -> Callable[[Callable[[Call], Any]], Callable[..., Any]]:
    def register(lower: Callable[[Call], Any]) -> Callable[..., Any]:
        _define(lower, result, lower)
        return lower

    return register


def _arithmetic(instruction: str) -> Callable[[Call], Any]:
    return lambda call: getattr(call.build, instruction)(
        call.vector(0), call.vector(1), flags=("contract",)
    )


for _name, _instruction in {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}.items():
    _define(getattr(operator, _name), VECTOR_TYPE, _arithmetic(_instruction))
    _define(getattr(operator, f"i{_name}"), VECTOR_TYPE, _arithmetic(_instruction))


@lowered(VECTOR_TYPE)
def splat(call: Call) -> Any:
    """`splat(number)`: that number in every lane."""
    return call.vector(0)


@lowered(VECTOR_TYPE)
def broadcast(call: Call) -> Any:
    """`broadcast(array, *index)`: that element in every lane. The array may have any strides."""
    return call.spread(call.build.load(call.address(0)[0]))


@lowered(VECTOR_TYPE)
def load(call: Call) -> Any:
    """`load(array, *index[, stop])`: from there along the last axis, with zeros past its end."""
    build, slot = call.build, cgutils.alloca_once(call.build, _VECTOR)
    call.access(
        0,
        lambda pointer: build.store(build.load(pointer, align=4), slot),
        lambda *where: build.store(
            call.llvm(f"masked.load.{_SUFFIX}.p0", _VECTOR, *where, _VECTOR(None)), slot
        ),
    )
    return build.load(slot)


@lowered(types.none)
def store(call: Call) -> Any:
    """`store(vector, array, *index[, stop])`: writes the lanes that `load` would read."""
    value = call.vector(0)
    call.access(
        1,
        lambda pointer: call.build.store(value, pointer, align=4),
        lambda *where: call.llvm(f"masked.store.{_SUFFIX}.p0", ir.VoidType(), value, *where),
    )
    return call.context.get_dummy_value()


@lowered(types.none)
def prefetch(call: Call) -> Any:
    """`prefetch(array, *index)`: starts to bring those lanes into the cache. Any index is safe."""
    pointer = call.address(0)[0]
    for first in range(0, LANES, 16):
        line = call.build.bitcast(call.build.gep(pointer, [_INT(first)]), cgutils.voidptr_t)
        call.llvm("prefetch.p0", ir.VoidType(), line, _INT(0), _INT(3), _INT(1))
    return call.context.get_dummy_value()


@lowered(VECTOR_TYPE)
def if_greater(call: Call) -> Any:
    """`if_greater(a, b, c, d)`: c in the lanes where a > b, and d in the others."""
    a, b, c, d = map(call.vector, range(4))
    return call.build.select(call.build.fcmp_ordered(">", a, b), c, d)


@lowered(VECTOR_TYPE)
def maximum(call: Call) -> Any:
    """`maximum(a, b)`. A NaN in a stays."""
    a, b = call.vector(0), call.vector(1)
    return call.build.select(call.build.fcmp_ordered(">", b, a), b, a)


@lowered(types.int64)
def nonzero_lanes(call: Call) -> Any:
    """`nonzero_lanes(vector)`: one bit for each lane, clear where the lane holds +0."""
    lanes = call.build.icmp_unsigned("!=", call.build.bitcast(call.vector(0), _INTS), _INTS(None))
    return call.build.zext(call.build.bitcast(lanes, ir.IntType(LANES)), ir.IntType(64))


@lowered(types.int64)
def lowest_bit(call: Call) -> Any:
    """`lowest_bit(number)`: the place of its lowest set bit. It must have one."""
    return call.build.cttz(call.cast(0, types.int64), cgutils.true_bit)


@lowered(VECTOR_TYPE)
def sqrt(call: Call) -> Any:
    """`sqrt(vector)`."""
    return call.llvm(f"sqrt.{_SUFFIX}", _VECTOR, call.vector(0))


@lowered(types.float32)
def total(call: Call) -> Any:
    """`total(vector)`: the sum of its lanes."""
    start, name = ir.FloatType()(-0.0), f"vector.reduce.fadd.{_SUFFIX}"
    return call.llvm(name, ir.FloatType(), start, call.vector(0), fastmath=("reassoc",))


@lowered(VECTOR_TYPE)
def _rint(call: Call) -> Any:
    return call.llvm(f"rint.{_SUFFIX}", _VECTOR, call.vector(0))


@lowered(VECTOR_TYPE)
def _two_to_the(call: Call) -> Any:
    # Adding 2²³ + 127 leaves the biased exponent in the low bits.
    biased = call.build.fadd(call.vector(0), _VECTOR([2.0**23 + 127] * LANES))
    bits = call.build.shl(call.build.bitcast(biased, _INTS), _INTS([23] * LANES))
    return call.build.bitcast(bits, _VECTOR)


@inlined
def exp(x: Vector) -> Any:
    """eˣ to float32 precision. It is 0 below −80, and stops growing above 80."""
    bounded = if_greater(x, 80.0, 80.0, x)
    n = _rint(bounded * 1.4426950408889634)
    r = bounded - n * 0.693359375 + n * 2.1219444005469057e-4  # ln 2, in two parts
    series = (((r * (1 / 5040) + 1 / 720) * r + 1 / 120) * r + 1 / 24) * r + 1 / 6
    return if_greater(-80.0, x, 0.0, (((series * r + 0.5) * r + 1.0) * r + 1.0) * _two_to_the(n))


@kernel
def matrix(rows: int, width: int) -> Floats:
    """An uninitialised matrix that starts on a cache line."""
    room = np.empty(rows * width + 16, np.float32)
    start = -np.int64(room.ctypes.data // 4) % 16
    return room[start : start + rows * width].reshape(rows, width)
