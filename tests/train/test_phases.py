import pickle
import re
import subprocess

import pytest
import torch
from transformers import AutoModelForCausalLM

from hardset import HardsetError
from hardset.data.problem import Problem
from hardset.pipeline import measure, report, select, train
from hardset.tasks.grader import BuiltInGrader
from hardset.train import config, worker
from hardset.train.checkpoints import Checkpoints
from hardset.train.rows import accuracy_reward
from hardset.train.settings import TrainSettings
from hardset.verify.settings import Grading
from tests.support.files import HARDSET, kept, rejected, write_jsonl
from tests.support.tiny import save_tiny_model


def weights(folder):
    return torch.nn.utils.parameters_to_vector(AutoModelForCausalLM.from_pretrained(folder).parameters())


@pytest.fixture
def run(tiny_model, tmp_path):
    phases = {"1": 0, "2": 0, "1 1": 1, "2 1": 2, "2" * 95: 2}
    rows = [Problem.new(question, "1", phase=last).row() for question, last in phases.items()]
    path = write_jsonl(tmp_path / "in.jsonl", rows)
    small = {"steps": 2, "group_size": 16, "prompts_per_step": 3, "batch_size": 24, "max_tokens": 5}

    def run(out="out", **settings):
        settings = {"model": tiny_model, "prompt": "{{ question }}", "learning_rate": 1e-2, **small, **settings}
        return train(path, tmp_path / out, **settings)

    return run


@pytest.mark.parametrize("algorithm", ["grpo", "dgpo"])
def test_each_phase_trains_on_its_rows_even_if_fewer_than_a_batch(run, tiny_model, tmp_path, algorithm):
    manifest = run(algorithm=algorithm, group_size="16,24")
    phases = [(step["phase"], step["rows"], step["rollouts"]) for step in manifest.stats["training"]]
    assert phases == [(0, 4, 96), (1, 2, 144), (2, 1, 144)]
    models = [weights(tiny_model), *(weights(tmp_path / "out" / f"phase-{number}") for number in range(3))]
    assert len({tuple(model.tolist()) for model in models}) == 4
    assert weights(tmp_path / "out" / "final").equal(models[-1])
    assert [row["reason"] for row in rejected(tmp_path / "out")] == ["prompt_too_long"]


def test_a_phase_whose_record_is_damaged_or_newer_is_left_alone(run, tmp_path):
    run(steps="1,0")
    record, trained = tmp_path / "out" / "phase-0" / "hardset_phase.json", weights(tmp_path / "out" / "final")
    for text, message in (('{"format_ver', "is damaged"), ("[]", "is damaged"), ('{"format_version": 2}', "upgrade")):
        record.write_text(text)
        with pytest.raises(HardsetError, match=rf"hardset_phase\.json.*{message}"):
            run(steps="1,0")
    assert weights(tmp_path / "out" / "final").equal(trained)


def test_only_the_phases_that_changed_are_trained_again(run, tmp_path):
    assert run().stats["steps_run"] == 6
    assert run().stats["steps_run"] == 0
    assert run(batch_size=12, trl={"vllm_gpu_memory_utilization": 0.2}).stats["steps_run"] == 0
    with pytest.raises(HardsetError, match="would replace the model"):
        run(model=str(tmp_path / "out" / "final"))
    assert run(steps="2,2,1").stats["steps_run"] == 1
    assert run(steps="2,2,0").stats["steps_run"] == 0
    assert (tmp_path / "out" / "final").resolve().name == "phase-1"
    assert not (tmp_path / "out" / "phase-2").exists()


@pytest.mark.parametrize(
    "settings",
    [
        {"steps": "1,4,0"},
        {"steps": "1,4,0", "selection": "adaptive", "refill": 2, "prompts_per_step": 1, "batch_size": 8},
    ],
)
def test_an_interrupted_phase_resumes_from_its_last_whole_checkpoint(run, tmp_path, monkeypatch, settings):
    settings = settings | {"save_steps": 1}
    run("whole", **settings)
    steps = []

    def on_step_end(self, args, state, control, **_):
        steps.append(state.global_step)
        if len(steps) == 4:
            (tmp_path / args.output_dir / "checkpoint-3").mkdir()  # as if killed while saving
            raise KeyboardInterrupt

    monkeypatch.setattr(worker._Progress, "on_step_end", on_step_end)
    with pytest.raises(KeyboardInterrupt):
        run(**settings)
    run(**settings)
    assert steps == [1, 1, 2, 3, 3, 4]
    torch.testing.assert_close(weights(tmp_path / "out" / "final"), weights(tmp_path / "whole" / "final"))
    resumed, whole = (Checkpoints(tmp_path / name).record("phase-1") for name in ("out", "whole"))
    assert resumed.counts == whole.counts != {}


