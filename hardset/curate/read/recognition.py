"""Working out an input's task, and which of its columns hold the problem."""

from collections.abc import Collection
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from typing import Any

import pyarrow as pa

from hardset.curate.read import code_layouts, golds, native, word_layouts
from hardset.curate.read.choices import ChoiceReader, are_options
from hardset.curate.read.layouts import Layout
from hardset.curate.read.names import ANSWER, CHOICE_ANSWER, QUESTION, Names, plain_name
from hardset.curate.read.option_columns import find_option_columns
from hardset.curate.read.own_tasks import are_math_or_code, is_told_by_its_questions
from hardset.curate.read.tables import Table
from hardset.curate.settings import GoldForm, Reading
from hardset.data.problem import BUILT_IN_TASKS, MULTIPLE_CHOICE
from hardset.errors import HardsetError, RowError
from hardset.verify.settings import Grading

_SAMPLE = 50


def recognise(table: Table, settings: Reading, needs: Collection[str], settles_golds: bool) -> Layout:
    """Work out a file's layout. `needs` are the parts that a built-in task must have, of question and answer."""
    sample = [record for _, record in islice(table.records(), _SAMPLE) if isinstance(record, dict)]
    names = Names(table.name, table.types, sample, settings)
    grader = settings.grader if isinstance(settings, Grading) else None
    own_task = None if settings.task in BUILT_IN_TASKS else settings.task
    if not (names.flagged or names.options) and (ours := native.recognise(table.types)):
        stores_own_task = "task_kind" in ours and any(
            row.get("task_kind") not in (None, *BUILT_IN_TASKS) for row in sample
        )
        return Layout(table, ours, native=True, own_task=own_task, has_own_grader=bool(grader or stores_own_task))
    if own_task:
        return _of_own_task(table, names, own_task)

    layout = replace(
        _of_math_or_code(table, names, has_own_grader=bool(grader)),
        decimal_mark=settings.decimal_mark,
        gold_lists=settings.gold_lists,
        keeps_instructions=settings.keep_instructions,
    )
    asks_for_choices = settings.task == MULTIPLE_CHOICE or names.options or settings.choice_gold
    if asks_for_choices or not (grader or settings.task):
        layout = _with_choices(layout, names, settings.choice_gold, settles_golds)
    elif grader and not settings.task:
        is_complete = "question" in layout.columns or "question" not in needs
        if not (is_complete and are_math_or_code(list(layout.plain_rows(sample)), len(sample))):
            if is_complete and is_told_by_its_questions(layout.columns, sample, layout.plain_rows):
                return replace(layout, own_task=grader, is_told_by_its_question=True)
            return _of_own_task(table, names, grader)

    if "question" in needs and "question" not in layout.columns:
        raise names.error("has no column of questions", "question")
    if "answer" in needs and not layout.columns.keys() & {"answer", "solution", "chat", "reply", *code_layouts.PARTS}:
        raise HardsetError(f"{names.error('has no column of answers', 'answer')}, or give a --grader that needs none")
    if layout.choices:
        for row in layout.plain_rows(sample):  # so that golds in doubt stop the command before it has bought anything
            with suppress(RowError):
                layout.choices.problem(row)
    return layout


def _of_math_or_code(table: Table, names: Names, has_own_grader: bool) -> Layout:
    """Return the layout of a file of math or code problems."""
    taken = _common_parts(names)
    if (verl := names.first("reward_model")) and not names.flagged.keys() & {"answer", "tests"}:
        taken["answer"] = f"{verl}.ground_truth"
    elif code := code_layouts.recognise(names):
        taken |= {part: names.flagged.get(part) or column for part, column in code.items()}
    elif not taken["question"] and names.first("target"):  # MAWPS
        taken["question"] = names.first("input")
    elif taken["question"] and "question" not in names.flagged:
        # SVAMP keeps the story apart from the question, and OlympiadBench what several questions share.
        taken["story"] = names.first("body") or (names.first("context") if names.first("final_answer") else None)
    columns = word_layouts.completed(_found(taken), names)
    is_prompt = plain_name(columns.get("question", "")) == "prompt" and "entry_point" not in columns
    is_wrapped = is_prompt or columns.get("tests") == "verification_info"
    return Layout(table, columns, is_wrapped=is_wrapped, has_own_grader=has_own_grader)


def _of_own_task(table: Table, names: Names, task: str) -> Layout:
    """Return the layout of a file of the user's own task.

    Any part may be missing: a prompt can be made of other columns, and a grader may need no gold.
    """
    taken = _common_parts(names)
    if (verl := names.first("reward_model")) and "answer" not in names.flagged:
        taken["answer"] = f"{verl}.ground_truth"
    if not taken["question"] and names.first("target"):
        taken["question"] = names.first("input")
    columns = word_layouts.completed(_found(taken), names)
    columns.pop("reply", None)  # a column named output may be what the grader compares with
    for part in ("question", "solution"):  # one that is a grid or a number is for the grader to read
        column = columns.get(part, "")
        is_text = table.types.get(column) in (None, pa.string(), pa.large_string())
        if not (is_text or (part == "question" and word_layouts.holds_chats(names, column))):
            del columns[part]
    return Layout(table, columns, own_task=task, has_own_grader=True)


def _with_choices(layout: Layout, names: Names, form: GoldForm | None, settles_golds: bool) -> Layout:
    """Return the layout with a reader of options, and with their columns if the file has any."""
    if columns := find_option_columns(names):
        fallbacks = {
            "question": names.first("question_stem", "stem"),
            "answer": names.first(*CHOICE_ANSWER),
            "story": names.first("article", "passage", "context", "paragraph"),
        }
        parts = layout.columns | _found(fallbacks | dict(layout.columns))
        if columns == [f"{parts.get('question')}.choices"] and "question" not in names.flagged:
            parts["question"] += ".stem"
        widened = replace(layout, columns=parts)
        if names.options or len(columns) == 1 or are_options(columns, list(widened.plain_rows(names.sample))):
            layout = widened
        else:
            columns = []
    return replace(layout, choices=ChoiceReader(layout.table, columns, layout.plain_rows, form, settles_golds))


def _common_parts(names: Names) -> dict[str, str | None]:
    return {
        "question": names.only("question", QUESTION, _said) or names.first("prompt", "query"),
        "answer": names.only("answer", ANSWER, _gold),
        "solution": names.flagged.get("solution") or names.first("solution"),
        "source": names.first("source", "data_source"),
        "images": names.flagged.get("image") or names.first("images", "image", "image_path"),
    }


def _found(parts: dict[str, str | None]) -> dict[str, str]:
    return {part: column for part, column in parts.items() if column}


def _said(question: Any) -> str:
    return " ".join(str(question).split())


def _gold(answer: Any) -> str:
    try:
        gold, _ = golds.gold_and_solution(answer, "")
    except RowError:
        return repr(answer)
    return gold.strip("$")
