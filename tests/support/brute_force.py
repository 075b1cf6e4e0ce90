"""Solves each family's sub-problems from their text alone, by search and counting. It shares no code with them."""

import re
from fractions import Fraction
from itertools import combinations, count, product
from math import acos, comb, degrees, dist, factorial, log, prod, sqrt

import numpy as np

REALS = [step / 4 + 0.013 for step in range(-1600, 1600)]
WHOLE = range(1, 400)
LOG_BASE = r"\\log_\{([^}]*)\}"  # \log_{2}
LOG_ARGUMENT = r"(?:\(([^)]*)\)| (\d+))"  # "(X + 1)" or " 8"
FRACTION = r"\\frac\{([^}]*)\}\{([^}]*)\}"  # \frac{1}{X}
IMPLIED_PRODUCT = r"(?<=[\dA-Z)])(?=[A-Z(ls])"  # the place after the 2 in 2X, 2(X + 1), 2log or 2sqrt


def as_python_log(found):
    base, in_brackets, bare = found.groups()
    return f"log({in_brackets or bare}, {base})"


def function(formula, letters):
    """Turn LaTeX into a Python function of those letters. An equation becomes the difference of its sides."""
    text = re.sub(LOG_BASE + LOG_ARGUMENT, as_python_log, formula)
    text = re.sub(FRACTION, r"((\1)/(\2))", text)
    text = text.replace("\\", "").replace("{", "(").replace("}", ")").replace("^", "**")
    text = re.sub(IMPLIED_PRODUCT, "*", text)
    left, _, right = text.partition("=")
    return eval(f"lambda {', '.join(letters)}: ({left}) - ({right or 0})", {"log": log, "sqrt": sqrt})


def number(formula):
    return function(formula, "")()


def zeros(f, above=-1e9, below=1e9):
    """Return every change of sign on a fine grid, narrowed by bisection. Poles are left out."""

    def sign(x):
        try:
            return f(x) > 0
        except (ValueError, ZeroDivisionError):
            return None

    grid = [x for x in REALS if above < x < below]
    signs, found = [sign(x) for x in grid], []
    for low, high, first, second in zip(grid, grid[1:], signs, signs[1:], strict=False):
        if {first, second} == {True, False}:
            for _ in range(36):
                middle = (low + high) / 2
                low, high = (middle, high) if sign(middle) == first else (low, middle)
            if abs(f(low)) < 1:
                found.append(low)
    return found


def whole(holds, among=WHOLE):
    return [k for k in among if holds(k)]


def system(equations, size):
    """Solve linear equations with numpy, and return a list of the first unknown alone."""
    origin = np.array([each(*[0] * size) for each in equations], dtype=float)
    matrix = np.array([[each(*row) for row in np.eye(size)] for each in equations]) - origin[:, None]
    assert np.linalg.matrix_rank(matrix) == size
    return [np.linalg.solve(matrix, -origin)[0]]


def slope(f, x):
    """Return the derivative at x, by a tiny step along the imaginary axis."""
    return (f(x + 1e-20j) / 1e-20).imag


def area_under(f, start, end):
    """Integrate by Simpson's rule, which is exact up to cubics."""
    return (end - start) * (f(start) + 4 * f((start + end) / 2) + f(end)) / 6


def coefficients(f, degree):
    places = np.arange(degree + 1) - degree // 2
    return np.round(np.polyfit(places, [f(int(x)) for x in places], degree))


def after_equals(formula):
    return function(formula.partition("=")[2], "X")


# Each solver gets the text, its formulas and its whole numbers.


def linear_system(text, formulas, numbers):
    letters = "KXY" if "Y" in text else "KX"
    return system([function(each, letters) for each in formulas if "=" in each], len(letters))


def polynomial_root(text, formulas, numbers):
    found = zeros(
        function(next(each for each in formulas if "=" in each), "X"), above=0 if "positive" in text else -1e9
    )
    return found[-1:] if "larger" in text else found


def radical_equation(text, formulas, numbers):
    return zeros(function(formulas[-1], "X"))


