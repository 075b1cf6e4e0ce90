"""The `doctor` command."""

import asyncio
import os
from itertools import chain
from pathlib import Path
from typing import Any

import typer

from hardset.cli import options
from hardset.cli.display import plain, print_json, results_console
from hardset.doctor.findings import DoctorSettings, Finding
from hardset.errors import HardsetError

_STYLES = {"ok": "green", "note": "yellow", "fault": "red"}
FLAGS = ("model", "engine", "base_url", "api_key_env", "send_seed", "timeout", "store")


def doctor(as_json: bool = False, **flags: Any) -> None:
    """Check this machine, and a server if one is named, and say what to change."""
    from hardset.doctor import machine
    from hardset.doctor.server import ServerChecks

    settings, console = DoctorSettings.parse(options.given(flags)), results_console()
    if settings.is_remote != bool(settings.model):
        raise HardsetError("to check a server, pass --model together with --base-url or --engine openai")
    findings: list[Finding] = []

    def show(finding: Finding) -> None:
        findings.append(finding)
        if as_json:
            return
        advice = f"{finding.advice}." if finding.advice[:1].isupper() else finding.advice  # a command has no full stop
        line = plain(f"{finding.topic:10} {finding.seen.rstrip('.')}. {advice}".rstrip())
        console.print(plain(f"{finding.state:6}", _STYLES[finding.state]) + line, soft_wrap=True)

    async def check_server(base_url: str) -> None:
        async for finding in ServerChecks(settings.model_copy(update={"base_url": base_url or None})).findings():
            show(finding)

    store = (settings.store or Path(os.environ.get("HARDSET_STORE", ""))).expanduser()
    for finding in chain(machine.versions(), machine.gpus(), machine.sandbox(), machine.store(store)):
        show(finding)
    if settings.is_remote:
        for base_url in settings.base_urls or [""]:
            asyncio.run(check_server(base_url))
    faults = sum(finding.state == "fault" for finding in findings)
    if as_json:
        print_json({"findings": [finding._asdict() for finding in findings]})
    else:
        if not settings.is_remote:
            console.print("To check a server too, pass --model and --base-url.")
        console.print(f"Faults to mend: {faults}." if faults else "No fault was found.")
    raise typer.Exit(1 if faults else 0)
