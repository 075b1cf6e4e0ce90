"""Which of an import's distinct problems belong to which of the stage's rows."""

from collections import defaultdict
from collections.abc import Iterator

from hardset.curate.read.tables import Unreadable
from hardset.data.problem import Problem, Row
from hardset.errors import RowError, brief
from hardset.ingest.matching import Imported, match_all, match_by_column, questions_in
from hardset.ingest.settings import IngestSettings
from hardset.ingest.source import ImportedSource
from hardset.rollout.settings import Prompting
from hardset.tasks.base import Grader
from hardset.tasks.lookup import task_of


class Joined:
    """This joins the import's problems to the stage's rows. Each is known by its number in the dump's `asked`."""

    def __init__(self, source: ImportedSource, grader: Grader, settings: IngestSettings) -> None:
        self._source, self._grader, self._settings = source, grader, settings
        self._numbers: dict[str, list[int]] = defaultdict(list)
        self._unmatched: dict[int, str] = {}
        self.other_golds: list[str] = []
        """A sentence on each problem that the import has only with another gold."""
        if settings.problems:
            self._match()
            self._check_against_problems()

    def rows(self) -> Iterator[tuple[Row, list[int]]]:
        """Give each of the stage's rows, with the numbers of what was imported for it."""
        if self._settings.problems:
            return ((row, [] if row.fault else self._numbers.get(row.problem.id, [])) for row in self._source)
        return ((row, [number]) for number, row in zip(self._source.numbers, self._source, strict=True))

    def left_over(self) -> Iterator[tuple[Row, int]]:
        """Give what could not be matched or read, each as a row to reject and with its number."""
        for number, why in sorted(self._unmatched.items()):
            where, record, _ = self._source.dump.asked[number]
            if isinstance(record, Unreadable):
                yield Row(as_a_reject(record.text), RowError("unreadable", f"{where} {record.why}")), number
            else:
                text = next(iter(questions_in(record)), None) or str(record)
                yield Row(as_a_reject(text), RowError("unmatched", f"{where}: {why}")), number

    def _match(self) -> None:
        source, numbers = self._source, self._source.dump.problems.numbers
        policy = source.manifest.policy if source.manifest else None
        templates = Prompting.parse(Prompting.pick(policy.settings) if policy else {}).templates
        imported = map(self._imported, numbers)
        if self._settings.join:
            matches = match_by_column(imported, source.problems(), self._settings.join)
        else:
            matches = match_all(imported, source.problems(), templates)
        for number, match in zip(numbers, matches, strict=True):
            if match.id:
                self._numbers[match.id].append(number)
            else:
                self._unmatched[number] = match.why_not

    def _imported(self, number: int) -> Imported:
        record = self._source.dump.asked[number].record
        return Imported({} if isinstance(record, Unreadable) else record, self._source.dump.problems.as_read(number))

    def _check_against_problems(self) -> None:
        """Undo the matches whose options or gold show them to be another problem.

        One text may stand for several problems, as "Find x." does, and options may have been shuffled.

        If none of those that matched has the problem's gold, one of the two golds is wrong, which is worth knowing.
        """
        checked: set[str] = set()
        for problem in self._source.problems():
            if problem.id not in self._numbers or problem.id in checked:
                continue
            checked.add(problem.id)
            theirs = {number: self._source.dump.problems.as_read(number) for number in self._numbers[problem.id]}
            readable = {number: own for number, own in theirs.items() if own}
            unfit = {
                number: "its options are not those" for number, own in readable.items() if _other_options(own, problem)
            }
            golds = {number: own.answer for number, own in readable.items() if own.answer and number not in unfit}
            others = {number: gold for number, gold in golds.items() if not self._is_its_gold(gold, problem)}
            if len(others) < len(golds) or len(set(others.values())) > 1:
                unfit |= {number: f"its gold {brief(gold, 40)} is not that" for number, gold in others.items()}
            elif others:
                golds_shown = f"{brief(next(iter(others.values())), 40)} for {brief(problem.answer, 40)}"
                self.other_golds.append(f"{problem.id}, with {golds_shown}")
            self._unmatched |= {number: f"{why} of {problem.id}" for number, why in unfit.items()}
            self._numbers[problem.id] = [number for number in theirs if number not in unfit]

    def _is_its_gold(self, gold: str, problem: Problem) -> bool:
        """Say whether an imported gold can be taken for the problem's.

        A multiple-choice gold may be an index in the import, and a user's grader need not compare two golds.
        """
        if gold in (problem.answer, problem.answer_before_review) or not problem.answer or problem.option_texts:
            return True
        return not self._settings.grader and task_of(problem).has_gold(problem, gold, self._grader)


def as_a_reject(text: str) -> Problem:
    """Make a row that shows the end of a prompt, where its question is."""
    return Problem.new(brief(text[-1000:], 1000), "")


def _other_options(theirs: Problem, ours: Problem) -> bool:
    return bool(theirs.option_texts and ours.option_texts and theirs.option_texts != ours.option_texts)
