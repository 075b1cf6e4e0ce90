"""Finding what needs a person's eye in the stages of a run."""

import hashlib
import heapq
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from itertools import islice
from typing import NamedTuple, get_args

import pyarrow as pa
import pyarrow.compute as pc

from hardset.curate.overlap.duplicates import wording
from hardset.data.doubtful import DOUBTFUL_SCHEMA
from hardset.data.problem import Problem
from hardset.data.step import Record, Step, Test, as_problem
from hardset.difficulty.standing import DISPUTE_COLUMNS, is_disputed, is_reliable
from hardset.errors import HardsetError, brief
from hardset.review import decisions as findings
from hardset.review.amender import is_its_parents_problem
from hardset.review.amendments import Amendments
from hardset.review.decisions import RowKey
from hardset.review.settings import MOST_SHEET_ROWS, SAMPLE_OF_NAMED_REASONS, ReviewSettings, Topic
from hardset.review.sheet.cells import fitted
from hardset.review.sheet.columns import Line, LineKey
from hardset.settings import unknown
from hardset.tasks.lookup import task_of

RolloutOf = Callable[[Problem], str]
"""A function that gives the text of a stored rollout that is worth reading, or an empty string."""


class Counterpart(NamedTuple):
    """Holds the question and the gold that a row is to be compared with."""

    question: str
    gold: str


class Item(NamedTuple):
    """An item is a row that is to be listed on the sheet, with the reason and the evidence."""

    why: str
    problem: Problem
    step: Step
    evidence: str
    beside: Counterpart | None = None


class _StepRow(NamedTuple):
    step: Step
    row: Record


