"""The report: one HTML file with no script, which fetches nothing."""

import base64
import re
from collections.abc import Iterator, Sequence
from contextlib import closing
from io import BytesIO
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow.compute as pc
from jinja2 import Environment, StrictUndefined
from markupsafe import Markup

from hardset.curate.read.names import plain_name
from hardset.curate.stage import RowSample
from hardset.data.figures import StageFigures
from hardset.data.folder import write_atomically
from hardset.data.model_counts import short_name
from hardset.data.step import Record, Step, as_problem
from hardset.difficulty.bands import BANDS
from hardset.errors import HardsetError, RowError
from hardset.pipeline.by_source import funnels
from hardset.pipeline.reporting import survey
from hardset.pipeline.reporting.costs import bills
from hardset.pipeline.reporting.formulas import formula, rendered
from hardset.pipeline.reporting.rollouts import Rollouts, varied
from hardset.pipeline.sections import StageSection, by_title, load_template
from hardset.pipeline.stages import stage_of
from hardset.pipeline.verdict import has_measured, verdict_on
from hardset.rollout.images import picture

_MARK = '<meta name="generator" content="hardset">'
_LONGEST = 1500
_MOST_ROLLOUTS = 3
_BY_BAND = RowSample("Rollouts, by band", column="band", most=5, has_guided_rows=False)
_IN_DOUBT = RowSample("Problems in doubt", column="doubt", most=12)
_KEPT = RowSample("Kept", column="source", most=3)
_DROPPED = RowSample("Dropped", column="reason", most=4)


class RowGroup(NamedTuple):
    """A RowGroup holds a few of the rows that have one value in some column."""

    title: str
    step: Step
    total: int
    rows: list[Record]
    parents: dict[str, Record]


def write_report(steps: Sequence[Step], path: Path, title: str) -> None:
    if path.exists() and _MARK.encode() not in path.read_bytes()[:1000]:
        raise HardsetError(f"{path} exists and hardset did not write it; choose another --out")
    environment = _environment()
    sections = {
        heading: [(each.label, Markup(each.rendered(environment))) for each in group]
        for heading, group in by_title(_sections(steps)).items()
    }
    manifests = [step.manifest for step in steps]
    result = next((each for each in reversed(manifests) if stage_of(each).gives_rows), manifests[-1])
    measured = next((step for step in reversed(steps) if has_measured(step)), None)  # the last has the most rollouts
    with closing(Rollouts()) as rollouts:
        page = load_template(environment, "pipeline/reporting/report.html.jinja").render(
            title=title,
            mark=Markup(_MARK),
            steps=steps,
            result=result,
            mix=funnels(result.lineage()),
            tasks=StageFigures.of(result).tasks,
            amendments=StageFigures.of(result).amendments,
            verdict=verdict_on(steps),
            sections=sections,
            bills=list(bills(steps)),
            is_measured=bool(measured),
            doubts=_groups(measured, "data", _IN_DOUBT) if measured else [],
            samples=_samples(steps, measured),
            rollouts=lambda step, row: varied(rollouts.of(step, as_problem(row)), _MOST_ROLLOUTS),
        )
    path.parent.mkdir(parents=True, exist_ok=True)
    write_atomically(path, page)


def _environment() -> Environment:
    environment = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)
    environment.filters |= {"text": _text, "gold": _gold, "thumbnail": _thumbnail, "name": short_name}
    environment.filters |= {"n": "{:,.0f}".format, "percent": _percent, "dollars": _dollars, "anchor": _anchor}
    environment.globals |= {"bar": _bar, "column": _column, "own_columns": _own_columns, "as_problem": as_problem}
    return environment


def _sections(steps: Sequence[Step]) -> Iterator[StageSection]:
    for step in steps:
        stage = stage_of(step.manifest)
        figures = stage.figures.of(step.manifest)
        yield from (StageSection(step.name, step.manifest, figures, each) for each in stage.report(step, figures))


def _samples(steps: Sequence[Step], measured: Step | None) -> dict[str, list[RowGroup]]:
    found: dict[str, list[RowGroup]] = {}
    if measured:
        found[_BY_BAND.title] = sorted(_groups(measured, "data", _BY_BAND), key=lambda group: BANDS.index(group.title))
    for step in steps:
        for sample in stage_of(step.manifest).row_samples:
            found.setdefault(sample.title, []).extend(_groups(step, "data", sample))
    if not any(found.values()):
        found[_KEPT.title] = _groups(steps[-1], "data", _KEPT)
    found[_DROPPED.title] = [group for step in steps for group in _groups(step, "rejected", _DROPPED)]
    return {title: groups for title, groups in found.items() if groups}


def _groups(step: Step, part: str, sample: RowSample) -> list[RowGroup]:
    only = None if sample.has_guided_rows else pc.field("prefix_origin").is_null()
    kinds = survey.sampled(step, part, sample.column, sample.most, only)
    parents = survey.parents(step, (row for kind in kinds.values() for row in kind.rows if not row["prefix"]))
    return [RowGroup(value, step, kind.count, kind.rows, parents) for value, kind in kinds.items()]


def _bar(share: float, kind: str = "") -> Markup:
    bar = Markup('<span class="track"><span class="bar {}" style="width:{:.1f}%"></span></span>')
    return bar.format(kind, 100 * share)


def _anchor(title: str) -> str:
    return re.sub(r"\W+", "-", title.lower())


def _own_columns(row: Record, step: Step) -> str:
    return "; ".join(f"{name}: {row[name]}" for name in step.manifest.passed_through if row.get(name) is not None)


def _column(row: Record, step: Step, setting: str) -> Any:
    """Return the row's value in the input's column that a setting of the stage names, if it has that setting."""
    name = step.manifest.settings.get(setting)
    return next((row[key] for key in row if plain_name(key) == plain_name(name)), None) if name else None


def _text(value: Any, longest: int = _LONGEST) -> Markup:
    """Render a text as HTML. The middle of a long one is left out, as a reply's answer is at its end."""
    text = str(value).strip()
    if len(text) <= longest:
        return rendered(text)
    gap = Markup('<span class="gap">{:,} characters left out</span>').format(len(text) - longest)
    return rendered(text[: longest * 2 // 3]) + gap + rendered(text[-(longest // 3) :])


def _gold(answer: str) -> Markup:
    is_bare = "$" not in answer and any(sign in answer for sign in "\\^")
    as_a_formula = formula(answer) if is_bare else None
    return as_a_formula or _text(answer, 200)


def _thumbnail(image: Record) -> str:
    try:
        small = picture(image["bytes"])
    except RowError:
        return ""
    small.thumbnail((260, 260))
    file = BytesIO()
    small.save(file, "JPEG", quality=70)
    return f"data:image/jpeg;base64,{base64.b64encode(file.getvalue()).decode()}"


def _percent(share: float | None) -> str:
    return "" if share is None else f"{share:.0%}"


def _dollars(cost: float | None) -> str:
    if cost is None:
        return ""
    return f"${cost:,.2f}" if cost >= 1 or not cost else f"${cost:.4f}"
