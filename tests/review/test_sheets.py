"""What a sheet lists, and that it comes back from a spreadsheet as it was meant."""

import csv
import datetime
import io
import random
import re
import shutil
import subprocess

import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hardset import HardsetError
from hardset.pipeline import amend, augment, curate, export, measure, review
from hardset.review.sheet.cells import MOST_CHARACTERS, fitted, guarded, shows, unguarded
from hardset.review.sheet.typed import typed_gold
from tests.curate.test_doubtful import EXAM, ITEM, REWORDED
from tests.support.files import hardset, kept, sums, write_jsonl
from tests.support.server import prompt_of, saying
from tests.support.sheets import WRONG, decisions_in, fill, lines_of, save, with_a_wrong_gold

AWKWARD = ["1/2", "1e5", "-3", "=x", "3:4", "50%", "0.5", "12345e678", "+1", "2, 3", "123456789012345678901"]


@pytest.fixture(scope="module")
def awkward(tmp_path_factory):
    """Return a folder that holds a curated set with a row for each awkward gold, and its sheet as CSV and as xlsx."""
    folder = tmp_path_factory.mktemp("awkward")
    rows = [{"question": f"=1+{n};=2+2\n@SUM({n}) Find the é value.", "answer": gold} for n, gold in enumerate(AWKWARD)]
    assert curate(write_jsonl(folder / "in.jsonl", rows), folder / "curate").counts.kept == len(AWKWARD)
    for name in ("sheet.csv", "sheet.xlsx"):
        review(folder / "curate", folder / name, reasons="kept")
    return folder


@pytest.fixture
def sheet(awkward, tmp_path):
    return shutil.copyfile(awkward / "sheet.csv", tmp_path / "sheet.csv")


@pytest.fixture
def take(awkward, tmp_path):
    def take(sheet):
        amend(awkward / "curate", sheet=sheet, amendments=tmp_path / "fixes.jsonl")
        return {each["gold"]: each.get("new_gold", each["decision"]) for each in decisions_in(tmp_path / "fixes.jsonl")}

    return take


def has_gold(gold):
    return lambda line: unguarded(line["gold"]) == gold


def test_each_kind_is_listed_with_what_it_takes_to_decide(toy, server, tmp_path):
    conflict = [{"question": "What is 6 times 7?", "answer": gold} for gold in ("42", "41", "42")]
    easy = sums(15, start=8)[::5]
    rows = write_jsonl(tmp_path / "in.jsonl", [*with_a_wrong_gold(4)[2:], *easy, *conflict, REWORDED])
    curate(rows, tmp_path / "curate", against=write_jsonl(tmp_path / "exam.jsonl", EXAM))
    server.script = lambda request: (
        saying(request, "Hm", "length") if prompt_of(request).startswith(("Here is", "People")) else None
    )
    augment(tmp_path / "curate", tmp_path / "augment", **toy, aspects="background")
    measure(tmp_path / "augment", tmp_path / "measure", **toy)
    export(tmp_path / "measure", tmp_path / "export")
    counts = review(tmp_path / "export", tmp_path / "sheet.csv")
    assert counts == {"suspect_gold": 1, "conflicting_answers": 2, "doubtful": 1, "undetermined": 5}
    suspect, one, other, doubtful, rewrite, *_ = lines = lines_of(tmp_path / "sheet.csv")
    assert (suspect["question"], suspect["gold"], suspect["rival_answer"]) == (f"'{WRONG}", "'140", "'104")
    assert "\\boxed{104}" in suspect["rollout"]
    assert "\\boxed{140}" in suspect["solution"]
    assert [(each["gold"], each["other_gold"]) for each in (one, other)] == [("'42", "'41"), ("'41", "'42")]
    assert (doubtful["other_question"], doubtful["other_gold"]) == (ITEM, "'1214")
    assert rewrite["question"].endswith(unguarded(rewrite["other_question"]))
    assert not any(line[name] for line in lines for name in ("decision", "new_gold", "note"))
    assert review(tmp_path, tmp_path / "all.csv") == counts
    assert review(tmp_path, tmp_path / "some.csv", only="undetermined", limit=1) == {"undetermined": 1}

    fill(tmp_path / "sheet.csv", lambda line: line["gold"] != "'41", decision="keep")
    amend(tmp_path, sheet=tmp_path / "sheet.csv", amendments=tmp_path / "fixes.jsonl")
    assert review(tmp_path, tmp_path / "all.csv", amendments=tmp_path / "fixes.jsonl") == {}


