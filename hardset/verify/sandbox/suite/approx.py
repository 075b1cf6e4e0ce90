"""`pytest.approx`, with pytest's documented tolerances."""

import builtins
import math
from collections.abc import Mapping
from decimal import Decimal
from numbers import Complex
from typing import Any

_RELATIVE, _ABSOLUTE = 1e-6, 1e-12


class Approx:
    """An Approx is equal to numbers near the expected one, or to a sequence or mapping of such numbers."""

    __array_ufunc__ = None  # so that an array on the left leaves the comparison to this class
    __hash__ = None  # type: ignore[assignment]

    def __init__(self, expected: Any, rel: Any = None, abs: Any = None, nan_ok: bool = False) -> None:
        self.expected, self._relative, self._absolute, self._nan_ok = expected, rel, abs, nan_ok

    def __eq__(self, actual: object) -> bool:
        if _is_array(actual) and _is_number(self.expected):
            return all(self._matches(self.expected, item) for item in actual.flat)  # type: ignore[attr-defined]
        return self._matches(self.expected, actual)

    def __bool__(self) -> bool:
        raise AssertionError("approx() means nothing unless it is compared with something")

    def _matches(self, expected: Any, actual: Any) -> bool:
        expected, actual = (each.tolist() if _is_array(each) else each for each in (expected, actual))
        if isinstance(expected, Mapping):
            has_the_keys = isinstance(actual, Mapping) and expected.keys() == actual.keys()
            return has_the_keys and all(self._matches(expected[key], actual[key]) for key in expected)
        if isinstance(expected, list | tuple):
            has_the_length = isinstance(actual, list | tuple) and len(expected) == len(actual)
            return has_the_length and all(map(self._matches, expected, actual))
        if isinstance(expected, bool):
            return actual is expected
        if not (_is_number(expected) and _is_number(actual)):
            return bool(expected == actual)
        return self._is_near(expected, actual)

    def _is_near(self, expected: Any, actual: Any) -> bool:
        if expected == actual:
            return True
        if expected != expected:  # NaN, which may be complex or a Decimal
            return bool(self._nan_ok and actual != actual)
        if builtins.abs(expected) == math.inf:
            return False
        allowed = _ABSOLUTE if self._absolute is None else float(self._absolute)
        if self._relative is not None or self._absolute is None:
            relative = _RELATIVE if self._relative is None else float(self._relative)
            allowed = max(allowed, relative * float(builtins.abs(expected)))
        return bool(builtins.abs(expected - actual) <= allowed)


def _is_number(value: Any) -> bool:
    return isinstance(value, Complex | Decimal)


def _is_array(value: Any) -> bool:
    return type(value).__module__ == "numpy" and type(value).__name__ == "ndarray"
