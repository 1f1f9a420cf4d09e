"""Every table that a study gives: its name, title, columns, and the part of the study that makes it.

`table`, `export`, the report, the assets and the manual's test all read `TABLES`. Each analysis declares its tables in
a module here. Returns are fractions, every R² is in percent, and an undefined figure is null.
"""

from collections.abc import Mapping
from dataclasses import replace

import polars as pl

from premia_schemas.errors import SettingsError
from premia_schemas.result_tables.clusters import CLUSTER_COLUMNS, CLUSTER_TABLES, STOCK_CLUSTER_TABLES
from premia_schemas.result_tables.ensembles import ENSEMBLE_TABLES
from premia_schemas.result_tables.evaluation import (
    COMPARISON,
    EVALUATION_TABLES,
    LARGEST_ROWS,
    SUSPICIOUS_LEAD,
    horizon_name,
    ranked_models,
    without_compounded,
)
from premia_schemas.result_tables.explanations import EXPLANATION_TABLES
from premia_schemas.result_tables.factor_models import FACTOR_MODEL_TABLES
from premia_schemas.result_tables.inference import FAMA_MACBETH, MANY_MODEL_TABLES, SHARPE_TABLES
from premia_schemas.result_tables.panel import FIT_TABLES, PANEL_TABLES
from premia_schemas.result_tables.portfolios import (
    FRENCH_FACTORS,
    PORTFOLIO_COMPARISON,
    PORTFOLIO_TABLES,
    SCENARIOS,
    UNIVERSES,
    WEIGHTINGS,
)
from premia_schemas.result_tables.schema import CONSTANT_MODEL, GROUPS, Records, TableSchema
from premia_schemas.result_tables.strategies import STRATEGY_TABLES
from premia_schemas.result_tables.sweep import SWEEP

__all__ = [
    "CLUSTER_COLUMNS", "CLUSTER_TABLES", "COMPARISON", "CONSTANT_MODEL", "FRENCH_FACTORS", "GROUPS", "LARGEST_ROWS",
    "PORTFOLIO_COMPARISON", "SCENARIOS", "SUSPICIOUS_LEAD", "TABLES", "UNIVERSES", "WEIGHTINGS", "Records",
    "TableSchema", "checked_tables", "horizon_name", "ranked_models", "table_schema", "tables_of",
    "without_compounded",
]  # fmt: skip

TABLES = {
    table.name: replace(table, source=source)
    for source, tables in {
        "features": (*PANEL_TABLES, FAMA_MACBETH),
        "models": FIT_TABLES,
        "evaluation": (*EVALUATION_TABLES, *MANY_MODEL_TABLES),
        "portfolios": (*PORTFOLIO_TABLES, *SHARPE_TABLES),
        "strategies": STRATEGY_TABLES,
        "ensembles": ENSEMBLE_TABLES,
        "factor_models": FACTOR_MODEL_TABLES,
        "explanations": EXPLANATION_TABLES,
        "clusters": STOCK_CLUSTER_TABLES,
        "sweep": (SWEEP,),
    }.items()
    for table in tables
}


def table_schema(name: str) -> TableSchema:
    if name not in TABLES:
        raise SettingsError(f"There is no table {name!r}. Choose from {', '.join(TABLES)}.")
    return TABLES[name]


def tables_of(source: str) -> list[str]:
    return [name for name, table in TABLES.items() if table.source == source]


def checked_tables(tables: Mapping[str, pl.DataFrame]) -> dict[str, pl.DataFrame]:
    """Checks those that users can read. The others only feed the report."""
    return {name: TABLES[name].checked(table) if name in TABLES else table for name, table in tables.items()}
