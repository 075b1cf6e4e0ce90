"""Choosing curate's sample and its split among the rows that passed, by the sources' weights and an earlier version."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from itertools import chain, islice
from typing import TYPE_CHECKING

from hardset.curate.mixing.shares import shares_of
from hardset.curate.previous import Previous
from hardset.curate.selection import in_order_of_holding_out, number_to_hold_out, sampled
from hardset.curate.settings import CurateSettings
from hardset.data.problem import Problem, Row
from hardset.errors import RowError, brief

if TYPE_CHECKING:
    from hardset.curate.overlap.near_copies import NearCopies

NEAR_HELD_OUT = "near_held_out"
_MOST_GONE = 50_000
"""The most removed training problems among which edits are looked for. They are held in memory."""


class Choice:
    """A Choice decides which families are in the sample, and which of those are held out.

    `sizes` has the number of rows that passed in each family. `passed` gives those rows, each time it is called.
    """

    def __init__(
        self,
        sizes: Counter[str],
        passed: Callable[[], Iterator[Problem]],
        settings: CurateSettings,
        weights: Mapping[str, float] | None,
        previous: Previous | None,
    ) -> None:
        self._passed, self._settings = passed, settings
        self.shares = shares_of(settings.sample, weights) if settings.sample and weights else None
        """The rows that each source is to give."""
        self._earlier_sides: dict[str, bool] = {}
        """Whether a family is held out, for those that an earlier version settles."""
        self._barred: dict[str, RowError] = {}
        in_the_last_version = self._follow(previous) if previous else set()
        for family in self._barred:
            del sizes[family]
        self._sample = self._sampled(sizes, in_the_last_version) if settings.sample else None
        chosen = sizes.keys() if self._sample is None else self._sample
        self._held_out = {family for family, is_held_out in self._earlier_sides.items() if is_held_out} & chosen
        self.notes: list[str] = []
        if settings.validation:
            target = number_to_hold_out(len(chosen), settings.validation)
            wanted = target - len(self._held_out)
            new = in_order_of_holding_out(chosen - self._earlier_sides.keys(), settings.seed)
            if wanted > 0:
                self._held_out.update(self._without_copies(new[: 2 * wanted + 20], previous)[:wanted])
            if chosen and len(self._held_out) < target:
                self.notes.append(
                    f"Warning: {len(self._held_out):,} problems are held out, where validation asks for {target:,}. "
                    "The others, or near copies of them, were in training before; add new rows to hold out more."
                )

    def apply(self, problem: Problem) -> Row:
        """Return the row with its split set, or with the reason why it is left out."""
        family = problem.family_id
        if family in self._barred:
            return Row(problem, self._barred[family])
        if self._sample is not None and family not in self._sample:
            return Row(problem, RowError("not_sampled", "it passed, and the sample left it out"))
        if not (self._settings.validation or self._held_out or (problem.split and family in self._earlier_sides)):
            return Row(problem)
        stays_held_out = problem.is_held_out and not (self._settings.validation or family in self._earlier_sides)
        return Row(replace(problem, split="validation" if family in self._held_out or stays_held_out else "train"))

    def _follow(self, previous: Previous) -> set[str]:
        """Settle the side of each earlier family and of its near copies. Return those to be sampled first."""
        present, first = set(), set()
        for problem in self._passed():
            present.add(problem.id)
            if (side := previous.was_held_out(problem)) is not None:
                self._earlier_sides[problem.family_id] = side
            if problem.id in previous.kept:
                first.add(problem.family_id)
        edited = self._edits_of_held_out(previous, present) | self._edits_of_training(previous, present)
        return first | {family for family, original in edited.items() if original in previous.kept}

    def _new(self) -> Iterator[Problem]:
        for problem in self._passed():
            if problem.family_id not in self._earlier_sides and problem.family_id not in self._barred:
                yield problem

    def _edits_of_held_out(self, previous: Previous, present: set[str]) -> dict[str, str]:
        """Bar each new near copy of a held-out problem, but let one take the place of a problem that is gone.

        Return the ids of those problems, by the families that replace them.
        """
        held_out = list(previous.problems(held_out=True))
        copies = {copy.id: (copy, original) for copy, original in self._near_copies(held_out).among(self._new())}
        successors = [copy for copy, original in copies.values() if original.id not in present]
        trained_on = {copy.id for _, copy in self._near_copies(successors).among(previous.problems(held_out=False))}
        edits: dict[str, str] = {}
        for copy, original in copies.values():
            if original.id in present or copy.id in trained_on or original.id in edits.values():
                why = f"it is a near copy of the held-out problem {original.id}: {brief(original.question, 120)}"
                self._barred[copy.family_id] = RowError(NEAR_HELD_OUT, why)
            else:
                edits[copy.family_id] = original.id
                self._earlier_sides[copy.family_id] = True
        return edits

    def _edits_of_training(self, previous: Previous, present: set[str]) -> dict[str, str]:
        """Find the new rows that replace a training problem which is gone, and return its id by their families."""
        gone = list(islice((each for each in previous.problems(held_out=False) if each.id not in present), _MOST_GONE))
        edits = {copy.family_id: original.id for copy, original in self._near_copies(gone).among(self._new())}
        self._earlier_sides.update(dict.fromkeys(edits, False))
        return edits

    def _sampled(self, sizes: Counter[str], first: set[str]) -> set[str]:
        seed = self._settings.seed
        if self.shares is None:
            return sampled(sizes, self._settings.sample or 0, seed, first)
        source_of: dict[str, str | None] = {}
        for problem in self._passed():
            source_of.setdefault(problem.family_id, problem.source)
        by_source: dict[str | None, Counter[str]] = defaultdict(Counter)
        for family, size in sizes.items():
            by_source[source_of[family]][family] = size
        return {family for name, rows in self.shares.items() for family in sampled(by_source[name], rows, seed, first)}

    def _without_copies(self, candidates: list[str], previous: Previous | None) -> list[str]:
        """Leave out the families that have a near copy which is, or once was, trained on."""
        if previous is None:
            return candidates
        wanted = set(candidates)
        copies = self._near_copies([problem for problem in self._passed() if problem.family_id in wanted])
        kept = (problem for problem in self._passed() if not self.is_left_out(problem))
        in_training = (problem for problem in kept if problem.family_id not in self._held_out)
        trained_on = chain(in_training, previous.problems(held_out=False))
        copied = {original.family_id for _, original in copies.among(trained_on)}
        return [family for family in candidates if family not in copied]

    def is_left_out(self, problem: Problem) -> bool:
        return problem.family_id in self._barred or (self._sample is not None and problem.family_id not in self._sample)

    def _near_copies(self, originals: list[Problem]) -> "NearCopies":
        from hardset.curate.overlap.near_copies import NearCopies  # scikit-learn is slow to import

        return NearCopies(originals, self._settings.contamination_threshold, self._settings.similarity)
