import datetime
import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hardset import HardsetError
from hardset.curate.read import tables
from hardset.pipeline import curate
from tests.support.files import kept, rejected, sums, write_jsonl


@pytest.fixture
def read(tmp_path):
    def read(rows, **settings):
        path = tmp_path / "in.jsonl"
        if isinstance(rows, bytes):
            path.write_bytes(rows)
        else:
            write_jsonl(path, rows)
        curate(path, tmp_path / "out", **settings)
        return kept(tmp_path / "out")

    return read


@pytest.mark.parametrize(
    ("row", "question", "answer", "solution"),
    [
        ({"question": "Q", "answer": "7"}, "Q", "7", None),
        ({" Question ": "Q\r\nR", "ANSWER": 7}, "Q\nR", "7", None),
        ({"question": "Q", "answer": "2*600=<<2*600=1200>>1,200\n#### 1,200"}, "Q", "1200", "2*600=1,200\n#### 1,200"),
        (
            {"problem": "Q", "solution": "So $\\boxed{\\frac{1}{2}}$."},
            "Q",
            "\\frac{1}{2}",
            "So $\\boxed{\\frac{1}{2}}$.",
        ),
        ({"problem": "Q", "solution": "So $\\boxed 2$."}, "Q", "2", "So $\\boxed 2$."),
        ({"problem": "Q", "answer": "3", "solution": "It is so."}, "Q", "3", "It is so."),
        ({"problem": "Q", "answer": "\\boxed{3}\\sqrt2"}, "Q", "3\\sqrt2", None),
        ({"problem": "Q", "solution": "$7$"}, "Q", "$7$", None),
        ({"problem": "Q", "solution": "\\boxed{7}\n#### Conclusion"}, "Q", "7", "\\boxed{7}\n#### Conclusion"),
        ({"problem": "Q", "solution": "So\n#### 9\nThe answer is: 9"}, "Q", "9", "So\n#### 9\nThe answer is: 9"),
        ({"problem": "Q", "answer": "025"}, "Q", "25", None),
        ({"problem": "Q", "answer": "-43.00"}, "Q", "-43", None),
        ({"problem": "Q", "answer": "0.50"}, "Q", "0.50", None),
        ({"problem": "Q", "answer": 0.1 + 0.2}, "Q", "0.3", None),
        ({"problem": "Q", "final_answer": "['1', '2']"}, "Q", "1, 2", None),
        ({"problem": "Q", "answer": "$\\boxed{3}$"}, "Q", "3", None),
        ({"question": "Q", "final_answer": ["1", "2"], "solution": ["S", "T"]}, "Q", "1, 2", "S"),
        ({"input": "Q", "target": 43.0}, "Q", "43", None),
        ({"input": "Q", "target": 1200.0}, "Q", "1200", None),
        ({"input": "Q", "target": 1e-07}, "Q", "0.0000001", None),
        ({"question": "Q", "answer": 0}, "Q", "0", None),
        ({"question": "Q", "answer": 10**30}, "Q", str(10**30), None),
        ({"Body": "Ann has 2 hats", "Question": "How many?", "Answer": 2.0}, "Ann has 2 hats. How many?", "2", None),
    ],
)
def test_layouts(read, row, question, answer, solution):
    (found,) = read([row])
    assert (found["question"], found["answer"], found["solution"]) == (question, answer, solution)


def test_flags_map_any_other_layout_and_an_unknown_one_lists_its_columns(read):
    rows = [{"task": "Q", "key": "1", "answer": "a model's"}]
    with pytest.raises(HardsetError, match=r"columns are task, key, answer.*--question-column"):
        read(rows)
    with pytest.raises(HardsetError, match="no column 'tsk'"):
        read(rows, question_column="tsk")
    (row,) = read(rows, question_column="task", answer_column="key")
    assert (row["question"], row["answer"], row["source_answer"]) == ("Q", "1", "a model's")


def test_a_file_as_windows_saves_it_reads_like_a_clean_one(read):
    lines = [json.dumps(row | {"note": "é\u2028"}, ensure_ascii=False) for row in sums(3)]
    clean = read("\n".join(lines).encode())
    assert len(clean) == 3
    assert read(("\r\n\r\n".join(lines) + "\r\n \r\n").encode("utf-8-sig")) == clean


def test_bad_rows_are_rejects_with_their_line(read, tmp_path):
    lines = [
        '{"question": "A", "answer": "1"}',
        "",
        '{"question": "B", "answ',
        "[1, 2]",
        '{"question": " ", "answer": "1"}',
        '{"question": ["C"], "answer": "1"}',
        '{"question": "\\ud83d", "answer": "1"}',
        json.dumps({"question": "D" * 100_001, "answer": "1"}),
        '{"question": "E", "answer": NaN}',
        '{"question": "F", "answer": "notfound"}',
        '{"question": "G \\ud83d\\ude00", "answer": "1"}',
    ]
    assert [row["question"] for row in read("\n".join(lines).encode())] == ["A", "G 😀"]
    rows = rejected(tmp_path / "out")
    reasons = ["unreadable", "unreadable", "no_question", "unreadable", "unreadable", "too_long", *["ungradable"] * 2]
    assert [row["reason"] for row in rows] == reasons
    assert all(f"line {number}" in row["detail"] for number, row in enumerate(rows, 3))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "has no rows"),
        (b"question,answer\nQ,1", "no row that can be read: line 1 is not valid JSON"),
        ('{"question": "Q", "answer": "1"}'.encode("utf-16"), "not UTF-8"),
        (b'{"question": "Q"}', "no column of answers"),
        (b'{"question": "Q", "answer": ""}', "kept no rows.*no gold answer"),
        (b'{"Question": "Q", "QUESTION": "R", "answer": "1"}', "has both"),
    ],
)
def test_a_bad_file_is_an_error_that_names_the_cause(read, content, message):
    with pytest.raises(HardsetError, match=message):
        read(content)


