"""Which columns of a file hold its rollouts, and which the problem that they are of."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import Any

import pyarrow as pa

from hardset.curate.read import chats
from hardset.curate.read.columns import Types, structured
from hardset.curate.read.names import ANSWER, QUESTION, Names, plain_name, value_at
from hardset.curate.read.tables import Table
from hardset.curate.settings import Reading
from hardset.data.digest import short_digest
from hardset.errors import HardsetError, RowError
from hardset.ingest.attempts import (
    ENDINGS,
    SCORES,
    TEXTS,
    THOUGHTS,
    Attempt,
    Metadata,
    as_list,
    as_number,
    attempt_of,
    choices_in,
)
from hardset.ingest.prompts import open_thought, user_turn
from hardset.ingest.settings import IngestSettings

Record = dict[str, Any]
_LISTS = ("generations", "responses", "completions", "outputs", "rollouts", "samples", "generated_responses")
_PROMPTS = ("prompt", "input", "query", "prompts")
_CHATS = ("messages", "conversations", "conversation")
_STEPS = ("step", "global_step", "global_steps", "train_step")
_MODELS = ("model", "model_name", "generation_model", "generator")
_OF_THE_ROLLOUTS = (
    *("advantage", "advantages", "pred", "predicted_answer", "request_id", "uid", "truncated", "is_reasoning_complete"),
    *("correctness_llama", "correctness_count", *ENDINGS, *SCORES, *_STEPS, *_MODELS, *_CHATS),
)
_LOOKED_AT = 2000
_JUDGES_THE_ANSWER = "accura|correct"  # accuracy_reward
_ANY_REWARD_BUT_FOR_FORM = "^(?!.*(format|len|tag|step|cosine|repetition|penalty)).*reward"  # not format_reward


@dataclass(frozen=True)
class RolloutLayout:
    """A layout says which columns of a file hold its rollouts, and what is known of them.

    A file has a row for each rollout, as in verl's dumps and TRL's logs, or a list for each problem, as in OpenR1-Math.
    """

    table: Table
    response: str | None
    """The column of rollouts, or None if the file has only rates."""
    prompt: str | None
    """A column that may hold a chat, rendered or not."""
    score: str | None = None
    ending: str | None = None
    thought: str | None = None
    step: str | None = None
    model: str | None = None
    rate: str | None = None
    rollouts: str | None = None
    """The columns of a bare rate, and of the rollouts that it is out of."""
    holds_lists: bool = False
    """Whether a cell of text is a list of rollouts as JSON, and one of messages is several replies."""
    has_rows_to_merge: bool = True
    """Whether several rows may be of one problem. It is false for a file that has one rate for each problem."""
    drops_repeated_rows: bool = False
    renamed: dict[str, str] = field(default_factory=dict)
    left_out: frozenset[str] = frozenset()
    """The columns that describe rollouts, and so are no part of the problem."""

    def described(self) -> dict[str, str]:
        """Say which column was taken for what."""
        parts = {"rollouts": self.response, "scores": self.score, "endings": self.ending, "steps": self.step}
        parts |= {"thinking": self.thought, "pass rates": self.rate}
        return {part: column for part, column in parts.items() if column}

    def problem_record(self, record: Record) -> Record:
        """Return the row as a file of problems would have it."""
        own = {name: value for name, value in record.items() if name not in self.left_out}
        if self.prompt:
            own[self.prompt] = user_turn(record.get(self.prompt))
        return {self.renamed.get(name, name): value for name, value in own.items()}

    def problem_types(self, records: Iterable[Record]) -> dict[str, pa.DataType]:
        """Return the types of the columns of these records, which are from `problem_record`."""
        types = {name: kind for name, kind in self.table.types.items() if name not in self.left_out}
        if self.prompt:
            types[self.prompt] = pa.string()
        return {self.renamed.get(name, name): kind for name, kind in types.items()}

    def problem_key(self, record: Record) -> bytes:
        """Return a hash that the rows of one problem share. It is quicker than `problem_record`."""
        is_one_text = self.prompt == self.response
        own = {name: value for name, value in record.items() if name not in self.left_out}
        return short_digest(self.problem_record(record) if is_one_text else own)

    def repeat_key(self, record: Record) -> object:
        """Return what a row shares with any other that has the very same rollouts, or None if there are none such."""
        return short_digest(record) if self.drops_repeated_rows else None

    def model_of(self, record: Record) -> str | None:
        return str(record.get(self.model)) if self.model else None

    def attempts(self, record: Record, where: str) -> Iterator[Attempt | None]:
        """Give the row's rollouts, and None for each that is missing. Raises RowError if they cannot be read."""
        value, opening = value_at(record, self.response or ""), open_thought(record.get(self.prompt or ""))
        metadata = Metadata(*(value_at(record, column or "") for column in (self.score, self.ending, self.thought)))
        value = choices_in(value)
        several = None if self.response == self.prompt else as_list(value, self.holds_lists)
        if several is None:
            yield attempt_of(value, self._with_an_ending(metadata), opening, where)
            return
        lists = [structured(each) for each in metadata]
        for place, one in enumerate(several):
            own = Metadata(*(_item(each, place, len(several)) for each in lists))
            yield attempt_of(one, self._with_an_ending(own), opening, f"{where}, item {place + 1} of its list")

    def _with_an_ending(self, metadata: Metadata) -> Metadata:
        """Return the metadata with the reason why the rollout ended, where a column of truth values stands for that."""
        cut_off_if = {"truncated": 1, "is_reasoning_complete": 0}.get(plain_name(self.ending or ""))
        if cut_off_if is None or (flag := as_number(metadata.ending)) is None:
            return metadata
        return metadata._replace(ending="length" if flag == cut_off_if else "stop")


