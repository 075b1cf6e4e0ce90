"""Running the `hardset` command in this process, which spares the time of its imports."""

import os
import re
import shlex
import subprocess

from typer.testing import CliRunner

from hardset.cli.app import app

_COMMAND = re.compile(r"(?ms)^[^\n]*<<'END'\n.*?^END$|^[^\n]+")
"""A command with the text of a file that it writes, or else a line."""


def printed_by(*arguments):
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


def follow(page, adapt):
    """Type in the page's commands, and return all that hardset prints. `adapt` may change each command's text."""
    printed = []
    for block in re.findall(r"```sh\n(.*?)```", page.read_text(), re.DOTALL):
        for command in map(adapt, _COMMAND.findall(block.replace("\\\n", ""))):
            if command.startswith("hardset "):
                printed.append(printed_by(*shlex.split(command, comments=True)[1:]))
            elif command.startswith("cd "):
                os.chdir(command.removeprefix("cd "))
            else:
                subprocess.run(["bash", "-ec", command], check=True)
    return "\n".join(printed)
