"""The filter for a problem that needs a figure, or a linked page, that its row lacks."""

import re

from hardset.data.problem import Problem
from hardset.errors import brief
from hardset.tasks.base import Grader
from hardset.tasks.wording import DRAWING, mentions
from hardset.verify.math.quantities import NUMBER_WORDS

_FIGURES = ("figure", "diagram", "picture", "graph", "chart", "image", "illustration", "drawing", "histogram", "table")
_FIGURE = f"(?:{'|'.join(_FIGURES)})"
_HINTS = (*_FIGURES[1:], "fig", "shown", "shows", "spinner", " below", "shaded")
_STARTS_OF_MARKS = ("![", "<im", "[im", "\\includegraphics", "http", ".png", ".jp", ".gif", ".svg")
_POINTING_WORDS = (
    *("fig", "diagram", "picture", "show", "below", "above", "shaded", "depicted", "illustrated", "on the", "to the"),
    *("at the", "use the", "using the", "accompanying", "adjoining", "attached", "seen in", "gives", "lists"),
    *("displays", "records"),
)
"""Every way to point at a figure has one of these. "The graph of y = x" has none, and is spared the patterns."""
_IMAGE_MARKS = (
    r"!\[[^\]\n]{0,200}\]\([^)\s]",  # ![a triangle](1.png)
    r"<img\b|<image(?:_?\d+)?>|\[img\]|\[image\]|\\includegraphics",  # <image_1>
    # "[figure omitted]"
    r"[\[(](?:figure|diagram|image|picture) (?:omitted|missing|removed|not (?:shown|included|available))[\])]",
    r"/[\w.%-]{1,200}\.(?:png|jpe?g|gif|svg)\b",  # /triangle.png
)
_IMAGE_MARK = re.compile("|".join(_IMAGE_MARKS), re.IGNORECASE)
_TABLE = r"\\begin\{|\|[^\S\n]*\n\s*\||<table"  # \begin{tabular}, or a table in Markdown or HTML
_ROWS_OF_NUMBERS = r"\d\s*\n.*\d\s*\n.*\d"  # "Mon 3", "Tue 5" and "Wed 4" on three lines
_DATA_IN_TEXT = re.compile(f"{_TABLE}|{_ROWS_OF_NUMBERS}")

# The ways to point at a figure.
_ORDERS_TO_LOOK = (
    rf"\b(?:look at|use|using|according to) the {_FIGURE} (?:below|above|shown|and)\b",  # "use the graph below"
    r"\bare shown\.",  # "The results are shown."
    r"\b(?:chart|histogram|spinner|bar graph|line graph|directions) (?:shown|below|above)\b",  # "the spinner shown"
)
_ONLY_IN_THE_FIGURE = re.compile("|".join(_ORDERS_TO_LOOK), re.IGNORECASE)
_SURE_POINTERS = (
    # "the figure on the right", but not "the graph below the axis"
    rf"\b{_FIGURE}s? (?:shown )?(?:below|above|(?:on|to|at) the (?:right|left))\b(?! (?:the|a|an|its|by|and)\b| \$)",
    # "the accompanying diagram"
    rf"\b(?:accompanying|adjoining|attached) {_FIGURE}",
    # "shown in the following figure"
    rf"\b(?:shown|seen|depicted|illustrated|pictured) in (?:the )?(?:following |given )?(?:{_FIGURE}|fig\.)",
    # "In the diagram," or "see Fig. 2"
    r"\b(?:in|see|refer to) (?:the )?(?:(?:figure|diagram)\s?[,).?]|fig(?:ure|\.) ?\d)",
    # "pictured below"
    r"\b(?:shown|pictured) (?:below|above)",
)
_POINTS_AT_FIGURE = re.compile("|".join(_SURE_POINTERS), re.IGNORECASE)
_DRAWN = "figure|diagram|picture|grid|map|maze|net|network|shape|board"
_POSSIBLE_POINTERS = (
    r"\bas (?:shown|pictured|illustrated|depicted)\b",  # "as shown"
    rf"\b(?:{_DRAWN}) (?:shown|below(?! (?:the|a|an|its)\b))\b",  # "the grid below"
    r"\b(?:following|given) (?:figure|diagram|picture)\b",  # "the following figure"
    # "the hexagon shown"
    r"\b(?:square|triangle|rectangle|trapezoid|circle|\w{3,5}agon|polygon|region|block|solid)s? shown\b",
    r"\bin (?:the|this) (?:figure|diagram|picture)\b",  # "in this picture"
    r"\b[Tt]he (?:figure|diagram|picture) shows\b",  # "The diagram shows"
)
_MAY_POINT_AT_FIGURE = re.compile("|".join(_POSSIBLE_POINTERS), re.IGNORECASE)
_FIGURE_NUMBER = re.compile(r"\b[Ff]ig(?:ure|\.) ?\d+")
_THEN_WRITTEN_OUT = re.compile(r"[^.:?(]{0,30}(?::|\.?\s{0,4}(?:\$\$|\\\[))")  # "as shown: 1, 2, 4"

