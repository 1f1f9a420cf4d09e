"""Every table that a study gives: its name, title, columns, and the part of the study that makes it.

`table`, `export`, the report, the assets and the manual's test all read `TABLES`. Returns are fractions, every R² is
in percent, and an undefined figure is null.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import polars as pl

from premia_schemas.errors import SettingsError

if TYPE_CHECKING:
    import pandera.polars as pa

CONSTANT_MODEL = "mean"
GROUPS = ("all", "top", "bottom")
LARGEST_ROWS = 10
"""How many rows `r2_without_largest` leaves out."""
SUSPICIOUS_LEAD = 2.0
"""Points of monthly R² above the constant's. The best of Gu, Kelly and Xiu's models has 0.40 in all."""
WEIGHTINGS = ("equal", "value")
UNIVERSES = ("all", "no_microcaps")
SCENARIOS = ("base", "late", "delisting")
FRENCH_FACTORS = ("mkt_rf", "smb", "hml", "rmw", "cma", "mom")

# What a study calls the tables of a clustering, and their columns.
CLUSTER_TABLES = {
    "members": "clusters",
    "summary": "cluster_summary",
    "profiles": "cluster_profiles",
    "cross": "cluster_industries",
    "gap": "cluster_gap",
    "maps": "cluster_maps",
}
CLUSTER_COLUMNS = {"name": "stock", "label": "industry", "label_share": "industry_share", "rows": "stocks"}

Records = Iterable[tuple[object, ...]]


def horizon_name(months: int) -> str:
    return {1: "monthly", 12: "annual"}.get(months, f"{months}-month")


def ranked_models(r2: pl.DataFrame) -> list[str]:
    """The models of an `r2` table other than the constant, the most accurate first."""
    scores = without_compounded(r2).filter(pl.col("model") != CONSTANT_MODEL, group="all").drop_nulls("r2")
    return scores.sort("r2", descending=True, maintain_order=True)["model"].to_list()


def without_compounded(r2: pl.DataFrame) -> pl.DataFrame:
    """A thesis study stored by 0.1.0 has the compounded figure in `r2`. It leaks, and so supports no finding."""
    return r2.remove(horizon="compounded")


@dataclass(frozen=True)
class ColumnSchema:
    dtype: Any
    low: float | None = None
    high: float | None = None
    choices: tuple[str, ...] = ()
    nullable: bool = False


@dataclass(frozen=True)
class TableSchema:
    name: str
    title: str
    keys: Mapping[str, ColumnSchema]
    """The first columns. No two rows agree on all of them."""
    values: Mapping[str, ColumnSchema] = field(default_factory=dict)
    needs: str = ""
    """What a study must have for the table to be made, if not every study can."""
    has_more_columns: bool = False
    """Whether columns named after the study's own features or factors follow."""
    source: str = ""
    """features, models, or the analysis that makes it."""

    @property
    def columns(self) -> dict[str, ColumnSchema]:
        return {**self.keys, **self.values}

    @property
    def types(self) -> dict[str, Any]:
        return {name: column.dtype for name, column in self.columns.items()}

    def of(self, records: Records) -> pl.DataFrame:
        """The table with these rows, checked."""
        return self.checked(pl.DataFrame(list(records), self.types, orient="row"))

    def stacked(self, parts: Mapping[tuple[str, ...], pl.DataFrame]) -> pl.DataFrame:
        """The table of these frames, each with its key in the first columns, checked."""
        keyed = [
            rows.with_columns(pl.lit(value).alias(name) for name, value in zip(self.keys, key, strict=False))
            for key, rows in parts.items()
        ]
        return self.checked(pl.concat(keyed, rechunk=True).select(*self.columns)) if keyed else self.of(())

    def checked(self, table: pl.DataFrame) -> pl.DataFrame:
        from premia_schemas.validation import validate

        validate(table, self.pandera, "A result")
        return table

    @cached_property
    def pandera(self) -> "pa.DataFrameSchema":
        # Imported here, since it would double the time of a command that only reads.
        import pandera.polars as pa

        def checks(column: ColumnSchema) -> Iterable[pa.Check]:
            if column.dtype == pl.Float64:
                # pandera lets infinity through unless told otherwise.
                yield pa.Check(lambda data: data.lazyframe.select(pl.col(data.key).is_finite()), name="finite")
            if column.low is not None:
                yield pa.Check.ge(column.low)
            if column.high is not None:
                yield pa.Check.le(column.high)
            if column.choices:
                yield pa.Check.isin(column.choices)

        columns = {
            name: pa.Column(column.dtype, list(checks(column)), nullable=column.nullable)
            for name, column in self.columns.items()
        }
        exact = not self.has_more_columns
        return pa.DataFrameSchema(columns, name=self.name, unique=list(self.keys), strict=exact, ordered=exact)


