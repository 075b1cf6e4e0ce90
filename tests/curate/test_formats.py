"""The same rows in every kind of file, and as people save them."""

import csv
import gzip
import io
import json

import datasets
import pyarrow as pa
import pyarrow.feather
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hardset import HardsetError
from hardset.curate.read import json_files
from hardset.curate.settings import Reading
from hardset.curate.source import Source

ROWS = [
    {"question": 'Zoë said "add 1, 2; then 3".\nWhat is the sum?', "answer": "6", "tag": "007"},
    {"question": "Halve 1.", "answer": "1/2", "tag": None},
]
COLUMNS = {name: [row[name] for row in ROWS] for name in ROWS[0]}
LINES = "".join(json.dumps(row) + "\n" for row in ROWS)


def table(rows=ROWS, header=None, **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows([header or list(rows[0]), *(row.values() for row in rows)])
    return text.getvalue()


def binary(write):
    sink = io.BytesIO()
    write(pa.table(COLUMNS), sink)
    return sink.getvalue()


def stream(rows, sink):
    with pa.ipc.new_stream(sink, rows.schema) as writer:
        writer.write_table(rows)


FILES = {
    "lines.jsonl": LINES,
    "lines.json": LINES,
    "joined.jsonl": LINES.replace("\n", "\n\ufeff", 1),
    "array.json": json.dumps(ROWS),
    "array.jsonl": json.dumps(ROWS, indent=2),
    "row a line.json": "[\n" + ",\n".join(map(json.dumps, ROWS)) + "\n]",
    "wrapped.json": json.dumps({"version": 1, "data": ROWS}, indent=1),
    "columns.json": json.dumps(COLUMNS),
    "pandas.json": json.dumps({name: dict(enumerate(values)) for name, values in COLUMNS.items()}),
    "by id.json": json.dumps({f"p{n}": row for n, row in enumerate(ROWS)}),
    "plain.csv": table(),
    "tabs.tsv": table(delimiter="\t"),
    "tabs.CSV": table(delimiter="\t"),
    "excel.csv": "\ufeffsep=;\r\n" + table(delimiter=";") + ";;\r\n\r\n",
    "titled.csv": 'Question bank, autumn,,\n"Answer key: 2 rows",,\n\n' + table(header=["QUESTION ", " Answer", "tag"]),
    "margin.csv": table([{"": None} | row | {" ": None} for row in ROWS]),
    "joined.csv": table(ROWS[:1]) + "\ufeff" + table(ROWS[1:]),
    "rows.parquet": binary(pq.write_table),
    "file.arrow": binary(pyarrow.feather.write_feather),
    "stream.arrow": binary(stream),
}


@pytest.fixture
def read(tmp_path):
    def read(name, content, **settings):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return list(Source(str(tmp_path / name), Reading(**settings)))

    return read


@pytest.mark.parametrize("packed", [False, True])
@pytest.mark.parametrize("name", FILES)
def test_every_form_gives_the_same_problems(read, name, packed):
    content = FILES[name] if isinstance(FILES[name], bytes) else FILES[name].encode()
    rows = read(f"{name}.gz", gzip.compress(content)) if packed else read(name, content)
    assert [{"question": p.question, "answer": p.answer, "tag": p.extra["tag"]} for p, _ in rows] == ROWS


def test_a_folder_that_datasets_saved(tmp_path):
    splits = {"train": datasets.Dataset.from_list(ROWS), "test": datasets.Dataset.from_list(ROWS[:1])}
    datasets.DatasetDict(splits).save_to_disk(tmp_path / "saved")
    assert [Source(str(tmp_path / "saved"), Reading(split=split)).count for split in splits] == [2, 1]


def test_a_folder_with_a_file_for_each_problem(tmp_path):
    for number, row in enumerate(ROWS):
        (tmp_path / f"{number}.json").write_text(json.dumps(row, indent=4))
    assert [problem.answer for problem in Source(str(tmp_path), Reading()).problems()] == ["6", "1/2"]


def test_a_bad_csv_row_costs_only_itself(read):
    rows = read("a.csv", 'question,answer\n"Two\nlines",1\n"Open quote,2\nPlain,3\nOne, two,4\n"Quoted",5\nShort')
    assert [(p.question, p.answer) for p, fault in rows if not fault] == [
        ("Two\nlines", "1"),
        ("Plain", "3"),
        ("Quoted", "5"),
        ("Short", ""),
    ]
    first, second = (fault.detail for _, fault in rows if fault)
    assert first.startswith("a.csv line 4 has a quote")
    assert second.startswith("a.csv line 6 has 3 cells")


def test_odd_values_in_typed_files(read):
    questions = pa.array([b"A", b"\xff", b"C"]).view(pa.string())
    sink = io.BytesIO()
    pq.write_table(pa.table({"question": questions, "answer": pa.array([0.1] * 3, pa.float32())}), sink)
    assert [fault.detail[:15] if fault else p.answer for p, fault in read("a.parquet", sink.getvalue())] == [
        "0.1",
        "a.parquet row 2",
        "0.1",
    ]


def test_latex_with_single_backslashes_in_json_is_not_taken_as_it_comes_out(read):
    ((_, fault),) = read("a.jsonl", '{"question": "Halve 4.", "answer": "\\frac{4}{2}"}')
    assert "write each backslash twice" in fault.detail


def test_a_tsv_file_need_not_quote(read):
    ((problem, _),) = read("a.tsv", 'question\tanswer\n"Nine" has how many letters?\t4\n')
    assert problem.question == '"Nine" has how many letters?'


def test_a_comma_among_semicolons_is_not_guessed(read):
    text = "question;answer\nA;3,5\nB;1.200\nC;0.125"
    assert [bool(fault and "--decimal-mark" in fault.detail) for _, fault in read("a.csv", text)] == [True, True, False]
    assert [p.answer for p, _ in read("a.csv", text, decimal_mark=",")] == ["3.5", "1200", "0.125"]
    assert [p.answer for p, _ in read("a.csv", text, decimal_mark=".")] == ["3,5", "1.200", "0.125"]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "Title\ntask;result\nQ;1", "its columns are task, result. Name one with --question-column"),
        ("a.csv", "question,answer,answer\nQ,1,2", "two columns named 'answer'"),
        ("a.csv", "question,answer\n", "has no rows"),
        ("a.csv", "question,answer\nZoë,1".encode("cp1252"), "not UTF-8"),
        ("a.json", '[\n{"question": "Q",}\n]', "not valid JSON.*line 2"),
        ("a.json", json.dumps({"train": ROWS, "test": ROWS}), r"several lists of rows \(train, test\)"),
        ("a.jsonl.gz", gzip.compress(LINES.encode())[:-9], "not a whole gzip file"),
        ("a.arrow", b"something else", "cannot be read as Arrow"),
        ("a.xlsx", b"PK", "not named as a Parquet, JSONL"),
    ],
)
def test_a_file_that_cannot_be_read_names_the_cause(read, name, content, message):
    with pytest.raises(HardsetError, match=message):
        read(name, content)


def test_a_huge_document_is_refused(read, monkeypatch):
    monkeypatch.setattr(json_files, "MAX_DOCUMENT_CHARACTERS", 50)
    with pytest.raises(HardsetError, match=r"over the limit.*JSONL"):
        read("a.json", json.dumps(ROWS))


@given(
    texts=st.lists(st.text('ab ,;"\t\n|é', min_size=1).map(lambda text: f"Q{text}?"), min_size=1, max_size=4),
    delimiter=st.sampled_from(",;\t|"),
)
def test_any_text_survives_a_csv_file(tmp_path_factory, texts, delimiter):
    path = tmp_path_factory.mktemp("csv") / "a.csv"
    path.write_bytes(table([{"question": text, "answer": 1} for text in texts], delimiter=delimiter).encode())
    assert [problem.question for problem, _ in Source(str(path), Reading())] == texts
