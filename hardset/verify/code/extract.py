"""Finding the program in a reply."""

import re
import textwrap
from typing import Literal, NamedTuple

Language = Literal["python", "cpp"]

# A run that is marked `*+` or `++` is never given back, which keeps the time linear in the length of a reply.
_BEFORE_A_FENCE = r"^(?:([ \t]*+)|[^\n`]++)"  # an indent, or prose such as "Try this:"
_OPENING = r"`{3,}+[ \t]*+([\w+#]*+)[^\n`]*+\n"  # ```python title="a.py"
_CLOSING = r"^[ \t]*+`{3,}+|(?<!`)`{3,}+[ \t]*+$|\Z"  # at either end of a line, or the reply was cut off
_FENCE = re.compile(rf"{_BEFORE_A_FENCE}{_OPENING}(.*?)(?:{_CLOSING})", re.MULTILINE | re.DOTALL)
_READS, _PRINTS = r"input|stdin|open\(0|main ?\(", r"print|stdout|write|main ?\("
_TAGS: dict[str, Language] = dict.fromkeys(("python", "python3", "py", "py3", "pypy", "pypy3"), "python")
_TAGS |= dict.fromkeys(("cpp", "c++", "cc", "cxx", "c", "cpp17", "c++17", "cpp20", "c++20"), "cpp")
_INCLUDE = r"#\s*+include\s*+[<\"]"  # #include <vector>
_MAIN = r"(?:int|signed|int32_t) main\s*+\("  # int main(
_CPP = re.compile(rf"^[^\S\n]*+(?:{_INCLUDE}|{_MAIN})", re.MULTILINE)
_KEYWORD = r"def \w|class \w|import \w|from [\w.]++ import|return\b"  # from math import
_BLOCK = r"(?:for|while|if) .*:"  # while n:
_CALL = r"[\w.]++ ?\("  # sys.exit(
_ASSIGNMENT = r"[\w, .\[\]*]++[-+]?=[^=]"  # a, b = 1, 2
_PYTHON = re.compile(rf"^[ \t]*+(?:{_KEYWORD}|{_BLOCK}|{_CALL}|{_ASSIGNMENT})", re.MULTILINE)
_INDENTED_START = re.compile(r"(?:[ \t]*+\n)*+(?: {2,}+|\t)\S")


class Program(NamedTuple):
    language: Language
    source: str


def find_program(reply: str, entry_point: str | None, starter_code: str | None, reads_input: bool) -> Program | None:
    """Return the last code block that is a solution and not an example of its use, or the reply if it is bare code."""
    reply = reply.replace("\r\n", "\n")
    if "<answer>" in reply:
        _, _, after_opening = reply.rpartition("<answer>")
        reply, _, _ = after_opening.partition("</answer>")
    programs = []
    for indent, tag, source in _FENCE.findall(reply[-1_000_000:]):
        language = _TAGS.get(tag.lower()) if tag else _guess_language(source)
        if language and source.strip():
            programs.append(Program(language, textwrap.dedent(source) if indent else source))
    if not programs:
        language = None if "```" in reply and not _is_a_body(reply) else _guess_language(reply)
        programs = [Program(language, reply)] if language else []
    if not programs:
        return None
    signs = [_READS, _PRINTS] if reads_input else [rf"\b(?:def|class) {re.escape(entry_point or '')}\b"]
    whole_ones = [each for each in programs if all(re.search(sign, each.source) for sign in signs)]
    program = (whole_ones or programs)[-1]
    if program.language == "python" and _is_a_body(program.source):
        if not starter_code or (entry_point and re.match(rf"\s*def {re.escape(entry_point)}\(", program.source)):
            return program._replace(source=textwrap.dedent(program.source))
        return program._replace(source=f"{starter_code}".rstrip() + "\n" + program.source)
    return program


def _guess_language(source: str) -> Language | None:
    if _CPP.search(source):
        return "cpp"
    return "python" if _PYTHON.search(source) or _is_a_body(source) else None


def _is_a_body(source: str) -> bool:
    """Say whether the source starts indented, as the continuation of a signature does."""
    return bool(_INDENTED_START.match(source))
