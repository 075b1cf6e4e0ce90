import json
import os
import pty
import shlex
import subprocess
import sys

import pytest

from hardset.pipeline import measure
from hardset.pipeline.suggesting import next_command
from hardset.progress import Meter
from tests.support.files import HARDSET, hardset, kept
from tests.support.server import error

HEAVY = {"torch", "transformers", "trl", "vllm", "ray", "datasets", "pyarrow", "numpy", "sympy", "openai", "jinja2"}


@pytest.mark.parametrize("arguments", [["--help"], [], ["train", "--help"], ["augment", "--help"], ["--version"]])
def test_help_imports_no_heavy_library(arguments):
    result = subprocess.run(
        [sys.executable, "-X", "importtime", *HARDSET[1:], *arguments], capture_output=True, text=True
    )
    assert result.returncode == 0
    assert "hardset" in result.stdout
    imported = {line.split("|")[-1].strip().split(".")[0] for line in result.stderr.splitlines()}
    assert "typer" in imported
    assert not imported & HEAVY


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("curate missing.jsonl --out out", "is no file"),
        ("curate problems.jsonl", "Missing option '--out'"),
        ("measure problems.jsonl --out out", "pass --model"),
        ("measure problems.jsonl --out out --rolouts 3", "--rollouts"),
        ("measure problems.jsonl --out out --rollouts many", "rollouts: should be a valid integer"),
        ("measure problems.jsonl --out out --set rollouts", "KEY=VALUE"),
        ("curate problems.jsonl --out problems.jsonl/out", "Not a directory"),
        ("run quickstart --out out --set measure.rolouts=3", "nearest is 'measure.rollouts'"),
        ("run quickstrat --out out", "quickstart"),
    ],
)
def test_a_users_error_is_one_line(problems, tmp_path, command, message):
    result = hardset(*command.split(), cwd=tmp_path)
    (line,) = [line for line in result.stderr.splitlines() if "question from" not in line]
    assert result.returncode != 0
    assert line.startswith("error: ")
    assert message in line
    assert not (tmp_path / "out").exists()


@pytest.mark.slow
def test_the_suggested_commands_lead_from_stage_to_stage(problems, server, tmp_path):
    command = ["curate", problems, "--out", tmp_path / "my work" / "curate"]
    for stage in ("curate", "measure", "prefix", "export"):
        assert command[0] == stage
        result = hardset(*command)
        assert result.returncode == 0, result.stderr
        assert "\x1b" not in result.stdout + result.stderr
        assert "rows in" in result.stdout
        command = shlex.split(result.stdout.splitlines()[-1].replace("MODEL", f"toy --base-url {server.url}"))[1:]
    assert command[0] == "train"
    assert len(kept(tmp_path / "my work" / "export")) == 12


def test_flags_and_set_reach_the_settings(problems, server, tmp_path):
    flags = f"--model toy --base-url {server.url} --aspects term --no-send-seed --checker-model judge --limit 1"
    sets = (
        "--set revision=1.10 --set extra_body.top_a=1e-2 --set chat_template_kwargs.think=False --set checker.top_k=5"
    )
    assert hardset("augment", problems, "--out", tmp_path / "out", *flags.split(), *sets.split()).returncode == 0
    settings = json.loads((tmp_path / "out" / "manifest.json").read_text())["settings"]
    assert (settings["revision"], settings["aspects"], settings["send_seed"]) == ("1.10", ["term"], False)
    first, *_, second = server.requests
    assert (first["top_a"], first["chat_template_kwargs"]) == (0.01, {"think": False})
    assert (second["model"], second["top_k"]) == ("judge", 5)


def test_a_servers_words_are_not_markup(problems, server, tmp_path):
    server.script = lambda request: error(401, "[/bold] \x1b[2J no")
    result = hardset("measure", problems, "--out", tmp_path / "out", "--model", "toy", "--base-url", server.url)
    assert result.stderr.endswith("[/bold] ?[2J no\n")


def test_a_terminal_gets_a_live_line(problems, tmp_path):
    ours, theirs = pty.openpty()
    environment = os.environ | {"TERM": "xterm"}
    subprocess.run(
        [*HARDSET, "curate", problems, "--out", tmp_path / "out"], stderr=theirs, env=environment, check=True
    )
    assert b"\x1b[?25l" in os.read(ours, 65536)
    os.close(ours)
    os.close(theirs)


def test_time_left_goes_by_the_rows_that_took_work(monkeypatch):
    monkeypatch.setattr("time.monotonic", lambda: 10.0)
    meter = Meter("measure", total=1000, done=910, free=900, tokens=12_340, started=0.0)
    assert str(meter) == "measure: 910/1,000 rows, 1,234 tokens/s, 0:01:30 left"


def test_the_next_command_keeps_the_cap_and_sends_no_other_key(problems, toy, tmp_path):
    limits = {"budget_dollars": 5, "input_price": 0, "output_price": 2, "api_key_env": ""}
    command = next_command(tmp_path / "out", measure(problems, tmp_path / "out", **toy, **limits))
    assert command.endswith("--api-key-env '' --input-price 0.0 --output-price 2.0 --budget-dollars 5.0")
