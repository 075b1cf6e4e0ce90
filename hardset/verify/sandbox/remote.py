"""Letting assert tests in one process call a program in another.

The tests hold the expected values and do the comparing, so the program must not share their process. Plain data crosses
as a copy. Any other object stays with the program, and the tests get a handle on it that is equal only to itself.
"""

import io
import operator
import os
import sys
from collections import deque
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

from hardset.verify.sandbox import exceptions
from hardset.verify.sandbox.changeables import CHANGEABLE, MutableContainers, items_of, refill
from hardset.verify.sandbox.channel import COLLECTIONS, TYPES, Channel, Message
from hardset.verify.sandbox.handles import ARITHMETIC, ObjectOfTheProgram, ObjectOfTheTests
from hardset.verify.sandbox.protocol import Exit

_OPEN_TO_THE_PROGRAM = ("call", "getitem", "bool", "iter", "len", "next")
_NAMES_OF_A_FUNCTION = ("__name__", "__qualname__")  # a decorator copies these
_STREAMS = ("stdout", "stderr")
_MOST_WATCHED = 16
_OPERATIONS: dict[str, Callable[..., Any]] = {
    "call": lambda function, arguments, keywords: function(*arguments, **keywords),
    "defines": lambda value, method: getattr(type(value), method, None) is not getattr(object, method, None),
    "enter": lambda manager: manager.__enter__(),
    "exit": lambda manager, kind: bool(manager.__exit__(kind, kind and kind.__new__(kind), None)),
    "refill": lambda owner, name, items: refill(getattr(owner, name), items),
    "state": lambda value: (type(value), _fields(value)),
    **{name: getattr(operator, f"__{name}__") for name in ("eq", "getitem", "setitem", "delitem", *ARITHMETIC)},
    **{each.__name__: each for each in (getattr, setattr, isinstance, bool, iter, len, next, repr, reversed, str)},
}


class _Attribute(NamedTuple):
    """An _Attribute is the tests' copy of a container that an object of the program's holds, as in `node.children`."""

    owner: Any
    name: str
    copy: Any
    changeables: MutableContainers


class Connection:
    """A Connection keeps one side's own objects, by number, and its handles on the other side's.

    The two sides count in opposite directions.
    """

    def __init__(self, is_of_the_tests: bool) -> None:
        self._is_of_the_tests = is_of_the_tests
        self.uses = 0
        """How many times this side has asked something of the other."""
        self._objects: dict[int, Any] = {}
        self._numbers: dict[int, int] = {}
        self._printed: list[io.StringIO] = []
        self._watched: deque[_Attribute] = deque(maxlen=_MOST_WATCHED)
        self.channel = Channel(self._reference_to, self._object_for)
        self.operations = dict(_OPERATIONS)

    def ask(self, operation: str, *operands: Any) -> Any:
        """Have the other side do an operation, and return its result or raise its exception."""
        self.uses += 1
        self._write_back()
        return self.ask_uncounted(operation, *operands)

    def ask_uncounted(self, operation: str, *operands: Any) -> Any:
        """Do as `ask`, for a step that tests nothing, such as an import."""
        changeables = MutableContainers()
        self.channel.send(self.channel.encoded(operation, operands, changeables))
        reply = self.answer_requests()
        printed, changes, outcome = self.channel.decoded(reply, changeables)
        for stream, text in zip(_STREAMS, printed, strict=False):
            getattr(sys, stream).write(text)
        changeables.apply(changes)
        if reply.name == "raised":
            raise exceptions.rebuilt(*outcome)
        if operation == "getattr" and self._is_of_the_tests and isinstance(outcome, CHANGEABLE):
            owner, name = operands
            changeables.remember_contents()
            self._watched.append(_Attribute(owner, name, outcome, changeables))
        return outcome

    def answer_requests(self) -> Message:
        """Do what the other side asks until a reply comes, and return that."""
        while True:
            message = self.channel.receive()
            if message.name in ("returned", "raised"):
                return message
            self.channel.send(self._reply(message))

    def adopt(self, forwards_printing: bool, keeps_arrays: bool) -> None:
        """Set the program's process up for what these tests need beyond the usual."""
        self.channel.keeps_arrays = keeps_arrays
        if forwards_printing:
            self._printed = [io.StringIO(), io.StringIO()]
            sys.stdout, sys.stderr = self._printed

    def _write_back(self) -> None:
        """Tell the program of a change such as `node.children.append(child)`, which was made to a copy."""
        for attribute in self._watched:
            if attribute.changeables.changes():
                attribute.changeables.remember_contents()
                self.ask_uncounted("refill", attribute.owner, attribute.name, items_of(attribute.copy))

    def _reply(self, request: Message) -> bytes:
        changeables = MutableContainers()
        operands = self.channel.decoded(request, changeables)
        if self._is_of_the_tests and not self._is_allowed(request.name, *operands):
            os._exit(Exit.WRONG)
        changeables.remember_contents()
        try:
            ending, outcome = "returned", self.operations[request.name](*operands)
        except MemoryError:
            raise
        except Exception as error:
            ending, outcome = "raised", self._described(error)
        try:
            return self.channel.encoded(ending, (self._take_printed(), changeables.changes(), outcome), changeables)
        except RecursionError as error:
            return self.channel.encoded("raised", ((), (), self._described(error)), MutableContainers())

    def _described(self, error: Exception) -> tuple[Any, ...]:
        kind, message, *details = exceptions.described(error)
        if self._is_of_the_tests:  # the details could hold an expected value
            return kind, message, (message,), {}
        return kind, message, *details

    def _take_printed(self) -> tuple[str, ...]:
        texts = tuple(stream.getvalue() for stream in self._printed)
        for stream in self._printed:
            stream.seek(0)
            stream.truncate()
        return texts

    def _is_allowed(self, operation: str, target: Any, *operands: Any) -> bool:
        """Say whether the program may do this with what the tests passed it. Nothing leads to their frames."""
        if self._numbers.get(id(target), 0) >= 0:
            return False
        is_data = type(target).__module__ == "__main__" or type(target) in (io.StringIO, io.BytesIO)  # a list's node
        if operation == "getattr" and operands[0] in _NAMES_OF_A_FUNCTION:
            return True
        if operation in ("getattr", "setattr"):
            return is_data and not str(operands[0]).startswith("_")
        return is_data if operation == "str" else operation in _OPEN_TO_THE_PROGRAM

    def _reference_to(self, value: Any) -> list[Any]:
        """Describe an object as its number, its class's name and, for a class of exceptions, its bases."""
        is_exception = exceptions.is_exception_class(value)
        is_shared = is_exception and exceptions.shared_class(value.__module__, value.__name__) is value
        if is_shared:
            return [None, value.__name__, value.__module__]
        if id(value) not in self._numbers:
            count = len(self._objects) + 1
            self._remember(-count if self._is_of_the_tests else count, value)
        number = self._numbers[id(value)]
        if not is_exception:
            return [number, type(value).__name__, None]
        bases = [self._reference_to(base) for base in value.__bases__ if exceptions.is_exception_class(base)]
        return [number, value.__name__, bases]

    def _object_for(self, reference: list[Any]) -> Any:
        number, name, origin = reference
        if number is None:
            return exceptions.shared_class(origin, name)
        if number not in self._objects:
            if (number < 0) == self._is_of_the_tests:
                raise LookupError("no object of ours has this number")
            if origin is None:
                handle_class = ObjectOfTheProgram if self._is_of_the_tests else ObjectOfTheTests
                made: Any = handle_class(self, name)
            else:
                bases = filter(exceptions.is_exception_class, map(self._object_for, origin))
                made = exceptions.mirror_class(name, list(bases))
            self._remember(number, made)
        return self._objects[number]

    def _remember(self, number: int, value: Any) -> None:
        self._objects[number], self._numbers[id(value)] = value, number


