"""The `hardset` command."""

import errno
import gc
import multiprocessing
import os
import signal
import sys
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, redirect_stdout
from dataclasses import asdict
from inspect import Parameter, signature
from pathlib import Path
from typing import Annotated, Any, NoReturn

import typer

import hardset
from hardset.cli import (
    comparing,
    display,
    doctor,
    helping,
    inspecting,
    options,
    planning,
    previewing,
    reviewing,
    summary,
)
from hardset.curate.settings import PreviewSettings, PublishSettings
from hardset.curate.stage import AnyStage
from hardset.doctor.findings import DoctorSettings
from hardset.errors import BatchPendingError, HardsetError, brief
from hardset.pipeline import api
from hardset.pipeline.recipe import TABLES, nest
from hardset.pipeline.stages import STAGES, stage_named
from hardset.review.settings import ReviewSettings
from hardset.review.stages.amend import AMEND
from hardset.settings import Settings

app = typer.Typer(
    add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None, cls=helping.ProgramWithGroups
)

Out = Annotated[Path, typer.Option("--out", metavar="DIR", help="The folder to write.", show_default=False)]
Pairs = Annotated[
    list[str] | None,
    typer.Option(
        "--set", metavar="KEY=VALUE", help="Set any setting, also one that has no flag.", rich_help_panel=helping.OWN
    ),
]
RunFolder = Annotated[
    Path | None, typer.Option("--out", metavar="DIR", help="The run's folder, whose stored samples cost nothing.")
]


def _print_version(asked: bool) -> None:
    if asked:
        print(f"hardset {hardset.__version__}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool, typer.Option("--version", help="Print the version.", callback=_print_version, is_eager=True)
    ] = False,
) -> None:
    """Turn a raw problem set into one that a model learns from under RL with verifiable rewards.

    Start with: hardset run quickstart --out runs/quickstart
    """


def _of_the_policy(help: str, metavar: str = "TEXT") -> Any:
    return typer.Option(help=help, metavar=metavar, rich_help_panel=helping.group_of("model"))


def _of_the_budget(help: str, metavar: str) -> Any:
    return typer.Option(help=help, metavar=metavar, rich_help_panel=helping.group_of("store"))


def _recipe_command(out_type: Any, act: Callable[..., None], has_details: bool) -> Callable[..., None]:
    """Make `run` or `plan`, which take the same arguments."""

    def command(
        recipe: Annotated[str, typer.Argument(metavar="RECIPE", help="A TOML file, or a shipped recipe's name.")],
        out: Path | None = None,
        input: Annotated[
            str | None, typer.Option(metavar="INPUT", help="Use these problems, not the recipe's.")
        ] = None,
        model: Annotated[str | None, typer.Option(metavar="NAME", help="Use this model, not the recipe's.")] = None,
        pairs: Annotated[
            list[str] | None, typer.Option("--set", metavar="STAGE.KEY=VALUE", help="Change one of its settings.")
        ] = None,
        skip: Annotated[list[str] | None, typer.Option(metavar="STAGE", help="Leave a stage out.")] = None,
        base_url: Annotated[
            list[str] | None, _of_the_policy("Reach the model at this server. Repeat it for several.", "URL")
        ] = None,
        engine: Annotated[str | None, _of_the_policy("Run the model with transformers, vllm or openai.")] = None,
        ray_address: Annotated[str | None, _of_the_policy("Run the model and the graders on this Ray cluster.")] = None,
        concurrency: Annotated[int | None, _of_the_policy("Keep this many requests in flight.", "N")] = None,
        store: Annotated[
            str | None, _of_the_budget("Keep the rollouts here. Default: $HARDSET_STORE, else OUT/store.", "DIR")
        ] = None,
        budget_tokens: Annotated[str | None, _of_the_budget("Buy at most this many tokens in all.", "N")] = None,
        budget_dollars: Annotated[str | None, _of_the_budget("Spend at most this many dollars in all.", "X")] = None,
        as_json: options.Json = False,
        details: Annotated[
            bool,
            typer.Option("--details", help="Print every stage's whole summary.", rich_help_panel=helping.OUTPUT),
        ] = False,
    ) -> None:
        policy = {"model": model, "engine": engine, "base_url": base_url, "concurrency": concurrency}
        policy["ray_address"] = ray_address
        given = {"input": input, "store": store, "budget_tokens": budget_tokens, "budget_dollars": budget_dollars}
        overrides = options.given(given | {f"policy.{key}": value for key, value in policy.items()})
        overrides |= options.assignments(pairs or [], _recipe_table)
        form = "details" if details else "short"
        if as_json:
            form = "json"
        act(recipe, out, form, overrides=overrides, skip=",".join(skip).split(",") if skip else ())

    recipe, out, *others, details = signature(command).parameters.values()
    out = out.replace(annotation=out_type, default=Parameter.empty if out_type is Out else None)
    parameters = [recipe, out, *others]
    if has_details:
        parameters.append(details)
    return _with_parameters(command, parameters)


