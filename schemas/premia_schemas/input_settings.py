"""Settings that say how input files are read."""

from typing import Literal, Self
from zoneinfo import ZoneInfo

from pydantic import Field, field_validator, model_validator

from premia_schemas.section import Section

ColumnRole = Literal[
    "stock", "date", "ret", "market_cap", "price", "industry", "exchange", "common_stock",
    "close", "adjusted_close", "high", "low", "volume", "shares",
]  # fmt: skip

_COLUMNS_BY_ROLE = {
    "characteristics": {
        "stock",
        "date",
        "ret",
        "market_cap",
        "price",
        "industry",
        "exchange",
        "common_stock",
    },
    "signals": {"stock", "date"},
    "prices": {"stock", "date", "close", "adjusted_close", "high", "low", "volume", "shares", "industry"},
    "industries": {"stock", "industry"},
}
_ROLE_OF_SETTING = {
    "known_at": "characteristics",
    "return_month": "characteristics",
    "return_kind": "characteristics",
    "lag_months": "signals",
    "max_age_months": "signals",
}


class InputFile(Section):
    """One `[[inputs]]` entry. A vendor's file needs only its path."""

    path: str
    """A file, or a folder of one price file a ticker. Relative to the study folder unless absolute."""
    role: Literal["characteristics", "signals", "prices", "industries"] | None = None
    """What a table of your own holds. Vendors' files are recognised by their columns."""
    columns: dict[ColumnRole, str] = Field(default_factory=dict)
    """Your names for the columns that are not features, such as { stock = "isin", ret = "gain" }."""
    ignore: tuple[str, ...] = ()
    """Columns to leave unread."""
    known_at: Literal["month_start", "month_end"] | None = None
    """For your own characteristics: were a row's values known at the start of its month, or at the end?"""
    return_month: Literal["same", "next"] | None = None
    """For your own characteristics: was a row's return earned in the row's month, or in the next?"""
    return_kind: Literal["total", "excess"] | None = None
    """For your own characteristics: is the return total, or already in excess of the risk-free rate?"""
    return_unit: Literal["fraction", "percent"] | None = None
    """Whether 5% is written 0.05 or 5. Unless set: percent for French's factors, otherwise fractions."""
    lag_months: int | None = Field(None, ge=0, le=1200)
    """Required for signals: a value becomes known this many months after its date."""
    max_age_months: int | None = Field(None, ge=1, le=1200)
    """Required for signals: once known, a value is used for at most this many months."""
    date_order: Literal["day_first", "month_first"] | None = None
    """How to read 01/02/2024. Needed only when no date in the file settles it."""
    decimal_mark: Literal[".", ","] | None = None
    """How to read 1,234 and 1.234. Needed only when no number in the file settles it."""
    sheet: str | None = None
    """The sheet of a workbook. Unless set: the one named Monthly, or the only one that holds a table."""
    encoding: str | None = None
    """The encoding of a text file that is not UTF-8, such as "cp1252", "gbk" or "shift_jis"."""
    time_zone: str | None = None
    """The market's time zone, such as "Asia/Tokyo", for dates that are stamped in another, such as UTC."""
    missing: tuple[str | float, ...] = ()
    """Further codes that stand for a missing value, such as [-999, "n.m."]."""

    @field_validator("encoding")
    @classmethod
    def _check_encoding(cls, name: str | None) -> str | None:
        try:
            "".encode(name or "utf-8")
        except LookupError:
            raise ValueError(f'{name!r} is not a text encoding. Use a name such as "cp1252" or "gbk"') from None
        return name

    @field_validator("time_zone")
    @classmethod
    def _check_time_zone(cls, name: str | None) -> str | None:
        try:
            ZoneInfo(name or "UTC")
        except (KeyError, ValueError, OSError):
            raise ValueError(f'{name!r} is not a time zone. Use a name such as "Asia/Tokyo"') from None
        return name

    @model_validator(mode="after")
    def _check_settings_suit_role(self) -> Self:
        for setting, role in _ROLE_OF_SETTING.items():
            if getattr(self, setting) is not None and self.role != role:
                raise ValueError(f'{setting} applies only with role = "{role}"')
        if self.role == "signals" and None in (self.lag_months, self.max_age_months):
            raise ValueError('role = "signals" needs both lag_months and max_age_months')
        if (self.return_month is None) != (self.return_kind is None):
            raise ValueError("return_month and return_kind must be set together")
        if self.return_month is not None and self.known_at is None:
            raise ValueError("return_month needs known_at")
        if self.return_unit is not None and self.role not in (None, "characteristics"):
            raise ValueError(f'return_unit does not apply with role = "{self.role}"')
        return self

    @model_validator(mode="after")
    def _check_columns_suit_role(self) -> Self:
        if not self.columns:
            return self
        if self.role is None:
            raise ValueError("columns needs a role, which says what the table holds")
        allowed = _COLUMNS_BY_ROLE[self.role]
        if unsuited := sorted(set(self.columns) - allowed):
            raise ValueError(
                f'with role = "{self.role}", columns takes {", ".join(sorted(allowed))}, not {unsuited[0]}'
            )
        mapped = [name.strip().lower() for name in self.columns.values()]
        for name in mapped:
            if mapped.count(name) > 1 or name in (ignored.strip().lower() for ignored in self.ignore):
                raise ValueError(f"column {name} is named twice in columns and ignore")
        return self
