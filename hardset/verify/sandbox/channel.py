"""The pipe between the tests' process and the program's. Plain data crosses it as a copy, in lines of JSON."""

import json
import os
from collections import Counter, OrderedDict, defaultdict, namedtuple
from collections.abc import Callable
from decimal import Decimal
from fractions import Fraction
from functools import cache
from pathlib import PosixPath
from typing import Any, NamedTuple

from hardset.verify.sandbox.changeables import CHANGEABLE, MutableContainers, items_of, refill
from hardset.verify.sandbox.protocol import RECEIVE, SEND, Exit

_FROZEN: dict[str, Any] = {kind.__name__: kind for kind in (tuple, frozenset)}
_CHANGEABLE: dict[str, Any] = {kind.__name__: kind for kind in (Counter, OrderedDict, defaultdict, *CHANGEABLE)}
"""The mutable containers, by name. A subclass comes before its base."""
COLLECTIONS = _FROZEN | _CHANGEABLE
_FROM_TEXT: dict[str, Any] = {kind.__name__: kind for kind in (complex, Decimal, Fraction, PosixPath)}
_MOMENTS = ("date", "datetime", "time")
TYPES = COLLECTIONS | _FROM_TEXT | {kind.__name__: kind for kind in (bool, int, float, str, bytes)}
"""The types that cross as themselves, as in `convert("1", int)`."""


class Message(NamedTuple):
    name: str
    """An operation that is asked for, or how one ended."""
    content: Any
    """The operands or the result. They are still encoded, as the name tells which call's containers it may refer to."""


class Channel:
    """A Channel is one end of the pipe. `to_reference` and `from_reference` deal with whatever is not plain data."""

    def __init__(self, to_reference: Callable[[Any], Any], from_reference: Callable[[Any], Any]) -> None:
        self._to_reference, self._from_reference = to_reference, from_reference
        self._in, self._out = os.fdopen(RECEIVE, "rb"), os.fdopen(SEND, "wb")
        self.keeps_arrays = False
        """Whether a NumPy array crosses as an array. Otherwise it becomes a list."""

    def encoded(self, name: str, content: Any, changeables: MutableContainers) -> bytes:
        return json.dumps([name, self._encode(content, changeables)]).encode() + b"\n"

    def send(self, line: bytes) -> None:
        try:
            self._out.write(line)
            self._out.flush()
        except OSError:
            os._exit(Exit.PARTNER_ENDED)

    def receive(self) -> Message:
        try:
            return Message(*json.loads(self._in.readline()))
        except Exception:  # not an exception that a test could catch and take for the expected one
            os._exit(Exit.PARTNER_ENDED)

    def decoded(self, message: Message, changeables: MutableContainers) -> Any:
        try:
            return self._decode(message.content, changeables)
        except Exception:
            os._exit(Exit.PARTNER_ENDED)

    def _encode(self, value: Any, met: MutableContainers) -> Any:
        if value is None or isinstance(value, int | float | str):
            return value
        if id(value) in met.numbers:
            return ["again", met.numbers[id(value)]]
        kind = type(value)
        if issubclass(kind, CHANGEABLE):
            met.add(value)
            name = "list" if kind is list else next(key for key, base in _CHANGEABLE.items() if issubclass(kind, base))
            factory = self._encode(value.default_factory, met) if name == "defaultdict" else None
            return [name, [factory, [self._encode(item, met) for item in items_of(value)]]]
        if kind is not tuple and issubclass(kind, tuple) and hasattr(value, "_fields"):
            return ["namedtuple", [kind.__name__, " ".join(value._fields), self._encode(tuple(value), met)]]
        for name, frozen in _FROZEN.items():
            if issubclass(kind, frozen):
                return [name, [self._encode(item, met) for item in value]]
        if kind.__module__ == "numpy" and hasattr(value, "tolist"):
            if not (self.keeps_arrays and kind.__name__ == "ndarray"):
                return self._encode(value.tolist(), met)
            items = self._encode(tuple(value.ravel().tolist()), met)
            met.add(value)
            return ["array", [value.dtype.str, list(value.shape), items]]
        return _encode_value(value) or ["reference", self._to_reference(value)]

    def _decode(self, data: Any, met: MutableContainers) -> Any:
        if not isinstance(data, list):
            return data
        name, content = data
        if name in _FROZEN:
            return _FROZEN[name]([self._decode(item, met) for item in content])
        if name in _CHANGEABLE:
            factory, items = content
            container = _CHANGEABLE[name]()
            met.add(container)
            if name == "defaultdict":
                container.default_factory = self._decode(factory, met)
            refill(container, [self._decode(item, met) for item in items])
            return container
        if name == "again":
            return met.containers[content]
        if name == "reference":
            return self._from_reference(content)
        if name == "namedtuple":
            type_name, fields, items = content
            return _named_tuple(type_name, fields)(*self._decode(items, met))
        if name == "array" and self.keeps_arrays:
            import numpy

            dtype, shape, items = content
            array = numpy.array(self._decode(items, met), dtype=str(dtype)).reshape(shape)
            met.add(array)
            return array
        return _decode_value(name, content)


def _encode_value(value: Any) -> list[Any] | None:
    """Encode plain data that holds no other data. Return None for any other object."""
    kind = type(value)
    if issubclass(kind, bytes):
        return ["bytes", value.hex()]
    if kind in _FROM_TEXT.values():
        return [kind.__name__, str(value)]
    if kind.__module__ == "datetime" and kind.__name__ in _MOMENTS:
        return [kind.__name__, value.isoformat()]
    if kind.__module__ == "datetime" and kind.__name__ == "timedelta":
        return ["timedelta", [value.days, value.seconds, value.microseconds]]
    if kind is range:
        return ["range", [value.start, value.stop, value.step]]
    return ["type", value.__name__] if kind is type and value in TYPES.values() else None


def _decode_value(name: str, content: Any) -> Any:
    if name == "type":
        return TYPES[content]
    if name == "bytes":
        return bytes.fromhex(content)
    if name == "range":
        return range(*content)
    if name in (*_MOMENTS, "timedelta"):
        import datetime  # in the server, it would slow every fork

        return getattr(datetime, name).fromisoformat(content) if name in _MOMENTS else datetime.timedelta(*content)
    return _FROM_TEXT[name](str(content))


@cache
def _named_tuple(name: str, fields: str) -> Any:
    return namedtuple(name, fields, rename=True)
