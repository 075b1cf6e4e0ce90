from fractions import Fraction

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hardset.augment.checks.mentions import mentions
from hardset.augment.checks.subproblem import SubproblemParts, parts_fault, restored
from hardset.augment.checks.text import opening_fault, text_fault
from hardset.verify.math.quantities import quantities

BEADS = "Ann has 1,200 beads and loses twenty-five. How many are left?"


def reason(before, after, answer="", removable=0):
    fault = text_fault(before, after, answer, 100, removable)
    return fault and fault.reason


@pytest.mark.parametrize(
    ("rewrite", "expected"),
    [
        ("On a voyage of 9 days Ann packs $1{,}200$ beads and drops 25. Find how many remain.", None),
        ("Ann has twelve hundred beads, and her *deficit* is 25. How many are left?", None),
        ("Ann owns 100 dozen beads and mislays 25. How many remain?", None),
        (" ", "empty"),
        ("ann has 1200 beads and loses twenty-five.  How many are left ?", "unchanged"),
        ("Once " * 101 + BEADS, "too_long"),
        (BEADS + "\nSolution: subtract.", "commentary"),
        (BEADS + "\n\n(Note: I kept the numbers.)", "commentary"),
        ("Ann has 1200 beads and loses 25. How many", "cut_off"),
        ("Ann has 1200 beads, loses 25, and cannot find them.", "no_question"),
        (r"Ann has $\frac{1200}{1$ beads and loses 25. How many are left?", "broken_latex"),
        (r"Ann has \(1200 beads and loses 25. How many are left?", "broken_latex"),
        ("Ann has 1200 beads and loses 35. How many are left?", "number_altered"),
        ("Ann has 1200 beads and loses 25 dozen. How many are left?", "number_altered"),
        ("Ann has 1200 beads and loses 25%. How many are left?", "number_altered"),
        ("Ann has 1200 beads and loses -25. How many are left?", "number_altered"),
        ("Ann has 1200 beads and loses a few. How many are left?", "number_lost"),
        ("Ann has 1200 beads and loses 25, keeping 1175. How many are left?", "answer_leaked"),
    ],
)
def test_each_kind_of_fault(rewrite, expected):
    assert reason(BEADS, rewrite, "1175") == expected


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("3/4 of the class", "three quarters of the group"),
        ("75% of the class", r"$\frac34$ of the group"),
        ("25 percent of them", "a quarter of the lot"),
        ("twice as many", "2 times the number"),
        ("4 times as many", "quadruple that"),
        ("half an hour", "30 minutes"),
        ("1 hour and 30 minutes", "90 minutes"),
        ("2 1/2 cups", "two and a half cups"),
        ("1½ miles", "1.5 miles"),
        ("two weeks", "a fortnight"),
        ("$2.50", "250 cents"),
        ("$3 million", "3,000,000 dollars"),
        ("half a dozen eggs", "6 eggs"),
        ("2 socks", "a pair of socks"),
        ("1 hour", "an hour"),
        ("5 pies, and cuts the 5 pies", "5 pies, and cuts them"),
        ("two hundred and five cards", "205 cards"),
    ],
)
def test_a_quantity_in_other_words_is_the_same(before, after):
    assert reason(f"Bo takes {before}. How much is that?", f"Say that Bo gets {after}. How much is it?") is None


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("4 pens and 4 books", "4 pens and 6 books"),
        ("4 pens and 4 books", "4 pens and some books"),
        ("4 pens, 4 books and 6 caps", "4 pens, 6 books and 6 caps"),
        ("a pen for $7 and a cap for $7", "a pen for $7 and a cap"),
        ("5 hours", "5 minutes"),
        ("twice as many", "three times as many"),
        ("2/3 of it", "3/2 of it"),
        ("20% of it", "20 of it"),
        ("1 cake and 5 pies", "3 cakes and 5 pies"),
    ],
)
def test_a_quantity_is_followed_even_when_its_value_recurs(before, after):
    found = reason(f"Bo takes {before}. How much is that?", f"Bo gets {after}. How much is it?")
    assert found in ("number_altered", "number_lost")


