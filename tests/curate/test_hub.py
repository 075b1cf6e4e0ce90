"""The real `datasets` and `huggingface_hub` clients, against a stand-in."""

import json
import subprocess
import sys

import pytest

from hardset.pipeline import curate, curriculum, export, measure
from tests.support.files import hardset, kept, rejected, sums, write_jsonl
from tests.support.hub import TOKEN, Hub, Repo

NAME = "someone/sums"
CARD = """---
license: mit
configs:
- config_name: main
  data_files: [{split: train, path: main/train.jsonl}, {split: test, path: main/test.jsonl}]
- config_name: other
  data_files: [{split: train, path: main/test.jsonl}]
---
"""
LOAD = """
import datasets, json, sys
configs = {name: datasets.load_dataset(sys.argv[1], name) for name in datasets.get_dataset_config_names(sys.argv[1])}
print(json.dumps({f"{name}/{split}": rows.to_list() for name in configs for split, rows in configs[name].items()}))
"""


@pytest.fixture
def hub(tmp_path):
    hub = Hub(tmp_path / "hf")
    hub.run = lambda *arguments: hardset(*arguments, env=hub.environment, cwd=tmp_path)
    yield hub
    hub.stop()


def with_splits(train, test):
    lines = {split: json.dumps(row).encode() for split, row in (("train", train), ("test", test))}
    return Repo({"README.md": CARD.encode()} | {f"main/{split}.jsonl": line for split, line in lines.items()})


def load(hub):
    loaded = subprocess.run([sys.executable, "-c", LOAD, NAME], env=hub.environment, capture_output=True, text=True)
    assert loaded.returncode == 0, loaded.stderr
    return json.loads(loaded.stdout)


def test_a_hub_dataset_is_read_by_config_and_split(hub, tmp_path):
    hub.repos[NAME] = with_splits(*({"question": f"Q{n}", "answer": f"So\n#### {n}", "n": 1} for n in (2, 3)))
    result = hub.run("curate", NAME, "--out", "out", "--dataset-config", "main", "--split", "test")
    assert result.returncode == 0, result.stderr
    (row,) = kept(tmp_path / "out")
    assert (row["question"], row["answer"], row["source"], row["n"]) == ("Q3", "3", NAME, 1)
    export(tmp_path / "out", tmp_path / "export")
    card = (tmp_path / "export" / "README.md").read_text()
    assert f"at commit {hub.repos[NAME].sha}.\nThe source's card states the licence mit." in card
    for name, cause in [(NAME, "['main', 'other']"), ("nobody/nothing", "doesn't exist")]:
        result = hub.run("curate", name, "--out", "out")
        assert (result.returncode, "Traceback" in result.stderr) == (1, False)
        assert cause in result.stderr.splitlines()[-1]


def test_a_benchmark_on_the_hub_is_its_test_split_or_its_only_one(hub, problems, tmp_path):
    first, second, third = sums(3)
    hub.repos["openai/gsm8k"] = with_splits(first, second)
    hub.repos["someone/exam"] = Repo({"train.jsonl": json.dumps(third).encode()})
    result = hub.run("curate", problems, "--out", "out", "--against", "GSM8K", "--against", "someone/exam")
    assert result.returncode == 0, result.stderr
    details = [row["detail"] for row in rejected(tmp_path / "out")]
    assert details == [
        "gsm8k: openai/gsm8k row 1, score 1.00: What is 2 + 100?",
        "someone/exam row 1, score 1.00: What is 3 + 100?",
    ]


def test_eval_takes_benchmarks_by_name_with_their_own_counts(hub, server, tmp_path):
    first, second, third = sums(3)
    hub.repos["openai/gsm8k"] = with_splits(first, second)
    hub.repos["HuggingFaceH4/aime_2024"] = Repo({"train.jsonl": json.dumps(third).encode()})
    result = hub.run("eval", "AIME24", "gsm8k", "--out", "out", "--model", "toy", "--base-url", server.url)
    assert result.returncode == 0, result.stderr
    found = [(row["benchmark"], row["answer"], row["rollouts"]) for row in kept(tmp_path / "out")]
    assert found == [("aime24", "103", 32), ("gsm8k", "102", 4)]