def logarithms(text, formulas, numbers):
    equation = function(formulas[-1], "X")
    if "largest" in text:
        return whole(lambda x: any(abs(x - root) < 1e-6 for root in zeros(equation)[-1:]), range(1, 100))
    return zeros(equation)


def vieta(text, formulas, numbers):
    equation = next(each for each in formulas if each.endswith("= 0"))
    roots = np.roots(coefficients(function(equation, "X"), int(equation[2])))
    return [function(formulas[-1].removeprefix("K = "), "YZT"[: len(roots)])(*roots).real]


def polynomial_remainder(text, formulas, numbers):
    place = next(place for place, each in enumerate(formulas) if each.startswith("X^"))
    polynomial, rest = function(formulas[place], "XKY"), formulas[place + 1 :]
    if "divisible" in text:
        root = np.roots(coefficients(function(rest[0], "X"), 2))
        is_real = not root[0].imag
        parts = [lambda k, y: polynomial(root[0], k, y).real]
        if abs(root[0] - root[1]) < 1e-6:
            return system([*parts, lambda k, y: slope(lambda x: polynomial(x, k, y), root[0].real)], 2)
        return system(
            [*parts, lambda k, y: polynomial(root[1], k, y).real if is_real else polynomial(root[0], k, y).imag], 2
        )
    pairs = [(number(left), -function(divisor, "X")(0)) for left, divisor in zip(rest[::2], rest[1::2], strict=True)]
    return system([lambda k, y=0, r=r, x=x: polynomial(x, k, y) - r for r, x in pairs], len(pairs))


def rates(text, formulas, numbers):
    if "prize" in text:
        return zeros(lambda k: numbers[0] / k - numbers[0] / (k + numbers[1]) - numbers[2], above=0)
    if "pump" in text:
        return zeros(lambda k: 1 / (1 / k + 1 / (k + numbers[0])) - number(formulas[1]), above=0)
    return zeros(lambda k: numbers[1] / (k + numbers[0]) + numbers[2] / (k - numbers[0]) - numbers[3], above=numbers[0])


def congruence(text, formulas, numbers):
    found = [re.fullmatch(r"(.*) \\equiv (\d+) \\pmod\{(\d+)\}", each) for each in formulas[1:]]
    rules = [(function(each[1], "K"), int(each[2]), int(each[3])) for each in found]
    rules = rules or [(int, left, modulus) for left, modulus in zip(numbers[::2], numbers[1::2], strict=True)]
    return [next(k for k in count(1) if all((side(k) - left) % modulus == 0 for side, left, modulus in rules))]


remainders = congruence


def common_divisor(text, formulas, numbers):
    if "same" in text:
        return whole(lambda k: len({each % k for each in numbers}) == 1, range(1, max(numbers)))[-1:]
    pairs = (
        list(zip(numbers[::2], numbers[1::2], strict=True)) if "remainder" in text else [(each, 0) for each in numbers]
    )
    return whole(lambda k: all(each % k == left for each, left in pairs), range(1, max(numbers)))[-1:]


def modular_power(text, formulas, numbers):
    total = 0
    for base, exponent in re.findall(r"(\d+)\^\{([\d^{}]+)\}", formulas[1]):
        powers = [int(base) ** step % numbers[-1] for step in range(1, 200)]
        total += powers[(number(exponent) - 1) % (powers.index(1) + 1)]
    return [total % numbers[-1]]


def factorial_power(text, formulas, numbers):
    base, top = (10, numbers[0]) if "zeros" in text else numbers
    return [next(k for k in count() if factorial(top) % base ** (k + 1))]


def diophantine(text, formulas, numbers):
    if "square" in text:
        return [next(k for k in count(1) if k * k > numbers[1] and sqrt(k * k - numbers[1]).is_integer())]
    equation = function(next(each for each in formulas if "=" in each), "XY" if "greatest" in text else "KX")
    found = [a for a, b in product(range(1, 400), range(1, 40)) if equation(a, b) == 0]
    return found[-1:] if "greatest" in text else found


def selections(text, formulas, numbers):
    if "tournament" in text:
        if "once" in text:
            times = 1
        elif "twice" in text:
            times = 2
        else:
            times = 3
        return whole(lambda k: times * sum(range(k)) == numbers[0])
    if "chair" in text:
        return whole(lambda k: 3 * comb(k, 3) == numbers[0])
    return whole(lambda k: sum(comb(numbers[0], judges) * comb(k, 3 - judges) for judges in (1, 2, 3)) == numbers[1])


