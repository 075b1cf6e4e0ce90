"""A stronger model's shortest right rollout, in place of a reference solution to cut prefixes from."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from hardset.curate.source import Source
from hardset.data.model_counts import Measurements
from hardset.data.problem import Problem
from hardset.difficulty.evidence import has_solved
from hardset.errors import HardsetError
from hardset.rollout.earlier import EarlierRollouts
from hardset.tasks.base import Grader

_WITH_ROLLOUTS = ("measured", "imported")


class Oracle:
    """An oracle gives another model's right rollouts as solutions.

    `name` is the setting `oracle`. Without one, it only counts what it could have done.
    """

    def __init__(self, name: str | None, source: Source, store: Path, policy_key: str) -> None:
        self._policy_key, self._model = policy_key, None
        self._rollouts = EarlierRollouts(source.manifest.lineage() if source.manifest else [], store)
        self._could_guide: Counter[str] = Counter()
        if name:
            try:
                self._model = Measurements((each.model_counts for each in source.problems()), policy_key).find(name)
            except LookupError as error:
                raise HardsetError(f"oracle: {str(error).replace('no model', 'no other model')}") from None
            first = next(filter(None, map(self._model.counts_in, source.problems())))
            if first["origin"] not in _WITH_ROLLOUTS:
                raise HardsetError(f"oracle: the rows have only the counts of {self._model.label}, and no rollouts")

    def solutions(self, problem: Problem, grader: Grader) -> list[Problem]:
        """Return the problem with the oracle's shortest right rollout as its solution.

        It comes first with the reply alone, and then with the reply after its thinking.
        """
        if not self._model:
            solvers = (each for each in problem.model_counts or () if each["key"] != self._policy_key)
            self._could_guide.update(
                {each["model"] for each in solvers if each["origin"] in _WITH_ROLLOUTS and has_solved(each, problem)}
            )
            return []
        counts = self._model.counts_in(problem)
        if not (counts and has_solved(counts, problem)):
            return []
        right = self._rollouts.shortest_right(problem, counts, grader)
        if right is None:
            return []
        texts = [right.text]
        if right.reasoning:
            texts.append(f"{right.reasoning}\n\n{right.text}")
        return [problem.changed({"solution": text.strip(), "prefix_oracle": self._model.label}) for text in texts]

    def notes(self) -> Iterator[str]:
        for model, problems in self._could_guide.most_common(1):
            yield f"{model} has solved {problems:,} of those with no solution. With --oracle {model}, it guides them."
        if self._rollouts.untraced:
            yield (
                f"Warning: no stage behind the input says how the oracle was sampled on {self._rollouts.untraced:,} "
                "problems, as after a mix. Measure these rows with it again, which buys nothing, and then run this."
            )
        if self._rollouts.lost:
            yield f"Warning: the store lacks the oracle's rollouts of {self._rollouts.lost:,} problems; pass --store."

    def close(self) -> None:
        self._rollouts.close()
