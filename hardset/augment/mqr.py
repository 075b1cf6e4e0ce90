"""MathForge's question reformulation: what the reformulator is asked, and the child that is made of its reply."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from random import Random
from typing import NamedTuple

from hardset.augment.checks.subproblem import SubproblemParts, given_away, parts_fault, restored
from hardset.augment.checks.text import form_fault, is_verbatim, opening_fault, text_fault
from hardset.augment.markup import letters
from hardset.augment.settings import AugmentSettings
from hardset.augment.statement import opening_of, split_statement
from hardset.data.problem import Problem, Subproblem
from hardset.errors import RowError
from hardset.rollout.prompts import Messages
from hardset.rollout.request import FORECAST, Completion
from hardset.rollout.templating import render
from hardset.tasks.lookup import task_of

# Left to itself a model has the same few ideas, so each rewrite is dealt a theme.
_THEMES = {
    "background": (
        "archaeology, astronomy, beekeeping, cartography, city planning, cooking, film making, forestry, libraries, "
        "medicine, music, railways, seafaring, sport, the textile trade, weather forecasting, banking, mountaineering, "
        "robotics, theatre, farming, glassblowing, the postal service, marine biology"
    ),
    "term": "physics, economics, topology, biology, music theory, logistics, chemistry, linguistics, architecture, law",
    "subproblem": "algebra, number theory, combinatorics, geometry, sequences, calculus, probability",
}
_INTRODUCTION = r"here(?:'s| is)[^\n:.]*(?:problem|question|version|opening):"  # Here is the harder version:
_TITLE = r"[#* ]*(?:rewritten |new |harder )?(?:problem|question|opening)\**:\**"  # **Rewritten problem:**
_LABEL = re.compile(rf"\A(?:(?:sure|certainly)\W+)?(?:{_INTRODUCTION}|{_TITLE})\s*", re.IGNORECASE)
_FEWEST_NEW_WORDS = 4
_ECHO = 8  # words in a row
_HEADING = re.compile(r"\A\W{0,9}(?:text\w+\W{1,9})?(?:\w+ )?(?:probl|question)\w*[^\w\n]{0,9}\n", re.IGNORECASE)
"""A first line that is only a heading, such as "### New Problem"."""
_PART = re.compile(r"^[-#*\d. ]*(?:rewritten |new |main )?(number|sub[- ]?problem|problem)\**\s*:\**", re.I | re.M)
"""The label of one part of a reply with a sub-problem, such as "**Number:**"."""
# These faults are told in other words: their details come from the gold, which the reformulator is never shown.
_TOLD = {
    "answer_leaked": "it gives a result that the solver should have to work out",
    "answer_changed": "solving it leads to another answer than the problem's",
    "subproblem_wrong": "solving the sub-problem leads to another value than the number that it replaces",
    "not_equivalent": "it does not keep the problem's facts and question",
}


class Written(NamedTuple):
    """This holds the child that was made of a reply, and any fault that its text shows."""

    child: Problem
    fault: RowError | None = None
    changes_nothing_else: bool = False
    """Whether putting the number back for the sub-problem's letter gives the text that the child was made from."""


def applies(step: str, problem: Problem) -> bool:
    """Say whether its task allows the step. Before a specification, a term needs an opening to restate."""
    task = task_of(problem)
    if step == "term" and task.has_specification:
        opening, _ = split_statement(problem.question)
        return step in task.rewrites and bool(opening)
    return step in task.rewrites


def request(problem: Problem, step: str, variant: int, settings: AugmentSettings) -> Messages:
    """Return the messages that ask the reformulator for one step of a rewrite.

    The reformulator sees the question only, so it cannot leak a gold that it was never told.
    """
    question, specification = problem.question, ""
    if task_of(problem).has_specification:
        question, specification = split_statement(problem.question)
    themes = _THEMES[step].split(", ")
    first_theme = Random(f"{settings.seed}/{problem.id}").randrange(len(themes))
    text = render(
        getattr(settings, f"{step}_prompt"),
        question=question,
        specification=specification,
        theme=themes[(first_theme + variant) % len(themes)],
        variable=_variable(problem),
        max_added_words=settings.max_added_words,
    )
    return [{"role": "user", "content": text}]


def feedback(reply: str, fault: RowError, settings: AugmentSettings) -> Messages:
    """Return the turns that show the reformulator its failed reply, and tell it what was wrong."""
    told = render(settings.retry_prompt, fault=_TOLD.get(fault.reason, fault.detail))
    return [{"role": "assistant", "content": reply.strip() or "(no reply)"}, {"role": "user", "content": told}]


