"""Row accounting: whatever leaves a table is counted under a reason."""

import polars as pl

from premia_schemas.inputs import Count


def count_outcomes(rows: pl.DataFrame, outcome: pl.Expr) -> list[Count]:
    """How many of each input's rows meet each outcome."""
    counts = rows.lazy().group_by("input", outcome.alias("outcome")).len().collect()
    return sorted(Count(*line) for line in counts.iter_rows())


class Ledger:
    def __init__(self, counts: tuple[Count, ...] = ()) -> None:
        self.counts = list(counts)

    def keep(self, rows: pl.DataFrame, wanted: pl.Expr, otherwise: str) -> pl.DataFrame:
        """The rows that are `wanted`. The others, nulls included, are counted as dropped."""
        mask = rows.select(wanted.fill_null(False)).to_series()
        if mask.all():
            return rows
        self.counts += count_outcomes(rows.select("input").filter(~mask), pl.lit(f"dropped: {otherwise}"))
        return rows.filter(mask)

    def table(self) -> pl.DataFrame:
        schema = {"input": pl.String, "outcome": pl.String, "rows": pl.Int64}
        totals = pl.DataFrame(self.counts, schema, orient="row").group_by("input", "outcome").sum()
        return totals.filter(pl.col("rows") > 0).sort("input", pl.col("outcome").str.starts_with("dropped"), "outcome")
