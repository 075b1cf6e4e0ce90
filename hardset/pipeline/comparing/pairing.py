"""Telling which row of one set is which row of another, where an id may be repeated."""

from collections.abc import Sequence

import polars as pl


def paired(left: pl.DataFrame, right: pl.DataFrame, keys: Sequence[Sequence[str]]) -> pl.DataFrame:
    """Return the `left` and `right` places of the rows that pair off. No row is in two pairs.

    Each of `keys` is a list of columns that must agree, the strictest first. So of several copies of a problem, those
    that did not change pair with each other, in whatever order they are.
    """
    pairs = []
    for columns in keys:
        on = [*columns, "copy"]
        found = _copies(left, columns, "left").join(_copies(right, columns, "right"), on=on, nulls_equal=True)
        pairs.append(found.select("left", "right"))
        left, right = without(left, found["left"]), without(right, found["right"])
    return pl.concat(pairs).sort("right")


def without(rows: pl.DataFrame, places: pl.Series) -> pl.DataFrame:
    """Return the rows that are not at these places."""
    return rows.filter(~pl.col("place").is_in(places.implode()))


def _copies(rows: pl.DataFrame, columns: Sequence[str], side: str) -> pl.DataFrame:
    """Number the rows that agree in these columns, the first of which is the id."""
    is_repeated = rows[columns[0]].n_unique() < rows.height
    copy = pl.int_range(pl.len()).over(columns) if is_repeated else pl.lit(0, pl.Int64)
    return rows.select(*columns, pl.col("place").alias(side), copy=copy)
