"""Gathering the stages' sections for the card or the report."""

from collections.abc import Iterable
from importlib.resources import files
from typing import NamedTuple

from jinja2 import Environment, Template

import hardset
from hardset.curate.stage import Section
from hardset.data.figures import StageFigures
from hardset.data.manifest import Manifest


class StageSection(NamedTuple):
    """This holds a section, with the stage that it describes."""

    label: str
    manifest: Manifest
    figures: StageFigures
    section: Section

    def rendered(self, environment: Environment) -> str:
        template = load_template(environment, self.section.template)
        return template.render(manifest=self.manifest, figures=self.figures, **self.section.values)


def by_title(sections: Iterable[StageSection]) -> dict[str, list[StageSection]]:
    """Group the sections by title, in the order in which the titles first come."""
    groups: dict[str, list[StageSection]] = {}
    for each in sections:
        group = groups.setdefault(each.section.title, [])
        templates = [earlier.section.template for earlier in group]
        if each.section.replaces_earlier and each.section.template in templates:
            group[templates.index(each.section.template)] = each
        else:
            group.append(each)
    return groups


def load_template(environment: Environment, path: str) -> Template:
    return environment.from_string(files(hardset).joinpath(path).read_text(encoding="utf-8"))
