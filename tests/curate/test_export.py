import json
import shlex

import datasets
import pytest
from huggingface_hub import DatasetCard

from hardset import HardsetError
from hardset.pipeline import augment, curate, curriculum, export, grade, ingest, measure, prefix
from hardset.verify import open_r1_reward, reward, verl_reward
from tests.support.files import hardset, kept, sums, write_jsonl
from tests.support.tiny import save_tiny_model


def test_the_prompt_is_the_one_that_was_measured(server, toy, tmp_path):
    template = tmp_path / "prompt.jinja"
    template.write_text("Solve: {{ question }}\n", encoding="utf-8-sig")
    rows = [{"question": "What is 4 + 1? {{ 7 * 7 }} {% raw %}", "answer": "5"}]
    measure(write_jsonl(tmp_path / "in.jsonl", rows), tmp_path / "m", **toy, prompt=str(template), system="Be brief.")
    template.unlink()
    export(tmp_path / "m", tmp_path / "out")
    (row,) = kept(tmp_path / "out")
    assert row["prompt"] == server.requests[0]["messages"]
    assert row["prompt"][1]["content"] == "Solve: What is 4 + 1? {{ 7 * 7 }} {% raw %}"
    export(tmp_path / "out", tmp_path / "again")
    assert kept(tmp_path / "again") == [row]


def test_datasets_opens_the_folder_by_its_card(toy, problems, tmp_path):
    measure(problems, tmp_path / "m", **toy, fixed=True)
    export(tmp_path / "m", tmp_path / "out", license="mit")
    loaded = datasets.load_dataset(str(tmp_path / "out"), split="train", cache_dir=str(tmp_path / "cache"))
    assert loaded.to_list() == kept(tmp_path / "out")
    card = DatasetCard.load(tmp_path / "out" / "README.md")
    assert card.data.license == "mit"
    assert "| measure | policy | toy | 160 | 800 |" in card.text
    assert "| unsolved | no success | 2 |" in card.text
    assert str(tmp_path) not in card.content
    assert toy["base_url"] not in card.content


def test_users_text_stays_text_in_the_card(toy, tmp_path):
    nasty = "<b>x|y [a](b) {{ 1 }}"
    path = write_jsonl(tmp_path / f"{nasty}.jsonl", sums(2))
    measure(path, tmp_path / "m", **toy | {"model": nasty}, prompt="```\n<script>{{ question }}")
    export(tmp_path / "m", tmp_path / "out", title=f"{nasty}\n---\nlicense: other")
    card = DatasetCard.load(tmp_path / "out" / "README.md")
    assert (card.data.pretty_name, card.data.license) == (f"{nasty}\n---\nlicense: other", None)
    prose = "\n".join(line for line in card.text.splitlines() if not line.startswith("    "))  # not code blocks
    assert not any(markup in prose for markup in ("<b>", "x|y", "[a]", "\n<script>"))


ADD = "```python\nprint(sum(map(int, input().split())))\n```"
HUGE = 10**30
MIXED = [
    ({"question": "Halve 1.", "answer": "$1/2$", "solution": "Cut it."}, "\\boxed{0.5}"),
    ({"question": "Add.", "tests": {"inputs": ["1 2"], "outputs": ["3"]}}, ADD),
    (
        {"question": "Pair.", "tests": {"inputs": [["a,\n]", HUGE]], "outputs": [[["a,\n]", HUGE]]], "fn_name": "f"}},
        "```python\ndef f(a, b): return [a, b]\n```",
    ),
    ({"question": "Twice.", "tests": ["assert f(2) == 4"]}, "```python\ndef f(a): return 2 * a\n```"),
]


