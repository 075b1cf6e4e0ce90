import re
from random import Random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sympy import QQ

from hardset.augment.certified.families import ARITHMETIC, FAMILIES
from hardset.augment.certified.notation import K, X, surd, tex
from hardset.augment.certified.proofs import linear, roots
from tests.support import brute_force


def test_there_are_twenty_families_in_six_branches():
    assert len(FAMILIES) >= 20
    assert len({kind.draft.__module__ for kind in FAMILIES.values()}) == 6


@pytest.mark.parametrize("level", [1, 2, 3])
@pytest.mark.parametrize("family", FAMILIES)
@settings(max_examples=8)
@given(seed=st.integers(0, 2**32))
def test_brute_force_finds_the_proved_value_and_no_other(family, level, seed):
    kind, rng = FAMILIES[family], Random(seed)
    values = (rng.randint(kind.least, min(kind.most, 60)) for _ in range(999))
    drafts = ((value, kind.draft(value, level, rng)) for value in values)
    value, puzzle = next((value, draft) for value, draft in drafts if draft and set(draft.solved.values) == {value})
    assert brute_force.solve(family, puzzle.statement) == [value], puzzle.statement
    for text in (puzzle.statement, *puzzle.steps, *puzzle.solved.steps):
        assert not re.search(r"[-+] [-+]|\+ 0\b|(?<![\d{_^])1[KXYA]|\d/\d|MPQ", text), text


@pytest.mark.parametrize("family", FAMILIES)
def test_a_family_can_be_drafted_for_the_ends_of_its_range(family):
    kind, rng = FAMILIES[family], Random(0)
    for values in (range(kind.least, kind.least + 8), range(kind.most - 7, kind.most + 1)):
        drafts = [(value, kind.draft(value, level, rng)) for value in values for level in (1, 2, 3) for _ in range(3)]
        assert any(draft and set(draft.solved.values) == {value} for value, draft in drafts)


@pytest.mark.parametrize(
    ("solved", "values"),
    [
        (roots((K - 3) * (K + 5), above=0), [3]),
        (roots((K - 3) * (K - 5), above=0), [3, 5]),
        (roots((K - 3) * (K**2 - 2), above=0), []),
        (roots((K - 3) * (K**2 - 2), above=2), [3]),
        (roots((K - 3) * (K**2 - 2) * (2 * K - 1), whole=True), [3]),
        (roots((K - 3) * K, above=0), []),
        (roots(K - K), []),
        (linear(K + X - 5, K - X - 1), [3]),
        (linear(K + X - 5, 2 * K + 2 * X - 10), []),
        (linear(K + X - 5, K + X - 6), []),
    ],
)
def test_a_proof_lists_every_solution_or_none(solved, values):
    assert sorted(solved.values) == values


def test_notation():
    assert tex(-(X**2) + X / 2 - 1) == r"-X^2 + \frac{1}{2}X - 1"
    assert [surd(square) for square in (49, 7, 72)] == ["7", r"\sqrt{7}", r"6\sqrt{2}"]


@given(st.sampled_from(list(ARITHMETIC)), st.integers(2, 10**6), st.integers(0, 99))
def test_a_step_of_arithmetic_comes_to_the_proved_value(family, value, seed):
    if puzzle := ARITHMETIC[family].draft(value, 0, Random(seed)):
        a, sign, b = puzzle.statement.split("$")[3].split()
        a, b = int(a), int(b)
        results = {"+": a + b, "-": a - b, r"\times": a * b, r"\div": QQ(a, b)}
        assert [results[sign]] == list(puzzle.solved.values) == [value]
