"""The curriculum stage: which hard-focus phases each problem takes part in."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from typing import NamedTuple

from hardset.curate.source import Source
from hardset.data.figures import StageFigures
from hardset.data.folder import Output
from hardset.data.manifest import Policy
from hardset.data.problem import Problem, Row
from hardset.data.spool import DiskList
from hardset.difficulty.candidates import Candidates
from hardset.difficulty.evidence import is_solved_by_another_model
from hardset.difficulty.gradients import LiveGroupEstimator
from hardset.difficulty.hard_focus import assign_phases, for_phase, phase_sizes
from hardset.difficulty.measurer import Measurer
from hardset.difficulty.priors.ranking import RankingPriors
from hardset.difficulty.settings import CurriculumSettings
from hardset.difficulty.stages.curriculum import CURRICULUM, CurriculumFigures, Phase
from hardset.difficulty.tally import Tally
from hardset.errors import HardsetError, RowError
from hardset.progress import counted
from hardset.rollout.scheduler import schedule
from hardset.rollout.session import Session
from hardset.tasks.base import Grader
from hardset.tasks.grader import has_verified_solution


class _Entering(NamedTuple):
    """Holds a row as it enters the ranking."""

    row: Row
    tally: Tally | None = None
    """The row's counts, if it is to be ranked."""
    has_evidence: bool = False
    """Whether anything but the row's own rollouts shows that its gold is right."""


def curriculum(source: Source, out: Output, session: Session, settings: CurriculumSettings) -> CurriculumFigures:
    """Rank the problems by pass rate, and write each row with the last phase that it takes part in."""
    measurer = Measurer(source, session, settings) if settings.model else None
    trained = _last_trained(source, measurer) if settings.trained is None else settings.trained
    keep: Sequence[float] = settings.keep
    if trained:
        keep = _later_phases(source, trained, keep if "keep" in settings.model_fields_set else None)
    rows: DiskList[Row] = DiskList(out.scratch)
    policy_of_counts = session.policy or (source.manifest.policy if source.manifest else None)
    priors = RankingPriors.of(source, settings.prior, policy_of_counts.key if policy_of_counts else None)
    pool = Candidates(rows, out.scratch, settings.rollouts if measurer else 0, priors)

    def collect(entering: _Entering) -> None:
        row, tally, has_evidence = entering
        if tally:
            pool.add(len(rows), row.problem, tally, has_evidence)
        rows.append(row)

    without_counts = 0
    with closing(rows):
        if measurer:
            policy = measurer.solver
            first = settings.rollouts if settings.fixed else pool.first_look

            async def enter(row: Row) -> _Entering:
                return await _sampled(row, measurer, trained, first, settings.rollouts)

            schedule(
                policy.sampler, source, enter, collect, label="curriculum", total=source.count, scratch=out.scratch
            )
            pool.seek_successes(policy)
        else:
            may_lack_counts = bool(policy_of_counts and policy_of_counts.origin != "measured")
            for row in counted("curriculum", source, source.count):
                if may_lack_counts and not (row.fault or row.problem.rollouts):
                    if _is_ranked(row.problem, trained):
                        without_counts += 1
                    collect(_Entering(row))
                else:
                    collect(_as_measured(row, policy_of_counts, session.grader, trained))
        if settings.checker.model:
            pool.seek_solves(session.solver(settings.checker, "checker"), settings.checker.rollouts)
        rollouts = None
        if measurer:
            pool.rank(policy, lambda admitted: phase_sizes(keep, admitted), settings.tolerance)
            fixed = sum(measurer.fixed_cost(rows[each.place].problem) for each in pool.entries.values())
            rollouts = measurer.rollout_counts(fixed)
        rates = pool.rates()
        phases = assign_phases(rates, phase_sizes(keep, len(rates)), settings.seed)
        sizes, live = _write(_ranked(rows, pool, phases, trained, measurer), out)
    focus = [pool.entries[name].tally for name, phase in phases.items() if phase == len(keep)]
    unsolved = sum(not tally.can_be_learnt() for tally in focus)
    if 2 * unsolved > len(focus):
        out.notes.append(
            f"Warning: {unsolved:,} of the last phase's {len(focus):,} problems have had no success, and may never "
            "give a live group. `hardset prefix` adds guided copies of those."
        )
    out.notes.extend(_notes(keep, len(pool.entries), len(rates), trained))
    if without_counts:
        out.notes.append(f"Problems left in the broad stage because nothing was imported for them: {without_counts:,}.")
    if priors:
        noun = "priors" if len(priors.names) > 1 else "prior"
        out.notes.append(f"The ranking used the {noun} {', '.join(priors.names)}.")
    spread = live[0].spread()
    described = [
        Phase(
            problems=sizes[phase],
            steps=for_phase(settings.steps, phase),
            group_size=for_phase(settings.group_size, phase),
            token_limit=for_phase(settings.token_limits, phase) if settings.token_limits else None,
            live_groups=live[phase].of_groups(for_phase(settings.group_size, phase), spread),
        )
        for phase in range(trained + len(keep) + 1)
    ]
    return CurriculumFigures(rollouts=rollouts, phases=described, trained=trained)


def _is_ranked(problem: Problem, trained: int) -> bool:
    return not (problem.prefix or problem.is_held_out) and (problem.phase or 0) >= trained


