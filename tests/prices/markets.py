"""A small market whose true returns, prices and shares are known, and the studies made of its files."""

from datetime import date
from itertools import count

import numpy as np
import polars as pl

from premia_features.rows.stock_months import stock_months
from premia_schemas.panel_settings import PanelSettings
from premia_sources.reading import read_inputs

_NUMBERS = count()


def market(stocks=12, years=4, daily=False, splits=False, seed=0):
    """Random walks that split 2 for 1 above 60. `factor` counts the shares that one of the first day's has become."""
    rng = np.random.default_rng(seed)
    days = pl.date_range(date(2012, 1, 1), date(2011 + years, 12, 31), eager=True).to_frame("date")
    days = days.filter(pl.col("date").dt.weekday() <= 5)
    if not daily:
        days = days.group_by(pl.col("date").dt.month_end().alias("month"), maintain_order=True).last().drop("month")
    drift, spread = (0.0008, 0.012) if daily else (0.015, 0.05)
    tables = []
    for number in range(stocks):
        ret = rng.normal(drift, spread, len(days)).round(6)
        value = 50 * np.cumprod(1 + ret)
        factor = 2 ** np.maximum.accumulate(np.ceil(np.log2(value / 60)).clip(0)) if splits else np.ones(len(days))
        columns = {
            "ret": ret,
            "value": value,
            "factor": factor,
            "traded": value / factor,
            "restated": value / factor[-1],
            "shares": 1000 * (number + 1) * factor,
            "volume": rng.integers(80, 120, len(days)) * factor,
        }
        tables.append(days.with_columns(**columns, ticker=pl.lit(f"S{number:02}"), permno=10001 + number))
    return pl.concat(tables).with_columns(later=pl.col("factor").last().over("ticker") / pl.col("factor"))


def changed(rows, factor, start, end=date.max, stock="S01", column="value"):
    """One stock's prices, multiplied from `start` to `end`."""
    is_changed = (pl.col("ticker") == stock) & pl.col("date").is_between(start, end)
    return rows.with_columns(pl.col(column) * pl.when(is_changed).then(factor).otherwise(1))


class Built:
    """The study's rows, from frames that are saved as CSV. An entry's settings may follow a frame in a tuple."""

    def __init__(self, folder, *tables, **settings):
        entries = []
        for table in tables:
            rows, entry = table if isinstance(table, tuple) else (table, {})
            path = rows
            if isinstance(rows, pl.DataFrame):
                rows.write_csv(path := folder / f"table{next(_NUMBERS)}.csv")
            entries.append({"path": str(path), **entry})
        settings = PanelSettings(inputs=entries, **settings)
        self.inputs = read_inputs(settings.inputs, settings.reading)
        built = stock_months(self.inputs, settings)
        self.features = set(built.sources)
        held = built.table.rows.select(name for name in built.table.features if name not in built.rows.columns)
        self.rows = built.rows.with_columns(pl.col("stock").cast(pl.String), *held[built.rows["Position"]])
        self.said = " ".join([*built.notes, *built.caveats])
        self.accounting = built.accounting

    def at(self, stock, year, month, column="excess_return"):
        return self.rows.filter(stock=str(stock), month=month_end(year, month))[column].item()

    def counted(self, outcome):
        return self.accounting.filter(pl.col("outcome").str.contains(outcome))["rows"].sum()


def month_end(year, month):
    return pl.select(pl.date(year, month, 1).dt.month_end()).item()


def true(rows, stock, year, month, column="ret"):
    """The month's return, or another column's last value."""
    values = rows.filter(pl.col("date").dt.month_end() == month_end(year, month), ticker=stock)[column]
    return (1 + values).product() - 1 if column == "ret" else values[-1]


def closes(rows):
    return rows.select("date", "ticker", close="value")
