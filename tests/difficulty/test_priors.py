import random
import re
import subprocess
from itertools import combinations

import numpy as np
import pytest
from scipy.special import expit

from hardset import HardsetError
from hardset.data.problem import Problem
from hardset.difficulty.priors.features import FeatureCollector
from hardset.difficulty.priors.model import RATES, Counts, learn
from hardset.difficulty.priors.stopping import full_counts_of, informed_rules
from hardset.difficulty.stopping import IN_RANGE, rule
from hardset.pipeline import curriculum, export, measure, plan, run
from hardset.rollout.engines.pool import Engines
from hardset.rollout.request import Completion
from tests.support.files import HARDSET, kept, rejected, sums, write_jsonl

CAP = 24
RANGE = {"min_pass_rate": 0.1, "max_pass_rate": 0.9}
MODEL = {"model": "replay", "base_url": "http://127.0.0.1/v1", "rollouts": CAP, "samples_per_request": CAP}
BAND_GOAL = rule(CAP, 0.92).goal
RANGE_GOAL = rule(CAP, 0.92, kept=(0.1, 0.9), asks_for_band=False).goal
GOALS = [BAND_GOAL, RANGE_GOAL]


def population(size, seed=0):
    """Return each problem's pass rate, and another model's, which is much like it."""
    draw = np.random.default_rng(seed)
    ease = draw.normal(2, 4, size)
    return expit(ease), expit(ease + draw.normal(0, 1, size)).round(2)


def features_of(values):
    collector = FeatureCollector({"prior": lambda problem: problem.extra["value"]})
    for place, value in enumerate(values):
        collector.add(Problem.new(f"Problem {place}", "1", extra={"value": value}))
    return collector.features()


def rules_for(goal, values, rates, seed=0):
    successes = np.random.default_rng(seed).binomial(CAP, rates[:200]).astype(float)
    beliefs = learn(features_of(values), Counts(np.arange(200), np.full(200, float(CAP)), successes))
    shares = np.bincount(beliefs.groups) / len(values)
    rules, expected = informed_rules(goal, 0.92, full_counts_of(beliefs.spreads, RATES, CAP), shares)
    return [rules[group] for group in beliefs.groups], expected


def exactly(rules, rates):
    """Return the mean rollouts and the agreement with the full count, over every way that the samples can fall."""
    from scipy.stats import binom

    rollouts = agreement = 0.0
    for stopping in set(rules):
        own = rates[[each is stopping for each in rules]]
        for n, k, chance in stopping.chances(own):
            is_the_same = stopping.goal.outcomes[k : k + CAP - n + 1] == stopping.result(n, k).outcome
            rollouts += n * chance.sum()
            agreement += chance @ binom.pmf(np.flatnonzero(is_the_same), CAP - n, own[:, None]).sum(axis=1)
    return rollouts / len(rates), agreement / len(rates)


@pytest.mark.parametrize("goal", GOALS)
def test_a_good_prior_saves_and_a_misleading_one_costs_no_accuracy(goal):
    rates, other = population(1500)
    draw = np.random.default_rng(1)
    priors = {
        "good": other,
        "inverted": 1 - other,
        "shuffled": draw.permutation(other),
        "wrong on a fifth": np.where(draw.random(len(other)) < 0.2, 1 - other, other),
    }
    rollouts, agreement = {}, {}
    for name, values in priors.items():
        rules, _ = rules_for(goal, values.tolist(), rates)
        rollouts[name], agreement[name] = exactly(rules, rates)
    plain, _ = exactly([rule(CAP, 0.92, kept=goal.kept, asks_for_band=goal.asks_for_band)] * len(rates), rates)
    assert min(agreement.values()) > 0.945
    assert rollouts["good"] < 0.85 * plain
    assert rollouts["inverted"] == pytest.approx(rollouts["good"], rel=0.02)
    assert rollouts["shuffled"] < 1.1 * plain


@pytest.mark.parametrize("goal", GOALS)
def test_intervals_cover_at_every_rate_whatever_the_prior_says(goal):
    rates, other = population(400)
    every_rate = np.linspace(0, 1, 201)
    rules, _ = rules_for(goal, other.tolist(), rates)
    distinct_rules = list(dict.fromkeys(rules))
    for stopping in distinct_rules[::4]:
        ends = [(chance, stopping.result(n, k), n, k) for n, k, chance in stopping.chances(every_rate)]
        covered = sum(chance * ((end.low <= every_rate) & (every_rate <= end.high)) for chance, end, _, _ in ends)
        assert covered.min() >= 0.95
        assert sum(chance for chance, *_ in ends) == pytest.approx(1)
        assert all(n == CAP for _, end, n, _ in ends if end.band == "unsolved")
        assert all(k > 0 for _, end, _, k in ends if end.band in ("hard", "medium", "easy"))


