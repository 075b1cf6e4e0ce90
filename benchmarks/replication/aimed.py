"""Training with and without aimed rewrites at equal total tokens, on a pool that is mostly mastered.

    python benchmarks/replication/aimed.py WORK

The model is that of pupil.py, but it can also be given its starting place as one step of arithmetic, which it has half
learnt. Any other sub-problem is beyond it.
"""

import os
import random
import sys
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from multiprocessing import get_context
from pathlib import Path

import protocol
import pupil
from experiment import Arm, interval, write_rows
from run import compare, start_worker

from hardset import pipeline
from hardset.augment.certified.families import ARITHMETIC

MASTERED, OTHERS, HELD_OUT = 200, 56, 300
KINDS = ("plain", "rewritten")
LONGER = {"steps": 120, "save_steps": 20}
ARMS = [Arm("Without", "pool.jsonl", LONGER), Arm("With aimed rewrites", "aimed", LONGER)]
# It shows the model two numbers and a sign, and then the moves. A plain starting place is given as "12 = 12".
TEMPLATE = (
    "{% set parts = messages[0].content.split('|') %}{% set start = parts[0].split('Start at ')[-1].split()[0] %}"
    "{% set moves = parts[0].split(' and follow ')[-1].split('.')[0].split() %}"
    "{% set found = namespace(step=[start, '=', start] if start.isdigit() else ['999', '?', '999']) %}"
    "{% for formula in parts[0].split('$')[1::2] %}{% set words = formula.split() %}"
    "{% if words | length == 3 and words[0].isdigit() and words[2].isdigit() %}{% set found.step = words %}{% endif %}"
    "{% endfor %}{% set sign = {'\\\\times': '*', '\\\\div': '/'}.get(found.step[1], found.step[1][0]) %}"
    "{{ '\n' + found.step[0] + sign + '\n' + found.step[2] }}{{ moves | join }}{{ '_' * (6 - moves | length) }}"
    "{{ '\n' + parts[1] if parts[1:] else '' }}"
)


def start_of(row):
    return int(row["question"].split()[2])


def with_a_subproblem(row, rng):
    """Return the row with its starting place given by a sub-problem.

    The row is left as it is if that place is too small, or does not suit the family that is drawn.
    """
    start = start_of(row)
    if start < 2:
        return row
    family = rng.choice(list(ARITHMETIC.values()))
    puzzle = family.draft(start, 0, rng)
    if not puzzle:
        return row
    return row | {"question": f"{puzzle.statement} {row['question'].replace(str(start), '$K$')}"}


def worked_example(rng):
    row = pupil.worked_example(rng)
    row["solution"] = f"{start_of(row)}\n{row['solution']}"
    return with_a_subproblem(row, rng) if rng.random() < 0.5 else row


def prepare(setting):
    work, taken, rng = setting.work, set(), random.Random(0)
    for name in ("held-out", "tuning"):
        write_rows(work / name / "plain.jsonl", pupil.problems(HELD_OUT, name, taken))
        rewritten = (with_a_subproblem(row, rng) for row in pupil.problems(2 * HELD_OUT, f"{name} rewritten", taken))
        write_rows(work / name / "rewritten.jsonl", [row for row in rewritten if "$" in row["question"]][:HELD_OUT])
    drawn = pupil.problems(1000, "pool", taken)
    easy = [row for row in drawn if pupil.chance_of_no_slip(row["question"]) == 1]
    others = [row for row in drawn if pupil.chance_of_no_slip(row["question"]) != 1]
    pool = easy[:MASTERED] + others[:OTHERS]
    write_rows(work / "pool.jsonl", [row | {"solution": f"From ${start_of(row)}$, go on."} for row in pool])
    if not (work / "pupil" / "tokenizer.json").exists():
        tokenizer = pupil.tokenizer_of(TEMPLATE, [*"=+-*/", *(f"\n{number}" for number in range(pupil.PLACES, 352))])
        pupil.pretrain(work / "pupil", taken, tokenizer, worked_example, prompt_tokens=pupil.MOST_MOVES + 3)
    policy = {"model": setting.model, **setting.policy, **setting.engine}
    aimed = pipeline.augment(work / "pool.jsonl", work / "aimed", target=(0.15, 0.85), policy=policy, compare=0)
    print(aimed.stats["aim"], flush=True)
    for name in ("tuning", "held-out"):
        setting.starting_scores(name)


def main(work):
    os.environ |= {"TQDM_DISABLE": "1", "OMP_NUM_THREADS": "1"}
    setting = replace(protocol.experiment(work), budget=100_000)
    with ProcessPoolExecutor(mp_context=get_context("spawn"), initializer=start_worker) as workers:
        if not (work / "before-held-out.json").exists():
            workers.submit(prepare, setting).result()
        arms, runs, rates = compare(workers, setting, ARMS)
    print(f"Before training: {setting.starting_scores('held-out')}. Aiming took {setting.tokens_of('aimed'):,} tokens.")
    for arm in arms:
        scores = {name: interval([run.score_at(setting.budget, name) for run in runs[arm.name]]) for name in KINDS}
        shown = ", ".join(f"{name} {mean:.1%} ± {reach:.1%}" for name, (mean, reach) in scores.items())
        live, _ = interval([sum(run.live) / len(run.live) for run in runs[arm.name]])
        print(f"{arm.name}, at a rate of {rates[arm.name]:g}: {shown}, with {live:.0%} of the groups live")


if __name__ == "__main__":
    main(Path(sys.argv[1]).absolute())
