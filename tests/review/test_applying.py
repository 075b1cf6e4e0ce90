"""What decisions do to rows, in a stage that is given them and in a finished folder."""

import shlex
import shutil
import subprocess

import pytest

from hardset import HardsetError
from hardset.data.manifest import Manifest
from hardset.data.problem import MEASURED, problem_id
from hardset.pipeline import amend, augment, curate, curriculum, export, measure, plan, prefix, review, run, sft
from tests.curate.test_doubtful import EXAM, REWORDED, doubtful
from tests.support.files import HARDSET, hardset, kept, rejected, sums, write_jsonl
from tests.support.hub import Hub
from tests.support.server import prompt_of, saying
from tests.support.sheets import WRONG, decide, fill, lines_of, with_a_wrong_gold

KEEP = {"decision": "keep"}
DROP = {"decision": "drop"}
CORRECT = (WRONG, "140", {"new_gold": "104"})  # the question, its wrong gold, and the decision that corrects it
PRODUCT = "What is 6 times 7?"


@pytest.fixture
def file(tmp_path):
    return tmp_path / "fixes.jsonl"


@pytest.fixture
def wrong(tmp_path):
    return write_jsonl(tmp_path / "in.jsonl", with_a_wrong_gold())


def row_of(folder, question=WRONG):
    return next(row for row in kept(folder) if row["question"] == question)


@pytest.fixture(params=["run again", "amend the folder"])
def decided(request, tmp_path, file):
    """Curate rows, decide on a sheet, and apply that in one of the two ways, which must give the same rows."""

    def decided(rows, *choices, listing=None, **settings):
        source = write_jsonl(tmp_path / "in.jsonl", [*rows, *sums(2)])
        curate(source, tmp_path / "curate", **settings)
        review(tmp_path / "curate", sheet := tmp_path / "sheet.csv", reasons=listing)
        for gold, cells in choices:
            fill(sheet, lambda line, gold=gold: line["gold"].lstrip("'") == gold, **cells)
        if request.param == "run again":
            amend(tmp_path / "curate", sheet=sheet, amendments=file)
            curate(source, tmp_path / "out", amendments=file, **settings)
        else:
            amend(tmp_path / "curate", tmp_path / "out", sheet=sheet, amendments=file)
        assert not Manifest.read(tmp_path / "out").stats["amendments"]["unmatched"]
        return [(row["answer"], row["amended"]) for row in kept(tmp_path / "out") if "+ 100" not in row["question"]]

    return decided


@pytest.mark.parametrize(
    ("choices", "result"),
    [
        ([("42", KEEP)], [("42", "kept in review")]),
        ([("41", KEEP), ("42", DROP)], [("41", "kept in review")]),
        ([("41", DROP)], [("42", None)]),
        ([("41", DROP), ("42", DROP)], []),
        ([("41", {"new_gold": "40"})], [("40", "gold changed from 41 to 40")]),
        ([("41", {"new_gold": "42"}), ("42", KEEP)], [("42", "kept in review")]),
    ],
)
def test_a_decision_reaches_the_conflicting_copy_that_was_meant(decided, tmp_path, choices, result):
    assert decided([{"question": PRODUCT, "answer": gold} for gold in ("42", "41", "42")], *choices) == result
    assert review(tmp_path / "out", tmp_path / "next.csv") == {}


def test_one_question_cannot_be_kept_with_two_golds(decided):
    with pytest.raises(HardsetError, match="two golds"):
        decided([{"question": PRODUCT, "answer": gold} for gold in ("42", "41")], ("42", KEEP), ("41", KEEP))


def test_keep_brings_back_what_filters_dropped(decided):
    rows = [{"question": "Prove that it is 5, as the figure shows.", "answer": "5"}] * 2
    assert decided(rows, ("5", KEEP), listing="proof") == [("5", "kept in review")]


