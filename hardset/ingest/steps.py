"""Which steps of a training log count."""

import re
from collections.abc import Collection

_FORMS = (
    r"(?P<one>\d{1,12})",  # 40
    r"(?P<start>\d{1,12})? ?[-\u2013] ?(?P<end>\d{1,12})?",  # 100-200, 100- or -200
    r"last(?:[: ] ?(?P<last>\d{1,9}))?",  # last, or last:5
)
_PART = re.compile("|".join(_FORMS))


def checked_steps(part: str) -> str:
    """Return one part of the setting `steps`, in lower case. Raises ValueError if it names no steps."""
    part = part.strip().lower()
    found = _PART.fullmatch(part)
    runs_backwards = found and found["start"] and found["end"] and int(found["start"]) > int(found["end"])
    if not found or part == "-" or runs_backwards:
        raise ValueError(f"should be steps such as 40, 100-200, 100-, last or last:5, found {part!r}")
    return part


def chosen_steps(wanted: Collection[str], logged: Collection[int]) -> set[int]:
    """Return those of the log's steps that any part of the setting names. With no parts, that is all of them."""
    chosen: set[int] = set()
    for found in filter(None, map(_PART.fullmatch, wanted)):
        if found[0].startswith("last"):
            chosen.update(sorted(logged, reverse=True)[: int(found["last"] or 1)])
        elif found["one"]:
            chosen.update(step for step in logged if step == int(found["one"]))
        else:
            start = int(found["start"] or 0)
            end = int(found["end"]) if found["end"] else max(logged, default=0)
            chosen.update(step for step in logged if start <= step <= end)
    return chosen if wanted else set(logged)
