"""Sub-problems of algebra. Each public function is a `Family`."""

from math import gcd, isqrt
from random import Random

from sympy import QQ, ring

from hardset.augment.certified.notation import K, Polynomial, X, Y, balanced, listed, tex
from hardset.augment.certified.proofs import Puzzle, Solved, at, linear, roots, signed

_, _R, _S = ring("R,S", QQ)


def linear_system(value: int, level: int, rng: Random) -> Puzzle | None:
    """Draft a system of two or three linear equations."""
    letters = (K, X) if level == 1 else (K, X, Y)
    point = (value, *(signed(rng, 2, max(12, min(value, 999))) for _ in range(2)))
    sides = []
    for row in range(len(letters)):
        left_out = (row + 2) % 3 if level == 2 else None  # at level 2, each equation lacks one letter
        first, *others = (letter for place, letter in enumerate(letters) if place != left_out)
        sides.append(rng.randint(2 if level == 1 else 1, 7) * first + sum(signed(rng, 1, 6) * each for each in others))
    equations = [side - side(*point) for side in sides]
    if any(side.content() > 1 for side in sides):
        return None
    names, system = listed(f"${letter}$" for letter in letters), listed(f"${balanced(each)}$" for each in equations)
    opening = rng.choice(("The real numbers {} satisfy {}.", "Let {} be the real numbers for which {}."))
    return Puzzle(opening.format(names, system), [], linear(*equations))


