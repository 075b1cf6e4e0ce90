"""manifest.json: what a stage was given, what it did, and what that cost."""

import json
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel, ValidationError

from hardset.data.model_counts import label_of
from hardset.data.problem import Origin
from hardset.data.schema import check_format
from hardset.errors import HardsetError, brief

MANIFEST = "manifest.json"
MANIFEST_FORMAT = 1


class Input(BaseModel):
    name: str
    sources: list[str]
    """File or dataset names, without the folders they were in."""
    fingerprint: str
    columns: dict[str, str]
    """The input column that was taken for each role."""
    left_out: dict[str, str] = {}
    """The files of the input's folder that were not read, each with the reason."""
    commit: str | None = None
    """The commit of a Hub dataset, if the Hub could be asked."""
    license: str | None = None
    """The license of a Hub dataset, if the Hub could be asked."""
    mixed: list["MixedSource"] = []
    """The sources of a mix, in their order. `sources` then has their names."""

    def is_at(self, path: str | Path) -> bool:
        """Say whether this input was read from that path."""
        return Path(self.name).resolve() == Path(path).resolve()


class MixedSource(BaseModel):
    name: str
    weight: float | None
    license: str | None
    """The license as the user stated it."""
    reading: dict[str, Any]
    """The source's own settings for reading."""
    input: Input


class Counts(BaseModel):
    """These are a stage's counts of rows, for which `input + added == kept + rejected`."""

    input: int
    added: int
    kept: int
    rejected: int
    reasons: dict[str, int]


class Tokens(BaseModel):
    samples: int = 0
    prompt: int = 0
    completion: int = 0

    def __add__(self, other: "Tokens") -> "Tokens":
        return Tokens(
            samples=self.samples + other.samples,
            prompt=self.prompt + other.prompt,
            completion=self.completion + other.completion,
        )


class Usage(BaseModel):
    """A Usage counts the samples that this run of the stage generated, and those that the store already had."""

    bought: Tokens = Tokens()
    reused: Tokens = Tokens()


class ModelUsage(Usage):
    role: str
    model: str
    identity: str
    cost: float | None = None


class Policy(BaseModel):
    """A Policy says how the rows' pass rates were measured. Later stages take `settings` as their defaults."""

    key: str
    model: str
    grader: str | None
    settings: dict[str, Any]
    origin: Origin = "measured"
    """The origin of the rates. For rates from elsewhere, `settings` has only how they were graded and put in bands."""

    @cached_property
    def label(self) -> str:
        """Return the model's name in the rows' `model_counts`."""
        return label_of(self.model, self.settings.get("revision"))


class Shard(BaseModel):
    path: str
    rows: int
    sha256: str


class Parts(BaseModel):
    """This record says which jobs of an array the rows are from."""

    of: int
    done: list[int]
    settings: str
    """A hash of the settings and models that bear on the rows, which all the jobs must share."""


class RecordedAmendments(BaseModel):
    """This record holds the decisions that a stage ran with. They hold for the stages after it too."""

    file: str
    """The name of the amendments file, without its folder."""
    decisions: list[dict[str, Any]]
    """The file's lines, without their notes."""


class Manifest(BaseModel):
    format_version: int = MANIFEST_FORMAT
    hardset_version: str
    stage: str
    settings: dict[str, Any]
    input: Input
    counts: Counts
    tokens: Usage
    cost: float | None
    """The dollars spent by this run of the stage; null unless prices were given."""
    models: list[ModelUsage]
    policy: Policy | None
    store: str | None
    stats: dict[str, Any]
    notes: list[str]
    shards: list[Shard]
    passed_through: list[str]
    """The columns of the kept rows that came from the input, by the names that they have now."""
    parts: Parts | None = None
    amendments: RecordedAmendments | None = None
    """The stage's decisions, if it took any that the stages before it lacked."""
    history: list["Manifest"] = []
    """The manifests of the stages that led here, oldest first."""

    @classmethod
    def read(cls, folder: Path) -> Self | None:
        """Return the folder's manifest, or None if it has none that hardset wrote."""
        path = folder / MANIFEST
        try:
            found = json.loads(path.read_bytes())
        except (FileNotFoundError, NotADirectoryError, ValueError):
            return None
        if not isinstance(found, dict) or "hardset_version" not in found:
            return None
        check_format(path, found.get("format_version", 0), MANIFEST_FORMAT)
        try:
            return cls.model_validate(found)
        except ValidationError as error:
            raise HardsetError(f"{path} is damaged ({brief(error, 160)}); delete it and run its stage again") from None

    @property
    def own_grader(self) -> str | None:
        """Return the user's grader that the stage had, or that measured the rows.

        The name is only to be shown, and never imported.
        """
        of_the_policy = self.policy.grader if self.policy else None
        return self.settings.get("grader") or of_the_policy

    @property
    def mixed(self) -> list[MixedSource]:
        """Return the sources that the rows were first read from, if they are a mix."""
        first_stage = self.history[0] if self.history else self
        return first_stage.input.mixed

    def has_policy(self, policy: Policy | None) -> bool:
        """Say whether its rows' counts are those of this policy."""
        return bool(policy and self.policy and self.policy.key == policy.key)

    def rows_by_split(self) -> dict[str, int]:
        """Count the kept rows of each split. The result is empty if no row is held out."""
        rows = {
            split: sum(shard.rows for shard in self.shards if shard.path.startswith(f"data/{split}-"))
            for split in ("train", "validation")
        }
        return rows if rows["validation"] else {}

    def lineage(self) -> list["Manifest"]:
        """Return the manifests of the earlier stages and then this one, oldest first."""
        return [*self.history, self.model_copy(update={"history": []})]
