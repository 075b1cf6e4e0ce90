"""Finding a benchmark's problems in a training set, even in other words.

A paraphrase changes words and keeps the rest, so four kinds of evidence are weighed: the rarer words, the numbers,
the formulas and the gold answer. A problem of the same kind with other numbers has the words and little else.
"""

import math
import re
from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import pairwise, repeat
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array
from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

from hardset.curate.overlap.resemblance import OTHER_GOLD, resemblance, same_gold
from hardset.curate.overlap.tokens import tokens
from hardset.data.problem import Problem
from hardset.tasks.lookup import task_of
from hardset.verify.math.arithmetic import evaluate
from hardset.verify.math.latex import normalise, squeezed

_STOCK = ENGLISH_STOP_WORDS | frozenset(
    re.findall(
        r"\w+",
        """what compute calculate determine evaluate express answer enter value values let given suppose number numbers
        total common fraction form simplest simplify nearest decimal relatively does did following separated commas
        possible equal equals satisfy satisfies solve write terms need needs s t step boxed final please
        input output print line lines contains test case cases example examples function python return returns def""",
    )
)
_DRAWING = re.compile(r"\[asy\].*?(?:\[/asy\]|\Z)", re.DOTALL)
_STOCK_PHRASES = re.compile(
    r"where [^.?]{0,40} (?:relatively prime|coprime) positive integers"  # where m and n are coprime positive integers
    # express your answer as a common fraction
    r"|(?:express|give|write|enter|round|provide) (?:your|the) (?:final )?answer[^.\n]{0,120}",
)
_MULTIPLES = {"twice": "2", "double": "2", "thrice": "3", "triple": "3", "dozen": "12", "half": "2", "hundred": "100"}
_ENDING = re.compile(r"(?<=...)(?:ies|ied|ing|ed|es|ly|e|y|(?<!s)s)$")  # the "ing" of "counting"
_NAMED_VARIABLE = r"^\$?[a-z]\s?="  # the "x =" of "x = 3"
_UNIT = r"\s?\\?%|\^\{?\\circ\}?| [a-z ]{2,}|\s?\\text\{[a-z ]+\}"  # \%, ^\circ, " apples" or \text{ cm}
_AROUND_THE_VALUE = re.compile(rf"{_NAMED_VARIABLE}|(?<=\d)(?:{_UNIT})\$?$")
_ASSERTED = re.compile(r"assert \w+(\(.+)")  # captures the "(1, 2) == 3" of "assert add(1, 2) == 3"
_CANDIDATES = 4
_WITH_THE_SAME_GOLD = 8
_LEAST_COSINE = 0.25
_MOST_PAIRS = 4_000_000
_BACKGROUND = 500  # how many unseen problems a small benchmark is imagined among, so that nothing in it seems common


class Features(NamedTuple):
    """Features are the parts of a problem that are compared with another's."""

    tokens: list[str]
    words: frozenset[str]
    numbers: frozenset[str]
    formulas: frozenset[str]
    """Runs of three symbols."""
    golds: frozenset[Hashable]
    """The problem's answer or, for code, its tests' cases."""
    is_code: bool
    figures: int
    """A hash of the problem's drawings and images."""

    @classmethod
    def of(cls, problem: Problem) -> Self:
        question = task_of(problem).compared_text(problem) or problem.question
        found = tokens(_STOCK_PHRASES.sub(" ", _DRAWING.sub(" ", question.lower())))
        words, numbers, formulas = [], [], set()
        run: list[str] = []
        for token in found:
            if token.isalpha() and len(token) > 1:
                run = []
                if token in _MULTIPLES:
                    numbers.append(_MULTIPLES[token])
                elif token not in _STOCK:
                    words.append(_stem(token))
                continue
            if token[0].isdigit():
                numbers.append(token)
            run.append("x" if token.isascii() and token.isalpha() else token)  # a variable may be renamed
            if len(run) > 2:
                formulas.add(" ".join(run[-3:]))
        figures = hash((*_DRAWING.findall(problem.question), *(image["bytes"] for image in problem.images)))
        return cls(
            found,
            frozenset(words),
            frozenset(numbers),
            frozenset(formulas),
            _golds(problem),
            task_of(problem).is_solved_by_a_program,
            figures,
        )

    def terms(self) -> frozenset[str]:
        return self.words | self.numbers | self.formulas


class Hit(NamedTuple):
    """A Hit is an item's place in the index, with a problem's contamination score against it."""

    item: int
    score: float


class Resembled(NamedTuple):
    """A Resembled is the item that a problem is most like by the loose measure, with both measures of the pair."""

    item: int
    resemblance: float
    score: float


