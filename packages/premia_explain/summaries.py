"""SHAP values summed up: their mean size over a sample, and the running total to one forecast."""

from collections.abc import Mapping, Sequence

import numpy as np
import polars as pl

from premia_explain.parts import INDUSTRY, UNATTRIBUTED
from premia_explain.shapley import Contributions
from premia_schemas.arrays import Doubles
from premia_schemas.registry import UNATTRIBUTED_MEANING


def absolute_sums(
    sample: Contributions, groups: pl.DataFrame, macro_variables: Sequence[str], themes: Mapping[str, str]
) -> pl.DataFrame:
    """group, level, name, sum_abs and sampled. `groups` has a Boolean column a group, for the sample's rows.

    A characteristic's predictors, and a theme's characteristics, are summed within a row first.
    """
    characteristics = sample.by_characteristic()
    by_theme: dict[str, Doubles] = {}
    for name, values in characteristics.items():
        theme = name.lower() if name in (INDUSTRY, UNATTRIBUTED) else themes[name]
        by_theme[theme] = by_theme.get(theme, 0) + values
    levels = {"predictor": sample.by_predictor(macro_variables), "characteristic": characteristics, "theme": by_theme}
    names = {
        "level": [level for level, named in levels.items() for _ in named],
        "name": [name for named in levels.values() for name in named],
    }
    sizes = np.abs([values for named in levels.values() for values in named.values()])
    return pl.concat(
        pl.DataFrame({"group": group.name, **names, "sum_abs": sizes @ group.to_numpy(), "sampled": group.sum()})
        for group in groups
        if group.any()
    )


def mean_absolute(yearly: pl.DataFrame, by: Sequence[str]) -> pl.DataFrame:
    """Pools `absolute_sums` that have test_year, and as `weight` how many rows a sampled one stands for."""
    keys = [*by, "group"]
    # Counted apart from the names: an industry that has no dummy in some year contributes 0 there.
    years = yearly.unique(list(dict.fromkeys([*keys, "test_year"])), maintain_order=True)
    counts = years.group_by(keys).agg(rows=pl.col("sampled").dot("weight"), sampled=pl.col("sampled").sum())
    sums = yearly.group_by(*keys, "level", "name", maintain_order=True).agg(total=pl.col("sum_abs").dot("weight"))
    pooled = sums.join(counts, keys, maintain_order="left").with_columns(mean_abs=pl.col("total") / pl.col("rows"))
    total = pl.col("mean_abs").sum().over(*keys, "level")
    share = pl.when(total > 0).then(pl.col("mean_abs") / total)
    return pooled.select(*keys, "level", "name", "mean_abs", share=share, sampled=pl.col("sampled").cast(pl.Int64))


def largest(drivers: pl.DataFrame, count: int) -> list[str]:
    """The names with the largest absolute contributions, summed over however many rows each has."""
    sizes = drivers.group_by("name", maintain_order=True).agg(size=pl.col("contribution").abs().sum())
    return sizes.sort("size", descending=True, maintain_order=True)["name"].head(count).to_list()


def steps_to_forecast(drivers: pl.DataFrame, shown: list[str], meanings: Mapping[str, str]) -> pl.DataFrame:
    """name, value, meaning, and in percent contribution, start and end: the `shown` drivers, then the rest as one.

    `drivers` has name, value, contribution and base.
    """
    known = {**meanings, INDUSTRY: "the industry", UNATTRIBUTED: UNATTRIBUTED_MEANING}
    named = pl.DataFrame({"name": shown, "meaning": [known[name] for name in shown]})
    steps = named.join(drivers.drop("base"), "name", maintain_order="left")
    if len(rest := drivers.filter(~pl.col("name").is_in(shown))):
        others = rest.select(pl.col("contribution").sum(), name=pl.lit(f"{len(rest)} more"), meaning=pl.lit("the rest"))
        steps = pl.concat([steps, others], how="diagonal")
    size = 100 * pl.col("contribution")
    end = 100 * drivers["base"][0] + size.cum_sum()
    return steps.with_columns(contribution=size, start=end - size, end=end)
