"""The declaration of `export`."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from hardset.curate.settings import ExportSettings
from hardset.curate.stage import Advice, OutputLayout, Section, Stage, Suggestion, tallied
from hardset.data.figures import Figures, StageFigures

if TYPE_CHECKING:
    from hardset.curate.source import Source
    from hardset.data.manifest import Manifest


REWRITES_IN_THE_CARD = "curate/stages/rewrites.md.jinja"


class PromptLengths(Figures):
    """These are figures on the lengths of the prompts, in tokens."""

    longest: int
    limit: int | None
    over_limit: int


class ExportFigures(StageFigures):
    rows: dict[str, int]
    """The number of rows of each kind: original, rewrite or guided."""
    prompts: PromptLengths


class Export(Stage[ExportSettings, ExportFigures]):
    name = "export"
    description = "Write shards for TRL, verl or open-r1, and a data card."
    function = "hardset.curate.export:export"
    settings = ExportSettings
    figures = ExportFigures
    main_settings = ("format", "prompt", "system", "title", "license")
    writes_card = True
    next_command = "train"

    def output_layout(self, source: "Source", settings: ExportSettings, model_folders: Sequence[str]) -> OutputLayout:
        from hardset.curate.formats import trainers_schema
        from hardset.curate.leaving import leaving
        from hardset.data.folder import CARD
        from hardset.data.schema import TRAINERS_OWN

        has_own_grader = source.has_own_grader or (source.manifest and source.manifest.own_grader)
        passed = leaving(source.extra, settings.keep_columns, settings.drop_columns)
        columns = trainers_schema(settings.format, passed if has_own_grader else None)
        # TRL would hand a column named grader to the reward in place of the setting.
        reserved = (*TRAINERS_OWN, "grader") if has_own_grader else TRAINERS_OWN
        return OutputLayout(columns, reserved, files=[CARD, *model_folders], stale_folders=model_folders)

    def summary(self, manifest: "Manifest", figures: ExportFigures) -> Iterable[str]:
        yield from tallied("rows", figures.rows)
        yield from tallied("splits", manifest.rows_by_split())
        if manifest.passed_through:
            yield f"the input's own columns that are in it (see --drop-columns): {', '.join(manifest.passed_through)}"

    def headline(self, manifest: "Manifest", figures: ExportFigures) -> list[str]:
        held_out = manifest.rows_by_split().get("validation")
        of_which = f", of which {held_out:,} are held out" if held_out else ""
        return [line + of_which for line in tallied(f"rows for {manifest.settings['format']}", figures.rows)]

    def advice(self, folder: Path, manifest: "Manifest", figures: ExportFigures) -> Iterator[Advice]:
        yield Advice("check", "To share the set, see first what would be put on the Hub.", _to_publish(folder))

    def places(self, folder: Path, manifest: "Manifest") -> Mapping[str, Path]:
        from hardset.data.folder import CARD

        return {"Card": folder / CARD}

    def laid_out_for(self, manifest: "Manifest") -> str:
        return str(manifest.settings["format"])

    def suggestion(self, folder: Path, manifest: "Manifest") -> Suggestion | None:
        if manifest.settings["format"] == "trl":
            return super().suggestion(folder, manifest)
        return _to_publish(folder)  # it is for another trainer

    def card(self, manifest: "Manifest", figures: ExportFigures, rows_folder: str | None) -> Iterator[Section]:
        from hardset.curate.usage import reward_usage

        if rows_folder is None:
            return
        usage = reward_usage(manifest, figures.prompts.longest, rows_folder)
        yield Section("Using it", "curate/stages/usage.md.jinja", {"usage": usage})
        yield Section("Columns", "curate/stages/export_columns.md.jinja")
        if rewrites := figures.rows["rewrite"]:
            yield Section("Model-written text", REWRITES_IN_THE_CARD, {"rewrites": rewrites}, replaces_earlier=True)


EXPORT = Export()


def _to_publish(folder: Path) -> Suggestion:
    return Suggestion("publish", folder, {"repo": "OWNER/NAME", "dry_run": True})