class Comparison(NamedTuple):
    """A Comparison holds the items that are nearest to a problem, by the strict measure and by the loose one."""

    hit: Hit | None
    resembled: Resembled | None


class Index:
    """An Index holds a benchmark's problems, and finds those that a row may be a copy of.

    What counts as rare depends on those problems alone, so no row's fate depends on other rows.
    """

    def __init__(self, problems: Iterable[Problem]) -> None:
        self._items = [Features.of(problem) for problem in problems]
        counts = Counter(term for item in self._items for term in item.terms())
        self._unseen = math.log(len(self._items) + _BACKGROUND)
        self._rarity = {term: self._unseen - math.log(count + 1) for term, count in counts.items()}
        self._columns = {term: place for place, term in enumerate(counts)}
        self._vectors = self._vectorise(self._items).T.tocsr()
        self._by_gold: dict[Hashable, list[int]] = {}
        for place, item in enumerate(self._items):
            for gold in item.golds:
                self._by_gold.setdefault(gold, []).append(place)

    def nearest(self, problems: Sequence[Problem]) -> Iterator[Hit | None]:
        """Give for each problem the item that it is most likely a copy of, if any is at all like it."""
        return (comparison.hit for comparison in self.compare(problems))

    def all_hits(self, problems: Sequence[Problem]) -> Iterator[list[Hit]]:
        """Give each problem's few nearest items, the nearest first."""
        step = max(_MOST_PAIRS // len(self._items), 1)
        for start in range(0, len(problems), step):
            rows = [Features.of(problem) for problem in problems[start : start + step]]
            for row, cosines in zip(rows, (self._vectorise(rows) @ self._vectors).toarray(), strict=True):
                hits = [Hit(item, self._score(row, self._items[item])) for item in self._candidates(row, cosines)]
                yield sorted(hits, key=lambda hit: -hit.score)

    def compare(self, problems: Sequence[Problem]) -> Iterator[Comparison]:
        """Find each problem's nearest item, and the item that it is most likely a free rewording of."""
        step = max(_MOST_PAIRS // len(self._items), 1)
        for start in range(0, len(problems), step):
            rows = [Features.of(problem) for problem in problems[start : start + step]]
            for row, cosines in zip(rows, (self._vectorise(rows) @ self._vectors).toarray(), strict=True):
                scores = {item: self._score(row, self._items[item]) for item in self._candidates(row, cosines.copy())}
                hit = max(map(Hit._make, scores.items()), key=lambda hit: hit.score, default=None)
                yield Comparison(hit, self._most_resembled(row, cosines, scores))

    def _most_resembled(
        self, row: Features, cosines: NDArray[np.float32], scores: dict[int, float]
    ) -> Resembled | None:
        """Look among the items that were scored, and those with the row's gold, however unlike their text is."""
        found = dict(scores)  # a row that only a raised threshold keeps is doubtful too
        for item in (*scores, *self._with_the_same_gold(row, cosines)):
            alike = self._resemblance(row, self._items[item], float(cosines[item]))
            found[item] = max(alike, scores.get(item, 0.0))
        if not found:
            return None
        best = max(found, key=found.__getitem__)
        return Resembled(best, found[best], scores.get(best, 0.0))

    def _with_the_same_gold(self, row: Features, cosines: NDArray[np.float32]) -> list[int]:
        items = [] if row.is_code else [item for gold in row.golds for item in self._by_gold.get(gold, ())]
        if len(items) <= _WITH_THE_SAME_GOLD:
            return items
        return [items[place] for place in np.argsort(-cosines[items], kind="stable")[:_WITH_THE_SAME_GOLD]]

    def _resemblance(self, row: Features, item: Features, cosine: float) -> float:
        shared_numbers = self._weight(row.numbers & item.numbers) / (self._weight(row.numbers | item.numbers) + 1)
        if row.is_code or item.is_code or not (row.golds and item.golds):  # tests are weighed by the score alone
            return resemblance(cosine, shared_numbers, 0.0)
        if row.golds != item.golds:
            return resemblance(cosine, shared_numbers, OTHER_GOLD)
        (gold,) = row.golds
        rarity = self._unseen - math.log(len(self._by_gold[gold]) + 1)
        return resemblance(cosine, shared_numbers, same_gold(gold, rarity))

    def _candidates(self, row: Features, cosines: NDArray[np.float32]) -> list[int]:
        """Return the few items that are worth scoring. Those with the row's gold get a boost in `cosines`, in place."""
        for gold in row.golds & self._by_gold.keys():
            cosines[self._by_gold[gold]] *= 8
            if row.is_code:  # a shared test is worth scoring even if no word is shared
                cosines[self._by_gold[gold]] += 1
        close = np.flatnonzero(cosines > _LEAST_COSINE)
        return list(close[np.argsort(-cosines[close], kind="stable")[:_CANDIDATES]].tolist())

    def _score(self, row: Features, item: Features) -> float:
        """Return how surely the row is a copy of the item, from 0 to 1.

        The same gold makes up for other words; another gold leaves room only for typography.
        """
        if _quotes(row, item):
            return 1.0
        shared_golds, is_code = row.golds & item.golds, row.is_code and item.is_code
        if row.golds and item.golds and not (shared_golds or is_code):  # other tests contradict nothing
            if row.numbers != item.numbers or row.figures != item.figures:
                return 0.0
            one, other = set(pairwise(row.tokens)), set(pairwise(item.tokens))
            return (len(one & other) / max(len(one | other), 1)) ** 6
        shared_formulas, other_formulas = self._overlap(row.formulas, item.formulas, omission=0.2)
        shared_numbers, other_numbers = self._overlap(row.numbers, item.numbers, omission=0.5)
        shared_words, other_words = self._overlap(row.words, item.words, omission=0.5)
        # Shared formulas and unusual numbers stand in for words. A few words in common are chance, so the first
        # differences count double.
        unusual = sum(max(self._rarity[number] - 2.5, 0) for number in sorted(row.numbers & item.numbers))
        words = _share(shared_words + shared_formulas / 2 + unusual, other_words + min(other_words, 20))
        likeness = words**0.5 * _share(shared_numbers + 2, other_numbers) * _share(shared_formulas + 15, other_formulas)
        if not is_code:
            return float(likeness ** (0.6 if shared_golds else 1.2))
        # Small tests recur by chance. Sixty characters of them do not.
        tests = _share(sum(len(str(case)) for case in shared_golds), 60)
        return float(max(tests, likeness ** (0.8 if shared_golds else 1.2)))

    def _overlap(self, one: frozenset[str], other: frozenset[str], omission: float) -> tuple[float, float]:
        """Return the rarity of the terms that two sets share, and of those that differ.

        What one set merely leaves out is weighted by `omission`.
        """
        less, more = sorted((self._weight(one - other), self._weight(other - one)))
        return self._weight(one & other), less + omission * (more - less)

    def _weight(self, terms: Iterable[str]) -> float:
        return math.fsum(map(self._rarity.get, terms, repeat(self._unseen)))

    def _vectorise(self, rows: Sequence[Features]) -> csr_array:
        """Return TF-IDF vectors with binary counts. A term that the benchmark lacks still adds to a row's length."""
        values: list[float] = []
        columns: list[int] = []
        ends = [0]
        for row in rows:
            terms = row.terms()
            known = sorted(terms & self._columns.keys())
            weights = [self._rarity[term] for term in known]
            length = math.hypot(*weights, self._unseen * math.sqrt(len(terms) - len(known)))
            values += [weight / length for weight in weights]
            columns += [self._columns[term] for term in known]
            ends.append(len(columns))
        return csr_array((values, columns, ends), shape=(len(rows), len(self._columns)), dtype=np.float32)


def _quotes(row: Features, item: Features) -> bool:
    """Say whether the row holds the item's whole question, with only prose around it."""
    if item.figures != row.figures or not item.numbers <= row.numbers or not item.terms():
        return False
    before, found, after = f" {' '.join(row.tokens)} ".partition(f" {' '.join(item.tokens)} ")
    if not found:
        return False
    neighbours = (*before.split()[-1:], *after.split()[:1])
    return all(word.isalpha() and len(word) > 1 for word in neighbours)


def _share(same: float, different: float) -> float:
    return same / (same + different) if different else 1.0


@lru_cache(maxsize=1 << 16)
def _stem(word: str) -> str:
    return _ENDING.sub("", word)


def _golds(problem: Problem) -> frozenset[Hashable]:
    """Return the problem's answer in a form that equal answers share or, for code, its first test cases."""
    if problem.tests:
        cases = [f"{case['input']}\0{case['output']}" for case in problem.tests["cases"][:20]]
        if problem.tests["kind"] == "assert":  # by arguments and result, as the function may be renamed
            cases = _ASSERTED.findall("\n".join([*cases, problem.tests["harness"] or ""]).replace("\0None", ""))[:20]
        return frozenset("".join(case[:1000].split())[:200] for case in cases)
    if not (answer := task_of(problem).gold_text(problem)[:200]):
        return frozenset()
    if re.fullmatch(r"\d+(?:,\d{3})*", answer):
        return frozenset([int(answer.replace(",", ""))])
    text = normalise(_AROUND_THE_VALUE.sub("", answer))
    value = evaluate(text)
    return frozenset([squeezed(text) if value is None else value])