def test_the_rule_is_the_cheapest_that_is_as_accurate():
    """At a cap of 3 there are only five counts to stop at, so every rule can be tried."""
    goal = rule(3, 0.9, kept=(0.3, 0.7), asks_for_band=False).goal
    full_counts = np.array([0.5, 0.05, 0.05, 0.4])
    _, expected = informed_rules(goal, 0.6, full_counts[None], np.ones(1))
    orders = [
        ([int(place in right) for place in range(3)], full_counts[k] / len(list(combinations(range(3), k))), k)
        for k in range(4)
        for right in combinations(range(3), k)
    ]
    counts = [(n, k) for n in (1, 2) for k in range(n + 1)]
    for stops in (set(some) for size in range(6) for some in combinations(counts, size)):
        ends, rollouts = {}, 0
        for order, chance, k in orders:
            n = next((n for n in (1, 2) if (n, sum(order[:n])) in stops), 3)
            own = ends.setdefault((n, sum(order[:n])), {})
            own[goal.outcomes[k]] = own.get(goal.outcomes[k], 0) + chance
            rollouts += n * chance
        errors = 1 - sum(max(own.values()) for own in ends.values())
        assert errors > expected.errors + 1e-9 or rollouts >= expected.rollouts - 1e-9
    assert IN_RANGE in goal.outcomes


def test_a_small_range_is_not_dropped_whole_for_the_sake_of_agreement():
    full_counts = full_counts_of(np.array([[0.97, 0.03]]), np.array([0.005, 0.3]), CAP)
    _, expected = informed_rules(RANGE_GOAL, 0.92, full_counts, np.ones(1))
    assert expected.missed <= 0.08 * 0.03


def test_a_level_is_a_number_however_it_is_written_and_a_blank_is_no_zero():
    levels = [1, 2, 3, 4, 5] * 4
    plain = features_of([*levels, None]).values
    for spelt in ([f"Level {each}" for each in levels] + ["Level ?"], [f"{each}.0" for each in levels] + [""]):
        assert features_of(spelt).values == pytest.approx(plain)
    assert features_of([{"a.b": each} for each in levels] + [{"a.b": float("nan")}]).values == pytest.approx(plain)
    assert features_of([*levels, 0]).values.shape != plain.shape
    assert features_of(["aops", "amc", "aops"]).values.shape == (3, 2)


class Replay:
    max_samples = CAP

    def __init__(self, rates):
        self.rates = rates

    async def generate(self, messages, sampling, seed, n):
        a = int(re.match(r"What is (\d+)", messages[-1]["content"])[1])
        answers = (a + 100 if random.Random(seed + place).random() < self.rates[a - 1] else place for place in range(n))
        return [Completion(f"\\boxed{{{answer}}}", "", "stop", 1, 1) for answer in answers]

    async def release(self):
        pass


@pytest.fixture
def pool(tmp_path, monkeypatch):
    rates, other = population(300)
    monkeypatch.setattr(Engines, "open", lambda *_: Replay(rates))
    rows = [row | {"other": rate, "meta": {"v1.5": rate}} for row, rate in zip(sums(300), other.tolist(), strict=True)]
    return write_jsonl(tmp_path / "pool.jsonl", rows)


def outcomes(folder):
    return {row["id"]: (row.get("reason"), row["rollouts"], row["band"]) for row in kept(folder) + rejected(folder)}


def test_a_prior_saves_rollouts_and_says_how_many(pool, tmp_path):
    informed = measure(pool, tmp_path / "informed", **MODEL, prior="other")
    plain = measure(pool, tmp_path / "plain", **MODEL)
    measure(pool, tmp_path / "fixed", **MODEL, fixed=True)
    rows, figures, without = kept(tmp_path / "informed"), informed.stats, plain.stats["rollouts"]["used"]
    agreement = np.mean([a["band"] == b["band"] for a, b in zip(rows, kept(tmp_path / "fixed"), strict=True)])
    assert agreement == pytest.approx(figures["expected"]["agreement"], abs=0.03)
    assert (
        figures["rollouts"]["used"] == informed.tokens.bought.samples == sum(row["rollouts"] for row in rows) < without
    )
    assert figures["prior"]["rollouts_without"] == pytest.approx(without, rel=0.1)
    assert (figures["prior"]["calibration_rows"], figures["prior"]["helps"]) == (24, True)
    assert plain.stats.keys().isdisjoint({"prior", "expected"})
    assert measure(pool, tmp_path / "again", **MODEL, prior="meta.v1.5", concurrency=1).tokens.bought.samples == 0
    assert outcomes(tmp_path / "again") == outcomes(tmp_path / "informed")
    assert not measure(pool, tmp_path / "useless", **MODEL, prior="source").stats["prior"]["helps"]


