import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hardset import HardsetError
from hardset.data.problem import Problem
from hardset.difficulty.bands import band
from hardset.difficulty.hard_focus import assign_phases, phase_sizes
from hardset.difficulty.settings import CurriculumSettings
from hardset.pipeline import curate, curriculum, measure
from tests.support.files import kept, write_jsonl


def test_band_edges():
    assert [band(successes, 8) for successes in range(9)] == ["unsolved", *["hard"] * 2, *["medium"] * 4, *["easy"] * 2]


def test_default_shares_are_drives():
    assert phase_sizes(CurriculumSettings().keep, 175) == [72, 50, 25]
    assert phase_sizes(CurriculumSettings().keep, 2) == [1, 1, 1]
    assert phase_sizes([72, 50, 25], 30) == [30, 30, 25]


@given(st.dictionaries(st.text(max_size=3), st.sampled_from([0, 0.25, 0.5, 1]), min_size=1), st.integers(0, 9))
def test_phases_are_nested_hardest_first_whatever_the_order(rates, seed):
    sizes = phase_sizes([0.6, 0.3], len(rates))
    phases = assign_phases(rates, sizes, seed)
    assert [sum(last >= phase for last in phases.values()) for phase in (1, 2)] == sizes
    assert not any(rates[a] < rates[b] and phases.get(a, 0) < phases.get(b, 0) for a in rates for b in rates)
    shuffled = random.Random(seed).sample(list(rates.items()), len(rates))
    assert assign_phases(dict(shuffled), sizes, seed) == phases


def test_an_unsolved_problem_needs_evidence_for_its_gold(tmp_path):
    unsolved = {"rollouts": 8, "successes": 0, "pass_rate": 0.0}
    backed = Problem.new("backed", "4", solution="2 + 2 = 4", **unsolved)
    bare = Problem.new("bare", "4", **unsolved)
    rows = [
        backed,
        bare,
        Problem.new("contradicted", "4", solution="2 + 3 = 5", **unsolved),
        Problem.new("solved", "4", rollouts=8, successes=1, pass_rate=0.125),
        backed.child("term", "confirmed child", preservation="confirmed", **unsolved),
        backed.child("background", "undetermined child", preservation="undetermined", **unsolved),
        bare.child("term", "child of bare", preservation="confirmed", **unsolved),
        backed.child("prefix", "backed", prefix="2 + 2", rollouts=8, successes=8, pass_rate=1.0),
    ]
    path = write_jsonl(tmp_path / "in.jsonl", [row.row() for row in rows])
    manifest = curriculum(path, tmp_path / "out", keep="72,2")
    assert [row["phase"] for row in kept(tmp_path / "out")] == [2, 0, 0, 1, 2, 0, 0, 2]
    assert manifest.stats["phases"] == {"0": 7, "1": 3, "2": 2}
    assert len(manifest.notes) == 2


def test_raw_input_is_measured_first_or_refused(problems, toy, tmp_path):
    curate(problems, tmp_path / "curate")
    assert {row["pass_rate"] for row in kept(tmp_path / "curate")} == {None}
    with pytest.raises(HardsetError, match="pass --model"):
        curriculum(tmp_path / "curate", tmp_path / "out")
    curriculum(tmp_path / "curate", tmp_path / "out", **toy, keep=2)
    assert [row["question"] for row in kept(tmp_path / "out") if row["phase"]] == [
        "What is 5 + 100?",
        "What is 10 + 100?",
    ]


def test_pass_rates_are_kept_for_the_same_policy_and_redone_for_another(problems, toy, tmp_path):
    measure(problems, tmp_path / "m", **toy, rollouts=4, temperature=0.5)
    for model, bought in (("toy", 0), ("newer", 40)):
        manifest = curriculum(tmp_path / "m", tmp_path / "out", **toy | {"model": model}, store=tmp_path / "empty")
        assert manifest.tokens.bought.samples == bought


@pytest.mark.parametrize("keep", ["25,50", "0.5,10", "0", "2.5", "a"])
def test_bad_sizes_are_refused(keep):
    with pytest.raises(HardsetError, match="keep: "):
        CurriculumSettings.parse({"keep": keep})
