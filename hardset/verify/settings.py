from pydantic import field_validator

from hardset.settings import Settings


class Grading(Settings):
    grader: str | None = None
    """Your own grader as module:function, called with (response, row). Default: the math grader."""

    @field_validator("grader")
    @classmethod
    def _is_module_and_function(cls, value: str | None) -> str | None:
        module, _, function = (value or "").partition(":")
        if value is not None and not all(name.isidentifier() for name in (*module.split("."), function)):
            raise ValueError(f"should be module:function, such as my_grader:grade, found {value!r}")
        return value
