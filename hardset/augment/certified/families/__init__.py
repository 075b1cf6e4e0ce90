"""The kinds of sub-problem, each with the values that it makes a natural problem of."""

from typing import NamedTuple

from hardset.augment.certified.families import (
    algebra,
    arithmetic,
    calculus,
    combinatorics,
    geometry,
    number_theory,
    sequences,
)
from hardset.augment.certified.proofs import Family

LARGEST = 10**9


class Kind(NamedTuple):
    """A kind holds a family, and the least and the greatest value that it makes a natural problem of."""

    draft: Family
    least: int = 2
    most: int = LARGEST


FAMILIES = {
    kind.draft.__name__: kind
    for kind in (
        Kind(algebra.linear_system),
        Kind(algebra.polynomial_root, most=300),
        Kind(algebra.radical_equation, most=5000),
        Kind(algebra.logarithms, most=1000),
        Kind(algebra.vieta, most=5000),
        Kind(algebra.polynomial_remainder, most=5000),
        Kind(algebra.rates, 3, 60),
        Kind(number_theory.remainders, 10, 50_000),
        Kind(number_theory.congruence, 3, 300),
        Kind(number_theory.common_divisor, 3, 100_000),
        Kind(number_theory.modular_power, most=60),
        Kind(number_theory.factorial_power, 5, 3000),
        Kind(number_theory.diophantine, most=150),
        Kind(combinatorics.selections, 5, 60),
        Kind(combinatorics.inclusion_exclusion, 12, 100_000),
        Kind(combinatorics.drawing, most=25),
        Kind(combinatorics.binomial_coefficient, most=40),
        Kind(geometry.polygon, 5, 120),
        Kind(geometry.right_triangle, most=100),
        Kind(geometry.rectangle, 3, 300),
        Kind(geometry.coordinates, most=3000),
        Kind(geometry.circle, 3, 100),
        Kind(sequences.arithmetic_sequence),
        Kind(sequences.geometric_sequence),
        Kind(sequences.recurrence),
        Kind(calculus.extremum, most=3000),
        Kind(calculus.integral, most=300),
        Kind(calculus.tangent, most=3000),
    )
}

ARITHMETIC = {
    draft.__name__: Kind(draft)
    for draft in (arithmetic.addition, arithmetic.subtraction, arithmetic.multiplication, arithmetic.division)
}
"""The families of level 0. The others have levels 1 to 3."""
