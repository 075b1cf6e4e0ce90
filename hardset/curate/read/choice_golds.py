"""Which option a gold stands for. "2" may be an option's text, or an index from 0 or from 1."""

import re
from collections import Counter
from collections.abc import Iterable
from itertools import combinations
from typing import NamedTuple

from hardset.curate.read.option_columns import Options
from hardset.curate.settings import GoldForm
from hardset.verify.choice.options import LETTERS, options_with_text, plain

_LABEL_WORD = r"(?:(?:option|choice|answer)[\s:_]*)?"  # the "option " of "option B"
_LABEL = re.compile(rf"{_LABEL_WORD}[(\[{{]?([A-Z]|\d{{1,2}})[)\]}}.:]*", re.IGNORECASE | re.ASCII)  # B, (B) or 2.
_LABEL_AND_TEXT = re.compile(r"[(\[{]*([A-Z]) ?[)\]}.:]+\s*(.+)", re.IGNORECASE | re.ASCII)  # B. 63
_WHOLE_NUMBER = re.compile(r"-?\d{1,9}(?:\.0+)?")
_MOST_MISFITS = 0.1
_LEAST_REFUTING = 0.02
"""The share of rows that must speak against a form. A few stray rows may be damage."""

MEANINGS: dict[GoldForm, str] = {
    "label": "the option's label",
    "text": "the option's text",
    "index0": "an index from 0",
    "index1": "an index from 1",
}


class Gold(NamedTuple):
    """A Gold holds every way in which a multiple-choice row's gold could be read."""

    places: dict[GoldForm, int]
    """The place of the option that the gold stands for, in each form that it could have."""
    is_number: bool


def read_gold(text: str, options: Options) -> Gold:
    places: dict[GoldForm, int] = {}
    bare, count = plain(text), len(options.texts)
    labels = [label.upper() for label in options.labels]
    columns = [column.lower() for column in options.columns[:count]]
    if bare.lower() in columns:
        places["label"] = columns.index(bare.lower())
    elif label := _LABEL.fullmatch(bare):
        known = labels if label[1].upper() in labels else list(LETTERS[:count])
        if label[1].upper() in known:
            places["label"] = known.index(label[1].upper())
    elif both := _LABEL_AND_TEXT.fullmatch(bare):  # "B. 63"
        place = LETTERS.index(both[1].upper())
        if place in options_with_text(both[2], options.texts):
            places["label"] = place
    if matches := options_with_text(text, options.texts):
        places["text"] = matches[0]
    is_number = bool(_WHOLE_NUMBER.fullmatch(bare))
    if is_number:
        index = int(float(bare))
        if 0 <= index < count:
            places["index0"] = index
        if 1 <= index <= count:
            places["index1"] = index - 1
    return Gold(places, is_number)


class FormTally:
    """A FormTally counts how well each form fits some of a file's golds."""

    def __init__(self) -> None:
        self.rows = 0
        self.fits: Counter[GoldForm] = Counter()
        self._disagree: set[frozenset[GoldForm]] = set()

    def add(self, gold: Gold) -> None:
        self.rows += 1
        self.fits.update(gold.places.keys())
        for one, other in combinations(gold.places, 2):
            if gold.places[one] != gold.places[other]:
                self._disagree.add(frozenset((one, other)))

    def possible_forms(self) -> list[GoldForm]:
        """Return the form that fits best, and any that reads some gold differently and has not been refuted."""
        best = max(MEANINGS, key=self.fits.__getitem__)
        misfits = self.rows - self.fits[best]
        if misfits > _MOST_MISFITS * self.rows or not self.fits[best]:
            return []
        if best == "label" and not misfits and frozenset(("label", "text")) not in self._disagree:
            return [best]  # options that the input numbers itself leave no doubt where the count starts
        refuting = max(10 * misfits, _LEAST_REFUTING * self.rows)
        rivals = (form for form in MEANINGS if frozenset((best, form)) in self._disagree)
        return [best, *(form for form in rivals if self.rows - self.fits[form] <= refuting)]

    def described(self, forms: Iterable[GoldForm]) -> str:
        return " or ".join(f"{MEANINGS[form]} (which fits {self.fits[form]:,} of {self.rows:,})" for form in forms)