class SheetBuilder:
    """Finds the rows of a run that need a person's eye, and makes the sheet's lines of them."""

    def __init__(self, steps: Sequence[Step], last: Step, decided: Amendments, settings: ReviewSettings) -> None:
        """Review the kept rows of the stage `last`, and the dropped rows of all the `steps`."""
        self._steps, self._last, self._decided, self._settings = steps, last, decided, settings
        self._decided_ids = {key.id for key in decided}

    def lines(self, rollout_of: RolloutOf) -> list[Line]:
        settings = self._settings
        finders = (self._suspects, self._conflicts, self._doubtful, self._undetermined)
        found = [find() for topic, find in zip(get_args(Topic), finders, strict=True) if self._wants(topic)]
        items = [item for each in found for item in islice(_each_once(each), settings.limit)]
        if settings.sample or settings.reasons or "sample" in settings.only:
            listed = {(RowKey.of(item.problem), item.step.name) for item in items}
            items += self._sample(settings.sample or SAMPLE_OF_NAMED_REASONS, listed)
        if len(items) > MOST_SHEET_ROWS:
            raise HardsetError(f"{len(items):,} rows are more than a spreadsheet opens; pass --limit")
        others = self._kept_rows({name for item in items if (name := _other_id(item))})
        return [_line(item, item.beside or others.get(_other_id(item) or ""), rollout_of) for item in items]

    def _wants(self, topic: str) -> bool:
        return not self._settings.only or topic in self._settings.only

    def _is_open(self, problem: Problem, finding: str) -> bool:
        """Say whether no decision on the row, or on its parent, has answered this finding."""
        own = self._decided.get(RowKey.of(problem))
        if own and own.answers(finding) and not (own.only_confirms and finding != findings.DUPLICATE):
            return False
        on_parent = self._decided.get(RowKey(problem.parent_id or "", problem.answer_before_review))
        if not on_parent or on_parent.only_confirms:
            return True
        is_outdated = on_parent.drops or on_parent.gold != problem.answer  # it has yet to follow its parent
        is_shared = finding == findings.DOUBTFUL or (
            finding == findings.SUSPECT_GOLD and is_its_parents_problem(problem)
        )
        return not (is_outdated or (is_shared and on_parent.answers(finding)))

    def _suspects(self) -> Iterator[Item]:
        """Yield the rows whose gold is suspect.

        A range of pass rates or a selection by band drops most suspects, so those are listed too. If the policy is
        reliable, so are the golds that it disputes in spite of their solutions.
        """
        tests = [_equal("doubt", findings.SUSPECT_GOLD), *([is_disputed] if self._has_a_reliable_policy() else [])]
        may_return = findings.OUT_OF_RANGE | findings.NOT_SELECTED
        rows = []
        for test in tests:
            rows += [(self._last, row) for row in self._last.where("data", DISPUTE_COLUMNS, test)]
            rows += [(step, row) for step, row in self._dropped(DISPUTE_COLUMNS, test) if row["reason"] in may_return]
        ids = {row["id"] for _, row in rows}
        for step, row in rows:
            problem = as_problem(row)
            follows_its_parent = problem.prefix or (is_its_parents_problem(problem) and problem.parent_id in ids)
            if not follows_its_parent and self._is_open(problem, findings.SUSPECT_GOLD):
                evidence = (
                    f"The rival answer came in {problem.rival_votes} of {problem.rollouts} rollouts, "
                    f"and the gold in {problem.successes}."
                )
                fate = f" It was dropped as {row['reason']}." if row["is_dropped"] else ""
                yield Item(findings.SUSPECT_GOLD, problem, step, evidence + fate)

    def _has_a_reliable_policy(self) -> bool:
        """Judge it on the first stage that has its counts, before any selection."""
        policy = self._last.manifest.policy
        first = next((step for step in self._steps if step.folder and step.manifest.has_policy(policy)), None)
        return bool(first and is_reliable(first))

    def _conflicts(self) -> Iterator[Item]:
        """Yield the copies of each question that has conflicting golds, together, and each with another beside it."""
        groups: dict[str, dict[RowKey, Item]] = defaultdict(dict)
        for step, row in self._dropped(["reason"], _equal("reason", findings.CONFLICT)):
            problem = as_problem(row)
            groups[wording(problem)].setdefault(RowKey.of(problem), Item(findings.CONFLICT, problem, step, ""))
        if groups:
            decided = (as_problem(row) for step in self._steps for row in rows_with_ids(step, self._decided_ids))
            for problem in decided:
                own = self._decided.get(RowKey.of(problem))
                if own and own.settles(findings.CONFLICT):
                    groups.pop(wording(problem), None)
        for group in groups.values():
            items = [item for item in group.values() if self._is_open(item.problem, findings.CONFLICT)]
            golds = list(dict.fromkeys(task_of(item.problem).gold_text(item.problem) for item in items))
            if len(golds) == 1 and len(items) < len(group):  # its rivals were dropped, so it stays
                continue
            evidence = f"Copies of this question have the golds: {'; '.join(brief(gold, 60) for gold in golds)}."
            for item in items:
                other = next((each.problem for each in items if each.problem.answer != item.problem.answer), None)
                beside = Counterpart(other.question, other.answer) if other else None
                yield item._replace(evidence=f"{evidence} Keep the right one.", beside=beside)

    def _doubtful(self) -> Iterator[Item]:
        """Yield the kept rows that may be reworded from a benchmark, the most alike first.

        A rewrite is listed only if its parent is not.
        """
        near_misses = {
            row["id"]: row
            for step in self._steps
            for table in step.tables(findings.DOUBTFUL, DOUBTFUL_SCHEMA.names)
            for row in table.to_pylist()
        }
        kept = [as_problem(row) for row in self._last.where("data", ["id"], _among(near_misses))]
        for problem in sorted(kept, key=lambda problem: -near_misses[problem.id]["resemblance"]):
            if problem.parent_id not in near_misses and self._is_open(problem, findings.DOUBTFUL):
                miss = near_misses[problem.id]
                evidence = f"It may be reworded from {miss['item']} (resemblance {miss['resemblance']:.2f})."
                beside = Counterpart(miss["item_question"], miss["item_answer"])
                yield Item(findings.DOUBTFUL, problem, self._last, evidence, beside)

    def _undetermined(self) -> Iterator[Item]:
        """Yield the rewrites that were not shown to have their parent's answer, kept or dropped."""
        kept = self._last.where("data", ["preservation"], _equal("preservation", findings.UNDETERMINED))
        dropped = self._dropped(["reason"], _equal("reason", findings.UNCONFIRMED))
        for rows in (((self._last, row) for row in kept), dropped):
            for step, row in rows:
                problem = as_problem(row)
                is_listed = not problem.prefix and problem.preservation == findings.UNDETERMINED
                if is_listed and self._is_open(problem, findings.UNDETERMINED):
                    evidence = f"Does this {problem.aspect or 'new'} rewrite have its parent's answer?"
                    fate = " It was dropped as unconfirmed." if row["is_dropped"] else ""
                    so_far = f" So far: {problem.preservation_evidence}." if problem.preservation_evidence else ""
                    yield Item(findings.UNDETERMINED, problem, step, evidence + so_far + fate)

    def _sample(self, size: int, listed: Collection[tuple[RowKey, str]]) -> Iterator[Item]:
        """Yield a random sample of the rows that were dropped for each reason.

        A row's chance rests on its id and the seed alone, so a run with more rows has much the same sample.
        """
        present = list(dict.fromkeys(reason for step in self._steps for reason in step.manifest.counts.reasons))
        for reason in self._settings.reasons:
            if reason not in (*present, findings.KEPT):
                error = unknown("reason", reason, [*present, findings.KEPT])
                raise HardsetError(f"{error}. Rows here were dropped as: {', '.join(present) or 'none'}")
        size = min(size, self._settings.limit or size)
        by_default = [reason for reason in present if reason != findings.DROPPED_IN_REVIEW]
        for reason in dict.fromkeys(self._settings.reasons or by_default):
            items = (
                Item(reason, problem, step, row["detail"] if row["is_dropped"] else "")
                for step, row in self._drawn(reason, size + len(self._decided) + len(listed))
                if (RowKey.of(problem := as_problem(row)), step.name) not in listed
                and (reason == findings.DROPPED_IN_REVIEW or self._is_open(problem, reason))
            )
            yield from islice(_each_once(items), size)

    def _drawn(self, reason: str, most: int) -> list[_StepRow]:
        """Return the rows with this reason whose ids are the first `most` in the seed's random order."""

        def rank(name: str) -> bytes:
            return hashlib.sha256(f"review/{self._settings.seed}/{name}".encode()).digest()

        is_kept = reason == findings.KEPT
        part, columns = ("data", ["id"]) if is_kept else ("rejected", ["id", "reason"])
        steps = [self._last] if is_kept else [step for step in self._steps if reason in step.manifest.counts.reasons]
        chosen: list[str] = []
        for table in (table for step in steps for table in step.tables(part, columns)):
            of_the_reason = table if is_kept else table.filter(pc.field("reason") == reason)
            chosen = heapq.nsmallest(most, {*chosen, *of_the_reason["id"].to_pylist()}, key=rank)
        rows = ((step, row) for step in steps for row in step.where(part, ["id"], _among(chosen)))
        drawn = [_StepRow(step, row) for step, row in rows if is_kept or row["reason"] == reason]
        return sorted(drawn, key=lambda each: rank(each.row["id"]))

    def _dropped(self, columns: Sequence[str], test: Test) -> Iterator[tuple[Step, Record]]:
        return ((step, row) for step in self._steps for row in step.where("rejected", columns, test))

    def _kept_rows(self, ids: set[str]) -> dict[str, Counterpart]:
        found: dict[str, Counterpart] = {}
        for step in reversed(self._steps):
            if missing := ids - found.keys():
                rows = step.where("data", ["id"], _among(missing))
                found |= {row["id"]: Counterpart(row["question"], row["answer"]) for row in rows}
        return found


