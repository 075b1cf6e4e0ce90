"""Jinja templates, in a sandbox because one can arrive in the manifest of someone else's folder."""

from collections.abc import Collection
from functools import lru_cache
from typing import Any

from jinja2 import StrictUndefined, Template, meta
from jinja2.sandbox import ImmutableSandboxedEnvironment


class _Environment(ImmutableSandboxedEnvironment):
    def getattr(self, obj: Any, attribute: str) -> Any:
        """Read `meta.items` as the field of that name, if there is one, and not as the dict's method."""
        return obj[attribute] if isinstance(obj, dict) and attribute in obj else super().getattr(obj, attribute)


_ENVIRONMENT = _Environment(undefined=StrictUndefined)


def render(template: str, /, **values: object) -> str:
    return _compiled(template).render(values)


@lru_cache(maxsize=64)
def variables(template: str) -> frozenset[str]:
    return frozenset(meta.find_undeclared_variables(_ENVIRONMENT.parse(template)))


def check_template(text: str, needed: Collection[str], optional: Collection[str], sees_columns: bool) -> None:
    """Raise ValueError unless the template uses the needed variables, and none but those and the optional ones.

    With `sees_columns`, any other variable may be a column. That can be checked only against the rows.
    """
    try:
        used = variables(text)
        _compiled(text)
        uses_others = not used <= {*needed, *optional}
        if not uses_others:
            render(text, **dict.fromkeys(used, "text"))
    except Exception as error:  # a template's expressions can raise anything
        raise ValueError(f"the template is not valid Jinja: {error}") from None
    is_acceptable = sees_columns if uses_others else set(needed) <= used
    if not is_acceptable:
        wanted = " and ".join(f"{{{{ {name} }}}}" for name in needed)
        raise ValueError(f"the template should use {wanted} and no unknown variable, but uses {sorted(used)}")


@lru_cache(maxsize=64)
def _compiled(template: str) -> Template:
    return _ENVIRONMENT.from_string(template)
