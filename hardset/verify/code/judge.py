"""Running a program on its tests, and saying how it fared."""

import json
import os
import re
import signal
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import NamedTuple

from hardset.errors import HardsetError, brief
from hardset.verify.code.extract import Program
from hardset.verify.code.forms import split_preamble
from hardset.verify.code.needs import may_be_a_suite
from hardset.verify.code.outputs import same_output, same_result
from hardset.verify.code.tests import Case, Tests, loads, loads_result
from hardset.verify.sandbox.client import MemoryFile, Outcome, Process, Sandbox
from hardset.verify.sandbox.protocol import MAX_FILE_BYTES, Exit, HarnessJob
from hardset.verify.verdict import Grade

# "You can print each letter in any case"
_PRINT_IN_ANY_CASE = (
    r"(?:print|output)[^.]{0,100}(?:any|either|arbitrary|upper or lower|lower or upper) ?(?:letter )?case"
)
_CASE_INSENSITIVE = r"(?:answer|output|checker)[^.]{0,40}case.insensitive"  # "The checker is case-insensitive"
_ANY_CASE = re.compile(f"{_PRINT_IN_ANY_CASE}|{_CASE_INSENSITIVE}", re.IGNORECASE)


class Limits(NamedTuple):
    seconds: float
    memory: int


_TOOL_LIMITS = Limits(60, 2 << 30)
"""The limits for the compiler, and for a problem's checker."""


class _Failure(Exception):
    def __init__(self, verdict: str, detail: str = "") -> None:
        self.verdict, self.detail = verdict, detail
        self.share_passed = 0.0
        """The share of the test functions that passed, where the case is a suite of them."""


