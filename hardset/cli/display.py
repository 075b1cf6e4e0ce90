"""Messages and progress on standard error: live on a terminal, and plain lines anywhere else."""

import json
import logging
import os
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from rich import box
from rich.console import Console, RenderableType
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from hardset import progress
from hardset.curate import stage

JSON_FORMAT = 1
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
_console = Console(stderr=True, highlight=False)


def plain(text: object, style: str = "") -> Text:
    """Return text that neither rich nor the terminal will read as markup: it may be a server's or a file's."""
    return Text(_CONTROL.sub("?", str(text)), style=style)


def say(text: object, style: str = "") -> None:
    _console.print(plain(text, style), soft_wrap=True)


def results_console() -> Console:
    """Return a console for standard output. Tables are not squeezed when that is a file."""
    console = Console(highlight=False)
    if not console.is_terminal:
        console.width = 200
    return console


class _Handler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        if record.levelno >= logging.WARNING:
            say(f"warning: {record.getMessage()}", "yellow")
        else:
            say(record.getMessage())


@contextmanager
def _live(meter: progress.Meter) -> Iterator[None]:
    def draw() -> RenderableType:
        line = Table.grid(padding=(0, 1))
        line.add_row(ProgressBar(total=meter.total, completed=meter.done, width=20), plain(meter))
        return line

    with Live(console=_console, get_renderable=draw, transient=True):
        yield


def set_up() -> None:
    log = logging.getLogger("hardset")
    log.handlers, log.propagate = [_Handler()], False
    log.setLevel(logging.INFO)
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    os.environ.setdefault("TRANSFORMERS_VERBOSITY", "error")
    os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")  # PyTorch then takes huge pages, which is faster on a CPU
    if _console.is_terminal:
        progress.display.set(_live)
    else:
        os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "1")
        os.environ.setdefault("HF_DATASETS_DISABLE_PROGRESS_BARS", "1")


def drawn(table: stage.Table) -> Table:
    result = Table(box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True, show_edge=False)
    for place, name in enumerate(table.header):
        result.add_column(name, justify="left" if place < table.labels else "right", no_wrap=place == 0)
    for row in table.rows:
        result.add_row(*map(plain, row))
    return result


def print_json(values: Mapping[str, Any]) -> None:
    """Write a command's result for a script, as the only thing on standard output."""
    print(json.dumps({"format_version": JSON_FORMAT, **values}, indent=2, default=str))
