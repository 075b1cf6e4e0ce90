import random
import re

import pytest

from hardset.difficulty.scores import paired_change
from hardset.pipeline import augment, measure, run
from tests.support.files import hardset, kept, rejected, sums, write_jsonl
from tests.support.server import Server, prompt_of, reply


@pytest.mark.parametrize(("problems", "rate", "factor"), [(5, 0.9, 0.5), (20, 0.05, 0.0), (60, 0.4, 0.6), (12, 0.5, 1)])
def test_the_paired_interval_covers_the_true_change(problems, rate, factor):
    rng, covered = random.Random(0), 0
    for _ in range(400):
        rates = [rng.betavariate(rate, 1 - rate) for _ in range(problems)]
        changes = [sum((rng.random() < p * factor) - (rng.random() < p) for _ in range(4)) / 4 for p in rates]
        _, low, high = paired_change(changes)
        covered += low <= rate * (factor - 1) <= high
    assert covered >= 0.93 * 400


def test_agreement_among_few_problems_leaves_doubt():
    change, low, high = paired_change([-0.25] * 3)
    assert low < change == -0.25 < 0 < high


def policy(request):
    """Solve a parent with the chance (a mod 5) / 4, a story half as often, and a term as often."""
    prompt = prompt_of(request)
    if prompt.startswith(("Rewrite", "Below", "That rewrite")):
        return None
    a = int(re.search(r"(\d+) \+ 100", prompt)[1])
    chance = (a % 5) / (8 if "story" in prompt else 4)
    draws = [random.Random(f"{prompt}/{request['seed'] + i}").random() for i in range(request.get("n", 1))]
    return reply(*({"content": rf"\boxed{{{a + 100 * (draw < chance)}}}"} for draw in draws))


@pytest.fixture
def settings(toy, server):
    server.script = policy
    return toy | {"aspects": "background,term", "checker": {"rollouts": 0}}


@pytest.fixture
def many(tmp_path):
    return write_jsonl(tmp_path / "in.jsonl", sums(40, start=4))


def test_the_change_is_reported_by_aspect_from_fresh_samples(many, settings, toy, tmp_path):
    found = augment(many, tmp_path / "out", **settings, compare=30).stats["hardness"]
    story, term = found["background"], found["term"]
    assert story["problems"] == sum(band["asked"] for band in story["kept_by_band"].values()) == 30
    assert story["change"] == pytest.approx(story["rewrites"] - story["parents"], abs=1e-3)
    story_low, story_high = story["interval"]
    term_low, term_high = term["interval"]
    assert story_low < -story["parents"] / 2 < story_high < 0
    assert term_low < 0 < term_high
    assert measure(tmp_path / "out", tmp_path / "measure", **toy, rollouts=8).tokens.reused.samples == 0


def test_the_share_kept_by_band_shows_that_re_solving_favours_the_easy(many, settings, tmp_path):
    settings |= {"checker": {"rollouts": 2}, "min_preservation": "confirmed", "compare": 40}
    bands = augment(many, tmp_path / "out", **settings).stats["hardness"]["term"]["kept_by_band"]
    unsolved, easy = bands["unsolved"], bands["easy"]
    assert unsolved["kept"] / unsolved["asked"] < 0.3
    assert easy["kept"] / easy["asked"] > 0.8


def test_keep_harder_keeps_what_is_harder_and_within_reach(many, settings, toy, server, tmp_path):
    manifest = augment(many, tmp_path / "out", **settings, keep_harder=True)
    assert set(manifest.counts.reasons) == {"not_harder", "out_of_reach"}
    assert not any("think about. What is 5 +" in prompt_of(request) for request in server.requests)
    assert measure(tmp_path / "out", tmp_path / "measure", **toy, rollouts=8, fixed=True).tokens.bought.samples == 0
    rows = {row["id"]: row for row in kept(tmp_path / "measure")}
    children = [row for row in rows.values() if row["parent_id"]]
    assert len(children) > 10
    assert all(0 < row["successes"] < rows[row["parent_id"]]["successes"] for row in children)
    assert all(row["preservation"] == "undetermined" for row in rejected(tmp_path / "out"))
    # Terms are no harder. Those kept only looked so, and fresh samples say so.
    _, high = manifest.stats["hardness"]["term"]["interval"]
    assert high > 0


def test_a_recipe_compares_with_its_policy_and_not_its_reformulator(problems, server, tmp_path):
    writer = Server()
    (tmp_path / "r.toml").write_text(
        f'input = "{problems}"\n[policy]\nmodel = "toy"\nbase_url = "{server.url}"\n[measure]\nmax_tokens = 77\n'
        f'[augment]\nmodel = "writer"\nbase_url = "{writer.url}"\naspects = "term"\n[augment.policy]\nrollouts = 2'
    )
    manifest = run(tmp_path / "r.toml", tmp_path / "run", skip=["measure"])["augment"]
    writer.stop()
    assert manifest.stats["hardness"]["term"]["problems"] == 10
    assert {(request["model"], request["max_tokens"], request["n"]) for request in server.requests} == {("toy", 77, 2)}


def test_the_command_prints_the_change(problems, server, tmp_path):
    flags = f"--aspects certified --policy-model toy --base-url {server.url}".split()
    result = hardset("augment", problems, "--out", tmp_path / "out", *flags)
    assert re.search(r"certified: pass rate 0\.\d\d to 0\.00 over 10 problems, a change of -0.*interval", result.stdout)
    assert "kept by the parent's band: unsolved" in result.stdout
