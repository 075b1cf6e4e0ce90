"""The messages that a problem is put to a model with, the same in measuring, export and training."""

from collections.abc import Collection
from functools import lru_cache

from jinja2 import StrictUndefined, Template, TemplateError, meta
from jinja2.sandbox import ImmutableSandboxedEnvironment

from hardset.data.problem import Problem
from hardset.rollout.settings import Prompting

Messages = list[dict[str, str]]

# Sandboxed, because a template can arrive in the manifest of someone else's folder.
_ENVIRONMENT = ImmutableSandboxedEnvironment(undefined=StrictUndefined)


def check_template(text: str, variables: Collection[str]) -> None:
    """Raise ValueError unless the template uses exactly these variables."""
    try:
        used = meta.find_undeclared_variables(_ENVIRONMENT.parse(text))
        if used != set(variables):
            wanted = " and ".join(f"{{{{ {name} }}}}" for name in variables)
            raise ValueError(f"the template should use {wanted} and nothing else, but uses {sorted(used)}")
        render(text, **dict.fromkeys(variables, "text"))
    except TemplateError as error:
        raise ValueError(f"the template is not valid Jinja: {error}") from None


def render(template: str, **values: object) -> str:
    return _compiled(template).render(values)


def messages_for(problem: Problem, settings: Prompting) -> Messages:
    question = problem.question
    if problem.prefix:
        question = render(settings.guided_prompt, question=question, prefix=problem.prefix)
    system = [{"role": "system", "content": settings.system}] if settings.system else []
    return [*system, {"role": "user", "content": render(settings.prompt, question=question)}]


@lru_cache(maxsize=64)
def _compiled(template: str) -> Template:
    return _ENVIRONMENT.from_string(template)