def test_keep_cannot_make_a_gold_gradable_and_that_is_reported(decided, tmp_path):
    assert decided([{"question": PRODUCT, "answer": "\\frac{1"}], ("\\frac{1", KEEP), listing="ungradable") == []
    assert list(Manifest.read(tmp_path / "out").stats["amendments"]["still_dropped"].values()) == ["ungradable"]


@pytest.mark.parametrize("gold", ["2-Jan", ""])
def test_a_damaged_or_missing_gold_is_mended(decided, gold):
    result = decided([{"question": PRODUCT, "answer": gold}], (gold, {"new_gold": "42"}), listing="ungradable")
    assert result == [("42", f"gold changed from {gold} to 42")]


@pytest.mark.parametrize(("cells", "solution"), [({"new_gold": "42"}, "It is \\boxed{42}."), (KEEP, None)])
def test_a_solution_that_disagreed_stays_only_if_it_was_right(decided, tmp_path, cells, solution):
    rows = [{"question": PRODUCT, "answer": "41", "solution": "It is \\boxed{42}."}]
    decided(rows, ("41", cells), listing="solution_disagrees")
    assert row_of(tmp_path / "out", PRODUCT)["solution"] == solution


def test_keep_brings_back_a_contaminated_row_and_the_card_says_so(decided, tmp_path):
    exam = write_jsonl(tmp_path / "exam.jsonl", EXAM)
    assert decided(EXAM, ("1214", KEEP), listing="contaminated", against=exam) == [("1214", "kept in review")]
    augment(tmp_path / "out", tmp_path / "augment", aspects="certified")  # it looks for contamination too
    export(tmp_path / "augment", tmp_path / "export")
    assert row_of(tmp_path / "export", EXAM[0]["question"])
    assert "| Kept though they matched a benchmark | 1 |" in (tmp_path / "export" / "README.md").read_text()


def test_a_doubtful_row_is_dropped_with_its_note(decided, tmp_path):
    exam = write_jsonl(tmp_path / "exam.jsonl", EXAM)
    copy = REWORDED | {"question": REWORDED["question"].replace("lake,", "lake")}
    assert decided([REWORDED, copy], ("1214", DROP | {"note": "the same game"}), against=exam) == []
    assert ("dropped_in_review", "the same game") in [(r["reason"], r["detail"]) for r in rejected(tmp_path / "out")]
    assert doubtful(tmp_path / "out") == []


def test_dropping_a_copy_leaves_the_row_that_was_kept(decided):
    assert decided([{"question": PRODUCT, "answer": "42"}] * 2, ("42", DROP), listing="duplicate") == [("42", None)]


def test_keep_brings_back_a_near_duplicate(decided):
    story = "A baker in a small town by the sea fills 6 trays with 7 rolls each. How many rolls does the baker have?"
    rows = [{"question": text, "answer": "42"} for text in (story, story.replace("small", "large"))]
    assert decided(rows, ("42", KEEP), listing="duplicate") == [("42", None), ("42", "kept in review")]


def test_vouching_for_a_gold_does_not_let_a_benchmarks_problem_in(file, tmp_path):
    decide(file, (EXAM[0]["question"], "1214", KEEP | {"about": ["suspect_gold"]}))
    rows = write_jsonl(tmp_path / "in.jsonl", [EXAM[0], *sums(2)])
    exam = write_jsonl(tmp_path / "x.jsonl", EXAM)
    result = hardset("curate", rows, "--out", tmp_path / "out", "--against", exam, "--amendments", file)
    assert "dropped all the same: 1" in result.stdout
    assert review(tmp_path / "out", tmp_path / "sheet.csv", sample=5) == {"contaminated": 1}


