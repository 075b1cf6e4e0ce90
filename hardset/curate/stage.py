"""What a stage declares about itself. The runner, the plan, the command line, the card and the report read only this.

Declarations import nothing heavy, so that `--help` is quick. A stage's code is loaded when it runs.
"""

from collections.abc import Collection, Iterable, Mapping, Sequence
from importlib import import_module
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any, Generic, Literal, NamedTuple, TypeVar

from hardset.curate.settings import StageSettings
from hardset.data.figures import StageFigures
from hardset.errors import HardsetError
from hardset.rollout.settings import Generation, Model, inherit

if TYPE_CHECKING:
    import pyarrow as pa

    from hardset.curate.source import Source
    from hardset.data.folder import Output
    from hardset.data.manifest import Manifest
    from hardset.data.step import Step
    from hardset.rollout.session import Session

S = TypeVar("S", bound=StageSettings)
F = TypeVar("F", bound=StageFigures)
_LINES_OF_A_HEADLINE = 3


class Inherited(NamedTuple):
    """This record holds what a stage's settings default to."""

    policy: Mapping[str, Any]
    """A recipe's [policy], or how the input was measured."""
    measured: Mapping[str, Any] | None = None
    """In a recipe, the policy with the changes of the stage that measures it."""
    trained: Model | None = None
    """The model that an earlier stage of the recipe trains."""


class OutputLayout(NamedTuple):
    """An OutputLayout says what a stage writes beside hardset's columns, `data/`, `rejected/` and the manifest."""

    columns: Sequence["pa.Field"] = ()
    reserved_names: Sequence[str] = ()
    """The names under which no input column may pass through."""
    files: Sequence[str] = ()
    stale_folders: Sequence[str] = ()
    """The folders of an earlier run that are deleted, even if this run writes none of that name."""


class OwnRollouts(NamedTuple):
    """These are rollouts that a stage generates in process, which have no price and are never in the store."""

    samples: int
    token_limit: int


class Table(NamedTuple):
    """A Table is a table in the summary, with its cells as text."""

    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    labels: int = 1
    """The number of leading columns that hold words and not numbers."""


class Suggestion(NamedTuple):
    """A Suggestion is a command to type next."""

    command: str
    input: Path
    options: Mapping[str, Any] | None = None
    """The command's options. By default they are those that reach the policy."""
    out: Path | None = None
    """The command's --out. By default it is a folder with the command's name, beside this stage's."""
    changes: Mapping[str, Any] = {}
    """Options that are added to the others."""
    repeats: bool = False
    """Whether it runs the same stage again, with all the settings that it had."""


class Advice(NamedTuple):
    """Advice is something that is worth doing after a stage. The summary and the report's verdict show it."""

    urgency: Literal["attention", "gain", "check"]
    """Whether the advice mends a fault in the result, makes the set teach more, or is only good practice."""
    text: str
    suggestion: Suggestion
    """The command that follows the advice. The advice is left out if a later stage has run this command."""


class Section(NamedTuple):
    """A Section is a stage's part of the card or the report."""

    title: str
    """The heading. Sections with one title are shown together."""
    template: str
    """A Jinja file within the package. It is given `manifest`, `figures` and the `values`."""
    values: Mapping[str, Any] = {}
    replaces_earlier: bool = False
    """Whether this section takes the place of an earlier stage's section with the same template."""


class RowSample(NamedTuple):
    """A RowSample names kept rows for the report to show: a few for each value of a column."""

    title: str
    column: str
    most: int
    has_guided_rows: bool = True


