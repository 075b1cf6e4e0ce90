"""The augment stage: harder rewrites with the same answer, each with its evidence."""

from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import closing
from functools import partial
from itertools import accumulate

from hardset.augment.checks.checker import too_weak
from hardset.augment.drafting import Drafter
from hardset.augment.family import Draft, Families, Family
from hardset.augment.mqr import applies
from hardset.augment.parent_columns import ParentColumns
from hardset.augment.screening import Contamination, RewriteCounter, batches
from hardset.augment.settings import CERTIFIED_VERSION, AugmentSettings, steps_of
from hardset.augment.stages.aim import Aim, Trial, TrialProblem, TrialRewrite
from hardset.augment.stages.rewrites import Comparison, RewriteFigures
from hardset.curate.selection import sampled
from hardset.curate.source import Source
from hardset.data.folder import Output
from hardset.data.manifest import Manifest
from hardset.data.problem import Problem, Row
from hardset.data.review import Review
from hardset.errors import RowError
from hardset.progress import counted
from hardset.rollout.prompts import columns_used
from hardset.rollout.session import Session
from hardset.tasks.base import Grader
from hardset.tasks.grader import unusable
from hardset.tasks.lookup import task_of


def augment(source: Source, out: Output, session: Session, settings: AugmentSettings) -> RewriteFigures:
    """Write each problem, and after it the rewrites that were made of it."""
    contamination = Contamination(source, out, settings)
    shown = {*source.shown_later, *columns_used(settings.policy.templates)}
    parent_columns = ParentColumns(source, settings.parent_columns, shown, rewrites=True)
    plan = _Plan(source, session.grader, contamination, settings, out.review)
    version = _certified_version(out, settings)
    drafter = Drafter(session, settings, version)
    aim, hardness = None, None
    with closing(Families(out.scratch, plan.families())) as families:
        if settings.target:
            aim = _aim(families, plan, drafter, session, settings)
        else:
            drafter.complete(families)
            families.sweep("augment (screening)", plan.screened)
            if settings.compare or settings.keep_harder:
                hardness = _measure(families, plan.parents, out, session, settings)
        finished = families.drain()
        trial: Trial | None = None
        if settings.trial:
            trial = Trial(problems=[], out_of=plan.whole_size)
            finished = _adding_to_trial(trial, finished, plan.parents)
        made = RewriteCounter(out)
        if not settings.target:  # each aspect is listed, even if no problem can have it
            made.asked.update(dict.fromkeys(settings.aspects, 0))
        for family in finished:
            _write(family, out, made, parent_columns)
        figures = made.figures(contamination.report())
    out.notes.extend(_notes(figures, made, parent_columns, plan, settings))
    return figures.model_copy(update={"hardness": hardness, "aim": aim, "trial": trial, "certified_version": version})


def _certified_version(out: Output, settings: AugmentSettings) -> int:
    """Return the version of the certified rewrites to make.

    By default it is that of the rewrites that the folder has, so that their rollouts are not paid for twice.
    """
    earlier = None if settings.target or settings.certified_version else Manifest.read(out.folder)
    if not (earlier and any("certified" in aspect for aspect in earlier.stats.get("rewrites", ()))):
        return settings.certified_version or CERTIFIED_VERSION
    version = earlier.stats.get("certified_version") or 1
    if version < CERTIFIED_VERSION:
        out.notes.append(
            "This folder's certified rewrites are an earlier release's, and were made again as they were. "
            f"--certified-version {CERTIFIED_VERSION} makes better ones, which need new rollouts."
        )
    return int(version)


