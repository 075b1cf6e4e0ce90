import random
import re

import pytest

from hardset import HardsetError
from hardset.augment.aiming.ladder import CERTIFIED_RUNGS, Ladder, Try, rungs_of
from hardset.pipeline import augment, export, measure, plan, report
from tests.support.files import hardset, kept, rejected, write_jsonl
from tests.support.server import prompt_of, reply

TARGET = (0.2, 0.8)
ARITHMETIC = re.compile(r"\$\d+ (?:[-+]|\\times|\\div) \d+\$")


def rows(count):
    """Return problems that say "Easy", which the policy always solves, or "Hard", which it never does."""
    words = ["Easy", "Easy", "Easy", "Hard"]
    return [
        {"question": f"{words[n % 4]} case q{n}. Add {300 + n} and {20 + n}.", "answer": str(320 + 2 * n)}
        for n in range(count)
    ]


def policy_that(chance_of, finish_of=lambda prompt, is_right: "stop"):
    def script(request):
        prompt = prompt_of(request)
        if prompt.startswith("Rewrite"):
            return reply({"content": f"Here is a story to think about. {prompt.rpartition('Problem: ')[2]}"})
        gold = 320 + 2 * int(re.search(r"case q(\d+)", prompt)[1])
        whole = reply(*[{}] * request.get("n", 1))
        for choice in whole.body["choices"]:
            is_right = random.Random(f"{prompt}/{request['seed'] + choice['index']}").random() < chance_of(prompt)
            choice["message"] = {"content": rf"\boxed{{{gold if is_right else 1}}}"}
            choice["finish_reason"] = finish_of(prompt, is_right)
        return whole

    return script


def is_original(prompt):
    return "$" not in prompt


def weak(prompt):
    """Return the pass rate of a policy that manages one step of arithmetic half of the time, and nothing more."""
    if is_original(prompt):
        return "Easy" in prompt
    definitions = re.findall(r"\$[A-Za-z]\$ (?:be|as|for|to|de|st)", prompt)
    is_one_step = len(ARITHMETIC.findall(prompt)) == 1 and len(definitions) == 1
    return 0.5 if is_one_step else 0.0


def strong(prompt):
    """Return the pass rate of a policy that always solves arithmetic, and any other sub-problem half of the time."""
    if is_original(prompt):
        return "Easy" in prompt
    return 1 if ARITHMETIC.search(prompt) else 0.5


@pytest.fixture
def aim(toy, server, tmp_path):
    def run(count=40, out="out", **settings):
        path = write_jsonl(tmp_path / "in.jsonl", rows(count))
        return augment(path, tmp_path / out, target=TARGET, policy=toy, **settings)

    return run


def children(folder):
    return [row for row in kept(folder) if row["parent_id"]]


@pytest.mark.parametrize(("policy", "is_arithmetic"), [(weak, True), (strong, False)])
def test_it_learns_which_rung_suits_the_policy(aim, server, tmp_path, policy, is_arithmetic):
    server.script = policy_that(policy)
    figures = aim(80).stats["aim"]
    assert (figures["too_easy"], figures["left_alone"]) == (60, 20)
    made = children(tmp_path / "out")
    assert figures["landed"] == len(made) >= 55
    assert figures["landed_in_two_tries"] >= 45
    assert figures["fresh"]["revived"] >= 50
    assert figures["rewrites_rollouts"] < 0.6 * 16 * figures["tries"]
    assert all("Easy" in row["question"] and (row["subproblem"]["level"] == 0) == is_arithmetic for row in made)
    assert {row["reason"] for row in rejected(tmp_path / "out")} <= {"out_of_reach", "not_harder"}


def test_a_second_run_buys_nothing_whatever_the_concurrency_and_measure_reuses_it(aim, toy, server, tmp_path):
    server.script = policy_that(weak)
    aim(16)
    toy["concurrency"] = 1
    assert aim(16, out="again").tokens.bought.samples == 0
    assert kept(tmp_path / "again") == kept(tmp_path / "out")
    assert measure(tmp_path / "out", tmp_path / "measure", **toy).tokens.reused.samples > 50
    assert augment(tmp_path / "out", tmp_path / "more", target=TARGET, policy=toy).stats["aim"]["too_easy"] <= 2


