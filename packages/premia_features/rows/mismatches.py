"""Errors for inputs that have nothing in common."""

import polars as pl

from premia_schemas.errors import InputError


def input_names(rows: pl.DataFrame) -> str:
    return ", ".join(sorted(rows["input"].drop_nulls().unique()))


def no_shared_months(one: pl.DataFrame, other: pl.DataFrame) -> InputError:
    def span(rows: pl.DataFrame) -> str:
        first, last = rows["month"].unique().sort().gather([0, -1])
        return f"{input_names(rows)} ({first:%Y-%m} to {last:%Y-%m})"

    return InputError(f"{span(one)} and {span(other)} share no months. Use files that cover the same years.")


def no_shared_stocks(rows: pl.DataFrame, name: str, other: pl.DataFrame) -> InputError:
    return InputError(
        f"{input_names(rows)} and {name} share no stock in any month: one has names like "
        f"{rows['stock'].first()!r}, the other like {other['stock'].first()!r}. Use the same identifier in both."
    )