def test_a_corrected_gold_is_graded_again_with_nothing_bought(wrong, file, toy, server, tmp_path):
    measure(wrong, tmp_path / "measure", **toy)
    curriculum(tmp_path / "measure", tmp_path / "curriculum", keep=3)
    assert (row_of(tmp_path / "curriculum")["band"], row_of(tmp_path / "curriculum")["phase"]) == ("unsolved", 1)
    server.requests.clear()
    review(tmp_path / "curriculum", sheet := tmp_path / "sheet.csv")
    manifest = amend(tmp_path / "curriculum", tmp_path / "out", sheet=fill(sheet, decision="rival"), amendments=file)
    measure(wrong, tmp_path / "again", **toy, amendments=file)
    row, again = row_of(tmp_path / "out"), row_of(tmp_path / "again")
    assert row == again
    assert (row["answer"], row["band"], row["amended"]) == ("104", "easy", "gold changed from 140 to 104")
    assert row["doubt"] is row["phase"] is row["solution"] is None
    assert manifest.stats["regraded"] == 1
    assert "in no phase yet: 1" in manifest.notes[0]
    curriculum(tmp_path / "out", tmp_path / "ranked", keep=3)
    assert row_of(tmp_path / "ranked")["phase"] == 0
    assert server.requests == []


def test_more_is_bought_only_where_the_new_verdicts_reopen_a_decision(problems, file, toy, server, tmp_path):
    measure(problems, tmp_path / "measure", **toy)
    had = row_of(tmp_path / "measure")["rollouts"]
    decide(file, (WRONG, "104", {"new_gold": "7"}))
    manifest = amend(tmp_path / "measure", tmp_path / "out", amendments=file)
    assert [row_of(tmp_path / "out")[name] for name in MEASURED] == [None] * len(MEASURED)
    assert "buys only what is missing" in manifest.notes[0]
    again = measure(tmp_path / "out", tmp_path / "again", **toy)
    assert again.tokens.bought.samples == 16 - had
    assert list(again.stats["amendments"]["contradicted"].values()) == ["104"]


def test_a_suspect_that_was_dropped_as_too_hard_comes_back_corrected(wrong, file, toy, tmp_path):
    curate(wrong, tmp_path / "curate", validation=1, seed=1)
    measure(tmp_path / "curate", tmp_path / "measure", **toy, min_pass_rate=0.1)
    export(tmp_path / "measure", tmp_path / "export")
    sheet = tmp_path / "sheet.csv"
    assert review(tmp_path / "export", sheet) == {"suspect_gold": 1}
    manifest = amend(tmp_path / "export", tmp_path / "out", sheet=fill(sheet, new_gold="104"), amendments=file)
    assert (row_of(tmp_path / "out")["band"], row_of(tmp_path / "out")["split"]) == ("easy", "train")
    assert (manifest.counts.added, manifest.stats["amendments"]["still_dropped"]) == (1, {})


def test_keep_clears_a_doubt_in_every_later_stage(wrong, file, toy, tmp_path):
    measure(wrong, tmp_path / "measure", **toy)
    review(tmp_path / "measure", sheet := tmp_path / "sheet.csv")
    amend(tmp_path / "measure", tmp_path / "out", sheet=fill(sheet, decision="Keep"), amendments=file)
    file.unlink()
    measure(tmp_path / "out", tmp_path / "again", **toy)
    assert row_of(tmp_path / "measure")["rival_answer"] == "104"
    for row in (row_of(tmp_path / "out"), row_of(tmp_path / "again")):
        assert (row["doubt"], row["rival_answer"], row["band"], row["answer"]) == (None, None, "unsolved", "140")


