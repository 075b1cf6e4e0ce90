"""The curriculum stage: which hard-focus phases each problem takes part in."""

from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace

from hardset.curate.source import Row, Source
from hardset.data.folder import Output
from hardset.data.problem import Problem
from hardset.data.spool import Spool
from hardset.difficulty.hard_focus import assign_phases, phase_sizes
from hardset.difficulty.measure import Measurer
from hardset.difficulty.settings import CurriculumSettings
from hardset.errors import HardsetError
from hardset.progress import counted
from hardset.rollout.scheduler import schedule
from hardset.rollout.session import Session
from hardset.verify.grader import Grader, has_verified_solution


class _Pool:
    """The problems that may be focused on, by id.

    Unsolved often means a wrong gold, and picking the hardest concentrates those. So an unsolved problem needs
    evidence: a solution that reaches the gold, or being a confirmed rewrite of a problem whose gold is sound.
    """

    def __init__(self, grader: Grader) -> None:
        self._grader = grader
        self._sound: dict[str, float] = {}
        self._doubted: dict[str, str | None] = {}  # to the parent that may vouch for it

    def add(self, problem: Problem) -> None:
        if problem.pass_rate is None:
            raise HardsetError("the input has rows with no pass rate; pass --model, or run `hardset measure` first")
        if problem.pass_rate > 0 or has_verified_solution(problem, self._grader):
            self._sound[problem.id] = problem.pass_rate
        else:
            self._doubted[problem.id] = (
                problem.parent_id if problem.preservation in ("certified", "confirmed") else None
            )

    def admitted(self) -> dict[str, float]:
        return {name: 0.0 for name, parent in self._doubted.items() if parent in self._sound} | self._sound

    def __len__(self) -> int:
        return len(self._sound.keys() | self._doubted.keys())


def curriculum(source: Source, out: Output, session: Session, settings: CurriculumSettings) -> None:
    pool = _Pool(session.grader)
    rows: Spool[Row] = Spool(out.scratch)

    def collect(row: Row) -> None:
        problem, fault = row
        if not (fault or problem.prefix or problem.is_held_out):
            pool.add(problem)
        rows.append(row)

    with closing(rows):
        if settings.model:
            measurer = Measurer(source, session, settings)
            sampler, total = measurer.solver.sampler, source.count
            schedule(sampler, source, measurer.ensure, collect, label="curriculum", total=total, scratch=out.scratch)
        else:
            for row in counted("curriculum", source, source.count):
                collect(row)
        admitted = pool.admitted()
        sizes = phase_sizes(settings.keep, len(admitted))
        phases = assign_phases(admitted, sizes, settings.seed)
        for problem, fault in rows.drain():
            ranked_as = problem.parent_id if problem.prefix else problem.id
            out.put(problem if fault else replace(problem, phase=phases.get(ranked_as or "", 0)), fault)
    out.stats["phases"] = {str(phase): size for phase, size in enumerate([len(pool), *sizes])}
    out.notes.extend(_notes(settings, len(pool), len(admitted)))


def _notes(settings: CurriculumSettings, problems: int, admitted: int) -> Iterator[str]:
    if problems > admitted:
        yield (
            f"Unsolved problems left in the broad stage because nothing shows that their gold answer is right: "
            f"{problems - admitted:,}."
        )
    if settings.keep[0] > max(admitted, 1):
        yield f"keep asks for {settings.keep[0]:.0f} problems, but only {admitted:,} can be focused on."
