"""Removes the artefacts that newer ones have replaced."""

from premia.folder.workspace import Workspace
from premia.steps.plan import plan
from premia.steps.report import REPORT
from premia_store.panel_years import PANEL_YEARS


def clean(workspace: Workspace) -> tuple[int, int]:
    """Keeps what is fresh, the last good results, and the newest of anything that has no fresh version.

    Returns the number of artefacts removed, and their bytes.
    """
    store = workspace.store
    steps = [(step, task.year) for task in plan(workspace) for step in (task.step, *task.step.needs)]
    by_partition = (step.fresh(workspace, year) for step, year in steps if year or not step.by_year)
    needed = [artefact.address for artefact in by_partition if artefact]
    replaced = {(address.name, address.partition) for address in needed}
    for name, partition in store.partitions():
        wanted = name == REPORT.name or (name != PANEL_YEARS and (name, partition) not in replaced)
        if wanted:
            # The newest counts even if damaged: its sound parts will be used again when it is rebuilt.
            newest = (*store.versions(name, partition)[:1], store.latest(name, partition))
            needed += [artefact.address for artefact in newest if artefact]
    return store.remove_all_but(needed)
