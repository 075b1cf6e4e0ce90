"""Cleaning a response of all that is not its reply, once for every task."""

import json
import re

from hardset.verify.invisible import visible
from hardset.verify.reasoning import split_reasoning
from hardset.verify.run_on import before_own_question
from hardset.verify.turns import before_end_token, without_last_tokens

_GLM_OPENING, _GLM_CLOSING = "<|begin_of_box|>", "<|end_of_box|>"

_OTHER_ANSWER_TAG = re.compile(r"<(/?)(?:final[_ -]?answer|answer)>", re.IGNORECASE)

_STRING = r"""(?<!\\)(?:"(?:[^"\\\n]|\\.)*+"|'(?:[^'\\\n]|\\.)*+')"""  # "37" or '37'
_LIST = r"\[[^\[\]]*+\]"  # [3, 7]
_BARE_VALUE = r"""[^\s,"'{}\[\]]++(?=\s{0,20}[,}])"""  # 37, before a comma or a closing brace
_VALUE = f"(?:{_STRING}|{_LIST}|{_BARE_VALUE})"
_LATER_FIELDS = rf"(?:\s*+,\s*+{_STRING}\s*+:\s*+{_VALUE})*+(?:\s*+\}})?"  # , "confidence": 0.9}
_ANSWER_KEYS = ("(?:(?:final|correct)[ _]?)?answer|答案", "(?:final[ _]?)?result")
_INNER_KEY = r"""(?:\{\s*+["']value["'] ?:\s*+)?"""  # {"answer": {"value": 37}}
# {"answer": "37", "confidence": 0.9}
_ANSWER_FIELDS = [
    re.compile(rf"""[{{,]\s{{0,20}}["'](?i:{key})["'] ?:\s*+{_INNER_KEY}(?P<value>{_VALUE}){_LATER_FIELDS}""")
    for key in _ANSWER_KEYS
]


def gradable_reply(response: str, question: str, is_a_program: bool, thinking_marks: str | None) -> str:
    """Return the part of a response that may earn a reward, with its answer marked in a way that the graders know."""
    _, reply = split_reasoning(response, thinking_marks, with_asked_for=True)
    if is_a_program:
        return without_last_tokens(reply.replace(_GLM_OPENING, "").replace(_GLM_CLOSING, ""))
    if "|" in reply:
        reply = reply.replace(_GLM_OPENING, "\\boxed{").replace(_GLM_CLOSING, "}")
    if "</" in reply:
        reply = _OTHER_ANSWER_TAG.sub(r"<\1answer>", reply)
    reply = visible(before_own_question(before_end_token(reply), question))
    may_have_json = "{" in reply and ('"' in reply or "':" in reply)
    return _with_json_spelt_out(reply) if may_have_json else reply


def _with_json_spelt_out(reply: str) -> str:
    """Write the answer field of a JSON object as a line "Answer: 37", and drop the fields after it."""
    for pattern in _ANSWER_FIELDS:
        if pattern.search(reply):
            return pattern.sub(lambda field: f"\nAnswer: {_as_text(field['value'])}\n", reply)
    return reply


def _as_text(value: str) -> str:
    if value.startswith("["):
        strings = re.findall(_STRING, value)
        if strings and not re.sub(_STRING, "", value).strip("[], \n"):
            return ", ".join(map(_as_text, strings))
        return value if "," in value else value[1:-1]
    if value[0] not in "\"'":
        return value
    text = re.sub(r"\\u[0-9a-fA-F]{4}", lambda escape: json.loads(f'"{escape[0]}"'), value[1:-1])
    # LaTeX often comes with its backslashes single, so "\frac" must not be read as a form feed.
    return re.sub(r"""\\([\\"'/])""", r"\1", text).encode(errors="replace").decode()
