"""Exact and near duplicates, in memory that does not depend on the length of the text.

Two questions can be duplicates only if they have the same numbers and operators. Among those, MinHash proposes the
likeliest earlier row, and the two texts and answers then decide.
"""

import hashlib
import re
from array import array
from collections import Counter
from collections.abc import Callable, Collection, Iterator
from itertools import pairwise
from operator import add
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from rensa import RMinHash
from xxhash import xxh3_64_intdigest, xxh3_128_intdigest

from hardset.curate.overlap.tokens import Lexicon, stretches
from hardset.curate.source import LocatedRow
from hardset.data.digest import digest
from hardset.data.problem import Problem
from hardset.data.review import Review
from hardset.errors import RowError, brief
from hardset.tasks.base import Grader
from hardset.tasks.lookup import task_of

_BANDS, _ROWS = 16, 3  # a pair with a similarity of 0.7 shares a band 99.9% of the time
_ASKING = ("what", "is", "find", "compute", "calculate", "determine", "evaluate", "value", "of", "the", "an")
_POLITE = ("please", "solve", "following", "this", "problem", "question", "answer", "final", "your", "show", "work")
_FILLER = frozenset((*_ASKING, *_POLITE, "step", "by", "think", "reason", "let", "s", "put", "within"))
_ROW_NUMBERS = frozenset(("source_id", "index", "idx", "key", "uid", "uuid"))
"""Columns that tell copies apart without being part of the problem."""
_DETAIL = (
    r"(?<![\w\\'])[A-Za-z](?![A-Za-z]| [a-zA-Z]{2})"  # a lone letter that no word follows: A against a
    r"|\.\d+"  # decimals: 2.50 against 2.5
    r"|(?<!\w{3})-"  # a minus sign, but not the hyphen after a word
    r"|:(?= ?\d)"  # the colon of 3:4
)


_WORDS = Lexicon(lambda token: token not in _FILLER)
_MATH = re.compile(r" ([0-9\\+\-*/^=<>!%|]\S*)")  # a token that is a number, a LaTeX command or an operator


class _NearCopy(NamedTuple):
    """A _NearCopy says which kept row a row nearly repeats, and how closely."""

    kept_place: int
    similarity: float


class _Text(NamedTuple):
    """A _Text holds a question in the two forms that duplicates are compared by."""

    words: str
    """The question's tokens, without the filler words that change no problem."""
    math: list[str]
    """The question's numbers and operators."""

    @classmethod
    def of(cls, problem: Problem) -> "_Text":
        question = task_of(problem).compared_text(problem)
        if question is None:  # one long word, which only an exact copy shares
            columns = {name: value for name, value in problem.extra.items() if name.lower() not in _ROW_NUMBERS}
            whole = digest([problem.question, columns])
            return cls(whole, [whole])
        words = _WORDS.spell(stretches(question))
        return cls(words or question, _MATH.findall(f" {words}"))

    def pairs(self) -> list[str]:
        words = self.words.split()
        return list(map(add, words, words[1:])) or [self.words]


def wording(problem: Problem) -> str:
    """Return the text that a problem's exact copies share, typography aside."""
    return _Text.of(problem).words


