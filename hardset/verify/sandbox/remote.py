"""Letting assert tests in one process call a program in another.

The tests hold the expected values and do the comparing, so the program must not share their process. Plain data crosses
as a copy. Any other object stays with the program, and the tests get a handle on it that is equal only to itself.
"""

import builtins
import json
import operator
import os
from collections import OrderedDict, deque
from collections.abc import Callable
from decimal import Decimal
from fractions import Fraction
from functools import partial
from typing import Any

from hardset.verify.sandbox.protocol import RECEIVE, SEND, Exit

FROM_THE_PROGRAM = "raised by the program"

_CONTAINERS: dict[str, Any] = {kind.__name__: kind for kind in (list, tuple, set, frozenset, deque)}
_MAPPINGS: dict[str, Any] = {kind.__name__: kind for kind in (OrderedDict, dict)}
_FROM_TEXT: dict[str, Any] = {kind.__name__: kind for kind in (complex, Decimal, Fraction)}
_TYPES = _CONTAINERS | _MAPPINGS | _FROM_TEXT | {kind.__name__: kind for kind in (bool, int, float, str, bytes)}
_OPERATIONS: dict[str, Callable[..., Any]] = {
    "call": lambda function, arguments, keywords: function(*arguments, **keywords),
    "getattr": getattr,
    "setattr": setattr,
    "getitem": operator.getitem,
    **{function.__name__: function for function in (bool, iter, len, next, str)},
}


class _Channel:
    """Lines of JSON. `to_handle` and `from_handle` deal with whatever is not plain data."""

    def __init__(self, to_handle: Callable[[Any], int], from_handle: Callable[[int], Any]) -> None:
        self._to_handle, self._from_handle = to_handle, from_handle
        self._in, self._out = os.fdopen(RECEIVE, "rb"), os.fdopen(SEND, "wb")

    def encoded(self, value: Any) -> bytes:
        return json.dumps(self._encode(value)).encode() + b"\n"

    def send(self, line: bytes) -> None:
        try:
            self._out.write(line)
            self._out.flush()
        except OSError:
            os._exit(Exit.PARTNER_ENDED)

    def receive(self) -> Any:
        try:
            return self._decode(json.loads(self._in.readline()))
        except Exception:  # not an exception that a test could catch and take for the expected one
            os._exit(Exit.PARTNER_ENDED)

    def _encode(self, value: Any) -> Any:
        if type(value).__module__ == "numpy" and hasattr(value, "tolist"):
            value = value.tolist()
        if value is None or isinstance(value, bool | int | float | str):
            return value
        if isinstance(value, bytes | bytearray):
            return ["bytes", value.hex()]
        for name, kind in (_CONTAINERS | _MAPPINGS).items():
            if isinstance(value, kind):
                return [name, [self._encode(item) for item in (value.items() if name in _MAPPINGS else value)]]
        if type(value) in _FROM_TEXT.values():
            return [type(value).__name__, str(value)]
        if isinstance(value, type) and value in _TYPES.values():
            return ["type", value.__name__]
        return ["handle", self._to_handle(value)]

    def _decode(self, data: Any) -> Any:
        if not isinstance(data, list):
            return data
        name, content = data
        if name == "handle":
            return self._from_handle(int(content))
        if name == "type":
            return _TYPES[content]
        if name == "bytes":
            return bytes.fromhex(content)
        if name in _FROM_TEXT:
            return _FROM_TEXT[name](str(content))
        return (_CONTAINERS | _MAPPINGS)[name](map(self._decode, content))


