import pytest

from hardset.augment.mqr import rewritten_question
from hardset.augment.preservation import judge, text_fault
from hardset.data.problem import Problem
from hardset.pipeline import augment
from hardset.verify.math.quantities import quantities
from hardset.verify.verdict import Grade
from tests.support.files import kept, rejected, sums, write_jsonl
from tests.support.server import Server, error, prompt_of, saying

PARENT = Problem.new("Ann has 1,200 beads and loses twenty-five. How many are left?", "1175")


@pytest.mark.parametrize(
    ("rewrite", "aspect", "reason"),
    [
        ("On a voyage of 9 days Ann packs $1{,}200$ beads and drops 25. Find how many remain.", "background", None),
        ("Ann has twelve hundred beads, and her *deficit* is 25. How many are left?", "term", None),
        ("Let $k^2 = 625$ with $k > 0$. Ann has 1200 beads and loses $k$. How many are left?", "subproblem", None),
        ("Say, of 1200 beads less 25, how many are left?", "subproblem", "unchanged"),
        (" ", "term", "empty"),
        ("ann has 1,200 beads and loses twenty-five.  How many are left ?", "term", "unchanged"),
        ("Once " * 101 + PARENT.question, "background", "too_long"),
        (PARENT.question + "\nSolution: subtract.", "term", "commentary"),
        ("Ann has 1200 beads, loses 25, and cannot find them.", "term", "no_question"),
        ("Ann has 1200 beads and loses 35. How many are left?", "background", "number_lost"),
        ("Ann has $m$ beads and loses $k$. How many are left?", "subproblem", "number_lost"),
        ("Ann has 1200 beads and loses 25, keeping 1175. How many are left?", "term", "answer_leaked"),
    ],
)
def test_checks_on_the_text(rewrite, aspect, reason):
    fault = text_fault(PARENT, rewrite, aspect, 100)
    assert (fault and fault.reason) == reason


def test_a_small_answer_leaks_only_as_a_result():
    parent = Problem.new("Bo has 4 pens and 3 pens. How many?", "7")
    assert not text_fault(parent, "Bo, aged 7, has 4 pens and 3 pens. How many?", "background", 100)
    assert text_fault(parent, "Bo has 4 pens + 3 pens = 7 pens. How many?", "term", 100).reason == "answer_leaked"


def test_a_diagram_must_survive():
    parent = Problem.new("Find x. [asy]draw(A--B);[/asy]", "3")
    assert text_fault(parent, "Call x the span. Find the span.", "term", 100).reason == "diagram_lost"


def test_numbers_in_words():
    text = "two hundred and five, three thousand, half a dozen, one and six, .5, (1,23)"
    assert quantities(text) == {205, 3000, 2, 12, 1, 6, 0.5, 23}


def test_labels_are_taken_off_a_reply():
    assert rewritten_question("Sure! Here is the rewritten problem:\n\n**Problem:** Find x.") == "Find x."
    assert rewritten_question("Here is a table of values: 1, 2. Find x.") == "Here is a table of values: 1, 2. Find x."


def grades(text):
    return [Grade("correct", "4") if answer == "4" else Grade("wrong", answer) for answer in text]


@pytest.mark.parametrize(
    ("child", "parent", "outcome"),
    [
        ("4123", "", "confirmed"),
        ("1235", "4444", "undetermined"),
        ("7774", "4444", "undetermined"),
        ("7771", "4441", "refuted"),
        ("7777", "4123", "undetermined"),
        ("7", "4", "undetermined"),
    ],
)
def test_failing_to_solve_refutes_nothing(child, parent, outcome):
    assert judge(grades(child), grades(parent))[0] == outcome


@pytest.fixture
def easy(tmp_path):
    return write_jsonl(tmp_path / "in.jsonl", [row | {"level": 2} for row in sums(1, start=3)])


def test_children_follow_their_parent_with_lineage_and_evidence(easy, toy, server, tmp_path):
    manifest = augment(easy, tmp_path / "out", **toy)
    parent, *children = kept(tmp_path / "out")
    assert [child["aspect"] for child in children] == ["background", "term", "subproblem"]
    for child in children:
        assert child["parent_id"] == child["family_id"] == parent["id"] != child["id"]
        assert (child["answer"], child["preservation"], child["level"]) == ("104", "confirmed", 2)
        assert child["solution"] is child["pass_rate"] is None
    assert (manifest.counts.input, manifest.counts.added, manifest.counts.kept) == (1, 3, 4)
    assert not any("104" in prompt_of(request) for request in server.requests)
    assert augment(tmp_path / "out", tmp_path / "again", **toy).counts.added == 0


def test_the_checker_can_be_another_model_on_another_server(easy, toy, server, tmp_path, monkeypatch):
    monkeypatch.setenv("WRITER_KEY", "secret-of-the-writer")
    other = Server()
    other.script = lambda request: saying(request, "It is 9.") if "term" in prompt_of(request) else None
    checker = {"model": "judge", "base_url": other.url}
    augment(easy, tmp_path / "out", **toy, api_key_env="WRITER_KEY", checker=checker)
    other.stop()
    assert ({request["model"] for request in server.requests}, len(server.requests)) == ({"toy"}, 3)
    assert ({request["model"] for request in other.requests}, other.keys) == ({"judge"}, {"Bearer none"})
    (row,) = rejected(tmp_path / "out")
    assert (row["aspect"], row["reason"], row["preservation"]) == ("term", "answer_changed", "refuted")


def test_the_user_chooses_the_weakest_evidence_kept(easy, toy, tmp_path):
    for level, reasons in (("undetermined", {}), ("confirmed", {"unconfirmed": 3})):
        manifest = augment(easy, tmp_path / "out", **toy, checker={"rollouts": 0}, min_preservation=level)
        assert manifest.counts.reasons == reasons


@pytest.mark.parametrize(
    ("script", "reasons"),
    [
        (lambda request: saying(request, "Now, what is 4 + 100? And", "length"), {"cut_off": 3}),
        (lambda request: saying(request, "Tell me in 2 words: what is 4 + 100?"), {"duplicate": 2}),
        (lambda request: error(400, "prompt is too long"), {"prompt_too_long": 3}),
    ],
)
def test_a_failed_rewrite_never_costs_the_parent(easy, toy, server, tmp_path, script, reasons):
    server.script = script
    assert augment(easy, tmp_path / "out", **toy).counts.reasons == reasons
    assert kept(tmp_path / "out")[0]["question"] == "What is 4 + 100?"
