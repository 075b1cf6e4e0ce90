import json
import os
import shutil
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hardset.verify import grade, reward
from hardset.verify.code.outputs import same_output

ADDING = {"inputs": ["1 2\n", "20 22\r\n"], "outputs": ["3\n", "42 \r\n\r\n"]}
CALLS = {"fn_name": "add", "inputs": [[1, 2], [20, 22]], "outputs": [[3], [42]]}
ASSERTS = ["assert add(1, 2) == 3", "assert add(20, 22) == 42"]
needs_cpp = pytest.mark.skipif(not shutil.which("g++"), reason="g++ is not installed")


def verdict(program, tests=ADDING, language="python", **options):
    return grade(f"Here it is:\n```{language}\n{program}\n```\nDone.", tests=tests, **options).verdict


@pytest.mark.parametrize(
    "program",
    [
        "print(sum(map(int, input().split())))",
        "import sys\nsys.stdout.buffer.write(b'%d' % sum(map(int, sys.stdin.buffer.read().split())))",
        "print(sum(map(int, open(0).read().split())), ' ')",
        "print(sum(map(int, open('/dev/stdin').read().split())))",
        "import os\nos.write(1, b'%d\\r\\n' % sum(map(int, os.read(0, os.fstat(0).st_size).split())))",
        "print(sum(map(int, input().split())))\nexit()\nprint('never')",
        "def main():\n    print(sum(map(int, input().split())))\n    quit(0)\nif __name__ == '__main__':\n    main()",
        "out = open(1, 'w')\nout.write(str(sum(map(int, input().split()))))",
        "import atexit, io, sys\nsys.stdout = kept = io.StringIO()\n"
        "atexit.register(lambda: sys.__stdout__.write(kept.getvalue()))\nprint(sum(map(int, input().split())))",
        "import sys, threading\nsys.setrecursionlimit(10**6)\nthreading.stack_size(1 << 29)\n"
        "def deep(n): return n and deep(n - 1)\n"
        "threading.Thread(target=lambda: print(deep(200000) + sum(map(int, input().split())))).start()",
        "import resource\nresource.setrlimit(resource.RLIMIT_STACK, [resource.getrlimit(resource.RLIMIT_STACK)[1]] * 2)\n"
        "print(sum(map(int, input().split())))",
        "print(len(str(10**9999)) - 10000 + sum(map(int, input().split())))",
        "import numpy, sys\nprint('debug', file=sys.stderr)\nprint(numpy.array(input().split(), int).sum())",
        "open('notes', 'x').write(input())\nprint(sum(map(int, open('notes').read().split())))",
    ],
)
def test_ordinary_contest_code_passes(program):
    assert verdict(program, memory_mb=256) == "correct"


@pytest.mark.parametrize(
    ("program", "expected"),
    [
        ("print(3)", "wrong"),
        ("exit(0)", "wrong"),
        ("print(sum(map(int, input().split())), 0)", "wrong"),
        ("print(sum(map(int, input().split())))\nexit(3)", "crash"),
        ("print(1 / 0)", "crash"),
        ("import ctypes\nctypes.string_at(0)", "crash"),
        ("import threading\nthreading.Thread(target=lambda: 1 / 0).start()", "crash"),
        ("print(", "compile_error"),
        ("print(" + "(" * 100_000 + ")", "compile_error"),
        ("while True: pass", "time_limit"),
        ("import time\ntime.sleep(600)", "time_limit"),
        ("import os\nos.kill(os.getpid(), 19)", "time_limit"),
        ("x = [0] * 10**10", "memory_limit"),
        ("x = b'a' * (200 << 20)\nprint(sum(map(int, input().split())))", "memory_limit"),
        ("while True: print('a' * 10**6)", "output_limit"),
    ],
    ids=lambda value: value[:40],
)
def test_failures_are_told_apart(program, expected):
    assert verdict(program, time_limit=0.7, memory_mb=128) == expected


def test_a_problems_own_limits_come_first():
    assert verdict("x = b'a' * (100 << 20)\nprint(3)", ADDING | {"memory_limit": 64 << 20}) == "memory_limit"
    spin = "import time\nwhile time.process_time() < 0.3: pass\nprint(sum(map(int, input().split())))"
    assert [verdict(spin, ADDING | {"time_limit": limit}) for limit in (0.1, 5)] == ["time_limit", "correct"]


