"""Rollouts that each stage takes to reach its decisions, beside fixed sampling on the same samples.

    python benchmarks/sampling.py DATA [bands] [unsolved] [hardest] [together] [coverage] [predictor] [plot]

DATA holds passrates/deepscaler.jsonl. The real stages, scheduler, store and grader run against an engine that answers
each problem rightly with its observed pass rate, as its seed decides. `plot` needs matplotlib.
"""

import json
import random
import re
import sys
from dataclasses import replace
from pathlib import Path
from statistics import fmean, stdev
from tempfile import TemporaryDirectory
from typing import NamedTuple
from unittest.mock import patch

import numpy as np
import pyarrow.parquet as pq

from hardset import pipeline
from hardset.data.problem import Problem
from hardset.difficulty.bands import band
from hardset.difficulty.stopping import rule
from hardset.rollout.engines.pool import Engines
from hardset.rollout.request import Completion

MODEL = {"model": "replay", "base_url": "http://127.0.0.1/v1", "samples_per_request": 128}
STEPS = "".join(f"Take step {letter} of the way.\n" for letter in "abcdefghijkl")
LIFT = 0.02
"""The amount that each step of a prefix is assumed to add to a pass rate. The data has no guided rollouts."""


class Replay:
    max_samples = 128

    def __init__(self, rates):
        self.rates = rates

    async def generate(self, messages, sampling, seed, n):
        prompt = messages[-1]["content"]
        rate = self.rates[int(re.match(r"Problem (\d+)", prompt)[1])] + LIFT * prompt.count("Take step")
        answers = ("7" if random.Random(seed + index).random() < rate else "1" for index in range(n))
        return [Completion(rf"\boxed{{{answer}}}", "", "stop", 1, 1) for answer in answers]

    async def release(self):
        pass


class StageRun(NamedTuple):
    folder: Path
    rows: list
    used: int
    """The number of rollouts that the stage used."""


class Trial:
    """A trial runs stages on problems that have these pass rates."""

    def __init__(self, folder, rates, has_solutions=True):
        self.folder, self.rates, self.runs = Path(folder), rates, 0
        solution = {"solution": STEPS + r"So it is \boxed{7}."} if has_solutions else {}
        self.input = self.folder / "problems.jsonl"
        rows = ({"question": f"Problem {place}", "answer": "7", **solution} for place in range(len(rates)))
        self.input.write_text("".join(json.dumps(row) + "\n" for row in rows))

    def run(self, stage, input=None, **settings):
        """Run a stage, and return its folder, its kept rows and the number of rollouts that it used."""
        self.runs += 1
        out = self.folder / str(self.runs)
        with patch.object(Engines, "open", lambda *_: Replay(self.rates)):
            manifest = getattr(pipeline, stage)(input or self.input, out, **MODEL, **settings)
        rows = pq.read_table(out / "data").to_pylist()
        return StageRun(out, rows, manifest.stats["rollouts"]["used"])

    def hardest(self, rows, phase=1):
        """Return the mean true pass rate of the problems that are in this phase."""
        return fmean(rate for rate, row in zip(self.rates, unguided(rows), strict=True) if row["phase"] >= phase)


def unguided(rows):
    return [row for row in rows if not row["prefix"]]


def agreement(rows, others):
    return fmean(row["band"] == other["band"] for row, other in zip(unguided(rows), unguided(others), strict=True))


def unsolved_ids(rows):
    return {row["id"] for row in unguided(rows) if not row["successes"]}


def bands(trial):
    found = []
    for seed in range(3):
        _, rows, used = trial.run("measure", rollouts=64, seed=seed)
        _, fixed, full = trial.run("measure", rollouts=64, seed=seed, fixed=True)
        found.append(fixed)
        print(f"bands, seed {seed}: {full / used:.2f}x fewer, {agreement(rows, fixed):.1%} agreement")
    print(f"two fixed runs agree in {agreement(*found[:2]):.1%}")


