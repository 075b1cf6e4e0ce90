"""The layouts of published sets: verl's wrapping, contests' tests, and images."""

import base64
import json
import pickle
import zlib

import datasets
import pytest
from PIL import Image

from hardset import HardsetError
from hardset.curate.settings import Reading
from hardset.curate.source import Source
from hardset.pipeline import curate, export
from hardset.verify import grade
from tests.support.files import kept, rejected, write_jsonl

QUESTION = "Write 3/4 as a decimal. Express your answer to the nearest tenth."
ADD = "print(sum(map(int, input().split())))"


@pytest.fixture
def read(tmp_path):
    return lambda *rows, **settings: list(Source(str(write_jsonl(tmp_path / "in.jsonl", rows)), Reading(**settings)))


def verl(content, truth):
    chat = [{"role": "system", "content": "Be careful."}, {"role": "user", "content": content}]
    return {"data_source": "mine", "prompt": chat, "reward_model": {"style": "rule", "ground_truth": truth}}


@pytest.mark.parametrize(
    "wrapping",
    [
        "{}",
        "{} Let's think step by step and output the final answer within \\boxed{{}}.",
        '{} Let\'s think step by step and output the final answer after "####".',
        "{}\nPlease reason step by step, and put your final answer within \\boxed{{}}.",
        "Solve the following problem step by step. The last line of your reply should be Answer: $Answer, where $Answer"
        ' is the result.\n\n{}\n\nRemember to put your answer on its own line after "Answer:".',
        "{} The reasoning MUST BE within <think> </think> tags. The final answer MUST BE put in \\boxed{{}}.",
    ],
)
@pytest.mark.parametrize(
    "question", [QUESTION, "Evaluate $x^2$", "Let us walk 5 stairs step by step. How far is that?"]
)
def test_instructions_are_stripped_and_the_problem_is_not(read, wrapping, question):
    ((problem, _),) = read(verl(wrapping.format(question), "025"))
    assert (problem.question, problem.answer, problem.source, problem.extra) == (question, "25", "mine", {})


@pytest.mark.parametrize(
    "question",
    [
        "How much do 3 pens cost? Give your answer in cents inside \\boxed{}.",
        "A cube has side 2. Give the volume of the cube in \\boxed{}.",
        "Work out step by step how many edges a cube has.",
    ],
)
def test_an_instruction_that_holds_part_of_the_problem_stays(read, question):
    problem, _ = read(verl(f"{question} Put your answer in $\\boxed{{}}$.", "1"))[0]
    assert problem.question == question


def test_a_ground_truth_may_hold_a_solution_or_tests(read):
    tests = json.dumps({"inputs": [[1, 2]], "outputs": [[3]], "fn_name": "add"})
    prompt = "Put your solution inside a code block.\n\nAdd.\n\nStarter code:\n```python\ndef add(a, b):\n```"
    rows = read(verl("Q", {"solution": "So \\boxed{4}.", "target": ""}), verl(prompt, tests), verl("R", "{1, 2}"))
    math, code, braces = (problem for problem, _ in rows)
    assert (math.answer, math.solution, braces.answer) == ("4", "So \\boxed{4}.", "{1, 2}")
    assert (code.question, code.starter_code) == ("Add.", "def add(a, b):")
    assert code.tests["cases"] == [{"input": "[1, 2]", "output": "3"}]


def test_rival_columns_must_agree(read):
    _, fault = read({"question": "Q  1", "problem": "Q 1", "answer": "$2$", "final_answer": ["2"]})[0]
    assert fault is None
    problem, _ = read({"question": None, "problem": "Q", "answer": "2"})[0]
    assert problem.question == "Q"
    with pytest.raises(HardsetError, match=r"'question' or in 'problem'; its columns are .*--question-column"):
        read({"question": "Q", "problem": "R", "answer": "2"})
    with pytest.raises(HardsetError, match="'answer' or in 'ground_truth'"):
        read({"question": "Q", "answer": "2", "ground_truth": "3"})


