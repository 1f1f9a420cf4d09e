"""Formats that store a type with each column: Parquet, Stata, SAS and R's."""

import io
import re
import warnings
from collections.abc import Iterator, Mapping
from itertools import count, takewhile
from pathlib import Path
from typing import Any, cast

import polars as pl

from premia_schemas.errors import EntryError, InputError
from premia_sources.column_names import bare_name, plain_name
from premia_sources.containers.frames import FrameTable
from premia_sources.containers.table import CELLS_A_BLOCK, ColumnTypes, Table, numbered_in_turn
from premia_sources.containers.text import encoding_error
from premia_sources.messages import IN_ENTRY, listing

# A number in one of these columns is no identifier, but stands for its value label.
_TEXT_IDENTIFIERS = ("ticker", "tic", "symbol", "isin", "cusip", "sedol", "ric")
_STATA_PERIODS = {"%tw": "1w", "%tm": "1mo", "%tq": "3mo", "%th": "6mo", "%ty": "1y"}


def readable(content: Path | bytes) -> Path | io.BytesIO:
    return content if isinstance(content, Path) else io.BytesIO(content)


class ParquetTable(Table):
    def __init__(self, name: str, content: Path | bytes) -> None:
        self._content = content
        with self._open() as file:
            self._stored_names: list[str] = file.schema_arrow.names
            described = (file.schema_arrow.pandas_metadata or {}).get("columns", ())
        self._periods = {column["field_name"] for column in described if column["numpy_type"].startswith("period[")}
        super().__init__(name, self._stored_names)

    def blocks(self, types: ColumnTypes) -> Iterator[pl.DataFrame]:
        positions = {self._stored_names[place]: str(place) for place in types}
        with self._open() as file:
            batches = file.iter_batches(CELLS_A_BLOCK // len(types), columns=list(positions))
            yield from numbered_in_turn(self._frame(batch).rename(positions) for batch in batches)

    def _frame(self, batch: Any) -> pl.DataFrame:
        """A pandas period is dated by its last day."""
        periods = sorted(self._periods.intersection(batch.schema.names))
        ends = [pl.from_pandas(batch.select([name]).to_pandas().reset_index()[name].dt.end_time) for name in periods]
        # A copy. Otherwise the whole file lives in pyarrow's memory, which is not given back when it is freed.
        others = pl.DataFrame(batch.drop_columns(periods)).select(pl.all().gather(pl.int_range(pl.len())))
        return pl.DataFrame([*others, *(end.cast(pl.Date) for end in ends)])

    def _open(self) -> Any:
        import pyarrow.parquet

        # Without a buffer size, pyarrow loads each row group whole, and that may be the whole file.
        return pyarrow.parquet.ParquetFile(readable(self._content), buffer_size=2**20, pre_buffer=False)


class StataTable(Table):
    def __init__(self, name: str, content: Path | bytes, head: bytes, encoding: str | None) -> None:
        import pyreadstat

        self._content = content
        # Before Stata 14, text was kept in whatever encoding the machine had.
        self._encoding = None if re.search(rb"<release>1(1[89]|2)", head) else encoding or "utf-8"
        _, about = pyreadstat.read_dta(readable(content), metadataonly=True, output_format="dict")
        super().__init__(name, about.column_names)
        formats = (about.original_variable_types[column] or "" for column in about.column_names)
        # encode turns tickers into 1, 2, 3, which mean other stocks in another file.
        self._labels = {
            name: labels for name, labels in about.variable_value_labels.items() if bare_name(name) in _TEXT_IDENTIFIERS
        }
        self._periods = [_STATA_PERIODS.get(written[:3]) for written in formats]

    def blocks(self, types: ColumnTypes) -> Iterator[pl.DataFrame]:
        import pandas  # type: ignore[import-untyped, unused-ignore]

        rows = CELLS_A_BLOCK // len(self.header)
        with pandas.read_stata(readable(self._content), chunksize=rows, convert_categoricals=False) as reader:
            yield from numbered_in_turn(
                pl.DataFrame({str(place): self._column(frame, place) for place in types}) for frame in reader
            )

    def _column(self, frame: Any, place: int) -> pl.Series:
        """pandas dates a period by its first day, when its values were not yet known."""
        column = cast(pl.Series, pl.from_pandas(frame.iloc[:, place]))
        if labels := self._labels.get(self.header[place]):
            return column.replace_strict(labels, default=column.cast(pl.String), return_dtype=pl.String)
        if self._encoding and column.dtype == pl.String and column.str.contains(r"[^\x00-\x7f]").any():
            column = self._decoded(column, self._encoding, place)
        period = self._periods[place]
        return column.dt.offset_by(period).dt.offset_by("-1d") if period else column

    def _decoded(self, texts: pl.Series, encoding: str, place: int) -> pl.Series:
        """pandas gives an old file's bytes as Latin-1."""
        try:
            return texts.replace({text: text.encode("latin1").decode(encoding) for text in texts.drop_nulls().unique()})
        except UnicodeDecodeError as error:
            raise encoding_error(f"{self.name}, column {self.header[place]},", encoding) from error


class SasTable(Table):
    def __init__(self, name: str, content: Path | bytes, is_transport: bool, encoding: str | None) -> None:
        self.name, self._content, self._is_transport, self._encoding = name, content, is_transport, encoding
        super().__init__(name, self._read(metadataonly=True).columns)

    def blocks(self, types: ColumnTypes) -> Iterator[pl.DataFrame]:
        positions = {self.header[place]: str(place) for place in types}
        # Each read starts over from the top of the file, so these blocks are larger.
        rows = 4 * CELLS_A_BLOCK // len(types)
        frames = (self._read(usecols=list(positions), row_offset=start, row_limit=rows) for start in count(0, rows))
        return numbered_in_turn(frame.rename(positions) for frame in takewhile(len, frames))

    def _read(self, **options: Any) -> pl.DataFrame:
        import pyreadstat

        read: Any = pyreadstat.read_xport if self._is_transport else pyreadstat.read_sas7bdat
        try:
            # With no encoding, the one that the file declares is used.
            frame, _ = read(readable(self._content), output_format="polars", encoding=self._encoding, **options)
        except (UnicodeDecodeError, pyreadstat.ReadstatError) as error:
            if isinstance(error, UnicodeDecodeError) or "encoding" in str(error):
                raise encoding_error(self.name, self._encoding or "utf-8") from error
            raise
        return cast(pl.DataFrame, frame)


def r_table(name: str, content: bytes, chosen: str | None, encoding: str | None) -> Table:
    """The data frame in an .rds or .RData file. rdata parses the file in Python, and runs none of its code."""
    import pandas
    import rdata

    def dates(days: Any, _: Mapping[str, Any]) -> Any:
        return pandas.to_datetime(pandas.Series(days, dtype=float), unit="D").array

    def stamps(seconds: Any, attributes: Mapping[str, Any]) -> Any:
        zone = str(attributes.get("tzone", [""])[0]) or "UTC"
        return pandas.to_datetime(pandas.Series(seconds, dtype=float), unit="s", utc=True).dt.tz_convert(zone).array

    def months(years: Any, _: Mapping[str, Any]) -> Any:
        count = (pandas.Series(years, dtype=float) * 12).round().astype("Int64")
        return (count // 12 * 100 + count % 12 + 1).array

    constructors = {**rdata.conversion.DEFAULT_CLASS_MAP, "Date": dates, "POSIXct": stamps, "yearmon": months}
    is_workspace = content.startswith(b"RD")
    with warnings.catch_warnings():
        # A tibble or a data.table is also a data frame, which rdata warns of.
        warnings.filterwarnings("ignore", "Missing constructor")
        warnings.filterwarnings("error", "Exception while decoding")
        parsed = rdata.parser.parse_data(content, extension=".rda" if is_workspace else ".rds")
        try:
            saved = rdata.conversion.convert(
                parsed, constructors, default_encoding=encoding or parsed.extra.encoding or "utf-8"
            )
        except UserWarning as error:
            raise encoding_error(name, encoding or "utf-8") from error
    objects = saved if isinstance(saved, dict) else {name: saved}
    frames = {str(key): value for key, value in objects.items() if isinstance(value, pandas.DataFrame)}
    if not frames:
        raise InputError(f"{name} holds no data frame. Convert its content with as.data.frame(), and save that.")
    found = [key for key in frames if chosen is None or plain_name(key) == plain_name(chosen)]
    if len(found) != 1:
        raise EntryError(f"{name} holds the data frames {listing(frames)}.", f"Set sheet to one {IN_ENTRY}.", "sheet")
    return FrameTable(name, frames[found[0]])
