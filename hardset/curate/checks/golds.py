"""Checks of the golds: can they be earned, and are they answers at all?"""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any

from hardset.curate.checks.findings import ENOUGH_TO_STOP, Evidence, Finding, quoted, share
from hardset.curate.read.columns import structured
from hardset.curate.read.gold_forms import listed
from hardset.curate.read.names import value_at
from hardset.data.problem import MATH, Problem, answer_text
from hardset.errors import HardsetError
from hardset.tasks.base import Grader
from hardset.tasks.lookup import task_of

_OR_A_GRADER = "Name the right column with --answer-column, or pass a --grader that can judge such golds"
_MOST_PROGRAMS = 6
# "11 (jars)", "15 [cm]" and "12 apples in all": a number that a model would give alone
_NUMBER = r"-?\d[\d,]*(?:[./]\d+)?"  # 1,200, 2.5 or 3/4
_WORDS_AFTER = r" ?[(\[]?[^\W\d_]{2,}[^\d\\^=]*"  # " (jars)" or " apples in all"
_NUMBER_AND_WORDS = re.compile(rf"\$?({_NUMBER}){_WORDS_AFTER}")
_CHANGES_THE_NUMBER = re.compile(  # as in "3 or more", "2 million", "5 pm" and "2 pi"
    r"(?i)\b(?:or|and|to|hundred|thousand|[mb]illion|dozen|[ap]\.?m|pi|sin|cos|ln|log|ab|xy)\b"
)
_JSON = re.compile(r"""\[?\s*\{\s*["'][\w -]+["']\s*:""")  # the start of {"answer": 3} or [{'input': 1}]
_WORD = re.compile(r"(?<![\\\w{])[^\W\d_]{2,}")  # apples, but not \frac or {cm}
_TRUSTED = r"(?:reference|ref|correct|true|right|golden|gold|target|real|official|expected)"
_NAMED_AS_A_GOLD = re.compile(
    rf"(?i)(?:{_TRUSTED}[_ ]?(?:answer|ans|result))"  # correct_answer
    r"|gt(?:_\w+)?|\w+_gt"  # gt, gt_value or label_gt
    r"|truth|reference|expected"
)
_REFERS_TO_OPTIONS = re.compile(r"(?i)\bwhich (?:one )?of (?:the following|these)\b|\bchoose\b|\boptions?\b")


def _math(evidence: Evidence) -> list[Problem]:
    return [problem for problem in evidence.problems if problem.task_kind == MATH and problem.answer]


def _where(problems: list[Problem], test: Callable[[str], Any]) -> list[Problem]:
    return [problem for problem in problems if test(problem.answer)]


def plain_replies_earn_the_reward(evidence: Evidence) -> Iterator[Finding]:
    """Report golds that the grader marks wrong when a reply gives them plainly in a box."""
    if not (grader := evidence.grader):
        return
    problems, failed = _math(evidence), []
    for problem in problems:
        number = _NUMBER_AND_WORDS.fullmatch(problem.answer)
        plain = number[1] if number and not _CHANGES_THE_NUMBER.search(problem.answer) else problem.answer.strip("$")
        grade = grader.grade_at_once(f"\\boxed{{{plain}}}", problem)
        if grade is not None and grade.passed is False:
            failed.append((problem, plain))
    if len(failed) > 0.05 * len(problems):
        problem, plain = failed[0]
        yield Finding(
            f"a reply that gives the gold plainly is graded wrong in {share(failed, problems)}, such as "
            f"{quoted(plain)} for {quoted(problem.answer)}",
            _OR_A_GRADER,
            is_almost_sure=2 * len(failed) > len(problems) and len(failed) >= ENOUGH_TO_STOP,
        )


