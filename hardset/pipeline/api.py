"""The public functions. Each stage takes the settings of docs/settings.md by keyword, and returns its manifest."""

import logging
from collections.abc import Mapping, Sequence
from os import PathLike, fspath
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from hardset.curate.publish import Publication
    from hardset.data.manifest import Manifest
    from hardset.pipeline.comparing.changes import Diff
    from hardset.pipeline.planning import StagePlan

Location = str | PathLike[str]
Sources = Sequence[Location | Mapping[str, Any]]


def curate(input: Location | Sources, out: Location, **settings: Any) -> "Manifest":
    """Read problems, and drop those that RL cannot use, duplicates, and copies of the benchmarks in `against`.

    A list is a mix. Each item is an input, or a dict with the keys of a recipe's [[sources]].
    """
    return stage("curate", input, out, settings)


def ingest(input: Location, out: Location, **settings: Any) -> "Manifest":
    """Give problems the counts of rollouts, or bare pass rates, from elsewhere. `model` is only a name."""
    return stage("ingest", input, out, settings)


def augment(input: Location, out: Location, **settings: Any) -> "Manifest":
    """Add harder rewrites with the same answer. `model` is the reformulator; the aspect `certified` needs none."""
    return stage("augment", input, out, settings)


def audit(input: Location, out: Location, **settings: Any) -> "Manifest":
    """Check pairs of `original` and `rewrite`: by their text, and with a `model` by judging and solving them too."""
    return stage("audit", input, out, settings)


def measure(input: Location, out: Location, **settings: Any) -> "Manifest":
    """Find how often `model` solves each problem."""
    return stage("measure", input, out, settings)


def select(input: Location, out: Location, **settings: Any) -> "Manifest":
    """Keep the rows for which the SQL in `where` is true, a `quota` of each value of a column, or the `top` rows."""
    return stage("select", input, out, settings)


def curriculum(input: Location, out: Location, **settings: Any) -> "Manifest":
    """Mark DRIVE's nested hard-focus phases. With a `model`, rows that lack its pass rate are measured first."""
    return stage("curriculum", input, out, settings)


def prefix(input: Location, out: Location, **settings: Any) -> "Manifest":
    """Add a guided copy of each problem that `model` never solves (POPE)."""
    return stage("prefix", input, out, settings)


def export(input: Location, out: Location, **settings: Any) -> "Manifest":
    """Write the rows with their prompts for a trainer, as a whole and by phase, and a data card."""
    return stage("export", input, out, settings)


def publish(input: Location, repo: str, **settings: Any) -> "Publication":
    """Put an export on the Hub as `repo`, in one commit. Any other input is exported first."""
    from hardset.curate.settings import PublishSettings
    from hardset.pipeline.publishing import publish_input

    return publish_input(fspath(input), PublishSettings.parse({"repo": repo, **settings}))


def train(input: Location, out: Location, **settings: Any) -> "Manifest":
    """Train `model` phase by phase. The result is in `out/final`."""
    return stage("train", input, out, settings)


def evaluate(input: Location | Sequence[Location], out: Location, **settings: Any) -> "Manifest":
    """Score `model` on files or named benchmarks, or compare it with `baseline`. The command is `eval`."""
    names = [input] if isinstance(input, str | PathLike) else input
    return stage("eval", ",".join(fspath(name) for name in names), out, settings)


def grade(input: Location, out: Location, **settings: Any) -> "Manifest":
    """Add `passed` and `verdict` to each row's response."""
    return stage("grade", input, out, settings)


def sft(input: Location, out: Location, **settings: Any) -> "Manifest":
    """Write prompts with verified solutions or, with a `model`, its correct rollouts. Hard problems appear twice."""
    return stage("sft", input, out, settings)


def plan(
    recipe: Location,
    out: Location | None = None,
    *,
    overrides: Mapping[str, Any] | None = None,
    skip: Sequence[str] = (),
) -> list["StagePlan"]:
    """Return what `run` is expected to buy in each stage. It asks no model, and `out` only says where the store is."""
    from hardset.pipeline.own.function import importing_from
    from hardset.pipeline.planning import plan_recipe
    from hardset.pipeline.recipe import Recipe

    loaded = Recipe.load(fspath(recipe), overrides or {}, skip)
    with importing_from(loaded.folder):
        return plan_recipe(loaded, None if out is None else Path(out).expanduser())


