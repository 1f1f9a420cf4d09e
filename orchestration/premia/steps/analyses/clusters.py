"""Clusters one month's stocks, by characteristics and by SHAP vectors."""

from premia.folder.workspace import Workspace
from premia.steps.analyses.analysis import Analysed, Analysis
from premia.steps.explaining.shap import SHAP
from premia.steps.results import Results
from premia_schemas.cluster_tables import STUDY_TABLES
from premia_store.artefact import Basis
from premia_store.fingerprints import fingerprint

_VERSION = "1"


class Clusters(Analysis):
    name = asset = "clusters"
    description = "Which stocks are alike, by characteristics and by SHAP vectors, and whether industries capture that."
    tables = tuple(STUDY_TABLES.values())

    def own_basis(self, workspace: Workspace) -> Basis:
        settings = workspace.settings
        return {
            "the algorithm": f"{_VERSION} {SHAP.version}",
            "[clusters]": fingerprint(settings.clusters.model_dump()),
            "explain.orderings": str(settings.explain.orderings),
            "the seed": str(settings.seed),
        }

    def analyse(self, workspace: Workspace, results: Results) -> Analysed:
        if not workspace.settings.clusters.enabled:
            return Analysed(facts={"absent": "Set enabled = true under [clusters], and run again."})
        from premia.steps.analyses.stock_clusters import cluster_stocks

        return cluster_stocks(workspace, results)


CLUSTERS = Clusters()
