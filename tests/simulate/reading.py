"""Joins a simulated market's files without premia's own readers, so that each can check the other."""

import polars as pl

KEY = ["stock", "month"]


def read(path):
    """Letter codes become null."""
    return pl.read_csv(path, infer_schema=False).cast(pl.Float64, strict=False)


def keyed(table, stock, day):
    month = pl.col(day).cast(int).cast(str).str.to_date("%Y%m%d").dt.month_end()
    return table.with_columns(stock=pl.col(stock).cast(int).cast(str), month=month)


def moved_on(table, months):
    return table.with_columns(pl.col("month").dt.offset_by(f"{months}mo").dt.month_end())


def read_panel(folder):
    crsp = keyed(read(folder / "crsp.csv"), "PERMNO", "date").unique().drop("simulated")
    goyal = read(folder / "goyal.csv").select(
        month=pl.date(pl.col("yyyymm") // 100, pl.col("yyyymm") % 100, 1),
        rf=(1 + pl.col("tbl")) ** (1 / 12) - 1,
        tms=pl.col("lty") - pl.col("tbl"),
    )
    before = crsp.select(*KEY, last_ret="RET", last_cap=pl.col("PRC").abs() * pl.col("SHROUT"))
    stand_in = pl.when(pl.col("EXCHCD") == 3).then(-0.55).otherwise(-0.3)
    delisting = pl.coalesce("DLRET", pl.when(pl.col("DLSTCD") >= 500).then(stand_in), 0)
    return (
        keyed(read(folder / "datashare.csv"), "permno", "DATE")
        .join(crsp, on=KEY, validate="1:1")
        .join(moved_on(before, 1), on=KEY)
        .join(moved_on(goyal, 1), on="month")
        .join(pl.read_parquet(folder / "truth.parquet"), on=KEY, validate="1:1")
        .with_columns(excess=(1 + pl.col("RET")) * (1 + delisting) - 1 - pl.col("rf"))
        .sort(KEY)
    )
