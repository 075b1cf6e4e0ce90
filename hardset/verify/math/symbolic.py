"""The symbolic back end. It runs in a worker process, which supplies the limits on time and memory.

math-verify's parser reads each expression. Its own comparison rounds to six decimals and folds letter case, so where
the two expressions can be evaluated they are compared here, to forty digits at several points.
"""

import logging
import random
import re
from collections.abc import Iterator
from decimal import Decimal
from fractions import Fraction
from functools import lru_cache
from typing import Any

import sympy
from latex2sympy2_extended.latex2sympy2 import ConversionConfig, latex2sympy
from math_verify import verify

from hardset.verify.math.arithmetic import Number, literal, spell_mixed_numbers
from hardset.verify.math.compare import same_answer

logging.getLogger("math_verify").setLevel(logging.ERROR)  # it warns that its own time-out is off

_DIGITS = 60
_TOLERANCE = sympy.Float("1e-40")
_CONVERSION = ConversionConfig(interpret_as_mixed_fractions=False, lowercase_symbols=False)
_DECIMAL = re.compile(r"(?:(?<!\d)\d++)?\.(?:\d*+\\overline\{\d+\}|\d+)")
_STEPS = (sympy.floor, sympy.ceiling, sympy.Mod, sympy.Max, sympy.Min, sympy.Abs)
_SIGN_MATTERS = (sympy.Abs, sympy.Max, sympy.Min, sympy.sign)


def compare(gold: str, given: str, question: str) -> bool:
    return same_answer(gold, given, question, _Sympy())


class _Sympy:
    def equal(self, one: str, other: str) -> bool:
        a, b = _parse(one), _parse(other)
        if a is None or b is None:
            return False
        if a == b:
            return True
        agreed = 0
        for point, (x, y) in _samples(a, b):
            gap = _at(a - b, point)
            if gap is not None and abs(gap) > _TOLERANCE * max(abs(x), abs(y)):
                return False
            if not point and gap:  # constants that differ far down, as 2^2024 and 2^2024 + 1 do
                return bool(abs(gap) < _TOLERANCE * min(1, abs(x)))
            agreed += 1
        if agreed >= (2 if a.free_symbols | b.free_symbols else 1):
            return True
        return bool(a.free_symbols) and a.free_symbols == b.free_symbols and verify(a, b, timeout_seconds=None)

    def same_equation(self, one: str, other: str) -> bool:
        a, b = _parse(one), _parse(other)
        if a is None or b is None:
            return False
        ratios = [x / y if y else sympy.S.Zero for _, (x, y) in _samples(a, b) if x or y]
        return len(ratios) > 1 and all(abs(ratio - ratios[0]) < _TOLERANCE * abs(ratios[0]) for ratio in ratios)

    def value(self, text: str) -> Number | None:
        expression = _parse(text)
        number = None if expression is None or expression.free_symbols else _at(expression, {})
        if number is None or not number.is_real or not 1e-300 < abs(number) < 1e300:
            return None
        rational = Fraction(str(number)).limit_denominator(10**12)
        return rational if abs(number - sympy.Rational(rational)) < _TOLERANCE * abs(number) else Decimal(str(number))


@lru_cache(maxsize=4096)
def _parse(text: str) -> Any:
    """Parse LaTeX into a sympy expression with exact numbers, or return None."""
    try:
        exact = _DECIMAL.sub(lambda found: f"({literal(found[0])})", spell_mixed_numbers(text))
        exact = re.sub(r"((?<!\d)\d++|\([^()]*+\))\s*°", r"(\\frac{\1\\pi}{180})", exact)
        parsed = latex2sympy(exact, normalization_config=None, conversion_config=_CONVERSION)
        constants = {"i": sympy.I, "e": sympy.E}
        parsed = parsed.xreplace(
            {symbol: constants[symbol.name] for symbol in parsed.free_symbols if symbol.name in constants}
        )
    except Exception:  # the parser raises a bare Exception
        return None
    return parsed if isinstance(parsed, sympy.Expr) and not parsed.is_Matrix else None


def _samples(a: Any, b: Any) -> Iterator[tuple[dict[Any, Any], tuple[Any, Any]]]:
    """Yield the points at which both expressions have a value, with those values. Skip any outside the real domain."""
    symbols = sorted(a.free_symbols | b.free_symbols, key=str)
    both = sympy.Tuple(a, b)
    may_be_complex = not symbols or both.has(sympy.I)
    for point in _points(symbols, signed=both.has(*_SIGN_MATTERS), far=both.has(*_STEPS)):
        x, y = _at(a, point), _at(b, point)
        if x is not None and y is not None and (may_be_complex or (x.is_real and y.is_real)):
            yield point, (x, y)


def _points(symbols: list[Any], signed: bool, far: bool) -> Iterator[dict[Any, Any]]:
    """Yield the points at which to compare two expressions.

    Variables are positive unless an absolute value makes their sign matter, and k, m and n are whole.

    With `far`, some points are large: a step function can agree with another over a long first stretch.
    """
    if not symbols:
        yield {}
        return
    rng = random.Random(0)
    for trial in range(12):
        point = {}
        for symbol in symbols:
            if symbol.name in "kmnN" or trial % 3 == 2:
                value = sympy.Integer(rng.randint(1, 4) + trial if trial % 2 else rng.randint(2, 23))
            else:
                value = sympy.Rational(rng.randint(50, 950), 1009 if trial % 3 else 101)
            if far and trial >= 8:
                value += rng.randint(500, 5000)
            point[symbol] = -value if signed and trial < 10 and rng.random() < 0.5 else value
        yield point


def _at(expression: Any, point: dict[Any, Any]) -> Any:
    """Return the value at a point as a finite number, or None if there is none. What cancels beyond all digits is 0."""
    try:
        number = expression.xreplace(point).doit().evalf(_DIGITS, maxn=4000 if not point else 200)
        if not (number.is_number and number.is_finite):
            return None
        real, imaginary = (part if part.is_comparable else sympy.S.Zero for part in number.as_real_imag())
    except (ArithmeticError, ValueError, TypeError, NotImplementedError, AttributeError):
        return None
    return real + imaginary * sympy.I if real.is_Number and imaginary.is_Number else None