def test_a_new_gold_reaches_children_or_sets_them_aside(file, toy, server, tmp_path):
    """The model is as wrong as the gold on one rewrite, which is therefore confirmed, and silent on another."""
    replies = {"Here is a story": "\\boxed{140}", "Here is a term": "No idea."}

    def script(request):
        text = replies.get(prompt_of(request)[:15].strip())
        return saying(request, text) if text else None

    server.script = script
    rows = write_jsonl(tmp_path / "in.jsonl", with_a_wrong_gold(4)[3:])
    augment(rows, tmp_path / "augment", **toy, aspects="background,term,certified")
    prefix(tmp_path / "augment", tmp_path / "prefix", **toy)
    before = {row["aspect"]: row["preservation"] for row in kept(tmp_path / "prefix")}
    assert before == {
        None: None,
        "prefix": "certified",
        "background": "confirmed",
        "term": "undetermined",
        "certified": "certified",
    }
    amend(tmp_path / "prefix", tmp_path / "out", amendments=decide(file, CORRECT))
    assert {row["aspect"]: row["answer"] for row in kept(tmp_path / "out")} == dict.fromkeys(
        (None, "term", "certified"), "104"
    )
    assert {row["amended"] for row in kept(tmp_path / "out")} == {"gold changed from 140 to 104"}
    assert {row["aspect"]: row["reason"] for row in rejected(tmp_path / "out")} == dict.fromkeys(
        ("prefix", "background"), "parent_amended"
    )
    augment(rows, tmp_path / "again", **toy, aspects="certified", amendments=file)
    assert [row["amended"] for row in kept(tmp_path / "again")] == ["gold changed from 140 to 104"] * 2
    export(tmp_path / "prefix", tmp_path / "none", amendments=decide(file, ("What is 1 + 1?", "2", DROP)))
    with pytest.raises(HardsetError, match="6 were rejected as dropped_in_review"):
        export(tmp_path / "prefix", tmp_path / "none", amendments=decide(file, (WRONG, "140", DROP)))


def test_a_solution_of_the_old_gold_drops_nothing_and_teaches_nothing(wrong, file, toy, tmp_path):
    curate(wrong, tmp_path / "curate", amendments=decide(file, (WRONG, "140", {"new_gold": "7"})))
    prefix(tmp_path / "curate", tmp_path / "prefix", **toy)
    assert [row["prefix"] for row in kept(tmp_path / "prefix") if row["question"] == WRONG] == [None]
    sft(tmp_path / "curate", tmp_path / "sft")
    assert [(row["question"], row["reason"]) for row in rejected(tmp_path / "sft")] == [(WRONG, "no_solution")]


@pytest.mark.parametrize(("finish", "reason"), [("length", "unconfirmed"), ("stop", "answer_changed")])
def test_keep_lets_a_rewrite_stand(file, toy, server, tmp_path, finish, reason):
    def script(request):
        is_rewrite = prompt_of(request).startswith("Here is")
        return saying(request, "\\boxed{5}", finish) if is_rewrite else None

    server.script = script
    rows = write_jsonl(tmp_path / "in.jsonl", sums(1, start=3))
    settings = toy | {"aspects": "background", "min_preservation": "confirmed"}
    assert augment(rows, tmp_path / "augment", **settings).counts.kept == 1
    review(tmp_path / "augment", sheet := tmp_path / "sheet.csv", reasons=reason)
    assert len(lines_of(sheet)) == 1
    amend(tmp_path / "augment", tmp_path / "out", sheet=fill(sheet, decision="keep"), amendments=file)
    assert augment(rows, tmp_path / "again", **settings, amendments=file).tokens.bought.samples == 0
    assert kept(tmp_path / "again") == kept(tmp_path / "out")
    _, child = kept(tmp_path / "out")
    assert (child["preservation"], child["amended"]) == ("confirmed", "kept in review")
    assert child["preservation_evidence"].startswith("a person kept it in review")


def test_decisions_that_reach_no_row_are_reported(problems, file, tmp_path):
    decide(file, CORRECT, ("What is this?", "1", DROP), ("What is 1 + 100?", "101", {"new_gold": "\\frac{"}))
    result = hardset("curate", problems, "--out", tmp_path / "out", "--amendments", file)
    assert f"gold has changed: 1. {problem_id(WRONG)} (gold 140) now has 104" in result.stdout
    assert f"match no row so far: 1. {problem_id('What is this?')}" in result.stdout
    assert "the new gold in its amendment cannot be graded" in rejected(tmp_path / "out")[0]["detail"]
    assert row_of(tmp_path / "out")["amended"] is None


