"""What a command tells a user who follows its suggestions, and knows nothing else."""

import json
import shlex

import pytest

from hardset import pipeline
from hardset.errors import HardsetError
from tests.support.commands import printed_by
from tests.support.files import kept, sums, write_jsonl

CHOICES = [
    {"question": f"Which of these is {number}?", "choices": [str(number), "one", "two"], "answer": "A"}
    for number in range(10, 14)
]
PROGRAMS = [
    {"question": "Write double(n).", "tests": [f"assert double({n}) == {2 * n}" for n in range(7)]},
    {"question": "Print the sum of two numbers.", "tests": {"inputs": ["1 2", "3 4"], "outputs": ["3", "7"]}},
    {"question": "Write half(n).", "tests": "from solution import half\n\ndef test_half():\n    assert half(4) == 2\n"},
]


@pytest.fixture
def paid_run(server, tmp_path):
    write_jsonl(tmp_path / "in.jsonl", sums(20))
    (tmp_path / "recipe.toml").write_text(
        f'input = "in.jsonl"\nbudget_dollars = 50\n[policy]\nmodel = "toy"\nbase_url = "{server.url}"\n'
        "input_price = 10\noutput_price = 20\nmax_tokens = 100\n[measure]\n[export]\n"
    )
    return ("run", tmp_path / "recipe.toml", "--out", tmp_path / "run")


def test_advice_after_a_paid_run_keeps_its_cap_and_does_not_train_the_providers_model(paid_run):
    values = json.loads(printed_by(*paid_run, "--json"))
    paid = [each["command"] for each in values["advice"] if "--output-price" in each["command"]]
    assert paid
    assert all("--budget-dollars 50" in command for command in paid)
    assert values["next"].endswith("--model MODEL")


def test_a_rerun_says_what_the_stored_samples_had_cost(paid_run):
    cost = json.loads(printed_by(*paid_run, "--json"))["stages"][0]["cost"]
    assert f"Cost: $0.0000. The samples that it reused from the store are worth ${cost:,.4f}" in printed_by(*paid_run)


def test_replacing_another_set_is_said_and_a_rerun_is_not(tmp_path, caplog):
    first, second = (write_jsonl(tmp_path / f"{count}.jsonl", sums(count)) for count in (3, 4))
    for _ in range(2):
        pipeline.export(first, tmp_path / "export", format="verl")
    assert "replaced" not in caplog.text
    pipeline.export(first, tmp_path / "export")
    assert "held rows for verl, which are now replaced" in caplog.text
    pipeline.export(second, tmp_path / "export")
    assert f"held rows from {first}, which are now replaced" in caplog.text


@pytest.mark.parametrize("validation", [0, 2])
def test_an_export_for_verl_says_if_no_row_is_held_out(problems, tmp_path, validation):
    pipeline.curate(problems, tmp_path / "curate", validation=validation)
    notes = pipeline.export(tmp_path / "curate", tmp_path / "export", format="verl").notes
    assert any("data.val_files" in note for note in notes) == (not validation)


@pytest.mark.parametrize(("has_solutions", "command"), [(True, "prefix"), (False, "export")])
def test_prefix_is_suggested_only_if_there_are_solutions_to_cut(toy, tmp_path, has_solutions, command):
    rows = [row if has_solutions else row | {"solution": None} for row in sums(10)]
    input = write_jsonl(tmp_path / "in.jsonl", rows)
    model = ("--model", "toy", "--base-url", toy["base_url"])
    values = json.loads(printed_by("measure", input, "--out", tmp_path / "measure", *model, "--json"))
    assert values["next"].split()[1] == command
    assert any("hardset prefix" in each["command"] for each in values["advice"]) == has_solutions


def test_the_command_that_ingest_suggests_keeps_what_teaches(tmp_path):
    replies = [["101", "101"], ["102", "0"], ["0", "1"]]
    rows = [row | {"responses": responses} for row, responses in zip(sums(3), replies, strict=True)]
    input = write_jsonl(tmp_path / "in.jsonl", rows)
    values = json.loads(printed_by("ingest", input, "--out", tmp_path / "ingest", "--model", "m", "--json"))
    printed_by(*shlex.split(values["next"])[1:])
    assert [row["answer"] for row in kept(tmp_path / "select")] == ["102"]


def test_multiple_choice_in_a_mixed_set_is_explained(toy, tmp_path):
    input = write_jsonl(tmp_path / "in.jsonl", [*sums(10), *CHOICES])
    assert "--allow multiple_choice" in printed_by("curate", input, "--out", tmp_path / "curate")
    model = ("--model", "toy", "--base-url", toy["base_url"])
    assert "lucky guesses" in printed_by("measure", input, "--out", tmp_path / "measure", *model)
    pipeline.export(tmp_path / "measure", tmp_path / "export")
    assert "The prompt for multiple_choice:" in (tmp_path / "export" / "README.md").read_text()


def test_tests_are_shown_and_those_that_no_solution_has_checked_are_counted(tmp_path):
    printed = printed_by("curate", write_jsonl(tmp_path / "in.jsonl", PROGRAMS), "--out", tmp_path / "out")
    assert "whose tests could not be checked: 3" in printed
    assert "5: assert double(4) == 8\n  and 2 more tests" in printed_by("show", tmp_path / "out", "double")
    assert "2: the input '3 4' should give '7'" in printed_by("show", tmp_path / "out", "the sum")
    assert "assert half(4) == 2" in printed_by("show", tmp_path / "out", "half(n)")


def test_a_grader_that_is_named_as_a_file_is_explained(problems, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "words.py").write_text("def grade(response, row):\n    return True\n")
    with pytest.raises(HardsetError, match=r"leave out the \.py"):
        pipeline.curate(problems, tmp_path / "out", grader="words.py:grade")


def test_a_suggestion_spares_an_earlier_folder_and_keeps_its_group_size(problems, toy, tmp_path):
    pipeline.measure(problems, tmp_path / "measure", **toy, group_size=4)
    command = ("augment", tmp_path / "measure", "--out", tmp_path / "harder", "--aspects", "certified")
    suggested = json.loads(printed_by(*command, "--compare", "0", "--json"))["next"]
    assert f"--out {tmp_path / 'harder-measure'} " in suggested
    assert suggested.endswith("--group-size 4")