def polynomial_root(value: int, level: int, rng: Random) -> Puzzle | None:
    """Draft a puzzle on a root of a quadratic or a cubic."""
    if level == 1:
        equation = (X - value) * (X + rng.randint(3, 30))
        if not equation.coeff(X):
            return None
        return Puzzle(f"Let $K$ be the positive solution of ${balanced(equation)}$.", [], roots(equation, above=0))
    if level == 2:
        lead, other = rng.randint(2, 6), signed(rng, 1, min(2 * value - 1, 19))
        if gcd(lead, other) > 1:
            return None
        equation = (X - value) * (lead * X - other)
        return Puzzle(
            f"Let $K$ be the larger root of the equation ${tex(equation)} = 0$.", [], _factored(equation).only(max)
        )
    if value > 60:
        return None
    middle = signed(rng, 1, 5)
    equation = (X - value) * (X**2 + middle * X + middle**2 // 4 + rng.randint(1, 9))
    return Puzzle(
        f"The equation ${tex(equation)} = 0$ has a single real solution. Call it $K$.", [], _factored(equation)
    )


def _factored(equation: Polynomial) -> Solved:
    """Return the roots, without the step that would only repeat the statement."""
    values, steps = roots(equation)
    return Solved(values, steps[1:])


def radical_equation(value: int, level: int, rng: Random) -> Puzzle | None:
    """Draft an equation with one or two square roots."""
    root = rng.randint(2, 8) + isqrt(value) // 2
    shift = root**2 - value
    inner = tex(X + shift)
    if level == 1:
        if not (gap := value - root):
            return None
        return Puzzle(
            rf"Let $K$ be the real solution of $\sqrt{{{inner}}} = {tex(X - gap)}$.",
            [f"The right side cannot be negative, and squaring gives ${inner} = ({tex(X - gap)})^2$."],
            roots((X - gap) ** 2 - X - shift, above=gap),
        )
    scale = 1 if level == 2 else rng.randint(2, 5)
    second = root + rng.randint(1, 6)
    offset, total = second**2 - scale * value, root + second
    other = scale * (Y**2 - shift) + offset
    return Puzzle(
        rf"Let $K$ be the real solution of $\sqrt{{{tex(scale * X + offset)}}} + \sqrt{{{inner}}} = {total}$.",
        [
            rf"Put $Y = \sqrt{{{inner}}}$, which lies between $0$ and ${total}$, so that $X = {tex(Y**2 - shift)}$.",
            f"Isolating the other radical and squaring gives ${tex(other)} = ({total} - Y)^2$.",
        ],
        roots(other - (total - Y) ** 2, 0, total).then(lambda y: y**2 - shift),
    )


def logarithms(value: int, level: int, rng: Random) -> Puzzle | None:
    """Draft an equation with logarithms."""
    base = rng.choice((2, 3, 4, 5))
    low, high = sorted(rng.sample(range(1, 7 if base == 2 else 4), 2))

    def log(argument: object) -> str:
        return rf"\log_{{{base}}}({tex(argument)})"

    if level == 1:
        below, scale = X + signed(rng, 1, min(value - 1, 9)), rng.randint(1, 7)
        above = scale * X + base**low * at(below, value) - scale * value
        return Puzzle(
            f"Let $K$ be the solution of ${log(above)} - {log(below)} = {low}$.",
            [f"The difference is the logarithm of a quotient, so ${tex(above)} = {base**low}({tex(below)})$."],
            roots(above - base**low * below, above=-below.const()),
        )
    first, second = X + base**low - value, X + base**high - value
    if level == 2:
        product = base ** (low + high)
        return Puzzle(
            f"Let $K$ be the real number $X$ for which ${log(first)} + {log(second)} = {low + high}$.",
            [f"Both arguments must be positive, and $({tex(first)})({tex(second)}) = {product}$."],
            roots(first * second - product, above=-first.const()),
        )
    other = rng.randint(1, 4)
    if other == high or not second.const():
        return None
    slope, product = other + high, other * high
    return Puzzle(
        rf"Let $K$ be the largest solution of ${log(second)} + {product}\log_{{{tex(second)}}} {base} = {slope}$.",
        [
            f"Put $Y = {log(second)}$. The other logarithm is its reciprocal.",
            rf"So $Y + \frac{{{product}}}{{Y}} = {slope}$, and the larger $Y$ gives the larger $X$.",
        ],
        roots(Y**2 - slope * Y + product).only(max).then(lambda y: base ** int(y) - second.const()),
    )


def vieta(value: int, level: int, rng: Random) -> Puzzle | None:
    """Draft a puzzle on a symmetric expression in a polynomial's roots."""
    total = signed(rng, 2, 4 + isqrt(value))
    if level == 3:
        pairs = signed(rng, 2, 12)
        product = total * pairs - value
        if not product:
            return None
        in_symmetric_sums, *_ = ((K + X) * (X + Y) * (Y + K)).symmetrize()
        return Puzzle(
            f"Let $Y$, $Z$ and $T$ be the roots of ${tex(X**3 - total * X**2 + pairs * X - product)} = 0$, "
            "and let $K = (Y + Z)(Z + T)(T + Y)$.",
            [
                f"By Vieta's formulas, $Y + Z + T = {total}$, $YZ + ZT + TY = {pairs}$ and $YZT = {product}$.",
                "Expanding shows that $K = (Y + Z + T)(YZ + ZT + TY) - YZT$.",
            ],
            Solved([in_symmetric_sums(total, pairs, product)]),
        )
    if level == 1:
        shift = rng.randint(2, 6)
        product, wanted = value - shift * total - shift**2, (_R + shift) * (_S + shift)
        asked, expanded = f"(Y + {shift})(Z + {shift})", f"YZ + {shift}(Y + Z) + {shift**2}"
    else:
        total += (total - value) % 2
        product, wanted = (total**2 - value) // 2, _R**2 + _S**2
        asked, expanded = "Y^2 + Z^2", "(Y + Z)^2 - 2YZ"
    if not product or total**2 == 4 * product:
        return None
    in_symmetric_sums, *_ = wanted.symmetrize()
    return Puzzle(
        f"Let $Y$ and $Z$ be the roots of ${tex(X**2 - total * X + product)} = 0$, and let $K = {asked}$.",
        [f"By Vieta's formulas, $Y + Z = {total}$ and $YZ = {product}$.", f"Now $K = {expanded}$."],
        Solved([in_symmetric_sums(total, product)]),
    )


def polynomial_remainder(value: int, level: int, rng: Random) -> Puzzle | None:
    """Draft a puzzle on a polynomial's coefficient, from what is left when it is divided."""
    if level == 3:
        divisor, lead = X**2 + signed(rng, 1, 4) * X + rng.randint(2, 5), signed(rng, 1, 5)
        whole = divisor * (X**2 + lead * X + value - lead * divisor.coeff(X) - divisor.const())
        head, tail = X**4 + whole.coeff(X**3) * X**3, Y * X + whole.const()
        remainder = (head + K * X**2 + tail).rem(divisor)
        of_x, constant = remainder.coeff_wrt(X, 1), remainder.coeff_wrt(X, 0)
        return Puzzle(
            f"The constants $K$ and $Y$ make ${tex(head)} + KX^2 + {tex(tail).replace('XY', 'YX')}$ divisible by "
            f"${tex(divisor)}$.",
            [f"Long division leaves the remainder $({tex(of_x)})X + ({tex(constant)})$, and both parts must vanish."],
            linear(of_x, constant),
        )
    slope, places = signed(rng, 2, 15), rng.sample((-4, -3, -2, 2, 3, 4), level)
    tail = (slope if level == 1 else Y) * X + signed(rng, 1, 30)
    equations = [at(X**3 + K * X**2 + tail, place) for place in places]
    leftovers = [equation(value, 0, slope) for equation in equations]
    leaves = listed(
        f"a remainder of ${left}$ when divided by ${tex(X - place)}$"
        for left, place in zip(leftovers, places, strict=True)
    )
    conditions = [equation - left for equation, left in zip(equations, leftovers, strict=True)]
    written = f"X^3 + KX^2 + {tex(tail)}".replace("XY", "YX").replace("+ -", "- ")
    return Puzzle(
        f"For {'a certain constant $K$' if level == 1 else 'certain constants $K$ and $Y$'}, the polynomial "
        f"${written}$ leaves {leaves}.",
        [f"By the remainder theorem, {listed(f'${balanced(each)}$' for each in conditions)}."],
        linear(*conditions),
    )


def rates(value: int, level: int, rng: Random) -> Puzzle | None:
    """Draft a word problem on shares, on work or on speeds."""
    more = rng.randint(2, 9)
    if level == 1:
        scale = QQ(rng.randint(2, 4), gcd(value, more))
        prize, less = scale * value * (value + more), scale * more
        return Puzzle(
            f"A prize of {prize} tokens is shared equally among $K$ winners. Had there been {more} more winners, "
            f"each would have received {less} tokens fewer.",
            [rf"The shares give $\frac{{{prize}}}{{K}} - \frac{{{prize}}}{{K + {more}}} = {less}$."],
            roots(prize * more - less * K * (K + more), above=0),
        )
    if level == 2:
        together = QQ(value * (value + more), 2 * value + more)
        return Puzzle(
            f"A pump can drain a reservoir in $K$ hours, and an older pump needs {more} hours longer. "
            f"Running together, "
            f"they drain it in ${tex(together)}$ hours.",
            [rf"Their rates add up: $\frac{{1}}{{K}} + \frac{{1}}{{K + {more}}} = {tex(1 / together)}$."],
            roots(together * (2 * K + more) - K * (K + more), above=0),
        )
    current, there, back = rng.randint(1, min(value - 2, 6)), rng.randint(2, 5), rng.randint(2, 6)
    down, up, hours = (value + current) * there, (value - current) * back, there + back
    return Puzzle(
        f"A launch moves at $K$ km/h in still water. On a river that flows at {current} km/h, it goes {down} km "
        f"downstream and then {up} km upstream, taking {hours} hours in all.",
        [rf"The times add up: $\frac{{{down}}}{{K + {current}}} + \frac{{{up}}}{{K - {current}}} = {hours}$."],
        roots(down * (K - current) + up * (K + current) - hours * (K**2 - current**2), above=current),
    )
