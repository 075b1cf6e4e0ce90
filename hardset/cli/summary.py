"""What a command prints when it ends: what happened, what needs attention, and what to type next."""

import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from hardset.cli.display import drawn, plain, print_json, results_console
from hardset.curate.stage import Table, tallied
from hardset.data.figures import AmendmentCounts, StageFigures
from hardset.data.problem import MATH
from hardset.pipeline.stages import stage_of
from hardset.pipeline.suggesting import next_command

if TYPE_CHECKING:
    from hardset.data.manifest import Manifest
    from hardset.pipeline.verdict import Verdict

Results = Mapping[Path, "Manifest"]
"""The stages that ran, by their folders, in order."""
Form = Literal["short", "details", "json"]

_MOST_SOURCES = 20
_WARNING = re.compile(r"Warning[:,] ")


def show(results: Results, form: Form = "details", report: Path | None = None) -> None:
    """Print the summary. The short form has each stage's headline, and leaves its other lines to the report."""
    verdict = _verdict(results)
    if form == "json":
        print_json(_as_values(results, verdict, report))
        return
    said = [each for manifest in results.values() for each in _what_happened(manifest, is_short=form == "short")]
    tables = [_funnel(results), *_by_source(results), *(each for each in said if isinstance(each, Table))]
    paragraphs = [
        [*(each for each in said if isinstance(each, str)), *_amendments(results)],
        list(_conclusions(results, verdict)),
        list(_needing_attention(results, verdict)),
        [f"{label + ':':<10}{path}" for label, path in _places(results, report, is_short=form == "short").items()],
        list(_next_step(results, verdict)),
    ]
    console = results_console()
    for table in tables:
        console.print("", drawn(table))
    for lines in filter(None, paragraphs):
        console.print(plain("\n".join(["", *lines])), soft_wrap=True)


def tasks_in_words(tasks: Mapping[str, int] | None) -> str | None:
    """List the rows of each task, unless they are all math."""
    return ", ".join(f"{task} {rows:,}" for task, rows in tasks.items()) if tasks and list(tasks) != [MATH] else None


def _verdict(results: Results) -> "Verdict":
    # These load pyarrow and numpy, which --help has no use for.
    from hardset.data.step import Step
    from hardset.pipeline.reporting.steps import steps_of
    from hardset.pipeline.verdict import verdict_on

    if any(manifest.parts for manifest in results.values()):  # one job of an array cannot judge the whole set
        return verdict_on([Step(manifest, []) for manifest in results.values()])
    return verdict_on(steps_of([Step(manifest, [folder]) for folder, manifest in results.items()]))


def _funnel(results: Results) -> Table:
    """Return the table of each stage's rows, samples and tokens."""
    rows = []
    for manifest in results.values():
        counts, bought = manifest.counts, manifest.tokens.bought
        counted = [f"{number:,}" for number in (counts.input, counts.added, counts.kept, counts.rejected)]
        samples = (bought.samples, manifest.tokens.reused.samples, bought.prompt + bought.completion)
        rows.append([manifest.stage, *counted, *(f"{number:,}" if manifest.models else "-" for number in samples)])
    return Table(("stage", "rows in", "added", "kept", "dropped", "new samples", "reused", "tokens in+out"), rows)


def _by_source(results: Results) -> Iterator[Table]:
    """Yield the table of each source's rows at each stage, if the rows are a mix."""
    from hardset.pipeline.by_source import funnels  # it loads pyarrow, which --help has no use for

    last = next((each for each in reversed(list(results.values())) if stage_of(each).gives_rows), None)
    found = funnels(last.lineage()) if last else None
    if found:
        rows = []
        for each in found.sources[:_MOST_SOURCES]:
            bands = each.bands or {}
            counts = (each.rows_in, *each.kept, *(bands.get(band, 0) for band in found.bands))
            rows.append([each.name, *(f"{count:,}" for count in counts)])
        if more := len(found.sources[_MOST_SOURCES:]):
            rows.append([f"and {more:,} more"])
        yield Table(["source", "rows in", *found.stages, *found.bands], rows)


def _what_happened(manifest: "Manifest", is_short: bool) -> Iterator[str | Table]:
    """Yield one stage's tables and lines. Each line starts with the stage's name."""
    name, stage = manifest.stage, stage_of(manifest)
    figures = stage.figures.of(manifest)
    hits = {benchmark: found.hits for benchmark, found in (figures.benchmarks or {}).items()}
    if not manifest.counts.kept:
        yield f"{name} kept no rows."
    said: list[str | Table]
    if is_short:
        reasons = manifest.counts.reasons if stage.headline_has_reasons else {}
        said = [*tallied("dropped", reasons), *tallied("found in", hits), *stage.headline(manifest, figures)]
    else:
        notes = (note for note in manifest.notes if not _WARNING.match(note))
        said = [*_dropped(manifest, figures), *tallied("found in", hits), *stage.summary(manifest, figures), *notes]
    yield from (f"{name}: {each}" if isinstance(each, str) else each for each in said)


