"""The real command, stopped by real signals."""

import random
import signal
import subprocess
import threading
import time

import pytest

from tests.support.files import HARDSET, hardset, kept, rejected, sums, write_jsonl
from tests.support.server import Server

STAGES = ("curate", "augment", "measure", "curriculum", "prefix", "export")
CONCURRENCY = 3


@pytest.fixture(scope="module")
def recipe(tmp_path_factory):
    folder = tmp_path_factory.mktemp("recipe")
    write_jsonl(folder / "in.jsonl", sums(10))
    tables = "".join(f"[{stage}]\n" for stage in STAGES)
    policy = f'[policy]\nmodel = "toy"\nconcurrency = {CONCURRENCY}\n'
    (folder / "recipe.toml").write_text(f'input = "in.jsonl"\n{policy}{tables}')
    return folder / "recipe.toml"


def rows(out):
    return {stage: (kept(out / stage), rejected(out / stage)) for stage in STAGES}


@pytest.fixture(scope="module")
def clean(recipe):
    """Return the rows of an undisturbed run, and the number of requests that it makes."""
    server = Server()
    result = hardset("run", recipe, "--out", recipe.parent / "clean", "--base-url", server.url)
    server.stop()
    assert result.returncode == 0, result.stderr
    return rows(recipe.parent / "clean"), len(server.requests)


def start(recipe, out, server):
    command = [*HARDSET, "run", recipe, "--out", out, "--base-url", server.url]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)


def finish(recipe, out, server):
    server.script = lambda request: None
    result = hardset("run", recipe, "--out", out, "--base-url", server.url)
    assert result.returncode == 0, result.stderr
    return rows(out)


@pytest.mark.slow
def test_kills_among_the_requests_cost_only_those_in_flight(recipe, clean, server, tmp_path):
    expected, requests = clean
    points = [*sorted(random.Random(0).sample(range(1, requests - 8), 5)), requests]
    for kills, point in enumerate(points, 1):
        process = start(recipe, tmp_path, server)
        server.script = lambda request, point=point, process=process: (
            process.kill() if len(server.requests) >= point else None
        )
        process.communicate(timeout=120)
        assert process.returncode == -signal.SIGKILL
        distinct = {(str(request["messages"]), request["seed"]) for request in server.requests}
        assert len(server.requests) - len(distinct) <= (kills - 1) * CONCURRENCY
    assert finish(recipe, tmp_path, server) == expected
    assert requests < len(server.requests) <= requests + len(points) * CONCURRENCY


KILL_AT_A_FILE_OPERATION = """
import os, sys
import hardset.pipeline.runner, hardset.curate.clean
from hardset.cli.app import main
def hook(event, arguments):
    global left
    if event in ("os.rename", "os.remove", "os.rmdir", "os.mkdir") and "__pycache__" not in str(arguments):
        left -= 1
        if left == 0:
            os.kill(os.getpid(), 9)
for left in map(int, sys.stdin):  # a fork for each, as starting Python takes longer than the command
    if not os.fork():
        os.dup2(2, 1)
        sys.addaudithook(hook)
        main()
    print(os.waitstatus_to_exitcode(os.wait()[1]), flush=True)
"""


def test_a_kill_at_each_file_operation_leaves_a_whole_folder_or_an_unfinished_one(problems, tmp_path):
    from hardset.pipeline import curate

    out = tmp_path / "out"
    curate(problems, out)
    expected = kept(out)
    command = [HARDSET[0], "-c", KILL_AT_A_FILE_OPERATION, "curate", problems, "--out", out]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as killer:
        for operation in range(1, 100):
            print(operation, file=killer.stdin, flush=True)
            status = int(killer.stdout.readline())
            if (out / "manifest.json").exists():
                assert kept(out) == expected
            curate(problems, out)
            assert kept(out) == expected
            if status != -signal.SIGKILL:
                break
    assert (status, operation > 10) == (0, True)


@pytest.mark.slow
def test_kills_at_arbitrary_moments_change_no_row(recipe, clean, server, tmp_path):
    expected, requests = clean
    rng = random.Random(1)
    for _ in range(5):
        process = start(recipe, tmp_path, server)
        process.stderr.readline()
        time.sleep(rng.uniform(0, 2))
        process.kill()
        process.communicate()
    assert finish(recipe, tmp_path, server) == expected
    assert len(server.requests) <= requests + 5 * CONCURRENCY


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_stops_cleanly_and_keeps_what_was_in_flight(recipe, clean, server, tmp_path, number):
    expected, requests = clean
    process = start(recipe, tmp_path, server)
    once = threading.Lock()

    def script(request):
        if len(server.requests) >= 70:
            if once.acquire(blocking=False):
                process.send_signal(number)
            time.sleep(0.5)

    server.script = script
    _, messages = process.communicate(timeout=120)
    assert process.returncode == 128 + number
    assert messages.splitlines()[-1].startswith("Stopped.")
    assert "Traceback" not in messages
    assert finish(recipe, tmp_path, server) == expected
    assert len(server.requests) == requests


def test_a_second_run_on_one_folder_is_refused(recipe, server, tmp_path):
    asked, released = threading.Event(), threading.Event()

    def hold_until_released(request):
        asked.set()
        released.wait(120)

    server.script = hold_until_released
    first = start(recipe, tmp_path, server)
    assert asked.wait(120)
    second = hardset("run", recipe, "--out", tmp_path, "--base-url", server.url)
    released.set()
    first.communicate(timeout=120)
    assert (first.returncode, second.returncode) == (0, 1)
    assert "another hardset is writing" in second.stderr
