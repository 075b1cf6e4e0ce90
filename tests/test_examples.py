import subprocess
import sys

import pytest

from hardset.data.manifest import Manifest
from tests.support.files import ROOT, kept

EXAMPLE = ROOT / "examples" / "sort_words.py"


def test_the_quickstarts_problems_are_those_that_their_script_draws():
    written = subprocess.check_output([sys.executable, ROOT / "examples" / "quickstart_problems.py"], text=True)
    assert written == (ROOT / "pipelines" / "quickstart.jsonl").read_text()


@pytest.mark.slow
def test_the_reasoning_gym_example_trains_a_real_model_on_its_own_reward(tmp_path):
    assert len(EXAMPLE.read_text().splitlines()) < 40
    result = subprocess.run([sys.executable, EXAMPLE], cwd=tmp_path, capture_output=True, text=True, timeout=600)
    assert result.returncode == 0, result.stderr
    out = tmp_path / "runs" / "sort-words"
    rows = kept(out / "export")
    assert len(rows) == 12
    assert all(", ".join(row["metadata"]["original_words"]) in row["prompt"][0]["content"] for row in rows)
    assert any(row["partial_rewards"] for row in rows)
    assert [phase["steps"] for phase in Manifest.read(out / "train").stats["training"]] == [1, 1]
    assert (out / "train" / "final" / "model.safetensors").exists()