def unsolved(trial):
    _, rows, used = trial.run("measure", rollouts=128, max_pass_rate=0)
    _, fixed, full = trial.run("measure", rollouts=128, fixed=True)
    same = unsolved_ids(rows) == unsolved_ids(fixed)
    floor = full / sum(1 if row["successes"] else 128 for row in fixed)
    print(f"unsolved: {len(rows)} problems, identical: {same}, {full / used:.2f}x fewer (an oracle: {floor:.2f}x)")


def hardest(trial):
    for keep, has_solutions, draws in (("72", True, 20), ("72", False, 5), ("72,50,25", True, 5)):
        spent, gaps = [], []
        for seed in range(draws):
            with TemporaryDirectory() as folder:
                own = Trial(folder, random.Random(seed).sample(trial.rates, 175), has_solutions)
                _, rows, used = own.run("curriculum", rollouts=64, keep=keep, seed=seed)
                fixed = own.run("curriculum", rollouts=64, keep=keep, seed=seed, fixed=True).rows
            spent.append(used)
            gaps.append(
                max(own.hardest(rows, phase) - own.hardest(fixed, phase) for phase in range(1, keep.count(",") + 2))
            )
        print(
            f"hardest {keep} of 175, solutions: {has_solutions}, {draws} draws: {175 * 64 / fmean(spent):.2f}x fewer, "
            f"true mean rate higher by {fmean(gaps):.4f} (sd {stdev(gaps):.4f})"
        )


def together(trial):
    out, measured, first = trial.run("measure", rollouts=64)
    out, ranked, second = trial.run("curriculum", out, rollouts=64)
    out, guided, third = trial.run("prefix", out, rollouts=128)
    _, fixed_bands, one = trial.run("measure", rollouts=64, fixed=True)
    _, fixed_ranks, two = trial.run("curriculum", rollouts=64, fixed=True)
    _, fixed_guided, three = trial.run("prefix", rollouts=128, fixed=True)
    used, full = first + second + third, one + two + three
    gaps = [round(trial.hardest(ranked, phase) - trial.hardest(fixed_ranks, phase), 4) for phase in (1, 2, 3)]
    print(
        f"together: {first:,} + {second:,} + {third:,} against {one:,} + {two:,} + {three:,}: {full / used:.2f}x fewer"
    )
    print(f"  against fixed sampling with one shared store: {three / used:.2f}x fewer")
    same = [row["id"] for row in guided] == [row["id"] for row in fixed_guided]
    print(
        f"  bands agree in {agreement(measured, fixed_bands):.1%}, phases' rates differ by {gaps}, "
        f"same prefixes: {same}"
    )


def coverage(trial):
    stopping, rates = rule(64, 0.92), np.linspace(0, 1, 2001)
    ends = [(n, k, chance, stopping.result(n, k)) for n, k, chance in stopping.chances(rates)]
    covered = sum(chance * ((end.low <= rates) & (rates <= end.high)) for *_, chance, end in ends)
    bias = sum(chance * end.estimate for *_, chance, end in ends) - rates
    naive = sum(chance * k / n for n, k, chance, _ in ends) - rates
    print(
        f"exactly: least coverage {covered.min():.1%}, worst bias {abs(bias).max():.3f} (k/n: {abs(naive).max():.3f})"
    )
    true = (0.01, 0.05, 0.1, 0.2, 0.25, 0.3, 0.5, 0.7, 0.75, 0.8, 0.9, 0.99)
    with TemporaryDirectory() as folder:
        rows = Trial(folder, [rate for rate in true for _ in range(400)]).run("measure", rollouts=64).rows
    parts = {rate: rows[400 * place :][:400] for place, rate in enumerate(true)}
    hits = {
        rate: fmean(row["pass_rate_low"] <= rate <= row["pass_rate_high"] for row in part)
        for rate, part in parts.items()
    }
    print("replayed, 400 problems at each rate:", hits)


