"""What decontamination finds and what it wrongly flags, beside the any-8-gram rule.

    python benchmarks/decontamination.py DATA

DATA holds benchmarks/*.jsonl, math/{gsm8k_train.jsonl,math_train.verl.parquet} and rewrites/gsm8k_rephrased.jsonl.
"""

import sys
from dataclasses import replace
from pathlib import Path

from hardset.curate.overlap.contamination import Index
from hardset.curate.settings import CurateSettings, Reading
from hardset.curate.source import Source

SIX = ("aime24", "aime25", "amc23", "math500", "minerva_math", "olympiadbench")


def flagged(rows, benchmark):
    threshold = CurateSettings().contamination_threshold
    return sum(bool(hit and hit.score >= threshold) for hit in Index(benchmark).nearest(rows))


def eight_grams(problem):
    words = problem.question.lower().split()
    return {tuple(words[start : start + 8]) for start in range(len(words) - 7)}


def main(data):
    def read(name, **settings):
        return [problem for problem, _ in Source(str(data / name), Reading(**settings))]

    gsm8k = read("benchmarks/gsm8k_test.jsonl")
    six = [problem for name in SIX for problem in read(f"benchmarks/{name}.jsonl")]
    trials = {
        "paraphrases of GSM8K test": (read("rewrites/gsm8k_rephrased.jsonl", question_column="rewrite"), gsm8k),
        "GSM8K train": (read("math/gsm8k_train.jsonl"), gsm8k),
        "MATH train": (read("math/math_train.verl.parquet"), six),
    }
    for name, (rows, benchmark) in trials.items():
        grams = set().union(*map(eight_grams, benchmark))
        counts = {
            "hardset": flagged(rows, benchmark),
            "without the benchmark's answers": flagged(rows, [replace(item, answer="") for item in benchmark]),
            "any 8-gram": sum(bool(eight_grams(row) & grams) for row in rows),
        }
        print(f"{name}, of {len(rows):,}: " + "; ".join(f"{k} {n} ({n / len(rows):.2%})" for k, n in counts.items()))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
