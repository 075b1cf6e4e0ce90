"""Writing a review sheet for a run or a stage, and taking its decisions back in."""

from collections import Counter
from collections.abc import Sequence
from contextlib import ExitStack, closing
from pathlib import Path
from typing import NamedTuple

from hardset.curate.read.locate import stage_output
from hardset.data.problem import Problem
from hardset.data.step import Step
from hardset.errors import HardsetError, brief
from hardset.pipeline.reporting.rollouts import Rollout, Rollouts
from hardset.pipeline.reporting.steps import steps_in
from hardset.pipeline.stages import STAGES, stage_of
from hardset.review.amendments import read_amendments
from hardset.review.copies import decisions_behind
from hardset.review.settings import AmendSettings, ReviewSettings
from hardset.review.sheet.files import check_can_be_written, write_sheet
from hardset.review.sheet.gathering import SheetBuilder
from hardset.review.sheet.taking import Taken, take_sheet
from hardset.tasks.grader import open_grader

USUAL_FILE = "amendments.jsonl"


class WrittenSheet(NamedTuple):
    lines: dict[str, int]
    """The number of the sheet's lines, by the reason for which they are listed."""
    amendments: str | None
    """The file whose decisions were left out."""


def write_review(folder: Path, out: Path, settings: ReviewSettings) -> WrittenSheet:
    """Write the sheet of the rows that need a person's eye, leaving out those that are already decided."""
    check_can_be_written(out)
    steps = _steps_with_rows(folder)
    file = settings.amendments or _file_in_use(steps)
    decided = decisions_behind(steps[-1].manifest.lineage())
    if file:
        decided = decided | read_amendments(Path(file))
    with closing(Rollouts()) as rollouts:

        def rollout_of(problem: Problem) -> str:
            stored = next(filter(None, (rollouts.of(step, problem) for step in reversed(steps))), [])
            return _worth_reading(stored, problem.rival_answer)

        lines = SheetBuilder(steps, steps[-1], decided, settings).lines(rollout_of)
    write_sheet(out, lines)
    return WrittenSheet(dict(Counter(line.why for line in lines)), file)


def take_decisions(folder: Path, settings: AmendSettings, is_to_be_applied: bool) -> Taken:
    """Add the decisions of the settings' sheet to their amendments file."""
    assert settings.sheet
    steps = _steps_with_rows(folder)
    if is_to_be_applied and not stage_output(str(folder), STAGES):
        raise HardsetError(
            f"{folder} holds several stages, and --out amends one. Give that one's folder, such as {steps[-1].folder}; "
            "or leave out --out, and run the recipe again"
        )
    file = Path(settings.amendments or USUAL_FILE)
    # The manifest may be someone else's, so the path that it has is never written to unasked.
    in_use = None if settings.amendments else _file_in_use(steps)
    if in_use and Path(in_use).resolve() != file.resolve():
        raise HardsetError(f"{folder} was made with the decisions in {in_use}; pass --amendments with that file")
    last = steps[-1].manifest
    with ExitStack() as stack:
        can_grade = settings.grader or not last.own_grader
        grader = stack.enter_context(closing(open_grader(settings))) if can_grade else None
        return take_sheet(Path(settings.sheet).expanduser(), file, steps, decisions_behind(last.lineage()), grader)


def _steps_with_rows(folder: Path) -> list[Step]:
    """Return the stages whose rows are at hand. The last is the one whose kept rows are reviewed."""
    steps = [step for step in steps_in(folder) if step.folder]
    return [step for step in steps if stage_of(step.manifest).gives_rows] or steps


def _file_in_use(steps: Sequence[Step]) -> str | None:
    """Return the latest amendments file that these stages were given and that still exists."""
    named = (step.settings.get("amendments") for step in reversed(steps[-1].manifest.lineage()))
    return next((name for name in named if name and Path(name).is_file()), None)


def _worth_reading(rollouts: Sequence[Rollout], rival: str | None) -> str:
    """Choose a rollout that reaches the rival answer, or else the first that ended."""

    def reaches_the_rival(rollout: Rollout) -> bool:
        if rival is None:
            return False
        if rollout.detail:
            return brief(rollout.detail, 200) == rival
        return rival in rollout.sample.text[-300:]

    ranked = sorted(rollouts, key=lambda each: (not reaches_the_rival(each), each.sample.truncated))
    if not ranked:
        return ""
    sample = ranked[0].sample
    return "\n\n".join(filter(None, (sample.reasoning, sample.text)))
