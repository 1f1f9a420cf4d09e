"""What every step has in common."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any

import polars as pl

from premia.folder.workspace import Workspace
from premia_store.artefact import Address, Artefact, Basis
from premia_store.fingerprints import fingerprint

# The test year, or None for a step that is done once for the whole study.
Year = int | None


def changes(old: Basis, new: Basis) -> list[str]:
    return [name for name in new | old if old.get(name) != new.get(name)]


class Step(ABC):
    name: str
    """Its artefacts' name in the store."""
    asset: str
    description: str
    needs: tuple["Step", ...] = ()
    """The steps that must be fresh before this one can be."""
    by_year = False

    def draws_on(self, models: Sequence[str]) -> tuple["Step", ...]:
        """The steps whose results it uses if they are fresh, and goes without if not."""
        return ()

    @abstractmethod
    def basis(self, workspace: Workspace, year: Year) -> Basis:
        """Everything the result depends on, by name. Asked only once the steps it needs are fresh.

        The names are hashed too, so rewording one makes every stored result of the step stale.
        """

    @abstractmethod
    def build(self, workspace: Workspace, year: Year) -> None:
        """Computes the result and stores it under `basis`."""

    def label(self, year: Year) -> str:
        return f"Building {self.asset}"

    def effort(self, workspace: Workspace, year: Year) -> float:
        return 0

    def partition(self, year: Year) -> str:
        return str(year) if self.by_year else "all"

    def address(self, workspace: Workspace, year: Year) -> Address:
        if known := workspace.known_fresh.get((self.name, self.partition(year))):
            return known.address
        return Address(self.name, self.partition(year), fingerprint(self.basis(workspace, year)))

    def save(
        self,
        workspace: Workspace,
        year: Year,
        files: Mapping[str, pl.DataFrame | bytes],
        facts: Mapping[str, Any],
        parts: Sequence[Address] = (),
    ) -> None:
        with workspace.store.transaction() as transaction:
            transaction.put(self.name, self.partition(year), self.basis(workspace, year), files, facts, parts)
        # Steps that draw on whatever is fresh may have just gone stale: those of this year, and the pooled ones.
        known, changed = workspace.known_fresh, (self.partition(year), "all")
        workspace.known_fresh = {key: known[key] for key in known if key[1] not in changed}

    def fresh(self, workspace: Workspace, year: Year = None) -> Artefact | None:
        key = (self.name, self.partition(year))
        if key in workspace.known_fresh or not all(step.fresh(workspace, year) for step in self.needs):
            return workspace.known_fresh.get(key)
        if artefact := workspace.store.find(self.address(workspace, year)):
            workspace.known_fresh[key] = artefact
        return artefact

    def ensure(self, workspace: Workspace, year: Year = None) -> Artefact:
        """The fresh result, building it and what it needs if need be."""
        if artefact := self.fresh(workspace, year):
            return artefact
        for step in self.needs:
            step.ensure(workspace, year)
        if not self.fresh(workspace, year):
            with workspace.observer.task(self.label(year)):
                self.build(workspace, year)
        artefact = self.fresh(workspace, year)
        assert artefact is not None
        return artefact
