"""Arrow types for the columns of a JSON file, decided over all its rows so that no later row can break them."""

import json
from contextlib import suppress
from typing import Any

import pyarrow as pa

MIXED = pa.large_string()
"""The stand-in type for values that share no Arrow type. Strings are kept as they are, and the rest as JSON text."""
_SMALL_INT = pa.decimal256(16, 0)
"""The stand-in type for integers that a float holds exactly, and that may therefore share a column with floats."""
_MAX_KEYS = 64
_MAX_DEPTH = 16


class Types:
    """Types holds the type of each column, over the records seen so far."""

    def __init__(self) -> None:
        self.found: dict[str, pa.DataType] = {}
        self._texts: set[str] = set()  # most values are text, and Arrow's types are slow to compare

    def add(self, record: dict[str, Any]) -> None:
        for name, value in record.items():
            if isinstance(value, str):
                if name in self._texts:
                    continue
                self._texts.add(name)
            self.found[name] = merge(self.found.get(name, pa.null()), type_of(value))


def type_of(value: Any, depth: int = 0) -> pa.DataType:
    if isinstance(value, str):
        return pa.string()
    if value is None:
        return pa.null()
    if isinstance(value, bool):
        return pa.bool_()
    if isinstance(value, int):
        if abs(value) <= 2**53:
            return _SMALL_INT
        return pa.int64() if abs(value) < 2**63 else MIXED
    if isinstance(value, float):
        return pa.float64()
    if depth >= _MAX_DEPTH:
        return MIXED
    if isinstance(value, list):
        item = pa.null()
        for element in value:
            item = merge(item, type_of(element, depth + 1))
        return _list(item)
    return _struct({key: type_of(element, depth + 1) for key, element in value.items()})


def merge(one: pa.DataType, other: pa.DataType) -> pa.DataType:
    """Return the type that holds the values of both types."""
    if one == other or pa.types.is_null(other):
        return one
    if pa.types.is_null(one):
        return other
    if all(kind == _SMALL_INT or pa.types.is_signed_integer(kind) for kind in (one, other)):
        return pa.int64()
    if all(kind == _SMALL_INT or pa.types.is_floating(kind) for kind in (one, other)):
        return pa.float64()
    if pa.types.is_list(one) and pa.types.is_list(other):
        return _list(merge(one.value_type, other.value_type))
    if pa.types.is_struct(one) and pa.types.is_struct(other):
        members = {member.name: member.type for member in one}
        for member in other:
            members[member.name] = merge(members.get(member.name, pa.null()), member.type)
        return _struct(members)
    return MIXED


def settled(kind: pa.DataType) -> pa.DataType:
    """Return the type to store, once every row has been seen."""
    if pa.types.is_list(kind):
        return pa.list_(settled(kind.value_type))
    if pa.types.is_struct(kind):
        return pa.struct([(member.name, settled(member.type)) for member in kind])
    return pa.int64() if kind == _SMALL_INT else kind


def as_text(value: Any) -> str | None:
    return value if value is None or isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str)


def structured(value: Any) -> Any:
    """Return the list or object that a cell holds as JSON text, or else the value as it is."""
    if isinstance(value, str) and value.startswith(("[", "{")):
        with suppress(ValueError, RecursionError):
            return json.loads(value)
    return value


def _list(item: pa.DataType) -> pa.DataType:
    return MIXED if item == MIXED else pa.list_(item)


def _struct(members: dict[str, pa.DataType]) -> pa.DataType:
    # Parquet has no struct without members, and an object with very many keys is a map rather than a record.
    return MIXED if MIXED in members.values() or not 0 < len(members) <= _MAX_KEYS else pa.struct(members.items())
