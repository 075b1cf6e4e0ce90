import asyncio
import json
import multiprocessing
import re
from concurrent.futures import ThreadPoolExecutor
from fractions import Fraction
from functools import partial
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hardset import HardsetError
from hardset.data.problem import Problem
from hardset.verify import grade, grade_async, reward
from hardset.verify.math import grader as math_grader
from hardset.verify.math.arithmetic import evaluate
from tests.support.files import ROOT

# Model-labelled.
CASES = [json.loads(line) for line in (Path(__file__).parent / "cases" / "math_grading.jsonl").read_text().splitlines()]


def boxed(answer):
    return f"So we get $\\boxed{{{answer}}}$."


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["kind"])
def test_known_faults_of_other_graders(case):
    assert grade(case["response"], case["answer"], question=case["question"]).passed is case["label"]


def documented_examples():
    """Yield (gold, answer, passes) from docs/grading.md's rows of the form | rule | gold | accepted | refused |."""
    for line in (ROOT / "docs" / "grading.md").read_text().splitlines():
        cells = [[text.replace("\\|", "|") for text in re.findall(r"`([^`]+)`", cell)] for cell in line.split(" | ")]
        if len(cells) != 4 or not line.startswith("| "):
            continue
        _, golds, accepted, refused = cells
        if len(golds) == 1:
            (gold,) = golds
            yield from ((gold, answer, True) for answer in accepted)
            yield from ((gold, answer, False) for answer in refused)


def test_the_documented_rules_hold():
    examples = list(documented_examples())
    assert len(examples) > 80
    misjudged = [
        (gold, answer, passes) for gold, answer, passes in examples if grade(boxed(answer), gold).passed is not passes
    ]
    assert misjudged == []


