"""Sub-problems on sequences and series. Each function is a `Family`."""

from random import Random

from sympy import QQ

from hardset.augment.certified.notation import RING, K, X, Y, balanced, listed, ordinal, summed, tex
from hardset.augment.certified.proofs import Puzzle, linear, roots, signed


def arithmetic_sequence(value: int, level: int, rng: Random) -> Puzzle | None:
    """Draft a puzzle on a term of an arithmetic sequence, or on the number of its terms."""
    step = signed(rng, 2, 9 + min(value // 20, 90))
    early, late, asked = rng.sample(range(3, 25), 3)
    early, late = sorted((early, late))
    if level == 2:
        first, step = signed(rng, 1, 20), rng.randint(2, 9)
        total = K * (2 * first + (K - 1) * step) / 2
        if not 5 <= value <= 200:
            return None
        return Puzzle(
            f"The first $K$ terms of the arithmetic sequence ${first}, {first + step}, {first + 2 * step}, \\ldots$ "
            f"add up to ${total(value, 0, 0)}$.",
            [f"The common difference is {step}, so the first $K$ terms add up to ${tex(total)}$."],
            roots(total - total(value, 0, 0), above=0, whole=True),
        )
    if level == 1:
        known = [K + (place - asked) * X for place in (early, late)]
        given = "the {} term is ${}$"
    else:
        known = [sum(K + (place - asked) * X for place in range(1, count + 1)) for count in (early, late)]
        given = "the first {} terms add up to ${}$"
    sizes = [each(value, step, 0) for each in known]
    names = [ordinal(place) if level == 1 else place for place in (early, late)]
    equations = [each - size for each, size in zip(known, sizes, strict=True)]
    return Puzzle(
        f"In an arithmetic sequence, {listed(map(given.format, names, sizes))}. Let $K$ be the {ordinal(asked)} term.",
        [f"With common difference $X$, {listed(f'${balanced(each)}$' for each in equations)}."],
        linear(*equations),
    )


def geometric_sequence(value: int, level: int, rng: Random) -> Puzzle | None:
    """Draft a puzzle on a geometric sequence or series."""
    if level == 1:
        ratio, count = rng.choice((-3, -2, 2, 3, 4)), rng.randint(4, 6)
        series = K * sum(ratio**power for power in range(count))
        total, terms = series(value, 0, 0), ", ".join(tex(K * ratio**power) for power in range(count))
        return Puzzle(
            f"The first {count} terms of a geometric sequence with common ratio ${ratio}$ add up to ${total}$. "
            "Let $K$ be its first term.",
            [f"Those terms are ${terms}$, so ${tex(series)} = {total}$."],
            roots(series - total),
        )
    if level == 2:
        small, large = sorted(rng.sample(range(1, 6), 2))
        scale = rng.randint(1, 6) + value // small**2
        a, b, c = (scale * term - value for term in (small**2, small * large, large**2))
        if value > 500 or a <= 0:
            return None
        return Puzzle(
            f"When the same number $K$ is added to each of {listed((a, b, c))}, the results, in that order, form a "
            "geometric sequence.",
            [f"The middle term gives $(K + {b})^2 = (K + {a})(K + {c})$."],
            roots((K + b) ** 2 - (K + a) * (K + c)),
        )
    ratio = QQ(*sorted(rng.sample(range(1, 6), 2))) * rng.choice((-1, 1))
    total, squares = value / (1 - ratio), value**2 / (1 - ratio**2)
    if value > 1000:
        return None
    return Puzzle(
        f"An infinite geometric series has sum ${tex(total)}$, and the squares of its terms have sum ${tex(squares)}$. "
        "Let $K$ be its first term.",
        [
            rf"With ratio $Y$, $\frac{{K}}{{1 - Y}} = {tex(total)}$ and $\frac{{K^2}}{{1 - Y^2}} = {tex(squares)}$.",
            rf"Dividing the square of the first by the second gives "
            rf"$\frac{{1 + Y}}{{1 - Y}} = {tex(total**2 / squares)}$.",
        ],
        roots(total**2 * (1 - Y) - squares * (1 + Y), -1, 1).then(lambda y: total * (1 - y)),
    )


def recurrence(value: int, level: int, rng: Random) -> Puzzle | None:
    """Draft a puzzle on the first term of a linear recurrence."""
    near, far, second = rng.randint(2, 3), signed(rng, 1, 9 if level == 1 else 3), signed(rng, 2, 15)
    if level == 1:
        terms = [K]
        rule = f"A_{{N+1}} = {summed((near, 'A_N'), (far, ''))}"
        known = [rng.randint(4, 5)]
    else:
        terms = [K, RING(second) if level == 2 else X]
        rule = f"A_{{N+2}} = {summed((near - 1, 'A_{N+1}'), (far, 'A_N'))}"
        known = [2, 6] if level == 2 else [4, 6]
    while len(terms) < known[-1]:
        terms.append(near * terms[-1] + far if level == 1 else (near - 1) * terms[-1] + far * terms[-2])
    sizes = {place: terms[place - 1](value, second, 0) for place in known}
    worked = [f"$A_{place} = {tex(term)}$" for place, term in enumerate(terms, 1) if place > min(level, 2)]
    equations = [terms[place - 1] - size for place, size in sizes.items()]
    if level == 2:  # the second term is given outright, so its equation is 0 = 0
        equations = [equation for equation in equations if equation]
    return Puzzle(
        f"A sequence with first term $A_1 = K$ satisfies ${rule}$ for every positive integer $N$, and has "
        f"{listed(f'$A_{place} = {size}$' for place, size in sizes.items())}.",
        [f"{'With $A_2 = X$, the' if level == 3 else 'The'} rule gives {listed(worked)}."],
        linear(*equations),
    )
