"""The process that sandboxed ones are forked from, so that a test costs a fork and not an interpreter's start.

It starts with an empty environment, and is handed open files that it never reads. So a program finds nothing in the
memory that it inherits: no key, no other program, no expected output.
"""

import ctypes
import gc
import marshal
import math
import os
import resource
import signal
import socket
import sys
from pathlib import Path
from typing import Any, NoReturn

from hardset.verify.sandbox import runtime
from hardset.verify.sandbox.isolation import Isolation, die_with_parent, restrict_server
from hardset.verify.sandbox.protocol import MAX_FILE_BYTES, PROGRAM
from hardset.verify.sandbox.watch import watch

# Memory is judged by what is resident. Address space needs room beyond that, for the stacks of deep-recursing threads.
_ADDRESS_SLACK = 3 << 29
_MAX_OPEN_FILES = 32
_HARD_STACK = resource.getrlimit(resource.RLIMIT_STACK)[1]
_Processes = list[tuple[str, str | None, int]]
"""Each process's mode, entry point and number of files."""
_SERVER = os.getpid()
# The C library's own. os.fork also mends locks and threads, which this process has none of, at a cost near a test's.
_fork = ctypes.PyDLL(None).fork
_COMPILE = '"$0" -x c++ -std=gnu++2a -O2 -pipe -pthread -w -DONLINE_JUDGE -o program - && exec cat program'


def serve(descriptor: int, scratch: str, compiler: str, preload: str, isolated: bool) -> None:
    channel = socket.socket(fileno=descriptor)
    try:
        os.chdir(scratch)
        try:
            programs = Isolation(scratch) if isolated else None
            compilers = Isolation(scratch, compiler) if isolated and compiler else None
            if isolated:
                restrict_server()
        except OSError as error:
            channel.send(marshal.dumps({"error": str(error)}))
            return
        _set_limit(resource.RLIMIT_FSIZE, MAX_FILE_BYTES)
        _set_limit(resource.RLIMIT_CORE, 1)  # 0 would not stop a dump that is piped to a crash reporter
        runtime.warm_up(preload)
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGCHLD])
        gc.collect()
        gc.freeze()  # or each child's first collection would copy every page
        channel.send(marshal.dumps({}))
        while True:
            message, rights, _, _ = channel.recvmsg(4096, 128)
            if not message:
                return
            processes, seconds, memory = marshal.loads(message)
            first_mode, _, _ = processes[0]
            _, _, packed_files = rights[0]
            files = memoryview(packed_files).cast("i").tolist()
            isolation = compilers if first_mode == "g++" else programs
            channel.send(marshal.dumps(_run(processes, files, seconds, memory, compiler, isolation, channel)))
            if os.listdir():  # noqa: PTH208
                _empty(scratch)
    except ConnectionError:
        return
    finally:
        _empty(scratch)
        Path(scratch).rmdir()


def _empty(folder: str) -> None:
    """Empty the folder without shutil, whose compression libraries would be mapped into every fork."""
    for entry in os.scandir(folder):
        if entry.is_dir(follow_symlinks=False):
            _empty(entry.path)
            Path(entry).rmdir()
        else:
            Path(entry).unlink()


def _run(
    processes: _Processes,
    files: list[int],
    seconds: float,
    memory: int,
    compiler: str,
    isolation: Isolation | None,
    channel: socket.socket,
) -> dict[str, Any]:
    """Fork a job's processes, each with its share of the files, and return how they ended."""
    faults, report = os.pipe()
    pids, rest = [], files
    first_mode, _, _ = processes[0]
    for mode, entry, count in processes:
        own, rest = rest[:count], rest[count:]
        pid = _fork()
        if pid == 0:
            _run_child(mode, entry, own, seconds, memory, compiler, isolation, report)
        if pid < 0:
            raise OSError("the sandbox could not start a process")
        pids.append(pid)
    for file in (*files, report):
        os.close(file)
    outcome = watch(pids, seconds, memory, channel, is_compiler=first_mode == "g++")
    fault = os.read(faults, 1000)
    os.close(faults)
    return {"error": fault.decode()} if fault else outcome


def _run_child(
    mode: str,
    entry: str | None,
    files: list[int],
    seconds: float,
    memory: int,
    compiler: str,
    isolation: Isolation | None,
    report: int,
) -> NoReturn:
    """Lock the forked child in, and only then touch the program."""
    try:
        try:
            os.setsid()
            die_with_parent()
            if os.getppid() != _SERVER:
                os._exit(1)
            if isolation:
                isolation.enter()
            # Above the numbers that they are going to, so that none is overwritten on the way.
            files.append(report)
            for place, file in enumerate(files, 100):
                os.dup2(file, place)
            for number in range(len(files)):
                report = os.dup2(100 + number, number)
            os.closerange(report + 1, 128)
            _set_limits(seconds, memory)
        except BaseException as error:
            os.write(report, f"a process could not be locked in: {error}".encode())
            raise
        os.close(report)
        if mode in ("g++", "binary"):
            signal.pthread_sigmask(signal.SIG_SETMASK, [])
            for number in (signal.SIGPIPE, signal.SIGXFSZ):  # Python ignores these, and that would be inherited
                signal.signal(number, signal.SIG_DFL)
        if mode == "g++":
            environment = {"PATH": f"{Path(compiler).parent}:/usr/bin:/bin", "TMPDIR": ".", "LC_ALL": "C"}
            os.execve("/bin/sh", ["sh", "-c", _COMPILE, compiler], environment)
        if mode == "binary":
            os.execve(PROGRAM, ["program"], {})
        os._exit(runtime.run(mode, entry))
    finally:
        os._exit(1)


def _set_limits(seconds: float, memory: int) -> None:
    """Set the kernel's limits, as backstops that hold even between the looks that `watch` takes."""
    _set_limit(resource.RLIMIT_CPU, math.ceil(seconds) + 1)
    _set_limit(resource.RLIMIT_AS, memory + _ADDRESS_SLACK)
    _set_limit(resource.RLIMIT_NOFILE, _MAX_OPEN_FILES)
    _set_limit(resource.RLIMIT_STACK, min(memory, 1 << 28), _HARD_STACK)  # contest programs raise their own stack


def _set_limit(kind: int, value: int, hard: int | None = None) -> None:
    try:  # noqa: SIM105  (suppress would touch pages that each fork then copies)
        resource.setrlimit(kind, (value, hard or value))
    except ValueError:  # the limit in force is lower already
        pass


def main() -> None:
    descriptor, scratch, compiler, preload, isolated = sys.argv[1:]
    sys.argv = ["solution.py"]
    serve(int(descriptor), scratch, compiler, preload, isolated == "isolated")