def test_the_jobs_of_an_array_share_decisions_and_not_a_path(wrong, file, toy, tmp_path):
    decide(file, CORRECT, ("What is 9 + 100?", "109", DROP), ("What is this?", "1", DROP))
    for job, path in enumerate((file, shutil.copy(file, tmp_path / "other.jsonl"))):
        measure(wrong, tmp_path / "out", **toy, shard=f"{job}/2", amendments=path)
    manifest = Manifest.read(tmp_path / "out")
    assert (manifest.parts.done, manifest.counts.kept) == ([0, 1], 9)
    assert list(manifest.stats["amendments"]["unmatched"]) == [f"{problem_id('What is this?')} (gold 1)"]


def run_the_cards_commands(card_folder, where, server):
    card = (card_folder / "README.md").read_text()
    where.mkdir()
    for path in [*card_folder.glob("*.jsonl"), where.parent / "in.jsonl", *where.parent.glob("more.jsonl")]:
        shutil.copy(path, where)
    script = card[card.index("\n\n    ", card.index("These commands")) : card.index("## Model-written")]
    assert str(where.parent) not in card
    script = f'hardset() {{ {shlex.join(HARDSET)} "$@"; }}\n' + script.replace("SERVER_URL", server.url)
    result = subprocess.run(["sh", "-ec", script], cwd=where, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr


@pytest.mark.slow
def test_a_recipe_holds_its_decisions_and_its_card_makes_the_set_again(wrong, file, toy, server, tmp_path):
    recipe, out = tmp_path / "recipe.toml", tmp_path / "run"
    policy = f'[policy]\nmodel = "toy"\nbase_url = "{server.url}"\n'
    recipe.write_text(f'input = "in.jsonl"\namendments = "fixes.jsonl"\n{policy}[curate]\n[measure]\n[export]\n')
    file.touch()
    run(recipe, out)
    listed = hardset("review", out, "--out", sheet := tmp_path / "sheet.csv")
    fill(sheet, new_gold="104", note="a private remark")
    taken = hardset(*shlex.split(listed.stdout.splitlines()[-1])[1:])
    assert "(gold 140): gold changed to 104" in taken.stdout
    server.requests.clear()
    assert sum(each.samples for each in plan(recipe, out)) == 0
    assert "amendments: golds corrected 1" in hardset("run", recipe, "--out", out).stdout
    assert server.requests == []
    assert review(out, tmp_path / "next.csv") == {}
    assert "golds corrected&nbsp;<b>1</b>" in (out / "report.html").read_text()
    for folder in (out, out / "export"):
        assert "| Golds corrected | 1 |" in (folder / "README.md").read_text()
        assert "private" not in (folder / "fixes.jsonl").read_text()
    run_the_cards_commands(out, tmp_path / "reader", server)
    assert kept(tmp_path / "reader" / "3-export") == kept(out / "export")

    hub = Hub(tmp_path / "hf")
    published = hardset("publish", out, "--repo", "someone/sums", "--dry-run", env=hub.environment)
    hub.stop()
    assert "+ fixes.jsonl" in published.stdout
    downloaded = shutil.copytree(
        out / "export", tmp_path / "downloaded", ignore=shutil.ignore_patterns(".h*", "rej*", "*.json")
    )
    assert curate(downloaded, tmp_path / "read").counts.input == 10

    file.write_text("")
    run(recipe, out)
    assert row_of(out / "export")["answer"] == "140"
    assert list(out.rglob("*.jsonl")) == []


def test_a_mixed_set_is_amended_and_made_again_from_its_card(file, toy, server, tmp_path):
    write_jsonl(tmp_path / "in.jsonl", with_a_wrong_gold())
    write_jsonl(tmp_path / "more.jsonl", sums(9, start=3))
    sources = [{"input": tmp_path / name, "weight": 1} for name in ("in.jsonl", "more.jsonl")]
    curate(sources, tmp_path / "curate")
    review(tmp_path / "curate", sheet := tmp_path / "sheet.csv")
    assert [(line["source"], line["gold"]) for line in lines_of(sheet)] == [("in", "'140"), ("more", "'104")]
    amend(tmp_path / "curate", sheet=fill(sheet, lambda line: line["source"] == "more", **KEEP), amendments=file)
    curate(sources, tmp_path / "curate", amendments=file)
    export(tmp_path / "curate", tmp_path / "export")
    assert (row_of(tmp_path / "export")["source"], row_of(tmp_path / "export")["answer"]) == ("more", "104")
    run_the_cards_commands(tmp_path / "export", tmp_path / "reader", server)
    assert kept(tmp_path / "reader" / "2-export") == kept(tmp_path / "export")


def test_a_row_that_comes_back_is_on_its_earlier_side_of_the_split(problems, file, tmp_path):
    curate(problems, tmp_path / "first", validation=2)
    held_out = next(row for row in kept(tmp_path / "first") if row["split"] == "validation")
    decide(file, (held_out["question"], held_out["answer"], DROP))
    curate(problems, tmp_path / "second", validation=2, previous=tmp_path / "first", amendments=file)
    amend(
        tmp_path / "second", tmp_path / "out", amendments=decide(file, (held_out["question"], held_out["answer"], KEEP))
    )
    assert row_of(tmp_path / "out", held_out["question"])["split"] == "validation"


OWN = """
def drop_odd(rows, out):
    for row in rows:
        out.reject(row, "odd") if int(row["answer"]) % 2 else out.keep(row)

def ends_with_it(response, row):
    return response.endswith(row["answer"] + "}.")
"""


def test_a_users_stage_is_overruled_and_a_users_grader_is_used_only_if_given(wrong, file, server, tmp_path):
    (tmp_path / "mine.py").write_text(OWN)
    policy = f'[policy]\nmodel = "toy"\nbase_url = "{server.url}"\ngrader = "mine:ends_with_it"\n'
    stages = '[even]\nfunction = "mine:drop_odd"\n[measure]\n'
    (tmp_path / "recipe.toml").write_text(f'input = "in.jsonl"\namendments = "fixes.jsonl"\n{policy}{stages}')
    decide(file, ("What is 1 + 100?", "101", KEEP | {"about": "odd"}), ("What is 3 + 100?", "103", KEEP))
    run(tmp_path / "recipe.toml", tmp_path / "run")
    assert [row["answer"] for row in kept(tmp_path / "run" / "even") if int(row["answer"]) % 2] == ["101"]
    command = ["amend", "run/measure", "--amendments", decide(file, CORRECT), "--out", "out"]
    assert "measured with another --grader" in hardset(*command, cwd=tmp_path).stdout
    assert row_of(tmp_path / "out")["band"] is None
    assert hardset(*command, "--grader", "mine:ends_with_it", cwd=tmp_path).returncode == 0
    assert row_of(tmp_path / "out")["band"] == "easy"


def test_a_card_has_each_version_of_a_file_that_grew_between_stages(wrong, file, server, tmp_path):
    curate(wrong, tmp_path / "curate", sample=5, amendments=decide(file, ("What is 1 + 100?", "101", DROP)))
    first = kept(tmp_path / "curate")[0]
    amend(tmp_path / "curate", tmp_path / "amend", amendments=decide(file, (first["question"], first["answer"], DROP)))
    assert export(tmp_path / "amend", tmp_path / "export").counts.kept == 4
    assert sorted(path.name for path in (tmp_path / "export").glob("*.jsonl")) == ["1-fixes.jsonl", "fixes.jsonl"]
    run_the_cards_commands(tmp_path / "export", tmp_path / "reader", server)
    assert kept(tmp_path / "reader" / "3-export") == kept(tmp_path / "export")


def test_a_persons_own_file_beside_the_card_is_left_alone(wrong, tmp_path):
    file = decide(tmp_path / "export" / "fixes.jsonl", (WRONG, "140", {"new_gold": "104", "note": "mine"}))
    before = file.read_bytes()
    export(wrong, tmp_path / "export", amendments=file)
    export(wrong, tmp_path / "export")
    assert file.read_bytes() == before
