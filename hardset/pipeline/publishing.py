"""Publishing any input: an export as it is, and anything else exported for TRL first."""

import logging
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from hardset.curate.mixing.sources import Inputs
from hardset.curate.publish import Publication, publish
from hardset.curate.settings import ChoosingColumns, PublishSettings, Reading
from hardset.curate.stages.export import EXPORT
from hardset.data.manifest import Manifest
from hardset.pipeline.card import data_card
from hardset.pipeline.runner import run_alone
from hardset.review.copies import copies_for


def publish_input(input: Inputs, settings: PublishSettings) -> Publication:
    """Publish an export as it is. Any other input, or a choice of columns, is exported first."""
    chosen = {key: value for key, value in ChoosingColumns.pick(settings.model_dump()).items() if value}
    as_exported: dict[str, Any] = {}
    if isinstance(input, str) and (found := _export_in(Path(input).expanduser())):
        folder, manifest = found
        if not chosen:
            return _publish(folder, manifest, settings)
        input, as_exported = str(folder), _how_it_was_laid_out(manifest)
    with TemporaryDirectory() as scratch:
        folder = Path(scratch, EXPORT.name)
        return _publish(folder, run_alone(EXPORT, input, folder, as_exported | chosen), settings)


def _export_in(path: Path) -> tuple[Path, Manifest] | None:
    """Return the folder and the manifest of the export at this path, if there is one."""
    for folder in (path, path / EXPORT.name):  # the latter is in a run's folder
        if (manifest := Manifest.read(folder)) and manifest.stage == EXPORT.name:
            return folder, manifest
    return None


def _how_it_was_laid_out(export: Manifest) -> dict[str, Any]:
    """Return the settings that write an export's rows again.

    Its own input has been read, and its columns chosen, already.
    """
    done = {*Reading.model_fields, *ChoosingColumns.model_fields}
    return {key: value for key, value in export.settings.items() if key not in done}


def _publish(folder: Path, manifest: Manifest, settings: PublishSettings) -> Publication:
    if left_out := manifest.counts.reasons:
        listing = ", ".join(f"{reason} {count:,}" for reason, count in left_out.items())
        logging.getLogger("hardset").warning("the export left out some rows: %s", listing)
    lineage = manifest.lineage()
    return publish(folder, manifest, data_card(lineage, publishing=settings), settings, copies_for(lineage))
