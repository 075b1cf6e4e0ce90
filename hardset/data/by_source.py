"""Counting a stage's rows by their source, from the shards that it wrote."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import get_args

import pyarrow.compute as pc
import pyarrow.parquet as pq

from hardset.data.figures import SourceCounts
from hardset.data.manifest import Shard
from hardset.data.problem import Band


def counted_by_source(folder: Path, shards: Sequence[Shard], names: Sequence[str]) -> dict[str, SourceCounts]:
    """Count the kept rows and their bands, and the dropped rows by reason, for each of the sources `names`."""
    kept: Counter[str] = Counter()
    bands: dict[str, Counter[str]] = defaultdict(Counter)
    reasons: dict[str, Counter[str]] = defaultdict(Counter)
    for shard in shards:
        path = folder / shard.path
        if shard.path.startswith("data/"):
            for source, _, rows in _tallies(path, "band"):
                kept[source] += rows
            for source, band, rows in _tallies(path, "band", pc.field("prefix").is_null()):
                if band:
                    bands[source][band] += rows
        elif shard.path.startswith("rejected/"):
            for source, reason, rows in _tallies(path, "reason"):
                reasons[source][reason] += rows
    return {
        name: SourceCounts(
            kept=kept[name],
            reasons=dict(reasons[name].most_common()),
            bands={band: bands[name][band] for band in get_args(Band)} if bands[name].total() else None,
        )
        for name in names
    }


def _tallies(path: Path, column: str, only: pc.Expression | None = None) -> Iterator[tuple[str, str, int]]:
    """Yield `(source, value, rows)` for each pair of a source and a value of the column."""
    table = pq.read_table(path, columns=["source", column], filters=only)
    for group in table.group_by(["source", column], use_threads=False).aggregate([([], "count_all")]).to_pylist():
        yield group["source"], group[column], group["count_all"]
