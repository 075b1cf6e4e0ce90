import pytest

from hardset import HardsetError
from hardset.augment.mqr import rewritten_question
from hardset.augment.statement import split_statement
from hardset.pipeline import augment, curate
from tests.support.files import kept, rejected, sums, write_jsonl
from tests.support.server import Server, error, prompt_of, reply, saying


@pytest.fixture
def easy(tmp_path):
    return write_jsonl(tmp_path / "in.jsonl", [row | {"level": 2} for row in sums(1, start=3)])


def is_rewriting(request):
    return request["messages"][0]["content"].startswith("Rewrite")


def test_labels_are_taken_off_a_reply():
    assert rewritten_question("Sure! Here is the rewritten problem:\n\n**Problem:** Find x.") == "Find x."
    assert (
        rewritten_question("\\textbf{[New Problem]}\n\nFind x.")
        == rewritten_question("## Problem\nFind x.")
        == "Find x."
    )
    assert rewritten_question('"Find x."') == "Find x."
    assert rewritten_question("Here is a table of values: 1, 2. Find x.") == "Here is a table of values: 1, 2. Find x."


def test_children_follow_their_parent_with_lineage_and_evidence(easy, toy, server, tmp_path):
    manifest = augment(easy, tmp_path / "out", **toy)
    parent, *children = kept(tmp_path / "out")
    assert [child["aspect"] for child in children] == ["background", "term", "subproblem"]
    for child in children:
        assert child["parent_id"] == child["family_id"] == parent["id"] != child["id"]
        assert (child["answer"], child["preservation"], child["level"]) == ("104", "confirmed", 2)
        assert child["solution"] is child["pass_rate"] is None
    assert (
        children[0]["preservation_evidence"]
        == "the checker judged it equivalent; solved the rewrite in 2 of 2 attempts"
    )
    assert (manifest.counts.input, manifest.counts.added, manifest.counts.kept) == (1, 3, 4)
    assert not any("104" in prompt_of(request) for request in server.requests)
    assert augment(tmp_path / "out", tmp_path / "again", **toy).counts.added == 0
    assert augment(easy, tmp_path / "out", **toy).tokens.bought.samples == 0


def test_a_subproblem_that_changes_nothing_else_is_confirmed_alone(easy, toy, server, tmp_path):
    augment(easy, tmp_path / "out", **toy, aspects="subproblem")
    child = kept(tmp_path / "out")[1]
    assert child["question"] == "Let $k$ be 40 + 60.\n\nWhat is 4 + $k$?"
    assert (child["subproblem"]["value"], child["subproblem"]["variable"]) == ("100", "k")
    assert (child["preservation"], len(server.requests)) == ("confirmed", 3)


def checker(parent, child, verdict="same", alone="100 100 100 100"):
    """Return a server script that gives these answers to the parent, the child and the sub-problem alone, in turn."""
    given = {}

    def script(request):
        prompt = prompt_of(request)
        if is_rewriting(request):
            reworded = "Number: 100\nSub-problem: Let $k$ be 40 + 60.\nProblem: At sea: What is 4 + $k$?"
            return saying(request, reworded) if "Sub-problem:" in prompt else None
        if "Verdict:" in prompt:
            return saying(request, f"Hmm.\n**Verdict:** {verdict}")
        if "What is $k$?" in prompt:
            answers = alone
        elif prompt.startswith("What"):
            answers = parent
        else:
            answers = child
        left = given.setdefault(prompt, answers.split())
        return reply(*({"content": rf"\boxed{{{left.pop(0)}}}"} for _ in range(request.get("n", 1))))

    return script


SOLVES, FAILS, AGREES = "104 104 104 1", "1 2 3 5", "7 7 7 1"


