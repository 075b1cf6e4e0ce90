"""The seccomp filters: what a program may ask of the kernel. Everything else fails with EPERM.

The server loads a long list of allowed calls once, and its forks inherit it. Sockets, ptrace, shared memory, chmod and
links are simply not on it. Each fork adds a short filter that takes away what only the server may do, because loading
a filter costs time by its length.
"""

import errno
import os
import struct

# Numbers on x86-64 and on arm64, where some do not exist.
# fmt: off
_HARMLESS: dict[str, tuple[int, int | None]] = {
    "read": (0, 63), "write": (1, 64), "readv": (19, 65), "writev": (20, 66), "pread64": (17, 67),
    "pwrite64": (18, 68), "lseek": (8, 62), "close": (3, 57), "dup": (32, 23), "dup2": (33, None), "dup3": (292, 24),
    "pipe": (22, None), "pipe2": (293, 59), "stat": (4, None), "lstat": (6, None), "fstat": (5, 80),
    "newfstatat": (262, 79), "statx": (332, 291), "access": (21, None), "faccessat": (269, 48),
    "faccessat2": (439, 439), "readlink": (89, None), "readlinkat": (267, 78), "getdents64": (217, 61),
    "getcwd": (79, 17), "ftruncate": (77, 46), "fsync": (74, 82), "unlink": (87, None), "unlinkat": (263, 35),
    "rename": (82, None), "renameat": (264, 38), "umask": (95, 166), "brk": (12, 214), "mmap": (9, 222),
    "munmap": (11, 215), "mremap": (25, 216), "mprotect": (10, 226), "madvise": (28, 233), "futex": (202, 98),
    "set_robust_list": (273, 99), "set_tid_address": (218, 96), "rseq": (334, 293), "arch_prctl": (158, None),
    "sched_yield": (24, 124), "sched_getaffinity": (204, 123), "getcpu": (309, 168), "rt_sigaction": (13, 134),
    "rt_sigprocmask": (14, 135), "rt_sigreturn": (15, 139), "rt_sigsuspend": (130, 133), "rt_sigtimedwait": (128, 137),
    "sigaltstack": (131, 132), "restart_syscall": (219, 128), "alarm": (37, None), "setitimer": (38, 103),
    "getitimer": (36, 102), "pause": (34, None), "nanosleep": (35, 101), "clock_nanosleep": (230, 115),
    "clock_gettime": (228, 113), "clock_getres": (229, 114), "gettimeofday": (96, 169), "time": (201, None),
    "times": (100, 153), "getrusage": (98, 165), "getrlimit": (97, 163), "setrlimit": (160, 164), "poll": (7, None),
    "ppoll": (271, 73), "select": (23, None), "pselect6": (270, 72), "getpid": (39, 172), "gettid": (186, 178),
    "getuid": (102, 174), "geteuid": (107, 175), "getgid": (104, 176), "getegid": (108, 177), "getrandom": (318, 278),
    "uname": (63, 160), "sysinfo": (99, 179), "exit": (60, 93), "exit_group": (231, 94),
}
# The server and the compiler need these. They give nothing to a process with no socket, child or capability.
_IDLE: dict[str, tuple[int, int | None]] = {
    "execve": (59, 221), "execveat": (322, 281), "wait4": (61, 260), "waitid": (247, 95), "getppid": (110, 173),
    "setsid": (112, 157), "sendto": (44, 206), "recvmsg": (47, 212), "close_range": (436, 436), "rmdir": (84, None),
    "landlock_restrict_self": (446, 446),
}
_GUARDED: dict[str, tuple[int, int | None]] = {
    "open": (2, None), "openat": (257, 56), "clone": (56, 220), "clone3": (435, 435), "fork": (57, None),
    "vfork": (58, None), "kill": (62, 129), "tgkill": (234, 131), "prctl": (157, 167), "prlimit64": (302, 261),
    "fcntl": (72, 25), "ioctl": (16, 29),
}
# fmt: on
_MACHINES = {"x86_64": (0, 0xC000003E), "aarch64": (1, 0xC00000B7)}  # column above, and AUDIT_ARCH

