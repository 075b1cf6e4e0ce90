"""Starting a selector from what is known about each problem."""

from collections.abc import Iterable, Mapping

from hardset.data.problem import Problem
from hardset.difficulty.tally import Tally
from hardset.selection import Selector
from hardset.train.recent import FirstAndLast


def selector_for(
    problems: Iterable[Problem], trained: Mapping[str, FirstAndLast], group_size: int, seed: int
) -> Selector:
    """Make a selector from training's own last counts, else the row's, else another model's, else a prediction."""
    counts, rates, sources, parents = {}, {}, {}, {}
    for problem in problems:
        sources[problem.id] = (problem.source, problem.task_kind)
        if own := trained.get(problem.id):
            counts[problem.id] = (float(own.last_successes), own.last_rollouts)
        elif problem.rollouts:
            counts[problem.id] = (Tally.recorded(problem).total_reward, problem.rollouts)
        elif problem.model_counts:
            latest = problem.model_counts[-1]
            counts[problem.id] = (latest["successes"], latest["rollouts"])
        elif problem.predicted_pass_rate is not None:
            rates[problem.id] = problem.predicted_pass_rate
        if problem.prefix:
            parents[problem.id] = problem.parent_id
    return Selector(sources, counts, group_size, seed, rates=rates, sources=sources, parents=parents)
