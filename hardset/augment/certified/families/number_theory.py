"""Sub-problems of number theory. Each function is a `Family`."""

from bisect import bisect_left
from itertools import combinations
from math import gcd, prod
from random import Random

from sympy import Integer, divisors, factorint, igcd, mod_inverse, nextprime, sqrt_mod
from sympy.ntheory import multiplicity_in_factorial
from sympy.ntheory.modular import solve_congruence
from sympy.ntheory.residue_ntheory import linear_congruence

from hardset.augment.certified.notation import K, X, listed, tex
from hardset.augment.certified.proofs import Puzzle, Solved


def remainders(value: int, level: int, rng: Random) -> Puzzle | None:
    """Draft a puzzle on the Chinese remainder theorem."""
    count = 2 if level == 1 else 3
    least = max(round(value ** (1 / count)) - 2, 3)
    moduli = sorted(rng.sample(range(least, least + 10), count))
    if not prod(moduli[:-1]) < value < prod(moduli) or any(gcd(*pair) > 1 for pair in combinations(moduli, 2)):
        return None
    times = [1] * count
    if level == 3:
        times = [rng.choice([n for n in range(2, modulus) if gcd(n, modulus) == 1][:6]) for modulus in moduli]
    rows = [(n, n * value % modulus, modulus) for n, modulus in zip(times, moduli, strict=True)]
    reduced = [(left * int(mod_inverse(n, modulus)) % modulus, modulus) for n, left, modulus in rows]
    if not all(left for left, _ in reduced):
        return None
    merged = [solve_congruence(*reduced[:end]) for end in range(2, count + 1)]
    residues = [residue for residue, _ in merged]
    steps = [
        rf"The first {end} conditions give $K \equiv {residue} \pmod{{{modulus}}}$."
        for end, (residue, modulus) in enumerate(merged, 2)
    ]
    if level == 3:
        asked = "for which " + listed(rf"${n}K \equiv {left} \pmod{{{modulus}}}$" for n, left, modulus in rows)
        simple = listed(rf"$K \equiv {left} \pmod{{{modulus}}}$" for left, modulus in reduced)
        steps.insert(0, f"Multiplying by inverses turns the conditions into {simple}.")
    else:
        asked = "that leaves " + listed(f"remainder {left} on division by {modulus}" for left, modulus in reduced)
        (left, modulus), (start, step) = reduced[:2]
        steps.insert(
            0,
            f"Write $K = {step}X + {start}$. It leaves remainder {left} on division by {modulus} when "
            rf"$X \equiv {residues[0] // step} \pmod{{{modulus}}}$.",
        )
    return Puzzle(f"Let $K$ be the smallest positive integer {asked}.", steps, Solved([residues[-1]]))


def congruence(value: int, level: int, rng: Random) -> Puzzle | None:
    """Draft a linear congruence, or at level 3 a quadratic one."""
    prime = int(nextprime(value + rng.randint(4, 30)))
    if level == 3:
        half = rng.randint(1, 9)
        left = (value**2 + 2 * half * value) % prime
        square = (left + half**2) % prime
        square_roots = sqrt_mod(square, prime, all_roots=True)
        if value > 50 or not (left and square) or (value + half) ** 2 < prime:
            return None
        return Puzzle(
            rf"Let $K$ be the smallest positive integer for which $K^2 + {2 * half}K \equiv {left} \pmod{{{prime}}}$.",
            [
                rf"Completing the square gives $(K + {half})^2 \equiv {square} \pmod{{{prime}}}$.",
                rf"Since ${square_roots[0]}^2 \equiv {square}$ and the modulus is prime, "
                rf"$K + {half} \equiv \pm {square_roots[0]}$.",
            ],
            Solved([(root - half) % prime or prime for root in square_roots]).only(min),
        )
    times = rng.randint(3, prime - 2)
    shared, added = (1, 0) if level == 1 else (rng.randint(2, 6), rng.randint(1, 20))
    left = times * value % prime
    if left % times == 0:
        return None
    modulus, right = shared * prime, (shared * left + added) % (shared * prime)
    steps = [f"The inverse of {times} modulo {prime} is {mod_inverse(times, prime)}, so multiply both sides by it."]
    if level == 2:
        steps.insert(
            0, rf"Subtracting {added} and dividing by {shared} gives ${times}K \equiv {left} \pmod{{{prime}}}$."
        )
    return Puzzle(
        "Let $K$ be the smallest positive integer for which "
        rf"${tex(shared * times * K + added)} \equiv {right} \pmod{{{modulus}}}$.",
        steps,
        Solved([found or modulus for found in linear_congruence(shared * times, right - added, modulus)]).only(min),
    )


