"""Quotas, the top, families, held-out rows, guided copies and phases."""

import random
from collections import Counter
from dataclasses import replace
from datetime import timedelta
from pathlib import Path
from tempfile import TemporaryDirectory

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hardset import HardsetError, pipeline
from hardset.curate.selecting.quotas import limits, read_quota, written_quota
from hardset.curate.source import Source
from hardset.data.problem import Problem
from tests.support.files import kept, rejected, sums, write_jsonl


def problem(n, **columns):
    return Problem.new(f"What is {n} + 100?", str(n + 100), extra={"n": n} | columns.pop("extra", {}), **columns)


def written(path, problems):
    return write_jsonl(path, [each.row() for each in problems])


def numbers(folder):
    return [row["n"] for row in kept(folder)]


@pytest.fixture
def banded(tmp_path):
    """Rows 0 to 19 are easy, 20 to 29 medium, 30 to 32 hard, and 33 and 34 have no band."""
    bands = ["easy"] * 20 + ["medium"] * 10 + ["hard"] * 3 + [None] * 2
    rows = [problem(n, band=band, source="a.jsonl" if n % 2 else "b, c") for n, band in enumerate(bands)]
    return written(tmp_path / "banded.jsonl", rows)


@pytest.mark.parametrize(
    ("rule", "bands"),
    [
        ({"quota": 5}, {"easy": 5, "medium": 5, "hard": 3}),
        ({"quota": "medium=4,hard=2"}, {"medium": 4, "hard": 2}),
        ({"quota": {"easy": 1, "*": "all"}}, {"easy": 1, "medium": 10, "hard": 3}),
        ({"quota": "null=1,hard=all"}, {None: 1, "hard": 3}),
        ({"quota": "easy=0.7,medium=0.3", "total": 10}, {"easy": 7, "medium": 3}),
        ({"quota": "easy=25%,hard=75%", "total": 20}, {"easy": 5, "hard": 3}),
        ({"total": 7}, {"easy": 3, "medium": 2, "hard": 2}),
        ({"total": 8, "where": "band != 'hard'"}, {"easy": 4, "medium": 4}),
    ],
)
def test_each_value_gets_its_quota_and_no_more(banded, tmp_path, rule, bands):
    pipeline.select(banded, tmp_path / "out", per="band", **rule)
    assert Counter(row["band"] for row in kept(tmp_path / "out")) == bands


def test_a_value_that_is_too_small_or_mistyped_is_named(banded, tmp_path):
    manifest = pipeline.select(banded, tmp_path / "out", per="band", quota="hard=8,medum=2,easy=1")
    notes = " ".join(manifest.notes)
    assert "hard has 3 of 8" in notes
    assert "no row has band = 'medum', which quota names. The nearest is 'medium'" in notes
    assert "band is null for 2 dropped rows" in notes
    assert manifest.counts.reasons == {"over_quota": 19, "no_quota": 12}
    assert manifest.stats["quotas"]["hard"] == {"quota": 8, "available": 3, "rows": 3}


def test_values_may_hold_dots_and_commas_or_be_numbers(banded, tmp_path):
    pipeline.select(banded, tmp_path / "out", per="source", quota={"a": {"jsonl": 1}, "b, c": 2})
    assert Counter(row["source"] for row in kept(tmp_path / "out")) == {"a.jsonl": 1, "b, c": 2}
    pipeline.select(banded, tmp_path / "out", per="floor(n / 10.0)", quota={0: 1, 3: 2}, by="n")
    assert numbers(tmp_path / "out") == [9, 33, 34]


def test_the_rules_apply_in_turn_and_each_has_its_reason(banded, tmp_path):
    rules = {"where": "n > 0", "per": "band", "quota": "easy=2,medium=2", "top": 3, "by": "n", "ascending": True}
    pipeline.select(banded, tmp_path / "out", **rules)
    assert numbers(tmp_path / "out") == [1, 2, 20]
    fates = {row["n"]: (row["reason"], row["detail"]) for row in rejected(tmp_path / "out")}
    assert fates[0] == ("where_false", "n > 0 is false; n is 0")
    assert fates[3] == ("over_quota", "band is easy, with a quota of 2, and it is number 3 by n (3)")
    assert fates[21] == ("not_in_top", "the top is 3, and it is number 4 by n (21)")
    assert fates[30] == ("no_quota", "band is hard, which has no quota")


