import re
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hardset import HardsetError
from hardset.augment.certified.sites import safe_sites
from hardset.augment.certified.substitute import HidingOptions, certified_child
from hardset.augment.markup import letters
from hardset.data.problem import Problem
from hardset.pipeline import augment, curate, export, prefix
from hardset.verify.math.quantities import quantities
from tests.support.files import kept, rejected, sums, write_jsonl
from tests.support.server import prompt_of, saying


@pytest.mark.parametrize(
    ("question", "values"),
    [
        ("Ann has 48 clips and sells 1 for $3, or 20% off.", [48, 3, 20]),
        ("A town of 10,000 grows by 5,000.", [10000, 5000]),
        (r"Solve $3x + \frac{7}{9} = \sqrt{11} \pmod{13}$ for $x \le 40^\circ$.", [3, 7, 9, 11, 13, 40]),
        (r"Find $(4,5)$ times \[\begin{pmatrix} 6 \\ -8 \end{pmatrix}.\]", [4, 5, 6, 8]),
        (r"Find $x^{3} + 2^{100}$.", [2, 100]),
        (r"It costs $\$15$, or \$17.", [15, 17]),
        (r"Find the area of a disc of radius 6 in terms of $\pi$.", [6]),
        ("Add 7 to it. Express your answer as a multiple of 5.", [7]),
    ],
)
def test_safe_numbers(question, values):
    assert [site.value for site in safe_sites(question)] == values


@pytest.mark.parametrize(
    "question",
    [
        r"Is $10{,}00$ more than 1.50 or 3,5?",
        "He leaves at 7:30, or at 5 pm, or at 9 o'clock.",
        r"Add $3\frac{4}{5}$, 6 $\frac{7}{8}$, 9 2/11 and 12 and a half.",
        r"Write $101_2$ as a sum of 7 terms.",
        "Convert 143 from base five.",
        r"Find $a_3 + b_{45}$ in Room 12 on March 6.",
        r"Find the 5th term, the $7$th and the $9^{\text{th}}$.",
        r"Which is prime? (A) 4 (B) 6 (C) 7",
        r"Find the next of $3, 7, 19, \ldots$",
        "The cards show 2, 4, 6 and 8.",
        "Find x. [asy]draw((0,3)--(4,5));[/asy]",
        r"\begin{tabular}{cc} 4 & 5 \end{tabular} Find the mean.",
        r"Expand $2(x+1) + 3\left(y\right)$.",
        r"Find $\frac23 + \frac 4 5 + f^{-1}(y) + \sin^{12} x + \sqrt[7]{y}$.",
        "How many 3-digit numbers are odd?",
        "Give x to the nearest 10, with 3 decimal places.",
        "Find 4 times n in terms of n.",
        "Bo has 4 pens and four caps.",
        r"Write $4.\overline{54}$ as a fraction.",
        "The digits of $25ab$ are odd.",
        r"Find $x\cdot5$ and $6 cm$.",
        "In 2010 he made a profit.",
        "We know: (2) x is odd.\n3. Find x.",
        "For example, 9 is odd. Is x?",
        "Subproblem 2: he lives in building number 9. Paint all 6 faces.",
        r"Light does $3.1 \times 10^{18}$ of $12yd$.",
        "It is an 8 by 1 strip.",
    ],
)
def test_unsafe_numbers(question):
    assert safe_sites(question) == []


TEMPLATES = [
    "Ann has {a} beads and {b} pins. How many things is that?",
    "A hat costs ${a} and a pin ${b}. What do both cost?",
    r"If $kx + {a} = n$ and $y = \frac{{{b}}}{{z}}$, find the area of the triangle.",
    r"Let \(f(t) = {a}t\). Find \(f({b})\).",
]


@given(st.sampled_from(TEMPLATES), st.integers(2, 299), st.integers(301, 10**6), st.integers(0, 3), st.integers(0, 99))
def test_a_child_is_its_parent_with_one_number_hidden(template, a, b, level, seed):
    parent = Problem.new(template.format(a=a, b=b), str(a + b), solution=f"{a} + {b} it is.")
    child = certified_child(parent, HidingOptions([level]), str(seed))
    part = child.subproblem
    definition = part["text"]
    assert (definition in child.question, part["level"]) == (True, level)
    assert not {int(part["value"]), a + b} & quantities(definition)
    assert not letters(definition) & letters(parent.question) - set("aA")
    before, after = map(re.escape, re.split(rf"(?<!\d){part['value']}(?!\d)", parent.question))
    assert re.search(rf"{before}[$\\(]*{part['variable']}[$\\)]*{after}", child.question)
    assert ("$" in definition) == ("costs" not in template and "\\(" not in template)
    assert "triangle" not in definition or "triangle" not in template
    assert re.search(rf"{part['variable']} = {part['value']}\W+\n{a} \+ {b} it is\.\Z", child.solution)
    assert child == certified_child(parent, HidingOptions([level]), str(seed))


