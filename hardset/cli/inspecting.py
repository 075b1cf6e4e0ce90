"""The commands that look at what is there: report, show and store."""

from pathlib import Path
from typing import Annotated

import typer
from rich import box
from rich.table import Table

from hardset.cli import story
from hardset.cli.display import plain, results_console
from hardset.pipeline import api

Folder = Annotated[Path, typer.Argument(metavar="DIR", help="The --out of a run or a stage, or a folder of stages.")]


def report(
    folder: Folder,
    out: Annotated[
        Path | None, typer.Option("--out", metavar="FILE", help="The page to write. Default: DIR/report.html.")
    ] = None,
) -> None:
    """Write one HTML page on what happened to the problems."""
    results_console().print(plain(f"Report: {api.report(folder, out)}"), soft_wrap=True)


def show(
    folder: Folder,
    name: Annotated[
        str, typer.Argument(metavar="ID", help="Its id or the start of that, the input's id, or words of its question.")
    ],
    rollouts: Annotated[int, typer.Option(metavar="N", min=0, help="The most rollouts to print.")] = 3,
) -> None:
    """Tell one problem's story, and why it was dropped if it was."""
    from hardset.pipeline.reporting.steps import steps_in
    from hardset.pipeline.reporting.story import story as story_of

    console = results_console()
    for text, style in story.lines(*story_of(steps_in(folder.expanduser()), name), rollouts):
        console.print(plain(text, style), soft_wrap=True)


def store(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A rollout store, or the run that has it.")],
    prune: Annotated[
        list[str] | None,
        typer.Option(metavar="MODEL", help="Delete for good the samples of this model, by name or identity."),
    ] = None,
    repair: Annotated[bool, typer.Option("--repair", help="Save what can be read of any damaged file.")] = False,
) -> None:
    """List a rollout store's samples by model, or prune or repair it."""
    from hardset.rollout.store import upkeep

    place, console = upkeep.locate_store(folder.expanduser()), results_console()
    if repair:
        done = [f"Saved {count:,} samples; the damaged file is now {to}" for to, count in upkeep.repair(place).items()]
        console.print(plain("\n".join(done) or "No file is damaged."), soft_wrap=True)
    for gone in upkeep.prune(place, prune) if prune else ():
        console.print(plain(f"Deleted {gone.samples:,} samples of {gone.identity}"), soft_wrap=True)
    table, held = Table(box=box.SIMPLE_HEAD, pad_edge=False), upkeep.holdings(place)
    for name in ("model", "identity", "samples", "tokens", "MB"):
        table.add_column(name, justify="left" if name in ("model", "identity") else "right", overflow="fold")
    for own in held:
        table.add_row(
            plain(own.name), plain(own.identity), f"{own.samples:,}", f"{own.tokens:,}", f"{own.size / 1e6:,.1f}"
        )
    console.print(table)
    total = f"{sum(own.samples for own in held):,} samples in {sum(own.size for own in held) / 1e6:,.1f} MB"
    console.print(plain(f"{place} holds {total}."), soft_wrap=True)
