import json
import random
import re
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binom

from hardset.difficulty.bands import BANDS, band, lucky_successes
from hardset.difficulty.stopping import rule
from hardset.pipeline import curriculum, measure, prefix, sft
from tests.support.files import kept, write_jsonl
from tests.support.server import prompt_of, reply

SOLUTION = "Think of the colours.\nNow recall the grass.\nIt is neither red nor blue, after all.\nSo \\boxed{B}."


@pytest.fixture
def quiz(tmp_path, server):
    """The model knows the answer in the share of its rollouts that the question states, and otherwise guesses."""

    def script(request):
        prompt, seed = prompt_of(request), request["seed"]
        knows = 1 if "Now recall" in prompt else float(re.search(r"knows ([\d.]+)", prompt)[1])
        draws = [random.Random(f"{prompt}/{seed + place}") for place in range(request.get("n", 1))]
        letters = ["B" if draw.random() < knows else draw.choice("ABCD") for draw in draws]
        return reply(*({"content": f"\\boxed{{{letter}}}"} for letter in letters))

    server.script = script
    row = {"choices": ["red", "green", "blue", "grey"], "answer": "B", "solution": SOLUTION}
    rows = [
        row | {"question": f"Number {n} knows {knows} ?", "knows": knows} for knows in (0, 0.5, 1) for n in range(20)
    ]
    return write_jsonl(tmp_path / "quiz.jsonl", rows)


def bands_of(folder, knows):
    return Counter(row["band"] for row in kept(folder) if row["knows"] == knows and not row["prefix"])


@pytest.mark.parametrize("fixed", [False, True])
def test_a_model_that_only_guesses_leaves_problems_unsolved(quiz, toy, tmp_path, fixed):
    measure(quiz, tmp_path / "out", **toy, rollouts=32, fixed=fixed)
    assert bands_of(tmp_path / "out", 0)["unsolved"] >= 16
    assert bands_of(tmp_path / "out", 0.5)["medium"] >= 15
    assert bands_of(tmp_path / "out", 1) == {"easy": 20}
    unsolved = [row for row in kept(tmp_path / "out") if row["band"] == "unsolved"]
    assert all(row["rollouts"] == 32 and row["successes"] for row in unsolved)


def test_a_range_of_pass_rates_goes_by_the_same_line(quiz, toy, tmp_path):
    measure(quiz, tmp_path / "unsolved", **toy, max_pass_rate=0, fixed=True)
    measure(quiz, tmp_path / "solved", **toy, min_pass_rate=0.01, fixed=True)
    assert {row["band"] for row in kept(tmp_path / "unsolved")} == {"unsolved"}
    assert len(kept(tmp_path / "unsolved")) + len(kept(tmp_path / "solved")) == 60


@pytest.mark.parametrize("is_measured", [False, True])
def test_a_lucky_guess_does_not_keep_a_problem_from_its_prefix(quiz, toy, tmp_path, is_measured):
    if is_measured:
        measure(quiz, tmp_path / "measure", **toy)
        quiz = tmp_path / "measure"
    prefix(quiz, tmp_path / "out", **toy)
    guided = [row for row in kept(tmp_path / "out") if row["prefix"]]
    assert sum(row["knows"] == 0 for row in guided) >= 16
    assert not any(row["knows"] == 1 or "B" in row["prefix"] for row in guided)
    assert sum("Now recall" in row["prefix"] for row in guided) > 0.7 * len(guided)


def test_a_lucky_guess_is_neither_evidence_for_the_gold_nor_a_lesson(quiz, toy, tmp_path):
    rows = [
        {key: value for key, value in row.items() if key != "solution"}
        for row in map(json.loads, quiz.read_text().splitlines())
    ]
    bare = write_jsonl(tmp_path / "bare.jsonl", rows)
    curriculum(bare, tmp_path / "phases", **toy, keep=15)
    assert sum(row["knows"] == 0 for row in kept(tmp_path / "phases") if row["phase"]) <= 4
    sft(bare, tmp_path / "sft", **toy, hard_copies=1)
    assert sum(row["knows"] == 0 for row in kept(tmp_path / "sft")) <= 4


@given(st.integers(1, 200), st.sampled_from([2, 3, 4, 5, 10]))
def test_the_line_is_what_guessing_stays_under_and_all_right_is_never_unsolved(rollouts, options):
    lucky = lucky_successes(1 / options, rollouts)
    assert lucky <= binom.ppf(0.9 + 1e-9, rollouts, 1 / options)
    if rollouts >= 32:
        assert binom.cdf(lucky, rollouts, 1 / options) >= 0.88
    bands = [BANDS.index(band(successes, rollouts, guess_rate=1 / options)) for successes in range(rollouts + 1)]
    assert bands == sorted(bands)
    assert (bands.count(0), bands[-1]) == (lucky + 1, 3)


@pytest.mark.parametrize("cap", [1, 4, 16, 64])
def test_the_stopping_rule_has_the_same_bands_at_the_full_count(cap):
    fixed = rule(cap, None, guess_rate=0.25)
    assert [fixed.result(cap, k).band for k in range(cap + 1)] == [
        band(k, cap, guess_rate=0.25) for k in range(cap + 1)
    ]