@dataclass(frozen=True)
class HarnessLayout(RolloutLayout):
    """This is the layout of lm-eval's samples.

    The problem is in `doc`, and a document has a line for each of its task's filters.
    """

    def problem_record(self, record: Record) -> Record:
        doc = structured(record.get("doc"))
        own = dict(doc) if isinstance(doc, dict) else {}
        names = set(map(plain_name, own))
        if names.isdisjoint((*QUESTION, "prompt", "query", "input", "text")) and (prompt := _harness_prompt(record)):
            own["prompt"] = user_turn(prompt)
        if names.isdisjoint((*ANSWER, "solution", "test", "test_list")):
            own["target"] = record.get("target")
        return own

    def problem_types(self, records: Iterable[Record]) -> dict[str, pa.DataType]:
        types = Types()
        for record in records:
            types.add(record)
        return types.found

    def problem_key(self, record: Record) -> bytes:
        return short_digest(record.get("doc") or _harness_prompt(record))

    def repeat_key(self, record: Record) -> object:
        return record.get("doc_id"), self.problem_key(record)

    def model_of(self, record: Record) -> str | None:
        """Return the model that the folder is named for. lm-eval writes two underscores for each slash of the name."""
        folder = self.table.folder.name
        return folder.replace("__", "/") if "__" in folder else None

    def attempts(self, record: Record, where: str) -> Iterator[Attempt | None]:
        requests = structured(record.get("resps")) or []
        texts = requests[0] if len(requests) == 1 and isinstance(requests[0], list) else requests
        if any(isinstance(each, list) for each in texts):
            raise RowError("unreadable", "it has log-likelihoods, and no generated text; use a generative task")
        # With several replies, its score is that of their vote or of the first.
        score = record.get(self.score or "") if len(texts) == 1 else None
        for text in texts:
            yield attempt_of(text, Metadata(score), open_thought(_harness_prompt(record)), where)


def recognise(table: Table, settings: IngestSettings) -> RolloutLayout:
    """Return the table's layout. Raises HardsetError if it has no rollouts, or several columns may hold them."""
    sample = [record for _, record in islice(table.records(), _LOOKED_AT) if isinstance(record, dict)]
    names = Names(table.name, table.types, sample[:50], Reading())
    score = settings.score_column and names.named(settings.score_column, "score")
    if {"doc", "resps"} <= table.types.keys() and not (settings.response_column or settings.counts_column):
        metrics = structured(sample[0].get("metrics")) if sample else None
        listed = map(str, metrics) if isinstance(metrics, list) else ()
        return HarnessLayout(table, "resps", None, score or names.first("math_verify", *listed, *SCORES))
    response = None if settings.counts_column else _response(names, settings.response_column)
    flagged = settings.question_column and names.named(settings.question_column, "question")
    prompt = flagged or names.first(*_PROMPTS)
    if not (prompt or names.first(*QUESTION)):
        prompt = names.first(*_CHATS)
    if prompt not in table.types:
        prompt = None
    is_the_question = prompt and not (flagged or names.first(*QUESTION) or names.first("instruction"))
    renamed = {prompt: "prompt"} if prompt and is_the_question else {}
    if (gold := names.first("gts")) and not (settings.answer_column or names.first(*ANSWER)):
        renamed[gold] = "ground_truth"
    layout = RolloutLayout(
        table, response, prompt, step=names.first(*_STEPS), model=names.first(*_MODELS), renamed=renamed
    )
    own = [names.named(name, "rollout") for name in settings.rollout_columns]
    of_rollouts = {*own, *filter(None, map(names.first, _OF_THE_ROLLOUTS))}
    given = {prompt, settings.answer_column, settings.solution_column, (settings.join or "").partition("=")[0].strip()}
    if response is None:
        return _of_rates(layout, names, settings, of_rollouts - given)
    score = score or names.first(*SCORES) or _truth_label(names) or _reward_function(list(table.types))
    thought = _thought(names, sample, prompt or names.first(*QUESTION))
    return replace(
        layout,
        score=score,
        ending=names.first(*ENDINGS[:2], "truncated", *ENDINGS[2:], "is_reasoning_complete"),
        thought=thought,
        holds_lists=plain_name(response).endswith("s") or _are_lists_as_text(names.sample, response),
        left_out=frozenset(filter(None, {response.partition(".")[0], response, score, thought, *of_rollouts} - given)),
    )


