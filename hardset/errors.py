"""The errors that a user can act on."""

from importlib.util import find_spec

_EXTRAS = {
    "local": ("torch", "transformers"),
    "train": ("torch", "transformers", "trl"),
    "vllm": ("vllm",),
    "ray": ("ray",),
    "batch": ("openai",),
}


class HardsetError(Exception):
    """A HardsetError is something that the user can mend. The message says what was found and what to do."""


class RowError(HardsetError):
    """One row cannot go on. It is rejected with this reason, and the run continues."""

    def __init__(self, reason: str, detail: str) -> None:
        super().__init__(reason, detail)
        self.reason = reason
        self.detail = detail

    def __str__(self) -> str:
        return f"{self.reason}: {self.detail}"


class RefusedSettingError(HardsetError):
    """A server will not sample with one of the settings."""

    def __init__(self, setting: str, message: str) -> None:
        super().__init__(message)
        self.setting = setting


class BatchPendingError(HardsetError):
    """The command is waiting for a provider's Batch API. Running it again collects the replies, and goes on."""


def require_extra(extra: str, purpose: str, otherwise: str = "") -> None:
    """Fail, naming the extra, unless its libraries are installed. Imports none of them."""
    if not all(find_spec(module) for module in _EXTRAS[extra]):
        raise HardsetError(f"{purpose} needs the '{extra}' extra: pip install 'hardset[{extra}]'{otherwise}")


def brief(text: object, limit: int = 300) -> str:
    """Return text from elsewhere as one line of bounded length, fit for a message."""
    line = " ".join(str(text).split())
    return line if len(line) <= limit else line[: limit - 3] + "..."
