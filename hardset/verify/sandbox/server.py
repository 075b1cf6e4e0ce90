"""The process that sandboxed ones are forked from, so that a test costs a fork and not an interpreter's start.

It starts with an empty environment, and is handed open files that it never reads. So a program finds nothing in the
memory that it inherits: no key, no other program, no expected output.
"""

import ctypes
import gc
import json
import math
import os
import resource
import signal
import socket
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any, NoReturn

from hardset.verify.sandbox import runtime
from hardset.verify.sandbox.isolation import Isolation, die_with_parent, restrict_server
from hardset.verify.sandbox.protocol import MAX_FILE_BYTES, PROGRAM
from hardset.verify.sandbox.watch import watch

# Memory is judged by what is resident. Address space needs room beyond that, for the stacks of deep-recursing threads.
_ADDRESS_SLACK = 3 << 29
_MAX_OPEN_FILES = 32
_SERVER = os.getpid()
# The C library's own. os.fork also mends locks and threads, which this process has none of, at a cost near a test's.
_fork = ctypes.PyDLL(None).fork
_COMPILE = '"$0" -x c++ -std=gnu++2a -O2 -pipe -pthread -w -DONLINE_JUDGE -o program - && exec cat program'


def serve(descriptor: int, scratch: str, compiler: str, isolated: bool) -> None:
    channel = socket.socket(fileno=descriptor)
    try:
        os.chdir(scratch)
        try:
            programs = Isolation(scratch) if isolated else None
            compilers = Isolation(scratch, compiler) if isolated and compiler else None
            if isolated:
                restrict_server()
        except OSError as error:
            channel.send(json.dumps({"error": str(error)}).encode())
            return
        runtime.warm_up()
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGCHLD])
        gc.collect()
        gc.freeze()  # or each child's first collection would copy every page
        channel.send(b"{}")
        while True:
            message, files, _, _ = socket.recv_fds(channel, 1 << 16, 16)
            if not message:
                return
            job = json.loads(message) | {"compiler": compiler}
            isolation = compilers if job["processes"][0]["mode"] == "g++" else programs
            channel.send(json.dumps(_run(job, files, isolation, channel)).encode())
            _empty(scratch)
    except ConnectionError:
        return
    finally:
        _empty(scratch)
        Path(scratch).rmdir()


def _empty(folder: str) -> None:
    """Without shutil, whose compression libraries would be mapped into every fork."""
    for entry in os.scandir(folder):
        if entry.is_dir(follow_symlinks=False):
            _empty(entry.path)
            Path(entry).rmdir()
        else:
            Path(entry).unlink()


def _run(job: dict[str, Any], files: list[int], isolation: Isolation | None, channel: socket.socket) -> dict[str, Any]:
    faults, report = os.pipe()
    pids, rest = [], files
    for process in job["processes"]:
        own, rest = rest[: process["files"]], rest[process["files"] :]
        if (pid := _fork()) == 0:
            _become(job, process, own, isolation, report)
        if pid < 0:
            raise OSError("the sandbox could not start a process")
        pids.append(pid)
    for file in (*files, report):
        os.close(file)
    outcome = watch(pids, job["seconds"], job["bytes"], channel, is_compiler=job["processes"][0]["mode"] == "g++")
    fault = os.read(faults, 1000)
    os.close(faults)
    return {"error": fault.decode()} if fault else outcome


def _become(
    job: dict[str, Any], process: dict[str, Any], files: list[int], isolation: Isolation | None, report: int
) -> NoReturn:
    """In the child: lock in, and only then touch the program."""
    try:
        try:
            os.setsid()
            die_with_parent()
            if os.getppid() != _SERVER:
                os._exit(1)
            if isolation:
                isolation.enter()
            # Above the numbers that they are going to, so that none is overwritten on the way.
            for number, file in enumerate([os.dup2(file, 100 + place) for place, file in enumerate([*files, report])]):
                report = os.dup2(file, number)
            os.closerange(report + 1, 128)
            _set_limits(job["seconds"], job["bytes"])
        except BaseException as error:
            os.write(report, f"a process could not be locked in: {error}".encode())
            raise
        os.close(report)
        if process["mode"] in ("g++", "binary"):
            signal.pthread_sigmask(signal.SIG_SETMASK, [])
            for number in (signal.SIGPIPE, signal.SIGXFSZ):  # Python ignores these, and that would be inherited
                signal.signal(number, signal.SIG_DFL)
        if process["mode"] == "g++":
            environment = {"PATH": f"{Path(job['compiler']).parent}:/usr/bin:/bin", "TMPDIR": ".", "LC_ALL": "C"}
            os.execve("/bin/sh", ["sh", "-c", _COMPILE, job["compiler"]], environment)
        if process["mode"] == "binary":
            os.execve(PROGRAM, ["program"], {})
        os._exit(runtime.run(process["mode"], process["entry"]))
    finally:
        os._exit(1)


def _set_limits(seconds: float, memory: int) -> None:
    """Backstops, which hold even between the looks that `watch` takes."""
    limits = {
        resource.RLIMIT_CPU: math.ceil(seconds) + 1,
        resource.RLIMIT_AS: memory + _ADDRESS_SLACK,
        resource.RLIMIT_FSIZE: MAX_FILE_BYTES,
        resource.RLIMIT_NOFILE: _MAX_OPEN_FILES,
        resource.RLIMIT_CORE: 1,  # 0 would not stop a dump that is piped to a crash reporter
    }
    for kind, value in limits.items():
        with suppress(ValueError):  # the limit in force is lower already
            resource.setrlimit(kind, (value, value))
    with suppress(ValueError):  # the hard limit stays, as contest programs raise their own stack
        resource.setrlimit(resource.RLIMIT_STACK, (min(memory, 1 << 28), resource.getrlimit(resource.RLIMIT_STACK)[1]))


def main() -> None:
    descriptor, scratch, compiler, isolated = sys.argv[1:]
    sys.argv = ["solution.py"]
    serve(int(descriptor), scratch, compiler, isolated == "isolated")
