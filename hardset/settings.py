"""What every settings model shares: strict keys, and errors of one line."""

import re
from collections.abc import Iterable, Mapping
from difflib import get_close_matches
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, ValidationError

from hardset.errors import HardsetError

_TOKEN = r"((hf|hub|access|auth)[-_]|^)token$"  # hf_token or token, but not pad_token
_API_KEY = r"api[-_]?key$"  # x-api-key
_SECRET_WORD = r"password|secret|authorization"  # client_secret
_SECRET = re.compile(f"{_TOKEN}|{_API_KEY}|{_SECRET_WORD}", re.IGNORECASE)


def is_secret(key: str) -> bool:
    return bool(_SECRET.search(key))


def _as_list(value: Any) -> Any:
    if isinstance(value, str):
        return [item.strip() for item in value.split(",") if item.strip()]
    return [value] if isinstance(value, int | float) else value


def _check_recordable(value: Any) -> Any:
    """Return the value if a manifest can hold it. Raises ValueError for a secret, or for what JSON cannot hold."""
    if isinstance(value, dict):
        for key in value:
            if is_secret(str(key)):
                raise ValueError(f"'{key}' would be written to the manifest; give keys through the environment")
        for item in value.values():
            _check_recordable(item)
    elif isinstance(value, list | tuple):
        for item in value:
            _check_recordable(item)
    elif not isinstance(value, str | int | float | None):
        raise ValueError(f"holds a {type(value).__name__}, which JSON cannot; write it as text in quotes")
    return value


def _is_module_and_function(value: str) -> str:
    module, _, function = value.partition(":")
    if module.endswith(".py") and Path(module).is_file():
        raise ValueError(f"should name a module and not a file, so leave out the .py of {value!r}")
    if not all(name.isidentifier() for name in (*module.split("."), function)):
        raise ValueError(f"should be module:function, such as my_module:check, found {value!r}")
    return value


Function = Annotated[str, AfterValidator(_is_module_and_function)]
"""A user's function, named as module:function."""

Commas = BeforeValidator(_as_list)
"""The validator that lets a list be written as `a,b,c`, or as its only item."""

Options = Annotated[dict[str, Any], AfterValidator(_check_recordable)]
"""A table that is handed to another library as it is."""


def unknown(kind: str, name: str, known: Iterable[str], where: str = "") -> HardsetError:
    """Return the error for a name that does not exist, which points to the nearest one that does."""
    nearest = get_close_matches(name.lower().replace("-", "_"), list(known), n=1, cutoff=0)
    return HardsetError(f"unknown {kind} '{where}{name}'; the nearest is '{where}{nearest[0]}'")


class Settings(BaseModel):
    """This is the base class of all settings.

    A field's docstring is its help on the command line and its entry in docs/settings.md.
    """

    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        defer_build=True,
        allow_inf_nan=False,
        coerce_numbers_to_str=True,
        use_attribute_docstrings=True,
    )

    @classmethod
    def parse(cls, values: Mapping[str, Any], where: str = "") -> Self:
        """Validate `values`. `where` is put before a key in messages, such as "measure."."""
        cls._check_keys(values, where)
        try:
            return cls.model_validate(dict(values))
        except ValidationError as error:
            fault = error.errors()[0]
            key = (where + ".".join(part for part in fault["loc"] if isinstance(part, str))).rstrip(".")
            if fault["type"] == "value_error":  # our own message; the value is left out, as it may be a key
                message = str(fault["ctx"]["error"])
            elif fault["type"] == "missing":
                message = "is needed"
            else:
                message = f"{fault['msg'].removeprefix('Input ')}, found {fault['input']!r}"
            raise HardsetError(f"{key}: {message}" if key else message) from None

    @classmethod
    def table(cls, key: str) -> "type[Settings] | None":
        """Return the settings model that is nested under `key`, if there is one."""
        kind = cls.model_fields[key].annotation if key in cls.model_fields else None
        return kind if isinstance(kind, type) and issubclass(kind, Settings) else None

    @classmethod
    def pick(cls, values: Mapping[str, Any]) -> dict[str, Any]:
        """Return the items of `values` that are settings of this model."""
        return {key: value for key, value in values.items() if key in cls.model_fields}

    @classmethod
    def _check_keys(cls, values: Mapping[str, Any], where: str) -> None:
        for key, value in values.items():
            if key not in cls.model_fields:
                raise unknown("setting", key, cls.model_fields, where)
            if (nested := cls.table(key)) and isinstance(value, Mapping):
                nested._check_keys(value, f"{where}{key}.")
