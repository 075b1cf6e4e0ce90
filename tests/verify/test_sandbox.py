"""The guards, tried only against files, listeners and processes that the tests make."""

import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path

import pytest

from hardset.verify import grade
from hardset.verify.code.extract import Program
from hardset.verify.code.judge import Judge, Limits
from hardset.verify.code.tests import read_tests
from hardset.verify.sandbox.client import Sandbox
from tests.support.files import HARDSET, kept, write_jsonl

DENIED = {"inputs": [""], "outputs": ["denied"]}


def attempt(action, **options):
    """Run the action as a graded program. Return `correct` if it is refused, and `wrong` if it works."""
    program = f"import fcntl, os, resource, signal, socket\ntry:\n    {action}\nexcept (OSError, ValueError):\n    print('denied')"
    return grade(program, tests=DENIED, **options).verdict


@pytest.mark.parametrize(
    "action",
    [
        "open(FILE).read()",
        "os.listdir(FOLDER)",
        "open(FILE, 'a').write('x')",
        "open(FOLDER + '/new', 'w')",
        "os.open(FILE, os.O_RDONLY | os.O_TRUNC)",
        "os.truncate(FILE, 0)",
        "os.remove(FILE)",
        "os.rename(FILE, 'mine')",
        "os.chmod(FILE, 0o777)",
        "os.utime(FILE, (0, 0))",
        "os.link(FILE, 'mine')",
        "os.symlink(FILE, 'mine'); open('mine').read()",
    ],
)
def test_users_files_are_out_of_reach(tmp_path, action):
    file = tmp_path / "private"
    file.write_text("mine")
    before = file.stat()
    action = action.replace("FILE", repr(str(file))).replace("FOLDER", repr(str(tmp_path)))
    assert attempt(action) == "correct"
    assert (file.stat().st_ctime_ns, list(tmp_path.iterdir())) == (before.st_ctime_ns, [file])


def test_the_attempts_would_work_without_the_sandbox(tmp_path):
    (tmp_path / "private").write_text("mine")
    assert attempt(f"open({str(tmp_path / 'private')!r}).read()", unsafe_no_sandbox=True) == "wrong"


@pytest.mark.parametrize(("family", "kind"), [("INET", "STREAM"), ("INET", "DGRAM"), ("UNIX", "STREAM")])
def test_there_is_no_network(tmp_path, family, kind):
    with socket.socket(getattr(socket, f"AF_{family}"), getattr(socket, f"SOCK_{kind}")) as listener:
        listener.bind(("127.0.0.1", 0) if family == "INET" else f"\0hardset-test-{os.getpid()}")
        if kind == "STREAM":
            listener.listen()
        action = f"socket.socket(socket.AF_{family}, socket.SOCK_{kind}).connect({listener.getsockname()!r})"
        assert (attempt(action), attempt(action, unsafe_no_sandbox=True)) == ("correct", "wrong")


@pytest.mark.parametrize(
    "action",
    [
        "os.kill(PID, signal.SIGKILL)",
        "signal.pidfd_send_signal(os.pidfd_open(PID), signal.SIGKILL)",
        "fcntl.fcntl(os.pipe()[0], fcntl.F_SETOWN, PID)",
        "resource.prlimit(PID, resource.RLIMIT_CPU, (0, 0))",
        "open('/proc/PID/environ').read()",
        "open('/proc/PID/mem', 'rb')",
    ],
)
def test_other_processes_are_out_of_reach(action):
    with subprocess.Popen([sys.executable, "-S", "-c", "input()"], stdin=subprocess.PIPE) as other:
        assert attempt(action.replace("PID", str(other.pid))) == "correct"
        other.communicate(b"\n")
    assert other.returncode == 0


@pytest.mark.parametrize(
    "action",
    [
        "os.fork() or os._exit(0)",
        "os.posix_spawn('/bin/true', ['true'], {})",
        "os.memfd_create('unaccounted')",
        "resource.setrlimit(resource.RLIMIT_CPU, (-1, -1))",
        "os.write(3, b'altered')",
    ],
)
def test_it_cannot_multiply_or_lift_its_limits(action):
    assert attempt(action) == "correct"


def test_threads_and_scratch_space_are_bounded():
    threads = "import _thread, time\n_thread.stack_size(1 << 16)\nfor _ in range(500): _thread.start_new_thread(time.sleep, (9,))\ntime.sleep(9)"
    files = "for n in range(100): open(str(n), 'wb').write(bytes(10 << 20))\nwhile True: pass"
    assert [grade(program, tests=DENIED).verdict for program in (threads, files)] == ["memory_limit", "output_limit"]


