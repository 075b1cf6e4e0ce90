"""The settings for reaching a model, sampling from it, prompting it and paying for it."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field, field_validator, model_validator

from hardset.settings import Options, Settings
from hardset.tasks.prompts import CODE_PROMPT, CODE_VARIABLES, GUIDED_PROMPT, MATH_PROMPT, Templates
from hardset.verify.settings import Grading

MOST_ROLLOUTS = 1024
MOST_IN_FLIGHT = 100_000
_PATIENCE, _OUTAGE_PATIENCE = 10, 900
_BATCH_DISCOUNT = 0.5
_HOST_NAME = r"[\w.-]+"  # head.example or 10.0.0.1
_IPV6_HOST = r"\[[\da-f:]+\]"  # [fd00::1]
_PORT = r"\d{1,5}"  # 6379
_RAY_ADDRESS = f"auto|({_HOST_NAME}|{_IPV6_HOST}):{_PORT}"


def is_template_text(value: str) -> bool:
    return "{{" in value


def template(*needed: str, optional: tuple[str, ...] = (), sees_columns: bool = False) -> AfterValidator:
    """Return the validator of a setting that is a template, or the path of one."""

    def resolve(value: str) -> str:
        from hardset.rollout.templating import check_template  # Jinja is slow to import

        if not is_template_text(value):
            try:
                value = Path(value).expanduser().read_text(encoding="utf-8-sig")
            except (OSError, UnicodeError) as error:
                raise ValueError(f"should be a template with {{{{ {needed[0]} }}}} or a UTF-8 file ({error})") from None
        check_template(value, needed, optional, sees_columns)
        return value

    return AfterValidator(resolve)


def _plain_url(text: str) -> str:
    """Check a server's URL, and return it without a final slash or /chat/completions."""
    url = urlsplit(text)
    if url.scheme not in ("http", "https") or not url.hostname or url.port == 0:
        raise ValueError("should start with http:// or https://, as in http://localhost:8000/v1")
    if url.username or url.password or not re.fullmatch(r"(api-version=[\w.-]+)?", url.query):
        raise ValueError(
            "may not hold a password or a query other than Azure's api-version, as it is written to the manifest; "
            "use api_key_env"
        )
    return url._replace(path=url.path.rstrip("/").removesuffix("/chat/completions")).geturl()


class Model(Settings):
    model: str | None = None
    """The model: a Hub name, a local folder, or the name that the server knows it by."""
    revision: str | None = None
    """The model's Hub branch or commit. For a server, give any label, and change it when the weights change."""


class Clustered(Settings):
    ray_address: str | None = None
    """Run the graders, and a model that is not behind a server, on this Ray cluster: host:port, or auto."""

    @field_validator("ray_address")
    @classmethod
    def _is_a_running_cluster(cls, value: str | None) -> str | None:
        if value and not re.fullmatch(_RAY_ADDRESS, value):
            raise ValueError("should be auto, or the head's host:port, such as 10.0.0.1:6379. Run hardset on a node")
        return value or None