@pytest.mark.parametrize(
    ("after", "expected"),
    [
        (r"A dial reads $t>0$ where $\dfrac{t^{2}+3t}{5} - 7 = 11$. Find the reading.", None),
        (r"Call (x^2 + 3x)/5 - 7 the load of x. For x > 0 the load is 11. Find $x$.", None),
        (r"A spy knows that $0 < x$ and $11 = \frac{x^2+3x}{5} - 7$. What is $x$?", None),
        (r"A spy knows that $x>0$ and $\frac{x^2-3x}{5} - 7 = 11$. Find $x$.", "formula_altered"),
        (r"A spy knows that $x>0$ and $\frac{x^3+2x}{5} - 7 = 11$. Find $x$.", "number_altered"),
        (r"A spy knows that $x<0$ and $\frac{x^2+3x}{5} - 7 = 11$. Find $x$.", "formula_altered"),
        (r"A spy knows that $x>0$ and $\frac{x^2+3x}{5} - 7 = -11$. Find $x$.", "formula_altered"),
        (r"A spy has 2 maps, 3 keys, 5 hats, 7 pens and 11 codes, and $x>0$. Find $x$.", "formula_lost"),
    ],
)
def test_formulas(after, expected):
    found = reason(r"If $x > 0$ and $\frac{x^2+3x}{5} - 7 = 11$, find $x$.", after)
    assert found == expected or {found, expected} == {"number_altered", "formula_altered"}


@pytest.mark.parametrize(
    ("before", "after", "expected"),
    [
        ("What is its area?", "What is its perimeter?", "wrong_question"),
        ("What is its area?", "Call its area its reach. What is its reach?", None),
        ("Find the greatest such number.", "Find the least such number.", "wrong_question"),
        ("Find the greatest such number.", "What is the maximum that it can be?", None),
        ("How many minutes does it take?", "How many hours does it take?", "wrong_question"),
        ("How many does Ann have?", "How many does Bob have?", "wrong_question"),
        ("How many does Ann have?", "How many does she have, if Bob is honest?", None),
        ("Find $x$.", "Find $y$.", "wrong_question"),
        ("Find $x$.", "Write $w$ for $x$. Find $w$.", None),
    ],
)
def test_what_is_asked(before, after, expected):
    facts = "Ann and Bob spend 9 minutes on a shape with $x + y = 8$. "
    assert reason(facts + before, "At sea, " + facts + after) == expected


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (r"(2+3)\cdot 4", r"2+3\cdot 4"),
        (r"\sqrt{3x+6}", r"\sqrt{3x}+6"),
        (r"\frac{2}{x+1}", r"\frac{2}{x}+1"),
        ("2^{x+1}", "2^x+1"),
        ("(3,17)", "(17, 3)"),
        ("[2,9]", "(2,9)"),
    ],
)
def test_grouping_and_order_matter(before, after):
    assert reason(f"Take ${before}$. What follows?", f"At sea, take ${after}$. What follows?") == "formula_altered"


def test_only_a_new_story_may_change_the_units_and_none_may_drop_the_one_asked_for():
    parent = "Kay runs 3 hours at 8 miles per hour. How far does Kay run?"
    preamble = "Long ago, in a kingdom that the maps have forgotten, there was much talk of speed. "
    assert reason(parent, preamble + parent.replace("miles", "meters")) == "number_lost"
    assert reason(parent, preamble + "A snail crawls for 3 days, doing 8 meters a day. What distance is that?") is None
    soup = "A bowl holds 3 cups. How many {} do 8 bowls hold?"
    assert reason(soup.format("pints"), "At sea: " + soup.format("zorks")) == "wrong_question"


