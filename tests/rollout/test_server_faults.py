"""The faults of real servers. Each recoverable fault must end in exactly the rows of a clean run."""

import random
import socket
import time
from itertools import count

import pytest

from hardset import HardsetError
from hardset.pipeline import measure
from tests.support.files import kept, rejected, sums, write_jsonl
from tests.support.server import DROP, Reply, error, prompt_of, reply, saying


@pytest.fixture
def run(problems, tmp_path, toy):
    def run(**settings):
        measure(problems, tmp_path / "out", **{**toy, "rollouts": 4, "fixed": True, **settings})
        return kept(tmp_path / "out")

    return run


@pytest.fixture
def clean(run, server, tmp_path):
    rows = run(store=tmp_path / "clean")
    assert {row["band"] for row in rows} >= {"unsolved", "easy"}
    server.requests.clear()
    server.sold.clear()
    return rows


def sometimes(fault):
    rng = random.Random(0)
    return lambda request: fault if rng.random() < 1 / 3 else None


@pytest.mark.parametrize(
    "fault",
    [
        error(500, "oops"),
        error(503, "overloaded"),
        error(429, "slow down", type="rate_limit_error"),
        Reply(502, "<html>Bad gateway</html>"),
        Reply(200, "<html>a proxy's page</html>"),
        Reply(200, {"choices": []}),
        Reply(200, {"choices": [None]}),
        Reply(200, {"error": {"message": "upstream failed", "code": 502}}),
        DROP,
    ],
    ids=["500", "503", "429", "html 502", "html 200", "no choices", "null choice", "error in a 200", "dropped"],
)
def test_a_third_of_requests_failing_changes_nothing(run, clean, server, fault):
    server.script = sometimes(fault)
    assert run() == clean
    assert len(server.requests) > 10
    assert len(server.sold) == 40


def test_n_ignored(run, clean, server):
    server.script = lambda request: server.answer(request, n=1)
    assert run() == clean
    assert len(server.sold) == 40


@pytest.mark.parametrize(
    "refusal",
    [
        error(400, "Unsupported value", param="n"),
        error(400, "'n' : number must be at most 1"),
        error(500, "Only one completion choice is allowed"),
        error(422, "no reason given"),
    ],
)
def test_n_refused(run, clean, server, refusal):
    server.script = lambda request: refusal if "n" in request else None
    assert run(concurrency=1) == clean
    assert sum("n" in request for request in server.requests) <= 2


def test_retry_after_is_honoured_by_every_request(run, clean, server):
    times = []

    def script(request):
        times.append(time.monotonic())
        return error(429, "slow down", {"Retry-After": "1"}) if len(times) == 1 else None

    server.script = script
    assert run(concurrency=1) == clean
    assert min(times[1:]) - times[0] >= 1


def test_a_rate_limit_of_hours_ends_the_run(run, server):
    server.script = lambda request: error(429, "daily limit", {"Retry-After": "7200"})
    with pytest.raises(HardsetError, match=r"daily limit.*again later"):
        run()


def test_neutral_settings_are_sent_so_that_no_model_default_applies(run, server):
    run(temperature=0.6, top_k=20)
    sent = {key: value for key, value in server.requests[0].items() if key not in ("messages", "seed")}
    assert sent == {
        "model": "toy",
        "n": 4,
        "max_tokens": 2048,
        "temperature": 0.6,
        "top_p": 1,
        "top_k": 20,
        "min_p": 0,
        "repetition_penalty": 1,
        "presence_penalty": 0,
        "frequency_penalty": 0,
        "stream": True,
        "stream_options": {"include_usage": True},
    }


def reasoning_model(request):
    if "max_tokens" in request:
        return error(400, "'max_tokens' is not supported. Use 'max_completion_tokens' instead.", param="max_tokens")
    for name in request.keys() - {"model", "messages", "seed", "max_completion_tokens"}:
        return error(400, f"Unsupported parameter: '{name}'.", param=name)
    return None


