"""The declaration of `curate`."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from hardset.curate.settings import CurateSettings
from hardset.curate.stage import (
    Advice,
    AnyStage,
    OutputLayout,
    Section,
    Stage,
    Suggestion,
    beside,
    counted,
    tallied,
    to_review,
    were_read,
    where_dropped,
)
from hardset.curate.stages.doubtful import doubtful_advice, doubtful_report, doubtful_summary, where_doubtful
from hardset.data.figures import DOUBTFUL, RETIRED, Figures, StageFigures
from hardset.data.problem import MATH, MULTIPLE_CHOICE

if TYPE_CHECKING:
    from hardset.curate.source import Source
    from hardset.data.manifest import Manifest
    from hardset.data.step import Step


class SincePrevious(Figures):
    """These are counts of problems, by whether this version and the one before have them."""

    stayed: int
    new: int
    gone: int


class CurateFigures(StageFigures):
    look_alikes: list[tuple[str, str]] | None = None
    """The ids of pairs that are nearly the same but have other answers, and were kept."""
    shares: dict[str, int] | None = None
    """The rows of the sample that each source's weight asked for."""
    overlap: dict[str, dict[str, int]] | None = None
    """For each source, its rows that were dropped as duplicates of another source's, or as in conflict with them."""
    previous: SincePrevious | None = None


class Curate(Stage[CurateSettings, CurateFigures]):
    name = "curate"
    description = "Read problems; drop the unusable, duplicates and benchmark items."
    function = "hardset.curate.clean:curate"
    settings = CurateSettings
    figures = CurateFigures
    main_settings = ("against", "validation", "sample", "allow", "question_column", "answer_column")
    takes_several_inputs = True
    is_planned_on_a_sample = False  # duplicates are found only among all the rows
    next_command = "measure"

    def open_input(self, name: str, settings: CurateSettings, stages: Mapping[str, AnyStage]) -> "Source":
        from hardset.curate.source import Source

        return Source(name, settings, self.needs, settles_golds=MULTIPLE_CHOICE in settings.allow, stages=stages)

    def output_layout(self, source: "Source", settings: CurateSettings, model_folders: Sequence[str]) -> OutputLayout:
        return OutputLayout(files=(DOUBTFUL, RETIRED), stale_folders=(DOUBTFUL, RETIRED))

    def is_a_finding(self, reasons: Collection[str]) -> bool:
        return were_read(reasons)

    def summary(self, manifest: "Manifest", figures: CurateFigures) -> Iterator[str]:
        for name, others in (figures.overlap or {}).items():
            yield from tallied(f"rows of {name} that another source has", others)
        if figures.previous:
            yield from tallied("since the previous version", figures.previous.model_dump())
            if not figures.previous.new and "not_sampled" in manifest.counts.reasons:
                yield "the previous version's rows fill the sample; to let new ones in, raise --sample"
        yield from doubtful_summary(figures)
        yield from tallied("splits", manifest.rows_by_split())
        if manifest.counts.reasons.get(MULTIPLE_CHOICE):
            yield "to keep multiple choice, with its options and a letter as the gold: --allow multiple_choice"
        elif not manifest.counts.kept:
            yield "to switch a filter off: --allow REASON"

    def headline(self, manifest: "Manifest", figures: CurateFigures) -> list[str]:
        return tallied("since the previous version", figures.previous.model_dump()) if figures.previous else []

    def advice(self, folder: Path, manifest: "Manifest", figures: CurateFigures) -> Iterator[Advice]:
        yield from doubtful_advice(folder, figures)
        if not figures.benchmarks and list(figures.tasks or ()) == [MATH]:
            options = {"against": "math500", "allow": manifest.settings["allow"], "grader": manifest.own_grader}
            text = "The set was checked against no benchmark. Name each one that you will report a score on."
            yield Advice("check", text, Suggestion(self.name, folder, options, beside(folder, "decontaminated")))
        if manifest.counts.rejected:
            text = f"Read a sample of the {counted(manifest.counts.rejected, 'row')} that {self.name} dropped."
            yield Advice("check", text, to_review(folder, only="sample", sample=20))

    def places(self, folder: Path, manifest: "Manifest") -> Mapping[str, Path]:
        return where_dropped(folder, manifest) | where_doubtful(folder, manifest)

    def report(self, step: "Step", figures: CurateFigures) -> Iterator[Section]:
        if figures.overlap is not None:
            yield Section("Sources", "curate/stages/overlap.html.jinja")
        yield from doubtful_report(step, figures)

    def card(self, manifest: "Manifest", figures: CurateFigures, rows_folder: str | None) -> Iterator[Section]:
        if figures.overlap is not None:
            yield Section("Sources", "curate/stages/overlap.md.jinja")
        if figures.previous:
            yield Section("How it was made", "curate/stages/previous.md.jinja")


CURATE = Curate()
