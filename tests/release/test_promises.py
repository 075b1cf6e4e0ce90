"""What a release stored still opens, and what was written against it still runs. Each folder here is one release's."""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from hardset import pipeline
from hardset.data.manifest import Manifest
from hardset.data.problem import COLUMNS, Problem
from hardset.tasks.grader import RULES, BuiltInGrader
from hardset.train.checkpoints import Checkpoints
from hardset.verify.settings import Grading
from tests.support.files import hardset, kept, rejected
from tests.support.release import public_names, run_everything

RELEASES = sorted(path.parent for path in Path(__file__).parent.glob("*/names.json"))
RULES_OF = {"18a91c1": 1}


@pytest.fixture(params=RELEASES, ids=lambda release: release.name)
def release(request, tmp_path, monkeypatch):
    """The fixtures as they are committed. The test runs in a copy of them."""
    monkeypatch.chdir(shutil.copytree(request.param, tmp_path / "copy", symlinks=True))
    return request.param


def stage_folders(release):
    return [path.parent.relative_to(release) for path in sorted(release.glob("*/*/manifest.json"))]


def has_all_of(now, before):
    """Whether `now` says all that `before` did. It may have more keys, at any depth."""
    if isinstance(before, dict):
        return all(key in now and has_all_of(now[key], value) for key, value in before.items())
    if isinstance(before, list):
        return len(now) == len(before) and all(map(has_all_of, now, before))
    return now == before


def test_its_commands_flags_keys_and_names_are_still_there(release):
    before, now = json.loads((release / "names.json").read_text()), public_names()
    assert has_all_of(now["recipe keys"], before["recipe keys"])
    for kind in ("commands", "python", "records"):
        for name, parts in before[kind].items():
            assert [part for part in now[kind][name] if part in parts] == parts, name
    for name, arguments in before["python"].items():
        added = [each for each in now["python"][name] if each not in arguments]
        assert all(each.startswith("keyword_only") and "=" in each for each in added), name


def rules_of_stored_verdicts():
    """The versions of the grader's rules under which the run's store has verdicts on the run's problems."""
    stored = set()
    for path in Path("run/store").glob("*.sqlite"):
        with closing(sqlite3.connect(path)) as db:
            stored |= {task for (task,) in db.execute("SELECT task FROM verdicts")}
    grader = BuiltInGrader(Grading())
    keys = [grader.keys_of_all_rules(Problem.new(row["question"], row["answer"])) for row in kept(Path("run/curate"))]
    return {RULES - age for each in keys for age, key in enumerate(each) if key in stored}


def test_its_run_is_repeated_with_nothing_bought_and_nothing_trained(release, server):
    assert rules_of_stored_verdicts() == {RULES_OF[release.name]}
    manifests = run_everything(server.url)
    assert rules_of_stored_verdicts() == {RULES_OF[release.name], RULES}, "its replies are graded by today's rules"
    assert server.requests == []
    assert sorted(map(Path, manifests)) == stage_folders(release)
    assert manifests["run/train"].stats["steps_run"] == 0
    for folder, manifest in manifests.items():
        before = Manifest.read(release / folder)
        assert manifest.tokens.bought.samples == 0, folder
        assert manifest.counts == before.counts, folder
        # The policy's key holds the grader's rules, which a release may raise. Stored rollouts are then graded again.
        assert (manifest.policy and manifest.policy.model) == (before.policy and before.policy.model), folder
        assert has_all_of(manifest.stats, without(before.stats, "steps_run", "doubts")), folder
        assert manifest.settings.keys() >= before.settings.keys()
        for rows in (kept, rejected):
            assert has_all_of(rows(Path(folder)), list(map(as_corrected, rows(release / folder)))), folder


def without(values, *keys):
    return {key: value for key, value in values.items() if key not in keys}


def as_corrected(row):
    """Release 18a91c1 flagged a gold as suspect even where a worked solution or a proof supports it."""
    has_support = row["solution"] or row["parent_id"]
    is_a_false_alarm = row["doubt"] == "suspect_gold" and has_support
    return under_todays_names(without(row, "doubt") if is_a_false_alarm else row)


def under_todays_names(row):
    """An input's column takes the prefix source_ once hardset needs its name."""
    is_displaced = "mean_reward" in COLUMNS and row.get("mean_reward") == "unknown"
    return {f"source_{name}" if is_displaced and name == "mean_reward" else name: value for name, value in row.items()}


def test_the_rows_of_every_stage_open_whole(release):
    for folder in (each for each in stage_folders(release) if each.parts[0] != "jobs"):
        pipeline.grade(folder, "read", response_column="solution")
        before, now = kept(folder), kept(Path("read"))
        same = ("id", "question", "answer", "tests", "family_id", "rollouts", "band", "phase", "prefix", "task")
        assert [[row.get(name) for name in same] for row in now] == [[row.get(name) for name in same] for row in before]


def test_an_array_that_it_began_is_finished_without_its_jobs_being_run_again(release, toy):
    pipeline.measure("run/curate", "jobs/0", shard="1/2", **toy, rollouts=8, store="run/store")
    assert Manifest.read(Path("jobs/0")).parts.done == [0, 1]
    assert pipeline.export("jobs/0", "joined").counts.kept == 10


def test_later_stages_buy_nothing_for_its_pass_rates(release, toy, server):
    manifest = pipeline.curriculum("run/measure", "again", **toy, keep=3, store="run/store")
    assert server.requests == []
    assert manifest.tokens.bought.samples == 0
    assert manifest.counts.kept > 0


def test_its_phase_records_open(release):
    records = [Checkpoints(Path("run/train")).record(f"phase-{phase}") for phase in (0, 1)]
    assert [(record.steps, record.rollouts) for record in records] == [(1, 4), (1, 4)]


def test_its_run_is_reported_shown_and_listed(release):
    page = pipeline.report("run").read_text()
    for section in ("Pass rates", "Rewrites", "Phases", "Prefixes", "Cost", "Training", "Scores", "The sum is"):
        assert section in page
    assert "Verdicts" in pipeline.report("alone").read_text()
    assert "Rollouts in prefix" in hardset("show", "run", kept(Path("run/prefix"))[0]["id"]).stdout
    assert "server:toy@" in hardset("store", "run").stdout


def test_its_pass_rates_are_a_prior_for_the_next_checkpoint(release, toy):
    manifest = pipeline.measure("run/measure", "next", **toy, revision="next", prior="toy", store="run/store")
    for before, now in zip(kept(Path("run/measure")), kept(Path("next")), strict=True):
        counts = [(each["model"], each["successes"]) for each in now["model_counts"]]
        assert counts == [("toy", before["successes"]), ("toy@next", now["successes"])]
    assert manifest.stats["prior"]["names"] == ["toy"]
