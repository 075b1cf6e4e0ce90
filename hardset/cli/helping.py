"""`--help`, with the flags and the commands in groups, and those that most people need first."""

from collections import defaultdict
from typing import Any

from typer.core import TyperCommand, TyperGroup

from hardset.curate.settings import Reading, Sharding, StageSettings
from hardset.rollout.settings import Endpoint, Prompting, Sampling, Storing
from hardset.settings import Settings
from hardset.verify.settings import Grading

MOST_USED = "Most used options"
OWN = "More options of this command"
OUTPUT = "Output"
START, STAGES, LOOKING = "Start here", "Stages, which each write a folder", "Looking, correcting and sharing"

_SHARED: dict[type[Settings], str] = {
    Endpoint: "Model and server",
    Storing: "Budget and store",
    Sampling: "Sampling",
    Prompting: "Prompt",
    Grading: "Grading",
    Reading: "Reading the input",
    Sharding: OUTPUT,
    StageSettings: OUTPUT,
}
_IN_ORDER = ["Arguments", MOST_USED, OWN, *dict.fromkeys(_SHARED.values()), START, STAGES, LOOKING]


def group_of(key: str) -> str:
    """Return the heading under which a setting's flag is listed, unless it is among the most used."""
    return next((heading for model, heading in _SHARED.items() if key in model.model_fields), OWN)


class CommandWithGroups(TyperCommand):
    """This is a command whose help lists its flags under headings."""

    def format_options(self, ctx: Any, formatter: Any) -> None:
        lines = defaultdict(list)
        for parameter in self.params:
            usual = "Arguments" if parameter.param_type_name == "argument" else MOST_USED
            if record := parameter.get_help_record(ctx):
                lines[getattr(parameter, "rich_help_panel", None) or usual].append(record)
        _write(lines, formatter)


class ProgramWithGroups(TyperGroup):
    """This is a program whose help lists its commands under headings."""

    def format_commands(self, ctx: Any, formatter: Any) -> None:
        lines = defaultdict(list)
        for name, command in self.commands.items():
            heading = getattr(command, "rich_help_panel", None) or LOOKING
            lines[heading].append((name, command.get_short_help_str(limit=200)))
        _write(lines, formatter)


def _write(lines: dict[str, list[tuple[str, str]]], formatter: Any) -> None:
    for heading in sorted(lines, key=_IN_ORDER.index):
        with formatter.section(heading):
            formatter.write_dl(lines[heading])