def test_the_environment_is_not_inherited(monkeypatch):
    monkeypatch.setenv("MY_KEY", "secret")
    program = "import ctypes, os\nprint(os.environ.get('MY_KEY'), ctypes.CDLL(None).getenv(b'MY_KEY'))"
    assert grade(program, tests={"inputs": [""], "outputs": ["None 0"]}, time_limit=5.5)  # a new setting: a new server


@pytest.mark.skipif(not shutil.which("g++"), reason="g++ is not installed")
def test_the_compiler_and_its_program_are_locked_in_too(tmp_path):
    (tmp_path / "private").write_text("int main() {}")
    found = grade(f'#include "{tmp_path}/private"', tests=DENIED)
    assert (found.verdict, "Permission denied" in found.detail) == ("compile_error", True)
    reads = f'#include <cstdio>\nint main() {{ puts(fopen("{tmp_path}/private", "r") ? "read" : "denied"); }}'
    assert grade(reads, tests=DENIED)


def descendants(pid):
    tasks = Path(f"/proc/{pid}/task").glob("*/children")
    children = [int(child) for task in tasks for child in task.read_text().split()]
    return children + [found for child in children for found in descendants(child)]


def is_running(pid):
    try:
        _, _, after_name = Path(f"/proc/{pid}/stat").read_text().rpartition(")")
        state, *_ = after_name.split()
        return state != "Z"  # Z is a zombie
    except OSError:
        return False


def until(condition):
    for _ in range(1200):
        if condition():
            return True
        time.sleep(0.05)
    return False


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGINT])
def test_nothing_outlives_the_judge(tmp_path, number):
    row = {"tests": DENIED | {"time_limit": 3000}, "response": "open('started', 'w')\nwhile True: pass"}
    (tmp_path / "tmp").mkdir()
    command = [*HARDSET, "grade", write_jsonl(tmp_path / "in.jsonl", [row]), "--out", tmp_path / "out"]
    judge = subprocess.Popen(command, env=os.environ | {"TMPDIR": str(tmp_path / "tmp")})
    assert until(lambda: list(tmp_path.glob("tmp/*/started")))
    started = descendants(judge.pid)
    judge.send_signal(number)
    judge.wait(60)
    assert len(started) == 2
    assert until(lambda: not any(map(is_running, started)))
    assert not list((tmp_path / "tmp").iterdir())


# Makes the kernel answer as one without Landlock does, for this process and its children.
WITHOUT_LANDLOCK = """
import ctypes, struct
from hardset.verify.sandbox.isolation import _Filter
steps = [(0x20, 0, 0, 0), (0x15, 0, 1, 444), (6, 0, 0, 0x50000 | 38), (6, 0, 0, 0x7FFF0000)]
libc, zero = ctypes.CDLL(None), ctypes.c_ulong(0)
libc.prctl(38, ctypes.c_ulong(1), zero, zero, zero)
program = _Filter(4, b"".join(struct.pack("HBBI", *step) for step in steps))
assert libc.prctl(22, ctypes.c_ulong(2), ctypes.byref(program), zero, zero) == 0
from hardset.cli.app import main
main()
"""


def test_without_isolation_it_refuses_before_buying_anything_unless_told(tmp_path, server):
    path = write_jsonl(tmp_path / "in.jsonl", [{"question": "Q", "tests": DENIED, "response": "print('denied')"}])

    def run(stage, *more):
        command = [sys.executable, "-c", WITHOUT_LANDLOCK, stage, path, "--out", tmp_path / stage, *more]
        return subprocess.run(command, capture_output=True, text=True)

    for refused in (run("grade"), run("measure", "--model", "toy", "--base-url", server.url)):
        assert refused.returncode == 1
        assert "no Landlock" in refused.stderr
        assert "--unsafe-no-sandbox" in refused.stderr
    assert not server.requests
    assert run("grade", "--unsafe-no-sandbox").returncode == 0
    assert kept(tmp_path / "grade")[0]["passed"]


def test_a_module_that_cannot_be_preloaded_does_not_stop_the_server():
    with closing(Sandbox(True, "no_such_module")) as sandbox:
        tests = read_tests({"inputs": [""], "outputs": ["1"]})
        assert Judge(sandbox, tests, "", "", Limits(5, 1 << 30)).grade(Program("python", "print(1)"), False)
