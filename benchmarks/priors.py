"""Rollouts that `measure` and `curriculum` take with a prior and without, beside a fixed 50 of the same samples.

    python benchmarks/priors.py DATA [headline] [table] [misleading] [ranking]

DATA holds passrates/math_train_models.parquet, which has each model's successes in 50 rollouts of MATH train. The real
stages, scheduler, store and grader run against an engine that replays those successes in a seeded order.
The method and its defaults were chosen on every third row, and only the others are scored, unless a line says "all".
"""

import json
import re
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple
from unittest.mock import patch

import numpy as np
import pyarrow.parquet as pq
from scipy.stats import spearmanr

from hardset import pipeline
from hardset.rollout.engines.pool import Engines
from hardset.rollout.request import Completion, Request

CAP = 50
MODEL = {"model": "replay", "base_url": "http://127.0.0.1/v1", "samples_per_request": CAP, "rollouts": CAP}
RANGE = {"min_pass_rate": 0.1, "max_pass_rate": 0.9}
BANDS_PAIR = ("Qwen2.5-7B-Instruct@1.0", "Qwen2.5-Math-1.5B-Instruct@1.0")
RANGE_PAIR = ("Qwen2.5-Math-1.5B@1.0", "Qwen2.5-Math-7B@1.0")


def gold(row):
    return 10 + 7 * row % 991


class Replay:
    """This engine replays each problem's recorded successes.

    A sample's seed is its number here, so the 50 samples of a problem hold exactly those successes.
    """

    max_samples = CAP

    def __init__(self, successes, seed):
        self.is_right = np.random.default_rng(seed).random((len(successes), CAP)).argsort(axis=1) < successes[:, None]

    async def generate(self, messages, sampling, seed, n):
        row = int(re.match(r"Problem (\d+)", messages[-1]["content"])[1])
        answers = (gold(row) if right else gold(row) + 1 for right in self.is_right[row, seed : seed + n])
        return [Completion(rf"\boxed{{{answer}}}", "", "stop", 1, 1) for answer in answers]

    async def release(self):
        pass


class StageRun(NamedTuple):
    figures: dict
    rows: list
    full_counts: np.ndarray
    """The successes of each row in all its 50 rollouts."""


class Trial:
    """A trial runs stages with one policy on some rows, which have each prior in a column."""

    def __init__(self, folder, successes, priors, rows, seed=0):
        self.folder, self.successes, self.seed, self.runs = Path(folder), successes, seed, 0
        self.engine, self.input = Replay(successes, seed), self.folder / "problems.jsonl"
        lines = (
            {"question": f"Problem {row}", "answer": gold(row), "solution": rf"\boxed{{{gold(row)}}}", "row": int(row)}
            | {name: values[row] / CAP for name, values in priors.items()}
            for row in rows
        )
        self.input.write_text("".join(json.dumps(line) + "\n" for line in lines))

    def run(self, stage, **settings):
        """Run a stage, and return its figures and its rows with each one's full count."""
        self.runs += 1
        out = self.folder / str(self.runs)
        with patch.object(Engines, "open", lambda *_: self.engine), patch.object(Request, "seed", lambda *own: own[-1]):
            manifest = getattr(pipeline, stage)(self.input, out, **MODEL, seed=self.seed, **settings)
        rows = [row for part in ("data", "rejected") for row in pq.read_table(out / part).to_pylist()]
        return StageRun(manifest.stats, rows, self.successes[[row["row"] for row in rows]])

    def bands(self, **settings):
        figures, rows, full = self.run("measure", **settings)
        truth = np.array(["unsolved", "hard", "medium", "easy"])[np.searchsorted([0, 0.25, 0.75], full / CAP)]
        return scored(figures, np.array([row["band"] for row in rows]) == truth)

    def range(self, **settings):
        figures, rows, full = self.run("measure", **RANGE, **{"settle": "range"} | settings)
        truth = np.where(full < 5, "too_hard", np.where(full > 45, "too_easy", "kept"))
        found = np.array([row.get("reason", "kept") for row in rows])
        return scored(figures, found == truth) | {"recall": np.mean(found[truth == "kept"] == "kept")}


