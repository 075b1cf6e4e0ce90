"""What `show` prints."""

from collections.abc import Iterator, Sequence
from textwrap import indent
from typing import TYPE_CHECKING, Any

from hardset.curate.stage import counted
from hardset.errors import brief
from hardset.pipeline.stages import stage_of

if TYPE_CHECKING:
    from hardset.data.problem import Problem
    from hardset.pipeline.reporting.rollouts import Rollout
    from hardset.pipeline.reporting.story import Chapter

Row = dict[str, Any]
_MOST_TESTS = 5
_MOST_LINES = 20
_FINDINGS = {
    "amended": "amended: {amended}",
    "split": "split: {split}",
    "preservation": "preservation: {preservation}. {preservation_evidence}",
    "rollouts": "passed {successes} of {rollouts} rollouts{cut_off}",
    "pass_rate_high": "pass rate between {pass_rate_low:.2f} and {pass_rate_high:.2f} (95%); {why_stopped}",
    "partial_rewards": "mean reward {mean_reward:.3f}",
    "band": "band: {band}",
    "doubt": "doubt: {doubt}",
    "rival_answer": "{rival_votes} rollouts agree on another answer: {rival_answer}",
    "predicted_band": "predicted from the text: {predicted_band}, {predicted_pass_rate:.2f}",
    "phase": "its last phase is {phase}",
    "verdict": "verdict: {verdict}",
    "completion_origin": "taught by a {completion_origin}",
    "baseline_successes": "the baseline passed {baseline_successes}",
}
_WHY_STOPPED = {
    "cap": "it had the full count of rollouts",
    "band": "sampling stopped once its band was clear",
    "range": "sampling stopped once it was clearly in or out of the range",
    "rank": "sampling stopped once its rank was clear",
    "success": "sampling stopped once it was solved",
    "imported": "its rollouts were imported",
}


def lines(chapters: Sequence["Chapter"], parent: Row | None, most: int) -> Iterator[tuple[str, str]]:
    """Give each line of a problem's story with its style. `most` is the most rollouts to show."""
    yield from _problem(chapters[0].rows[0], parent)
    yield from _stages(chapters)
    graded = next((each for each in reversed(chapters) if each.rollouts), None)
    if graded and most:
        yield from _rollouts(graded, most)


def _problem(row: Row, parent: Row | None) -> Iterator[tuple[str, str]]:
    """Give the problem's id, and then each of its texts under a title."""
    from hardset.data.step import as_problem  # pyarrow is slow to import

    source = f", from {row['source']}" if row["source"] else ""
    yield f"Problem {row['id']}{source}", "bold"
    oracle = as_problem(row).prefix_oracle
    from_oracle = f", from a rollout of {oracle}" if oracle else ""
    texts: dict[str, str | None] = {
        "Question": row["question"],
        "Answer": row["answer"],
        "Solution": row.get("worked_solution", row["solution"]),
        "Tests": "\n".join(_tests(row["tests"])) if row["tests"] else None,
        "Images": ", ".join(image["path"] or "unnamed" for image in row["images"] or ()),
        f"Prefix (by {row['prefix_origin']}{from_oracle})": row["prefix"],
        f"Made by {row['aspect']} from {row['parent_id']}": parent["question"] if parent else None,
    }
    for title, text in texts.items():
        if text:
            yield f"\n{title}", "bold"
            yield indent(text, "  "), ""


def _tests(tests: Row) -> Iterator[str]:
    """Give the start of a problem's file of tests, and its first cases with the numbers that verdicts give them."""
    if tests["harness"]:
        file_lines = tests["harness"].strip().splitlines()
        yield from (line[:200] for line in file_lines[:_MOST_LINES])
        if more := len(file_lines[_MOST_LINES:]):
            yield f"and {counted(more, 'more line')}"
    cases = tests["cases"] or []
    for number, case in enumerate(cases[:_MOST_TESTS], 1):
        if tests["kind"] == "assert":
            yield f"{number}: {brief(case['input'], 200)}"
        else:
            expected = "is judged by a checker" if case["output"] is None else f"should give {case['output'][:80]!r}"
            yield f"{number}: the input {case['input'][:80]!r} {expected}"
    if more := len(cases[_MOST_TESTS:]):
        yield f"and {counted(more, 'more test')}"


def _stages(chapters: Sequence["Chapter"]) -> Iterator[tuple[str, str]]:
    """Say what each stage did with the problem. A stage tells only the facts that are new."""
    told: set[str] = set()
    for chapter in chapters:
        for row in chapter.rows:
            fate = f"dropped as {row['reason']}: {row['detail']}" if row["is_dropped"] else "kept"
            copy = "" if row is chapter.rows[0] else "a copy was "
            style = "bold red" if row["is_dropped"] else "bold"
            yield f"\n{chapter.step.name}: {copy}{fate}", style
        facts = _facts(chapter)
        is_of_another_model = stage_of(chapter.step.manifest).scores_trained_model
        for fact in facts:
            if fact not in told or is_of_another_model:
                yield f"  {fact}", ""
        told.update(facts)


def _facts(chapter: "Chapter") -> list[str]:
    """Return all that is known of the problem after a stage: its findings, its models' counts and its children."""
    from hardset.data.step import as_problem  # pyarrow is slow to import

    row = chapter.rows[0]
    cut_off = "" if row["truncated"] is None else f", with {row['truncated']} cut off"
    values = row | {"cut_off": cut_off, "why_stopped": _WHY_STOPPED.get(row["stopped_by"])}
    findings = [form.format(**values) for name, form in _FINDINGS.items() if row.get(name) is not None]
    return [*findings, *_models(as_problem(row)), *map(_child, chapter.children)]


def _rollouts(chapter: "Chapter", most: int) -> Iterator[tuple[str, str]]:
    """Give a few of a stage's rollouts, with verdicts as varied as they can be."""
    from hardset.pipeline.reporting.rollouts import varied

    shown = varied(chapter.rollouts, most)
    more = "; --rollouts N shows more" if len(shown) < len(chapter.rollouts) else ""
    yield f"\nRollouts in {chapter.step.name}: {len(shown)} of {len(chapter.rollouts)}{more}", "bold"
    for rollout in shown:
        yield from _rollout(rollout)


def _models(problem: "Problem") -> list[str]:
    """Name the models, unless there is only the policy that the stage measured."""
    found = problem.model_counts or []
    if len(found) == 1 and found[0]["origin"] == "measured" and problem.rollouts:
        return []
    return ["{model} ({origin}) passed {successes} of {rollouts}".format(**counts) for counts in found]


def _child(row: Row) -> str:
    if_kept = row["preservation"] or "kept"
    fate = f"dropped as {row['reason']}" if row["is_dropped"] else if_kept
    return f"child {row['id']} ({row['aspect']}, {fate}): {brief(row['prefix'] or row['question'], 80)}"


def _rollout(rollout: "Rollout") -> Iterator[tuple[str, str]]:
    detail = brief(rollout.detail, 100) if rollout.detail else None
    verdict = ", ".join(filter(None, (rollout.verdict, detail)))
    style = "green" if rollout.verdict == "correct" else "yellow"
    tokens = rollout.sample.completion_tokens
    length = f" ({tokens:,} tokens)" if tokens else ""
    yield f"\n  {rollout.number}: {verdict or 'no stored verdict'}{length}", style
    if rollout.sample.reasoning:
        yield indent(rollout.sample.reasoning.strip(), "    | "), "dim"
    yield indent(rollout.sample.text.strip(), "    "), ""
