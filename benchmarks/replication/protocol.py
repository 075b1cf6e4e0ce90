"""What the replication runs. docs/results.md explains it."""

import json

from experiment import Arm, Experiment, write_rows
from pupil import chance_of_no_slip, pretrain, problems

from hardset import pipeline

SEEDS = range(5)
TUNING_SEED = 100
FIRST_RATES = (5e-4, 1e-3, 2e-3)
"""The learning rates that are tried first. The search goes on by factors of two while its best is at either end."""
POOL, HELD_OUT, STARTING_ROLLOUTS = 768, 600, 8
LARGE_POOL = 8 * POOL

GRPO = Arm("GRPO", "pool.jsonl")
ADAPTIVE = {"selection": "adaptive"}
ARMS = [
    GRPO,
    Arm("DGPO", "pool.jsonl", {"algorithm": "dgpo"}),
    Arm("KRPO", "pool.jsonl", {"algorithm": "krpo"}),
    Arm("Refill", "pool.jsonl", {"refill": 7, "steps": 36, "save_steps": 6}),
    Arm("Adaptive, cold", "pool.jsonl", ADAPTIVE),
    Arm("Static filter", "filtered"),
    Arm("Adaptive", "counts", ADAPTIVE),
    Arm("Hard focus", "curriculum", {"prompts_per_step": 8, "group_size": [16, 32], "steps": [40, 10, 5, 5]}),
    Arm("POPE", "prefix"),
]
COMBINATIONS = [
    Arm("Adaptive + DGPO", "counts", ADAPTIVE | {"algorithm": "dgpo"}),
    Arm("Adaptive + KRPO", "counts", ADAPTIVE | {"algorithm": "krpo"}),
    Arm("Adaptive + POPE", "prefix", ADAPTIVE),
]
"""The combinations of methods. The one that does best with the tuning seed is run as an arm."""
ON_THE_LARGE_POOL = [
    Arm("GRPO, large pool", "large.jsonl"),
    Arm("Static filter, large pool", "large-filtered"),
    Arm("Adaptive, large pool", "large-counts", ADAPTIVE),
    Arm("Adaptive + DGPO, large pool", "large-counts", ADAPTIVE | {"algorithm": "dgpo"}),
]
"""A second experiment, which was added once the first had been run. No problem needs to be trained on twice in it."""


def experiment(work):
    batches = {"steps": 80, "prompts_per_step": 16, "group_size": 8, "batch_size": 256, "rerank_rollouts": 0}
    checkpoints = {"save_steps": 16, "keep_checkpoints": True, "trl": {"save_only_model": True}}
    return Experiment(
        work,
        model=str(work / "pupil"),
        policy={"prompt": "{{ question }}", "guided_prompt": "{{ question }}|{{ prefix }}", "max_tokens": 10},
        engine={"concurrency": 1024, "engine_options": {"batch_size": 2048}},
        training={"algorithm": "grpo", **batches, **checkpoints},
        scoring={"rollouts": 2, "temperature": 1, "top_p": 1},
        budget=66_000,
    )


def prepare(setting):
    """Make the problems and the model, and run the stages whose output the arms train on."""
    work, taken = setting.work, set()
    held_out = sorted(problems(HELD_OUT, "held", taken), key=lambda row: chance_of_no_slip(row["question"]))
    for number, third in enumerate(("hardest", "middle", "easiest")):
        write_rows(work / "held-out" / f"{third}.jsonl", held_out[number * HELD_OUT // 3 :][: HELD_OUT // 3])
    write_rows(work / "pool.jsonl", problems(POOL, "pool", taken))
    write_rows(work / "tuning" / "tuning.jsonl", problems(HELD_OUT, "tuning", taken))
    if not (work / "pupil" / "tokenizer.json").exists():
        pretrain(work / "pupil", taken)
    measuring = setting.sampling() | {"rollouts": STARTING_ROLLOUTS}
    pipeline.measure(work / "pool.jsonl", work / "counts", fixed=True, **measuring)
    pipeline.select(work / "counts", work / "filtered", where="pass_rate > 0 AND pass_rate < 1")
    pipeline.curriculum(work / "counts", work / "curriculum")
    pipeline.prefix(work / "counts", work / "prefix", cuts=2, trial_rollouts=4, **measuring)
    for name in ("tuning", "held-out"):
        setting.starting_scores(name)


def prepare_large_pool(setting):
    work = setting.work
    scored = [*(work / "held-out").iterdir(), *(work / "tuning").iterdir()]
    taken = {json.loads(line)["question"] for path in scored for line in path.read_text().splitlines()}
    write_rows(work / "large.jsonl", problems(LARGE_POOL, "large pool", taken))
    measuring = setting.sampling() | {"rollouts": STARTING_ROLLOUTS, "fixed": True}
    pipeline.measure(work / "large.jsonl", work / "large-counts", **measuring)
    pipeline.select(work / "large-counts", work / "large-filtered", where="pass_rate > 0 AND pass_rate < 1")
