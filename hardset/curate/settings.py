"""The settings of reading an input, and of curate, grade, export, preview and publish."""

import re
from os import PathLike
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import AfterValidator, BeforeValidator, Field, field_serializer, field_validator

from hardset.data.problem import BUILT_IN_TASKS
from hardset.rollout.settings import Clustered, Prompting
from hardset.settings import Commas, Function, Settings
from hardset.verify.settings import Grading, Rewarding

Switch = Literal[
    "multiple_choice",
    "yes_no",
    "proof",
    "several_parts",
    "missing_figure",
    "missing_options",
    "answer_in_question",
    "ungradable",
    "solution_disagrees",
    "too_long",
    "no_tests",
    "reference_fails",
    "constant_output",
    "several_outputs",
    "duplicate",
    "conflicting_answers",
]

GoldForm = Literal["label", "text", "index0", "index1"]
GoldLists = Literal["parts", "alternatives"]


class HubSplit(NamedTuple):
    """A HubSplit names one split of a dataset on the Hub."""

    dataset: str
    config: str | None
    split: str


BENCHMARKS = {
    "aime24": HubSplit("HuggingFaceH4/aime_2024", None, "train"),
    "aime25": HubSplit("yentinglin/aime_2025", None, "train"),
    "amc23": HubSplit("knoveleng/AMC-23", None, "train"),
    "math500": HubSplit("HuggingFaceH4/MATH-500", None, "test"),
    "minerva": HubSplit("knoveleng/Minerva-Math", None, "train"),
    "olympiadbench": HubSplit("knoveleng/OlympiadBench", None, "train"),
    "gsm8k": HubSplit("openai/gsm8k", "main", "test"),
}
"""The place on the Hub of each benchmark that can be given by name."""
_MATHFORGE = tuple(name for name in BENCHMARKS if name != "gsm8k")


def _is_a_name(task: str) -> str:
    if not re.fullmatch(r"\w[\w .:/-]{0,79}", task):
        raise ValueError("should be a short name, such as countdown")
    built_in = re.sub(r"[ -]", "_", task.lower())
    return built_in if built_in in BUILT_IN_TASKS else task


class Reading(Settings):
    question_column: str | None = None
    """The input's column of questions, if it is not recognised. a.b is the field b of the column a."""
    answer_column: str | None = None
    """The input's column of gold answers, if it is not recognised."""
    solution_column: str | None = None
    """The input's column of worked solutions or reference programs, if it is not recognised."""
    tests_column: str | None = None
    """The input's column of a code problem's tests, if it is not recognised."""
    image_column: str | None = None
    """The input's column of images or their paths, if it is not recognised."""
    options_column: Annotated[tuple[str, ...], Commas] = ()
    """The input's column of a multiple-choice problem's options, or a column for each, if they are not recognised."""
    choice_gold: GoldForm | None = None
    """What a multiple-choice gold is, if the file does not settle that: the option's label or its text, or an index
    that counts from 0 or from 1."""
    gold_lists: GoldLists | None = None
    """What a gold that is a list holds: the parts of one answer, or alternatives of which any is right. Default: parts,
    but alternatives in Skywork-OR1's layout and where all have one value."""
    keep_instructions: bool = False
    """Leave each question as it is written, with any instructions on how to reply and any chat template's marks."""
    trust_input: bool = False
    """Go on even where the input seems almost surely misread."""
    task: Annotated[str, AfterValidator(_is_a_name)] | None = None
    """The rows' task, if it is not recognised: math, code, multiple_choice, or any other name for a task of your own,
    which needs a grader."""
    decimal_mark: Literal[".", ","] | None = None
    """The decimal mark of the input's answers. A file with semicolons needs it for an answer such as 3,5 or 7.000."""
    limit: int | None = Field(None, ge=1)
    """Read only this many rows, from the start of the input."""
    split: str = "train"
    """The split of a Hub dataset, or of a folder whose files are named by split."""
    dataset_config: str | None = None
    """The config of a Hub dataset, such as main for openai/gsm8k."""
    dataset_revision: str | None = None
    """The branch or commit of a Hub dataset."""


def _as_amendments_path(value: Any) -> str:
    if not isinstance(value, str | PathLike) or Path(value).suffix.lower() != ".jsonl":
        raise ValueError(f"should be a file whose name ends in .jsonl, such as amendments.jsonl, found {str(value)!r}")
    return str(Path(value).expanduser().absolute())


AmendmentsPath = Annotated[str, BeforeValidator(_as_amendments_path)]


class StageSettings(Reading, Grading):
    """StageSettings holds the settings that every stage takes."""

    amendments: AmendmentsPath | None = None
    """A file of decisions from a review, to apply. They then hold for the later stages too."""
    shard_mb: float = Field(256, gt=0)
    """The largest size of a Parquet shard, in megabytes."""


class Sharding(Settings):
    shard: str | None = None
    """Do only part i of N of the rows, as i/N, for a job array. i runs from 0 to N-1, or from 1 to N."""

    @field_validator("shard")
    @classmethod
    def _is_one_of_several(cls, value: str | None) -> str | None:
        if value is None:
            return None
        found = re.fullmatch(r"\s*(\d{1,5})\s*/\s*(\d{1,5})\s*", value, re.ASCII)
        if not found or not int(found[2]) or int(found[1]) > int(found[2]):
            raise ValueError(f"should be i/N with i up to N, such as 0/8, found {value!r}")
        return f"{int(found[1])}/{int(found[2])}"


