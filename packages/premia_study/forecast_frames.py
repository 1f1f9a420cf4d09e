"""Scores and trades any table of forecasts and returns, with the code that a study uses."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from premia_evaluation import evaluate as score
from premia_evaluation.portfolios import backtest as trade
from premia_evaluation.sharpe import sharpe_tests
from premia_schemas.accounting import RowAccounting
from premia_schemas.errors import InputError, SettingsError
from premia_schemas.input_settings import InputFile
from premia_schemas.inputs import FIRST_NAMED_INDUSTRY, Inputs
from premia_schemas.panel_settings import FeatureSettings, PanelSettings
from premia_schemas.portfolio_settings import PortfolioSettings
from premia_schemas.records import AnalysisRecord
from premia_schemas.result_tables import CONSTANT_MODEL, TABLES, table_schema
from premia_sources.any_table.opening import open_table
from premia_sources.cells.codes import StockNames, parse_exchanges
from premia_sources.column_names import IDENTIFIERS, bare_name, plain_name
from premia_sources.fields import Field, Label
from premia_sources.repeats import collapse_repeats
from premia_sources.return_values import check_unit
from premia_sources.source import Source
from premia_study.display import notebook_view
from premia_study.entries import Entries, as_entry, as_list, read_files
from premia_study.given import leak_caveats, oversized, refuse_leaking_forecasts
from premia_study.named_tables import NamedTables
from premia_study.results import headline, missing_table
from premia_study.settings import COLUMN_NAMES, validated
from premia_study.strategies import NEUTRAL_KINDS, frame_blocks, with_industries_named
from premia_study.system import explaining_os_errors

_FORECAST_NAMES = ("forecast", "prediction", "predicted", "pred", "yhat", "expectedreturn")
_KEYS = ["stock", "month"]
_ROLES = ("stock", "date", "market_cap", "exchange", "industry", "traded_value", "bid_ask_spread")
# Added to the name of a model such as value, so that it cannot clash with one of premia's columns.
_SET_APART = " (as named)"


class _Given(NamedTuple):
    rows: pl.DataFrame
    """With a column for each model."""
    models: list[str]
    accounting: pl.DataFrame
    earlier: pl.DataFrame
    """The rows before the first month that has forecasts."""
    features: Mapping[str, str]
    """Each one's column."""
    industry_names: dict[int, str]


@dataclass(frozen=True, repr=False)
class ScoredForecasts(NamedTables):
    """What `evaluate` and `backtest` return: tables by name, as `table("r2")` or `["r2"]`, and `notes`."""

    tables: dict[str, pl.DataFrame]
    summary: pl.DataFrame
    notes: list[str]

    def table(self, name: str) -> pl.DataFrame:
        if name not in self.tables:
            schema = table_schema(name)
            known = AnalysisRecord(why_no_tables="" if schema.needs else f"Choose from {', '.join(self.tables)}.")
            raise missing_table(schema, known)
        return self.tables[name]

    def __repr__(self) -> str:
        return "\n".join([str(self.summary), f"Tables: {', '.join(self.tables)}", *self.notes])

    def _repr_html_(self) -> str:
        return notebook_view(f"Tables: {', '.join(self.tables)}", {"": self.summary}, self.notes)


