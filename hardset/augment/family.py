"""A problem and the rewrites that are being made of it."""

from collections import Counter
from collections.abc import Awaitable, Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

from hardset.augment.checks.checker import LEVELS
from hardset.augment.settings import NEED_NO_MODEL
from hardset.data.problem import Problem, Row
from hardset.data.spool import Spool
from hardset.errors import RowError
from hardset.progress import counted
from hardset.rollout.prompts import Messages
from hardset.rollout.sampler import Sampler
from hardset.rollout.scheduler import schedule

Work = Literal["certify", "write", "check"]


@dataclass
class Draft:
    """A draft is one wanted rewrite. Once it is `done`, `child` is what came of it, if anything did."""

    aspect: str
    variant: int
    state: Literal["due", "written", "done"] = "due"
    child: Problem | None = None
    failed: list[Row] = field(default_factory=list)
    dialogue: Messages = field(default_factory=list)
    """The failed replies, each with what the reformulator was told of it."""
    reply: str = ""
    rest_is_sound: bool = False
    """Whether the child's sub-problem is all that is in doubt."""
    level: int | None = None
    """The level of the certified step, where that is not drawn from the settings' levels."""

    @property
    def step(self) -> str:
        """Return the last step of the aspect: `certified` for `term+certified`."""
        return self.aspect.rpartition("+")[2]

    @property
    def rows(self) -> list[Row]:
        """Return the failed attempts, and then the child if there is one."""
        if self.child:
            return [*self.failed, Row(self.child)]
        return list(self.failed)

    @property
    def next_work(self) -> Work | None:
        """Return the work that the draft needs next, or None if it is done."""
        if self.state == "due":
            return "certify" if self.step in NEED_NO_MODEL else "write"
        return "check" if self.state == "written" else None

    def drop(self, fault: RowError) -> None:
        """Count the child among the failed attempts, which leaves the draft done and without one."""
        assert self.child
        self.failed.append(Row(self.child, fault))
        self.child, self.state = None, "done"


@dataclass
class Family:
    """A family holds a problem and the drafts of its rewrites."""

    parent: Problem
    fault: RowError | None
    drafts: list[Draft] = field(default_factory=list)
    """The wanted rewrites, each after the one that it builds on."""

    def base(self, draft: Draft) -> Problem | None:
        """Return the problem that the draft's last step is applied to, or None if that is not there yet."""
        if not (earlier := draft.aspect.rpartition("+")[0]):
            return self.parent
        done = (each for each in self.drafts if each.state == "done" and each.variant == draft.variant)
        return next((each.child for each in done if each.aspect == earlier), None)

    def hidden(self, draft: Draft) -> list[str]:
        """Return the values that the steps before the draft's hid."""
        return [
            child.subproblem["value"]
            for other, child in self.kept()
            if child.subproblem and other.variant == draft.variant and draft.aspect.startswith(f"{other.aspect}+")
        ]

    def waiting(self, work: Work) -> Iterator[tuple[Draft, Problem]]:
        """Give each draft that is ready for this work, with the problem that it builds on."""
        for draft in self.drafts:
            if draft.next_work == work and (base := self.base(draft)):
                yield draft, base

    def adopt(self, draft: Draft, child: Problem) -> None:
        """Make this the draft's child. However many steps led to it, a rewrite is the original's child."""
        draft.child = replace(child, parent_id=self.parent.id, aspect=draft.aspect)

    def take_back(self, is_wanted: Callable[[Row], bool]) -> None:
        """Make children again of the failed attempts that a person has kept."""
        for draft in list(self.drafts):
            for row in list(filter(is_wanted, draft.failed)):
                draft.failed.remove(row)
                if draft.child:
                    self.drafts.append(Draft(draft.aspect, draft.variant, "done", row.problem))
                else:
                    draft.child = row.problem

    def kept(self) -> list[tuple[Draft, Problem]]:
        """Return each draft that has a child, with that child."""
        return [(draft, draft.child) for draft in self.drafts if draft.child]


def no_surer_than(base: Problem, child: Problem) -> Problem:
    """Return the child with its preservation no stronger than that of `base`.

    This is for a child whose evidence is only that it equals `base`.
    """
    if not (base.aspect and base.preservation and child.preservation):
        return child
    return replace(
        child,
        preservation=min(base.preservation, child.preservation, key=LEVELS.index),
        preservation_evidence=f"{child.preservation_evidence}. Before that step: {base.preservation_evidence}",
    )


class Families:
    """This holds all the families, on disk.

    Each sweep does one kind of work, so that two models are never needed at once.
    """

    def __init__(self, scratch: Path, families: Iterable[Family]) -> None:
        self._scratch = scratch
        self._spool: Spool[Family] = Spool(scratch)
        self.waiting: Counter[Work] = Counter()
        for family in families:
            self._put(family)

    def sweep(self, label: str, work: Callable[[Iterable[Family]], Iterable[Family]]) -> None:
        """Pass every family through work that needs no model."""
        old = self._turn_over()
        for family in work(counted(label, old.drain(), old.count)):
            self._put(family)
        old.close()

    def sweep_with(self, sampler: Sampler, label: str, work: Callable[[Family], Awaitable[None]]) -> None:
        """Pass every family through work that samples from a model, many families at once."""

        async def worked(family: Family) -> Family:
            await work(family)
            return family

        old = self._turn_over()
        schedule(sampler, old.drain(), worked, self._put, label=label, total=old.count, scratch=self._scratch)
        old.close()

    def drain(self) -> Iterator[Family]:
        return self._spool.drain()

    def close(self) -> None:
        self._spool.close()

    def _turn_over(self) -> Spool[Family]:
        """Start an empty spool for the results of a sweep, and return the full one."""
        old, self._spool, self.waiting = self._spool, Spool(self._scratch), Counter()
        return old

    def _put(self, family: Family) -> None:
        self._spool.append(family)
        self.waiting.update(work for work in ("certify", "write", "check") if any(family.waiting(work)))
