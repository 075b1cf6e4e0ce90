import pickle

import pytest
import torch
from transformers import AutoModelForCausalLM

from hardset import HardsetError
from hardset.data.problem import Problem
from hardset.pipeline import train
from hardset.train import phase
from hardset.train.rows import accuracy_reward
from hardset.verify.grader import BuiltInGrader
from hardset.verify.settings import Grading
from tests.support.files import rejected, write_jsonl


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


def test_only_the_phases_that_changed_are_trained_again(run, tmp_path):
    assert run().stats["steps_run"] == 6
    assert run().stats["steps_run"] == 0
    assert run(steps="2,2,1").stats["steps_run"] == 1
    assert run(steps="2,2,0").stats["steps_run"] == 0
    assert (tmp_path / "out" / "final").resolve().name == "phase-1"
    assert not (tmp_path / "out" / "phase-2").exists()


def test_an_interrupted_phase_resumes_from_its_last_whole_checkpoint(run, tmp_path, monkeypatch):
    settings = {"steps": "1,4,0", "save_steps": 1}
    run("whole", **settings)
    steps = []

    def on_step_end(self, args, state, control, **_):
        steps.append(state.global_step)
        if len(steps) == 4:
            (tmp_path / args.output_dir / "checkpoint-3").mkdir()  # as if killed while saving
            raise KeyboardInterrupt

    monkeypatch.setattr(phase._Progress, "on_step_end", on_step_end)
    with pytest.raises(KeyboardInterrupt):
        run(**settings)
    run(**settings)
    assert steps == [1, 1, 2, 3, 3, 4]
    torch.testing.assert_close(weights(tmp_path / "out" / "final"), weights(tmp_path / "whole" / "final"))


def test_it_says_when_nothing_was_learnt(tiny_model, tmp_path):
    path = write_jsonl(tmp_path / "in.jsonl", [{"question": "1", "answer": "9"}])
    settings = {"steps": 1, "prompts_per_step": 1, "max_tokens": 4, "prompt": "{{ question }}"}
    assert "learnt nothing" in train(path, tmp_path / "out", model=tiny_model, **settings).notes[0]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"trl": {"betta": 0.1}}, "nearest is 'trl.beta'"),
        ({"trl": {"num_generations": 4}}, "use group_size"),
        ({"trl": {"loss_type": "grpo"}}, "DGPO needs"),
        ({"temperature": 0}, "temperature above 0"),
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