def test_settling_only_the_range_leaves_the_rest_null(pool, tmp_path):
    quick = measure(pool, tmp_path / "quick", **MODEL, **RANGE, settle="range")
    slow = measure(pool, tmp_path / "slow", **MODEL, **RANGE)
    measure(pool, tmp_path / "fixed", **MODEL, **RANGE, fixed=True)
    assert quick.stats["rollouts"]["used"] < 0.9 * slow.stats["rollouts"]["used"]
    rows, truly = kept(tmp_path / "quick"), {row["id"] for row in kept(tmp_path / "fixed")}
    recall = len(truly & {row["id"] for row in rows}) / len(truly)
    assert recall == pytest.approx(quick.stats["expected"]["recall"], abs=0.06)
    assert {(row["band"] is None, row["pass_rate"] is None) for row in rows} == {(True, True), (False, False)}
    assert all(row["pass_rate_low"] < row["pass_rate_high"] for row in rows)
    export(tmp_path / "quick", tmp_path / "export")
    assert "Only the range of pass rates was settled" in (tmp_path / "export" / "README.md").read_text()


def test_the_checkpoint_before_is_a_prior_and_the_policys_own_samples_are_not(pool, tmp_path):
    measure(pool, tmp_path / "before", **MODEL, seed=1)
    after = measure(tmp_path / "before", tmp_path / "after", **MODEL, seed=2, prior="replay")
    assert after.stats["prior"]["helps"]
    for name, message in (("replay", "no other model"), ("pass_rate", "own samples"), ("othr", "nearest is 'other'")):
        with pytest.raises(HardsetError, match=message):
            measure(tmp_path / "before", tmp_path / "out", **MODEL, seed=1, prior=name)
    with pytest.raises(HardsetError, match="own samples"):
        measure(tmp_path / "before" / "data", tmp_path / "out", **MODEL, seed=1, prior="band", fixed=True)


@pytest.mark.parametrize(
    ("settings", "message"),
    [({"settle": "range"}, "needs a range"), ({"prior": "other", "sample": 20}, "leave out sample or prior")],
)
def test_settings_that_clash_are_refused(settings, message, pool, tmp_path):
    with pytest.raises(HardsetError, match=message):
        measure(pool, tmp_path / "out", **MODEL, **settings)


def test_jobs_of_an_array_decide_as_one_job_does_and_buy_nothing_twice(toy, server, tmp_path):
    rows = [row | {"level": (place + 1) % 5} for place, row in enumerate(sums(60))]
    problems, settings = write_jsonl(tmp_path / "levels.jsonl", rows), {"prior": "level", "calibration_rows": 3}
    flags = [f"--{key.replace('_', '-')}={value}" for key, value in (toy | settings).items()]
    command = [*HARDSET, "measure", problems, "--out", tmp_path / "array", *flags]
    jobs = [subprocess.Popen([*command, "--shard", f"{job}/2"], stdout=subprocess.DEVNULL) for job in range(2)]
    assert [job.wait() for job in jobs] == [0, 0]
    assert len(server.sold) == len(set(server.sold))
    alone = measure(problems, tmp_path / "alone", **toy, **settings, store=tmp_path / "other")
    assert kept(tmp_path / "array") == kept(tmp_path / "alone")
    joined = export(tmp_path / "array", tmp_path / "export").history[0]
    assert joined.stats["rollouts"] == alone.stats["rollouts"]
    assert joined.tokens.bought == alone.tokens.bought


def test_the_curriculum_ranks_as_well_for_fewer_rollouts(pool, tmp_path):
    rates, _ = population(300)
    rollouts, focus_rate = {}, {}
    for name, settings in (("plain", {}), ("informed", {"prior": "other"})):
        manifest = curriculum(pool, tmp_path / name, **MODEL, keep="30%", **settings)
        focus = [row["phase"] == 1 for row in kept(tmp_path / name)]
        rollouts[name] = manifest.stats["rollouts"]["used"]
        focus_rate[name] = rates[focus].mean()
    assert rollouts["informed"] < 0.8 * rollouts["plain"]
    assert focus_rate["informed"] < focus_rate["plain"] + 0.01


@pytest.mark.slow
def test_later_stages_and_the_plan_use_the_same_prior(pool, tmp_path, monkeypatch):
    monkeypatch.setattr("hardset.pipeline.planning.MOST_ROWS", 150)
    (recipe := tmp_path / "recipe.toml").write_text(
        f'input = "pool.jsonl"\n[policy]\nmodel = "replay"\nbase_url = "{MODEL["base_url"]}"\n'
        f'[measure]\nrollouts = {CAP}\nprior = "other"\n[curriculum]\n'
    )
    foreseen = plan(recipe, tmp_path / "run", skip=["curriculum"])[0].samples
    manifests = run(recipe, tmp_path / "run")
    assert foreseen == pytest.approx(manifests["measure"].tokens.bought.samples, rel=0.3)
    assert plan(recipe, tmp_path / "run", skip=["curriculum"])[0].samples == 0
    alone = curriculum(tmp_path / "run" / "measure", tmp_path / "alone", **MODEL)
    assert alone.settings["prior"] == manifests["curriculum"].settings["prior"] == ["other"]
    assert measure(tmp_path / "run" / "measure", tmp_path / "plain", **MODEL).settings["prior"] == []
    curriculum(tmp_path / "run" / "measure", tmp_path / "without", **MODEL, prior="")
    export(tmp_path / "without", tmp_path / "export")
    assert "--prior ''" in (tmp_path / "export" / "README.md").read_text()