def _figure(low: float | None = None, high: float | None = None) -> ColumnSchema:
    return ColumnSchema(pl.Float64, low, high, nullable=True)


def _one_of(*choices: str) -> ColumnSchema:
    return ColumnSchema(pl.String, choices=choices)


def _optional(column: ColumnSchema) -> ColumnSchema:
    return replace(column, nullable=True)


def _all(column: ColumnSchema, *names: str) -> dict[str, ColumnSchema]:
    return dict.fromkeys(names, column)


_TEXT, _DATE, _FLAG = ColumnSchema(pl.String), ColumnSchema(pl.Date), ColumnSchema(pl.Boolean)
_WHOLE, _COUNT, _INDUSTRY = ColumnSchema(pl.Int64), ColumnSchema(pl.Int64, 0), ColumnSchema(pl.Int16, nullable=True)
_FIGURE, _R2, _SHARE, _CORRELATION = _figure(), _figure(high=100), _figure(0, 1), _figure(-1, 1)
_MODEL, _YEAR, _MONTH, _STOCK = {"model": _TEXT}, {"test_year": _WHOLE}, {"month": _DATE}, {"stock": _TEXT}
_PAIR, _GROUP = _all(_TEXT, "model_a", "model_b"), {"group": _one_of(*GROUPS)}
_TEST = {"statistic": _FIGURE, "p": _SHARE, "p_holm": _SHARE}

_FEATURES = (
    TableSchema("accounting", "What became of each input's rows", _all(_TEXT, "input", "outcome"), {"rows": _COUNT}),
    TableSchema("inputs", "Input files", {"input": _TEXT}, {"layout": _TEXT, "hash": _optional(_TEXT)}),
    TableSchema(
        "features",
        "Features",
        {"feature": _TEXT},
        _all(_TEXT, "meaning", "theme", "source")
        | {"coverage": _SHARE, **_all(_optional(_DATE), "first_month", "last_month"), "version": _TEXT},
    ),
    TableSchema(
        "leak_check",
        "Each feature's rank correlation with its own month's return",
        {"feature": _TEXT},
        {"months": _COUNT, "rank_correlation": _FIGURE},
        has_more_columns=True,
    ),
    TableSchema(
        "panel",
        "The panel",
        _STOCK | _MONTH,
        {"excess_return": _FIGURE, "market_cap": _FIGURE, "industry": _INDUSTRY},
        has_more_columns=True,
    ),
    TableSchema("macro", "The macro state as each month began", _MONTH, {"rf": _FIGURE}, has_more_columns=True),
    TableSchema(
        "industry_fill",
        "Filled industry codes",
        _MONTH,
        _all(_COUNT, "stocks", "missing", "filled", "held_out", "right", "right_by_commonest"),
    ),
)

_MODELS = (
    TableSchema(
        "fits",
        "Fits",
        _MODEL | _YEAR,
        {"fingerprint": _optional(_TEXT), "fitted_at": ColumnSchema(pl.Datetime("us", "UTC"))}
        | {"seconds": _figure(0), "validation_mse": _figure(0), "settings": _TEXT, "features": _TEXT},
    ),
    TableSchema("forecasts", "Forecasts", _MODEL | _STOCK | _MONTH, _all(_FIGURE, "forecast", "excess_return")),
)

