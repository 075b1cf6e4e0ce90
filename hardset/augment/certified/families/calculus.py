"""Sub-problems of calculus. Each public function is a `Family`."""

from random import Random

from hardset.augment.certified.notation import RING, K, Polynomial, Rational, X, listed, tex
from hardset.augment.certified.proofs import Puzzle, Solved, at, roots, signed


def extremum(value: int, level: int, rng: Random) -> Puzzle | None:
    """Draft a puzzle on the least or the greatest value of a polynomial, or on where that is."""
    if level == 1:
        curve = rng.randint(2, 5) * (X - signed(rng, 2, 9)) ** 2 + value
        flat = roots(curve.diff(X))
        return Puzzle(
            f"Let $K$ be the least value that ${tex(curve)}$ takes for real $X$.",
            [
                f"The parabola opens upward, and its derivative ${tex(curve.diff(X))}$ vanishes at "
                f"$X = {flat.values[0]}$."
            ],
            Solved([at(curve, place).const() for place in flat.values]),
        )
    if level == 2:
        peak = rng.randint(-9, min(value - 1, 12)) or -1  # never at 0
        curve = _antiderivative(6 * (X - value) * (X - peak)) + signed(rng, 1, 30)
        flat = roots(curve.diff(X))
        return Puzzle(
            f"The function $F(X) = {tex(curve)}$ has a local minimum at $X = K$.",
            [f"Its derivative, ${tex(curve.diff(X))}$, must vanish there."],
            Solved(
                [place for place in flat.values if at(curve.diff(X).diff(X), place).const() > 0],
                [*flat.steps, "The second derivative is positive only at the larger root."],
            ),
        )
    start, peak, dip, end = sorted(rng.sample(range(-5, 7), 4))
    curve = _antiderivative(6 * (X - peak) * (X - dip))
    curve += value - max(at(curve, place).const() for place in (peak, end))
    turning = sorted(roots(curve.diff(X), start, end).values)
    heights = {place: at(curve, place).const() for place in (start, *turning, end)}
    return Puzzle(
        rf"Let $K$ be the greatest value of $F(X) = {tex(curve)}$ for ${start} \le X \le {end}$.",
        [
            f"The derivative ${tex(curve.diff(X))}$ vanishes at {listed(f'${place}$' for place in turning)}.",
            f"There and at the ends, {listed(f'$F({place}) = {height}$' for place, height in heights.items())}.",
        ],
        Solved(list(heights.values())).only(max),
    )


def integral(value: int, level: int, rng: Random) -> Puzzle | None:
    """Draft a puzzle on a limit or a constant of a definite integral."""
    if level == 3:
        slope = value - rng.randint(2, 12)
        area = _between((K - slope) * X - X**2, 0, K - slope)
        size = area(value, 0, 0)
        return Puzzle(
            f"Let $K$ be the number greater than ${slope}$ for which the line $Y = KX$ and the parabola "
            f"$Y = {tex(X**2 + slope * X)}$ enclose a region of area ${tex(size)}$.",
            [
                f"They meet at $X = 0$ and $X = {tex(K - slope)}$.",
                rf"Integrating the gap between them gives $\frac{{({tex(K - slope)})^3}}{{6}} = {tex(size)}$.",
            ],
            Solved(roots(area - size, above=slope).values),
        )
    start = rng.randint(0, min(value - 1, 4))
    if level == 1:
        integrand, end, asked = 2 * rng.randint(1, 3) * X + rng.randint(1, 9), K, "positive number"
        written = tex(integrand)
    else:
        head, tail = 3 * rng.randint(1, 3) * X**2, signed(rng, 1, 9)
        integrand, end, asked = head + K * X + tail, RING(start + rng.randint(2, 4)), "constant"
        written = f"{tex(head)} + {tex(K * X + tail)}"
    total = _between(integrand, start, end)
    size = total(value, 0, 0)
    return Puzzle(
        rf"Let $K$ be the {asked} for which $\int_{{{start}}}^{{{tex(end)}}} ({written})\,dX = {tex(size)}$.",
        [f"An antiderivative is ${tex(_antiderivative(integrand))}$, so ${tex(total)} = {tex(size)}$."],
        roots(total - size, above=0 if level == 1 else None),
    )


def tangent(value: int, level: int, rng: Random) -> Puzzle | None:
    """Draft a puzzle on a derivative, or on a tangent to a curve."""
    place = signed(rng, 2, 5)
    if level == 3:
        top, bottom = rng.randint(1, 3) * X**2 + signed(rng, 1, 9) * X, X - place + signed(rng, 1, 3)
        top += at(top.diff(X) * bottom - top - value * bottom**2, place)
        rise = top.diff(X) * bottom - top * bottom.diff(X)
        return Puzzle(
            rf"Let $F(X) = \frac{{{tex(top)}}}{{{tex(bottom)}}}$, and let $K = F'({place})$.",
            [rf"By the quotient rule, $F'(X) = \frac{{{tex(rise)}}}{{({tex(bottom)})^2}}$."],
            Solved([at(rise, place).const() / at(bottom**2, place).const()]),
        )
    curve = rng.randint(1, 3) * X**3 + signed(rng, 1, 7) * X**2 + signed(rng, 1, 9) * X + signed(rng, 1, 20)
    if level == 1:
        curve += (value - at(curve.diff(X), place)) * X
        return Puzzle(
            f"Let $K$ be the slope of the tangent to the curve $Y = {tex(curve)}$ at the point where $X = {place}$.",
            [f"The derivative is ${tex(curve.diff(X))}$, and the slope is its value at $X = {place}$."],
            Solved([at(curve.diff(X), place).const()]),
        )
    curve += value - at(curve - X * curve.diff(X), place)
    height, slope = at(curve, place).const(), at(curve.diff(X), place).const()
    return Puzzle(
        f"The tangent to the curve $Y = {tex(curve)}$ at the point where $X = {place}$ passes through $(0, K)$.",
        [
            f"The curve passes through $({place}, {height})$, "
            f"where its derivative ${tex(curve.diff(X))}$ is ${slope}$.",
            f"So the tangent is $Y = {tex(slope * (X - place) + height)}$.",
        ],
        Solved([height - slope * place]),
    )


def _antiderivative(integrand: Polynomial) -> Polynomial:
    return RING.dmp_integrate_in(integrand, 1, RING.index(X))


def _between(integrand: Polynomial, start: Rational, end: Polynomial) -> Polynomial:
    """Return the integral over X from `start` to `end`."""
    antiderivative = _antiderivative(integrand)
    return at(antiderivative, end) - at(antiderivative, start)
