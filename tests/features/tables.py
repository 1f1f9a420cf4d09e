"""Small input files written by hand, and the panel that the real pipeline makes of them."""

from datetime import date
from types import SimpleNamespace

import polars as pl

from premia_features.panel import build_panel
from premia_features.rows.stock_months import stock_months
from premia_schemas.panel_settings import PanelSettings
from premia_sources.reading import read_inputs


def month_ends(first, count):
    return pl.date_range(first, date(2100, 1, 1), "1mo", eager=True).head(count).dt.month_end().to_list()


def write(folder, name, rows):
    pl.DataFrame(rows, infer_schema_length=None).write_csv(folder / name)
    return {"path": str(folder / name)}


def goyal_rows(months):
    """Every value moves each month, so a wrong lag always shows."""
    return [
        {
            "yyyymm": f"{month:%Y%m}",
            "Index": 100 + n,
            "D12": 2 + n / 10,
            "E12": 5 + n / 5,
            "b/m": 0.5 + n / 100,
        }
        | {
            "tbl": 0.01 + n / 1000,
            "AAA": 0.05,
            "BAA": 0.06 + n / 1000,
            "lty": 0.08,
            "ntis": n / 500,
            "svar": n / 1e4,
        }
        for n, month in enumerate(months)
    ]


def build(entries, **settings):
    entries = [entry if isinstance(entry, dict) else {"path": str(entry)} for entry in entries]
    settings = PanelSettings(inputs=entries, **settings)
    source = stock_months(read_inputs(settings.inputs, settings.reading), settings)
    years = []
    summary = build_panel(source, settings.features, years.append)
    years.sort(key=lambda built: built.year)
    tables = {
        name: pl.concat(getattr(year, name) for year in years) for name in ("panel", "raw", "macro", "descriptors")
    }
    found = {"accounting": source.accounting, "caveats": source.caveats, "notes": source.notes}
    return SimpleNamespace(**tables, **vars(summary) | found, leak_caveats=getattr(summary, "caveats", []))
