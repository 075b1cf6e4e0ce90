import re
import shlex

import pytest
import typer

from hardset.cli import options
from hardset.cli.app import app
from hardset.data.problem import COLUMNS
from hardset.pipeline.recipe import Recipe, nest
from hardset.pipeline.stages import STAGES
from tests.support import settings_page
from tests.support.files import ROOT

PAGES = [*sorted(ROOT.glob("*.md")), *sorted(ROOT.glob("docs/**/*.md")), *sorted(ROOT.glob("data_cards/*.md"))]


def test_the_settings_page_is_current():
    assert settings_page.PAGE.read_text() == settings_page.page()


def test_every_column_and_reason_is_described():
    source = "".join(path.read_text() for path in (ROOT / "hardset").rglob("*.py"))
    reasons = set(re.findall(r'RowError\(\s*"(\w+)"', source))
    page = (ROOT / "docs" / "data.md").read_text()
    assert len(reasons) > 10
    assert [name for name in (*COLUMNS, *reasons) if f"`{name}`" not in page] == []


@pytest.mark.parametrize("name", ["grading.md", "code.md", "tasks.md"])
def test_the_grading_examples_run(name):
    (example,) = re.findall(r"```python\n(.*?)```", (ROOT / "docs" / name).read_text(), re.DOTALL)
    assert "assert" in example
    exec(example, {})


def test_every_command_in_the_docs_is_understood():
    """The tutorial's commands read files that it writes. test_guides.py runs those."""
    pages = [page for page in PAGES if page.name != "tutorial.md"]
    blocks = (block for page in pages for block in re.findall(r"```sh\n(.*?)```", page.read_text(), re.DOTALL))
    lines = [
        line for block in blocks for line in re.findall(r"(?m)^(?:\w+=\S+ )?hardset .*", block.replace("\\\n", ""))
    ]
    commands = typer.main.get_command(app).commands
    assert len(lines) > 25
    for line in lines:
        name, *arguments = shlex.split(
            line.partition("hardset ")[2].replace("$SLURM_ARRAY_TASK_ID", "1"), comments=True
        )
        given = commands[name].make_context(name, arguments).params
        if name in STAGES:
            flags = {
                key: value or None for key, value in given.items() if key not in ("input", "inputs", "out", "pairs")
            }
            STAGES[name].settings.parse(
                nest(options.given({k: list(v) if type(v) is tuple else v for k, v in flags.items()}))
            )


def test_links_to_a_section_find_it():
    for page in PAGES:
        for name, section in re.findall(r"\]\((?!http)([\w./-]*)#([\w-]+)\)", page.read_text()):
            headings = re.findall(r"(?m)^#+ (.*)", (page.parent / name if name else page).read_text())
            assert section in [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings], page


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere_and_recipes_load(page, tmp_path):
    text = page.read_text()
    links = re.findall(r"\]\((?!http)([\w./-]+)(?:#[\w-]+)?\)", text)
    assert [link for link in links if not (page.parent / link).exists()] == []
    for recipe in re.findall(r"```toml\n(.*?)```", text, re.DOTALL):
        (tmp_path / "recipe.toml").write_text(recipe)
        (tmp_path / "my_stages.py").write_text("\n".join(re.findall(r"```py\n(.*?)```", text, re.DOTALL)))
        assert Recipe.load(str(tmp_path / "recipe.toml"), {}).stages
