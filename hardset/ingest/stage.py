"""The ingest stage: counts for each problem from rollouts or rates that were paid for elsewhere."""

from collections import Counter
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

from hardset.curate.source import Source
from hardset.data.digest import digest
from hardset.data.folder import Output
from hardset.data.manifest import Policy
from hardset.errors import HardsetError
from hardset.ingest.from_rates import from_rates
from hardset.ingest.from_rollouts import from_rollouts
from hardset.ingest.joining import Joined
from hardset.ingest.settings import IngestSettings
from hardset.ingest.source import ImportedSource
from hardset.ingest.stages.ingest import ImportedFiles, IngestFigures, Steps
from hardset.ingest.writing import CountsWriter
from hardset.rollout.session import Session
from hardset.rollout.settings import INHERITED_SETTINGS

_MANY_DISAGREE = 0.02


def ingest(source: Source, out: Output, session: Session, settings: IngestSettings) -> IngestFigures:
    """Write each problem with the counts of its imported rollouts or rates."""
    assert isinstance(source, ImportedSource)
    session.policy = Policy(
        key=digest(["imported", source.imported.fingerprint, settings.model, settings.revision, settings.steps])[:32],
        model=settings.model or "",
        grader=settings.grader,
        settings=settings.model_dump(mode="json", include={*INHERITED_SETTINGS, "revision"} - {"rollouts"}),
        origin="reported" if settings.counts_column else "imported",
    )
    writer = CountsWriter(out, session.policy, session.grader, settings.band_edges)
    with closing(source.dump):
        joined = Joined(source, session.grader, settings)
        if settings.counts_column:
            figures = from_rates(source, joined, writer, settings)
        else:
            figures = from_rollouts(source, joined, writer, session, settings)
    if not writer.rows["counted"]:
        first = out.examples.get("unmatched") or next(iter(out.examples.values()), "no row has a rollout or a rate")
        raise HardsetError(f"nothing in {source.dump.name} could be ingested: {first}")
    dump, chosen = source.dump, sorted(source.dump.steps)
    figures.without_counts = writer.rows["without counts"]
    name = Path(dump.name).resolve().name if dump.files else dump.name
    figures.files = ImportedFiles(name=name, fingerprint=source.imported.fingerprint)
    if chosen:
        figures.steps = Steps(first=chosen[0], last=chosen[-1], counted=len(chosen), logged=len(dump.logged_steps))
    if others := joined.other_golds:
        out.notes.append(
            f"Warning: the input has another gold for {len(others):,} of the problems, whose own gold is the one that "
            f"counts. The first is {others[0]}."
        )
    out.notes.extend(_notes(figures, writer.rows, out, settings))
    return figures


def _notes(figures: IngestFigures, rows: Counter[str], out: Output, settings: IngestSettings) -> Iterator[str]:
    if figures.steps and figures.steps.counted > 1 and not settings.steps:
        yield (
            f"All {figures.steps.counted:,} steps count, though the model changed over them. For its rates at the end, "
            "pass --steps last:10 or the like."
        )
    if example := out.examples.get("unmatched"):
        yield f"Warning: some of the input matches no problem, and is dropped as unmatched. The first: {example}."
    if (check := figures.scores) and check.disagreeing > _MANY_DISAGREE * check.compared:
        yield (
            f"Warning: '{check.column}' disagrees with the grader on {check.disagreeing / check.compared:.0%} of "
            "the rollouts. One of the two may be broken, or the golds may differ; `hardset report` shows some."
        )
    if rows["suspect_gold"]:
        yield (
            f"Problems whose rollouts mostly agree on another answer: {rows['suspect_gold']:,}. Their doubt is "
            "suspect_gold, and `hardset review` puts them on a sheet to correct."
        )