def test_adaptive_selection_trains_on_what_is_live_and_leaves_its_counts(tmp_path):
    """The model never writes a 9."""
    rows = [{"question": "1" * n, "answer": "1" if n < 3 else "9"} for n in range(1, 13)]
    path, model = write_jsonl(tmp_path / "in.jsonl", rows), save_tiny_model(tmp_path / "model", words="1")
    shared = {"model": model, "prompt": "{{ question }}", "max_tokens": 4}
    measure(path, tmp_path / "measure", **shared, rollouts=64)
    small = {"steps": 4, "group_size": 64, "prompts_per_step": 2, "batch_size": 64}
    manifest = train(tmp_path / "measure", tmp_path / "out", **shared, **small, selection="adaptive")
    (phase,) = manifest.stats["training"]
    assert (phase["rollouts"], phase["live_groups"] > 0.8) == (4 * 2 * 64, True)
    select(tmp_path / "out", tmp_path / "select", where="successes('training') > 0")
    assert [row["question"] for row in kept(tmp_path / "select")] == ["1", "11"]
    assert [each["origin"] for each in kept(tmp_path / "select")[0]["model_counts"]] == ["training", "measured"]
    assert "2 problems were trained on more than once" in report(tmp_path / "out").read_text()
    assert (
        train(tmp_path / "measure", tmp_path / "out", **shared, **small, selection="adaptive").stats["steps_run"] == 0
    )


def test_a_refilled_phase_counts_every_rollout(run, tmp_path):
    (phase,) = run(steps="3,0", refill=3, group_size=2, prompts_per_step=1).stats["training"]
    counts = Checkpoints(tmp_path / "out").record("phase-0").counts
    assert phase["rollouts"] > 3 * 2
    assert sum(own.steps for own in counts.values()) > 3
    assert run(steps="3,0", group_size=2, prompts_per_step=1).stats["steps_run"] == 3


def test_it_says_when_nothing_was_learnt(tiny_model, tmp_path):
    path = write_jsonl(tmp_path / "in.jsonl", [{"question": "1", "answer": "9"}])
    settings = {"steps": 1, "prompts_per_step": 1, "max_tokens": 4, "prompt": "{{ question }}"}
    assert "nothing is being learnt" in train(path, tmp_path / "out", model=tiny_model, **settings).notes[0]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"trl": {"betta": 0.1}}, "nearest is 'trl.beta'"),
        ({"trl": {"num_generations": 4}}, "use group_size"),
        ({"trl": {"loss_type": "grpo"}}, "dgpo needs"),
        ({"temperature": 0}, "temperature above 0"),
        ({"processes": 5}, "5 processes cannot share"),
        ({"lora": {"rank": 2}}, "unknown setting 'lora.rank'"),
        ({"sft_epochs": 1}, "no row of .* can be taught"),
        ({"steps": 0}, "nothing to train"),
    ],
)
def test_bad_settings_are_named(run, settings, message):
    with pytest.raises(HardsetError, match=message):
        run(**settings)


def test_the_reward_follows_the_rules_of_measure():
    grader = BuiltInGrader(Grading())
    replies = [[{"role": "assistant", "content": text}] for text in ("It is 4.", "It is 5.", "It is 4", "It is 4.")]
    problems = [pickle.dumps(Problem.new("2 + 2?", answer)) for answer in ("4", "4", "4", "proof")]
    reward = accuracy_reward(grader, lambda: [9])
    assert reward(replies, [[1, 9], [1, 9], [1, 1], [1, 9]], problems) == [1, 0, 0, None]
    grader.close()


@pytest.fixture
def misranked(tmp_path):
    """The model never writes a 9, so the problems that the input ranks easiest are the hardest."""
    rows = [Problem.new("1" * n, "1", phase=2) for n in (1, 2, 3)] + [
        Problem.new("2" * n, "9", phase=1) for n in (1, 2)
    ]
    rows += [row.child("prefix", row.question, prefix="2", phase=row.phase) for row in (rows[0], rows[3])]
    rows += [Problem.new("2 2", "9", phase=0), Problem.new("1 2", "9", phase=1)]
    path = write_jsonl(tmp_path / "in.jsonl", [row.row() | {"kind": row.answer} for row in rows])
    prompts = {"prompt": "{{ question }}", "guided_prompt": "{{ question }} {{ prefix }}"}
    model = save_tiny_model(tmp_path / "model", words="1")
    small = {"model": model, "group_size": 64, "prompts_per_step": 8, "batch_size": 512, "max_tokens": 4}
    return lambda **settings: train(path, tmp_path / "out", **prompts | small | {"rerank_rollouts": 64} | settings)