_DISPLAY = r"(?:table|chart|graph|histogram|pictogram|(?:dot|box|scatter|line|leaf) plot|number line)"
_POINTS_AT_DATA = re.compile(
    rf"\b{_DISPLAY} (?:below |above )?(?:shows|gives|lists|displays|records)\b(?! that)"  # "the table shows the sales"
    rf"|\b(?:according to|based on) the (?:\w+ )?{_DISPLAY}\b(?! of)",
    re.IGNORECASE,
)
_NUMBER = re.compile(r"\d+(?:[.,]\d+)*")
_MOST_NUMBERS_WITHOUT_DATA = 2

# The signs that the text does not say all that the figure shows.
_NEEDS_THE_FIGURE = re.compile(
    r"\b(?:shaded|marked|labell?ed|indicated|graphed|plotted|dotted|dashed)\b", re.IGNORECASE
)
_MARKS_DESCRIBED = re.compile(
    r"\b[A-Z]{3,}\b[^.]{0,20} is (?:shaded|marked)"  # "triangle ABC is shaded"
    r"|(?<!of )\bthe \w+ (?:circle|square|triangle) is shaded[.,]"  # "the inscribed circle is shaded."
)
_KIND_OF_DRAWING = r"\b(?:three[ -]views?|flow ?chart|program (?:block )?diagram)\b"  # "the flowchart"
_FOLDED_NET = r"\bnet\b[^.]{0,40}\bfolded\b[^?]{0,80}\bopposite\b"  # "the net is folded. Which face is opposite"
_ONLY_EVER_DRAWN = re.compile(f"{_KIND_OF_DRAWING}|{_FOLDED_NET}", re.IGNORECASE)
_VIEWS_DESCRIBED = re.compile(r"\b(?:front|top|side) views? (?:is|are)\b")
# "how many different paths"
_COUNTS_IN_A_LAYOUT = re.compile(
    r"\b(?:how many|number of) (?:\w+[ -]){0,3}"
    r"(?:ways|paths|routes|colou?rings|arrangements|triangles|squares|rectangles|parallelograms|quadrilaterals)\b",
    re.IGNORECASE,
)
_LAYOUT_DESCRIBED = re.compile(
    r"[\dmn][\s$]{0,3}(?:\\times|[x\u00d7]|-?by-?)[\s$]{0,3}[\dmn]"  # "a 4 by 4 grid"
    r"|\b(?:regular|equilateral|equally spaced|cube|\w{3,5}hedron|\w{3,5}agon|rows of|in a (?:row|line|circle))\b"
    r"|\b(?:examples?|instance|one (?:such|possible|way)|around a|circular)\b"  # the figure only illustrates
    r"|\b[A-Z]{3,}\b|\(-?\d+, ?-?\d+\)"  # a polygon ABCD, or coordinates
)
# "Find $x$."
_ASKS_FOR_A_LETTER = re.compile(
    r"(?:value of|[Ff]ind|[Ww]hat is|for) (?:\$|\\\( ?)?([b-z])(?:\$| ?\\\))?\s?(?:[.?]|\.\$|\Z)"
)
_ASKS_FOR_POINTS = re.compile(  # "Find $AX$.", or "the area of $\triangle PQR$?"
    r"(?:[Ff]ind|[Ww]hat is|length of|(?<!equilateral )triangle|\\?\bangle|segment)[\s$]{1,3}([A-Z]{2,3})\$?[.?]"
)
_ASKS_FOR_THE_SHADED = re.compile(r"\b(?:area|perimeter) of the shaded\b|\bis shaded\?|\bas (?:labell?ed|marked)\b")
# "the graph of $y = f(x)$"
_GRAPH_OF_A_FUNCTION = re.compile(r"\bgraph of (?:[a-z]+,? ){0,3}(?:\$|\\\( ?)?(?:y ?= ?)?([fgh])\(x\)(?! ?=)")
_GRAPH_IS_SHOWN = re.compile(r"\bis shown\b|\b[Bb]elow is\b|\bgraph (?:above|below)\b|\bshown (?:above|below)\b")
_GRAPH_DESCRIBED = re.compile(r"asymptote|through|vertex|symmetric|intercept|\(-?\d+, ?-?\d+\)")

