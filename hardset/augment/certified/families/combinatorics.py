"""Sub-problems of counting and probability. Each function is a `Family`."""

from bisect import bisect_left
from itertools import combinations
from math import comb, lcm
from random import Random

from sympy import QQ, Rational, floor

from hardset.augment.certified.notation import K, X, listed, summed, tex
from hardset.augment.certified.proofs import Puzzle, Solved, choose, roots, signed


def selections(value: int, level: int, rng: Random) -> Puzzle | None:
    """Draft a puzzle on the size of a group, from the number of ways to choose among it."""
    if level == 1:
        players, games = rng.choice((("chess players", "games"), ("fencers", "bouts"), ("debaters", "debates")))
        times, often = rng.choice(((1, "once"), (2, "twice"), (3, "three times")))
        total = times * comb(value, 2)
        return Puzzle(
            f"In a tournament, each of $K$ {players} meets each of the others exactly {often}, "
            f"which makes {total} {games} in all.",
            [rf"Counting the pairs gives ${times if times > 1 else ''}\binom{{K}}{{2}} = {total}$."],
            roots(times * choose(K, 2) - total, above=0, whole=True),
        )
    if level == 2:
        total = value * comb(value - 1, 2)
        return Puzzle(
            f"A society with $K$ members can appoint a chair and two deputies of equal rank, all different people, "
            f"in exactly {total} ways.",
            [rf"Choosing the chair and then the deputies gives $K\binom{{K - 1}}{{2}} = {total}$."],
            roots(K * choose(K - 1, 2) - total, above=0, whole=True),
        )
    seniors = rng.randint(3, 9)
    total = comb(value + seniors, 3) - comb(value, 3)
    return Puzzle(
        f"From {seniors} judges and $K$ clerks, exactly {total} different panels of three people can be formed that "
        "include at least one judge.",
        [rf"Leaving out the panels of clerks alone gives $\binom{{K + {seniors}}}{{3}} - \binom{{K}}{{3}} = {total}$."],
        roots(choose(K + seniors, 3) - choose(K, 3) - total, above=0, whole=True),
    )


def inclusion_exclusion(value: int, level: int, rng: Random) -> Puzzle | None:
    """Draft a puzzle on how many integers have certain divisors."""
    factors = sorted(rng.sample((3, 4, 5, 6, 7, 8, 9, 10, 11, 14, 15), 3 if level == 3 else 2))
    if any(large % small == 0 for small, large in combinations(factors, 2)):
        return None
    groups = [group for size in (1, 2, 3) for group in combinations(factors, size)]
    signs = [((-1) ** (len(group) + 1), lcm(*group)) for group in groups]
    if level == 2:
        signs = [(1, 1), *((-sign, multiple) for sign, multiple in signs)]
    top = bisect_left(
        range(20 * value), value, key=lambda top: sum(sign * (top // multiple) for sign, multiple in signs)
    )
    if top < lcm(*factors[:2]):
        return None
    counts = [(sign, int(floor(Rational(top, multiple)))) for sign, multiple in signs]
    condition = (
        f"divisible by {factors[0]} or by {factors[1]}, or by both",
        f"divisible by neither {factors[0]} nor {factors[1]}",
        f"divisible by at least one of {listed(factors)}",
    )[level - 1]
    multiples = [multiple for _, multiple in signs if multiple > 1]
    return Puzzle(
        f"Let $K$ be the number of positive integers up to and including {top} that are {condition}.",
        [
            f"Up to {top}, the multiples of {listed(multiples)} number {listed(top // each for each in multiples)}.",
            f"By inclusion and exclusion, $K = {summed(*((sign * count, '') for sign, count in counts))}$.",
        ],
        Solved([sum(sign * count for sign, count in counts)]),
    )


def drawing(value: int, level: int, rng: Random) -> Puzzle | None:
    """Draft a puzzle on the counters in an urn, from the probability of a draw."""
    white = rng.randint(3, 12)
    event, ways, counted = (
        ("both are white", choose(white, 2), rf"\binom{{{white}}}{{2}}"),
        ("both are black", choose(K, 2), r"\binom{K}{2}"),
        ("they have the same colour", choose(K, 2) + choose(white, 2), rf"\binom{{K}}{{2}} + \binom{{{white}}}{{2}}"),
    )[level - 1]
    chance = QQ(ways(value, 0, 0)) / comb(value + white, 2)
    return Puzzle(
        f"An urn holds {white} white counters, $K$ black counters and nothing else. When a pair of them is drawn at "
        f"random without replacement, the probability that {event} is ${tex(chance)}$.",
        [rf"Counting pairs gives ${counted} = {tex(chance)}\binom{{K + {white}}}{{2}}$."],
        roots(ways - chance * choose(K + white, 2), above=0, whole=True),
    )


def binomial_coefficient(value: int, level: int, rng: Random) -> Puzzle | None:
    """Draft a puzzle on a coefficient in the expansion of a power."""
    first, second, power = rng.randint(2, 3), signed(rng, 2, 7), rng.randint(4, 7)
    degree = rng.choice((2, 3)) if level < 3 else 2
    if level == 3:
        written = f"({summed((1, ''), (first, 'X'), (second, 'X^2'))})^K"
        coefficient = first**2 * choose(K, 2) + second * K
        how = f"It takes ${first}X$ from a pair of the factors, or the last term from a single one"
    elif level == 2:
        written = f"({summed((1, ''), (second, 'X'))})(1 + KX)^{power}"
        coefficient = ((1 + second * X) * (1 + K * X) ** power).coeff_wrt(X, degree)
        how = "Expand the power by the binomial theorem, and multiply by the first factor"
    else:
        written, coefficient = f"({first} + KX)^{power}", ((first + K * X) ** power).coeff_wrt(X, degree)
        how = "Use the binomial theorem"
    total = coefficient(value, 0, 0)
    return Puzzle(
        f"Let $K$ be the positive integer for which the coefficient of $X^{degree}$ in the expansion of ${written}$ "
        f"is ${total}$.",
        [f"{how}: the coefficient is ${tex(coefficient)}$."],
        roots(coefficient - total, above=0, whole=True),
    )
