"""What real providers and servers do, played by the scripted one. Each behaviour names where it is described."""

import logging
import threading
import time
from collections import Counter
from collections.abc import Callable
from typing import NamedTuple

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hardset import HardsetError
from hardset.pipeline import evaluate, measure
from hardset.progress import Meter
from hardset.rollout import retry
from hardset.rollout.engines.events import StreamedReply
from tests.support.files import kept, rejected
from tests.support.server import DROP, Reply, Server, Stream, error, event_text, events_of, prompt_of, reply, saying

WRONG = "So far I have \\boxed{0}"


@pytest.fixture
def run(problems, tmp_path, toy):
    def run(**settings):
        run.manifest = measure(problems, tmp_path / "out", **{**toy, "rollouts": 4, "fixed": True, **settings})
        run.notes = " ".join(run.manifest.notes)
        return kept(tmp_path / "out")

    return run


@pytest.fixture
def clean(run, server, tmp_path):
    rows = run(store=tmp_path / "clean")
    server.requests.clear()
    server.sold.clear()
    return rows


def at_first(fault):
    """Play the fault to each request the first time that it is sent."""
    seen = Counter()

    def script(server, request):
        key = (id(server), server.url, prompt_of(request), request.get("seed"))
        seen[key] += 1
        return fault(request) if seen[key] == 1 else None

    return script


def ending(reason):
    return at_first(lambda request: saying(request, WRONG, finish=reason))


def begun_and_then(*events):
    begun = {"choices": [{"index": 0, "delta": {"content": WRONG}, "finish_reason": None}]}
    return at_first(lambda request: Stream([begun, *events]))


def refusing(field, status, message, **more):
    return lambda server, request: error(status, message, **more) if field in request else None


def with_comments(server, request):
    return Stream([": OPENROUTER PROCESSING\n\n", *events_of(server.answer(request).body, request)])


def with_usage_in_every_event(server, request):
    *events, last, _ = events_of(server.answer(request).body, request)
    return Stream([*(each | {"usage": {"prompt_tokens": 10, "completion_tokens": 1}} for each in events), last])


def interleaved_with_crlf(server, request):
    *events, usage, _ = events_of(server.answer(request).body, request)
    in_turn = [events[first + step] for step in range(4) for first in range(0, len(events), 4)]
    return Stream(event_text(each).replace("data: ", "data:").replace("\n", "\r\n") for each in [*in_turn, usage])


def with_a_filter_report_first(server, request):
    report = {"id": "", "model": "", "choices": [], "prompt_filter_results": [{"prompt_index": 0}]}
    return Stream([report, *events_of(server.answer(request).body, request)])


def too_large(server, request):
    message = "Request too large for toy on tokens per min (TPM): Limit 3000, Requested 8200. The input or output "
    return error(429, message + "tokens must be reduced.", code="rate_limit_exceeded") if "n" in request else None


def with_no_template(server, request):
    message = "This tokenizer has no chat template, and there is no default one. You must provide a chat template."
    return error(400, message) if "messages" in request else None


class Behaviour(NamedTuple):
    source: str
    script: Callable
    note: str = ""


BEHAVIOURS = {
    "out of resources": Behaviour("DeepSeek's API reference, finish_reason", ending("insufficient_system_resource")),
    "aborted": Behaviour("DeepSeek's replies", ending("aborted")),
    "abort": Behaviour("vLLM, FinishReason; SGLang, FINISH_ABORT", ending("abort")),
    "repetition": Behaviour("vLLM, FinishReason", ending("repetition")),
    "filtered": Behaviour("the openai client, ChatCompletion.Choice", ending("content_filter")),
    "error": Behaviour("OpenRouter's API reference, finish_reason", ending("error")),
    "never finished": Behaviour("the openai client, ChatCompletionChunk.Choice", ending(None)),
    "error in a stream": Behaviour(
        "vLLM, create_streaming_error_response", begun_and_then({"error": {"message": "EngineDead", "code": 500}})
    ),
    "stream cut": Behaviour("any gateway that restarts", begun_and_then(DROP)),
    "stream ended early": Behaviour("any proxy that loses its upstream", begun_and_then()),
    "stream garbled": Behaviour("any proxy that truncates", begun_and_then('data: {"choices": [{"ind\n\n')),
    "comments": Behaviour("OpenRouter's guide to streaming", with_comments),
    "running usage": Behaviour("vLLM, continuous_usage_stats", with_usage_in_every_event),
    "choices in turn": Behaviour("vLLM with n; the server-sent events standard", interleaved_with_crlf),
    "no choices at first": Behaviour("Azure's guide to content filtering", with_a_filter_report_first),
    "overloaded": Behaviour("Anthropic's list of errors", at_first(lambda _: error(529, "Overloaded"))),
    "gateway timeout": Behaviour("Cloudflare's error 524", at_first(lambda _: Reply(524, "<html>timeout</html>"))),
    "too large": Behaviour("OpenAI's guide to rate limits", too_large),
    "no stream_options": Behaviour(
        "Azure before api-version 2024-09-01", refusing("stream_options", 400, "Unknown parameter: 'stream_options'.")
    ),
    "no streaming": Behaviour(
        "OpenAI, for some models",
        refusing("stream", 400, "Your organization must be verified to stream this model.", param="stream"),
        "refuses to stream",
    ),
    "no top_k": Behaviour(
        "OpenAI", refusing("top_k", 400, "Unrecognized request argument supplied: top_k"), "refuses top_k"
    ),
    "no chat template": Behaviour("vLLM, resolve_chat_template", with_no_template, "no chat template"),
}


