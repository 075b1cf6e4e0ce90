"""The data card, made from the manifests of the stages that led to the rows."""

import re
from collections.abc import Sequence
from importlib.resources import files
from pathlib import Path
from typing import Any

import yaml
from jinja2 import Environment, StrictUndefined

from hardset.data.manifest import Manifest


def data_card(lineage: Sequence[Manifest], shards: str) -> str:
    """`lineage` is oldest first. `shards` is the folder of the rows, relative to the card."""
    stages = {manifest.stage: manifest for manifest in lineage}
    rows = lineage[-1]
    chosen = stages["export"].settings if "export" in stages else {}
    header = {
        "pretty_name": chosen.get("title") or f"{Path(lineage[0].input.sources[0]).stem}, curated by hardset",
        **({"license": chosen["license"]} if chosen.get("license") else {}),
        "task_categories": ["text-generation"],
        "tags": ["hardset", "rlvr", "reasoning"],
        "configs": [
            {
                "config_name": "default",
                "default": True,
                "data_files": [{"split": "train", "path": f"{shards}/*.parquet"}],
            }
        ],
    }
    environment = Environment(
        undefined=StrictUndefined, trim_blocks=True, keep_trailing_newline=True, finalize=_as_text
    )
    environment.filters |= {"name": _short_name, "block": _indented}
    body = environment.from_string(files(__package__).joinpath("card.md.jinja").read_text(encoding="utf-8"))
    text = body.render(lineage=lineage, stages=stages, rows=rows, header=header, policy=rows.policy)
    return f"---\n{yaml.safe_dump(header, sort_keys=False, width=10_000)}---\n\n{text}"


class _Verbatim(str):
    """Already safe to put in the card."""


def _as_text(value: Any) -> str:
    """Every value in the card passes through here, so that none can be markup, HTML or a link."""
    if isinstance(value, _Verbatim):
        return value
    text = f"{value:,}" if type(value) is int else " ".join(str(value).split())
    return re.sub(r"[\\`*\[\]<>|&#~$!@]|(?<![^\W_])_|_(?![^\W_])|:(?=//)|(?<=www)\.", lambda m: f"&#{ord(m[0])};", text)


def _indented(text: str) -> _Verbatim:
    """An indented code block, which nothing inside it can close."""
    return _Verbatim("\n".join(f"    {line}".rstrip() for line in text.splitlines()))


def _short_name(model: str) -> str:
    """A local model without the folders above it, which are nobody else's business."""
    return Path(model).name if model.startswith(("/", "~", ".")) or model.count("/") > 1 else model