def _as_measured(row: Row, policy: Policy | None, grader: Grader, trained: int) -> _Entering:
    """Prepare a row for ranking by the counts that it already has."""
    problem, fault = row
    if fault or not _is_ranked(problem, trained):
        return _Entering(row)
    if not problem.rollouts:
        raise HardsetError("the input has rows with no pass rate; pass --model, or first run `hardset measure` on all")
    tally = Tally.recorded(problem)
    try:
        is_sound = trained or tally.can_be_learnt() or is_solved_by_another_model(problem, policy)
        return _Entering(row, tally, bool(is_sound or has_verified_solution(problem, grader)))
    except RowError as error:
        return _Entering(Row(problem, error))


async def _sampled(row: Row, measurer: Measurer, trained: int, first: int, most: int) -> _Entering:
    """Prepare a row for ranking by taking its first samples.

    A problem that is already in a phase counts as having evidence, since it was admitted before.
    """
    problem = measurer.known(row.problem)
    if row.fault or not _is_ranked(problem, trained):
        if not trained and (problem.prefix or problem.is_held_out):
            return _Entering(await measurer.ensure(row))
        return _Entering(Row(problem, row.fault))
    if fault := await measurer.fault(row):
        return _Entering(Row(problem, fault))
    tally = Tally.recorded(problem)
    try:
        if tally.rollouts < first:
            tally.add(problem, await measurer.solver.attempts(problem, first, start=tally.rollouts, most=most))
        is_sound = trained or measurer.is_solved(problem, tally) or is_solved_by_another_model(problem, measurer.policy)
        has_evidence = is_sound or await measurer.solver.ask(has_verified_solution, problem)
    except RowError as error:
        return _Entering(Row(problem, error))
    return _Entering(Row(problem), tally, bool(has_evidence))


def _last_trained(source: Source, measurer: Measurer | None) -> int:
    """Return the last phase that the policy is taken to have been trained on.

    Phases that another model ranked are taken to have been trained on, one more each time.
    """
    lineage = source.manifest.lineage() if source.manifest else []
    earlier = [step for step in lineage if step.stage == CURRICULUM.name]
    if not (measurer and earlier):
        return 0
    until = lineage[: lineage.index(earlier[-1]) + 1]
    measuring = (step for step in until if StageFigures.of(step).rollouts)
    rankers = [use.identity for step in measuring for use in step.models if use.role == "policy"]
    last = CurriculumFigures.of(earlier[-1]).trained
    was_ranked_by_another = bool(rankers) and rankers[-1] != measurer.solver.sampler.identity
    return last + 1 if was_ranked_by_another else last


def _later_phases(source: Source, trained: int, keep: Sequence[float] | None) -> Sequence[float]:
    """Return the sizes of the phases after `trained`.

    `keep` may be the whole schedule again, or only what is left of it. Without it, the phases keep their sizes.
    """
    last = Counter(problem.phase or 0 for problem in source.problems() if _is_ranked(problem, 0))
    sizes = [sum(rows for each, rows in last.items() if each >= phase) for phase in range(max(last, default=0) + 1)]
    if keep is None:
        keep = sizes[trained + 1 :]
    elif len(keep) >= len(sizes) - 1 > trained:
        keep = phase_sizes(keep, sizes[0])[trained:]
    if trained >= len(sizes) or not keep:
        raise HardsetError(
            f"the input's last phase is {len(sizes) - 1}, which leaves nothing to rank after phase {trained}; "
            "pass --trained 0 to rank all its problems afresh"
        )
    return keep


def _ranked(
    rows: DiskList[Row], pool: Candidates, phases: dict[str, int], trained: int, measurer: Measurer | None
) -> Iterator[Row]:
    """Yield every row with its new phase, and with any counts that ranking added."""
    for place in range(len(rows)):
        problem, fault = rows[place]
        if not fault and not problem.is_held_out and (entry := pool.entries.get(problem.id)):
            if measurer:
                problem = measurer.extended(problem, entry.tally, "rank")
            fault = entry.fault
        ranked_as = (problem.parent_id if problem.prefix else problem.id) or ""
        later_phases = 0 if problem.is_held_out else phases.get(ranked_as, 0)
        phase = min(problem.phase or 0, trained) + later_phases
        yield Row(problem, fault) if fault else Row(replace(problem, phase=phase))


def _write(rows: Iterator[Row], out: Output) -> tuple[Counter[int], dict[int, LiveGroupEstimator]]:
    """Write the rows, and return the size and the live groups of each phase."""
    sizes: Counter[int] = Counter()
    live: dict[int, LiveGroupEstimator] = defaultdict(LiveGroupEstimator)
    for problem, fault in rows:
        out.put(problem, fault)
        if fault or not _is_ranked(problem, 0):
            continue
        for phase in range((problem.phase or 0) + 1):
            sizes[phase] += 1
            live[phase].add(problem)
    return sizes, live


def _notes(keep: Sequence[float], problems: int, admitted: int, trained: int) -> Iterator[str]:
    if trained:
        yield f"The {problems:,} problems of phase {trained} were ranked for the later ones. --trained 0 ranks all."
    if problems > admitted:
        yield (
            f"Unsolved problems left in the broad stage because nothing shows that their gold answer is right: "
            f"{problems - admitted:,}."
        )
    if keep[0] > max(admitted, 1):
        yield f"keep asks for {keep[0]:.0f} problems, but only {admitted:,} can be focused on."
