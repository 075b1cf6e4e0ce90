"""Write the quickstart's problems: school arithmetic of five kinds, drawn at random.

python examples/quickstart_problems.py > pipelines/quickstart.jsonl
"""

import json
from itertools import combinations_with_replacement, product
from random import Random

DIGITS = range(2, 10)


def problem(kind, question, answer, working):
    solution = f"{working} That makes {answer}, so the answer is {answer}."
    return {"question": question, "answer": str(answer), "solution": solution, "kind": kind}


def products():
    for b, a in combinations_with_replacement(range(2, 13), 2):
        if {a, b} != {4, 5}:  # the quickstart's prompt has that one as its example
            yield problem("product", f"What is {a} times {b}?", a * b, f"Add up {a} groups of {b}.")


def sums():
    for b, a in combinations_with_replacement(DIGITS, 2):
        yield problem("sum", f"What is {a} + {b}?", a + b, f"Start at {a} and count on {b}.")


def differences():
    for a, b in product(DIGITS, DIGITS):
        if a != b:
            yield problem("difference", f"What is {a + b} minus {b}?", a, f"Start at {a + b} and count back {b}.")


def quotients():
    for a, b in product(DIGITS, DIGITS):
        if a != b:
            yield problem("quotient", f"What is {a * b} divided by {b}?", a, f"Count the groups of {b} in {a * b}.")


def two_steps():
    for a, b, c in product(range(2, 7), range(2, 7), DIGITS):
        if a >= b:
            working = f"First, {a} + {b} = {a + b}. So what is {a + b} times {c}?"
            yield problem("two steps", f"What is ({a} + {b}) times {c}?", (a + b) * c, working)


def problems():
    random = Random(0)
    sizes = {products: 60, sums: 28, differences: 24, quotients: 24, two_steps: 44}
    rows = [row for kind, size in sizes.items() for row in random.sample(list(kind()), size)]
    random.shuffle(rows)
    proof = {"question": "Show that the sum of two even numbers is even.", "answer": "proof"}
    return [*rows, rows[0], proof | {"solution": "They are 2a and 2b, and their sum is 2(a + b).", "kind": "proof"}]


if __name__ == "__main__":
    for row in problems():
        print(json.dumps(row))
