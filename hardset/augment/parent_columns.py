"""The input's own columns that describe a problem and not its children, such as another model's solve rate."""

import re
from collections.abc import Collection, Sequence
from dataclasses import replace
from itertools import islice

from hardset.curate.leaving import named_columns
from hardset.curate.read.columns import as_text
from hardset.curate.source import Source
from hardset.data.problem import Problem

_OF_A_MODELS_ATTEMPTS = (
    r"(?:solve|solved|pass|success|win)_?rates?|pass_?(?:at_?|@)(?:\d+|[nk])|accuracy\Z",  # llama8b_solve_rate, pass@8
    r"correctness|(?:n|num)_(?:correct|solved)|avg_reward|model_difficulty",  # correctness_count
    r"generations?|responses?\Z|completions?\Z|finish_reasons?|is_reasoning_complete",
    r"(?:r1|deepseek|generated|model)_solution|reasoning_(?:content|trace)",  # r1_solution_1
)
_NAMED_SO = re.compile(rf"(?<![a-z])(?:{'|'.join(_OF_A_MODELS_ATTEMPTS)})(?![a-z])", re.IGNORECASE)
_ROWS_LOOKED_AT = 50
_QUOTED_CHARACTERS = 40


class ParentColumns:
    """This finds the columns that describe only a parent, and makes them null on its children.

    `named` is the setting `parent_columns`. A column in `shown` is read by a prompt, so a child needs it.
    """

    def __init__(self, source: Source, named: Sequence[str], shown: Collection[str], rewrites: bool) -> None:
        columns = source.extra.names
        if named:
            found = named_columns(columns, named, "parent_columns")
        elif source.has_own_grader or (source.manifest and source.manifest.own_grader):
            found = set()  # it may read any of them
        else:
            quoting = _quoting_the_question(list(islice(source.problems(), _ROWS_LOOKED_AT))) if rewrites else set()
            found = {*filter(_NAMED_SO.search, columns), *quoting} - set(shown)
        self._blank = {name: None for name in columns if name in found}

    def cleared(self, child: Problem) -> Problem:
        return replace(child, extra=child.extra | self._blank) if self._blank else child

    def notes(self) -> list[str]:
        listing = ", ".join(self._blank)
        if not listing:
            return []
        return [f"These columns describe only a parent, and are null on its children: {listing}."]


def _quoting_the_question(problems: Sequence[Problem]) -> set[str]:
    """Return the columns that hold the question's own words in most rows, as a chat or a rendered prompt does."""

    def words(value: object) -> str:
        return "".join(re.findall(r"\w", re.sub(r"\\n", "", as_text(value) or "")))

    def quotes(problem: Problem, column: str) -> bool:
        start = words(problem.question)[:_QUOTED_CHARACTERS]
        return bool(start) and start in words(problem.extra.get(column))

    columns = {name for problem in problems for name in problem.extra}
    return {name for name in columns if 2 * sum(quotes(problem, name) for problem in problems) > len(problems)}
