from itertools import combinations
from statistics import fmean

import numpy as np
import pytest

from hardset import HardsetError
from hardset.difficulty.scores import mean_rate, paired_change, pass_at
from hardset.pipeline import curate, evaluate, measure, plan, run
from tests.support.files import hardset, kept, rejected, sums, write_jsonl
from tests.support.server import reply


@pytest.mark.parametrize(("k", "successes"), [(1, 2), (3, 0), (3, 2), (4, 5), (6, 1)])
def test_pass_at_k_is_the_mean_over_all_choices_of_k(k, successes):
    outcomes = [place < successes for place in range(6)]
    assert pass_at(k, 6, successes) == pytest.approx(fmean(map(any, combinations(outcomes, k))))


@pytest.mark.parametrize("shape", [(0.1, 3), (0.4, 0.9), (20, 20), (3, 0.2)])
@pytest.mark.parametrize("sizes", [[(30, 32)], [(100, 1)], [(30, 32), (200, 4)]], ids=str)
def test_the_intervals_cover(shape, sizes):
    rng, mean, covered = np.random.default_rng(0), shape[0] / sum(shape), []
    for _ in range(300):
        rates = [(rng.beta(*shape, problems), n) for problems, n in sizes]
        own, worse = ([rng.binomial(n, share * rate) / n for rate, n in rates] for share in (1, 0.8))
        _, low, high = mean_rate(*(each.tolist() for each in own))
        _, least, most = paired_change(*((a - b).tolist() for a, b in zip(own, worse, strict=True)))
        covered.append((low <= mean <= high, least <= 0.2 * mean <= most))
    assert np.mean(covered, 0).min() >= 0.92


def test_each_file_is_a_benchmark_with_mathforges_protocol(server, toy, tmp_path):
    write_jsonl(tmp_path / "sets" / "aime26.jsonl", sums(5))
    write_jsonl(tmp_path / "sets" / "[red]mine.jsonl", [*sums(10, 5), {"question": "Why?", "answer": ""}])
    result = hardset("eval", tmp_path / "sets", "--out", tmp_path / "out", "--model", "toy", "--base-url", server.url)
    assert all(text in result.stdout for text in ("[red]mine", "10 x 4", "5 x 32", "left out of the scores")), result
    assert {(each["temperature"], each["top_p"], each["max_tokens"]) for each in server.requests} == {(0.6, 0.95, 4096)}
    manifest = evaluate(tmp_path / "sets", tmp_path / "out", **toy)
    assert manifest.tokens.bought.samples == 0
    *scores, mean = manifest.stats["scores"]
    for each in scores:
        rows = [row for row in kept(tmp_path / "out") if row["benchmark"] == each["benchmark"]]
        assert each["model"]["pass@1"]["mean"] == pytest.approx(fmean(row["pass_rate"] for row in rows), abs=1e-4)
    assert scores[1]["model"]["pass@32"]["mean"] == 0.8
    halves = [each["model"]["pass@1"]["mean"] for each in scores]
    assert mean["model"]["pass@1"]["mean"] == pytest.approx(fmean(halves), abs=1e-4)
    assert [row["reason"] for row in rejected(tmp_path / "out")] == ["ungradable"]


def test_two_models_are_compared_problem_by_problem(server, toy, tmp_path):
    def old_is_always_wrong(request):
        if request["model"] == "old":
            return reply(*[{"content": "0"}] * request.get("n", 1))
        return None

    server.script = old_is_always_wrong
    files = [write_jsonl(tmp_path / folder / "set.jsonl", sums(20)) for folder in "ab"]
    first, _, _ = evaluate(files, tmp_path / "out", **toy, baseline={"model": "old"}, pass_at=[3]).stats["scores"]
    change = first["change"]["pass@3"]
    assert 0 < change["low"] < change["mean"] == first["model"]["pass@3"]["mean"]
    assert {row["baseline_successes"] for row in kept(tmp_path / "out")} == {0}
    with pytest.raises(HardsetError, match=r"set baseline\.revision"):
        evaluate(files, tmp_path / "out", **toy, baseline={"base_url": "http://127.0.0.1:1/v1"})


def test_a_stages_folder_gives_its_validation_split_its_prompt_and_none_of_its_samples(problems, server, toy, tmp_path):
    curate(problems, tmp_path / "curate", validation=4)
    sampling = {"temperature": 0.6, "top_p": 0.95, "max_tokens": 4096}
    measure(tmp_path / "curate", tmp_path / "measure", **toy, **sampling, system="Be brief.")
    manifest = evaluate(tmp_path / "measure", tmp_path / "out", **toy)
    assert (manifest.counts.kept, manifest.tokens.bought.samples, manifest.policy) == (4, 16, None)
    assert server.requests[-1]["messages"][0]["content"] == "Be brief."


def test_a_recipe_can_evaluate_its_policy_and_finds_a_wrong_name_first(problems, server, tmp_path):
    recipe = tmp_path / "recipe.toml"
    policy = f"[policy]\nmodel = 'toy'\nbase_url = '{server.url}'\nmax_tokens = 9"
    recipe.write_text(f"input = 'problems.jsonl'\n{policy}\n[measure]\nlimit = 3\n[eval]\ninput = ['problems.jsonl']")
    with pytest.raises(HardsetError, match="named benchmarks are aime24"):
        run(recipe, tmp_path / "out", overrides={"eval.input": "aime42"})
    assert not server.requests
    assert plan(recipe)[-1].samples == run(recipe, tmp_path / "out")["eval"].tokens.bought.samples == 40
    assert server.requests[-1]["max_tokens"] == 4096
