import json
import shutil
from collections import Counter
from dataclasses import asdict, replace
from pathlib import Path
from typing import NamedTuple

import polars as pl
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hardset import HardsetError, pipeline
from hardset.data.problem import Problem, problem_id
from hardset.pipeline.comparing.pairing import paired
from tests.support.files import ROOT, hardset, kept, sums, write_jsonl


@pytest.fixture(autouse=True)
def _in_its_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def bare(count, start=0):
    return [{"question": row["question"], "answer": row["answer"]} for row in sums(count, start)]


def run(name, rows, recipe, **overrides):
    write_jsonl(Path(f"{name}-input/problems.jsonl"), rows)
    Path("recipe.toml").write_text(f'input = "{name}-input/problems.jsonl"\nstore = "store"\n{recipe}')
    pipeline.run("recipe.toml", name, overrides={key.replace("__", "."): value for key, value in overrides.items()})


class Explanation(NamedTuple):
    cause: str
    why: str


def told(found, kind):
    """Return the explanation of each change of this kind, by the number in its question."""
    return {int(each.question.split()[2]): Explanation(each.cause, each.why) for each in found.changes(kind)}


def test_a_set_does_not_differ_from_itself():
    run("a", bare(5), "[curate]\n[export]")
    found = pipeline.diff("a", "a/export", "none.jsonl")
    assert (found.unchanged, found.rows, found.settings, found.same_input) == (5, (5, 5), [], True)
    assert list(found.changes()) == []
    assert "No row came, went or changed." in hardset("diff", "a", "a", "--out", "none.jsonl").stdout


def test_rows_that_came_went_or_changed_gold_and_why():
    before, after = bare(6), bare(6, start=1)
    before[1]["answer"] = ""
    after[1]["answer"] = "7"
    run("a", before, "[curate]\n[select]\nwhere = \"answer != '104'\"\n[export]")
    run("b", after, "[curate]\n[select]\nwhere = \"answer != '105'\"\n[export]")
    found = pipeline.diff("a", "b")
    assert found.counts == {"came": 3, "went": 2, "gold": 1, "band": 0, "phase": 0, "split": 0}
    assert told(found, "went") == {
        1: ("input", "it is gone from the input"),
        5: ("rejected", "B's select dropped it as where_false: answer != '105' is false; answer is 105"),
    }
    came = [(each.cause, each.stage, each.reason) for each in found.changes("came")]
    assert came == [("rejected", "curate", "ungradable"), ("rejected", "select", "where_false"), ("input", None, None)]
    (gold,) = found.changes("gold")
    assert (gold.before, gold.after, gold.why) == ("103", "7", "the input has another gold")
    assert [(each.stage, each.key) for each in found.settings] == [("select", "where")]
    assert list(pipeline.diff("a/export", "b/export").changes()) == list(found.changes())


def test_a_stage_that_is_not_at_hand_is_not_taken_for_the_input():
    run("a", bare(4), "[curate]\n[export]")
    run("b", bare(4), "[curate]\nsample = 3\n[export]")
    shutil.rmtree("b/curate")
    (change,) = pipeline.diff("a", "b").changes()
    assert (change.cause, change.why) == ("unknown", "B's curate may have dropped it, but that folder is not at hand")


def test_a_stage_left_by_an_earlier_run_is_not_the_runs_result():
    run("a", bare(4), "[curate]\n[select]\ntop = 1\n[export]")
    run("a", bare(4), "[curate]")
    assert pipeline.diff("a", "a/curate").unchanged == 4


def test_a_set_may_have_no_rows():
    pipeline.curate(write_jsonl(Path("in [1].jsonl"), bare(2)), "all [1]")
    pipeline.curate("in [1].jsonl", "none", max_characters=1)
    assert [each.reason for each in pipeline.diff("none", "all [1]").changes("came")] == ["too_long"] * 2


