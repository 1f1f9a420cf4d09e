"""The tables that explain a study's models. A share is null for a model that uses no variable of its kind."""

import pandera.polars as pa
import polars as pl

from premia_schemas.result_tables import GROUPS, figure, keyed_table, one_of

WHY_UNEXPLAINED = (
    "premia explains its own linear models, trees and networks, and weighted sums of them. Ranks and votes "
    "are no such sums, and of a model that you brought only the forecasts are kept"
)


_NAME = pa.Column(pl.String)
_MODEL = {"model": _NAME}
_YEAR = {"test_year": pa.Column(pl.Int64)}
_GROUP = {"group": one_of(*GROUPS)}
_ALTERED = {
    "method": one_of("zero", "permute"),
    "kind": one_of("characteristic", "macro", "industry"),
    "variable": _NAME,
}
_FALL = {"delta_r2": figure(), "share": figure(-1, 1)}
_SIZE = {"mean_abs": figure(0), "share": figure(0, 1), "sampled": pa.Column(pl.Int64, pa.Check.gt(0))}
_CURVE = {
    "characteristic": _NAME,
    "given": _NAME,
    "level": one_of("median", "low", "high"),
    "percentile": pa.Column(pl.Int64, pa.Check.in_range(0, 100)),
}

EXPLANATION_TABLES = {
    name: keyed_table(name, _MODEL | keys, **values)
    for name, keys, values in (
        ("importance", _ALTERED, _FALL),
        ("importance_by_group", _GROUP | _ALTERED, _FALL),
        ("importance_by_year", _YEAR | _GROUP | _ALTERED, _FALL),
        ("shap", _GROUP | {"level": one_of("predictor", "characteristic"), "name": _NAME}, _SIZE),
        ("shap_by_year", _YEAR | _GROUP | {"level": one_of("characteristic", "theme"), "name": _NAME}, _SIZE),
        ("shap_by_theme", _GROUP | {"theme": _NAME}, _SIZE),
        ("effects", _CURVE, {"effect": figure()}),
    )
}
