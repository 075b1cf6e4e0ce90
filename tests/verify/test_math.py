from concurrent.futures import ThreadPoolExecutor

import pytest

from hardset.data.problem import Problem
from hardset.verify import grader as module


@pytest.fixture(scope="module")
def verdict():
    grader = module.MathGrader()
    yield lambda response, answer: grader.grade(response, Problem.new("Q", answer)).verdict
    grader.close()


@pytest.mark.parametrize(
    ("response", "answer", "expected"),
    [
        ("\\boxed{\\frac{2}{4}}", "0.5", "correct"),
        ("\\boxed{3}, no: \\boxed{4}", "4", "correct"),
        ("\\boxed{x^2 + 2x + 1}", "(x+1)^2", "correct"),
        ("At $2 each, 9 eggs earn $18.", "18", "correct"),
        ("<answer>18</answer> from 9 eggs", "18", "correct"),
        ("It is not 18 but 20.", "18", "wrong"),
        ("\\boxed{}", "5", "no_answer"),
        ("<think>\\boxed{5}", "5", "no_answer"),
        ("5", "", "ungradable"),
    ],
)
def test_verdicts(verdict, response, answer, expected):
    assert verdict(response, answer) == expected


def test_an_answer_that_never_evaluates_is_wrong_and_harms_no_other(monkeypatch):
    monkeypatch.setattr(module, "CPU_SECONDS", 1)
    grader, problem = module.MathGrader(), Problem.new("Q", "\\sqrt{4}")
    with ThreadPoolExecutor(4) as threads:
        responses = ["\\boxed{7^{7^{7^{7^{7}}}}}", *["\\boxed{2}"] * 6]
        assert [grade.passed for grade in threads.map(grader.grade, responses, [problem] * 7)] == [False] + [True] * 6
    grader.close()
