"""Not built yet."""

from premia.results import Results
from premia.steps.analysis import Analysed, Analysis
from premia.workspace import Workspace
from premia_store.artefact import Basis


class Combinations(Analysis):
    name = asset = "combinations"
    description = "Not built yet."
    tables = ()

    def own_basis(self, workspace: Workspace) -> Basis:
        return {}

    def analyse(self, workspace: Workspace, results: Results) -> Analysed:
        return Analysed()


COMBINATIONS = Combinations()
