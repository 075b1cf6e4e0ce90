"""The declaration of `audit`."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from hardset.augment.settings import AuditSettings
from hardset.augment.stages.rewrites import IN_THE_CARD, IN_THE_REPORT, REWRITE_SAMPLES, RewriteFigures, summary_of
from hardset.curate.stage import OutputLayout, Section, Stage, were_read, where_dropped
from hardset.curate.stages.doubtful import WITH_DOUBTFUL, doubtful_report, doubtful_summary, where_doubtful

if TYPE_CHECKING:
    from hardset.curate.source import Source
    from hardset.data.manifest import Manifest
    from hardset.data.step import Step


class Audit(Stage[AuditSettings, RewriteFigures]):
    name = "audit"
    description = "Check that rewrites from anywhere keep their answer."
    function = "hardset.augment.audit:audit"
    settings = AuditSettings
    figures = RewriteFigures
    main_settings = ("model", "base_url", "original_column", "question_column", "min_preservation")
    model_is_policy = False
    is_in_recipes = False
    next_command = "measure"
    row_samples = REWRITE_SAMPLES

    def is_a_finding(self, reasons: Collection[str]) -> bool:
        return were_read(reasons)

    def output_layout(self, source: "Source", settings: AuditSettings, model_folders: Sequence[str]) -> OutputLayout:
        return WITH_DOUBTFUL

    def summary(self, manifest: "Manifest", figures: RewriteFigures) -> Iterable[str]:
        return [*doubtful_summary(figures), *summary_of(figures)]

    def places(self, folder: Path, manifest: "Manifest") -> Mapping[str, Path]:
        return where_dropped(folder, manifest) | where_doubtful(folder, manifest)

    def card(self, manifest: "Manifest", figures: RewriteFigures, rows_folder: str | None) -> Iterator[Section]:
        yield IN_THE_CARD
        yield Section(IN_THE_CARD.title, "augment/stages/audited.md.jinja", replaces_earlier=True)

    def report(self, step: "Step", figures: RewriteFigures) -> Iterator[Section]:
        yield IN_THE_REPORT
        yield from doubtful_report(step, figures)


AUDIT = Audit()