def _stdout_kept_for(form: summary.Form) -> AbstractContextManager[object]:
    """Send what a user's stage or grader prints to stderr, if stdout is to hold only JSON."""
    return redirect_stdout(sys.stderr if form == "json" else sys.stdout)


def _run(recipe: str, out: Path, form: summary.Form, **changes: Any) -> None:
    from hardset.data.folder import REPORT

    with _stdout_kept_for(form):
        manifests = api.run(recipe, out, **changes)
    summary.show({out / name: manifest for name, manifest in manifests.items()}, form, out / REPORT)


def _plan(recipe: str, out: Path | None, form: summary.Form, **changes: Any) -> None:
    with _stdout_kept_for(form):
        stages = api.plan(recipe, out, **changes)
    if form == "json":
        display.print_json({"stages": list(map(asdict, stages))})
    else:
        planning.show_plan(stages)


def _recipe_table(path: str) -> type[Settings] | None:
    """Return the settings model of the recipe's table at a dotted path, or None if there is none."""
    if not path:
        return Settings
    first, _, rest = path.partition(".")
    stage = stage_named(first)
    return _table_at(TABLES.get(stage.name if stage else first), rest)


def _table_at(model: type[Settings] | None, path: str) -> type[Settings] | None:
    """Return the settings model that is nested in `model` at a dotted path, or None if there is none."""
    for key in path.split("."):
        if key and model is not None:
            model = model.table(key)
    return model


def _stage_command(stage: AnyStage) -> Callable[..., None]:
    """Make the command that runs one stage, with a flag for each of its settings."""
    model = stage.settings

    def command(
        input: Annotated[
            str, typer.Argument(metavar="INPUT", help="A file, folder, glob, Hub dataset, or another stage's --out.")
        ],
        out: Out,
        pairs: Pairs = None,
        as_json: options.Json = False,
        **flags: Any,
    ) -> None:
        run(input, out, pairs, as_json, flags)

    def of_a_mix(
        inputs: Annotated[
            list[str],
            typer.Argument(metavar="INPUT...", help="Files, folders, globs, Hub datasets, or other stages' --out."),
        ],
        out: Out,
        pairs: Pairs = None,
        as_json: options.Json = False,
        **flags: Any,
    ) -> None:
        run(inputs, out, pairs, as_json, flags)

    def run(input: str | list[str], out: Path, pairs: list[str] | None, as_json: bool, flags: dict[str, Any]) -> None:
        given = options.given(flags) | options.assignments(pairs or [], lambda path: _table_at(model, path))
        form: summary.Form = "json" if as_json else "details"
        with _stdout_kept_for(form):
            manifest = api.stage(stage.name, input, out, nest(given))
        summary.show({out: manifest}, form)

    def of_several(
        inputs: Annotated[
            list[str], typer.Argument(metavar="INPUT...", help="Files, Hub datasets, benchmarks' names, or mathforge.")
        ],
        out: Out,
        pairs: Pairs = None,
        as_json: options.Json = False,
        **flags: Any,
    ) -> None:
        command(",".join(inputs), out, pairs, as_json, **flags)

    if stage.takes_several_inputs:
        return _with_flags(of_a_mix, model, stage.main_settings)
    return _with_flags(of_several if stage.scores_trained_model else command, model, stage.main_settings)


def _publish(
    input: Annotated[str, typer.Argument(metavar="INPUT", help="An export, a run, or anything that export reads.")],
    **flags: Any,
) -> None:
    settings = PublishSettings.parse(options.given(flags))
    print(display.plain(api.publish(input, **settings.model_dump())).plain)


def _preview(
    input: Annotated[str, typer.Argument(metavar="INPUT", help="A file, folder, glob or Hub dataset.")], **flags: Any
) -> None:
    from hardset.pipeline.previewing import preview

    settings, console = PreviewSettings.parse(options.given(flags)), display.results_console()
    for text, style in previewing.lines(preview(input, settings), has_own_grader=bool(settings.grader)):
        console.print(display.plain(text, style), soft_wrap=True)


