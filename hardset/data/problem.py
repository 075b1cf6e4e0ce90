"""The one record that every stage reads and writes."""

import hashlib
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from decimal import Decimal
from numbers import Integral
from typing import Any, Literal, NamedTuple, Self

from typing_extensions import TypedDict  # pydantic cannot read typing's before Python 3.12

from hardset.data.digest import digest
from hardset.errors import RowError, brief

Band = Literal["unsolved", "hard", "medium", "easy"]
StoppedBy = Literal["cap", "band", "range", "rank", "success", "imported"]
Doubt = Literal["suspect_gold", "truncation"]
Preservation = Literal["certified", "confirmed", "undetermined", "refuted"]
Origin = Literal["measured", "imported", "reported", "training"]
"""Where counts came from.

`measured`: sampled by hardset. `imported`: sampled elsewhere and graded by hardset. `reported`: only a count from
elsewhere. `training`: a training group.
"""

MATH, CODE, MULTIPLE_CHOICE = "math", "code", "multiple_choice"
BUILT_IN_TASKS = (MATH, CODE, MULTIPLE_CHOICE)
"""The tasks that come with hardset. Any other `task_kind` is a task of the user's own."""
GOLD_CHANGED = "gold changed from {old} to {new}"
"""What `amended` says of a corrected row. The old gold is read back from it, so its words must never change."""


class Subproblem(TypedDict):
    """A Subproblem defines the letter that a rewrite has in place of a number.

    Only a certified one has a family and a level.
    """

    text: str
    variable: str | None
    value: str
    family: str | None
    level: int | None


class ModelCounts(TypedDict):
    """These counts say how one model did on a problem."""

    model: str
    """The model's name without any folders, and with `@revision` if it was given one."""
    origin: Origin
    rollouts: int
    successes: int
    pass_rate: float | None
    band: Band | None
    key: str
    """The key of the manifest's policy, which all the rows of one measurement share."""
    samples: str | None
    """The hash that the rollouts are stored under, if they were imported."""


def problem_id(
    question: str,
    images: Sequence[dict[str, Any]] = (),
    starter_code: str | None = None,
    prefix: str | None = None,
    own_columns: dict[str, Any] | None = None,
) -> str:
    """Hash what the model is shown. The gold answer is left out, so that correcting one keeps the id.

    `own_columns` are for a task of the user's, whose prompt and grader may read any of them.
    """
    statement = " ".join(unicodedata.normalize("NFC", question).split())
    pictures = [hashlib.sha256(image["bytes"]).hexdigest() for image in images]
    shown: list[Any] = [statement, pictures, starter_code or "", prefix or ""]
    if own_columns:
        shown.append(own_columns)
    return digest(shown)[:16]


def answer_text(value: Any) -> str:
    """Return a gold answer as the string that is stored. Raises RowError for a value that cannot be one."""
    if isinstance(value, list | tuple):
        return ", ".join(map(answer_text, value))
    if isinstance(value, float | Decimal):  # in full, as a model would write it: 43 for 43.0, and no exponent
        is_nan = value != value
        if is_nan:
            return ""
        is_noisy = isinstance(value, float) and not value.is_integer()  # 0.1 + 0.2 is 0.3 to fifteen digits
        digits = f"{value:.15g}" if is_noisy else str(value)
        return format(Decimal(digits).normalize(), "f")
    if not isinstance(value, str | Integral | None):
        raise RowError("unreadable", f"the answer should be text or a number, found {brief(repr(value), 80)}")
    return "" if value is None else str(value).replace("\r\n", "\n").strip()


