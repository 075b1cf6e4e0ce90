"""The real `datasets` client, against a stand-in."""

import json
import os

import pytest

from tests.support.files import hardset, kept
from tests.support.hub import NAME, Hub

CARD = """---
configs:
- config_name: main
  data_files: [{split: train, path: main/train.jsonl}, {split: test, path: main/test.jsonl}]
- config_name: other
  data_files: [{split: train, path: main/test.jsonl}]
---
"""


@pytest.fixture
def curate(tmp_path):
    files = {"README.md": CARD.encode()}
    for split, answer in (("train", 2), ("test", 3)):
        files[f"main/{split}.jsonl"] = json.dumps({"question": split, "answer": f"So\n#### {answer}", "n": 1}).encode()
    hub = Hub(files)
    environment = os.environ | {"HF_ENDPOINT": hub.url, "HF_HOME": str(tmp_path / "hf")}
    yield lambda *arguments: hardset("curate", *arguments, "--out", "out", env=environment, cwd=tmp_path)
    hub.shutdown()
    hub.server_close()


def test_a_hub_dataset_is_read_by_config_and_split(curate, tmp_path):
    result = curate(NAME, "--dataset-config", "main", "--split", "test")
    assert result.returncode == 0, result.stderr
    (row,) = kept(tmp_path / "out")
    assert (row["question"], row["answer"], row["source"], row["n"]) == ("test", "3", NAME, 1)


@pytest.mark.parametrize(("name", "cause"), [(NAME, "['main', 'other']"), ("nobody/nothing", "doesn't exist")])
def test_what_the_hub_refuses_is_one_line(curate, name, cause):
    result = curate(name)
    assert result.returncode == 1
    assert cause in result.stderr.splitlines()[-1]
    assert "Traceback" not in result.stderr
