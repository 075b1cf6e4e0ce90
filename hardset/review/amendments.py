"""The amendments file: JSON Lines with a decision on each, sorted so that version control shows what changed."""

import json
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, get_args

from hardset.curate.read.damage import check_backslashes
from hardset.curate.read.json_files import AMENDMENTS_MARK, open_json
from hardset.curate.read.names import plain_name
from hardset.curate.read.tables import Unreadable
from hardset.data.folder import write_atomically
from hardset.data.schema import check_format
from hardset.errors import HardsetError, RowError, brief
from hardset.review.decisions import Action, Decision, RowKey, rivals_among
from hardset.settings import unknown

AMENDMENTS_FORMAT = 1
Amendments = dict[RowKey, Decision]

_FIELDS = ("id", "gold", "decision", "new_gold", "about", "note", "question")


def read_amendments(path: Path) -> Amendments:
    """Read the file. Any line that cannot be understood is an error, so that no decision is passed over."""
    if not path.is_file():
        raise HardsetError(
            f"the amendments file {path} does not exist; check its name, or start with an empty file of that name"
        )
    found: Amendments = {}
    places: dict[RowKey, str] = {}
    for where, record in open_json(path, None).records():
        if isinstance(record, Unreadable):
            raise HardsetError(f"{path} {where} {record.why}; give each decision a line of its own")
        try:
            if AMENDMENTS_MARK in record:
                _check_header(record)
                continue
            decision = from_record(record)
        except HardsetError as error:
            raise HardsetError(f"{path} {where}: {error}") from None
        first = found.setdefault(decision.key, decision)
        if as_record(first, is_public=True) != as_record(decision, is_public=True):
            raise HardsetError(
                f"{path} has two decisions for {decision.key}, on {places[decision.key]} and {where}; delete one"
            )
        places[decision.key] = where
    if rivals := rivals_among(found.values()):
        one, other = rivals
        raise HardsetError(
            f"{path} keeps the question {one.key.id} with two golds, {brief(one.gold, 60)} on {places[one.key]} and "
            f"{brief(other.gold, 60)} on {places[other.key]}; drop one"
        )
    return found


def write_amendments(path: Path, decisions: Iterable[Decision]) -> None:
    path = path.resolve()  # a link is followed, and not replaced
    path.parent.mkdir(parents=True, exist_ok=True)
    write_atomically(path, as_lines([{AMENDMENTS_MARK: AMENDMENTS_FORMAT}, *as_records(decisions)]))


def as_lines(records: Iterable[Mapping[str, Any]]) -> str:
    return "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in records)


def as_records(decisions: Iterable[Decision], is_public: bool = False) -> list[dict[str, Any]]:
    return [as_record(decision, is_public) for decision in sorted(decisions, key=lambda decision: decision.key)]


def as_record(decision: Decision, is_public: bool = False) -> dict[str, Any]:
    """Return a decision's line of the file. A public one lacks the note and the question, which bear on no row."""
    optional = {"new_gold": decision.new_gold, "about": sorted(decision.about)}
    if not is_public:
        optional |= {"note": decision.note, "question": decision.question}
    required = {"id": decision.key.id, "gold": decision.key.gold, "decision": decision.action}
    return required | {name: value for name, value in optional.items() if value}


def from_record(written: Mapping[str, Any]) -> Decision:
    """Return the decision on one line of the file. Raises HardsetError if the line is not understood."""
    record = {plain_name(name): value for name, value in written.items()}
    if unknown_names := [name for name in record if name not in _FIELDS]:
        raise unknown("key", unknown_names[0], _FIELDS)
    name, new_gold = _text(record, "id"), _gold(record, "new_gold") or None
    if not name or "gold" not in record:
        raise HardsetError('a decision needs the row\'s "id", and its "gold" as the input has it ("" if it has none)')
    key = RowKey(name.lower() if re.fullmatch(r"[0-9A-F]{16}", name) else name, _gold(record, "gold"))
    about = record.get("about") or []
    findings = about.split(",") if isinstance(about, str) else about
    if not (isinstance(findings, list) and all(isinstance(each, str) for each in findings)):
        raise HardsetError(f'"about" should be a list of reasons, such as ["suspect_gold"], found {brief(about, 60)}')
    action = _action(_text(record, "decision").lower(), new_gold)
    if new_gold == key.gold:
        action, new_gold = "keep", None
    return Decision(
        key=key,
        action=action,
        new_gold=new_gold,
        about=frozenset(filter(None, map(str.strip, findings))),
        note=_text(record, "note"),
        question=_text(record, "question"),
    )


def _check_header(record: Mapping[str, Any]) -> None:
    version = re.fullmatch(r"(\d{1,9})(?:\.0)?", str(record[AMENDMENTS_MARK]))
    if not version or record.keys() - {AMENDMENTS_MARK, "copy"}:
        raise HardsetError(f'this line should be {{"{AMENDMENTS_MARK}": {AMENDMENTS_FORMAT}}} and no more')
    check_format("the file", int(version[1]), AMENDMENTS_FORMAT)


def _action(word: str, new_gold: str | None) -> Action:
    if new_gold and word in ("", "keep", "gold"):
        return "gold"
    if word not in get_args(Action):
        raise HardsetError(f'"decision" should be keep, drop or gold, found {brief(word, 40)!r}')
    if word == "gold" or new_gold:
        raise HardsetError('"new_gold" goes with the decision gold; give both or neither')
    return "keep" if word == "keep" else "drop"


def _text(record: Mapping[str, Any], name: str) -> str:
    value = record.get(name)
    if value is None or isinstance(value, str) or type(value) is int:
        return "" if value is None else str(value).strip()
    # JSON has read 0.50 as 0.5 and 1e5 as 100000.0, so how it was written is lost.
    raise HardsetError(f'"{name}" should be text, found {brief(json.dumps(value), 60)}; put it in quotes')


def _gold(record: Mapping[str, Any], name: str) -> str:
    gold = _text(record, name)
    try:
        if name == "new_gold":
            check_backslashes("", record.get(name))
    except RowError as error:
        raise HardsetError(f'in "{name}", {error.detail}') from None
    return gold