def _of_rates(layout: RolloutLayout, names: Names, settings: IngestSettings, of_rollouts: set[str]) -> RolloutLayout:
    """Return the layout of a file of bare rates.

    A log has several rows for a problem: one for each step, model or rollout. Other files have one.
    """
    rate = names.named(settings.counts_column or "", "pass-rate" if settings.pass_rate_column else "successes")
    rollouts = settings.rollouts_column and names.named(settings.rollouts_column, "rollouts")
    layout = replace(layout, rate=rate, rollouts=rollouts)
    if layout.step or layout.model or settings.rollouts == 1:
        texts = map(names.first, TEXTS)
        return replace(layout, left_out=frozenset(filter(None, (rate, rollouts, *texts, *of_rollouts))))
    if settings.problems:
        return replace(layout, has_rows_to_merge=False, drops_repeated_rows=True)
    return replace(layout, has_rows_to_merge=False, prompt=None, renamed={})  # it is read as any stage would read it


def _response(names: Names, flagged: str | None) -> str:
    """Return the column of rollouts: the one that the user has named, or else the one that is recognised."""
    if flagged:
        return names.named(flagged, "response")

    def holds_text(column: str) -> bool:
        return any(isinstance(row.get(column), str | list | dict) and row[column] for row in names.sample)

    for kinds in (_LISTS, TEXTS):
        found = [column for column in filter(None, map(names.first, kinds)) if holds_text(column)]
        if len(found) > 1:
            raise names.error(f"could have its rollouts in '{found[0]}' or in '{found[1]}'", "response")
        if found:
            return found[0]
    chat = names.first(*_CHATS)
    if chat and any(chats.is_chat(row.get(chat)) and chats.last_turn(row[chat], False) for row in names.sample):
        return chat
    raise HardsetError(f"{names.error('has no column of rollouts', 'response')}, or give its --pass-rate-column")


def _truth_label(names: Names) -> str | None:
    """Return the column named label if it is a verdict: truth values beside a gold. Otherwise it may be the gold."""
    label = names.first("label") if names.first(*ANSWER) else None
    return label if label and all(isinstance(row.get(label), bool | None) for row in names.sample) else None


def _reward_function(columns: Sequence[str]) -> str | None:
    """Return the reward column that judges the answer, if that is plain. TRL names one after each reward function."""
    for pattern in (_JUDGES_THE_ANSWER, _ANY_REWARD_BUT_FOR_FORM):
        if len(found := [name for name in columns if re.search(pattern, name, re.IGNORECASE)]) == 1:
            return found[0]
    return None


def _thought(names: Names, sample: Sequence[Record], question: str | None) -> str | None:
    """Return the column of the rollouts' thinking, if there is one.

    A column named reasoning may hold a reference solution, which is the same in all the rows of a question.
    """
    column = names.first(*THOUGHTS)
    if column is None or question is None or plain_name(column) == THOUGHTS[0]:
        return column
    questions = {repr(row.get(question)) for row in sample}
    pairs = {repr([row.get(question), row.get(column)]) for row in sample}
    return None if len(pairs) == len(questions) < len(sample) else column


def _are_lists_as_text(sample: Sequence[Record], column: str) -> bool:
    """Say whether the column holds lists of rollouts that are written as text.

    A CSV file has no lists. A task's replies may look like lists too, but not like lists of whole replies.
    """
    cells = [cell for row in sample if (cell := value_at(row, column))]
    if not (cells and all(isinstance(cell, str) and cell.startswith(("['", '["')) for cell in cells)):
        return False
    return any(re.search(r"\\boxed|```|[^'\"]{60}", cell) for cell in cells)


def _item(values: Any, place: int, rollouts: int) -> Any:
    """Return one rollout's value from a list. One value beside several rollouts, such as their mean, is no one's."""
    values = values if isinstance(values, list) else [values]
    return values[place] if len(values) == rollouts else None


def _harness_prompt(record: Record) -> Any:
    """Return lm-eval's prompt, which is `arguments.gen_args_0.arg_0`, or in older files `arguments[0][0]`."""
    value = structured(record.get("arguments"))
    for _ in range(2):
        if isinstance(value, dict | list) and value:
            value = next(iter(value.values() if isinstance(value, dict) else value))
    return value if isinstance(value, str) else None