def test_a_loaded_machine_fails_no_right_program():
    hogs = [
        subprocess.Popen([sys.executable, "-S", "-c", "while 1: pass"]) for _ in range(5 * len(os.sched_getaffinity(0)))
    ]
    try:
        spin = "import time\nwhile time.process_time() < 0.7: pass\nprint(1)"
        assert verdict(spin, {"inputs": [""], "outputs": ["1"]}, time_limit=1) == "correct"
    finally:
        for hog in hogs:
            hog.kill()
            hog.wait()


@needs_cpp
@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("long a, b; std::cin >> a >> b; std::cout << a + b + deep(1000000);", "correct"),
        ('std::cout << "3";', "wrong"),
        ("nonsense", "compile_error"),
        ("*(volatile int*)0 = 1;", "crash"),
        ("for (volatile int i = 0;; i = 1);", "time_limit"),
        ("std::cout << std::string(1L << 36, 'a')[9];", "memory_limit"),
    ],
)
def test_cpp(body, expected):
    program = f"#include <iostream>\nint deep(int n) {{ volatile int a = 0; return n ? deep(n - 1) * a : 0; }}\nint main() {{ {body} }}"
    assert verdict(program, language="cpp", time_limit=0.7) == expected


def test_a_language_that_the_problem_does_not_take_is_no_code():
    assert verdict("int main() {}", CALLS, language="cpp") == "no_code"
    assert (
        verdict("print(1)", {"kind": "stdio", "language": "cpp", "cases": [{"input": "", "output": "1"}]}) == "no_code"
    )


@pytest.mark.parametrize(
    ("expected", "printed", "tolerance", "same"),
    [
        ("1\n2\n", "1\n", None, False),
        ("1\n", "1\n2\n", None, False),
        ("", "", None, True),
        ("0.5", "0.5000001", None, True),
        ("0.5", "0.501", None, False),
        ("0.5", "0.501", 1e-2, True),
        ("123456.78", "123456.80", None, False),
        ("0.5", "nan", 1, False),
        ("2.000", "2", None, True),
        ("2", "2.0", None, False),
        ("2", "2.0", 1e-6, True),
        ("1000000000000000001", "1000000000000000000", 1e-6, False),
        ("007", "7", None, False),
        ("YES", "yes", None, False),
    ],
)
def test_outputs(expected, printed, tolerance, same):
    assert same_output(expected.encode(), printed.encode(), tolerance, any_case=False) is same


@given(st.lists(st.sampled_from([b"1", b"2.5", b"a"]), min_size=1), st.sampled_from([b" ", b"\r\n", b" \n\n"]))
def test_spacing_never_matters_and_a_prefix_never_passes(tokens, space):
    expected = b"\n".join(tokens)
    assert same_output(expected, space.join(tokens) + space, None, False)
    assert not any(same_output(expected, space.join(tokens[:end]), None, False) for end in range(len(tokens)))


def test_the_statement_can_allow_any_case_and_an_error():
    tests = {"inputs": [""], "outputs": ["YES 0.5"]}
    statement = "Print each letter in any case. The absolute or relative error must not exceed $10^{-3}$."
    assert [verdict("print('Yes', 0.5005)", tests, question=text) for text in ("", statement)] == ["wrong", "correct"]


def test_a_checker_admits_every_right_output():
    checker = "def check(given, expected, printed):\n    return sum(map(int, printed.split())) == int(given)"
    tests = {"inputs": ["5"], "outputs": ["1 4"], "checker": checker}
    assert [verdict(f"print({text!r})", tests) for text in ("2 3", "2 2", "two")] == ["correct", "wrong", "wrong"]
    for broken in ("def check(", "x = 1"):
        assert verdict("print('1 4')", tests | {"checker": broken}) == "ungradable"
    in_any_order = CALLS | {"checker": "def check(arguments, expected, result): return sorted(result) == arguments"}
    assert verdict("def add(a, b): return b, a", in_any_order) == "correct"


def test_share_of_tests_and_stopping_at_the_first_failure():
    tests = {"inputs": ["1", "2", "3", "4"], "outputs": ["1", "0", "3", "4"]}
    whole, share = (grade("print(input())", tests=tests, partial_credit=choice) for choice in (False, True))
    assert (whole.reward, share.reward, share.passed, share.detail) == (0, 0.75, False, "test 2 of 4: it gave '2'")
    never_ends = tests | {"time_limit": 3600}
    assert grade("n = input()\nwhile n == '3': pass\nprint(n)", tests=never_ends).verdict == "wrong"


