"""Checks of this machine: its packages, its GPUs, the sandbox, and the file system of the store."""

import platform
import shutil
from collections.abc import Iterator
from contextlib import closing
from importlib.metadata import PackageNotFoundError, requires, version
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory

from packaging.requirements import Requirement

import hardset
from hardset.data.problem import Problem
from hardset.doctor.findings import Finding
from hardset.errors import HardsetError, brief
from hardset.rollout.engines.gpus import visible_gpus
from hardset.rollout.store.files import claim_file, connect, lock
from hardset.tasks.grader import BuiltInGrader
from hardset.verify.code.tests import Case, Tests
from hardset.verify.settings import Grading

_NAMED = ("torch", "transformers", "trl", "vllm", "ray", "openai")
_ROOMY_BYTES = 30e9
"""The free space that is plenty: about what 40,000 problems with 32 long rollouts each take."""


def versions() -> Iterator[Finding]:
    """Report the installed versions, and any that hardset does not support."""
    found = {name: installed for name in _NAMED if (installed := _installed(name))}
    listing = "".join(f", {name} {installed}" for name, installed in found.items())
    yield Finding("ok", "versions", f"hardset {hardset.__version__}, Python {platform.python_version()}{listing}")
    ranges = {needed.name: needed for needed in map(Requirement, requires("hardset") or ())}  # extras repeat some
    for needed in ranges.values():
        installed = _installed(needed.name)
        if installed and not needed.specifier.contains(installed, prereleases=True):
            wanted = f"{needed.name}{needed.specifier}"
            yield Finding("fault", "versions", f"{needed.name} {installed} is not supported", f"pip install '{wanted}'")
    if "trl" not in found:
        yield Finding("note", "versions", "TRL is missing, so nothing can be trained", "pip install 'hardset[train]'")


def gpus() -> Iterator[Finding]:
    """Report the GPUs that torch sees."""
    found = visible_gpus() if find_spec("torch") else []
    if found:
        names = [f"{gpu.name} ({gpu.memory / 1e9:.0f} GB)" for gpu in found]
        yield Finding("ok", "GPUs", ", ".join(f"{names.count(name)} x {name}" for name in dict.fromkeys(names)))
        if not find_spec("vllm"):
            yield Finding("note", "GPUs", "without vLLM, sampling is far slower", "pip install 'hardset[vllm]'")
    elif Path("/dev/nvidiactl").exists() and find_spec("torch"):
        advice = "Check CUDA_VISIBLE_DEVICES, and that torch was built for a CUDA that the driver supports"
        yield Finding("fault", "GPUs", "there is an NVIDIA driver, and torch sees no GPU", advice)
    else:
        yield Finding("note", "GPUs", "none is visible", "Use a server with --base-url, or a very small model")


def sandbox() -> Iterator[Finding]:
    """Judge a right program, to see whether the sandbox works here."""
    tests = Tests(kind="stdio", cases=[Case(input="20", output="21")])
    problem = Problem(id="doctor", family_id="doctor", question="Add one.", answer="", tests=tests.model_dump())
    try:
        with closing(BuiltInGrader(Grading())) as grader:
            grade = grader.grade("```python\nprint(int(input()) + 1)\n```", problem)
    except HardsetError as error:
        yield Finding("note", "sandbox", f"code problems cannot be judged: {brief(error)}")
        return
    if grade.verdict != "correct":
        yield Finding("fault", "sandbox", f"a right program was judged {grade.verdict}", "Do not train on code here")
    elif shutil.which("g++"):
        yield Finding("ok", "sandbox", "it isolates and judges programs, and g++ is there for C++")
    else:
        yield Finding("note", "sandbox", "it isolates and judges Python", "For C++ problems, install g++")


def store(folder: Path) -> Iterator[Finding]:
    """Report whether the folder's file system can hold a store, has room, and keeps locks."""
    place = next(path for path in (folder.absolute(), *folder.absolute().parents) if path.exists())
    elsewhere = "Put the store elsewhere, with --store or $HARDSET_STORE"
    try:
        with TemporaryDirectory(dir=place, prefix=".hardset-doctor-") as scratch:
            path, held = claim_file(Path(scratch))
            if database := connect(path, is_own=True):
                database.close()
            rival = lock(path)
            for each in filter(None, (held, rival)):
                each.release()
    except (HardsetError, OSError, NotImplementedError) as error:
        yield Finding("fault", "store", f"{place} cannot hold a store: {brief(error)}", elsewhere)
        return
    kind, free = _file_system(place), shutil.disk_usage(place).free
    seen = f"{place} is on {kind}, with {free / 1e9:,.0f} GB free"
    if rival:
        yield Finding("fault", "store", f"{seen}, and its locks do not hold", elsewhere)
    elif kind in ("tmpfs", "ramfs"):
        yield Finding("note", "store", f"{seen}, so paid rollouts would not survive a restart", elsewhere)
    elif free < _ROOMY_BYTES:
        yield Finding("note", "store", seen, "40,000 problems with 32 long rollouts each take about 27 GB")
    else:
        yield Finding("ok", "store", f"{seen}, and its locks hold")


def _installed(name: str) -> str | None:
    try:
        return version(name)
    except PackageNotFoundError:
        return None


def _file_system(path: Path) -> str:
    """Return the type of the file system that the path is on, such as ext4."""
    table = Path("/proc/mounts")
    if not table.exists():
        return "a disk"
    kinds = {Path(point): kind for _, point, kind, *_ in map(str.split, table.read_text().splitlines())}
    return next((kinds[each] for each in (path.resolve(), *path.resolve().parents) if each in kinds), "a disk")
