"""The judge's end of the sandbox."""

import fcntl
import marshal
import os
import shutil
import socket
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple, Self

import hardset
from hardset.errors import HardsetError, brief

_START = """
import sys
sys.path.insert(0, sys.argv.pop(1))
from hardset.verify.sandbox import server
del sys.path[0]
server.main()
"""
_OPT_OUT = "pass --unsafe-no-sandbox to run model-written code without it, on a machine that you can afford to lose"


class MemoryFile:
    """A MemoryFile has no name. Given `content`, it is sealed, so that a program cannot alter it for a later test."""

    def __init__(self, content: bytes | None = None) -> None:
        self.descriptor = os.memfd_create("hardset", os.MFD_CLOEXEC | os.MFD_ALLOW_SEALING)
        if content is not None:
            with open(self.descriptor, "wb", closefd=False) as file:
                file.write(content)
                file.seek(0)
            fcntl.fcntl(
                self.descriptor, fcntl.F_ADD_SEALS, fcntl.F_SEAL_WRITE | fcntl.F_SEAL_GROW | fcntl.F_SEAL_SHRINK
            )

    def read(self, last: int | None = None) -> bytes:
        size = os.fstat(self.descriptor).st_size
        start = max(size - last, 0) if last else 0
        return os.pread(self.descriptor, size - start, start)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        os.close(self.descriptor)


class Process(NamedTuple):
    mode: str
    """A mode of `runtime`, or `g++` or `binary`."""
    files: Sequence[int]
    """The open files that become the process's descriptors 0, 1, 2 and so on."""
    entry: str | None = None


class Outcome(NamedTuple):
    statuses: list[int]
    """Each process's exit status, or minus the signal that ended it."""
    limit: str | None
    """The limit that was exceeded, if any: `time`, `memory` or `output`."""


class Sandbox:
    """A Sandbox is one server that runs one job at a time. It raises HardsetError if it cannot isolate programs."""

    def __init__(self, isolated: bool, preload: str = "") -> None:
        """Start the server.

        `preload` names modules, with spaces between, that would slow the forks of programs that do not use them.
        """
        if sys.platform != "linux":
            raise HardsetError("judging code needs Linux")
        self.compiler = shutil.which("g++")
        self._isolated = isolated
        self._channel, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        root = str(Path(hardset.__file__).parents[1])
        arguments = [root, str(theirs.fileno()), tempfile.mkdtemp(prefix="hardset-"), self.compiler or "", preload]
        arguments.append("isolated" if isolated else "")
        # Without LD_BIND_NOW, symbols would be bound again in every fork.
        environment = {"PYTHONHASHSEED": "0", "MALLOC_ARENA_MAX": "1", "LD_BIND_NOW": "1"}
        if "LD_LIBRARY_PATH" in os.environ:
            environment["LD_LIBRARY_PATH"] = os.environ["LD_LIBRARY_PATH"]
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-s", "-B", "-X", "utf8", "-c", _START, *arguments],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                pass_fds=[theirs.fileno()],
                env=environment,
                start_new_session=True,
            )
        try:
            self._reply()
        except BaseException:
            self.close()
            raise

    def run(self, processes: Sequence[Process], seconds: float, memory: int, close: Sequence[int] = ()) -> Outcome:
        """Run the processes together, until the first ends. `close` are pipe ends to let go of once they are sent."""
        described = [(each.mode, each.entry, len(each.files)) for each in processes]
        job = marshal.dumps((described, seconds, memory))
        try:
            socket.send_fds(self._channel, [job], [file for each in processes for file in each.files])
        finally:
            for descriptor in close:
                os.close(descriptor)
        return Outcome(**self._reply())

    def interrupt(self) -> None:
        """Stop the job that is running, by shutting the channel.

        The server kills whatever is running when its channel closes, and removes its scratch folder.
        """
        with suppress(OSError):
            self._channel.shutdown(socket.SHUT_RDWR)

    def close(self) -> None:
        self.interrupt()
        self._channel.close()
        self._process.wait()

    def _reply(self) -> dict[str, Any]:
        message = self._channel.recv(1 << 16)
        if not message:
            raise HardsetError(f"the sandbox's server ended with status {self._process.wait()}")
        reply: dict[str, Any] = marshal.loads(message)
        if "error" in reply:
            advice = f"; {_OPT_OUT}" if self._isolated else ""
            raise HardsetError(f"the sandbox is unavailable: {brief(reply['error'])}{advice}")
        return reply
