import json

import pytest

from hardset.pipeline import curate, curriculum, export, grade, measure, prefix, train
from tests.support.files import kept, rejected, write_jsonl
from tests.support.server import prompt_of, saying
from tests.support.tiny import save_tiny_model

PROGRAM = "import sys\nnumbers = sys.stdin.read().split()\ntotal = sum(map(int, numbers))\nprint(total)\n"
TESTS = {"inputs": ["1 2"], "outputs": ["3"]}
LAYOUTS = {
    "apps": {
        "question": "Add.",
        "input_output": json.dumps(TESTS),
        "solutions": json.dumps([PROGRAM]),
        "starter_code": "",
    },
    "apps lines": {
        "question": "Add.",
        "input_output": {"inputs": [["1", "2"]], "outputs": [["3"]]},
        "solutions": [PROGRAM],
    },
    "codecontests": {"problem": "Add.", "tests": TESTS, "solution": PROGRAM},
    "open-r1": {
        "problem": "Add.",
        "verification_info": {
            "language": "python",
            "test_cases": [{"input": "1 2", "output": "3", "type": "stdin_stdout"}],
        },
        "solution": PROGRAM,
    },
    "humaneval": {
        "prompt": 'def add(a, b):\n    """Add."""\n',
        "entry_point": "add",
        "canonical_solution": "    return a + b\n",
        "test": "def check(candidate):\n    assert candidate(1, 2) == 3",
    },
    "mbpp": {
        "text": "Add.",
        "code": "def sum(a, b):\r\n\treturn a + b",
        "test_list": ["assert sum(1, 2) == 3"],
        "test_setup_code": "",
    },
}


@pytest.mark.parametrize("row", LAYOUTS.values(), ids=LAYOUTS)
def test_a_layouts_reference_passes_its_tests_after_a_trip_through_shards(tmp_path, row):
    curate(write_jsonl(tmp_path / "in.jsonl", [row]), tmp_path / "curate", allow="constant_output")
    grade(tmp_path / "curate", tmp_path / "out", response_column="solution")
    (graded,) = kept(tmp_path / "out")
    assert (graded["verdict"], graded["reward"], graded["answer"]) == ("correct", 1, "")


def test_math_and_code_share_a_file_and_bad_tests_are_rejects(tmp_path):
    rows = [{"tests": TESTS}, {"answer": "4"}, {"tests": ""}, {"tests": "{broken"}]
    curate(
        write_jsonl(tmp_path / "in.jsonl", [row | {"question": f"Q{n}"} for n, row in enumerate(rows)]),
        tmp_path / "out",
        allow="constant_output",
    )
    assert [(row["answer"], bool(row["tests"])) for row in kept(tmp_path / "out")] == [("", True), ("4", False)]
    assert [row["reason"] for row in rejected(tmp_path / "out")] == ["no_tests", "unreadable"]


def test_code_goes_through_every_stage(server, toy, tmp_path):
    editorial = "First read all of the numbers.\nThen split them and total them.\nThat is all there is to this problem."
    solutions = {"Easy.": PROGRAM, "Hard.": PROGRAM, "Explained.": editorial, "Broken.": "x = 1\ny = 2\nprint(0)"}
    rows = [{"question": question, "tests": TESTS, "solution": text} for question, text in solutions.items()]

    def script(request):
        helped = "Easy" in prompt_of(request) or "split" in prompt_of(request)
        return saying(request, f"```python\n{PROGRAM if helped else 'print(0)'}\n```")

    server.script = script
    measure(write_jsonl(tmp_path / "in.jsonl", rows), tmp_path / "measure", **toy, rollouts=2)
    curriculum(tmp_path / "measure", tmp_path / "curriculum", keep=1)
    prefix(tmp_path / "curriculum", tmp_path / "prefix", **toy, trial_rollouts=2)
    export(tmp_path / "prefix", tmp_path / "export")
    found = kept(tmp_path / "export")
    assert [(row["question"], row["pass_rate"], row["phase"], row["prefix"]) for row in found] == [
        ("Easy.", 1, 0, None),
        ("Hard.", 0, 1, None),
        ("Hard.", 1, 1, "```python\nimport sys\nnumbers = sys.stdin.read().split()"),
        ("Explained.", 0, 0, None),
        ("Explained.", 1, 0, "First read all of the numbers.\nThen split them and total them."),
        ("Broken.", 0, 0, None),
    ]
    prompt = found[2]["prompt"][0]["content"]
    assert (prompt.count("```"), "reads standard input" in prompt, "boxed" in prompt) == (2, True, False)

    model = save_tiny_model(tmp_path / "model", words=["print(3)", "print(4)"])
    small = {"steps": 1, "group_size": 64, "prompts_per_step": 2, "batch_size": 64, "max_tokens": 2}
    manifest = train(tmp_path / "export", tmp_path / "train", model=model, code_prompt="{{ question }}", **small)
    assert 0 < manifest.stats["training"][0]["reward"] < 1
