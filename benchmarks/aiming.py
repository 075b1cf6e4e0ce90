"""Aimed rewrites against unaimed ones, on easy problems that SmolLM2-360M-Instruct has mastered.

    python benchmarks/aiming.py WORK

Both are judged on ten fresh samples, of another seed than any that chose a problem or a rewrite.
"""

import json
import random
import sys
from pathlib import Path

import pyarrow.parquet as pq
from transformers import AutoModelForCausalLM as Model
from transformers import AutoTokenizer, GenerationConfig

from hardset import pipeline
from hardset.difficulty.scores import mean_rate

MODEL = "HuggingFaceTB/SmolLM2-360M-Instruct"
PROBLEMS, MASTERED, FRESH = 72, 0.8, 10
# Two worked examples keep a reply to one line, which ends at its full stop. Left alone, this model fills a page.
PROMPT = (
    "Q: What is 2 + 6?\nA: 2 + 6 = 8.\nQ: Let $x$ be $5 - 1$. What is $x$ times 3?\nA: x = 4, and 4 times 3 = 12.\n"
    "Q: {{ question }}\nA:"
)


def save_model(folder):
    tokenizer = AutoTokenizer.from_pretrained(MODEL, chat_template="{{ messages[0].content }}", eos_token=".")
    model = Model.from_pretrained(MODEL)
    model.generation_config = GenerationConfig(eos_token_id=tokenizer.eos_token_id)
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)


def easy_problems():
    pairs = [(a, b) for a in range(3, 13) for b in range(2, 10) if a != b]
    sums = [{"question": f"What is {a} + {b}?", "answer": str(a + b)} for a, b in pairs]
    products = [{"question": f"What is {a} times {b}?", "answer": str(a * b)} for a, b in pairs]
    return random.Random(0).sample(sums + products, PROBLEMS)


def judge(name, work, mastered, policy):
    """Measure the rewrites in the folder `name` on fresh samples, and print how many are in range."""
    pipeline.select(work / name, work / f"{name}-rewrites", where="parent_id IS NOT NULL")
    fresh = pipeline.measure(work / f"{name}-rewrites", work / f"{name}-fresh", **policy | {"seed": 1}, fixed=True)
    rows = pq.read_table(work / f"{name}-fresh" / "data").to_pylist()
    in_range = [row for row in rows if 0.1 <= row["successes"] / FRESH <= 0.9]
    harder = [row for row in in_range if row["successes"] + row["truncated"] < FRESH]
    share, low, high = mean_rate([place < len(harder) for place in range(mastered)])
    print(
        f"{name}: {len(rows)} rewrites, {len(in_range)} in range, and {len(harder)} of those not only by being cut "
        f"off: {share:.0%} of the {mastered} problems ({low:.0%} to {high:.0%}). Their mean pass rate is "
        f"{sum(row['successes'] for row in rows) / len(rows) / FRESH:.2f}, with "
        f"{fresh.stats['rollouts']['truncated'] / len(rows) / FRESH:.0%} of the rollouts cut off.",
        flush=True,
    )


def main(work):
    if not (work / "model" / "tokenizer.json").exists():
        save_model(work / "model")
    (work / "easy.jsonl").write_text("".join(json.dumps(row) + "\n" for row in easy_problems()))
    sampling = {"model": str(work / "model"), "prompt": PROMPT, "max_tokens": 32, "temperature": 0.7}
    policy = sampling | {"rollouts": FRESH, "store": work / "store"}
    kept = pipeline.measure(work / "easy.jsonl", work / "mastered", **policy, fixed=True, min_pass_rate=MASTERED)
    aimed = pipeline.augment(work / "mastered", work / "aimed", target=(0.15, 0.75), policy=sampling, compare=0)
    print(json.dumps(aimed.stats["aim"]), flush=True)
    judge("aimed", work, kept.counts.kept, policy)
    pipeline.augment(work / "mastered", work / "unaimed", aspects="certified")
    judge("unaimed", work, kept.counts.kept, policy)


if __name__ == "__main__":
    main(Path(sys.argv[1]).absolute())
