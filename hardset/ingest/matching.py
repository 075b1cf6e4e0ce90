"""Finding the problem that an imported prompt asks. A wrong match would be a silent misread, so doubt means none."""

import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import Any, NamedTuple

from hardset.curate.read.code_parts import BEFORE_A_TEST
from hardset.curate.read.names import QUESTION, plain_name, value_at
from hardset.curate.read.template_marks import without_marks
from hardset.curate.read.wrapping import unwrapped
from hardset.data.problem import Problem
from hardset.data.schema import with_own_names
from hardset.errors import HardsetError, brief
from hardset.rollout.prompts import guided_question
from hardset.tasks.prompts import Templates

_ENDING = 12
"""The number of a question's last characters by which it is indexed."""
_MOST_ASSERTS = 5
_SEVERAL = ""
"""The stand-in for the id of a text that several problems have."""


class Match(NamedTuple):
    """A match holds the id of the problem that was found, or the reason why none was."""

    id: str | None
    why_not: str = ""


class Imported(NamedTuple):
    """This holds one of the import's distinct problems."""

    record: dict[str, Any]
    as_read: Problem | None
    """The record as a file of problems would be read: with its options or its story, and without instructions."""


class _Within(NamedTuple):
    """This holds a question that was found within a longer prompt."""

    id: str
    frame: int
    """A hash of the rest of the prompt, without the problem's options, starter code and tests."""


class _Parts(NamedTuple):
    """This holds what a prompt may show of a problem after its statement."""

    id: str
    options: tuple[str, ...] = ()
    of_code: tuple[str, ...] = ()


def match_all(imported: Iterable[Imported], problems: Iterable[Problem], templates: Templates) -> list[Match]:
    """Return a match for each imported problem, by its question.

    A question within a longer prompt counts only if the words around it are a template, which other problems share.
    Otherwise a rewrite or a guided copy that is not among the problems would be taken for its parent.
    """
    index = _Index(problems, templates)
    found = list(map(index.find, imported))
    sharing: dict[int, set[str]] = defaultdict(set)
    for each in found:
        if isinstance(each, _Within) and len(sharing[each.frame]) < 2:
            sharing[each.frame].add(each.id)

    def settled(each: Match | _Within) -> Match:
        if each.id == _SEVERAL:
            return Match(None, "several problems have its question, and differ in an image or starter code; use --join")
        if isinstance(each, _Within) and len(sharing[each.frame]) < 2:
            return Match(None, f"it holds the question of {each.id}, among words that no other prompt has")
        return Match(each.id) if isinstance(each, _Within) else each

    return list(map(settled, found))


def questions_in(record: dict[str, Any]) -> list[str]:
    """Return the texts of a record that may be its question, the likeliest first."""
    by_name = {plain_name(name): value for name, value in record.items() if isinstance(value, str) and value.strip()}
    return [by_name[name] for name in (*QUESTION, "prompt", "input", "query", "text") if name in by_name]


class _Index:
    """An index finds problems by their questions. It holds hashes of the questions, and not their text."""

    def __init__(self, problems: Iterable[Problem], templates: Templates) -> None:
        self._ids: set[str] = set()
        self._by_text: dict[int, str] = {}
        self._by_statement: dict[int, list[_Parts]] = defaultdict(list)
        self._lengths_by_ending: dict[str, set[int]] = defaultdict(set)
        for problem in problems:
            if problem.id in self._ids:
                continue
            self._ids.add(problem.id)
            question = guided_question(problem, templates)
            text_hash = hash(_squeezed(question))
            if self._by_text.setdefault(text_hash, problem.id) != problem.id:
                self._by_text[text_hash] = _SEVERAL
            statement, parts = _taken_apart(question, problem)
            self._by_statement[hash(statement)].append(parts)
            self._lengths_by_ending[statement[-_ENDING:]].add(len(statement))
        self._ending_sizes = sorted({len(ending) for ending in self._lengths_by_ending} - {0})

    def find(self, imported: Imported) -> Match | _Within:
        """Look for the whole question, or its id if it has none, and then for a question within its prompt."""
        record, as_read = imported
        texts = questions_in(record)
        bare = (unwrapped(without_marks(text.strip())) for text in texts)
        for form in chain([as_read.question] if as_read else [], texts, bare):
            if form and (own := self._by_text.get(hash(_squeezed(form)))) is not None:
                if own != _SEVERAL:
                    return Match(own)
                if as_read and as_read.id in self._ids:
                    return Match(as_read.id)
                return self._by_id(record) or Match(_SEVERAL)
        if not texts:
            return self._by_id(record) or Match(None, "it has no question, nor one of hardset's ids; use --join")
        within = next((found for text in texts for found in self._within(_squeezed(text))), None)
        return within or Match(None, "no problem has its question")

    def _by_id(self, record: dict[str, Any]) -> Match | None:
        ids = (value_at(record, name) for name in ("id", "problem_id", "extra_info.id"))
        return next((Match(own) for own in ids if isinstance(own, str) and own in self._ids), None)

    def _within(self, prompt: str) -> Iterator[_Within]:
        """Give the questions in a prompt: the last first, as worked examples come before it, and then the longest."""
        for end in range(len(prompt), 0, -1):
            endings = (prompt[end - size : end] for size in self._ending_sizes if size <= end)
            lengths = [length for ending in endings for length in self._lengths_by_ending.get(ending, ())]
            for start in sorted(end - length for length in lengths if length <= end):
                if _parts_a_number(prompt, start) or _parts_a_number(prompt, end):
                    continue
                candidates = self._by_statement.get(hash(prompt[start:end]), ())
                rests = {each.id: rest for each in candidates if (rest := _without(each, prompt[end:])) is not None}
                if rests:
                    least = min(map(len, rests.values()))
                    best, *tied = [own for own, rest in rests.items() if len(rest) == least]
                    yield _Within(_SEVERAL if tied else best, hash((prompt[:start], rests[best])))


