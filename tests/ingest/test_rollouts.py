import csv
import json
import random

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from hardset import HardsetError
from hardset.pipeline import curate, curriculum, export, ingest, measure, prefix, report, run, select, sft
from hardset.rollout.store.upkeep import holdings
from tests.support.dumps import DECODED, counts, expected, question, rendered, replies, verl
from tests.support.files import hardset, kept, rejected, sums, write_jsonl

NUMBERS = range(1, 11)


def ingested(rows, tmp_path, **settings):
    manifest = ingest(write_jsonl(tmp_path / "dump.jsonl", rows), tmp_path / "out", model="theirs", **settings)
    return manifest, kept(tmp_path / "out")


def each_rollout(make):
    return [make(a, text, right) for a in NUMBERS for text, right in replies(a)]


def each_problem(make):
    """Return one row for each problem, made from its number, its replies' texts, and whether each is right."""
    return [make(a, *map(list, zip(*replies(a), strict=True))) for a in NUMBERS]


def reply_text(a, place):
    text, _ = replies(a)[place]
    return text


def user(a):
    return {"role": "user", "content": question(a)}


def assistant(text):
    return {"role": "assistant", "content": text}


def harness(a, texts, **more):
    """Return a line of samples as lm-evaluation-harness logs it."""
    prompt = f"Question: What is 1 + 1?\nAnswer: 2\n\nQuestion: {question(a)}\nAnswer:"
    return {
        "doc_id": a,
        "doc": {"question": question(a), "answer": f"Add them.\n#### {a + 100}"},
        "target": f"Add them.\n#### {a + 100}",
        "arguments": {"gen_args_0": {"arg_0": prompt, "arg_1": {"until": ["Question:"]}}},
        "resps": [texts],
        "filtered_resps": ["1"],
        "metrics": ["exact_match"],
        "exact_match": 1.0,
    } | more


LAYOUTS = {
    "verl": verl(NUMBERS),
    "a row for each": each_rollout(
        lambda a, text, right: {
            "problem": question(a),
            "expected_answer": a + 100,
            "generation": text,
            "is_correct": right,
        }
    ),
    "chats": each_rollout(
        lambda a, text, right: {"messages": [user(a), assistant(text)], "answer": a + 100, "reward": right}
    ),
    "OpenR1-Math": each_problem(
        lambda a, texts, rights: {
            "problem": question(a),
            "answer": str(a + 100),
            "generations": [f"<think>\nIs it \\boxed{{{a + 100}}}?\n</think>\n{text}" for text in texts],
            "is_reasoning_complete": [True] * 4,
            "correctness_math_verify": rights,
            "correctness_llama": None,
            "finish_reasons": None,
            "messages": [user(a), assistant(texts[0])],
        }
    ),
    "an API's choices": each_problem(
        lambda a, texts, rights: {
            "prompt": [user(a)],
            "ground_truth": a + 100,
            "responses": [
                {"message": assistant(text), "finish_reason": "stop", "score": 2 * right - 1}
                for text, right in zip(texts, rights, strict=True)
            ],
        }
    ),
    "a batch's output": each_problem(
        lambda a, texts, rights: {
            "question": question(a),
            "answer": a + 100,
            "response": {"body": {"choices": [{"message": assistant(text)} for text in texts]}},
            "rewards": rights,
        }
    ),
    "a list as text under a singular name": each_problem(
        lambda a, texts, rights: {
            "question": question(a),
            "answer": a + 100,
            "output": json.dumps(texts),
            "score": json.dumps(rights),
        }
    ),
    "thinking in its own column": [
        row | {"input": row["input"] + "<think>\n", "reasoning": f"Thought {place}."}
        for place, row in enumerate(verl(NUMBERS))
    ],
    "a chat with a tool's result": each_rollout(
        lambda a, text, right: {
            "messages": [
                user(a),
                assistant("Wait."),
                user(a) | {"content": f"<tool_response>{len(text)}"},
                assistant(text),
            ],
            "answer": a + 100,
            "acc": right,
        }
    ),
    "lists as JSON text": each_problem(
        lambda a, texts, rights: {
            "question": question(a),
            "answer": a + 100,
            "completions": json.dumps(texts),
            "rewards": json.dumps([0.1 + 0.9 * right for right in rights]),
        }
    ),
}