def test_a_term_may_take_a_formula_apart():
    after = r"The *spread* of $p$ is $\sqrt{p+q}+\sqrt{p-q}$ with $q = \sqrt{3p+6}$. Find $x$ with spread 9."
    assert reason(r"Find $x$ if $\sqrt{x+\sqrt{3x+6}}+\sqrt{x-\sqrt{3x+6}} = 9$.", after) is None


def test_a_text_full_of_numbers_is_compared_by_their_set():
    table = "Take " + "1, 0, 3, " * 900 + "and 7. What is the sum?"
    assert (reason(table, f"At sea. {table}"), reason(table, table.replace("7", "8"))) == (None, "number_lost")


def test_a_subproblem_may_remove_exactly_one_number():
    hidden = "Let $k^2 = 625$ with $k > 0$. Ann has {} beads and loses $k$. How many are left?"
    assert reason(BEADS, hidden.format(1200), removable=1) is None
    assert reason(BEADS, hidden.format(1200)) in ("number_lost", "number_altered")
    assert reason(BEADS, hidden.format("$m$"), removable=1) == "number_lost"
    assert reason(BEADS, "Of 1200 beads less 25, how many are left?", removable=1) == "no_subproblem"
    for unhidden in ("Ann has 1200 beads and loses 26.", "Ann has 1200 beads and loses $k$."):
        assert reason(BEADS, f"{unhidden} How many are left?", removable=1) == "no_subproblem"
    assert reason(BEADS, "Let $k=25$. Ann has 1200 beads and loses $k$. How many?", removable=1) == "value_stated"


def test_a_conclusion_is_working_and_a_float_leaks_whatever_its_last_digit():
    assert reason(BEADS, f"{BEADS}\nThus, she has few.") == "commentary"
    assert reason(BEADS, "Ann has 1200 beads and loses 25.\nThus, how many are left?") is None
    asked = "A rod of 2 m is cut in 3. How long is a piece?"
    assert text_fault(asked, f"It is 0.6666666666666667. {asked}", "0.6666666666666666", 100).reason == "answer_leaked"


@pytest.mark.parametrize(
    ("number", "definition", "body", "expected"),
    [
        ("25", "Let $k$ be the root of 625.", "Ann has 1,200 beads and loses $k$. How many are left?", None),
        ("twenty-five", "Let m be 5^2.", "Ann has 1200 beads and loses m. How many are left?", None),
        ("26", "Let $k = 2 + 24$.", "Ann has 1200 beads and loses $k$. How many are left?", "no_subproblem"),
        ("25", "Let $k$ be 5 squared.", "Ann has 1200 beads and loses a few. How many are left?", "no_subproblem"),
        (
            "25",
            "Let $k$ be the number of beads Ann loses.",
            "Ann has 1200 beads and loses $k$. How many?",
            "no_subproblem",
        ),
        (
            "25",
            "Let $k$ be the cents in the largest common US coin.",
            "Ann has 1200 beads and loses $k$. How many are left?",
            None,
        ),
        ("25", "Let $k$ be 25.", "Ann has 1200 beads and loses $k$. How many are left?", "value_stated"),
        ("25", "Let $k$ be 5^2.", "Ann has 1200 beads and loses $k$, or 25. How many are left?", "value_stated"),
        ("25", "Let $k$ be 5^2.", "Ann has $k$ beads and loses some. How many are left?", "number_lost"),
        ("25", "Let $k$ be 1200 - 1175.", "Ann has 1200 beads and loses $k$. How many are left?", "answer_leaked"),
    ],
)
def test_a_subproblem_that_came_apart(number, definition, body, expected):
    fault = parts_fault(SubproblemParts.of(number, definition, body, BEADS, "k"), BEADS, "1175")
    assert (fault and fault.reason) == expected


