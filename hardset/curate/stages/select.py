"""The declaration of `select`."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hardset.curate.selecting.settings import SelectSettings
from hardset.curate.stage import AnyStage, Section, Stage, Suggestion, Table, tallied, where_dropped
from hardset.data.figures import Figures, StageFigures
from hardset.errors import HardsetError, brief

if TYPE_CHECKING:
    from hardset.curate.source import Source
    from hardset.data.manifest import Manifest
    from hardset.data.step import Step


class QuotaFigures(Figures):
    """These are the figures of one value's quota.

    With `whole_families`, `quota` and `available` count families.
    """

    quota: int | None
    """The number wanted, or null if all were wanted."""
    available: int
    rows: int
    """The number of rows that were kept."""


class PhaseSizes(Figures):
    """These are the numbers of problems in each phase, with the broad stage first."""

    before: list[int]
    after: list[int]


class SelectFigures(StageFigures):
    quotas: dict[str, QuotaFigures] | None = None
    """The figures of the first values that have a quota."""
    more_quotas: int | None = None
    """The number of other values that have a quota."""
    phases: PhaseSizes | None = None
    held_out: int | None = None
    """The number of validation rows that were kept without being judged."""
    guided: int | None = None
    """The number of guided copies that were kept because their parent was."""


class Select(Stage[SelectSettings, SelectFigures]):
    name = "select"
    description = "Keep rows by an SQL expression, by quotas, or the top N."
    function = "hardset.curate.selecting.stage:select"
    settings = SelectSettings
    figures = SelectFigures
    main_settings = ("where", "top", "by", "per", "quota")
    headline_has_reasons = False
    stands_anywhere = True
    is_planned_on_a_sample = False  # it is quick, and a sample may have none of the rows that a rule asks for

    def check(self, settings: SelectSettings) -> None:
        if not (settings.where or settings.top or settings.per):
            raise HardsetError(f"{self.name} needs a rule; give where, top, or per with a quota")
        if settings.where:
            from hardset.curate.selecting.expression import parse  # polars is slow to import

            parse("where", settings.where)

    def open_input(self, name: str, settings: SelectSettings, stages: Mapping[str, AnyStage]) -> "Source":
        """Open the input with the columns that the stage before added.

        A rule may name one of those, such as a grade's reward.
        """
        from hardset.curate.source import Source

        return Source(name, settings, self.needs, stages=stages, keeps_added_columns=True)

    def for_a_sample(self, settings: SelectSettings, scale: float) -> SelectSettings:
        def shrunk(count: Any) -> Any:
            return max(round(count / scale), 1) if count and count != "all" else count

        changes = {"top": shrunk(settings.top), "total": shrunk(settings.total)}
        if settings.quota and not settings.total:
            changes["quota"] = {value: shrunk(count) for value, count in settings.quota.items()}
        return settings.model_copy(update=changes)

    def summary(self, manifest: "Manifest", figures: SelectFigures) -> Iterator[str | Table]:
        if figures.quotas:
            rows = [[brief(value, 60), *_cells(each)] for value, each in figures.quotas.items()]
            if figures.more_quotas:
                rows.append([f"and {figures.more_quotas:,} more", "", "", ""])
            yield Table([f"{manifest.stage}, by value", "available", "quota", "rows kept"], rows)
        yield from tallied("bands", figures.bands)
        yield from tallied("splits", manifest.rows_by_split())
        if figures.phases:
            yield "problems: " + ", ".join(_phase_sizes(figures.phases))

    def headline(self, manifest: "Manifest", figures: SelectFigures) -> list[str]:
        rules = "; and of those, ".join(_rules(manifest.settings))
        return [f"kept {brief(rules, 200)}"]

    def places(self, folder: Path, manifest: "Manifest") -> Mapping[str, Path]:
        return where_dropped(folder, manifest)

    def suggestion(self, folder: Path, manifest: "Manifest") -> Suggestion | None:
        return Suggestion("export" if manifest.policy else "measure", folder)

    def card(self, manifest: "Manifest", figures: SelectFigures, rows_folder: str | None) -> Iterator[Section]:
        yield Section("How it was made", "curate/stages/select.md.jinja", {"rules": _rules(manifest.settings)})
        if figures.phases and figures.phases.before != figures.phases.after:
            values = {"sizes": _phase_sizes(figures.phases)}
            yield Section("Using it", "curate/stages/select_phases.md.jinja", values, replaces_earlier=True)

    def report(self, step: "Step", figures: SelectFigures) -> Iterator[Section]:
        sizes = _phase_sizes(figures.phases) if figures.phases else []
        values = {"rules": _rules(step.manifest.settings), "sizes": sizes}
        yield Section("Selection", "curate/stages/select.html.jinja", values)


def _rules(settings: Mapping[str, Any]) -> list[str]:
    """Say in words what was kept, with a line for each rule in the order in which they apply."""
    units = "families" if settings["whole_families"] else "rows"
    order = f"at random, with seed {settings['seed']}"
    if settings["by"]:
        order = f"with the {'lowest' if settings['ascending'] else 'highest'} {settings['by']}"
    rules = []
    if settings["where"]:
        matching = "families with a row" if settings["whole_families"] else "rows"
        rules.append(f"{matching} where {settings['where']}")
    if settings["per"]:
        rules.append(f"a quota of {units} for each value of {settings['per']}, {order}")
    if settings["top"]:
        rules.append(f"at most {settings['top']:,} {units}, {order}")
    return rules


def _cells(figures: QuotaFigures) -> list[str]:
    return [f"{figures.available:,}", "all" if figures.quota is None else f"{figures.quota:,}", f"{figures.rows:,}"]


def _phase_sizes(phases: PhaseSizes) -> list[str]:
    after = dict(enumerate(phases.after))  # it lacks the last phases if they were emptied
    return [f"phase {phase} has {after.get(phase, 0):,} of {size:,}" for phase, size in enumerate(phases.before)]


SELECT = Select()