def evaluate(
    forecasts: Any, models: Sequence[str] | str | None = None, *, horizon: int = 1, **columns: str
) -> ScoredForecasts:
    """Out-of-sample accuracy: R², rank correlations and Diebold-Mariano tests.

    R² = 1 − Σ(r − r̂)² / Σr², pooled over all rows and not demeaned (Gu, Kelly and Xiu 2020). Tests take months as
    their sample, with Newey-West errors.

    Args:
        forecasts: A frame or path with a row for each stock and month: the return earned over that month, and the
            forecasts of it. Either one column a model, or the columns `model` and `forecast`, as in a study's table
            `forecasts`.
        models: The columns of forecasts. By default `forecast` or `prediction`, or else every other column.
        horizon: How many months each return spans.
        **columns: Your names for `stock`, `date`, `ret` and `market_cap`, if they are not usual ones.

    Example:
        >>> premia.evaluate(result.table("forecasts")).table("r2")
    """
    horizon = validated(FeatureSettings, {"horizon": horizon}).horizon
    rows, names, accounting, *_ = _read(forecasts, models, columns)
    for name in names:
        if sizes := oversized(rows, name):
            raise InputError(
                f"The forecasts of {name} are {sizes}. Give both as decimals. For a score that only ranks stocks, "
                "use premia.backtest."
            )
    tables = _under_given_names(score(rows, names, compounded=False, horizon=horizon))
    limit, notes = FeatureSettings().leak_threshold, _dropped(accounting)
    for model, correlation in tables["rank_correlation"].select("model", "rank_correlation").rows():
        notes += leak_caveats(model, correlation, limit)
    return ScoredForecasts(tables | {"accounting": accounting}, headline(tables), notes)


def backtest(
    forecasts: Any,
    models: Sequence[str] | str | None = None,
    *,
    factors: Any = None,
    features: Sequence[str] | str = (),
    **options: Any,
) -> ScoredForecasts:
    """Decile and long-short portfolios, sorted afresh each month on each model's forecasts, and the strategies.

    The spread is the top tenth's return less the bottom tenth's. Its Sharpe ratio is √12 × mean / standard deviation,
    and the net spread is less cost × Σ|weight − last month's drifted weight|.

    Args:
        forecasts: As for `evaluate`, with one-month returns. Any score that ranks the stocks will do. A column
            `market_cap`, as it was when the month began, gives value weights. `industry`, `traded_value` and
            `bid_ask_spread` serve the strategies, as do the returns of months before the first forecast.
        models: As for `evaluate`.
        factors: Factor returns for alphas, as a frame or a path.
        features: Columns of characteristics, known when the month began, for the risk model.
        **options: Settings of `[portfolios]`, such as `cost_bps`, and your names for columns as for `evaluate`.

    Example:
        >>> premia.backtest(result.table("forecasts"), cost_bps=10).table("portfolio_summary")
    """
    chosen = {name: options.pop(name) for name in PortfolioSettings.model_fields if name in options}
    settings = validated(PortfolioSettings, chosen)
    neutral_features = [name for name in settings.neutral if name not in NEUTRAL_KINDS]
    wanted = dict.fromkeys([*map(plain_name, as_list(features)), *neutral_features])
    given = _read(forecasts, models, options, {name: f"Feature {name}" for name in wanted})
    rows, names, accounting, *_ = given
    read = Inputs() if factors is None else _read_factors(factors)
    found = trade(rows, names, settings, read.factors, (), read.factor_models)
    traded, notes = _strategies(given, settings)
    tables = _under_given_names(found.tables | sharpe_tests(found.tables["long_short"], {}) | traded)
    summary = tables["portfolio_summary"].filter(universe="all", scenario="base")
    shown = summary.select("model", "weighting", "months", "mean", "sharpe", "t", "turnover", "net_sharpe")
    return ScoredForecasts(
        tables | {"accounting": accounting}, shown, [*_dropped(accounting), *found.record.caveats, *notes]
    )


def _strategies(given: _Given, settings: PortfolioSettings) -> tuple[dict[str, pl.DataFrame], list[str]]:
    models = [model for model in given.models if model != CONSTANT_MODEL]
    if not models or not settings.strategies:
        return {}, []
    from premia_evaluation.strategies.tables import run_strategies

    tables, record = run_strategies(
        frame_blocks(given.rows, given.earlier, models, given.features, settings), models, settings
    )
    tables["attribution"] = with_industries_named(tables["attribution"], given.industry_names)
    return {name: table for name, table in tables.items() if name in TABLES}, [*record.costs, *record.caveats]


