"""A store that is listed, pruned, damaged or short of disk."""

import resource
import shutil
from contextlib import closing

import pytest

from hardset import HardsetError
from hardset.pipeline import measure
from hardset.rollout.store import upkeep
from hardset.rollout.store.writer import Store
from tests.support.files import hardset, kept, sums, write_jsonl


@pytest.fixture
def many(tmp_path):
    return write_jsonl(tmp_path / "many.jsonl", sums(60))


def test_pruning_one_model_leaves_the_other(many, toy, tmp_path):
    store, old = tmp_path / "hardset-store", toy | {"model": "old"}
    bought = [measure(many, tmp_path / "out", **each).tokens.bought for each in (toy, old)]
    held = {own.name: (own.samples, own.tokens) for own in upkeep.holdings(store)}
    assert [held["toy"], held["old"]] == [(each.samples, each.prompt + each.completion) for each in bought]
    _, bought_of_old = bought
    size = (store / "writer-0000.sqlite").stat().st_size
    result = hardset("store", tmp_path, "--prune", "old")
    assert f"Deleted {bought_of_old.samples:,} samples" in result.stdout
    assert "server:toy@" in result.stdout
    assert (store / "writer-0000.sqlite").stat().st_size < 0.7 * size
    bought_again = [measure(many, tmp_path / "out", **each).tokens.bought.samples for each in (toy, old)]
    assert bought_again == [0, bought_of_old.samples]


def test_nothing_is_pruned_in_doubt(problems, toy, tmp_path):
    store = tmp_path / "hardset-store"
    for revision in "ab":
        measure(problems, tmp_path / "out", revision=revision, **toy)
    for models, message in ((["toy"], "several versions"), (["server:toy@a", "typo"], "no model 'typo'")):
        with pytest.raises(HardsetError, match=message):
            upkeep.prune(store, models)
    with closing(Store(store)), pytest.raises(HardsetError, match="another hardset is using"):
        upkeep.prune(store, ["server:toy@a"])
    assert len(upkeep.holdings(store)) == 2


@pytest.mark.parametrize(("damage", "least"), [("a page", 0.8), ("the end", 0.5), ("the header", 0)])
def test_repair_saves_what_can_be_read(many, toy, tmp_path, damage, least):
    out, path = tmp_path / "out", tmp_path / "hardset-store" / "writer-0000.sqlite"
    bought = measure(many, out, fixed=True, **toy).tokens.bought.samples
    expected, whole = kept(out), path.read_bytes()
    page = whole.rindex(b"select\x03stop") // 4096 * 4096
    damaged = {
        "a page": whole[:page] + b"\xff" * 4096 + whole[page + 4096 :],
        "the end": whole[: -2 * 4096],
        "the header": b"\xff" * 100 + whole[100:],
    }[damage]
    path.write_bytes(damaged)
    with pytest.raises(HardsetError, match=r"writer-0000\.sqlite is damaged.*--repair"):
        measure(many, out, fixed=True, strict=True, **toy)
    damaged = path.read_bytes()
    ((aside, saved),) = upkeep.repair(path.parent).items()
    assert (aside.read_bytes(), kept(out)) == (damaged, expected)
    assert saved >= least * bought
    assert measure(many, out, fixed=True, strict=True, **toy).tokens.bought.samples == bought - saved
    but_the_key = {"model_counts": None}  # it differs with the grader's strictness
    assert [row | but_the_key for row in kept(out)] == [row | but_the_key for row in expected]
    assert upkeep.repair(path.parent) == {}


def test_buying_stops_before_the_disk_is_full(many, toy, server, tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(shutil, "disk_usage", lambda _: (10**9, 0, 10**9 if len(server.requests) < 20 else 10**5))
        with pytest.raises(HardsetError, match="almost full"):
            measure(many, tmp_path / "out", concurrency=2, **toy)
    measure(many, tmp_path / "out", **toy)
    assert len(server.sold) == len(set(server.sold))


@pytest.mark.parametrize("room", [4096, 60_000])
def test_a_write_that_fails_loses_no_earlier_result(problems, many, toy, server, tmp_path, room):
    out = tmp_path / "out"
    measure(problems, out, **toy)
    before = kept(out)
    arguments = ("measure", many, "--out", out, "--model", "toy", "--base-url", server.url, "--concurrency", 2)
    result = hardset(*arguments, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (room, room)))
    assert (result.returncode, kept(out)) == (1, before)
    assert "free some space" in result.stderr.splitlines()[-1]
    measure(many, out, **toy)
    assert len(server.sold) - len(set(server.sold)) <= 2 * 8