@pytest.mark.parametrize("is_joined", [False, True])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_gives_the_same_counts(layout, is_joined, problems, tmp_path):
    manifest, rows = ingested(LAYOUTS[layout], tmp_path, problems=problems if is_joined else None)
    assert counts(rows) == expected(NUMBERS)
    assert [row["answer"] for row in rows] == [str(a + 100) for a in NUMBERS]
    assert manifest.stats["imported"] == {"counted": 40}
    assert (manifest.stats["scores"]["both"], manifest.stats["scores"]["neither"]) == (20, 20)
    assert (manifest.passed_through, manifest.policy.origin) == ([], "imported")
    assert {(row["stopped_by"], row["model_counts"][0]["model"]) for row in rows} == {("imported", "theirs")}
    assert [row["band"] for row in rows[:5]] == ["hard", "medium", "medium", "easy", "unsolved"]


@pytest.mark.parametrize("is_joined", [False, True])
@pytest.mark.parametrize("template", DECODED)
def test_the_question_is_found_in_a_rendered_chat(template, is_joined, problems, tmp_path):
    _, rows = ingested(verl(NUMBERS, template=template), tmp_path, problems=problems if is_joined else None)
    assert counts(rows) == expected(NUMBERS)


def test_a_question_may_itself_speak_of_users_and_assistants(tmp_path):
    asked = "A shop has one\nuser\nand one assistant\nwho sold 3 hats. How many hats were sold?"
    _, rows = ingested([{"input": rendered(asked), "output": "\\boxed{3}", "gts": "3"}], tmp_path)
    assert counts(rows) == {asked: (1, 1)}


def test_a_csv_file_and_a_shuffled_one_give_the_same_rows(tmp_path):
    lines = verl(NUMBERS)
    random.Random(0).shuffle(lines)
    with (tmp_path / "dump.csv").open("w", newline="", encoding="utf-8-sig") as file:
        writer = csv.DictWriter(file, list(lines[0]))
        writer.writeheader()
        writer.writerows(line | {"score": str(line["score"]).replace(".", ",")} for line in lines)
    manifest = ingest(tmp_path / "dump.csv", tmp_path / "out", model="theirs", steps="1")
    assert counts(kept(tmp_path / "out")) == expected(NUMBERS)
    assert manifest.stats["scores"]["both"] == 20


def test_lm_evals_lines_for_each_filter_count_once(problems, tmp_path):
    lines = [
        harness(a, [text for text, _ in replies(a)], filter=name) for name in ("strict", "flexible") for a in NUMBERS
    ]
    write_jsonl(tmp_path / "eval" / "samples_gsm8k_2026-01-01T00-00-00.jsonl", lines)
    (tmp_path / "eval" / "results_2026-01-01T00-00-00.json").write_text('{"results": {"gsm8k": {}}, "date": 1}')
    for joined in (None, problems):
        manifest = ingest(tmp_path / "eval", tmp_path / "out", model="theirs", problems=joined)
        assert counts(kept(tmp_path / "out")) == expected(NUMBERS)
        assert manifest.stats["imported"] == {"counted": 40, "logged twice": 40}


def test_lm_evals_log_likelihoods_are_refused(tmp_path):
    with pytest.raises(HardsetError, match="log-likelihoods"):
        ingested([harness(a, [], resps=[[["-1.5", "False"]], [["-0.2", "True"]]]) for a in NUMBERS], tmp_path)


def test_a_batch_that_trl_logs_at_several_steps_counts_once(problems, tmp_path):
    folder = tmp_path / "completions"
    folder.mkdir()
    for step, numbers in enumerate((NUMBERS[:5], NUMBERS[:5], NUMBERS[5:]), 1):
        lines = [
            {"step": step, "prompt": [user(a)], "completion": [assistant(text)], "format_reward": 1.0}
            | {"accuracy_reward": float(right), "advantage": 0.0}
            for a in numbers
            for text, right in replies(a)
        ]
        pq.write_table(pa.Table.from_pylist(lines), folder / f"completions_{step:05d}.parquet")
    with pytest.raises(HardsetError, match="--problems"):
        ingest(folder, tmp_path / "out", model="theirs")
    for steps, imported in (("", {"logged twice": 20}), ("2-", {"of other steps": 20})):
        manifest = ingest(folder, tmp_path / "out", model="theirs", problems=problems, steps=steps)
        assert counts(kept(tmp_path / "out")) == expected(NUMBERS)
        assert manifest.stats["imported"] == {"counted": 40} | imported
        assert manifest.stats["scores"]["column"] == "accuracy_reward"


