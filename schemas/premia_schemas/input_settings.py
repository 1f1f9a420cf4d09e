"""Settings that say how input files are read."""

from typing import Literal

from pydantic import Field

from premia_schemas.section import Section


class InputFile(Section):
    """One `[[inputs]]` entry. A vendor's file needs only its path."""

    path: str
    """A file, or a folder of one price file a ticker. Relative to the study folder unless absolute."""
    role: Literal["characteristics", "signals", "prices", "industries"] | None = None
    """What a table of your own holds. Vendors' files are recognised by their columns."""


class ReadingSettings(Section):
    """How values in the input files are understood."""

    close_is_adjusted: bool = False
    """Whether a lone `close` column is adjusted for later splits and dividends."""
    max_price_return: float = Field(50.0, gt=0)
    """A monthly return from prices above this (50 is +5,000%) is a bad tick, and counts as missing."""
    delisting_return_nyse_amex: float = Field(-0.30, ge=-1)
    """Stands in for a missing CRSP delisting return after a delisting for poor performance."""
    delisting_return_nasdaq: float = Field(-0.55, ge=-1)
    """The same on Nasdaq."""