class Judge:
    """A Judge grades programs for one problem. Expected outputs are never handed to the process that runs a program."""

    def __init__(self, sandbox: Sandbox, tests: Tests, statement: str, starter_code: str, defaults: Limits) -> None:
        self._sandbox = sandbox
        self._tests = tests
        self._starter = starter_code if tests.kind != "stdio" else ""
        self._preamble, self._harness = split_preamble(tests.harness if tests.kind == "assert" else None)
        self._limits = Limits(tests.time_limit or defaults.seconds, tests.memory_limit or defaults.memory)
        self._any_case = bool(_ANY_CASE.search(statement))

    def grade(self, program: Program, partial_credit: bool) -> Grade:
        """Run the program on the tests, and grade it.

        Without partial credit the first failure settles it, and no more tests are run.
        """
        cases = self._tests.cases or [Case(input="")]
        with ExitStack() as files:
            checker = None
            try:
                if self._tests.checker:
                    checker = files.enter_context(self._built(Program("python", self._tests.checker)))
            except _Failure as failure:
                return Grade("ungradable", f"the checker does not compile: {failure.detail}")
            try:
                built = files.enter_context(self._built(program, self._preamble, self._starter))
            except _Failure as failure:
                return Grade("compile_error", failure.detail)
            failures: list[tuple[int, _Failure]] = []
            for number, case in enumerate(cases, 1):
                try:
                    if self._tests.kind == "assert":
                        self._run_harness(built, case, runs_all=partial_credit)
                    else:
                        self._run_case(program, built, case, checker)
                except _Failure as failure:
                    if failure.verdict == "ungradable":
                        return Grade("ungradable", failure.detail)
                    failures.append((number, failure))
                    if not partial_credit:
                        break
        if not failures:
            return Grade("correct")
        number, first = failures[0]
        detail = f"test {number} of {len(cases)}" + (f": {first.detail}" if first.detail else "")
        failed = sum(1 - failure.share_passed for _, failure in failures)
        return Grade(first.verdict, detail, 1 - failed / len(cases) if partial_credit else 0.0)

    @contextmanager
    def _built(self, program: Program, preamble: str = "", starter: str = "") -> Iterator[MemoryFile]:
        if program.language == "python":
            with MemoryFile(json.dumps([preamble, starter, program.source]).encode()) as source:
                built = self._run("compile", source, b"", _TOOL_LIMITS)
        elif self._sandbox.compiler:
            built = self._run("g++", None, program.source.encode(errors="replace"), _TOOL_LIMITS)
        else:
            raise HardsetError("a response is in C++, and there is no g++ to judge it with; install it")
        with MemoryFile(built) as file:
            yield file

    def _run_case(self, program: Program, built: MemoryFile, case: Case, checker: MemoryFile | None) -> None:
        """Run the program on one stdio or function case, and raise _Failure unless it passes."""
        tests, given = self._tests, case.input.replace("\r\n", "\n").encode()
        if tests.kind == "stdio":
            printed = self._run("script" if program.language == "python" else "binary", built, given, self._limits)
            if checker:
                arguments = json.dumps([given.decode(), case.output, printed.decode(errors="replace")])
                passed = self._check(checker, arguments)
            else:
                passed = same_output((case.output or "").encode(), printed, tests.tolerance, self._any_case)
        else:
            printed = self._run("call", built, given, self._limits, tests.entry_point)
            try:
                result = loads_result(printed, expected=case.output or "")
            except (ValueError, RecursionError):
                raise _Failure("crash", "it ended without returning") from None
            if checker:
                arguments = f"[{case.input}, {case.output or 'null'}, {printed.decode(errors='replace')}]"
                passed = self._check(checker, arguments)
            else:
                passed = same_result(loads(case.output or "null"), result, tests.tolerance)
        if not passed:
            raise _Failure("wrong", f"it gave '{brief(printed[:200].decode(errors='replace'), 80)}'")

    def _check(self, checker: MemoryFile, arguments: str) -> bool:
        try:
            return self._run("call", checker, arguments.encode(), _TOOL_LIMITS, "check") == b"true"
        except _Failure as failure:
            if "does not define check" in failure.detail:
                raise _Failure("ungradable", "the checker defines no function check") from None
            return False  # it could not parse what the program printed

    def _run(
        self, mode: str, program: MemoryFile | None, given: bytes, limits: Limits, entry: str | None = None
    ) -> bytes:
        """Run one process, and return what it printed or, for a call, what it returned."""
        with MemoryFile(given) as stdin, MemoryFile() as stdout, MemoryFile() as stderr, MemoryFile() as result:
            files = [file.descriptor for file in (stdin, stdout, stderr, program, result) if file]
            outcome = self._sandbox.run([Process(mode, files, entry)], *limits)
            output = (result if mode == "call" else stdout).read()
            if len(output) >= MAX_FILE_BYTES:
                raise _Failure("output_limit")
            _raise_unless_clean(outcome, outcome.statuses[0], stderr)
            return output

    def _run_harness(self, built: MemoryFile, case: Case, runs_all: bool) -> None:
        """Run the asserts in one process and the program in another, and raise _Failure unless the program passes."""
        sources = [self._harness, case.input]
        job = HarnessJob(self._preamble, self._starter, sources, may_be_a_suite(sources), runs_all)
        with ExitStack() as stack:
            harness, nothing = (stack.enter_context(MemoryFile(content)) for content in (json.dumps(job).encode(), b""))
            our_errors, their_errors, score = (stack.enter_context(MemoryFile()) for _ in range(3))
            (requests_in, requests_out), (replies_in, replies_out) = os.pipe(), os.pipe()
            ours = [file.descriptor for file in (nothing, our_errors, our_errors, harness)]
            theirs = [file.descriptor for file in (nothing, their_errors, their_errors, built)]
            entry = self._tests.entry_point
            processes = [
                Process("harness", [*ours, requests_out, replies_in, score.descriptor], entry),
                Process("serve", [*theirs, replies_out, requests_in], entry),
            ]
            outcome = self._sandbox.run(
                processes, *self._limits, close=[requests_in, requests_out, replies_in, replies_out]
            )
            tests_status, program_status = outcome.statuses
            if tests_status == Exit.BAD_TESTS:
                cause = our_errors.read(last=400).decode(errors="replace").rpartition("\n")[2]
                raise _Failure("ungradable", brief(cause))
            try:
                if tests_status == Exit.PARTNER_ENDED:
                    _raise_unless_clean(outcome, program_status or Exit.RAISED, their_errors)
                _raise_unless_clean(outcome, tests_status, our_errors)
            except _Failure as failure:
                share = float(score.read() or 0)
                failure.share_passed = share if share < 1 else 0.0  # then it failed in some way that no test saw
                raise


def _raise_unless_clean(outcome: Outcome, status: int, errors: MemoryFile) -> None:
    if outcome.limit:
        raise _Failure(f"{outcome.limit}_limit")
    if status == Exit.OK:
        return
    lines = errors.read(last=4000).decode(errors="replace").strip().splitlines()
    last_line = lines[-1] if lines else ""
    message = brief(next((line for line in lines if " error: " in line), last_line), 200)
    if status == Exit.OUT_OF_MEMORY or "std::bad_alloc" in message:
        raise _Failure("memory_limit")
    if status == -signal.SIGXFSZ:
        raise _Failure("output_limit")
    ending = signal.strsignal(-status) if status < 0 else f"exit status {status}"
    raise _Failure("wrong" if status == Exit.WRONG else "crash", message or ending or "")
