import csv
import json

import pytest

from hardset import HardsetError
from hardset.pipeline import augment, curate, export
from hardset.verify import open_r1_reward, reward, verl_reward
from tests.support.files import kept, rejected, sums, write_jsonl

LETTERS = "ABCD"
PROBLEMS = [
    ("Which is nine times seven?", ["56", "63", "72", "81"], 1),
    ("Which planet is nearest to the sun?", ["Mercury", "Venus", "Mars", "None of these"], 0),
    ("Which is a half?", ["$\\frac{1}{3}$", "$\\frac{1}{4}$", "$\\frac{2}{5}$", "$\\frac{1}{2}$"], 3),
    ("Which is the number of wheels on a bicycle?", ["0", "1", "2", "3"], 2),
    ("Which gas do plants take in?", ["Helium, mostly", "Carbon dioxide", "Neon", "Argon"], 1),
]


def each(form, options, separator):
    """Write each option in a form, where {L} is its capital letter, {l} its small letter and {n} its number."""
    return separator.join(
        form.format(L=letter, l=letter.lower(), n=place + 1, text=options[place])
        for place, letter in enumerate(LETTERS)
    )


OPTIONS = {
    "a list": lambda stem, options: {"question": stem, "choices": options},
    "a list as JSON": lambda stem, options: {"question": stem, "options": json.dumps(options)},
    "a list as NumPy prints it": lambda stem, options: {
        "question": stem,
        "options": f"[{' '.join(map(repr, options))}]",
    },
    "labels beside texts": lambda stem, options: {"question": stem, "choices": {"text": options, "label": [*LETTERS]}},
    "a table by letter": lambda stem, options: {"question": stem, "options": dict(zip(LETTERS, options, strict=True))},
    "a list with labels": lambda stem, options: {
        "question": stem,
        "options": each("{L}){text}", options, "|").split("|"),
    },
    "one labelled text": lambda stem, options: {"problem": stem, "options": each("{l} ) {text}", options, " , ")},
    "keys and values": lambda stem, options: {
        "question": stem,
        "options": [{"key": key, "value": text} for key, text in zip(LETTERS, options, strict=True)],
    },
    "within the question's column": lambda stem, options: {
        "question": {"stem": stem, "choices": [{"label": L, "text": x} for L, x in zip(LETTERS, options, strict=True)]}
    },
    "arrays as pandas saves them": lambda stem, options: {
        "question": stem,
        "choices": f"{{'text': array({options!r},\n dtype=object), 'label': array({[*LETTERS]!r}, dtype=object)}}",
    },
    "dashes in the text": lambda stem, options: {"question": f"{stem}\n" + each("{L} - {text}", options, "\n")},
    "a column each": lambda stem, options: {"question": stem, **dict(zip(LETTERS, options, strict=True))},
    "numbered columns": lambda stem, options: {"question": stem} | {f"option_{n}": x for n, x in enumerate(options, 1)},
    "lines of the text": lambda stem, options: {"question": f"{stem}\n" + each("{L}. {text}", options, "\n")},
    "brackets in the text": lambda stem, options: {"question": f"{stem} " + each("({L}) {text}", options, " ")},
    "small letters in the text": lambda stem, options: {"question": f"{stem}\n" + each("{l}) {text}", options, "\n")},
    "LaTeX in the text": lambda stem, options: {
        "question": f"{stem}\n" + each("\\textbf{{({L}) }}{text}", options, "\\qquad")
    },
    "the text and a column": lambda stem, options: {
        "question": f"{stem}\n" + each("{L}: {text}", options, "\n"),
        "choices": options,
    },
}
GOLDS = {
    "a letter": lambda options, place: LETTERS[place],
    "a small letter in brackets": lambda options, place: f"({LETTERS[place].lower()})",
    "an index from 0": lambda options, place: place,
    "an index from 1": lambda options, place: str(place + 1),
    "the text": lambda options, place: options[place],
}


def rows_of(options="a list", gold="an index from 0", problems=PROBLEMS):
    return [OPTIONS[options](stem, texts) | {"answer": GOLDS[gold](texts, place)} for stem, texts, place in problems]


@pytest.fixture
def curated(tmp_path):
    def curated(rows, allow="multiple_choice", **settings):
        curate(write_jsonl(tmp_path / "in.jsonl", rows), tmp_path / "out", allow=allow, **settings)
        return kept(tmp_path / "out")

    return curated


def columns_of(rows):
    return {name: [row[name] for row in rows] for name in rows[0]}


@pytest.mark.parametrize("gold", GOLDS)
@pytest.mark.parametrize("options", OPTIONS)
def test_in_a_trl_export_only_the_right_option_earns_the_reward(curated, tmp_path, options, gold):
    assert len(curated(rows_of(options, gold))) == len(PROBLEMS)
    export(tmp_path / "out", tmp_path / "export")
    for row, (stem, texts, right) in zip(kept(tmp_path / "export"), PROBLEMS, strict=True):
        prompt = row["prompt"][-1]["content"]
        assert (row["answer"], row["option_texts"]) == (LETTERS[right], texts)
        assert prompt.startswith(stem)
        assert prompt.count(texts[1]) == 1
        replies = [f"\\boxed{{{name}}}" for name in (*LETTERS, *texts)]
        only_right = [float(place == right) for place in range(4)]
        assert reward(replies, **columns_of([row] * 8)) == only_right * 2
        assert reward([f"\\boxed{{{LETTERS[right]}}} or \\boxed{{{LETTERS[right - 1]}}}"], **columns_of([row])) == [0]


