"""Chats, instruction sets and golds in forms of their own. The files in cases/ are model-labelled."""

import json
from pathlib import Path

import pytest

from hardset.errors import HardsetError
from hardset.pipeline import curate, export
from hardset.verify import open_r1_reward, reward, verl_reward
from tests.support.files import kept, rejected, write_jsonl

CASES = Path(__file__).parent / "cases"
QUESTION = "A baker packs 7 trays with 12 rolls each. How many rolls are packed?"
GOLDS = ["84", "7", "11", "\\frac{1}{36}"]


@pytest.fixture
def curated(tmp_path):
    def read(input, **settings):
        path = CASES / input if isinstance(input, str) else write_jsonl(tmp_path / "in.jsonl", input)
        curate(path, tmp_path / "out", **settings)
        return kept(tmp_path / "out")

    return read


@pytest.fixture
def rewards(tmp_path):
    """Reward some answers to one curated row, through each of the three exports."""

    def of(place, *answers):
        replies, found = [f"\\boxed{{{answer}}}" for answer in answers], []
        for format in ("trl", "open-r1", "verl"):
            export(tmp_path / "out", tmp_path / format, format=format)
            row = kept(tmp_path / format)[place]
            columns = {name: [value] * len(replies) for name, value in row.items()}
            if format == "verl":
                gold = row["reward_model"]["ground_truth"]
                found.append([verl_reward(row["data_source"], reply, gold, row["extra_info"]) for reply in replies])
            else:
                found.append((reward if format == "trl" else open_r1_reward)(replies, **columns))
        assert found[0] == found[1] == found[2]
        return found[0]

    return of


@pytest.mark.parametrize(
    "name",
    [
        "alpaca_input.json",
        "messages_gold.jsonl",
        "messages_only.jsonl",
        "orz_eval_from_value.json",
        "orz_train_pairs.json",
        "sharegpt.json",
    ],
)
def test_a_chat_or_instruction_set_is_read_with_no_flags(curated, rewards, name):
    rows = curated(name)
    assert rows[0]["question"] == QUESTION
    assert [row["answer"] for row in rows] == GOLDS
    assert rewards(0, "84", "85") == [1, 0]


def test_alpacas_question_is_the_instruction_and_the_input(curated):
    assert [(row["question"], row["answer"]) for row in curated("alpaca_split_answer.json")] == [
        ("Find the mean of these numbers.\n\n2, 4, 9", "5"),
        ("Find the median of these numbers.\n\n1, 8, 3", "3"),
        ("What is 6 times 7?", "42"),
    ]


def test_a_chat_of_several_rounds_is_a_reject(curated, tmp_path):
    one = [{"role": "user", "content": QUESTION}, {"role": "assistant", "content": "\\boxed{84}"}]
    assert len(curated([{"messages": one}, {"messages": one + one}])) == 1
    assert "one user turn, found 2" in rejected(tmp_path / "out")[0]["detail"]


def test_options_in_a_column_join_the_question(curated, rewards):
    rows = curated("choices_column.jsonl", allow="multiple_choice")
    assert [row["answer"] for row in rows] == ["B", "C", "A"]
    assert "63" in rows[0]["question"]
    assert rewards(0, "B", "A") == [1, 0]


def test_a_unit_in_brackets_is_no_part_of_the_gold(curated, rewards, tmp_path):
    assert [row["answer"] for row in curated("unit_in_brackets.jsonl")] == ["11", "15"]
    assert [row["reason"] for row in rejected(tmp_path / "out")] == ["duplicate"]
    assert rewards(1, "15", "15 \\text{ inches}", "30") == [1, 1, 0]


@pytest.mark.parametrize(
    ("written", "gold"),
    [
        ("7 [cm]", "7"),
        ("11\u00a0(jars)", "11"),
        ("11(jars)", "11"),
        ("2.5 (square feet)", "2.5"),
        ("3 (boys); 4 (girls)", "3, 4"),
        ("3 (million)", "3 million"),
        ("2 (mod 5)", "2 (mod 5)"),
        ("2 (x)", "2 (x)"),
        ("5 (pi)", "5 (pi)"),
        ("2 (ab)", "2 (ab)"),
        ("8 (x-rays)", "8"),
        ("6 (4th graders)", "6"),
    ],
)
def test_what_stands_in_brackets_goes_only_if_it_is_a_unit(curated, written, gold):
    assert curated([{"question": "Work it out for the class.", "answer": written}])[0]["answer"] == gold


