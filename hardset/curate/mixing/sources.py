"""The sources of a mix, as a recipe, a command or a program gives them."""

from collections import Counter
from collections.abc import Mapping, Sequence
from os import PathLike, fspath
from pathlib import PurePath
from typing import Any

from pydantic import Field

from hardset.curate.settings import Reading
from hardset.errors import HardsetError

_SAYS_NOTHING = ("train", "test", "validation", "data", "dataset", "problems", "curate", "measure", "export", "")


class SourceSettings(Reading):
    input: str = Field(min_length=1)
    """A file, folder, glob, Hub dataset, or another stage's --out."""
    name: str = Field("", max_length=80)
    """The name that the source's rows have in their source column. Default: its file's name."""
    weight: float | None = Field(None, ge=0)
    """The source's share of curate's sample, relative to the others. Default: 1, if another source has a weight."""
    license: str | None = None
    """The source's licence, for the data card."""

    def reading(self) -> dict[str, Any]:
        """Return the reading settings that were given for this source, which override the stage's."""
        return self.model_dump(include=set(Reading.model_fields), exclude_unset=True)


Mix = tuple[SourceSettings, ...]
Inputs = str | Mix
"""The input of a stage: one name, or a mix of sources."""


def inputs_of(given: Any) -> Inputs:
    """Take one input, or a list of inputs and of tables that describe one. A list of one plain input is no mix."""
    if isinstance(given, str | PathLike):
        return str(fspath(given))
    if isinstance(given, Sequence) and len(given) == 1 and not isinstance(given[0], Mapping):
        return inputs_of(given[0])
    if not (isinstance(given, Sequence) and given):
        raise HardsetError("sources should be one or more tables: write [[sources]] above each, with its input")
    sources = [_parsed(each, number) for number, each in enumerate(given, 1)]
    return _with_names(sources)


def _parsed(given: Any, number: int) -> SourceSettings:
    table = given if isinstance(given, Mapping) else {"input": given}
    values = {"license" if key == "licence" else key: value for key, value in table.items()}
    if isinstance(values.get("input"), PathLike):
        values["input"] = fspath(values["input"])
    return SourceSettings.parse(values, f"sources.{values.get('name') or number}.")


def _with_names(sources: Sequence[SourceSettings]) -> Mix:
    """Name each source that has no name after its file, with as many of its folders as tell it from the others."""
    names = [each.name.strip() or _name_of(each.input, folders=0) for each in sources]
    for folders in (1, 2, 3):
        uses = Counter(names)
        names = [
            _name_of(each.input, folders) if uses[name] > 1 and not each.name else name
            for each, name in zip(sources, names, strict=True)
        ]
    uses = Counter(names)  # those that still share a name differ in their suffix
    names = [
        PurePath(each.input).name if uses[name] > 1 and not each.name else name
        for each, name in zip(sources, names, strict=True)
    ]
    ((name, uses_of_it),) = Counter(names).most_common(1)
    if uses_of_it > 1:
        raise HardsetError(f"two sources are named '{name}'; give each input once, and each a name of its own")
    return tuple(each.model_copy(update={"name": name}) for each, name in zip(sources, names, strict=True))


def _name_of(input: str, folders: int) -> str:
    path = PurePath(input)
    stem = path.name
    while PurePath(stem).suffix[1:].isalpha():  # math.verl.parquet, but not DeepScaleR-1.5B
        stem = PurePath(stem).stem
    above = [part for part in path.parts[:-1] if part not in ("/", "..")]
    if above and (stem.lower() in _SAYS_NOTHING or "*" in stem):
        stem = above.pop()
    shown_folders = above[-folders:] if folders else []
    return "/".join([*shown_folders, stem or input])