@pytest.mark.parametrize("behaviour", BEHAVIOURS.values(), ids=BEHAVIOURS)
def test_each_behaviour_gives_the_rows_of_a_clean_run(run, clean, server, behaviour):
    server.script = lambda request: behaviour.script(server, request)
    assert run() == clean
    assert behaviour.note in run.notes
    assert run.manifest.tokens.bought.completion == 5 * len(server.sold) == 200


@pytest.mark.parametrize("reason", ["insufficient_system_resource", "repetition", None])
def test_a_reply_that_never_finishes_costs_its_row_and_is_no_sample(run, server, tmp_path, reason):
    server.script = lambda request: saying(request, WRONG, reason) if "What is 4 " in prompt_of(request) else None
    assert len(run(stream=bool(reason))) == 9
    assert [row["reason"] for row in rejected(tmp_path / "out")] == ["request_failed"]
    server.script = lambda request: None
    assert run()[3]["successes"] == 4


def test_a_flagged_prompt_costs_one_row_and_a_forbidden_key_ends_the_run(run, server, tmp_path, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-test")
    flagged = error(403, "toy requires moderation on OpenRouter. Your input was flagged", code=403)
    server.script = lambda request: flagged if "What is 1 " in prompt_of(request) else None
    assert len(run()) == 9
    server.script = lambda request: error(403, "Forbidden")
    with pytest.raises(HardsetError, match="refused the key"):
        run(seed=1)


class Billing:
    """This script bills `thinking` more tokens a sample. With `is_apart`, it leaves them out of completion_tokens."""

    def __init__(self, server, thinking, is_apart):
        self.server, self.thinking, self.is_apart, self.bills = server, thinking, is_apart, []
        server.script = self

    def __call__(self, request):
        got = self.server.answer(request)
        usage, thinking = got.body["usage"], self.thinking * request.get("n", 1)
        usage["total_tokens"] = usage["prompt_tokens"] + usage["completion_tokens"] + thinking
        usage["completion_tokens"] += 0 if self.is_apart else thinking
        self.bills.append(usage["total_tokens"])
        return got


@pytest.mark.parametrize("is_apart", [False, True], ids=["as OpenAI counts", "as xAI and Gemini count"])
@pytest.mark.parametrize("thinking", [95, 3000, 50_000])
@pytest.mark.parametrize("cap", [2_000, 40_000])
def test_the_cap_holds_on_what_is_billed(run, server, is_apart, thinking, cap):
    billing = Billing(server, thinking, is_apart)
    with pytest.raises(HardsetError, match="stopped at budget_dollars"):
        run(rollouts=64, max_tokens=100, input_price=1e6, output_price=1e6, budget_dollars=cap)
    assert sum(billing.bills) <= max(cap, billing.bills[0])
    assert thinking > 100 or cap / 2 < sum(billing.bills) <= cap


def test_reasoning_that_is_billed_apart_is_in_the_cost_and_the_user_is_told(run, server):
    billing = Billing(server, 3000, is_apart=True)
    run(max_tokens=100, input_price=1e6, output_price=1e6, budget_dollars=1e7)
    assert run.manifest.cost == sum(billing.bills)
    assert "can still be overspent" in run.notes


def test_a_gateway_that_cuts_silent_requests_is_survived_with_no_flag(run, clean, server):
    def gateway(request):
        if not request.get("stream"):
            return Reply(524, "<html>A timeout occurred</html>")
        return Stream(each for event in events_of(server.answer(request).body, request) for each in (0.005, event))

    server.script = gateway
    assert run() == clean
    assert len(server.requests) == 10


@pytest.mark.parametrize("is_restart", [False, True], ids=["503", "restart"])
def test_an_outage_is_waited_out_and_progress_says_so(run, clean, server, caplog, monkeypatch, is_restart):
    statuses, back = [], []

    def record_and_set(meter, name, value):
        statuses.append(value)
        object.__setattr__(meter, name, value)

    monkeypatch.setattr(Meter, "__setattr__", record_and_set)

    def come_back():
        server.script = lambda request: None
        if is_restart:
            back.append(Server(port=server.server_port))

    def go_down(request):
        if len(server.requests) == 3:
            threading.Timer(1, come_back).start()
            if is_restart:
                server.stop()
        if len(server.requests) < 3:
            return None
        return DROP if is_restart else error(503, "Service unavailable")

    server.script = go_down
    assert run(patience=0.05, outage_patience=30, concurrency=2) == clean
    assert "for it to come back" in caplog.text
    assert any("the server is down" in str(each) for each in statuses)
    for each in back:
        each.stop()


def test_a_rate_limit_does_not_discard_requests_that_are_generating(run, clean, server, monkeypatch):
    monkeypatch.setattr(retry, "RATE_LIMIT_SECONDS", 1)
    started = time.monotonic()

    def script(request):
        if "What is 1 " in prompt_of(request):
            return time.sleep(1.6)
        return error(429, "Slow down", {"retry-after": 0.1}) if time.monotonic() - started < 1.6 else None

    server.script = script
    assert run() == clean


def test_choices_that_share_a_seed_are_not_taken_for_samples(run, clean, server):
    def one_seed(request):
        text = "Let us think about it. " * 8 + server.answer(request, n=1).body["choices"][0]["message"]["content"]
        return saying(request, text)

    server.script = one_seed
    assert [row["successes"] for row in run()] == [row["successes"] for row in clean]
    assert "all the same" in run.notes


def test_a_model_that_changes_is_warned_of_even_between_commands(run, server):
    def serving(name):
        return lambda request: Reply(200, server.answer(request).body | {"model": name})

    server.script = serving("toy-2026-01")
    run()
    assert "Warning" not in run.notes
    server.script = serving("toy-2026-06")
    run(rollouts=8)
    assert "changed from toy-2026-01 to toy-2026-06" in run.notes


def test_a_setting_that_is_refused_or_ignored_is_never_dropped_in_silence(run, server):
    server.script = lambda request: refusing("top_k", 400, "Unknown parameter: 'top_k'.")(server, request)
    with pytest.raises(HardsetError, match="refuses the setting top_k=20"):
        run(top_k=20)
    server.script = lambda request: Reply(200, server.answer(request).body | {"system_fingerprint": "fp_ollama"})
    run(top_k=20)
    assert "Ollama ignores top_k" in run.notes


def test_eval_gives_up_its_own_temperature_for_a_reasoning_model_and_not_the_users(server, toy, problems, tmp_path):
    def script(request):
        names = [name for name in ("temperature", "top_p") if request.get(name, 1) != 1]
        return error(400, f"Unsupported value: '{names[0]}' is not supported.", param=names[0]) if names else None

    server.script = script
    manifest = evaluate(problems, tmp_path / "out", **toy)
    assert (manifest.settings["temperature"], manifest.counts.kept) == (1, 10)
    with pytest.raises(HardsetError, match=r"temperature=0\.6"):
        evaluate(problems, tmp_path / "own", temperature=0.6, **toy)


def test_an_azure_url_keeps_its_query_and_sends_the_key_as_azure_wants(run, clean, server, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "azure-key")
    path = "/openai/deployments/toy/chat/completions?api-version=2024-10-21"
    assert run(base_url=server.url.removesuffix("/v1") + path) == clean
    assert path in server.paths
    assert server.last_headers["api-key"] == "azure-key"


def test_two_commands_on_one_store_are_warned(run, server, problems, toy, tmp_path, caplog):
    def start_another(request):
        server.script = lambda request: None
        measure(problems, tmp_path / "other", rollouts=1, **toy)

    server.script = start_another
    with caplog.at_level(logging.WARNING):
        run()
    assert "paid for twice" in caplog.text


@given(st.lists(st.text(), min_size=1, max_size=3), st.integers(1, 50))
def test_a_stream_is_put_together_however_it_is_cut(texts, size):
    body = reply(*({"content": text} for text in texts)).body
    sent = "".join(map(event_text, events_of(body, {"stream_options": {"include_usage": True}}))).encode()
    stream = StreamedReply()
    for start in range(0, len(sent), size):
        stream.feed(sent[start : start + size])
    assert stream.whole() == body
