import pytest
from hypothesis import given
from hypothesis import strategies as st

from hardset.verify import grade

NUMBERS = ["56", "63", "72", "81"]
WORDS = ["Vitamin A", "A prime number", "Both A and B", "None of these"]


def named(reply, options=NUMBERS, **settings):
    """Return the letters that the reply was read as, and check that they do not depend on the gold."""
    grades = {letter: grade(reply, letter, options=options, **settings) for letter in "ABCDEFGHIJ"[: len(options)]}
    (detail,) = {each.detail for each in grades.values()}
    assert [letter for letter, each in grades.items() if each] == ([detail] if detail and len(detail) == 1 else [])
    return detail


@pytest.mark.parametrize(
    "reply",
    [
        *("B", "b", "(B)", "B.", "B)", "**B**", "Option B", "63", "B. 63", "(B) 63", "B: 63", "B (63)", "b) 63"),
        *(r"\boxed{B}", r"\boxed{(B)}", r"\boxed{\text{B}}", r"$\boxed{\textbf{(B) }63}$", r"\boxed{63}"),
        *(r"\boxed{63.0}", r"\boxed{B. 63}", r"\boxed{\text{Option B}}", r"\boxed{b}", r"\boxed{\mathbf{B}}"),
        *("<answer>B</answer>", r"<answer>It is \boxed{B}.</answer>", "<answer> (B) 63 </answer>", "#### B"),
        *("The answer is B.", "The answer is (B).", "Answer: B", "**Answer:** B", "ANSWER: $B$", "answer: b"),
        *("The correct option is B) 63.", "The answer is 63.", "The answer is:\n\nB. 63", "I choose B.", "故选B"),
        "The answer is B because A is too small.",
        "The answer is B, not C.",
        "The answer is B. A is too small, and C is too large.",
        "Answer: B\n\nA. 56 is too small.\nC. 72 is too large.",
        "B is correct.",
        "A is not correct. B is the right answer.",
        "A. 56 is too small.\nB. 63 fits.\nC. 72 is too large.\n\nB",
        "B\n\nExplanation: 9 times 7 is 63, and A is 8 times 7.",
        "B. The others are not multiples of both.",
        "Nine times seven is 63.",
        r"A is 56 and C is 72, so neither fits. \boxed{B}",
        r"\boxed{B}. A common mistake is to pick C.",
        r"It could be A or C, so let me check. No: \boxed{B}",
        r"First \boxed{A}. But wait, that is eight sevens, and I need nine of them, so I must add seven. \boxed{B}",
        r"<think>\boxed{A}</think>\boxed{B}",
        r"\boxed{B} and so \boxed{63}",
        *("The answer is __B__", r"Put the letter in \boxed{}. The answer is B.", r"\boxed{\text{The answer is B}}"),
        "The answer is B.\n\nThe other answers are incorrect.",
        "The answer is B.\n\nNote that the answer is not C.",
        "The correct answer is B.\n\nIncorrect answers: C",
        "The answer is B.\n\nThe next best answer is A.",
        "The answer is A. Wait, that is eight sevens. The answer is B.",
        "A. 56 is wrong.\nC. 72 is wrong.\nTherefore, option B.",
        "C) 72 is wrong, so B.",
        "If the answer is C, then it would be even, which it is not. So B.",
        "Since A and C are even, B is correct.",
        r"This rules out C, and \boxed{B} remains.",
        "\\boxed{B}\n\nA common mistake might be C.",
        "This matches option B. Hope that helps.",
        '```json\n{\n  "reasoning": "Not A.",\n  "answer": "B"\n}\n```',
    ],
)
def test_one_option_is_read_however_it_is_named(reply):
    assert named(reply) == "B"


