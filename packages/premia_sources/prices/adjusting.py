"""Makes a lone close give total returns, from the returns, splits, dividends or factors beside it.

Vendors put such columns beside closes that are adjusted already, so each is applied only if the close's own moves
show that it lacks what the column holds.
"""

from collections.abc import Sequence
from math import log

import polars as pl

from premia_schemas.accounting import RowAccounting
from premia_schemas.errors import EntryError, InputError
from premia_schemas.reading_settings import ReadingSettings
from premia_sources.messages import IN_ENTRY, listing
from premia_sources.prices.levels import split_like
from premia_sources.prices.price_file import FOLLOWS, IN_ONE_FILE, IS_LONE, PriceFile, log_move
from premia_sources.prices.recognition import columns_for

_PLAIN_SPLIT = log(1.2)
_ROUNDING = 0.002
_LARGEST_STANDARD_ERROR = 0.2
_LONGEST_DAILY_STEP, _LONGEST_MONTHLY_STEP = 21, 45
_SPLIT_RATIOS = (2, 3, 4, 5, 7, 8, 10, 20)
_NEARNESS = 0.02
_MOVE = log_move("adjusted_close")


def adjust_lone_closes(
    rows: pl.DataFrame, files: Sequence[PriceFile], daily: bool, settings: ReadingSettings, accounting: RowAccounting
) -> pl.DataFrame:
    """Leaves a lone close under `close` only if it is not the adjusted close over again."""
    factors = [name for name in rows.columns if name.startswith("factor_")]
    given = [name for name in ("ret", "split", "dividend", *factors) if name in rows.columns]
    lacking = _from_returns(rows, daily, accounting) if "ret" in given else None
    if lacking is None and rows[IS_LONE].any():
        lacking = _from_events(rows, factors, files, settings)
    rows = rows.drop(given)
    if lacking is not None and (lacking != 0).any():
        accounting.note(
            "The close lacks splits or dividends that the columns beside it give. The returns include them."
        )
        factor = rows.select("stock", lacking=lacking).select(pl.col("lacking").cum_sum().over("stock").exp())
        return rows.with_columns(pl.col("adjusted_close") * factor.to_series())
    if not rows[IS_LONE].any():
        return rows
    if "close" not in rows.columns:
        if given or not settings.close_is_adjusted:
            return rows
        raise InputError(
            f"{listing(dict.fromkeys(file.name for file in files))} has only an unadjusted close, so each split would "
            "be a return. Add an adjusted close, or the splits and dividends. If there were none, set "
            "close_is_adjusted = false under [reading]."
        )
    if not settings.close_is_adjusted:
        accounting.caveat(
            "The only price given is a close, taken both for returns and as the traded price. If it is adjusted, "
            "its level carries later splits and dividends into the features. If it is not, returns miss them."
        )
        return rows
    accounting.note(
        "A lone close is taken as adjusted for splits and dividends, and serves for returns only. "
        "If it is as traded, add an adjusted close, or the splits and dividends."
    )
    return (
        rows.drop("close") if rows[IS_LONE].all() else rows.with_columns(close=pl.when(~pl.col(IS_LONE)).then("close"))
    )


def _from_returns(rows: pl.DataFrame, daily: bool, accounting: RowAccounting) -> pl.Series | None:
    """What each log move of the close lacks of the return beside it. None if the return is not of that move."""
    ret = pl.col("ret")
    is_next = pl.col("date").diff().dt.total_days() <= (_LONGEST_DAILY_STEP if daily else _LONGEST_MONTHLY_STEP)
    forms = {"fraction": ret.log1p(), "percent": (ret / 100).log1p(), "log": ret}
    gaps = rows.select(**{name: pl.when(is_next & form.is_finite()).then(form - _MOVE) for name, form in forms.items()})
    sizes = gaps.filter(rows.select(_MOVE != 0).to_series()).select(pl.all().abs().quantile(0.75)).row(0, named=True)
    best = min(sizes, key=lambda name: float("inf") if sizes[name] is None else sizes[name])
    if sizes[best] is None or sizes[best] > rows.select(_MOVE.abs().quantile(0.75)).item() / 2:
        accounting.note("The returns beside the close are not those of the same dates, and were not read.")
        return None
    return gaps[best].fill_null(0) if (gaps[best].abs() > _ROUNDING).any() else None


