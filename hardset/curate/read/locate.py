"""From what the user typed as INPUT to the tables that it means."""

import glob
import logging
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from hardset.curate.read.arrow_files import open_arrow, open_parquet
from hardset.curate.read.csv_files import open_csv
from hardset.curate.read.json_files import holds_amendments, open_json
from hardset.curate.read.names import known_names
from hardset.curate.read.tables import Table, suffix
from hardset.curate.settings import Reading
from hardset.data.figures import StageFigures
from hardset.data.folder import PHASE_FOLDER, WORK
from hardset.data.manifest import Manifest
from hardset.data.parts import check_whole, job_of, joined
from hardset.errors import HardsetError, brief

if TYPE_CHECKING:
    from hardset.curate.stage import AnyStage

log = logging.getLogger("hardset")

_OPENERS = {".parquet": open_parquet, ".arrow": open_arrow, ".feather": open_arrow}
_OPENERS |= dict.fromkeys((".jsonl", ".ndjson", ".json"), open_json)
_READABLE = (*_OPENERS, ".csv", ".tsv")
_KINDS = "Parquet, JSONL, JSON, CSV, TSV or Arrow"
_OTHER_FORMATS = (".txt", ".gz", ".xlsx", ".xls", ".zip", ".toml", ".zst")
_METADATA = re.compile(r"(dataset_(infos?|dict)|state|manifest|config)\.json")
_PICTURES = (".png", ".jpg", ".jpeg", ".gif", ".webp", ".bmp", ".tiff")
_MOST_NAMED = 40
_SPLIT = re.compile(r"(?<![a-z])(train|test|validation|valid|val|dev)(?![a-z])")


class Found(NamedTuple):
    """Found holds the files that an input's name stands for."""

    files: list[Path]
    manifest: Manifest | None
    """The manifest, if the files are a stage's output."""
    left_out: dict[str, str]
    """The other files of a folder or a glob, each with the reason why it is not read."""


class StageOutput(NamedTuple):
    files: list[Path]
    manifest: Manifest


def is_hub_name(name: str) -> bool:
    """Say whether a name has the form owner/name, and does not look like a mistyped path."""
    path = Path(name)
    if not re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", name):
        return False
    return not (path.exists() or path.parent.exists() or path.suffix.lower() in (*_READABLE, *_OTHER_FORMATS))


def find_files(name: str, split: str | None, stages: Mapping[str, "AnyStage"]) -> Found:
    """Find the files, in a stable order. With no `split`, those of every split are read."""
    path = Path(name).expanduser()
    if output := stage_output(name, stages):
        return Found(output.files, output.manifest, left_out={})
    if path.is_dir():
        return _folder_files(path, split)
    files = [path] if path.exists() else sorted(map(Path, glob.glob(str(path), recursive=True)))  # noqa: PTH207
    if not files:
        raise HardsetError(f"the input '{name}' is no file, folder or glob here, nor a Hub name like owner/dataset")
    readable = [file for file in files if _holds_rows(file) or (file == path and suffix(file) in _READABLE)]
    if not readable:
        raise HardsetError(f"{files[0]} is not named as a {_KINDS} file, the kinds that can be read")
    others = (file for file in files if file not in readable and file.is_file())
    return Found(readable, None, left_out={file.name: _why_not_rows(file) for file in others})


def stage_output(name: str, stages: Mapping[str, "AnyStage"]) -> StageOutput | None:
    """Find a stage's folder, or those of an array's jobs by a glob or by the folder that holds them.

    `stages` say how the figures of such jobs are merged.
    """
    path = Path(name).expanduser()
    if manifest := Manifest.read(path):
        check_whole(path, manifest.parts)
        return StageOutput(_stage_files(path, manifest), manifest)
    places = list(path.iterdir() if path.is_dir() else map(Path, glob.glob(str(path))))  # noqa: PTH207
    if any(map(_holds_rows, places)):  # the jobs' outputs only lie beside their input
        return None
    found = {place: each for place in places if (each := Manifest.read(place))}
    parts = [each.parts for each in found.values() if each.parts]
    if not found or len(parts) < len(found) or all(len(each.done) == each.of for each in parts):
        return None
    if len(set(map(job_of, found.values()))) > 1:
        raise HardsetError(f"{name} holds shards of different stages, inputs or settings, which cannot be read as one")
    jobs = list(found.values())
    stage = stages.get(jobs[0].stage)
    manifest = joined(jobs, stage.figures if stage else StageFigures)
    if manifest.parts and len(set(manifest.parts.done)) < len(manifest.parts.done):
        raise HardsetError(f"{name} holds one shard twice; N/N is the same as 0/N")
    check_whole(name, manifest.parts)
    files = [file for place, each in found.items() for file in _stage_files(place, each)]
    return StageOutput(sorted(files, key=lambda file: file.name), manifest)


