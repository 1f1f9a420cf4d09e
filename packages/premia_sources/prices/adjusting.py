"""Makes a lone close give total returns, from the returns, splits, dividends or factors beside it.

Vendors put such columns beside closes that are adjusted already, so each is applied only if the close's own moves
show that it lacks what the column holds.
"""

from collections.abc import Sequence
from math import exp, log

import polars as pl

from premia_schemas.accounting import RowAccounting
from premia_schemas.errors import EntryError, InputError
from premia_schemas.reading_settings import ReadingSettings
from premia_sources.messages import IN_ENTRY, listing
from premia_sources.prices.levels import split_like
from premia_sources.prices.price_file import FOLLOWS, IN_ONE_FILE, IS_LONE, OTHER, PriceFile, log_move
from premia_sources.prices.recognition import columns_for

_PLAIN_SPLIT = log(1.2)
_ROUNDING = 0.002
_LARGEST_STANDARD_ERROR = 0.2
_LONGEST_DAILY_STEP, _LONGEST_MONTHLY_STEP = 21, 45
_SPLIT_RATIOS = (2, 3, 4, 5, 7, 8, 10, 20)
_NEARNESS = 0.02
_A_DAYS_MOVE, _DAYS_A_YEAR = 0.04, 250
_FEWEST_SPLITS, _MOST_YEARS_A_SPLIT = 4, 100
_ROWS_TRIED, _FOLLOWS_WITHIN, _MOSTLY = 100_000, 0.1, 0.9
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
    others = [name for name in rows.columns if name.startswith(OTHER)]
    if others and (lacking is None or not (lacking != 0).any()):
        lacking = _from_other_columns(rows, others, daily, files)
    rows = rows.drop(*given, *others)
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
    forms = {"fraction": ret.log1p(), "percent": (ret / 100).log1p(), "log": ret}
    gaps = rows.select(**{name: _gap(form, daily) for name, form in forms.items()})
    sizes = gaps.filter(rows.select(_MOVE != 0).to_series()).select(pl.all().abs().quantile(0.75)).row(0, named=True)
    best = min(sizes, key=lambda name: float("inf") if sizes[name] is None else sizes[name])
    if sizes[best] is None or sizes[best] > rows.select(_MOVE.abs().quantile(0.75)).item() / 2:
        accounting.note("The returns beside the close are not those of the same dates, and were not read.")
        return None
    return gaps[best].fill_null(0) if (gaps[best].abs() > _ROUNDING).any() else None


def _gap(log_return: pl.Expr, daily: bool) -> pl.Expr:
    """What the close's move lacks of a return. After missing rows the two need not span the same days."""
    is_next = pl.col("date").diff().dt.total_days() <= (_LONGEST_DAILY_STEP if daily else _LONGEST_MONTHLY_STEP)
    return pl.when(is_next & log_return.is_finite()).then(log_return - _MOVE)


def _from_other_columns(
    rows: pl.DataFrame, others: Sequence[str], daily: bool, files: Sequence[PriceFile]
) -> pl.Series | None:
    """The same from a column of any name that holds the total return, the last close after events, or an index.

    Such a column follows the close on most dates, and parts from it only to add a dividend or to undo a jump.
    """
    found: list[tuple[bool, float, str, pl.Series]] = []
    for name in others:
        value = pl.col(name)
        gaps = {
            "fraction": _gap(value.log1p(), daily),
            "percent": _gap((value / 100).log1p(), daily),
            "last close": _gap((pl.col("adjusted_close") / value).log(), daily),
            "index": pl.when(IN_ONE_FILE, log_move(name).is_finite()).then(log_move(name) - _MOVE),
        }
        tried = rows.filter(value.is_not_null()).head(_ROWS_TRIED)
        for form, gap in gaps.items():
            if not tried.select((gap / _MOVE).abs().filter(_MOVE != 0).median() < _FOLLOWS_WITHIN).item():
                continue
            lacking = rows.select(gap.fill_null(0)).to_series()
            size = pl.lit(lacking)
            mends = (size > 0) | ((_MOVE + size).abs() < _MOVE.abs() / 2)
            mended, whole = rows.select(mended=(size**2).filter(mends).sum(), whole=(size**2).sum()).row(0)
            if mended > _MOSTLY * whole and (lacking.abs() > _ROUNDING).any():
                found.append((form != "index" or _meets_the_close(rows, name), mended, name, lacking))
    if not found:
        return None
    is_sure, _, name, lacking = max(found, key=lambda candidate: candidate[:3])
    column = name.removeprefix(OTHER)
    source = next((file.source for file in files if column in file.source.columns), files[0].source)
    if not is_sure:
        # A market cap does the same, where firms issue shares and buy none back.
        raise EntryError(
            f"{source.name}: {column} follows the close except on some dates, as a total return index does. If it is "
            f'one, set columns = {{ adjusted_close = "{column}" }} {IN_ENTRY}; if not, set ignore = ["{column}"].'
        )
    source.accounting.note(f"In {source.name}, {column} gives the splits and dividends that the close lacks.")
    return lacking


