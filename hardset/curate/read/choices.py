"""Reading multiple-choice rows: the options join the question, lettered from A, and the gold becomes a letter."""

import logging
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from hardset.curate.read.choice_golds import MEANINGS, FormTally, Gold, read_gold
from hardset.curate.read.option_columns import Options, options_of
from hardset.curate.read.tables import Table
from hardset.curate.settings import GoldForm
from hardset.data.problem import MULTIPLE_CHOICE, Problem
from hardset.errors import HardsetError, RowError, brief
from hardset.verify.choice.options import LETTERS, ListedOptions, listed_options, plain, with_options

log = logging.getLogger("hardset")
_CLAUSE_START = r"(?:^|[.,;:]\s)\s*(?:then |hence )?"  # the ", then " of "if x = 2, then find y"
_ASKING_WORD = r"(?:find|compute|calculate|determine|evaluate|prove|show|solve|what|how)\b"
_ASKS = re.compile(rf"\?|{_CLAUSE_START}{_ASKING_WORD}", re.IGNORECASE)
_ASKS_TO_CHOOSE = re.compile(
    r"\b(?:which (?:one )?of|choose|select|pick|options?|choices?)\b"  # which of these is prime
    r"|\?\s*\Z",  # a question mark just before the list
    re.IGNORECASE,
)
_ASKS_FOR_A_COUNT = re.compile(
    r"\b(?:how many|number) of (?:the|these|them)\b"  # how many of the following
    r"|\bnumber of (?:correct|true)\b",  # the number of correct statements
    re.IGNORECASE,
)
_FEWEST_TO_TELL = 3


class PlainRow(NamedTuple):
    """A PlainRow is a record that was read as if it had no options."""

    problem: Problem
    written_gold: Any
    record: dict[str, Any]


class _Group(NamedTuple):
    """A _Group identifies the rows whose golds have one form throughout a file."""

    is_from_text: bool
    has_number_as_gold: bool
    has_numbers_as_labels: bool


class _Candidate(NamedTuple):
    """A _Candidate is a row that has options."""

    question: str
    """The question with the options in it."""
    options: Options
    gold: Gold
    is_from_text: bool

    @property
    def group(self) -> _Group:
        return _Group(self.is_from_text, self.gold.is_number, "1" in self.options.labels)


@dataclass
class ChoiceReader:
    """A ChoiceReader reads the rows of one file, as multiple choice where they have options."""

    table: Table
    columns: Sequence[str]
    """The columns that hold options. Without any, options are looked for in the question."""
    all_rows: Callable[[], Iterable[PlainRow]]
    form: GoldForm | None
    """The form of every gold, if the user has said it."""
    settles_golds: bool
    """Whether a gold in doubt is a reason to stop. It is not if such rows are only to be dropped or compared."""

    def problem(self, row: PlainRow) -> Problem:
        """Return the row as multiple choice if it has options, and otherwise as it is."""
        candidate = _candidate(row, self.columns)
        if candidate is None:
            return row.problem
        return self._settled(row.problem, candidate) if self.settles_golds else _unsettled(row.problem, candidate)

    def _settled(self, problem: Problem, candidate: _Candidate) -> Problem:
        """Return the row with its gold as a letter, by the form that the file's golds have."""
        places, form = candidate.gold.places, self.form
        if form is None and (candidate.gold.is_number or len(set(places.values())) > 1):
            form = self._forms.get(candidate.group)
        place = places.get(form) if form else next(iter(places.values()), None)
        if place is not None:
            return _as_choice(problem, candidate, LETTERS[place])
        if candidate.is_from_text and form in (None, "text"):
            return problem  # the gold is a value that no option spells the same way, which the math grader can check
        gold, meaning = brief(problem.answer, 60), f", as {MEANINGS[form]}" if form else ""
        listing = brief("; ".join(candidate.options.texts), 150)
        raise RowError("ungradable", f"its gold '{gold}' is none of its options{meaning}: {listing}")

    @cached_property
    def _forms(self) -> dict[_Group, GoldForm]:
        """Read the whole file, and settle the form of each group's golds."""
        tallies: dict[_Group, FormTally] = defaultdict(FormTally)
        for row in self.all_rows():
            with suppress(RowError):  # it is reported when its turn comes
                candidate = _candidate(row, self.columns)
                if candidate and (candidate.gold.places or candidate.is_from_text):
                    tallies[candidate.group].add(candidate.gold)
        return {group: self._form_of(group, tally) for group, tally in tallies.items()}

    def _form_of(self, group: _Group, tally: FormTally) -> GoldForm:
        """Return the form of a group's golds. Raises HardsetError if the file does not settle it."""
        possible, fits = tally.possible_forms(), tally.fits
        if not group.has_number_as_gold and fits["label"] != fits["text"]:  # some options are letters themselves
            return "label" if fits["label"] > fits["text"] else "text"
        is_among_math = group.is_from_text and 2 * tally.rows < self.table.rows
        may_be_values = "text" in possible or not possible or tally.rows < _FEWEST_TO_TELL
        if not fits or (group.has_number_as_gold and is_among_math and may_be_values):
            return "text"
        if len(possible) == 1:
            log.info("%s: a gold that is a number is read as %s", self.table.name, MEANINGS[possible[0]])
            return possible[0]
        rivals = possible or [form for form in MEANINGS if fits[form]]
        flags = " or ".join(f"--choice-gold {form}" for form in rivals)
        raise HardsetError(
            f"{self.table.name}: the gold of a multiple-choice row could be {tally.described(rivals)}. "
            f"Say which with {flags}, or pass --task math if the rows have no options"
        )


