"""Publishing any input: an export as it is, and anything else exported for TRL first."""

import logging
from pathlib import Path
from tempfile import TemporaryDirectory

from hardset.curate.card import data_card
from hardset.curate.publish import Publication, publish
from hardset.curate.settings import PublishSettings
from hardset.data.manifest import Manifest
from hardset.pipeline.reproduce import commands
from hardset.pipeline.runner import run_alone


def publish_input(input: str, settings: PublishSettings) -> Publication:
    path = Path(input).expanduser()
    for folder in (path, path / "export"):  # the latter is in a run's folder
        if (manifest := Manifest.read(folder)) and manifest.stage == "export":
            return _publish(folder, manifest, settings)
    with TemporaryDirectory() as scratch:
        return _publish(Path(scratch, "export"), run_alone("export", input, Path(scratch, "export"), {}), settings)


def _publish(folder: Path, manifest: Manifest, settings: PublishSettings) -> Publication:
    if left_out := manifest.counts.reasons:
        listing = ", ".join(f"{reason} {count:,}" for reason, count in left_out.items())
        logging.getLogger("hardset").warning("the export left out some rows: %s", listing)
    lineage = manifest.lineage()
    return publish(folder, manifest, data_card(lineage, commands(lineage), publishing=settings), settings)