def amendments(*decisions):
    """Write an amendments file from pairs: the number in a row's question, and its new gold or None to drop it."""
    lines = [
        {"id": problem_id(f"What is {number} + 100?"), "gold": str(number + 100)}
        | ({"decision": "gold", "new_gold": gold} if gold else {"decision": "drop"})
        for number, gold in decisions
    ]
    return str(write_jsonl(Path("fixes.jsonl").absolute(), [{"hardset_amendments": 1}, *lines]))


def test_an_amendment_is_the_why():
    recipe = "[curate]\n[select]\nwhere = 'length(answer) > 1'"
    run("a", bare(4), recipe)
    run("b", bare(4), recipe, amendments=amendments((1, "15"), (2, "5"), (3, None)))
    found = pipeline.diff("a", "b")
    assert told(found, "gold") == {1: ("amended", "gold changed from 101 to 15")}
    assert told(found, "went")[2].why.endswith("; amended in B: gold changed from 102 to 5")
    assert told(found, "went")[3].why == "B's curate dropped it as dropped_in_review: a person dropped it"
    assert {each.key: each.after for each in found.settings} == {"amendments.gold": 2, "amendments.drop": 1}
    assert told(pipeline.diff("b", "a"), "gold")[1].why.startswith("only A has the amendment")


def test_select_applies_new_amendments_and_counts_the_amended_rows_that_it_drops(monkeypatch):
    fixes, rule = amendments((1, "15"), (2, "5"), (3, None)), {"where": "length(answer) > 1"}
    run("a", bare(4), "[curate]")
    run("b", bare(4), "[curate]", amendments=fixes)
    late = pipeline.select("a/curate", "late", amendments=fixes, **rule)
    monkeypatch.setattr("hardset.curate.source.Source.__iter__", lambda self: pytest.fail("it was read row by row"))
    early = pipeline.select("b/curate", "early", amendments=fixes, **rule)
    assert [row["answer"] for row in kept(Path("late"))] == ["15", "104"]
    assert kept(Path("late")) == kept(Path("early"))
    assert late.stats["amendments"] == early.stats["amendments"]
    assert list(early.stats["amendments"]["still_dropped"].values()) == ["where_false"]


def test_an_edited_question_is_known_by_the_inputs_own_id():
    rows = [row | {"id": number} for number, row in enumerate(bare(3))]
    run("a", rows, "[curate]")
    run("b", [*rows[:2], rows[2] | {"question": "What is 3 plus 100?"}], "[curate]")
    came, went = pipeline.diff("a", "b").changes()
    assert (came.cause, went.cause) == ("edited", "edited")
    assert came.id in went.why


def test_other_tests_or_alternatives_are_another_gold():
    def code(output):
        return Problem.new("Double it.", "", tests={"inputs": ["2"], "outputs": [output]}).row()

    one = Problem.new("What is 1 + 100?", "101")
    run("a", [code("4"), one.row()], "[select]\ntop = 2")
    run("b", [code("5"), replace(one, other_answers=["CI"]).row()], "[select]\ntop = 2")
    changes = [(each.after, each.why) for each in pipeline.diff("a", "b").changes()]
    assert changes == [("1 tests", "the input has other tests"), ("101 or CI", "the input has another gold")]


def test_copies_of_one_problem_pair_off_in_any_order():
    one, other = bare(1)[0], bare(1)[0] | {"answer": "7"}
    recipe = "[curate]\nallow = ['duplicate', 'conflicting_answers']"
    run("a", [one, one, other], recipe)
    run("b", [other, one], recipe)
    run("c", [one, one], "[curate]")
    found = pipeline.diff("a", "b")
    assert (found.unchanged, [each.why for each in found.changes()]) == (2, ["B's input has fewer copies of it"])
    assert [each.reason for each in pipeline.diff("a", "c").changes()] == ["duplicate", None]


IDS_AND_GOLDS = st.lists(st.tuples(st.sampled_from("abc"), st.sampled_from([None, "1", "2"])), max_size=8)


