"""The Batch API, through the real `openai` client."""

import os
import signal
import subprocess
from contextlib import suppress
from itertools import count

import pytest

from hardset import BatchPendingError, HardsetError
from hardset.data import folder
from hardset.pipeline import measure, plan, run
from hardset.rollout.batch import ledger
from hardset.rollout.store.writer import Store
from tests.support.batch_api import BatchServer
from tests.support.files import HARDSET, kept, rejected
from tests.support.server import DROP, error, prompt_of, saying

FIXED = {"rollouts": 4, "fixed": True}
PRICES = {"input_price": 1000, "output_price": 2000}


@pytest.fixture
def server():
    server = BatchServer()
    yield server
    server.stop()


def in_rounds(server, command, most=8):
    for _ in range(most):
        try:
            return command()
        except BatchPendingError:
            server.finish()
    raise AssertionError("it never ends")


def bought(server):
    """Return the samples that the server sold, leaving out hardset's probe."""
    return [(prompt, seed) for prompt, seed in server.sold if prompt != "Say yes."]


@pytest.fixture
def clean(server, problems, toy, tmp_path):
    measure(problems, tmp_path / "clean", store=tmp_path / "clean-store", **toy, **FIXED)
    server.sold.clear()
    return kept(tmp_path / "clean")


@pytest.fixture
def batch(problems, toy, tmp_path):
    return lambda **settings: measure(problems, tmp_path / "out", batch=True, **toy | FIXED | settings)


def test_it_submits_waits_and_collects_at_half_the_price(server, batch, clean, tmp_path):
    with pytest.raises(BatchPendingError, match="Submitted 10 requests"):
        batch()
    with pytest.raises(BatchPendingError, match="still at work"):
        batch()
    server.finish()
    manifest = batch(**PRICES)
    assert kept(tmp_path / "out") == clean
    assert (len(server.batches), len(bought(server))) == (1, 40)
    assert (manifest.tokens.bought.samples, manifest.tokens.reused.samples) == (40, 0)
    assert manifest.cost == pytest.approx((100 * 1000 + 200 * 2000) / 1e6 / 2)
    assert not any("stream" in line["body"] for line in server.lines)
    assert batch().tokens.bought.samples == 0


def test_stopping_early_takes_a_few_rounds_and_decides_as_without(server, batch, problems, toy, tmp_path):
    settings = {"rollouts": 32, "fixed": False}
    in_rounds(server, lambda: batch(**settings))
    assert len(server.batches) <= 4
    assert len(set(bought(server))) == len(bought(server)) < 320
    measure(problems, tmp_path / "direct", store=tmp_path / "other", **toy, **settings)
    assert kept(tmp_path / "out") == kept(tmp_path / "direct")


class Killed(BaseException):
    pass


def test_an_end_before_or_after_any_write_submits_nothing_twice(server, problems, toy, clean, tmp_path, monkeypatch):
    steps_left = None

    def step():
        nonlocal steps_left
        steps_left -= 1
        if steps_left == -1:
            raise Killed

    def with_steps(write):
        def write_between_steps(*arguments):
            step()
            result = write(*arguments)
            step()
            return result

        return write_between_steps

    monkeypatch.setattr(ledger, "write_atomically", with_steps(folder.write_atomically))
    monkeypatch.setattr(Store, "put_samples", with_steps(Store.put_samples))
    for victim in count():
        steps_left, out = victim, tmp_path / str(victim) / "out"
        server.batches.clear()
        server.sold.clear()

        def command(out=out):
            with suppress(Killed, BaseExceptionGroup):
                return measure(problems, out, batch=True, **toy, **FIXED)
            return command()

        in_rounds(server, command)
        assert kept(out) == clean
        assert (len(server.batches), len(bought(server))) == (1, 40)
        if steps_left >= 0:
            break
    assert victim >= 30


