"""The time to find a program, and to compare its output, is linear in the length of the text."""

import random
import time

import pytest

from hardset.verify.code.extract import find_program
from hardset.verify.code.outputs import same_output
from hardset.verify.code.tests import loads_result

PIECES = ["\n", " ", "\t", "\r", "`", "```", "```python\n", "a", "1", ".", ",", "#", "=", ":", "(", "if ", "from ", "def "]  # fmt: skip
PIECES += ["int main", "#include", "<answer>", "\x0c"]
STARTS = ["", "```", "```\n", "```python\n", "  ```python\n", "x"]


def shapes():
    """Return shapes of text: a start, a run of one or a few pieces, and an end that makes a match fail late."""
    rng = random.Random(13)
    runs = PIECES + ["".join(rng.choices(PIECES, k=rng.randint(2, 4))) for _ in range(40)]
    return [(start, run, rng.choice(["", "x", "`x"])) for run in runs for start in ("", rng.choice(STARTS[1:]))]


def seconds(work, text):
    start = time.thread_time()
    work(text)
    return time.thread_time() - start


def is_linear(work, text_of_length, short=3000):
    """Say whether ten times the text takes at most 15 times as long. Quadratic work would take 100 times as long.

    CPU time, a floor and five tries keep noise from failing it.
    """
    short_text, long_text = text_of_length(short), text_of_length(10 * short)
    return any(seconds(work, long_text) <= 15 * seconds(work, short_text) + 0.005 for _ in range(5))


def test_the_measure_tells_quadratic_work_from_linear():
    assert not is_linear(
        lambda text: [text.count("b", place) for place in range(len(text))], lambda length: "a" * length, 1500
    )


@pytest.mark.parametrize("reads_input", [True, False])
def test_finding_the_program(reads_input):
    def find(reply):
        find_program(reply, "f", "def f():", reads_input)

    def reply_of(start, run, end):
        return lambda length: start + run * (length // len(run)) + end

    assert [shape for shape in shapes() if not is_linear(find, reply_of(*shape))] == []


@pytest.mark.parametrize("run", [b"1", b"1 ", b"1" * 398 + b"x ", b"\n", b".1e"])
def test_comparing_output(run):
    def compare(printed):
        same_output(b"0.5 " * len(printed.split()), printed, 1e-6, any_case=True)

    assert is_linear(compare, lambda length: run * (length // len(run)))


def test_reading_a_huge_integer_that_a_function_returned():
    assert is_linear(lambda text: loads_result(text, expected="1"), lambda length: b"7" * length, short=50_000)
