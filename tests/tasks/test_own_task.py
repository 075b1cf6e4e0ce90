import random
import re
from functools import partial
from itertools import combinations
from statistics import fmean

import pytest
from datasets import load_dataset

from hardset import HardsetError
from hardset.data.problem import Problem
from hardset.difficulty.gradients import LiveGroupEstimator
from hardset.pipeline import curate, curriculum, evaluate, export, grade, measure, plan, run, train
from hardset.verify import open_r1_reward, reward, verl_reward
from tests.support.files import hardset, kept, rejected, sums, write_jsonl
from tests.support.server import prompt_of, reply

GRADERS = """
import os, subprocess, time

def share(response, row):
    return sum(word in response.split() for word in row["words"]) / len(row["words"])

def stored(response, row):
    return share(response, row)

stored.version = 1

def sees_all(response, row):
    given = (row["environment"], row["messages"], row["solution"], row["index"], row["answer"], row["source"])
    return share(response, row) if given == ({"depth": 2}, "hello", [1, 2], 7, "007", "in.jsonl") else 0.125

def breaks(response, row):
    if row["number"] == 1:
        raise KeyError("lost")
    if row["number"] == 2:
        subprocess.run(["sleep", "600"])
    return share(response, row)

def always_breaks(response, row):
    return row["missing"]

def ones(response, row):
    if row["number"] == 0:
        raise KeyError("lost")
    return min(response.count("1"), 2) / 4

def exact(response, row):
    return row["answer"] in response

def is_short(row):
    return len(row["words"]) < 4 or "too many words"

def is_even(row):
    return row["number"] % 2 == 0
"""
WORDS = ["red", "green", "blue", "grey"]


def puzzles(count):
    return [
        {"question": f"Use these words, {n}: {' '.join(WORDS[: 2 + n % 3])}", "words": WORDS[: 2 + n % 3], "number": n}
        for n in range(count)
    ]