def rows_with_ids(step: Step, ids: Collection[str]) -> Iterator[Record]:
    """Give a stage's rows with these ids, the kept ones first."""
    if not ids:
        return iter(())
    return (row for part in ("data", "rejected") for row in step.where(part, ["id"], _among(ids)))


def _other_id(item: Item) -> str | None:
    """Return the id of the row that a duplicate repeats, or of a child's parent."""
    repeated = re.search(r"\(id (\w+)\) has ", item.evidence) if item.why == findings.DUPLICATE else None
    return repeated[1] if repeated else item.problem.parent_id


def _line(item: Item, beside: Counterpart | None, rollout_of: RolloutOf) -> Line:
    problem = item.problem
    beside = beside or Counterpart(str(problem.extra.get("original") or ""), "")  # as `audit` has it
    remarks = [item.evidence]
    if problem.amended:
        remarks.append(f"Amended: {problem.amended}.")
    if problem.images:
        remarks.append("It has an image, which the sheet cannot show.")
    shown = [problem.question, problem.starter_code]
    if problem.prefix:
        shown.append(f"Prefix: {problem.prefix}")
    if problem.is_of_own_task:  # its question may be made of them
        ours = ("reason", "detail", "is_dropped")
        shown += [f"{name}: {value}" for name, value in problem.extra.items() if value is not None and name not in ours]
    line = Line(
        why=item.why,
        question="\n\n".join(filter(None, shown)),
        gold=problem.answer,
        rival_answer=problem.rival_answer or "",
        evidence=" ".join(filter(None, remarks)),
        other_question=beside.question,
        other_gold=beside.gold,
        rollout=rollout_of(problem) if problem.rollouts else "",
        solution=problem.extra.get("worked_solution", problem.solution) or "",
        id=problem.id,
        source=problem.source or "",
        stage=item.step.name,
        key=str(LineKey.of(item.why, RowKey.of(problem), problem.answer)),
    )
    return Line(*map(fitted, line))  # now, so that many long rollouts are never held at once


def _each_once(items: Iterable[Item]) -> Iterator[Item]:
    seen: set[RowKey] = set()
    for item in items:
        if (key := RowKey.of(item.problem)) not in seen:
            seen.add(key)
            yield item


def _equal(column: str, value: str) -> Test:
    return lambda table: pc.equal(table[column], value)


def _among(ids: Iterable[str]) -> Test:
    wanted = pa.array(sorted(ids), pa.string())
    return lambda table: pc.is_in(table["id"], wanted)
