"""The prefix stage (POPE): beside each unsolved problem, a copy guided by the start of its solution."""

import asyncio
import logging
from collections import Counter
from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from random import Random
from typing import Literal, NamedTuple

from hardset.augment.cuts import code_prefixes, fallback, is_editorial, prefixes
from hardset.augment.oracle import Oracle
from hardset.augment.parent_columns import ParentColumns
from hardset.augment.settings import PrefixSettings
from hardset.augment.stages.prefix import PrefixFigures
from hardset.curate.source import Source
from hardset.data.folder import Output
from hardset.data.problem import Problem, Row
from hardset.difficulty.measurer import Measurer, until_solved
from hardset.difficulty.stopping import rule
from hardset.difficulty.tally import Tally
from hardset.errors import RowError
from hardset.rollout.prompts import columns_used
from hardset.rollout.scheduler import schedule
from hardset.rollout.session import Session
from hardset.rollout.solver import Solver
from hardset.tasks.base import Grader
from hardset.tasks.grader import has_verified_solution
from hardset.tasks.lookup import task_of

log = logging.getLogger("hardset")
_WITHOUT_GUIDE = {
    "no_solution": "no reference solution reaches their gold answer or passes their tests",
    "no_cut": "their solution is too short to show a part of it without giving the answer away",
}


class _Cuttable(NamedTuple):
    """This holds a solution and the prefixes that can be cut from it."""

    prefixes: list[str]
    solution: str | None = None
    oracle: str | None = None
    lack: str = ""
    """The reason why there are no prefixes, as a key of `_WITHOUT_GUIDE`."""


def prefix(source: Source, out: Output, session: Session, settings: PrefixSettings) -> PrefixFigures:
    """Write each problem, and beside each unsolved one the copies that a prefix of its solution guides."""
    measurer = Measurer(source, session, settings)
    guided_ids = {problem.parent_id for problem in source.problems() if problem.prefix}
    outcomes: Counter[str] = Counter()
    shown = {*source.shown_later, *columns_used(settings.templates)}
    parent_columns = ParentColumns(source, settings.parent_columns, shown, rewrites=False)
    assert session.policy
    oracle = Oracle(settings.oracle, source, session.store_folder, session.policy.key)

    if settings.keep_solved < 1 and not settings.oracle:
        _warn_of_missing_solutions(source)

    async def work(row: Row) -> list[Row]:
        """Return the row as it was measured, and then any guided copies of it."""
        if row.problem.prefix or row.problem.is_held_out:
            return [await measurer.ensure(row)]
        known = measurer.known(row.problem)
        if fault := await measurer.fault(row):
            return [Row(known, fault)]
        stays_if_solved = Random(f"{settings.seed}/{known.id}").random() < settings.keep_solved
        has_a_copy, cuttable = known.id in guided_ids, None
        try:
            may_need_no_rollouts = stays_if_solved and not settings.fixed and not has_a_copy
            if may_need_no_rollouts and not measurer.is_solved(known, Tally.recorded(known)):
                cuttable = await solution_to_cut(known)
                if not cuttable.prefixes:  # no number of rollouts could change what becomes of it
                    outcomes[cuttable.lack] += 1
                    return [Row(known)]
        except RowError as error:
            return [Row(known, error)]
        row = await _solved_or_not(known, measurer, settings.rollouts, settings.fixed)
        problem, fault = row
        if not fault:
            outcomes["fixed"] += measurer.fixed_cost(known)
        if fault or has_a_copy:
            return [row]
        if measurer.is_solved(problem, Tally.recorded(problem)):
            left_out = RowError("solved", "the policy solves it, and keep_solved left it out")
            return [row if stays_if_solved else Row(problem, left_out)]
        try:
            cuttable = cuttable or await solution_to_cut(problem)
        except RowError as error:
            return [Row(problem, error)]
        if not cuttable.prefixes:
            outcomes[cuttable.lack] += 1
            return [row]
        with_solution = replace(problem, solution=cuttable.solution, prefix_oracle=cuttable.oracle)
        return [row, *await guide(with_solution, cuttable.prefixes)]

    async def solution_to_cut(problem: Problem) -> _Cuttable:
        """Return the prefixes of the reference solution or, if there is none to trust, of the oracle's rollout."""
        has_reference = await measurer.solver.ask(_can_guide, problem)
        solved = [problem] if has_reference else await measurer.solver.ask(oracle.solutions, problem)
        for each in solved:
            if candidates := _candidates(each, settings.cuts):
                return _Cuttable(candidates, each.solution, each.prefix_oracle)
        return _Cuttable([], lack="no_cut" if solved else "no_solution")

    async def guide(problem: Problem, candidates: list[str]) -> list[Row]:
        """Choose among the prefixes, and return the guided copies, measured on fresh rollouts."""
        trials = settings.trial_rollouts
        try:
            found = await _search(problem, candidates, measurer.solver, trials, settings.fixed, settings.seed)
        except RowError as error:
            return [Row(_guided(problem, candidates[0]), error)]
        chosen = candidates[found.place :][: settings.copies]
        copies = [Row(replace(_guided(problem, text), prefix_origin=found.origin)) for text in chosen]
        outcomes["fixed"] += (found.tried + len(copies)) * trials
        fresh = rule(trials, None, settings.band_edges, guess_rate=task_of(problem).guess_rate(problem))
        return await asyncio.gather(*(measurer.measure(copy, fresh) for copy in copies))

    def emit(rows: list[Row]) -> None:
        original, *copies = rows
        out.added += len(copies)
        out.put(original.problem, original.fault)
        for guided, fault in copies:
            out.put(parent_columns.cleared(guided), fault)
        if copies and not copies[0].fault:
            first = copies[0].problem
            outcomes[first.prefix_origin or ""] += 1
            outcomes["by_oracle"] += bool(first.prefix_oracle)
            outcomes["solvable"] += first.band != "unsolved"

    with closing(oracle):
        schedule(measurer.solver.sampler, source, work, emit, label="prefix", total=source.count, scratch=out.scratch)
    if source.manifest and source.manifest.policy and not measurer.is_trusting:
        out.notes.append("The input's pass rates were another model's or prompt's, or edited, so they are replaced.")
    out.notes.extend(_notes(outcomes, parent_columns, settings.trial_rollouts))
    out.notes.extend(oracle.notes())
    return PrefixFigures(
        rollouts=measurer.rollout_counts(outcomes["fixed"]),
        prefixes={name: outcomes[name] for name in ("search", "fallback", *_WITHOUT_GUIDE)},
        solvable=outcomes["solvable"],
    )