class Endpoint(Clustered, Model):
    """These settings say which model to use, and how to reach it."""

    engine: Literal["transformers", "vllm", "openai"] | None = None
    """The engine. Default: openai with a base URL, vllm if it is installed and there is a GPU, else transformers."""
    base_url: str | None = None
    """The URL of an OpenAI-compatible server, such as http://localhost:8000/v1. Several of one model share the load."""
    api_key_env: str = "OPENAI_API_KEY"
    """The environment variable that holds the server's key, if it wants one. An empty name sends no key."""
    concurrency: int | None = Field(None, ge=1, le=MOST_IN_FLIGHT)
    """The most requests at once. Default: 256 for each vLLM in process, and 32 for each server or other replica."""
    replicas: int | None = Field(None, ge=1)
    """The most copies of a model in process. Default: as many as the GPUs hold, or else one on each machine."""
    samples_per_request: int = Field(8, ge=1)
    """The most samples asked for in one request (the API's n)."""
    send_seed: bool = True
    """Seed each sample. Turn it off for an engine that fails on seeds."""
    timeout: float = Field(3600, gt=0)
    """Seconds to wait for one reply from a server."""
    patience: float = Field(_PATIENCE, ge=0)
    """Seconds of waiting between retries of a failing request before giving up."""
    outage_patience: float | None = Field(None, ge=0)
    """Seconds to wait for a server that is down altogether. Default: 900, or patience if you have changed that."""
    stream: bool = True
    """Have a server stream its replies, so that no gateway cuts off a long one for being silent."""
    batch: bool = False
    """Buy through the provider's Batch API, at half the price. The command submits and ends; run it again to go on."""
    engine_options: Options = Field(default_factory=dict)
    """The arguments for vllm.LLM. For transformers, those for from_pretrained, and batch_size (default 64)."""
    extra_body: Options = Field(default_factory=dict)
    """More fields for each request to a server, such as reasoning_effort."""
    input_price: float | None = Field(None, ge=0)
    """Dollars per million prompt tokens, for costs and budget_dollars."""
    output_price: float | None = Field(None, ge=0)
    """Dollars per million completion tokens, for costs and budget_dollars."""

    @field_validator("base_url", mode="before")
    @classmethod
    def _are_plain_urls(cls, value: Any) -> Any:
        """Check each URL, and keep several as one text with commas."""
        text = ",".join(map(str, value)) if isinstance(value, list | tuple) else value
        if not isinstance(text, str):
            return value
        urls = re.split(r"[,\s]+", text.strip(", \t\r\n"))
        return ",".join(dict.fromkeys(map(_plain_url, urls)))

    @field_validator("api_key_env")
    @classmethod
    def _is_a_name(cls, value: str) -> str:
        if not re.fullmatch(r"([A-Z_][A-Z0-9_]*)?", value):
            raise ValueError("should be the name of an environment variable, such as MY_API_KEY, not the key itself")
        return value

    @field_validator("extra_body")
    @classmethod
    def _leaves_our_fields(cls, value: dict[str, Any]) -> dict[str, Any]:
        ours = {*Sampling.model_fields, "model", "messages", "n", "stream", "max_completion_tokens"}
        if clash := sorted(ours & value.keys()):
            raise ValueError(f"'{clash[0]}' is set by hardset; use the setting of that name, if there is one")
        return value

    @model_validator(mode="after")
    def _fits_engine(self) -> Self:
        if self.base_url and self.engine not in (None, "openai"):
            raise ValueError(f"base_url is for a server, but engine '{self.engine}' runs in process; leave one out")
        if self.is_remote and self.engine_options:
            raise ValueError("engine_options are for a model in process; a server takes extra_body")
        if self.extra_body and not self.is_remote:
            raise ValueError("extra_body is for a server; a model in process takes engine_options")
        if self.batch and (not self.is_remote or len(self.base_urls) > 1):
            raise ValueError("batch is for one provider's API; pass --engine openai, or one --base-url")
        return self

    def dollars(self, prompt_tokens: int, completion_tokens: int) -> float:
        """Return the price of these tokens. A price that is not given counts as 0."""
        full_price = (prompt_tokens * (self.input_price or 0) + completion_tokens * (self.output_price or 0)) / 1e6
        return full_price * _BATCH_DISCOUNT if self.batch else full_price

    @property
    def outage_seconds(self) -> float:
        """Return how long to wait for a server that is down altogether."""
        if self.outage_patience is not None:
            return self.outage_patience
        return _OUTAGE_PATIENCE if self.is_remote and self.patience == _PATIENCE else self.patience

    @property
    def base_urls(self) -> list[str]:
        return self.base_url.split(",") if self.base_url else []

    @property
    def is_remote(self) -> bool:
        return self.engine == "openai" or self.base_url is not None