@pytest.mark.parametrize(("steps", "times"), [("", 12), ("last", 1), ("last:3", 3), ("2-4,10", 4), ("9-", 4), (12, 1)])
def test_the_user_chooses_the_steps(steps, times, tmp_path):
    for step in range(1, 13):
        write_jsonl(tmp_path / "dumps" / f"{step}.jsonl", verl(NUMBERS, step))
    manifest = ingest(tmp_path / "dumps", tmp_path / "out", model="theirs", steps=steps)
    assert counts(kept(tmp_path / "out")) == expected(NUMBERS, times)
    assert {row["source"] for row in kept(tmp_path / "out")} == {"dumps"}
    assert any("--steps" in note for note in manifest.notes) == (not steps)


@pytest.mark.parametrize(
    ("rows", "settings", "message"),
    [
        (verl(NUMBERS), {"steps": "7-9"}, "from 1 to 1"),
        (verl(NUMBERS), {"steps": "early"}, "should be steps such as"),
        (LAYOUTS["chats"], {"steps": "1"}, "no column of steps"),
        (sums(3), {}, "no column of rollouts.*--response-column.*--pass-rate-column"),
        ([row | {"response": "a"} for row in verl(NUMBERS)], {}, "in 'response' or in 'output'"),
        ([row | {"model": f"m{place % 2}"} for place, row in enumerate(verl(NUMBERS))], {}, "several models: m0, m1"),
        ([row | {"outputs": "['a' 'b']"} for row in sums(3)], {}, "not JSON"),
        (verl(NUMBERS), {"rollouts": 8}, "pass_rate_column"),
    ],
)
def test_what_is_unclear_is_refused(rows, settings, message, tmp_path):
    with pytest.raises(HardsetError, match=message):
        ingested(rows, tmp_path, **settings)


def test_one_models_rollouts_are_taken_from_a_file_of_several(tmp_path):
    rows = [row | {"model": name} for name in ("org/theirs", "theirs") for row in verl(NUMBERS)]
    manifest, found = ingested(rows, tmp_path)
    assert (counts(found), manifest.stats["imported"]["of other models"]) == (expected(NUMBERS), 40)


def test_thinking_earns_nothing_and_a_failed_request_is_no_rollout(tmp_path):
    line = {"input": "user\nWhat is 1 + 100?\nassistant\n<think>\n", "gts": "101", "finish_reason": "stop"}
    outputs = [
        {"output": "Perhaps \\boxed{101}, but wait"},
        {"output": "Hm.</think>\\boxed{101}"},
        {"output": "Hm.</think>\\boxed{101} and", "finish_reason": "length"},
        {"output": "", "finish_reason": "abort"},
        {"output": None, "finish_reason": None},
        {"output": None, "finish_reason": "length"},
    ]
    manifest, (row,) = ingested([line | each for each in outputs], tmp_path)
    assert (row["successes"], row["rollouts"], row["truncated"]) == (1, 4, 2)
    assert manifest.stats["imported"]["missing or failed"] == 2


def test_a_broken_reward_shows(tmp_path):
    lines = [row | {"score": 1.0 if "What is 5 " in row["input"] else row["score"]} for row in verl(NUMBERS)]
    lines[0] |= {"score": 0.0, "output": "<script>x</script> \\boxed{101.0}"}
    manifest, _ = ingested(lines, tmp_path)
    listed = kept(tmp_path / "out", "disagreements")
    assert [(row["passed_by"], row["verdict"]) for row in listed] == [
        ("hardset", "correct"),
        *[("theirs", "wrong")] * 4,
    ]
    assert (listed[0]["where"], listed[0]["question"]) == ("dump.jsonl line 1", question(1))
    assert any(note.startswith("Warning: 'score' disagrees") for note in manifest.notes)
    page = report(tmp_path / "out").read_text()
    assert "Passed by their score alone" in page
    assert "<script>" not in page
    ingested(verl(NUMBERS), tmp_path)
    assert not (tmp_path / "out" / "disagreements").exists()


