"""Running every check on a sample of an input, and on the reasons that a stage dropped rows for."""

import logging
from collections.abc import Collection, Mapping

from hardset.curate.checks import golds, questions
from hardset.curate.checks.findings import ENOUGH_TO_STOP, Check, Evidence, Finding
from hardset.curate.source import Source
from hardset.data.figures import SourceCounts
from hardset.data.manifest import Counts
from hardset.errors import HardsetError, brief
from hardset.tasks.base import Grader

log = logging.getLogger("hardset")
SAMPLE_ROWS = 200
_CHECKS: tuple[Check, ...] = (
    questions.rows_can_be_read,
    questions.questions_differ,
    questions.needed_columns_are_used,
    questions.system_turns_are_alike,
    questions.no_marks_are_left,
    questions.no_instruction_is_shared,
    golds.golds_are_answers,
    golds.golds_are_no_indices,
    golds.other_golds_agree,
    golds.golds_differ,
    golds.lists_are_known,
    golds.plain_replies_earn_the_reward,
    golds.solutions_reach_the_gold,
    golds.programs_pass_the_tests,
)
_REMEDIES = {
    "duplicate": "Unless the file repeats its problems, check --question-column",
    "conflicting_answers": "Check --question-column and --answer-column",
    "ungradable": "Check --answer-column, or pass a --grader",
    "no_tests": "Check --tests-column",
    "no_question": "Check --question-column",
    "solution_disagrees": "Check --answer-column and --solution-column",
    "reference_fails": "Check --tests-column and --solution-column",
    "missing_figure": "If the file has the images, name them with --image-column",
    "too_long": "Check --question-column, or raise --max-characters",
}
"""The advice for each reason for dropping a row that a misread can cause."""


def findings_in(source: Source, grader: Grader | None, shown_columns: Collection[str]) -> list[Finding]:
    """Check each layout of the input. hardset's own rows were checked when they were first read."""
    found = []
    for sample in source.samples(SAMPLE_ROWS):
        evidence = Evidence(sample, grader, shown_columns)
        for finding in (each for check in _CHECKS for each in check(evidence)):
            found.append(finding._replace(seen=f"{sample.name}: {finding.seen}"))
    return found


def act_on(findings: list[Finding], may_stop: bool) -> list[str]:
    """Warn of the findings, and return them as notes. Raises HardsetError if one is almost sure, and it `may_stop`."""
    fatal = None
    if may_stop:
        fatal = next((finding for finding in findings if finding.is_almost_sure), None)
    for finding in (each for each in findings if each is not fatal):
        log.warning("%s.", finding)
    if fatal:
        raise HardsetError(
            f"{fatal}. Nothing was bought. `hardset preview` shows how rows are read, "
            "and --trust-input goes on regardless"
        )
    return [f"Warning: {finding}." for finding in findings]


def one_reason_for_nearly_all(
    counts: Counts, examples: Mapping[str, str], sources: Mapping[str, SourceCounts] | None
) -> list[str]:
    """Warn if nearly all the rows of an input, or of a source, fell to a reason that a misread can cause."""
    if sources:
        return [
            f"Warning: {count:,} of the {each.rows:,} rows of {name} were dropped as {reason}. {_REMEDIES[reason]}."
            for name, each in sources.items()
            for reason, count in _suspicious(each.reasons, each.rows).items()
            if reason != "duplicate"  # one source may well lie within another, which the overlap shows
        ]
    return [
        f"Warning: {count:,} of the {counts.input:,} rows were dropped as {reason}, such as: "
        f"{brief(examples[reason], 200)}. {_REMEDIES[reason]}."
        for reason, count in _suspicious(counts.reasons, counts.input).items()
    ]


def _suspicious(reasons: Mapping[str, int], rows: int) -> dict[str, int]:
    least = max(0.8 * rows, ENOUGH_TO_STOP)
    return {reason: count for reason, count in reasons.items() if reason in _REMEDIES and count >= least}
