"""Builds the panel from the inputs, by calendar year, with the fingerprints that say what changed."""

from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

import numpy as np
import polars as pl

from premia_models.splits import split_table, yearly_splits
from premia_schemas.errors import SettingsError
from premia_schemas.inputs import Inputs
from premia_schemas.panel_settings import PanelSettings
from premia_schemas.records import Fingerprints, InputSpan, PanelRecord, YearRecord
from premia_schemas.result_tables import checked_tables
from premia_schemas.settings import Settings
from premia_store.fingerprints import column_fingerprints, fingerprint
from premia_study.display import notebook_view
from premia_study.settings import changed

if TYPE_CHECKING:
    from premia_features.panel import PanelYear
    from premia_features.rows.stock_months import StockMonths

Tables = Mapping[str, pl.DataFrame]
PANEL_YEARS = "panel"


def survey(inputs: Inputs, settings: Settings) -> tuple["StockMonths", Settings, list[str]]:
    """Builds the rows, and narrows a preset's characteristics to those that the inputs have, with a note."""
    from premia_features.rows.stock_months import stock_months

    wanted = settings.features.characteristics
    source = stock_months(inputs, changed(settings, "features", characteristics="all"))
    absent = [] if wanted == "all" else [name for name in wanted if name not in source.sources]
    if not absent:
        return source, settings, []
    present = tuple(name for name in wanted if name in source.sources)
    if not present and not inputs.signals:
        raise SettingsError(
            f"The inputs have none of these characteristics: {', '.join(wanted)}. Choose another preset."
        )
    note = f"Left out, since the inputs do not have them: {', '.join(absent)}."
    return source, changed(settings, "features", characteristics=present), [note]


def build_years(
    read: Callable[[], Inputs], settings: PanelSettings, keep: Callable[[int, Tables, Mapping[str, str]], None]
) -> tuple[PanelRecord, dict[str, pl.DataFrame]]:
    """Hands `keep` each year's tables and their fingerprints, from several threads.

    A leak raises at the end, so use none until then.
    """
    from premia_features.panel import build_panel
    from premia_features.rows.stock_months import stock_months
    from premia_features.scaling import scaled_ranks

    inputs = read()
    with ThreadPoolExecutor(1) as meanwhile:
        # numba takes half a second to load, and aligning the inputs leaves a core free for that.
        meanwhile.submit(scaled_ranks, np.zeros(1, np.float32))
        source, spans, simulated = stock_months(inputs, settings), _spans(inputs), inputs.simulated
    described = pl.DataFrame({"input": list(inputs.layouts), "layout": list(inputs.layouts.values())})
    factors = {} if inputs.factors is None else {"factors": inputs.factors}
    factor_models = inputs.factor_models
    del inputs
    years: dict[int, YearRecord] = {}

    def take(built: "PanelYear") -> None:
        tables = {"panel": built.panel, "raw": built.raw, "descriptors": built.descriptors, "macro": built.macro}
        hashes = {name: column_fingerprints(table) for name, table in tables.items()}
        key = {name: fingerprint(columns) for name, columns in hashes.items()}
        keep(built.year, tables, key)
        years[built.year] = _year_record(built, hashes, key, source.macro_variables, settings.features.horizon)

    summary = build_panel(source, settings.features, take)
    years = dict(sorted(years.items()))
    versions = feature_versions([year.whole for year in years.values()])
    tables = {
        "accounting": source.accounting,
        "features": summary.features.with_columns(version=pl.col("feature").replace_strict(versions)),
        "leak_check": summary.leak_check,
        "industry_fill": summary.industry_fill,
        "inputs": described.with_columns(hash=pl.lit(None, pl.String)),
    }
    unchecked = ["The leak check is switched off."] if settings.features.leak_threshold == 1 else []
    record = PanelRecord(
        features=list(source.sources),
        macro_variables=list(source.macro_variables),
        horizon=settings.features.horizon,
        years=years,
        spans=spans,
        ranked=settings.features.scaling == "rank",
        factor_models=factor_models,
        industry_names=source.industry_names,
        simulated=simulated,
        notes=source.notes,
        caveats=[*summary.caveats, *source.caveats, *unchecked],
    )
    return record, checked_tables(tables) | factors


def feature_versions(years: Sequence[Fingerprints]) -> dict[str, str]:
    """A feature's version is a fingerprint of its scaled values, over the years given."""
    return {name: fingerprint([year.features[name] for year in years])[:12] for name in years[0].features}


def _year_record(
    built: "PanelYear",
    hashes: Mapping[str, dict[str, str]],
    key: Mapping[str, str],
    macro_variables: Sequence[str],
    horizon: int,
) -> YearRecord:
    def seen(
        rows: pl.DataFrame, panel: dict[str, str], macro: dict[str, str], descriptors: dict[str, str]
    ) -> Fingerprints:
        features = {name: panel[name] for name in built.raw.columns}
        keys = [panel[name] for name in ("stock", "month", "excess_return")]
        # As lists, because a fitted model knows its predictors only by their order.
        values = fingerprint([list(features.items()), keys, [(name, macro[name]) for name in macro_variables]])
        return Fingerprints(
            values=values,
            industries=panel["industry"],
            market_caps=panel["market_cap"],
            past=fingerprint([features, panel["stock"], panel["month"], panel["industry"], descriptors["last_return"]]),
            features=features,
            scored_months=rows["month"].filter(rows["excess_return"].is_not_null()).n_unique(),
        )

    whole = settled = seen(built.panel, hashes["panel"], hashes["macro"], hashes["descriptors"])
    if horizon > 1:
        panel, macro = (part.filter(pl.col("month").dt.month() + horizon <= 13) for part in (built.panel, built.macro))
        last_returns = built.descriptors.select("last_return").head(len(panel))
        settled = seen(panel, *map(column_fingerprints, (panel, macro, last_returns)))
    return YearRecord(
        address=(PANEL_YEARS, str(built.year), fingerprint(key)),
        rows=len(built.panel),
        scored_rows=built.panel["excess_return"].count(),
        whole=whole,
        settled=settled,
    )


def _spans(inputs: Inputs) -> dict[str, InputSpan]:
    tables = {
        "raw_characteristics": inputs.characteristics.rows if inputs.characteristics else None,
        "raw_returns": inputs.returns,
        "raw_prices": inputs.prices.rows if inputs.prices else None,
        "raw_macro": inputs.macro,
        "raw_factors": inputs.factors,
    }
    dates = {kind: rows["month" if "month" in rows else "date"] for kind, rows in tables.items() if rows is not None}
    return {
        kind: InputSpan(rows=len(days), first=str(days.min()), last=str(days.max())) for kind, days in dates.items()
    }


@dataclass(frozen=True)
class Check:
    accounting: pl.DataFrame
    split: pl.DataFrame
    features: pl.DataFrame
    leak_check: pl.DataFrame
    notes: list[str]
    simulated: bool

    @classmethod
    def of(cls, record: PanelRecord, tables: Tables, settings: Settings) -> Self:
        split = split_table(record.rows_by_year, yearly_splits(record.rows_by_year, settings.split).values())
        notes = [*record.notes, *record.caveats]
        return cls(tables["accounting"], split, tables["features"], tables["leak_check"], notes, record.simulated)

    def _repr_html_(self) -> str:
        tables = {"Rows": self.accounting, "Split": self.split}
        return notebook_view("The inputs are valid", tables, self.notes, self.simulated)