# gold ; answers that are right ; answers that are wrong. Several are parted by a double bar.
ANSWERS = r"""
2^{2024} ; 4^{1012} ; 2^{2024}+1
2^{100000} ; 4^{50000} ; 2^{100000}+1 || 2^{100001}
e^{-50} ; \frac{1}{e^{50}} ; e^{-51} || 0
10^{-9} ; 1e-9 || 0.000000001 ; 0 || 10^{-10}
0 ; \sqrt{2}^2-2 || \sin\pi || -0 || 0.0 ; 10^{-70} || e^{-200} || x^2+y=0
1000000 ; 1,000,000 || 1\,000\,000 || 10^6 || 1 million || \text{one million} ; 1000001 || 1,000 || 1
12 ; 12.0 || +12 || \$12 || 12^{\text{th}} || \text{twelve} || \mathbf{12} || \sqrt{144} ; 1 2 || 1,2 || -12 || 12! || 12i || 12x || 12\pi || 12.5
12 ; 12\text{ cm}^2 || 12 \text{ square units} || 12cm || \text{about } 12 ; 12 \text{ or more} || \text{at least } 12 || \text{not } 12 || 12 \text{ squared} || 12 \text{ dozen} || >12
\frac{1}{2} ; \frac12 || 1/2 || .5 || ½ || \sin 30^\circ || 2^{-1} || \dfrac{ 2 }{ 4 } ; \frac21 || 12 || -\frac{1}{2}
\frac{31}{2} ; 15 1/2 || 15\frac12 ; 3 1/2
-\frac{7}{2} ; -3\frac{1}{2} ; -2.5
\frac{1}{6} ; 0.1\overline{6} || 0.166667 ; 0.\overline{16} || 0.17 || 0.167
0.125 ; \frac18 ; 0.1254 || \frac{501}{4000} || 0.13
0.30000000000000004 ; 0.3 ; 0.31
0.3333333333 ; \frac13 || 0.333333 ; 0.33
3.14 ; \pi ; 3.141 || 3.1
2\sqrt{3} ; \sqrt{12} || 2\sqrt3 || 2√3 || 2*sqrt(3) || \frac{6}{\sqrt{3}} ; 2\sqrt{2} || 3.46 || 2\sqrt{3}+10^{-20}
-2 ; \sqrt[3]{-8} || \log_2 \frac14 ; 2
3+4i ; 4i+3 || (2+i)^2 ; 3-4i || 5
R-r ; -r+R ; r-R || 0
x^2-1 ; (x-1)(x+1) || x**2 - 1 || x²-1 || y = x^2-1 ; x^2+1 || y^2-1 || x^2-1=0 || 3y=x^2-1
|x| ; \sqrt{x^2} ; x
(-1)^n ; (-1)^{n+2} ; 1 || -1 || (-1)^{n+1}
\lfloor n/2 \rfloor ; \lceil (n-1)/2 \rceil ; n/2 || \lceil n/2 \rceil
\sin 2x ; 2\sin x\cos x ; 2\sin x
5m ; m \cdot 5 ; 5
2abc ; 2cab ; 2
x=11 ; 11 || x = 11.0 ; y=11 || 2x+6=28
x^2+y^2=4 ; y^2=4-x^2 || 2x^2+2y^2-8=0 ; 4 || x^2+y^2=2 || 0=0
a+b=5 ; 5 ; 6
a_1=2, a_2=3 ; a_2=3, a_1=2 || 2, 3 ; a_1=3, a_2=2 || 3, 2
1,1,2 ; 2,1,1 ; 1,2 || 1,2,2
100, 200 ; 100,200 || 200,100 ; 100200
1,200 ; 1200 ; 200, 1 || 1.2
(1,200) ; (1, 200) ; 1200
(1,2) ; x=1, y=2 || y=2, x=1 || (x,y)=(1,2) || \langle 1,2 \rangle ; y=1, x=2 || (1,2,3) || [1,2] || (1,2),(3,4) || 1
\{1,2\} ; x \in \{2,1\} || x=1 \text{ or } x=2 ; [1,2] || \{1\} || \{1,2,3\}
\emptyset ; \varnothing || \{\} || \text{no solution} ; 0 || \{0\}
(0,1)\cup(1,\infty) ; x>0 \text{ and } x\neq 1 || (0,\infty)\setminus\{1\} ; x>0 || (0,1)\cup[1,\infty)
\mathbb{R} ; (-\infty,\infty) || \text{all real numbers} ; (0,\infty)
x>3 ; 3<x || (3,+\infty) ; x\ge3 || x<3 || y>3 || 3
a<b<c ; c>b>a ; a<c<b
\begin{pmatrix}1&2\\3&4\end{pmatrix} ; \begin{bmatrix} 1 & 2 \\ 3 & 2^2 \end{bmatrix} ; \begin{pmatrix}1&3\\2&4\end{pmatrix} || (1,2,3,4)
1:2:3 ; 2:4:6 ; 3:2:1 || 1:2 || 0:0:0
\infty ; +\infty || ∞ ; -\infty
\text{(C)} ; C || \textbf{(C)}\ 12 ; B || \text{(C) or (D)} || C, D
\text{Yes} ; yes ; no || \text{yes or no}
ABC ; \text{ABC} ; CBA
5 \text{ km north} ; 5 ; 5 \text{ km south}
2A_{16} ; 2A_{16} ; 2A_{12} || 42
4 ; x = 8/2 = 4 || \color{red}{4} || \textbf{(C)}\ 4 ; x=3 \quad x=4 || x \not= 4 || x != 4 || 3 = 4 || x^2 = 4 || \text{one of 3 5}: 4 || 4_8
18 ; 18\text{ chips} || 18 \text{ TVs} || 18\,\mathrm{kJ/mol} || 18\,\Omega || 18\,\mu\mathrm{m} || 18\text{ N}\cdot\text{m} || 18 \text{ more eggs} ; 18 \text{ eighths} || 18 mg || 18 at
5 \text{ m/s} ; 5 \text{ metres per second} ; 5 \text{ m} || 5 \text{ m/s}^2
7 \text{ cm}^2 ; 7 \text{ square centimeters} || 7 \text{ square units} ; 7 \text{ cm} || 7 \text{ cm}^3
\$5 ; 5 || 5 \text{ dollars} || \$5.00 ; 5 \text{ cents}
25^\circ C ; 25 || 25^\circ \text{C} || 25^\circ ; 25^\circ F || 25\%
(-2,3) ; -2<x<3 ; x=-2 \text{ or } x=3 || \{-2,3\}
(\pm 1, \pm 2) ; (1,2),(1,-2),(-1,2),(-1,-2) ; (1,2),(-1,-2)
x=1, y=2 ; \begin{cases} x=1 \\ y=2 \end{cases} || (x,y) = (1,2) ; \begin{cases} x=2 \\ y=1 \end{cases}
x_1=1, x_2=2 ; x_1=2, x_2=1 ; x_1=1
\min(n,100) ; \min(100,n) ; n
I(0) ; I (0) ; 0
1.75 ; \frac74 ; \sqrt{3.06}
\textbf{(C)}\ 18 ; C || 18 ; D || 19
30^\circ ; 30 \text{ degrees} || \frac{\pi}{6} ; 30\pi || \frac{\pi}{3}
"""


