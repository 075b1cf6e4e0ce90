"""The decisions that a manifest records, and the copies of them that lie beside a card."""

import logging
from collections.abc import Sequence
from pathlib import Path

from hardset.curate.read.json_files import AMENDMENTS_MARK
from hardset.data.folder import write_atomically
from hardset.data.manifest import Manifest
from hardset.errors import HardsetError
from hardset.review.amendments import AMENDMENTS_FORMAT, Amendments, as_lines, as_records, from_record, read_amendments

log = logging.getLogger("hardset")
_HEADER = {AMENDMENTS_MARK: AMENDMENTS_FORMAT, "copy": True}


def decisions_behind(lineage: Sequence[Manifest]) -> Amendments:
    """Return the decisions that the last of these stages ran with."""
    recorded = next((step.amendments for step in reversed(lineage) if step.amendments), None)
    try:
        return {decision.key: decision for decision in map(from_record, recorded.decisions if recorded else ())}
    except HardsetError as error:
        raise HardsetError(f"the amendments in a manifest are damaged ({error}); run its stage again") from None


def names_of_copies(lineage: Sequence[Manifest]) -> list[str | None]:
    """Name the file that each stage is to be given, if it took decisions that the stages before it lacked.

    A file may have grown between two stages. Its last version keeps its name.
    """
    names = [Path(step.amendments.file).stem + ".jsonl" if step.amendments else None for step in lineage]
    # `place` counts from 1, so names[place:] are the names of the later stages.
    return [f"{place}-{name}" if name and name in names[place:] else name for place, name in enumerate(names, 1)]


def copies_for(lineage: Sequence[Manifest]) -> dict[str, str]:
    """Return the text of each file that the card's commands name."""
    return {
        name: as_lines([_HEADER, *step.amendments.decisions])
        for name, step in zip(names_of_copies(lineage), lineage, strict=True)
        if name and step.amendments
    }


def write_copies(folder: Path, lineage: Sequence[Manifest]) -> None:
    """Put the copies beside a card, and remove those of an earlier card. A person's own file is never touched."""
    copies = copies_for(lineage)
    in_use = {Path(given).resolve() for step in lineage if (given := step.settings.get("amendments"))}
    for path in folder.glob("*.jsonl"):
        if path.resolve() not in in_use and _is_a_copy(path):
            path.unlink()
    for name, text in copies.items():
        path = folder / name
        if not path.exists():
            write_atomically(path, text)
        elif not _has_the_decisions_of(path, text):
            log.warning("the card's commands need a copy of the amendments, and another file is at %s; move it", path)


def _is_a_copy(path: Path) -> bool:
    header = as_lines([_HEADER]).encode()
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(len(header)) == header


def _has_the_decisions_of(path: Path, copy: str) -> bool:
    try:
        return as_lines([_HEADER, *as_records(read_amendments(path).values(), is_public=True)]) == copy
    except HardsetError:
        return False
