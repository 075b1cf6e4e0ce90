"""Stand-ins for the objects that stay in the other process."""

import os
import sys
from collections.abc import Callable
from typing import Any, NoReturn

from hardset.verify.sandbox.protocol import Exit

ARITHMETIC = ("add", "sub", "mul", "truediv", "floordiv", "mod", "matmul", "and", "or", "xor")
_NEVER_FORWARDED = ("__array", "__annotations__", "__type_params__")
"""The beginnings of the attribute names that are never asked of the other process. NumPy reads memory at the address
in `__array_interface__`, and `functools.wraps` can do without the others."""


def refuse_tests(why: str) -> NoReturn:
    """End the tests' process as ungradable. An exception would not do, as a test might catch it."""
    os.write(2, f"\n{why}".encode(errors="replace"))
    os._exit(Exit.BAD_TESTS)


def fail_program(why: str) -> NoReturn:
    """End the tests' process as failed. A program that could make a test ungradable would dodge its 0."""
    os.write(2, f"\n{why}".encode(errors="replace"))
    os._exit(Exit.WRONG)


def _forwarded(operation: str) -> Callable[..., Any]:
    return lambda self, *operands: self._connection.ask(operation, self, *operands)


class Handle:
    """A Handle stands for an object in the other process, and forwards what both sides may do with one."""

    _connection: Any
    _class_name: str

    def __init__(self, connection: Any, class_name: str) -> None:
        object.__setattr__(self, "_connection", connection)
        object.__setattr__(self, "_class_name", class_name)

    def __call__(self, /, *arguments: Any, **keywords: Any) -> Any:
        return self._connection.ask("call", self, arguments, keywords)

    def __getattr__(self, name: str) -> Any:
        if name.startswith(_NEVER_FORWARDED):
            raise AttributeError(name)
        return self._connection.ask("getattr", self, name)

    __setattr__, __getitem__, __str__ = map(_forwarded, ("setattr", "getitem", "str"))
    __bool__, __iter__, __len__, __next__ = map(_forwarded, ("bool", "iter", "len", "next"))


def _by_the_programs_class(method: str) -> Callable[..., Any]:
    return lambda self, other: getattr(self.__class__, method)(self, other)


class ObjectOfTheTests(Handle):
    """An ObjectOfTheTests is the program's view of an object of the tests', such as a list's node.

    It passes for an instance of the program's class of that name.
    """

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        own = getattr(sys.modules["solution"], self._class_name, None)
        return own if issubclass(type(own), type) else object  # type: ignore[return-value]

    # Programs give ListNode an order, to put nodes on a heap.
    __lt__, __le__, __gt__, __ge__ = map(_by_the_programs_class, ("__lt__", "__le__", "__gt__", "__ge__"))


def _between_two_objects(operation: str) -> Callable[..., Any]:
    """Forward an operator, unless its other operand is plain data, which may be an expected value."""

    def operate(self: Handle, other: Any) -> Any:
        return self._connection.ask(operation, self, other) if type(other) is type(self) else NotImplemented

    return operate


class ObjectOfTheProgram(Handle):
    """An ObjectOfTheProgram is the tests' view of an object of the program's.

    It never equals plain data, and is never shown any to compare.
    """

    __repr__, __reversed__ = map(_forwarded, ("repr", "reversed"))
    __setitem__, __delitem__, __enter__ = map(_forwarded, ("setitem", "delitem", "enter"))
    __hash__ = object.__hash__

    def __eq__(self, other: object) -> bool:
        """Say whether two objects of the program's are equal.

        The program's word is not enough: the two must also have one class and equal attributes, compared here.
        """
        if type(other) is not type(self) or other is self:
            return NotImplemented
        if self._connection.ask("eq", self, other) is not True:
            return False
        (kind, fields), (other_kind, other_fields) = (self._connection.ask("state", each) for each in (self, other))
        return kind is other_kind and type(fields) is dict and bool(fields) and fields == other_fields

    def __exit__(self, kind: Any, error: BaseException | None, _: Any) -> bool:
        """Leave the program's context manager.

        A failed assert in the block is neither shown to the program nor swallowed by it.
        """
        is_from_the_program = "_message" in getattr(error, "__dict__", ())
        swallows = self._connection.ask("exit", self, kind if is_from_the_program else None)
        return is_from_the_program and swallows is True

    def __contains__(self, item: Any) -> bool:
        """Look through the object here, as its own `__contains__` could say yes to everything."""
        if not any(self._connection.ask("defines", self, method) for method in ("__iter__", "__getitem__")):
            fail_program("the tests use `in` on an object of the program's that cannot be iterated over")
        return any(each is item or each == item for each in self)

    def __instancecheck__(self, instance: Any) -> bool:
        return type(instance) is type(self) and self._connection.ask("isinstance", instance, self) is True


for _name in ARITHMETIC:
    setattr(ObjectOfTheProgram, f"__{_name}__", _between_two_objects(_name))
