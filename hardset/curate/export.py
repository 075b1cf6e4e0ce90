"""The export stage: each row with the prompt that it was measured with."""

from collections import Counter

from hardset.curate.settings import ExportSettings
from hardset.curate.source import Source
from hardset.data.folder import Output
from hardset.progress import counted
from hardset.rollout.prompts import messages_for
from hardset.rollout.session import Session


def export(source: Source, out: Output, session: Session, settings: ExportSettings) -> None:
    kinds: Counter[str] = Counter()
    for problem, fault in counted("export", source, source.count):
        if fault := fault or session.grader.check_gold(problem):
            out.reject(problem, fault)
            continue
        out.keep(problem, prompt=messages_for(problem, settings))
        kinds["guided" if problem.prefix else "rewrite" if problem.aspect else "original"] += 1
    out.stats["rows"] = {kind: kinds[kind] for kind in ("original", "rewrite", "guided")}