def _taken_apart(question: str, problem: Problem) -> tuple[str, _Parts]:
    """Return its statement and its other parts, all squeezed. Templates differ in how they label options."""
    if problem.option_texts and not problem.prefix and "\nA. " in question:
        options = tuple(map(_squeezed, problem.option_texts))
        return _squeezed(question.rpartition("\nA. ")[0]), _Parts(problem.id, options=options)
    tests = problem.tests or {}
    asserts = [case["input"] for case in (tests.get("cases") or ())[:_MOST_ASSERTS] if tests["kind"] == "assert"]
    shown = filter(None, (problem.starter_code, *asserts, tests.get("entry_point")))
    statement = question if problem.prefix else question.partition(BEFORE_A_TEST)[0]
    return _squeezed(statement), _Parts(problem.id, of_code=tuple(map(_squeezed, shown)))


def _without(parts: _Parts, rest: str) -> str | None:
    """Take a problem's parts out of what follows its statement. It is None unless its options are there, in order."""
    kept = []
    for option in parts.options:
        before, found, rest = rest.partition(option)
        if not found:
            return None
        kept.append(before)
    for part in parts.of_code:
        rest = rest.replace(part, "")
    return "".join([*kept, rest])


def _parts_a_number(text: str, place: int) -> bool:
    """Say whether this place in the text lies between two digits."""
    return 0 < place < len(text) and text[place - 1 : place + 1].isdigit()


def _squeezed(text: str) -> str:
    """Return the text without whitespace and image marks, in Unicode's compatibility form.

    Tokenizers and templates change spacing, and a trainer marks an image's place in its own way.
    """
    return "".join(unicodedata.normalize("NFKC", text).replace("<image>", "").split())


def match_by_column(imported: Iterable[Imported], problems: Iterable[Problem], join: str) -> list[Match]:
    """Return a match for each imported problem, by the column that the setting `join` names."""
    theirs, _, ours = (name.strip() for name in join.partition("="))
    ours = ours or theirs
    ids: dict[str, str] = {}
    for problem in problems:
        if problem.parent_id and ours != "id":  # it has its parent's own columns
            continue
        row = with_own_names({"id": problem.id} | problem.extra)
        values = [value_at(row, ours)]
        if ours == "id":
            values.append(row.get("source_id"))
        for key in _keys(values):
            if ids.setdefault(key, problem.id) != problem.id:
                ids[key] = _SEVERAL
    if not ids:
        raise HardsetError(f"join: no problem has a value in '{ours}'")
    found = []
    for record, _ in imported:
        key = next(_keys([value_at(record, theirs)]), "")
        if not key:
            found.append(Match(None, f"it has no {theirs}"))
        elif own := ids.get(key):
            found.append(Match(own))
        else:
            how_many = "several problems have" if key in ids else "no problem has"
            found.append(Match(None, f"{how_many} the {ours} {brief(key, 60)}"))
    return found


def _keys(values: Sequence[Any]) -> Iterator[str]:
    """Give each value as text. 7, 7.0 and "7" are one key, as files of different kinds spell it in those ways."""
    for value in values:
        if value not in (None, ""):
            yield str(int(value) if isinstance(value, float) and value.is_integer() else value).strip()