def solutions_reach_the_gold(evidence: Evidence) -> Iterator[Finding]:
    """Report reference solutions that end in another answer than the gold. Only one that marks its answer counts."""
    if not (grader := evidence.grader):
        return
    tried, failed = [], []
    for problem in evidence.problems:
        solution = problem.solution or ""
        if not task_of(problem).is_solved_by_a_program and ("\\boxed" in solution or "\n#### " in solution):
            grade = grader.grade_at_once(solution, problem)
            if grade is not None and grade.verdict in ("correct", "wrong"):
                tried.append(problem)
                if not grade:
                    failed.append((problem, grade.detail or ""))
    if len(failed) > max(0.3 * len(tried), 1):
        problem, reached = failed[0]
        yield Finding(
            f"the reference solution ends in another answer than the gold in {share(failed, tried)}, such as "
            f"{quoted(reached)} for {quoted(problem.answer)}",
            f"The gold is from {evidence.column('answer')}; name the right columns with --answer-column and "
            "--solution-column",
            is_almost_sure=len(failed) >= max(0.8 * len(tried), ENOUGH_TO_STOP),
        )


def programs_pass_the_tests(evidence: Evidence) -> Iterator[Finding]:
    """Report reference programs that all fail their own tests.

    One that passes shows that the tests were read rightly, so few are run.
    """
    problems = [each for each in evidence.problems if task_of(each).is_solved_by_a_program and each.solution]
    if evidence.grader and problems:
        step = max(len(problems) // _MOST_PROGRAMS, 1)
        failures = _failures(problems[::step][:_MOST_PROGRAMS], evidence.grader)
        if len(failures) > 1:
            yield Finding(
                f"the reference program fails its own tests in all {len(failures)} rows tried ({failures[0]})",
                "Name the right columns with --tests-column and --solution-column",
                is_almost_sure=len(failures) >= ENOUGH_TO_STOP,
            )


def _failures(problems: list[Problem], grader: Grader) -> list[str]:
    """Return why each reference program fails, or an empty list if any passes or none can be run."""
    failures = []
    for problem in problems:
        try:
            checked = task_of(problem).check_reference(problem, grader)
        except HardsetError:  # there is no sandbox here, which a stage that needs one will say
            return []
        if not checked.fault:
            return []
        failures.append(checked.fault.detail)
    return failures


def golds_are_answers(evidence: Evidence) -> Iterator[Finding]:
    """Report golds that are JSON records or whole sentences."""
    problems, column = _math(evidence), evidence.column("answer")
    if evidence.grader is None:
        return
    if len(records := _where(problems, _JSON.match)) > 0.02 * len(problems):
        yield Finding(
            f"the gold is a JSON record in {share(records, problems)}, such as {quoted(records[0].answer)}",
            f"It is from {column}. Name the field that holds the answer, as in --answer-column COLUMN.FIELD, or a "
            "code problem's tests with --tests-column, or pass a --grader",
            is_almost_sure=2 * len(records) > len(problems),
        )
    sentences = _where(problems, lambda gold: len(_WORD.findall(gold)) >= 6 and not _JSON.match(gold))
    if len(sentences) > 0.3 * len(problems):
        yield Finding(
            f"the gold is a sentence or more in {share(sentences, problems)}, such as {quoted(sentences[0].answer)}",
            f"If {column} holds worked solutions, name it with --solution-column. Otherwise name the right column with "
            "--answer-column, or pass a --grader that can judge such golds",
            is_almost_sure=len(sentences) >= max(0.8 * len(problems), ENOUGH_TO_STOP),
        )


def golds_are_no_indices(evidence: Evidence) -> Iterator[Finding]:
    """Report golds that look like the letters or indices of options, where no options were found."""
    problems = _math(evidence)
    labels = _where(problems, re.compile(r"\(?[A-J0-9]\)?").fullmatch)
    if not labels or len(labels) < 0.9 * len(problems):
        return
    golds = sorted({problem.answer for problem in labels})
    seen = f"the golds look like the indices or letters of options ({', '.join(golds)}), and no options were found"
    lists = _unused_lists(evidence)
    mention_options = sum(bool(_REFERS_TO_OPTIONS.search(problem.question)) for problem in labels)
    if lists:
        remedy = f"If '{lists[0]}' holds them, pass --options-column {lists[0]}"
        yield Finding(seen, remedy, is_almost_sure=len(labels) >= ENOUGH_TO_STOP and 1 < len(golds) <= 5)
    elif len(golds) > 1 and (2 * mention_options > len(labels) or (len(labels) >= 30 and len(golds) <= 5)):
        yield Finding(seen, "Name their columns with --options-column")


def _unused_lists(evidence: Evidence) -> list[str]:
    """Return the columns that pass through, and hold a short list of texts in every row."""

    def is_a_short_list(value: Any) -> bool:
        items = structured(value)
        items = list(items.values()) if isinstance(items, dict) else items
        return isinstance(items, list) and 2 <= len(items) <= 10 and all(isinstance(item, str) for item in items)

    extras = [problem.extra for problem in evidence.problems]
    return [name for name in extras[0] if all(is_a_short_list(extra[name]) for extra in extras)]


def other_golds_agree(evidence: Evidence) -> Iterator[Finding]:
    """Report an unused column that is named as a gold, and often has another answer than the gold.

    A column that never agrees is about something else.
    """
    problems, columns = _math(evidence), evidence.sample.layout.columns
    is_from_a_reply = "answer" not in columns and bool(columns.keys() & {"reply", "chat"})
    if not (problems and (grader := evidence.grader)):
        return
    for name in filter(_NAMED_AS_A_GOLD.fullmatch, problems[0].extra):
        pairs = [
            (each, answer_text(each.extra[name])) for each in problems if type(each.extra[name]) in (str, int, float)
        ]
        unlike = [
            (each, other) for each, other in pairs if other != each.answer and not _may_be_the_gold(other, each, grader)
        ]
        if 0.2 * len(pairs) < len(unlike) < 0.9 * len(pairs):
            problem, other = unlike[0]
            yield Finding(
                f"the column '{name}' has another answer than the gold in {share(unlike, pairs)}, such as "
                f"{quoted(other)} for {quoted(problem.answer)}",
                f"The gold is from {evidence.column('answer')}. If that is a model's, pass --answer-column {name}",
                is_almost_sure=is_from_a_reply and len(unlike) >= ENOUGH_TO_STOP,
            )


def _may_be_the_gold(other: str, problem: Problem, grader: Grader) -> bool:
    grade = grader.grade_at_once(f"\\boxed{{{other}}}", problem)
    return grade is None or bool(grade)


def golds_differ(evidence: Evidence) -> Iterator[Finding]:
    """Report an input in which nearly every problem has the same gold."""
    problems = list({problem.id: problem for problem in evidence.problems if problem.answer}.values())
    if len(problems) >= 10:
        ((gold, count),) = Counter(problem.answer for problem in problems).most_common(1)
        if count >= 0.9 * len(problems):
            yield Finding(
                f"{count:,} of {len(problems):,} problems looked at have the one gold {quoted(gold)}",
                f"It is from {evidence.column('answer')}; name the right column with --answer-column",
            )


def lists_are_known(evidence: Evidence) -> Iterator[Finding]:
    """Report golds that are lists, if neither the user nor the layout says what a list stands for.

    A list may be one answer in parts, or several of which any is right, and nothing in it says which.
    """
    layout, unsure = evidence.sample.layout, []
    for row, record in zip(evidence.sample.rows, evidence.sample.records, strict=True):
        written = value_at(record, layout.columns.get("answer", ""))
        items = listed(written)
        is_nested = isinstance(items, list) and any(isinstance(item, list) for item in items)
        keeps_its_nesting = is_nested and row.problem.answer.startswith(("(", "\\begin"))
        is_flat = isinstance(items, list) and len(items) > 1 and not keeps_its_nesting
        is_joined = row.problem.task_kind == MATH and not (row.fault or row.problem.other_answers)
        if is_flat and is_joined and layout.gold_lists is None and len(set(map(str, items))) > 1:
            unsure.append(row.problem)
    if unsure and evidence.grader:
        yield Finding(
            f"the gold is a list in {share(unsure, evidence.sample.rows)}, and is read as one answer that needs all "
            f"its parts, such as {quoted(unsure[0].answer)}",
            "If any one of them is right, pass --gold-lists alternatives; --gold-lists parts confirms this reading",
        )