@dataclass(frozen=True, kw_only=True)
class Problem:
    """A Problem is a row of a shard. docs/data.md describes each column."""

    id: str
    question: str
    answer: str
    other_answers: list[str] | None = None
    solution: str | None = None
    starter_code: str | None = None
    tests: dict[str, Any] | None = None
    option_texts: list[str] | None = None
    task_kind: str | None = None
    images: list[dict[str, Any]] = field(default_factory=list)
    source: str | None = None
    split: Literal["train", "validation"] | None = None

    parent_id: str | None = None
    family_id: str
    aspect: str | None = None
    preservation: Preservation | None = None
    preservation_evidence: str | None = None
    subproblem: Subproblem | None = None

    rollouts: int | None = None
    successes: int | None = None
    truncated: int | None = None
    pass_rate: float | None = None
    pass_rate_low: float | None = None
    pass_rate_high: float | None = None
    mean_reward: float | None = None
    partial_rewards: list[float] | None = None
    band: Band | None = None
    stopped_by: StoppedBy | None = None
    doubt: Doubt | None = None
    rival_answer: str | None = None
    rival_votes: int | None = None
    predicted_pass_rate: float | None = None
    predicted_band: Band | None = None

    model_counts: list[ModelCounts] | None = None

    phase: int | None = None
    prefix: str | None = None
    prefix_origin: Literal["search", "fallback"] | None = None
    prefix_oracle: str | None = None

    passed: bool | None = None
    verdict: str | None = None

    amended: str | None = None

    extra: dict[str, Any] = field(default_factory=dict)
    """The input's other columns, passed through."""
    other_solutions: tuple[str, ...] = ()
    """The input's further reference programs, for `curate` to choose among. They are not stored."""

    @property
    def is_held_out(self) -> bool:
        return self.split == "validation"

    @property
    def is_of_own_task(self) -> bool:
        return self.task_kind is not None and self.task_kind not in BUILT_IN_TASKS

    @property
    def answer_before_review(self) -> str:
        """Return the gold as the input had it."""
        if not self.amended:
            return self.answer
        start, _, end = GOLD_CHANGED.partition("{old}")
        end = end.format(new=self.answer)
        is_changed = self.amended.startswith(start) and self.amended.endswith(end)
        return self.amended[len(start) : -len(end)] if is_changed else self.answer

    @classmethod
    def new(cls, question: str, answer: str, hashes_own_columns: bool = False, **columns: Any) -> Self:
        """Make a problem with its id worked out. Unless a `family_id` is given, it starts a family."""
        if columns.get("task_kind") in (None, MATH, CODE):
            columns["task_kind"] = MATH if columns.get("tests") is None else CODE
        own = problem_id(
            question,
            columns.get("images", ()),
            columns.get("starter_code"),
            columns.get("prefix"),
            columns.get("extra") if hashes_own_columns else None,
        )
        columns.setdefault("family_id", own)
        return cls.of(columns | {"id": own, "question": question, "answer": answer})

    @classmethod
    def of(cls, columns: dict[str, Any]) -> Self:
        """Make a problem as the constructor does, in a fraction of its time.

        Most columns fall back on the class's defaults.
        """
        assert columns.keys() <= _FIELDS, "a problem has no such column"
        problem = object.__new__(cls)
        object.__setattr__(problem, "__dict__", {"images": [], "extra": {}} | columns)
        return problem

    def child(self, aspect: str, question: str, **columns: Any) -> "Problem":
        """Return a variant of this problem that has the same answer, and is not yet measured."""
        inherited = {name: getattr(self, name) for name in _INHERITED}
        hashes_own_columns = False
        if self.is_of_own_task:  # the child's id hashes the row's own columns if its parent's did
            hashes_own_columns = self.id != problem_id(self.question, self.images, self.starter_code)
        columns |= {"parent_id": self.id, "aspect": aspect}
        if self.answer_before_review != self.answer:
            columns["amended"] = self.amended
        return Problem.new(question, self.answer, hashes_own_columns, **inherited, **columns)

    def changed(self, columns: dict[str, Any]) -> Self:
        """Return a copy with these columns changed, as `dataclasses.replace` does but in a fraction of its time."""
        assert columns.keys() <= _FIELDS, "a problem has no such column"
        problem = object.__new__(type(self))
        object.__setattr__(problem, "__dict__", vars(self) | columns)
        return problem

    def row(self) -> dict[str, Any]:
        """Return the problem as a row with every column."""
        return _BLANK_ROW | self.set_columns()

    def set_columns(self) -> dict[str, Any]:
        """Return the problem as a row, which may lack the columns that are null."""
        row = vars(self) | self.extra
        if "extra" not in self.extra:
            del row["extra"]
        if "other_solutions" not in self.extra:
            row.pop("other_solutions", None)
        return row

    def as_given(self) -> dict[str, Any]:
        """Return the columns that say what is asked, without what stages found out about it."""
        if_set = {name: value for name in ("option_texts", "other_answers") if (value := getattr(self, name))}
        return {name: getattr(self, name) for name in _GIVEN} | if_set | self.extra


def unmeasured(problem: Problem) -> Problem:
    """Clear the columns of the latest policy, so that another can measure the problem.

    `model_counts` keeps the counts of that policy.
    """
    return problem.changed(_UNMEASURED)


def never_measured(problem: Problem) -> Problem:
    """Clear every model's counts, as the problem no longer has the question or the gold that they were of."""
    return problem.changed(_UNMEASURED | {"model_counts": None})


class Row(NamedTuple):
    """A Row is a problem on its way through a stage."""

    problem: Problem
    fault: RowError | None = None
    """The reason to reject the problem, if there is one."""


COLUMNS = tuple(column.name for column in fields(Problem) if column.name not in ("extra", "other_solutions"))
MEASURED = COLUMNS[COLUMNS.index("rollouts") : COLUMNS.index("model_counts")]
"""The columns that hold for one policy only."""
SINCE_FORMAT_2 = (
    *("task_kind", "other_answers", "option_texts", "mean_reward", "partial_rewards"),
    *("model_counts", "prefix_oracle", "amended"),
)
"""The columns that a shard of format 1 lacks. If it has a column of one of these names, that is the input's own."""
_INHERITED = (
    *("family_id", "task_kind", "other_answers", "starter_code", "tests", "option_texts"),
    *("images", "source", "split", "extra"),
)
_GIVEN = ("id", "question", "answer", "solution", "starter_code", "tests", "images")
_FIELDS = frozenset(column.name for column in fields(Problem))
_BLANK_ROW: dict[str, Any] = dict.fromkeys(COLUMNS)
_UNMEASURED: dict[str, Any] = dict.fromkeys(MEASURED)
