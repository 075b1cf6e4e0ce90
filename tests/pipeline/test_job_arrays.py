import subprocess

import pytest

from hardset import HardsetError, pipeline
from hardset.data.manifest import Manifest
from tests.support.files import HARDSET, kept, rejected, sums, write_jsonl


def rows(folder):
    return kept(folder), rejected(folder)


def test_jobs_at_once_give_the_rows_of_one_and_buy_nothing_twice(toy, server, tmp_path):
    problems = write_jsonl(tmp_path / "in.jsonl", [*sums(20), {"question": "What is it?", "answer": ""}])
    command = [*HARDSET, "measure", problems, "--out", tmp_path / "array", "--model", "toy", "--base-url", server.url]
    jobs = [subprocess.Popen([*command, "--shard", f"{number}/3"], stdout=subprocess.DEVNULL) for number in (1, 2, 3)]
    assert [job.wait(120) for job in jobs] == [0, 0, 0]
    whole, joined = pipeline.measure(problems, tmp_path / "whole", **toy), Manifest.read(tmp_path / "array")
    assert rows(tmp_path / "array") == rows(tmp_path / "whole")
    assert (whole.tokens.bought.samples, joined.tokens.bought) == (0, whole.tokens.reused)
    assert (joined.counts, joined.policy) == (whole.counts, whole.policy)
    assert joined.stats.pop("live_groups") == pytest.approx(whole.stats.pop("live_groups"), abs=0.02)
    assert joined.stats == whole.stats
    for name in ("array", "whole"):
        pipeline.curriculum(tmp_path / name, tmp_path / f"after-{name}", **toy)
    assert rows(tmp_path / "after-array") == rows(tmp_path / "after-whole")


@pytest.mark.parametrize(("stage", "total"), [("augment", 4), ("prefix", 3), ("sft", 2), ("measure", 14)])
def test_each_stage_by_shards_even_on_its_own_output(problems, toy, tmp_path, stage, total):
    run = getattr(pipeline, stage)
    for input, name in ((problems, "first"), (tmp_path / "first-whole", "second")):
        run(input, tmp_path / f"{name}-whole", **toy)
        for number in reversed(range(total)):
            run(input, tmp_path / name, shard=f"{number}/{total}", **toy)
        assert rows(tmp_path / name) == rows(tmp_path / f"{name}-whole")


def test_the_output_may_be_in_the_inputs_folder(problems, toy, tmp_path):
    for number in range(2):
        pipeline.measure(tmp_path, tmp_path / "out", shard=f"{number}/2", **toy)
    assert len(kept(tmp_path / "out")) == 10


def test_a_missing_shard_is_named(problems, toy, tmp_path):
    for number in (0, 2):
        pipeline.measure(problems, tmp_path / "out", shard=f"{number}/3", **toy)
    with pytest.raises(HardsetError, match="lacks the rows of --shard 1/3;"):
        pipeline.export(tmp_path / "out", tmp_path / "export")


@pytest.mark.parametrize("name", ["jobs", "jobs/part*"])
def test_shards_in_folders_of_their_own_are_one_input(problems, toy, tmp_path, name):
    for number in (2, 1):
        pipeline.measure(problems, tmp_path / "jobs" / f"part{number}", shard=f"{number}/2", max_tokens=77, **toy)
    manifest = pipeline.curriculum(tmp_path / name, tmp_path / "out", **toy)
    assert [row["question"] for row in kept(tmp_path / "out")] == [row["question"] for row in sums(10)]
    assert (manifest.settings["max_tokens"], manifest.history[0].counts.kept) == (77, 10)
    for folder in ("jobs", "out"):
        assert all(
            words in pipeline.report(tmp_path / folder).read_text() for words in ("<td>10<td>0<td>10", "Pass rates")
        )
    pipeline.measure(problems, tmp_path / "jobs" / "part1", shard="1/2", **toy)
    with pytest.raises(HardsetError, match="different stages, inputs or settings"):
        pipeline.export(tmp_path / name, tmp_path / "export")


def test_shards_of_another_job_are_never_mixed_in(problems, toy, tmp_path):
    out = tmp_path / "out"
    pipeline.measure(problems, out, **toy)
    for number in range(2):
        pipeline.measure(problems, out, shard=f"{number}/2", **toy)
    pipeline.measure(problems, out, shard="0/2", concurrency=2, **toy)
    assert (len(kept(out)), Manifest.read(out).parts.done) == (10, [0, 1])
    pipeline.measure(problems, out, shard="1/2", temperature=0.5, **toy)
    assert (len(kept(out)), Manifest.read(out).parts.done) == (5, [1])


@pytest.mark.parametrize("shard", ["3/2", "0/0", "1", "-1/2", "/4"])
def test_a_shard_that_cannot_be(problems, toy, tmp_path, shard):
    with pytest.raises(HardsetError, match="should be i/N"):
        pipeline.measure(problems, tmp_path / "out", shard=shard, **toy)
