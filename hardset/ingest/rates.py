"""Bare pass rates or counts, as sets such as Big-Math and Guru have them."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from hardset.curate.read.golds import with_decimal_point
from hardset.errors import HardsetError, RowError, brief
from hardset.ingest.attempts import as_number

_MISSING = ("", "nan", "n/a", "na", "null", "none", "-")
_ROUNDING = 0.0051
"""A rate that was written with two decimals may be this far from a count."""


class Reported(NamedTuple):
    """This holds a reported rate, and the counts that it stands for."""

    successes: int
    rollouts: int
    pass_rate: float


class Cell(NamedTuple):
    """A cell holds a row's number, as far as the row alone can say what it is."""

    value: float
    rollouts: int
    is_a_rate: bool = False
    """Whether the number was written as a percentage or a fraction."""


def read_cell(value: Any, rollouts: Any) -> Cell | None:
    """Read a row's rate or count, or return None if it has none, which some sets mark by -1.

    Raises RowError if it holds something else.
    """
    text = str(value).strip().lower()
    if value is None or text in _MISSING or rollouts is None or as_number(rollouts) == 0:
        return None
    if (total := as_number(rollouts)) is None or total < 0 or not total.is_integer():
        raise RowError("unreadable", f"its rollouts should be a count, found {brief(repr(rollouts), 60)}")
    above, slash, below = text.removesuffix("%").partition("/")
    number = as_number(with_decimal_point(above.strip(), ",") if "," in above else above)
    if slash:
        scale = as_number(below)
    elif text.endswith("%"):
        scale = 100
    else:
        scale = 1
    if number is None or not scale:
        raise RowError("unreadable", f"its pass rate should be a number, found {brief(repr(value), 60)}")
    return None if number < 0 else Cell(number / scale, int(total), is_a_rate=scale != 1)


def scale_of(cells: Sequence[Cell], column: str, holds_counts: bool) -> str:
    """Say from the whole column whether its numbers are rates, counts or percentages."""
    plain = [cell for cell in cells if not cell.is_a_rate]
    are_counts = all(cell.value.is_integer() and cell.value <= cell.rollouts for cell in plain)
    if not holds_counts and all(cell.value <= 1 for cell in plain):
        return "rates"
    if are_counts:
        return "counts"
    if not holds_counts and all(cell.value <= 100 and _is_a_count(cell.value / 100, cell.rollouts) for cell in plain):
        return "percentages"
    odd = next(cell for cell in plain if cell.value > cell.rollouts or not cell.value.is_integer())
    highest = max(cell.value for cell in plain)
    wanted = "counts" if holds_counts else "rates from 0 to 1, or counts"
    raise HardsetError(
        f"'{column}' should hold {wanted} out of {odd.rollouts} rollouts, but it has {odd.value:g}, and goes up to "
        f"{highest:g}. Check --rollouts. A level or a score is no rate, and can be given to measure as a --prior"
    )


def reported(cell: Cell, scale: str) -> Reported:
    """Return the counts that a cell stands for. Raises RowError if its rate is above 100%."""
    whole = 1 if cell.is_a_rate else {"rates": 1, "counts": cell.rollouts, "percentages": 100}[scale]
    rate = cell.value / whole
    if rate > 1:
        raise RowError("unreadable", f"its pass rate is {rate:.0%}")
    successes = round(rate * cell.rollouts)
    # Whatever the rounding, a problem that was ever solved is not unsolved.
    successes = max(successes, 1) if rate > 0 else 0
    return Reported(successes, cell.rollouts, successes / cell.rollouts if _is_a_count(rate, cell.rollouts) else rate)


def _is_a_count(rate: float, rollouts: int) -> bool:
    """Say whether the rate is a whole number of successes, but for rounding."""
    return abs(rate - round(rate * rollouts) / rollouts) <= _ROUNDING
