"""Following docs/team.md on three sources, against a scripted model that knows their golds."""

import re
import shlex
from random import Random
from typing import NamedTuple

import openpyxl
import pyarrow.parquet as pq

from hardset.pipeline import curate, diff
from tests.support.files import ROOT, hardset, kept
from tests.support.server import prompt_of, reply

GUIDE = (ROOT / "docs" / "team.md").read_text()
CORRECTIONS = 3


class Bought(NamedTuple):
    """This holds, for each run, the id of the problem of each sample that the server made."""

    first: list
    second: list


class Outcome(NamedTuple):
    first: dict
    """The measured rows of the first version, by id."""
    second: dict
    """The measured rows of the second version, by id."""
    corrected: set
    bought: Bought
    bought_twice: int
    changes: list
    """The changes between the measured sets."""
    export_changes: list
    printed: str


class Model:
    """This script gives each problem a pass rate of its own. Where `truth` is not the gold, the gold is wrong."""

    def __init__(self):
        self.rows, self.truth, self.sold = {}, {}, []

    def learn(self, folder):
        self.rows |= {row["question"]: row for row in kept(folder)}

    def __call__(self, request):
        row = self.rows[prompt_of(request).rpartition("\n")[0].strip()]
        rate = Random(row["id"]).choice([0, 0.15, 0.5, 0.5, 0.95])
        texts = []
        for seed in range(request["seed"], request["seed"] + request.get("n", 1)):
            random = Random(f"{row['id']}/{seed}")
            solves = seed % 3 > 0 if row["id"] in self.truth else random.random() < rate
            right = self.truth.get(row["id"], row["answer"])
            texts.append(f"\\boxed{{{right if solves else random.randrange(10**8, 10**9)}}}")
            self.sold.append((row["id"], seed))
        return reply(*({"content": text} for text in texts))


def follow_the_guide(folder, sources, benchmark, sample, server):
    """Type in the guide's commands, and return what came of them.

    `sources` are GSM8K's lines, and the tables of MATH and DeepScaleR. The first version has ten of each eleven.
    """
    (recipe,) = re.findall(r"```toml\n(.*?)```", GUIDE, re.DOTALL)
    recipe = recipe.replace("http://localhost:8000/v1", server.url).replace("Qwen/Qwen3-4B", "toy")
    (folder / "team.toml").write_text(recipe.replace("sample = 2000", f"sample = {sample}"))
    (folder / "amendments.jsonl").write_text("")
    (folder / "math500.jsonl").write_text(benchmark)
    commands = re.findall(r"(?m)^hardset (.*)", GUIDE.replace("sample=2200", f"sample={sample * 11 // 10}"))
    plan, first_run, review, amend, second_run, *diffs = commands
    model = server.script = Model()
    printed = []

    def type_in(*lines):
        for line in lines:
            result = hardset(*shlex.split(line), cwd=folder)
            assert result.returncode == 0, result.stderr
            printed.append(f"$ hardset {line}\n{result.stdout}")

    inputs = _write(folder, sources, share=1)
    curate(inputs, folder / "everything", allow="duplicate,conflicting_answers")
    model.learn(folder / "everything")
    _write(folder, sources, share=10 / 11)
    type_in("run team.toml --out runs/v1 --skip measure,select,export")
    candidates = [row for row in kept(folder / "runs/v1/curate") if row["answer"].isdigit() and row["split"] == "train"]
    model.truth = {row["id"]: str(int(row["answer"]) + 7) for row in Random(0).sample(candidates, CORRECTIONS)}

    type_in(plan, first_run, review)
    first_bought = len(model.sold)
    _take_the_rivals(folder / "sheet.xlsx")
    _write(folder, sources, share=1)
    type_in(amend, second_run, *diffs)
    first, second = ({row["id"]: row for row in kept(folder / f"runs/{name}/measure")} for name in ("v1", "v2"))
    sold_ids = [id for id, _ in model.sold]
    return Outcome(
        first=first,
        second=second,
        corrected=set(model.truth),
        bought=Bought(first=sold_ids[:first_bought], second=sold_ids[first_bought:]),
        bought_twice=len(model.sold) - len(set(model.sold)),
        changes=list(diff(folder / "runs/v1/measure", folder / "runs/v2/measure").changes()),
        export_changes=list(diff(folder / "runs/v1", folder / "runs/v2").changes()),
        printed="\n".join(printed),
    )


def _write(folder, sources, share):
    lines, *tables = sources
    paths = [folder / name for name in ("gsm8k.jsonl", "math.parquet", "deepscaler.parquet")]
    lines_path, *table_paths = paths
    lines_path.write_text("".join(lines[: round(share * len(lines))]))
    for path, table in zip(table_paths, tables, strict=True):
        pq.write_table(table.slice(0, round(share * table.num_rows)), path)
    return paths


def _take_the_rivals(path):
    book = openpyxl.load_workbook(path)
    header, *lines = book.active.iter_rows()
    for line in lines:
        cells = {name.value: cell for name, cell in zip(header, line, strict=True)}
        if cells["why"].value == "suspect_gold":
            cells["decision"].value = "rival"
    book.save(path)
