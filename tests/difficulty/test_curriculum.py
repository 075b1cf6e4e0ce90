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
from hardset.train.schedule import phase_settings
from hardset.train.settings import TrainSettings
from tests.support.files import kept, sums, write_jsonl
from tests.support.server import prompt_of, saying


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
    assert [phase["problems"] for phase in manifest.stats["phases"]] == [7, 3, 2]
    warning, quarantined, fewer = manifest.notes
    assert "2 of the last phase's 2 problems have had no success" in warning
    assert quarantined.endswith("nothing shows that their gold answer is right: 4.")
    assert fewer.startswith("keep asks for 7")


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
    measure(problems, tmp_path / "m", **toy, rollouts=4, fixed=True, temperature=0.5)
    for model, buys in (("toy", False), ("newer", True)):
        manifest = curriculum(tmp_path / "m", tmp_path / "out", **toy | {"model": model}, store=tmp_path / "empty")
        assert bool(manifest.tokens.bought.samples) == buys


@pytest.fixture
def forty(tmp_path):
    """Write forty problems: eight at each of the pass rates 1/4, 1/2, 3/4, 1 and 0."""
    return write_jsonl(tmp_path / "in.jsonl", sums(40))


def rate(row):
    """Return the toy model's true pass rate on "What is a + 100?", which is (a % 5) / 4."""
    return int(row["question"].split()[2]) % 5 / 4


def test_rollouts_go_to_the_edge_of_the_phase(forty, toy, tmp_path):
    manifest = curriculum(forty, tmp_path / "out", **toy, keep=12, rollouts=64)
    rows = kept(tmp_path / "out")
    assert sorted(rate(row) for row in rows if row["phase"]) == [0] * 8 + [0.25] * 4
    spent = {level: sum(row["rollouts"] for row in rows if rate(row) == level) for level in (0, 0.25, 1)}
    assert spent[0.25] > 2 * spent[0] > spent[1]
    assert manifest.stats["rollouts"] == {"used": sum(row["rollouts"] for row in rows), "fixed": 40 * 64}
    assert all(row["band"] != "unsolved" or row["rollouts"] == 64 for row in rows)
    assert all(row["pass_rate_low"] <= row["pass_rate"] <= row["pass_rate_high"] for row in rows)
    fixed = curriculum(forty, tmp_path / "fixed", **toy, keep=12, rollouts=64, fixed=True)
    assert fixed.tokens.bought.samples + manifest.tokens.bought.samples == 40 * 64


def test_the_phases_do_not_depend_on_order_or_concurrency(forty, toy, tmp_path):
    backwards = write_jsonl(tmp_path / "back.jsonl", sums(40)[::-1])
    curriculum(forty, tmp_path / "one", **toy, rollouts=32, concurrency=1)
    curriculum(backwards, tmp_path / "two", **toy, rollouts=32, store=tmp_path / "other")
    one, two = (
        {row["id"]: (row["phase"], row["rollouts"]) for row in kept(tmp_path / name)} for name in ("one", "two")
    )
    assert one == two


def test_without_a_solution_it_takes_a_success_or_a_stronger_models(toy, server, tmp_path):
    path = write_jsonl(tmp_path / "in.jsonl", [row | {"solution": None} for row in sums(10)])
    server.script = lambda request: (
        saying(request, "It is 105.") if request["model"] == "strong" and "What is" in prompt_of(request) else None
    )
    curriculum(path, tmp_path / "out", **toy, keep=1)
    assert {(row["rollouts"], row["phase"]) for row in kept(tmp_path / "out") if not rate(row)} == {(16, 0)}
    manifest = curriculum(path, tmp_path / "out", **toy, keep=1, checker={"model": "strong"})
    assert [row["question"] for row in kept(tmp_path / "out") if row["phase"]] == ["What is 5 + 100?"]
    assert manifest.models[1].bought.samples == 1 + 4


@pytest.mark.parametrize("again", [{}, {"keep": "16,8,4"}, {"keep": "8,4"}, {"trained": 1}])
def test_a_new_checkpoint_ranks_the_survivors_again(forty, toy, server, tmp_path, again):
    curriculum(forty, tmp_path / "first", **toy, keep="16,8,4", rollouts=32)
    before = {row["id"]: row["phase"] for row in kept(tmp_path / "first")}
    server.requests.clear()

    def has_learnt_the_hardest(request):
        a = int(prompt_of(request).split()[2])
        return saying(request, f"It is {a + 100}.") if a % 5 == 0 else None

    server.script = has_learnt_the_hardest
    manifest = curriculum(tmp_path / "first", tmp_path / "second", **toy | {"model": "step-64"}, **again)
    rows = kept(tmp_path / "second")
    assert [phase["problems"] for phase in manifest.stats["phases"]] == [40, 16, 8, 4]
    assert all(bool(row["phase"]) == bool(before[row["id"]]) == bool(row["rollouts"]) for row in rows)
    assert all(rate(row) for row in rows if row["phase"] > 1)
    assert len({prompt_of(request) for request in server.requests}) == 16
    third = curriculum(tmp_path / "second", tmp_path / "third", **toy | {"model": "step-96"})
    assert (manifest.stats["trained"], third.stats["trained"]) == (1, 2)
    with pytest.raises(HardsetError, match="--trained 0"):
        curriculum(tmp_path / "third", tmp_path / "fourth", **toy | {"model": "step-128"})


def test_each_phase_has_its_schedule_for_the_trainer(forty, toy, tmp_path):
    manifest = curriculum(forty, tmp_path / "out", **toy, keep="16,8", steps="3,5", token_limits="100,200")
    assert [(each["steps"], each["group_size"], each["token_limit"]) for each in manifest.stats["phases"]] == [
        (3, 8, 100),
        (5, 64, 200),
        (5, 64, 200),
    ]
    inherited, own = (phase_settings(TrainSettings.parse(given), manifest, 2) for given in ({}, {"group_size": 4}))
    assert (inherited.steps, inherited.group_size, inherited.max_tokens, own.group_size) == ((5,), (64,), 200, (4,))


@pytest.mark.parametrize("keep", ["25,50", "0.5,10", "0", "2.5", "a", "1.0", 1.0, [1.0]])
def test_bad_sizes_are_refused(keep):
    with pytest.raises(HardsetError, match="keep: "):
        CurriculumSettings.parse({"keep": keep})
