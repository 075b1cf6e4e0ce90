"""A row keeps the counts of every model that has measured it."""

import re

import pytest

from hardset import HardsetError
from hardset.pipeline import amend, augment, curate, curriculum, export, ingest, measure, prefix, report, select
from tests.support.dumps import question, replies, verl
from tests.support.files import kept, rejected, sums, write_jsonl
from tests.support.server import prompt_of, saying

STEPS = "First take the number.\nNow add a hundred to it.\nCheck the sum with care.\n"


@pytest.fixture
def bare(tmp_path):
    """Write problems that have no solutions. The toy model never solves 5 and 10."""
    rows = [row | {"solution": None} for row in sums(13) if int(row["answer"]) % 5 != 1]
    return write_jsonl(tmp_path / "bare.jsonl", rows)


@pytest.fixture
def strong(server, toy):
    """Return the settings of a model that solves all but problem 10."""

    def script(request):
        if request["model"] == "org/strong":
            a = int(re.search(r"What is (\d+)", prompt_of(request))[1])
            return saying(request, f"{STEPS}It is \\boxed{{{a + 100 if a != 10 else 3}}}.")
        return None

    server.script = script
    return toy | {"model": "org/strong"}


@pytest.fixture
def both(bare, strong, toy, tmp_path):
    measure(bare, tmp_path / "strong", **strong, rollouts=4)
    measure(tmp_path / "strong", tmp_path / "both", **toy, rollouts=8, fixed=True)
    return tmp_path / "both"


def test_another_model_adds_its_counts_and_the_columns_describe_the_latest(both, toy, tmp_path):
    for row in kept(both):
        first, latest = row["model_counts"]
        assert (first["model"], first["successes"] > 0) == ("org/strong", row["question"] != question(10))
        assert (latest["model"], latest["origin"]) == ("toy", "measured")
        assert all(latest[name] == row[name] for name in ("rollouts", "successes", "pass_rate", "band"))
    measure(both, tmp_path / "again", **toy, rollouts=16, fixed=True)
    assert {tuple(each["rollouts"] for each in row["model_counts"][1:]) for row in kept(tmp_path / "again")} == {(16,)}


def test_the_counts_last_through_a_mix_and_an_export_and_are_not_a_childs(both, tmp_path):
    curate([both, write_jsonl(tmp_path / "more.jsonl", sums(2, start=20))], tmp_path / "mix")
    augment(tmp_path / "mix", tmp_path / "augment", aspects="certified")
    export(tmp_path / "augment", tmp_path / "export", format="verl")
    rows = kept(tmp_path / "export")
    assert [len(row["model_counts"] or ()) for row in rows if not row["parent_id"]] == [2] * 10 + [0] * 2
    assert {row["model_counts"] for row in rows if row["parent_id"]} == {None}


@pytest.mark.parametrize("name", ["org/strong", "Strong", "/models/org/strong"])
def test_select_finds_what_a_weak_model_fails_and_a_strong_one_solves(name, both, tmp_path):
    select(both, tmp_path / "out", where=f"band('toy') = 'unsolved' AND pass_rate('{name}') > 0.5")
    assert [row["question"] for row in kept(tmp_path / "out")] == [question(5)]
    assert "band('toy') is " in rejected(tmp_path / "out")[0]["detail"]


def test_select_ranks_by_the_gap_and_tells_two_checkpoints_of_one_name_apart(problems, toy, tmp_path):
    measure(problems, tmp_path / "first", **toy, rollouts=4, fixed=True)
    measure(tmp_path / "first", tmp_path / "second", **toy, rollouts=6, fixed=True, temperature=0.5)
    rules = {"where": "rollouts('toy~1') = 4 AND rollouts('toy') = 6", "by": "successes('toy') - successes('toy~1')"}
    select(tmp_path / "second", tmp_path / "out", **rules, top=1)
    gaps = [row["successes"] - row["model_counts"][0]["successes"] for row in kept(tmp_path / "second")]
    (row,) = kept(tmp_path / "out")
    assert row["successes"] - row["model_counts"][0]["successes"] == max(gaps)


@pytest.mark.parametrize(
    ("where", "message"),
    [
        ("pass_rate('weak') = 0", "no model named 'weak'.*org/strong, toy"),
        ("pass_rate(toy) = 0", "single quotes"),
        ("band('toy') = 'hrd'", "is never 'hrd'"),
    ],
)
def test_select_names_a_mistake_about_a_model(where, message, both, tmp_path):
    with pytest.raises(HardsetError, match=message):
        select(both, tmp_path / "out", where=where)


@pytest.mark.parametrize("has_model", [False, True])
def test_a_strong_models_solve_admits_an_unsolved_problem(has_model, both, toy, tmp_path):
    curriculum(both, tmp_path / "out", keep="1", **(toy if has_model else {}))
    assert [row["question"] for row in kept(tmp_path / "out") if row["phase"]] == [question(5)]


def test_a_gold_that_a_strong_model_reaches_is_not_suspect(bare, strong, toy, server, tmp_path):
    measure(bare, tmp_path / "strong", **strong, rollouts=4)
    server.script = lambda request: saying(request, "\\boxed{9}")
    measure(tmp_path / "strong", tmp_path / "out", **toy, rollouts=4)
    assert [row["question"] for row in kept(tmp_path / "out") if row["doubt"]] == [question(10)]


