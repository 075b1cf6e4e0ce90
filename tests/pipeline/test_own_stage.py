import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from hardset import HardsetError, pipeline
from hardset.pipeline.recipe import Recipe
from tests.support.files import hardset, kept, rejected, sums, write_jsonl

EXTENSION = """
def count_words(rows, out, most: int = 5):
    "Drop <b>wordy</b> questions."
    longest = 0
    for row in rows:
        words = len(row["question"].split())
        longest = max(longest, words)
        if words > most:
            out.reject(row, "wordy", f"it has {words} words")
        else:
            out.keep(row | {"words": words})
    return {"longest question": longest}


def closeness(response, row):
    return 1.0 if str(row["total"]) in response else 0.25
"""


@pytest.fixture
def recipe(tmp_path, server):
    """Return a function that writes a recipe, its input and the user's module, outside the current folder."""

    def recipe(tables, code=EXTENSION, rows=None):
        module = f"mine_{abs(hash((str(tmp_path), code)))}"  # Python imports a name once
        (tmp_path / f"{module}.py").write_text(code)
        write_jsonl(tmp_path / "in.jsonl", rows or sums(6))
        policy = f'[policy]\nmodel = "toy"\nbase_url = "{server.url}"\n'
        (tmp_path / "r.toml").write_text(f'input = "in.jsonl"\n{policy}{tables}'.replace("mine:", f"{module}:"))
        return tmp_path / "r.toml"

    return recipe


def test_a_stage_and_a_task_from_outside_show_in_the_plan_the_summary_the_card_and_the_report(recipe, tmp_path):
    rows = [{"question": f"What is {n} + 100?", "total": n + 100} for n in range(1, 7)]
    rows[-1]["question"] += " Be quick."
    tables = 'grader = "mine:closeness"\n[curate]\ntask = "adding"\n[trim]\nfunction = "mine:count_words"\n'
    path, out = recipe(tables + "[measure]\n[export]", rows=rows), tmp_path / "run"
    planned = hardset("plan", path).stdout
    assert re.search(r"curate +6 .*\ntrim +6 .*\nmeasure +5 ", planned)
    assert "Tasks: adding" in planned

    summary = hardset("run", path, "--out", out).stdout
    assert re.search(r"trim +6 +0 +5 +1", summary)
    for line in ("trim: dropped: wordy 1", "trim: longest question: 7", "Tasks: adding 5", "measure: mean reward: "):
        assert line in summary
    assert [row["words"] for row in kept(out / "export")] == [5] * 5

    for module in tmp_path.glob("mine_*.py"):  # what happened is told from the manifests alone
        module.unlink()
    card, page = (out / "export" / "README.md").read_text(), pipeline.report(out).read_text()
    for words in ("| trim | 6 | 0 | 5 | wordy 1 |", "| longest question | 7 |", "| adding | 5 |", ":closeness"):
        assert words in card
    for words in ('<h2 id="trim">', "longest question<td>7", "it has 7 words", "<b>adding</b>", ":closeness"):
        assert words in page
    assert "<b>wordy</b> questions" not in card + page
    assert str(tmp_path) not in card
    assert "trim: dropped as wordy" in hardset("show", out, "Be quick").stdout


def test_the_cards_commands_make_the_same_rows(recipe, tmp_path):
    path = recipe('[curate]\n[trim]\nfunction = "mine:count_words"\nmost = 7\n[export]')
    pipeline.run(path, tmp_path / "run")
    block = (tmp_path / "run" / "README.md").read_text().partition("These commands")[2].partition("\n## ")[0]
    commands = "\n".join(line for line in block.splitlines() if line.startswith("    "))
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    subprocess.run(["bash", "-ec", commands], cwd=tmp_path, env=environment, check=True, capture_output=True)
    assert kept(tmp_path / "3-export") == kept(tmp_path / "run" / "export")


