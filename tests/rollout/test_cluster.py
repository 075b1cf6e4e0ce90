"""The real command on a real Ray cluster of two nodes."""

import os
import subprocess
import time

import pytest

from hardset import HardsetError
from hardset.pipeline import measure
from tests.support.cluster import ENVIRONMENT, cluster
from tests.support.files import HARDSET, hardset, kept, write_jsonl

# This grader notes the node that it runs on, and holds the run up until the test has killed the second node.
GRADER = """
import os, pathlib, time
def check(response, row):
    if node := os.environ.get("RAY_RAYLET_PID"):
        assert os.environ["HF_TOKEN"] == "hf_ofTheCommand"
        pathlib.Path(f"node-{node}").touch()
        while not pathlib.Path("killed").exists():
            time.sleep(0.05)
    return response.startswith(row["answer"])
"""


@pytest.mark.slow
def test_a_lost_node_changes_no_row(tiny_model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "own.py").write_text(GRADER)
    write_jsonl(
        tmp_path / "in.jsonl", [{"question": f"{number:b}".replace("0", "2"), "answer": "1"} for number in range(40)]
    )
    write_jsonl(
        tmp_path / "code.jsonl",
        [
            {"question": "Double it.", "test_list": ["assert f(2) == 4"], "response": f"def f(x): return {body}"}
            for body in ("2 * x", "x")
        ],
    )
    settings = {"model": tiny_model, "prompt": "{{ question }}", "max_tokens": 12, "grader": "own:check"}
    measure("in.jsonl", "alone", store="own-store", **settings)
    flags = [f"--{key.replace('_', '-')}={value}" for key, value in settings.items()]
    with cluster() as (address, change):
        change("add")
        environment = os.environ | ENVIRONMENT | {"HF_TOKEN": "hf_ofTheCommand"}
        command = [
            *HARDSET,
            "measure",
            "in.jsonl",
            "--out",
            "spread",
            "--ray-address",
            address,
            "--concurrency=4",
            *flags,
        ]
        with subprocess.Popen(command, env=environment, stderr=subprocess.PIPE, text=True) as process:
            while len(list(tmp_path.glob("node-*"))) < 2 and process.poll() is None:
                time.sleep(0.05)
            change("kill")
            (tmp_path / "killed").touch()
            _, messages = process.communicate(timeout=300)
        assert process.returncode == 0, messages
        judged = hardset("grade", "code.jsonl", "--out", "judged", "--ray-address", address, env=environment)
    assert "going on without replica" in messages
    assert kept(tmp_path / "spread") == kept(tmp_path / "alone")
    assert len({row["successes"] for row in kept(tmp_path / "spread")}) > 2
    assert [row["passed"] for row in kept(tmp_path / "judged")] == [True, False], judged.stderr


def test_a_cluster_that_is_not_there_is_named(problems, server, tmp_path):
    server.stop()
    address = f"127.0.0.1:{server.server_port}"
    result = hardset("curate", problems, "--out", tmp_path / "out", "--ray-address", address)
    assert result.returncode == 1
    assert f"cannot join a Ray cluster at {address}" in result.stderr


@pytest.mark.parametrize("address", ["local", "ray://head:10001", "head"])
def test_only_a_running_cluster_is_joined(problems, toy, tmp_path, address):
    with pytest.raises(HardsetError, match="host:port"):
        measure(problems, tmp_path / "out", ray_address=address, **toy)