def test_any_of_skyworks_alternatives_is_right(curated, rewards):
    assert [row["answer"] for row in curated("skywork_alternatives.jsonl")] == ["\\frac{1}{2}", "3"]
    assert rewards(0, "\\frac12", "0.5", "0.4") == [1, 1, 0]
    assert rewards(1, "3", "C", "4") == [1, 1, 0]


def test_elsewhere_a_list_is_one_answer_in_parts_and_the_doubt_is_told(curated, rewards, caplog):
    rows = [{"question": "Find the roots of $x^2 - 5x + 6$.", "answer": ["2", "3"]}]
    curated(rows)
    assert "--gold-lists alternatives" in caplog.text
    assert rewards(0, "3, 2", "2") == [1, 0]
    caplog.clear()
    curated(rows, gold_lists="alternatives")
    assert "--gold-lists" not in caplog.text
    assert rewards(0, "3", "2", "5") == [1, 1, 0]


def test_a_nested_list_keeps_its_pairs(curated, rewards):
    curated("nested_list_gold.jsonl")
    assert rewards(0, "(1,2),(3,4)", "(3,4),(1,2)", "4,1,3,2", "(2,1),(4,3)") == [1, 1, 0, 0]


def test_a_nested_list_in_a_cell_is_read_too(curated, rewards):
    curated([{"question": "Find all pairs (x, y).", "answer": "[[1, 2], [3, 4]]"}])
    assert rewards(0, "(1,2),(3,4)", "[[1, 2], [3, 4]]", "4,1,3,2") == [1, 1, 0]


@pytest.mark.parametrize(
    "row",
    [
        {"question": QUESTION, "reference_answer": "84", "response": "\\boxed{85}"},
        {"prompt": QUESTION, "label": "84", "response": "\\boxed{85}"},
        {"prompt": QUESTION, "label": True, "response": "\\boxed{84}"},
        {"instruction": QUESTION, "output": "\\boxed{85}", "gt": 84},
        {"messages": [{"role": "user", "content": QUESTION}], "metadata": {"expected_answer": "84"}},
        {"prompt": QUESTION, "verification_info": '{"ground_truth": "84"}'},
        {"problem": QUESTION, "solution": "So \\boxed{84}.", "test_cases": None},
        {"problem": QUESTION, "solution": "So $\\boxed{84}$ or $\\boxed{\\textbf{(C)}}$."},
        {"problem": QUESTION, "solution": "Multiply.\nFinal Answer: The final answer is 84. I hope it is correct."},
        {"question": f"b'{QUESTION}\\n'", "answer": "b'84\\n'"},
    ],
)
def test_the_gold_is_found_where_a_set_keeps_it(curated, row):
    assert [(each["question"], each["answer"]) for each in curated([row])] == [(QUESTION, "84")]


def test_indented_objects_are_read(curated):
    assert [row["answer"] for row in curated("indented_objects.jsonl")] == ["4", "8", "12"]


def test_the_instruction_to_write_code_goes(curated):
    assert curated("code_instruction_left.jsonl")[0]["question"] == "Read two integers and print their sum."


