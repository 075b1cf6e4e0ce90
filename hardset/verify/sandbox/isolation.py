"""Locking the calling process in, with Landlock for files and seccomp for the rest. Neither needs privileges."""

import ctypes
import os
import signal
import site
import struct
import sys
import sysconfig
from collections.abc import Iterable
from pathlib import Path

from hardset.verify.sandbox.syscalls import OWN_PID, process_filter, server_filter

_CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF = 444, 445, 446  # the same on every architecture
_EXECUTE = 1 << 0
_WRITE_FILE = 1 << 1
_READ_FILE = 1 << 2
_READ_DIR = 1 << 3
_REMOVE_FILE = 1 << 5
_MAKE_REGULAR = 1 << 8
_TRUNCATE = 1 << 14
_ON_A_FILE = _EXECUTE | _WRITE_FILE | _READ_FILE | _TRUNCATE
_RIGHTS_BY_VERSION = {1: 13, 2: 14, 3: 15, 4: 15}  # and 16 from version 5
_PDEATHSIG, _SECCOMP, _NO_NEW_PRIVS = 1, 22, 38

_LIBRARIES = ("/lib", "/lib64", "/usr/lib", "/usr/lib64", "/usr/local/lib", "/etc/ld.so.cache", "/dev/urandom")
_TOOLCHAIN = ("/bin", "/usr/bin", "/usr/include", "/usr/libexec", "/usr/local/include")

_libc = ctypes.CDLL(None, use_errno=True)
_syscall, _prctl, _capset = _libc.syscall, _libc.prctl, _libc.capset


class _Filter(ctypes.Structure):
    _fields_ = (("length", ctypes.c_ushort), ("program", ctypes.c_char_p))


class Isolation:
    """An Isolation is a set of rules that is prepared once, so that each forked process has only to enter it."""

    def __init__(self, scratch: str, compiler: str | None = None) -> None:
        """Prepare the rules, or raise OSError where the kernel cannot enforce them.

        With `compiler`, they are for running that: the toolchain is readable and new processes are allowed.
        """
        self._filter = process_filter(may_start_processes=compiler is not None)
        version = _syscall(_CREATE_RULESET, None, ctypes.c_size_t(0), 1)
        if version < 1:
            raise OSError(f"the kernel offers no Landlock ({os.strerror(ctypes.get_errno())}); it needs Linux 5.13")
        self._known = (1 << _RIGHTS_BY_VERSION.get(version, 16)) - 1
        self.ruleset = _checked(_syscall(_CREATE_RULESET, struct.pack("Q", self._known), ctypes.c_size_t(8), 0))
        readable = [*_LIBRARIES, *_python_libraries(), *(_toolchain(compiler) if compiler else ())]
        self._allow(readable, _READ_FILE | _READ_DIR | _EXECUTE)
        self._allow(["/dev/null"], _READ_FILE | _WRITE_FILE | _TRUNCATE)
        self._allow([scratch], _READ_FILE | _READ_DIR | _WRITE_FILE | _TRUNCATE | _MAKE_REGULAR | _REMOVE_FILE)

    def enter(self) -> None:
        """Lock this process in for good. It must be a fork of the process that called `restrict_server`."""
        _checked(_syscall(_RESTRICT_SELF, self.ruleset, 0))
        _load_filter(self._filter.replace(struct.pack("I", OWN_PID), struct.pack("I", os.getpid())))

    def _allow(self, paths: Iterable[str], rights: int) -> None:
        for path in filter(Path.exists, map(Path, paths)):
            handle = os.open(path, os.O_PATH)
            granted = rights & self._known & (-1 if path.is_dir() else _ON_A_FILE)
            _checked(_syscall(_ADD_RULE, self.ruleset, 1, struct.pack("=Qi", granted, handle), 0))
            os.close(handle)


def restrict_server() -> None:
    """Apply the part of the isolation that all forks of this process share."""
    _checked(_prctl(_NO_NEW_PRIVS, *_longs(1, 0, 0, 0)))
    _checked(_capset(struct.pack("Ii", 0x20080522, 0), bytes(24)))  # root keeps no capability
    _load_filter(server_filter())


def _load_filter(program: bytes) -> None:
    _checked(_prctl(_SECCOMP, ctypes.c_ulong(2), ctypes.byref(_Filter(len(program) // 8, program)), *_longs(0, 0)))


def die_with_parent() -> None:
    _checked(_prctl(_PDEATHSIG, *_longs(signal.SIGKILL, 0, 0, 0)))


def _python_libraries() -> list[str]:
    return [sysconfig.get_path("stdlib"), f"{sys.base_prefix}/lib", *site.getsitepackages()]


def _toolchain(compiler: str) -> list[str]:
    """List the folders that the compiler must be able to read.

    A compiler from a module system or conda keeps its headers and tools beside its own bin folder.
    """
    prefix = Path(compiler).resolve().parents[1]
    own = [path for name in ("bin", "include", "lib", "lib64", "libexec", "*-linux-gnu") for path in prefix.glob(name)]
    return [*_TOOLCHAIN, *map(str, own)]


def _longs(*values: int) -> list[ctypes.c_ulong]:
    return [ctypes.c_ulong(value) for value in values]


def _checked(result: int) -> int:
    if result < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return result