@pytest.mark.parametrize("gold", GOLDS)
@pytest.mark.parametrize("options", OPTIONS)
def test_they_are_dropped_unless_they_are_allowed(curated, tmp_path, options, gold):
    assert curated(rows_of(options, gold), allow=()) == []
    assert {row["reason"] for row in rejected(tmp_path / "out")} == {"multiple_choice"}


def test_the_other_trainers_get_the_same_reward(curated, tmp_path):
    curated(rows_of())
    export(tmp_path / "out", tmp_path / "verl", format="verl")
    export(tmp_path / "out", tmp_path / "open-r1", format="open-r1")
    replies = ["B", "63", "C", "B or C"]
    verl, *_ = kept(tmp_path / "verl")
    open_r1, *_ = kept(tmp_path / "open-r1")
    truth = verl["reward_model"]["ground_truth"]
    assert [verl_reward(verl["data_source"], reply, truth, verl["extra_info"]) for reply in replies] == [1, 1, 0, 0]
    assert open_r1_reward(replies, **columns_of([open_r1] * 4)) == [1, 1, 0, 0]


def test_a_spreadsheet_gives_the_same_rows(curated, tmp_path):
    rows = rows_of()
    with (tmp_path / "in.csv").open("w", newline="", encoding="utf-8-sig") as file:
        csv.writer(file).writerows([rows[0], *(row.values() for row in rows)])
    curate(tmp_path / "in.csv", tmp_path / "csv", allow="multiple_choice")
    assert [(row["id"], row["answer"]) for row in kept(tmp_path / "csv")] == [
        (row["id"], row["answer"]) for row in curated(rows)
    ]


@pytest.mark.parametrize("options", ["a list", "lines of the text"])
def test_an_index_that_could_count_from_either_stops_the_command(curated, options):
    rows = rows_of(options, problems=[PROBLEMS[0], PROBLEMS[2], PROBLEMS[4]])
    with pytest.raises(HardsetError, match="--choice-gold index0 or --choice-gold index1"):
        curated(rows)
    assert [row["answer"] for row in curated(rows, choice_gold="index0")] == ["B", "D", "B"]
    assert [row["answer"] for row in curated(rows, choice_gold="index1")] == ["A", "C", "A"]


def many(golds):
    return [
        {"question": f"Which is {n}?", "choices": ["w", "x", "y", "z"], "answer": gold} for n, gold in enumerate(golds)
    ]


def test_the_whole_file_settles_it_and_a_stray_row_does_not(curated, tmp_path):
    assert curated(many([1, 2, 3] * 40 + [0] * 10))[0]["answer"] == "B"
    assert curated(many([1, 2, 3] * 40 + [4] * 10))[0]["answer"] == "A"
    assert len(curated(many([0, 1, 2, 3] * 30 + [4, -1]))) == 120
    assert [row["reason"] for row in rejected(tmp_path / "out")] == ["ungradable"] * 2
    for golds in ([1, 2, 3] * 40 + [0], [0, 1, 2, 3, 4] * 20, [0, 4]):
        with pytest.raises(HardsetError, match="--choice-gold"):
            curated(many(golds))


def test_a_number_that_could_be_an_index_or_an_options_text_stops_the_command(curated):
    rows = [{"question": f"Which is {gold}?", "choices": ["3", "2", "1", "0"], "answer": gold} for gold in range(4)]
    with pytest.raises(HardsetError, match="--choice-gold text or --choice-gold index0"):
        curated(rows)
    assert [row["answer"] for row in curated(rows, choice_gold="text")] == ["D", "C", "B", "A"]


def test_the_inputs_own_labels_are_followed(curated):
    choices = {"text": ["red", "green", "blue"], "label": ["1", "2", "3"]}
    rows = [{"question": "Which is the colour of grass?", "choices": choices, "answerKey": "2"}]
    rows += [{"question": "Which is the colour of blood?\n1. red\n2. green\n3. blue", "answerKey": "1"}]
    assert [(row["question"][-23:], row["answer"]) for row in curated(rows)] == [
        ("A. red\nB. green\nC. blue", gold) for gold in "BA"
    ]


def test_a_passage_is_part_of_the_question_and_a_gold_may_name_a_column(curated):
    (row,) = curated(
        [
            {
                "article": "Tom has a cat.",
                "question": "What has he?",
                "option1": "a dog",
                "option2": "a cat",
                "answer": "option2",
            }
        ]
    )
    assert (row["question"], row["answer"]) == ("Tom has a cat. What has he?\n\nA. a dog\nB. a cat", "B")