@pytest.mark.parametrize(
    ("tables", "order"),
    [
        ("[a]\nF\n[export]\n[curate]", "a curate export"),
        ("[export]\n[curate]\n[a]\nF\n[b]\nF\n[measure]", "curate a b measure export"),
        ("[curate]\n[export]\n[a]\nF\n[measure]", "curate measure a export"),
        ("[curate]\n[measure]\n[export]\n[a]\nF\nafter = 'curate'", "curate a measure export"),
    ],
)
def test_it_runs_after_the_table_above_it(recipe, tables, order):
    path = recipe(tables.replace("F", 'function = "mine:count_words"'))
    assert list(Recipe.load(str(path), {}).stages) == order.split()
    assert "a" not in Recipe.load(str(path), {}, skip=["a"]).stages


def test_its_keys_can_be_set_from_the_command_line(recipe, tmp_path):
    path = recipe('[trim]\nfunction = "mine:count_words"\nlimit = 2')
    assert "trim kept no rows" in hardset("run", path, "--out", tmp_path / "run", "--set", "trim.most=4").stderr
    assert len(rejected(tmp_path / "run" / "trim")) == 2


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ("[a]\nF\nmots = 3", "unknown setting 'a.mots'; the nearest is 'a.most'"),
        ("[a]\nF\nmost = 'many'", "a.most: should be a valid integer"),
        ("[a]\nF\nafter = 'curat'\n[curate]", "curate"),
        ("[a]\nF\nafter = 'b'\n[b]\nF\nafter = 'a'", "in a circle"),
        ("[a]\nfunction = 'mine:nothing'", "cannot be loaded: AttributeError"),
        ("[a]\nfunction = 'count_words'", "should be module:function"),
        ("[a]\nmost = 3", "needs function"),
        ("[store]\nF", "store"),
        ("[grade]\nF", "hardset has that name"),
        ("['../a']\nF", "cannot name a stage"),
    ],
)
def test_a_fault_in_its_table_is_named_before_any_work(recipe, table, message):
    with pytest.raises(HardsetError, match=message):
        Recipe.load(str(recipe(table.replace("F", 'function = "mine:count_words"'))), {})


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("out.keep(next(rows))", "neither kept nor rejected 5 of its 6 rows"),
        ("row = next(rows); out.keep(row); out.keep(row)", "a row twice"),
        ("[out.keep(row | {'rollouts': 'many'}) for row in rows]", "cannot be stored.*rollouts"),
        ("[out.keep(row | {'when': object()}) for row in rows]", "cannot be stored.*when"),
        ("[out.reject(row, 'a <b>reason</b>') for row in rows]", "should be a short name"),
        ("[out.keep(row) for row in rows]; return {'bands': 3}", "figure named 'bands'"),
        ("return [out.keep(row) for row in rows]", "a dict of figures"),
        ("1 / 0", r"failed: ZeroDivisionError.*line 2"),
    ],
)
def test_a_stage_that_goes_wrong_writes_nothing(recipe, tmp_path, body, message):
    path = recipe('[a]\nfunction = "mine:stage"', code=f"def stage(rows, out):\n    {body}")
    with pytest.raises(HardsetError, match=message):
        pipeline.run(path, tmp_path / "run")
    assert not (tmp_path / "run" / "a" / "manifest.json").exists()


def test_a_row_that_it_changes_or_adds_is_measured_afresh(recipe, tmp_path, server):
    code = """
def stage(rows, out):
    for row in rows:
        polite = row | {"question": "Please. " + row["question"]}
        out.keep(polite if row["answer"] == "101" else row | {"note": [1, "two"]})
        if row["answer"] == "102":
            out.add(polite)
"""
    path = recipe('[measure]\n[a]\nfunction = "mine:stage"\n[prefix]', code=code)
    manifests = pipeline.run(path, tmp_path / "run")
    changed, parent, child, *others = kept(tmp_path / "run" / "a")
    assert (changed["rollouts"], child["rollouts"]) == (None, None)
    assert (child["parent_id"], child["family_id"]) == (parent["id"], parent["id"])
    assert all(row["band"] and row["note"] == '[1, "two"]' for row in (parent, *others))
    assert manifests["a"].counts.added == 1
    assert all(row["rollouts"] for row in kept(tmp_path / "run" / "prefix"))
    assert "changed the text of 1 rows and added 1" in (tmp_path / "run" / "README.md").read_text()
