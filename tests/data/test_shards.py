import json
import random
import tracemalloc

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hardset import HardsetError
from hardset.data.problem import COLUMNS, Problem, problem_id
from hardset.data.schema import SCHEMA
from hardset.data.shards import ShardWriter
from hardset.pipeline import curate, export, measure
from tests.support.files import kept, rejected, sums, write_jsonl


def test_the_record_and_the_schema_agree():
    assert tuple(SCHEMA.names) == COLUMNS


def test_ids_never_change():
    assert problem_id("What is 1 + 1?") == "57fb8ba9d87579cd"


@given(st.text(), st.text(), st.text())
def test_an_id_ignores_the_gold_and_spacing(question, one, other):
    assert Problem.new(question, one).id == Problem.new(f" {question}\n".replace(" ", "  "), other).id


def test_an_id_covers_all_that_the_model_sees():
    pictures = [[{"bytes": content, "path": None}] for content in (b"a", b"b")]
    variants = [{}, {"starter_code": "def f():"}, {"prefix": "def f():"}, *({"images": each} for each in pictures)]
    assert len({Problem.new("Q", "1", **variant).id for variant in variants}) == len(variants)


def test_code_tests_and_images_survive_a_stage(tmp_path):
    tests = dict.fromkeys(field.name for field in SCHEMA.field("tests").type)
    tests |= {
        "kind": "function",
        "entry_point": "f",
        "cases": [{"input": json.dumps([10**40, [1, "a"]]), "output": "1"}],
    }
    problem = Problem.new("Q", "1", images=[{"bytes": b"\x89PNG", "path": "a.png"}])
    other = Problem.new("R", "1", tests=tests)
    writer = ShardWriter(tmp_path / "in" / "part", pa.schema([]), [], 10**6)
    writer.write(problem)
    writer.write(other)
    writer.finish()
    curate(tmp_path / "in", tmp_path / "out")
    rows = kept(tmp_path / "out") + rejected(tmp_path / "out")
    assert [{name: row[name] for name in COLUMNS} for row in rows] == [problem.row(), other.row()]


def noisy(count, size):
    rng = random.Random(0)
    return [{"question": f"What is 4 + 1? {rng.randbytes(size // 2).hex()}", "answer": "5"} for _ in range(count)]


def test_shards_are_bounded_share_a_schema_and_are_all_in_the_manifest(tmp_path):
    path, out = write_jsonl(tmp_path / "in.jsonl", noisy(300, 4000)), tmp_path / "out"
    manifest = curate(path, out, shard_mb=0.1)
    files = sorted((out / "data").iterdir())
    assert len(files) > 5
    assert max(file.stat().st_size for file in files) <= 100_000
    assert {pq.read_schema(file) == SCHEMA for file in files} == {True}
    assert [out / shard.path for shard in manifest.shards[:-1]] == files
    assert sum(shard.rows for shard in manifest.shards) == 300
    curate(path, out, limit=1)
    assert len(list((out / "data").iterdir())) == 1


def test_a_stage_does_not_hold_the_datasets_text(toy, tmp_path):
    measure(write_jsonl(tmp_path / "warm.jsonl", sums(1)), tmp_path / "warm", **toy)
    path = write_jsonl(tmp_path / "in.jsonl", [row | {"notes": "x" * 50_000} for row in sums(600)])
    tracemalloc.start()
    curate(path, tmp_path / "out", shard_mb=4)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < path.stat().st_size / 5


def test_formats_from_a_newer_version_are_refused(problems, tmp_path):
    out = tmp_path / "out"
    curate(problems, out)
    shard = out / "data" / "train-00000.parquet"
    pq.write_table(pq.read_table(shard).replace_schema_metadata({"hardset.format": "3"}), shard)
    with pytest.raises(HardsetError, match=r"train-00000\.parquet has format 3.*upgrade"):
        curate(out, tmp_path / "next")
    (out / "manifest.json").write_text('{"format_version": 2, "hardset_version": "9"}')
    for input, target in ((out, tmp_path / "next"), (problems, out)):
        with pytest.raises(HardsetError, match=r"manifest\.json has format 2"):
            curate(input, target)


def test_nothing_that_is_not_the_stages_own_is_overwritten(problems, toy, tmp_path):
    mine = write_jsonl(tmp_path / "project" / "data" / "mine.jsonl", sums(1))
    with pytest.raises(HardsetError, match="hardset did not write it"):
        curate(problems, tmp_path / "project")
    assert list((tmp_path / "project").rglob("*")) == [mine.parent, mine]
    curate(problems, tmp_path / "out")
    with pytest.raises(HardsetError, match="would overwrite the input"):
        curate(tmp_path / "out", tmp_path / "out")
    with pytest.raises(HardsetError, match="holds the output of `hardset curate`"):
        measure(problems, tmp_path / "out", **toy)
    with pytest.raises(HardsetError, match="is a file"):
        curate(problems, mine)
    assert len(kept(tmp_path / "out")) == 10


def test_a_failed_run_leaves_the_last_result_and_an_unfinished_one_is_no_input(problems, toy, server, tmp_path):
    measure(problems, tmp_path / "out", **toy)
    before = kept(tmp_path / "out")
    server.stop()
    for out in ("out", "unfinished"):
        with pytest.raises(HardsetError, match="cannot reach"):
            measure(problems, tmp_path / out, **toy, seed=1)
    assert kept(tmp_path / "out") == before
    with pytest.raises(HardsetError, match="did not finish"):
        curate(tmp_path / "unfinished", tmp_path / "next")


def test_a_flipped_bit_in_a_shard_is_never_read_as_other_rows_unannounced(problems, tmp_path):
    curate(problems, tmp_path / "curate")
    (shard,) = (tmp_path / "curate" / "data").glob("*.parquet")
    whole, outcomes = shard.read_bytes(), set()
    for place in range(40, len(whole) // 8, 53):
        shard.write_bytes(whole[:place] + bytes([whole[place] ^ 4]) + whole[place + 1 :])
        try:
            notes = export(tmp_path / "curate", tmp_path / "export").notes
        except HardsetError as error:
            outcomes.add("checksum" if "does not match its checksum" in str(error) else "unreadable")
        else:
            assert any("not as its stage wrote it" in note for note in notes)
    assert "checksum" in outcomes