def inclusion_exclusion(text, formulas, numbers):
    return [len(whole(lambda k: any(k % d == 0 for d in numbers[1:]) != ("neither" in text), range(1, numbers[0] + 1)))]


def drawing(text, formulas, numbers):
    if "are white" in text:
        wanted = ("ww",)
    elif "are black" in text:
        wanted = ("bb",)
    else:
        wanted = ("ww", "bb")

    def chance(k):
        pairs = list(combinations("w" * numbers[0] + "b" * k, 2))
        return sum(a + b in wanted for a, b in pairs) / len(pairs)

    return whole(lambda k: abs(chance(k) - number(formulas[1])) < 1e-12, range(1, 70))


def binomial_coefficient(text, formulas, numbers):
    def coefficient(k):  # the digits of the value at a huge base are the coefficients
        base = 10**30
        value = function(formulas[2], "XK")(base, k) + sum(base**power * (base // 2) for power in range(4))
        return value // base ** int(formulas[1][-1]) % base - base // 2

    return whole(lambda k: coefficient(k) == number(formulas[3]), range(1, 70))


def polygon(text, formulas, numbers):
    def diagonals(sides):
        return comb(sides, 2) - sides

    def angle(sides):
        a, b, c = ((np.cos(turn), np.sin(turn)) for turn in np.arange(3) * 2 * np.pi / sides)
        return degrees(acos(1 - dist(a, c) ** 2 / (2 * dist(a, b) ** 2)))

    if "angle" in text:
        return whole(lambda k: abs(angle(k + numbers[0]) - angle(k) - number(formulas[1])) < 1e-7, range(3, 200))
    return whole(
        lambda k: diagonals(k) + (diagonals(k + numbers[0]) if "another" in text else 0) == numbers[-1], range(3, 400)
    )


def right_triangle(text, formulas, numbers):
    if "differ" not in text:
        area, side = number(formulas[1]), number(formulas[2])
        return zeros(lambda k: k * sqrt(side**2 - k * k) / 2 - area, 0, side / sqrt(2) + 0.25)
    if "hypotenuse" in text:
        return zeros(lambda k: dist((k, 0), (0, k + numbers[-1])) - number(formulas[0]), above=0)
    return zeros(lambda k: k * (k + numbers[-1]) / 2 - number(formulas[0]), above=0)


def rectangle(text, formulas, numbers):
    if "perimeter" in text:
        return zeros(lambda k: 2 * (k + numbers[1] / k) - numbers[0], above=sqrt(numbers[1]) - 0.25)
    if "pond" in text:
        return zeros(
            lambda k: (numbers[1] + k + numbers[1]) * (numbers[1] + k + numbers[0] + numbers[1]) - numbers[2], above=0
        )
    return zeros(
        lambda k: 2 * sum(map(prod, combinations((k, k + numbers[0], k + numbers[1]), 2))) - numbers[2], above=0
    )


def coordinates(text, formulas, numbers):
    def points(k):
        return [eval(each, {"K": k}) for each in formulas if "," in each]

    def area(k):
        return np.linalg.det([[*point, 1] for point in points(k)]) / 2

    if "far" in text:
        return zeros(lambda k: dist(*points(k)[:2]) - dist(*points(k)[::2]))
    at_zero, rise = area(0), area(1) - area(0)
    if "line" in text:
        return zeros(lambda k: at_zero + rise * k)
    return zeros(lambda k: abs(at_zero + rise * k) - number(formulas[-1]), above=0)


def circle(text, formulas, numbers):
    if "chord" not in text:
        curve = function(formulas[1], "XY")
        x, y = min(product(range(-20, 20), repeat=2), key=lambda point: curve(*point))
        return zeros(lambda k: curve(x + k, y), above=0)

    def from_centre(k, chord):
        return sqrt(max(k * k - number(chord) ** 2 / 4, 0))

    if "parallel" in text:
        return zeros(
            lambda k: from_centre(k, formulas[1]) + from_centre(k, formulas[2]) - numbers[-1],
            number(formulas[1]) / 2 - 0.25,
            100,
        )
    return zeros(lambda k: k - from_centre(k, formulas[1]) - numbers[-1], number(formulas[1]) / 2 - 0.25, 100)


def arithmetic_sequence(text, formulas, numbers):
    if "ldots" in text:
        first, second = (int(each) for each in formulas[1].split(",")[:2])
        return whole(lambda k: sum(first + (second - first) * i for i in range(k)) == number(formulas[2]))

    def term(k, step, place):
        return k + step * (place - numbers[-1])

    given = [
        (range(1 if "add up" in text else place, place + 1), number(size))
        for place, size in ((numbers[0], formulas[0]), (numbers[2], formulas[1]))
    ]
    return system([lambda k, d, p=p, s=s: sum(term(k, d, i) for i in p) - s for p, s in given], 2)


def geometric_sequence(text, formulas, numbers):
    if "infinite" in text:
        total, squares = number(formulas[0]), number(formulas[1])
        ratios = {Fraction(p, q) for q in range(2, 30) for p in range(1 - q, q)}
        firsts = ((total * (1 - r), float(r)) for r in ratios)
        return [k for k, r in firsts if abs(sum(k * k * r ** (2 * i) for i in range(150)) - squares) < 1e-6]
    if "added" in text:
        return zeros(lambda k: 1000 * ((numbers[1] + k) / (numbers[0] + k) - (numbers[2] + k) / (numbers[1] + k)))
    ratio, total = number(formulas[0]), number(formulas[1])
    return zeros(lambda k: sum(k * ratio**i for i in range(numbers[0])) - total)


def recurrence(text, formulas, numbers):
    rule = function(formulas[1].partition("=")[2].replace("A_{N+1}", "Y").replace("A_N", "X"), "XY")
    order = int(formulas[1][5])

    def term(place, *start):
        terms = list(start)
        while len(terms) < place:
            terms.append(rule(terms[-order], terms[-1]))
        return terms[place - 1]

    return system([lambda *start, g=given: term(int(g[2]), *start) - int(g[6:]) for given in formulas[3:]], order)


def extremum(text, formulas, numbers):
    if "least" in text:
        return [min(map(function(formulas[1], "X"), (step / 8 for step in range(-400, 400))))]
    if "local" in text:
        curve = after_equals(formulas[0])
        return [x for x in zeros(lambda x: slope(curve, x)) if curve(x) < min(curve(x - 0.1), curve(x + 0.1))]
    start, _, end = formulas[2].split(r" \le ")
    return [max(map(after_equals(formulas[1]), (step / 8 for step in range(8 * int(start), 8 * int(end) + 1))))]


def integral(text, formulas, numbers):
    if "region" in text:
        parabola, size = after_equals(formulas[3]), number(formulas[4])

        def gap(k):  # they meet at 0, and where the chord from there has slope k
            return abs(area_under(lambda x: k * x - parabola(x), 0, k - parabola(1) + 1)) - size

        return zeros(gap, above=number(formulas[1]))
    start, end, body, size = re.fullmatch(r"\\int_\{(\d+)\}\^\{(\w+)\} (.*)\\,dX = (.*)", formulas[1]).groups()
    integrand, top, size = function(body, "XK"), function(end, "K"), number(size)
    return zeros(lambda k: area_under(lambda x: integrand(x, k), int(start), top(k)) - size, 0 if end == "K" else -1e9)


def tangent(text, formulas, numbers):
    if "F'" in text:
        return [slope(after_equals(formulas[0]), int(formulas[1][7:-1]))]
    curve = after_equals(next(each for each in formulas if each.startswith("Y")))
    place = int(next(each for each in formulas if each.startswith("X = "))[4:])
    return [slope(curve, place) if "slope" in text else curve(place) - place * slope(curve, place)]


def solve(family, text):
    """Return every answer that the family's solver finds for this text."""
    formulas = re.findall(r"\$([^$]*)\$", text)
    numbers = [int(each) for each in re.findall(r"\d+", text)]
    found = globals()[family](text, formulas, numbers)
    return [round(float(each), 5) for each in found]