def run(
    recipe: Location, out: Location, *, overrides: Mapping[str, Any] | None = None, skip: Sequence[str] = ()
) -> dict[str, "Manifest"]:
    """Run a recipe's stages in order. `overrides` has dotted keys, such as {"measure.rollouts": 64}."""
    from hardset.pipeline.own.function import importing_from
    from hardset.pipeline.recipe import Recipe
    from hardset.pipeline.runner import run_recipe

    loaded = Recipe.load(fspath(recipe), overrides or {}, skip)
    folder = Path(out).expanduser()
    with importing_from(loaded.folder):
        manifests = run_recipe(loaded, folder)
    if loaded.publish:
        from hardset.pipeline.publishing import publish_input

        stages_with_rows = [name for name in manifests if loaded.stages[name].stage.gives_rows]
        last_rows = str(folder / stages_with_rows[-1]) if stages_with_rows else loaded.input
        published = publish_input(last_rows, loaded.publish)
        logging.getLogger("hardset").info("%s", published)
    return manifests


def report(folder: Location, out: Location | None = None) -> Path:
    """Write the HTML report of a run or a stage, and return its path. `run` does so when it ends."""
    from hardset.data.folder import REPORT
    from hardset.pipeline.reporting.page import write_report
    from hardset.pipeline.reporting.steps import steps_in

    source = Path(folder).expanduser()
    path = Path(out or source).expanduser()
    names_a_file = out and path.suffix and not path.is_dir()
    if not names_a_file:
        path = path / REPORT
    write_report(steps_in(source), path, source.resolve().name)
    return path


def review(folder: Location, out: Location, **settings: Any) -> dict[str, int]:
    """Write what needs a person's eye to the sheet `out`, and return how many lines it has of each kind."""
    from hardset.pipeline.reviewing import write_review
    from hardset.review.settings import ReviewSettings

    given = ReviewSettings.parse({key: value for key, value in settings.items() if value is not None})
    return write_review(Path(folder).expanduser(), Path(out).expanduser(), given).lines


def amend(input: Location, out: Location | None = None, **settings: Any) -> "Manifest | None":
    """Add the decisions of `sheet` to the file `amendments`. With `out`, write the stage's rows with them applied."""
    from hardset.errors import HardsetError
    from hardset.pipeline.reviewing import take_decisions
    from hardset.review.settings import AmendSettings

    given = {key: value for key, value in settings.items() if value is not None}
    if sheet := given.pop("sheet", None):
        with_the_sheet = AmendSettings.parse(given | {"sheet": fspath(sheet)})
        taken = take_decisions(Path(input).expanduser(), with_the_sheet, is_to_be_applied=out is not None)
        level = logging.WARNING if taken.has_plain_numbers else logging.INFO
        logging.getLogger("hardset").log(level, "%s", "\n".join(taken.lines()))
        given["amendments"] = taken.file
    elif out is None:
        raise HardsetError("amend needs --sheet SHEET to take decisions in, --out DIR to apply them, or both")
    return None if out is None else stage("amend", input, out, given)


def diff(a: Location, b: Location, out: Location | None = None) -> "Diff":
    """Say how the rows and settings of `b` differ from those of `a`, and why. `out` is a file for every change."""
    from hardset.pipeline.comparing.changes import compare
    from hardset.pipeline.comparing.saving import changes_file, save

    path = None if out is None else changes_file(Path(out).expanduser())
    found = compare(Path(a).expanduser(), Path(b).expanduser())
    if path:
        save(found, path)
    return found


def stage(name: str, input: Location | Sources, out: Location, settings: Mapping[str, Any]) -> "Manifest":
    """Run the built-in stage of that name alone, and return its manifest."""
    from hardset.curate.mixing.sources import inputs_of
    from hardset.pipeline.runner import run_alone
    from hardset.pipeline.stages import STAGES

    return run_alone(STAGES[name], inputs_of(input), Path(out).expanduser(), settings)