class Stage(Generic[S, F]):
    """A Stage declares what one stage needs, adds and shows.

    A subclass overrides what it differs in. `hardset/curate/stages/grade.py` is a short example.
    """

    name: str
    description: str
    function: str
    """The stage's code, as module:function. It takes (source, out, session, settings), and returns the figures."""
    settings: type[S]
    figures: type[F]
    main_settings: Sequence[str] = ()
    """The settings that most people need. Its `--help` lists these first, in this order."""

    # What it needs
    needs: Collection[str] = ("question", "answer")
    needs_model = False
    takes_several_inputs = False
    """Whether its command reads several inputs as a mix. In a recipe, any stage may be the first to read one."""
    joins_rows_of: str | None = None
    """The setting that, if it is given, names the rows that it builds on. Its input then only adds to those."""
    stops_on_a_misread = True
    """Whether the stage stops on input that looks misread.

    It is false for a stage that is itself a way to find out whether golds and solutions agree.
    """
    model_is_policy = True
    """Whether the stage's `model` is the one to be trained, and not a writer or a checker."""
    scores_trained_model = False
    """Whether, in a recipe, its model is the one that was trained. It may then have inputs of its own."""

    # What it adds
    gives_rows = True
    """Whether a later stage builds on this stage's rows."""
    trains = False
    writes_card = False
    stream: str | None = None
    """The stream of the samples behind its rows' counts, if it measures rows."""
    changes_policy: Collection[str] = ()
    """The keys of its table that hold for a recipe's other stages too."""

    # Where it stands
    is_in_recipes = True
    stands_anywhere = False
    """Whether a recipe runs it where its table is written, and may have it more than once."""
    is_planned_on_a_sample = True
    next_command: str | None = None
    row_samples: Sequence[RowSample] = ()
    headline_has_reasons = True
    """Whether the summary of a whole run says why it dropped rows. It need not where the headline implies that."""

    def parse(self, own: Mapping[str, Any], inherited: Inherited, where: str = "") -> S:
        """Return its settings: its own over those that it inherits. `where` goes before a key in messages."""
        defaults = inherited.policy if inherited.measured is None else inherited.measured
        return self.settings.parse(inherit(self.settings.pick(defaults), own), where)

    def check(self, settings: S) -> None:
        """Fail if the settings leave out something that it needs. `plan` checks this too."""
        if self.needs_model and not getattr(settings, "model", None):
            raise HardsetError(f"{self.name} needs a model; pass --model, or set policy.model in a recipe")

    def check_machine(self, settings: S, out: Path, otherwise: str) -> None:
        """Fail before any work if it cannot run here. `otherwise` ends the message with another way out."""

    def check_memory(self, settings: S, earlier: Sequence[StageSettings], out: Path | None) -> str | None:
        """Fail if it cannot fit this machine, after a recipe's `earlier` stages. Return a line on what it needs."""
        return None

    def instead_of_refused(self, settings: S, setting: str) -> Mapping[str, float]:
        """Return the sampling to use if a server refuses this setting, where it is only the stage's own default."""
        return {}

    def models(self, settings: S) -> list[Generation]:
        """Return the models that it may sample from."""
        candidates = (settings, getattr(settings, "checker", None))
        return [each for each in candidates if isinstance(each, Generation) and each.model]

    def open_input(self, name: str, settings: S, stages: Mapping[str, "AnyStage"]) -> "Source":
        from hardset.curate.source import Source

        return Source(name, settings, self.needs, stages=stages)

    def joined_input(self, figures: F) -> str:
        """With `joins_rows_of`, name the input that it joined to those rows, for the card's command."""
        return "INPUT"

    def added_columns(self) -> Sequence["pa.Field"]:
        """Return the columns that only its own rows have. A later stage leaves them out."""
        return ()

    def output_layout(self, source: "Source", settings: S, model_folders: Sequence[str]) -> OutputLayout:
        """Say what it writes. `model_folders` are those in its folder that are named as a phase is."""
        return OutputLayout(self.added_columns())

    def run(self, source: "Source", out: "Output", session: "Session", settings: S) -> F:
        module, _, function = self.function.partition(":")
        figures: F = getattr(import_module(module), function)(source, out, session, settings)
        return figures

    def is_a_finding(self, reasons: Collection[str]) -> bool:
        """Say whether dropping every row for these reasons is a result, and not a failure."""
        return False

    def trained_model(self, folder: Path, figures: F) -> Path | None:
        """Return the folder of the model that the stage trained, if it trained one."""
        return None

    def for_a_sample(self, settings: S, scale: float) -> S:
        """Return its settings for planning on one row in `scale`: counts of problems shrink with the sample."""
        return settings

    def own_rollouts(self, source: "Source", settings: S, before: "Manifest | None") -> list[OwnRollouts]:
        """Return the rollouts that it trains on. `plan` counts these, and does not run a stage that trains."""
        return []

    def summary(self, manifest: "Manifest", figures: F) -> Iterable[str | Table]:
        """Return the lines and tables that its own command ends with."""
        return ()

    def headline(self, manifest: "Manifest", figures: F) -> Iterable[str]:
        """Return the line or two that stand for it in the summary of a whole run."""
        lines = (each for each in self.summary(manifest, figures) if isinstance(each, str))
        return list(islice(lines, _LINES_OF_A_HEADLINE))

    def result(self, manifest: "Manifest", figures: F) -> Iterable[str]:
        """Return what it shows of the set's worth, as sentences for the report's verdict."""
        return ()

    def advice(self, folder: Path, manifest: "Manifest", figures: F) -> Iterable[Advice]:
        """Return what is worth doing after the stage, for the summary and the report's verdict."""
        return ()

    def places(self, folder: Path, manifest: "Manifest") -> Mapping[str, Path]:
        """Return the files and folders that the summary points to, by their labels."""
        return {}

    def laid_out_for(self, manifest: "Manifest") -> str | None:
        """Return the trainer whose columns the rows have, if the stage lays them out for one."""
        return None

    def suggestion(self, folder: Path, manifest: "Manifest") -> Suggestion | None:
        """Return the command that usually comes next, if there is one."""
        return Suggestion(self.next_command, folder) if self.next_command else None

    def card(self, manifest: "Manifest", figures: F, rows_folder: str | None) -> Iterable[Section]:
        """Return its parts of the data card. `rows_folder` leads there from the card, if the card is of its rows."""
        return ()

    def report(self, step: "Step", figures: F) -> Iterable[Section]:
        """Return the stage's parts of the report."""
        return ()


AnyStage = Stage[Any, Any]


def tallied(label: str, tallies: Mapping[str, int] | None) -> list[str]:
    """Return the summary's line for some counts, such as "verdicts: correct 7, wrong 2", or no line if all are 0."""
    listing = ", ".join(f"{key} {count:,}" for key, count in (tallies or {}).items() if count)
    return [f"{label}: {listing}"] if listing else []


def counted(number: int, noun: str) -> str:
    """Return a number with its noun, such as "1 problem" or "1,200 problems"."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def beside(folder: Path, suffix: str) -> Path:
    """Return a folder next to this one, with the suffix after its name."""
    named = folder.resolve() if folder.name in ("", "..") else folder
    return named.with_name(f"{named.name}-{suffix}")


def to_review(folder: Path, **options: Any) -> Suggestion:
    """Suggest putting some of a stage's rows on a review sheet."""
    return Suggestion("review", folder, {"out": folder.parent / "review.xlsx", **options})


def where_dropped(folder: Path, manifest: "Manifest") -> dict[str, Path]:
    """Return the folder of dropped rows under its label in the summary, or nothing if no row was dropped."""
    return {"Dropped": folder / "rejected"} if manifest.counts.rejected else {}


def were_read(reasons: Collection[str]) -> bool:
    """Say whether any row got as far as being judged. That all are unfit is a result; that none can be read is not."""
    return bool(set(reasons) - {"unreadable", "no_question", "ungradable", "no_tests", "grader_failed"})