def test_the_sample_is_seeded_and_of_any_reason(tmp_path):
    proofs = [{"question": f"Prove that {n} is a number.", "answer": str(n)} for n in range(30)]
    curate(write_jsonl(tmp_path / "in.jsonl", [*proofs, *sums(5), *sums(2)]), tmp_path / "curate")

    def drawn(**settings):
        review(tmp_path / "curate", tmp_path / "sheet.csv", **settings)
        return [(line["why"], line["id"]) for line in lines_of(tmp_path / "sheet.csv")]

    assert [why for why, _ in drawn(sample=3)] == ["proof"] * 3 + ["duplicate"] * 2
    assert all(line["other_question"] == line["question"] for line in lines_of(tmp_path / "sheet.csv")[3:])
    assert drawn(sample=3) == drawn(sample=3) != drawn(sample=3, seed=1)
    assert [why for why, _ in drawn(reasons="kept,proof")] == ["kept"] * 5 + ["proof"] * 20
    with pytest.raises(HardsetError, match="the nearest is 'proof'"):
        drawn(reasons="proofs")


@pytest.mark.parametrize("column", ["decision", "new_gold", "note", "my column"])
def test_a_sheet_that_was_worked_on_is_never_written_over(awkward, sheet, column):
    review(awkward / "curate", sheet, reasons="kept")
    before = fill(sheet, **{column: "x"}).read_bytes()
    with pytest.raises(HardsetError, match="holds decisions or notes"):
        review(awkward / "curate", sheet)
    assert sheet.read_bytes() == before


def test_no_other_file_is_written_over(awkward, tmp_path):
    for name, text in (("mine.csv", "question,answer\na,b\n"), ("head.csv", "a,b\n"), ("mine.xlsx", "no workbook")):
        (tmp_path / name).write_text(text)
        with pytest.raises(HardsetError, match="cannot be read as a review sheet"):
            review(awkward / "curate", tmp_path / name)


@given(st.text() | st.from_regex(r"[-=+@' \t\n;\"0-9ex/:]{1,12}", fullmatch=True))
def test_no_text_can_begin_a_formula_however_the_file_is_split(text):
    cell, file = guarded(fitted(text)), io.StringIO()
    csv.writer(file).writerow(["why", cell])
    for delimiter in ",;\t":
        cells = [each for row in csv.reader(io.StringIO(file.getvalue()), delimiter=delimiter) for each in row]
        assert not any(each.startswith(("=", "+", "-", "@")) for each in cells)
    assert not cell[:1].isdigit()
    assert shows(cell, text)


def test_a_long_text_keeps_its_start_and_its_end():
    text = fitted("start " + "\U0001d465" * 50_000 + " end")
    assert len(text) <= MOST_CHARACTERS
    assert re.fullmatch(r"start .*characters left out.* end", text, re.DOTALL)


def test_a_workbook_has_only_text_in_cells_formatted_as_text(awkward):
    rows = list(openpyxl.load_workbook(awkward / "sheet.xlsx").active.iter_rows(min_row=2))
    assert {cell.number_format for row in rows for cell in row} == {"@"}
    assert {cell.data_type for row in rows for cell in row if cell.value} == {"s"}
    assert sorted(row[2].value for row in rows) == sorted(AWKWARD)


@pytest.mark.parametrize("seed", range(6))
def test_a_sheet_may_come_back_sorted_filtered_and_with_other_columns(sheet, take, seed):
    rng, expected, lines = random.Random(seed), {}, []
    for line in rng.sample(lines_of(sheet), 8):
        word = rng.choice(["keep", "drop", "gold", ""])
        if word:
            expected[unguarded(line["gold"])] = "\\frac{1}{7}" if word == "gold" else word
        line |= {"decision": rng.choice([str.upper, str.title, " {} ".format])(word), "Checked by": "Ann; Bo"}
        line["new_gold"] = "\\frac{1}{7}" if word == "gold" else ""
        lines.append(
            {name.replace("_", " ").title(): unguarded(cell) if seed % 2 else cell for name, cell in line.items()}
        )
    order = rng.sample(list(lines[0]), len(lines[0]))
    save(sheet, [{name: line[name] for name in order} for line in lines], ",;\t"[seed % 3])
    sheet.write_text("\ufeffReview of March\n\n" + sheet.read_text())
    assert take(sheet) == expected


