import json
import re
import shlex
import shutil

import pytest
import typer

from hardset import pipeline
from hardset.cli.app import app
from hardset.pipeline.reporting.steps import steps_in
from hardset.pipeline.verdict import verdict_on
from tests.support.commands import printed_by
from tests.support.files import kept, sums, write_jsonl
from tests.support.server import prompt_of, saying

STAGES = """
[curate]
validation = 4
[augment]
aspects = "certified"
compare = 0
[measure]
[curriculum]
[prefix]
[select]
where = "successes > 0 AND successes < rollouts"
[export]
"""


@pytest.fixture
def recipe(server, tmp_path):
    write_jsonl(tmp_path / "in.jsonl", sums(30))
    path = tmp_path / "recipe.toml"
    path.write_text(f'input = "in.jsonl"\n[policy]\nmodel = "toy"\nbase_url = "{server.url}"\n{STAGES}')
    return path


def test_a_whole_run_fits_thirty_lines_and_agrees_with_its_json_and_report(recipe, tmp_path):
    command = ("run", recipe, "--out", tmp_path / "run")
    short, whole = printed_by(*command), printed_by(*command, "--details")
    values = json.loads(printed_by(*command, "--json"))
    assert len(short.splitlines()) <= 30 < len(whole.splitlines())
    assert [each["counts"]["kept"] for each in values["stages"]][-1] == len(kept(tmp_path / "run" / "export"))
    assert values["live_groups"]["now"] > 1.5 * values["live_groups"]["raw"]
    used = [each["stats"]["rollouts"]["used"] for each in values["stages"] if "rollouts" in each["stats"]]
    assert values["rollouts"]["used"] == sum(used) > max(used)
    for text in (short, (tmp_path / "run" / "report.html").read_text()):
        assert f"Expect {values['live_groups']['now']:.0%} of its groups" in text
        assert f"Measuring took {values['rollouts']['used']:,} rollouts" in text
        assert "This set is a good fit for toy." in text


def test_a_plan_and_a_stage_print_json(recipe, problems, tmp_path):
    assert json.loads(printed_by("plan", recipe, "--json"))["stages"][0]["rows"] == 30
    values = json.loads(printed_by("curate", problems, "--out", tmp_path / "out", "--json"))
    assert (values["fit"], values["live_groups"], values["rollouts"]) == ("unknown", None, None)
    assert values["next"].startswith("hardset measure")


@pytest.mark.parametrize(("start", "fault"), [(3, "too easy"), (4, "too hard")])
def test_a_set_that_teaches_nothing_is_a_poor_fit(toy, tmp_path, start, fault):
    rows = write_jsonl(tmp_path / "in.jsonl", sums(100, start)[::5])
    pipeline.measure(rows, tmp_path / "measure", **toy)
    verdict = verdict_on(steps_in(tmp_path / "measure"))
    assert verdict.on_the_fit() == f"This set is a poor fit for toy: most of its problems are {fault}."


def test_every_command_that_is_advised_runs(toy, server, tmp_path):
    wrong_gold = {"question": "What is 104 + 100?", "answer": "999"}
    rows = [*sums(20), *sums(20, start=23)[::5], *sums(20, start=44)[::5], wrong_gold, *sums(1)]
    pipeline.curate(write_jsonl(tmp_path / "in.jsonl", rows), tmp_path / "curate")
    server.script = lambda request: saying(request, "Well", "length") if "5 +" in prompt_of(request) else None
    pipeline.measure(tmp_path / "curate", tmp_path / "measure", **toy)
    actions = verdict_on(steps_in(tmp_path / "measure")).actions
    commands = [shlex.split(each.command)[1:] for each in actions if "math500" not in each.command]
    assert [each.urgency for each in actions][:3] == ["attention", "attention", "gain"]
    assert {words[0] for words in commands} == {"measure", "review", "augment", "prefix", "select"}
    for words in commands:
        assert printed_by(*words)