_EVALUATION = (
    TableSchema(
        "split",
        "Training, validation and test years",
        _YEAR,
        _all(_WHOLE, "first_training_year", "first_validation_year")
        | _all(_COUNT, "training_rows", "validation_rows", "test_rows"),
        needs="a walk-forward",
    ),
    TableSchema("r2", "Out-of-sample R² (%)", _MODEL | {"horizon": _TEXT} | _GROUP, {"r2": _R2, "rows": _COUNT}),
    TableSchema(
        "r2_within",
        "R² within the month (%), and Lewellen's slope",
        _MODEL,
        {"r2": _R2, "slope": _FIGURE, "slope_se": _figure(0)},
    ),
    TableSchema("r2_by_year", "Out-of-sample R² by test year (%)", _MODEL | _YEAR, {"r2": _R2}),
    TableSchema("r2_by_decade", "Out-of-sample R² by decade (%)", _MODEL | {"decade": _WHOLE}, {"r2": _R2}),
    TableSchema(
        "r2_over_mean",
        "R² over the constant forecast, with its 95% interval (%)",
        _MODEL,
        _all(_R2, "r2", "low", "high"),
        needs=f"the constant forecast, {CONSTANT_MODEL}",
    ),
    TableSchema(
        "r2_without_largest", "R² without the largest returns (%)", _MODEL, {"r2": _R2, "largest_share": _SHARE}
    ),
    TableSchema(
        "r2_compounded",
        "R² of compounded forecasts (%), which leaks",
        _MODEL | _GROUP,
        {"r2": _R2, "rows": _COUNT},
        needs="compounded = true under [evaluation], and a horizon of one month",
    ),
    TableSchema(
        "rank_correlation",
        "Rank correlation with returns",
        _MODEL,
        {"rank_correlation": _CORRELATION, "months": _COUNT, "t": _FIGURE},
    ),
    TableSchema("dm", "Diebold-Mariano tests: positive favours model b", _PAIR, _TEST | {"months": _COUNT}),
)

_PORTFOLIO = _MODEL | {"weighting": _one_of(*WEIGHTINGS), "universe": _one_of(*UNIVERSES)}
_SCENARIO, _DECILE = _PORTFOLIO | {"scenario": _one_of(*SCENARIOS)}, {"decile": ColumnSchema(pl.Int64, 1, 10)}
_PERFORMANCE = {"mean": _FIGURE, "volatility": _figure(0), "sharpe": _FIGURE}
_PORTFOLIOS = (
    TableSchema(
        "portfolios",
        "Decile portfolios by month",
        _PORTFOLIO | _MONTH | _DECILE,
        {"excess_return": _FIGURE, "forecast": _FIGURE, "stocks": _figure(0)},
    ),
    TableSchema("decile_summary", "Decile portfolios", _PORTFOLIO | _DECILE, {"forecast": _FIGURE} | _PERFORMANCE),
    TableSchema(
        "long_short",
        "Long-short returns by month",
        _SCENARIO | _MONTH,
        {"spread": _FIGURE, "turnover": _figure(0), "net_spread": _FIGURE, "missing_returns": _COUNT},
    ),
    TableSchema(
        "portfolio_summary",
        "Long-short portfolios",
        _SCENARIO,
        {"months": _COUNT, **_PERFORMANCE, "t": _FIGURE, "max_drawdown": _SHARE, "worst_month": _FIGURE}
        | {"turnover": _figure(0), **_all(_FIGURE, "net_mean", "net_sharpe", "net_t")}
        | {"break_even_bps": _figure(0), "missing_returns": _COUNT},
    ),
    TableSchema(
        "alphas",
        "Factor alphas of the long-short portfolios",
        _PORTFOLIO | {"factors": _TEXT},
        {"months": _COUNT, "alpha": _FIGURE, "t": _FIGURE, "r2": _R2} | _all(_FIGURE, *FRENCH_FACTORS),
        needs="monthly factor returns among the inputs, such as French's three or five factors",
        has_more_columns=True,
    ),
)

_ENSEMBLES = (
    TableSchema(
        "hit_rates",
        "Hit rates (%)",
        _MODEL,
        {"hit_rate": _figure(0, 100), "standard_error": _figure(0), "months": ColumnSchema(pl.Int32, 0)},
        needs="a test row with a return",
    ),
    TableSchema(
        "model_correlations",
        "Correlations between the models",
        _PAIR,
        _all(_CORRELATION, "errors", "forecasts", "gains"),
        needs="returns and two models besides the constant and the ensembles",
    ),
    TableSchema(
        "ensemble_weights",
        "The ensembles' weights",
        _MODEL | _YEAR | {"member": _TEXT},
        {"weight": _FIGURE, "best": _FLAG},
        needs="an ensemble other than distil",
    ),
    TableSchema(
        "distillation",
        "distil against its teacher",
        _YEAR,
        {"teacher": _TEXT, **_all(_CORRELATION, "correlation", "within_month")}
        | _all(_COUNT, "student_bytes", "teacher_bytes")
        | _all(_figure(0), "student_seconds", "teacher_seconds"),
        needs="distil and its teacher",
    ),
)

