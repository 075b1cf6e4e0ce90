"""Each task's default prompt. They are apart from the tasks so that settings can show them without loading a grader."""

from typing import NamedTuple

_ASK_FOR_A_BOX = "\n\nWork through this step by step, and give the final answer in \\boxed{}."

MATH_PROMPT = "{{ question }}" + _ASK_FOR_A_BOX
CODE_PROMPT = (
    "{{ question }}\n\n"
    "{% if starter_code %}Start from this code:\n```python\n{{ starter_code }}\n```\n\n{% endif %}"
    "{% if reads_input %}Write a {{ language }} program that reads standard input and prints its answer."
    "{% elif entry_point %}Write the whole of `{{ entry_point }}` in Python.{% else %}Write it in Python.{% endif %}"
    " Put all of it in one code block."
)
CODE_VARIABLES = ("starter_code", "entry_point", "language", "reads_input")
OWN_TASK_PROMPT = "{{ question }}{% if answer %}" + _ASK_FOR_A_BOX + "{% endif %}"
GUIDED_PROMPT = (
    "{{ question }}\n\nHere is how a correct solution begins:\n\n{{ prefix }}\n\n"
    "Study this beginning, then carry the solution through to the end."
)


class Templates(NamedTuple):
    """Templates holds the prompt settings of a stage."""

    prompt: str = MATH_PROMPT
    code_prompt: str = CODE_PROMPT
    choice_prompt: str | None = None
    guided_prompt: str = GUIDED_PROMPT
    system: str | None = None

    def prompt_or(self, default: str) -> str:
        """Return the user's `prompt` if they have set one, and otherwise a task's default."""
        return default if self.prompt == MATH_PROMPT else self.prompt