def scored(figures, agrees):
    saving = figures["rollouts"]["fixed"] / figures["rollouts"]["used"]
    return {"saving": saving, "agreement": agrees.mean(), "expected": figures.get("expected", {})}


def described(found):
    text = f"{found['saving']:.2f}x at {found['agreement']:.1%}"
    if "recall" in found:
        text += f", recall {found['recall']:.1%}"
    expected = [f"{share:.1%}" for share in found["expected"].values() if share]
    if expected:
        text += f" (expected {', '.join(expected)})"
    return text


def headline(counts, scored_rows):
    for name, rows, seeds in (("all", range(7500), [0]), ("held out", scored_rows, range(1, 6))):
        for kind, (policy, prior) in (("bands", BANDS_PAIR), ("range", RANGE_PAIR)):
            for seed in seeds:
                with TemporaryDirectory() as folder:
                    trial = Trial(folder, counts[policy], {"other": counts[prior]}, rows, seed)
                    print(f"{kind}, {name}, seed {seed}: {described(getattr(trial, kind)(prior='other'))}", flush=True)


def table(counts, scored_rows):
    """Print each policy's saving and agreement, with a prior and without.

    Its prior is the other model whose counts rank the unscored rows most like its own.
    """
    models = {name: values for name, values in counts.items() if name.endswith("@1.0")}
    for policy, own in models.items():
        prior = max(models.keys() - {policy}, key=lambda name: spearmanr(own[::3], models[name][::3]).statistic)
        with TemporaryDirectory() as folder:
            trial = Trial(folder, own, {"other": models[prior]}, scored_rows)
            trial.run("measure", fixed=True)  # the others then find their samples in the store, which is quicker
            print(f"{policy}, with {prior}")
            print(f"  bands: {described(trial.bands())}; with the prior {described(trial.bands(prior='other'))}")
            print(f"  range, settling bands too: {described(trial.range(settle='band'))}")
            print(
                f"  range: {described(trial.range())}; with the prior {described(trial.range(prior='other'))}",
                flush=True,
            )


def misleading(counts, scored_rows):
    """Print the saving and the agreement with a prior that is shuffled or inverted."""
    for kind, (policy, prior) in (("bands", BANDS_PAIR), ("range", RANGE_PAIR)):
        priors = {"shuffled": np.random.default_rng(0).permutation(counts[prior]), "inverted": CAP - counts[prior]}
        with TemporaryDirectory() as folder:
            measured = getattr(Trial(folder, counts[policy], priors, scored_rows), kind)
            print(f"{kind}, no prior: {described(measured())}")
            for name in priors:
                print(f"{kind}, {name}: {described(measured(prior=name))}", flush=True)


def ranking(counts, scored_rows):
    """Choose the hardest 30% of 1,000 problems, and print the mean pass rate that they have in the full count."""
    for policy, prior in (BANDS_PAIR, RANGE_PAIR):
        priors = {"other": counts[prior], "shuffled": np.random.default_rng(0).permutation(counts[prior])}
        with TemporaryDirectory() as folder:
            trial = Trial(folder, counts[policy], priors, scored_rows[::5])
            for settings in ({"fixed": True}, {}, {"prior": "other"}, {"prior": "shuffled"}):
                figures, rows, full = trial.run("curriculum", keep="30%", **settings)
                rate = full[[row["phase"] == 1 for row in rows]].mean() / CAP
                print(
                    f"{policy} {settings}: {CAP * len(rows) / figures['rollouts']['used']:.2f}x, mean rate {rate:.4f}"
                )


if __name__ == "__main__":
    recorded = pq.read_table(Path(sys.argv[1], "passrates", "math_train_models.parquet"))
    by_model = {name: recorded[name].to_numpy().astype(int) for name in recorded.column_names if "@" in name}
    for part in (headline, table, misleading, ranking):
        if part.__name__ in sys.argv[2:] or len(sys.argv) == 2:
            part(by_model, [row for row in range(recorded.num_rows) if row % 3])