@pytest.mark.parametrize(
    ("question", "answer", "solution", "values"),
    [
        ("Bo, aged 9, has 8 pens in 2 boxes, 4 to a box. How many to a box?", "4", "8 / 2 = 4", {8, 2}),
        ("Bo, aged 9, has 5 pens, buys 4, and loses 2. How many now?", "7", "5 + 4 = 9\n9 - 2 = 7", {5, 4, 2}),
        ("Bo is 35 years old. He has 14 pens and buys 3. How many now?", "17", None, {14}),
        ("Bo is 35 years old and has 14 pens. How many legs has he?", "2", None, set()),
        ("An hour has 60 minutes. How many minutes are in 7 hours?", "420", "60 * 7 = 420", {7}),
        (r"Given that $7! = 5040$, find $\frac{9!}{6}$.", "60480", "$5040 \\cdot 72 / 6$", {6}),
        ("Of 25 people, 10 weigh 61 and 15 weigh 73. Find the mean.", "68.2", "(10*61 + 15*73) / 25", {61, 73}),
        ("Find the degree of $3x^4 + 17x - 5$.", "4", "$3x^4 + 17x - 5$ has degree 4.", set()),
        ("If $x > 3$ and $x^2 = 49$, find $x$.", "7", "$x^2 = 49$ and $x > 3$.", {49}),
    ],
)
def test_only_a_number_that_is_needed_and_cannot_be_recovered_is_hidden(question, answer, solution, values):
    parent = Problem.new(question, answer, solution=solution)
    made = filter(None, (certified_child(parent, HidingOptions([0]), str(seed)) for seed in range(25)))
    assert {int(child.subproblem["value"]) for child in made} == values


def test_the_letter_the_wording_and_the_place_vary():
    parent = Problem.new("Ann has 48 beads and 17 pins. How many things is that?", "65")
    made = [certified_child(parent, HidingOptions([0]), str(seed)) for seed in range(120)]
    assert max(Counter(child.subproblem["variable"] for child in made).values()) < 30
    assert len({re.sub(r"\$.*?\$|\d+", "", child.question) for child in made}) > 40
    assert 30 < sum(child.question.startswith("Ann") for child in made) < 90


@given(st.integers(0, 999))
def test_further_steps_hide_another_number_or_one_of_the_subproblem(seed):
    parent = Problem.new("Ann has 480 beads and 170 pins. How many things is that?", "650")
    first = certified_child(parent, HidingOptions([0]), str(seed))
    for is_nested in (False, True):
        if second := certified_child(first, HidingOptions([0], parent, is_nested), str(seed)):
            assert (int(second.subproblem["value"]) in quantities(first.subproblem["text"])) == is_nested
            assert second.subproblem["variable"] != first.subproblem["variable"]
            assert not {int(each.subproblem["value"]) for each in (first, second)} & quantities(second.question)


def test_the_stage_needs_no_model_and_no_store(tmp_path):
    rows = [*sums(5, start=10), {"question": "What is one and one?", "answer": "2"}]
    path = write_jsonl(tmp_path / "in.jsonl", rows)
    manifest = augment(
        path, tmp_path / "out", aspects="certified", variants=2, levels="2,3", min_preservation="certified"
    )
    children = [row for row in kept(tmp_path / "out") if row["parent_id"]]
    assert len({row["id"] for row in children}) == 10
    assert {(row["preservation"], row["subproblem"]["level"] > 1) for row in children} == {("certified", True)}
    assert manifest.stats["rewrites"] == {"certified": {"asked": 12, "kept": 10, "dropped": {}}}
    assert (manifest.store, manifest.models, rejected(tmp_path / "out")) == (None, [], [])
    assert "safe to replace: 2" in manifest.notes[0]
    assert augment(tmp_path / "out", tmp_path / "again", aspects="certified", variants=2).counts.added == 0
    augment(path, tmp_path / "other", aspects="certified", seed=1)
    assert kept(tmp_path / "other")[1]["id"] not in {row["id"] for row in children}


def test_certified_rows_survive_later_stages(problems, tmp_path):
    made = augment(problems, tmp_path / "augment", aspects="certified").counts.kept
    assert curate(tmp_path / "augment", tmp_path / "curate", allow="duplicate").counts.kept == made
    export(tmp_path / "curate", tmp_path / "export")
    assert kept(tmp_path / "export")[1]["subproblem"] == kept(tmp_path / "augment")[1]["subproblem"] is not None
    assert "`certified`" in (tmp_path / "export" / "README.md").read_text()


def test_pope_can_guide_a_certified_child_by_its_subproblems_steps(toy, server, tmp_path):
    augment(write_jsonl(tmp_path / "in.jsonl", sums(1, start=13)), tmp_path / "augment", aspects="certified")
    server.script = lambda request: saying(request, r"\boxed{114}" if "So $" in prompt_of(request) else r"\boxed{1}")
    prefix(tmp_path / "augment", tmp_path / "prefix", **toy, rollouts=2)
    child, guided = kept(tmp_path / "prefix")[-2:]
    assert (guided["parent_id"], guided["prefix_origin"], guided["pass_rate"]) == (child["id"], "search", 1)
    assert guided["prefix"].endswith(f"So ${child['subproblem']['variable']} = {child['subproblem']['value']}$.")


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({}, "--aspects certified, which needs none"),
        ({"aspects": "certified", "keep_harder": True}, "--policy-model"),
        ({"aspects": "certified", "levels": "4"}, "levels"),
        ({"aspects": "term+story", "model": "m"}, "joined by"),
        ({"aspects": "term", "model": "m", "min_preservation": "certified"}, "no model's rewrite can be certified"),
    ],
)
def test_settings_that_cannot_be_met(problems, tmp_path, settings, message):
    with pytest.raises(HardsetError, match=message):
        augment(problems, tmp_path / "out", **settings)