class Sampling(Settings):
    """These settings shape a model's samples.

    All of them are sent to every engine, so that none falls back on defaults of its own or the model's.
    """

    max_tokens: int = Field(2048, ge=1)
    """The most tokens in a completion, reasoning included. One that is cut off counts as wrong."""
    one_line: bool = False
    """End each reply at its first line break. This is for a base model, which would go on to questions of its own."""
    temperature: float = Field(1.0, ge=0)
    """How much the samples vary. 0 always takes the likeliest token."""
    top_p: float = Field(1.0, gt=0, le=1)
    """Sample among the likeliest tokens that together have this probability. 1 turns it off."""
    top_k: int = Field(0, ge=0)
    """Sample among this many of the likeliest tokens. 0 turns it off."""
    min_p: float = Field(0.0, ge=0, le=1)
    """Leave out tokens with less than this share of the likeliest one's probability. 0 turns it off."""
    repetition_penalty: float = Field(1.0, gt=0)
    """The penalty on tokens that have already appeared. Above 1, they become less likely."""
    chat_template_kwargs: Options = Field(default_factory=dict)
    """Options of the model's chat template, such as enable_thinking."""
    processor_kwargs: Options = Field(default_factory=dict)
    """Options of the model's image processor, such as max_pixels or do_image_splitting."""
    seed: int = Field(0, ge=0, lt=2**32)
    """The random seed. Another seed gives other samples, and breaks ties another way."""


class Prompting(Settings):
    prompt: Annotated[str, template("question", sees_columns=True)] = MATH_PROMPT
    """The user's turn: a Jinja template with {{ question }} or any of the row's own columns, or a file holding one."""
    code_prompt: Annotated[str, template("question", optional=CODE_VARIABLES, sees_columns=True)] = CODE_PROMPT
    """The user's turn for a code problem. It may also use starter_code, entry_point, language and reads_input."""
    choice_prompt: Annotated[str, template("question", sees_columns=True)] | None = None
    """The user's turn for a multiple-choice problem, whose question lists the options. Default: prompt."""
    guided_prompt: Annotated[str, template("question", "prefix")] = GUIDED_PROMPT
    """The question of a row that has a prefix: a template with {{ question }} and {{ prefix }}, or a file."""
    system: str | None = None
    """A system message to put before every prompt."""

    @property
    def templates(self) -> Templates:
        return Templates(self.prompt, self.code_prompt, self.choice_prompt, self.guided_prompt, self.system)


class Generation(Sampling, Endpoint):
    """These settings name a model, and say how to sample from it."""


class Solving(Prompting, Generation):
    """These settings name a model, and say how to put a problem to it."""


class Budgeting(Settings):
    budget_tokens: int | None = Field(None, ge=0)
    """The most prompt and completion tokens that this command may buy. It then stops, and can be run again."""
    budget_dollars: float | None = Field(None, ge=0)
    """The most dollars that this command may spend, by input_price and output_price."""


class Storing(Budgeting):
    store: Path | None = None
    """The rollout store. Default: $HARDSET_STORE, else the input stage's, else hardset-store beside --out."""


class PolicySettings(Grading, Solving):
    """These settings say how the model that is to be trained is measured."""


INHERITED_SETTINGS = {
    *Sampling.model_fields,
    *Prompting.model_fields,
    "rollouts",
    "confidence",
    "band_edges",
    "strict",
    "thinking_marks",
    "time_limit",
    "memory_mb",
}
"""The settings that a stage takes from a measured input's manifest. None can reach a server, a key or an import."""

_OF_THE_SERVER = (
    *("engine", "base_url", "api_key_env", "engine_options", "extra_body", "batch"),
    *("input_price", "output_price"),
)
_OF_THE_MODEL = ("revision", "extra_body", "input_price", "output_price")


def inherit(defaults: Mapping[str, Any], own: Mapping[str, Any]) -> dict[str, Any]:
    """Return `defaults` with `own` laid over them.

    Naming another server or model drops what belonged to the old one, its key above all.
    """
    implied = {"engine": "openai"} if defaults.get("base_url") else {}
    before = implied | {key: value for key, value in defaults.items() if value is not None}
    differs = {key for key in ("engine", "base_url", "model") if own.get(key) not in (None, before.get(key))}
    outdated: set[str] = set()
    if "engine" in differs or "base_url" in differs:
        outdated.update(_OF_THE_SERVER)
    if "model" in differs:
        outdated.update(_OF_THE_MODEL)
    kept = {key: value for key, value in defaults.items() if key not in outdated}
    if "base_url" in differs and before.get("engine") == "openai":
        kept["api_key_env"] = ""  # or the second server would be sent the first one's key by default
    return kept | dict(own)
