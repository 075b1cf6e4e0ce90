"""The Arrow schema of a shard. It is declared here, never inferred from rows."""

from collections.abc import Collection
from typing import Any

import pyarrow as pa

from hardset.data.problem import SINCE_FORMAT_2
from hardset.errors import HardsetError

SHARD_FORMAT = 2
_FORMAT_KEY = b"hardset.format"

TESTS = pa.struct(
    [
        ("kind", pa.string()),  # stdio, function or assert
        ("language", pa.string()),
        ("entry_point", pa.string()),
        # A function's arguments and results are JSON text: big integers and mixed lists do not fit Arrow's types.
        ("cases", pa.list_(pa.struct([("input", pa.string()), ("output", pa.string())]))),
        ("harness", pa.string()),
        ("checker", pa.string()),
        ("time_limit", pa.float64()),  # seconds
        ("memory_limit", pa.int64()),  # bytes
        ("tolerance", pa.float64()),
    ]
)
SUBPROBLEM = pa.struct(
    [*((name, pa.string()) for name in ("text", "variable", "value", "family")), ("level", pa.int64())]
)
MODEL_COUNTS = pa.struct(
    [
        ("model", pa.string()),
        ("origin", pa.string()),
        ("rollouts", pa.int64()),
        ("successes", pa.int64()),
        ("pass_rate", pa.float64()),
        ("band", pa.string()),
        ("key", pa.string()),
        ("samples", pa.string()),
    ]
)
IMAGE = pa.struct([("bytes", pa.binary()), ("path", pa.string())])  # as the datasets library stores one

SCHEMA = pa.schema(
    [
        pa.field("id", pa.string(), nullable=False),
        pa.field("question", pa.string(), nullable=False),
        pa.field("answer", pa.string(), nullable=False),
        ("other_answers", pa.list_(pa.string())),
        ("solution", pa.string()),
        ("starter_code", pa.string()),
        ("tests", TESTS),
        ("option_texts", pa.list_(pa.string())),
        ("task_kind", pa.string()),
        ("images", pa.list_(IMAGE)),
        ("source", pa.string()),
        ("split", pa.string()),
        ("parent_id", pa.string()),
        pa.field("family_id", pa.string(), nullable=False),
        ("aspect", pa.string()),
        ("preservation", pa.string()),
        ("preservation_evidence", pa.string()),
        ("subproblem", SUBPROBLEM),
        ("rollouts", pa.int64()),
        ("successes", pa.int64()),
        ("truncated", pa.int64()),
        ("pass_rate", pa.float64()),
        ("pass_rate_low", pa.float64()),
        ("pass_rate_high", pa.float64()),
        ("mean_reward", pa.float64()),
        ("partial_rewards", pa.list_(pa.float64())),
        ("band", pa.string()),
        ("stopped_by", pa.string()),
        ("doubt", pa.string()),
        ("rival_answer", pa.string()),
        ("rival_votes", pa.int64()),
        ("predicted_pass_rate", pa.float64()),
        ("predicted_band", pa.string()),
        ("model_counts", pa.list_(MODEL_COUNTS)),
        ("phase", pa.int64()),
        ("prefix", pa.string()),
        ("prefix_origin", pa.string()),
        ("prefix_oracle", pa.string()),
        ("passed", pa.bool_()),
        ("verdict", pa.string()),
        ("amended", pa.string()),
    ],
    metadata={
        _FORMAT_KEY: str(SHARD_FORMAT).encode(),
        b"huggingface": b'{"info": {"features": {"images": [{"_type": "Image"}]}}}',  # so that datasets decodes them
    },
)
REJECTION = (pa.field("reason", pa.string(), nullable=False), pa.field("detail", pa.string(), nullable=False))
PROMPT = pa.field("prompt", pa.list_(pa.struct([("role", pa.string()), ("content", pa.string())])))
WORKED = "worked_solution"
"""The column in which an export keeps the reference solution, as trainers read the gold answer from `solution`."""


def _texts(*names: str) -> list[tuple[str, pa.DataType]]:
    return [(name, pa.string()) for name in names]


DISAGREEMENT_SCHEMA = pa.schema(
    [
        *_texts("id", "question", "answer", "where", "passed_by", "verdict", "verdict_detail", "response"),
        ("score", pa.float64()),
    ],
    metadata=SCHEMA.metadata,
)
"""The columns for an imported rollout whose own score disagrees with hardset's verdict."""
_VERIFICATION = pa.struct([*_texts("language"), ("test_cases", pa.list_(pa.struct(_texts("input", "output", "type"))))])
EXTRA_INFO = pa.struct(
    [
        ("index", pa.int64()),
        *_texts("split", "id", "question", "starter_code", "task_kind"),
        *((name, pa.list_(pa.string())) for name in ("option_texts", "other_answers")),
    ]
)
_TRL = (PROMPT, pa.field(WORKED, pa.string()))
EXPORTED = {
    "trl": _TRL,
    "verl": (
        *_TRL,
        pa.field("data_source", pa.string()),
        pa.field("ability", pa.string()),
        pa.field("reward_model", pa.struct(_texts("style", "ground_truth"))),
        pa.field("extra_info", EXTRA_INFO),
    ),
    "open-r1": (*_TRL, pa.field("problem", pa.string()), pa.field("verification_info", _VERIFICATION)),
}
"""The columns that `export` adds for each trainer."""
TRAINERS_OWN = (
    *("image", "videos", "audios", "messages", "environment", "environments", "prompts", "completion", "completions"),
    *("completion_ids", "trainer_state", "uid", "agent_name", "raw_prompt"),
)
"""Names that mean something to a trainer, so that an export may not pass a column through under one."""


def displaced(name: str, taken: Collection[str]) -> str:
    """Return the name for an input column whose own name hardset needs: `id` becomes `source_id`."""
    while name in taken:
        name = f"source_{name}"
    return name


_DISPLACED = {
    f"source_{name}": name
    for name in (
        *SCHEMA.names,
        *TRAINERS_OWN,
        "grader",
        *(column.name for added in EXPORTED.values() for column in added),
    )
}


def with_own_names(row: dict[str, Any]) -> dict[str, Any]:
    """Show each displaced column under its own name too, unless hardset has a value there.

    A grader or a template that reads `environment` then still finds it after `export` has made it `source_environment`.
    The names that format 2 took always show the input's own column, which is what a released program reads there.
    """
    moved = {_DISPLACED[name]: row[name] for name in row if name in _DISPLACED}
    return row | {name: value for name, value in moved.items() if row.get(name) is None or name in SINCE_FORMAT_2}


def check_format(what: object, found: int, known: int) -> None:
    """Raise HardsetError if `what` has a newer format than this hardset reads."""
    if found > known:
        raise HardsetError(f"{what} has format {found}, and this hardset reads up to {known}; upgrade hardset")


def check_shard_format(what: object, schema: pa.Schema) -> None:
    metadata = schema.metadata or {}
    check_format(what, int(metadata.get(_FORMAT_KEY, 0)), SHARD_FORMAT)
