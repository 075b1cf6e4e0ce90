"""Taking a sheet's decisions into the amendments file: all of them, or none."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from hardset.data.step import Step
from hardset.errors import HardsetError, brief
from hardset.review import decisions as findings
from hardset.review.amendments import Amendments, read_amendments, write_amendments
from hardset.review.decisions import Decision, RowKey, rivals_among
from hardset.review.sheet.deciding import Decider
from hardset.review.sheet.files import SavedLine, read_sheet
from hardset.tasks.base import Grader

log = logging.getLogger("hardset")


@dataclass(frozen=True)
class Taken:
    """Holds what taking a sheet into the amendments file did."""

    file: Path
    before: Amendments
    taken: Amendments
    """The sheet's decisions, as the file now has them."""
    undecided: int
    has_plain_numbers: bool
    """Whether any new gold is a number that a spreadsheet may have tidied, and left no trace."""

    def lines(self) -> Iterator[str]:
        """Yield the lines that tell the user what was done, with each new gold as it was read."""
        changed = [each for key, each in self.taken.items() if self.before.get(key) != each]
        yield (
            f"Decisions added to {self.file} or changed in it: {len(changed):,}. Already there: "
            f"{len(self.taken) - len(changed):,}. Lines with no decision: {self.undecided:,}."
        )
        for each in changed:
            old = self.before.get(each.key)
            replaced = f", in place of: {old.described()}" if old and old.described() != each.described() else ""
            if each.action == "gold" or replaced:
                yield f"  {brief(each.key, 120)}: {brief(each.described(), 200)}{brief(replaced, 200)}"
        if self.has_plain_numbers and any(each.action == "gold" for each in changed):
            yield (
                "Check these golds: a spreadsheet saves 007 as 7, 2.50 as 2.5 and (5) as -5, and leaves no trace. "
                "What is typed between backticks, as in `007`, it leaves alone."
            )


def take_sheet(sheet: Path, file: Path, steps: Sequence[Step], inherited: Amendments, grader: Grader | None) -> Taken:
    """Add the sheet's decisions to the file. `inherited` are those that the stages ran with."""
    lines = read_sheet(sheet)
    before = read_amendments(file) if file.exists() else {}
    decider = Decider(lines, steps, inherited | before, grader)
    taken: Amendments = {}
    places: dict[RowKey, str] = {}
    faults, undecided = [], 0
    for line in lines:
        try:
            if decision := decider.decision(line):
                taken[decision.key] = _on_one_sheet(taken.get(decision.key), decision, places.get(decision.key))
                places.setdefault(decision.key, line.where)
            else:
                if "key" in line.cells:
                    undecided += 1
                if remark := decider.remark(line):
                    log.warning("%s %s: %s", sheet, line.where, remark)
        except HardsetError as error:
            faults.append(f"{sheet} {line.where}: {error}")
    taken = {key: _superseding(before.get(key) or inherited.get(key), each) for key, each in taken.items()}
    if rivals := rivals_among((before | taken).values()):
        one, other = (f"{brief(each.gold, 60)} ({places.get(each.key, f'in {file}')})" for each in rivals)
        faults.append(f"{sheet} keeps one question with two golds, {one} and {other}; drop one")
    _fail_on(faults, file)
    if before | taken != before or not file.exists():
        write_amendments(file, (before | taken).values())
    for key, each in taken.items():
        if each.action != "drop" and (reasons := each.about & findings.BEYOND_REVIEW):
            log.warning("%s %s: no decision brings back a row that was dropped as %s", sheet, places[key], min(reasons))
    return Taken(file, before, taken, undecided, any(map(_has_a_plain_number, lines)))


def _on_one_sheet(first: Decision | None, second: Decision, first_place: str | None) -> Decision:
    """Join two lines for one row, which may be both a suspect and near a benchmark."""
    if first is None or first.only_confirms:
        return second
    if second.only_confirms:
        return first
    golds = {each.new_gold for each in (first, second) if each.new_gold}
    if first.drops != second.drops or len(golds) > 1:
        raise HardsetError(
            f"it says {brief(second.described(), 80)}, and {first_place} says {brief(first.described(), 80)} of the "
            "same row; make them agree"
        )
    note = "; ".join(dict.fromkeys(filter(None, (first.note, second.note))))
    return replace(second if second.new_gold else first, about=first.about | second.about, note=note)


def _superseding(old: Decision | None, new: Decision) -> Decision:
    """Return the decision that holds when a new one meets an old one.

    The newer holds. It still answers what the older was about, and keeps the older's note if it has none.
    """
    if old is None or old.only_confirms:
        return new
    if new.only_confirms:
        return old
    overruled_everything = not old.about and old.action == new.action == "keep"
    about = frozenset() if overruled_everything else old.about | new.about
    return replace(new, about=about, note=new.note or old.note)


def _fail_on(faults: Sequence[str], file: Path) -> None:
    if len(faults) == 1:
        raise HardsetError(f"{faults[0]}. Nothing was changed")
    for fault in faults:
        log.warning("%s", fault)
    if faults:
        raise HardsetError(
            f"{len(faults):,} lines of the sheet need mending, so nothing was changed in {file}. The first: {faults[0]}"
        )


def _has_a_plain_number(line: SavedLine) -> bool:
    typed = line.cells.get("new_gold", "")
    return line.kinds.get("new_gold") != "text" and typed.lstrip("-").replace(".", "", 1).isdigit()