@pytest.mark.parametrize("line", ANSWERS.strip().splitlines(), ids=lambda line: line.split(" ; ")[0])
def test_answers(line):
    gold, right, wrong = line.split(" ; ")
    assert [answer for answer in right.split(" || ") if not grade(boxed(answer), gold)] == []
    assert [answer for answer in wrong.split(" || ") if grade(boxed(answer), gold)] == []


@pytest.mark.parametrize(
    ("response", "gold", "verdict"),
    [
        ("At $2 each, 9 eggs earn $18.", "18", "correct"),
        ("The answer is **18** eggs, from 9 hens.", "18", "correct"),
        ("The answer is 9 * 2 = 18 dollars. Check: 18 / 2 = 9.", "18", "correct"),
        ("Final Answer:\n\n$\\frac{1}{2}$", "0.5", "correct"),
        ("So 72 in all.\n#### 72", "72", "correct"),
        ("It is 20, not 18.", "20", "correct"),
        ("Thus $x = -3$, as the value of $x$.", "-3", "correct"),
        ("He lost 10-4", "-4", "wrong"),
        ("The total is 1,250.50 dollars.", "1250.5", "correct"),
        ("A triangle has three sides.", "3", "correct"),
        ("It has 4 sides. That is a good one.", "4", "correct"),
        ("The length is 3\\sqrt{2}.", "2", "wrong"),
        ("It comes to 7 million people.", "7", "wrong"),
        ("They meet at 4:30 pm.", "4:30 \\text{ p.m.}", "correct"),
        ("The roots are 2 and 5.", "5, 2", "correct"),
        ("The answer is (1, 2).", "(1,2)", "correct"),
        ("Answer: east", "\\text{east}", "correct"),
        ("x^2 + 1", "1+x^2", "correct"),
        ("The answer is 3 or 4.", "3", "wrong"),
        ("It could be 3 or maybe 4.", "4", "wrong"),
        ("It is more than 4.", "4", "wrong"),
        ("It lies between 3 and 4.", "4", "wrong"),
        ("I cannot work this out at all.", "4", "no_answer"),
        ("<answer>18</answer> from 9 eggs", "18", "correct"),
        ("\\boxed{18}<answer>19</answer>", "18", "wrong"),
        ("\\boxed{3}\n\\boxed{4}", "4", "wrong"),
        ("\\boxed{3}. Alternatively, \\boxed{4}.", "4", "wrong"),
        ("\\boxed{\\frac12} or \\boxed{0.5}", "1/2", "correct"),
        ("$x = \\boxed{3}$, so the area is $\\boxed{4}$", "4", "correct"),
        ("The least is $\\boxed{2}$. The greatest is $\\boxed{5}$.", "2,5", "correct"),
        ("$x=\\boxed{1}$ and $y=\\boxed{2}$", "(1,2)", "correct"),
        ("First \\boxed{7}, which fails. So \\boxed{2, 5}", "2,5", "correct"),
        ("\\boxed{5}, in \\boxed{} as asked", "5", "correct"),
        ("\\boxed{5} was a slip, it is \\boxed{6", "5", "no_answer"),
        ("The answer is 4, 5, 6, or 7.", "4", "wrong"),
        ("So the roots are 3 and 4.", "4", "wrong"),
        ("In 2020, 18 people came.", "18", "correct"),
        ("So the point is (3, 4).", "4", "wrong"),
        ("So the point is (3, 4).", "(3,4)", "correct"),
        ("Her share is 3 / 4 of it.", "0.75", "correct"),
        ("The answer is 2 \\sqrt{3} meters.", "2", "wrong"),
        ("It takes 2 and a half hours.", "2.5", "correct"),
        ("So we get x > 4.", "4", "wrong"),
        ("The change is negative 4.", "-4", "correct"),
        ("He has $118 000 in all.", "118000", "correct"),
        ("**Answer:** In 4 weeks, Jo earns **$18**.", "18", "correct"),
        ("#### Step 2: Conclude\nSo she has 18.", "18", "correct"),
        ("The answer is 18, because 20 - 18 = 2.", "18", "correct"),
        ("<answer>Jo makes $18.</answer>", "18", "correct"),
        ("<answer>3</answer> or <answer>4</answer>", "4", "wrong"),
        ("The correct option is C.", "C", "correct"),
        ("$x = -\\boxed{4}$", "4", "wrong"),
        ("It is \\boxed{4} or 5.", "4", "wrong"),
        ("It is \\boxed{5}, and not \\boxed{4}.", "5", "correct"),
        ("5", "proof", "ungradable"),
        ("5", None, "ungradable"),
        (None, 5.0, "no_answer"),
    ],
)
def test_what_is_taken_as_the_answer(response, gold, verdict):
    assert grade(response, gold).verdict == verdict


