"""The declaration of `ingest`."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hardset.curate.stage import AnyStage, Inherited, OutputLayout, Section, Stage, Suggestion, tallied, where_dropped
from hardset.data.figures import DISAGREEMENTS, Figures, StageFigures
from hardset.difficulty.stages.advice import SOMETIMES_SOLVED
from hardset.difficulty.stages.measure import compared_with_others, pass_rates
from hardset.errors import HardsetError
from hardset.ingest.settings import IngestSettings
from hardset.rollout.streams import IMPORTED

if TYPE_CHECKING:
    from hardset.curate.source import Source
    from hardset.data.manifest import Manifest
    from hardset.data.step import Record, Step

_MOST_SHOWN = 5
_TEACHING = ("hard", "medium")


class ImportedFiles(Figures):
    """This record names the files that were ingested. With `problems`, the manifest's input is the problems."""

    name: str
    fingerprint: str


class Steps(Figures):
    """This record says which steps of a training log are counted."""

    first: int
    last: int
    counted: int
    logged: int


class ScoreCheck(Figures):
    """These are counts of rollouts, by whether the input's own score passes them and whether hardset's grader does."""

    column: str
    rule: str
    """Which scores were taken for a pass."""
    both: int
    neither: int
    only_theirs: int
    only_hardset: int

    @property
    def disagreeing(self) -> int:
        return self.only_theirs + self.only_hardset

    @property
    def compared(self) -> int:
        return self.both + self.neither + self.disagreeing


class IngestFigures(StageFigures):
    imported: dict[str, int]
    """The input's rollouts, by whether they are counted or why not."""
    without_counts: int = 0
    """The number of kept problems for which the input has nothing."""
    files: ImportedFiles | None = None
    steps: Steps | None = None
    scores: ScoreCheck | None = None


class Ingest(Stage[IngestSettings, IngestFigures]):
    name = "ingest"
    description = "Take in rollouts or pass rates from elsewhere, with no model."
    function = "hardset.ingest.stage:ingest"
    settings = IngestSettings
    figures = IngestFigures
    main_settings = ("model", "problems", "steps", "pass_rate_column", "rollouts")
    model_is_policy = False
    joins_rows_of = "problems"
    stream = IMPORTED
    is_planned_on_a_sample = False

    def parse(self, own: Mapping[str, Any], inherited: Inherited, where: str = "") -> IngestSettings:
        """Return the settings, which take only the grading from a policy.

        The input is from another model than the policy, and its rollouts are not to be sampled.
        """
        policy = {key: value for key, value in inherited.policy.items() if key not in ("model", "revision", "rollouts")}
        return super().parse(own, Inherited(policy), where)

    def check(self, settings: IngestSettings) -> None:
        if not settings.model:
            raise HardsetError("ingest needs a name for the model that the input is from; pass --model NAME")

    def open_input(self, name: str, settings: IngestSettings, stages: Mapping[str, AnyStage]) -> "Source":
        from hardset.ingest.source import ImportedSource

        return ImportedSource(name, settings, stages)

    def joined_input(self, figures: IngestFigures) -> str:
        return figures.files.name if figures.files else "INPUT"

    def output_layout(self, source: "Source", settings: IngestSettings, model_folders: Sequence[str]) -> OutputLayout:
        return OutputLayout(files=(DISAGREEMENTS,), stale_folders=(DISAGREEMENTS,))

    def summary(self, manifest: "Manifest", figures: IngestFigures) -> Iterator[str]:
        yield from tallied("rollouts", figures.imported)
        if steps := figures.steps:
            yield f"steps: {steps.counted:,} of {steps.logged:,}, from {steps.first} to {steps.last}"
        yield from tallied("bands", figures.bands)
        if figures.without_counts:
            yield f"problems with nothing imported, which are kept unmeasured: {figures.without_counts:,}"
        if check := figures.scores:
            yield (
                f"'{check.column}' ({check.rule} is a pass) agrees with hardset's grader on "
                f"{check.both + check.neither:,} of {check.compared:,} rollouts. It alone passes "
                f"{check.only_theirs:,}, and hardset alone {check.only_hardset:,}"
            )

    def places(self, folder: Path, manifest: "Manifest") -> Mapping[str, Path]:
        figures, places = IngestFigures.of(manifest), where_dropped(folder, manifest)
        if figures.scores and figures.scores.disagreeing:
            places["Disputed"] = folder / DISAGREEMENTS
        if figures.imported and manifest.store:
            places["Rollouts"] = Path(manifest.store)
        return places

    def suggestion(self, folder: Path, manifest: "Manifest") -> Suggestion:
        # With a grader of the user's, a problem that is never solved in full may still teach.
        if manifest.own_grader or not any((IngestFigures.of(manifest).bands or {}).get(band) for band in _TEACHING):
            return Suggestion("export", folder)
        return Suggestion("select", folder, {"where": SOMETIMES_SOLVED})

    def card(self, manifest: "Manifest", figures: IngestFigures, rows_folder: str | None) -> Iterator[Section]:
        yield Section("Imported evidence", "ingest/stages/imported.md.jinja")

    def report(self, step: "Step", figures: IngestFigures) -> Iterator[Section]:
        yield from pass_rates(step)
        if figures.scores:
            yield Section("Their scores", "ingest/stages/scores.html.jinja", {"examples": _disagreements(step)})
        yield from compared_with_others(step)


INGEST = Ingest()


def _disagreements(step: "Step") -> dict[str, list["Record"]]:
    """Return a few rollouts that only their score passes and a few that only hardset does, one for a problem."""
    from hardset.data.schema import DISAGREEMENT_SCHEMA  # pyarrow is slow to import

    found: dict[str, dict[str, Record]] = {"theirs": {}, "hardset": {}}
    for table in step.tables(DISAGREEMENTS, DISAGREEMENT_SCHEMA.names):
        for row in table.to_pylist():
            own = found[row["passed_by"]]
            if len(own) < _MOST_SHOWN:
                own.setdefault(row["id"], row)
        if all(len(own) == _MOST_SHOWN for own in found.values()):
            break
    return {side: list(own.values()) for side, own in found.items()}