@pytest.mark.parametrize(
    ("aspect", "script", "outcome", "reason"),
    [
        ("term", checker(FAILS, "104 1 2 3"), "confirmed", None),
        ("term", checker(SOLVES, FAILS), "undetermined", None),
        ("term", checker(SOLVES, "7 7 7 104"), "undetermined", None),
        ("term", checker(SOLVES, AGREES), "refuted", "answer_changed"),
        ("term", checker("104 104 1 2", AGREES), "undetermined", None),
        ("term", checker(SOLVES, FAILS, "different"), "refuted", "not_equivalent"),
        ("term", checker(FAILS, FAILS, "different"), "undetermined", None),
        ("term", checker(SOLVES, SOLVES, "different"), "undetermined", None),
        ("term", checker(SOLVES, FAILS, "same or different"), "undetermined", None),
        ("subproblem", checker(SOLVES, SOLVES), "confirmed", None),
        ("subproblem", checker(SOLVES, FAILS), "undetermined", None),
        ("subproblem", checker(SOLVES, SOLVES, alone=AGREES), "refuted", "subproblem_wrong"),
        ("subproblem", checker(FAILS, SOLVES, alone="7 7 7 7"), "refuted", "subproblem_wrong"),
        ("subproblem", checker(FAILS, SOLVES, alone=AGREES), "undetermined", None),
    ],
)
def test_the_checker_refutes_only_with_the_parent_as_control(
    easy, toy, server, tmp_path, aspect, script, outcome, reason
):
    server.script = script
    augment(easy, tmp_path / "out", **toy, aspects=aspect, retries=0)
    (row,) = kept(tmp_path / "out")[1:] + rejected(tmp_path / "out")
    assert (row["preservation"], row.get("reason")) == (outcome, reason)


def test_the_checker_can_be_another_model_on_another_server(easy, toy, server, tmp_path, monkeypatch):
    monkeypatch.setenv("WRITER_KEY", "secret-of-the-writer")
    other = Server()
    other.script = lambda request: saying(request, "It is 9.") if "a term" in prompt_of(request) else None
    judge = {"model": "judge", "base_url": other.url}
    augment(easy, tmp_path / "out", **toy, api_key_env="WRITER_KEY", checker=judge, retries=0)
    other.stop()
    assert ({request["model"] for request in server.requests}, len(server.requests)) == ({"toy"}, 3)
    assert ({request["model"] for request in other.requests}, other.keys) == ({"judge"}, {"Bearer none"})
    (row,) = rejected(tmp_path / "out")
    assert (row["aspect"], row["reason"], row["preservation"]) == ("term", "answer_changed", "refuted")


def test_the_user_chooses_the_weakest_evidence_kept(easy, toy, server, tmp_path):
    server.script = lambda request: (
        None if is_rewriting(request) else saying(request, "I cannot tell what this would be.")
    )
    for level, reasons in (("undetermined", {}), ("confirmed", {"unconfirmed": 3})):
        manifest = augment(easy, tmp_path / "out", **toy, min_preservation=level)
        assert manifest.counts.reasons == reasons


@pytest.mark.parametrize(
    ("script", "reasons"),
    [
        (lambda request: saying(request, "Now, what is 4 + 100? And", "length"), {"cut_off": 6}),
        (
            lambda request: saying(request, "Tell me, if you would: what is 4 + 100?"),
            {"duplicate": 1, "no_subproblem": 2},
        ),
        (lambda request: error(400, "prompt is too long"), {"prompt_too_long": 3}),
    ],
)
def test_a_failed_rewrite_never_costs_the_parent(easy, toy, server, tmp_path, script, reasons):
    server.script = script
    assert augment(easy, tmp_path / "out", **toy).counts.reasons == reasons
    assert kept(tmp_path / "out")[0]["question"] == "What is 4 + 100?"