@pytest.mark.parametrize(
    ("question", "gold", "answer", "passed"),
    [
        ("What is 3 * 3?", "9", "3 \\times 3", False),
        ("What is 3 + 5?", "8", "5 + 3", False),
        ("What is 12 minus 3?", "9", "12 - 3", False),
        ("What is 12 minus 3?", "9", "12 - 3 = 9", True),
        ("What is (3 + 3) times 9?", "54", "(3 + 3) \\times 9", False),
        ("What is 7 multiplied by 8?", "56", "8 \\cdot 7", False),
        ("What is 54 divided by 6?", "9", "\\frac{54}{6}", False),
        ("What is 1 divided by 4?", "0.25", "\\frac{1}{4}", True),
        ("What is 2 to the power of 10?", "1024", "2^{10}", False),
        ("What is 12 squared?", "144", "12^2", False),
        ("Find the product of 6 and 7.", "42", "6 \\times 7", False),
        ("Find the reciprocal of $\\frac{8}{6}$.", "0.75", "\\frac{6}{8}", True),
        ("Subtract 3 from 12.", "9", "12 - 3", False),
        ("A coin is tossed 10 times. How many outcomes are there?", "1024", "2^{10}", True),
        ("Compute $\\binom{8}{3}$.", "56", "\\binom{8}{3}", False),
        ("How many ways are there to pick 3 of 8?", "56", "\\binom{8}{3}", True),
        ("Simplify $\\frac{6}{8}$.", "\\frac34", "\\frac{6}{8}", False),
        ("Factor $x^2-1$.", "(x-1)(x+1)", "x^2-1", False),
        ("Which is larger, $\\frac12$ or $\\frac13$?", "0.5", "\\frac{1}{2}", True),
        ("Compute $\\binom{8}{3}$.", "56", "x = \\binom{8}{3} + 0", False),
        ("Compute $\\binom{8}{3}$.", "56", "\\binom{8}{3} = 56", True),
        ("Compute $\\lfloor 3.7 \\rfloor$.", "3", "\\lfloor 3.7 \\rfloor", False),
        ("Find $m+n$.", "17", "m + n = 17", True),
        ("Six sit at a round table.", "0.5", "\\frac{6}{13}", False),
        ("Find the roots.", "-2, 1", "(-2, 1)", False),
        ("Write it in base 2.", "1101", "1101_2", True),
        ("Find the ratio.", "12:30", "2:5", True),
        ("Round to the nearest tenth.", "0.7", "\\frac23", True),
        ("Find it.", "0.7", "\\frac23", False),
        ("Find it in terms of $k$ and $n$.", "k\\pi", "n\\pi", False),
    ],
)
def test_rules_that_read_the_question(question, gold, answer, passed):
    assert grade(boxed(answer), gold, question=question).passed is passed


def test_a_closing_number_that_the_question_gave_is_passed_over():
    assert grade("It grows 8 new limbs after 15 days.", "8", question="How many limbs grow in 15 days?")


def test_strict_mode_and_partial_credit():
    replies = ["It is 42.", "\\boxed{42}", "<answer>42</answer>", "<answer>41 or 42</answer>", "<answer>142</answer>"]
    assert [grade(reply, "42", strict=True, partial_credit=True).reward for reply in replies] == [0, 1, 1, 0.5, 0]
    assert grade(replies[3], "42").reward == 0


@given(st.fractions(max_denominator=10**6), st.fractions(max_denominator=10**6), st.integers(2, 9))
def test_rationals_are_equal_exactly_when_they_are(a, b, k):
    written = f"\\frac{{{b.numerator * k}}}{{{b.denominator * k}}}"
    assert grade(boxed(written), str(b)).passed
    assert grade(boxed(written), str(a)).passed is (a == b)