def test_a_flag_reaches_into_a_column(read):
    ((problem, _),) = read({"Task": "Q", "info": {"gold": 7}}, question_column="task", answer_column="info.gold")
    assert (problem.question, problem.answer, problem.extra) == ("Q", "7", {"info": {"gold": 7}})


def test_codecontests(tmp_path):
    row = {
        "description": "Add.",
        "public_tests": {"input": ["1 2"], "output": ["3"]},
        "private_tests": {"input": [], "output": []},
        "generated_tests": {"input": ["2 2"], "output": ["4"]},
        "solutions": {"language": [1, 3, 3], "solution": ["print 3", "print(3)", ADD]},
        "time_limit": {"seconds": 1, "nanos": 500_000_000},
        "memory_limit_bytes": 256_000_000,
    }
    curate(write_jsonl(tmp_path / "in.jsonl", [row]), tmp_path / "out")
    (found,) = kept(tmp_path / "out")
    tests = found["tests"]
    assert (found["solution"], len(tests["cases"]), tests["time_limit"], tests["memory_limit"]) == (ADD, 2, 1.5, 256e6)


class Opens:
    """An object that creates a file when it is unpickled."""

    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return open, (str(self.path), "w")


def test_livecodebench_is_read_without_unpickling(read, tmp_path):
    def row(private):
        return {
            "question_content": "Repeat.",
            "starter_code": "class Solution:\n    def repeat(self, items, times):",
            "public_test_cases": json.dumps([{"input": "[1]\n2", "output": "[1, 1]", "testtype": "functional"}]),
            "private_test_cases": base64.b64encode(zlib.compress(pickle.dumps(private))).decode(),
            "metadata": '{"func_name": "repeat"}',
        }

    hidden = json.dumps([{"input": '["a"]\n1', "output": '["a"]', "testtype": "functional"}])
    (problem, _), (_, fault) = read(row(hidden), row(Opens(tmp_path / "made")))
    assert len(problem.tests["cases"]) == 2
    assert grade(f"{problem.starter_code}\n        return items * times", tests=problem.tests)
    assert (fault.reason, (tmp_path / "made").exists()) == ("unreadable", False)


def test_images_travel_with_their_problem(tmp_path):
    (tmp_path / "in" / "figures").mkdir(parents=True)
    for colour in ("red", "blue"):
        Image.new("RGB", (4, 4), colour).save(tmp_path / "in" / "figures" / f"{colour}.png")
    (tmp_path / "in" / "private.png").write_text("not an image")
    names = ["figures/red.png", "figures\\blue.png", "figures/none.png", "private.png", "https://example.org/a.png"]
    rows = [
        {"image": name, "problem": "<image>Find x.", "solution": f"<answer> {n} </answer>"}
        for n, name in enumerate(names)
    ]
    curate(write_jsonl(tmp_path / "in" / "rows.jsonl", rows), tmp_path / "curate")
    assert [row["reason"] for row in rejected(tmp_path / "curate")] == [
        "missing_figure",
        "unreadable",
        "missing_figure",
    ]
    (tmp_path / "in").rename(tmp_path / "gone")
    export(tmp_path / "curate", tmp_path / "export", format="verl")
    loaded = datasets.load_dataset(str(tmp_path / "export"), split="train", cache_dir=str(tmp_path / "cache"))
    seen = [(row["question"], row["answer"], row["images"][0].getpixel((0, 0))) for row in loaded]
    assert seen == [("Find x.", "0", (255, 0, 0)), ("Find x.", "1", (0, 0, 255))]
    assert loaded[0]["prompt"][0]["content"].startswith("<image>Find x.")

    as_on_the_hub = datasets.Dataset.from_list([{"problem": "Find x.", "answer": "0", "image": loaded[0]["images"][0]}])
    as_on_the_hub.to_parquet(tmp_path / "hub.parquet")
    curate(tmp_path / "hub.parquet", tmp_path / "again")
    assert kept(tmp_path / "again")[0]["images"][0]["bytes"].startswith(b"\x89PNG")
