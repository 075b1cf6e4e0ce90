"""What a model's samples are filed under: its weights where those can be known, else its name."""

import json
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from hardset.data.digest import canonical_json, digest, file_digest
from hardset.errors import HardsetError, brief
from hardset.rollout.settings import Endpoint, Model

ADAPTER_CONFIG = "adapter_config.json"
_CONFIGS = ("config.json", ADAPTER_CONFIG)
_MODEL_FILES = (
    *_CONFIGS,
    "generation_config.json",
    "*.safetensors",
    "*model*.bin",
    "*token*",
    "*.jinja",
    "chat_template.json",
    "*processor_config.json",
    "vocab.*",
    "merges.txt",
)


class Weights(NamedTuple):
    name: str
    """The folder or Hub name to load."""
    commit: str | None
    """The revision to load, so that the weights are the ones named even if the branch moves."""
    identity: str
    base: str | None
    """The base model, if these weights are an adapter."""


def identify(settings: Endpoint) -> str:
    """Return the text that the model's samples are filed under."""
    if settings.is_remote:
        return f"server:{settings.model}@{settings.revision or ''}"
    quantized = {key: value for key, value in settings.engine_options.items() if key.startswith("quantization")}
    return locate(settings).identity + (canonical_json(quantized) if quantized else "")


def locate(settings: Model) -> Weights:
    """Find a model that is to run in process, without loading it."""
    if not settings.model:
        raise HardsetError("no model is named; pass --model, or set policy.model in the recipe")
    folder = Path(settings.model).expanduser()
    if folder.is_dir():
        if not any((folder / name).exists() for name in _CONFIGS):
            raise HardsetError(f"{folder} is not a model: it has no config.json")
        files = sorted({path.resolve() for pattern in _MODEL_FILES for path in folder.glob(pattern) if path.is_file()})
        hashes = sorted(_hash(path, path.stat().st_size, path.stat().st_ctime_ns) for path in files)
        name, commit, identity = str(folder), None, f"local:{digest(hashes)[:32]}"
        is_adapter = (folder / ADAPTER_CONFIG).exists()
    else:
        config = _hub_config(settings.model, settings.revision)
        folder, is_adapter = config.parent, config.name == ADAPTER_CONFIG
        name, commit, identity = settings.model, folder.name, f"hub:{settings.model}@{folder.name}"
    base = Model()
    if is_adapter:
        adapter = json.loads((folder / ADAPTER_CONFIG).read_bytes())
        base = Model(model=adapter["base_model_name_or_path"], revision=adapter.get("revision"))
        identity += "+" + locate(base).identity
    return Weights(name, commit, identity, base.model)


@lru_cache(maxsize=1024)
def _hash(path: Path, size: int, changed: int) -> str:
    """Hash a file. `size` and `changed` are only there to make the cache miss when the file changes."""
    return file_digest(path)


def _hub_config(name: str, revision: str | None) -> Path:
    """Return the path of the model's config in the Hub cache, where its folder is named after the commit.

    This works offline if the config is cached.
    """
    from huggingface_hub import hf_hub_download

    causes = []
    for file in _CONFIGS:
        try:
            return Path(hf_hub_download(name, file, revision=revision))
        except (OSError, ValueError) as error:
            causes.append(error)
    raise HardsetError(
        f"the model '{name}' is not a folder, and the Hub did not give it ({brief(causes[0], 200)}); "
        "for a model behind a server, add --base-url"
    )
