"""Taking each draft from wanted to done: certified by sympy, or written and checked by models."""

import asyncio
from collections.abc import Iterable, Iterator
from dataclasses import replace

from hardset.augment import mqr
from hardset.augment.checks.checker import TEXT_ONLY, Checker
from hardset.augment.family import Draft, Families, Family, no_surer_than
from hardset.augment.settings import AugmentSettings
from hardset.data.problem import Problem
from hardset.errors import RowError
from hardset.rollout.session import Session
from hardset.rollout.streams import SELECT


class Drafter:
    """A drafter makes the wanted rewrites, with sympy or with models."""

    def __init__(self, session: Session, settings: AugmentSettings, certified_version: int) -> None:
        self._settings, self._version = settings, certified_version
        self._models = _Models(session, settings) if settings.needs_reformulator else None

    def complete(self, families: Families) -> None:
        """Sweep the families until no draft waits to be certified, written or checked."""
        models = self._models
        while families.waiting:
            if families.waiting["certify"]:
                families.sweep("augment (certifying)", self._certified)
            elif models and families.waiting["write"]:
                families.sweep_with(models.reformulator, "augment (rewriting)", models.write)
            elif models:
                families.sweep_with(models.checker.solver.sampler, "augment (checking)", models.check)

    def _certified(self, families: Iterable[Family]) -> Iterator[Family]:
        from hardset.augment.certified.substitute import HidingOptions, certified_child  # sympy is slow to import

        for family in families:
            for draft, base in family.waiting("certify"):
                levels = self._settings.levels if draft.level is None else [draft.level]
                hiding = HidingOptions(levels, family.parent, draft.step == "nested", version=self._version)
                if child := certified_child(base, hiding, f"{self._settings.seed}/{draft.variant}"):
                    family.adopt(draft, no_surer_than(base, child))
                draft.state = "done"
            yield family


class _Models:
    """This holds the reformulator, which writes rewrites, and the checker, which tests them."""

    def __init__(self, session: Session, settings: AugmentSettings) -> None:
        self._settings = settings
        self.reformulator = session.sampler(settings, "reformulator")
        self.checker = Checker(session.solver(settings.checker, "checker"), settings.checker)

    async def write(self, family: Family) -> None:
        await asyncio.gather(*(self._write(family, draft, base) for draft, base in family.waiting("write")))

    async def check(self, family: Family) -> None:
        await asyncio.gather(*(self._check(family, draft) for draft, _ in family.waiting("check")))

    async def _write(self, family: Family, draft: Draft, base: Problem) -> None:
        """Ask the reformulator for a rewrite of `base`, until its text passes or the retries are spent."""
        request = mqr.request(base, draft.step, draft.variant, self._settings)
        # A template may have no theme, so each variant has a stream of its own.
        stream = f"{SELECT}/{draft.variant}" if draft.variant else SELECT
        while draft.state == "due":
            asked = [*request, *draft.dialogue]
            try:
                (reply,) = await self.reformulator.sample(asked, 1, stream)
            except RowError as error:
                family.adopt(draft, base.child(draft.step, ""))
                draft.drop(error)
                return
            child, fault, is_verbatim = mqr.read_reply(
                base, draft.step, reply, asked, family.hidden(draft), self._settings
            )
            if not fault:
                child = replace(child, preservation="undetermined", preservation_evidence=TEXT_ONLY)
            family.adopt(draft, child)
            draft.reply = reply.text
            draft.rest_is_sound = is_verbatim and (base is family.parent or base.preservation != "undetermined")
            draft.state = "written" if self._settings.checker.rollouts else "done"
            if fault:
                self._refute(draft, fault)

    async def _check(self, family: Family, draft: Draft) -> None:
        assert draft.child
        draft.child, fault = await self.checker.check(family.parent, draft.child, draft.rest_is_sound)
        draft.state = "done"
        if fault and draft.child.preservation == "refuted":
            self._refute(draft, fault)
        elif fault:
            draft.drop(fault)

    def _refute(self, draft: Draft, fault: RowError) -> None:
        """Drop the draft's child. If a retry is left, make the draft due again, with feedback on what was wrong."""
        draft.drop(fault)
        if len(draft.failed) <= self._settings.retries:
            draft.dialogue += mqr.feedback(draft.reply, fault, self._settings)
            draft.state = "due"