class _Plan:
    """A plan decides which rewrites are wanted, and which of those that were made may stay."""

    def __init__(
        self, source: Source, grader: Grader, contamination: Contamination, settings: AugmentSettings, review: Review
    ) -> None:
        self._review = review
        self._source, self._grader, self._contamination, self._settings = source, grader, contamination, settings
        self._ids: set[str] = set()
        self._rewrites: set[str] = set()
        self._has_rewrites: set[str] = set()
        self._present: Counter[tuple[str | None, str | None]] = Counter()
        for problem in source.problems():
            self._ids.add(problem.id)
            if problem.parent_id:
                self._rewrites.add(problem.id)
                self._present[problem.parent_id, problem.aspect] += 1
                if not problem.prefix:
                    self._has_rewrites.add(problem.parent_id)
        self._in_trial, self.whole_size = None, 0
        if settings.trial:
            wanted = Counter({problem.id for problem in source.problems() if self._drafts(problem)})
            self._in_trial, self.whole_size = sampled(wanted, settings.trial, settings.seed), len(wanted)
        self.parents: list[str] = []
        """The ids of the problems that are to be rewritten."""
        self.with_images = 0
        self.without_rewrites: Counter[str | None] = Counter()

    def families(self) -> Iterator[Family]:
        """Give a family for each row of the input, with a draft for each rewrite that is wanted of it."""
        for rows in batches(counted("augment (reading)", self._source, self._source.count)):
            hits = self._contamination.check([problem for problem, fault in rows if not fault])
            for problem, fault in rows:
                fault = fault or next(hits) or unusable(problem, self._grader)
                self.with_images += bool(problem.images and not fault)
                if not (fault or task_of(problem).rewrites):
                    self.without_rewrites[problem.task_kind] += 1
                is_passed_over = self._in_trial is not None and problem.id not in self._in_trial
                drafts = [] if fault or is_passed_over else self._drafts(problem)
                if drafts:
                    self.parents.append(problem.id)
                # With a target, the search adds its own drafts, one rung at a time.
                yield Family(problem, fault, [] if self._settings.target else drafts)

    def _drafts(self, problem: Problem) -> list[Draft]:
        """Return drafts for the aspects that the input lacks variants of, and for the steps that lead to them.

        There are none for a problem that is not to be rewritten.
        """
        if problem.parent_id or problem.is_held_out or problem.images:
            return []
        if self._settings.target and problem.id in self._has_rewrites:
            return []
        wanted = dict.fromkeys(
            (path, variant)
            for aspect in self._settings.aspects
            if all(applies(step, problem) for step in steps_of(aspect))
            if self._present[problem.id, aspect] < self._settings.variants
            for variant in range(self._settings.variants)
            for path in accumulate(steps_of(aspect), "{}+{}".format)  # term, and then term+certified
        )
        return [Draft(path, variant) for path, variant in wanted]

    def screened(self, families: Iterable[Family]) -> Iterator[Family]:
        """Give each family, with the rewrites that may not stay dropped."""
        for batch in batches(families):
            for family in batch:  # what the input has already was only made again to build on, or to find the gaps
                family.take_back(lambda row: bool(row.fault and self._review.settles(row.problem, row.fault.reason)))
                family.drafts = [each for each in family.drafts if not (each.child and each.child.id in self._rewrites)]
            for family in batch:
                for draft, child in family.kept():
                    self._screen(draft, child)
            kept = [each for family in batch for each in family.kept()]
            for (draft, child), hit in zip(kept, self._contamination.check([child for _, child in kept]), strict=True):
                if hit or child.id in self._ids:
                    draft.drop(hit or RowError("duplicate", "another row has the same question"))
                self._ids.add(child.id)
            yield from batch

    def _screen(self, draft: Draft, child: Problem) -> None:
        """Drop the draft's child if a person has dropped it, if it is only a step, or if its evidence is too weak."""
        child, fault = self._review.read(Row(child))
        draft.child = child
        if fault:
            draft.drop(fault)
        elif draft.aspect not in self._settings.aspects and not self._settings.target:
            draft.drop(RowError("intermediate", "it is a step of a composed aspect, and not among the aspects"))
        else:
            fault = too_weak(child, self._settings.min_preservation)
            if fault and not self._review.settles(child, fault.reason):
                draft.drop(fault)


def _aim(families: Families, plan: _Plan, drafter: Drafter, session: Session, settings: AugmentSettings) -> Aim:
    """Search for a rewrite of each parent that the policy solves at the target rate."""
    from hardset.augment.aiming.search import Aimer  # scipy and sympy are slow to import

    aimer = Aimer(session.solver(settings.policy, "policy"), drafter, settings)
    aimer.search(families, plan.parents)
    families.sweep("augment (screening)", plan.screened)
    if settings.compare:
        aimer.check_on_fresh_samples(families)
    return aimer.figures()


