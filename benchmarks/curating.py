"""Curating at scale, and near-duplicate removal beside datatrove's MinHash.

    python benchmarks/curating.py DATA scale
    python benchmarks/curating.py DATA duplicates PEER_PYTHON

DATA holds math/gsm8k_train.jsonl and math/math_train.verl.parquet. PEER_PYTHON has datatrove[processing], spacy and
orjson. A problem here is four sentences drawn from those files, with fresh numbers. One row in ten is a lightly edited
copy of an earlier one, and one in twenty is an earlier one with a number changed, which is a different problem.
"""

import json
import os
import random
import re
import subprocess
import sys
import tempfile
import time
from collections import Counter, deque
from pathlib import Path
from typing import NamedTuple

DUPLICATE_ROWS = 50_000


def change_a_word(text, rng):
    """Replace one long word that is no LaTeX command. If there is none, add a word at the end."""
    long_words = list(re.finditer(r"(?<![\\\w])[a-z]{6,}", text))
    word = rng.choice(long_words or [re.search(r"\Z", text)])
    return text[: word.start()] + rng.choice(["certain", "several", "whole", "other"]) + text[word.end() :]


EDITS = {
    "case and spacing": lambda text, rng: text.lower().replace(". ", ".  "),
    "a label": lambda text, rng: f"Problem {rng.randint(1, 99)}. {text}",
    "a sentence added": lambda text, rng: f"{text} Explain how you know.",
    "a word changed": change_a_word,
    "two words changed": lambda text, rng: change_a_word(change_a_word(text, rng), rng),
}


def write_problems(data, path, count):
    from hardset.curate.settings import Reading
    from hardset.curate.source import Source

    files = ("gsm8k_train.jsonl", "math_train.verl.parquet")
    questions = [each.question for name in files for each in Source(str(data / "math" / name), Reading()).problems()]
    in_prose = [question for question in questions if "[asy]" not in question and "A)" not in question]
    sentences = [sentence for question in in_prose for sentence in re.split(r"(?<=[.?]) +(?=[A-Z])", question)]
    rng, recent = random.Random(0), deque(maxlen=20_000)
    with path.open("w") as file:
        for number in range(count):
            draw = rng.random() if recent else 1
            if draw < 0.1:
                text, answer = rng.choice(recent)
                kind = rng.choice(list(EDITS))
                text = EDITS[kind](text, rng)
            elif draw < 0.15:
                text, answer = rng.choice(recent)
                kind = "another number"
                text = re.sub(r"\d+", str(1000 + number), text, count=1)
            else:
                kind = "original"
                text = " ".join([f"There are {number} in all.", *rng.sample(sentences, 4)])
                text, answer = re.sub(r"\d+", lambda _: str(rng.randint(2, 99)), text), str(rng.randint(1, 500))
                recent.append((text, answer))
            solution = f"{rng.choice(sentences)} {rng.choice(sentences)} So it is $\\boxed{{{answer}}}$."
            row = {"number": number, "kind": kind, "question": text, "answer": answer, "solution": solution}
            print(json.dumps(row), file=file)


class Run(NamedTuple):
    seconds: float
    megabytes: float


def timed(*command):
    """Run a command, and return its seconds and its peak megabytes. This script holds it to one core."""
    start = time.perf_counter()
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, command
    return Run(time.perf_counter() - start, usage.ru_maxrss / 1024)


def scale(data):
    runs = []
    for count in (100_000, 1_000_000):
        subprocess.run([sys.executable, __file__, data, "write", str(count)], check=True)  # keeps this process small
        run = timed(sys.executable, "-m", "hardset", "curate", "in.jsonl", "--out", "out")
        runs.append(run)
        size = Path("in.jsonl").stat().st_size / 1e6
        print(f"{count:,} problems, {size:.0f} MB: {run.seconds:.0f} s, peak {run.megabytes:.0f} MB", flush=True)
    small, large = runs
    print(f"time ratio {large.seconds / small.seconds:.1f}")


def datatrove():
    """Run datatrove's four stages of MinHash with its defaults: 14 buckets of 8 hashes of 5-grams."""
    from datatrove.executor import LocalPipelineExecutor
    from datatrove.pipeline.dedup import minhash
    from datatrove.pipeline.readers import JsonlReader
    from datatrove.pipeline.writers import JsonlWriter

    def reader():
        return JsonlReader(".", glob_pattern="in.jsonl", text_key="question", recursive=False)

    config = minhash.MinhashConfig()
    stages = [
        ([reader(), minhash.MinhashDedupSignature("signatures", config)], 1),
        ([minhash.MinhashDedupBuckets("signatures", "buckets", config=config)], config.num_buckets),
        ([minhash.MinhashDedupCluster("buckets", "remove", config=config)], 1),
        ([reader(), minhash.MinhashDedupFilter("remove"), JsonlWriter("peer", compression=None)], 1),
    ]
    for pipeline, tasks in stages:
        LocalPipelineExecutor(pipeline, tasks=tasks, workers=1).run()


def duplicates(data, peer_python):
    import pyarrow.parquet as pq

    write_problems(data, Path("in.jsonl"), DUPLICATE_ROWS)
    planted = Counter(json.loads(line)["kind"] for line in Path("in.jsonl").read_text().splitlines())
    our_command = (sys.executable, "-m", "hardset", "curate", "in.jsonl", "--out", "out")
    before = timed(*our_command).seconds
    theirs = timed(peer_python, __file__, data, "datatrove").seconds
    after = timed(*our_command).seconds
    ours = (before + after) / 2  # on both sides of the peer's run, so that a change of load falls on both
    kept = {
        "hardset": Counter(pq.read_table("out/data", columns=["kind"])["kind"].to_pylist()),
        "datatrove": Counter(json.loads(line)["metadata"]["kind"] for line in next(Path("peer").iterdir()).open()),
    }
    print(f"{DUPLICATE_ROWS:,} rows. hardset {ours:.1f} s, datatrove {theirs:.1f} s; ratio {theirs / ours:.1f}")
    groups = {kind: [kind] for kind in EDITS}
    groups |= {"copies in all": list(EDITS), "another number": ["another number"], "original": ["original"]}
    for label, kinds in groups.items():
        total = sum(planted[kind] for kind in kinds)
        shares = [f"{name} {1 - sum(left[kind] for kind in kinds) / total:.1%}" for name, left in kept.items()]
        print(f"  removed of {total:,} {label}: {', '.join(shares)}")


if __name__ == "__main__":
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    data, task, *arguments = Path(sys.argv[1]).resolve(), *sys.argv[2:]
    if task == "write":
        write_problems(data, Path("in.jsonl"), int(arguments[0]))
    elif task == "datatrove":
        datatrove()
    else:
        arguments = [Path(argument).absolute() for argument in arguments]
        with tempfile.TemporaryDirectory() as scratch:
            os.chdir(scratch)
            {"scale": scale, "duplicates": duplicates}[task](data, *arguments)