@pytest.mark.parametrize("format", ["trl", "verl", "open-r1"])
def test_each_trainers_reward_reads_its_export_and_hardset_reads_it_back(tmp_path, format):
    rows = [row | {"completions": "theirs"} for row, _ in MIXED]
    curate(write_jsonl(tmp_path / "in.jsonl", rows), tmp_path / "curate", allow="constant_output")
    export(tmp_path / "curate", tmp_path / "out", format=format)
    columns = datasets.load_dataset(str(tmp_path / "out"), split="train", cache_dir=str(tmp_path / "cache")).to_dict()
    for responses, expected in (([response for _, response in MIXED], 1), (["\\boxed{7}"] * 4, 0)):
        if format == "verl":
            truths = [each["ground_truth"] for each in columns["reward_model"]]
            rewards = list(map(verl_reward, columns["data_source"], responses, truths, columns["extra_info"]))
        else:
            chats = [[{"role": "assistant", "content": text}] for text in responses]
            rewards = (reward if format == "trl" else open_r1_reward)(completions=chats, **columns)
        assert rewards == [expected] * 4
    curate(tmp_path / "out" / "data", tmp_path / "back", allow="constant_output")
    back = kept(tmp_path / "back")
    for row in back:
        row["completions"] = row.pop("source_completions")
    assert back == kept(tmp_path / "curate")


def test_verl_is_given_a_scorer_that_fits_or_none(tmp_path):
    path = write_jsonl(tmp_path / "in.jsonl", [row for row, _ in MIXED])
    manifest = export(path, tmp_path / "out", format="verl")
    rows = kept(tmp_path / "out")
    assert [row["data_source"] for row in rows] == ["DigitalLearningGmbH/MATH-lighteval", "apps", "apps", "hardset"]
    assert rows[0]["reward_model"] == {"style": "rule", "ground_truth": "1/2"}
    assert json.loads(rows[2]["reward_model"]["ground_truth"])["inputs"] == [f'"a,\\n]"\n{HUGE}']
    assert "cannot judge 1 rows" in manifest.notes[0]
    export(path, tmp_path / "out", format="verl", prompt="{{ question }} End with Answer: and the answer.")
    assert kept(tmp_path / "out")[0]["data_source"] == "math_dapo"


def test_open_r1s_own_columns_are_enough(tmp_path):
    export(write_jsonl(tmp_path / "in.jsonl", [row for row, _ in MIXED[:2]]), tmp_path / "out", format="open-r1")
    rows = kept(tmp_path / "out")
    assert rows[0]["problem"] == rows[0]["prompt"][0]["content"]
    own = {name: [row[name] for row in rows] for name in ("solution", "verification_info")}
    assert open_r1_reward([response for _, response in MIXED[:2]], **own) == [1, 1]


def test_stock_trl_trains_a_step_with_its_own_reward_and_ours_and_its_log_is_ingested(tmp_path):
    from trl import GRPOConfig, GRPOTrainer
    from trl.rewards import accuracy_reward

    rows = [{"question": f"Say 3, for the {n}th time.", "answer": "3", "solution": "So\n#### 3"} for n in (4, 5)]
    export(write_jsonl(tmp_path / "in.jsonl", rows), tmp_path / "out")
    problems = datasets.load_dataset(str(tmp_path / "out"), split="train", cache_dir=str(tmp_path / "cache"))
    model = save_tiny_model(tmp_path / "model", words=["\\boxed{3}", "\\boxed{4}"])
    sizes = {"max_steps": 1, "num_generations": 32, "per_device_train_batch_size": 64, "max_completion_length": 1}
    sizes |= {"log_completions": True, "num_completions_to_print": 1}
    config = GRPOConfig(str(tmp_path / "trl"), use_cpu=True, bf16=False, report_to="none", logging_steps=1, **sizes)
    trainer = GRPOTrainer(str(model), [reward, accuracy_reward], config, train_dataset=problems)
    trainer.train()
    step = trainer.state.log_history[0]
    assert 0 < step["rewards/reward/mean"] == step["rewards/accuracy_reward/mean"] < 1
    assert step["grad_norm"] > 0
    ingested = ingest(tmp_path / "trl" / "completions", tmp_path / "ingest", model="tiny", problems=tmp_path / "out")
    scores = ingested.stats["scores"]
    assert [row["rollouts"] for row in kept(tmp_path / "ingest")] == [32, 32]
    assert (scores["both"], scores["both"] + scores["neither"]) == (64 * step["rewards/reward/mean"], 64)