@pytest.mark.parametrize(("ascending", "first"), [(False, 2), (True, 1)])
def test_nulls_are_last_in_either_direction(tmp_path, ascending, first):
    raw = written(tmp_path / "in.jsonl", [problem(n, extra={"x": x}) for n, x in enumerate([None, 1, 2])])
    pipeline.select(raw, tmp_path / "out", top=1, by="x", ascending=ascending)
    assert numbers(tmp_path / "out") == [first]
    notes = " ".join(pipeline.select(raw, tmp_path / "out", top=5, by="x", ascending=ascending).notes)
    assert "only 3 rows to choose from" in notes
    assert "x is null for 1 kept row" in notes


@pytest.mark.parametrize("rule", [{"top": 20}, {"top": 20, "by": "n % 2"}, {"per": "n % 2", "quota": 10}])
def test_a_sample_depends_on_the_seed_and_not_on_the_order_and_added_rows_change_little(tmp_path, rule):
    def chosen(count, order, seed=0):
        rows = [problem(n) for n in random.Random(order).sample(range(count), count)]
        pipeline.select(written(tmp_path / "in.jsonl", rows), tmp_path / "out", seed=seed, **rule)
        return set(numbers(tmp_path / "out"))

    first = chosen(100, order=0)
    assert len(first) == 20
    assert chosen(100, order=1) == first != chosen(100, order=0, seed=1)
    assert {n for n in chosen(110, order=2) if n < 100} <= first


def test_a_sample_is_the_same_in_every_release(banded, tmp_path):
    pipeline.select(banded, tmp_path / "out", top=4)
    assert numbers(tmp_path / "out") == [1, 12, 30, 34]


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        ({}, "needs a rule"),
        ({"quota": 3}, "need per"),
        ({"per": "band"}, "per needs quota or total"),
        ({"by": "n"}, "by only ranks"),
        ({"top": 1, "ascending": True}, "ascending needs by"),
        ({"per": "band", "quota": "hard=0.5,easy=0.5"}, "no total"),
        ({"per": "band", "quota": "hard=0.5,easy=0.3", "total": 9}, "add up to 0.8"),
        ({"per": "band", "quota": "hard=all", "total": 9}, "no share"),
        ({"per": "band", "quota": "hard=-1"}, "should have a count"),
        ({"per": "band", "quota": "hard=1,easy"}, "gives 'easy' no number"),
        ({"per": "band", "quota": "hard=1,hard=2"}, "twice"),
        ({"per": "bnad", "quota": 1}, "per: there is no column bnad; the nearest (is|are) band"),
        ({"by": "images", "top": 1}, "by: should be one number or word"),
    ],
)
def test_a_rule_that_is_not_whole_is_refused(banded, tmp_path, rule, message):
    with pytest.raises(HardsetError, match=message):
        pipeline.select(banded, tmp_path / "out", **rule)


@given(st.dictionaries(st.text('ab ,=.{"', max_size=4), st.integers(1, 99), min_size=1), st.integers(1, 999))
def test_shares_add_up_to_the_total_and_a_quota_is_read_as_it_was_written(quota, total):
    assert read_quota(written_quota(quota)) == quota
    shares = limits(quota, total, [])
    assert sum(shares.values()) == total
    assert all(abs(shares[value] - total * weight / sum(quota.values())) < 1 for value, weight in quota.items())


@pytest.fixture
def families(tmp_path):
    """Write problems 0 to 3, each with a rewrite numbered n + 10 and a guided copy numbered n + 20. 3 is held out."""
    rows = []
    for n, band in enumerate(["unsolved", "unsolved", "easy", "easy"]):
        parent = problem(n, band=band, split="validation" if n == 3 else "train", phase=int(n == 0))
        rewrite_band, rewrite_phase = ("hard", 2) if n == 2 else ("medium", 0)
        rewrite = parent.child("term", f"Say {n} + 100.", band=rewrite_band, phase=rewrite_phase)
        guided = parent.child("prefix", parent.question, prefix="Start.", band="hard", phase=parent.phase)
        rows += [parent, replace(rewrite, extra={"n": n + 10}), replace(guided, extra={"n": n + 20})]
    return written(tmp_path / "families.jsonl", rows)