_LOAD, _IF_EQUAL, _IF_ANY_BIT, _AND, _RETURN = 0x20, 0x15, 0x45, 0x54, 0x06
_ALLOW, _KILL, _ERRNO = 0x7FFF0000, 0x80000000, 0x00050000
_NUMBER, _ARCHITECTURE, _ARGUMENTS = 0, 4, 16  # offsets in seccomp_data
_CLONE_THREAD = 0x00010000
_FCNTLS = (0, 1, 2, 3, 4, 1030)  # duplicating, and flags. Not F_SETOWN, which aims a signal at another process.
_IOCTLS = (0x5401, 0x802C542A, 0x5413, 0x5421, 0x5450, 0x5451)  # TCGETS(2), TIOCGWINSZ, FIONBIO, FIO(N)CLEX

OWN_PID = 0x7A7B7C7D
"""The placeholder in a filter for the pid of the process that will load it."""


def server_filter() -> bytes:
    """Build the server's filter, in classic BPF. Raise OSError on a machine whose system calls are not listed here."""
    column, architecture = _machine()
    rules = {
        "open": _no_blind_truncation(1),
        "openat": _no_blind_truncation(2),
        "clone3": _fail(errno.ENOSYS),  # its flags cannot be inspected; the C library then uses clone
        "prlimit64": _only(0, 0),
        "fcntl": _only(1, *_FCNTLS),
        "ioctl": _only(1, *_IOCTLS),
    }
    plain = [numbers[column] for name, numbers in (_HARMLESS | _IDLE | _GUARDED).items() if name not in rules]
    native = _op(_LOAD, _ARCHITECTURE) + _op(_IF_EQUAL, architecture, 1, 0) + _op(_RETURN, _KILL)
    return native + _dispatch(rules, column) + _one_of([number for number in plain if number is not None])


def process_filter(may_start_processes: bool) -> bytes:
    """Build the filter that a fork loads on top of the server's, once `OWN_PID` is replaced."""
    allow = _op(_RETURN, _ALLOW)
    rules = {"kill": _only(0, OWN_PID), "tgkill": _only(0, OWN_PID), "prctl": _fail(errno.EPERM)}
    if not may_start_processes:
        threads_only = _load_argument(0) + _op(_IF_ANY_BIT, _CLONE_THREAD, 0, 1) + allow + _fail(errno.EAGAIN)
        rules |= {"clone": threads_only, "fork": _fail(errno.EAGAIN), "vfork": _fail(errno.EAGAIN)}
    column, _ = _machine()
    return _dispatch(rules, column) + allow


def _machine() -> tuple[int, int]:
    if (machine := os.uname().machine) not in _MACHINES or struct.calcsize("P") != 8:
        raise OSError(f"there is no seccomp filter for {machine}")
    return _MACHINES[machine]


def _dispatch(rules: dict[str, bytes], column: int) -> bytes:
    """Build the code that sends each named system call to its rule.

    Each rule ends in a verdict. Any other call goes on past them, with its number loaded.
    """
    program = _op(_LOAD, _NUMBER)
    for name, rule in rules.items():
        if (number := _GUARDED[name][column]) is not None:
            program += _op(_IF_EQUAL, number, 0, len(rule) // 8) + rule
    return program


def _op(code: int, value: int, if_true: int = 0, if_false: int = 0) -> bytes:
    return struct.pack("HBBI", code, if_true, if_false, value)


def _fail(number: int) -> bytes:
    return _op(_RETURN, _ERRNO | number)


def _load_argument(position: int) -> bytes:
    """Load an argument's low 32 bits, which are all that the kernel reads of each argument that is checked here."""
    return _op(_LOAD, _ARGUMENTS + 8 * position)


def _one_of(values: list[int]) -> bytes:
    tests = b"".join(_op(_IF_EQUAL, value, len(values) - place, 0) for place, value in enumerate(values))
    return tests + _fail(errno.EPERM) + _op(_RETURN, _ALLOW)


def _only(position: int, *values: int) -> bytes:
    return _load_argument(position) + _one_of(list(values))


def _no_blind_truncation(position: int) -> bytes:
    """Build the rule that allows O_TRUNC only on a file that is opened for writing.

    Before Linux 6.2, Landlock lets O_TRUNC empty a file that is opened without asking to write.
    """
    flags = _load_argument(position) + _op(_AND, os.O_TRUNC | os.O_ACCMODE)
    return flags + _one_of([0, os.O_WRONLY, os.O_RDWR, os.O_WRONLY | os.O_TRUNC, os.O_RDWR | os.O_TRUNC])