def common_divisor(value: int, level: int, rng: Random) -> Puzzle | None:
    """Draft a puzzle that Euclid's algorithm solves."""
    parts = sorted(rng.sample(range(7, 90), 3))
    lefts = [0, 0] if level == 1 else [rng.randrange(1, min(value, 30)) for _ in range(2)]
    if level == 3:
        numbers = [value * part + lefts[0] for part in parts]
        pair = [numbers[1] - numbers[0], numbers[2] - numbers[1]]
        asked = f"the greatest integer that leaves the same remainder when it divides each of {listed(numbers)}"
        steps = [f"It must divide the differences {listed(pair)}."]
    else:
        pair = [value * part for part in parts[:2]]
        asked, steps = f"the greatest common divisor of {listed(pair)}", []
    if level == 2:
        divisions = (f"{multiple + left} with remainder {left}" for multiple, left in zip(pair, lefts, strict=True))
        asked, steps = f"the greatest integer that divides {listed(divisions)}", [f"It must divide {listed(pair)}."]
    small, large = sorted(pair)
    if large % small == 0:
        return None
    lines = []
    while small:
        quotient, remainder = divmod(large, small)
        plus_remainder = f" + {remainder}" if remainder else ""
        lines.append(rf"${large} = {quotient} \cdot {small}{plus_remainder}$")
        small, large = remainder, small
    divisor = igcd(*pair)
    return Puzzle(
        f"Let $K$ be {asked}.",
        [*steps, f"Euclid's algorithm runs {', '.join(lines)}."],
        Solved([divisor] if divisor > max(lefts) else []),
    )


def modular_power(value: int, level: int, rng: Random) -> Puzzle | None:
    """Draft a puzzle on the remainder of a large power."""
    prime = int(nextprime(max(value, 6) + rng.randint(0, 12)))
    under, over = rng.choice((3, 5, 7, 11, 13)), rng.randint(5, 40)
    exponent = under**over if level == 3 else rng.randint(prime + 20, 60 * level * prime)
    other, other_exponent = rng.randint(2, 9), rng.randint(50, 999)
    added = pow(other, other_exponent, prime) if level == 2 else 0
    if gcd(exponent, prime - 1) > 1 or exponent % (prime - 1) == 1 or other % prime == 0:
        return None
    base = pow(value - added, pow(exponent, -1, prime - 1), prime)
    if base in (0, 1, prime - 1):
        return None
    powers = [(base, exponent)]
    if level == 2:
        powers.append((other, other_exponent))
    written = f"{base}^{{{under}^{{{over}}}}}" if level == 3 else " + ".join(f"{b}^{{{e}}}" for b, e in powers)
    steps = [f"As {prime} is prime, Fermat's little theorem lets exponents be taken modulo {prime - 1}."]
    if level == 3:
        steps.append(rf"Here ${under}^{{{over}}} \equiv {exponent % (prime - 1)} \pmod{{{prime - 1}}}$.")
    steps += [
        rf"Repeated squaring gives ${b}^{{{e % (prime - 1)}}} \equiv {pow(b, e, prime)} \pmod{{{prime}}}$."
        for b, e in powers
    ]
    return Puzzle(
        f"Let $K$ be the remainder when ${written}$ is divided by {prime}.",
        steps,
        Solved([sum(pow(Integer(b), e, prime) for b, e in powers) % prime]),
    )


