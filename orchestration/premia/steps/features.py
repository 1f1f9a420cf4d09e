"""Input files to the feature store, in one transaction: a bad input leaves the store as it was."""

from dataclasses import asdict
from functools import lru_cache
from pathlib import Path

import polars as pl

from premia.folder.workspace import Workspace
from premia.steps.step import Step, Year
from premia_models.splits import Split, walk_forward
from premia_schemas.errors import InputError
from premia_schemas.fitting_settings import SplitSettings
from premia_schemas.inputs import Inputs, YearRows
from premia_store.artefact import Basis
from premia_store.digests import stamps
from premia_store.features import FeatureStore
from premia_store.fingerprints import fingerprint
from premia_store.panel_years import StoredYear, feature_versions, put_year

# Raise it when the same files and settings would give another panel.
_VERSION = "4"


class BuildFeatures(Step):
    name = asset = "features"
    description = "Each stock-month's scaled characteristics and excess return, stored by calendar year."

    def basis(self, workspace: Workspace, year: Year) -> Basis:
        basis = {"the algorithm": _VERSION}
        for entry, digest in zip(workspace.input_files, workspace.input_hashes, strict=True):
            # By name and content, not by path, so that a study and its files can move.
            name = f"input {Path(entry.path).name}"
            basis[name] = fingerprint([basis.get(name), digest, entry.model_dump(exclude={"path"})])
        for section in ("reading", "universe", "features"):
            basis[f"[{section}]"] = fingerprint(getattr(workspace.settings, section).model_dump())
        return basis

    def build(self, workspace: Workspace, year: Year) -> None:
        from premia_features.panel import PanelYear, build_panel
        from premia_features.rows.stock_months import stock_months
        from premia_features.threads import one_behind
        from premia_sources.input_names import name_inputs

        settings, paths = workspace.settings, [Path(entry.path) for entry in workspace.input_files]
        inputs = workspace.read_inputs()
        for path, hashed in zip(paths, workspace.input_stamps, strict=True):
            if stamps(path) != hashed:
                raise InputError(f"{path} changed while it was being read. Run again once it is complete.")
        workspace.observer.note("Building features")
        source = stock_months(inputs, settings)
        walk_forward(source.rows_by_year, settings.split)
        described = [
            {"input": name, "layout": inputs.layouts[name], "hash": workspace.digests.of(Path(entry.path))}
            for name, entry in name_inputs(workspace.input_files).items()
        ]
        facts = {
            "raw": _raw_summary(inputs),
            "simulated": inputs.simulated,
            "horizon": settings.features.horizon,
            "notes": source.notes,
            "caveats": source.caveats,
        }
        factors = {} if inputs.factors is None else {"factors": inputs.factors}
        del inputs
        with workspace.store.transaction() as transaction:
            variables, horizon = source.macro_variables, settings.features.horizon
            years: dict[int, StoredYear] = {}

            def stage(built: PanelYear) -> None:
                years[built.year] = put_year(workspace.store, transaction, built, variables, horizon)

            with one_behind(stage) as stage_meanwhile:
                summary = build_panel(source, settings.features, stage_meanwhile)
            versions = feature_versions([stored.whole for stored in years.values()])
            tables = {
                "accounting": source.accounting,
                "features": summary.features.with_columns(version=pl.col("feature").replace_strict(versions)),
                "leak_check": summary.leak_check,
                "industry_fill": summary.industry_fill,
                "inputs": pl.DataFrame(described),
                **factors,
            }
            facts["features"], facts["macro_variables"] = list(source.sources), source.macro_variables
            facts["years"] = {number: asdict(stored) for number, stored in years.items()}
            parts = [stored.address for stored in years.values()]
            transaction.put(self.name, self.partition(year), self.basis(workspace, year), tables, facts, parts)

    def store(self, workspace: Workspace) -> FeatureStore:
        return workspace.feature_store(self.ensure(workspace))

    def splits(self, workspace: Workspace) -> dict[int, Split]:
        return dict(_splits(tuple(self.store(workspace).rows_by_year.items()), workspace.settings.split))


@lru_cache(maxsize=8)
def _splits(years: tuple[tuple[int, YearRows], ...], settings: SplitSettings) -> dict[int, Split]:
    """`plan` asks for them once for every step and year."""
    return walk_forward(dict(years), settings)


def _raw_summary(inputs: Inputs) -> dict[str, dict[str, str | int]]:
    """What was read of each kind of input, for the raw assets to show."""
    tables = {
        "raw_characteristics": inputs.characteristics.rows if inputs.characteristics else None,
        "raw_returns": inputs.returns,
        "raw_prices": inputs.prices.rows if inputs.prices else None,
        "raw_macro": inputs.macro,
        "raw_factors": inputs.factors,
    }
    summary: dict[str, dict[str, str | int]] = {}
    for asset, table in tables.items():
        if table is not None:
            dates = table["month" if "month" in table else "date"]
            summary[asset] = {"rows": len(table), "from": str(dates.min()), "to": str(dates.max())}
    return summary


FEATURES = BuildFeatures()