def _from_events(
    rows: pl.DataFrame, factors: Sequence[str], files: Sequence[PriceFile], settings: ReadingSettings
) -> pl.Series:
    lacking = pl.zeros(rows.height, eager=True)
    for name in factors:
        # Each download has its own base for a factor, as it has for an adjusted close.
        steps = rows.select(pl.when(IN_ONE_FILE, pl.col(name) > 0).then(log_move(name))).to_series()
        lacking += _if_lacking(rows, steps, lacking, otherwise=True)
    if "split" in rows.columns and not factors:
        ratio = pl.col("split").fill_null(1)
        # A column that keeps its value from row to row is a running factor, not a list of events.
        runs = rows.select(((ratio != 1) & (ratio == ratio.shift()) & FOLLOWS).sum() > (ratio != 1).sum() / 2).item()
        steps = rows.select(pl.when(FOLLOWS).then(ratio.log().diff() if runs else ratio.log())).to_series()
        lacking += _if_lacking(rows, steps, lacking, otherwise=not settings.close_is_adjusted)
    elif not factors and {"shares", "market_cap"} & set(rows.columns):
        lacking += _from_shares(rows)
    if "dividend" not in rows.columns:
        return lacking
    paid = pl.when(FOLLOWS, pl.col("dividend") > 0).then(pl.col("dividend") / pl.coalesce(pl.col("^(traded_)?close$")))
    yields = rows.select(paid.log1p().fill_null(0)).to_series()
    # A factor that moves on the days of the dividends holds them already.
    if not (yields > 0).any() or (lacking.filter(yields > 0) != 0).sum() > (yields > 0).sum() / 2:
        return lacking
    is_unadjusted = (lacking != 0).any() or not settings.close_is_adjusted
    return lacking + yields if is_unadjusted or _lacks_dividends(rows, yields, files) else lacking


def _from_shares(rows: pl.DataFrame) -> pl.Series:
    """The splits that a close shows by halving as its shares double, or the like."""
    # A cap that stands still is stale, and would make a split of any crash.
    cap_move = pl.when(log_move("market_cap") != 0).then(log_move("market_cap"))
    issued = log_move("shares") if "shares" in rows.columns else cap_move - _MOVE
    splits = split_like(rows, pl.when(IS_LONE).then(issued))
    moves = rows.select(_MOVE).to_series().gather(splits["row"])
    shown = splits.filter((moves / splits["size"] + 1).abs() < 0.5)
    lacking = pl.zeros(rows.height, eager=True)
    return lacking.scatter(shown["row"], shown["size"]) if 2 * shown.height > splits.height else lacking


def _if_lacking(rows: pl.DataFrame, steps: pl.Series, found: pl.Series, otherwise: bool) -> pl.Series:
    """The log steps of a factor, with the sign that undoes the close's jumps; or zeros if the close has none."""
    steps = steps.fill_nan(None).fill_null(0)
    shown = ((rows.select(_MOVE).to_series() + found) / steps).filter(steps.abs() > _PLAIN_SPLIT).drop_nulls()
    if shown.len():
        share = float(shown.to_frame().select(pl.all().median()).item())
        return steps * (0 if abs(share) < 0.5 else -1 if share > 0 else 1)
    # Small steps are dividends, which can only add to a return.
    return steps * (0 if not otherwise else 1 if steps.sum() > 0 else -1)


def _lacks_dividends(rows: pl.DataFrame, yields: pl.Series, files: Sequence[PriceFile]) -> bool:
    """Whether the close falls by each dividend. Few or small ones are lost in its other moves."""
    source = next((file.source for file in files if columns_for(file.source, "dividend")), files[0].source)
    if "dividend" in source.entry.columns:
        return True
    move, paid = _MOVE - _MOVE.mean(), pl.lit(yields)
    fall, error = rows.select(
        fall=-(move * paid).sum() / (paid**2).sum(), error=move.std() / (paid**2).sum().sqrt()
    ).row(0)
    if error is not None and error < _LARGEST_STANDARD_ERROR:
        return bool(fall > 0.5)
    if source.find("stocksplits"):
        # yfinance's history lists dividends and splits beside a close that is adjusted for both.
        return False
    column = next(iter(columns_for(source, "dividend")), "dividend")
    raise EntryError(
        f"{source.name} has dividends beside a lone close, and does not show whether the close is adjusted for them. "
        f'If it is not, set columns = {{ dividend = "{column}" }} {IN_ENTRY}; if it is, set ignore = ["{column}"].'
    )


def note_likely_splits(prices: pl.DataFrame, accounting: RowAccounting) -> None:
    """The prices must be sorted by stock and date."""
    change = pl.col("adjusted_close") / pl.col("adjusted_close").shift()
    fold = pl.max_horizontal("change", 1 / pl.col("change"))
    jumps = (
        prices.select("stock", "date", change=pl.when(FOLLOWS).then(change))
        .filter(fold > 1.5, ~_is_undone(pl.col("change").shift()), ~_is_undone(pl.col("change").shift(-1)))
        .filter(pl.any_horizontal((fold / ratio - 1).abs() < _NEARNESS for ratio in _SPLIT_RATIOS))
        .sort("date", descending=True, maintain_order=True)
    )
    if jumps.height:
        examples = listing((f"{stock} on {day} (×{change:.2f})" for stock, day, change in jumps.iter_rows()), 5)
        # A jump in the last year is in the newest forecast's momentum.
        is_recent = prices.select(pl.col("date").max().dt.offset_by("-1y") < jumps["date"][0]).item()
        (accounting.caveat if is_recent else accounting.note)(
            f"Price jumps that look like splits, and are taken as returns: {examples}. "
            "If they are splits, give adjusted prices, in downloads that overlap."
        )


def _is_undone(neighbour: pl.Expr) -> pl.Expr:
    return ((pl.col("change") * neighbour).log().abs() < _PLAIN_SPLIT).fill_null(False)