def test_an_endless_line_is_refused(read, monkeypatch):
    monkeypatch.setattr(tables, "MAX_LINE_CHARACTERS", 100)
    with pytest.raises(HardsetError, match=r"line 1 .* over the limit"):
        read(b"x" * 1000)


def test_other_columns_pass_through_whatever_later_rows_hold(read, tmp_path):
    rows = [row | {"id": 7, "late": None, "level": 1, "mixed": 1, "reason": "mine"} for row in sums(3000)]
    rows[-1] |= {"late": [{"a": 1}], "level": 0.5, "mixed": {"b": "é"}, "new": True}
    found = read([*rows, rows[0]])
    expected = {"source_id": 7, "late": [{"a": 1}], "level": 0.5, "mixed": '{"b": "é"}', "new": True, "reason": "mine"}
    assert {name: found[-1][name] for name in expected} == expected
    (duplicate,) = rejected(tmp_path / "out")
    assert (duplicate["reason"], duplicate["source_reason"]) == ("duplicate", "mine")
    curate(tmp_path / "out", tmp_path / "again")
    assert kept(tmp_path / "again") == found


JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text(max_size=3),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from("abc"), inner, max_size=2),
    max_leaves=6,
)


def without_nulls(value):
    if isinstance(value, dict):
        return {key: without_nulls(item) for key, item in value.items() if item is not None}
    return [without_nulls(item) for item in value] if isinstance(value, list) else value


@given(values=st.lists(JSON, min_size=1, max_size=4))
def test_any_json_passes_through(tmp_path_factory, values):
    folder = tmp_path_factory.mktemp("any")
    rows = [row | {"x": value} for row, value in zip(sums(4), values, strict=False)]
    curate(write_jsonl(folder / "in.jsonl", rows), folder / "out")
    for row, value in zip(kept(folder / "out"), values, strict=True):
        found = json.loads(row["x"]) if isinstance(row["x"], str) and not isinstance(value, str) else row["x"]
        assert without_nulls(found) == without_nulls(value)


def test_parquet_keeps_its_types_and_mixes_with_jsonl_in_a_folder_or_a_glob(tmp_path):
    write_jsonl(tmp_path / "in" / "a.jsonl", [{"input": "Q", "target": 1.0, "n": 5}])
    columns = {"problem": ["R"], "answer": [2], "day": [datetime.date(2024, 1, 2)], "n": pa.array([3], pa.int32())}
    pq.write_table(pa.table(columns), tmp_path / "in" / "b.parquet")
    for input in (tmp_path / "in", tmp_path / "in" / "*"):
        curate(input, tmp_path / "out")
        rows = [(row["source"], row["answer"], row["day"], row["n"]) for row in kept(tmp_path / "out")]
        assert rows == [("a.jsonl", "1", None, 5), ("b.parquet", "2", datetime.date(2024, 1, 2), 3)]
    curate(tmp_path / "in" / "b.parquet", tmp_path / "out")
    assert pq.read_schema(tmp_path / "out" / "data" / "train-00000.parquet").field("n").type == pa.int32()
    (tmp_path / "in" / "b.parquet").write_bytes(b"PAR1 cut short")
    with pytest.raises(HardsetError, match=r"b\.parquet cannot be read as Parquet"):
        curate(tmp_path / "in", tmp_path / "out")


def test_a_folders_test_split_is_not_mixed_in(tmp_path):
    write_jsonl(tmp_path / "in" / "train-0.jsonl", sums(3))
    write_jsonl(tmp_path / "in" / "test-0.jsonl", sums(2, start=10))
    assert curate(tmp_path / "in", tmp_path / "out").counts.kept == 3
    assert curate(tmp_path / "in", tmp_path / "out", split="test").counts.kept == 2


def test_rows_that_went_through_another_tool_are_still_hardsets(problems, toy, tmp_path):
    from hardset.pipeline import curriculum, measure

    measure(problems, tmp_path / "measure", **toy)
    rows = [row | {"rollouts": float(row["rollouts"]), "phase": float("nan")} for row in kept(tmp_path / "measure")]
    rows[0]["successes"] = "many"
    manifest = curriculum(write_jsonl(tmp_path / "edited.jsonl", rows), tmp_path / "out")
    assert (manifest.counts.kept, manifest.counts.reasons) == (9, {"unreadable": 1})


@pytest.mark.parametrize("name", ["missing.jsonl", "data/missing.jsonl", "missing", "*.parquet"])
def test_a_mistyped_path_is_not_looked_for_on_the_hub(tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(HardsetError, match="is no file, folder or glob here"):
        curate(name, "out")
    assert not (tmp_path / "out").exists()