def open_files(files: list[Path], settings: Reading) -> Iterator[Table]:
    limit = settings.limit
    for file in files:
        opener = _OPENERS.get(suffix(file))
        table = opener(file, limit) if opener else open_csv(file, limit, known_names(settings))
        yield table
        if limit is not None:
            limit -= table.rows
            if limit == 0:
                return


def _holds_rows(file: Path) -> bool:
    return suffix(file) in _READABLE and file.is_file() and not _describes_the_dataset(file)


def _describes_the_dataset(file: Path) -> bool:
    return bool(_METADATA.fullmatch(file.name)) or holds_amendments(file)


def _stage_files(folder: Path, manifest: Manifest) -> list[Path]:
    files = [folder / "data" / Path(shard.path).name for shard in manifest.shards if shard.path.startswith("data/")]
    for file in files:
        if not file.exists():
            raise HardsetError(f"{file} is in the manifest but missing; run `hardset {manifest.stage}` again")
    return files


def _why_not_rows(file: Path) -> str:
    if file.suffix.lower() in _PICTURES:
        return "it is a picture, which is read only where a row names it"
    return "it describes the dataset" if _describes_the_dataset(file) else f"it is not named as a {_KINDS} file"


def _folder_files(folder: Path, split: str | None) -> Found:
    """Find the files of a folder that hold rows of the split, and say why each of the others is left out."""
    outputs = sorted(mark.parent for mark in folder.rglob(WORK))
    if outputs == [folder]:
        raise HardsetError(f"{folder} has no manifest.json: its stage did not finish. Run that stage again")
    files: list[Path] = []
    left_out: dict[str, str] = {}
    for file in sorted(path.relative_to(folder) for path in folder.rglob("*") if path.is_file()):
        if found := _left_out(folder, file, outputs):
            name, why = found
            left_out.setdefault(name, why)
        else:
            files.append(file)
    if not files and outputs:
        raise HardsetError(f"{folder} holds the output of several steps; give one, such as {outputs[-1]}")
    if not files:
        listing = f"; it has {brief(', '.join(left_out), 200)}" if left_out else ""
        raise HardsetError(f"{folder} holds no {_KINDS} files{listing}")
    splits = {file: names[-1] for file in files if (names := _SPLIT.findall(str(file).lower()))}
    if split and len(set(splits.values())) > 1:  # never train on a test set because it lay beside the rest
        if split not in splits.values() or len(splits) < len(files):
            listing = ", ".join(sorted(set(splits.values())))
            raise HardsetError(f"{folder} mixes the splits {listing}; choose with --split, or name the files by a glob")
        left_out |= {str(file): f"it is of another split than {split}" for file in files if splits[file] != split}
        files = [file for file in files if splits[file] == split]
    elif split and len(splits) < len(files) and (other := [file for file in splits if splits[file] != split]):
        log.warning("%s is named as another split than %s, and is read too; a glob can leave it out", other[0], split)
    return Found([folder / file for file in files], None, left_out)


def _left_out(folder: Path, file: Path, outputs: list[Path]) -> tuple[str, str] | None:
    """Return the file's name and why it is not read, if it is not. A folder that is passed over whole is named once."""
    for depth, part in enumerate(file.parts, 1):
        place = Path(*file.parts[:depth])
        name = str(place) if place == file else f"{place}/"
        if part.startswith((".", "__MACOSX", "~$")):
            return name, "it is hidden"
        if folder / place in outputs:
            return name, "it is a stage's output"
        if depth == 1 and PHASE_FOLDER.fullmatch(part) and (folder / "data").is_dir():
            return name, "a published set's phases repeat its rows"
    return None if _holds_rows(folder / file) else (str(file), _why_not_rows(folder / file))


def warn_of_left_out(left_out: Mapping[str, str], input: str) -> None:
    """Name the files that are not read, with a line for each reason."""
    by_reason: dict[str, list[str]] = defaultdict(list)
    for name, why in left_out.items():
        by_reason[why].append(name)
    for why, names in by_reason.items():
        names.sort(key=lambda name: Path(name).suffix.lower() in _PICTURES)  # they would crowd out the others
        unnamed = len(names) - _MOST_NAMED
        more = f" and {unnamed:,} more, which the manifest lists" if unnamed > 0 else ""
        log.warning("%s: left out %s%s, as %s", input, ", ".join(names[:_MOST_NAMED]), more, why)
