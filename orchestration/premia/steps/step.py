"""What every step has in common."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence

import polars as pl

from premia.folder.workspace import Lineup, Workspace
from premia.steps.keys import as_in_first_release
from premia_schemas.records import Record
from premia_store.artefact import Address, Artefact, Key
from premia_store.fingerprints import fingerprint

# The test year, or None for a step that is done once for the whole study.
Year = int | None


class Step(ABC):
    name: str
    """Its artefacts' name in the store."""
    asset: str
    description: str
    needs: tuple["Step", ...] = ()
    """The steps that must be fresh before this one can be."""
    by_year = False
    was_in_first_release = False
    """Whether a result that 0.1.0 stored, under the keys it had, may still be fresh."""

    def draws_on(self, models: Lineup) -> tuple["Step", ...]:
        """The steps whose results it uses if they are fresh, and goes without if not."""
        return ()

    @abstractmethod
    def key(self, workspace: Workspace, year: Year) -> Key:
        """Everything the result depends on, by name. Asked only once the steps it needs are fresh."""

    @abstractmethod
    def build(self, workspace: Workspace, year: Year) -> None:
        """Computes the result and stores it under `key`."""

    def label(self, year: Year) -> str:
        return f"Building {self.asset}"

    def partition(self, year: Year) -> str:
        return str(year) if self.by_year else "all"

    def address(self, workspace: Workspace, year: Year) -> Address:
        if known := workspace.known_fresh.get((self.name, self.partition(year))):
            return known.address
        key = self.key(workspace, year)
        address = Address(self.name, self.partition(year), fingerprint(key))
        if self.was_in_first_release and not workspace.store.find(address):
            first = address._replace(fingerprint=fingerprint(as_in_first_release(key, workspace.settings)))
            if workspace.store.find(first):
                return first
        return address

    def save(
        self,
        workspace: Workspace,
        year: Year,
        files: Mapping[str, pl.DataFrame | bytes],
        record: Record,
        parts: Sequence[Address] = (),
    ) -> None:
        with workspace.store.transaction() as transaction:
            transaction.put(
                self.name, self.partition(year), self.key(workspace, year), files, record.model_dump(), parts
            )
        # Steps that draw on whatever is fresh may have just gone stale: those of this year, and the pooled ones.
        known, changed = workspace.known_fresh, (self.partition(year), "all")
        workspace.known_fresh = {place: known[place] for place in known if place[1] not in changed}

    def fresh(self, workspace: Workspace, year: Year = None) -> Artefact | None:
        place = (self.name, self.partition(year))
        if place in workspace.known_fresh or not all(step.fresh(workspace, year) for step in self.needs):
            return workspace.known_fresh.get(place)
        if artefact := workspace.store.find(self.address(workspace, year)):
            workspace.known_fresh[place] = artefact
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
