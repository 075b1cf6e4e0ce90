"""The plan before anything is bought, and the cap on what is."""

import time

import pytest

from hardset import HardsetError
from hardset.pipeline import curriculum, evaluate, measure, plan, planning, prefix, run
from tests.support.files import hardset, kept, sums, write_jsonl
from tests.support.server import Reply, error


def spending(server, usage=True):
    """Make every sample run to the token limit, and return a list that collects each request's tokens."""
    spent = []

    def script(request):
        time.sleep(0.01)
        body = server.answer(request).body
        counts = {"prompt_tokens": 40, "completion_tokens": request["max_tokens"] * request.get("n", 1)}
        spent.append(sum(counts.values()))
        return Reply(200, body | {"usage": counts if usage else None})

    server.script = script
    return spent


@pytest.mark.parametrize("usage", [True, False])
def test_a_cap_is_never_exceeded_and_the_run_resumes(problems, toy, server, tmp_path, usage):
    spent, stops = spending(server, usage), 0
    while True:
        spent.clear()
        try:
            measure(problems, tmp_path / "out", **toy, max_tokens=500, budget_tokens=20_000, concurrency=16)
            break
        except HardsetError as stop:
            stops += "stopped at budget_tokens" in str(stop)
        assert (19_000 if usage else 14_000) < sum(spent) <= 20_000
    assert stops >= 2
    assert len(server.sold) == len(set(server.sold))
    measure(problems, tmp_path / "whole", **toy, max_tokens=500, store=tmp_path / "other")
    assert kept(tmp_path / "out") == kept(tmp_path / "whole")


def test_what_is_stored_needs_no_budget_and_a_refusal_costs_none(problems, toy, server, tmp_path):
    refusals = iter([error(500, "try again")] * 30)
    server.script = lambda request: next(refusals, None)
    measure(problems, tmp_path / "out", **toy, budget_tokens=10_000)
    assert measure(problems, tmp_path / "out", **toy, budget_tokens=0).counts.kept == 10


@pytest.fixture
def recipe(server, tmp_path):
    write_jsonl(tmp_path / "in.jsonl", sums(60))
    policy = f'model = "toy"\nbase_url = "{server.url}"\nmax_tokens = 100\ninput_price = 1\noutput_price = 4'
    tables = "[curate]\n[measure]\nrollouts = 32\n[curriculum]\n[prefix]\nrollouts = 64\n[export]"
    (tmp_path / "r.toml").write_text(f'input = "in.jsonl"\n[policy]\n{policy}\n{tables}')
    return tmp_path / "r.toml"


def test_a_runs_cap_in_dollars_holds_across_its_stages(recipe, server, tmp_path):
    spent = spending(server)
    with pytest.raises(HardsetError, match="stopped at budget_dollars"):
        run(recipe, tmp_path / "run", overrides={"budget_dollars": 0.6})
    assert (tmp_path / "run" / "measure" / "manifest.json").exists()
    assert 0.59 < sum(40 + 4 * (tokens - 40) for tokens in spent) / 1e6 <= 0.6


def test_a_cap_in_dollars_needs_prices(problems, toy, server, tmp_path):
    with pytest.raises(HardsetError, match="input_price and output_price of toy"):
        measure(problems, tmp_path / "out", **toy, budget_dollars=5)
    assert not server.requests


def test_a_plan_buys_nothing_and_foresees_the_run(recipe, server, tmp_path):
    before = {each.stage: each for each in plan(recipe, tmp_path / "run")}
    assert (server.requests, (tmp_path / "run").exists()) == ([], False)
    measuring = before["measure"]
    assert (measuring.rows, measuring.fixed, measuring.stored, measuring.knows_lengths) == (60, 60 * 32, 0, False)
    assert measuring.most_completion_tokens == 2 * measuring.completion_tokens == 100 * measuring.samples
    assert measuring.cost == pytest.approx((measuring.prompt_tokens + 4 * measuring.completion_tokens) / 1e6)

    bought = run(recipe, tmp_path / "run", skip=["curriculum", "prefix"])["measure"].tokens.bought.samples
    assert measuring.samples == pytest.approx(bought, rel=0.25)
    midway = {each.stage: each for each in plan(recipe, tmp_path / "run")}
    assert (midway["measure"].samples, midway["measure"].stored) == (0, bought)
    assert midway["prefix"].completion_tokens == 5 * midway["prefix"].samples > 0

    run(recipe, tmp_path / "run")
    assert sum(each.samples for each in plan(recipe, tmp_path / "run")) == 0


def test_a_large_set_is_planned_on_a_sample(recipe, monkeypatch):
    changes = {"overrides": {"measure.fixed": True, "curriculum.keep": "30,12"}, "skip": ["prefix"]}
    whole = plan(recipe, **changes)
    monkeypatch.setattr(planning, "MOST_ROWS", 20)
    assert [(each.rows, each.samples) for each in plan(recipe, **changes)] == [
        (each.rows, each.samples) for each in whole
    ]


def test_the_command_plans_rewrites_and_training_too(recipe):
    tables = ["augment.aspects=term,certified", "train.steps=2", "train.prompts_per_step=4", "curriculum.keep=5"]
    result = hardset("plan", recipe, *(word for each in tables for word in ("--set", each)))
    lines = {line.split()[0]: line.split() for line in result.stdout.splitlines() if line.strip()}
    assert int(lines["measure"][1]) > 170, result.stderr
    assert lines["train"][3] == str(2 * 4 * (8 + 64))
    assert "about $" in result.stdout


@pytest.mark.parametrize("first", [{}, {"fixed": True}])
def test_the_saving_is_what_a_fixed_run_would_have_bought_more(problems, toy, server, tmp_path, first):
    def through(name, **settings):
        measure(problems, tmp_path / name / "m", **toy, **settings)
        later = {"fixed": settings.get("fixed"), **toy}
        curriculum(tmp_path / name / "m", tmp_path / name / "c", **later, keep="40%,20%")
        lineage = prefix(tmp_path / name / "c", tmp_path / name / "p", **later, rollouts=32).lineage()
        return [sum(step.stats["rollouts"][key] for step in lineage) for key in ("used", "fixed")]

    used, fixed = through("own", **first)
    assert used == len(server.sold)
    assert through("fixed", fixed=True) == [fixed, fixed] == [len(server.sold) - used] * 2


def test_a_cost_says_what_it_leaves_out(problems, toy, tmp_path):
    notes = evaluate(problems, tmp_path / "out", **toy, input_price=1, output_price=1, baseline={"model": "b"}).notes
    assert notes == ["Warning: the cost leaves out the baseline, b, as it has no prices."]
