"""What a train stage logged, as lines to draw."""

import math
from collections.abc import Sequence
from itertools import accumulate
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

from hardset.train.checkpoints import Checkpoints, Record

_MOST_POINTS = 200
_SHARES = {
    "accuracy/unguided": "Reward",
    "accuracy/guided": "Reward on guided rows",
    "live_groups": "Live groups",
    "completions/clipped_ratio": "Cut off",
}
_OTHERS = {"entropy": "Entropy", "completions/mean_length": "Completion tokens"}


class Curve(NamedTuple):
    title: str
    top: float
    steps: int
    points: list[tuple[float, float]]
    """The points as (across, up), each from 0 to 1."""
    edges: list[float]
    """The places across at which one phase gives way to the next."""


def curves(folder: Path, sft_folds: Sequence[int], trained_phases: Sequence[int]) -> list[Curve]:
    saved = Checkpoints(folder)
    sft = [saved.record(f"sft-{fold}") for fold in sft_folds]
    phases = [saved.record(f"phase-{phase}") for phase in trained_phases]
    found = [
        _curve("SFT loss", "loss", sft),
        *(_curve(title, key, phases) for key, title in (_SHARES | _OTHERS).items()),
    ]
    return [curve for curve in found if curve.points]


def _curve(title: str, key: str, found: Sequence[Record | None]) -> Curve:
    """Return the curve of one logged figure over these records, with neighbouring steps averaged if they are many."""
    records = [record for record in found if record]
    *starts, steps = accumulate((record.steps for record in records), initial=0)
    logged = [
        (start + (line.get("step") or 0), value)
        for start, record in zip(starts, records, strict=True)
        for line in record.log
        if (value := line.get(key)) is not None and math.isfinite(value)
    ]
    size = max(math.ceil(len(logged) / _MOST_POINTS), 1)
    means = [tuple(map(fmean, zip(*logged[at : at + size], strict=True))) for at in range(0, len(logged), size)]
    top: float = 1
    if key not in _SHARES:
        highest = max((value for _, value in means), default=0)
        top = 1.1 * highest if highest else 1
    points = [((place - 0.5) / steps, value / top) for place, value in means]
    return Curve(title, top, steps, points, [start / steps for start in starts[1:]])