class ArrayJob(NamedTuple):
    number: int
    """The job's number, counted from 0."""
    of: int
    """The number of jobs in the array."""


def array_job(settings: Settings) -> ArrayJob | None:
    """Return which job of an array the settings are for, if they are for one."""
    if not (isinstance(settings, Sharding) and settings.shard):
        return None
    number, total = map(int, settings.shard.split("/"))
    return ArrayJob(number % total, total)


def benchmark_names(value: Any) -> list[str]:
    """Return the benchmarks that a setting names. `mathforge` stands for its six.

    A file's name may hold a comma, so only the names of benchmarks are split at one.
    """
    names: list[str] = []
    for item in map(str, value if isinstance(value, list | tuple) else [value]):
        parts = [part.strip().lower() for part in item.split(",")]
        parts = [name for part in parts for name in (_MATHFORGE if part == "mathforge" else [part])]
        names += parts if set(parts) <= BENCHMARKS.keys() else [item]
    return names


class Decontaminating(Settings):
    against: Annotated[tuple[str, ...], BeforeValidator(benchmark_names)] = ()
    """Drop problems that are in this benchmark: a file, a folder, a Hub dataset, or aime24, aime25, amc23, math500,
    minerva, olympiadbench or gsm8k. Repeat it for several."""
    contamination_threshold: float = Field(0.5, gt=0, le=1)
    """The score from which a problem counts as a benchmark's. Lower drops more."""


class CurateSettings(StageSettings, Clustered, Decontaminating):
    allow: Annotated[tuple[Switch, ...], Commas] = ()
    """Switch off the filters with these reasons: multiple_choice, yes_no, proof, several_parts, missing_figure,
    missing_options, answer_in_question, ungradable, solution_disagrees, too_long, no_tests, reference_fails,
    constant_output, several_outputs, duplicate, conflicting_answers."""
    max_characters: int = Field(16_000, ge=1)
    """The most characters that a question may have and be kept."""
    similarity: float = Field(0.7, ge=0.5, le=1)
    """The share of word pairs that near duplicates have in common. 1 drops only those that differ in typography."""
    filter: Annotated[tuple[Function, ...] | None, Commas] = None
    """Your own filter as module:function, called with a row. It returns True to keep it, else False or why not.
    Repeat it for several, and each has its own reason in the funnel."""
    sample: int | None = Field(None, ge=1)
    """Keep this many of the problems that pass, chosen at random."""
    weights: Annotated[tuple[Annotated[float, Field(ge=0)], ...], Commas] = ()
    """The inputs' shares of the sample, in their order, such as 2,1,1. Default: those of a recipe's sources, or else
    every problem is as likely to be chosen as another."""
    validation: float = Field(0, ge=0)
    """Hold out this share of the families, or this many if it is 1 or more, as the validation split."""
    seed: int = Field(0, ge=0, lt=2**32)
    """The random seed. Another seed gives another sample and split."""
    previous: Path | None = None
    """The folder of an earlier version of this set, from curate or from a run. Its rows stay in the sample and on their
    side of the split, and no near copy of a held-out one enters training."""

    @field_serializer("filter")
    def _one_filter_is_text(self, filters: tuple[str, ...] | None) -> str | tuple[str, ...] | None:
        """Write a single filter as text and not as a list, since programs read a manifest's one filter as text."""
        return filters[0] if filters and len(filters) == 1 else filters


class GradeSettings(StageSettings, Sharding, Clustered, Rewarding):
    response_column: str = "response"
    """The input's column of responses to grade. Give solution to check the reference solutions."""


class Describing(Settings):
    title: str | None = None
    """The data card's title."""
    license: str | None = None
    """The data card's licence, as the Hub names it, such as mit."""


class ChoosingColumns(Settings):
    keep_columns: Annotated[tuple[str, ...], Commas] = ()
    """Keep only these of the input's own columns: names, patterns such as 'meta_*', or none. Default: all."""
    drop_columns: Annotated[tuple[str, ...], Commas] = ()
    """Leave out these of the input's own columns: names, or patterns."""


class ExportSettings(StageSettings, Prompting, Describing, ChoosingColumns):
    format: Literal["trl", "verl", "open-r1"] = "trl"
    """The trainer to write rows for."""
    max_prompt_tokens: int | None = Field(None, ge=1)
    """Warn of longer prompts. Default: 512 for verl and open-r1, and no limit for TRL, as they have."""
    tokenizer: str | None = None
    """The model, on the Hub or in a folder, whose tokenizer counts a prompt's tokens. Default: they are estimated."""


class PreviewSettings(Reading, Grading, Prompting):
    rows: int = Field(3, ge=1, le=1000)
    """How many rows to show."""


class PublishSettings(Describing, ChoosingColumns):
    repo: str
    """The dataset on the Hub, as owner/name. It is made if it does not exist."""
    public: bool = False
    """Let anyone read the dataset."""
    dry_run: bool = False
    """Say what would be uploaded and removed, and change nothing."""

    @field_validator("repo")
    @classmethod
    def _is_owner_and_name(cls, value: str) -> str:
        if not re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", value, re.ASCII):
            raise ValueError("should be owner/name, such as my-team/hard-math")
        return value
