"""Thinking earns nothing. The marks are those of vLLM 0.35's reasoning parsers, of OpenThoughts, and a few more."""

import pickle

import pytest
from tokenizers import Tokenizer, decoders, models
from transformers import PreTrainedTokenizerFast

from hardset import HardsetError
from hardset.data.problem import Problem
from hardset.rollout.request import Completion
from hardset.tasks import grader as built_in
from hardset.train.rows import accuracy_reward
from hardset.verify import grade, reward, verl_reward
from hardset.verify.reasoning import decode, split_reasoning
from hardset.verify.settings import Grading

# What comes before the thinking, between it and the reply, and after the reply.
MARKS = [
    ("<think>", "</think>", ""),
    ("<think>", "</think>\n<response>\n", "\n</response>"),
    ("<think:6124c78e>", "</think:6124c78e>", ""),
    ("<thinking>", "</thinking>", ""),
    ("<thought>", "</thought>", ""),
    ("<reasoning>", "</reasoning>", ""),
    ("<THINK>", "</THINK>", ""),
    ("<longcat_think>", "</longcat_think>", "</longcat_s>"),
    ("<|inner_prefix|>", "<|inner_suffix|>", "<|assistant_end|>"),
    ("<|think|>", "<|end|><|begin|>assistant<|content|>", "<|end|>"),
    ("<seed:think>", "</seed:think>", "<seed:eos>"),
    ("<mm:think>", "</mm:think>", ""),
    ("<ifm|think>", "</ifm|think>", ""),
    ("<ifm|think_faster>", "</ifm|think_faster>", ""),
    ("[THINK]", "[/THINK]", "</s>"),
    ("◁think▷", "◁/think▷", ""),
    (
        "<|open|>think<|sep|>",
        "<|close|>think<|sep|><|open|>response<|sep|>",
        "<|close|>response<|sep|><|close|>message<|sep|>",
    ),
    ("<|channel>thought\n", "<channel|>", "<turn|>"),
    ("<|START_THINKING|>", "<|END_THINKING|><|START_RESPONSE|>", "<|END_RESPONSE|>"),
    ("<|plamo:begin_think:plamo|>", "<|plamo:end_think:plamo|>", "<|plamo:tag|>"),
    ("<|content_thinking|>", "<|end_message|><|message_model|><|content_text|>", "<|end_message|>"),
    ("<|begin_of_thought|>", "<|end_of_thought|>\n\n<|begin_of_solution|>\n", "\n<|end_of_solution|>"),
    (" to=self<|message|>", "<|eom|><|start|>assistant to=user<|message|>", "<|eot|>"),
    (" to=self", "assistant to=user", ""),
    ("<|channel|>analysis<|message|>", "<|end|><|start|>assistant<|channel|>final<|message|>", "<|return|>"),
    ("analysis", "assistantfinal", ""),
    ("Here is my thought process:", "Here is my response:", ""),
]
PROGRAM = "Draft:\n```python\nprint({})\n```\n"
TASKS = {
    "math": ("So \\boxed{24}", "So \\boxed{11}", {"answer": "24"}),
    "choice": ("So \\boxed{B}", "So \\boxed{A}", {"answer": "B", "options": ["red", "blue"]}),
    "code": (PROGRAM.format(24), PROGRAM.format(11), {"tests": {"inputs": [""], "outputs": ["24\n"]}}),
}


@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize(("opening", "closing", "end"), MARKS, ids=[opening for opening, _, _ in MARKS])
def test_only_the_reply_is_graded(opening, closing, end, task):
    right, wrong, problem = TASKS[task]
    assert grade(opening + wrong + closing + right + end, **problem)
    assert not grade(opening + right + closing + "I give up." + end, **problem)
    assert not grade(opening + right, **problem)


@pytest.mark.parametrize(("opening", "closing", "end"), MARKS, ids=[opening for opening, _, _ in MARKS])
def test_the_reply_is_free_of_marks(opening, closing, end):
    thinking, reply = split_reasoning(f"{opening}Add them.{closing}24{end}", with_asked_for=True)
    assert thinking.startswith("Add them.")
    assert reply.strip() == "24"