def _with_flags(command: Callable[..., None], model: type[Settings], main: Sequence[str]) -> Callable[..., None]:
    """Give the command an option for each of the model's settings, in place of its **flags."""
    fixed = [item for item in signature(command).parameters.values() if item.kind is not Parameter.VAR_KEYWORD]
    return _with_parameters(command, [*fixed, *options.parameters(model, main)])


def _with_parameters(command: Callable[..., None], parameters: list[Parameter]) -> Callable[..., None]:
    """Set the signature from which typer makes the command's arguments and options."""
    command.__signature__ = signature(command).replace(parameters=parameters)  # type: ignore[attr-defined]
    command.__annotations__ = {item.name: item.annotation for item in parameters}
    return command


def _add(name: str, command: Callable[..., None], heading: str, help: str | None = None) -> None:
    app.command(name, cls=helping.CommandWithGroups, help=help, rich_help_panel=heading)(command)


def _add_commands() -> None:
    start, looking = helping.START, helping.LOOKING
    run, plan = _recipe_command(Out, _run, has_details=True), _recipe_command(RunFolder, _plan, has_details=False)
    _add("run", run, start, "Run a recipe's stages in order. Running it again resumes.")
    _add("plan", plan, start, "Say what a recipe is expected to buy, and buy nothing.")
    preview = _with_flags(_preview, PreviewSettings, ("rows", "question_column", "answer_column", "prompt"))
    _add("preview", preview, start, "Show how an input's first rows are read, with no model.")
    of_doctor = [options.parameter(key, DoctorSettings.model_fields[key]) for key in doctor.FLAGS]
    _add("doctor", _with_parameters(doctor.doctor, [*of_doctor, _JSON]), start)
    for stage in STAGES.values():
        if stage is not AMEND:  # its --out is optional
            _add(stage.name, _stage_command(stage), helping.STAGES, stage.description)
    for command in (inspecting.report, inspecting.show, comparing.diff, inspecting.store):
        _add(command.__name__, command, looking)
    _add("review", _with_flags(reviewing.review, ReviewSettings, ("only", "sample", "limit")), looking)
    _add(AMEND.name, _with_flags(reviewing.amend, AMEND.settings, AMEND.main_settings), looking, AMEND.description)
    publish = _with_flags(_publish, PublishSettings, ("repo", "public", "dry_run"))
    _add("publish", publish, looking, "Put an export on the Hub, in one commit.")


_JSON = Parameter("as_json", Parameter.KEYWORD_ONLY, default=False, annotation=options.Json)
_add_commands()


class _Stop(BaseException):
    """This is raised on Ctrl-C or SIGTERM. It is not a KeyboardInterrupt, which typer would swallow."""


def _on_signal(number: int, frame: object) -> NoReturn:
    for name in (signal.SIGINT, signal.SIGTERM):
        signal.signal(name, lambda again, _: _leave(128 + again))
    raise _Stop(number)


def _leave(status: int) -> NoReturn:
    """Exit without waiting for threads: one may be in the middle of downloading or loading a model."""
    for child in multiprocessing.active_children():
        child.terminate()
    sys.stdout.flush()
    os._exit(status)


def main() -> None:
    gc.set_threshold(20_000)  # at the default of 700, a sixth of a short command's time goes to looking for garbage
    display.set_up()
    for name in (signal.SIGINT, signal.SIGTERM):
        signal.signal(name, _on_signal)
    try:
        status = app(sys.argv[1:] or ["--help"], prog_name="hardset", standalone_mode=False)
    except _Stop as stop:
        display.say("Stopped. What was generated is stored; run the same command again to resume.")
        (signal_number,) = stop.args
        _leave(128 + signal_number)
    except BatchPendingError as pending:
        display.say(pending)
        sys.exit(os.EX_TEMPFAIL)
    except (HardsetError, OSError) as error:
        if os.environ.get("HARDSET_DEBUG"):
            raise
        is_full = isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
        advice = (
            ". Earlier results and stored rollouts are safe; free some space, and run this again" if is_full else ""
        )
        display.say(f"error: {brief(error, 1000)}{advice}", "red")
        sys.exit(1)
    except typer.TyperException as error:
        display.say(f"error: {brief(error.format_message(), 1000)}", "red")
        sys.exit(2)
    sys.exit(status)