@pytest.mark.parametrize(
    ("saved", "what"),
    [
        *((text, "a date") for text in ("2-Jan", "01/02/26", "1/2/2026", "2026-01-02", "01. Feb", "01.02.26")),
        *((text, "a date") for text in ("Mar-04", "02-janv", "1月2日", "01/02", "2026-01-02 00:00:00")),
        *((text, "a time") for text in ("3:04", "03:04:00 AM", "25:16:00")),
        *((text, "a comma") for text in ("0,5", "1,000", "1.234,5")),
        *((text, "scientific") for text in ("1.00E+05", "1,23457E+15", "1E-05")),
        *((text, "error") for text in ("#NAME?", "Err:509", "###", "#DIV/0!", "#N/A")),
        ("50.00%", "percentage"),
        ("$5.00", "money"),
        ("-0.333333333", "worked out"),
        ("123456789012345000", "made zeros"),
        ("=-x", "formula"),
        ("TRUE", "capitals"),
        ("½", "autocorrection"),
        (str((datetime.date.today() - datetime.date(1899, 12, 30)).days), "serial number"),
    ],
)
def test_damage_to_a_typed_gold_is_named_with_how_to_type_it(saved, what):
    with pytest.raises(HardsetError, match=f"{what}.*between backticks"):
        typed_gold(saved, old_gold=saved, rivals=[], kind=None)
    assert typed_gold(f"`{saved}`", "1", [], None) == typed_gold(f"'{saved}", "1", [], None) == saved


@pytest.mark.parametrize(
    "typed", [*sorted(set(AWKWARD) - {"=x"}), "007", "15", "x = 2", "(1,2)", "1 1/2", "12:30", "B", "1,2,3"]
)
def test_a_gold_that_no_spreadsheet_makes_is_taken_as_it_is(typed):
    assert typed_gold(typed, "1", [], None) == typed


def test_damage_that_only_the_row_or_the_file_gives_away():
    with pytest.raises(HardsetError, match="leading zeros, since the row has 007"):
        typed_gold("7", "12", ["007"], None)
    with pytest.raises(HardsetError, match="decimal mark or a thousands mark"):
        typed_gold("1.234", "12", [], None, has_semicolons=True)
    assert typed_gold("7", "012", [], "text") == "7"


def test_a_workbooks_cell_that_is_no_longer_text_is_named(awkward, take, tmp_path):
    def typed(value, number_format="General"):
        book = openpyxl.load_workbook(awkward / "sheet.xlsx")
        book.active["F2"], book.active["F2"].number_format = value, number_format
        book.create_sheet("Sums", 0)["A1"] = "=1+1"
        book.save(tmp_path / "back.xlsx")
        return next(iter(take(tmp_path / "back.xlsx").values()))

    assert [typed("007", "@"), typed("1/3", "@"), typed(15), typed(0.25)] == ["007", "1/3", "15", "0.25"]
    for value, number_format, kind in (
        (datetime.date(2026, 1, 2), "d-mmm", "date or time"),
        (0.5, "0%", "percentage"),
        ("=-1/3", "General", "formula"),
        (100000, "0.00E+00", "formatted number"),
    ):
        with pytest.raises(HardsetError, match=f"row 2: the new gold is stored as a {kind}"):
            typed(value, number_format)


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        ({"decision": "maybe"}, "write keep, drop or rival"),
        ({"decision": "drop", "new_gold": "5"}, "clear one"),
        ({"decision": "gold"}, "new_gold is empty"),
        ({"decision": "rival"}, "no rival_answer"),
        ({"decision": "keep", "gold": "'9"}, "Put a correction under new_gold"),
        ({"decision": "keep", "key": ""}, "key is missing"),
        ({"decision": "keep", "key": "row/kept/0123456789abcdef/0123456789"}, "no row here has the id"),
        ({"decision": "", "new_gold": "\\frac{1}{2"}, "cannot be graded"),
        ({"decision": "", "new_gold": "n/a"}, "cannot be graded"),
        ({"decision": "", "new_gold": "2-Jan"}, "a date"),
    ],
)
def test_one_bad_line_changes_nothing_and_loses_nothing(sheet, take, tmp_path, cells, message):
    take(fill(sheet, has_gold("1/2"), decision="drop"))
    fill(fill(sheet, has_gold("1e5"), decision="keep"), has_gold("-3"), **cells)
    before = [path.read_bytes() for path in (sheet, tmp_path / "fixes.jsonl")]
    with pytest.raises(HardsetError, match=rf"sheet.csv line \d+: .*{message}.*Nothing was changed"):
        take(sheet)
    assert [path.read_bytes() for path in (sheet, tmp_path / "fixes.jsonl")] == before


