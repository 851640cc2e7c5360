"""Typed settings from plain data, with errors that name the setting and the fix."""

from collections.abc import Iterable
from difflib import get_close_matches
from types import NoneType, UnionType
from typing import Annotated, Any, TypeVar, Union, get_args, get_origin

import msgspec
from msgspec import inspect as info

from monitor.errors import UserError
from monitor.secrets import Secret

T = TypeVar("T")

_BOUNDS = {"ge": "at least", "gt": "above", "le": "at most", "lt": "below"}


def convert(data: object, kind: type[T]) -> T:
    """Return `data` as a `kind`, or raise a UserError about the first setting that does not fit."""
    try:
        # Not strict, because YAML reads 1e-3 as text.
        return msgspec.convert(data, kind, strict=False)
    except msgspec.ValidationError as error:
        raise UserError(_explain(data, kind, "", error)) from None


def suggest(name: object, choices: Iterable[str]) -> str:
    """Return a sentence that offers the choice nearest to a wrong name, or else lists the choices."""
    by_lower = {choice.lower(): choice for choice in choices}
    if close := get_close_matches(str(name).lower(), by_lower, n=1):
        return f"Did you mean {by_lower[close[0]]!r}?"
    listed = list(by_lower.values())
    return f"Choose from: {', '.join(listed[:30])}{', ...' * (len(listed) > 30)}."


def _explain(data: Any, kind: Any, path: str, error: Exception) -> str:
    """Follow `data` down to the innermost value that fails, since msgspec stops short of mapping keys."""
    parts: list[tuple[Any, Any, str]] = []
    prefix = f"{path}." if path else ""
    for option in _options(kind):
        origin, arguments = get_origin(option), get_args(option)
        if isinstance(data, dict) and isinstance(option, type) and issubclass(option, msgspec.Struct):
            fields = {field.encode_name: field for field in msgspec.structs.fields(option)}
            for name in data:
                if name not in fields and option.__struct_config__.forbid_unknown_fields:
                    return f"{prefix}{name} is not a setting. {suggest(name, fields)}"
            for name, field in fields.items():
                if name in data:
                    parts.append((data[name], field.type, f"{prefix}{name}"))
                elif field.required:
                    return f"{prefix}{name} is missing. Set it to {_describe(info.type_info(field.type))}."
        elif isinstance(data, dict) and origin is dict:
            parts = [(name, arguments[0], f"a name in {path}") for name in data]
            parts += [(value, arguments[1], f"{prefix}{name}") for name, value in data.items()]
        elif isinstance(data, list | tuple) and origin in (list, tuple):
            parts = [(value, arguments[0], f"{path}[{i}]") for i, value in enumerate(data)]
    for value, part_kind, part_path in parts:
        try:
            msgspec.convert(value, part_kind, strict=False)
        except msgspec.ValidationError as part_error:
            return _explain(value, part_kind, part_path, part_error)
    if error.__cause__ is not None:  # raised by a __post_init__
        return f"{path}: {error.__cause__}" if path else str(error.__cause__)
    if Secret in _options(kind):  # Whatever was written, it may be the secret itself.
        return f"{path} must say where the secret is: {{env: NAME}} or {{file: PATH}}."
    shown = "empty" if data is None else repr(data) if isinstance(data, str | int | float) else _shape(data)
    return f"{path or 'The top level'} is {shown[:80]}, but must be {_describe(info.type_info(kind))}."


def _shape(data: object) -> str:
    if isinstance(data, list | tuple):
        return f"a list of {len(data)}"
    return "a mapping" if isinstance(data, dict) else f"a {type(data).__name__}"


def _options(kind: Any) -> list[Any]:
    """Return the types that an annotation allows, without their constraints."""
    if get_origin(kind) is Annotated:
        return _options(get_args(kind)[0])
    if get_origin(kind) in (Union, UnionType):
        return [option for member in get_args(kind) if member is not NoneType for option in _options(member)]
    return [kind]


def _describe(kind: info.Type) -> str:
    match kind:
        case info.Metadata():
            return str((kind.extra_json_schema or {}).get("description") or _describe(kind.type))
        case info.UnionType():
            return ", or ".join(_describe(part) for part in kind.types if not isinstance(part, info.NoneType))
        case info.IntType() | info.FloatType():
            noun = "a whole number" if isinstance(kind, info.IntType) else "a number"
            limits = [(words, getattr(kind, bound)) for bound, words in _BOUNDS.items()]
            bounds = " and ".join(f"{words} {limit}" for words, limit in limits if limit is not None)
            return f"{noun} that is {bounds}" if bounds else noun
        case info.LiteralType():
            return "one of " + ", ".join(map(str, kind.values))
        case info.BoolType():
            return "true or false"
        case info.StrType():
            return f"text that matches {kind.pattern}" if kind.pattern else "text"
        case info.CollectionType():
            least = f", at least {kind.min_length}" if kind.min_length else ""
            most = f", at most {kind.max_length}" if kind.max_length else ""
            return f"a list of items in [brackets]{least}{most}, each {_describe(kind.item_type)}"
        case info.StructType():
            return "a mapping with the settings " + ", ".join(field.encode_name for field in kind.fields)
    return "a mapping" if isinstance(kind, info.DictType) else "a valid value"
