"""Finding a part of a problem among an input's columns, by the names that datasets give it."""

import math
import re
from collections.abc import Callable, Collection, Sequence
from typing import Any

from hardset.curate.read.columns import structured
from hardset.curate.settings import Reading
from hardset.errors import HardsetError, brief

QUESTION = ("question", "problem", "question_content", "problem_statement", "problem_text")
ANSWER = ("answer", "final_answer", "ground_truth", "gold_answer", "expected_answer", "gt_answer", "gold", "target")
OTHER_ANSWER = (
    *("reference_answer", "correct_answer", "true_answer", "golden_answer", "target_answer", "gt", "label"),
    *("metadata.expected_answer", "metadata.answer", "metadata.ground_truth", "extra_info.answer"),
)
"""Names that may mean something else too, and so are the gold only where nothing else gives one."""
CHOICE_ANSWER = (
    *("answerkey", "answer_key", "answer_index", "answer_idx"),
    *("correct_answer", "correct_option", "correct_index", "correct", "label", "cop"),
)
"""Further names of the gold, beside a column of options."""
FLAGGED = ("question", "answer", "solution", "tests", "image")
"""The parts that have a flag, such as --question-column."""


def plain_name(column: str) -> str:
    """Return a column's name in lower case, with underscores for its spaces and hyphens."""
    return re.sub(r"[\s-]+", "_", column.strip().lower())


def known_names(settings: Reading) -> set[str]:
    flagged = (*(getattr(settings, f"{part}_column") for part in FLAGGED), *settings.options_column)
    return {
        *QUESTION,
        *ANSWER,
        *("prompt", "solution", "tests", "input", "instruction", "output", "response"),
        *map(plain_name, filter(None, flagged)),
    }


def value_at(record: dict[str, Any], column: str) -> Any:
    """Return the value of a column, or of a field within one, as in `extra_info.answer`.

    NaN is how pandas writes a blank, so it is returned as None.
    """
    value = record.get(column)
    if column not in record and "." in column:
        value = record
        for key in column.split("."):
            inner = structured(value)
            value = inner.get(key) if isinstance(inner, dict) else None
    return None if isinstance(value, float) and math.isnan(value) else value


class Names:
    """Names holds one input's columns, and its first rows to tell rival columns apart by."""

    def __init__(self, input: str, columns: Collection[str], sample: Sequence[dict[str, Any]], settings: Reading):
        self.input, self.columns, self.sample = input, columns, sample
        self.flagged: dict[str, str] = {}
        for part in FLAGGED:
            if wanted := getattr(settings, f"{part}_column"):
                self.flagged[part] = self.named(wanted, part)
        self.graded_column = plain_name(getattr(settings, "response_column", None) or "")
        """The column of responses that the stage is to grade, which must never be taken for their gold."""
        self.options = [self.named(wanted, "options") for wanted in settings.options_column]

    def first(self, *names: str) -> str | None:
        """Return the first of these names that is a column, and that no flag has taken."""
        return next(iter(self._free(names)), None)

    def only(self, part: str, names: Sequence[str], reading: Callable[[Any], str]) -> str | None:
        """Return the column that the part's flag names, or else the one column with any of these names.

        Several will do only if they say the same by `reading`.
        """
        if part in self.flagged:
            return self.flagged[part]
        found = self._free(names)
        found = [column for column in found if self._is_filled(column)] or found[:1]
        for rival in found[1:]:
            pairs = [(value_at(row, found[0]), value_at(row, rival)) for row in self.sample]
            same = [reading(one) == reading(other) for one, other in pairs if one is not None and other is not None]
            if sum(same) <= len(same) / 2:
                raise self.error(f"could have its {part} in '{found[0]}' or in '{rival}'", part)
        return next(iter(found), None)

    def error(self, fault: str, part: str | None = None) -> HardsetError:
        advice = f". Name one with --{part}-column" if part else ""
        return HardsetError(f"{self.input} {fault}; its columns are {brief(', '.join(self.columns), 300)}{advice}")

    def named(self, wanted: str, part: str) -> str:
        """Return the column that a flag names. Raises HardsetError if there is none such."""
        column = wanted if wanted in self.columns or self._is_filled(wanted) else self._match(wanted)
        if not column:
            raise self.error(f"has no column '{wanted}' to take as the {part}")
        return column

    def _free(self, names: Sequence[str]) -> list[str]:
        return [column for name in names if (column := self._match(name)) and column not in self.flagged.values()]

    def _match(self, name: str) -> str | None:
        matches = [column for column in self.columns if plain_name(column) == plain_name(name)]
        if len(matches) > 1 and name not in matches:
            raise HardsetError(f"{self.input} has both '{matches[0]}' and '{matches[1]}'; rename or drop one")
        return name if name in matches else next(iter(matches), None)

    def _is_filled(self, column: str) -> bool:
        return any(value_at(row, column) not in (None, "") for row in self.sample)