def test_a_total_is_passed_over_and_numbers_are_read_as_in_an_input(sheet, take):
    fill(fill(sheet, has_gold("-3"), new_gold="12.0"), has_gold("1/2"), new_gold="\uff11\uff15")
    save(sheet, [*lines_of(sheet), {"why": "Total", "new_gold": "27"}])
    assert take(sheet) == {"-3": "12", "1/2": "15"}


def test_every_bad_line_is_named_at_once(awkward, sheet, tmp_path):
    fill(sheet, decision="ok")
    result = hardset("amend", awkward / "curate", "--sheet", sheet, cwd=tmp_path)
    assert result.returncode == 1
    assert len(set(re.findall(r"line \d+", result.stderr))) == len(AWKWARD)
    assert not (tmp_path / "amendments.jsonl").exists()


def test_two_lines_for_one_row_must_agree(sheet, take):
    line = lines_of(sheet)[0]
    with pytest.raises(HardsetError, match="make them agree"):
        take(save(sheet, [line | {"decision": "keep"}, line | {"decision": "drop"}]))
    assert list(take(save(sheet, [line | {"decision": "keep"}, line | {"new_gold": "8"}])).values()) == ["8"]


def test_a_sheet_of_a_gold_that_has_since_changed_is_refused(tmp_path):
    curate(write_jsonl(tmp_path / "in.jsonl", sums(1)), tmp_path / "curate")
    review(tmp_path / "curate", tmp_path / "sheet.csv", reasons="kept")
    curate(write_jsonl(tmp_path / "in.jsonl", [sums(1)[0] | {"answer": "7"}]), tmp_path / "curate")
    with pytest.raises(HardsetError, match="is now 7"):
        amend(tmp_path / "curate", sheet=fill(tmp_path / "sheet.csv", decision="keep"), amendments=tmp_path / "a.jsonl")


def test_a_multiple_choice_gold_must_be_an_options_letter(tmp_path):
    rows = [{"question": "Which is a prime?", "choices": ["4", "6", "7"], "answer": "A"}]
    curate(write_jsonl(tmp_path / "in.jsonl", rows), tmp_path / "curate", allow="multiple_choice")
    review(tmp_path / "curate", sheet := tmp_path / "sheet.csv", reasons="kept")
    with pytest.raises(HardsetError, match="letter of one of its 3 options"):
        amend(tmp_path / "curate", sheet=fill(sheet, new_gold="7"), amendments=tmp_path / "a.jsonl")
    amend(tmp_path / "curate", tmp_path / "out", sheet=fill(sheet, new_gold="c"), amendments=tmp_path / "a.jsonl")
    assert kept(tmp_path / "out")[0]["answer"] == "C"


@pytest.mark.skipif(not shutil.which("soffice"), reason="it needs LibreOffice")
def test_libreoffice_opens_and_saves_a_sheet_without_harm(sheet, take, tmp_path):
    def converted(path, kind, *options):
        command = ["soffice", f"-env:UserInstallation={(tmp_path / 'profile').as_uri()}", "--headless", *options]
        subprocess.run([*command, "--convert-to", kind, "--outdir", tmp_path / "saved", path], check=True, timeout=300)
        return tmp_path / "saved" / f"sheet.{kind[:4].rstrip(':')}"

    before = lines_of(fill(fill(sheet, decision="keep"), has_gold("-3"), new_gold="`1/2`"))
    detecting_dates = "--infilter=CSV:44,34,76,1,,1033,false,true"
    workbook = converted(sheet, "xlsx", detecting_dates)
    assert take(workbook) == dict.fromkeys(AWKWARD, "keep") | {"-3": "1/2"}
    assert lines_of(converted(workbook, "csv:Text - txt - csv (StarCalc):44,34,76")) == before
