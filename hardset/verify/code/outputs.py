"""Is a program's output the expected one? Pure functions."""

import math
import re
from typing import Any

_INTEGER = re.compile(rb"[-+]?\d+")
_REAL = re.compile(rb"[-+]?(?:\d++\.?\d*+|\.\d++)(?:[eE][-+]?\d++)?")


def same_output(expected: bytes, printed: bytes, tolerance: float | None, any_case: bool) -> bool:
    """Compare outputs token by token, as contest checkers do. Spacing and line ends do not matter; every token does."""
    if any_case:
        expected, printed = expected.lower(), printed.lower()
    wanted = expected.split()
    found = printed.split(maxsplit=len(wanted))
    if len(wanted) != len(found):
        return False
    return all(one == other or _near(one, other, tolerance) for one, other in zip(wanted, found, strict=True))


def same_result(expected: Any, returned: Any, tolerance: float | None) -> bool:
    """Say whether a function returned the expected result.

    Both have been through JSON, so a tuple is a list and no object has a say in its own comparison.
    """
    if isinstance(expected, list) and isinstance(returned, list):
        pairs = zip(expected, returned, strict=False)
        return len(expected) == len(returned) and all(same_result(one, other, tolerance) for one, other in pairs)
    if isinstance(expected, dict) and isinstance(returned, dict):
        if expected.keys() != returned.keys():
            return False
        return all(same_result(expected[key], returned[key], tolerance) for key in expected)
    if expected == returned:
        return True
    may_round = isinstance(expected, float) or (tolerance is not None and isinstance(returned, float))
    return may_round and {type(expected), type(returned)} <= {int, float} and _close(expected, returned, tolerance)


def _near(expected: bytes, printed: bytes, tolerance: float | None) -> bool:
    """Say whether two tokens are numbers that differ by no more than the tolerance.

    Two integers are never merely near. An expected integer admits a decimal only if the problem has a tolerance.
    """
    if not (len(expected) < 400 and len(printed) < 400 and _REAL.fullmatch(expected) and _REAL.fullmatch(printed)):
        return False
    if b"." not in expected and (tolerance is None or _INTEGER.fullmatch(printed)):
        return False
    return _close(float(expected), float(printed), tolerance)


def _close(expected: float, found: float, tolerance: float | None) -> bool:
    try:
        allowed = max(1e-6, 1e-12 * abs(expected)) if tolerance is None else tolerance * max(1, abs(expected))
        return math.isfinite(expected) and abs(expected - found) <= allowed * (1 + 1e-6)
    except OverflowError:
        return False
