"""The tutorial's and the guides' commands, typed in as they stand. Only the models are replaced."""

import re
from pathlib import Path

import pytest

from hardset.data.manifest import Manifest
from tests.support.arithmetic import arithmetic
from tests.support.commands import follow
from tests.support.files import ROOT, kept, rejected
from tests.support.server import prompt_of, reply

_MODEL = re.compile(r"HuggingFaceTB/\S+|Qwen/\S+")


@pytest.fixture
def guide(server, tiny_model, tmp_path, monkeypatch):
    """Sampling goes to the scripted server, and training and scoring to the tiny model."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("OPENAI_BASE_URL", server.url)
    (tmp_path / "pipelines").symlink_to(ROOT / "pipelines")
    server.script = arithmetic

    def adapt(command):
        if command.startswith(("hardset train", "hardset eval")):
            return _MODEL.sub(tiny_model, command) + " --max-tokens 4 --prompt '{{ question }}'"
        return _MODEL.sub(f"toy --base-url {server.url}", command).replace("gpt-4.1-mini", "toy")

    return lambda name: follow(ROOT / "docs" / f"{name}.md", adapt)


def test_the_tutorial_goes_from_a_raw_file_to_a_scored_model(guide):
    printed = guide("tutorial")
    work = Path("work/tutorial")
    assert any(row["prefix_origin"] == "search" for row in kept(work / "export"))
    assert (work / "train" / "final" / "model.safetensors").exists()
    assert Manifest.read(work / "eval").stats["scores"][0]["change"]
    assert "This set is a good fit" in printed
    assert "What to do next" in (work / "report.html").read_text()


def test_a_paid_api_on_a_budget(guide, server):
    def script(request):  # doctor checks that the samples of a prompt differ
        seeds = range(request.get("seed", 0), request.get("seed", 0) + request.get("n", 1))
        return arithmetic(request) or reply(*({"content": f"Here is sample {seed}."} for seed in seeds))

    server.script = script
    printed = guide("guides/paid-api")
    assert "No fault was found" in printed
    measured = Manifest.read(Path("work/api/run/measure"))
    assert 0 < measured.cost < 0.5
    assert measured.tokens.reused.samples >= 10


def test_a_set_for_verl(guide):
    guide("guides/verl")
    named = re.findall(r"_files=\[(.*)\]", (ROOT / "docs" / "guides" / "verl.md").read_text())
    assert [Path(path).exists() for path in named] == [True, True]
    assert all(row["reward_model"]["ground_truth"] == row["answer"] for row in kept(Path("work/verl/export")))


def test_rollouts_that_exist_already(guide, server):
    guide("guides/own-rollouts")
    assert [row["band"] for row in kept(Path("work/rollouts/ingest"))] == ["easy", "medium", "hard", "unsolved"]
    assert len(kept(Path("work/rollouts/export"))) == 2
    assert not server.requests


def test_a_mixed_set(guide):
    guide("guides/mixed-set")
    assert Manifest.read(Path("work/mix/export")).stats["tasks"] == {"math": 8, "multiple_choice": 4}


def test_code_problems(guide, server):
    server.script = lambda request: reply(*[{"content": "def double(n): return n + n"}] * request.get("n", 1))
    guide("guides/code")
    assert [row["reason"] for row in rejected(Path("work/code/curate"))] == ["reference_fails"]
    assert [row["band"] for row in kept(Path("work/code/export"))] == ["easy", "unsolved", "unsolved"]


def test_a_task_of_your_own(guide, server):
    server.script = lambda request: reply(*[{"content": prompt_of(request).split()[7]}] * request.get("n", 1))
    assert "mean reward" in guide("guides/own-task")
    assert all(0 < row["mean_reward"] < 1 for row in kept(Path("export")))
    assert Path("train/final/model.safetensors").exists()