_ALTERED = {
    "method": _one_of("zero", "permute"),
    "kind": _one_of("characteristic", "macro", "industry"),
    "variable": _TEXT,
}
_FALL = {"delta_r2": _FIGURE, "share": _CORRELATION}
_SIZE = {"mean_abs": _figure(0), "share": _SHARE, "sampled": ColumnSchema(pl.Int64, 1)}
_EXPLANATIONS = (
    TableSchema("importance", "Importance: the fall in R² (points)", _MODEL | _ALTERED, _FALL),
    TableSchema("importance_by_group", "Importance by size group", _MODEL | _GROUP | _ALTERED, _FALL),
    TableSchema("importance_by_year", "Importance by test year", _MODEL | _YEAR | _GROUP | _ALTERED, _FALL),
    TableSchema(
        "shap",
        "Mean absolute SHAP values",
        _MODEL | _GROUP | {"level": _one_of("predictor", "characteristic"), "name": _TEXT},
        _SIZE,
    ),
    TableSchema(
        "shap_by_year",
        "Mean absolute SHAP values by test year",
        _MODEL | _YEAR | _GROUP | {"level": _one_of("characteristic", "theme"), "name": _TEXT},
        _SIZE,
    ),
    TableSchema("shap_by_theme", "Mean absolute SHAP values by theme", _MODEL | _GROUP | {"theme": _TEXT}, _SIZE),
    TableSchema(
        "effects",
        "Marginal effects",
        _MODEL
        | _all(_TEXT, "characteristic", "given")
        | {"level": _one_of("median", "low", "high"), "percentile": ColumnSchema(pl.Int64, 0, 100)},
        {"effect": _FIGURE},
    ),
)

_SPACE = {"space": _one_of("characteristics", "shap")}
_CLUSTER = _SPACE | {"cluster": _COUNT}
_CLUSTERS = (
    TableSchema(
        "clusters",
        "Each stock's cluster",
        _SPACE | _MONTH | _STOCK,
        {"cluster": _COUNT, "distance": _figure(0), "industry": _INDUSTRY, "forecast": _FIGURE},
    ),
    TableSchema(
        "cluster_summary",
        "Clusters",
        _CLUSTER,
        {"stocks": _COUNT, "share": _SHARE, "examples": _TEXT, "industry": _INDUSTRY}
        | {"industry_share": _SHARE, "forecast": _FIGURE},
    ),
    TableSchema(
        "cluster_profiles", "Cluster profiles", _CLUSTER | {"variable": _TEXT}, _all(_FIGURE, "mean", "standing")
    ),
    TableSchema("cluster_industries", "Clusters by industry", _CLUSTER | {"industry": _INDUSTRY}, {"stocks": _COUNT}),
    TableSchema(
        "cluster_gap",
        "The gap statistic",
        _SPACE | {"k": _COUNT},
        _all(_FIGURE, "log_w", "gap", "s") | {"chosen": _FLAG},
    ),
    TableSchema("cluster_maps", "Maps of the stocks", _SPACE | {"map": _TEXT} | _STOCK, _all(_FIGURE, "x", "y")),
)

TABLES = {
    table.name: replace(table, source=source)
    for source, tables in {
        "features": _FEATURES,
        "models": _MODELS,
        "evaluation": _EVALUATION,
        "portfolios": _PORTFOLIOS,
        "ensembles": _ENSEMBLES,
        "explanations": _EXPLANATIONS,
        "clusters": _CLUSTERS,
    }.items()
    for table in tables
}

# What `compare` gives.
COMPARISON = TableSchema("comparison", "Two studies", _MODEL, {"rows": _COUNT, "r2_a": _R2, "r2_b": _R2} | _TEST)
PORTFOLIO_COMPARISON = TableSchema(
    "portfolio_comparison",
    "Two studies' portfolios",
    _MODEL,
    {"weighting": _one_of(*WEIGHTINGS)} | _all(_FIGURE, "sharpe_a", "sharpe_b", "spread_t"),
)


def table_schema(name: str) -> TableSchema:
    if name not in TABLES:
        raise SettingsError(f"There is no table {name!r}. Choose from {', '.join(TABLES)}.")
    return TABLES[name]


def tables_of(source: str) -> list[str]:
    return [name for name, table in TABLES.items() if table.source == source]


def checked_tables(tables: Mapping[str, pl.DataFrame]) -> dict[str, pl.DataFrame]:
    """Checks those that users can read. The others only feed the report."""
    return {name: TABLES[name].checked(table) if name in TABLES else table for name, table in tables.items()}
