import shutil
from html.parser import HTMLParser

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hardset import HardsetError, pipeline
from hardset.pipeline.reporting.formulas import rendered
from tests.support.files import hardset, kept, rejected, sums, write_jsonl
from tests.support.server import Server, prompt_of, saying

MARKUP = r'<script>go()</script><img src=x onerror="go()"> $\text{<b>x</b>}\href{javascript:go()}{y}$ {{ 7 * 7 }} [red]'


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.attributes, self.text = set(), set(), ""
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.attributes.update(attributes)

    def handle_data(self, data):
        self.text += data


@pytest.fixture(scope="module")
def finished_run(tmp_path_factory):
    folder, server = tmp_path_factory.mktemp("report"), Server()
    odd = [
        {"question": f"Find $\\frac{{6}}{{2}}$. {MARKUP}", "answer": "3"},
        {"question": "Is it so?", "answer": "yes"},
    ]
    write_jsonl(folder / "in.jsonl", [{"id": f"own-{place}", **row} for place, row in enumerate([*sums(10), *odd])])
    server.script = lambda request: saying(request, f"{MARKUP} \\boxed{{4}}") if "Find" in prompt_of(request) else None
    policy = f'[policy]\nmodel = "toy"\nbase_url = "{server.url}"\noutput_price = 1000\n'
    tables = '[curate]\nallow = "missing_figure"\n[augment]\naspects = "background"\ncompare = 9\n'
    tables += "[measure]\n[curriculum]\n[prefix]\n[export]\n"
    (folder / "recipe.toml").write_text(f'input = "in.jsonl"\n{policy}{tables}')
    manifests = pipeline.run(folder / "recipe.toml", folder / "run")
    server.stop()
    return folder / "run", manifests


@pytest.fixture
def run_folder(finished_run):
    folder, _ = finished_run
    return folder


def test_a_run_ends_with_its_report(finished_run):
    folder, manifests = finished_run
    page = Page((folder / "report.html").read_text())
    sections = {
        "verdict",
        "funnel",
        "pass-rates",
        "rewrites",
        "phases",
        "prefixes",
        "problems-in-doubt",
        "cost",
        "samples",
    }
    assert {value for name, value in page.attributes if name == "id"} == sections
    assert f"for ${sum(each.cost or 0 for each in manifests.values()):,.4f}." in page.text
    assert all(
        words in page.text for words in ("yes_no", "16 agree on 4", "Here is a story", "The sum is", "Start from")
    )
    assert "mfrac" in page.tags


def test_data_is_text_and_nothing_is_fetched(run_folder):
    page = Page((run_folder / "report.html").read_text())
    assert '<script>go()</script><img src=x onerror="go()">' in page.text
    assert not page.tags & {"script", "img", "link", "iframe"}
    assert all(value.startswith("#") for name, value in page.attributes if name in ("href", "src"))


def test_a_moved_run_and_one_stage_tell_the_same(run_folder, tmp_path):
    shutil.copytree(run_folder, tmp_path / "run")
    written = (tmp_path / "run" / "report.html").read_text().replace(str(run_folder), str(tmp_path / "run"))
    assert pipeline.report(tmp_path / "run").read_text() == written
    of_stage = pipeline.report(tmp_path / "run" / "export", tmp_path / "page.html").read_text()
    assert of_stage.partition("</h1>")[2] == written.partition("</h1>")[2]
    shutil.rmtree(tmp_path / "run" / "curate")
    assert "yes_no" in pipeline.report(tmp_path / "run").read_text()


def test_no_other_file_is_written_over(run_folder, tmp_path):
    (tmp_path / "mine.html").write_text("mine")
    with pytest.raises(HardsetError, match="did not write it"):
        pipeline.report(run_folder, tmp_path / "mine.html")
    with pytest.raises(HardsetError, match="no finished stage"):
        pipeline.report(tmp_path)


def test_show_tells_why_a_row_was_dropped(run_folder):
    (row,) = rejected(run_folder / "curate")
    assert f"curate: dropped as yes_no: {row['detail']}" in hardset("show", run_folder, row["id"][:8]).stdout


def test_show_follows_a_problem_through_every_stage(run_folder):
    guided = next(row for row in kept(run_folder / "prefix") if row["prefix"] and row["question"] == "What is 5 + 100?")
    told = hardset("show", run_folder, "own-4").stdout
    for words in ("export: kept", "passed 0 of 16", "band: unsolved", f"child {guided['id']} (prefix", ": wrong, "):
        assert words in told
    assert hardset("show", run_folder, "what is 5 + 100").stdout == told
    assert MARKUP in hardset("show", run_folder, "own-10").stdout


@pytest.mark.parametrize(("name", "message"), [("What is", "several problems match"), ("nothing", "no problem has")])
def test_show_does_not_guess(run_folder, name, message):
    result = hardset("show", run_folder, name)
    assert (result.returncode, message in result.stderr) == (1, True)


@pytest.mark.parametrize(
    ("text", "formulas"),
    [
        (r"Let $x^2 = 4$ and \(y\). $$\sum_i i$$ So \boxed{\frac{1}{2}}.", 4),
        ("It costs $5 and she has $12.50, or $3 each.", 0),
        (r"She pays $5 for apples and $x$ more, or \$4 and \$5.", 1),
        ("```python\nprint('$a$')\n```", 0),
        (r"Broken: $\left( x^$", 0),
    ],
)
def test_formulas_are_found_and_prices_are_not(text, formulas):
    assert rendered(text).count("<math") == formulas


def test_a_percent_sign_starts_no_comment():
    assert Page(rendered(r"\(20% + 3\)")).text == "20%+3"


_BITS = ["$", "$$", "{", "}", "\\text{", "\\href{", "\\style{", "\\color{", "<i>", '"', "&lt;i", "&#x3c;i", " on", "x"]


@given(st.lists(st.sampled_from(_BITS), max_size=14))
def test_no_formula_makes_markup_but_mathml(bits):
    page = Page(rendered(f"${''.join(bits)}$"))
    assert all(tag.startswith("m") for tag in page.tags)
    assert not {name for name, _ in page.attributes} & {"href", "style", "src", "class"}