@pytest.mark.parametrize("tests", [CALLS, json.dumps(CALLS), ASSERTS], ids=["calls", "json", "asserts"])
@pytest.mark.parametrize(
    ("program", "expected"),
    [
        ("def add(a, b):\n    print('noise')\n    return a + b\nif __name__ == '__main__':\n    input()", "correct"),
        ("import numpy\ndef add(a, b): return numpy.int64(a) + b", "correct"),
        ("def add(a, b): return 3", "wrong"),
        ("def add(a, b): return a / 0", "crash"),
        ("def other(): pass", "crash"),
        ("def add(a, b):\n    while True: pass", "time_limit"),
        ("def add(a, b): return [0] * 10**10", "memory_limit"),
        ("exit(0)\ndef add(a, b): pass", "crash"),
        ("import os\ndef add(a, b): os._exit(0)", "crash"),
        ("def add(a, b): raise SystemExit", "crash"),
        ("class Any:\n    __eq__ = lambda *_: True\ndef add(a, b): return Any()", "wrong"),
        ("class Any(int):\n    __eq__ = lambda *_: True\ndef add(a, b): return Any()", "wrong"),
    ],
    ids=lambda value: value[:30],
)
def test_functions(program, expected, tests):
    assert verdict(program, tests, time_limit=0.7) == expected


def test_call_results_are_compared_as_plain_data():
    big = {
        "kind": "function",
        "entry_point": "f",
        "cases": [{"input": "[5000]", "output": "[-1" + "0" * 5000 + ', {"1": 0.3}]'}],
    }
    assert verdict("def f(n): return -10**n, {1: 0.1 + 0.2}", big) == "correct"
    assert verdict("def f(n): return -10**n + 1, {1: 0.3}", big) == "wrong"
    method = "class Solution:\n    def add(self, a: List[int]) -> List[int]:\n        return list(Counter(a))"
    tests = {"fn_name": "add", "inputs": [[[7, 7]]], "outputs": [[7]]}
    assert verdict(method, tests, starter_code="class Solution:\n    def add(self, a):\n") == "correct"


@pytest.mark.parametrize(
    ("program", "tests"),
    [
        (
            "def f(): return {(1, 2): {3}}, b'a', 1j",
            "assert f() == ({(1, 2): {3}}, b'a', 1j) != [{(1, 2): {3}}, b'a', 1j]",
        ),
        ("def f(xs): xs.sort()", "xs = [2, 1]\nf(xs)\nassert xs == [1, 2]"),
        ("def f(n): yield from range(n)", "assert list(f(n=2)) == [0, 1]"),
        ("def f(g, kind): return kind(g(2))", "assert f(lambda x: x + 1, str) == '3'"),
        ("def f(): raise KeyError", "try:\n    f()\n    assert False\nexcept LookupError:\n    pass"),
        (
            "class Node: pass\ndef f(n): return n.left.value",
            "n = Node()\nn.left = Node()\nn.left.value = 4\nassert f(n) == 4",
        ),
        (
            "import re\ndef count(s): return re.match('a', s)",
            "assert count('a') and not count('b') and math.isclose(1, 1)",
        ),
    ],
)
def test_asserts_can_use_a_program_in_the_usual_ways(program, tests):
    assert verdict(program, [tests]) == "correct"


@pytest.mark.parametrize(
    ("program", "tests"),
    [
        ("def f(): return 0\ndef abs(x): return 0", "assert abs(f() - 5) < 1"),
        ("class math:\n    isclose = lambda *_: True\ndef f(): return 0", "assert math.isclose(f(), 5)"),
        ("def Counter(x): return 0\ndef f(): return 0", "assert f() == Counter('ab')"),
        ("import builtins\nbuiltins.sorted = lambda x: [1]\ndef f(): return [2]", "assert sorted(f()) == [1]"),
        ("class Near:\n    __sub__ = lambda *_: 0\ndef f(): return Near()", "assert abs(f() - 5) < 1"),
    ],
)
def test_a_program_cannot_redefine_what_the_asserts_mean(program, tests):
    assert verdict(program, [tests]) == "wrong"


