"""The export stage: each row with the prompt that it was measured with, as a whole set and for each phase."""

from collections import Counter

from hardset.curate import prompt_length
from hardset.curate.formats import needs_our_reward, trainers_columns
from hardset.curate.leaving import leaving
from hardset.curate.settings import ExportSettings
from hardset.curate.source import Source
from hardset.curate.stages.export import ExportFigures, PromptLengths
from hardset.data.folder import Output
from hardset.progress import counted
from hardset.rollout.prompts import messages_for
from hardset.rollout.session import Session
from hardset.tasks.lookup import task_of

_PROMPT_LIMITS = {"trl": None, "verl": 512, "open-r1": 512}


def export(source: Source, out: Output, session: Session, settings: ExportSettings) -> ExportFigures:
    """Write each gradable row with its prompt, in the columns that the trainer reads."""
    passed = leaving(source.extra, settings.keep_columns, settings.drop_columns)
    out.pass_through(passed)
    left_out = [name for name in source.extra.names if name not in passed.names]
    if left_out and (source.has_own_grader or (source.manifest and source.manifest.own_grader)):
        out.notes.append(f"Warning: your grader will not find the {len(left_out):,} columns that were left out.")
    limit = settings.max_prompt_tokens or _PROMPT_LIMITS[settings.format]
    count_tokens = prompt_length.counter(settings.tokenizer)
    seen: Counter[str] = Counter()
    templates, longest = settings.templates, 0
    for index, (problem, fault) in enumerate(counted("export", source, source.count)):
        if fault := fault or session.grader.check_gold(problem):
            out.reject(problem, fault)
            continue
        task, prompt = task_of(problem), messages_for(problem, templates)
        fields = task.export_fields(problem, instructions=f"{templates.system} {task.template(templates)}")
        columns = trainers_columns(settings.format, problem, prompt, fields, index)
        out.keep(problem, **columns)
        last_phase = 0 if problem.is_held_out else (problem.phase or 0)
        for phase in range(1, last_phase + 1):
            out.repeat(f"phase-{phase}", problem, **columns)
        tokens = count_tokens(prompt)
        longest = max(longest, tokens)
        if problem.prefix:
            seen["guided"] += 1
        elif problem.aspect:
            seen["rewrite"] += 1
        else:
            seen["original"] += 1
        seen["held_out"] += problem.is_held_out
        seen["too_long"] += bool(limit and tokens > limit)
        seen["ours_only"] += needs_our_reward(settings.format, fields)
    lengths = PromptLengths(longest=longest, limit=limit, over_limit=seen["too_long"])
    policy = source.manifest.policy if source.manifest else None
    options = policy.settings.get("chat_template_kwargs") if policy else None
    if options:
        out.notes.append(f"The rows were measured with the chat template's options {options}; train with the same.")
    if lengths.over_limit:
        out.notes.append(_too_long(lengths, settings.format, is_estimated=not settings.tokenizer))
    if seen["ours_only"]:
        out.notes.append(
            f"Warning: {settings.format}'s own rewards cannot judge {seen['ours_only']:,} rows, for their task, their "
            "kind of tests, or because the prompt asks for no box. Use hardset's reward."
        )
    if settings.format == "verl" and not seen["held_out"]:
        out.notes.append(
            "No row is held out, and verl needs data.val_files. To hold some out, curate with --validation."
        )
    if settings.system and settings.format == "open-r1":
        out.notes.append(
            "open-r1 builds its own chat: set its system_prompt to the system message of the prompt column."
        )
    return ExportFigures(rows={kind: seen[kind] for kind in ("original", "rewrite", "guided")}, prompts=lengths)


def _too_long(lengths: PromptLengths, format: str, is_estimated: bool) -> str:
    how = "by an estimate (--tokenizer counts them), " if is_estimated else ""
    setting = "data.max_prompt_length" if format == "verl" else "the trainer's limit"
    return (
        f"Warning: {how}{lengths.over_limit:,} prompts are over the limit of {lengths.limit:,} tokens, and the longest "
        f"has {lengths.longest:,}. Raise {setting}, or curate with a lower --max-characters."
    )