def compound_expressions(operands):
    """Return a strategy that joins two expressions into one. Each is a pair of its LaTeX and its exact value."""
    (left_text, left), (right_text, right) = operands
    return st.sampled_from(
        [
            (f"({left_text})-({right_text})", left - right),
            (f"-({left_text})^{{2}}+{right_text}", -(left**2) + right),
            (f"({left_text})\\cdot({right_text})", left * right),
            (f"\\frac{{{left_text}}}{{({right_text})^2+1}}", left / (right**2 + 1)),
        ]
    )


EXPRESSIONS = st.recursive(
    st.integers(1, 99).map(lambda n: (str(n), Fraction(n))),
    lambda inner: st.tuples(inner, inner).flatmap(compound_expressions),
    max_leaves=6,
)


@given(EXPRESSIONS)
def test_arithmetic_is_exact(expression):
    text, value = expression
    assert evaluate(text) == value


PIECES = [
    *"(){}[]^_,.=<:|$%!-+/ 0129xe\n",
    "\\boxed{",
    "\\frac",
    "\\sqrt",
    "\\text{",
    "\\{",
    "\\pm",
    " or ",
    "\\cup",
    "°",
]
SOUP = st.lists(st.sampled_from(PIECES), max_size=10).map("".join)


@given(st.lists(st.tuples(SOUP, SOUP), min_size=20, max_size=20))
def test_no_text_makes_it_raise(pairs):
    grader = math_grader.MathGrader(strict=False)
    grader._symbolically = lambda *_: False
    verdicts = {
        grader.grade(text, Problem.new("", gold), True).verdict
        for reply, gold in pairs
        for text in (reply, boxed(reply))
    }
    assert verdicts <= {"correct", "wrong", "no_answer", "ungradable"}


def test_common_answers_need_no_worker():
    grader = math_grader.MathGrader(strict=False)
    grader._symbolically = None
    pairs = [
        ("\\frac{2}{4}", "0.5"),
        ("\\sqrt8", "2\\sqrt2"),
        ("6\\pi", "7\\pi"),
        ("2(2a-1)", "4a-2"),
        ("(1,3)", "1<x<3"),
    ]
    assert [bool(grader.grade(boxed(a), Problem.new("", gold))) for a, gold in pairs] == [
        True,
        True,
        False,
        True,
        True,
    ]


@pytest.mark.parametrize(
    "answer",
    [
        "9^{9^{9^{9}}}",
        "(10^{9})!",
        "1e999999999",
        "9" * 10**6,
        "(" * 1900 + "1" + ")" * 1899,
        "{" * 1500 + "3" + "}" * 1500,
        "1," * 1999,
    ],
    ids=["tower", "factorial", "exponent", "digits", "brackets", "braces", "list"],
)
def test_an_answer_built_to_hang_is_wrong_and_harms_no_other(monkeypatch, answer):
    monkeypatch.setattr(math_grader, "CPU_SECONDS", 1)
    grader = math_grader.MathGrader(strict=False)
    judge = partial(grader.grade, problem=Problem.new("", "\\ln 8"), partial_credit=True)
    with ThreadPoolExecutor(2) as threads:
        assert [bool(found) for found in threads.map(judge, [boxed(answer), boxed("3\\ln 2")])] == [False, True]
    grader.close()


def is_right(number):
    return grade(boxed(f"\\ln {number**2}"), f"2\\ln {number}").passed


def test_it_is_safe_from_asyncio_and_from_forked_processes():
    async def both():
        return await asyncio.gather(grade_async("\\boxed{\\ln 8}", "3\\ln 2"), grade_async("5", "6"))

    assert [found.passed for found in asyncio.run(both())] == [True, False]
    with multiprocessing.get_context("fork").Pool(2) as pool:
        assert pool.map(is_right, [3, 5, 6, 7]) == [True] * 4
    assert is_right(10)


def test_the_reward_has_trls_signature():
    completions = [[{"role": "assistant", "content": "\\boxed{4}"}], "It is 4.", "4"]
    columns = {"prompts": [""] * 3, "answer": [4, "4", None], "trainer_state": None, "strict": ["a column"] * 3}
    assert reward(completions=completions, **columns) == [1, 1, None]
    assert partial(reward, strict=True)(completions=completions, answer=["4"] * 3) == [1, 0, 0]
    with pytest.raises(HardsetError, match="answer or tests"):
        reward(completions, solution=["4"] * 3)
    with pytest.raises(HardsetError, match="nearest is 'strict'"):
        grade("4", "4", stirct=True)
