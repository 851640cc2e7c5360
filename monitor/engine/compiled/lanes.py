"""Eight numbers as one, for numba: a group's views are worked out together, each in its own lane.

Arithmetic and comparisons go lane by lane, and a plain number counts in every lane. A comparison gives a
mask, which is 0 or 1 in arithmetic. LLVM maps each operation to whatever vector instructions there are.
"""

import operator
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, lower_cast, models, register_model, type_callable

from monitor.engine.compiled.layout import LANES

Lanes: TypeAlias = Any
Mask: TypeAlias = Any

_INDEX = ir.IntType(32)
_BITS = ir.VectorType(_INDEX, LANES)
_EXPONENT_BIAS, _MANTISSA_BITS = _BITS([127] * LANES), _BITS([23] * LANES)  # of a float32


class LanesType(types.Type):
    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        super().__init__(f"lanes({dtype})")


@register_model(LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: LanesType) -> None:
        super().__init__(manager, kind, ir.VectorType(manager.lookup(kind.dtype).get_value_type(), LANES))


_MASK, NARROW, _WIDE = map(LanesType, (types.boolean, types.float32, types.float64))


def pack(builder: Any, values: Sequence[Any]) -> Any:
    vector = ir.Constant(ir.VectorType(values[0].type, LANES), ir.Undefined)
    for lane, value in enumerate(values):
        vector = builder.insert_element(vector, value, _INDEX(lane))
    return vector


@lower_cast(types.Number, LanesType)
@lower_cast(types.Boolean, LanesType)
def _broadcast(context: Any, builder: Any, kind: Any, target: LanesType, value: Any) -> Any:
    return pack(builder, [context.cast(builder, value, kind, target.dtype)] * LANES)


@lower_cast(LanesType, LanesType)
def _convert(context: Any, builder: Any, kind: LanesType, target: LanesType, value: Any) -> Any:
    cast = builder.uitofp if kind == _MASK else builder.fpext if target == _WIDE else builder.fptrunc
    return cast(value, context.get_value_type(target))


def _common(context: Any, kinds: Sequence[Any]) -> Any:
    if any(isinstance(kind, LanesType) for kind in kinds):
        return _WIDE if _WIDE in kinds else NARROW
    return context.unify_types(*kinds)


def _lowering(build: Callable[..., Any], shared: Any = None) -> Callable[..., Any]:
    """Call `build` with the arguments in one type: `shared`, or else the widest among them."""

    def lower(context: Any, builder: Any, signature: Any, values: Sequence[Any]) -> Any:
        target = shared or _common(context.typing_context, signature.args)
        pairs = zip(values, signature.args, strict=True)
        return build(builder, *(context.cast(builder, *pair, target) for pair in pairs))

    return lower


def _llvm(name: str) -> Callable[[Any, Any], Any]:
    def build(builder: Any, value: Any) -> Any:
        suffix = f"v{LANES}{value.type.element.intrinsic_name}"
        signature = ir.FunctionType(value.type, [value.type])
        function = cgutils.get_or_insert_function(builder.module, signature, f"llvm.{name}.{suffix}")
        return builder.call(function, [value])

    return build


def _binary(
    functions: Sequence[Any], build: Callable[..., Any], result: Any = None, shared: Any = None
) -> None:
    def typer(context: Any) -> Any:
        def result_type(left: Any, right: Any) -> Any:
            ours = isinstance(left, LanesType) or isinstance(right, LanesType)
            return result or _common(context, (left, right)) if ours else None

        return result_type

    for function in functions:
        type_callable(function)(typer)
        for operands in ((LanesType, LanesType), (LanesType, types.Any), (types.Any, LanesType)):
            lower_builtin(function, *operands)(_lowering(build, shared))


def _unary(function: Any, build: Callable[..., Any], shared: Any = None) -> None:
    type_callable(function)(lambda _: lambda value: value if isinstance(value, LanesType) else None)
    lower_builtin(function, LanesType)(_lowering(build, shared))


def _comparison(symbol: str) -> Callable[..., Any]:
    """As in Python, only != holds for NaN."""
    compare = ir.IRBuilder.fcmp_unordered if symbol == "!=" else ir.IRBuilder.fcmp_ordered
    return lambda builder, left, right: compare(builder, symbol, left, right)


