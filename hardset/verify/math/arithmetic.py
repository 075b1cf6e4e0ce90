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
_REPEATING_DECIMAL = r"\d*\.\d*\\overline\{\d+\}"  # 0.1\overline{6}
_NUMERAL = r"(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+(?![\d.]))?"  # 12, .5, 1.2e-3
_SYMBOL = r"\\[a-zA-Z]+|!!|\S"  # \frac, !! or any one character
_TOKEN = re.compile(f"{_REPEATING_DECIMAL}|{_NUMERAL}|{_SYMBOL}")
_MIXED = re.compile(r"(?<![\d.^_/])(\d+) ?\\frac ?\{ ?(\d+) ?\} ?\{ ?(\d+) ?\}")  # 2\frac{1}{3}
_CLOSING = {"(": ")", "[": "]", "{": "}"}
_DIVIDE = ("/", "\\div")


class _NotArithmetic(Exception):
    """The expression needs the symbolic back end."""


@lru_cache(maxsize=4096)
def evaluate(text: str) -> Number | None:
    """Return the value of normalised LaTeX, or None if it is more than arithmetic or too large.

    Each variable stands for a large whole number of its own, so two rational functions that agree here are the same.
    """
    parser = _Parser(_TOKEN.findall(spell_mixed_numbers(text)))
    try:
        number = parser.whole()
        return number if parser.is_exact else _decimal(number)
    except (_NotArithmetic, ArithmeticError, ValueError, RecursionError):
        return None


def literal(text: str) -> Fraction:
    """Read a numeral, which may repeat or have an exponent. Raise ValueError if it is too long to be worth reading."""
    if repeating := re.fullmatch(r"(\d*\.(\d*))\\overline\{(\d+)\}", text):
        fixed_part, fixed_decimals, repeated = repeating.groups()
        period = Fraction(int(repeated), 10 ** len(repeated) - 1)
        return Fraction("0" + fixed_part) + period * Fraction(1, 10 ** len(fixed_decimals))
    exponent = re.split("[eE]", text + "e")[1]  # empty if there is none
    if len(exponent.lstrip("+-")) > 3:
        raise ValueError(text)
    return Fraction(text)


def spell_mixed_numbers(text: str) -> str:
    return _MIXED.sub(_mixed_number, text)


def _mixed_number(found: re.Match[str]) -> str:
    whole, numerator, denominator = found.groups()
    is_proper = len(found[0]) < 100 and int(numerator) < int(denominator)
    return f"({whole}+{numerator}/{denominator})" if is_proper else found[0]


class _Parser:
    """A _Parser evaluates a list of tokens by recursive descent."""

    def __init__(self, tokens: list[str]) -> None:
        self._tokens = tokens[::-1]
        self.is_exact = True

    def whole(self) -> Fraction:
        number = self._sum()
        if self._tokens:
            raise _NotArithmetic
        return number

    def _sum(self) -> Fraction:
        total = self._product()
        while sign := self._take("+", "-"):
            term = self._product()
            total = _checked(total + term if sign == "+" else total - term)
            if not self.is_exact and abs(total) * 10**10 < abs(term):  # what is left may be only rounding error
                raise _NotArithmetic
        return total

    def _product(self) -> Fraction:
        product, last = self._signed(), ""
        while self._tokens and self._tokens[-1] not in ("+", "-", *_CLOSING.values()):
            operator = self._take("*", "\\cdot", "\\times", *_DIVIDE)
            # "1/2x" may mean either of two things, and "2 3" means nothing.
            if not operator and (last in _DIVIDE or self._tokens[-1][0] in ".0123456789"):
                raise _NotArithmetic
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
            raise _NotArithmetic
        token = self._tokens.pop()
        if token in _CLOSING:
            number = self._sum()
            if not self._take(_CLOSING[token]):
                raise _NotArithmetic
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
        raise _NotArithmetic

    def _power(self, base: Fraction, exponent: Fraction) -> Fraction:
        if not -_MAX_BITS <= exponent <= _MAX_BITS:
            raise _NotArithmetic
        if exponent.denominator == 1:
            if _bits(base) * abs(exponent) > 2 * _MAX_BITS:
                raise _NotArithmetic
            return _checked(base**exponent.numerator)
        if base < 0 or _bits(base) > 1000:
            raise _NotArithmetic
        if exponent.denominator < 100:
            root = Fraction(*(round(part ** (1 / exponent.denominator)) for part in base.as_integer_ratio()))
            if root**exponent.denominator == base:
                return self._power(root, Fraction(exponent.numerator))
        self.is_exact = False
        power = _PRECISE.power(_decimal(base), _decimal(exponent))
        if not power:
            raise _NotArithmetic
        return _checked(Fraction(power))

    def _take(self, *wanted: str) -> str:
        return self._tokens.pop() if self._tokens and self._tokens[-1] in wanted else ""


def _checked(number: Fraction) -> Fraction:
    if _bits(number) > _MAX_BITS:
        raise _NotArithmetic
    return number


def _bits(number: Fraction) -> int:
    return max(number.numerator.bit_length(), number.denominator.bit_length())


def _count(number: Fraction) -> int:
    if number.denominator != 1 or not 0 <= number <= _MAX_COUNT:
        raise _NotArithmetic
    return number.numerator


def _decimal(number: Fraction) -> Decimal:
    return _PRECISE.divide(Decimal(number.numerator), Decimal(number.denominator))
