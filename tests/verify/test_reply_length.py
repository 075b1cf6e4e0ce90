"""The time to grade a reply in math or multiple choice is linear in its length.

benchmarks/reply_length.py measures the ratio itself.
"""

import random
import time

import pytest

from hardset.data.problem import MULTIPLE_CHOICE, Problem
from hardset.tasks.grader import BuiltInGrader
from hardset.verify.math.arithmetic import evaluate
from hardset.verify.math.latex import normalise
from hardset.verify.math.prose import plain_answer
from hardset.verify.reply import gradable_reply
from hardset.verify.settings import Grading

SIGNS = [*"\n\t 1aAB-+*_^$\\{}()[]<>|=:,.'\"`#/?%~√²"]
LATEX = ["\\(", "\\[", "\\boxed{", "\\text{", "\\frac", "\\sqrt", "\\pm ", "\\cup ", "\\in ", "\\begin{cases}", "\\,"]
WORDS = ["Answer:", "answer is ", " or ", " and ", "one ", "not ", "only ", "cm ", "(B) ", "答案", "个", "万"]
MARKS = ["<think>", "</think>", "[THINK]", "<|channel|>", "analysis", "<|end|>", "</s>", "<answer>", "</answer>"]
MARKS += ["\nQ:", "\nA:", "Human:", '"answer":', '\\"', "\\phantom", "<!--", "<|begin_of_box|>"]
PIECES = SIGNS + LATEX + WORDS + MARKS

# What stands before and after the run
FRAMES = [
    ("", "x"),
    ("\\boxed{", "}"),
    ("\\boxed{1\\text{", "}}"),
    ("<answer>", "</answer>"),
    ("The answer is ", "?"),
    ("\\boxed{B} ", "x"),
    ('{"answer": ["', "]}"),
]
PROBLEMS = {
    "a unit": Problem.new("Find it.", "7 \\text{ cm}"),
    "a set": Problem.new("Find it.", "[1, 2) \\cup (3, 4)"),
    "choice": Problem.new("Which?", "B", task_kind=MULTIPLE_CHOICE, option_texts=["1", "red", "7 cm"]),
}


def shapes(seed, frames_for_each):
    """Yield an opening, a run of one or a few pieces, and an ending."""
    rng = random.Random(seed)
    for run in PIECES + ["".join(rng.choices(PIECES, k=rng.randint(2, 4))) for _ in range(60)]:
        for opening, ending in rng.sample(FRAMES, frames_for_each):
            yield opening, run, ending


def seconds(work, text):
    normalise.cache_clear()
    evaluate.cache_clear()
    start = time.thread_time()
    work(text)
    return time.thread_time() - start


def is_linear(work, shape, length):
    """Say whether ten times the text takes at most 40 times as long. Quadratic work would take 100 times as long.

    CPU time, a wide bound, a floor and five tries keep noise out of it.
    """
    opening, run, ending = shape
    short, long = (opening + run * (size // len(run)) + ending for size in (length, 10 * length))
    return any(seconds(work, long) <= 40 * seconds(work, short) + 0.02 for _ in range(5))


def test_the_measure_tells_quadratic_work_from_linear():
    assert not is_linear(lambda text: [text.count("ab", place) for place in range(len(text))], ("", "a", ""), 1500)


@pytest.mark.parametrize("is_a_program", [False, True])
def test_cleaning_up(is_a_program):
    def clean(reply):
        gradable_reply(reply, "How many?", is_a_program, "<a>,</a>")

    assert [shape for shape in shapes(is_a_program, 2) if not is_linear(clean, shape, 2000)] == []


# An answer of up to 4,000 characters is compared, and the last 2,000 of plain text are read. The first length keeps a
# long reply within both, and the second takes it beyond them.
@pytest.mark.parametrize("length", [190, 2000])
@pytest.mark.parametrize("name", PROBLEMS)
def test_grading(name, length):
    grader = BuiltInGrader(Grading())

    def grade(reply):
        grader.grade_at_once(reply, PROBLEMS[name])

    assert [shape for shape in shapes(f"{name} {length}", 2) if not is_linear(grade, shape, length)] == []


@pytest.mark.parametrize("work", [normalise, lambda text: plain_answer(text, 1, "")], ids=["LaTeX", "plain text"])
def test_the_patterns_behind_a_limit_on_length_are_linear_too(work):
    assert [shape for shape in shapes("unlimited", 1) if not is_linear(work, shape, 1000)] == []
