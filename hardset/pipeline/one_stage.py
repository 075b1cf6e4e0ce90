"""Running one stage: opening its input and its folder, and writing its manifest.

A stage is always worked out again from its input and the store. That buys nothing twice, and no output can go stale.
"""

import logging
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import hardset
from hardset.curate.checks.reading import act_on, findings_in, one_reason_for_nearly_all
from hardset.curate.mixing.mixture import open_inputs
from hardset.curate.mixing.sources import Inputs
from hardset.curate.settings import StageSettings, array_job
from hardset.curate.source import Source
from hardset.curate.stage import AnyStage
from hardset.data.by_source import counted_by_source
from hardset.data.digest import digest
from hardset.data.figures import DOUBTFUL, StageFigures
from hardset.data.folder import ARENA, CARD, MODEL_FOLDER, Output, claim, write_atomically
from hardset.data.manifest import MANIFEST, Counts, Manifest, ModelUsage, Parts, Tokens, Usage
from hardset.errors import HardsetError, RefusedSettingError
from hardset.pipeline.card import data_card
from hardset.pipeline.own.stage import OwnStage
from hardset.pipeline.reproduce import bearing_on_rows
from hardset.pipeline.stages import STAGES
from hardset.review.amender import Amender
from hardset.review.amendments import as_records
from hardset.review.copies import write_copies
from hardset.rollout.budget import Cap, caps
from hardset.rollout.engines.pool import Engines
from hardset.rollout.prompts import check_prompts, columns_used
from hardset.rollout.session import Session
from hardset.rollout.settings import Budgeting, Prompting
from hardset.tasks.grader import BuiltInGrader
from hardset.tasks.prompts import Templates
from hardset.verify.settings import Grading
from hardset.verify.verdict import GRADER_FAILED

log = logging.getLogger("hardset")
_MOST_FAILED = 0.1
"""The share of its rows that a stage may lose to failing requests or a failing grader."""
_EDITED = "the input is not as its stage wrote it. Unless you edited it, it is damaged: run that stage again."
_LOSSES = {
    "request_failed": "to failing requests; run it again to retry them",
    GRADER_FAILED: "to a failing grader; their rollouts are stored, so mend it and run this again",
}
"""The reasons that are no fault of the row's."""


@dataclass(frozen=True)
class Resources:
    """This holds what the stages of one command share."""

    store: Path
    engines: Engines
    caps: Sequence[Cap] = ()
    shown_columns: Collection[str] = ()
    """The input's columns that a later stage's prompt shows."""
    sampled_from: Source | None = None
    """In a plan, the input that a stage's own is a sample of."""
    open_session: Callable[[Path, Engines, Grading, Sequence[Cap]], Session] = Session


def run_stage(stage: AnyStage, input: Inputs, out: Path, settings: StageSettings, resources: Resources) -> Manifest:
    """Run a stage into `out`. If the server refuses its default sampling, run it again with the stage's fallback."""
    try:
        return _run(stage, input, out, settings, resources)
    except RefusedSettingError as refusal:
        instead = stage.instead_of_refused(settings, refusal.setting)
        if not instead:
            raise
    changes = " and ".join(f"{name} {value:g}" for name, value in instead.items())
    note = f"Warning: the server refuses the default sampling of {stage.name}, so this was run with {changes}."
    return _run(stage, input, out, settings.model_copy(update=instead), resources, [note])


