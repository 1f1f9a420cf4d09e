"""Settings that say how input files are read."""

from typing import Literal, Self
from zoneinfo import ZoneInfo

from pydantic import Field, field_validator, model_validator

from premia_schemas.inputs import COST_COLUMNS
from premia_schemas.registry import CHARACTERISTICS
from premia_schemas.section import Section

Role = Literal["characteristics", "signals", "returns", "prices", "industries", "factors", "macro", "links"]

_DESCRIBING = ("market_cap", "price", "industry", "exchange", "common_stock", "country")
_TRADING = ("high", "low", "volume", "shares")
_DELISTING = ("delisting_return", "delisting_code")
COLUMNS_BY_ROLE: dict[Role, tuple[str, ...]] = {
    "characteristics": ("stock", "date", "ret", *_DESCRIBING, *_DELISTING, *COST_COLUMNS),
    "signals": ("stock", "firm", "date", "release_date"),
    "returns": ("stock", "date", "ret", *_DESCRIBING, *_TRADING, *_DELISTING),
    "prices": (
        "stock", "date", "close", "adjusted_close", "traded_close", *_TRADING, "market_cap", "industry", "country",
        "ret", "split", "dividend", "adjustment_factor",
    ),
    "industries": ("stock", "industry"),
    "factors": ("date", "rf", "mkt_rf", "smb", "hml", "rmw", "cma", "mom"),
    "macro": ("date",),
    "links": ("stock", "firm", "start", "end"),
}  # fmt: skip
_ANY_ROLES_COLUMNS = frozenset().union(*COLUMNS_BY_ROLE.values())
# As keys of `columns`, these give a vendor's column its usual name back.
VENDOR_COLUMNS = frozenset((
    "permno", "yyyymm", "dlret", "dlstcd", "dlstdt", "dlpdt", "prc", "shrout", "vol", "shrcd", "exchcd", "siccd",
    "mthret", "mthcap", "mthprevcap", "mthprc", "mthvol", "mthdelflg", "dlyret", "primaryexch", "sharetype",
    "securitytype", "securitysubtype", "usincflg", "issuertype", "linktype", "linkprim",
    "id", "eom", "me", "excntry", "ret_exc_lead1m", "obs_main", "exch_main", "primary_sec", "common",
    "index", "d12", "e12", "ntis", "tbl", "lty", "baa", "aaa", "svar", "sic2", *CHARACTERISTICS,
))  # fmt: skip
_ROLES_OF_SETTING = {
    "known_at": ("characteristics",),
    "return_month": ("characteristics",),
    "return_kind": ("characteristics", "returns"),
    "lag_months": ("signals", "macro"),
    "max_age_months": ("signals",),
    "feature": ("characteristics", "signals"),
    "rate_period": ("factors",),
}


class InputFile(Section):
    """One `[[inputs]]` entry. A vendor's file needs only its path."""

    path: str
    """A file, or a folder of files of one kind. Relative to the study folder unless absolute."""
    role: Role | None = None
    """What a table of your own holds. Vendors' files are recognised by their columns."""
    columns: dict[str, str] = Field(default_factory=dict)
    """Your names for the columns that premia looks for, such as { stock = "isin", ret = "gain" }."""
    ignore: tuple[str, ...] = ()
    """Columns to leave unread."""
    known_at: Literal["month_start", "month_end"] | None = None
    """For your own characteristics: were a row's values known at the start of its month, or at the end?"""
    return_month: Literal["same", "next"] | None = None
    """For your own characteristics: was a row's return earned in the row's month, or in the next?"""
    return_kind: Literal["total", "excess"] | None = None
    """For your own characteristics or returns: is the return total, or already in excess of the risk-free rate?"""
    return_unit: Literal["fraction", "percent"] | None = None
    """Whether 5% is written 0.05 or 5. Unless set: fractions for stocks, and for factors what their size shows."""
    rate_period: Literal["month", "year"] | None = None
    """For factors: whether the risk-free rate is the month's return, as usual, or a yearly rate."""
    lag_months: int | None = Field(None, ge=0, le=1200)
    """For signals and macro variables: a value becomes known this many months after its date."""
    max_age_months: int | None = Field(None, ge=1, le=1200)
    """Required for signals: once known, a value is used for at most this many months."""
    feature: str | None = None
    """For a wide table of stocks by months: the name of what it holds. Unless set: the file's name."""
    date_order: Literal["day_first", "month_first", "year_first"] | None = None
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
        for setting, roles in _ROLES_OF_SETTING.items():
            if getattr(self, setting) is not None and self.role not in roles:
                raise ValueError(f"{setting} applies only with role = " + " or ".join(f'"{role}"' for role in roles))
        is_dated = self.lag_months is not None or "release_date" in self.columns
        if self.role == "signals" and not (is_dated and self.max_age_months):
            raise ValueError(
                'role = "signals" needs both lag_months and max_age_months. In place of the lag, columns may name '
                "a release_date"
            )
        if self.role == "macro" and not is_dated:
            raise ValueError('role = "macro" needs lag_months: 0 if a value is known by the end of its own month')
        if self.role == "characteristics" and (self.return_month is None) != (self.return_kind is None):
            raise ValueError("return_month and return_kind must be set together")
        if self.return_month is not None and self.known_at is None:
            raise ValueError("return_month needs known_at")
        if self.return_unit is not None and self.role not in (None, "characteristics", "returns", "factors"):
            raise ValueError(f'return_unit does not apply with role = "{self.role}"')
        return self

    @model_validator(mode="after")
    def _check_columns_suit_role(self) -> Self:
        allowed = _ANY_ROLES_COLUMNS if self.role is None else set(COLUMNS_BY_ROLE[self.role])
        if unsuited := sorted(set(self.columns) - allowed - VENDOR_COLUMNS):
            subject = "columns" if self.role is None else f'with role = "{self.role}", columns'
            raise ValueError(
                f"{subject} takes {', '.join(sorted(allowed))}, not {unsuited[0]}. It also takes vendors' names in "
                "lower case, such as dlret or d12"
            )
        mapped = [name.strip().lower() for name in self.columns.values()]
        for name in mapped:
            if mapped.count(name) > 1 or name in (ignored.strip().lower() for ignored in self.ignore):
                raise ValueError(f"column {name} is named twice in columns and ignore")
        return self