@pytest.mark.slow
def test_every_config_loads_after_publishing_and_after_publishing_less(hub, toy, tmp_path):
    curate(write_jsonl(tmp_path / "in.jsonl", sums(12)), tmp_path / "curate", validation=2)
    measure(tmp_path / "curate", tmp_path / "measure", **toy, rollouts=4)
    curriculum(tmp_path / "measure", tmp_path / "curriculum", keep=[4, 2])
    export(tmp_path / "curriculum", tmp_path / "export", shard_mb=0.02)
    result = hub.run("publish", "export", "--repo", NAME, "--license", "mit")
    assert result.returncode == 0, result.stderr
    repo = hub.repos[NAME]
    assert (repo.private, repo.commits, "data/train-00001.parquet" in repo.files) == (True, 1, True)
    sizes = {part: len(rows) for part, rows in load(hub).items()}
    assert [sizes[f"{config}/train"] for config in ("default", "phase-1", "phase-2")] == [10, 4, 2]
    assert {size for part, size in sizes.items() if part.endswith("validation")} == {2}
    card = repo.files["README.md"].decode()
    assert f'load_dataset("{NAME}"' in card
    assert "license: mit" in card
    assert not any(secret in card for secret in (TOKEN, str(tmp_path), toy["base_url"]))

    repo.files |= {"NOTES.md": b"mine", "dataset_infos.json": b"{}"}
    write_jsonl(tmp_path / "fewer.jsonl", [row | {"level": 3} for row in sums(3)])
    assert hub.run("publish", "fewer.jsonl", "--repo", NAME, "--public").returncode == 0
    assert sorted(repo.files) == [".gitattributes", "NOTES.md", "README.md", "data/train-00000.parquet"]
    assert (repo.private, repo.commits) == (False, 2)
    ((part, rows),) = load(hub).items()  # through the cache that holds the first version
    assert (part, [row["level"] for row in rows]) == ("default/train", [3, 3, 3])

    assert hub.run("curate", NAME, "--out", "back").returncode == 0
    assert [row["solution"] for row in kept(tmp_path / "back")] == [row["solution"] for row in sums(3)]


def test_nothing_changes_in_a_dry_run_or_a_refusal(hub, problems, tmp_path):
    export(problems, tmp_path / "export")
    old = {"data/train-00007.parquet": b"old"}
    repo = hub.repos[NAME] = Repo(dict(old))
    assert "is public; pass --public" in hub.run("publish", "export", "--repo", NAME).stderr
    result = hub.run("publish", "export", "--repo", NAME, "--public", "--dry-run")
    assert "+ data/train-00000.parquet\n  + README.md\n  - data/train-00007.parquet" in result.stdout
    assert hub.writes == []

    hub.before_upload = lambda: 403
    assert "may not write there" in hub.run("publish", "export", "--repo", NAME, "--public").stderr

    def someone_else_commits():
        repo.files.update({"theirs": b""})
        return 200

    hub.before_upload = someone_else_commits
    assert "changed it meanwhile" in hub.run("publish", "export", "--repo", NAME, "--public").stderr
    assert (repo.files, repo.commits) == (old | {"theirs": b""}, 0)

    hub.environment["HF_TOKEN"] = "hf_wrongToken"
    result = hub.run("publish", "export", "--repo", "someone/new")
    assert (result.returncode, "HF_TOKEN" in result.stderr, "wrongToken" in result.stderr) == (1, True, False)
    (tmp_path / "export" / "data" / "train-00000.parquet").write_bytes(b"edited")
    assert "not as it was exported" in hub.run("publish", "export", "--repo", NAME).stderr


def test_a_card_that_the_hub_refuses_stops_a_dry_run_and_an_upload(hub, problems, tmp_path):
    export(problems, tmp_path / "export")
    for more in ([], ["--dry-run"]):
        result = hub.run("publish", "export", "--repo", NAME, "--license", "no-such-licence", *more)
        assert "license must be one of the known ones" in result.stderr
        assert (result.returncode, hub.writes) == (1, [])


def test_a_recipe_publishes_unless_that_is_skipped(hub, problems, tmp_path):
    recipe = f'input = "{problems.name}"\n[curate]\n[export]\nformat = "verl"\n[publish]\nrepo = "{NAME}"'
    (tmp_path / "recipe.toml").write_text(recipe)
    assert hub.run("run", "recipe.toml", "--out", "run", "--skip", "publish").returncode == 0
    assert hub.repos == {}
    assert "Published" in hub.run("run", "recipe.toml", "--out", "run").stderr
    assert b"verl_reward" in hub.repos[NAME].files["README.md"]