_binary((operator.add, operator.iadd), ir.IRBuilder.fadd)
_binary((operator.sub, operator.isub), ir.IRBuilder.fsub)
_binary((operator.mul, operator.imul), ir.IRBuilder.fmul)
_binary((operator.truediv, operator.itruediv), ir.IRBuilder.fdiv)
_binary((operator.and_, operator.iand), ir.IRBuilder.and_, _MASK, _MASK)
_binary((operator.or_, operator.ior), ir.IRBuilder.or_, _MASK, _MASK)
for _name, _symbol in {"lt": "<", "le": "<=", "gt": ">", "ge": ">=", "eq": "==", "ne": "!="}.items():
    _binary([getattr(operator, _name)], _comparison(_symbol), _MASK)
_unary(operator.neg, ir.IRBuilder.fneg)
_unary(operator.invert, lambda builder, mask: builder.xor(mask, mask.type([1] * LANES)), _MASK)
_unary(abs, _llvm("fabs"))


def _choosing(symbol: str) -> Callable[..., Any]:
    return lambda builder, first, second: builder.select(
        builder.fcmp_ordered(symbol, first, second), first, second
    )


@intrinsic
def larger(context: Any, first: Any, second: Any) -> Any:
    """Of lanes or plain floats. Gives `second` if either is NaN."""
    return _common(context, (first, second))(first, second), _lowering(_choosing(">"))


@intrinsic
def smaller(context: Any, first: Any, second: Any) -> Any:
    return _common(context, (first, second))(first, second), _lowering(_choosing("<"))


@intrinsic
def clip(context: Any, value: Any, low: Any, high: Any) -> Any:
    def build(builder: Any, value: Any, low: Any, high: Any) -> Any:
        return _choosing("<")(builder, _choosing(">")(builder, value, low), high)

    return _common(context, (value, low, high))(value, low, high), _lowering(build)


@intrinsic
def where(context: Any, mask: Any, chosen: Any, other: Any) -> Any:
    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        select = _lowering(lambda builder, *choices: builder.select(values[0], *choices), result)
        return select(context, builder, result(chosen, other), values[1:])

    result = _common(context, (mask, chosen, other))
    return result(mask, chosen, other), lower


@intrinsic
def sqrt(_: Any, value: Any) -> Any:
    return value(value), _lowering(_llvm("sqrt"))


@intrinsic
def nearest(_: Any, value: Any) -> Any:
    return value(value), _lowering(_llvm("rint"))


@intrinsic
def narrow(_: Any, value: Any) -> Any:
    """As lanes of float32."""
    return NARROW(value), _lowering(lambda _, converted: converted, NARROW)


@intrinsic
def wide(_: Any, value: Any) -> Any:
    """As lanes of float64."""
    return _WIDE(value), _lowering(lambda _, converted: converted, _WIDE)


@intrinsic
def any_lane(_: Any, mask: Any) -> Any:
    def build(builder: Any, mask: Any) -> Any:
        bits = builder.bitcast(mask, ir.IntType(LANES))
        return builder.icmp_unsigned("!=", bits, bits.type(0))

    return types.boolean(mask), _lowering(build, _MASK)


@intrinsic
def power_of_two(_: Any, whole: Any) -> Any:
    """For whole numbers from -126 to 127, by writing a float32's exponent."""

    def build(builder: Any, whole: Any) -> Any:
        biased = builder.add(builder.fptosi(whole, _BITS), _EXPONENT_BIAS)
        return builder.bitcast(builder.shl(biased, _MANTISSA_BITS), whole.type)

    return NARROW(whole), _lowering(build, NARROW)


@intrinsic
def binary_exponent(_: Any, value: Any) -> Any:
    """The whole part of log₂ of a positive float32."""

    def build(builder: Any, value: Any) -> Any:
        biased = builder.lshr(builder.bitcast(value, _BITS), _MANTISSA_BITS)
        return builder.sitofp(builder.sub(biased, _EXPONENT_BIAS), value.type)

    return NARROW(value), _lowering(build, NARROW)