def _fields(value: Any) -> dict[str, Any]:
    """Return an object's attributes, whether it keeps them in a dict or in slots."""
    slots = [name for kind in type(value).__mro__ for name in vars(kind).get("__slots__", ())]
    return getattr(value, "__dict__", {}) | {name: getattr(value, name) for name in slots if hasattr(value, name)}


def serve(offered: dict[str, Any], names: dict[str, Any]) -> None:
    """Offer these values from the program's process, and do what the tests ask until they end.

    The tests may import any of `names`.
    """
    connection = Connection(is_of_the_tests=False)
    offered = {name: _as_its_own(value) for name, value in offered.items() if callable(value) or _is_small(value)}
    connection.operations["import"] = lambda name: [_as_its_own(names[name])] if name in names else []
    connection.operations["adopt"] = connection.adopt
    connection.channel.send(connection.channel.encoded("offered", offered, MutableContainers()))
    connection.answer_requests()


def connect() -> tuple[dict[str, Any], Connection]:
    """Connect from the tests' process, and return the program's names and the connection that they work through."""
    connection = Connection(is_of_the_tests=True)
    offered = connection.channel.decoded(connection.channel.receive(), MutableContainers())
    return {name: disarmed(value) for name, value in offered.items() if not name.startswith("__")}, connection


def disarmed(value: Any) -> Any:
    """Replace an exception class that would catch AssertionError with a subclass that does not.

    With `MyError = Exception`, a test's `except MyError` would catch the test's own failure.
    """
    if exceptions.is_exception_class(value) and issubclass(AssertionError, value):
        return exceptions.mirror_class(value.__name__, [value])
    return value


def _as_its_own(value: Any) -> Any:
    """Wrap a built-in type, so that it stays in the program's process and is called there.

    `f = str` must be called over here like any other function, or the tests would seem never to call the program.
    """
    return partial(value) if isinstance(value, type) and value in TYPES.values() else value


def _is_small(value: Any) -> bool:
    """Say whether a value is not a collection, and so is cheap to send.

    A program's tables stay with it unless a test imports them, as copying them could take longer than the test.
    """
    return not isinstance(value, tuple(COLLECTIONS.values()))