def _measure(
    families: Families, parents: list[str], out: Output, session: Session, settings: AugmentSettings
) -> dict[str, Comparison] | None:
    """Measure the rewrites with the policy, for keep_harder and compare. Return any comparison, by aspect."""
    from hardset.augment.hardness import Hardness  # scipy is slow to import

    policy = session.solver(settings.policy, "policy")
    hardness = Hardness(policy, settings.policy.rollouts, settings.aspects)
    if settings.keep_harder:
        families.sweep_with(policy.sampler, "augment (keeping the harder)", hardness.keep_harder)
    found = None
    if settings.compare:
        chosen = sampled(Counter(set(parents)), settings.compare, settings.seed)
        families.sweep_with(policy.sampler, "augment (comparing)", partial(hardness.compare, chosen=chosen))
        found = hardness.report()
        if not found:
            out.notes.append("Nothing was compared: only the rewrites that this run makes are.")
        for aspect, rates in found.items():
            if (rates.rewrites_cut_off or 0) > (rates.parents_cut_off or 0) + 0.05:
                out.notes.append(
                    f"Part of the change for {aspect} may be length: {rates.rewrites_cut_off:.0%} of its rollouts were "
                    f"cut off at max_tokens={settings.policy.max_tokens}, and {rates.parents_cut_off:.0%} of its "
                    "parents'."
                )
    if hardness.unmeasured:
        out.notes.append(
            f"Problems left out of the comparison, as their samples could not be had: {hardness.unmeasured:,}."
        )
    return found


def _write(family: Family, out: Output, made: RewriteCounter, parent_columns: ParentColumns) -> None:
    """Write the parent, and then every attempt at a rewrite of it."""
    out.put(family.parent, family.fault)
    for draft in family.drafts:
        made.asked[draft.aspect] += 1
        made.unmade += draft.state == "done" and not draft.rows
        out.added += len(draft.rows)
        for child, fault in draft.rows:
            made.put(parent_columns.cleared(child), fault)


def _adding_to_trial(trial: Trial, families: Iterable[Family], parents: Iterable[str]) -> Iterator[Family]:
    """Pass the families on, as they can be read only once, and add those of these parents to the trial."""
    not_yet_shown = set(parents)
    for family in families:
        yield family
        if family.parent.id in not_yet_shown:
            not_yet_shown.remove(family.parent.id)  # an input that is not curated may have it twice
            trial.problems.append(_as_shown(family))


def _as_shown(family: Family) -> TrialProblem:
    rewrites = [
        TrialRewrite(
            aspect=draft.aspect,
            question=child.question,
            verdict=fault.reason if fault else child.preservation or "",
            detail=fault.detail if fault else child.preservation_evidence or "",
            is_kept=not fault,
        )
        for draft in family.drafts
        for child, fault in draft.rows
    ]
    return TrialProblem(question=family.parent.question, answer=family.parent.answer, rewrites=rewrites)


def _notes(
    figures: RewriteFigures, made: RewriteCounter, parent_columns: ParentColumns, plan: _Plan, settings: AugmentSettings
) -> Iterator[str]:
    """Say if the checker was too weak, which columns were cleared, and what could not be rewritten."""
    confirmed, undetermined = figures.preservation["confirmed"], figures.preservation["undetermined"]
    if settings.needs_reformulator and settings.checker.rollouts and undetermined > 2 * confirmed + 2:
        yield (
            f"Warning: the checker confirmed {confirmed:,} rewrites and could not tell for "
            f"{undetermined:,}, which may have another answer. Give it a stronger model or more "
            "checker.max_tokens, or drop those with --min-preservation confirmed."
        )
    if made.unmade:
        yield f"Certified rewrites not made, for want of a number that is safe to replace: {made.unmade:,}."
    yield from parent_columns.notes()
    for task, rows in plan.without_rewrites.items():
        yield f"No rewrite applies to the task {task}, so its {rows:,} problems are kept as they are."
    if plan.with_images:
        yield f"Problems with images, which are not rewritten: {plan.with_images:,}."
