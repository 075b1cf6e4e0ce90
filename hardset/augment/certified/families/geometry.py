"""Sub-problems of geometry. Each function is a `Family`."""

from random import Random

from sympy import QQ

from hardset.augment.certified.notation import K, X, Y, balanced, surd, tex
from hardset.augment.certified.proofs import Puzzle, Solved, roots, signed


def polygon(value: int, level: int, rng: Random) -> Puzzle | None:
    """Draft a puzzle on the number of a polygon's sides, from its diagonals or its angles."""
    more = rng.choice((2, 4, 5, 6, 7, 8, 9))
    if level == 3:
        gap = QQ(360 * more, value * (value + more))
        if gap.denominator > 30 or gap == 1:
            return None
        return Puzzle(
            f"Each interior angle of a regular polygon with $K + {more}$ sides is ${tex(gap)}$ degrees "
            f"larger than each "
            "interior angle of a regular polygon with $K$ sides.",
            [rf"The exterior angles differ by as much: $\frac{{360}}{{K}} - \frac{{360}}{{K + {more}}} = {tex(gap)}$."],
            roots(360 * more - gap * K * (K + more), above=0, whole=True),
        )
    diagonals = K * (K - 3) / 2
    if level == 2:
        diagonals += (K + more) * (K + more - 3) / 2
    total = diagonals(value, 0, 0)
    if level == 1:
        statement, counted = f"Let $K$ be the number of sides of a convex polygon that has {total} diagonals.", ""
    else:
        statement = (
            f"A convex polygon with $K$ sides and another with $K + {more}$ sides have {total} diagonals in all."
        )
        counted = rf" + \frac{{(K + {more})({tex(K + more - 3)})}}{{2}}"
    return Puzzle(
        statement,
        [rf"Counting diagonals gives $\frac{{K(K - 3)}}{{2}}{counted} = {total}$."],
        roots(diagonals - total, above=2, whole=True),
    )


def right_triangle(value: int, level: int, rng: Random) -> Puzzle | None:
    """Draft a puzzle on the shorter leg of a right triangle."""
    more = rng.randint(2, 14)
    area, square = QQ(value * (value + more), 2), value**2 + (value + more) ** 2
    if level == 1:
        return Puzzle(
            f"A right triangle has area ${tex(area)}$, and its legs differ in length by {more}. "
            "Let $K$ be the length of the shorter leg.",
            [f"Its area gives $K(K + {more}) = {2 * area}$."],
            roots(K * (K + more) - 2 * area, above=0),
        )
    if level == 2:
        return Puzzle(
            f"The hypotenuse of a right triangle has length ${surd(square)}$, and its legs differ in length by {more}. "
            "Let $K$ be the length of the shorter leg.",
            [f"By the Pythagorean theorem, $K^2 + (K + {more})^2 = {square}$."],
            roots(K**2 + (K + more) ** 2 - square, above=0),
        )
    return Puzzle(
        f"Let $K$ be the length of the shorter leg of a right triangle with area ${tex(area)}$ and hypotenuse "
        f"${surd(square)}$.",
        [
            f"With $X$ for the other leg, $KX = {2 * area}$ and $K^2 + X^2 = {square}$.",
            f"So $(X + K)^2 = {square + 4 * area}$ and $(X - K)^2 = {square - 4 * area}$.",
        ],
        Solved(roots(K**4 - square * K**2 + 4 * area**2, above=0).values).only(min),
    )


