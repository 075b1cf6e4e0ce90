"""Near misses of a benchmark's problems stay kept, and are listed for a person to read."""

import pyarrow.parquet as pq
import pytest

from hardset import HardsetError, pipeline
from hardset.data.figures import BenchmarkHits
from hardset.data.manifest import Counts, Manifest
from tests.support.files import hardset, kept, sums, write_jsonl

ITEM = (
    "Two players take turns to remove either 1 token or 4 tokens from a stack, and whoever removes the last token "
    "wins. <b>Zebediah</b> goes second. For how many $n$ up to 3035 has he a strategy that guarantees a win?"
)
EXAM = [
    {"question": ITEM, "answer": "1214"},
    {"question": "What is the area of a circle of radius 9?", "answer": "81\\pi"},
]
REWORDED = {
    "question": "People alternately pick one or four pebbles off a heap, <i>victory</i> going to the final picker. "
    "Count the heap sizes, at most 3035, at which moving first is hopeless against perfect opposition. "
    "Both contestants, seated beside a quiet lake, know the rules thoroughly and never blunder or grow tired.",
    "answer": "1214",
}
UNRELATED = {"question": "A farm has 607 hens, and each lays 2 eggs. How many eggs are there?", "answer": "1214"}


@pytest.fixture
def exam(tmp_path):
    return write_jsonl(tmp_path / "exam.jsonl", EXAM)


def doubtful(folder):
    return [row for path in sorted(folder.glob("doubtful/*")) for row in pq.read_table(path).to_pylist()]


def test_a_free_rewording_is_kept_and_listed_beside_its_item(exam, tmp_path):
    rows, out = write_jsonl(tmp_path / "in.jsonl", [UNRELATED, REWORDED, EXAM[1]]), tmp_path / "out"
    manifest = pipeline.curate(rows, out, against=exam)
    (listed,) = doubtful(out)
    assert listed.pop("score") < 0.5 <= listed.pop("resemblance")
    assert listed == REWORDED | {
        "id": kept(out)[1]["id"],
        "benchmark": "exam.jsonl",
        "item": "exam.jsonl line 1",
        "item_question": ITEM,
        "item_answer": "1214",
    }
    assert manifest.stats["benchmarks"] == {"exam.jsonl": {"problems": 2, "hits": 1, "doubtful": 1}}
    assert pipeline.export(out, tmp_path / "next").counts.input == 2


def test_only_kept_rows_are_listed(exam, tmp_path):
    rows = [REWORDED, REWORDED, REWORDED | {"question": REWORDED["question"] + " ![](heap.png)"}]
    manifest = pipeline.curate(write_jsonl(tmp_path / "in.jsonl", rows), tmp_path / "out", against=exam)
    assert manifest.counts.reasons == {"duplicate": 1, "missing_figure": 1}
    assert len(doubtful(tmp_path / "out")) == 1


def test_a_row_that_only_a_raised_threshold_keeps_is_listed(exam, tmp_path):
    rows = write_jsonl(tmp_path / "in.jsonl", [{"question": ITEM.replace("tokens", "coins"), "answer": "1214"}])
    assert pipeline.curate(rows, tmp_path / "out", against=exam).counts.kept == 0
    assert pipeline.curate(rows, tmp_path / "out", against=exam, contamination_threshold=1).counts.kept == 1
    assert 0.5 < doubtful(tmp_path / "out")[0]["score"] < 1


def test_a_gold_too_long_to_print_is_compared(tmp_path):
    exam = write_jsonl(tmp_path / "exam.jsonl", [EXAM[0] | {"answer": "2^{20000}"}])
    rows = write_jsonl(tmp_path / "in.jsonl", [REWORDED | {"answer": "2^{20000}"}])
    assert pipeline.curate(rows, tmp_path / "out", against=exam).stats["benchmarks"]["exam.jsonl"]["doubtful"] == 1


def test_an_earlier_list_goes_and_a_users_folder_stays(exam, tmp_path):
    rows, out = write_jsonl(tmp_path / "in.jsonl", [REWORDED]), tmp_path / "out"
    pipeline.curate(rows, out, against=exam)
    with pytest.raises(HardsetError, match="would overwrite the input"):
        pipeline.curate(out / "doubtful", out)
    pipeline.curate(rows, out)
    assert not (out / "doubtful").exists()
    (tmp_path / "mine" / "doubtful").mkdir(parents=True)
    with pytest.raises(HardsetError, match="hardset did not write it"):
        pipeline.curate(rows, tmp_path / "mine")


def test_the_summary_and_the_report_show_it_and_the_cards_only_count_it(exam, tmp_path):
    write_jsonl(tmp_path / "in.jsonl", [REWORDED, UNRELATED])
    (tmp_path / "recipe.toml").write_text('input = "in.jsonl"\n[curate]\nagainst = ["exam.jsonl"]\n[export]')
    run = tmp_path / "run"
    summary = hardset("run", tmp_path / "recipe.toml", "--out", run).stdout
    assert "1 kept row may be a benchmark's problem in other words." in summary
    assert "--only doubtful" in summary
    page = (run / "report.html").read_text()
    assert "&lt;b&gt;Zebediah" in page
    assert "<b>Zebediah" not in page
    assert "<i>victory" not in page
    for card in (run / "README.md", run / "export" / "README.md"):
        assert "and were kept: 1." in card.read_text()
    assert "Zebediah" not in (run / "README.md").read_text() + (run / "export" / "README.md").read_text()
    assert doubtful(run / "export") == []


def test_augment_lists_a_row_and_its_rewrites(exam, tmp_path):
    rows = write_jsonl(tmp_path / "in.jsonl", [REWORDED, UNRELATED])
    pipeline.augment(rows, tmp_path / "out", aspects="certified", against=exam)
    family = [row["id"] for row in kept(tmp_path / "out") if "pebbles" in row["question"]]
    assert [row["id"] for row in doubtful(tmp_path / "out")] == family != []


def test_the_jobs_of_an_audit_share_one_list_and_look_up_the_originals(exam, tmp_path):
    originals = [REWORDED | {"question": f"{name} asks this. {REWORDED['question']}"} for name in ("Ann", "Bob")]
    rows = [
        {"original": row["question"], "rewrite": f"It is a rainy day. {row['question']}", "answer": row["answer"]}
        for row in (originals[0], *sums(6), originals[1])
    ]
    pairs, out = write_jsonl(tmp_path / "in.jsonl", rows), tmp_path / "out"
    for shard in ("0/2", "1/2"):
        pipeline.audit(pairs, out, against=exam, shard=shard)
    assert Manifest.read(out).stats["benchmarks"]["exam.jsonl"]["doubtful"] == len(doubtful(out)) == 2
    assert len(list(out.glob("doubtful/*"))) == 2
    assert "Near a benchmark" in pipeline.report(out).read_text()
    pipeline.audit(pairs, out, shard="0/2")
    assert doubtful(out) == []


def test_figures_without_the_count_open_and_merge():
    old, new = BenchmarkHits(problems=2, hits=1), BenchmarkHits(problems=2, hits=0, doubtful=3)
    counts = [Counts(input=1, added=0, kept=1, rejected=0, reasons={})] * 2
    assert BenchmarkHits.merged([old, new], counts) == BenchmarkHits(problems=2, hits=1, doubtful=3)