def test_only_the_columns_of_a_problem_pass_through(tmp_path):
    lines = [row | {"level": len(row["gts"]), "length": place} for place, row in enumerate(verl(NUMBERS))]
    manifest, rows = ingested(lines, tmp_path)
    assert (manifest.passed_through, counts(rows)) == (["level"], expected(NUMBERS))


def test_one_question_in_two_prompts_is_one_problem(tmp_path):
    manifest, rows = ingested([*verl(NUMBERS), *verl(NUMBERS, template="llama 3")], tmp_path)
    assert (counts(rows), manifest.stats["imported"]) == (expected(NUMBERS, 2), {"counted": 80})


def test_what_matches_no_problem_is_listed_and_never_given_to_one_that_it_contains(problems, tmp_path):
    def line(text):
        return {"prompt": f"[task 7] {text} (answer in a box, friend)", "completion": "\\boxed{101}"}

    strangers = [f"Tom has two hats. {question(1)}", f"{question(1)} Then double it.", "What is 1 + 1000?", "Who am I?"]
    strangers += [f"Hint: it is near {a + 99}. Now solve the problem yourself. {question(a)}" for a in (4, 5)]
    lines = [*(line(question(a)) for a in (1, 2, 3)), *map(line, strangers), line(strangers[0])]
    dump = write_jsonl(tmp_path / "dump.jsonl", lines)
    dump.write_text(dump.read_text() + "{broken\n")
    manifest = ingest(dump, tmp_path / "out", model="theirs", problems=problems)
    rows = kept(tmp_path / "out")
    assert [(row["successes"], row["rollouts"]) for row in rows] == [(1, 1), (0, 1), (0, 1), *[(None, None)] * 7]
    assert (manifest.stats["imported"], manifest.stats["without_counts"]) == ({"counted": 3, "unmatched": 7}, 7)
    dropped = rejected(tmp_path / "out")
    assert [row["reason"] for row in dropped] == [*["unmatched"] * 6, "unreadable"]
    assert all(text in row["question"] for text, row in zip(strangers, dropped, strict=False))
    assert dropped[0]["detail"].startswith("dump.jsonl line 4: ")
    ranked = curriculum(tmp_path / "out", tmp_path / "ranked")
    assert (ranked.counts.kept, "nothing was imported for them: 7" in " ".join(ranked.notes)) == (10, True)


def test_a_question_whose_options_are_in_a_column_is_matched(tmp_path):
    rows = [{"question": "Which is prime?", "choices": [str(a), "4", "6"], "answer": "A"} for a in (2, 3, 5)]
    problems = write_jsonl(tmp_path / "problems.jsonl", rows)
    lines = [row | {"response": f"\\boxed{{{letter}}}"} for row, letter in zip(rows, "ABA", strict=True)]
    _, found = ingested(lines, tmp_path, problems=problems)
    assert [row["successes"] for row in found] == [1, 0, 1]


def test_programs_are_judged_in_the_sandbox(tmp_path):
    tests = json.dumps({"inputs": ["1\n", "5\n"], "outputs": ["2\n", "10\n"]})
    line = {"input": "user\nRead a number, and print its double.\nassistant\n", "gts": tests}
    lines = [line | {"output": f"```python\nprint({factor} * int(input()))\n```"} for factor in (2, 3, 2)]
    _, (row,) = ingested(lines, tmp_path)
    assert (row["task_kind"], row["successes"], row["rollouts"]) == ("code", 2, 3)


def test_an_exports_own_prompts_find_their_rows_again(problems, toy, tmp_path):
    prefix(problems, tmp_path / "guided", **toy)
    export(tmp_path / "guided", tmp_path / "export")
    rows = kept(tmp_path / "export")
    assert any(row["prefix"] for row in rows)
    lines = [
        {"prompt": row["prompt"], "completion": f"\\boxed{{{row['answer'] if row['prefix'] else 0}}}"} for row in rows
    ]
    _, found = ingested(lines, tmp_path, problems=tmp_path / "guided")
    assert [(row["successes"], row["rollouts"]) for row in found] == [(bool(row["prefix"]), 1) for row in rows]


