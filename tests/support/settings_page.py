"""Writes docs/settings.md from the settings models: python -m tests.support.settings_page"""

from hardset.augment.settings import CheckerSettings, ComparedPolicy
from hardset.cli.options import default_text
from hardset.curate.mixing.sources import SourceSettings
from hardset.curate.settings import PreviewSettings, PublishSettings, StageSettings
from hardset.difficulty.settings import StrongerModel
from hardset.pipeline.stages import STAGES
from hardset.review.settings import ReviewSettings
from hardset.rollout.settings import Endpoint, Prompting, Sampling, Storing
from tests.support.files import ROOT

PAGE = ROOT / "docs" / "settings.md"
HEAD = """# Settings

A setting has one name everywhere: `max_tokens` in a recipe and in Python, `--max-tokens` on the command line.
A list may be written `a,b,c`. Tables (`{}`) are set with `--set table.key=value`.
This page is written from the code by `python -m tests.support.settings_page`.
"""
GROUPS = {
    "Input, output and grading": [StageSettings],
    "Model": [Endpoint, Storing],
    "Sampling": [Sampling],
    "Prompt": [Prompting],
}


def table(fields):
    lines = ["| Setting | Default | Meaning |", "|---|---|---|"]
    for name, field in fields.items():
        default = "{}" if field.default_factory else default_text(field)
        shown_default = f"`{default}`" if default else ""
        meaning = " ".join(field.description.split())
        lines.append(f"| `{name}` | {shown_default} | {meaning} |")
    return "\n".join(lines) + "\n"


def page():
    groups = {
        title: {key: field for model in models for key, field in model.model_fields.items()}
        for title, models in GROUPS.items()
    }
    shared = {name for fields in groups.values() for name in fields}
    parts = [HEAD, *(f"## {title}\n\n{table(fields)}" for title, fields in groups.items())]
    for name, model in [
        *((name, stage.settings) for name, stage in STAGES.items()),
        ("preview", PreviewSettings),
        ("review", ReviewSettings),
        ("publish", PublishSettings),
        ("augment.checker", CheckerSettings),
        ("augment.policy", ComparedPolicy),
        ("curriculum.checker", StrongerModel),
    ]:
        takes = []
        for title, fields in groups.items():
            present = [key for key in fields if key in model.model_fields]
            if len(present) > len(fields) / 2:
                takes.append(f'"{title}"')
            else:
                takes += [f"`{key}`" for key in present]
        own = {key: field for key, field in model.model_fields.items() if key not in shared}
        if model is ReviewSettings:  # its keys only have the names of shared ones
            takes, own = [], dict(model.model_fields)
        if name == "audit":
            own["question_column"] = model.model_fields["question_column"]
        opening = f"Takes {', '.join(takes)}, and:\n\n" if takes else ""
        parts.append(f"## {name}\n\n{opening}{table(own)}")
    of_a_source = {key: field for key, field in SourceSettings.model_fields.items() if key not in shared}
    parts.append(f"## sources\n\nEach takes the settings on how to read an input, and:\n\n{table(of_a_source)}")
    return "\n".join(parts)


if __name__ == "__main__":
    PAGE.write_text(page())
