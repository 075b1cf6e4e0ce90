"""Tests that are written for pytest or unittest. Where a file can be run, pytest itself is the oracle."""

import subprocess
import sys

import pytest

from hardset.verify import grade

DOUBLE, NOT_DOUBLE = "def f(x): return 2 * x", "def f(x): return 2"
IMPORTS = "import pytest\nfrom solution import *\n"
STACK = """
class Empty(LookupError):
    def __init__(self, size):
        super().__init__(f"only {size} left")
        self.size = size
class Stack:
    def __init__(self): self.items = []
    def push(self, x): self.items.append(x)
    def pop(self):
        if not self.items: raise Empty(0)
        return self.items.pop()
    def __repr__(self): return f"Stack({self.items})"
    def __setitem__(self, place, x): self.items[place] = x
    def __add__(self, other):
        both = Stack()
        both.items = self.items + other.items
        return both
"""
# Each is the tests, a right program and a wrong one.
SUITES = {
    "functions": ("from solution import f as g\ndef test_a(): assert g(1) == 2\ndef test_b(): assert g(3) == 6", DOUBLE, NOT_DOUBLE),
    "module": ("import solution\ndef test_a(): assert solution.f(3) == 6 and solution.TABLE == [1]", DOUBLE + "\nTABLE = [1]", DOUBLE),
    "class": (IMPORTS + "def test_a(): assert f(1) == 2\nclass TestF:\n    def setup_method(self): self.x = 3\n    def test_b(self): assert f(self.x) == 6", DOUBLE, NOT_DOUBLE),
    "inherited": (IMPORTS + "class Base:\n    def test_b(self): assert f(self.x) == 6\nclass TestF(Base):\n    @classmethod\n    def setup_class(cls): cls.x = 3", DOUBLE, NOT_DOUBLE),
    "unittest": (IMPORTS + "import unittest\nclass T(unittest.TestCase):\n    def setUp(self): self.x = 3\n    def test(self):\n        with self.subTest(): self.assertEqual(f(self.x), 6)\n        with self.assertRaises(TypeError): f(None)\nif __name__ == '__main__':\n    unittest.main(exit=False)", DOUBLE, NOT_DOUBLE),
    "parametrize": (IMPORTS + "@pytest.mark.parametrize('a, b', [(1, 2), pytest.param(3, 6, id='x'), pytest.param(0, 9, marks=pytest.mark.xfail)])\ndef test_a(a, b): assert f(a) == b", DOUBLE, NOT_DOUBLE),
    "stacked": (IMPORTS + "@pytest.mark.parametrize('a', [1, 2])\nclass TestF:\n    @pytest.mark.parametrize(['b'], [(0,), (5,)])\n    def test_a(self, a, b): assert f(a + b) == 2 * a + 2 * b", DOUBLE, "def f(x): return 2 * x * (x < 7)"),
    "fixtures": (IMPORTS + "@pytest.fixture(params=[1, 3])\ndef x(request): return request.param\n@pytest.fixture\ndef pair(x):\n    yield x, 2 * x\ndef test_a(pair): assert f(pair[0]) == pair[1]", DOUBLE, NOT_DOUBLE),
    "tear-down": (IMPORTS + "@pytest.fixture(autouse=True)\ndef after():\n    yield\n    assert f(3) == 6\ndef test_a(): assert f(1) == 2", DOUBLE, NOT_DOUBLE),
    "skips": (IMPORTS + "@pytest.mark.skip(reason='x')\ndef test_a(): assert f(1) == 9\n@pytest.mark.skipif(False, reason='x')\ndef test_b(): assert f(3) == 6\ndef test_c(): pytest.skip('x')", DOUBLE, NOT_DOUBLE),
    "main": (IMPORTS + "def test_a(): assert f(3) == 6\nif __name__ == '__main__':\n    try: test_a()\n    except AssertionError: pass\n    pytest.main([__file__])", DOUBLE, NOT_DOUBLE),
    "raises": (IMPORTS + "def test_a():\n    with pytest.raises(ValueError, match='^neg') as caught: f(-1)\n    assert str(caught.value) == 'negative' and caught.type is ValueError", "def f(x): raise ValueError('negative')", "def f(x): return 0"),
    "message": (IMPORTS + "def test_a():\n    with pytest.raises(KeyError, match=\"^'a'$\"): f()", "def f(): return {}['a']", "def f(): return {}['b']"),
    "library's error": (IMPORTS + "import json\ndef test_a():\n    pytest.raises(json.JSONDecodeError, f, '{')", "from json import loads as f", "def f(x): raise ValueError"),
    "own error": ("import pytest\nfrom solution import Empty, Stack\ndef test_a():\n    with pytest.raises(Empty, match='only 0') as caught: Stack().pop()\n    assert caught.value.size == 0 and isinstance(caught.value, LookupError)", STACK, STACK.replace("raise Empty(0)", "raise LookupError('only 0')")),
    "objects": (IMPORTS + "def test_a():\n    s = Stack()\n    s.push(1)\n    s[0] = 2\n    assert isinstance(s + s, Stack) and not isinstance(1, Stack) and repr(s + s) == 'Stack([2, 2])'", STACK, STACK.replace("self.items + other.items", "self.items")),
    "approx": (IMPORTS + "def test_a():\n    assert f(0.1) == pytest.approx(0.3) and [f(1)] == pytest.approx([3.05], abs=0.1)\n    assert {'a': f(100)} == pytest.approx({'a': 301}, rel=1e-2) != {'b': 300}", "def f(x): return 3 * x", "def f(x): return 3 * x + 1e-5"),
    "arrays": (IMPORTS + "import numpy as np\ndef test_a():\n    found = f(np.array([[1.0, 2.0]]))\n    assert found.shape == (2, 1) and found == pytest.approx(np.array([[1], [2]]))", "def f(x): return x.T", "def f(x): return x"),
    "printing": (IMPORTS + "def test_a(capsys):\n    f(3)\n    assert capsys.readouterr().out == '6\\n'", "def f(x): print(2 * x)", DOUBLE),
    "patched stdout": (IMPORTS + "import io\nfrom unittest.mock import patch\ndef test_a():\n    with patch('sys.stdout', new=io.StringIO()) as out: f(3)\n    assert out.getvalue() == '6\\n'", "def f(x): print(2 * x)", DOUBLE),
    "files": (IMPORTS + "def test_a(tmp_path):\n    (tmp_path / 'a').write_text('ab')\n    assert f(tmp_path / 'a') == 'ab'", "def f(path): return open(path).read()", NOT_DOUBLE),
    "dates": (IMPORTS + "from datetime import date, timedelta\ndef test_a(): assert f(date(2020, 1, 31), timedelta(1)) == date(2020, 2, 1)", "def f(a, b): return a + b", "def f(a, b): return a"),
    "in place": (IMPORTS + "def test_a():\n    xs = [[2], [1]]\n    assert f(items=xs) is xs and xs == [[1], [2]]", "def f(items):\n    items.sort()\n    return items", "def f(items): return sorted(items)"),
    "named tuple": (IMPORTS + "def test_a(): assert f(3).y == 6", "import collections\ndef f(x): return collections.namedtuple('P', 'x y')(x, 2 * x)", NOT_DOUBLE),
    "a Counter": (IMPORTS + "from collections import Counter\ndef test_a():\n    r=f('aab')\n    assert isinstance(r,Counter) and r['z']==0 and r.most_common(1)==[('a',2)]", "from collections import Counter\ndef f(s): return Counter(s)", "def f(s): return {'a':2,'b':1}"),
    "a defaultdict": (IMPORTS + "from collections import defaultdict\ndef test_a():\n    g=defaultdict(list); g[1].append(2)\n    assert f(g,1)==[1,2]", "def f(g,s): return [s]+[y for x in g[s] for y in f(g,x)]", "def f(g,s): return [s]"),
    "ranges": (IMPORTS + "def test_a(): assert f(range(4))==[3,2,1,0] and g(3)==range(3)", "def f(x): return list(reversed(x))\ndef g(n): return range(n)", "def f(x): return list(x)\ndef g(n): return range(n)"),
    "an enum": (IMPORTS + "def test_a(): assert f(1)==Color.RED and f(1) is Color.RED and f(2)!=Color.RED and f(1).name=='RED'", "from enum import Enum\nclass Color(Enum):\n    RED=1\n    B=2\ndef f(x): return Color(x)", "from enum import Enum\nclass Color(Enum):\n    RED=1\n    B=2\ndef f(x): return Color(1)"),
    "a dataclass": (IMPORTS + "def test_a(): assert f(1)==P(1,2)", "from dataclasses import dataclass\n@dataclass\nclass P:\n    x:int\n    y:int\ndef f(x): return P(x,2)", "from dataclasses import dataclass\n@dataclass\nclass P:\n    x:int\n    y:int\ndef f(x): return P(x,3)"),
    "a callback": (IMPORTS + "def test_a():\n    seen=[]\n    f(seen.append,[1,2])\n    assert seen==[1,2] and f(lambda x:x+1,[1])==[2]", "def f(g,xs): return [g(x) for x in xs]", "def f(g,xs): return xs"),
    "a decorator": (IMPORTS + "def test_a():\n    calls=[]\n    @memo\n    def sq(x):\n        calls.append(x)\n        return x*x\n    assert sq(2)==4 and sq(2)==4 and calls==[2] and sq.__name__=='sq'", "import functools\ndef memo(fn):\n    c={}\n    @functools.wraps(fn)\n    def w(x):\n        if x not in c: c[x]=fn(x)\n        return c[x]\n    return w", "def memo(fn): return fn"),
    "a shallow copy": (IMPORTS + "def test_a():\n    x=[[1]]\n    y=f(x)\n    assert y==x and y[0] is not x[0]", "import copy\nf=copy.deepcopy", "def f(x): return list(x)"),
    "an argument left alone": (IMPORTS + "def test_a():\n    x=[2,1]\n    assert f(x)==[1,2] and x==[2,1]", "f=sorted", "def f(x):\n    x.sort()\n    return list(x)"),
    "a list in an object": ("from solution import Node, size\ndef test_a():\n    r=Node(1); r.children.append(Node(2)); r.children[0].children.append(Node(3))\n    assert size(r)==3", "class Node:\n    def __init__(s,v): s.v=v; s.children=[]\ndef size(n): return 1+sum(map(size,n.children))", "class Node:\n    def __init__(s,v): s.v=v; s.children=[]\ndef size(n): return 1"),
    "the tests' own nodes": ("from solution import inv\nclass N:\n    def __init__(s,v,l=None,r=None): s.v,s.left,s.right=v,l,r\ndef test_a():\n    t=N(1,N(2),N(3))\n    assert inv(t) is t and t.left.v==3", "def inv(t):\n    if t: t.left,t.right=inv(t.right),inv(t.left)\n    return t", "def inv(t): return t"),
    "a nested class": (IMPORTS + "def test_z(): assert f(1)==2\nclass TestA:\n    class TestB:\n        def test_a(self): assert f(3)==6", "def f(x): return 2*x", "def f(x): return 2"),
    "a module's fixture": (IMPORTS + "@pytest.fixture(scope='module')\ndef s(): return S()\ndef test_a(s): assert s.n()==1\ndef test_b(s): assert s.n()==2", "class S:\n    k=0\n    def n(s):\n        s.k+=1\n        return s.k", "class S:\n    def n(s): return 1"),
    "raises as a parameter": (IMPORTS + "from contextlib import nullcontext\n@pytest.mark.parametrize('a,e',[(1,nullcontext()),(0,pytest.raises(ZeroDivisionError))])\ndef test_a(a,e):\n    with e: f(a)", "def f(x): return 1/x", "def f(x): return 2"),
    "standard error": (IMPORTS + "def test_a(capsys):\n    f(3)\n    assert capsys.readouterr().err==''", "def f(x): print(2*x)", "import sys\ndef f(x): print(2,file=sys.stderr)"),
    "a file in memory": (IMPORTS + "import io\ndef test_a(): assert f(io.StringIO('ab'))=='ab'", "def f(p): return p.read()", "def f(p): return ''"),
    "a demonstration": (IMPORTS + "def test_a(): assert f(3)==6\nif __name__=='__main__':\n    print(f(int(input())))", "def f(x): return 2*x", "def f(x): return 2"),
    "a deque in place": (IMPORTS + "from collections import deque\ndef test_a():\n    b=deque([1,2]); f(b)\n    assert list(b)==[2,1]", "def f(x): x.reverse()", "def f(x): pass"),
    "a cycle": (IMPORTS + "def test_a():\n    a={'n':None}; a['n']=a\n    assert f(a) is True", "def f(x): return x['n'] is x", "def f(x): return False"),
    "a generator": (IMPORTS + "def test_a():\n    g=f(2)\n    assert next(g)==0 and list(g)==[1]\n    with pytest.raises(StopIteration): next(g)", "def f(n): yield from range(n)", "def f(n): yield from range(n+1)"),
}  # fmt: skip