def _warn_of_missing_solutions(source: Source) -> None:
    if bare := sum(not each.solution for each in source.problems()):
        log.warning(
            f"{bare:,} problems have no solution to cut, and are sampled only to learn whether keep_solved drops them. "
            "To spare that, leave them out first with: hardset select --where 'solution IS NOT NULL'"
        )


def _notes(outcomes: Counter[str], parent_columns: ParentColumns, trial_rollouts: int) -> Iterator[str]:
    """Say how the guided copies fared, and why some problems have none."""
    if guided := outcomes["search"] + outcomes["fallback"]:
        yield from parent_columns.notes()
        yield (
            f"With a prefix, {outcomes['solvable']:,} of {guided:,} unsolved problems had a success in "
            f"{trial_rollouts} fresh rollouts."
        )
    if outcomes["by_oracle"]:
        yield (
            f"Problems guided by a model's rollout, and not by a reference solution: {outcomes['by_oracle']:,}. Their "
            "prefix_oracle names the model."
        )
    for name, why in _WITHOUT_GUIDE.items():
        if outcomes[name]:
            yield f"No guided copy was made for {outcomes[name]:,} of the unsolved problems, because {why}."


async def _solved_or_not(problem: Problem, measurer: Measurer, cap: int, fixed: bool) -> Row:
    """Sample until it is solved, so that only the unsolved take the full count."""
    tally = Tally.recorded(problem)
    try:
        if fixed or not measurer.is_solved(problem, tally):
            await until_solved(measurer.solver, problem, cap, tally, fixed)
    except RowError as error:
        return Row(problem, error)
    return Row(measurer.extended(problem, tally, "success"))


def _can_guide(problem: Problem, grader: Grader) -> bool:
    """Say whether its solution is verified. An editorial in prose cannot be, and has no program to be wrong."""
    if task_of(problem).is_solved_by_a_program and problem.solution and is_editorial(problem.solution):
        return True
    return has_verified_solution(problem, grader)


def _candidates(problem: Problem, most: int) -> list[str]:
    task, solution = task_of(problem), problem.solution or ""
    if task.is_solved_by_a_program:
        return code_prefixes(solution, problem.starter_code or "", most)
    return prefixes(problem.question, solution, problem.answer, most, answer_in_words=task.gold_text(problem))


class _Found(NamedTuple):
    """This holds the prefix that a search chose, and how many it tried."""

    place: int
    """The prefix's index among the candidates."""
    origin: Literal["search", "fallback"]
    tried: int


async def _search(
    problem: Problem, candidates: list[str], solver: Solver, trials: int, fixed: bool, seed: int
) -> _Found:
    """Find the prefix to use. Success is not monotone in length, so they are tried in order and not by bisection."""
    tried = 0
    for text in candidates:
        try:
            tally = await until_solved(solver, _guided(problem, text), trials, Tally.of(problem), fixed)
        except RowError as error:
            if error.reason != "prompt_too_long" or not tried:
                raise
            break
        tried += 1
        if tally.is_solved(trials):
            return _Found(tried - 1, "search", tried)
    chosen = fallback(candidates[:tried], problem.solution or "", f"{seed}/{problem.id}")
    return _Found(candidates.index(chosen), "fallback", tried)


def _guided(problem: Problem, text: str) -> Problem:
    """Return the copy of the problem that has this text as its prefix."""
    names = ("solution", "prefix_oracle", "phase", "preservation", "preservation_evidence", "subproblem")
    shared = {name: getattr(problem, name) for name in names}
    return problem.child("prefix", problem.question, prefix=text, **shared)
