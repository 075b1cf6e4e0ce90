"""A problem's images, as every engine and the trainer show them to a model.

A turn holds them under `images`, as base64 of the stored bytes, so that a sample's key depends on no image encoder.
"""

import base64
from collections.abc import Sequence
from io import BytesIO
from typing import TYPE_CHECKING, Any

from hardset.errors import RowError, brief
from hardset.rollout.prompts import Messages

if TYPE_CHECKING:
    from PIL.Image import Image

FORMATS = ("PNG", "JPEG", "GIF", "WEBP", "BMP", "TIFF")


def attach(messages: Messages, images: Sequence[dict[str, Any]]) -> Messages:
    """Return the messages with the images added to the last turn."""
    if not images:
        return messages
    encoded = [base64.b64encode(image["bytes"]).decode() for image in images]
    *earlier, last = messages
    return [*earlier, {**last, "images": encoded}]


def count(messages: Messages) -> int:
    return sum(len(turn.get("images", ())) for turn in messages)


def picture(content: bytes) -> "Image":
    """Decode an image, turn it upright, and put it on white.

    Dropping the alpha channel would turn a transparent diagram black.
    """
    from PIL import Image, ImageOps

    try:
        image = ImageOps.exif_transpose(Image.open(BytesIO(content), formats=FORMATS)).convert("RGBA")
    except Exception as error:  # each format's reader raises kinds of its own
        raise RowError("unreadable", f"an image cannot be decoded: {brief(error, 100).split(' <')[0]}") from None
    return Image.alpha_composite(Image.new("RGBA", image.size, "white"), image).convert("RGB")


def for_processor(messages: Messages) -> Messages:
    """Return the messages in the parts that transformers' processors read."""
    return [_in_parts(turn, [{"type": "image", "image": each} for each in _pictures(turn)]) for turn in messages]


def for_api(messages: Messages) -> Messages:
    """Return the messages in the parts of OpenAI's API, which vLLM reads too. A turn with no image stays text."""

    def part(image: "Image") -> dict[str, Any]:
        file = BytesIO()
        image.save(file, "PNG")
        url = f"data:image/png;base64,{base64.b64encode(file.getvalue()).decode()}"
        return {"type": "image_url", "image_url": {"url": url}}

    return [_in_parts(turn, list(map(part, _pictures(turn)))) if "images" in turn else turn for turn in messages]


def _pictures(turn: dict[str, Any]) -> list["Image"]:
    return [picture(base64.b64decode(each)) for each in turn.get("images", ())]


def _in_parts(turn: dict[str, Any], images: list[dict[str, Any]]) -> dict[str, Any]:
    return {"role": turn["role"], "content": [*images, {"type": "text", "text": turn["content"]}]}
