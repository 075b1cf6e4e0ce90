"""What a phase's own rollouts say of each problem.

The policy drifts, so only a problem's last rollouts, and only from the last quarter of the steps, can stand for the
policy at the end of the phase.
"""

import json
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from hardset.data.folder import write_atomically

Outcomes = list[tuple[str, float | None]]
"""Each rollout's problem and reward."""


class FirstAndLast(NamedTuple):
    """Holds a problem's counts in the first step that had it, and in the last."""

    steps: int
    """The number of steps that had the problem."""
    first_rollouts: int
    first_successes: int
    last_rollouts: int
    last_successes: int

    def followed_by(self, later: "FirstAndLast") -> "FirstAndLast":
        first = {"first_rollouts": self.first_rollouts, "first_successes": self.first_successes}
        return later._replace(steps=self.steps + later.steps, **first)


def note(workspace: Path, step: int, process: int, outcomes: Outcomes) -> None:
    """Save one process's outcomes of a step.

    Each step has its own file, so that one that is done again after an interruption counts once.
    """
    write_atomically(workspace / f"outcomes-{step}-{process}.json", json.dumps(outcomes))


def counts(workspace: Path, steps: int, ranks_by_partial_rewards: bool) -> dict[str, tuple[int, int]]:
    """Return the rollouts and successes that stand for the policy at the end, by id.

    Those two say too little of a problem with partial rewards, so if these count it is left out and sampled afresh.
    """
    found: dict[str, tuple[int, int]] = {}
    for step, scored in _by_step(workspace):
        if 4 * step >= 3 * steps:
            found |= _counted(scored)
            if ranks_by_partial_rewards:
                for name in {name for name, reward in scored if 0 < reward < 1}:
                    del found[name]
    return found


def first_and_last(workspace: Path) -> dict[str, FirstAndLast]:
    found: dict[str, FirstAndLast] = {}
    for _, scored in _by_step(workspace):
        for name, own in _counted(scored).items():
            now = FirstAndLast(1, *own, *own)
            found[name] = found[name].followed_by(now) if name in found else now
    return found


def _by_step(workspace: Path) -> Iterator[tuple[int, list[tuple[str, float]]]]:
    """Yield each step in order, with the id and the reward of each of its rollouts that was scored."""
    files: dict[int, list[Path]] = {}
    for path in sorted(workspace.glob("outcomes-*.json")):
        _, step_number, *_ = path.name.split("-")
        files.setdefault(int(step_number), []).append(path)
    for step, paths in sorted(files.items()):
        outcomes = (outcome for path in paths for outcome in json.loads(path.read_bytes()))
        yield step, [(name, reward) for name, reward in outcomes if reward is not None]


def _counted(scored: list[tuple[str, float]]) -> dict[str, tuple[int, int]]:
    """Return the rollouts and successes of each id."""
    successes = Counter(name for name, reward in scored if reward == 1)
    return {name: (rollouts, successes[name]) for name, rollouts in Counter(name for name, _ in scored).items()}
