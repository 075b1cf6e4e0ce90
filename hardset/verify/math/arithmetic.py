"""Evaluating ordinary arithmetic without sympy: exactly where it is rational, and within bounds of size."""

import hashlib
import math
import re
from decimal import Context, Decimal
from fractions import Fraction
from functools import lru_cache

Number = Fraction | Decimal
"""A Fraction is exact. A Decimal is good to fifty digits."""

_MAX_BITS = 40_000
_MAX_COUNT = 3000
_PRECISE = Context(prec=70, Emin=-5000, Emax=5000)
_PI = Fraction("3.1415926535897932384626433832795028841971693993751058209749445923078164")
_TOKEN = re.compile(r"\d*\.\d*\\overline\{\d+\}|(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+(?![\d.]))?|\\[a-zA-Z]+|!!|\S")
_MIXED = re.compile(r"(?<![\d.^_/])(\d+) ?\\frac ?\{ ?(\d+) ?\} ?\{ ?(\d+) ?\}")
_CLOSING = {"(": ")", "[": "]", "{": "}"}
_DIVIDE = ("/", "\\div")


class _BeyondUs(Exception):
    """The expression needs the symbolic back end."""


@lru_cache(maxsize=4096)
def evaluate(text: str) -> Number | None:
    """The value of normalised LaTeX, or None if it is more than arithmetic or too large.

    Each variable stands for a large whole number of its own, so two rational functions that agree here are the same.
    """
    reader = _Reader(_TOKEN.findall(spell_mixed_numbers(text)))
    try:
        number = reader.whole()
        return number if reader.is_exact else _decimal(number)
    except (_BeyondUs, ArithmeticError, ValueError, RecursionError):
        return None


def literal(text: str) -> Fraction:
    """A numeral, which may repeat or have an exponent. Raises ValueError if it is too long to be worth reading."""
    if repeating := re.fullmatch(r"(\d*\.(\d*))\\overline\{(\d+)\}", text):
        period = Fraction(int(repeating[3]), 10 ** len(repeating[3]) - 1)
        return Fraction("0" + repeating[1]) + period * Fraction(1, 10 ** len(repeating[2]))
    if len(re.split("[eE]", text + "e")[1].lstrip("+-")) > 3:
        raise ValueError(text)
    return Fraction(text)


def spell_mixed_numbers(text: str) -> str:
    return _MIXED.sub(_mixed_number, text)


def _mixed_number(found: re.Match[str]) -> str:
    is_proper = len(found[0]) < 100 and int(found[2]) < int(found[3])
    return f"({found[1]}+{found[2]}/{found[3]})" if is_proper else found[0]


class _Reader:
    def __init__(self, tokens: list[str]) -> None:
        self._tokens = tokens[::-1]
        self.is_exact = True

    def whole(self) -> Fraction:
        number = self._sum()
        if self._tokens:
            raise _BeyondUs
        return number

    def _sum(self) -> Fraction:
        total = self._product()
        while sign := self._take("+", "-"):
            term = self._product()
            total = _checked(total + term if sign == "+" else total - term)
            if not self.is_exact and abs(total) * 10**10 < abs(term):  # what is left may be only rounding error
                raise _BeyondUs
        return total

    def _product(self) -> Fraction:
        product, last = self._signed(), ""
        while self._tokens and self._tokens[-1] not in ("+", "-", *_CLOSING.values()):
            operator = self._take("*", "\\cdot", "\\times", *_DIVIDE)
            # "1/2x" may mean either of two things, and "2 3" means nothing.
            if not operator and (last in _DIVIDE or self._tokens[-1][0] in ".0123456789"):
                raise _BeyondUs
            factor, last = self._signed(), operator
            product = _checked(product / factor if operator in _DIVIDE else product * factor)
        return product

    def _signed(self) -> Fraction:
        if sign := self._take("+", "-"):
            return self._signed() if sign == "+" else -self._signed()
        number = self._atom()
        if self._take("!"):
            number = _checked(Fraction(math.factorial(_count(number))))
        return self._power(number, self._signed()) if self._take("^") else number

    def _atom(self) -> Fraction:
        if not self._tokens:
            raise _BeyondUs
        token = self._tokens.pop()
        if token in _CLOSING:
            number = self._sum()
            if not self._take(_CLOSING[token]):
                raise _BeyondUs
            return number
        if token[0] in ".0123456789":
            return literal(token)
        if token == "\\frac":
            return _checked(self._atom() / self._atom())
        if token == "\\binom":
            return Fraction(math.comb(_count(self._atom()), _count(self._atom())))
        if token == "\\sqrt":
            degree = _count(self._atom()) if self._tokens[-1:] == ["["] else 2
            radicand, sign = self._atom(), 1
            if degree % 2 and radicand < 0:  # the real root, as schools mean it
                radicand, sign = -radicand, -1
            return sign * self._power(radicand, Fraction(1, degree))
        if token == "\\pi":
            self.is_exact = False
            return _PI
        is_call = token in "fghFGP" and self._tokens[-1:] == ["("]
        if token.isascii() and token.isalpha() and token not in "ei" and not is_call:
            return Fraction(int.from_bytes(hashlib.sha256(token.encode()).digest()[:5]))
        raise _BeyondUs

    def _power(self, base: Fraction, exponent: Fraction) -> Fraction:
        if not -_MAX_BITS <= exponent <= _MAX_BITS:
            raise _BeyondUs
        if exponent.denominator == 1:
            if _bits(base) * abs(exponent) > 2 * _MAX_BITS:
                raise _BeyondUs
            return _checked(base**exponent.numerator)
        if base < 0 or _bits(base) > 1000:
            raise _BeyondUs
        if exponent.denominator < 100:
            root = Fraction(*(round(part ** (1 / exponent.denominator)) for part in base.as_integer_ratio()))
            if root**exponent.denominator == base:
                return self._power(root, Fraction(exponent.numerator))
        self.is_exact = False
        if not (power := _PRECISE.power(_decimal(base), _decimal(exponent))):
            raise _BeyondUs
        return _checked(Fraction(power))

    def _take(self, *wanted: str) -> str:
        return self._tokens.pop() if self._tokens and self._tokens[-1] in wanted else ""


def _checked(number: Fraction) -> Fraction:
    if _bits(number) > _MAX_BITS:
        raise _BeyondUs
    return number


def _bits(number: Fraction) -> int:
    return max(number.numerator.bit_length(), number.denominator.bit_length())


def _count(number: Fraction) -> int:
    if number.denominator != 1 or not 0 <= number <= _MAX_COUNT:
        raise _BeyondUs
    return number.numerator


def _decimal(number: Fraction) -> Decimal:
    return _PRECISE.divide(Decimal(number.numerator), Decimal(number.denominator))
