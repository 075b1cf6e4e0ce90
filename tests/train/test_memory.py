import re
from pathlib import Path

import pytest
from transformers import TrainerCallback

from hardset import HardsetError, pipeline
from hardset.pipeline.recipe import Recipe
from hardset.train import worker
from hardset.train.memory import fitting
from hardset.train.memory.estimate import Hardware, Work
from hardset.train.memory.fitting import MemoryChecker
from hardset.train.schedule import phases_of_a_recipe
from hardset.train.settings import TrainSettings
from tests.support.qwen import config_of, skeleton_of

PIPELINES = Path(__file__).parents[2] / "pipelines"
NODE = Hardware(gpus=8, gpu_memory=80e9, host_memory=1e12, has_vllm=True)
SEVEN_B = "Qwen/Qwen2.5-Math-7B"


def works_of(name, overrides=None):
    stages = Recipe.load(name, overrides or {}).stages
    settings = stages["train"].settings
    phases = phases_of_a_recipe(settings, [each.settings for each in stages.values()])
    sft = [Work(settings, is_sft=True)] if settings.sft_epochs else []
    return [*sft, *map(Work, phases)]


@pytest.mark.parametrize("name", sorted({path.stem for path in PIPELINES.glob("*.toml")} - {"quickstart"}))
def test_a_shipped_recipe_fits_the_hardware_that_it_states(name):
    stated = re.search(
        r"# Hardware: (\d+) GPUs? of (\d+) GB, (\d+) GB of memory", (PIPELINES / f"{name}.toml").read_text()
    )
    gpus, each, host = map(int, stated.groups())
    works = works_of(name)
    checker = MemoryChecker(skeleton_of(works[0].settings.model), Hardware(gpus, each * 1e9, host * 1e9, has_vllm=True))
    assert checker.shortage(works) is None, checker.needs(works)


@pytest.mark.parametrize(
    "changes", [{}, {"lora": {"r": 4}}, {"trl": {"beta": 0.1}}, {"trl": {"model_init_kwargs": {"dtype": "bfloat16"}}}]
)
def test_the_estimate_is_what_real_training_holds(changes, tiny_model, problems, tmp_path, monkeypatch):
    held, estimates = {}, []

    class Weigh(TrainerCallback):
        def on_optimizer_step(self, args, state, control, model, optimizer, **_):
            weights = [*model.parameters(), *(trainers[0].ref_model.parameters() if trainers[0].ref_model else ())]
            moments = [each for own in optimizer.state.values() for each in own.values()]
            parts = {"weights": weights, "gradients": [each.grad for each in weights], "optimizer": moments}
            held.update({name: sum(each.nbytes for each in own if each is not None) for name, own in parts.items()})

    def weighed_trainer(job, grader, real=worker._rl_trainer):
        trainers.append(real(job, grader))
        trainers[0].add_callback(Weigh)
        return trainers[0]

    def noted_estimate(*arguments, real=fitting.estimate):
        estimates.append(real(*arguments))
        return estimates[-1]

    trainers = []
    monkeypatch.setattr(worker, "_rl_trainer", weighed_trainer)
    monkeypatch.setattr(fitting, "estimate", noted_estimate)
    small = {"prompt": "{{ question }}", "max_tokens": 4, "steps": 1, "prompts_per_step": 2, "group_size": 2}
    pipeline.train(problems, tmp_path / "out", model=tiny_model, **small, **changes)
    assert {name: getattr(estimates[-1], name) for name in held} == pytest.approx(held, rel=0.02)
    assert len(held) == 3


@pytest.mark.parametrize(
    ("hardware", "settings", "remedy"),
    [
        (NODE, {}, "trl.fsdp = true"),
        (NODE, {"trl": {"fsdp": True}, "max_tokens": 16000}, "batch_size = 1"),
        (NODE._replace(gpus=1), {"max_tokens": 1024}, "lora.r = 16"),
        (NODE._replace(host_memory=100e9), {"trl": {"fsdp": True}}, "trl.fsdp_config.cpu_ram_efficient_loading = true"),
        (NODE._replace(gpus=1, gpu_memory=8e9), {}, "a larger machine"),
    ],
)
def test_the_setting_that_would_make_it_fit_is_named(hardware, settings, remedy):
    checker, works = MemoryChecker(skeleton_of(SEVEN_B), hardware), [Work(TrainSettings.parse(settings))]
    assert checker.shortage(works)
    assert remedy in checker.remedy(works)


def test_each_stage_of_zero_holds_less():
    def state(**zero):
        settings = TrainSettings.parse({"trl": {"deepspeed": {"zero_optimization": zero}}})
        return MemoryChecker(skeleton_of(SEVEN_B), NODE).memory(Work(settings)).state / 7.616e9

    # The bytes for each parameter in the ZeRO paper: 2 + 2 + 12, with more and more of them over the 8 GPUs.
    assert [state(stage=stage) for stage in (1, 2, 3)] == pytest.approx([5.5, 3.75, 2], rel=0.01)
    assert state(stage=3, offload_optimizer={"device": "cpu"}) == pytest.approx(0.5, rel=0.01)


def test_a_run_that_cannot_fit_buys_nothing_and_its_plan_says_so(toy, server, problems, tmp_path, monkeypatch, caplog):
    config_of(SEVEN_B).save_pretrained(tmp_path / "large")
    (tmp_path / "large" / "model.safetensors").write_bytes(b"")
    (recipe := tmp_path / "recipe.toml").write_text(f'input = "{problems}"\n[measure]\n[train]\nmodel = "large"\n')
    overrides = {"policy": toy}
    monkeypatch.setattr(fitting, "this_machine", lambda uses_gpus: NODE)
    with pytest.raises(HardsetError, match=r"of the 80.0 GB on each of 8 GPUs.*trl.fsdp = true"):
        pipeline.run(str(recipe), tmp_path / "run", overrides=overrides)
    assert not server.requests
    assert pipeline.plan(str(recipe), overrides=overrides)[-1].memory is None
    assert "`run` would stop on this machine" in caplog.text
    fitted = pipeline.plan(str(recipe), overrides=overrides | {"train.trl.fsdp": True})
    assert "15.2 GB for weights, gradients and the optimizer" in fitted[-1].memory
