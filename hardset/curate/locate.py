"""From what the user typed as INPUT to the files that it means."""

import glob
import re
from pathlib import Path

from hardset.data.folder import WORK
from hardset.data.manifest import Manifest
from hardset.errors import HardsetError

JSONL = (".jsonl", ".ndjson", ".json")
READABLE = (*JSONL, ".parquet")
_OTHER_FORMATS = (".csv", ".tsv", ".txt", ".gz", ".arrow", ".xlsx", ".zip", ".toml")
_SPLIT = re.compile(r"(?<![a-z])(train|test|validation|valid|val|dev)(?![a-z])")


def is_hub_name(name: str) -> bool:
    """Whether it has the form owner/name, and does not look like a mistyped path."""
    path = Path(name)
    if not re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", name):
        return False
    return not (path.exists() or path.parent.exists() or path.suffix.lower() in (*READABLE, *_OTHER_FORMATS))


def find_files(name: str, split: str) -> tuple[list[Path], Manifest | None]:
    """The files, in a stable order, and the manifest if they are a stage's output."""
    path = Path(name).expanduser()
    if path.is_dir():
        if manifest := Manifest.read(path):
            return _stage_files(path, manifest), manifest
        return _folder_files(path, split), None
    files = [path] if path.exists() else sorted(map(Path, glob.glob(str(path), recursive=True)))  # noqa: PTH207
    if not files:
        raise HardsetError(f"the input '{name}' is no file, folder or glob here, nor a Hub name like owner/dataset")
    for file in files:
        if file.suffix.lower() not in READABLE or not file.is_file():
            raise HardsetError(f"{file} is not a .jsonl or .parquet file, the two kinds that can be read")
    return files, None


def _stage_files(folder: Path, manifest: Manifest) -> list[Path]:
    files = [folder / "data" / Path(shard.path).name for shard in manifest.shards if shard.path.startswith("data/")]
    for file in files:
        if not file.exists():
            raise HardsetError(f"{file} is in the manifest but missing; run `hardset {manifest.stage}` again")
    return files


def _folder_files(folder: Path, split: str) -> list[Path]:
    outputs = sorted(mark.parent for mark in folder.rglob(WORK))
    if outputs == [folder]:
        raise HardsetError(f"{folder} has no manifest.json: its stage did not finish. Run that stage again")
    found = [file for file in sorted(folder.rglob("*")) if file.is_file() and not set(outputs) & set(file.parents)]
    relative = [file.relative_to(folder) for file in found]
    # In a folder a .json file is more often metadata than rows, so it is read only when it is named.
    files = [file for file in relative if file.suffix.lower() in set(READABLE) - {".json"} and not _is_hidden(file)]
    if not files and outputs:
        raise HardsetError(f"{folder} holds the output of several steps; give one, such as {outputs[-1]}")
    if not files:
        raise HardsetError(f"{folder} holds no .jsonl or .parquet files")
    splits = {file: names[-1] for file in files if (names := _SPLIT.findall(str(file).lower()))}
    if len(set(splits.values())) > 1:  # never train on a test set because it lay beside the rest
        if split not in splits.values() or len(splits) < len(files):
            listing = ", ".join(sorted(set(splits.values())))
            raise HardsetError(f"{folder} mixes the splits {listing}; choose with --split, or name the files by a glob")
        files = [file for file in files if splits[file] == split]
    return [folder / file for file in files]


def _is_hidden(file: Path) -> bool:
    return any(part.startswith((".", "__MACOSX")) for part in file.parts)
