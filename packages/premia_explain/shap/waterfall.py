"""The running total from a base value to a forecast."""

from collections.abc import Mapping

import polars as pl

from premia_explain.names import INDUSTRY


def largest(drivers: pl.DataFrame, count: int) -> list[str]:
    """The names with the largest absolute contributions, summed over however many rows each has."""
    sizes = drivers.group_by("name", maintain_order=True).agg(size=pl.col("contribution").abs().sum())
    return sizes.sort("size", descending=True, maintain_order=True)["name"].head(count).to_list()


def steps_to_forecast(drivers: pl.DataFrame, shown: list[str], meanings: Mapping[str, str]) -> pl.DataFrame:
    """name, value, meaning, and in percent contribution, start and end: the `shown` drivers, then the rest as one.

    `drivers` has name, value, contribution and base.
    """
    known = {**meanings, INDUSTRY: "two-digit SIC code"}
    named = pl.DataFrame({"name": shown, "meaning": [known[name] for name in shown]})
    steps = named.join(drivers.drop("base"), "name", maintain_order="left")
    if len(rest := drivers.filter(~pl.col("name").is_in(shown))):
        others = rest.select(pl.col("contribution").sum(), name=pl.lit(f"{len(rest)} more"), meaning=pl.lit("the rest"))
        steps = pl.concat([steps, others], how="diagonal")
    size = 100 * pl.col("contribution")
    end = 100 * drivers["base"][0] + size.cum_sum()
    return steps.with_columns(contribution=size, start=end - size, end=end)
