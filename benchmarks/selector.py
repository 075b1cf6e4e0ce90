"""The Selector on the recorded groups of a real RL run, and its time for a pick.

    python benchmarks/selector.py DATA

DATA holds passrates/deepscaler_epochs.jsonl: the successes in 8 of 1,209 problems in each of 44 epochs. In each epoch
a quarter of the problems are picked, and only their groups are seen. The policy's progress is the recorded one whatever
is picked, so this shows how well live groups are found, and not how much is learnt.
"""

import json
import sys
import time
from pathlib import Path
from statistics import median

import numpy as np

from hardset.selection import Selector

GROUP, EARLY = 8, 8


def replay(successes, seed, is_warm):
    """Return whether each problem was picked in each epoch. A warm start knows the first epoch's counts."""
    problems, epochs = successes.shape
    counts = {row: (successes[row, 0], GROUP) for row in range(problems)} if is_warm else {}
    selector, picked = Selector(range(problems), counts, GROUP, seed), np.zeros(successes.shape, dtype=bool)
    first_epoch = 1 if is_warm else 0
    for epoch in range(first_epoch, epochs):
        for row in selector.pick(problems // 4):
            picked[row, epoch] = True
            selector.update(row, [1] * successes[row, epoch] + [0] * (GROUP - successes[row, epoch]))
    return picked


def main(data):
    lines = (data / "passrates" / "deepscaler_epochs.jsonl").read_text().splitlines()
    successes = np.array([json.loads(line)["successes_of_8"] for line in lines])
    is_live = (successes > 0) & (successes < GROUP)
    # Problems with no success in the first epochs, of which a quarter or more of the later groups are live.
    late = (successes[:, :EARLY].sum(axis=1) == 0) & (is_live[:, -16:].mean(axis=1) >= 0.25)
    never = successes.sum(axis=1) == 0
    print(f"uniform: {is_live.mean():.1%} live; {late.sum()} problems come into reach, and {never.sum()} never do")
    for is_warm in (False, True):
        runs = [replay(successes, seed, is_warm) for seed in range(10, 20)]
        live = [is_live[picked].mean() for picked in runs]
        found = np.mean([(picked & is_live)[late].any(axis=1).mean() for picked in runs])
        late_picked = np.mean([picked[late, -8:].mean() for picked in runs])
        never_picked = np.mean([picked[never, -8:].mean() for picked in runs])
        print(
            f"{'warm' if is_warm else 'cold'} start: {np.mean(live):.1%} live ({min(live):.1%} to {max(live):.1%}); "
            f"{found:.0%} of those that come into reach are found live; in the last 8 epochs they are picked in "
            f"{late_picked:.0%}, and those that never do in {never_picked:.0%}"
        )
    draw = np.random.default_rng(0)
    ids = [f"{number:016x}" for number in range(1_000_000)]
    counts = dict(zip(ids, ((right, GROUP) for right in draw.integers(0, GROUP + 1, len(ids)).tolist()), strict=True))
    selector = Selector(ids, counts, sources={name: name[-1] for name in ids})
    ours, plain = [], []
    for _ in range(21):
        for times, pick in ((ours, lambda: selector.pick(512)), (plain, lambda: draw.permutation(len(ids))[:512])):
            start = time.perf_counter()
            pick()
            times.append(time.perf_counter() - start)
    print(f"512 of a million: {1000 * median(ours):.0f} ms, {median(ours) / median(plain):.1f}x shuffling them")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
