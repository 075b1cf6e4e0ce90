"""A problem's images, as bytes, so that they travel with it."""

import base64
import binascii
from io import BytesIO
from pathlib import Path
from typing import Any

from hardset.curate.read.columns import structured
from hardset.errors import RowError, brief
from hardset.rollout.images import FORMATS

MAX_IMAGE_BYTES = 20_000_000


def read_images(value: Any, folder: Path) -> list[dict[str, Any]]:
    """Read images from a path, a data URI, bytes, `{bytes, path}` or a list of these.

    Raises RowError if one cannot be had.
    """
    if not value:
        return []
    value = structured(value)
    return [_image(each, folder) for each in (value if isinstance(value, list) else [value]) if each]


def _image(value: Any, folder: Path) -> dict[str, Any]:
    if isinstance(value, dict):
        parts = value
    elif isinstance(value, bytes):
        parts = {"bytes": value}
    else:
        parts = {"path": value}
    content, path = parts.get("bytes"), parts.get("path") or parts.get("image")
    if not (isinstance(content, bytes | None) and isinstance(path, str | None) and (content or path)):
        raise RowError("unreadable", "an image should be a path, bytes, or {bytes, path}")
    if path and path.startswith("data:"):
        content, path = content or _decoded(path), None
    if path:
        path = path.strip().replace("\\", "/").removeprefix("file://")
    if not content:
        content = _file(path or "", folder)
        _check(content, path or "")
    if path:
        path = Path(path).name  # the folders above it are nobody else's business
    return {"bytes": content, "path": path}


def _decoded(uri: str) -> bytes:
    try:
        return base64.b64decode(uri.partition(",")[2])
    except (binascii.Error, ValueError):
        raise RowError("unreadable", "an image's data URI is not valid base64") from None


def _file(path: str, folder: Path) -> bytes:
    if "://" in path:
        raise RowError("missing_figure", f"the image {brief(path, 100)} is a link; download it and give its path")
    try:
        if (folder / path).is_file():
            with (folder / path).open("rb") as file:
                return file.read(MAX_IMAGE_BYTES + 1)
    except (OSError, ValueError) as error:
        raise RowError("missing_figure", f"the image cannot be read: {brief(error, 150)}") from None
    raise RowError("missing_figure", f"there is no image {brief(path, 100)}; paths start at the input's folder")


def _check(content: bytes, name: str) -> None:
    """Raise RowError unless the content is a whole image within the size limit.

    A path in someone else's file could name any file here, which would then be published as an image.
    """
    from PIL import Image

    if len(content) > MAX_IMAGE_BYTES:
        raise RowError("too_long", f"{brief(name, 100)} is over the limit of {MAX_IMAGE_BYTES:,} bytes")
    try:
        Image.open(BytesIO(content), formats=FORMATS).verify()
    except Exception:  # each format's reader raises kinds of its own
        raise RowError("unreadable", f"{brief(name, 100)} is not a whole image in {', '.join(FORMATS)}") from None