def _run(
    stage: AnyStage, input: Inputs, out: Path, settings: StageSettings, resources: Resources, notes: Sequence[str] = ()
) -> Manifest:
    """Check the input, run the stage, and commit its rows with their manifest."""
    source = open_inputs(stage, input, settings, STAGES)
    source.shown_later, source.sampled_from = resources.shown_columns, resources.sampled_from
    model_folders = [path.name for path in out.glob("*-*") if MODEL_FOLDER.fullmatch(path.name)]
    _check_input_is_not_replaced(source, out, model_folders)
    for templates in templates_of(stage, settings):
        if columns_used(templates) or source.lacks_questions:
            check_prompts(source.problems(), templates)
    warnings = check_reading(stage, source, settings, resources.shown_columns)
    source.fingerprint_now()
    if source.manifest and not source.is_as_written:
        warnings.append(f"Warning: {_EDITED}")
        log.warning(_EDITED)
    store = (getattr(settings, "store", None) or resources.store).expanduser().resolve()
    own_caps: Sequence[Cap] = caps(settings) if isinstance(settings, Budgeting) else []
    limits = [*resources.caps, *own_caps]
    layout = stage.output_layout(source, settings, model_folders)
    job = array_job(settings)
    part = job.number if job else None
    shard_bytes = int(settings.shard_mb * 1e6)
    with (
        claim(out, stage.name, ["data", "rejected", MANIFEST, *layout.files], part),
        closing(Output(out, source.extra, layout.columns, shard_bytes, layout.reserved_names, part)) as output,
        closing(resources.open_session(store, resources.engines, settings, limits)) as session,
    ):
        session.stage = stage.name
        session.shard = f"{job.number}-of-{job.of}" if job else ""
        output.notes.extend([*warnings, *notes])
        before = source.manifest.lineage() if source.manifest else []
        amender = Amender(settings.amendments, before, lambda: session.grader, isinstance(stage, OwnStage))
        if amender.decisions:
            source.review = output.review = amender
        figures = stage.run(source, output, session, settings)
        if amender.decisions:
            figures = figures.model_copy(update={"amendments": amender.counts()})
        manifest = _manifest(stage.name, settings, output.counted(figures), source, output, session, amender)
        _record_shared_caps(manifest, resources.caps)
        fault = _failure(stage, manifest.counts, output.examples, is_in_an_array=bool(job))
        earlier = Manifest.read(out)
        if fault:
            earlier_kept_more = earlier and earlier.counts.kept > manifest.counts.kept
            if job or earlier_kept_more:
                raise HardsetError(f"{fault} ({out} is left as it was)")
        if stage.writes_card:
            write_atomically(out / CARD, data_card(manifest.lineage()))
            write_copies(out, manifest.lineage())
        output.commit(manifest, stage.figures, layout.stale_folders)
        session.reported()
    if earlier and (what_it_was := _if_another_set(stage, earlier, manifest)):
        log.warning("%s held rows %s, which are now replaced. To keep both, use another --out.", out, what_it_was)
    if fault:
        raise HardsetError(fault)
    return manifest


def _record_shared_caps(manifest: Manifest, shared: Sequence[Cap]) -> None:
    """Put a recipe's caps among the settings of a stage that has none, so that the suggested commands keep them."""
    for cap in shared:
        key = f"budget_{cap.unit}"
        if key in manifest.settings and manifest.settings[key] is None:
            manifest.settings[key] = cap.limit


def _if_another_set(stage: AnyStage, earlier: Manifest, manifest: Manifest) -> str | None:
    """Describe a folder's earlier rows, if they came from another input or were laid out for another trainer."""
    if (trainer := stage.laid_out_for(earlier)) != stage.laid_out_for(manifest):
        return f"for {trainer}"
    was, now = earlier.input, manifest.input
    if was.fingerprint != now.fingerprint and not was.is_at(now.name):
        return f"from {was.name}"
    return None


def _check_input_is_not_replaced(source: Source, out: Path, model_folders: Sequence[str]) -> None:
    replaced = [out.resolve() / part for part in ("data", "rejected", DOUBTFUL, ARENA, *model_folders)]
    if any(file.resolve().is_relative_to(folder) for file in source.files for folder in replaced):
        raise HardsetError(f"--out {out} would overwrite the input; choose another folder")


def check_reading(stage: AnyStage, source: Source, settings: StageSettings, shown_later: Collection[str]) -> list[str]:
    """Check raw input against itself, and return the warnings. Raises HardsetError if it is almost surely misread."""
    if not source.is_raw:
        return []
    shown = {*shown_later, *(name for each in templates_of(stage, settings) for name in columns_used(each))}
    with closing(BuiltInGrader(settings)) as grader:
        findings = findings_in(source, None if settings.grader else grader, shown)
    return act_on(findings, may_stop=stage.stops_on_a_misread and not settings.trust_input)