def test_a_strict_server_gets_only_what_it_takes(run, clean, server):
    server.script = reasoning_model
    assert run() == clean
    assert server.requests[-1]["max_completion_tokens"] == 2048


def test_a_users_setting_is_never_dropped(run, server):
    server.script = reasoning_model
    with pytest.raises(HardsetError, match=r"refuses the setting temperature=0\.6"):
        run(temperature=0.6)
    assert not server.sold


def test_seeds_can_be_turned_off(run, server):
    run(send_seed=False)
    assert not any("seed" in request for request in server.requests)


def test_a_refused_seed_is_dropped_with_a_warning(run, server, caplog):
    server.script = lambda request: error(400, 'Unknown name "seed"') if "seed" in request else None
    assert len(run()) == 10
    assert "refuses seeds" in caplog.text


@pytest.mark.parametrize(
    ("message", "finish", "successes", "truncated"),
    [
        ({"content": None, "reasoning": "So \\boxed{101}"}, "stop", 1, 0),
        ({"content": None, "reasoning_content": "So \\boxed{101}"}, "stop", 1, 0),
        ({"content": None, "reasoning": "So \\boxed{101}"}, "length", 0, 1),
        ({"content": None}, "length", 0, 1),
        ({"content": "\\boxed{101}", "reasoning": "Maybe \\boxed{7}"}, "stop", 1, 0),
        ({"content": "I cannot tell.", "reasoning": "Maybe \\boxed{101}"}, "stop", 0, 0),
        ({"content": "<think>Maybe \\boxed{101}</think>It is 7."}, "stop", 0, 0),
        ({"content": "Maybe \\boxed{7}</think>It is 101."}, "stop", 1, 0),
        ({"content": "<think>Maybe \\boxed{101}"}, "stop", 0, 0),
        ({"content": "\\boxed{101} and then"}, "length", 0, 1),
        ({"content": [{"type": "text", "text": "\\boxed{101}"}]}, "stop", 1, 0),
        ({"content": "\ud83d \\boxed{101}"}, "stop", 1, 0),
        ({"content": ""}, "stop", 0, 0),
    ],
)
def test_where_the_answer_is_read_from(run, server, message, finish, successes, truncated):
    server.script = lambda request: reply(message, finish=finish)
    (row,) = run(limit=1, rollouts=1)
    assert (row["rollouts"], row["successes"], row["truncated"]) == (1, successes, truncated)


def test_a_null_choice_is_bought_again_and_its_siblings_are_kept(run, clean, server):
    def script(request):
        result = server.answer(request)
        if request.get("n") == 4:
            result.body["choices"][1]["message"]["content"] = None
        return result

    server.script = script
    assert run() == clean
    assert len(server.sold) == 50


@pytest.mark.parametrize(
    ("fault", "reason"),
    [
        (error(400, "This model's maximum context length is 512 tokens.", param="input_tokens"), "prompt_too_long"),
        (error(400, "Too much", code="context_length_exceeded"), "prompt_too_long"),
        (error(500, "the request exceeds the available context size"), "prompt_too_long"),
        (Reply(413, "Request Entity Too Large"), "prompt_too_long"),
        (error(400, "Flagged", code="content_filter"), "request_failed"),
        (error(400, "cannot process this input"), "request_failed"),
        (error(500, "crashed on this input"), "request_failed"),
        (reply({"content": None}), "request_failed"),
        (reply({"content": "It is"}, finish="abort"), "request_failed"),
        (DROP, "request_failed"),
    ],
)
def test_a_row_that_always_fails_is_rejected_and_never_scored(run, clean, server, tmp_path, fault, reason):
    server.script = lambda request: fault if "What is 3 " in prompt_of(request) else None
    for _ in range(2):  # the second time it is the only request, and must not be taken for a dead server
        assert run(patience=0.2) == clean[:2] + clean[3:]
        (row,) = rejected(tmp_path / "out")
        assert (row["question"], row["reason"], row["pass_rate"]) == ("What is 3 + 100?", reason, None)
    server.script = lambda request: None
    assert run() == clean