@pytest.mark.parametrize(
    "reply",
    [
        *(r"\boxed{B, C}", r"\boxed{BC}", r"\boxed{B or C}", r"\boxed{\text{B and C}}", r"\boxed{B/C}", "B or C"),
        *(r"\boxed{B} or \boxed{C}", "\\boxed{B}\n\\boxed{C}", r"\boxed{B} or C", r"C or \boxed{B}", "B, C", "BC"),
        *(r"\boxed{63, 72}", r"\boxed{B. 72}", r"\boxed{(B), (C)}", r"\boxed{63} or 72", "(B) and (C)", "B) 72"),
        *("<answer>B</answer><answer>C</answer>", "<answer>B or C</answer>", "B. 63\nC. 72", "B\nC", "B. 63 C. 72"),
        *("The answer is B or C.", "The answer is either B or C.", "The answers are B and C.", "Answer: B, C"),
        *("The answer is 63 or 72.", "The answer is B (or maybe C).", "B and C are correct.", "Answer: B\nC"),
        "The answer is B. It could also be C.",
        "The answer is B, or possibly C.",
        "The answer is B) 63 or C) 72.",
        "Answer:\nB. 63\nC. 72",
        "B is correct. C is also correct.",
        *("Answer:\n- B\n- C", "The answer is B as well as C.", "B is correct. So is C.", "Answer: C\nAnswer: B"),
        *("<answer>B</answer> or C", r"\boxed{B}, though C is equally valid.", r"\boxed{B}: 72"),
        *("The answer is B, which is 72.", "The answer is B. Wait, no, it's C."),
        "Answer: B\n\nWait, I made a mistake. It should be C.",
        "\\boxed{B}\n\nWait, that's wrong. The answer is C.",
        r"\boxed{B}. Alternatively, C.",
    ],
)
def test_a_reply_that_names_two_is_wrong_for_both(reply):
    assert named(reply) == "B, C"
    assert grade(reply, "B", options=NUMBERS, partial_credit=True).reward == 0


@pytest.mark.parametrize(
    "reply",
    [
        *("", "I do not know.", r"\boxed{E}", r"\boxed{64}", r"\boxed{}", r"\boxed{B", "It is 630.", "It is 63.5."),
        *("The answer is not B.", r"\boxed{\text{not B}}", "It is not 63.", "<think>The answer is B", "3 + 63"),
        "A train is faster than I thought.",
        *(
            rf"\boxed{{{value}}}"
            for value in (r"63\sqrt{5}", r"63\pi", "7+63", "63!", r"2 \times 63", ">63", "(63, 7)")
        ),
        *(r"\boxed{\neq B}", r"The answer is 63\sqrt{2}.", "The answer is more than 63.", "Step 63", "B is too small."),
        *("I don't think the answer is B.", "The wrong answer is B.", "We can eliminate B.", "Let me consider B."),
        *("(B) is wrong.", "The answer is B. No, the answer is not B."),
    ],
)
def test_no_option_is_no_answer(reply):
    assert named(reply) is None


@pytest.mark.parametrize(
    ("reply", "letters"),
    [
        (r"\boxed{\text{Vitamin A}}", "A"),
        ("The answer is a prime number.", "B"),
        ("The answer is A prime number.", "B"),
        (r"\boxed{\text{C. Both A and B}}", "C"),
        ("Both A and B", "C"),
        ("The answer is none of these.", "D"),
        ("The answer is A.", "A"),
        ("The answer is A because it is one.", "A"),
    ],
)
def test_letters_within_an_option_are_its_text(reply, letters):
    assert named(reply, WORDS) == letters


def test_the_pronoun_is_no_ninth_option():
    options = [f"{number}00" for number in range(1, 11)]
    assert named("The answer is B, I think.", options) == "B"
    assert named("The answer is I.", options) == "I"


def test_strict_takes_only_a_box_or_tags():
    assert named("The answer is B.", strict=True) is None
    assert named(r"\boxed{B}", strict=True) == "B"


def test_a_gold_that_is_no_letter_of_an_option_is_ungradable():
    assert [grade("B", gold, options=NUMBERS).verdict for gold in ("E", "1", "")] == ["ungradable"] * 3


BITS = [*"ABCD(){}.,:\n $", " or ", "\\boxed{", "\\text{", "<answer>", "</answer>", "The answer is ", "63", "not ", "İ"]


@given(st.lists(st.lists(st.sampled_from(BITS), max_size=14), min_size=20, max_size=20))
def test_no_reply_is_right_for_two_golds(replies):
    for bits in replies:
        assert sum(bool(grade("".join(bits), gold, options=NUMBERS)) for gold in "ABCD") <= 1
