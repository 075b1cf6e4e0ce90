"""Duplicates and contamination."""

import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hardset import HardsetError
from hardset.curate.overlap.contamination import Index
from hardset.curate.overlap.tokens import tokens
from hardset.data.problem import Problem
from hardset.pipeline import curate, run
from tests.support.files import kept, rejected, write_jsonl

STORY = (
    "Mira keeps bees behind the old mill. She has 14 hives, and each hive gives 9 jars of honey in the summer. "
    "She sells every jar at the market for $1,200. How much money does she make from her honey?"
)
ROOTS = r"The equation $x^2 - 17x + \frac{3}{4} = 0$ has two real roots. Find the sum of their squares."


@pytest.fixture
def dropped(tmp_path):
    def as_row(problem):
        if isinstance(problem, dict):
            return problem
        question, answer = problem
        return {"question": question, "answer": answer}

    def dropped(*problems, **settings):
        rows = [as_row(problem) for problem in problems]
        curate(write_jsonl(tmp_path / "in.jsonl", rows), tmp_path / "out", **settings)
        return [(row["reason"], row["detail"]) for row in rejected(tmp_path / "out")]

    return dropped


@pytest.mark.parametrize(
    ("one", "other"),
    [
        (STORY, STORY.upper()),
        (STORY, f"Problem 12. {STORY} (5 points)"),
        (STORY, STORY.replace("14", "fourteen").replace("1,200", "1200")),
        (STORY, STORY.replace("Mira", "Noor").replace("old", "ruined")),
        (STORY, f"{STORY} Give a short explanation."),
        (ROOTS, r"The equation \(x^{2}-17 x+\dfrac34=0\) has two real roots. Compute the sum of their squares"),
        (ROOTS, ROOTS.replace("x^2 -", "x\u00b2 \u2212").replace("real roots", "real solutions")),
        ("What is 2+2?", "Compute $2 + 2$."),
    ],
)
def test_a_duplicate_names_the_row_that_is_kept(dropped, one, other):
    ((reason, detail),) = dropped((one, "1/2"), (other, "0.5"))
    assert (reason, detail.startswith("in.jsonl line 1 (id ")) == ("duplicate", True)
    assert dropped((one, "1/2"), (other, "0.5"), allow="duplicate") == []


@pytest.mark.parametrize(
    ("one", "other"),
    [
        (STORY, STORY.replace("14", "15")),
        (STORY.replace("9", "nine"), STORY.replace("9", "eight")),
        (STORY, STORY.replace("14", "x").replace("9", "14").replace("x", "9")),
        (ROOTS, ROOTS.replace("- 17", "+ 17")),
        ("What is 5!?", "What is 5?"),
        ("What is 1.5 + 2?", "What is 15 + 2?"),
        ("3 - 1 =", "4 - 1 ="),
    ],
)
def test_another_number_or_sign_is_another_problem_even_with_the_same_answer(dropped, one, other):
    assert dropped((one, "7"), (other, "7")) == []


def test_copies_that_disagree_are_all_set_aside(dropped, tmp_path):
    rows = [(STORY, ""), (STORY, "1"), (STORY.lower(), "1"), (STORY, "2"), (ROOTS, "1")]
    found = dropped(*rows)
    assert [reason for reason, _ in found] == ["ungradable", *["conflicting_answers"] * 3]
    _, conflict_detail = found[1]
    assert conflict_detail.endswith("1; 2")
    assert [reason for reason, _ in dropped(*rows, allow="conflicting_answers")] == ["ungradable", *["duplicate"] * 2]


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("Let $A=3$ and $a=5$. Find $A$.", "Let $A=3$ and $a=5$. Find $a$."),
        ("Find ab-cd for ones.", "Find ab cd for ones."),
        ("Count the figures of 2.50.", "Count the figures of 2.5."),
    ],
)
def test_a_detail_that_explains_two_answers_is_no_conflict(dropped, one, other):
    assert [reason for reason, _ in dropped((one, "3"), (other, "2"), (other, "2"))] == ["duplicate"]


def test_a_code_problem_is_known_by_its_tests(dropped, tmp_path):
    def row(question, name, *lists):
        return {"question": question, "tests": [f"assert {name}({items}) == {sorted(items)}" for items in lists]}

    lists = [[5, 81, 3, 40], [19, 7, 7, 2], [64, 11, 30, 1]]
    exam = write_jsonl(tmp_path / "exam.jsonl", [row("Sort a list of integers.", "sort", *lists, [])])
    found = dropped(
        row("Arrange the values, least first.", "arrange", *lists), row("Copy it.", "f", [], [1]), against=exam
    )
    assert [reason for reason, _ in found] == ["contaminated"]