@pytest.mark.parametrize(
    "frame",
    [
        "<|im_start|>system\nBe brief.<|im_end|>\n<|im_start|>user\n%s<|im_end|>\n<|im_start|>assistant\n<think>\n",
        "<|begin_of_text|><|start_header_id|>user<|end_header_id|>\n\n%s<|eot_id|>",
        "<s>[INST] %s [/INST]",
        "<bos><start_of_turn>user\n%s<end_of_turn>\n<start_of_turn>model\n",
        "<\uff5cUser\uff5c>%s<\uff5cAssistant\uff5c><think>",
        "A conversation between User and Assistant. The Assistant thinks first. User: %s Assistant: <think>",
        "### Instruction:\n%s\n\n### Response:",
        "Question: %s\nAnswer:",
        "%s /no_think",
        "user: %s",
        "Question:\n%s\nAnswer:\nLet's think step by step.",
        "Question: What is 1 + 1?\nAnswer: 2\n\nQuestion: What is 2 + 2?\nAnswer: It is 4.\n\nQuestion: %s",
        "Q: What is 1 + 1?\nA: 2\n\nQ: %s\nA:",
        "The last line should be: 'The final answer is $\\boxed{ANSWER}$. I hope it is correct' (without quotes).\n%s",
        "%s Output the final answer within \\boxed{}. Think for 512 tokens.",
        "%s Return the final answer in <answer> </answer> tags, for example <answer> (1 + 2) / 3 </answer>.",
        "%s\nGive the final numeric answer on the last line as #### <number>.",
        '%s\nRespond in JSON with the keys "reasoning" and "answer".',
        "%s\n\u8bf7\u9010\u6b65\u63a8\u7406\uff0c\u5e76\u5c06\u7b54\u6848\u653e\u5728\\boxed{}\u4e2d\u3002",
        "%s\n\nTranslate the above text into English, and output the translation directly.",
        "%s Please reason step by step, and put your final answer within \\boxed{}. /think",
    ],
)
def test_a_templates_marks_go(curated, frame):
    rows = [{"question": frame % QUESTION, "answer": "84"}]
    assert curated(rows)[0]["question"] == QUESTION
    assert curated(rows, keep_instructions=True)[0]["question"] == (frame % QUESTION).strip()


@pytest.mark.parametrize(
    "question",
    [
        "User: 3 files. Admin: 4 files. How many files are there in all?",
        "How many points are drawn? [asy]pair[] mid;\nmid[0] = (0, 1);\neq = 2;[/asy]",
        "I think of a number, and half of it is 3.5. What is it?",
        "Find the cost of 7 pens at a cent each. Express your answer in cents.",
    ],
)
def test_words_that_only_look_like_marks_stay(curated, question):
    assert curated([{"question": question, "answer": "7"}])[0]["question"] == question


@pytest.mark.parametrize(
    ("name", "damage"),
    [
        ("corrupt_degree_gold.jsonl", ("cut short", "control character")),
        ("backslash_n.jsonl", ("control character",)),
        ("spreadsheet_damage.csv", ("spreadsheet", "missing answer")),
    ],
)
def test_every_damaged_row_is_a_reject_that_names_the_damage(tmp_path, name, damage):
    with pytest.raises(HardsetError, match="kept no rows"):
        curate(CASES / name, tmp_path / "out")
    details = [row["detail"] for row in rejected(tmp_path / "out")]
    header_lines = 1 if name.endswith(".csv") else 0
    assert len(details) == len((CASES / name).read_text().splitlines()) - header_lines
    assert all(any(word in detail for word in damage) for detail in details)


def test_a_date_is_a_sound_gold_where_one_is_asked_for(curated):
    assert len(curated([{"question": "What is the date a day after 1/1/2024?", "answer": "01/02/2024"}])) == 1


def test_a_folder_names_every_file_that_it_left_out(tmp_path, caplog):
    write_jsonl(tmp_path / "set" / "train.jsonl", [{"question": QUESTION, "answer": "84"}])
    write_jsonl(tmp_path / "set" / "test.jsonl", [{"question": "What is 2 + 2?", "answer": "4"}])
    (tmp_path / "set" / "more.xlsx").write_text("")
    (tmp_path / "set" / ".old.jsonl").write_text("")
    (tmp_path / "set" / "dataset_info.json").write_text(json.dumps({}))
    manifest = curate(tmp_path / "set", tmp_path / "out")
    assert set(manifest.input.left_out) == {"test.jsonl", "more.xlsx", ".old.jsonl", "dataset_info.json"}
    assert all(name in caplog.text for name in manifest.input.left_out)
    assert manifest.counts.input == 1
