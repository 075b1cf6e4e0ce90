"""A row as each trainer reads it."""

import re
from typing import Any

from hardset.curate.settings import ExportSettings
from hardset.data.problem import Problem
from hardset.data.schema import WORKED
from hardset.rollout.prompts import Messages
from hardset.verify.code.tests import for_verl, read_tests

OURS_ONLY = "hardset"
"""The `data_source` of a row that none of verl's scorers can judge. It makes verl stop rather than score wrongly."""


def trainers_columns(problem: Problem, prompt: Messages, index: int, settings: ExportSettings) -> dict[str, Any]:
    """TRL's and open-r1's own rewards parse the gold out of `solution`, so the worked solution moves aside."""
    gold = None if problem.tests else f"$\\boxed{{{_bare(problem.answer)}}}$"
    shared = {"prompt": prompt, "solution": gold, WORKED: problem.solution}
    if settings.format == "verl":
        return shared | _verl(problem, prompt, index, settings)
    if settings.format == "open-r1":  # it builds its own chat from `problem`
        return shared | {"problem": prompt[-1]["content"], "verification_info": _verification_info(problem)}
    return shared


def _verl(problem: Problem, prompt: Messages, index: int, settings: ExportSettings) -> dict[str, Any]:
    turn = {"role": "user", "content": "<image>" * len(problem.images) + prompt[-1]["content"]}
    truth = for_verl(read_tests(problem.tests)) if problem.tests else _bare(problem.answer)
    shown = {"id": problem.id, "question": problem.question, "starter_code": problem.starter_code}
    return {
        "prompt": [*prompt[:-1], turn],
        "data_source": _scorer(problem, settings),
        "ability": "code" if problem.tests else "math",
        "reward_model": {"style": "rule", "ground_truth": truth},
        "extra_info": {"index": index, "split": problem.split or "train", **shown},
    }


def _scorer(problem: Problem, settings: ExportSettings) -> str:
    """verl picks its scorer by `data_source`, and each looks for the answer in one place."""
    if tests := problem.tests:
        return OURS_ONLY if tests["kind"] == "assert" or tests["checker"] or tests["language"] == "cpp" else "apps"
    asked = f"{settings.system} {settings.prompt}"
    scorers = {"boxed": "DigitalLearningGmbH/MATH-lighteval", "####": "openai/gsm8k", "Answer:": "math_dapo"}
    return next((scorer for cue, scorer in scorers.items() if cue in asked), OURS_ONLY)


def _verification_info(problem: Problem) -> dict[str, Any] | None:
    tests = problem.tests
    if not tests or tests["kind"] != "stdio" or tests["checker"]:
        return None
    cases = [case | {"type": "stdin_stdout"} for case in tests["cases"]]
    return {"language": tests["language"] or "python", "test_cases": cases}


def _bare(answer: str) -> str:
    """Without the dollar signs that some sets put around their answers."""
    return re.sub(r"(?<!\\)\$", "", answer) if answer.count("$") - answer.count("\\$") > 1 else answer