def test_a_flag_names_other_columns(curated):
    rows = [{"q": {"stem": "Which is red?", "list": ["sky", "blood"]}, "x": "sky", "y": "blood", "key": "B"}]
    for options in ("q.list", "x,y"):
        (row,) = curated(rows, question_column="q.stem", options_column=options, answer_column="key")
        assert row["question"] == "Which is red?\n\nA. sky\nB. blood"


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"choices": ["56"]}, "unreadable"),
        ({"choices": ["56", "", "72"]}, "unreadable"),
        ({"choices": "56, 63, 72"}, "unreadable"),
        ({"answer": "E"}, "ungradable"),
        ({"answer": ["A", "B"]}, "ungradable"),
        ({"answer": None}, "ungradable"),
        ({"choices": ["56", "63", "63"]}, "ungradable"),
        ({"solution": "So \\boxed{C}."}, "solution_disagrees"),
        ({"question": ""}, "no_question"),
    ],
)
def test_a_damaged_row_is_rejected_alone(curated, tmp_path, change, reason):
    first, *others = rows_of(gold="a letter")
    assert len(curated([first | change, *others])) == len(others)
    assert [row["reason"] for row in rejected(tmp_path / "out")] == [reason]


def test_the_options_are_in_the_id_and_their_order_makes_no_other_problem(curated, tmp_path):
    stem = "Which of these is true?"
    lists = [["fish swim", "pigs fly"], ["ice is hot", "fire is hot"], ["pigs fly", "fish swim"]]
    rows = curated([{"question": stem, "choices": x, "answer": gold} for x, gold in zip(lists, "ABB", strict=True)])
    assert len({row["id"] for row in rows}) == 2
    assert [row["reason"] for row in rejected(tmp_path / "out")] == ["duplicate"]


@pytest.mark.parametrize(
    "row",
    [
        {"question": "How many of the following are true?\n(A) 1 < 2\n(B) 2 < 1\n(C) 3 < 4", "answer": "2"},
        {"question": "Find f(1), given:\n1. f is linear\n2. f(0) = 1\n3. f(2) = 3", "answer": "2"},
        {"question": "Take these:\nA. x > 0\nB. x < 3\nC. x is even\nWhat is x?", "answer": "2"},
        {"question": "If f(a) = 1, f(b) = 2 and f(c) = 3, what is f(a) + f(a)?", "answer": "2"},
        {"question": "Find the number of n which satisfy this:\n(1) n > 0\n(2) n < 4\n(3) n is odd", "answer": "2"},
        {"question": "Find the least n which is such that: (a) it is even, (b) it is prime, (c) n < 9.", "answer": "2"},
        {"question": "Ann leaves town A. She reaches town B. Then she goes to town C. Name the second.", "answer": "B"},
        {"question": "Which side is the longest?", "a": 5, "b": 12, "c": 13, "answer": 13},
        {"question": "What is the longest side?", "a": 5, "b": 6, "c": 7, "answer": "18"},
        {"question": "What is 1 + 1?", "options": {"strict": True}, "answer": "2"},
    ],
)
def test_what_only_looks_like_options_stays_math(curated, row):
    assert [(each["task_kind"], each["answer"]) for each in curated([row])] == [("math", str(row["answer"]))]


def test_the_last_of_several_options_of_two_lines_is_whole(curated):
    question = "Which pair fits?\nA. x = 1\ny = 2\nB. x = 2\ny = 1\nC. x = 2\ny = 2\n\nChoose one."
    assert curated([{"question": question, "answer": "C"}])[0]["option_texts"][-1] == "x = 2\ny = 2"


def test_one_set_may_mix_math_code_and_multiple_choice(curated, tmp_path):
    code = {"question": "Print twice the number.", "tests": {"inputs": ["2", "5"], "outputs": ["4", "10"]}}
    rows = curated([*sums(60), code, *rows_of("lines of the text"), *rows_of(problems=[("Pick.", ["x", "y"], 0)])])
    assert [row["task_kind"] for row in rows[59:]] == ["math", "code", *["multiple_choice"] * 6]
    manifest = augment(tmp_path / "out", tmp_path / "augment", aspects="certified")
    assert {row["task_kind"] for row in kept(tmp_path / "augment") if row["aspect"]} == {"math"}
    assert any("multiple_choice" in note for note in manifest.notes)
    export(tmp_path / "out", tmp_path / "export")
    exported = kept(tmp_path / "export")[59:62]
    replies = ["\\boxed{160}", "```python\nprint(2 * int(input()))\n```", "\\boxed{B}"]
    assert reward(replies, **columns_of(exported)) == [1, 1, 1]
    assert reward(replies[1:] + replies[:1], **columns_of(exported)) == [0, 0, 0]
    assert len({row["prompt"][0]["content"].rpartition("\n")[2] for row in exported}) == 2


def test_a_benchmarks_problem_is_found_whatever_the_form_of_its_gold(curated, tmp_path):
    exam = write_jsonl(tmp_path / "exam.jsonl", rows_of(problems=PROBLEMS[:1]))
    assert len(curated(rows_of("brackets in the text", "the text"), against=[exam])) == len(PROBLEMS) - 1