def rectangle(value: int, level: int, rng: Random) -> Puzzle | None:
    """Draft a puzzle on a side of a rectangle or of a box."""
    if level == 1:
        width = rng.randint(2, min(value - 1, 40))
        perimeter, area = 2 * (value + width), value * width
        return Puzzle(
            f"A rectangle has perimeter {perimeter} and area {area}. Let $K$ be the length of its longer side.",
            [f"The other side is ${perimeter // 2} - K$, so $K({perimeter // 2} - K) = {area}$."],
            roots(K * (perimeter // 2 - K) - area).only(max),
        )
    more, most = sorted(rng.sample(range(2, 13), 2))
    if level == 2:
        outer = (K + 2 * more) * (K + most + 2 * more)
        area = outer(value, 0, 0)
        return Puzzle(
            f"A rectangular pond is $K$ metres wide, and {most} metres longer than it is wide. "
            f"Paving {more} metres wide "
            f"runs all round it, making a larger rectangle with an area of {area} square metres.",
            [f"The larger rectangle gives $(K + {2 * more})(K + {most + 2 * more}) = {area}$."],
            roots(outer - area, above=0),
        )
    faces = 2 * (K * (K + more) + K * (K + most) + (K + more) * (K + most))
    area = faces(value, 0, 0)
    return Puzzle(
        f"A rectangular box with edges of length $K$, $K + {more}$ and $K + {most}$ has a surface area of {area}.",
        [f"Adding up the faces gives ${tex(faces)} = {area}$."],
        roots(faces - area, above=0),
    )


def coordinates(value: int, level: int, rng: Random) -> Puzzle | None:
    """Draft a puzzle on one coordinate of a point."""
    first, second, third = rng.sample(range(-9, 15), 3)
    if level == 1:
        slope = signed(rng, 2, 7)
        low, high = value + slope * (first - third), value + slope * (second - third)
        return Puzzle(
            f"The points $({first}, {low})$, $({second}, {high})$ and $({third}, K)$ lie on a straight line.",
            [
                f"The line through the first pair of points has slope ${slope}$.",
                rf"So $\frac{{{tex(K - low)}}}{{{third - first}}} = {slope}$.",
            ],
            roots((K - low) * (second - first) - (high - low) * (third - first)),
        )
    if level == 2:
        a, b, c, d = (rng.randint(1, 5) for _ in range(4))  # a product of sums of squares is one in two ways
        (x, y), (u, v) = (value + a * c - b * d, a * d + b * c), (value + a * c + b * d, a * d - b * c)
        return Puzzle(
            f"The point $(K, 0)$ is as far from $({x}, {y})$ as it is from $({u}, {v})$.",
            [f"Squaring the distances gives $({tex(K - x)})^2 + {y * y} = ({tex(K - u)})^2 + {v * v}$."],
            roots((K - x) ** 2 + y * y - (K - u) ** 2 - v * v),
        )
    low, high = signed(rng, 1, 9), signed(rng, 1, 9)
    doubled = (second - first) * (K - low) - (third - first) * (high - low)
    if not (size := abs(doubled(value, 0, 0))):
        return None
    return Puzzle(
        f"Let $K$ be the positive number for which the triangle with vertices $({first}, {low})$, $({second}, {high})$ "
        f"and $({third}, K)$ has area ${tex(size / 2)}$.",
        [f"By the shoelace formula, $|{tex(doubled)}| = {size}$.", "Only one choice of sign gives a positive number."],
        Solved(roots(doubled**2 - size**2, above=0).values),
    )


def circle(value: int, level: int, rng: Random) -> Puzzle | None:
    """Draft a puzzle on the radius of a circle."""
    if level == 1:
        across, up = X + signed(rng, 2, 12), Y + signed(rng, 2, 12)
        curve = across**2 + up**2 - value**2
        square = -(curve - across**2 - up**2).const()
        written = f"X^2 + Y^2 + {balanced(curve - X**2 - Y**2)}".replace("+ -", "- ")
        return Puzzle(
            f"Let $K$ be the radius of the circle ${written}$.",
            [f"Completing the squares gives $({tex(across)})^2 + ({tex(up)})^2 = {square}$."],
            Solved(roots(K**2 - square, above=0).values),
        )
    near, far = sorted(rng.sample(range(1, min(value, 25)), 2))
    if level == 2:
        half = far * (2 * value - far)
        return Puzzle(
            f"In a circle of radius $K$, a chord has length ${surd(4 * half)}$, "
            f"and the midpoint of its minor arc is at "
            f"a distance of {far} from it.",
            [f"The chord is $K - {far}$ from the centre, so $(K - {far})^2 + {half} = K^2$."],
            roots((K - far) ** 2 + half - K**2, above=far),
        )
    longer, shorter, apart = value**2 - near**2, value**2 - far**2, near + far
    distance = roots(X**2 + longer - (apart - X) ** 2 - shorter, 0, apart)
    return Puzzle(
        f"In a circle of radius $K$, parallel chords of lengths ${surd(4 * longer)}$ and ${surd(4 * shorter)}$ lie on "
        f"opposite sides of the centre, at a distance of {apart} from each other.",
        [f"If the longer is $X$ from the centre, $K^2 = X^2 + {longer} = ({apart} - X)^2 + {shorter}$."],
        Solved([r for x in distance.values for r in roots(K**2 - x**2 - longer, above=0).values], distance.steps),
    )