def test_every_later_stage_works_with_no_model(tmp_path):
    ingested(verl(NUMBERS), tmp_path)
    select(tmp_path / "out", tmp_path / "select", where="band <> 'easy'")
    curriculum(tmp_path / "select", tmp_path / "curriculum", keep="2")
    assert {row["question"] for row in kept(tmp_path / "curriculum") if row["phase"]} == {question(1), question(6)}
    export(tmp_path / "curriculum", tmp_path / "export", format="verl")
    card = (tmp_path / "export" / "README.md").read_text()
    assert "40 rollouts of theirs are from dump.jsonl" in card
    assert str(tmp_path) not in card
    sft(tmp_path / "curriculum", tmp_path / "sft", hard_copies=1)
    taught = {row["question"]: row["completion"][0]["content"] for row in kept(tmp_path / "sft")}
    assert taught == {question(a): reply_text(a, a % 5 - 1) for a in (1, 2, 3, 6, 7, 8)}
    assert "Step one brings us nearer" in report(tmp_path / "export").read_text()
    shown = hardset("show", tmp_path / "export", question(2)).stdout
    assert "theirs (imported) passed 2 of 4" in shown
    assert "correct, 102" in shown


def test_imported_samples_never_pass_for_bought_ones(toy, server, problems, tmp_path):
    dump = write_jsonl(tmp_path / "dump.jsonl", verl(NUMBERS))
    ingest(dump, tmp_path / "out", model="toy", problems=problems)
    after = measure(tmp_path / "out", tmp_path / "after", **toy, rollouts=4, fixed=True)
    assert (after.tokens.reused.samples, len(server.sold)) == (0, 40)
    origins = {tuple(each["origin"] for each in row["model_counts"]) for row in kept(tmp_path / "after")}
    assert origins == {("imported", "measured")}
    ranked = curriculum(tmp_path / "out", tmp_path / "ranked", **toy, rollouts=4, store=tmp_path / "other")
    assert ranked.tokens.bought.samples >= 20


def test_importing_again_stores_nothing_twice_and_a_new_gold_is_graded_anew(tmp_path):
    _, rows = ingested(verl(NUMBERS), tmp_path)
    (held,) = holdings(tmp_path / "hardset-store")
    fixed = [row | {"gts": "7000"} if row["gts"] == "105" else row for row in verl(NUMBERS)]
    _, again = ingested(fixed, tmp_path)
    assert (rows[4]["successes"], again[4]["successes"]) == (0, 1)
    assert [(each.name, each.samples) for each in holdings(tmp_path / "hardset-store")] == [
        ("theirs (imported)", held.samples)
    ]


def test_a_recipe_ingests_and_the_cards_commands_make_it_again(problems, tmp_path):
    curate(problems, tmp_path / "curate")
    write_jsonl(tmp_path / "dump.jsonl", verl(NUMBERS))
    (tmp_path / "recipe.toml").write_text(
        'input = "dump.jsonl"\n[policy]\nmodel = "ours"\n[ingest]\nmodel = "theirs"\nproblems = "./curate"\n[export]\n'
    )
    manifests = run(tmp_path / "recipe.toml", tmp_path / "run")
    assert [step.stage for step in manifests["export"].lineage()] == ["curate", "ingest", "export"]
    card = (tmp_path / "run" / "README.md").read_text()
    assert "hardset ingest dump.jsonl --out 2-ingest \\\n      --model theirs \\\n      --problems 1-curate\n" in card
    assert "from\nproblems.jsonl" in card


def test_problems_that_differ_only_in_a_story_or_a_tasks_own_column_stay_apart(tmp_path, monkeypatch):
    stories = [
        {"Body": f"Ann has {n} hats and buys none", "Question": "How many has she?", "Answer": 3}
        for n in ("3", "three")
    ]
    lines = [row | {"output": f"\\boxed{{{place}}}", "length": place} for row in stories for place in range(4)]
    manifest, rows = ingested(lines, tmp_path)
    assert ([row["rollouts"] for row in rows], manifest.passed_through) == ([4, 4], [])
    assert rows[0]["question"].startswith("Ann has 3 hats")
    (tmp_path / "sums.py").write_text("def grade(response, row):\n    return response == str(row['target_sum'])\n")
    monkeypatch.chdir(tmp_path)
    lines = [
        {"question": "Say the sum.", "target_sum": n, "output": str(k), "length": k} for n in (1, 2) for k in range(3)
    ]
    parted, _ = ingested(lines, tmp_path, grader="sums:grade", task="sums")
    assert "--rollout-columns" in " ".join(parted.notes)
    _, rows = ingested(lines, tmp_path, grader="sums:grade", task="sums", rollout_columns="length")
    assert [(row["target_sum"], row["successes"], row["rollouts"]) for row in rows] == [(1, 1, 3), (2, 1, 3)]