class Duplicates:
    """Duplicates finds the rows that repeat an earlier row, or that conflict with a copy of their question.

    Rows are numbered by their place in the input. `fetch` gives back one that was added.
    """

    def __init__(
        self,
        fetch: Callable[[int], LocatedRow],
        grader: Grader,
        similarity: float,
        allowed: Collection[str],
        review: Review | None = None,
    ) -> None:
        self._review = review or Review()
        self._amended: list[int] = []
        self._spared: set[int] = set()  # the places of rows that a person kept, and that would be dropped
        self._fetch, self._grader, self._similarity = fetch, grader, similarity
        self._drops_repeats = "duplicate" not in allowed
        self._drops_conflicts = "conflicting_answers" not in allowed
        self._by_text: dict[int, int] = {}
        self._by_math: dict[int, int] = {}
        self._places, self._answers = array("q"), array("Q")  # by entry, of which each distinct text has one
        self._sketched, self._maths, self._sketches = array("q"), array("Q"), array("I")
        self._copies: dict[int, int] = {}  # from a row's place to that of the row that it repeats word for word
        self._near: dict[int, _NearCopy] = {}  # by the place of the row that is dropped
        self._disputed: dict[int, list[str]] = {}  # the differing answers of a row and its copies
        self.look_alikes: list[tuple[str, str]] = []
        """The ids of pairs that are nearly the same but for their answers. One word can do that, so both are kept."""

    def add(self, place: int, problem: Problem) -> None:
        """Take in a row. An exact copy is known at once, and a near copy only after `settle`."""
        if problem.amended:
            self._amended.append(place)
        text, gold = _Text.of(problem), task_of(problem).gold_text(problem)
        shown = f"{problem.task_kind}\0{problem.starter_code or ''}\0{problem.prefix or ''}\0"
        for image in problem.images:
            shown += hashlib.sha256(image["bytes"]).hexdigest()
        answer, key = xxh3_64_intdigest(gold.encode()), shown + text.words
        entry = self._by_text.setdefault(xxh3_128_intdigest(key.encode()), len(self._places))
        if entry < len(self._places) and answer != self._answers[entry] and self._differs_in_detail(entry, problem):
            key += str(_details(problem.question))
            entry = self._by_text.setdefault(xxh3_128_intdigest(key.encode()), len(self._places))
        if entry < len(self._places):
            self._copies[place] = self._places[entry]
            if answer != self._answers[entry] and self._drops_conflicts and gold:
                self._compare_answers(self._places[entry], problem)
            return
        self._places.append(place)
        self._answers.append(answer)
        math = xxh3_64_intdigest(" ".join([shown, *sorted(text.math)]).encode())
        # Most rows have their numbers to themselves, so none is sketched until a second has the same.
        first = self._by_math.setdefault(math, entry)
        if first != entry and self._similarity < 1 and self._drops_repeats:
            if first >= 0:
                self._sketch(first, math, _Text.of(self._fetch(self._places[first]).problem))
                self._by_math[math] = -1
            self._sketch(entry, math, text)

    def _sketch(self, entry: int, math: int, text: _Text) -> None:
        sketch = RMinHash(_BANDS * _ROWS, 0)
        sketch.update(text.pairs())
        self._sketches.extend(sketch.digest())
        self._sketched.append(entry)
        self._maths.append(math)

    def settle(self) -> None:
        """Find the near duplicates. Call it once every row has been added."""
        self._by_text.clear()
        self._by_math.clear()
        candidates = self._candidates() if self._sketches else ()
        for place, earlier in candidates:
            problem, other = self._fetch(place).problem, self._fetch(earlier).problem
            similarity = similarity_of(problem, other)
            is_disputed = place in self._disputed or earlier in self._disputed
            if similarity < self._similarity or problem.family_id == other.family_id or is_disputed:
                continue
            if task_of(problem).near_copies_agree(problem, other, similarity, self._grader):
                self._near[place] = _NearCopy(self._kept_for(earlier), similarity)
            elif problem.answer:
                self.look_alikes.append((other.id, problem.id))
        self._spare_what_was_kept()

    def _spare_what_was_kept(self) -> None:
        """Spare the rows that a person kept. Of the exact copies that one decision reaches, only the first is."""
        firsts: dict[tuple[int, str], int] = {}
        for place in self._amended:
            problem, first = self._fetch(place).problem, self._copies.get(place, place)
            if first in self._disputed:
                if self._review.settles(problem, "conflicting_answers"):
                    firsts.setdefault((first, task_of(problem).gold_text(problem)), place)
            elif self._review.settles(problem, "duplicate"):
                original = self._fetch(self._kept_for(first)).problem
                if original.id != problem.id:
                    firsts.setdefault((first, problem.id), place)
        self._spared = set(firsts.values())

    def drops(self, place: int) -> bool:
        if place in self._spared:
            return False
        is_repeat = place in self._copies or place in self._near
        return self._copies.get(place, place) in self._disputed or (is_repeat and self._drops_repeats)

    def fault(self, place: int) -> RowError | None:
        """Return why a row is dropped, or None if it is kept.

        Where copies disagree, nothing says which is right, so all are set aside.
        """
        if not self.drops(place):
            return None
        first = self._copies.get(place, place)
        if answers := self._disputed.get(first):
            listing = "; ".join(brief(answer, 40) for answer in answers)
            return RowError("conflicting_answers", f"duplicates of this question have conflicting answers: {listing}")
        near = self._near.get(first)
        original = self._fetch(near.kept_place if near else first)
        how = f"nearly the same question (similarity {near.similarity:.2f})" if near else "the same question"
        return RowError("duplicate", f"{original.where} (id {original.problem.id}) has {how}")

    def repeated(self, place: int) -> int:
        """Return the place of the row that a dropped row repeats, or conflicts with."""
        return self._kept_for(self._copies.get(place, place))

    def _kept_for(self, place: int) -> int:
        """Return the place of the kept row that this row nearly repeats, or else its own place."""
        near = self._near.get(place)
        return near.kept_place if near else place

    def _differs_in_detail(self, entry: int, problem: Problem) -> bool:
        """Say whether a detail of the two questions explains why their answers differ.

        What is usually typography may matter, as between A and a, or 2.50 and 2.5.
        """
        other = self._fetch(self._places[entry]).problem
        one, two = (str(_details(each.question)) for each in (problem, other))
        if any(each.question.islower() or each.question.isupper() for each in (problem, other)):
            one, two = one.lower(), two.lower()
        return one != two and not task_of(problem).shares_a_gold(problem, other, self._grader)

    def _compare_answers(self, first: int, problem: Problem) -> None:
        task = task_of(problem)
        if golds := self._disputed.get(first):
            if len(golds) < 8 and not any(task.has_gold(problem, gold, self._grader) for gold in golds):
                golds.append(task.gold_text(problem))
            return
        original = self._fetch(first).problem
        if not task.shares_a_gold(problem, original, self._grader):
            self._disputed[first] = [task.gold_text(original), task.gold_text(problem)]

    def _candidates(self) -> Iterator[tuple[int, int]]:
        """Give the places of each row that shares a band with earlier ones, and of the best of those.

        The best has the same answer, and then is the most alike.
        """
        sketches = np.frombuffer(self._sketches, np.uint32).reshape(-1, _BANDS * _ROWS)
        maths = np.asarray(self._maths)
        places, answers = (np.asarray(column)[np.asarray(self._sketched)] for column in (self._places, self._answers))
        best, scores = np.zeros(len(maths), np.int64), np.zeros(len(maths))
        for band in range(_BANDS):
            keys = maths.copy()
            for column in sketches[:, band * _ROWS : (band + 1) * _ROWS].T:
                keys = (keys ^ column) * np.uint64(0x9E3779B97F4A7C15)
            for later, earlier in (*_neighbours(keys), *_neighbours(keys ^ answers)):
                estimate = (sketches[later] == sketches[earlier]).mean(axis=1)
                score = (estimate + (answers[later] == answers[earlier])) * (estimate >= self._similarity - 0.2)
                is_better = score > scores[later]
                best[later[is_better]], scores[later[is_better]] = earlier[is_better], score[is_better]
        for row in np.flatnonzero(scores):
            yield int(places[row]), int(places[best[row]])


