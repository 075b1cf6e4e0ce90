"""The main comparison again with SmolLM2-135M-Instruct: uniform GRPO against adaptive selection, with three seeds.

    python benchmarks/replication/smollm.py WORK

It uses every core, and goes on from where it stopped.
"""

import os
import random
import sys
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from math import inf
from multiprocessing import get_context
from pathlib import Path

import tables
from experiment import Arm, Experiment, write_rows
from transformers import AutoModelForCausalLM, AutoTokenizer

from hardset import pipeline

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
ARMS = [Arm("GRPO", "pool.jsonl"), Arm("Adaptive", "counts", {"selection": "adaptive"})]
SEEDS, LEARNING_RATE = range(3), 2e-5
POOL, HELD_OUT, STARTING_ROLLOUTS = 80, 120, 4
# The reply is begun for the model, and ends at its first full stop. So it is a few tokens, and brevity earns nothing.
TEMPLATE = "Question: {{ messages[0].content }}\nAnswer: The result is"


def problems():
    """Return sums and differences of two or three terms of up to three digits. No question is there twice."""
    rng, rows = random.Random(0), {}
    while len(rows) < POOL + HELD_OUT:
        total, *terms = (rng.randrange(1, 10 ** rng.randint(1, 3)) for _ in range(rng.choice([2, 2, 3])))
        text = str(total)
        for term in terms:
            sign = rng.choice("+-")
            text += f" {sign} {term}"
            total += term if sign == "+" else -term
        rows[text] = {"question": f"What is {text}?", "answer": str(total)}
    return rng.sample(list(rows.values()), len(rows))


def save_model(setting):
    rows = problems()
    write_rows(setting.work / "pool.jsonl", rows[:POOL])
    write_rows(setting.work / "held-out" / "held-out.jsonl", rows[POOL:])
    tokenizer = AutoTokenizer.from_pretrained(MODEL, chat_template=TEMPLATE, eos_token=".")
    model = AutoModelForCausalLM.from_pretrained(MODEL, eos_token_id=tokenizer.eos_token_id)
    model.generation_config.eos_token_id = tokenizer.eos_token_id
    model.save_pretrained(setting.model)
    tokenizer.save_pretrained(setting.model)


def measure(setting):
    settings = setting.sampling() | {"rollouts": STARTING_ROLLOUTS, "fixed": True}
    if not (setting.work / "counts" / "manifest.json").exists():
        pipeline.measure(setting.work / "pool.jsonl", setting.work / "counts", **settings)


def main(work):
    os.environ |= {"TQDM_DISABLE": "1", "OMP_NUM_THREADS": "1"}
    batches = {"steps": 20, "prompts_per_step": 4, "group_size": 8, "batch_size": 32}
    checkpoints = {"save_steps": 10, "keep_checkpoints": True, "trl": {"save_only_model": True}}
    setting = Experiment(
        work,
        model=str(work / "model"),
        policy={"prompt": "{{ question }}", "max_tokens": 7, "temperature": 0.7},
        engine={"concurrency": 64, "engine_options": {"batch_size": 256}},
        training={"algorithm": "grpo", **batches, **checkpoints},
        scoring={"rollouts": 4, "top_p": 1},
        budget=inf,
    )
    if not (work / "model" / "tokenizer.json").exists():
        save_model(setting)
    with ProcessPoolExecutor(mp_context=get_context("spawn")) as workers:
        for each in [workers.submit(measure, setting), workers.submit(setting.starting_scores, "held-out")]:
            each.result()
        started = {
            arm.name: [workers.submit(setting.run, arm, LEARNING_RATE, seed, "held-out") for seed in SEEDS]
            for arm in ARMS
        }
        runs = {name: [each.result() for each in own] for name, own in started.items()}
    fewest_tokens = int(min(run.curve[-1].tokens for own in runs.values() for run in own))
    tables.show(replace(setting, budget=fewest_tokens), ARMS, runs, dict.fromkeys(runs, LEARNING_RATE))


if __name__ == "__main__":
    main(Path(sys.argv[1]).absolute())
