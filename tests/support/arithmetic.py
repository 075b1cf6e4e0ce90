"""A script for the server, whose model has a pass rate of its own for each of the quickstart's problems."""

import json
import re
from random import Random

from tests.support.files import ROOT
from tests.support.server import prompt_of, reply

_LINES = (ROOT / "pipelines" / "quickstart.jsonl").read_text().splitlines()
GOLDS = {row["question"]: row["answer"] for row in map(json.loads, _LINES)}


def arithmetic(request):
    """Answer the prompt's last question. Any other prompt is left to the server's own model."""
    prompt = prompt_of(request)
    asked = [question for question in re.findall(r"What is [^?]*\?", prompt) if question in GOLDS]
    if not asked:
        return None
    rate = 0.5 if "So what is" in prompt else Random(asked[-1]).choice([0, 0, 0.4, 0.5, 1])
    draws = (Random(f"{prompt}/{request.get('seed', 0) + index}") for index in range(request.get("n", 1)))
    answers = (GOLDS[asked[-1]] if draw.random() < rate else draw.randrange(1000, 9999) for draw in draws)
    return reply(*({"content": f"The answer is {answer}."} for answer in answers))
