"""The data card, made from the manifests of the stages that led to the rows."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import yaml
from jinja2 import Environment, StrictUndefined

from hardset.curate.settings import Describing, PublishSettings
from hardset.data.digest import digest
from hardset.data.figures import DISAGREEMENTS, DOUBTFUL, RETIRED, StageFigures
from hardset.data.manifest import Manifest
from hardset.data.model_counts import short_name
from hardset.data.problem import BUILT_IN_TASKS
from hardset.pipeline.by_source import funnels
from hardset.pipeline.reproduce import commands
from hardset.pipeline.sections import StageSection, by_title, load_template
from hardset.pipeline.stages import stage_of
from hardset.review.copies import copies_for
from hardset.tasks.lookup import task_named
from hardset.tasks.prompts import Templates

_MARKUP_SIGN = r"[\\`*\[\]<>|&#~$!@]"  # the signs in *bold* or <b>
_OPENING_UNDERSCORE = r"(?<![^\W_])_"  # that of _word, but not that of pass_rate
_CLOSING_UNDERSCORE = r"_(?![^\W_])"  # that of word_
_COLON_OF_A_LINK = r":(?=//)"  # that of https://example.com
_DOT_OF_A_LINK = r"(?<=www)\."  # the first in www.example.com
_MARKUP = re.compile(
    "|".join([_MARKUP_SIGN, _OPENING_UNDERSCORE, _CLOSING_UNDERSCORE, _COLON_OF_A_LINK, _DOT_OF_A_LINK])
)


def data_card(lineage: Sequence[Manifest], folder: str = "", publishing: PublishSettings | None = None) -> str:
    """Write the card of the last stage's rows. `lineage` is oldest first, and `folder` leads from the card to them."""
    rows = lineage[-1]
    newest_first = (Describing.pick(step.settings) for step in reversed(lineage))
    chosen = next(filter(None, newest_first), {})
    if publishing:
        chosen |= publishing.model_dump(exclude_none=True)
    origin = lineage[0].input
    is_a_folder = len(origin.sources) > 1 and "*" not in origin.name
    name = Path(origin.name).name if is_a_folder else Path(origin.sources[0]).stem
    parts = Counter[str]()
    for shard in rows.shards:
        parts[re.sub(r"(-\d+)+\.parquet", "", shard.path)] += shard.rows
    header = {
        "pretty_name": chosen.get("title") or f"{name}, curated by hardset",
        **({"license": chosen["license"]} if chosen.get("license") else {}),
        "task_categories": ["text-generation"],
        "tags": ["hardset", "rlvr", "reasoning"],
        "configs": _configs(list(parts), folder, digest([shard.sha256 for shard in rows.shards])[:16]),
    }
    environment = Environment(
        undefined=StrictUndefined, trim_blocks=True, keep_trailing_newline=True, finalize=_as_text
    )
    environment.filters |= {"name": short_name, "block": _indented}
    sections = {
        title: [_Verbatim(each.rendered(environment).rstrip("\n")) for each in group]
        for title, group in by_title(_sections(lineage, folder)).items()
    }
    figures = StageFigures.of(rows)
    text = load_template(environment, "pipeline/card.md.jinja").render(
        lineage=lineage,
        rows=rows,
        figures=figures,
        header=header,
        parts={
            part: count
            for part, count in parts.items()
            if not part.startswith(("rejected", DOUBTFUL, RETIRED, DISAGREEMENTS))
        },
        policy=rows.policy,
        mix=funnels(lineage),
        prompts=_prompts(rows, figures),
        own_tasks=[task for task in figures.tasks or () if task not in BUILT_IN_TASKS],
        benchmarks=[found for step in lineage if (found := StageFigures.of(step).benchmarks)],
        sections=sections,
        commands=commands(lineage),
        amendment_files=list(copies_for(lineage)),
        location=publishing.repo if publishing else "path/to/this/folder",
    )
    return f"---\n{yaml.safe_dump(header, sort_keys=False, width=10_000)}---\n\n{text}"


def _sections(lineage: Sequence[Manifest], folder: str) -> Iterator[StageSection]:
    """Give the sections that each stage adds to the card, the oldest stage's first."""
    for manifest in lineage:
        stage = stage_of(manifest)
        figures = stage.figures.of(manifest)
        for section in stage.card(manifest, figures, folder if manifest is lineage[-1] else None):
            yield StageSection(manifest.stage, manifest, figures, section)


def _prompts(rows: Manifest, figures: StageFigures) -> dict[str, str]:
    """Return the template that each task's rows were measured with."""
    if not rows.policy or rows.policy.origin != "measured":
        return {}
    templates = Templates(**{key: value for key, value in rows.policy.settings.items() if key in Templates._fields})
    return {task: task_named(task).template(templates) for task in figures.tasks or BUILT_IN_TASKS[:1]}


def _configs(parts: Sequence[str], folder: str, fingerprint: str) -> list[dict[str, Any]]:
    """List the whole set and each phase, all with the one validation split.

    `datasets` keys its cache of a folder by these and the folder's name, and never looks at the files again. With the
    rows' fingerprint in each description, other rows get another entry.
    """

    def split(part: str) -> dict[str, str]:
        return {"split": part.partition("/")[2], "path": f"{folder}{part}-*.parquet"}

    validation = [split(part) for part in parts if part == "data/validation"]
    whole: dict[str, Any] = {
        "config_name": "default",
        "default": True,
        "data_files": [split(part) for part in parts if part.startswith("data/")],
    }
    phases = (part for part in parts if part.startswith("phase-"))
    configs = [whole]
    configs += ({"config_name": part.partition("/")[0], "data_files": [split(part), *validation]} for part in phases)
    return [{**config, "description": f"The rows with the fingerprint {fingerprint}"} for config in configs]


class _Verbatim(str):
    """This marks text that is already safe to put in the card."""


def _as_text(value: Any) -> str:
    """Escape a value so that it cannot be markup, HTML or a link. Every value in the card passes through here."""
    if isinstance(value, _Verbatim):
        return value
    text = f"{value:,}" if type(value) is int else " ".join(str(value).split())
    return _MARKUP.sub(lambda sign: f"&#{ord(sign.group())};", text)


def _indented(text: str) -> _Verbatim:
    """Return the text as an indented code block, which nothing inside it can close."""
    return _Verbatim("\n".join(f"    {line}".rstrip() for line in re.split(r"\r\n?|\n", text)))