def are_options(columns: Sequence[str], sample: Sequence[PlainRow]) -> bool:
    """Say whether columns such as a, b and c hold options: the golds must then stand for one of them.

    Three numbers of which one is the gold are more likely a triangle's sides.
    """
    may_be_values = len(columns) == 3 and len(columns[0]) == 1
    fitting = filled = 0
    for row in sample:
        with suppress(RowError):
            if (candidate := _candidate(row, columns)) and not candidate.is_from_text:
                filled += 1
                forms = set(candidate.gold.places)
                if may_be_values and candidate.gold.is_number:
                    forms.discard("text")
                if forms:
                    fitting += 1
    return 2 * fitting > filled


def _candidate(row: PlainRow, columns: Sequence[str]) -> _Candidate | None:
    """Find the row's options, if it has any. Raises RowError if they cannot be read."""
    question = row.problem.question
    if row.problem.tests is not None:
        return None
    listed = listed_options(question)
    if columns and (options := options_of(row.record, columns)):
        if listed and list(map(plain, listed.texts)) == list(map(plain, options.texts)):
            question = _lettered(question, listed)
        else:
            question = with_options(question, options.texts)
        return _Candidate(question, options, _gold(row, options), is_from_text=False)
    if listed is None:
        return None
    options = Options(listed.texts, listed.labels)
    gold = _gold(row, options)
    if not _is_a_list_of_options(listed, gold):
        return None
    return _Candidate(_lettered(question, listed), options, gold, is_from_text=True)


def _unsettled(problem: Problem, candidate: _Candidate) -> Problem:
    """Make it multiple choice without reading the rest of the file. A gold that may be an index is left as it is."""
    places = candidate.gold.places
    if candidate.is_from_text and not places:
        return problem
    may_be_an_index = candidate.gold.is_number and not candidate.is_from_text
    place = None if may_be_an_index else places.get("label", places.get("text"))
    return _as_choice(problem, candidate, problem.answer if place is None else LETTERS[place])


def _gold(row: PlainRow, options: Options) -> Gold:
    """Try the gold as it was written, and then as it was read out of a box or a worked solution."""
    if isinstance(row.written_gold, str) and (gold := read_gold(row.written_gold, options)).places:
        return gold
    return read_gold(row.problem.answer, options)


def _is_a_list_of_options(listed: ListedOptions, gold: Gold) -> bool:
    """Tell options from a problem's parts, its conditions, and statements that are to be counted."""
    is_lettered, count = listed.labels[0] == "A", len(listed.texts)
    if "label" in gold.places and not gold.is_number:
        return True
    if any(map(_ASKS.search, (*listed.texts, listed.after))) or _ASKS_FOR_A_COUNT.search(listed.before):
        return False
    if is_lettered:
        return count > 2 or listed.are_on_lines or "text" in gold.places
    return count > 2 and bool(_ASKS_TO_CHOOSE.search(listed.before))


def _lettered(question: str, listed: ListedOptions) -> str:
    """Letter the options from A. A question that has them so is left as it is."""
    if listed.labels[0] == "A":
        return question
    return f"{with_options(listed.before, listed.texts)}\n\n{listed.after}".strip()


def _as_choice(problem: Problem, candidate: _Candidate, gold: str) -> Problem:
    kept = {name: getattr(problem, name) for name in ("solution", "images", "source", "extra")}
    question = candidate.question if problem.question or problem.images else ""
    return Problem.new(question, gold, option_texts=candidate.options.texts, task_kind=MULTIPLE_CHOICE, **kept)
