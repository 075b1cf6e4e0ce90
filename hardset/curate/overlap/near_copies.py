"""Finding near copies of held-out problems, whether or not their answers agree."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice

from hardset.curate.overlap.contamination import Index
from hardset.curate.overlap.duplicates import numbers_and_operators, similarity_of
from hardset.data.problem import Problem

_BATCH_ROWS = 500
_MOST_WITH_THE_SAME_NUMBERS = 50


class NearCopies:
    """NearCopies finds the near copies of some original problems.

    A near copy is what would count as a benchmark's problem, or as a duplicate but for its answer.
    """

    def __init__(self, originals: Sequence[Problem], contamination_threshold: float, similarity: float) -> None:
        self._originals, self._threshold, self._similarity = originals, contamination_threshold, similarity
        self._index = Index(originals) if originals else None
        self._by_numbers: dict[str, list[Problem]] = defaultdict(list)
        for original in originals:
            self._by_numbers[numbers_and_operators(original)].append(original)

    def among(self, problems: Iterable[Problem]) -> Iterator[tuple[Problem, Problem]]:
        """Give each problem that is a near copy, with an original of another family that it copies."""
        rest = iter(problems)
        while self._index and (batch := list(islice(rest, _BATCH_ROWS))):
            for problem, hits in zip(batch, self._index.all_hits(batch), strict=True):
                reworded = [self._originals[hit.item] for hit in hits if hit.score >= self._threshold]
                for original in (*reworded, *self._with_nearly_its_words(problem)):
                    if original.family_id != problem.family_id:
                        yield problem, original

    def _with_nearly_its_words(self, problem: Problem) -> list[Problem]:
        candidates = self._by_numbers.get(numbers_and_operators(problem), [])
        # Numbers that so many problems share say nothing, as with no numbers at all.
        if len(candidates) > _MOST_WITH_THE_SAME_NUMBERS:
            return []
        return [each for each in candidates if similarity_of(problem, each) >= self._similarity]