def _dropped(manifest: "Manifest", figures: StageFigures) -> list[str]:
    """Return the lines on why rows were dropped. For the stage that mixed the sources, each source has one too."""
    by_source = list((figures.sources or {}).items())[:_MOST_SOURCES] if manifest.input.mixed else []
    return [
        *tallied("dropped", manifest.counts.reasons),
        *(line for name, counts in by_source for line in tallied(f"dropped from {name}", counts.reasons)),
    ]


def _last_amendments(results: Results) -> AmendmentCounts | None:
    """Return the last stage's counts of amendments, which include those of the stages before it."""
    for manifest in reversed(list(results.values())):
        if counts := StageFigures.of(manifest).amendments:
            return counts
    return None


def _amendments(results: Results) -> list[str]:
    counts = _last_amendments(results)
    return tallied("amendments", counts.applied()) if counts else []


def _conclusions(results: Results, verdict: "Verdict") -> Iterator[str]:
    of_rows = [manifest for manifest in results.values() if stage_of(manifest).gives_rows]
    if of_rows and (tasks := tasks_in_words(StageFigures.of(of_rows[-1]).tasks)):
        yield f"Tasks: {tasks}."
    yield from _cost(results)
    if verdict.saving and any(StageFigures.of(manifest).rollouts for manifest in results.values()):
        yield verdict.saving.in_words()
    if of_rows and (live_groups := verdict.on_live_groups()):
        yield f"{verdict.on_the_fit()} {live_groups}"


def _cost(results: Results) -> Iterator[str]:
    """Yield what this command paid, and what the samples that it found in the store are worth."""
    # These load pyarrow, which --help has no use for.
    from hardset.data.step import Step
    from hardset.pipeline.reporting.costs import bills

    if costs := [manifest.cost for manifest in results.values() if manifest.cost is not None]:
        reused = sum(bill.worth_reused or 0 for bill in bills([Step(manifest, []) for manifest in results.values()]))
        stored = f" The samples that it reused from the store are worth ${reused:,.4f} more." if reused else ""
        yield f"Cost: ${sum(costs):,.4f}.{stored}"


def _warnings(results: Results) -> Iterator[str]:
    for manifest in results.values():
        yield from (f"{manifest.stage}: {note}" for note in manifest.notes if _WARNING.match(note))
    if counts := _last_amendments(results):
        yield from (f"amendments: Warning: {warning}" for warning in counts.warnings())


def _needing_attention(results: Results, verdict: "Verdict") -> Iterator[str]:
    lines = [f"  {warning}" for warning in _warnings(results)]
    for action in verdict.actions:
        if action.urgency == "attention" and action.folder in results:
            lines += [f"  {action.text}", f"    {action.command}"]
    if lines:
        yield "Needs attention:"
        yield from lines


def _places(results: Results, report: Path | None, is_short: bool) -> dict[str, object]:
    """Return the files and folders to point to, by their labels. Of two with one label, the later stage's is kept."""
    of_rows = [folder for folder, manifest in results.items() if stage_of(manifest).gives_rows]
    found: dict[str, object] = {"Rows": of_rows[-1] / "data"} if of_rows else {}
    for folder, manifest in results.items():
        stage = stage_of(manifest)
        if stage.trains or not is_short:
            found |= stage.places(folder, manifest)
        if manifest.models and manifest.store and not is_short:
            found["Rollouts"] = manifest.store
    if report:
        found["Report"] = report
    return found


def _next_step(results: Results, verdict: "Verdict") -> Iterator[str]:
    folder, last = list(results.items())[-1]
    if command := next_command(folder, last):
        yield f"Next, when all {last.parts.of} shards have ended:" if last.parts else "Next:"
        yield f"  {command}"
    elif len(results) > 1:
        action = next((each for each in verdict.actions if each.urgency != "attention"), None)
        if action:
            yield f"Next: {action.text}"
            yield f"  {action.command}"


def _as_values(results: Results, verdict: "Verdict", report: Path | None) -> dict[str, Any]:
    """Return the summary as the values that --json prints."""
    of_a_stage = {"stage", "counts", "tokens", "cost", "stats", "notes"}
    last_folder, last = list(results.items())[-1]
    live_groups = {"raw": verdict.standing.raw, "now": verdict.standing.now} if verdict.standing else None
    return {
        "stages": [
            {"folder": folder, **manifest.model_dump(mode="json", include=of_a_stage)}
            for folder, manifest in results.items()
        ],
        "fit": verdict.fit,
        "group_size": verdict.group_size,
        "live_groups": live_groups,
        "rollouts": verdict.saving._asdict() if verdict.saving else None,
        "warnings": list(_warnings(results)),
        "advice": [{"urgency": each.urgency, "text": each.text, "command": each.command} for each in verdict.actions],
        "report": report,
        "next": next_command(last_folder, last),
    }