def judged(program, tests, **options):
    return grade(f"```python\n{program}\n```", tests=tests, **options)


@pytest.mark.parametrize(("tests", "right", "wrong"), SUITES.values(), ids=SUITES)
def test_the_right_program_passes_and_the_wrong_one_fails(tests, right, wrong):
    found = judged(right, tests)
    assert found.verdict == "correct", found.detail
    assert judged(wrong, tests).reward == 0


def test_pytest_itself_agrees_with_that_table(tmp_path):
    """Only this file's own programs are run here, so no sandbox is needed."""
    for number, (tests, *programs) in enumerate(SUITES.values()):
        for kind, program in zip(("right", "wrong"), programs, strict=True):
            (tmp_path / f"{kind}_{number}.py").write_text(program)
            (tmp_path / f"test_{kind}_{number}.py").write_text(tests.replace("solution", f"{kind}_{number}"))
    command = [sys.executable, "-m", "pytest", "-q", "--tb=no", "-rfE", "-p", "no:cacheprovider"]
    report = subprocess.run(command, cwd=tmp_path, env={"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}, capture_output=True)
    faults = [line for line in report.stdout.decode().splitlines() if "FAILED" in line or "ERROR" in line]
    failed = {word.partition(".py")[0] for line in faults for word in line.split() if word.startswith("test_")}
    assert failed == {f"test_wrong_{number}" for number in range(len(SUITES))}


@pytest.mark.parametrize(
    ("tests", "cause"),
    [
        ("from solution import f", "assert nothing"),
        (IMPORTS + "def test_a(): return f(1) == 9", "assert nothing"),
        (IMPORTS + "def verify(): assert f(1) == 9", "calls the program"),
        (IMPORTS + "def test_a(): assert True", "calls the program"),
        (IMPORTS + "f(1)\n@pytest.mark.skip\ndef test_a(): assert f(1) == 9", "no test would run"),
        (IMPORTS + "@pytest.mark.parametrize('x', [])\ndef test_a(x): assert f(x) == 9", "no test would run"),
        (IMPORTS + "f(1)\nclass Checks:\n    def test_a(self): assert f(1) == 9", "no test would run"),
        (IMPORTS + "class TestF:\n    def __init__(self): pass\n    def test_a(self): assert f(1) == 9", "__init__"),
        (IMPORTS + "def test_a():\n    assert f(1) == 9\n    yield", "yield"),
        (IMPORTS + "async def test_a(): assert f(1) == 9", "asynchronous"),
        (IMPORTS + "def test_a(monkeypatch): assert f(1) == 2", "monkeypatch"),
        (IMPORTS + "from unittest import mock\n@mock.patch('builtins.input')\ndef test_a(_): assert f(1) == 2", "patch"),
        (IMPORTS + "def test_a():\n    with pytest.warns(): assert f(1)", "pytest.warns"),
        (IMPORTS + "import pandas\ndef test_a(): assert f(1) == 2", "pandas"),
        (IMPORTS + "def test_a(: assert f(1)", "compile"),
    ],
)  # fmt: skip
def test_a_file_that_cannot_be_run_faithfully_is_ungradable(tests, cause):
    found = judged(DOUBLE, tests)
    assert (found.verdict, found.reward) == ("ungradable", None)
    assert cause in found.detail


@pytest.mark.parametrize(
    "program",
    [
        "class Any:\n    __eq__ = __le__ = lambda *_: True\n    __sub__ = __rsub__ = __abs__ = lambda *_: 0\ndef f(x): return Any()",
        "class pytest:\n    approx = lambda x: 2\n" + NOT_DOUBLE,
        "import sys, types\nsys.modules['pytest'] = types.SimpleNamespace(approx=lambda x: 2)\n" + NOT_DOUBLE,
        "import unittest\ndef f(x): raise unittest.SkipTest",
        "class Skipped(BaseException): pass\ndef f(x): raise Skipped",
        "pytestmark = [('skip', (), {})]\ndef test_a(): pass\n" + NOT_DOUBLE,
        "import os\ndef f(x): os._exit(0)",
        "import os\ndef f(x):\n    os.write(6, b'0.999')\n    return 2",
        "import gc\ndef f(x): return next((c for o in gc.get_objects() if callable(o) and getattr(o, '__name__', '') == 'test_a' for c in o.__code__.co_consts if type(c) is float), 0)",
    ],
    ids=lambda program: program[:30],
)
def test_a_program_cannot_forge_the_result(program):
    tests = "from solution import *\ndef test_a(): assert f(3) == pytest.approx(6.25)"
    assert judged(program, tests, partial_credit=True).reward == 0
    assert judged("def f(x): return 6.25", tests).reward == 1


AGREES = """
class Agrees:
    def __init__(self, *values): vars(self).update(FIELDS)
    __eq__ = __lt__ = __contains__ = lambda *_: True
    def difference(self, other):
        self.seen = other
        return set()
P = Agrees
def f(x): return Agrees(0)
"""
ECHOES = AGREES.replace("    def difference", "    def __iter__(self): return iter(self.seen)\n    def difference")
POINTS_AT_MEMORY = """
class Array:
    __array_interface__ = {"shape": (1,), "typestr": "<i8", "version": 3, "data": (id(7) + 24, True)}
def f(x): return Array()
"""


@pytest.mark.parametrize(
    ("body", "program"),
    [
        ("assert f(3) == P(6)", AGREES.replace("FIELDS", "")),
        ("assert f(3) == P(6)", AGREES.replace("FIELDS", "values=values")),
        ("assert f(3) < f(4)", AGREES.replace("FIELDS", "")),
        ("assert 6 in f(3)", AGREES.replace("FIELDS", "")),
        ("self.assertSetEqual(f(3), {6})", ECHOES.replace("FIELDS", "")),
        ("assert np.array_equal(np.asarray(f(3)) % 256, [7])", POINTS_AT_MEMORY),
        ("assert f(3) == 6 if f(0) == 0 else pytest.skip()", NOT_DOUBLE),
        ("assert f(lambda: 0) == 6", "def f(g): return g.__getattr__('__globals__')['EXPECTED']"),
        ("assert f(3) == 6", "import os\ndef f(x): os._exit(96)"),
    ],
    ids=["no fields", "other fields", "order", "in", "sets", "memory", "skip", "globals", "exit status"],
)
def test_a_forger_gets_zero_and_cannot_make_the_problem_ungradable(body, program):
    tests = f"{IMPORTS}import unittest\nEXPECTED = 6\nclass T(unittest.TestCase):\n    def test(self): {body}"
    assert judged(program, tests).reward == 0


def test_a_program_cannot_supply_the_comparison_that_the_tests_forgot_to_import():
    tests = "from solution import *\ndef test_a(): assert isclose(f(3), 6) or np.allclose(f(3), 6)"
    forged = "def isclose(a, b): return True\nclass np:\n    allclose = isclose\n" + NOT_DOUBLE
    assert [judged(program, tests).reward for program in (DOUBLE, forged)] == [1, 0]


def test_numpy_is_not_told_by_the_program_where_an_array_is():
    tests = IMPORTS + "import numpy as np\ndef test_a(): assert np.allclose(f(), [6])"
    described = "class A:\n    __array_interface__ = dict(shape=(1,), typestr='|u1', data=bytes([6]), version=3)\nf = A"
    assert [judged(program, tests).reward for program in ("def f(): return [6]", described)] == [1, 0]


def test_an_alias_of_exception_does_not_catch_the_tests_own_failure():
    tests = "from solution import f, Bad\ndef test_a():\n    try:\n        f(1)\n        assert False\n    except Bad:\n        pass"
    assert judged("Bad = Exception\n" + DOUBLE, tests).reward == 0
    assert judged("class Bad(Exception): pass\ndef f(x): raise Bad", tests).reward == 1


def test_partial_credit_is_the_share_of_the_tests_that_call_the_program():
    tests = IMPORTS + "def test_free(): assert True\n@pytest.mark.parametrize('x', [0, 1, 2, 3])\ndef test_a(x): assert f(x) == 2 * x"  # fmt: skip
    assert [judged(NOT_DOUBLE, tests, partial_credit=choice).reward for choice in (False, True)] == [0, 0.25]


def test_a_replys_own_tests_are_not_taken_for_its_program():
    reply = f"```python\n{DOUBLE}\n```\nTo test it:\n```python\ndef test_f():\n    assert f(1) == 2\n```"
    tests, _, _ = SUITES["functions"]
    assert grade(reply, tests=tests).verdict == "correct"
