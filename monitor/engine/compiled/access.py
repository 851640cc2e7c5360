"""Move lanes from and to memory, for numba. As elsewhere in numba, no index is checked.

After `group = all_lanes(record)`, `group.gain` is the lanes of that field, and `group.memory[k]` those of one
of its rows. Both can be assigned to. `lanes[i]` takes one lane out.
"""

import operator
from collections.abc import Sequence
from typing import Any, TypeAlias

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.imputils import lower_getattr_generic, lower_setattr_generic
from numba.core.typing.templates import AttributeTemplate, infer_getattr
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from monitor.engine.compiled.lanes import NARROW, LanesType, pack
from monitor.engine.compiled.layout import LANES

Fields: TypeAlias = Any
"""A record whose fields are read and written as lanes."""

_BYTE = ir.IntType(8)


class _FieldsType(types.Type):
    def __init__(self, record: Any) -> None:
        self.record = record
        super().__init__(f"fields({record._code})")


class _RowsType(types.Type):
    def __init__(self, dtype: Any, shape: tuple[int, ...]) -> None:
        self.dtype, self.shape = dtype, shape
        super().__init__(f"rows({dtype}, {shape})")


register_model(_FieldsType)(models.OpaqueModel)
register_model(_RowsType)(models.OpaqueModel)


def _as_lanes(context: Any, builder: Any, address: Any, dtype: Any) -> Any:
    return builder.bitcast(address, context.get_value_type(LanesType(dtype)).as_pointer())


def _read(context: Any, builder: Any, address: Any, dtype: Any) -> Any:
    return builder.load(_as_lanes(context, builder, address, dtype), align=4)


def _write(context: Any, builder: Any, address: Any, dtype: Any, value: Any, kind: Any) -> None:
    lanes = context.cast(builder, value, kind, LanesType(dtype))
    builder.store(lanes, _as_lanes(context, builder, address, dtype), align=4)


def _field(builder: Any, kind: _FieldsType, fields: Any, name: str) -> tuple[Any, Any]:
    """Its address, and the type of its entries."""
    return builder.gep(fields, [cgutils.intp_t(kind.record.offset(name))]), kind.record.typeof(name).dtype


@infer_getattr
class _FieldTypes(AttributeTemplate):
    key = _FieldsType

    def generic_resolve(self, kind: _FieldsType, name: str) -> Any:
        field = kind.record.typeof(name)
        return _RowsType(field.dtype, field.shape[:-1]) if field.ndim > 1 else LanesType(field.dtype)


@lower_getattr_generic(_FieldsType)
def _read_field(context: Any, builder: Any, kind: _FieldsType, fields: Any, name: str) -> Any:
    address, dtype = _field(builder, kind, fields, name)
    return address if kind.record.typeof(name).ndim > 1 else _read(context, builder, address, dtype)


@lower_setattr_generic(_FieldsType)
def _write_field(context: Any, builder: Any, signature: Any, values: Any, name: str) -> None:
    place = _field(builder, signature.args[0], values[0], name)
    _write(context, builder, *place, values[1], signature.args[1])


def _row(context: Any, builder: Any, kinds: Sequence[Any], rows: Any, index: Any) -> tuple[Any, Any]:
    several = isinstance(kinds[1], types.BaseTuple)
    indices = (
        zip(cgutils.unpack_tuple(builder, index), kinds[1], strict=True) if several else [(index, kinds[1])]
    )
    number = cgutils.intp_t(0)
    for size, (value, kind) in zip(kinds[0].shape, indices, strict=True):
        earlier = builder.mul(number, cgutils.intp_t(size))
        number = builder.add(earlier, context.cast(builder, value, kind, types.intp))
    return builder.gep(_as_lanes(context, builder, rows, kinds[0].dtype), [number]), kinds[0].dtype


@type_callable(operator.getitem)
def _item_type(_: Any) -> Any:
    def result_type(source: Any, index: Any) -> Any:
        if isinstance(source, _RowsType):
            return LanesType(source.dtype)
        return source.dtype if isinstance(source, LanesType) and isinstance(index, types.Integer) else None

    return result_type