@pytest.mark.parametrize(
    ("text", "reply"),
    [
        ("Maybe 24[/THINK]11", "11"),
        ("Maybe 24assistantfinal11", "11"),
        ("It is 11. <think>Or 24", "It is 11. "),
        ("<think>a</think>11<think>Or 24", "11"),
        ("<think>a</think>24<think>No.</think>11", "11"),
        ("[THINK]Maybe</think>24", ""),
        ("<think>Here is my response: 24", ""),
        ("analysis of the cases gives 24", "analysis of the cases gives 24"),
        ("So 24. Here is my response: done", "So 24. Here is my response: done"),
        ("I leave out `<think>`. It is 24", "I leave out `<think>`. It is 24"),
    ],
)
def test_marks_that_are_missing_repeated_or_mixed(text, reply):
    _, found = split_reasoning(text)
    assert found == reply


def test_the_setting_adds_marks_for_every_reward():
    texts, marks = ["<s1>\\boxed{4}", "<s1>\\boxed{5}</s1>4"], ["<s1>", "</s1>"]
    assert reward(texts, answer=["4", "4"]) == [1, 0]
    assert reward(texts, answer=["4", "4"], thinking_marks=marks) == [0, 1]
    assert [grade(text, "4", thinking_marks="<s1>, </s1>").reward for text in texts] == [0, 1]
    assert [verl_reward("", text, "4", thinking_marks=marks) for text in texts] == [0, 1]
    with pytest.raises(HardsetError, match="thinking_marks: should be an opening mark"):
        grade("4", "4", thinking_marks="<s1>")


def test_the_setting_reaches_a_users_grader(tmp_path, monkeypatch):
    (tmp_path / "says_four.py").write_text("def check(response, row):\n    return '4' in response\n")
    monkeypatch.chdir(tmp_path)
    graders = [
        built_in.open_grader(Grading(grader="says_four:check", thinking_marks=marks)) for marks in (None, "<a>,</a>")
    ]
    assert [grader.grade("<a>4</a>5", Problem.new("Q", "4")).passed for grader in graders] == [True, False]
    assert [grader.version for grader in graders] == ["says_four:check/None", "says_four:check/None/<a>,</a>"]
    for grader in graders:
        grader.close()


def test_a_users_grader_sees_the_tags_that_its_prompt_asked_for(tmp_path, monkeypatch):
    (tmp_path / "has_form.py").write_text("def check(response, row):\n    return response.startswith('<reasoning>')\n")
    monkeypatch.chdir(tmp_path)
    stored = Completion.from_text("<reasoning>Add.</reasoning><answer>4</answer>", False, 0, 0)
    assert grade(stored.text, "4", grader="has_form:check")


def test_new_rules_change_a_verdicts_key_and_not_a_phases(monkeypatch):
    grader, problem = built_in.open_grader(Grading()), Problem.new("Q", "4")
    key, training_key = grader.key(problem), grader.training_key(problem)
    assert built_in.open_grader(Grading(thinking_marks="<a>,</a>")).training_key(problem) != training_key
    monkeypatch.setattr(built_in, "RULES", built_in.RULES + 1)
    assert grader.key(problem) != key
    assert grader.training_key(problem) == training_key


def test_marks_that_are_special_tokens_survive_in_sampling_and_training():
    letters = Tokenizer(models.BPE({chr(code): code - 32 for code in range(32, 127)}, []))
    letters.decoder = decoders.Fuse()
    tokenizer = PreTrainedTokenizerFast(tokenizer_object=letters)
    tokenizer.add_tokens(["[THINK]", "[/THINK]", "<other>", "</s>"], special_tokens=True)
    tokens = tokenizer.encode("[THINK]\\boxed{4}[/THINK]It is 5.</s>")
    sample = Completion.from_text(decode(tokenizer, tokens[:-1]), False, 0, 0)
    assert (sample.reasoning, sample.text) == ("\\boxed{4}", "It is 5.")
    assert decode(tokenizer, tokenizer.encode("It is<other> 5.")) == "It is 5."

    as_trl_decodes = [{"role": "assistant", "content": tokenizer.decode(tokens, skip_special_tokens=True)}]
    accuracy = accuracy_reward(built_in.open_grader(Grading()), lambda: tokens[-1:], tokenizer=lambda: tokenizer)
    problems = [pickle.dumps(Problem.new("Q", gold)) for gold in ("4", "5")]
    assert accuracy([as_trl_decodes] * 2, [tokens] * 2, problems) == [0, 1]
