"""The guide in docs/team.md, on small files in the three sets' layouts."""

import json

import pyarrow as pa
import pytest

from tests.support.team import follow_the_guide


def in_verls_form(numbers, ending=""):
    rows = [
        {
            "data_source": "made up",
            "prompt": [{"role": "user", "content": f"Find the remainder when {number} is divided by 13.{ending}"}],
            "reward_model": {"style": "rule", "ground_truth": str(number % 13)},
        }
        for number in numbers
    ]
    return pa.Table.from_pylist(rows)


@pytest.mark.slow
def test_a_corrected_and_refreshed_mix_buys_and_changes_only_what_it_must(tmp_path, server):
    stories = [
        {"question": f"Mia has {count} shells and finds 12. How many has she?", "answer": f"Add.\n#### {count + 12}"}
        for count in range(20, 86)
    ]
    sources = (
        [json.dumps(row) + "\n" for row in stories],
        in_verls_form(range(1000, 1066)),
        in_verls_form(range(1050, 1094), " Let's think step by step and output the final answer within \\boxed{}."),
    )
    benchmark = json.dumps({"problem": "Find the remainder when 1003 is divided by 13.", "answer": "2"})
    outcome = follow_the_guide(tmp_path, sources, benchmark, 100, server)

    first, second, corrected = outcome.first, outcome.second, outcome.corrected
    new = second.keys() - first.keys()
    assert [row["source"] for row in second.values()].count("deepscaler") == 22
    assert not any("1003" in row["question"] for row in second.values())
    assert (len(first), len(new)) == (100, 10)
    assert all(second[id]["split"] == row["split"] for id, row in first.items())

    reopened = {id for id in corrected if second[id]["rollouts"] > first[id]["rollouts"]}
    assert set(outcome.bought.second) == new | reopened
    assert outcome.bought_twice == 0

    expected = [*(("came", id) for id in new), *((kind, id) for kind in ("gold", "band") for id in corrected)]
    assert sorted((change.kind, change.id) for change in outcome.changes) == sorted(expected)
    selected = {
        id for id in new | corrected if second[id]["band"] in ("hard", "medium") or second[id]["split"] != "train"
    }
    assert sorted((change.kind, change.id) for change in outcome.export_changes) == sorted(
        ("came", id) for id in selected
    )
