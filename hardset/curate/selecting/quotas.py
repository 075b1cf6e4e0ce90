"""Quotas: how they are written, and how many rows each value gets."""

import json
import math
from collections.abc import Iterator, Mapping, Sequence
from fractions import Fraction
from typing import Any, Literal

Amount = int | float | Literal["all"]
Quota = dict[str, Amount]
OTHERS = "*"
"""The key that stands for each value that is not named."""
NULL = "null"
"""The key that stands for the rows that have no value, which `OTHERS` does not cover."""


def read_quota(written: Any) -> Quota:
    """Read one number for every value, text such as hard=100,medium=50, JSON text, or a table."""
    if isinstance(written, str) and written.lstrip().startswith("{"):
        try:
            written = json.loads(written)
        except ValueError:
            raise ValueError('starts as JSON and is not; write it as hard=100,medium=50 or {"hard": 100}') from None
    if isinstance(written, Mapping):
        pairs = list(_flattened(written))
    elif isinstance(written, str) and "=" in written:
        pairs = [_pair(item) for item in written.split(",") if item.strip()]
    else:
        pairs = [(OTHERS, written)]
    quota = {value: _amount(amount) for value, amount in pairs}
    if len(quota) < len(pairs):
        raise ValueError("names a value twice; give each one number")
    if not any(quota.values()):
        raise ValueError("would keep nothing; give some value a number above 0")
    return quota


def written_quota(quota: Quota) -> str:
    """Return the text that `read_quota` reads as this quota."""
    if list(quota) == [OTHERS]:
        return str(quota[OTHERS])
    if any("," in value or value != value.strip() or value.startswith("{") for value in quota):
        return json.dumps(quota, ensure_ascii=False)
    return ",".join(f"{value}={amount}" for value, amount in quota.items())


def check_quota(quota: Quota, has_total: bool) -> None:
    """Raise ValueError unless the amounts are all counts, or with a total all shares."""
    numbers = [amount for amount in quota.values() if amount != "all"]
    if not has_total:
        if any(isinstance(number, float) for number in numbers):
            raise ValueError("quota has shares, and no total to share out; give total, or whole numbers of rows")
    elif len(numbers) < len(quota):
        raise ValueError("quota has all, which is no share of a total; give a number, or leave total out")
    elif OTHERS not in quota and max(numbers) < 1 and abs(sum(numbers) - 1) > 0.011:
        raise ValueError(f"the shares in quota add up to {sum(numbers):g}; make them add up to 1")


def limits(quota: Quota, total: int | None, present: Sequence[str]) -> dict[str, int | None]:
    """Return the most rows to keep of each value, or None for all of them. `present` are the values that rows have."""
    amounts = {value: amount for value, amount in quota.items() if value != OTHERS}
    if OTHERS in quota:
        amounts |= {value: quota[OTHERS] for value in sorted(present) if value not in amounts and value != NULL}
    if total is None:
        return {value: None if amount == "all" else int(amount) for value, amount in amounts.items()}
    return dict(_shared_out(total, {value: Fraction(str(amount)) for value, amount in amounts.items()}))


def _shared_out(total: int, weights: Mapping[str, Fraction]) -> dict[str, int]:
    """Split the total in proportion. The rows that rounding down leaves over go to the largest remainders."""
    whole = sum(weights.values())
    if not whole:
        return dict.fromkeys(weights, 0)
    exact = {value: total * weight / whole for value, weight in weights.items()}
    counts = {value: math.floor(share) for value, share in exact.items()}
    by_remainder = sorted(exact, key=lambda value: (counts[value] - exact[value], value))
    for value in by_remainder[: total - sum(counts.values())]:
        counts[value] += 1
    return counts


def _flattened(table: Mapping[Any, Any], start: str = "") -> Iterator[tuple[str, Any]]:
    """Give each value of a table with its amount, joining the keys of nested tables by dots.

    TOML and --set read a name such as gsm8k.jsonl as a table within a table.
    """
    for key, amount in table.items():
        if key is None:
            value = NULL
        elif isinstance(key, bool):
            value = json.dumps(key)
        else:
            value = str(key)
        if isinstance(amount, Mapping):
            yield from _flattened(amount, f"{start}{value}.")
        else:
            yield start + value, amount


def _pair(item: str) -> tuple[str, str]:
    value, equals, amount = item.rpartition("=")
    if not equals:
        raise ValueError(f"gives {item.strip()!r} no number; write it as hard=100,medium=50")
    return value.strip(), amount


def _amount(written: Any) -> Amount:
    text = str(written).strip()
    if text.lower() == "all":
        return "all"
    try:
        number = float(text[:-1]) / 100 if text.endswith("%") else float(text)
    except ValueError:
        number = math.nan
    if not 0 <= number < 2**53:
        raise ValueError(f"should have a count, a share or all for each value, as in hard=100,easy=50; found {text!r}")
    return int(number) if number.is_integer() else number
