"""Mean absolute SHAP values, from each year's sample."""

from collections.abc import Mapping, Sequence

import numpy as np
import polars as pl

from premia_explain.names import INDUSTRY
from premia_explain.shap.contributions import Contributions
from premia_schemas.arrays import Doubles


def absolute_sums(
    sample: Contributions, groups: pl.DataFrame, macro_variables: Sequence[str], themes: Mapping[str, str]
) -> pl.DataFrame:
    """group, level, name, sum_abs and sampled. `groups` has a Boolean column a group, for the sample's rows.

    A characteristic's predictors, and a theme's characteristics, are summed within a row first.
    """
    characteristics = sample.by_characteristic()
    by_theme: dict[str, Doubles] = {}
    for name, values in characteristics.items():
        theme = "industry" if name == INDUSTRY else themes[name]
        by_theme[theme] = by_theme.get(theme, 0) + values
    levels = {"predictor": sample.by_predictor(macro_variables), "characteristic": characteristics, "theme": by_theme}
    names = {
        "level": [level for level, own in levels.items() for _ in own],
        "name": [name for own in levels.values() for name in own],
    }
    sizes = np.abs([values for own in levels.values() for values in own.values()])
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
