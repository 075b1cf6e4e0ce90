"""Nine ways to train one small model, and their best combination, at equal tokens. docs/results.md has the protocol.

    python benchmarks/replication/run.py WORK

It needs no data and no download, uses every core, and goes on from where it stopped. The plot needs matplotlib.
"""

import gc
import os
import sys
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from typing import NamedTuple

import protocol
import tables


class Tuned(NamedTuple):
    score: float
    learning_rate: float


class Comparison(NamedTuple):
    arms: list
    runs: dict
    """The runs of each arm, one for each seed, by the arm's name."""
    learning_rates: dict


def tune(setting, arm):
    """Search for an arm's best learning rate, with a seed and on problems that are not reported."""
    scores, rates = {}, protocol.FIRST_RATES
    while rates:
        for rate in rates:
            run = setting.run(arm, rate, protocol.TUNING_SEED, "tuning", whole_curve=False)
            scores[rate] = run.score_at(min(setting.budget, run.curve[-1].tokens))  # one that collapses ends early
        best = max(scores, key=scores.get)
        rates = [rate for rate in (best / 2, best * 2) if rate not in scores]
    print(f"{arm.name}:", ", ".join(f"{scores[rate]:.1%} at {rate:g}" for rate in sorted(scores)), flush=True)
    return Tuned(scores[best], best)


def start_worker():
    """Spare the many short runs the garbage collector's passes over all that torch and TRL have loaded."""
    import hardset.train.phases  # noqa: F401

    gc.freeze()


def compare(workers, setting, arms, combinations=()):
    """Tune every arm, run each with all the seeds, and return their runs and their learning rates."""
    tried = [*arms, *combinations]
    tuned = dict(zip((arm.name for arm in tried), workers.map(partial(tune, setting), tried), strict=True))
    if combinations:
        *_, best_combination = sorted(combinations, key=lambda arm: tuned[arm.name])
        arms = [*arms, best_combination]
    rates = {arm.name: tuned[arm.name].learning_rate for arm in arms}
    started = {
        arm.name: [workers.submit(setting.run, arm, rates[arm.name], seed, "held-out") for seed in protocol.SEEDS]
        for arm in arms
    }
    runs = {name: [each.result() for each in own] for name, own in started.items()}
    return Comparison(arms, runs, rates)


def main(work):
    os.environ |= {"TQDM_DISABLE": "1", "OMP_NUM_THREADS": "1"}
    setting = protocol.experiment(work)
    with ProcessPoolExecutor(mp_context=get_context("spawn"), initializer=start_worker) as workers:
        if not (work / "before-held-out.json").exists():
            workers.submit(protocol.prepare, setting).result()
        arms, runs, rates = compare(workers, setting, protocol.ARMS, protocol.COMBINATIONS)
        tables.show(setting, arms, runs, rates)
        tables.plot(setting, arms, runs, Path(__file__).parents[2] / "docs" / "replication.svg")
        if not (work / "large-filtered" / "manifest.json").exists():
            workers.submit(protocol.prepare_large_pool, setting).result()
        tables.show(setting, *compare(workers, setting, protocol.ON_THE_LARGE_POOL), counts_stage="large-counts")


if __name__ == "__main__":
    main(Path(sys.argv[1]).absolute())
