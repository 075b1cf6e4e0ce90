"""Has a release write the fixtures that pin it. From a checkout of that release, with this file copied into it:

python -m tests.support.release FOLDER
"""

import inspect
import json
import os
import shutil
import sqlite3
import sys
from contextlib import closing
from dataclasses import fields
from pathlib import Path
from tempfile import TemporaryDirectory

import typer

import hardset
from hardset import pipeline, verify
from hardset.cli.app import app
from hardset.pipeline.recipe import TABLES
from tests.support.files import sums, write_jsonl
from tests.support.server import Server

RECIPE = """\
input = "problems.jsonl"

[policy]
model = "toy"

[curate]
against = ["exam.jsonl"]
validation = 2

[augment]
aspects = ["certified", "background"]
levels = [1]
policy.rollouts = 2

[measure]
rollouts = 8

[curriculum]
keep = [3]
steps = 1
group_size = 2

[prefix]
trial_rollouts = 2

[export]
format = "verl"

[train]
model = "tiny"
prompt = "{{ question }}"
max_tokens = 4
prompts_per_step = 2
rerank_from = 0
rerank_rollouts = 2

[eval]
prompt = "{{ question }}"
max_tokens = 4
rollouts = 2
"""
OWN_CODE = """\
def grade(response, row):
    return row["answer"] in response and row["task"] == "addition"


grade.version = 1


def keep(row):
    return row["answer"] != "103"
"""
DOUBLING = {
    "question": "Read a number, and print twice that.",
    "tests": {"inputs": ["2", "5"], "outputs": ["4", "10"]},
    "solution": "number = int(input())\ndoubled = 2 * number\nprint(doubled)",
}
MOVED = "/elsewhere"
"""The path that stands in the fixtures for the folder that they were written in."""


def run_everything(url):
    """Run every stage in the current folder, which has the inputs. Returns the manifests by their folders."""
    toy = {"model": "toy", "base_url": url, "rollouts": 8, "store": "run/store"}
    own = {"grader": "own_code:grade"}
    found = pipeline.run("recipe.toml", "run", overrides={"policy.base_url": url})
    found = {f"run/{name}": manifest for name, manifest in found.items()}
    found["own/curate"] = pipeline.curate("problems.jsonl", "own/curate", filter="own_code:keep", limit=8, **own)
    found["own/measure"] = pipeline.measure("own/curate", "own/measure", **toy, **own)
    found["alone/sft"] = pipeline.sft("run/measure", "alone/sft", **toy)
    found["alone/grade"] = pipeline.grade("run/curate", "alone/grade", response_column="solution")
    found["alone/audit"] = pipeline.audit("pairs.jsonl", "alone/audit")
    for job in (0, 1):
        found[f"jobs/{job}"] = pipeline.measure("run/curate", f"jobs/{job}", shard=f"{job}/2", **toy)
    found["alone/joined"] = pipeline.export("jobs", "alone/joined", format="open-r1")
    return found


def public_names():
    """Return every command, flag, recipe key and Python name, with its default or its arguments."""
    from hardset.curate.publish import Publication
    from hardset.data.manifest import Manifest
    from hardset.pipeline.planning import StagePlan
    from hardset.train import advantages, trainer

    modules = (hardset, pipeline, verify, advantages, trainer)
    values = {f"{module.__name__}.{name}": getattr(module, name) for module in modules for name in module.__all__}
    records = {kind.__name__: [field.name for field in fields(kind)] for kind in (Publication, StagePlan, verify.Grade)}
    return {
        "commands": {name: _flags(command) for name, command in typer.main.get_command(app).commands.items()},
        "recipe keys": dict(key for table, model in TABLES.items() for key in _defaults(model, table)),
        "python": {name: _arguments(value) for name, value in values.items()},
        "records": records | {"Manifest": list(Manifest.model_fields)},
    }


def _flags(command):
    options = (each for each in command.params if each.opts[0].startswith("--"))
    return sorted(flag for each in options for flag in (*each.opts, *each.secondary_opts))


def _defaults(model, table):
    for key, field in model.model_fields.items():
        if nested := model.table(key):
            yield from _defaults(nested, f"{table}.{key}")
        else:
            default = "required" if field.is_required() else field.get_default(call_default_factory=True)
            yield f"{table}.{key}", json.loads(json.dumps(default))


def _arguments(value):
    if not callable(value) or value in (hardset.HardsetError, hardset.BatchPendingError):
        return []
    parameters = inspect.signature(value).parameters.values()
    return [f"{each.kind.name.lower()} {each.replace(annotation=each.empty)}" for each in parameters]


def _write_inputs():
    from tests.support.tiny import save_tiny_model

    # Names that a later release may come to want for columns of its own.
    own_columns = {"task": "addition", "mean_reward": "unknown", "options": None}
    write_jsonl(Path("problems.jsonl"), [row | own_columns for row in (*sums(10), sums(1)[0], DOUBLING)])
    write_jsonl(Path("exam.jsonl"), sums(1, start=8))
    pair = {"original": "What is 7 + 100?", "rewrite": "A baker wonders. What is 7 + 100?", "answer": "107"}
    write_jsonl(Path("pairs.jsonl"), [pair, pair | {"rewrite": "A baker wonders. What is 8 + 100?"}])
    Path("recipe.toml").write_text(RECIPE)
    Path("own_code.py").write_text(OWN_CODE)
    save_tiny_model("tiny")


def write_fixtures(target):
    with TemporaryDirectory() as folder:
        os.chdir(folder)
        _write_inputs()
        run_everything(Server().url)
        Path("names.json").write_text(json.dumps(public_names(), indent=1) + "\n")
        for manifest in Path().rglob("manifest.json"):
            manifest.write_text(json.dumps(json.loads(manifest.read_text().replace(folder, MOVED))) + "\n")
        with closing(sqlite3.connect("run/store/writer-0000.sqlite", isolation_level=None)) as store:
            store.execute("UPDATE models SET name = replace(name, ?, ?)", (folder, MOVED))
            store.execute("VACUUM")
        left_out = shutil.ignore_patterns("__pycache__", "*lock", "turn", "*-journal", "training_args.bin", "*.html")
        shutil.copytree(folder, target, symlinks=True, ignore=left_out)


if __name__ == "__main__":
    write_fixtures(Path(sys.argv[1]).absolute())