def test_a_rewrite_that_fails_only_by_running_out_of_tokens_is_not_harder(aim, server, tmp_path):
    def chance_of(prompt):
        return "Easy" in prompt if is_original(prompt) else 0.5

    def finish_of(prompt, is_right):
        return "stop" if is_right or is_original(prompt) else "length"

    server.script = policy_that(chance_of, finish_of)
    assert aim(8, tries=2).stats["aim"]["landed"] == 0
    assert "only_longer" in {row["reason"] for row in rejected(tmp_path / "out")}


def test_harder_rungs_leave_with_their_family_and_cost_nothing(aim, server, tmp_path):
    server.script = policy_that(weak)
    landed = aim(12).stats["aim"]["landed"]
    assert aim(12, out="ladder", harder_rungs=2).tokens.bought.samples == 0
    export(tmp_path / "ladder", tmp_path / "export")
    families = [row["family_id"] for row in children(tmp_path / "export")]
    assert [families.count(name) for name in set(families)] == [3] * landed
    assert "aimed at pass rates of 0.2 to 0.8" in (tmp_path / "export" / "README.md").read_text()
    assert "Only longer" in report(tmp_path / "ladder").read_text()


def test_a_models_rewrites_are_rungs_too(aim, toy, server, tmp_path):
    server.script = policy_that(lambda prompt: 0.5 if "story" in prompt else "Easy" in prompt and is_original(prompt))
    aim(16, aspects="certified,background", checker={"rollouts": 0}, retries=0, **toy)
    made = children(tmp_path / "out")
    assert len(made) >= 8
    assert {row["aspect"] for row in made} <= {"background", "background+certified"}


def test_the_cap_and_the_plan_cover_it(aim, toy, server, tmp_path):
    server.script = policy_that(weak)
    with pytest.raises(HardsetError, match="stopped at budget_tokens"):
        aim(40, budget_tokens=2600)
    recipe = tmp_path / "recipe.toml"
    recipe.write_text('input = "in.jsonl"\n[augment]\ntarget = [0.2, 0.8]\n')
    server.requests.clear()
    (planned,) = plan(recipe, overrides={"policy": toy})
    assert planned.samples > 100
    assert not server.requests


def test_a_problems_own_tries_close_the_rungs_beyond_them():
    rungs = CERTIFIED_RUNGS
    left = Ladder(rungs).best_first([Try(rungs[1], "too_easy"), Try(rungs[4], "too_hard")], random.Random(0))
    assert sorted(left) == rungs[1:5]
    assert [rung.aspect for rung in rungs_of(["term"], [0])] == ["term"]
    assert {rung.level for rung in rungs_of(["certified"], [0, 2])} == {0, 2}


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"target": "0.2,0.8"}, "--policy-model"),
        ({"target": "20,80"}, "two rising rates"),
        ({"target": "0.2,0.8", "keep_harder": True}, "leave out keep_harder"),
        ({"aspects": "certified", "harder_rungs": 1}, "set target too"),
        ({"aspects": "term+nested", "model": "m"}, "certified.nested"),
    ],
)
def test_settings_that_cannot_be_met(problems, tmp_path, settings, message):
    with pytest.raises(HardsetError, match=message):
        augment(problems, tmp_path / "out", **settings)


def test_a_trial_shows_a_few_rewrites_and_their_cost_and_the_whole_run_reuses_them(server, toy, problems, tmp_path):
    flags = ["--model", "toy", "--base-url", server.url, "--input-price", 1000, "--output-price", 1000]
    shown = hardset("augment", problems, "--out", tmp_path / "trial", "--aspects", "background", "--trial", 3, *flags)
    assert shown.stdout.count("trial problem") == 3 == shown.stdout.count("Here is a story")
    assert re.search(r"the trial kept 3 rewrites, at [\d,]+ tokens \(\$0\.\d+\) each", shown.stdout)
    assert "all 10 problems would give about 10 rewrites" in shown.stdout
    assert len(kept(tmp_path / "trial")) == 13
    whole = augment(problems, tmp_path / "whole", aspects="background", **toy)
    assert whole.tokens.reused.samples >= 9
