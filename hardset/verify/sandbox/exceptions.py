"""Raising in one process what was raised in the other.

A class of the program's is mirrored by a new, empty one. So the tests can catch it, and run none of its code.
"""

import builtins
import importlib
from contextlib import suppress
from typing import Any

FROM_THE_PROGRAM = "raised by the program"
_SHARED_MODULES = ("binascii", "decimal", "json.decoder", "numpy.linalg", "queue", "_queue", "re", "statistics")
"""The modules whose exceptions are the same classes on both sides. None of those can skip or end a test."""


def is_exception_class(value: Any) -> bool:
    return issubclass(type(value), type) and issubclass(value, Exception)


def shared_class(module: str, name: str) -> type[Exception] | None:
    """Return the exception of this name, if it is built in or belongs to a well-known module."""
    if module != "builtins" and module not in _SHARED_MODULES:
        return None
    found = getattr(builtins if module == "builtins" else importlib.import_module(module), name, None)
    return found if is_exception_class(found) else None


def mirror_class(name: str, bases: list[type[Exception]]) -> type[Exception]:
    """Make the stand-in for a class of the other side's."""
    return type(name, tuple(bases) or (Exception,), {"__str__": lambda error: error.__dict__.get("_message", "")})


def described(error: Exception) -> list[Any]:
    """List what `rebuilt` needs."""
    attributes = {name: value for name, value in vars(error).items() if not name.startswith("_")}
    return [type(error), str(error), error.args, attributes]


def rebuilt(kind: Any, message: str, arguments: tuple[Any, ...], attributes: dict[str, Any]) -> Exception:
    """Make an exception with the class, text, arguments and attributes of the other side's."""
    if not is_exception_class(kind):
        kind = RuntimeError
    error: Exception = kind.__new__(kind)
    error.args = tuple(arguments)
    error.add_note(FROM_THE_PROGRAM)
    vars(error).update({name: value for name, value in attributes.items() if not name.startswith("_")})
    vars(error)["_message"] = str(message)
    with suppress(Exception):
        if str(error) != message:  # an OSError, for one, makes its text of more than its arguments
            error.args = (message,)
    return error