type_callable(operator.setitem)(
    lambda _: lambda rows, index, value: types.none if isinstance(rows, _RowsType) else None
)


@lower_builtin(operator.getitem, _RowsType, types.Any)
def _read_row(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    return _read(context, builder, *_row(context, builder, signature.args, *values))


@lower_builtin(operator.setitem, _RowsType, types.Any, types.Any)
def _write_row(context: Any, builder: Any, signature: Any, values: Any) -> None:
    place = _row(context, builder, signature.args, *values[:2])
    _write(context, builder, *place, values[2], signature.args[2])


@lower_builtin(operator.getitem, LanesType, types.Integer)
def _read_lane(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    return builder.extract_element(*values)


def _address_of(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    return builder.bitcast(values[0], _BYTE.as_pointer())


@intrinsic
def all_lanes(_: Any, record: Any) -> Any:
    return _FieldsType(record)(record), _address_of


@intrinsic
def all_rows(_: Any, fields: Any) -> Any:
    """A whole record, as rows of 32-bit lanes."""
    return _RowsType(types.float32, (fields.record.size // (4 * LANES),))(fields), _address_of


@intrinsic
def local(_: Any, dtype: Any) -> Any:
    """A record of zeros that lasts until the caller returns. LLVM keeps it in registers if it can."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        memory = cgutils.alloca_once(builder, ir.ArrayType(_BYTE, dtype.dtype.size))
        memory.align = 64
        cgutils.memset(builder, memory, cgutils.intp_t(dtype.dtype.size), 0)
        return builder.bitcast(memory, _BYTE.as_pointer())

    return _FieldsType(dtype.dtype)(dtype), lower


def _entry(context: Any, builder: Any, kind: Any, table: Any, *indices: Any) -> Any:
    array = context.make_array(kind)(context, builder, table)
    return cgutils.get_item_pointer(context, builder, kind, array, indices)


@intrinsic
def load(_: Any, table: Any, row: Any) -> Any:
    """A row of a (rows, LANES) array."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return _read(
            context, builder, _entry(context, builder, table, *values, cgutils.intp_t(0)), table.dtype
        )

    return (LanesType(table.dtype)(table, types.intp), lower) if table.is_c_contig else None


@intrinsic
def store(_: Any, table: Any, row: Any, lanes: Any) -> Any:
    def lower(context: Any, builder: Any, signature: Any, values: Any) -> None:
        address = _entry(context, builder, table, *values[:2], cgutils.intp_t(0))
        _write(context, builder, address, table.dtype, values[2], lanes)

    return (types.none(table, types.intp, lanes), lower) if table.is_c_contig else None


def _pick(context: Any, builder: Any, kind: Any, values: Any, places: Sequence[Any]) -> Any:
    entries = [
        context.unpack_value(builder, kind.dtype, _entry(context, builder, kind, values, at)) for at in places
    ]
    return pack(builder, [context.cast(builder, entry, kind.dtype, types.float32) for entry in entries])


@intrinsic
def pick(_: Any, values: Any, places: Any) -> Any:
    """For each lane, the value at its place."""

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        lanes = (builder.extract_element(arguments[1], cgutils.intp_t(lane)) for lane in range(LANES))
        return _pick(
            context, builder, values, arguments[0], [builder.zext(at, cgutils.intp_t) for at in lanes]
        )

    return NARROW(values, places), lower


@intrinsic
def consecutive(_: Any, values: Any, first: Any) -> Any:
    """The values from `first` on. Lanes past their end repeat the last."""

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        size = context.make_array(values)(context, builder, arguments[0]).nitems
        last = builder.sub(size, size.type(1))
        places = (builder.add(arguments[1], size.type(lane)) for lane in range(LANES))
        within = [builder.select(builder.icmp_signed("<", at, last), at, last) for at in places]
        return _pick(context, builder, values, arguments[0], within)

    return NARROW(values, types.intp), lower
