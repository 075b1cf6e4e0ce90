import re

import pytest

from hardset.data.problem import COLUMNS
from hardset.pipeline.recipe import Recipe
from tests.support import settings_page
from tests.support.files import ROOT

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")), *sorted(ROOT.glob("data_cards/*.md"))]


def test_the_settings_page_is_current():
    assert settings_page.PAGE.read_text() == settings_page.page()


def test_every_column_and_reason_is_described():
    source = "".join(path.read_text() for path in (ROOT / "hardset").rglob("*.py"))
    reasons = set(re.findall(r'RowError\(\s*"(\w+)"', source))
    page = (ROOT / "docs" / "data.md").read_text()
    assert len(reasons) > 10
    assert [name for name in (*COLUMNS, *reasons) if f"`{name}`" not in page] == []


@pytest.mark.parametrize("name", ["grading.md", "code.md"])
def test_the_grading_examples_run(name):
    (example,) = re.findall(r"```python\n(.*?)```", (ROOT / "docs" / name).read_text(), re.DOTALL)
    assert "assert" in example
    exec(example, {})


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere_and_recipes_load(page, tmp_path):
    text = page.read_text()
    links = re.findall(r"\]\((?!http)([\w./-]+)(?:#[\w-]+)?\)", text)
    assert [link for link in links if not (page.parent / link).exists()] == []
    for recipe in re.findall(r"```toml\n(.*?)```", text, re.DOTALL):
        (tmp_path / "recipe.toml").write_text(recipe)
        assert Recipe.load(str(tmp_path / "recipe.toml"), {}).stages
