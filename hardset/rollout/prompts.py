"""The messages that a problem is put to a model with, the same in measuring, export and training."""

import logging
from collections.abc import Iterable
from difflib import get_close_matches
from typing import Any

from hardset.data.digest import short_digest
from hardset.data.problem import Problem
from hardset.data.schema import with_own_names
from hardset.errors import HardsetError, brief
from hardset.rollout.templating import render, variables
from hardset.tasks.lookup import task_of
from hardset.tasks.prompts import CODE_VARIABLES, Templates

log = logging.getLogger("hardset")
Messages = list[dict[str, Any]]
_NOT_COLUMNS = frozenset(("question", *CODE_VARIABLES))


def messages_for(problem: Problem, templates: Templates) -> Messages:
    """Return the system and user turns that put the problem to a model."""
    task = task_of(problem)
    template, values = task.template(templates), task.template_values(problem)
    if not variables(template) <= {"question", *values}:
        values = _columns(problem) | values
    if "question" in variables(template):
        text = _rendered(template, values | {"question": _guided(_question(problem), problem, templates)}, problem)
    else:
        text = _guided(_rendered(template, values, problem), problem, templates)
    system = [{"role": "system", "content": templates.system}] if templates.system else []
    return [*system, {"role": "user", "content": text}]


def guided_question(problem: Problem, templates: Templates) -> str:
    """Return the problem's question, with its prefix if it has one, and without the prompt around it."""
    return _guided(problem.question, problem, templates)


def columns_used(templates: Templates) -> set[str]:
    """Return the columns that the templates read of a row, beside its question."""
    chosen = filter(None, (templates.prompt, templates.code_prompt, templates.choice_prompt))
    return {name for template in chosen for name in variables(template) - _NOT_COLUMNS}


def check_prompts(problems: Iterable[Problem], templates: Templates) -> None:
    """Fail now, before anything is bought, if the templates cannot be filled in from some row."""
    prompts: dict[str, bytes] = {}
    shared_ids = 0
    for problem in problems:
        prompt = short_digest(messages_for(problem, templates))
        if prompts.setdefault(problem.id, prompt) != prompt:
            shared_ids += 1
    if shared_ids:
        log.warning(
            "%s rows have another row's question and id, and differ only in a column that the prompt shows. curate and "
            "curriculum take them for one problem; put that column's text in the question, or pass --task NAME.",
            f"{shared_ids:,}",
        )


def _question(problem: Problem) -> str:
    if problem.images:  # they go before the text, and a mark of their place would count as one more
        return problem.question.replace("<image>", "").strip()
    if problem.is_of_own_task and not problem.question:
        raise HardsetError(
            f"the rows have no question, and their columns are {brief(', '.join(problem.extra))}; name one with "
            "--question-column, or give a --prompt that builds it from them, as in '{{ column }}'"
        )
    return problem.question


def _guided(question: str, problem: Problem, templates: Templates) -> str:
    """Return the question with the problem's prefix in the guided template, or as it is if there is no prefix."""
    prefix = problem.prefix
    if not prefix:
        return question
    if prefix.count("```") % 2:  # a program that was cut leaves its block open
        prefix += "\n```"
    return render(templates.guided_prompt, question=question, prefix=prefix)


def _columns(problem: Problem) -> dict[str, Any]:
    """Return the row's own columns. An empty cell is empty text, so that no prompt says None."""
    row = with_own_names({"answer": problem.answer, "source": problem.source} | problem.extra)
    row = {name: "" if value is None else value for name, value in row.items()}
    return {"row": row} | row


def _rendered(template: str, values: dict[str, Any], problem: Problem) -> str:
    try:
        return render(template, **values)
    except Exception as error:  # a template's expressions can raise anything
        if missing := sorted(variables(template) - values.keys()):
            known = list(dict.fromkeys(["question", *values]))
            (nearest,) = get_close_matches(missing[0], known, n=1, cutoff=0)
            raise HardsetError(
                f"the prompt uses the unknown variable '{missing[0]}'; the nearest is '{nearest}'. "
                f"It can use {brief(', '.join(known))}"
            ) from None
        raise HardsetError(
            f"the prompt cannot be filled in from the row {problem.id} ({brief(problem.question, 60)!r}): "
            f"{brief(error)}"
        ) from None
