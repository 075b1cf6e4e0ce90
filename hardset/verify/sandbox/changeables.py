"""Keeping the lists, dicts and sets of one call the same in both processes."""

import operator
from collections import deque
from typing import Any

CHANGEABLE = (list, dict, set, deque, bytearray)


class MutableContainers:
    """MutableContainers numbers the containers in a request and its reply, in the order in which both sides meet them.

    One that is met again crosses as its number. So a function may change its argument in place, return a part of it,
    or be given a list that holds itself.
    """

    def __init__(self) -> None:
        self.containers: list[Any] = []
        self.numbers: dict[int, int] = {}
        """Each container's number, by its `id`."""
        self._remembered: list[tuple[Any, ...]] = []

    def add(self, container: Any) -> None:
        self.numbers[id(container)] = len(self.containers)
        self.containers.append(container)

    def remember_contents(self) -> None:
        self._remembered = list(map(_contents, self.containers))

    def changes(self) -> tuple[tuple[int, Any], ...]:
        """Return the number and the contents of each container that has changed since `remember_contents`."""
        changed = []
        for number, (container, before) in enumerate(zip(self.containers, self._remembered, strict=False)):
            now = _contents(container)
            if _is_array(container):
                changed.append((number, container.copy()))
            elif len(now) != len(before) or not all(map(operator.is_, now, before)):
                changed.append((number, items_of(container)))
        return tuple(changed)

    def apply(self, changes: tuple[tuple[int, Any], ...]) -> None:
        """Repeat the other side's `changes`."""
        for number, items in changes:
            refill(self.containers[number], items)


def items_of(container: Any) -> tuple[Any, ...]:
    return tuple(container.items() if isinstance(container, dict) else container)


def refill(container: Any, items: Any) -> None:
    """Replace what a container holds. The items of a dict are pairs."""
    if _is_array(container):
        if container.flags.writeable and container.shape == items.shape:
            container[...] = items
        return
    container.clear()
    if isinstance(container, dict):
        for key, value in items:  # a Counter's `update` would count the pairs
            container[key] = value
    elif isinstance(container, set):
        container.update(items)
    else:
        container.extend(items)


def _contents(container: Any) -> tuple[Any, ...]:
    if isinstance(container, dict):
        return (*container, *container.values())
    return () if _is_array(container) else tuple(container)


def _is_array(container: Any) -> bool:
    return not isinstance(container, CHANGEABLE)