def test_a_retry_is_told_what_failed_but_never_the_gold(easy, toy, server, tmp_path):
    replies = [
        "At sea, what is 4 + 300?",
        "At sea, what is 4 + 100, or 104?",
        "At night, far from home, what is 4 + 100?",
    ]

    def script(request):
        if is_rewriting(request):
            attempt = len(request["messages"]) // 2
            return saying(request, [*replies, "By day, far from home: What is 4 + 100?"][attempt])
        return saying(request, "It is 9.") if "At night" in prompt_of(request) else None

    server.script = script
    manifest = augment(easy, tmp_path / "out", **toy, aspects="background", retries=3)
    dropped = {"number_altered": 1, "answer_leaked": 1, "answer_changed": 1}
    assert manifest.stats["rewrites"] == {"background": {"asked": 1, "kept": 1, "dropped": dropped}}
    *_, last = (request["messages"] for request in server.requests if is_rewriting(request))
    assert [turn["content"] for turn in last[1::2]] == replies
    assert "it has 300 for 100" in last[2]["content"]
    assert not any("104" in turn["content"] for turn in last[::2])
    assert augment(easy, tmp_path / "out", **toy, aspects="background", retries=2).counts.kept == 1


def test_a_rewrite_that_repeats_its_instructions_is_refuted(easy, toy, server, tmp_path):
    server.script = lambda request: saying(request, prompt_of(request))
    mine = "Please make this one rather more interesting for the reader. {{ question }}"
    manifest = augment(easy, tmp_path / "out", **toy, aspects="term", term_prompt=mine, retries=0)
    assert manifest.counts.reasons == {"commentary": 1}


def test_variants_differ_in_theme_and_in_sample(easy, toy, server, tmp_path):
    server.script = lambda request: saying(request, f"On day {request['seed']} of the voyage: What is 4 + 100?")
    settings = {"aspects": "background", "variants": 3, "checker": {"rollouts": 0}}
    assert augment(easy, tmp_path / "out", **toy, **settings).counts.kept == 4
    assert len({prompt_of(request) for request in server.requests}) == 3
    assert augment(easy, tmp_path / "out", **toy, **settings, background_prompt="Vary {{ question }}").counts.kept == 4


def test_aspects_compose(easy, toy, tmp_path):
    augment(easy, tmp_path / "out", **toy, aspects="background,background+term,term+certified,background+subproblem")
    parent, story, both, certified, hidden = kept(tmp_path / "out")
    assert both["question"] == f"Here is a term to think about. {story['question']}"
    assert (both["aspect"], both["parent_id"]) == ("background+term", parent["id"])
    assert (certified["aspect"], certified["preservation"]) == ("term+certified", "confirmed")
    assert "sympy" in certified["preservation_evidence"]
    assert "Here is a story" in hidden["question"]
    assert [(row["aspect"], row["reason"]) for row in rejected(tmp_path / "out")] == [("term", "intermediate")]


def test_a_later_step_may_not_give_a_hidden_value_away(easy, toy, server, tmp_path):
    telling = "A clerk recalls 100. Let $k$ be 40 + 60. What is 4 + $k$?"
    server.script = lambda request: saying(request, telling) if "a story" in prompt_of(request) else None
    manifest = augment(easy, tmp_path / "out", **toy, aspects="subproblem,subproblem+background", retries=0)
    assert manifest.counts.reasons == {"value_stated": 1}


def test_a_run_on_its_own_output_adds_the_variants_that_are_missing(easy, tmp_path):
    augment(easy, tmp_path / "one", aspects="certified")
    counts = augment(tmp_path / "one", tmp_path / "three", aspects="certified", variants=3).counts
    assert (counts.added, counts.kept) == (2, 4)


def test_nothing_is_built_on_a_refuted_step(easy, toy, server, tmp_path):
    server.script = lambda request: saying(request, "No.")
    manifest = augment(easy, tmp_path / "out", **toy, aspects="term+certified", retries=0)
    assert (manifest.counts.kept, manifest.counts.reasons) == (1, {"no_question": 1})


def test_a_template_can_be_replaced_and_the_question_stays_text(toy, server, tmp_path):
    (tmp_path / "mine.jinja").write_text("In {{ theme }}: {{ question }}")
    path = write_jsonl(tmp_path / "in.jsonl", [{"question": "What is {{ 7 * 7 }}?", "answer": "49"}])
    augment(path, tmp_path / "out", **toy, aspects="term", term_prompt=str(tmp_path / "mine.jinja"), retries=0)
    assert prompt_of(server.requests[0]).endswith(": What is {{ 7 * 7 }}?")
    with pytest.raises(HardsetError, match="term_prompt: the template should use"):
        augment(path, tmp_path / "out", **toy, term_prompt="{{ question }} is {{ answer }}")