_LINK = re.compile(r"https?://\S+")
_IMAGE_HOST = re.compile(r"imgur\.|ibb\.co|postimg\.|mathpix\.|/attachments?/|/images?/")
_CITED = re.compile(r"source|proposed|credit|author|adapted|taken from|wikipedia|solution|discuss", re.IGNORECASE)
_LEADS_TO_CONTENT = re.compile(
    rf"\b(?:{_FIGURE}|{_DRAWN}|data|list|file|numbers|values|puzzle|shown|given|listed|described|defined)\b"
    r"[^.?!\n]{0,40}\b(?:at|in|on|from|here|link)\W{0,4}\Z",  # "use the data at"
    re.IGNORECASE,
)


def missing_figure(problem: Problem, grader: Grader) -> str | None:
    """Report a problem that cannot be solved without a figure or a linked page that its row lacks.

    Many problems mention a figure and still say all that it shows, so a mention alone is not enough.
    """
    question = problem.question
    may_have_marks = "/" in question or "[" in question or "<" in question or "\\in" in question
    has_marks = may_have_marks and mentions(problem, *_STARTS_OF_MARKS)
    if problem.images or not (has_marks or mentions(problem, *_HINTS)):
        return None
    if mark := _IMAGE_MARK.search(question):
        return f"it has an image that the row lacks: '{brief(question[mark.start() :], 80)}'"
    if "http" in question:
        if link := _needed_link(question):
            return f"it relies on a link: {brief(link, 80)}"
        question = _LINK.sub(" ", question)
    if not mentions(problem, *_POINTING_WORDS) or DRAWING.search(question) or _DATA_IN_TEXT.search(question):
        return None
    pointer = _needed_figure(question)
    return f"it needs a figure that the row lacks: '{brief(pointer)}'" if pointer else None


def _needed_link(question: str) -> str | None:
    """Return a link that stands for a part of the problem. A citation, or a plot added after it, does not."""
    rest = _LINK.sub(" ", question)
    lacks_something = _is_bare(rest) or (_POINTS_AT_FIGURE.search(rest) and not DRAWING.search(rest))
    for link in _LINK.finditer(question):
        lead = question[max(link.start() - 60, 0) : link.start()]
        if _CITED.search(lead[-40:] + link[0]) or lead.endswith("[url="):
            continue
        if lacks_something or _IMAGE_HOST.search(link[0]) or _LEADS_TO_CONTENT.search(lead):
            return link[0]
    return None