def _meets_the_close(rows: pl.DataFrame, name: str) -> bool:
    """An adjusted close equals the close on the first day or the last."""
    apart = (pl.col(name) / pl.col("adjusted_close") - 1).abs()
    nearest = rows.group_by("stock").agg(apart=pl.min_horizontal(apart.first(), apart.last()))
    return bool(nearest.select(pl.col("apart").median() < _NEARNESS).item())


def _from_events(
    rows: pl.DataFrame, factors: Sequence[str], files: Sequence[PriceFile], settings: ReadingSettings
) -> pl.Series:
    lacking = pl.zeros(rows.height, eager=True)
    for name in factors:
        lacking += _from_ratios(rows, name, lacking, otherwise=True)
    if "split" in rows.columns and not factors:
        lacking += _from_ratios(rows, "split", lacking, otherwise=not settings.close_is_adjusted)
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


def _from_ratios(rows: pl.DataFrame, name: str, found: pl.Series, otherwise: bool) -> pl.Series:
    """From a running factor, which keeps its value from row to row, or from a list of events, which is 1 between."""
    ratio = pl.when(pl.col(name) > 0).then(name)
    is_event = (ratio != 1).fill_null(False)
    if rows.select((is_event & is_event.shift() & FOLLOWS).sum() > is_event.sum() / 2).item():
        # Each download has its own base for a factor, as it has for an adjusted close.
        steps = rows.select(pl.when(IN_ONE_FILE).then(ratio.log().diff())).to_series()
        return _if_lacking(rows, steps, found, otherwise)
    # Some vendors date an event on the last day before it.
    on_the_day, on_the_eve = rows.select(
        day=pl.when(FOLLOWS).then(ratio.log()), eve=pl.when(FOLLOWS).then(ratio.log().shift())
    )
    shown = (_if_lacking(rows, steps, found, otherwise=False) for steps in (on_the_day, on_the_eve))
    return next((steps for steps in shown if (steps != 0).any()), _if_lacking(rows, on_the_day, found, otherwise))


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


def check_for_splits(rows: pl.DataFrame, files: Sequence[PriceFile]) -> None:
    """Refuses a lone daily close that falls by just a split's ratio far more often than by a little more or less.

    No one fall can be told from a crash, but crashes do not prefer a half or a third.
    """
    stays = (_MOVE + _MOVE.shift(-1)).abs() > _PLAIN_SPLIT
    # A price of a few ticks halves by moving one.
    is_fall = pl.col(IS_LONE) & (_MOVE < -_PLAIN_SPLIT) & stays & (pl.col("adjusted_close") > 1)
    falls = rows.select("stock", "date", "input", move=_MOVE, is_fall=is_fall).filter("is_fall")
    apart = pl.min_horizontal((pl.col("move") + log(ratio)).abs() for ratio in (1.5, *_SPLIT_RATIOS))
    near, beside = falls.filter(apart < _A_DAYS_MOVE), falls.filter(apart.is_between(_A_DAYS_MOVE, 2 * _A_DAYS_MOVE))
    years = rows[IS_LONE].sum() / _DAYS_A_YEAR
    if near.height < _FEWEST_SPLITS + 3 * beside.height or near.height * _MOST_YEARS_A_SPLIT < years:
        return
    examples = listing((f"{stock} on {day} (×{exp(move):.2f})" for stock, day, _, move, _ in near.iter_rows()), 5)
    source = next(file.source for file in files if file.name == near["input"][0])
    column = source.column_for("close")
    vouch = f'set columns = {{ adjusted_close = "{column}" }} {IN_ENTRY}' if column else "name the file adjusted_close"
    raise EntryError(
        f"The close in {source.name} seems not to be adjusted, so each split would be a loss: {examples}. Add an "
        f"adjusted close, or the splits or returns. If these falls are real, {vouch}."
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
