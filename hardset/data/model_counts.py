"""The counts that a row keeps of every model that has measured it, and finding a model among them by its name."""

import re
from collections.abc import Collection, Iterable
from itertools import combinations
from pathlib import Path
from typing import NamedTuple

from hardset.data.problem import ModelCounts, Origin, Problem
from hardset.errors import brief


def short_name(model: str) -> str:
    """Return a local model's name without the folders above it, which are nobody else's business."""
    return Path(model).name if model.startswith(("/", "~", ".")) or model.count("/") > 1 else model


def label_of(model: str, revision: str | None) -> str:
    """Return what `model_counts` calls a model."""
    return short_name(model) + (f"@{revision}" if revision else "")


def with_counts_recorded(problem: Problem, model: str, origin: Origin, key: str, samples: str | None = None) -> Problem:
    """Copy the row's counts to the end of its `model_counts`, in place of any with the same key."""
    latest = ModelCounts(
        model=model,
        origin=origin,
        rollouts=problem.rollouts or 0,
        successes=problem.successes or 0,
        pass_rate=problem.pass_rate,
        band=problem.band,
        key=key,
        samples=samples,
    )
    others = [each for each in problem.model_counts or () if each["key"] != key]
    return problem.changed({"model_counts": [*others, latest]})


class Measurement(NamedTuple):
    """A Measurement is what one name refers to in a set's `model_counts`."""

    label: str
    keys: frozenset[str]
    """The policies' keys. A model has several if it measured different rows at different times, as in a mix."""

    def counts_in(self, problem: Problem) -> ModelCounts | None:
        return next((each for each in reversed(problem.model_counts or ()) if each["key"] in self.keys), None)


class Measurements:
    """This index finds the models that have measured a set, by their names.

    Of two that share a name and a row, the later is NAME and the earlier NAME~1.
    """

    def __init__(self, rows: Iterable[Iterable[ModelCounts] | None], but_not: str | None = None) -> None:
        """Index `rows`, which are each row's `model_counts`. The measurement with the key `but_not` is left out."""
        orders = {tuple((each["model"], each["key"]) for each in row or () if each["key"] != but_not) for row in rows}
        self._labels = {key: label for order in orders for label, key in order}
        namesakes = {
            (earlier, later)
            for order in orders
            for (label, earlier), (other, later) in combinations(order, 2)
            if label == other
        }
        # The sources of a mix may disagree on which came first, and such a pair is left out.
        in_order = {(earlier, later) for earlier, later in namesakes if (later, earlier) not in namesakes}
        self._back = dict.fromkeys(self._labels, 0)
        """The number after the ~ in each key's name. It is 0 for the latest of a name."""
        for _ in in_order:  # as many passes as the longest chain could need
            for earlier, later in sorted(in_order):
                self._back[earlier] = max(self._back[earlier], self._back[later] + 1)

    def name_of(self, key: str) -> str:
        return self._labels[key] + (f"~{self._back[key]}" if self._back[key] else "")

    def find(self, typed: str) -> Measurement:
        """Return the measurement that the user means by a name.

        A name may be typed with its folders, or without its owner or its revision.

        Raises LookupError, with a message, if none or several fit.
        """
        labels = set(self._labels.values())
        name, back = typed, 0
        if typed not in labels and (numbered := re.fullmatch(r"(.+)~(\d{1,4})", typed)):  # such as my-model~1
            name, digits = numbered.groups()
            back = int(digits)
        if name not in labels:
            name = short_name(name.strip())
        if name in labels:
            fitting = [name]
        else:
            fitting = [label for label in labels if name.lower() in _short_forms(label.lower())]
        if len(fitting) > 1:
            raise LookupError(f"'{typed}' could be any of {_listed(fitting)}; give the whole name")
        keys = frozenset(key for key, label in self._labels.items() if label in fitting and self._back[key] == back)
        if keys:
            return Measurement(fitting[0], keys)
        names = set(map(self.name_of, self._labels))
        known = f"those that have are {_listed(names)}" if names else "none has yet"
        raise LookupError(f"no model named '{brief(typed, 80)}' has measured these rows; {known}")


def _short_forms(label: str) -> set[str]:
    """Return the label with and without its owner, and with and without its revision."""
    without_revision = label.rpartition("@")[0] or label
    return {label, without_revision, label.rpartition("/")[2], without_revision.rpartition("/")[2]}


def _listed(labels: Collection[str]) -> str:
    return brief(", ".join(sorted(labels)), 400)
