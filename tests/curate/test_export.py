import datasets
import pytest
from huggingface_hub import DatasetCard

from hardset import HardsetError
from hardset.pipeline import export, grade, measure
from tests.support.files import kept, sums, write_jsonl


def test_the_prompt_is_the_one_that_was_measured(server, toy, tmp_path):
    template = tmp_path / "prompt.jinja"
    template.write_text("Solve: {{ question }}\n", encoding="utf-8-sig")
    rows = [{"question": "What is 4 + 1? {{ 7 * 7 }} {% raw %}", "answer": "5"}]
    measure(write_jsonl(tmp_path / "in.jsonl", rows), tmp_path / "m", **toy, prompt=str(template), system="Be brief.")
    template.unlink()
    export(tmp_path / "m", tmp_path / "out")
    (row,) = kept(tmp_path / "out")
    assert row["prompt"] == server.requests[0]["messages"]
    assert row["prompt"][1]["content"] == "Solve: What is 4 + 1? {{ 7 * 7 }} {% raw %}"
    export(tmp_path / "out", tmp_path / "again")
    assert kept(tmp_path / "again") == [row]


def test_datasets_opens_the_folder_by_its_card(toy, problems, tmp_path):
    measure(problems, tmp_path / "m", **toy)
    export(tmp_path / "m", tmp_path / "out", license="mit")
    loaded = datasets.load_dataset(str(tmp_path / "out"), split="train", cache_dir=str(tmp_path / "cache"))
    assert loaded.to_list() == kept(tmp_path / "out")
    card = DatasetCard.load(tmp_path / "out" / "README.md")
    assert card.data.license == "mit"
    assert "| measure | policy | toy | 160 | 800 |" in card.text
    assert "| unsolved | no success | 2 |" in card.text
    assert str(tmp_path) not in card.content
    assert toy["base_url"] not in card.content


def test_users_text_stays_text_in_the_card(toy, tmp_path):
    nasty = "<b>x|y [a](b) {{ 1 }}"
    path = write_jsonl(tmp_path / f"{nasty}.jsonl", sums(2))
    measure(path, tmp_path / "m", **toy | {"model": nasty}, prompt="```\n<script>{{ question }}")
    export(tmp_path / "m", tmp_path / "out", title=f"{nasty}\n---\nlicense: other")
    card = DatasetCard.load(tmp_path / "out" / "README.md")
    assert (card.data.pretty_name, card.data.license) == (f"{nasty}\n---\nlicense: other", None)
    assert not any(markup in card.text for markup in ("<b>", "x|y", "[a]", "\n<script>"))


def test_grade_keeps_every_row(tmp_path):
    pairs = [("4", "\\boxed{4}"), ("4", "It is 5."), ("4", None), ("", "4"), ("4", 4)]
    path = write_jsonl(tmp_path / "in.jsonl", [{"answer": answer, "response": text} for answer, text in pairs])
    grade(path, tmp_path / "out")
    assert [(row["passed"], row["verdict"]) for row in kept(tmp_path / "out")] == [
        (True, "correct"),
        (False, "wrong"),
        (False, "no_answer"),
        (None, "ungradable"),
        (True, "correct"),
    ]
    with pytest.raises(HardsetError, match="no column 'output'"):
        grade(path, tmp_path / "out", response_column="output")