SPECIFICATION = "-----Input-----\nTwo integers  a and b.\n\n-----Output-----\nTheir sum.\n\nExample\n1 2\n3"


def test_a_code_problem_keeps_its_specification_and_tests(toy, server, tmp_path):
    tests = {"inputs": ["1 2\n", "5 5\n"], "outputs": ["3\n", "10\n"]}
    row = {"question": f"Add 2 numbers.\n\n{SPECIFICATION}", "input_output": tests}

    def script(request):
        if is_rewriting(request):
            kind = "tally" if "abstract term" in prompt_of(request) else "story"
            return saying(request, f"A {kind} joins two numbers.\n\nInput\nSomething else.")
        return saying(request, "```python\nprint(sum(map(int, input().split())))\n```")

    server.script = script
    augment(
        write_jsonl(tmp_path / "in.jsonl", [row]),
        tmp_path / "out",
        **toy,
        aspects="background,term,subproblem,certified",
    )
    parent, *children = kept(tmp_path / "out")
    assert [child["question"] for child in children] == [
        f"A {kind} joins two numbers.\n\n{SPECIFICATION}" for kind in ("story", "tally")
    ]
    assert all(child["tests"] == parent["tests"] and child["preservation"] == "confirmed" for child in children)


@pytest.mark.parametrize(
    ("opening", "specification"),
    [
        ("The input of a mill is grain.", "### Input Format\nn"),
        ("Sort it.", "**Example 1:**\nx"),
        ("Sort it.", "Input: a list"),
        ("Sort it.", "The first line has n."),
        ("Sort it.", "It should pass this test:\nassert f(1) == 1"),
        ("", 'def f(x):\n    """Sort it."""'),
        ("", "Sort it, and print it."),
    ],
)
def test_where_a_specification_begins(opening, specification):
    assert split_statement(f"{opening}\n\n{specification}".strip()) == (opening, specification)


def test_children_are_decontaminated_against_the_benchmarks_of_curate(easy, toy, server, tmp_path):
    item = "Pilgrim Osric carries 4 lanterns and 100 candles up the abbey stairs. How many lights does Osric carry?"
    benchmark = write_jsonl(tmp_path / "exam.jsonl", [{"question": item}])
    server.script = lambda request: saying(request, item) if "a story" in prompt_of(request) else None
    settings = {"aspects": "background,term", "checker": {"rollouts": 0}}
    curate(easy, tmp_path / "curate", against=str(benchmark))
    for input, own in ((tmp_path / "curate", {}), (easy, {"against": str(benchmark)})):
        manifest = augment(input, tmp_path / "out", **toy, **settings, **own)
        assert (manifest.counts.kept, manifest.counts.reasons) == (2, {"contaminated": 1})
    benchmark.unlink()
    assert "not decontaminated" in augment(tmp_path / "curate", tmp_path / "out", **toy, **settings).notes[0]


@pytest.mark.parametrize(
    ("rewrite", "reason"),
    [
        ('"Condensate"\nProblem: What is 1 + 100?', "unchanged"),
        ('Introduce a new abstract term, "lift", for a sum. What is 1 + 100?', "commentary"),
    ],
)
def test_a_title_or_the_task_said_again_is_no_rewrite(toy, server, tmp_path, rewrite, reason):
    server.script = lambda request: saying(request, rewrite)
    augment(write_jsonl(tmp_path / "in.jsonl", sums(1)), tmp_path / "out", aspects="term", retries=0, **toy)
    assert [row["reason"] for row in rejected(tmp_path / "out")] == [reason]


def test_a_checker_that_can_confirm_nothing_is_warned_of(toy, server, problems, tmp_path):
    server.script = lambda request: None if prompt_of(request).startswith("Rewrite") else saying(request, "No idea.")
    assert "could not tell for 10" in " ".join(augment(problems, tmp_path / "out", aspects="term", **toy).notes)
