import sqlite3
from contextlib import closing

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hardset import HardsetError
from hardset.rollout.engines.complaints import retry_after
from hardset.rollout.engines.watch import ReplyMonitor
from hardset.rollout.request import Completion, Request, conditions
from hardset.rollout.settings import Generation
from hardset.rollout.store.writer import Store

REQUEST = Request(conditions("server:toy@", Generation(temperature=0.6)), [{"role": "user", "content": "1 + 1?"}])


def sample(text="2"):
    return Completion(text, "thinking", "stop", 3, 4)


def test_keys_and_seeds_never_change():
    """Users' existing stores file their samples under these keys and seeds."""
    assert REQUEST.conditions == {"format": 1, "model": "server:toy@", "max_tokens": 2048, "temperature": 0.6}
    assert (REQUEST.key.hex(), REQUEST.seed("select", 0)) == ("bc3c077282c7cb9fe4fda369e6ab11f7", 1873936329)


def test_streams_and_indices_have_seeds_of_their_own():
    assert len({REQUEST.seed(stream, index) for stream in ("select", "report") for index in range(100)}) == 200


@given(text=st.text())
def test_any_text_comes_back_as_it_went_in(tmp_path_factory, text):
    folder = tmp_path_factory.mktemp("store")
    with closing(Store(folder)) as store:
        store.put_samples(REQUEST, "select", {0: sample(text), 5: sample()})
    with closing(Store(folder)) as store:
        assert store.samples(REQUEST, "select", 5) == {0: sample(text)}
        assert store.samples(REQUEST, "report", 5) == {}


def test_each_writer_has_a_file_of_its_own_and_reads_the_others(tmp_path):
    with closing(Store(tmp_path)) as first, closing(Store(tmp_path)) as second:
        first.put_samples(REQUEST, "select", {0: sample("first")})
        first.commit()
        second.put_samples(REQUEST, "select", {0: sample("second"), 1: sample()})
        second.commit()
        assert second.samples(REQUEST, "select", 2) == {0: sample("first"), 1: sample()}
    with closing(Store(tmp_path)) as later:
        assert later.samples(REQUEST, "select", 2) == {0: sample("first"), 1: sample()}
    assert len(list(tmp_path.glob("*.sqlite"))) == 2
    assert not list(tmp_path.glob("*-wal"))


def test_samples_are_found_among_many_files(tmp_path):
    requests = [Request(REQUEST.conditions, [{"role": "user", "content": str(number)}]) for number in range(9)]
    stores = [Store(tmp_path) for _ in range(8)]
    for number, store in enumerate(stores):
        store.put_samples(requests[number], "select", {0: sample(f"first of {number}")})
        store.put_samples(requests[(number + 1) % 8], "select", {1: sample()})
        store.close()
    with closing(Store(tmp_path)) as store:
        found = [store.samples(request, "select", 2) for request in requests]
    assert found == [*({0: sample(f"first of {number}"), 1: sample()} for number in range(8)), {}]


def test_a_newer_format_is_refused_and_left_alone(tmp_path):
    Store(tmp_path).close()
    (path,) = tmp_path.glob("*.sqlite")
    with closing(sqlite3.connect(path)) as db:
        db.execute("PRAGMA user_version = 99")
    before = path.read_bytes()
    with pytest.raises(HardsetError, match=r"format 99.*upgrade hardset"):
        Store(tmp_path)
    assert path.read_bytes() == before


def test_a_damaged_file_is_named(tmp_path):
    (tmp_path / "writer-0003.sqlite").write_bytes(b"not a database" * 100)
    with pytest.raises(HardsetError, match=r"writer-0003\.sqlite is damaged"):
        Store(tmp_path)


@given(st.lists(st.text(max_size=30), min_size=1, max_size=8), st.integers(1, 10**6))
def test_a_requests_tokens_are_shared_out_exactly(texts, total):
    choices = [{"message": {"content": text}, "finish_reason": "stop"} for text in texts]
    reply = {"choices": choices, "usage": {"prompt_tokens": 7, "completion_tokens": total}}
    samples = ReplyMonitor().samples(reply, len(texts), Generation(temperature=0))
    assert sum(sample.completion_tokens for sample in samples) == total
    assert sum(sample.prompt_tokens for sample in samples) == 7


@pytest.mark.parametrize(
    ("headers", "seconds"),
    [
        ({"retry-after": "2"}, 2),
        ({"retry-after-ms": "250", "retry-after": "1"}, 0.25),
        ({"retry-after": "Wed, 21 Oct 2015 07:28:00 GMT"}, 0),
        ({"retry-after": "soon"}, None),
        ({"retry-after": "nan"}, None),
        ({}, None),
    ],
)
def test_retry_after(headers, seconds):
    assert retry_after(headers) == seconds
