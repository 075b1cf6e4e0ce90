"""Which options a short piece of text names, by their letters or by their own text."""

import re
from collections.abc import Iterable, Sequence

from hardset.verify.choice.options import LETTERS, options_with_text, plain

# "B", "(b)", "Option B."
_ONLY_A_LABEL = re.compile(r"(?:option|choice)?[\s:]*[(\[{]*([A-Z])[)\]}.:\u3002]*", re.IGNORECASE | re.ASCII)
# "B. 63", "(b) 63", "Option B: 63", "B (63)"
_LETTER_OF_A_LABEL = r"(?P<letter>[A-Z](?=[)\]}.:]| ?[-\u2013(])|[a-z](?=\)))"  # the B of "B." or the b of "b)"
_AFTER_A_LABEL = r"[)\]}.:]*[\s\u2013]*(?:- )?"  # ") " or " - "
_LABEL_AND_MORE = re.compile(r"(?:(?i:option|choice) )?[(\[{]*" + _LETTER_OF_A_LABEL + _AFTER_A_LABEL + "(?P<rest>.+)")
# A capital letter on its own, or a small one in brackets. Not one in a word, a formula or an abbreviation.
_NOT_IN_A_WORD = r"(?<![A-Za-z0-9'\u2019\\_^\u00b0])"  # not the B of "AB" or "x_B"
_LONE_CAPITAL = r"[A-Z](?![A-Za-z0-9'\u2019_^(]|\.[A-Z]\.)"  # "B", but not "B(x)" or "B.C."
_SMALL_IN_BRACKETS = r"(?<=\()[a-z](?=\))"  # "(b)"
_LABEL = re.compile(f"{_NOT_IN_A_WORD}(?:{_LONE_CAPITAL}|{_SMALL_IN_BRACKETS})")
# "A" and "I" are words too, unless what follows is a word that follows a label.
AS_A_WORD = re.compile(r"[AI] (?!(?:or|and|is|are|because|since|as|which|but|nor|would be|seems)\b)[a-z]")
_JOINS = re.compile(r" ?(?:, ?(?:or|and)\b|[,;/&]|\b(?:or|and|as well as)\b) ?")
# An option's text within a longer number or a formula is another value.
_NOTHING_BEFORE = r"(?<![\w.\-+*/{^<>])(?<![-+*/<>] )(?<!\d,)(?<!\\ln )(?<!\\times )(?<!\\cdot )(?<!than )"
_NOTHING_AFTER = r"(?![\w/}^!+*(]| ?\\[a-z]|[.,]\d|-\d| [-+*/] )"


def named_by(text: str, options: Sequence[str]) -> set[str]:
    """Return the letters of all the options that the text names."""
    if named := only_names(text, options):
        return named
    by_text, remainder = _mentioned(plain(text), options)
    labels = (found[0] for found in _LABEL.finditer(remainder) if not AS_A_WORD.match(remainder, found.start()))
    return by_text | among(labels, options)


def only_names(text: str, options: Sequence[str]) -> set[str]:
    """Return the options of a text that names them and says nothing else, as "B", "BC" and "63 or 72" do."""
    if named := wholly(text, options):
        return named
    bare = plain(text)
    is_a_run = re.fullmatch(r"[A-Z]{2,}", bare) and set(bare) == among(bare, options)
    return set(bare) if is_a_run else listed_by(bare, options)


def listed_by(text: str, options: Sequence[str]) -> set[str]:
    """Return the options of a text that is only a list of them, such as "B, C" or "63 and 72"."""
    parts = [wholly(part, options) for part in _JOINS.split(text) if part]
    return set().union(*parts) if len(parts) > 1 and all(parts) else set()


def wholly(text: str, options: Sequence[str]) -> set[str]:
    """Return the option that the whole text is: its letter, its text, or both. A letter with another's text is two."""
    bare = plain(text)
    label = _ONLY_A_LABEL.fullmatch(bare)
    if label and label[1].isupper() and (named := among(label[1], options)):
        return named
    if named := _with_text(text, options):
        return named
    if label:
        return among(label[1], options)
    both = _LABEL_AND_MORE.fullmatch(bare)
    if not both:
        return set()
    letter = among(both["letter"], options)
    if not letter:
        return set()
    of_the_text = _with_text(both["rest"], options) or _with_text(both["rest"].strip("()"), options)
    if not of_the_text:
        return set()
    return letter if letter <= of_the_text else letter | of_the_text


def leading_label(line: str, options: Sequence[str]) -> tuple[set[str], str]:
    """Return the option whose label starts the line, as in "B" or "(B) Because ...", and the rest of the line."""
    bare = plain(line).lstrip("-* ")
    if label := _ONLY_A_LABEL.fullmatch(bare):
        return among(label[1], options), ""
    both = _LABEL_AND_MORE.fullmatch(bare)
    return (among(both["letter"], options), both["rest"]) if both else (set(), bare)


def among(letters: Iterable[str], options: Sequence[str]) -> set[str]:
    """Return those of the letters, in capitals, that some option has."""
    return {letter.upper() for letter in letters} & set(LETTERS[: len(options)])


def _with_text(text: str, options: Sequence[str]) -> set[str]:
    return {LETTERS[place] for place in options_with_text(text, options)}


def _mentioned(text: str, options: Sequence[str]) -> tuple[set[str], str]:
    """Return the options whose text stands in `text`, and the rest of it. "12" does not stand in "12.5" or "3 + 12"."""
    found = set()
    for place in sorted(range(len(options)), key=lambda place: -len(options[place])):
        option = plain(options[place])
        if option and option not in LETTERS and option.casefold() in text.casefold():
            pattern = f"{_NOTHING_BEFORE}{re.escape(option)}{_NOTHING_AFTER}"
            text, count = re.subn(pattern, "\0", text, flags=re.IGNORECASE if len(option) > 2 else 0)
            if count:
                found.add(LETTERS[place])
    return found, text