def _needed_figure(question: str) -> str | None:
    """Return the words that point at a figure, if the problem cannot be solved without it."""
    if pointer := _ONLY_IN_THE_FIGURE.search(question):
        return pointer[0]
    if sure_pointer := _POINTS_AT_FIGURE.search(question):
        rest = _FIGURE_NUMBER.sub("", question).replace(sure_pointer[0], "")
        if _is_bare(rest) or (_NEEDS_THE_FIGURE.search(rest) and not _MARKS_DESCRIBED.search(rest)):
            return sure_pointer[0]
    if pointer := _graph_to_read(question) or _data_to_read(question):
        return pointer[0]
    if _is_bare(question) and question.count("shade") == 1 and (pointer := _ASKS_FOR_THE_SHADED.search(question)):
        return pointer[0]
    pointer = sure_pointer or _MAY_POINT_AT_FIGURE.search(question)
    if not pointer or _THEN_WRITTEN_OUT.match(question, pointer.end()):
        return None
    is_needed = (
        (_is_bare(question) and not NUMBER_WORDS.search(question.lower()))
        or (_COUNTS_IN_A_LAYOUT.search(question) and not _LAYOUT_DESCRIBED.search(question))
        or (_ASKS_FOR_THE_SHADED.search(question) and question.count("shade") <= 1)  # or it says what is shaded
        or (_ONLY_EVER_DRAWN.search(question) and not _VIEWS_DESCRIBED.search(question))
        or _asks_for_an_unknown_letter(question)
        or _asks_for_an_unknown_point(question)
    )
    return pointer[0] if is_needed else None


def _graph_to_read(question: str) -> re.Match[str] | None:
    """Find the graph of a function that is said to be shown, and that has no formula or description."""
    graph = _GRAPH_OF_A_FUNCTION.search(question)
    if not graph or not _GRAPH_IS_SHOWN.search(question) or _GRAPH_DESCRIBED.search(question):
        return None
    has_a_formula = re.search(rf"{graph[1]}\(x\) ?=[^$]{{0,30}}x", question)
    return None if has_a_formula else graph


def _data_to_read(question: str) -> re.Match[str] | None:
    """Find a table or a chart that is said to hold the data, in a question with too few numbers to hold them too."""
    pointer = _POINTS_AT_DATA.search(question)
    if not pointer or "=" in question or ":" in question[pointer.end() :]:
        return None
    numbers = len(_NUMBER.findall(question)) + len(NUMBER_WORDS.findall(question.lower()))
    return pointer if numbers <= _MOST_NUMBERS_WITHOUT_DATA else None


def _is_bare(text: str) -> bool:
    """Say whether the text is too short to hold a problem's givens, as "What is the area of the triangle?" is."""
    return len(text) < 100 and not re.search(r"\d|=", text)


def _asks_for_an_unknown_letter(question: str) -> bool:
    """Say whether the question asks for the value of x, and has no other x. The figure then shows what x is."""
    asked = _ASKS_FOR_A_LETTER.search(question)
    if not asked:
        return False
    symbols = re.sub(r"\\[a-zA-Z]+|[a-zA-Z]{4,}|\b(?:the|and|any|six|by)\b", " ", question)
    return symbols.count(asked[1]) == 1


def _asks_for_an_unknown_point(question: str) -> bool:
    """Say whether the question asks for AX, and names A elsewhere but never X. O may be the origin or a centre."""
    last_request = max(map(question.lower().rfind, ("find", "what", "how", "compute", "determine")))
    if last_request < 0:
        return False
    asked = _ASKS_FOR_POINTS.search(question, last_request)
    if not asked:
        return False
    points = re.sub(r"\\[a-zA-Z]+|[A-Z][a-z]+", " ", question)
    is_named = [points.count(point) > 1 for point in asked[1] if point != "O"]
    return any(is_named) and not all(is_named)
