"""Importing a user's stage, and checking a recipe's keys against its parameters."""

import inspect
import os
import sys
import traceback
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from importlib import import_module, invalidate_caches
from pathlib import Path
from typing import Any

from pydantic import PydanticUserError, TypeAdapter, ValidationError

from hardset.errors import HardsetError, brief
from hardset.settings import unknown


@contextmanager
def importing_from(folder: Path) -> Iterator[None]:
    """Let a user's modules be found in the current folder and then in this one, after Python's own places."""
    added = [place for place in dict.fromkeys((str(Path.cwd()), str(folder.absolute()))) if place not in sys.path]
    sys.path.extend(added)
    invalidate_caches()
    try:
        yield
    finally:
        sys.path[:] = [place for place in sys.path if place not in added]


class UserFunction:
    """This wraps a user's function of (rows, out, ...). Its other parameters are the keys of its table."""

    def __init__(self, name: str) -> None:
        self.name = name
        module, _, attribute = name.partition(":")
        with self._explained("cannot be loaded"):
            self._function = getattr(import_module(module), attribute)
            parameters = list(inspect.signature(self._function, eval_str=True).parameters.values())
        if len(parameters) < 2 or inspect.isgeneratorfunction(self._function):
            raise HardsetError(
                f"the stage {name} should take (rows, out), and call out.keep(row) or out.reject(row, reason) for each"
            )
        self._takes_any_key = parameters[-1].kind is inspect.Parameter.VAR_KEYWORD
        named_kinds = (inspect.Parameter.POSITIONAL_OR_KEYWORD, inspect.Parameter.KEYWORD_ONLY)
        self._parameters = {each.name: each for each in parameters[2:] if each.kind in named_kinds}
        self.description = (inspect.getdoc(self._function) or "").partition("\n")[0]

    def options_among(self, table: Mapping[str, Any], ours: Collection[str], where: str) -> dict[str, Any]:
        """Return the keys of its table that are for the function, checked. `ours` are those that any stage takes."""
        options = {key: value for key, value in table.items() if key in self._parameters or key not in ours}
        for key in options:
            if key not in self._parameters and not self._takes_any_key:
                raise unknown("setting", key, [*self._parameters, *ours], where)
        for key, parameter in self._parameters.items():
            if key not in options and parameter.default is parameter.empty:
                raise HardsetError(f"{where}{key}: is needed")
        self._converted(options, where)
        return options

    def __call__(self, rows: Iterator[dict[str, Any]], out: object, options: Mapping[str, Any]) -> Any:
        with self._explained("failed"):
            return self._function(rows, out, **self._converted(options, ""))

    def _converted(self, options: Mapping[str, Any], where: str) -> dict[str, Any]:
        """Convert each value to its parameter's annotation, if it has one that pydantic knows."""
        values = dict(options)
        for key, parameter in self._parameters.items():
            if key in values and parameter.annotation is not parameter.empty:
                try:
                    values[key] = TypeAdapter(parameter.annotation).validate_python(values[key])
                except PydanticUserError:
                    continue
                except ValidationError as error:
                    wanted = error.errors()[0]["msg"].removeprefix("Input ")
                    raise HardsetError(f"{where}{key}: {wanted}, found {values[key]!r}") from None
        return values

    @contextmanager
    def _explained(self, what: str) -> Iterator[None]:
        """Turn an error in the user's code into a HardsetError that names the stage and the line."""
        try:
            yield
        except HardsetError:
            raise
        except Exception as error:  # a user's code can raise anything
            frames = traceback.extract_tb(error.__traceback__)
            module = self.name.partition(":")[0].replace(".", os.sep)
            theirs = [frame for frame in frames if module in frame.filename]
            line = f" ({Path(theirs[-1].filename).name} line {theirs[-1].lineno})" if theirs else ""
            raise HardsetError(f"the stage {self.name} {what}: {type(error).__name__}: {brief(error)}{line}") from error