@given(IDS_AND_GOLDS, IDS_AND_GOLDS)
def test_pairing_agrees_with_counting(left, right):
    schema = {"id": pl.String, "gold": pl.String}
    frames = [pl.DataFrame(rows, schema, orient="row").with_row_index("place") for rows in (left, right)]
    pairs = paired(*frames, [["id", "gold"], ["id"]]).rows()
    assert len({one for one, _ in pairs}) == len({other for _, other in pairs}) == len(pairs)
    left_ids, right_ids = [name for name, _ in left], [name for name, _ in right]
    assert all(left_ids[one] == right_ids[other] for one, other in pairs)
    assert len(pairs) == (Counter(left_ids) & Counter(right_ids)).total()
    assert sum(left[one] == right[other] for one, other in pairs) == (Counter(left) & Counter(right)).total()


MEASURED = '[policy]\nmodel = "toy"\n[measure]\nrollouts = 8\nfixed = true\n'


def test_a_band_changes_with_the_gold_the_edges_or_the_model(server):
    rows, policy = bare(5), {"policy__base_url": server.url}
    run("a", rows, MEASURED, **policy)
    run("gold", [*rows[:3], rows[3] | {"answer": "7"}, rows[4]], MEASURED, **policy)
    assert told(pipeline.diff("a", "gold"), "band") == {
        4: ("gold", "it was graded against another gold: 8 of 8 right in A, and 0 of 8 right in B")
    }
    run("edges", rows, MEASURED + "band_edges = [0.01, 0.02]", **policy)
    assert {cause for cause, _ in told(pipeline.diff("a", "edges"), "band").values()} == {"settings"}
    many = bare(30)
    run("first", many, MEASURED, **policy)
    run("second", many, MEASURED, policy__revision="2", **policy)
    found = pipeline.diff("first", "second")
    assert {each.cause for each in found.changes()} == {"model"}
    assert [each.key for each in found.settings] == ["revision", "policy identity"]


def test_phases_splits_and_guided_copies(server):
    recipe = MEASURED + "[curate]\n[curriculum]\nkeep = [4]\n[prefix]\ntrial_rollouts = 2\n"
    run("a", sums(15), recipe, policy__base_url=server.url)
    run("b", sums(15), recipe, policy__base_url=server.url, curriculum__keep=[1])
    causes = {(each.aspect, each.cause) for each in pipeline.diff("a", "b").changes()}
    assert causes == {(None, "settings"), ("prefix", "parent")}
    run("c", sums(15)[:-1], recipe, policy__base_url=server.url, curate__validation=3)
    found = pipeline.diff("a", "c")
    assert {each.why for each in found.changes("split")} == {"curate.validation is 0.0 in A, and 3.0 in B"}
    parent, copy = (each for each in found.changes("went") if each.question == "What is 15 + 100?")
    assert (copy.cause, copy.why) == ("parent", f"its parent {parent.id} is not in B")


def test_rewrites_are_explained_by_their_parents():
    recipe = "[curate]\n[augment]\naspects = ['certified']\nlevels = [1]\n"
    run("a", bare(3), recipe)
    first, second, third = bare(3)
    run("b", [first, second | {"answer": ""}, third | {"answer": "7"}], recipe, augment__seed=1)
    parents = [row["id"] for row in kept(Path("a/curate"))]
    whys = {each.parent_id: each.why for each in pipeline.diff("a", "b").changes("went")}
    assert whys[parents[0]].startswith("B has another certified row of its parent")
    assert whys[parents[1]] == f"B's curate dropped its parent {parents[1]} as ungradable"
    assert whys[parents[2]].endswith("has the gold 7 in B, and not 103")


def test_the_machines_settings_and_keys_are_no_differences(server, tmp_path):
    run("a", bare(3), MEASURED, policy__base_url=server.url)
    other = {"base_url": server.url.replace("127.0.0.1", "localhost"), "concurrency": 1, "api_key_env": ""}
    run("b", bare(3), MEASURED, **{f"policy__{key}": value for key, value in other.items()})
    assert pipeline.diff("a", "b").settings == []
    path = tmp_path / "b/measure/manifest.json"
    manifest = json.loads(path.read_text())
    manifest["settings"]["extra_body"] = {"api_key": "sk-secret"}
    path.write_text(json.dumps(manifest))
    assert [(each.key, each.after) for each in pipeline.diff("a", "b").settings] == [("extra_body.api_key", "(hidden)")]