def _details(question: str) -> list[str]:
    return re.findall(_DETAIL, question)


def _neighbours(keys: NDArray[np.uint64]) -> Iterator[tuple[NDArray[np.intp], NDArray[np.intp]]]:
    """Pair each row with the previous one that has its key, and with the first. All pairs could be quadratic."""
    order = np.argsort(keys, kind="stable")
    ordered = keys[order]
    later = np.flatnonzero(ordered[1:] == ordered[:-1]) + 1
    yield order[later], order[later - 1]
    yield order[later], order[np.searchsorted(ordered, ordered[later])]


def numbers_and_operators(problem: Problem) -> str:
    """Return what two questions must share to be duplicates."""
    pictures = (hashlib.sha256(image["bytes"]).hexdigest() for image in problem.images)
    return " ".join([*pictures, *sorted(_Text.of(problem).math)])


def similarity_of(problem: Problem, other: Problem) -> float:
    """Return the Jaccard similarity of two questions' word pairs.

    It is 0 if a number or an operator differs, or has another's place.
    """
    one, two = (_Text.of(each) for each in (problem, other))
    if one.math != two.math and _in_context(one) != _in_context(two):  # whole sentences may have moved
        return 0.0
    pairs, others = set(one.pairs()), set(two.pairs())
    return len(pairs & others) / len(pairs | others)


def _in_context(text: _Text) -> Counter[tuple[str, str]]:
    """Count each number or operator together with the token that follows it."""
    math = set(text.math)
    return Counter((token, following) for token, following in pairwise([*text.words.split(), ""]) if token in math)