@pytest.fixture(autouse=True)
def graders(tmp_path, monkeypatch, server):
    """The model uses each word at random, and never the fourth."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "mine.py").write_text(GRADERS)
    server.said = {}

    def script(request):
        draws = [random.Random(request["seed"] + place) for place in range(request.get("n", 1))]
        texts = [" ".join(word for word in WORDS[:3] if draw.random() < 0.6) or "nothing" for draw in draws]
        server.said.setdefault(prompt_of(request), []).extend(texts)
        return reply(*({"content": text} for text in texts))

    server.script = script


@pytest.fixture
def file(tmp_path):
    return partial(write_jsonl, tmp_path / "in.jsonl")


def rewards_of(row, server):
    return [
        sum(word in text.split() for word in row["words"]) / len(row["words"]) for text in server.said[row["question"]]
    ]


@pytest.mark.parametrize("grader", ["mine:share", "mine:stored"])
def test_rows_need_no_gold_and_measure_adds_the_mean_reward(file, toy, server, tmp_path, grader):
    manifest = measure(file(puzzles(9)), "out", **toy, grader=grader, rollouts=8)
    rows = kept(tmp_path / "out")
    for row in rows:
        rewards = rewards_of(row, server)
        assert (row["rollouts"], row["successes"]) == (len(rewards), rewards.count(1))
        assert row["mean_reward"] == pytest.approx(fmean(rewards))
    assert manifest.stats["mean_reward"] == pytest.approx(fmean(row["mean_reward"] for row in rows), abs=1e-4)
    assert manifest.stats["tasks"] == {grader: 9}
    assert measure("in.jsonl", "out", **toy, grader=grader, rollouts=8).tokens.bought.samples == 0
    assert kept(tmp_path / "out") == rows


def test_a_group_is_live_when_its_rewards_differ(file, toy, tmp_path):
    never_solved = [row for row in puzzles(18) if len(row["words"]) == 4]
    manifest = measure(file(never_solved), "out", **toy, grader="mine:share")
    assert manifest.stats["bands"]["unsolved"] == 6
    assert manifest.stats["live_groups"]["after"] > 0.95
    phases = curriculum("out", "phases", grader="mine:share", keep=2).stats["phases"]
    assert [phase["problems"] for phase in phases] == [6, 2]
    by_reward = sorted(kept(tmp_path / "phases"), key=lambda row: (row["mean_reward"], -row["phase"]))
    assert [row["phase"] for row in by_reward] == [1, 1, 0, 0, 0, 0]


@pytest.mark.parametrize("rewards", [[0.5, 0.5, 0.5, 1, 0, 0], [0.1, 0.2, 0.3, 0.4, 0.5, 0.6]])
def test_the_live_share_is_that_of_every_group_that_could_be_drawn(rewards):
    partial_rewards = [each for each in rewards if 0 < each < 1]
    live = LiveGroupEstimator()
    live.add(Problem.new("Q", "", rollouts=6, successes=rewards.count(1), partial_rewards=partial_rewards))
    expected = fmean(len(set(group)) > 1 for group in combinations(rewards, 3))
    assert live.of_groups(3, live.spread()) == pytest.approx(expected, abs=1e-3)


def test_two_rewards_make_groups_as_live_as_right_and_wrong_do():
    shares = []
    for lower in (0, 0.5):
        live = LiveGroupEstimator()
        for successes in (0, 0, 0, 1, 2, 4):
            partial_rewards = [lower] * (4 - successes) if lower else None
            live.add(Problem.new("Q", "", rollouts=4, successes=successes, partial_rewards=partial_rewards))
        shares.append(live.of_groups(8, live.spread()))
    assert shares[0] == shares[1]


def test_eval_grade_and_every_export_give_the_reward_that_was_measured(file, toy, server, tmp_path):
    awkward = {"environment": {"depth": 2}, "messages": "hello", "solution": [1, 2], "index": 7, "answer": "007"}
    settings, texts = {"grader": "mine:sees_all"}, ["red", "green red", "nothing", "<think>red</think>blue"]
    curate(file([row | awkward for row in puzzles(3)]), "curate", task="words", **settings)
    scores = evaluate("curate", "eval", **toy, **settings, prompt="{{ question }}").stats["scores"]
    means = [fmean(rewards_of(row, server)) for row in kept(tmp_path / "eval")]
    assert [row["mean_reward"] for row in kept(tmp_path / "eval")] == pytest.approx(means)
    assert scores[0]["model"]["mean_reward"]["mean"] == pytest.approx(fmean(means), abs=1e-4)

    expected = [1 / 3, 2 / 3, 0, 1 / 3]
    for format, function in (("trl", reward), ("open-r1", open_r1_reward)):
        export("curate", format, format=format)
        columns = load_dataset(format, split="train", cache_dir="cache")[[1] * 4]
        assert function(texts, **columns, **settings) == expected
        with pytest.raises(HardsetError, match="only your grader can judge"):
            function(texts, **columns)
    export("curate", "verl", format="verl")
    row = load_dataset("verl", split="train", cache_dir="cache")[1]
    truth = row["reward_model"]["ground_truth"]
    assert [verl_reward(row["data_source"], text, truth, row["extra_info"], **settings) for text in texts] == expected
    write_jsonl(tmp_path / "replies.jsonl", [puzzles(3)[1] | {"response": text} for text in texts])
    grade("replies.jsonl", "grade", grader="mine:share")
    assert [row["reward"] for row in kept(tmp_path / "grade")] == expected


def test_the_rewards_take_a_dataset_that_hardset_never_saw():
    assert reward(["red", "red green"], words=[["red", "green"]] * 2, grader="mine:share") == [0.5, 1]
    assert verl_reward("mine", "red", None, {"words": ["red", "green"]}, grader="mine:share") == 0.5


def test_the_trainer_gets_the_same_reward_and_goes_on_past_a_failing_row(file, tiny_model, caplog):
    rows = [{"question": "12" * (n + 1), "number": n} for n in range(4)]
    sizes = {"steps": 2, "group_size": 4, "prompts_per_step": 4, "max_tokens": 12, "rerank_rollouts": 0}
    (phase,) = train(file(rows), "out", model=tiny_model, grader="mine:ones", **sizes).stats["training"]
    assert 0 < phase["reward"] < 0.5
    assert phase["live_groups"] > 0
    assert "KeyError: 'lost'" in caplog.text


def test_a_grader_that_raises_or_hangs_costs_only_its_row_and_nothing_is_bought_again(file, toy, server, tmp_path):
    settings = {**toy, "rollouts": 4, "fixed": True}
    manifest = measure(file(puzzles(8)), "out", **settings, grader="mine:breaks", grader_timeout=1)
    raised, hung = rejected(tmp_path / "out")
    assert manifest.counts.reasons == {"grader_failed": 2}
    assert re.search(rf"KeyError: 'lost' \(mine.py line \d+\), on the row {raised['id']}", raised["detail"])
    assert re.search(rf"took over 1 seconds.*{hung['id']}", hung["detail"])
    assert any(raised["id"] in note for note in manifest.notes)
    mended = measure("in.jsonl", "out", **settings, grader="mine:share")
    assert (mended.counts.kept, mended.tokens.bought.samples) == (8, 0)


def test_a_grader_that_always_fails_stops_the_buying(file, toy, server):
    with pytest.raises(HardsetError, match=r"failed on 20 rows in a row.*KeyError: 'missing'"):
        measure(file(puzzles(300)), "out", **toy, grader="mine:always_breaks", concurrency=2)
    assert len(server.said) < 50


def test_without_its_grader_nothing_is_bought(file, toy, server):
    curate(file(puzzles(3)), "curate", grader="mine:share")
    with pytest.raises(HardsetError, match="pass --grader"):
        measure("curate", "out", **toy)
    assert server.requests == []


def test_a_prompt_is_made_of_the_rows_own_columns(file, toy, server, tmp_path):
    rows = [{"words": WORDS[:2], "target": n, "a hint": "Be brief." if n else None} for n in range(2)]
    prompt = "Use {{ words | join(' and ') }} to reach {{ target }}. {{ row['a hint'] }}"
    curate(file(rows), "curate", grader="mine:share")
    with pytest.raises(HardsetError, match="no question"):
        measure("curate", "out", **toy, grader="mine:share")
    with pytest.raises(HardsetError, match="unknown variable 'wordz'; the nearest is 'words'"):
        measure("curate", "out", **toy, grader="mine:share", prompt="{{ wordz }}")
    assert server.requests == []
    measure("curate", "out", **toy, grader="mine:share", prompt=prompt)
    export("out", "export")
    asked = ["Use red and green to reach 0. ", "Use red and green to reach 1. Be brief."]
    assert sorted(server.said) == [row["prompt"][0]["content"] for row in kept(tmp_path / "export")] == asked
    assert [row["id"] for row in kept(tmp_path / "export")] == [row["id"] for row in kept(tmp_path / "curate")]


@pytest.mark.parametrize("command", [run, plan])
def test_a_recipe_names_an_unknown_column_before_it_buys(file, server, tmp_path, command):
    file(sums(3))
    policy = f'[policy]\nmodel = "toy"\nbase_url = "{server.url}"\n'
    (tmp_path / "r.toml").write_text(f'input = "in.jsonl"\n{policy}[measure]\n[export]\nprompt = "{{{{ qestion }}}}"')
    with pytest.raises(HardsetError, match="nearest is 'question'"):
        command("r.toml", "run")
    assert server.requests == []


def test_nothing_of_math_is_done_to_its_rows(file, tmp_path):
    questions = [
        "Prove that it is so. Think step by step.",
        "Solve: #.#",
        "Solve: ##.",
        "solve: ##.",
        "Is it?",
        "Is it?",
    ]
    golds = ["yes", "0101", "no", "left, up", "SELECT 1", "SELECT 1"]
    rows = [
        {"id": n, "question": each, "answer": gold} for n, (each, gold) in enumerate(zip(questions, golds, strict=True))
    ]
    manifest = curate(file(rows), "out", grader="mine:exact")
    assert manifest.counts.reasons == {"duplicate": 1}
    assert [(row["question"], row["answer"]) for row in kept(tmp_path / "out")] == [
        *zip(questions, golds, strict=True)
    ][:5]


def test_puzzles_from_one_template_are_no_duplicates_though_their_golds_are_numbers(file):
    template = "Count the rectangles in this grid. Each is drawn with hash marks, and none overlaps another.\n{}"
    rows = [{"question": template.format("#" * 3 + "." * n + "#"), "answer": "2"} for n in range(1, 9)]
    assert curate(file(rows), "out", grader="mine:always_breaks").counts.kept == 8


def test_rows_with_a_gold_and_a_question_of_their_own_keep_the_id_and_prompt_of_math(file, tmp_path):
    wrapped = "Name town {}. Let's think step by step and output the final answer within \\boxed{{}}."
    file([{"prompt": wrapped.format(n), "answer": "Paris", "level": n} for n in range(3)])
    export("in.jsonl", "own", grader="mine:exact")
    export("in.jsonl", "math")
    own, math = ([(row["id"], row["prompt"]) for row in kept(tmp_path / name)] for name in ("own", "math"))
    assert own == math
    assert {row["task_kind"] for row in kept(tmp_path / "own")} == {"mine:exact"}


def test_grade_ends_with_an_error_if_the_grader_is_broken(file):
    with pytest.raises(HardsetError, match="failed on 9 of 9 rows"):
        grade(file([row | {"response": "red"} for row in puzzles(9)]), "out", grader="mine:always_breaks")


def test_math_with_a_grader_of_ones_own_stays_math(file, tmp_path):
    rows = [{"question": f"What is {n} + 1?", "answer": f"Add one.\n#### {n + 1}"} for n in range(3)]
    manifest = curate(file([*rows, {"question": "Is it?", "answer": "yes"}]), "out", grader="mine:exact")
    assert (manifest.stats["tasks"], manifest.counts.reasons) == ({"math": 3}, {"yes_no": 1})
    assert [row["answer"] for row in kept(tmp_path / "out")] == ["1", "2", "3"]


def test_each_filter_has_its_own_reason(file, tmp_path):
    file(puzzles(6))
    filters = ("--filter", "mine:is_short", "--filter", "mine:is_even")
    result = hardset("curate", "in.jsonl", "--out", "out", "--grader", "mine:share", *filters)
    assert "filtered:is_even 2, filtered:is_short 2" in result.stdout
    assert [row["detail"] for row in rejected(tmp_path / "out")][1] == "in.jsonl line 3: too many words"
    alone = curate("in.jsonl", "out", grader="mine:share", filter="mine:is_short")
    assert (alone.counts.reasons, alone.settings["filter"]) == ({"filtered": 2}, "mine:is_short")
