"""Watching a job's processes until the first of them ends or any passes a limit, and leaving none running."""

import os
import select
import signal
import socket
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

from hardset.verify.sandbox.protocol import MAX_FILE_BYTES, MAX_THREADS

_LOOK_SECONDS = 0.02
_MAX_FILES = 256
_COMPILER_WALL_SECONDS = 600
_TICKS, _PAGE = os.sysconf("SC_CLK_TCK"), os.sysconf("SC_PAGE_SIZE")


def watch(pids: list[int], seconds: float, memory: int, channel: socket.socket, is_compiler: bool) -> dict[str, Any]:
    """Each process's exit status, and the limit that was passed, if any.

    Time is CPU time, so a loaded machine fails no program. Time in which nothing even wants the CPU counts on its own.
    """
    ended: dict[int, tuple[int, Any]] = {}
    limit, idle, ticks = None, 0.0, 0
    looked = time.monotonic()
    try:
        while pids[0] not in ended and not limit:
            signal.sigtimedwait([signal.SIGCHLD], _LOOK_SECONDS)
            for pid in set(pids) - ended.keys():
                if os.waitid(os.P_PID, pid, os.WEXITED | os.WNOHANG | os.WNOWAIT):
                    ended[pid] = _end(pid)
            if pids[0] in ended or (elapsed := time.monotonic() - looked) < _LOOK_SECONDS:
                continue
            looked += elapsed
            if select.select([channel], [], [], 0)[0]:
                raise ConnectionError  # the judge has gone
            running = [pid for pid in pids if pid not in ended]
            before, (ticks, limit) = ticks, _look(running, seconds, memory)
            if ticks == before and not any(map(_wants_the_cpu, running)):
                idle += min(elapsed, 5 * _LOOK_SECONDS)
            if idle > (
                _COMPILER_WALL_SECONDS if is_compiler else max(seconds, 1)
            ):  # a compiler's work is its children's
                limit = "time"
    finally:
        for pid in set(pids) - ended.keys():
            ended[pid] = _end(pid)
    for _, usage in ended.values():
        if usage.ru_utime + usage.ru_stime > seconds:
            limit = limit or "time"
        if usage.ru_maxrss * 1024 > memory:
            limit = limit or "memory"
    return {"statuses": [ended[pid][0] for pid in pids], "limit": limit}


def _end(pid: int) -> tuple[int, Any]:
    """Kill the process and its group, and collect it. Until it is collected, its number cannot be another's."""
    os.kill(pid, signal.SIGKILL)
    with suppress(ProcessLookupError):
        os.killpg(pid, signal.SIGKILL)
    _, status, usage = os.wait4(pid, 0)
    return os.waitstatus_to_exitcode(status), usage


def _look(pids: list[int], seconds: float, memory: int) -> tuple[int, str | None]:
    """The processes' CPU ticks together, and the limit that one has passed."""
    total, limit = 0, None
    for pid in pids:
        fields = _stat(Path(f"/proc/{pid}"))
        ticks = int(fields[11]) + int(fields[12])
        total += ticks
        if ticks > seconds * _TICKS:
            limit = "time"
        if int(fields[21]) * _PAGE > memory or int(fields[17]) > MAX_THREADS:
            limit = "memory"
    with suppress(FileNotFoundError), os.scandir() as entries:
        sizes = [entry.stat(follow_symlinks=False).st_size for entry in entries]
        if len(sizes) > _MAX_FILES or sum(sizes) > MAX_FILE_BYTES:
            limit = "output"
    return total, limit


def _wants_the_cpu(pid: int) -> bool:
    try:
        return any(_stat(thread)[0] in (b"R", b"D") for thread in Path(f"/proc/{pid}/task").iterdir())
    except OSError:  # a thread ended just now
        return True


def _stat(folder: Path) -> list[bytes]:
    """The fields of /proc's `stat` from the state on."""
    return (folder / "stat").read_bytes().rpartition(b")")[2].split()