def _under_given_names(tables: Mapping[str, pl.DataFrame]) -> dict[str, pl.DataFrame]:
    models = pl.selectors.by_name("model", "model_a", "model_b", require_all=False)
    return {name: table.with_columns(models.str.strip_suffix(_SET_APART)) for name, table in tables.items()}


def _read_factors(table: Any) -> Inputs:
    with explaining_os_errors():
        found = Entries.drafted([{"role": "factors", **as_entry(table, "factors")}])
        return read_files([validated(InputFile, found.entries[0])], PanelSettings(), frames=found.frames)


def _dropped(accounting: pl.DataFrame) -> list[str]:
    dropped = accounting.filter(pl.col("outcome").str.starts_with("dropped"))
    return [f"{count:,} rows were {outcome}." for _, outcome, count in dropped.rows()]


def _read(
    table: Any,
    models: Sequence[str] | str | None,
    columns: Mapping[str, str],
    features: Mapping[str, str] | None = None,
) -> _Given:
    features = features or {}
    if unknown := columns.keys() - {"ret", *_ROLES}:
        raise SettingsError(f"There is no argument {min(unknown)}. Columns are named with ret, {', '.join(_ROLES)}.")
    with explaining_os_errors():
        opened, counts = open_table(table, _FORECAST_NAMES, None), RowAccounting()
        entry = validated(InputFile, {"path": opened.name, "role": "characteristics", "columns": columns})
        source = Source(opened.name, opened, entry, counts, StockNames())
        fields, values = _fields(source, as_list(models), features)
        blocks = source.read_some(fields | {name: source.number(column) for name, column in values.items()})
    check_unit(source, _return_column(source), blocks)
    collapse_repeats(blocks, [*_KEYS, *fields.keys() & {"model"}], counts)
    rows = pl.concat(blocks).rename({"ret": "excess_return", "exchange": "Exchange"}, strict=False)
    described = [name for name in ("excess_return", "Exchange", *_ROLES[2:], *features.values()) if name in rows]
    wide, names, lines_a_row = rows.select(*_KEYS, *described, *values), list(values), 1
    if "model" in fields:
        names = rows["model"].unique(maintain_order=True).to_list()
        _check_names(names)
        wide, lines_a_row = _widened(source, rows, described, next(iter(values)), names), len(names)
    complete = wide.drop_nulls(names)
    if complete.is_empty() or not complete["excess_return"].count():
        raise InputError(f"{source.name} has no row with a return and a forecast from each of {', '.join(names)}.")
    counts.drop(source.name, "not every model has a forecast for it", len(rows) - lines_a_row * len(complete))
    outcome = pl.when(pl.col("excess_return").is_null()).then(pl.lit("kept, not scored: no return"))
    for _ in range(lines_a_row):
        counts.count(complete.lazy().with_columns(input=pl.lit(source.name)), outcome.otherwise(pl.lit("kept")))
    for name in names:
        refuse_leaking_forecasts(complete, name, name, "that each was made before its row's month began")
    absent = {"market_cap": pl.Float64, "Exchange": pl.String, "RiskFree": pl.Float64}
    if "bid_ask_spread" in complete and not complete["bid_ask_spread"].is_between(0, 2).all():
        raise InputError(f"{source.name} has a bid_ask_spread outside 0 to 2. Give it as a fraction of the price.")
    earlier = wide.filter(pl.col("month") < complete["month"].min())
    complete = complete.with_columns(pl.lit(None, kind).alias(n) for n, kind in absent.items() if n not in complete)
    industries = dict(enumerate(source.industries.names, FIRST_NAMED_INDUSTRY))
    return _Given(complete, names, counts.table(), earlier, features, industries)