HELD_OUT = [3, 13, 23]


@pytest.mark.parametrize(
    ("rule", "expected"),
    [
        ({"where": "band = 'unsolved'"}, [0, 20, 1, 21, *HELD_OUT]),
        ({"where": "band = 'hard'"}, [12, *HELD_OUT]),
        ({"where": "band = 'hard'", "guided": "select"}, [20, 21, 12, 22, *HELD_OUT]),
        ({"where": "band = 'unsolved'", "held_out": "select"}, [0, 20, 1, 21]),
        ({"where": "prefix IS NULL AND n < 12"}, [0, 10, 1, 11, 2, *HELD_OUT]),
        ({"where": "split = 'validation'"}, HELD_OUT),
        ({"where": "n = max(n)"}, [12, *HELD_OUT]),
        ({"top": 1, "by": "n", "ascending": True}, [0, 20, *HELD_OUT]),
        ({"where": "band = 'hard'", "whole_families": True}, [2, 12, 22, *HELD_OUT]),
        ({"top": 2, "by": "n", "whole_families": True}, [1, 11, 21, 2, 12, 22, *HELD_OUT]),
        ({"per": "band", "quota": "medium=1", "by": "n", "whole_families": True}, [1, 11, 21, *HELD_OUT]),
    ],
)
def test_families_held_out_rows_and_guided_copies(families, tmp_path, rule, expected):
    pipeline.select(families, tmp_path / "out", **rule)
    assert numbers(tmp_path / "out") == expected


def test_what_happened_to_held_out_and_guided_rows_is_said(families, tmp_path):
    manifest = pipeline.select(families, tmp_path / "out", where="band = 'unsolved'")
    assert manifest.counts.reasons == {"where_false": 4, "parent_dropped": 1}
    assert manifest.rows_by_split() == {"train": 4, "validation": 3}
    assert "3 validation rows alone" in manifest.notes[0]
    assert "2 kept and 1 dropped" in manifest.notes[1]
    manifest = pipeline.select(families, tmp_path / "out", where="aspect = 'prefix'")
    assert any("The parent of 3 kept guided rows is not kept" in note for note in manifest.notes)


def test_held_out_rows_alone_are_no_result(families, tmp_path):
    with pytest.raises(HardsetError, match="none of the 6 rows is selected"):
        pipeline.select(families, tmp_path / "out", where="n = 3")


def test_an_export_has_the_phases_that_are_left(families, tmp_path):
    pipeline.export(families, tmp_path / "export")
    assert (tmp_path / "export" / "phase-2").exists()
    manifest = pipeline.select(families, tmp_path / "out", where="band != 'hard'")
    assert manifest.stats["phases"] == {"before": [6, 2, 1], "after": [5, 1]}
    assert "no problem is left in phase 2" in manifest.notes[-1]
    pipeline.export(tmp_path / "out", tmp_path / "export")
    assert [row["n"] for row in kept(tmp_path / "export", "phase-1")] == [0, 20]
    assert not (tmp_path / "export" / "phase-2").exists()
    assert "phase 1 has 1 of 2, phase 2 has 0 of 1" in (tmp_path / "export" / "README.md").read_text()


def test_a_row_that_cannot_be_read_is_rejected_as_that(tmp_path):
    raw = write_jsonl(tmp_path / "in.jsonl", sums(3))
    raw.write_text(raw.read_text() + "{broken\n")
    assert pipeline.select(raw, tmp_path / "out", top=2).counts.reasons == {"unreadable": 1, "not_in_top": 1}


def test_a_rule_may_name_the_columns_that_grade_adds(problems, tmp_path):
    pipeline.grade(problems, tmp_path / "grade", response_column="solution")
    assert pipeline.select(tmp_path / "grade", tmp_path / "out", where="reward = 1 AND passed").counts.kept == 10


def test_supervised_rows_keep_their_completions(problems, tmp_path):
    pipeline.sft(problems, tmp_path / "sft")
    pipeline.select(tmp_path / "sft", tmp_path / "out", where="completion_origin = 'solution'")
    assert kept(tmp_path / "out") == kept(tmp_path / "sft")


