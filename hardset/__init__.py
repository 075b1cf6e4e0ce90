"""Turn a raw problem set into one that teaches. The stages are the functions of `hardset.pipeline`."""

from hardset.errors import HardsetError

__version__ = "0.1.0"
__all__ = ["HardsetError", "__version__"]
