"""Putting an export on the Hub in one commit, so that no reader ever sees a mix of two versions."""

import logging
import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
from huggingface_hub import CommitOperation, CommitOperationAdd, CommitOperationDelete, DatasetCard, HfApi
from huggingface_hub.errors import HfHubHTTPError, RepositoryNotFoundError

from hardset.curate.settings import PublishSettings
from hardset.data.digest import file_digest
from hardset.data.folder import CARD
from hardset.data.manifest import Manifest
from hardset.errors import HardsetError, brief

log = logging.getLogger("hardset")

# What `datasets` would read beside the new shards, or check them against.
_REPLACED = re.compile(r"(?:data|phase-\d+)/[^/]+\.parquet|dataset_infos\.json")
_ADVICE = {
    401: "log in with `hf auth login`, or set HF_TOKEN",
    403: "the token may not write there",
    412: "someone else changed it meanwhile; publish again",
}


@dataclass(frozen=True)
class Publication:
    """A Publication says what was published, or in a dry run what would be."""

    repo: str
    private: bool
    configs: list[str]
    uploaded: list[str]
    removed: list[str]
    commit: str | None
    """The id of the Hub's commit. It is None after a dry run."""
    columns: list[str] = field(default_factory=list)
    """The names of all the published columns."""
    passed_through: list[str] = field(default_factory=list)
    """The published columns that are the input's own. A record's fields are listed too, as in `meta.author`."""

    def __str__(self) -> str:
        where = f"{self.repo} ({'private' if self.private else 'public'}), with the configs {', '.join(self.configs)}"
        lines = [f"Published {where}." if self.commit else f"Dry run: nothing was changed. It would publish {where}."]
        lines += [f"  + {path}" for path in self.uploaded] + [f"  - {path}" for path in self.removed]
        ours = [name for name in self.columns if name not in self.passed_through]
        lines.append(f"hardset's columns: {', '.join(ours)}.")
        advice = " To choose among them, pass --keep-columns or --drop-columns." if self.passed_through else ""
        lines.append(f"The input's own columns: {', '.join(self.passed_through) or 'none'}.{advice}")
        return "\n".join(lines)


def publish(
    folder: Path, manifest: Manifest, card: str, settings: PublishSettings, beside: Mapping[str, str]
) -> Publication:
    """Upload the export in `folder` with its card, and return what was done.

    Its rejects and its manifest, which names local paths and servers, stay here.
    `beside` has the text of other files that the card names.
    """
    shards = [shard for shard in manifest.shards if _REPLACED.fullmatch(shard.path)]
    for shard in shards:
        if not (folder / shard.path).is_file() or file_digest(folder / shard.path) != shard.sha256:
            raise HardsetError(
                f"{folder / shard.path} is not as it was exported, so its card would be wrong; export again"
            )
    files: dict[str, Path | bytes] = {shard.path: folder / shard.path for shard in shards} | {CARD: card.encode()}
    configs = ["default", *dict.fromkeys(path.partition("/")[0] for path in files if path.startswith("phase-"))]
    files |= {name: text.encode() for name, text in beside.items()}
    schema = pq.read_schema(folder / shards[0].path)
    passed = [name for column in manifest.passed_through for name in _with_its_fields(schema.field(column))]
    plan = Publication(
        repo=settings.repo,
        private=not settings.public,
        configs=configs,
        uploaded=list(files),
        removed=[],
        commit=None,
        columns=schema.names,
        passed_through=passed,
    )
    _validate(card)
    try:
        return _commit(HfApi(), plan, files, settings.dry_run)
    except HardsetError:
        raise
    except Exception as error:  # the client raises its transport's errors too, and others that wrap them
        if settings.dry_run:
            log.warning("the Hub could not be asked which files would be removed: %s", brief(error))
            return plan
        refusal = error if isinstance(error, HfHubHTTPError) else error.__cause__
        status = refusal.response.status_code if isinstance(refusal, HfHubHTTPError) else 0
        advice = _ADVICE.get(status, "it can be tried again")
        raise HardsetError(f"publishing {settings.repo} failed ({advice}): {brief(error)}") from error


def _validate(card: str) -> None:
    """Have the Hub judge the card's metadata now. Left to itself, it does so only after the shards are uploaded."""
    try:
        DatasetCard(card).validate()
    except ValueError as error:
        raise HardsetError(f"the Hub refuses the card, so nothing was uploaded: {brief(error)}") from None
    except Exception as error:  # the client raises its transport's errors too
        log.warning("the Hub could not be asked whether the card is valid: %s", brief(error))


def _with_its_fields(column: pa.Field) -> list[str]:
    members = column.flatten() if pa.types.is_struct(column.type) else []
    return [column.name, *(name for member in members for name in _with_its_fields(member))]


def _commit(api: HfApi, plan: Publication, files: dict[str, Path | bytes], dry_run: bool) -> Publication:
    repo, private = plan.repo, plan.private
    try:
        before = api.dataset_info(repo)
    except RepositoryNotFoundError:
        before = None
    if before and private and not before.private:
        raise HardsetError(f"{repo} exists and is public; pass --public to publish there, or choose another --repo")
    present = api.list_repo_files(repo, repo_type="dataset", revision=before.sha) if before else []
    stale = [path for path in present if _REPLACED.fullmatch(path) and path not in files]
    if dry_run:
        return replace(plan, removed=stale)
    if not before:
        api.create_repo(repo, repo_type="dataset", private=private)
    additions = [CommitOperationAdd(path, content) for path, content in files.items()]
    api.preupload_lfs_files(repo, additions, repo_type="dataset")
    operations: list[CommitOperation] = [*additions, *map(CommitOperationDelete, stale)]
    commit = api.create_commit(
        repo,
        operations,
        commit_message="Publish with hardset",
        repo_type="dataset",
        parent_commit=before.sha if before else None,
    )
    if before and before.private and not private:
        api.update_repo_settings(repo, private=False, repo_type="dataset")
    return replace(plan, removed=stale, commit=commit.oid)
