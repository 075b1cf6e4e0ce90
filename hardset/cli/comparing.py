"""The command `diff`, and the summary that it prints."""

import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from hardset.cli import options
from hardset.cli.display import plain, print_json, results_console
from hardset.errors import brief
from hardset.pipeline import api

if TYPE_CHECKING:
    from hardset.pipeline.comparing.changes import Change, Diff
    from hardset.pipeline.comparing.settings import SettingChange

_TITLES = {"came": "Came", "went": "Went"}
_CAUSES = {
    "input": "the input differs",
    "edited": "the text was edited",
    "reading": "the same input was read in another way",
    "parent": "the parent differs",
    "not_made": "the other side did not make it",
    "amended": "amended",
    "gold": "the gold changed",
    "measured": "measured on one side only",
    "model": "another model",
    "sampling": "another prompt, sampling or grader",
    "counts": "other counts",
    "settings": "other settings",
    "other_rows": "other rows changed",
    "unknown": "not known",
}
_MOST_GROUPS = 6


def diff(
    a: Annotated[Path, typer.Argument(metavar="A", help="The earlier set: the --out of a run or of a stage.")],
    b: Annotated[Path, typer.Argument(metavar="B", help="The later set.")],
    out: Annotated[
        Path | None, typer.Option("--out", metavar="FILE", help="Write every change to this .jsonl or .parquet file.")
    ] = None,
    examples: Annotated[int, typer.Option(metavar="N", min=1, help="The rows to show for each cause.")] = 2,
    as_json: options.Json = False,
) -> None:
    """Say which rows came, went or changed between two sets, and why."""
    from hardset.pipeline.comparing.saving import changes_file

    found, console = api.diff(a, b, out), results_console()
    if as_json:
        print_json({"rows": found.rows, "unchanged": found.unchanged, "counts": found.counts})
        return
    for text, style in _lines(found, examples):
        console.print(plain(text, style), soft_wrap=True)
    if out:
        console.print(plain(f"\nChanges: {changes_file(out.expanduser())}"), soft_wrap=True)
    elif any(found.counts.values()):
        console.print(plain("\nTo list every change, add --out changes.jsonl"), soft_wrap=True)


def _lines(found: "Diff", examples: int) -> Iterator[tuple[str, str]]:
    """Yield each line of the summary with its style."""
    from hardset.pipeline.comparing.changes import groups

    for label, folder, rows in zip("AB", found.folders, found.rows, strict=True):
        yield f"{label}: {folder}, {rows:,} rows", ""
    yield f"Unchanged: {found.unchanged:,}" if any(found.counts.values()) else "No row came, went or changed.", ""
    for kind, count in found.counts.items():
        if not count:
            continue
        yield f"\n{_TITLES.get(kind, f'Changed {kind}')}: {count:,}", "bold"
        by_cause = groups(found, kind, examples)
        for group in by_cause[:_MOST_GROUPS]:
            yield f"  {group.rows:,}: {_cause(group.examples[0])}", ""
            yield from ((f"    {_example(change)}", "dim") for change in group.examples)
        if others := sum(group.rows for group in by_cause[_MOST_GROUPS:]):
            yield f"  {others:,}: other causes", ""
    yield f"\nThe input {'is the same' if found.same_input else 'differs'}.", ""
    if found.settings:
        yield "Settings that differ:", "bold"
    else:
        yield "No setting that bears on the rows differs.", ""
    yield from ((f"  {line}", "") for line in _settings(found.settings))


def _cause(change: "Change") -> str:
    if change.cause == "rejected":
        return f"dropped by {'A' if change.kind == 'came' else 'B'}'s {change.stage} as {change.reason}"
    return _CAUSES[change.cause]


def _example(change: "Change") -> str:
    why = change.why
    if change.cause == "rejected":  # the line above the examples has the stage and the reason
        _, _, why = why.partition(f" as {change.reason}: ")
    before, after = (brief(value or "none", 40) for value in (change.before, change.after))
    moved = "" if change.kind in _TITLES else f" {before} -> {after}"
    return f'{change.id} "{brief(change.question, 40)}"{moved}: {brief(why, 160)}'


def _settings(changes: Sequence["SettingChange"]) -> Iterator[str]:
    """Return a line for each changed setting.

    A change that several stages share, as one of the policy is, takes one line.
    """
    stages: dict[str, list[str]] = {}
    for change in changes:
        if change.key is None:
            told = f"ran only in {'A' if change.before else 'B'}"
        else:
            told = f"{change.key}: {' -> '.join(_around_the_difference(_shown(change.before), _shown(change.after)))}"
        stages.setdefault(told, []).append(change.stage)
    return (f"{told} ({', '.join(names)})" for told, names in stages.items())


def _shown(value: Any) -> str:
    return "unset" if value is None else json.dumps(value, ensure_ascii=False)


def _around_the_difference(before: str, after: str) -> list[str]:
    """Cut two long values, such as templates, so that where they part is still shown."""
    same = next((place for place, (one, other) in enumerate(zip(before, after, strict=False)) if one != other), 0)
    start = same - 20 if same > 60 else 0
    return [brief(("..." if start else "") + value[start:], 100) for value in (before, after)]
