"""The sft stage: each problem with a right response to imitate, and the hard ones twice (DRIVE)."""

from collections import Counter
from contextlib import closing
from typing import NamedTuple

from hardset.curate.source import Source
from hardset.data.figures import RolloutCounts
from hardset.data.folder import Output
from hardset.data.problem import Problem, Row
from hardset.difficulty.evidence import has_solved
from hardset.difficulty.measurer import Measurer
from hardset.difficulty.settings import SftSettings
from hardset.difficulty.stages.sft import SftFigures
from hardset.errors import HardsetError, RowError
from hardset.progress import counted
from hardset.rollout.earlier import EarlierRollouts
from hardset.rollout.prompts import messages_for
from hardset.rollout.request import Completion
from hardset.rollout.scheduler import schedule
from hardset.rollout.session import Session
from hardset.tasks.base import Grader
from hardset.tasks.grader import has_verified_solution, unusable
from hardset.tasks.lookup import task_of


class Example(NamedTuple):
    """An example is a row, with the text to teach for it and where that text came from."""

    row: Row
    text: str | None = None
    origin: str = "solution"


def sft(source: Source, out: Output, session: Session, settings: SftSettings) -> SftFigures:
    """Write each problem with a right response to imitate, and repeat the hard ones."""
    lineage = source.manifest.lineage() if source.manifest else []
    has_imports = any(step.policy and step.policy.origin == "imported" for step in lineage)
    if settings.prefer == "rollout" and not (settings.model or has_imports):
        raise HardsetError("prefer = rollout needs the --model whose rollouts are to be taught")
    origins: Counter[str] = Counter()
    templates = settings.templates
    if settings.model or has_imports:
        on_rollouts = " or correct rollout"
    else:
        on_rollouts = "; pass --model to teach a correct rollout"

    def emit(example: Example) -> None:
        problem, fault = example.row
        if fault or example.text is None:
            out.reject(problem, fault or RowError("no_solution", f"it has no verified solution{on_rollouts}"))
            return
        prompt, completion = messages_for(problem, templates), [{"role": "assistant", "content": example.text}]
        copies = settings.hard_copies if is_hard(problem) else 1
        for _ in range(copies):
            out.keep(problem, prompt=prompt, completion=completion, completion_origin=example.origin)
        out.added += copies - 1
        origins[example.origin] += 1
        origins["hard"] += is_hard(problem)

    if settings.model:
        measurer = Measurer(source, session, settings)

        async def work(row: Row) -> Example:
            full_count = 0 if measurer.known(row.problem).band else measurer.fixed_cost(row.problem)
            example = await _with_rollouts(row, measurer, prefers_solution=settings.prefer == "solution")
            if full_count and not example.row.fault:
                origins.update(fixed=full_count, used=example.row.problem.rollouts or 0)
            return example

        schedule(measurer.solver.sampler, source, work, emit, label="sft", total=source.count, scratch=out.scratch)
    else:
        with closing(EarlierRollouts(lineage, session.store_folder)) as earlier:
            for row in counted("sft", source, source.count):
                example = _with_reference(row, session.grader)
                if not example.row.fault and (example.text is None or settings.prefer == "rollout"):
                    example = _with_an_import(example, earlier, session.grader)
                emit(example)
        if earlier.lost:
            out.notes.append(f"Warning: the store lacks the imported rollouts of {earlier.lost:,} rows; pass --store.")
    if settings.hard_copies > 1 and not origins["hard"]:
        out.notes.append("No problem is known to be hard, so none is repeated. Measure them first, or pass --model.")
    return SftFigures(
        rollouts=RolloutCounts(used=origins["used"], fixed=origins["fixed"]) if settings.model else None,
        examples={name: origins[name] for name in ("solution", "rollout", "hard")},
    )


def _with_reference(row: Row, grader: Grader) -> Example:
    problem = row.problem
    if fault := row.fault or _guided(problem) or unusable(problem, grader):
        return Example(Row(problem, fault))
    try:
        return Example(row, reference_reply(problem, grader))
    except RowError as error:
        return Example(Row(problem, error))


def _with_an_import(example: Example, earlier: EarlierRollouts, grader: Grader) -> Example:
    """Return the example with an imported rollout to teach, if there is a right one.

    It is the shortest right rollout of the model that was imported last, of those that solve the problem.
    """
    problem = example.row.problem
    for counts in reversed(problem.model_counts or []):
        is_solved = counts["origin"] == "imported" and has_solved(counts, problem)
        if is_solved and (right := earlier.shortest_right(problem, counts, grader)):
            return Example(example.row, _with_its_thinking(right), "rollout")
    return example


async def _with_rollouts(row: Row, measurer: Measurer, prefers_solution: bool) -> Example:
    """Choose what to teach. The samples that gave the band hold a right one if any is to be had, so none is bought."""
    row = await measurer.ensure(Row(row.problem, row.fault or _guided(row.problem)))
    problem = row.problem
    if row.fault:
        return Example(row)
    try:
        reference = await measurer.solver.ask(reference_reply, problem)
        if problem.band == "unsolved" or (reference and prefers_solution):  # a lucky guess is nothing to imitate
            return Example(row, reference)
        graded = await measurer.solver.graded(problem, problem.rollouts or 0)
    except RowError as error:
        return Example(Row(problem, error))
    right = next((sample for sample, grade in graded if grade), None)
    if right is None:  # the store is another than the one that it was measured with
        return Example(row, reference)
    return Example(row, _with_its_thinking(right), "rollout")


def _with_its_thinking(sample: Completion) -> str:
    return (f"<think>\n{sample.reasoning}\n</think>\n\n" if sample.reasoning else "") + sample.text


def is_hard(problem: Problem) -> bool:
    return (problem.band or problem.predicted_band) in ("hard", "unsolved") and not problem.is_held_out


def _guided(problem: Problem) -> RowError | None:
    return RowError("guided", "its prompt shows part of the solution") if problem.prefix else None


def reference_reply(problem: Problem, grader: Grader) -> str | None:
    """Return the verified solution, in the form that the prompt asks for."""
    if not problem.solution or not has_verified_solution(problem, grader):
        return None
    return task_of(problem).model_reply(problem, problem.solution)