def test_rows_are_ranked_by_a_duration(tmp_path):
    rows = [row | {"n": n, "took": timedelta(seconds=n / 2)} for n, row in enumerate(sums(3))]
    pq.write_table(pa.Table.from_pylist(rows), tmp_path / "in.parquet")
    pipeline.select(tmp_path / "in.parquet", tmp_path / "out", top=1, by="took")
    assert numbers(tmp_path / "out") == [2]


def test_an_edited_shard_is_checked_row_by_row(problems, tmp_path):
    pipeline.select(problems, tmp_path / "first", where="true")
    (path,) = (tmp_path / "first" / "data").iterdir()
    table = pq.read_table(path)
    pq.write_table(table.set_column(table.schema.get_field_index("band"), "band", [["odd"] + [None] * 9]), path)
    assert pipeline.select(tmp_path / "first", tmp_path / "out", where="true").counts.reasons == {"unreadable": 1}


def test_an_export_gives_its_rows_back(problems, tmp_path):
    pipeline.select(problems, tmp_path / "plain", top=3)
    pipeline.export(problems, tmp_path / "export", format="verl")
    pipeline.select(tmp_path / "export", tmp_path / "out", top=3, where="solution LIKE 'Start%'")
    assert kept(tmp_path / "out") == kept(tmp_path / "plain")


ROWS = st.lists(
    st.fixed_dictionaries(
        {
            "level": st.none() | st.integers(0, 4),
            "band": st.sampled_from([None, "hard", "easy"]),
            "split": st.sampled_from(["train", "train", "validation"]),
            "length": st.sampled_from([0, 3, 9000]),
        }
    ),
    max_size=25,
)


@settings(max_examples=15)
@given(ROWS, st.integers(1, 8), st.integers(1, 4))
def test_the_arrow_path_agrees_with_plain_python_and_writes_what_any_stage_would(drawn, top, quota):
    drawn = [{"level": 4, "band": "hard", "split": "train", "length": 1}, *drawn]
    problems = [
        problem(
            n,
            band=each["band"],
            split=each["split"],
            solution=random.Random(n).randbytes(each["length"]).hex() or None,
            extra={"meta": {"level": each["level"], "tags": ["x"] * (n % 3 + 1)}, "reason": "its own"},
        )
        for n, each in enumerate(drawn)
    ]
    passing = [n for n, each in enumerate(drawn) if each["split"] == "train" and (each["level"] or 0) > 1]
    by_band = [[n for n in passing if drawn[n]["band"] == band][-quota:] for band in ("hard", "easy")]
    held_out = [n for n, each in enumerate(drawn) if each["split"] == "validation"]
    expected = sorted(n for some in by_band for n in some)[-top:] + held_out
    rule = {"where": "meta.level > 1", "per": "band", "quota": quota, "top": top, "by": "n", "shard_mb": 0.08}
    with TemporaryDirectory() as name, pytest.MonkeyPatch.context() as patch:
        folder = Path(name)
        plain = pipeline.curate(written(folder / "in.jsonl", problems), folder / "in", allow="solution_disagrees")
        assert plain.counts.kept == len(problems)
        patch.setattr(Source, "__iter__", lambda self: pytest.fail("a Problem was built for each row"))
        manifest = pipeline.select(folder / "in", folder / "out", **rule)
        rows = {row["n"]: row for row in kept(folder / "in")}
        assert kept(folder / "out") == [rows[n] for n in expected]
        dropped = rejected(folder / "out")
        assert [row["n"] for row in dropped] == sorted(set(rows) - set(expected))
        assert all(row["source_reason"] == "its own" and row["detail"] for row in dropped)
        assert manifest.counts.reasons == Counter(row["reason"] for row in dropped)
        bands = Counter(rows[n]["band"] for n in expected if rows[n]["band"])
        assert +Counter(manifest.stats["bands"]) == bands
        for shard in manifest.shards:
            path, part = folder / "out" / shard.path, shard.path.partition("/")[0]
            theirs = next((folder / "in" / part).iterdir())
            assert pq.read_schema(path).equals(pq.read_schema(theirs), check_metadata=True)
            assert pq.read_metadata(path).num_rows == shard.rows
            assert path.stat().st_size <= 80_000
