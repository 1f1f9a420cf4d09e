"""Which stock-months are in the study. Nothing here may look at a row's own return."""

import polars as pl

from premia_features.months import delayed
from premia_features.rows.lookup import Lookup
from premia_features.rows.returns import Returns
from premia_schemas.accounting import RowAccounting
from premia_schemas.errors import SettingsError
from premia_schemas.inputs import CharacteristicsTable
from premia_schemas.panel_settings import UniverseSettings

_FEWEST_NYSE_STOCKS = 10


def listed_stocks(
    rows: pl.DataFrame, table: CharacteristicsTable, returns: Returns, accounting: RowAccounting
) -> pl.DataFrame:
    """Takes out stocks that the returns show to have left. Signals made from accounts outlive a stock by a year."""
    if returns.origin not in ("crsp", "prices") or table.layout not in ("long_table", "chen_zimmermann"):
        return rows
    if "ret" in table.rows:
        return rows
    # Prices give a stock a row in each month that follows a price; CRSP in each month of its listing.
    listed = returns.rows if returns.origin == "prices" else delayed(returns.rows, 1)
    at_start = Lookup(listed, rows).positions()
    is_gone = at_start.is_null()
    if "delisted" in listed:
        is_gone |= listed["delisted"].gather(at_start).fill_null(False)
    month, months = pl.col("month"), listed["month"].unique().sort()
    gone: pl.Expr = pl.when(month.is_in(months.implode())).then("Gone")
    if table.layout == "chen_zimmermann":
        # It is built on CRSP, so a month that CRSP has not reached holds only what is left of older accounts.
        gone = gone.fill_null(month > months[-1])
    else:
        # A stock that the returns have not yet named may just be missing from them. Past their end, no news comes.
        gone = (gone.forward_fill().fill_null(False) & pl.col("Seen").cum_max()).over("stock")
    flagged = rows.with_columns(Gone=is_gone, Seen=at_start.is_not_null())
    return accounting.filter(flagged, ~gone, "not listed in the returns when the month began").drop("Gone", "Seen")


def apply_universe(rows: pl.DataFrame, settings: UniverseSettings, accounting: RowAccounting) -> pl.DataFrame:
    cap, countries = pl.col("market_cap"), [name.strip().upper() for name in settings.countries]
    filters = [
        ("countries", "country", pl.col("country").is_in(countries), "in another country"),
        ("common_stock_only", "common_stock", pl.col("common_stock"), "not common stock"),
        # Before the filters that would move its breakpoint.
        (
            "min_market_cap_percentile",
            "market_cap",
            cap >= _size_breakpoint(rows, settings.min_market_cap_percentile),
            f"market cap below percentile {settings.min_market_cap_percentile:g}",
        ),
        ("exchanges", "exchange", pl.col("exchange").is_in(settings.exchanges), "on another exchange"),
        (
            "min_market_cap",
            "market_cap",
            cap >= settings.min_market_cap,
            f"market cap below {settings.min_market_cap:g}",
        ),
        ("min_price", "price", pl.col("price") >= settings.min_price, f"price below {settings.min_price:g}"),
    ]
    for setting, column, wanted, reason in filters:
        if not getattr(settings, setting):
            continue
        if column not in rows.columns or rows[column].null_count() == len(rows):
            raise SettingsError(
                f"universe.{setting} needs each stock's {column.replace('_', ' ')} as it stood at the time, "
                "which no input gives. Add that column, or remove the filter."
            )
        if column == "country":
            _check_countries(rows, countries)
        rows = accounting.filter(
            rows, pl.col(column).is_not_null(), f"{column.replace('_', ' ')} unknown, for a filter"
        )
        rows = accounting.filter(rows, wanted, reason)
        if rows.is_empty():
            raise SettingsError(f"universe.{setting} leaves no stock in any month. Check it against the inputs.")
    enough = pl.len().over("month") >= settings.min_stocks
    return accounting.filter(rows, enough, f"month with fewer than {settings.min_stocks} stocks")


def _size_breakpoint(rows: pl.DataFrame, percentile: float) -> pl.Expr:
    cap, market = pl.col("market_cap"), ["month", "country"] if "country" in rows else ["month"]
    on_nyse = cap.filter(pl.col("exchange") == "NYSE")
    of_nyse, of_all = (caps.quantile(percentile / 100, "linear") for caps in (on_nyse, cap))
    return pl.when(on_nyse.count() >= _FEWEST_NYSE_STOCKS).then(of_nyse).otherwise(of_all).over(market)


def _check_countries(rows: pl.DataFrame, countries: list[str]) -> None:
    present = rows["country"].drop_nulls().unique().sort().to_list()
    if absent := [name for name in countries if name not in present]:
        raise SettingsError(
            f"universe.countries names {', '.join(absent)}, which the inputs do not have. They have "
            f"{', '.join(present)}."
        )
