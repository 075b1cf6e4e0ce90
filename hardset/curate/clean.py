"""The curate stage: drop what cannot be graded, and exact duplicates."""

from hardset.curate.settings import CurateSettings
from hardset.curate.source import Source
from hardset.data.folder import Output
from hardset.errors import RowError
from hardset.progress import counted
from hardset.rollout.session import Session


def curate(source: Source, out: Output, session: Session, settings: CurateSettings) -> None:
    answers: dict[int, int] = {}  # hashes of id and answer, so that no text is held
    conflicts = 0
    for problem, fault in counted("curate", source, source.count):
        # The gold is checked first, so that a sound copy of a problem outlives a broken one.
        fault = fault or session.grader.check_gold(problem)
        number = int(problem.id, 16)
        if not fault and number in answers:
            differs = answers[number] != hash(problem.answer)
            conflicts += differs
            detail = "an earlier row has the same question" + (", with another answer" if differs else "")
            fault = RowError("duplicate", detail)
        if not fault:
            answers[number] = hash(problem.answer)
        out.put(problem, fault)
    if conflicts:
        out.notes.append(f"Duplicates whose answer differs from the row that was kept: {conflicts:,}. See rejected/.")
