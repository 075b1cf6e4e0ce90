"""What runs inside the sandbox: the ways in which a Python program is started, and its tests put to it."""

import _thread
import atexit
import gc
import importlib
import json
import marshal
import os
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from types import CodeType, ModuleType
from typing import Any

from hardset.verify.sandbox import remote
from hardset.verify.sandbox.exceptions import FROM_THE_PROGRAM
from hardset.verify.sandbox.harness import run_asserts
from hardset.verify.sandbox.protocol import PROGRAM, SEND, SUITE_RUNNER, Exit, HarnessJob
from hardset.verify.sandbox.scope import IN_SCOPE, PRELUDE, compiled_preamble

# Loaded once in the server, because a program's imports would otherwise cost more than its test.
_OFTEN_IMPORTED = ("array", "copy", "decimal", "fractions", "io", "operator", "random", "time")
_MAY_HOLD_OUTPUT = (b"open", b"IO", b"Buffered", b"writer", b"__del__", b"finalize")


def warm_up(preload: str) -> None:
    for name in _OFTEN_IMPORTED:
        importlib.import_module(name)
    exec(PRELUDE, IN_SCOPE)
    sys.set_int_max_str_digits(0)
    os.environ.clear()
    os.environ.update(OPENBLAS_NUM_THREADS="1", OMP_NUM_THREADS="1", TMPDIR=".")
    for name in preload.split():
        with suppress(ImportError):  # then it is the program's own import that fails
            importlib.import_module(name)


def run(mode: str, entry: str | None) -> int:
    """Run one of the modes, and return the process's exit status.

    The server never used its standard streams, so they serve as the program's.
    """
    try:
        return _MODES[mode](os.pread(PROGRAM, os.fstat(PROGRAM).st_size, 0), entry)
    except SystemExit:
        return Exit.RAISED
    except BaseException as error:
        # When the tests themselves raise, it is because of what they were given, unless the function is not there.
        is_theirs = FROM_THE_PROGRAM in getattr(error, "__notes__", ()) or isinstance(error, NameError)
        return _report(error, wrong=mode == "harness" and not is_theirs)


def _report(error: BaseException, wrong: bool = False) -> int:
    if isinstance(error, MemoryError):
        return Exit.OUT_OF_MEMORY
    os.write(2, f"\n{type(error).__name__}: {error!s:.300}\n".encode(errors="replace"))
    return Exit.WRONG if wrong else Exit.RAISED


def _compile(program: bytes, _: str | None) -> int:
    """Compile the program. Even that is done in the sandbox, as a parser can be made to crash or to fill memory."""
    preamble, starter, source = json.loads(program)
    codes = [compile(source, "solution.py", "exec", dont_inherit=True)]
    with suppress(SyntaxError):  # starter code that is only a signature
        codes.insert(0, compile(starter, "starter.py", "exec", dont_inherit=True))
    if preamble:
        with suppress(SyntaxError):  # the tests' process says so
            codes.insert(0, compiled_preamble(preamble))
    with open(1, "wb") as out:
        marshal.dump(codes, out)
    return Exit.OK


def _script(program: bytes, _: str | None) -> int:
    """Run the program as `python solution.py` would, without the slow part of the interpreter's shutdown."""
    module = sys.modules["__main__"] = ModuleType("__main__")
    module.__file__ = "solution.py"
    failures: list[int] = []
    threading.excepthook = lambda raised: failures.append(_exit_status(raised.exc_value))
    try:
        exec(marshal.loads(program)[-1], vars(module))
    except BaseException as error:
        failures.append(_exit_status(error))
    while _thread._count():
        others = [thread for thread in threading.enumerate()[1:] if not thread.daemon]
        if not others:
            break
        others[0].join()
    atexit._run_exitfuncs()
    for stream in (sys.stdout, sys.__stdout__):
        with suppress(ValueError, AttributeError):  # closed, or replaced by something else
            stream.flush()  # type: ignore[union-attr]
    if any(map(program.__contains__, _MAY_HOLD_OUTPUT)):
        vars(module).clear()  # files that the program opened on its output are flushed as they go
        gc.collect()
    return max(failures, default=Exit.OK)


def _exit_status(error: BaseException | None) -> int:
    if isinstance(error, SystemExit) or error is None:
        return Exit.RAISED if error and error.code else Exit.OK
    return _report(error)


def _load(program: bytes) -> dict[str, Any]:
    """Run the program as a module that is imported, so that its `__main__` block is not."""
    module = sys.modules["solution"] = ModuleType("solution")
    vars(module).update(IN_SCOPE, __name__="solution")
    codes: list[CodeType] = marshal.loads(program)
    for code in codes:
        exec(code, vars(module))
    return vars(module)


def _function(names: dict[str, Any], entry: str) -> Any:
    if hasattr(names.get("Solution"), entry):
        return getattr(names["Solution"](), entry)
    if entry not in names:
        raise NameError(f"the program does not define {entry}")
    return names[entry]


def _call(program: bytes, entry: str | None) -> int:
    """Call the function on the arguments from standard input. Only plain data leaves, to be compared outside."""
    arguments = json.load(sys.stdin)
    result = _function(_load(program), entry or "")(*arguments)
    try:
        text = json.dumps(result, default=_as_plain)
    except (TypeError, ValueError) as error:
        return _report(error, wrong=True)
    with os.fdopen(SEND, "w") as out:
        out.write(text)
    return Exit.OK


def _as_plain(value: Any) -> Any:
    module = type(value).__module__
    if module == "numpy":
        return value.tolist()
    if module in ("decimal", "fractions"):
        return float(value)
    if isinstance(value, set | frozenset):
        return sorted(value)
    if isinstance(value, range | IN_SCOPE["deque"]):
        return list(value)
    raise TypeError(f"a {type(value).__name__} is not plain data")


def _serve(program: bytes, entry: str | None) -> int:
    """Run the program's side of an assert harness."""
    names = _load(program)
    own = {name: value for name, value in names.items() if IN_SCOPE.get(name) is not value}
    remote.serve(own | ({entry: _function(names, entry)} if entry else {}), names)
    return Exit.OK


def _harness(content: bytes, entry: str | None) -> int:
    """Run the tests' side of an assert harness. The runner of suites is loaded only by the servers for suites."""
    job = HarnessJob(*json.loads(content))
    run_tests = sys.modules[SUITE_RUNNER].run_file if job.may_be_a_suite else run_asserts
    return int(run_tests(job, entry))


_MODES: dict[str, Callable[[bytes, str | None], int]] = {
    "compile": _compile,
    "script": _script,
    "call": _call,
    "serve": _serve,
    "harness": _harness,
}