@pytest.mark.slow
def test_survivors_are_ranked_again_by_the_current_model(misranked, tmp_path):
    stats = misranked(steps=1).stats
    assert [row["phase"] for row in kept(tmp_path / "out")] == [1, 1, 1, 2, 2, 1, 2, 0, 2]
    (ranking,) = stats["reranked"]
    assert (ranking["problems"], ranking["from_training"], ranking["replaced"]) == (6, 0, 3)
    assert [(phase["rows"], phase["reward"]) for phase in stats["training"]][2] == (4, 0)
    assert all(phase["guided_reward"] is not None for phase in stats["training"])
    again = misranked(steps=1)
    assert (again.stats["steps_run"], again.tokens.bought.samples) == (0, 0)
    assert misranked(steps=1, rerank_rollouts=0).stats["steps_run"] == 1
    assert [row["phase"] for row in kept(tmp_path / "out")] == [2, 2, 2, 1, 1, 2, 1, 0, 1]


def test_ranking_again_takes_a_prior_and_trains_no_finished_phase_again(misranked, tmp_path):
    plain = misranked(steps="0,1,1").stats["reranked"][0]["sampled"]
    phases = [row["phase"] for row in kept(tmp_path / "out")]
    stats = misranked(steps="0,1,1", prior="kind").stats
    assert (stats["steps_run"], [row["phase"] for row in kept(tmp_path / "out")]) == (0, phases)
    assert stats["reranked"][0]["sampled"] < plain


def test_late_training_rollouts_are_not_bought_again(misranked):
    stats = misranked(steps="0,4,1").stats
    assert stats["reranked"] == [{"after": 1, "problems": 6, "from_training": 6 * 64, "sampled": 0, "replaced": 3}]
    assert stats["training"][0]["rollouts"] == 4 * 8 * 64


def test_an_unsolved_problem_joins_a_hard_phase_only_with_evidence(misranked, tmp_path):
    misranked(steps="1,1,0", rerank_from=0)
    assert {row["question"]: row["phase"] for row in kept(tmp_path / "out")}["2 2"] == 0


def test_lora_leaves_whole_models(run, tiny_model, tmp_path):
    run(steps="1,1,0", lora={"r": 2})
    before, after = (AutoModelForCausalLM.from_pretrained(each) for each in (tiny_model, tmp_path / "out" / "final"))
    assert before.lm_head.weight.equal(after.lm_head.weight)
    assert not weights(tiny_model).equal(weights(tmp_path / "out" / "final"))
    assert not (tmp_path / "out" / "final" / "adapter_config.json").exists()


@pytest.mark.slow
def test_a_killed_run_resumes_in_its_phase_and_takes_its_workers_with_it(tiny_model, tmp_path):
    rows = [Problem.new("1" * n, "1", phase=1).row() for n in (1, 2)]
    command = [*HARDSET, "train", write_jsonl(tmp_path / "in.jsonl", rows), "--out", tmp_path / "out"]
    command += ["--model", tiny_model, "--prompt", "{{ question }}"]
    command += ["--max-tokens=4", "--prompts-per-step=2", "--save-steps=5", "--processes=2", "--steps=0,24"]
    command += ["--selection=adaptive"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        assert any(line.startswith("step 12:") for line in process.stderr)
        process.kill()
        assert "step 24:" not in process.stderr.read()  # the read ends only when the workers have exited
    steps = re.findall(
        r"step (\d+): reward", subprocess.run(command, capture_output=True, text=True, check=True).stderr
    )
    resumed_at = int(steps[0])
    assert (resumed_at % 5, resumed_at > 10, steps[-1]) == (1, True, "24")
    assert weights(tmp_path / "out" / "final").isfinite().all()
    counts = Checkpoints(tmp_path / "out").record("phase-1").counts
    assert [(own.steps, own.last_rollouts) for own in counts.values()] == [(24, 8)] * 2, "both processes pick alike"


def test_a_gpu_brings_bf16_vllm_and_a_process_each(monkeypatch, tmp_path):
    for name, value in {"is_available": True, "is_bf16_supported": True, "device_count": 4}.items():
        monkeypatch.setattr(torch.cuda, name, lambda value=value: value)
    monkeypatch.setattr(config, "find_spec", lambda _: True)
    monkeypatch.setattr(config, "_built", lambda kind, table, values: values)
    values = config.grpo_config(TrainSettings(), tmp_path, None, 100)
    assert (values["bf16"], values["use_vllm"], values["vllm_max_model_length"]) == (True, True, 2148)
    assert 4 * values["per_device_train_batch_size"] * values["gradient_accumulation_steps"] == 32 * 8
    assert not config.grpo_config(TrainSettings(trl={"use_vllm": False}), tmp_path, None, 100)["use_vllm"]