def test_one_bad_row_does_not_change_how_the_rest_are_asked(run, server):
    server.script = lambda request: error(400, "no") if "What is 1 " in prompt_of(request) else None
    run(concurrency=1)
    assert {"n", "top_k", "seed"} <= server.requests[-1].keys()


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        (error(401, "Incorrect API key"), "wants a key.*OPENAI_API_KEY"),
        (error(404, "The model does not exist"), r"has no model 'toy' \(it serves toy\)"),
        (error(400, "Bad", code="model_not_found"), "has no model 'toy'"),
        (error(429, "You exceeded your quota", type="insufficient_quota"), "credit .* is spent"),
        (error(429, "You exceeded your quota", code="insufficient_quota"), "credit .* is spent"),
        (error(402, "Payment required"), "credit .* is spent"),
    ],
)
def test_a_final_error_ends_the_run_at_once_and_resumably(run, clean, server, tmp_path, fault, message):
    numbers = count()
    server.script = lambda request: fault if next(numbers) >= 4 else None
    with pytest.raises(HardsetError, match=message):
        run(concurrency=2)
    assert len(server.requests) <= 6
    server.script = lambda request: None
    assert run() == clean
    assert len(server.sold) == 40


@pytest.mark.parametrize("fault", [error(500, "engine is dead"), DROP], ids=["500", "dropped"])
def test_a_server_that_fails_every_request_ends_the_run(run, server, tmp_path, fault):
    server.script = lambda request: fault
    with pytest.raises(HardsetError, match="check the server"):
        run(patience=0.2)
    assert not (tmp_path / "out" / "manifest.json").exists()


def test_a_server_that_dies_midway_ends_the_run(run, server):
    server.script = lambda request: server.stop() if len(server.requests) == 4 else None
    with pytest.raises(HardsetError, match="cannot reach"):
        run(patience=0.3, concurrency=1)


def test_a_server_that_was_never_there_is_not_waited_for(run):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        with pytest.raises(HardsetError, match="cannot reach"):
            run(base_url=f"http://127.0.0.1:{closed.getsockname()[1]}/v1", patience=3600)


def test_a_server_that_never_replies_is_a_failure(run, server):
    server.script = lambda request: time.sleep(0.5)
    with pytest.raises(HardsetError, match="no reply within the timeout"):
        run(timeout=0.05, limit=1)


def test_when_only_the_probe_works_the_run_ends_early(server, toy, tmp_path):
    server.script = lambda request: saying(request, None) if "What is" in prompt_of(request) else None
    with pytest.raises(HardsetError, match="requests all failed"):
        measure(write_jsonl(tmp_path / "in.jsonl", sums(500)), tmp_path / "out", **toy, rollouts=1, patience=0)
    assert len(server.requests) < 500


def test_a_key_reaches_the_server_and_nothing_else(run, server, tmp_path, monkeypatch, caplog):
    key = "sk-test-0123456789"
    monkeypatch.setenv("MY_KEY", key)
    server.script = lambda request: error(400, f"too many tokens for {key}") if " 3 " in prompt_of(request) else None
    run(api_key_env="MY_KEY")
    assert server.keys == {f"Bearer {key}"}
    assert "[key]" in rejected(tmp_path / "out")[0]["detail"]
    server.script = lambda request: error(401, f"Incorrect API key provided: {key}")
    with pytest.raises(HardsetError, match=r"refused the key in \$MY_KEY") as raised:
        run(api_key_env="MY_KEY")
    assert key not in str(raised.value) + caplog.text
    assert not any(key.encode() in path.read_bytes() for path in tmp_path.rglob("*") if path.is_file())
