"""How the time to grade a reply grows with its length.

    python benchmarks/reply_length.py [RANDOM_SHAPES]

A shape is a run of one piece of text between an opening and an ending, chosen so that a pattern fails late. Each is
timed at several lengths and at ten times those, in CPU time and with cold caches. This prints the worst ratio of every
named shape, and of a seeded search among random ones, and exits with 1 if any is over 15.

The time covers the clean-up, finding the answer or the program, and comparing in process. It leaves out the sandbox and
the symbolic worker, which have limits of their own.
"""

import gc
import random
import sys
import time
from collections.abc import Callable, Iterator
from statistics import median_high
from typing import NamedTuple

from hardset.data.problem import MULTIPLE_CHOICE, Problem
from hardset.tasks.grader import BuiltInGrader
from hardset.verify.code.extract import find_program
from hardset.verify.math.arithmetic import evaluate
from hardset.verify.math.latex import normalise
from hardset.verify.reply import gradable_reply
from hardset.verify.settings import Grading

MOST_RATIO = 15
LENGTHS = (190, 390, 4000, 40_000)
"""The shorter length of each pair that is timed.

At ten times the first two, a reply just fits the 2,000 characters of plain text and the 4,000 of an answer.
"""
LEAST_TRIES, MOST_TRIES = 2, 11


class Shape(NamedTuple):
    opening: str
    run: str
    ending: str = ""
    closing_run: str = ""
    """The text that is repeated after the run, and as often, to make a nest."""

    def of_length(self, length: int) -> str:
        times = length // len(self.run + self.closing_run)
        return self.opening + self.run * times + self.closing_run * times + self.ending


FOR_EVERY_TASK = {
    "blank lines": Shape("", "\n", "x"),
    "spaces": Shape("", " ", "x"),
    "thoughts that never close": Shape("", "<think>"),
    "many thoughts": Shape("", "<think>a</think>[THINK]b[/THINK]"),
    "halves of tokens": Shape("", "<|channel"),
    "end tokens": Shape("", "<|end|> "),
    "answer tags": Shape("", "<answer>1</answer> or "),
}
FOR_ANSWERS = {
    "questions of its own": Shape("1", "\nQ: 1?"),
    "bare questions": Shape("The answer is 1.", "\nWhat is 1?"),
    "JSON fields": Shape("{", '"answer": 1,'),
    "a JSON string that never closes": Shape('{"answer": ["', '\\"', "]}"),
    "phantoms": Shape("\\boxed{1", "\\phantom{", "}"),
    "boxes that never close": Shape("", "\\boxed{"),
    "nested boxes": Shape("", "\\boxed{1", "", "}"),
    "nested brackets": Shape("\\boxed{", "(1", "}", ")"),
    "nested text": Shape("\\boxed{", "\\text{a", "}", "}"),
    "comments that never close": Shape("1", "<!--"),
    "announcements": Shape("", "The answer is "),
    "stars": Shape("Answer: ", "** *"),
}
SHAPES = {
    "math": {
        **FOR_EVERY_TASK,
        **FOR_ANSWERS,
        "digits": Shape("\\boxed{", "1", "x}"),
        "a long sum": Shape("The answer is ", "1 + ", "x"),
        "a long list": Shape("\\boxed{", "1, ", "2}"),
        "a chain of names": Shape("\\boxed{", "x = ", "1}"),
        "a long product": Shape("\\boxed{", "x y ", "}"),
        "a tower of powers": Shape("\\boxed{", "1^{", "}", "1}"),
        "signs": Shape("\\boxed{", "\\pm 1, ", "}"),
        "a union": Shape("\\boxed{", "(1, 2) \\cup ", "(3, 4)}"),
        "conditions": Shape("\\boxed{", "x \\ne 1, ", "x > 0}"),
        "open brackets": Shape("\\boxed{", "(", "}"),
        "formulas that never close": Shape("", "\\( $1 "),
        "a unit of many words": Shape("\\boxed{7 \\text{", " cm per", "}}"),
        "number words": Shape("It is ", "one hundred "),
        "Chinese": Shape("答案是", "1个或"),
    },
    "choice": {
        **FOR_EVERY_TASK,
        **FOR_ANSWERS,
        "offers": Shape("The answer is B", " or C"),
        "labels on lines": Shape("", "(B) red\n"),
        "labels in a line": Shape("\\boxed{", "B. ", "}"),
        "verdicts": Shape("", "B is correct, "),
        "conclusions": Shape("", "so red is "),
        "second thoughts": Shape("\\boxed{B}", " wait, so C."),
        "open brackets": Shape("Answer: ", "("),
    },
    "code": {
        **FOR_EVERY_TASK,
        "blank lines in a block": Shape("```\n", "\n", "x"),
        "backticks": Shape("", "`", "x"),
        "fences": Shape("", "```python\n"),
        "indents": Shape("  ```python\n", " \t", "\nx"),
        "names that are never assigned": Shape("", "a, ", "!"),
        "conditions": Shape("", "if "),
    },
}
PIECES = [
    *"\n 1aAB-+*_^$\\{}()[]<>|=:,.'\"`#/?%",
    *("1,", " or ", "\\(", "\\boxed{", "\\text{", "\\frac", "\\sqrt", "\\pm ", "\\in ", "\\phantom", "<answer>"),
    *("</think>", "Answer:", "\nQ:", '"answer":', "one ", "not ", "cm ", "答案", "万", "```", "def ", "#include"),
]
FRAMES = [("", ""), ("\\boxed{", "}"), ("<answer>", "</answer>"), ("The answer is ", ""), ("```python\n", "```")]


