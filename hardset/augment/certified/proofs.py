"""Solving with sympy, exactly and completely: what comes back is every solution, with the steps that find them."""

from collections.abc import Callable, Iterable, Sequence
from math import prod
from random import Random
from typing import NamedTuple

from sympy import QQ, ring
from sympy.polys.solvers import solve_lin_sys

from hardset.augment.certified.notation import RING, K, Polynomial, Rational, X, Y, balanced, listed, tex

_UNIVARIATE = ring("T", QQ)[0]  # factors faster than a ring of three letters


class Solved(NamedTuple):
    """This holds the solutions of a sub-problem, and the steps that find them."""

    values: Sequence[Rational]
    """Every solution. There are none if it has none, or if they cannot all be listed exactly."""
    steps: Sequence[str] = ()

    def then(self, value_of: Callable[[Rational], Rational]) -> "Solved":
        """Return the solutions with a function applied to each."""
        return Solved([value_of(value) for value in self.values], self.steps)

    def only(self, pick: Callable[[Iterable[Rational]], Rational]) -> "Solved":
        """Keep the one solution that `pick` chooses, for a statement that asks for the least or the greatest."""
        return Solved([pick(self.values)] if self.values else [], self.steps)


class Puzzle(NamedTuple):
    """A puzzle is a generated sub-problem: its statement, the first steps of its solution, and its proof."""

    statement: str
    steps: Sequence[str]
    solved: Solved
    """The solutions, worked out from the statement's numbers alone, never from the value that it was built for."""


Family = Callable[[int, int, Random], Puzzle | None]
"""A family drafts a puzzle from a value, a level of 1 to 3 and a source of chance.

The draft may miss the value, and only a proved one is used.
"""


def roots(
    equation: Polynomial, above: Rational | None = None, below: Rational | None = None, whole: bool = False
) -> Solved:
    """Return the real or whole solutions of `equation = 0`, in one letter, between two bounds.

    A root on a bound is refused, so it does not matter whether the statement includes the bound.
    """
    if equation.is_ground:
        return Solved([])
    equation = _reduced(equation)
    letter = next(letter for letter in RING.gens if equation.degree(letter) > 0)
    _, factors = _UNIVARIATE({(sum(powers),): coefficient for powers, coefficient in equation.items()}).factor_list()
    bounds = {"inf": None if above is None else QQ(above), "sup": None if below is None else QQ(below)}
    values = [-factor.const() / factor.LC for factor, _ in factors if factor.degree() == 1]
    if {above, below} & set(values):
        return Solved([])
    of_higher_degree = (factor for factor, _ in factors if factor.degree() > 1)
    if not whole and any(_UNIVARIATE.dup_count_real_roots(factor, **bounds) for factor in of_higher_degree):
        return Solved([])  # it has irrational roots, which cannot be listed exactly
    fitting = [
        value
        for value in values
        if (above is None or value > above)
        and (below is None or value < below)
        and (value.denominator == 1 or not whole)
    ]
    if equation.degree(letter) == 1:
        return Solved(fitting, [] if equation.LC == 1 and letter == K else [f"This reduces to ${balanced(equation)}$."])
    written = "".join(f"({tex(factor)})" for factor in _in(letter, factors))
    steps = [f"This reduces to ${tex(equation)} = 0$.", f"That factors as ${written} = 0$."]
    if len(fitting) == 1:
        steps.append(f"Only one {'whole' if whole else 'real'} root fits the conditions.")
    return Solved(fitting, steps)


def linear(*equations: Polynomial) -> Solved:
    """Solve for K, if the linear equations `each = 0` fix it. The steps eliminate the other letters."""
    solution = solve_lin_sys(equations, RING)
    if not solution or K not in solution or not RING(solution[K]).is_ground:
        return Solved([])
    steps, left = [], list(equations)
    for letter in (Y, X):
        having = [equation for equation in left if equation.coeff(letter)]
        left = [equation for equation in left if not equation.coeff(letter)]
        if len(having) > 1:
            pivot, *others = having
            left += [_reduced(other * pivot.coeff(letter) - pivot * other.coeff(letter)) for other in others]
            steps.append(f"Eliminating ${letter}$ leaves {listed(f'${balanced(each)}$' for each in left)}.")
    return Solved([RING(solution[K]).const()], steps)


def choose(total: Polynomial, count: int) -> Polynomial:
    """Return the binomial coefficient, as a polynomial in `total`."""
    return prod((RING(total) - taken) / (taken + 1) for taken in range(count))


def at(polynomial: Polynomial, place: Polynomial | Rational) -> Polynomial:
    """Return the polynomial's value where X is `place`."""
    return polynomial.compose(X, RING(place))


def signed(rng: Random, least: int, most: int) -> int:
    """Draw an integer of either sign, whose size is from `least` to `most`."""
    return rng.choice((-1, 1)) * rng.randint(least, most)


def _reduced(equation: Polynomial) -> Polynomial:
    """Return the equation with whole coefficients that share no factor, the first of them positive."""
    if not equation:
        return equation
    _, whole = equation.monic().clear_denoms()
    return whole


def _in(letter: Polynomial, factors: Iterable[tuple[Polynomial, int]]) -> list[Polynomial]:
    """Return the factors as polynomials in this letter, each as often as it divides."""
    found = []
    for factor, times in factors:
        in_letter = sum(coefficient * letter**power for (power,), coefficient in factor.items())
        found += [in_letter] * times
    return found