def test_a_subproblem_may_not_stand_for_the_answer():
    parent = "What is the larger of 14 and 100?"
    apart = SubproblemParts.of("100", "Let $k$ be 40 + 60.", "What is the larger of 14 and $k$?", parent, "k")
    assert parts_fault(apart, parent, "100").reason == "answer_leaked"


def test_the_number_goes_back_for_the_letter_alone():
    apart = SubproblemParts("7", "n", "", r"In $n$ turns, Ann's n coins give $\sin(nx) \text{ in } \binom{n}{2}$.")
    assert restored(apart) == r"In 7 turns, Ann's 7 coins give $\sin(7x) \text{ in } \binom{7}{2}$."


def test_a_small_answer_leaks_only_as_a_result():
    parent = "Bo has 4 pens and 3 pens. How many?"
    assert reason(parent, "Bo, aged 7, has 4 pens and 3 pens. How many?", "7") is None
    assert reason(parent, "Bo has 4 pens + 3 pens = 7 pens. How many?", "7") == "answer_leaked"


def test_a_small_answer_leaks_as_the_value_of_what_is_asked():
    assert reason("If $3c = -21$, find $c$.", "If $3c = -21$, so $c=-7$, find $c$.", "-7") == "answer_leaked"


def test_a_formula_can_leak_too():
    assert reason("Expand $(x+1)^2$.", "Expand $(x+1)^2$, which is $x^2+2x+1$.", "x^2 + 2x + 1") == "answer_leaked"


def test_a_diagram_must_survive():
    assert reason("Find x. [asy]draw(A--B);[/asy]", "Call x the span. Find the span.") == "diagram_lost"


def test_the_opening_of_a_code_problem_keeps_its_numbers_and_names():
    opening = "Sum the first 10 items of `values`."
    assert opening_fault(opening, "A keeper totals the first ten hives in `values`.", 100) is None
    assert opening_fault(opening, "A keeper totals the first 12 hives in `values`.", 100).reason == "number_altered"
    assert opening_fault(opening, "A keeper totals the first 10 hives.", 100).reason == "formula_lost"


def test_numbers_in_words():
    text = "two hundred and five, three thousand, half a dozen, one and six, .5, (1,23)"
    assert quantities(text) == {205, 3000, 2, 12, 1, 6, 0.5, 23}
    assert [each.value for each in mentions("one fifty-dollar bill, two-thirds")] == [1, 50, Fraction(2, 3)]


PIECES = [
    *"0127.,:/$%{}()[]^_=<+-\\ \n?½é",
    "\\frac",
    "\\(",
    "\\)",
    "half",
    " dozen",
    "a third",
    " x",
    "Find ",
    "hours",
]
TEXTS = st.lists(st.sampled_from(PIECES), max_size=30).map("".join)


@given(TEXTS, TEXTS)
def test_any_two_texts_get_an_answer(before, after):
    fault = text_fault(before, after, "17", 100, removable=1) or parts_fault(
        SubproblemParts.of(before, "$k$", f"$k$ {after}", before, "k"), before, "17"
    )
    assert fault is None or fault.detail


@given(st.lists(st.integers(2, 5000), min_size=2, max_size=5), st.data())
def test_a_story_is_harmless_and_a_changed_number_is_not(values, data):
    def question(numbers):
        things = ("pens", "books", "caps", "jars", "kites")
        return "Bo has " + ", ".join(map("{} {}".format, numbers, things)) + ". How many things is that?"

    place = data.draw(st.integers(0, len(values) - 1))
    changed = list(values)
    changed[place] += 7
    assert reason(question(values), "The fair lasts 9001 days. " + question(values)) is None
    assert reason(question(values), "At the fair, " + question(changed)) in ("number_altered", "number_lost")


def test_a_quantity_in_three_parts_may_be_given_whole():
    totals = [each.also for each in mentions("It takes 1 day, 2 hours and 3 minutes.")]
    (whole,) = mentions("It takes 1563 minutes.")
    assert all((whole.unit.kind, whole.value * whole.unit.size) in each for each in totals)
