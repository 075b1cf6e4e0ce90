import random

import pytest

from hardset import HardsetError
from hardset.pipeline import augment, curate, export, measure, prefix, sft
from tests.support.files import hardset, kept, rejected, sums, write_jsonl
from tests.support.server import prompt_of, reply, saying


def rate(row):
    """Return the toy model's true pass rate on "What is a + 100?", which is (a % 5) / 4."""
    return int(row["question"].split()[2]) % 5 / 4


def test_sampling_stops_when_the_band_is_settled(problems, toy, server, tmp_path):
    manifest = measure(problems, tmp_path / "out", **toy, rollouts=64)
    rows = kept(tmp_path / "out")
    assert {(row["rollouts"], row["band"], row["stopped_by"]) for row in rows if rate(row) == 0} == {
        (64, "unsolved", "cap")
    }
    assert {(row["rollouts"], row["band"], row["stopped_by"]) for row in rows if rate(row) == 1} == {
        (5, "easy", "band")
    }
    assert manifest.stats["rollouts"]["used"] == len(server.sold) == sum(row["rollouts"] for row in rows) < 400
    assert manifest.tokens.reused.samples == 0
    fixed = measure(problems, tmp_path / "fixed", **toy, rollouts=64, fixed=True)
    assert (fixed.tokens.reused.samples, len(set(server.sold))) == (manifest.tokens.bought.samples, 640)
    assert all(row["pass_rate"] == row["successes"] / 64 for row in kept(tmp_path / "fixed"))


def test_band_edges_are_settings(problems, toy, tmp_path):
    measure(problems, tmp_path / "out", **toy, rollouts=64, band_edges="0.65,0.9", confidence=0.99)
    assert {row["band"] for row in kept(tmp_path / "out") if rate(row) in (0.25, 0.5)} == {"hard"}
    export(tmp_path / "out", tmp_path / "export")
    assert "| hard | up to 0.65 |" in (tmp_path / "export" / "README.md").read_text()


def test_a_range_filters_for_fewer_rollouts_and_more_live_groups(problems, toy, tmp_path):
    manifest = measure(problems, tmp_path / "out", **toy, rollouts=64, min_pass_rate=0.1, max_pass_rate=0.9)
    dropped = {(rate(row), row["reason"], row["stopped_by"]) for row in rejected(tmp_path / "out")}
    assert dropped >= {(0, "too_hard", "range"), (1, "too_easy", "range")}
    assert not any(row["band"] == "unsolved" or row["rollouts"] > 20 for row in rejected(tmp_path / "out"))
    live = manifest.stats["live_groups"]
    assert live["before"] < 0.75 < 0.8 < live["after"]
    for name, rows in (
        ("before", kept(tmp_path / "out") + rejected(tmp_path / "out")),
        ("after", kept(tmp_path / "out")),
    ):
        true = sum(1 - rate(row) ** 8 - (1 - rate(row)) ** 8 for row in rows) / len(rows)
        assert live[name] == pytest.approx(true, abs=0.1)  # there are only ten problems


def test_a_range_leaves_the_validation_split_whole(problems, toy, tmp_path):
    curate(problems, tmp_path / "curate", validation=5)
    measure(tmp_path / "curate", tmp_path / "out", **toy, max_pass_rate=0)
    assert sum(row["split"] == "validation" for row in kept(tmp_path / "out")) == 5


def test_suspect_golds_and_truncation_are_flagged(toy, server, tmp_path):
    rows = [*sums(1, start=4), sums(1, start=3)[0] | {"answer": "401"}, *sums(1, start=8)]
    server.script = lambda request: saying(request, "Well", "length") if "is 9 +" in prompt_of(request) else None
    manifest = measure(write_jsonl(tmp_path / "in.jsonl", rows), tmp_path / "out", **toy)
    found = [(row["band"], row["doubt"], row["rival_answer"], row["rival_votes"]) for row in kept(tmp_path / "out")]
    assert found == [
        ("unsolved", None, None, None),
        ("unsolved", "suspect_gold", "104", 16),
        ("unsolved", "truncation", None, None),
    ]
    assert manifest.stats["doubts"] == {"suspect_gold": 1, "truncation": 1}


