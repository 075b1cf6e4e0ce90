"""A few of a stage's rows of each kind, to read. Memory does not grow with the rows."""

import heapq
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

import pyarrow as pa
import pyarrow.compute as pc

from hardset.data.step import Record, Step

_MOST_KINDS = 40


@dataclass
class Kind:
    """A kind holds the number of rows that have one value in a column, and a few of them."""

    count: int = 0
    rows: list[Record] = field(default_factory=list)


def sampled(step: Step, part: str, column: str, most: int, only: pc.Expression | None = None) -> dict[str, Kind]:
    """Return a few rows for each of the column's commonest values.

    They are those with the lowest ids. Ids are hashes, so that is a choice at random.
    """
    counts: Counter[str] = Counter()
    lowest: dict[str, list[str]] = defaultdict(list)
    short_columns = list(dict.fromkeys(["id", "prefix_origin", column]))
    for table in step.tables(part, short_columns):
        table = table.filter(pc.field(column).is_valid() & (pc.scalar(True) if only is None else only))
        for group in table.group_by(column).aggregate([("id", "list")]).to_pylist():
            value, ids = group[column], group["id_list"]
            counts[value] += len(ids)
            lowest[value] = heapq.nsmallest(most, {*lowest[value], *ids})
    kinds = {value: Kind(count) for value, count in counts.most_common(_MOST_KINDS)}
    wanted = {(value, name) for value in kinds for name in lowest[value]}
    if not wanted:
        return kinds
    for row in step.where(part, ["id"], among(name for _, name in wanted)):
        if (key := (row[column], row["id"])) in wanted:
            wanted.remove(key)
            kinds[row[column]].rows.append(row)
    return kinds


def parents(step: Step, rows: Iterable[Record]) -> dict[str, Record]:
    """Return the kept parents of these rows, by their ids."""
    ids = {row["parent_id"] for row in rows if row["parent_id"]}
    return {row["id"]: row for row in step.where("data", ["id"], among(ids))} if ids else {}


def among(ids: Iterable[str], column: str = "id") -> Callable[[pa.Table], pa.Array]:
    """Return a test of which rows of a table have one of these ids in the column."""
    wanted = pa.array(sorted(ids), pa.string())
    return lambda table: pc.is_in(table[column], wanted)