def graders() -> dict[str, Callable[[str], object]]:
    grader = BuiltInGrader(Grading())
    math = [Problem.new("Find it.", gold) for gold in ("7", "7 \\text{ cm}", "[1, 2) \\cup (3, 4)")]
    choice = Problem.new("Which?", "B", task_kind=MULTIPLE_CHOICE, option_texts=["1", "red", "7 cm", "a"])
    return {
        "math": lambda reply: [grader.grade_at_once(reply, problem) for problem in math],
        "choice": lambda reply: grader.grade_at_once(reply, choice),
        "code": lambda reply: find_program(gradable_reply(reply, "", True, None), "f", "def f():", False),
    }


def seconds(grade: Callable[[str], object], reply: str) -> float:
    normalise.cache_clear()
    evaluate.cache_clear()
    start = time.thread_time()
    grade(reply)
    return time.thread_time() - start


class Growth(NamedTuple):
    ratio: float
    length: int
    """The shorter of the two lengths."""
    seconds: float
    """The time at the longer length."""


def growth(grade: Callable[[str], object], shape: Shape, length: int) -> Growth:
    """Time the two lengths in turn, and take the median ratio. One that is well in bounds needs few tries."""
    replies = shape.of_length(length), shape.of_length(10 * length)
    tries: list[Growth] = []
    while len(tries) < LEAST_TRIES or (len(tries) < MOST_TRIES and median_high(tries).ratio > 11):
        short, long = (seconds(grade, reply) for reply in replies)
        tries.append(Growth(long / short, length, long))
    return median_high(tries)


def random_shapes(count: int) -> Iterator[Shape]:
    rng = random.Random(0)
    for _ in range(count):
        opening, ending = rng.choice(FRAMES)
        yield Shape(opening, "".join(rng.choices(PIECES, k=rng.randint(1, 4))), ending)


def main(count: int) -> int:
    gc.disable()
    ratios = []
    for task, grade in graders().items():
        for name, shape in SHAPES[task].items():
            each = [growth(grade, shape, length) for length in LENGTHS]
            worst = max(each)
            ratios.append(worst.ratio)
            longest = f"{each[-1].seconds * 1000:.0f} ms at {10 * LENGTHS[-1]:,}"
            print(f"{task:7} {name:32} {worst.ratio:5.1f} from {worst.length:6,} characters; {longest}")
        found = [(growth(grade, shape, length), shape) for shape in random_shapes(count) for length in LENGTHS[:3]]
        worst, shape = max(found)
        ratios.append(worst.ratio)
        print(f"{task:7} {f'worst of {count} at random':32} {worst.ratio:5.1f} from {worst.length:6,}: {tuple(shape)}")
    print(f"The worst ratio is {max(ratios):.1f}, and the most allowed is {MOST_RATIO}.")
    return int(max(ratios) > MOST_RATIO)


if __name__ == "__main__":
    sys.exit(main(int(sys.argv[1]) if len(sys.argv) > 1 else 200))
