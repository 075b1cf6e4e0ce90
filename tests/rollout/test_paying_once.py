import asyncio
import threading
import time

import pytest

from hardset.pipeline import curriculum, measure, prefix
from tests.support.files import kept, sums, write_jsonl
from tests.support.server import prompt_of


@pytest.fixture
def bought(server, toy, tmp_path):
    """Return a function that measures rows and returns how many samples that bought."""

    def bought(rows, **settings):
        before = len(server.sold)
        path = write_jsonl(tmp_path / "in.jsonl", rows)
        manifest = measure(path, tmp_path / "out", **{**toy, "rollouts": 4, "fixed": True, **settings})
        assert manifest.tokens.bought.samples == len(server.sold) - before
        return manifest.tokens.bought.samples

    return bought


def test_only_what_is_new_is_bought(bought, server):
    assert bought(sums(5)) == 20
    assert bought(sums(5)) == 0
    assert bought(sums(7)[::-1]) == 8
    assert bought(sums(7), rollouts=6) == 14
    assert bought(sums(7), rollouts=2) == 0
    assert len(set(server.sold)) == len(server.sold)


def test_a_corrected_gold_is_graded_again_for_nothing(bought, tmp_path):
    (row,) = sums(1, start=3)
    bought([row | {"answer": "7"}])
    (before,) = kept(tmp_path / "out")
    assert bought([row]) == 0
    (after,) = kept(tmp_path / "out")
    assert (before["successes"], after["successes"], before["id"]) == (0, 4, after["id"])


def test_another_grader_buys_nothing_and_an_edited_one_is_not_served_stale(bought, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    bought(sums(5))
    for verdict in (True, False):
        (tmp_path / "mine.py").write_text(f"def grade(response, row):\n    return {verdict}\n")
        assert bought(sums(5), grader="mine:grade") == 0
        assert {row["successes"] for row in kept(tmp_path / "out")} == {4 if verdict else 0}


def test_verdicts_are_stored_by_grader_version(bought, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for verdict, version, expected in (("True", 1, 4), ("not True", 1, 4), ("False", 2, 0)):
        (tmp_path / "mine.py").write_text(f"def grade(response, row):\n    return {verdict}\ngrade.version = {version}")
        bought(sums(1), grader="mine:grade")
        assert kept(tmp_path / "out")[0]["successes"] == expected


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        ({"concurrency": 3, "samples_per_request": 1, "send_seed": False, "timeout": 9, "output_price": 1}, 0),
        ({"temperature": 1, "top_p": "1.0"}, 0),
        ({"temperature": 0.5}, 4),
        ({"max_tokens": 100}, 4),
        ({"model": "other"}, 4),
        ({"revision": "tuesday"}, 4),
        ({"seed": 1}, 4),
        ({"system": "Be brief."}, 4),
        ({"prompt": "Q: {{ question }}"}, 4),
        ({"chat_template_kwargs": {"enable_thinking": False}}, 4),
        ({"extra_body": {"reasoning_effort": "low"}}, 4),
    ],
)
def test_what_a_sample_is_filed_under(bought, change, expected):
    bought(sums(1))
    assert bought(sums(1), **change) == expected


def test_a_full_store_needs_no_server(bought, server):
    bought(sums(3))
    server.stop()
    assert bought(sums(3), base_url=server.url.replace("/v1", "/moved")) == 0


def test_identical_questions_in_flight_together_are_bought_once(bought):
    assert bought(sums(1) * 6) == 4


def test_nothing_is_bought_for_a_gold_that_cannot_be_graded(bought):
    assert bought([*sums(1), {"question": "What is 9 + 9?", "answer": "proof"}]) == 4


def test_stages_share_samples(server, toy, problems, tmp_path):
    measure(problems, tmp_path / "measure", **toy, rollouts=6, temperature=0.8)
    assert curriculum(problems, tmp_path / "raw", **toy, rollouts=6, temperature=0.8).tokens.bought.samples == 0
    server.sold.clear()
    prefix(tmp_path / "measure", tmp_path / "elsewhere" / "prefix", **toy)
    assert server.sold
    assert all("correct solution begins" in prompt for prompt, _ in server.sold)


def test_tokens_and_cost_are_the_servers_own_counts(toy, problems, tmp_path):
    settings = {**toy, "rollouts": 4, "fixed": True, "input_price": 1000, "output_price": 2000}
    first = measure(problems, tmp_path / "out", **settings)
    assert first.tokens.bought.model_dump() == {"samples": 40, "prompt": 100, "completion": 200}
    assert first.cost == pytest.approx(0.5)
    again = measure(problems, tmp_path / "out", **settings)
    assert (again.cost, again.tokens.reused) == (0, first.tokens.bought)


def test_concurrency_is_reached_and_not_passed(bought, server):
    together = threading.Barrier(5, timeout=20)

    def script(request):
        together.wait()
        time.sleep(0.01)

    server.script = script
    bought(sums(20), concurrency=5)
    assert server.most_in_flight == 5


def test_one_slow_problem_holds_up_no_other_and_order_is_kept(bought, server, tmp_path):
    rest_sent = threading.Event()
    waited = []

    def script(request):
        if len(server.requests) == 200:
            rest_sent.set()
        if "What is 1 " in prompt_of(request):
            waited.append(rest_sent.wait(60))

    server.script = script
    bought(sums(200), concurrency=2, rollouts=1)
    assert waited == [True]
    assert [row["question"] for row in kept(tmp_path / "out")] == [row["question"] for row in sums(200)]


def test_it_runs_inside_a_notebooks_event_loop(bought):
    async def cell():
        return bought(sums(2))

    assert asyncio.run(cell()) == 8