def factorial_power(value: int, level: int, rng: Random) -> Puzzle | None:
    """Draft a puzzle on the highest power of a number that divides a factorial."""
    base = rng.choice(((2, 3, 5, 7), (6, 10, 14, 15, 21), (12, 18, 20, 24, 40, 45))[level - 1])
    primes = factorint(base)

    def quotients(top: int, prime: int) -> list[int]:
        return [top // prime**power for power in range(1, top.bit_length()) if prime**power <= top]

    def times(top: int) -> int:
        return int(min(sum(quotients(top, prime)) // power for prime, power in primes.items()))

    top = bisect_left(range(8 * value), value, key=times) + rng.randint(0, 2)
    steps = []
    for prime in primes:
        if found := quotients(top, prime):
            total = f" = {sum(found)}" if len(found) > 1 else ""
            steps.append(f"The exponent of {prime} in ${top}!$ is ${' + '.join(map(str, found))}{total}$.")
    if level > 1:
        factors = r" \cdot ".join(f"{prime}^{power}" if power > 1 else str(prime) for prime, power in primes.items())
        steps.append(f"Each factor of ${base} = {factors}$ uses up those primes, and the scarcer one decides.")
    statement = f"Let $K$ be the largest integer for which ${base}^K$ divides ${top}!$."
    if base == 10:
        statement = f"When ${top}!$ is written out in full, it ends in exactly $K$ zeros."
    return Puzzle(statement, steps, Solved([multiplicity_in_factorial(base, top)]))


def diophantine(value: int, level: int, rng: Random) -> Puzzle | None:
    """Draft an equation in positive integers."""
    if level == 1:
        first, second = rng.randint(3, 23), value + rng.randint(3, 15)
        total = first * value + second * rng.randint(2, first)
        if gcd(first, second) > 1:
            return None
        (residue,) = linear_congruence(first, total, second)
        return Puzzle(
            f"The positive integers $K$ and $X$ satisfy ${first}K + {second}X = {total}$.",
            [
                rf"Modulo {second} this reads ${first}K \equiv {total % second}$, so $K \equiv {residue}$.",
                f"Adding {second} to that would leave no room for a positive $X$.",
            ],
            Solved(range(residue or second, (total - second) // first + 1, second)),
        )
    if level == 2:
        total = value**2 - rng.randint(1, min(value - 1, 12)) ** 2
        pairs = [(d, total // d) for d in divisors(total) if d * d < total and (d + total // d) % 2 == 0]
        if len(pairs) < 2:
            return None
        smaller, larger = pairs[-1]
        return Puzzle(
            f"Let $K$ be the smallest positive integer for which $K^2 - {total}$ is the square of a positive integer.",
            [
                f"If that square is $X^2$, then $(K - X)(K + X) = {total}$, with factors of the same parity.",
                rf"$K$ is their mean, which is least for the closest pair, ${smaller} \cdot {larger}$.",
            ],
            Solved([sum(pair) // 2 for pair in pairs]).only(min),
        )
    first, second, other = rng.randint(2, 9), rng.randint(2, 9), rng.randint(2, 6)
    side = K * X + first * K + second * X
    total = int(side(value, other, 0))
    product = total + first * second
    fitting = [d for d in divisors(product) if d > first and product // d > second]
    return Puzzle(
        f"Among all pairs of positive integers $(X, Y)$ with $XY + {first}X + {second}Y = {total}$, "
        "let $K$ be the greatest value of $X$.",
        [
            f"Adding {first * second} to both sides gives $(X + {second})(Y + {first}) = {product}$.",
            f"$X$ is greatest when $Y + {first}$ is the least divisor of {product} above {first}, "
            f"which is {fitting[0]}.",
        ],
        Solved([product // d - second for d in fitting]).only(max),
    )