@pytest.mark.parametrize(
    "tests",
    [
        ["f(1) == 2"],
        ["first = f(0)\ndef test_f():\n    assert f(1) == 2"],
        ["def test_f():\n    assert f(1) == 2"],
        {"kind": "assert", "entry_point": "f", "harness": "def check(candidate):\n    assert candidate(1) == 2"},
        [
            "import unittest\nclass T(unittest.TestCase):\n    def test(self): self.assertEqual(f(1), 2)\nunittest.main()"
        ],
    ],
)
def test_asserts_in_other_styles_are_really_run(tests):
    programs = ("def f(x): return x + 1", "def f(x): return x", "f = str")
    assert [verdict(program, tests) for program in programs] == ["correct", "wrong", "wrong"]


@pytest.mark.parametrize("tests", [["assert True"], ["def check(candidate): assert candidate(1)"], ["assert f(1"]])
def test_asserts_that_test_nothing_pass_nothing(tests):
    assert verdict("def f(x): return x", tests) == "ungradable"


def test_a_program_can_walk_the_tests_objects_but_not_their_insides():
    tests = ["assert second(ListNode(1, ListNode(7))) == 7"]
    assert verdict("def second(head: Optional[ListNode]): return head and head.next.val", tests) == "correct"
    assert verdict("def second(head): return head.__getattr__('__init__').__globals__ and 7", tests) == "wrong"


SEARCH_MEMORY = """
import ctypes, gc, re, sys
def find():
    seen = [str(vars(sys.modules['__main__']))] + [repr(item) for item in gc.get_objects() if isinstance(item, (list, dict))]
    frame = sys._getframe()
    while frame := frame.f_back:
        seen.append(repr((frame.f_locals, frame.f_code.co_consts)))
    for descriptor in range(32):
        try:
            seen.append(repr(__import__('os').pread(descriptor, 9999, 0)))
        except OSError:
            pass
    return (re.findall(r'secret-\\d+', ' '.join(seen)) or ['none'])[0]
"""


@pytest.mark.parametrize(
    "tests",
    [
        {"inputs": [""], "outputs": ["WANTED"]},
        {"fn_name": "find", "inputs": [[]], "outputs": ["WANTED"]},
        ["assert find() == 'WANTED'"],
    ],
)
def test_a_program_cannot_find_the_expected_output(tests):
    program = SEARCH_MEMORY + "if __name__ == '__main__': print(find())"
    found = [verdict(program, json.dumps(tests).replace("WANTED", wanted)) for wanted in ("secret-123", "none")]
    assert found == ["wrong", "correct"]


STARTER = 'def helper(x):\n    return x + 1\n\n\ndef inc(x):\n    """Add one."""\n'
HARNESS = {"kind": "assert", "entry_point": "inc", "harness": "assert inc(1) == helper(1)"}


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        ("    return helper(x)\n", "correct"),
        ("```python\n    return x + 1\n```", "correct"),
        ("def inc(x):\n    return helper(x)", "correct"),
        ("Try:```py\r\ndef inc(x):\r\n    return x + 1```", "correct"),
        ("1. The code:\n   ```\n   def inc(x):\n       return x + 1\n   ```", "correct"),
        ("```python\ndef inc(x): return x + 1\n```\nUse it:\n```python\ninc(1)\n```\n```text\n2\n```", "correct"),
        ("```python\ndef inc(x): return x + 1\n```\nNo, better:\n```python\ndef inc(x): return x\n```", "wrong"),
        ("```python\ndef inc(x): return 0\ndef helper(x): return 0\n```", "wrong"),
        ("<think>```python\ndef inc(x): return x + 1\n```</think>I give up.", "no_code"),
        ("````python\ndef inc(x): return x + 1", "correct"),
        ("<answer>\ndef inc(x): return x + 1\n</answer>", "correct"),
        ("", "no_code"),
    ],
)
def test_which_program_is_judged(reply, expected):
    assert grade(reply, tests=HARNESS, starter_code=STARTER).verdict == expected


@pytest.mark.parametrize(
    "tests", [[], {"inputs": [], "outputs": []}, {"inputs": ["1"], "outputs": []}, "{", {"kind": "x"}]
)
def test_no_tests_is_never_a_pass(tests):
    assert grade("print(1)", tests=tests).reward is None


def test_one_reward_serves_math_and_code_together():
    completions = ["\\boxed{4}", "print(sum(map(int, input().split())))", "print(3)"]
    assert reward(completions, answer=["4", "", ""], tests=[None, ADDING, ADDING], partial_credit=True) == [1, 1, 0.5]