def predictor(trial):
    from hardset.difficulty.predictor import cross_validate

    problems = [
        replace(Problem.new(row["question"], row["answer"]), pass_rate=rate, band=band(round(64 * rate), 64))
        for row, rate in zip(trial.rows, trial.rates, strict=True)
    ]
    labelled, scores = cross_validate(problems)
    print("predictor:", scores)
    # As a prior: the rule's Beta(1/2, 1/2), against one of the same weight centred on each problem's prediction.
    guesses = np.clip([problem.predicted_pass_rate for problem in labelled], 0.05, 0.95)
    for name, means in (("Jeffreys", np.full(len(guesses), 0.5)), ("predicted", guesses)):
        print(f"  prior {name}:", [with_prior(trial.rates, means, confidence) for confidence in (0.9, 0.92, 0.94)])


def draws(rates, repeats):
    """Return `repeats` runs of 64 rollouts at each rate, each as its successes so far after every rollout."""
    return (np.random.default_rng(0).random((repeats * len(rates), 64)) < np.tile(rates, repeats)[:, None]).cumsum(1)


def with_prior(rates, means, confidence):
    """Describe the saving and the agreement of a stopping rule whose prior has these means."""
    from scipy.stats import betabinom

    from hardset.difficulty.stopping import looks

    counts, means = draws(rates, 5), np.tile(means, 5)
    truth = np.searchsorted([0, 16, 48], counts[:, -1])
    used, guess = np.full(len(counts), 64), truth.copy()
    for n in looks(64)[-2::-1]:
        k = counts[:, n - 1]
        chance = betabinom.pmf(np.arange(65 - n)[:, None], 64 - n, k + means, n - k + 1 - means)
        bands = np.searchsorted([0, 16, 48], k + np.arange(65 - n)[:, None])
        by_band = np.array([(chance * (bands == each)).sum(0) for each in range(4)])
        stops = (k > 0) & (by_band.max(0) >= confidence)
        used[stops], guess[stops] = n, by_band.argmax(0)[stops]
    return f"{64 / used.mean():.2f}x at {np.mean(guess == truth):.1%}"


def plot(trial):
    import matplotlib.pyplot as plt

    counts, curve = draws(trial.rates, 10), {}
    truth = [band(int(run[-1]), 64) for run in counts]
    for confidence in (0.7, 0.75, 0.8, 0.85, 0.88, 0.9, 0.92, 0.95, 0.97, 0.99, 1):
        stopping, used, right = rule(64, confidence), 0, 0
        for run, full in zip(counts, truth, strict=True):
            n = k = 0
            while size := stopping.next_look(n, k):
                n, k = size, int(run[size - 1])
            used, right = used + n, right + (stopping.result(n, k).band == full)
        percent_right, saving = 100 * right / len(counts), 64 * len(counts) / used
        curve[confidence] = (percent_right, saving)
        print(f"confidence {confidence}: {saving:.2f}x fewer at {percent_right:.1f}%")
    fewer = [
        (100 * fmean(band(int(run[n - 1]), n) == full for run, full in zip(counts, truth, strict=True)), 64 / n)
        for n in (20, 24, 32, 40, 48, 56, 64)
    ]
    plt.rcParams |= {"svg.fonttype": "none", "svg.hashsalt": ""}
    _, axes = plt.subplots(figsize=(6, 3.6), layout="constrained")
    axes.plot(*zip(*curve.values(), strict=True), "o-", label="hardset, by confidence")
    axes.plot(*zip(*fewer, strict=True), "s--", color="grey", label="a smaller fixed count")
    for confidence in (0.7, 0.8, 0.92, 0.97, 0.99):
        axes.annotate(str(confidence), curve[confidence], xytext=(5, 4), textcoords="offset points")
    axes.set(xlabel="Bands that agree with those of all 64 rollouts (%)", ylabel="Times fewer rollouts")
    axes.legend()
    plt.savefig(Path(__file__).parents[1] / "docs" / "saving.svg", metadata={"Date": None, "Creator": None})


if __name__ == "__main__":
    lines = Path(sys.argv[1], "passrates", "deepscaler.jsonl").read_text().splitlines()
    with TemporaryDirectory() as scratch:
        whole = Trial(scratch, [json.loads(line)["observed_pass_rate"] for line in lines])
        whole.rows = list(map(json.loads, lines))
        for part in (bands, unsolved, hardest, together, coverage, predictor, plot):
            if part.__name__ in sys.argv[2:] or len(sys.argv) == 2:
                part(whole)
