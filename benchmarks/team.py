"""The guide in docs/team.md on the real sets, against a scripted model.

    python -m benchmarks.team DATA

DATA holds math/{gsm8k_train.jsonl,math_train.verl.parquet,deepscaler.verl.parquet} and benchmarks/math500.jsonl.
"""

import sys
from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory

import pyarrow.parquet as pq

from tests.support.server import Server
from tests.support.team import follow_the_guide


def main(data):
    sources = (
        (data / "math/gsm8k_train.jsonl").read_text().splitlines(keepends=True),
        pq.read_table(data / "math/math_train.verl.parquet"),
        pq.read_table(data / "math/deepscaler.verl.parquet"),
    )
    server = Server()
    with TemporaryDirectory() as folder:
        outcome = follow_the_guide(Path(folder), sources, (data / "benchmarks/math500.jsonl").read_text(), 2000, server)
    server.stop()
    first, second = outcome.first, outcome.second

    def kind_of(id):
        if id in outcome.corrected:
            return "corrected"
        return "earlier" if id in first else "new"

    bought = Counter(map(kind_of, outcome.bought.second))
    print(outcome.printed)
    print(f"rows: {len(first):,}, then {len(second):,}")
    print(f"samples: {len(outcome.bought.first):,}, then {dict(bought)}; bought twice: {outcome.bought_twice}")
    print(f"rows that changed sides: {sum(second[id]['split'] != row['split'] for id, row in first.items())}")
    for name, changes in (("measured sets", outcome.changes), ("exports", outcome.export_changes)):
        print(f"changes between the {name}: {dict(Counter(change.kind for change in changes))}")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