def _widened(source: Source, rows: pl.DataFrame, described: list[str], column: str, models: list[str]) -> pl.DataFrame:
    """A row for each stock and month, and a column for each model. `pivot` takes several times the time and memory."""
    stocks = rows["stock"].cast(pl.Enum(rows["stock"].unique().sort())).to_physical()
    keys = rows["month"].to_physical().cast(pl.Int64) * 2**32 + stocks
    distinct = keys.unique().sort()
    places, chosen = distinct.search_sorted(keys).to_numpy(), np.empty(len(distinct), np.uint32)
    chosen[places] = np.arange(len(rows), dtype=np.uint32)
    wide = rows.select(*_KEYS, *described)[chosen]
    for name in described:
        given, kept = rows[name], wide[name].gather(places)
        differing = given.ne_missing(kept).arg_true()
        if given.dtype.is_float():
            # A copy may have passed through single precision.
            is_close = given.gather(differing).is_close(kept.gather(differing), rel_tol=1e-6, abs_tol=1e-6)
            differing = differing.filter(~is_close.fill_null(False))
        if len(differing):
            stock, month = rows.select(_KEYS).row(differing[0])
            raise InputError(
                f"{source.name} has more than one {name.lower().removeprefix('feature ')} for stock {stock} in "
                f"{month:%Y-%m}. Give every model's row the same."
            )
    forecasts = np.full((len(models), len(wide)), np.nan)
    forecasts[rows["model"].cast(pl.Enum(models)).to_physical().to_numpy(), places] = rows[column].to_numpy()
    return wide.with_columns(pl.Series(*named, nan_to_null=True) for named in zip(models, forecasts, strict=True))


def _return_column(source: Source) -> str:
    named = None if "ret" in source.entry.columns else source.find("excessreturn")
    if (column := named or source.column_for("ret")) is None:
        raise source.lacks("return", 'Name it, as in ret="gain".')
    return column


def _fields(
    source: Source, models: Sequence[str], features: Mapping[str, str]
) -> tuple[dict[str, Field], dict[str, str]]:
    """The fields that describe a row, and each model's column."""
    taken = {role: source.column_for(role) for role in _ROLES}
    for role in ("stock", "date"):
        if taken[role] is None:
            raise source.lacks(role, f'Name it, as in {role}="...".')
    taken |= {"ret": _return_column(source), "model": source.find("model")}
    if absent := [name for name in features if name not in source.columns]:
        raise source.lacks(absent[0], "Correct the name under features or neutral.")
    taken |= {key: name for name, key in features.items()}
    readers = {
        "stock": source.stock,
        "date": source.month,
        "industry": source.industry,
        "exchange": lambda column: Label(source.place(column), pl.String, parse_exchanges),
        "model": lambda column: Label(source.place(column), pl.String, list),
    }
    fields: dict[str, Field] = {
        "month" if role == "date" else role: readers.get(role, source.number)(column)
        for role, column in taken.items()
        if column is not None
    }
    if absent := [name for name in models if plain_name(name) not in source.columns]:
        raise source.lacks(absent[0], "Correct the name under models.")
    others = [name for name in source.columns if name not in taken.values() and bare_name(name) not in IDENTIFIERS]
    usual = source.find(*_FORECAST_NAMES)
    if not (chosen := [plain_name(name) for name in models or ([usual] if usual else others)]):
        raise source.lacks("forecast", "Add one.")
    names = [source.table.header[source.place(column)] for column in chosen]
    if "model" in fields and len(chosen) > 1:
        raise InputError(f"{source.name} has a column model, so name its one column of forecasts with models.")
    if models:
        names = [name + _SET_APART if name in COLUMN_NAMES and name != "forecast" else name for name in names]
    _check_names(names)
    return fields, dict(zip(names, chosen, strict=True))


def _check_names(models: Sequence[str]) -> None:
    if taken := [name for name in models if name != "forecast" and name in (None, "", "input", "ret", *COLUMN_NAMES)]:
        raise InputError(f"{taken[0]!r} cannot name a model. Rename it, or name the columns of forecasts with models.")