def read_reply(
    problem: Problem, step: str, reply: Completion, asked: Messages, hidden: Sequence[str], settings: AugmentSettings
) -> Written:
    """Return the child, checked as far as its text allows. `hidden` are the values that earlier steps hid."""
    text, limit = rewritten_question(reply.text), settings.max_added_words
    if reply.finish_reason == FORECAST:
        return Written(problem.child(step, f"{text} {problem.question}"))
    if reply.truncated:
        written = Written(
            problem.child(step, text), RowError("cut_off", f"it ran out of its {settings.max_tokens} tokens")
        )
    elif task_of(problem).has_specification:
        before, specification = split_statement(problem.question)
        after = opening_of(text)
        written = Written(problem.child(step, f"{after}\n\n{specification}"), opening_fault(before, after, limit))
    elif step == "subproblem":
        written = _with_subproblem(problem, reply.text, limit)
    else:
        fault = text_fault(problem.question, text, problem.answer, limit) or _hardly_changed(problem.question, text)
        written = Written(problem.child(step, text), fault)
    after = written.child.question
    if fault := written.fault or given_away(hidden, problem.question, after) or _echo(problem, after, asked):
        return Written(replace(written.child, preservation="refuted", preservation_evidence=fault.detail), fault)
    return written


def rewritten_question(reply: str) -> str:
    """Return the reply without the label or the quotation marks that models put round it."""
    text = _LABEL.sub("", _HEADING.sub("", _LABEL.sub("", reply.strip()))).strip()
    return text[1:-1].strip() if re.fullmatch(r'"[^"]*"|“[^“”]*”', text) else text


def _hardly_changed(before: str, after: str) -> RowError | None:
    """Return a fault if the rewrite has only a few new words.

    A small model may only mend a typo, or put a title on top. No story or term is told in so few words.
    """
    new_words = Counter(re.findall(r"\w+", after.lower())) - Counter(re.findall(r"\w+", before.lower()))
    if new_words.total() >= _FEWEST_NEW_WORDS:
        return None
    return RowError("unchanged", f"it is the problem as it was, with fewer than {_FEWEST_NEW_WORDS} new words")


def _echo(problem: Problem, rewrite: str, asked: Messages) -> RowError | None:
    """Return a fault if the rewrite repeats a run of words from its instructions.

    Small models copy their instructions, whatever template those came from.
    """

    def runs(text: str) -> set[tuple[str, ...]]:
        words = re.findall(r"[^\W\d_]{2,}", text.lower())
        return {tuple(words[start : start + _ECHO]) for start in range(len(words) - _ECHO + 1)}

    told = " | ".join(turn["content"] for turn in asked if turn["role"] == "user")
    for part in filter(None, (problem.question, *split_statement(problem.question))):
        told = told.replace(part, " xx " * _ECHO)
    copied = (runs(rewrite) & runs(told)) - runs(problem.question)
    return RowError("commentary", f"it repeats the instructions: '{' '.join(min(copied))}'") if copied else None


def _with_subproblem(problem: Problem, reply: str, limit: int) -> Written:
    """Make a child of a reply that should have the parts Number:, Sub-problem: and Problem:."""
    pieces = _PART.split(reply)  # what comes before the first label, and then each label and its text
    labels, texts = pieces[1::2], pieces[2::2]
    parts = {label[0].lower(): text.strip() for label, text in zip(labels, texts, strict=True)}  # by their initials
    if len(labels) != 3 or len(parts) != 3 or not all(parts.values()):
        why = "it should have the three parts Number:, Sub-problem: and Problem:, once each"
        return Written(problem.child("subproblem", reply.strip()), RowError("no_subproblem", why))
    apart = SubproblemParts.of(parts["n"], parts["s"], parts["p"], problem.question, _variable(problem))
    question = f"{apart.definition}\n\n{apart.body}"
    record = Subproblem(text=apart.definition, variable=apart.variable, value=apart.value, family=None, level=None)
    child = problem.child("subproblem", question, subproblem=record)
    if fault := form_fault(problem.question, question, limit) or parts_fault(apart, problem.question, problem.answer):
        return Written(child, fault)
    return Written(child, None, is_verbatim(problem.question, restored(apart)))


def _variable(problem: Problem) -> str:
    """Return a letter for the sub-problem that the question does not use.

    The gold is left out of this choice, as nothing that the reformulator sees may depend on it.
    """
    taken = letters(problem.question)
    return next((letter for letter in "knmNMqjhKQ" if letter not in taken), "W")
