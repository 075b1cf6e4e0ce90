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
_STATE, _USER_TICKS, _SYSTEM_TICKS, _THREADS, _RESIDENT_PAGES = 0, 11, 12, 17, 21  # places in what `_stat` returns


def watch(pids: list[int], seconds: float, memory: int, channel: socket.socket, is_compiler: bool) -> dict[str, Any]:
    """Watch the processes, and return each one's exit status and the limit that was passed, if any.

    Time is CPU time, so a loaded machine fails no program. Time in which nothing even wants the CPU counts on its own.
    """
    statuses: dict[int, int] = {}
    usages: dict[int, Any] = {}
    limit, idle, ticks = None, 0.0, 0
    looked = time.monotonic()
    try:
        while pids[0] not in statuses and not limit:
            signal.sigtimedwait([signal.SIGCHLD], _LOOK_SECONDS)
            for pid in set(pids) - statuses.keys():
                if os.waitid(os.P_PID, pid, os.WEXITED | os.WNOHANG | os.WNOWAIT):
                    statuses[pid], usages[pid] = _end(pid)
            if pids[0] in statuses:
                break
            elapsed = time.monotonic() - looked
            if elapsed < _LOOK_SECONDS:
                continue
            looked += elapsed
            if select.select([channel], [], [], 0)[0]:
                raise ConnectionError  # the judge has gone
            running = [pid for pid in pids if pid not in statuses]
            before = ticks
            ticks, limit = _look(running, seconds, memory)
            if ticks == before and not any(map(_wants_the_cpu, running)):
                idle += min(elapsed, 5 * _LOOK_SECONDS)
            # A compiler seems idle, since its children do its work.
            idle_limit = _COMPILER_WALL_SECONDS if is_compiler else max(seconds, 1)
            if idle > idle_limit:
                limit = "time"
    finally:
        for pid in set(pids) - statuses.keys():
            statuses[pid], usages[pid] = _end(pid)
    for usage in usages.values():
        if usage.ru_utime + usage.ru_stime > seconds:
            limit = limit or "time"
        if usage.ru_maxrss * 1024 > memory:
            limit = limit or "memory"
    return {"statuses": [statuses[pid] for pid in pids], "limit": limit}


def _end(pid: int) -> tuple[int, Any]:
    """Kill the process and its group, collect it, and return its exit status and its use of resources.

    Until it is collected, its number cannot be another's.
    """
    os.kill(pid, signal.SIGKILL)
    with suppress(ProcessLookupError):
        os.killpg(pid, signal.SIGKILL)
    _, status, usage = os.wait4(pid, 0)
    return os.waitstatus_to_exitcode(status), usage


def _look(pids: list[int], seconds: float, memory: int) -> tuple[int, str | None]:
    """Return the processes' CPU ticks together, and the limit that one has passed."""
    total, limit = 0, None
    for pid in pids:
        fields = _stat(Path(f"/proc/{pid}"))
        ticks = int(fields[_USER_TICKS]) + int(fields[_SYSTEM_TICKS])
        total += ticks
        if ticks > seconds * _TICKS:
            limit = "time"
        if int(fields[_RESIDENT_PAGES]) * _PAGE > memory or int(fields[_THREADS]) > MAX_THREADS:
            limit = "memory"
    with suppress(FileNotFoundError), os.scandir() as entries:
        sizes = [entry.stat(follow_symlinks=False).st_size for entry in entries]
        if len(sizes) > _MAX_FILES or sum(sizes) > MAX_FILE_BYTES:
            limit = "output"
    return total, limit


def _wants_the_cpu(pid: int) -> bool:
    try:
        return any(_stat(thread)[_STATE] in (b"R", b"D") for thread in Path(f"/proc/{pid}/task").iterdir())
    except OSError:  # a thread ended just now
        return True


def _stat(folder: Path) -> list[bytes]:
    """Return the fields of /proc's `stat` from the state on."""
    return (folder / "stat").read_bytes().rpartition(b")")[2].split()