def test_a_quantity_has_one_value_throughout_the_report(toy, server, tmp_path):
    server.script = lambda request: saying(request, "Well", "length") if "5 +" in prompt_of(request) else None
    measured = pipeline.measure(write_jsonl(tmp_path / "in.jsonl", sums(20)), tmp_path / "measure", **toy)
    page = pipeline.report(tmp_path / "measure").read_text()
    counts = re.findall(r"(\d+) of (?:\d+|the) rollouts were cut off", page)
    assert counts == [str(measured.stats["rollouts"]["truncated"])] * 2


@pytest.mark.parametrize("name", sorted(typer.main.get_command(app).commands))
def test_help_describes_every_flag_and_lists_few_first(name):
    parameters = typer.main.get_command(app).commands[name].params
    assert [each.name for each in parameters if not (each.help or "").endswith(".")] == []
    first_group = printed_by(name, "--help").partition("Most used options:\n")[2].partition("\n\n")[0]
    assert 1 <= len(re.findall(r"(?m)^  --", first_group)) <= 10


@pytest.mark.parametrize(("contradicted", "is_reliable"), [(1, True), (6, False)])
def test_only_a_reliable_model_is_evidence_against_a_worked_solution(toy, server, tmp_path, contradicted, is_reliable):
    rows = sums(60, start=3)[::5]
    questions = tuple(row["question"] for row in rows[:contradicted])
    server.script = lambda request: saying(request, "It is 7.") if prompt_of(request).startswith(questions) else None
    pipeline.measure(write_jsonl(tmp_path / "in.jsonl", rows), tmp_path / "measure", **toy)
    actions = verdict_on(steps_in(tmp_path / "measure")).actions
    assert sum("worked solution" in each.text for each in actions) == is_reliable
    assert pipeline.review(tmp_path / "measure", tmp_path / "sheet.csv").get("suspect_gold", 0) == is_reliable
    assert not any(row["doubt"] for row in kept(tmp_path / "measure"))


def test_measuring_again_with_more_tokens_changes_nothing_else(toy, server, tmp_path):
    server.script = lambda request: saying(request, "Well", "length") if request["max_tokens"] < 100 else None
    settings = {"prompt": "Q: {{ question }}", "temperature": 0.5, "rollouts": 4, "band_edges": "0.2,0.6"}
    first = pipeline.measure(
        write_jsonl(tmp_path / "in.jsonl", sums(4)), tmp_path / "m", **toy, **settings, max_tokens=60
    )
    printed_by(*shlex.split(verdict_on(steps_in(tmp_path / "m")).actions[0].command)[1:])
    (step,) = steps_in(tmp_path / "m-longer")
    assert step.manifest.settings == first.settings | {"max_tokens": 120}


def test_the_summary_copes_with_odd_folders(problems, toy, tmp_path, monkeypatch):
    (here := tmp_path / "here").mkdir()
    monkeypatch.chdir(here)
    assert "hardset measure" in printed_by("curate", problems, "--out", ".")
    assert "--out ../measure-measure" in printed_by("curate", problems, "--out", "../measure")
    pipeline.measure(problems, tmp_path / "measured", **toy)
    pipeline.export(tmp_path / "measured", tmp_path / "export")
    shutil.rmtree(tmp_path / "measured")
    verdict = verdict_on(steps_in(tmp_path / "export"))
    assert verdict.standing.raw is None
    assert 0.3 < verdict.standing.now < 0.8


def test_a_stage_that_prints_does_not_spoil_the_json(problems, tmp_path):
    function = "def keep(rows, out):\n    print('Hello')\n    for row in rows:\n        out.keep(row)\n"
    (tmp_path / "talkative.py").write_text(function)
    (tmp_path / "recipe.toml").write_text('input = "problems.jsonl"\n[mine]\nfunction = "talkative:keep"\n')
    values = json.loads(printed_by("run", tmp_path / "recipe.toml", "--out", tmp_path / "run", "--json"))
    assert values["stages"][0]["counts"]["kept"] == 10
