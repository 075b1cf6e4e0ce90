"""What the prefixes of a finished stage did, by their share of the solution, for the report."""

from collections import defaultdict
from dataclasses import dataclass

import pyarrow.compute as pc

from hardset.data.step import Step

_FIFTHS = 5


@dataclass
class Lift:
    """A lift holds totals over the guided rows whose prefix ends in the same fifth of their solution's length."""

    rows: int = 0
    searched: int = 0
    solvable: int = 0
    characters: int = 0
    rates: float = 0


def lifts(step: Step) -> dict[int, Lift]:
    """Return the lift of each fifth that has guided rows, numbered from 0."""
    found: dict[int, Lift] = defaultdict(Lift)
    for table in step.tables("data", ["prefix", "prefix_origin", "solution", "rollouts", "successes", "band"]):
        for row in table.filter(pc.field("prefix").is_valid() & (pc.field("rollouts") > 0)).to_pylist():
            length = len(row["prefix"])
            own = found[min(_FIFTHS * length // len(row["solution"] or row["prefix"]), _FIFTHS - 1)]
            own.rows += 1
            own.searched += row["prefix_origin"] == "search"
            own.solvable += row["band"] != "unsolved"
            own.characters += length
            own.rates += row["successes"] / row["rollouts"]
    return dict(sorted(found.items()))
