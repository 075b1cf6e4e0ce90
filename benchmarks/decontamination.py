"""What decontamination drops and lists, rightly and wrongly, beside the any-8-gram rule.

    python benchmarks/decontamination.py DATA

DATA holds benchmarks/*.jsonl, math/{gsm8k_train.jsonl,math_train.verl.parquet} and rewrites/gsm8k_rephrased.jsonl.
competition_reworded.jsonl, beside this script, has model-written free rewordings of those benchmarks' problems, each
with the `item` that it is of, such as "math500.jsonl line 12", and its `group`: tuning, held_out or fresh.
"""

import json
import sys
from collections import Counter
from dataclasses import replace
from pathlib import Path

from hardset.curate.overlap.contamination import Index
from hardset.curate.overlap.resemblance import DOUBTFUL_FROM
from hardset.curate.settings import CurateSettings, Reading
from hardset.curate.source import Source
from hardset.data.problem import Problem

SIX = ("aime24", "aime25", "amc23", "math500", "minerva_math", "olympiadbench")
REWORDINGS = Path(__file__).with_name("competition_reworded.jsonl")


def fates(rows, benchmark):
    """Yield what becomes of each row, with the number of the item that is named beside it."""
    threshold = CurateSettings().contamination_threshold
    for hit, resembled in Index(benchmark).compare(rows):
        if hit and hit.score >= threshold:
            yield "dropped", hit.item
        elif resembled and resembled.resemblance >= DOUBTFUL_FROM:
            yield "listed", resembled.item
        else:
            yield "passed", None


def without_answers(benchmark):
    return [replace(item, answer="") for item in benchmark]


def shares(rows, benchmark):
    counts = Counter(fate for fate, _ in fates(rows, benchmark))
    return ", ".join(f"{fate} {counts[fate]} ({counts[fate] / len(rows):.2%})" for fate in ("dropped", "listed"))


def show_rewordings(group, benchmark, places):
    """Print what becomes of one group's rewordings.

    A rewording has its item's gold, and counts as found only if it is put beside that item.
    """
    records = [json.loads(line) for line in REWORDINGS.read_text().splitlines()]
    records = [record for record in records if record["group"] == group]
    sources = [places.index(record["item"]) for record in records]
    rows = [
        Problem.new(record["question"], benchmark[source].answer)
        for record, source in zip(records, sources, strict=True)
    ]
    print(f"free rewordings of competition problems, {group}, of {len(rows)}:")
    for name, items in (("hardset", benchmark), ("without the benchmark's answers", without_answers(benchmark))):
        counts = Counter(
            fate if item in (None, source) else f"{fate} beside another item"
            for source, (fate, item) in zip(sources, fates(rows, items), strict=True)
        )
        print(f"  {name}: " + ", ".join(f"{fate} {count}" for fate, count in sorted(counts.items())))


def eight_grams(problem):
    words = problem.question.lower().split()
    return {tuple(words[start : start + 8]) for start in range(len(words) - 7)}


def main(data):
    def read(name, **settings):
        return [problem for problem, _ in Source(str(data / name), Reading(**settings))]

    gsm8k = read("benchmarks/gsm8k_test.jsonl")
    located = [row for name in SIX for row in Source(str(data / f"benchmarks/{name}.jsonl"), Reading()).located()]
    six = [row.problem for row in located]
    trials = {
        "paraphrases of GSM8K test": (read("rewrites/gsm8k_rephrased.jsonl", question_column="rewrite"), gsm8k),
        "GSM8K train": (read("math/gsm8k_train.jsonl"), gsm8k),
        "MATH train": (read("math/math_train.verl.parquet"), six),
    }
    for name, (rows, benchmark) in trials.items():
        grams = set().union(*map(eight_grams, benchmark))
        by_grams = sum(bool(eight_grams(row) & grams) for row in rows)
        print(f"{name}, of {len(rows):,}:")
        print(f"  hardset: {shares(rows, benchmark)}")
        print(f"  without the benchmark's answers: {shares(rows, without_answers(benchmark))}")
        print(f"  any 8-gram: {by_grams} ({by_grams / len(rows):.2%})")
    for group in ("tuning", "held_out", "fresh"):
        show_rewordings(group, six, [row.where for row in located])


if __name__ == "__main__":
    main(Path(sys.argv[1]))
