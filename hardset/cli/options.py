"""Command-line options made from the settings models, so that flags, recipe keys and keywords cannot drift apart."""

import tomllib
from collections.abc import Callable, Iterator, Mapping, Sequence
from inspect import Parameter
from pathlib import Path
from typing import Annotated, Any, Literal, get_args, get_origin

import typer
from pydantic.fields import FieldInfo

from hardset.cli import helping
from hardset.errors import HardsetError
from hardset.settings import Settings

# Of a nested model only these are flags; the rest are reached by --set.
_NESTED_FLAGS = ("model", "engine", "base_url", "api_key_env", "rollouts", "max_tokens")
_FILES = ("amendments", "sheet")

Json = Annotated[
    bool, typer.Option("--json", help="Print the result as JSON, for a script.", rich_help_panel=helping.OUTPUT)
]


def parameters(model: type[Settings], main: Sequence[str] = ()) -> list[Parameter]:
    """Return an option for each setting that has a flag, with those named in `main` first."""
    fields = dict(flags(model))
    most_used = [parameter(key, fields[key], helping.MOST_USED) for key in main]
    return most_used + [parameter(key, fields[key], helping.group_of(key)) for key in fields if key not in main]


def flags(model: type[Settings]) -> Iterator[tuple[str, FieldInfo]]:
    """Yield each dotted key that has a flag of its own, with its field."""
    for key, field in model.model_fields.items():
        if nested := model.table(key):
            yield from (
                (f"{key}.{name}", nested.model_fields[name]) for name in _NESTED_FLAGS if name in nested.model_fields
            )
        elif get_origin(field.annotation) is not dict:
            yield key, field


def parameter(key: str, field: FieldInfo, heading: str = helping.MOST_USED) -> Parameter:
    """Make a setting's option. Its value stays text, or None when absent, for the settings model to convert."""
    flag = "--" + key.replace(".", "-").replace("_", "-")
    scope, _, _ = key.rpartition(".")
    whose = f"For the {scope}." if scope else None
    kind: Any
    metavar: str | None
    if field.annotation is bool:
        kind, metavar = bool | None, None
        if field.default:
            flag = f"{flag}/--no-{flag.removeprefix('--')}"
    else:
        is_list = _is_a_list(field.annotation) or key.endswith("base_url")
        kind = list[str] | None if is_list else str | None
        metavar = "FILE" if key in _FILES else _metavar(field.annotation)
    option = typer.Option(
        flag,
        help=" ".join(filter(None, (whose, field.description, _default(field)))),
        metavar=metavar,
        show_default=False,
        rich_help_panel=heading,
    )
    return Parameter(key.replace(".", "__"), Parameter.KEYWORD_ONLY, default=None, annotation=Annotated[kind, option])


def given(flags: Mapping[str, Any]) -> dict[str, Any]:
    """Return the flags that were used, by dotted key. A list may be given by repeating its flag."""
    values = {key.replace("__", "."): value for key, value in flags.items() if value not in (None, [])}
    for key, value in values.items():
        if isinstance(value, list) and key != "against":
            values[key] = ",".join(value)
    return values


def assignments(pairs: Sequence[str], table: Callable[[str], type[Settings] | None]) -> dict[str, Any]:
    """Parse --set's KEY=VALUE pairs. `table` gives the settings model that a dotted prefix stands for, if any."""
    values: dict[str, Any] = {}
    for pair in pairs:
        key, equals, text = (part.strip() for part in pair.partition("="))
        if not equals or not key:
            raise HardsetError("--set takes KEY=VALUE, with no space around the equals sign")
        # A declared setting converts its own text, so that a revision such as 1.10 is not first made a number.
        scope, _, _ = key.rpartition(".")
        is_declared = table(scope) is not None
        values[key] = text if is_declared and not text.startswith(("[", "{", '"', "'")) else _toml_or_text(text)
    return values


def default_text(field: FieldInfo) -> str | None:
    """Return the default as a user would type it, unless the description says it better."""
    if (
        field.is_required()
        or field.default_factory
        or field.default in (None, ())
        or "Default:" in (field.description or "")
    ):
        return None
    if isinstance(field.default, str) and "\n" in field.default:
        return None
    if isinstance(field.default, bool):
        return str(field.default).lower()
    return ",".join(map(str, field.default)) if isinstance(field.default, tuple) else str(field.default)


def _toml_or_text(text: str) -> Any:
    try:
        return tomllib.loads(f"value = {text.lower() if text in ('True', 'False') else text}")["value"]
    except tomllib.TOMLDecodeError:
        return text


def _default(field: FieldInfo) -> str | None:
    text = default_text(field)
    return f"Default: {text}." if text and field.annotation is not bool else None


def _is_a_list(annotation: Any) -> bool:
    return any(get_origin(kind) is tuple for kind in (annotation, *get_args(annotation)))


def _metavar(annotation: Any) -> str:
    if _is_a_list(annotation):
        return "LIST"
    for kind in (annotation, *get_args(annotation)):
        if get_origin(kind) is Literal:
            return "|".join(get_args(kind))
        if kind in (int, float, Path):
            return {int: "N", float: "X", Path: "DIR"}[kind]
    return "TEXT"
