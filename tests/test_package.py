"""The package as users get it."""

import ast
import os
import re
import subprocess
import sys
import zipfile
from graphlib import TopologicalSorter

import pytest

from hardset.data.figures import Merge
from hardset.pipeline.stages import STAGES
from tests.support.arithmetic import arithmetic
from tests.support.files import ROOT, kept

LAYERS = ["data", "verify", "tasks", "rollout", "curate", "difficulty", "ingest", "augment", "train", "review"]
LAYERS += ["doctor", "pipeline", "cli"]

# Runs the command as if no extra were installed.
WITHOUT_EXTRAS = """
import sys
sys.modules.update(dict.fromkeys(["torch", "transformers", "trl", "vllm", "peft", "accelerate", "ray"]))
import hardset
assert "site" in hardset.__file__
from hardset.cli.app import main
main()
"""


def imported_by(node):
    if isinstance(node, ast.ImportFrom):
        assert not node.level, "a relative import would escape this check"
        return [f"{node.module}.{each.name}" for each in node.names]
    return [each.name for each in node.names] if isinstance(node, ast.Import) else []


def test_a_folder_imports_only_from_those_above_it():
    imports = [
        (path.relative_to(ROOT).parts[1], name.split(".")[1])
        for path in (ROOT / "hardset").glob("*/**/*.py")
        for node in ast.walk(ast.parse(path.read_text()))
        for name in imported_by(node)
        if name.startswith("hardset.") and path != ROOT / "hardset/verify/__init__.py"  # it only lists public names
    ]
    assert len(imports) > 100
    assert [(own, used) for own, used in imports if used in LAYERS[LAYERS.index(own) + 1 :]] == []


def test_no_modules_import_one_another_in_a_circle():
    modules = {".".join(path.relative_to(ROOT).with_suffix("").parts): path for path in ROOT.glob("hardset/**/*.py")}

    def used_by(path):
        tree = ast.parse(path.read_text())
        tree.body = [
            node for node in tree.body if not (isinstance(node, ast.If) and "TYPE_CHECKING" in ast.dump(node.test))
        ]
        names = [name for node in ast.walk(tree) for name in imported_by(node)]
        return {each for name in names for each in (name, name.rpartition(".")[0]) if each in modules}

    assert list(TopologicalSorter({name: used_by(path) for name, path in modules.items()}).static_order())


def test_only_its_declaration_knows_a_stage_by_name():
    """`pipeline/api.py` is exempt, because the public interface has a function for each stage."""
    folders = [path for folder in ("pipeline", "cli", "data") for path in (ROOT / "hardset" / folder).rglob("*.*")]
    names = "|".join(name for name in STAGES if name not in ("train", "prefix"))  # also a split and a column
    named = rf"""["']({names})["']|stage\W+(==|!=|in)\W+(train|prefix)"""
    files = [
        path for path in folders if path.suffix in (".py", ".jinja") and path.name not in ("api.py", "__init__.py")
    ]
    assert len(files) > 40
    assert [path.name for path in files if re.search(named, path.read_text())] == []


@pytest.mark.parametrize("stage", [each for each in STAGES.values() if "shard" in each.settings.model_fields])
def test_every_figure_of_a_stage_that_runs_as_an_array_says_how_it_merges(stage):
    for name, field in stage.figures.model_fields.items():
        assert sum(isinstance(rule, Merge) for rule in field.metadata) == 1, name


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    build = [sys.executable, "-m", "build", "--no-isolation", "--outdir", folder, ROOT]
    subprocess.run(build, check=True, capture_output=True)
    zipfile.ZipFile(next(folder.glob("*.whl"))).extractall(folder / "site")

    def hardset(*arguments):
        environment = os.environ | {"PYTHONPATH": str(folder / "site")}
        command = [sys.executable, "-c", WITHOUT_EXTRAS, *arguments]
        return subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)

    return hardset


def test_the_wheel_runs_its_recipe_through_a_server_without_extras(installed, server, tmp_path):
    server.script = arithmetic
    result = installed("run", "quickstart", "--out", tmp_path, "--base-url", server.url, "--skip", "train")
    assert result.returncode == 0, result.stderr
    assert len(kept(tmp_path / "export")) > 12
    assert (tmp_path / "README.md").exists()


@pytest.mark.parametrize(
    ("command", "extra"), [("measure", "local"), ("measure --engine vllm", "vllm"), ("train", "train")]
)
def test_a_command_names_the_extra_that_it_needs(installed, problems, tmp_path, command, extra):
    result = installed(*command.split(), problems, "--out", tmp_path / "out", "--model", "owner/name")
    (line,) = result.stderr.splitlines()
    assert f"pip install 'hardset[{extra}]'" in line
