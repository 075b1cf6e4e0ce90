"""Checks of the questions: do they differ, are they whole, and is anything left in them that is no part of them?"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator

from hardset.curate.checks.findings import ENOUGH_TO_STOP, Evidence, Finding, quoted, share
from hardset.curate.read.chats import system_turn
from hardset.curate.read.columns import as_text
from hardset.curate.read.names import plain_name, value_at
from hardset.curate.read.template_marks import ANY_MARK, without_marks
from hardset.curate.read.wrapping import EXAMPLE_BLOCK, unwrapped
from hardset.data.digest import digest
from hardset.data.problem import MATH, Problem

_LONG_PREAMBLE = 300
_TEXT_OF_THE_PROBLEM = (
    *("input", "context", "passage", "article", "paragraph", "body", "story", "premise", "table", "pre_text"),
    *("problem_description", "description", "instruction", "statement", "scenario", "prompt"),
)
_FLAGS = {
    **dict.fromkeys(("test", "tests", "test_code", "test_cases", "unit_tests", "testcases"), "--tests-column"),
    **dict.fromkeys(("choices", "options", "candidates", "endings", "answer_choices"), "--options-column"),
    **dict.fromkeys(("image", "images", "diagram", "figure", "picture", "decoded_image"), "--image-column"),
}
_NUMBER = re.compile(r"\d+")
_SENTENCE_END = re.compile(
    r"(?<=[.?!])\s+"  # the space after a full stop
    r"|\n+"
    r"|(?<=[\u3002\uff1f])(?=.)"  # after a Chinese full stop or question mark, which no space follows
)
_ABOUT_THE_REPLY = re.compile(
    r"boxed|####|</?[A-Za-z_]{3,}>"  # the marks of an answer, such as <answer>
    r"|\b(?:JSON|XML|tokens|think|reason|respond|reply|step.by.step|last line|program)\b"
    r"|\u9010\u6b65|\u4e00\u6b65\u6b65",  # "step by step" in Chinese
    re.IGNORECASE,
)
_TO_SHOW = "To show it to the model, pass --prompt '{{{{ {0} }}}} {{{{ question }}}} ...'"


def questions_differ(evidence: Evidence) -> Iterator[Finding]:
    """Report questions that many rows share with different golds or tests.

    Copies of one problem are only duplicates. One question with many golds or tests is not the question.
    """
    problems = evidence.problems
    by_question: dict[str, list[Problem]] = defaultdict(list)
    for problem in problems:
        images_key = problem.id if problem.images else 0  # other images make it another question
        by_question[digest([problem.question, images_key])].append(problem)
    shared: list[Problem] = []
    for rows in by_question.values():
        if len(set(map(_expected, rows))) > len(rows) / 2 + 0.5:
            shared += rows
    if len(shared) < max(0.5 * len(problems), 2):
        return
    column = _telling_apart(shared)
    if column in evidence.shown_columns:
        return
    remedy = f"The question is from {evidence.column('question')}; name the right column with --question-column"
    yield Finding(
        f"{share(shared, problems)} share their question with a row that has another gold or other tests, such as "
        f"{quoted(shared[0].question)}",
        remedy + (f", perhaps '{column}'" if column else ""),
        is_almost_sure=len(shared) >= max(0.9 * len(problems), ENOUGH_TO_STOP),
    )


def _expected(problem: Problem) -> str:
    return digest([problem.answer, problem.tests])


def _telling_apart(problems: list[Problem]) -> str | None:
    """Return the column of text that differs most among the rows, and then has the most words."""

    def variety(name: str) -> tuple[int, int]:
        texts = {text for problem in problems if isinstance(text := problem.extra[name], str)}
        return len(texts), sum(len(re.findall(r"\b[a-z]+ [a-z]+ ", text)) for text in texts)

    best = max(problems[0].extra, key=variety, default=None)
    if not best:
        return None
    different_texts, _ = variety(best)
    return best if different_texts > 1 else None


def needed_columns_are_used(evidence: Evidence) -> Iterator[Finding]:
    """Report columns that look like part of the problem, and that neither the row nor its prompt uses."""
    problems = evidence.problems
    for name in problems[0].extra if problems else ():
        kind = plain_name(name).removeprefix("source_")
        if name in evidence.shown_columns or kind not in (*_TEXT_OF_THE_PROBLEM, *_FLAGS):
            continue
        is_constant = len({as_text(problem.extra[name]) for problem in problems}) == 1
        if is_constant and kind in ("instruction", "description", "prompt"):
            continue  # it says how to reply, or what the set is
        unused = [problem for problem in problems if _is_unused(problem, name, kind)]
        if len(unused) > 0.2 * len(problems) and (evidence.grader or kind not in _FLAGS):
            yield Finding(
                f"the column '{name}' looks like part of the problem and is not used, in {share(unused, problems)}, "
                f"such as {quoted(as_text(unused[0].extra[name]) or '')}",
                f"To use it, pass {_FLAGS[kind]} {name}" if kind in _FLAGS else _TO_SHOW.format(name),
            )


def _is_unused(problem: Problem, name: str, kind: str) -> bool:
    value = problem.extra[name]
    if not value or isinstance(value, bool | int | float):
        return False
    if _FLAGS.get(kind) == "--image-column":
        return not problem.images
    if kind in _FLAGS:
        return problem.task_kind == MATH
    text, question = (" ".join((as_text(each) or "").split()) for each in (value, problem.question))
    if kind == "prompt":  # it wraps the question, unless it has numbers that the question lacks
        return len(set(_NUMBER.findall(unwrapped(without_marks(text)))) - set(_NUMBER.findall(question))) > 0
    return text not in question and question not in text


def system_turns_are_alike(evidence: Evidence) -> Iterator[Finding]:
    """Report chats whose system turns differ from row to row.

    A chat's system turn is dropped, which is right only if it is no part of the problem.
    """
    column, records = evidence.sample.layout.columns.get("question", ""), evidence.sample.records
    turns = {system_turn(value_at(record, column)) for record in records} - {None}
    if len(turns) > max(0.5 * len(records), 2):
        yield Finding(
            f"the chats in '{column}' have {len(turns):,} different system turns in {len(records):,} rows, and only "
            "the user's turn is taken",
            "If they hold part of the problem, join the two turns in one column and name it with --question-column",
        )


def no_instruction_is_shared(evidence: Evidence) -> Iterator[Finding]:
    """Find a sentence on how to reply at either end of many questions, which hardset did not know to remove."""
    questions = {problem.question for problem in evidence.problems if problem.task_kind == MATH}
    if evidence.sample.layout.keeps_instructions or not evidence.grader:
        return
    sentences: Counter[str] = Counter()
    for question in sorted(questions):  # so that ties fall the same way in every run
        parts = _SENTENCE_END.split(question.strip())
        if len(parts) > 1:
            sentences.update(sorted({*parts[:2], *parts[-2:]}))
    for sentence, count in sentences.most_common(4):
        if count >= max(0.3 * len(questions), ENOUGH_TO_STOP) and _ABOUT_THE_REPLY.search(sentence):
            yield Finding(
                f"{count:,} of {len(questions):,} questions looked at have the instruction {quoted(sentence)}",
                "hardset adds its own, which may contradict it. Name a column without it with --question-column; "
                "--keep-instructions accepts it",
            )
            return


def no_marks_are_left(evidence: Evidence) -> Iterator[Finding]:
    """Report questions that still have a chat template's marks, or that begin with the same long text."""
    if evidence.sample.layout.keeps_instructions:
        return
    problems = evidence.problems
    marks = [found[0] for each in problems if (found := _left_over(each.question))]
    if len(marks) > 0.2 * len(problems):
        yield Finding(
            f"{share(marks, problems)} have a chat template's mark or an instruction on how to reply left in the "
            f"question, such as {quoted(marks[0])}",
            "hardset adds its own. Name a column without them with --question-column; --keep-instructions accepts them",
        )
    questions = sorted({problem.question for problem in problems})
    if len(questions) >= ENOUGH_TO_STOP:
        ((start, count),) = Counter(question[:_LONG_PREAMBLE] for question in questions).most_common(1)
        if count >= max(0.3 * len(questions), ENOUGH_TO_STOP):
            yield Finding(
                f"{count:,} of {len(questions):,} questions looked at begin with the same long text, {quoted(start)}",
                "If those are examples or instructions, name a column without them with --question-column; "
                "--keep-instructions accepts them",
            )


def _left_over(question: str) -> re.Match[str] | None:
    return ANY_MARK.search(question) or EXAMPLE_BLOCK.search(question)


def rows_can_be_read(evidence: Evidence) -> Iterator[Finding]:
    """Report an input in which many rows cannot be read, or have no gold."""
    rows = evidence.sample.rows
    faults = [row.fault for row in rows if row.fault]
    without_gold = [each for each in evidence.problems if each.task_kind == MATH and not each.answer]
    if len(faults) > max(0.3 * len(rows), 2) or len(faults) == len(rows):
        yield Finding(
            f"{share(faults, rows)} cannot be read, such as {faults[0].detail}",
            "Mend the file, or name the right columns or fields with --question-column and --answer-column",
        )
    if evidence.grader and len(without_gold) > max(0.3 * len(rows), 2):
        yield Finding(
            f"{share(without_gold, rows)} have no gold in {evidence.column('answer')}",
            "Name the right column with --answer-column or --tests-column, or pass a --grader that needs no gold",
        )