@pytest.mark.slow
def test_a_real_kill_during_each_call_submits_nothing_twice(server, problems, clean, tmp_path):
    command = [*HARDSET, "measure", problems, "--out", tmp_path / "out", "--model", "toy", "--base-url", server.url]
    to_come, statuses = ["upload", "create", "list", "retrieve", "download"], []

    def kill(call):
        if to_come[:1] == [call]:
            del to_come[0]
            os.kill(process.pid, signal.SIGKILL)

    server.after = kill
    while statuses[-1:] != [0]:
        process = subprocess.Popen([*command, "--rollouts", "4", "--fixed", "--batch"], stderr=subprocess.DEVNULL)
        statuses.append(process.wait())
        if statuses[-1] == os.EX_TEMPFAIL:
            server.finish()
        assert len(statuses) < 9
    assert statuses == [-9, -9, -9, os.EX_TEMPFAIL, -9, -9, 0]
    assert kept(tmp_path / "out") == clean
    assert (len(server.batches), len(bought(server))) == (1, 40)


@pytest.mark.parametrize("fault", [DROP, error(504, "Gateway timeout")], ids=["dropped", "504"])
def test_a_batch_that_was_made_though_the_call_failed_is_found(server, batch, clean, tmp_path, fault):
    server.after = lambda call: fault if call == "create" else None
    with pytest.raises(HardsetError, match="submits nothing twice"):
        batch()
    in_rounds(server, batch)
    assert (kept(tmp_path / "out"), len(server.batches)) == (clean, 1)


def test_an_expired_batch_keeps_what_it_did_and_the_rest_is_sent_again(server, batch, clean, tmp_path):
    with pytest.raises(BatchPendingError):
        batch()
    server.finish("expired", most=3)
    with pytest.raises(BatchPendingError, match="Submitted 7 requests"):
        batch()
    in_rounds(server, batch)
    assert (kept(tmp_path / "out"), len(bought(server))) == (clean, 40)


def test_a_failed_batch_says_why_and_is_sent_again(server, batch, clean, tmp_path):
    with pytest.raises(BatchPendingError):
        batch()
    server.batches["batch_0"] |= {"status": "failed", "errors": {"data": [{"message": "Enqueued token limit reached"}]}}
    with pytest.raises(HardsetError, match="Enqueued token limit reached"):
        batch()
    in_rounds(server, batch)
    assert kept(tmp_path / "out") == clean


def test_a_line_that_always_fails_costs_one_row_and_is_never_counted_wrong(server, batch, tmp_path):
    faults = {
        "What is 3 ": lambda request: error(400, "This model's maximum context length is 10 tokens."),
        "What is 4 ": lambda request: saying(request, "It is", finish="content_filter"),
    }
    server.script = lambda request: faults.get(prompt_of(request)[:10], lambda _: None)(request)
    in_rounds(server, batch)
    assert [row["reason"] for row in rejected(tmp_path / "out")] == ["prompt_too_long", "request_failed"]
    assert len(kept(tmp_path / "out")) == 8


def test_the_cap_counts_every_round(server, batch):
    with pytest.raises(HardsetError, match="stopped at budget_dollars"):
        in_rounds(server, lambda: batch(rollouts=32, max_tokens=5, budget_dollars=0.5, **PRICES), most=30)
    billed = (len(server.lines) * 10 * 1000 + len(bought(server)) * 5 * 2000) / 1e6 / 2
    assert 0.2 < billed <= 0.5


def test_a_run_without_batch_is_warned_of_one_that_is_out(server, batch, problems, toy, tmp_path):
    with pytest.raises(BatchPendingError):
        batch()
    assert "has not been collected" in " ".join(measure(problems, tmp_path / "now", **toy, **FIXED).notes)


def test_a_recipe_is_planned_at_half_the_price_and_runs_in_rounds(server, problems, tmp_path):
    recipe = tmp_path / "recipe.toml"
    policy = f'model = "toy"\nbase_url = "{server.url}"\ninput_price = 1\noutput_price = 2'
    recipe.write_text(f'input = "{problems}"\n[policy]\n{policy}\n[measure]\nrollouts = 8\n[prefix]\nrollouts = 8\n')
    (full, _), (half, _) = (plan(recipe, overrides={"policy.batch": each}) for each in (False, True))
    assert half.cost / half.samples == pytest.approx(full.cost / full.samples / 2, rel=0.1)
    assert not server.batches
    manifests = in_rounds(server, lambda: run(recipe, tmp_path / "run", overrides={"policy.batch": True}), most=20)
    assert any(row["prefix"] for row in kept(tmp_path / "run" / "prefix"))
    assert len(set(bought(server))) == len(bought(server))
    assert manifests["prefix"].counts.kept > 0