@pytest.mark.parametrize(
    ("solution", "doubt"),
    [
        ("Add 3 and 4, and double that. The answer is 14.", None),
        ("Adding the two numbers and then doubling their sum gives $\\boxed{14}$.", None),
        ("The final answer is $\\boxed{14}$.", "suspect_gold"),
        ("2 * 7 = 14", None),
        ("Answer to problem 3: 14", "suspect_gold"),
        ("Add 3 and 4, and triple that. The answer is 21.", "suspect_gold"),
        (None, "suspect_gold"),
    ],
)
def test_a_repeated_wrong_answer_is_no_evidence_against_a_gold_with_support(toy, server, tmp_path, solution, doubt):
    rows = [{"question": "What is twice the sum of 3 and 4?", "answer": "14", "solution": solution}]
    server.script = lambda request: saying(request, "It is 10.")
    augment(write_jsonl(tmp_path / "in.jsonl", rows), tmp_path / "augment", aspects="certified")
    measure(tmp_path / "augment", tmp_path / "measure", **toy, rollouts=4)
    prefix(tmp_path / "measure", tmp_path / "prefix", **toy, rollouts=8)
    for stage in ("measure", "prefix"):
        parent, *children = kept(tmp_path / stage)
        assert (parent["doubt"], parent["rival_answer"]) == (doubt, "10")
        assert not any(child["doubt"] for child in children)


@pytest.mark.parametrize("is_telling", [True, False])
def test_a_measured_sample_labels_the_pool_and_says_how_well(toy, server, tmp_path, is_telling):
    rng = random.Random(0)
    hard = {a: rng.random() < 0.5 for a in range(200)}
    words = {a: "Integrate" if (hard[a] if is_telling else rng.random() < 0.5) else "Count" for a in hard}
    rows = [{"question": f"{words[a]} the case {a} now.", "answer": "7"} for a in hard]
    server.script = lambda request: saying(
        request, "It is 1." if hard[int(prompt_of(request).split()[3])] else "It is 7."
    )
    manifest = measure(write_jsonl(tmp_path / "in.jsonl", rows), tmp_path / "out", **toy, sample=60, rollouts=2)
    rows, scores = kept(tmp_path / "out"), manifest.stats["predictor"]
    assert sum(row["pass_rate"] is not None for row in rows) == scores["rows"] == 60
    right = sum(
        (row["predicted_band"] == "hard") == hard[a] == (row["predicted_pass_rate"] < 0.5) for a, row in enumerate(rows)
    )
    assert (right == 200) == (scores["error"] < scores["constant_error"] / 2) == is_telling
    assert any("no better than a constant" in note for note in manifest.notes) != is_telling


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"band_edges": "0.8,0.2"}, "two rising rates"),
        ({"min_pass_rate": 0.6, "max_pass_rate": 0.5}, "no count out of 16"),
        ({"confidence": 95}, "confidence"),
        ({"sample": 20, "max_pass_rate": 0.5}, "leave out sample"),
    ],
)
def test_bad_settings(problems, toy, tmp_path, settings, message):
    with pytest.raises(HardsetError, match=message):
        measure(problems, tmp_path / "out", **toy, **settings)


def test_the_command_says_what_it_saved(problems, server, tmp_path):
    result = hardset("measure", problems, "--out", tmp_path / "out", "--model", "toy", "--base-url", server.url)
    assert f"Measuring took {len(server.sold)} rollouts. The full count for every problem would be 160" in result.stdout
    assert "of its groups of 8 to be live" in result.stdout


def test_sft_takes_verified_solutions_and_repeats_the_hard(toy, server, tmp_path):
    easy, unsolved = sums(2, start=3)
    rows = [easy | {"solution": "4 + 100 = 104\n#### 104"}, unsolved, sums(1, start=8)[0] | {"solution": "It is 3."}]
    path = write_jsonl(tmp_path / "in.jsonl", rows)
    alone = sft(path, tmp_path / "alone")
    assert (alone.counts.kept, alone.counts.reasons, alone.store) == (2, {"no_solution": 1}, None)
    assert kept(tmp_path / "alone")[0]["completion"] == [
        {"role": "assistant", "content": "4 + 100 = 104\n\nThe final answer is $\\boxed{104}$."}
    ]
    measure(path, tmp_path / "measure", **toy)
    manifest = sft(tmp_path / "measure", tmp_path / "out", **toy)
    found = [(row["answer"], row["completion_origin"]) for row in kept(tmp_path / "out")]
    assert found == [("104", "solution"), ("105", "solution"), ("105", "solution"), ("109", "rollout")]
    assert manifest.tokens.bought.samples == 0


def test_sft_keeps_a_rollouts_reasoning(toy, server, tmp_path):
    thought = {"content": "It is 104.", "reasoning": "Add them."}
    server.script = lambda request: reply(*[thought] * request.get("n", 1))
    sft(write_jsonl(tmp_path / "in.jsonl", sums(1, start=3)), tmp_path / "out", **toy, prefer="rollout")
    (row,) = kept(tmp_path / "out")
    assert row["completion"][0]["content"] == "<think>\nAdd them.\n</think>\n\nIt is 104."
    assert row["prompt"][0]["content"] == prompt_of(server.requests[0])
