import time

import pytest

from hardset import HardsetError
from hardset.pipeline import measure
from tests.support.files import hardset, kept, sums, write_jsonl
from tests.support.server import Handler, Server, error


@pytest.fixture
def other():
    server = Server()
    yield server
    server.stop()


@pytest.fixture
def many(tmp_path):
    return write_jsonl(tmp_path / "many.jsonl", sums(40))


@pytest.fixture
def expected(many, tmp_path):
    server = Server()
    measure(many, tmp_path / "one", model="toy", base_url=server.url, store=tmp_path / "own-store")
    server.stop()
    return kept(tmp_path / "one")


def test_the_faster_server_takes_more(many, expected, server, other, tmp_path):
    other.script = lambda request: time.sleep(0.5)
    urls = ["--base-url", server.url, "--base-url", f"{other.url}/"]
    result = hardset("measure", many, "--out", tmp_path / "out", "--model", "toy", "--concurrency", 4, *urls)
    assert kept(tmp_path / "out") == expected, result.stderr
    assert len(server.requests) > 2 * len(other.requests) > 0


@pytest.mark.parametrize("fault", ["absent", "dies", "fails", "limits"])
def test_a_bad_server_is_routed_round(many, expected, server, other, tmp_path, fault):
    def dying(request):
        if len(other.requests) > 5:
            other.stop()

    scripts = {"dies": dying, "fails": lambda _: error(502, "bad gateway"), "limits": lambda _: error(429, "slow down")}
    if fault == "absent":
        other.stop()
    other.script = scripts.get(fault)
    measure(many, tmp_path / "out", model="toy", base_url=[other.url, server.url], concurrency=4)
    assert kept(tmp_path / "out") == expected
    assert len(other.requests) < 20


def test_one_that_comes_back_is_used_again(many, server, other, tmp_path):
    server.script = lambda request: time.sleep(0.05)
    other.script = lambda request: error(503, "starting") if len(other.requests) < 3 else None
    measure(many, tmp_path / "out", model="toy", base_url=f"{other.url}, {server.url}", concurrency=2)
    assert len(other.requests) > 20


def test_a_dead_server_does_not_end_the_wait_for_a_busy_one(many, expected, server, other, tmp_path):
    other.stop()
    until = time.monotonic() + 2.5
    server.script = lambda request: error(429, "slow down") if time.monotonic() < until else None
    measure(many, tmp_path / "out", model="toy", base_url=[other.url, server.url], concurrency=8, patience=1)
    assert kept(tmp_path / "out") == expected


def test_a_proxy_is_not_shown_the_key(problems, server, tmp_path, monkeypatch):
    seen = []

    def connect(handler):
        seen.append(str(handler.headers))
        handler.send(error(403, "no"))

    monkeypatch.setattr(Handler, "do_CONNECT", connect, raising=False)
    monkeypatch.setenv("https_proxy", server.url.removesuffix("/v1"))
    monkeypatch.setenv("no_proxy", "")
    monkeypatch.setenv("OPENAI_API_KEY", "sk-secret")
    with pytest.raises(HardsetError, match="the proxy answered HTTP 403"):
        measure(problems, tmp_path / "out", model="toy", base_url=server.url.replace("http", "https"))
    assert seen
    assert "sk-secret" not in "".join(seen)


def test_the_run_ends_when_all_are_dead(many, server, other, tmp_path):
    server.stop()
    other.stop()
    with pytest.raises(HardsetError, match="cannot reach"):
        measure(many, tmp_path / "out", model="toy", base_url=[server.url, other.url])