def test_a_gold_or_options_that_are_not_the_problems_are_never_passed_over(tmp_path):
    choice = {"question": "Which is prime?", "choices": ["4", "5", "6"], "answer": "B", "key": 3}
    rows = [
        {"question": "Find x.", "answer": "3", "key": 1},
        {"question": "Find y.", "answer": "1/2", "key": 2},
        choice,
    ]
    problems = write_jsonl(tmp_path / "problems.jsonl", rows)
    lines = [rows[0] | {"answer": gold, "output": f"\\boxed{{{gold}}}"} for gold in ("3.0", "40")]
    lines += [rows[1] | {"answer": "7", "output": "\\boxed{0.5}"}]
    lines += [choice | {"choices": ["5", "4", "6"], "answer": "A", "output": "\\boxed{A}"}]
    manifest, found = ingested(lines, tmp_path, problems=problems, join="key")
    assert [(row["successes"], row["rollouts"]) for row in found] == [(1, 1), (1, 1), (None, None)]
    assert ["gold 40" in row["detail"] for row in rejected(tmp_path / "out")] == [True, False]
    assert "with 7 for 1/2" in " ".join(manifest.notes)


def test_a_template_may_show_a_problems_options_or_tests_in_its_own_way(tmp_path):
    choices = [{"question": "Which is prime?", "choices": [str(a), "40", "60"], "answer": "A"} for a in (2, 3, 5)]
    code = [{"text": f"Write f, to add {n}.", "test_list": [f"assert f(0) == {n}"], "code": ""} for n in (1, 2)]
    write_jsonl(tmp_path / "problems" / "choices.jsonl", choices)
    write_jsonl(tmp_path / "problems" / "code.jsonl", code)
    lines = [{"prompt": f"Quiz! Which is prime? [a] {a} [b] 40 [c] 60 Go!", "output": "\\boxed{A}"} for a in (2, 5)]
    lines += [{"prompt": "Quiz! Which is prime? [a] 40 [b] 3 [c] 60 Go!", "output": "\\boxed{A}"}]
    lines += [
        {
            "prompt": f"{row['text']} It must pass:\n{row['test_list'][0]}",
            "output": "```python\nf = lambda x: x + 1\n```",
        }
        for row in code
    ]
    _, rows = ingested(lines, tmp_path, problems=tmp_path / "problems")
    assert [row["successes"] for row in rows] == [1, None, 1, 1, 0]


def test_copies_of_a_problem_share_its_rollouts_which_count_once(tmp_path):
    problems = write_jsonl(tmp_path / "problems.jsonl", sums(2) * 2)
    manifest, rows = ingested(verl([1, 2]), tmp_path, problems=problems)
    assert ([row["successes"] for row in rows], manifest.stats["imported"]) == ([1, 2, 1, 2], {"counted": 8})


def test_lm_evals_folders_of_two_models_are_not_pooled(tmp_path):
    for name, answer in (("org__small", 0), ("org__big", 101)):
        write_jsonl(tmp_path / "eval" / name / "samples_gsm8k.jsonl", [harness(1, [f"\\boxed{{{answer}}}"])])
    ingest(tmp_path / "eval", tmp_path / "out", model="org/small")
    assert counts(kept(tmp_path / "out")) == {question(1): (0, 1)}


def test_a_reference_is_no_thinking_and_an_end_token_no_part_of_a_reply(tmp_path):
    lines = [row | {"reasoning": "By hand.", "output": row["output"] + "<|im_end|>"} for row in verl([4])]
    ingested(lines, tmp_path)
    sft(tmp_path / "out", tmp_path / "sft")
    assert [row["completion"][0]["content"] for row in kept(tmp_path / "sft")] == [reply_text(4, 3)]