def templates_of(stage: AnyStage, settings: StageSettings) -> set[Templates]:
    """Return the prompts that the stage puts problems with."""
    return {each.templates for each in (settings, *stage.models(settings)) if isinstance(each, Prompting)}


def _failure(stage: AnyStage, counts: Counts, examples: Mapping[str, str], is_in_an_array: bool) -> str | None:
    """Say why the stage's result should not be built on, if it should not."""
    others_may_keep_some = is_in_an_array and not counts.reasons.keys() & _LOSSES.keys()
    if not (counts.kept or stage.is_a_finding(counts.reasons) or others_may_keep_some):
        reason, count = next(iter(counts.reasons.items()))
        return f"{stage.name} kept no rows; {count:,} were rejected as {reason}: {examples[reason]}"
    most_lost = max(2, _MOST_FAILED * (counts.kept + counts.rejected))
    for reason, how in _LOSSES.items():
        lost = counts.reasons.get(reason, 0)
        if lost > most_lost:
            return f"{stage.name} lost {lost:,} rows {how}: {examples[reason]}"
    return None


def _warnings_on_lost_rows(counts: Counts, examples: Mapping[str, str]) -> Iterator[str]:
    """Warn of the rows that were lost to failing requests or to a failing grader."""
    if failed := counts.reasons.get("request_failed"):
        yield f"Warning: {failed:,} rows were dropped, as their requests kept failing. Run again to retry them."
    if failed := counts.reasons.get(GRADER_FAILED):
        yield (
            f"Warning: the grader failed on {failed:,} rows, which are dropped as {GRADER_FAILED}. Their rollouts are "
            f"stored, so mend it and run this again. The first: {examples[GRADER_FAILED]}."
        )


def _warnings_on_the_cost(models: Sequence[ModelUsage]) -> Iterator[str]:
    """Warn of each model that was sampled, and that the stage's cost leaves out."""
    for use in models:
        if use.bought.samples and (use.cost is None or not use.bought.completion):
            why = "it has no prices" if use.cost is None else "its server reports no usage"
            yield f"Warning: the cost leaves out the {use.role}, {use.model}, as {why}."


def _manifest(
    name: str,
    settings: StageSettings,
    figures: StageFigures,
    source: Source,
    output: Output,
    session: Session,
    amender: Amender,
) -> Manifest:
    """Finish the output's shards, add the warnings to its notes, and return the stage's manifest."""
    counts, shards = output.finish(source.count)
    if names := [each.name for each in source.mixed]:
        figures.sources = counted_by_source(output.scratch, shards, names)
    output.notes.extend(_warnings_on_lost_rows(counts, output.examples))
    if source.is_raw:
        output.notes.extend(one_reason_for_nearly_all(counts, output.examples, figures.sources))
    if example := output.examples.get("unreadable"):
        log.warning("%s rows could not be read. The first: %s", f"{counts.reasons['unreadable']:,}", example)
    output.notes.extend(session.warnings())
    models, before = session.usage(), source.manifest
    costs = [model.cost for model in models if model.cost is not None]
    if costs:
        output.notes.extend(_warnings_on_the_cost(models))
    values = settings.model_dump(mode="json")
    parts = None
    if job := array_job(settings):
        # Each job may find the amendments under another path, and all must find the same decisions.
        bearing = bearing_on_rows(values | {"amendments": as_records(amender.decisions.values(), is_public=True)})
        shared = digest([bearing, sorted({use.identity for use in models if use.role == "policy"})])
        parts = Parts(of=job.of, done=[job.number], settings=shared[:32])
    return Manifest(
        hardset_version=hardset.__version__,
        stage=name,
        settings=values,
        input=source.input,
        counts=counts,
        tokens=Usage(
            bought=sum((model.bought for model in models), Tokens()),
            reused=sum((model.reused for model in models), Tokens()),
        ),
        cost=sum(costs) if costs else None,
        models=models,
        policy=session.policy or (before.policy if before else None),
        store=str(session.store_folder) if session.store_folder.is_dir() else None,
        stats=figures.model_dump(mode="json"),
        notes=output.notes,
        shards=shards,
        passed_through=output.passed_through(),
        parts=parts,
        amendments=amender.recorded(),
        history=before.lineage() if before else [],
    )
