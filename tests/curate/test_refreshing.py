"""A new version of a set keeps the old one's split."""

from random import Random

import pytest

from hardset.errors import HardsetError
from hardset.pipeline import curate, export, run
from tests.support.files import kept, rejected, sums, write_jsonl

STORY = (
    "A lighthouse keeper climbs {} stairs every morning and polishes 17 lanterns before breakfast on the island. "
    "How many stairs does the keeper climb in 3 mornings?"
)


@pytest.fixture
def version(tmp_path):
    """Curate rows as the next version, and return each kept question's split."""
    folders = []

    def make(rows, **settings):
        previous = folders[-1] if folders else None
        folders.append(tmp_path / f"v{len(folders) + 1}")
        make.manifest = curate(write_jsonl(tmp_path / "in.jsonl", rows), folders[-1], previous=previous, **settings)
        make.reasons = [row["reason"] for row in rejected(folders[-1])]
        return {row["question"]: row["split"] for row in kept(folders[-1])}

    return make


@pytest.fixture
def stories(version):
    """Make a first version of two stories, and return the one that was held out and then the other."""
    rows = [{"question": STORY.format(count), "answer": str(3 * count)} for count in (211, 345)]
    sides = version(rows, validation=1)
    return sorted(rows, key=lambda row: sides[row["question"]] != "validation")


@pytest.mark.parametrize("seed", range(4))
def test_no_row_ever_changes_sides(version, seed):
    random, pool, sides = Random(seed), sums(120), {}
    for _ in range(4):
        now = version(random.sample(pool, 70), validation=random.choice([0, 0.1, 0.3]), seed=random.randrange(9))
        assert all(sides.setdefault(question, side or "train") == (side or "train") for question, side in now.items())
    assert set(sides.values()) == {"train", "validation"}


def test_new_rows_fill_the_sample_and_the_split(version):
    before = version(sums(100), sample=50, validation=0.2)
    after = version(sums(200), sample=60, validation=0.2)
    assert after.items() >= before.items()
    assert (len(after), list(after.values()).count("validation")) == (60, 12)
    assert version.manifest.stats["previous"] == {"stayed": 50, "new": 10, "gone": 0}


def test_a_new_near_copy_does_not_displace_an_earlier_row(version, stories):
    validation_row, train_row = stories
    copies = [row | {"question": row["question"].replace("every", "each")} for row in stories]
    assert version([*copies, *stories]) == {validation_row["question"]: "validation", train_row["question"]: "train"}
    assert version.reasons == ["duplicate"] * 2


@pytest.mark.parametrize(
    "copy_of",
    [
        lambda row: row | {"question": row["question"].replace("How many", "How many more"), "answer": "5"},
        lambda row: row | {"question": "Read this well. " + " ".join(reversed(row["question"].split(". ")))},
    ],
    ids=["another answer", "reworded"],
)
def test_no_near_copy_of_a_held_out_problem_enters_training(version, stories, copy_of):
    validation_row, train_row = stories
    sides = version([*stories, copy_of(validation_row), copy_of(train_row)], allow="duplicate")
    assert version.reasons == ["near_held_out"]
    assert copy_of(validation_row)["question"] not in sides
    assert sides[copy_of(train_row)["question"]] == "train"


def test_an_edited_held_out_problem_stays_held_out_even_after_a_version_without_it(version, stories):
    validation_row, train_row = stories
    version([train_row])
    edited = validation_row | {"question": validation_row["question"].replace("every", "each")}
    assert version([edited, train_row])[edited["question"]] == "validation"


def test_a_near_copy_of_what_was_trained_on_is_never_held_out(version, stories):
    validation_row, train_row = stories
    edited = train_row | {"question": train_row["question"].replace("every", "each")}
    sides = version([validation_row, edited, *sums(2)], validation=3)
    assert [question for question, side in sides.items() if side == "train"] == [edited["question"]]


def test_an_edited_training_problem_keeps_its_place_in_the_sample(version, stories):
    validation_row, train_row = stories
    edited = train_row | {"question": train_row["question"].replace("every", "each")}
    assert set(version([*sums(50), validation_row, edited], sample=2)) == {
        validation_row["question"],
        edited["question"],
    }


def test_a_split_that_cannot_be_filled_is_warned_of(version):
    version(sums(20))
    assert list(version(sums(23), validation=10).values()).count("validation") == 3
    assert "3 problems are held out, where validation asks for 10" in version.manifest.notes[-1]


def test_a_recipe_can_name_its_own_folder(tmp_path):
    (tmp_path / "r.toml").write_text('input = "in.jsonl"\n[curate]\nvalidation = 5\nprevious = "run"\n')
    held = []
    for rows in (20, 200):
        write_jsonl(tmp_path / "in.jsonl", sums(rows))
        run(tmp_path / "r.toml", tmp_path / "run")
        held.append({row["id"] for row in kept(tmp_path / "run" / "curate") if row["split"] == "validation"})
    assert held[0] == held[1]
    assert len(held[0]) == 5
    assert str(tmp_path) not in (tmp_path / "run" / "README.md").read_text()


def test_a_later_stage_leads_to_its_curating_and_any_other_folder_is_an_error(tmp_path, problems):
    curate(problems, tmp_path / "old" / "clean", validation=3)
    export(tmp_path / "old" / "clean", tmp_path / "old" / "export")
    curate(problems, tmp_path / "new", previous=tmp_path / "old" / "export", seed=5)
    assert kept(tmp_path / "new") == kept(tmp_path / "old" / "clean")
    with pytest.raises(HardsetError, match="holds no finished curate"):
        curate(problems, tmp_path / "new", previous=tmp_path / "missing")
