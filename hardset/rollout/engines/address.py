"""Where a server is, and the key that it is shown."""

import os
from urllib.parse import parse_qsl, urlsplit

from hardset.errors import HardsetError, brief
from hardset.rollout.settings import Endpoint

_OPENAI = "https://api.openai.com/v1"
_ACCOUNT = {"OpenAI-Organization": "OPENAI_ORG_ID", "OpenAI-Project": "OPENAI_PROJECT_ID"}


class Address:
    """An Address holds a server's URL, and the key and headers that are sent to it."""

    def __init__(self, settings: Endpoint) -> None:
        self.key = os.environ.get(settings.api_key_env, "").strip()
        if not (self.key.isascii() and self.key.isprintable()):
            raise HardsetError(f"${settings.api_key_env} holds characters that no key has; set it again")
        if not (self.key or settings.base_url or os.environ.get("OPENAI_BASE_URL")):
            raise HardsetError(f"engine 'openai' needs a key in ${settings.api_key_env}, or --base-url for your server")
        self.parts = urlsplit(settings.base_url or os.environ.get("OPENAI_BASE_URL") or _OPENAI)
        self.base = self.parts._replace(query="").geturl().rstrip("/")
        self.query = dict(parse_qsl(self.parts.query))
        self.name = settings.base_url or self.parts.hostname
        """The server's name in messages."""
        self.headers = {"Authorization": f"Bearer {self.key or 'none'}"}
        if not settings.base_url:
            self.headers |= {name: os.environ[key] for name, key in _ACCOUNT.items() if key in os.environ}
        if self.key and "api-version" in self.query:  # Azure takes a key under this name, and a token as a bearer's
            self.headers["api-key"] = self.key

    def hide(self, text: object) -> str:
        """Take the key out of a text. Servers echo keys in their errors, and errors reach logs and rejected rows."""
        return brief(str(text).replace(self.key, "[key]") if self.key else text)