def test_a_strong_models_rollout_guides_a_problem_with_no_solution(both, toy, server, tmp_path):
    plain = prefix(both, tmp_path / "plain", **toy, rollouts=8)
    assert (plain.counts.added, "--oracle org/strong" in " ".join(plain.notes)) == (0, True)
    server.requests.clear()
    prefix(both, tmp_path / "out", **toy, rollouts=8, oracle="strong")
    (guided,) = (row for row in kept(tmp_path / "out") if row["prefix"])
    assert (guided["question"], guided["prefix_oracle"], guided["prefix_origin"]) == (
        question(5),
        "org/strong",
        "search",
    )
    assert guided["prefix"].endswith("Now add a hundred to it.")
    assert {row["solution"] for row in kept(tmp_path / "out") if not row["prefix"]} == {None}
    assert {request["model"] for request in server.requests} == {"toy"}
    assert "from a rollout of org/strong" in report(tmp_path / "out").read_text()


def test_the_oracle_is_the_shortest_right_rollout_and_a_reference_comes_first(toy, tmp_path):
    rows = [sums(5)[-1], sums(10)[-1] | {"solution": None}]
    lines = [
        {"question": row["question"], "response": text.replace("104", row["answer"]).replace("103", row["answer"])}
        for row in rows
        for text, _ in replies(3)
    ]
    problems, dump = write_jsonl(tmp_path / "problems.jsonl", rows), write_jsonl(tmp_path / "dump.jsonl", lines)
    ingest(dump, tmp_path / "ingest", model="r1", problems=problems)
    prefix(tmp_path / "ingest", tmp_path / "out", **toy, rollouts=4, oracle="r1")
    by_reference, by_oracle = (row for row in kept(tmp_path / "out") if row["prefix"])
    assert (by_reference["prefix_oracle"], by_oracle["prefix_oracle"]) == (None, "r1")
    shortest_right_reply, _ = replies(3)[2]
    assert by_oracle["solution"] == shortest_right_reply.replace("103", "110")
    with pytest.raises(HardsetError, match="no other model named 'toy'"):
        prefix(tmp_path / "out", tmp_path / "again", **toy, oracle="toy")


def test_the_report_compares_two_models(both):
    section = report(both).read_text().partition('id="two-models"')[2].partition("<h2")[0]
    assert "<b>toy</b> and <b>org/strong</b> have both measured 10 problems" in section
    assert "Only the first solves 0 of them, and only the second 1." in section
    assert "toy passed 0 of 8" in section


def test_a_corrected_gold_leaves_every_models_old_counts_behind(toy, tmp_path):
    ingest(write_jsonl(tmp_path / "dump.jsonl", verl(range(1, 6))), tmp_path / "ingest", model="theirs")
    measure(tmp_path / "ingest", tmp_path / "measure", **toy, rollouts=4, fixed=True)
    row = kept(tmp_path / "measure")[3]
    lines = [{"hardset_amendments": 1}, {"id": row["id"], "gold": "104", "decision": "gold", "new_gold": "7000"}]
    amend(tmp_path / "measure", tmp_path / "out", amendments=write_jsonl(tmp_path / "amendments.jsonl", lines))
    assert [(each["model"], each["successes"]) for each in kept(tmp_path / "out")[3]["model_counts"]] == [("toy", 0)]
    amended = amend(tmp_path / "ingest", tmp_path / "other", amendments=tmp_path / "amendments.jsonl")
    assert (kept(tmp_path / "other")[3]["model_counts"], "were imported" in amended.notes[0]) == (None, True)


def test_a_name_means_one_measurement_in_every_row(problems, tmp_path):
    def add(name, numbers, after):
        ingest(write_jsonl(tmp_path / f"{name}.jsonl", verl(numbers)), tmp_path / name, model="m", problems=after)
        return tmp_path / name

    def measured_by(model, folder):
        select(folder, tmp_path / "out", where=f"rollouts('{model}') > 0")
        return len(kept(tmp_path / "out"))

    in_two_parts = add("second", range(6, 11), add("first", range(1, 6), problems))
    assert measured_by("m", in_two_parts) == 10
    again = add("third", (5, 6, 7), in_two_parts)
    assert (measured_by("m", again), measured_by("m~1", again)) == (3, 10)


def test_a_row_that_is_brought_back_has_no_other_models_counts_for_its_own(bare, strong, toy, tmp_path):
    measure(bare, tmp_path / "strong", **strong, rollouts=4, max_pass_rate=0.5)
    measure(tmp_path / "strong", tmp_path / "weak", **toy, rollouts=4)
    row = rejected(tmp_path / "strong")[0]
    lines = [
        {"hardset_amendments": 1},
        {"id": row["id"], "gold": row["answer"], "decision": "keep", "about": ["too_easy"]},
    ]
    amend(tmp_path / "weak", tmp_path / "out", amendments=write_jsonl(tmp_path / "amendments.jsonl", lines))
    (back,) = (each for each in kept(tmp_path / "out") if each["id"] == row["id"])
    assert (back["rollouts"], [each["model"] for each in back["model_counts"]]) == (None, ["org/strong"])


def test_rows_that_went_through_a_csv_file_can_be_read_again(both, tmp_path):
    import pyarrow.parquet as pq

    pq.read_table(both / "data").to_pandas().to_csv(tmp_path / "rows.csv", index=False)
    assert curate(tmp_path / "rows.csv", tmp_path / "out").counts.kept == 10