def test_a_mix_is_selected_from_by_source_and_its_weights_are_compared():
    for name, start in (("x", 0), ("y", 10)):
        pipeline.curate(write_jsonl(Path(f"{name}.jsonl"), bare(10, start)), name)
    sources = "".join(f"[[sources]]\nname = '{name}'\ninput = '{name}'\nweight = 1\n" for name in "xy")
    Path("mix.toml").write_text(f"{sources}[select]\nper = 'source'\nquota = 8\n[curate]\nsample = 8\n")
    assert pipeline.run("mix.toml", "a")["select"].stats["sources"]["y"]["reasons"] == {"over_quota": 2}
    pipeline.run("mix.toml", "b", overrides={"sources.x.weight": 3})
    found = pipeline.diff("a", "b")
    assert [(each.key, each.before, each.after) for each in found.settings] == [("sources.x.weight", 1, 3)]
    assert Counter((each.kind, each.source, each.reason) for each in found.changes()) == {
        ("came", "x", "not_sampled"): 2,
        ("went", "y", "not_sampled"): 2,
    }


def test_the_command_prints_a_few_and_writes_all(tmp_path):
    run("a", bare(2), "[curate]")
    run("b", [*bare(30), {"question": "Is [bold]{x} \x1b[2J 4?", "answer": "4"}][::-1], "[select]\nwhere = 'true'")
    result = hardset("diff", "a", "b", "--out", "changes.jsonl")
    assert "Came: 29" in result.stdout, result.stderr
    assert "Is [bold]{x} ?[2J 4?" in result.stdout
    assert len(result.stdout.splitlines()) < 20
    expected = [asdict(each) for each in pipeline.diff("a", "b", "changes.parquet").changes()]
    assert list(map(json.loads, (tmp_path / "changes.jsonl").read_text().splitlines())) == expected
    assert pq.read_table("changes.parquet").to_pylist() == expected


@pytest.mark.parametrize(
    ("b", "out", "message"),
    [
        ("missing", None, "missing is not a folder"),
        ("a-input", None, "holds no finished stage"),
        ("a", "a-input/problems.jsonl", "is no list of changes"),
        ("a", "a/curate/data/train-00000.parquet", "is no list of changes"),
        ("a", "changes.csv", "name a .jsonl or .parquet file"),
    ],
)
def test_what_cannot_be_compared_or_written_is_refused(b, out, message):
    run("a", bare(2), "[curate]")
    with pytest.raises(HardsetError, match=message):
        pipeline.diff("a", b, out)


def test_a_damaged_shard_is_named(tmp_path):
    run("a", bare(2), "[curate]")
    (tmp_path / "a/curate/data/train-00000.parquet").write_bytes(b"no")
    with pytest.raises(HardsetError, match="cannot be read"):
        pipeline.diff("a", "a")


def test_what_a_release_wrote_is_selected_from_and_compared(tmp_path):
    shutil.copytree(ROOT / "tests/release/18a91c1", "old", symlinks=True)
    pipeline.curate("old/problems.jsonl", "new", against=["old/exam.jsonl"], validation=2)
    found = pipeline.diff("old/run/curate", "new")
    assert (found.unchanged, found.settings, list(found.changes())) == (10, [], [])
    manifest = pipeline.select(
        "old/run/export", "selected", where="band = 'unsolved' AND source_mean_reward = 'unknown'"
    )
    found = pipeline.diff("old/run", "selected")
    assert Counter(each.reason for each in found.changes()) == manifest.counts.reasons
    assert pipeline.diff("old/jobs", "old/alone/joined").unchanged == 10
