"""Taking a question out of the instructions that another trainer wrapped it in.

Only what says how to reply is removed. "Express your answer in cents" is part of the problem, and stays.
"""

import re

_REACH = 600
_CUE = re.compile(
    r"step[ -]by[ -]step"
    r"|boxed|\x08oxed|####"  # the marks of an answer; \x08oxed is a \boxed that lost its backslash
    r"|[\"'`]Answer:|Answer: \$Answer"  # of the form Answer: $Answer
    r"|</?(?:think|answer)>|code ?block|```|reasoning process"
    r"|(?:solve|answer) the (?:following )?(?:[\w-]+ ){0,3}(?:problem|question)"  # solve the following math problem
    r"|\bstdin\b.*\bstdout\b|\bwrite (?:python|c\+\+) code\b"  # read from stdin and print to stdout
    r"|\bthink for (?:at most |maximum )?\d+ tokens"  # think for 512 tokens
    r"|\bin JSON\b|</?solution>"
    r"|\Asolve this (?:\w+ )?(?:problem|question|task)\W*\Z",  # Solve this math problem:
    re.IGNORECASE,
)
_OF_THE_REPLY = frozenset(
    re.findall(
        r"\w+",
        """answering automatically example expression extracted json key keys
        maximum most number numeric solves therefore tokens
        a about after an and answer answers approach are as assistant at be before between block box boxed
        briefly by c carefully clear clearly code coding command complete concise correct cpp delimiters detail
        detailed down e each efficiently enclose enclosed end ensure essential exactly explain explanation final
        finally first follow follows following for form format formatted from g give given giving here i in
        include input inside internal into is it its just language last latex let like line make markdown marks
        math mathematical mathematics monologue must need now of on only output own oxed place please present
        print problem process program programming provide put python python3 question quotes read reason
        reasoning remember reply respond response result return s should show single so solution solve standard
        stdin stdout step steps sure tag tags task that the then think thinking this thought through to us use
        using where will with within without work working wrap write you your""",
    )
)
_SENTENCE = r"[A-Z](?:[^\n.?!]|\.(?!\s|\Z))*"  # "Round 2.5 up", without its full stop
_LEADING = re.compile(rf"{_SENTENCE}(?:[.!]\s+|\n\s*)")  # a sentence with the space after it
_TRAILING = re.compile(rf"(?<![\w\\])(?=[A-Z][a-z])(?=({_SENTENCE})[.!]?\Z)")  # where a last sentence may start
_QUICK_CUES = ("boxed", "by step", "by-step", "####", "</", "<answer>", "<think>", "```", "Answer:", "JSON", "English")
_WHOLE_PHRASES = (
    r"(?<=\$)\. I hope it is correct(?=['\"])",  # within a quotation, where its full stop ends no sentence
    r"Translate the (?:above )?text[^.]{0,30} into English[^.]{0,150}\.?\Z",  # left in NuminaMath by its translator
    # "Please ... in a box", in Chinese
    r"(?:\A|(?<=[\s\u3002\uff1f?.]))\u8bf7[^\u3002\n\d]{0,40}\\boxed\{ ?\}[^\u3002\n\d]{0,10}\u3002?",
)
_WHOLE_PHRASE = re.compile("|".join(_WHOLE_PHRASES))
_ONLY_SHOWS_THE_FORM = re.compile(r"for example <answer>[^<]{0,40}</answer>|\d+(?= tokens)")
_PLACEHOLDER = r"[<\[]?(?:your|the|put your) (?:code|solution)[\w ]{0,20}[>\]]?"  # <your code here>
# A code block that holds only a placeholder, perhaps as a comment
EXAMPLE_BLOCK = re.compile(rf"```\w*\s{{1,9}}(?:#|//)? ?{_PLACEHOLDER}\s{{1,9}}```", re.IGNORECASE)
_FORMAT_HEADING = re.compile(r"\n### ?Format:[^#`]*\Z")
_LEAD_IN = re.compile(r"\AThis is the problem:\s+")  # Open-Reasoner-Zero's, after its instructions
_CODE_BLOCK = r"```\w*\n((?:(?!```).)*)```"  # it captures the code between the fences
_STARTER = re.compile(rf"\n+Starter code:\s*{_CODE_BLOCK}\s*\Z", re.DOTALL | re.IGNORECASE)


def unwrapped(text: str) -> str:
    """Remove the sentences at either end that only say how to reply."""
    if "I hope" in text or "Translate" in text or not text.isascii():
        text = _WHOLE_PHRASE.sub("", text).strip()
    while (sentence := _LEADING.match(text, 0, _REACH)) and _is_instruction(sentence[0]):
        text = text[sentence.end() :]
    text = _without_example_block(text)
    return _LEAD_IN.sub("", _without_last_instructions(text))


def may_have_instructions(text: str) -> bool:
    """Make a quick test, which spares most plain questions the patterns."""
    return any(map(text.__contains__, _QUICK_CUES))


def _without_last_instructions(text: str) -> str:
    while True:  # a question need not end in a full stop, so a capital letter marks where an instruction may start
        endings = _TRAILING.finditer(text, max(len(text) - _REACH, 1))
        ending = next((each for each in endings if _is_instruction(each[1])), None)
        if ending is None:
            return text
        text = text[: ending.start()].rstrip()


def _without_example_block(text: str) -> str:
    """Remove a last paragraph that shows an empty code block for the reply to imitate."""
    block = EXAMPLE_BLOCK.search(text, max(len(text) - _REACH, 0)) if "```" in text else None
    if block is None:
        return text
    before, after = text[: block.start()].rstrip(), text[block.end() :].strip()
    if heading := _FORMAT_HEADING.search(before, max(len(before) - _REACH, 0)):
        return before[: heading.start()].rstrip()
    in_one_line = f"{before.rstrip('.:')} code block {after}".strip()
    shortened = _without_last_instructions(in_one_line)
    return shortened if len(shortened) < len(before) else text


def without_starter(text: str) -> tuple[str, str | None]:
    """Return the statement, and the starter code that was put after it."""
    found = _STARTER.search(text)
    if not found:
        return text, None
    starter = found[1].strip("\n")
    return text[: found.start()], starter or None


def _is_instruction(sentence: str) -> bool:
    """Say whether a sentence only says how to reply.

    Any word that is not about the reply may be part of the problem. A long sentence is forgiven a few.
    """
    words = re.findall(r"[a-z][a-z0-9]*|\d+", _ONLY_SHOWS_THE_FORM.sub("", sentence).lower())
    return bool(_CUE.search(sentence)) and sum(word not in _OF_THE_REPLY for word in words) <= len(words) // 15
