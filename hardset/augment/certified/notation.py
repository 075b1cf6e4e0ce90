"""Writing sympy's polynomials and numbers as LaTeX. sympy's own printer would take longer than the proofs."""

from collections.abc import Iterable
from math import isqrt
from typing import Any, TypeAlias

from sympy import QQ, ring
from sympy.ntheory.factor_ import core

Polynomial: TypeAlias = Any
Rational: TypeAlias = Any

RING, K, X, Y = ring("K,X,Y", QQ)
"""K is the number that a sub-problem defines. Each capital in a formula is later given a letter that is free."""


def tex(value: Polynomial | Rational) -> str:
    """Return a polynomial or a rational number as LaTeX."""
    text = ""
    for powers, coefficient in RING(value).terms():
        letters = "".join(_power(name, power) for name, power in zip("KXY", powers, strict=True) if power)
        size = abs(coefficient)
        digits = rf"\frac{{{size.numerator}}}{{{size.denominator}}}" if size.denominator > 1 else str(size)
        if text:
            text += " - " if coefficient < 0 else " + "
        elif coefficient < 0:
            text = "-"
        text += letters if letters and size == 1 else digits + letters
    return text or "0"


def _power(name: str, exponent: int) -> str:
    return f"{name}^{exponent}" if exponent > 1 else name


def summed(*terms: tuple[int, str]) -> str:
    """Write a sum of terms that are not polynomials, each with its coefficient: (2, "A"), (-1, "B") as 2A - B."""
    parts = []
    for coefficient, name in terms:
        if coefficient:
            sign = "-" if coefficient < 0 else "+"
            digits = "" if name and abs(coefficient) == 1 else str(abs(coefficient))
            parts.append(f"{sign} {digits}{name}")
    text = " ".join(parts).removeprefix("+ ")
    return "-" + text[2:] if text.startswith("- ") else text


def balanced(equation: Polynomial) -> str:
    """Write `equation = 0` with the constant on the right."""
    return f"{tex(equation - equation.const())} = {tex(-equation.const())}"


def surd(square: int) -> str:
    """Write the square root in its simplest form."""
    under = int(core(square))
    outside = isqrt(square // under)
    if under == 1:
        return str(outside)
    root = rf"\sqrt{{{under}}}"
    return f"{outside}{root}" if outside > 1 else root


def ordinal(number: int) -> str:
    """Write 1 as 1st, and 12 as 12th."""
    if 10 < number % 100 < 14:
        return f"{number}th"
    suffix = {1: "st", 2: "nd", 3: "rd"}.get(number % 10, "th")
    return f"{number}{suffix}"


def listed(items: Iterable[object]) -> str:
    """Write the items as "1, 2 and 3"."""
    *others, last = map(str, items)
    return f"{', '.join(others)} and {last}" if others else last