def test_long_prompts_are_warned_of(tiny_model, tmp_path):
    path = write_jsonl(tmp_path / "in.jsonl", [*sums(2), {"question": "Count " * 600, "answer": "600"}])
    assert export(path, tmp_path / "out").notes == []
    assert (
        "estimate (--tokenizer counts them), 1 prompts are over"
        in export(path, tmp_path / "out", format="verl").notes[0]
    )
    counted = export(path, tmp_path / "out", tokenizer=str(tiny_model), max_prompt_tokens=5)
    assert (counted.stats["prompts"]["over_limit"], counted.counts.kept) == (3, 3)


def test_validation_rows_are_measured_and_left_out_of_all_that_trains(server, toy, tmp_path):
    curate(write_jsonl(tmp_path / "in.jsonl", sums(20)), tmp_path / "curate", validation=0.5)
    assert augment(tmp_path / "curate", tmp_path / "augment", **toy, aspects="term").counts.added == 10
    curriculum(tmp_path / "curate", tmp_path / "curriculum", **toy, rollouts=4, fixed=True, keep=[9, 2])
    prefix(tmp_path / "curriculum", tmp_path / "prefix", **toy)
    export(tmp_path / "prefix", tmp_path / "out")
    rows = kept(tmp_path / "out")
    held_out = [row for row in rows if row["split"] == "validation"]
    assert [(row["rollouts"], row["phase"], row["prefix"]) for row in held_out] == [(4, 0, None)] * 10
    assert 0 in {row["successes"] for row in held_out}
    assert kept(tmp_path / "out", "phase-2") == [row for row in rows if row["phase"] == 2] != []
    export(tmp_path / "curate", tmp_path / "out")
    assert not list((tmp_path / "out").glob("phase-*"))


def test_the_cards_commands_make_the_same_rows(toy, problems, tmp_path):
    curate(problems, tmp_path / "c", sample=6, validation=0.5, allow=["proof", "yes_no"], seed=3)
    prompt = "It's:\n{{ question }}"
    measure(tmp_path / "c", tmp_path / "m", **toy, rollouts=4, prompt=prompt, strict=True, extra_body={"a": {"b": 1}})
    export(tmp_path / "m", tmp_path / "out", format="open-r1")
    card = (tmp_path / "out" / "README.md").read_text()
    assert "partial(open_r1_reward, strict=True)" in card
    script = card[card.index("    hardset curate") : card.index("## Model-written")].replace("\n    ", "\n")
    words = shlex.split(script.replace("\\\n", "").replace("SERVER_URL", toy["base_url"]))
    starts = [place for place, word in enumerate(words) if word == "hardset"]
    for start, end in zip(starts, [*starts[1:], None], strict=True):
        assert hardset(*words[start + 1 : end], cwd=tmp_path).returncode == 0
    assert kept(tmp_path / "3-export") == kept(tmp_path / "out")


def test_grade_keeps_every_row(tmp_path):
    pairs = [("4", "\\boxed{4}"), ("4", "It is 5."), ("4", None), ("", "4"), ("4", 4)]
    path = write_jsonl(tmp_path / "in.jsonl", [{"answer": answer, "response": text} for answer, text in pairs])
    grade(path, tmp_path / "out")
    assert [(row["passed"], row["verdict"]) for row in kept(tmp_path / "out")] == [
        (True, "correct"),
        (False, "wrong"),
        (False, "no_answer"),
        (None, "ungradable"),
        (True, "correct"),
    ]
    with pytest.raises(HardsetError, match="no column 'output'"):
        grade(path, tmp_path / "out", response_column="output")