def test_look_alikes_with_other_answers_are_kept_and_listed(tmp_path):
    rows = [{"question": ROOTS, "answer": "1"}, {"question": ROOTS.replace("squares", "cubes"), "answer": "2"}]
    manifest = curate(write_jsonl(tmp_path / "in.jsonl", rows), tmp_path / "out")
    assert manifest.stats["look_alikes"] == [[row["id"] for row in kept(tmp_path / "out")]]


def test_code_problems_are_duplicates_if_their_tests_agree(dropped):
    def row(word, output):
        return {"question": STORY.replace("old", word), "tests": {"inputs": ["1", "2"], "outputs": ["0", output]}}

    assert len(dropped(row("old", "5"), row("new", "5"))) == 1
    assert dropped(row("old", "5"), row("new", "6")) == []


def test_planted_copies_are_found_among_rows_with_no_numbers(dropped):
    rng = random.Random(0)
    vocabulary = ["".join(rng.choices("bcdfghjk", k=6)) for _ in range(300)]
    texts = [rng.choices(vocabulary, k=40) for _ in range(600)]
    copies = [[*words[:20], "changed", *words[21:]] for words in texts[::3]]
    found = dropped(*((" ".join(words), "1") for words in texts + copies))
    assert [detail.split()[2] for _, detail in found] == [str(line) for line in range(1, 601, 3)]


EXAM = [
    {"question": STORY, "answer": "151200"},
    {"question": ROOTS, "answer": r"\frac{575}{2}"},
    {"question": "A die is rolled twice. What is the chance of two sixes? Express your answer as a common fraction."}
    | {"answer": "1/36"},
]


@pytest.mark.parametrize(
    ("question", "answer", "line"),
    [
        (STORY, "5", 1),
        (f"Think hard. {ROOTS} The answer is m/n, where gcd(m, n) = 1. Find m + n.", "577", 2),
        ("Two values of $t$ satisfy $t^2 - 17t + 3/4 = 0$. Add their squares.", "287.5", 2),
        (
            "A beekeeper, Mira, owns fourteen hives that yield 9 jars of honey apiece. "
            "At $1200 a jar, what are her takings?",
            "151,200",
            1,
        ),
        (r"Let $r$ and $s$ solve \(x^{2}-17 x+3/4=0\). Add up the squares of these roots.", "287.5", 2),
        (STORY.replace("14", "20").replace("9", "3"), "72000", None),
        (ROOTS.replace("17", "5"), "23.5", None),
        (
            "A card is drawn from 36. What is the chance of the ace? Express your answer as a common fraction.",
            "1/36",
            None,
        ),
        ("A shop sells 14 hats and 9 scarves. How many items is that?", "23", None),
    ],
)
def test_contamination(dropped, tmp_path, question, answer, line):
    exam = write_jsonl(tmp_path / "exam.jsonl", EXAM)
    found = dropped((question, answer), against=exam)
    assert [(reason, detail.split(", score ")[0]) for reason, detail in found] == (
        [("contaminated", f"exam.jsonl line {line}")] if line else []
    )


def test_a_benchmark_needs_no_answers_and_a_recipe_finds_it_beside_itself(tmp_path):
    (tmp_path / "exam.csv").write_text(f'problem\n"{STORY}"\n')
    write_jsonl(tmp_path / "in.jsonl", EXAM)
    (tmp_path / "recipe.toml").write_text('input = "in.jsonl"\n[curate]\nagainst = ["exam.csv"]')
    manifest = run(tmp_path / "recipe.toml", tmp_path / "run")["curate"]
    assert manifest.stats["benchmarks"] == {"exam.csv": {"problems": 1, "hits": 1, "doubtful": 0}}
    assert "| exam.csv | 1 | 1 |" in (tmp_path / "run" / "README.md").read_text()
    with pytest.raises(HardsetError, match=r"--against aime: .*named benchmarks are aime24"):
        curate(tmp_path / "in.jsonl", tmp_path / "out", against="aime")


@given(text=st.text(max_size=60) | st.text("ab1 .,{}\\$^-()frac", max_size=40), answer=st.text(max_size=8))
def test_any_text_has_tokens_and_a_score_from_0_to_1(text, answer):
    assert all(tokens(text))
    problem = Problem.new(f"Zebras graze. {text}", answer)
    own, other = Index([problem]).nearest([problem, Problem.new(text, "1")])
    assert own.score == 1
    assert other is None or 0 <= other.score <= 1