class _Handles:
    """One side's own objects, by number, and its handles on the other side's. The two count in opposite directions."""

    def __init__(self, sign: int) -> None:
        self._sign = sign
        self.was_used = False
        self._objects: dict[int, Any] = {}
        self._numbers: dict[int, int] = {}
        self.channel = _Channel(self._number_of, self._object_for)

    def _number_of(self, value: Any) -> int:
        if id(value) not in self._numbers:
            self._remember(self._sign * (len(self._objects) + 1), value)
        return self._numbers[id(value)]

    def _object_for(self, number: int) -> Any:
        if number not in self._objects:
            self._remember(number, _Handle(self))
        return self._objects[number]

    def _remember(self, number: int, value: Any) -> None:
        self._objects[number], self._numbers[id(value)] = value, number

    def ask(self, operation: str, *operands: Any) -> Any:
        self.was_used = True
        self.channel.send(self.channel.encoded([operation, list(operands)]))
        kind, *content = self.answer_requests()
        if kind == "raised":
            error = getattr(builtins, str(content[0]), None)
            error = (error if isinstance(error, type) and issubclass(error, Exception) else RuntimeError)(content[1])
            error.add_note(FROM_THE_PROGRAM)
            raise error
        if operation == "call":  # the function may have changed its arguments in place
            for ours, theirs in zip(operands[1], content[1], strict=True):
                if type(ours) in (list, dict, set) and type(ours) is type(theirs) and ours != theirs:
                    ours.clear()
                    (ours.extend if isinstance(ours, list) else ours.update)(theirs)
        return content[0]

    def _may(self, operation: str, target: Any, *operands: Any) -> bool:
        """What the program may do with what the tests passed it. Nothing here leads to their frames or globals."""
        if self._numbers.get(id(target), 0) >= 0:
            return False
        if operation in ("getattr", "setattr"):  # such as a list's node
            return type(target).__module__ == "__main__" and not str(operands[0]).startswith("_")
        return operation != "str"

    def answer_requests(self) -> list[Any]:
        """Until a reply comes."""
        while True:
            message: list[Any] = self.channel.receive()
            if message[0] in ("returned", "raised"):
                return message
            operation, operands = message
            if self._sign < 0 and not self._may(operation, *operands):
                os._exit(Exit.WRONG)
            try:
                result = _OPERATIONS[operation](*operands)
                reply = self.channel.encoded(["returned", result, operands[1] if operation == "call" else None])
            except MemoryError:
                raise
            except Exception as error:
                name = next(kind.__name__ for kind in type(error).__mro__ if kind.__module__ == "builtins")
                reply = self.channel.encoded(["raised", name, str(error)])
            self.channel.send(reply)


def _forwarded(operation: str) -> Callable[..., Any]:
    return lambda self, *operands: self._handles.ask(operation, self, *operands)


class _Handle:
    _handles: _Handles

    def __init__(self, handles: _Handles) -> None:
        object.__setattr__(self, "_handles", handles)

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        return self._handles.ask("call", self, arguments, keywords)

    __getattr__, __setattr__, __getitem__ = map(_forwarded, ("getattr", "setattr", "getitem"))
    __bool__, __iter__, __len__, __next__, __str__ = map(_forwarded, ("bool", "iter", "len", "next", "str"))


def serve(names: dict[str, Any]) -> None:
    """In the program's process: offer its names, then do what the tests ask until they end."""
    handles = _Handles(1)
    offered = {name: value for name, value in names.items() if callable(value) or _is_small(value)}
    # `f = str` must be called over here like any other function, or the tests would seem never to call the program.
    offered |= {
        name: partial(kind) for name, kind in offered.items() if isinstance(kind, type) and kind in _TYPES.values()
    }
    handles.channel.send(handles.channel.encoded(offered))
    handles.answer_requests()


def connect() -> tuple[dict[str, Any], _Handles]:
    """In the tests' process: the program's names, and the connection that they work through."""
    handles = _Handles(-1)
    return {name: value for name, value in handles.channel.receive().items() if not name.startswith("__")}, handles


def _is_small(value: Any) -> bool:
    """A program's tables stay with it: no test reads them, and copying them could take longer than the test."""
    return not isinstance(value, (*_CONTAINERS.values(), dict))
