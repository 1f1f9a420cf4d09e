"""Settings that say how prices and returns are understood."""

from pydantic import Field

from premia_schemas.section import Section


class ReadingSettings(Section):
    """How values in the input files are understood."""

    close_is_adjusted: bool = True
    """Whether a lone `close` column is adjusted for later splits and dividends. If so, it serves for returns only."""
    close_is_traded: bool = False
    """Vouches that a close beside an adjusted close or a return is as traded. Otherwise it must show its splits."""
    one_download: bool = False
    """Vouches that price files that continue each other without overlapping were adjusted at the same time."""
    last_month_is_whole: bool = False
    """Vouches that the prices reach their last month's last trading day, where a holiday hides that they do."""
    max_price_return: float = Field(50.0, gt=0)
    """A monthly return from prices above this (50 is +5,000%) is a bad tick, and counts as missing."""
    delisting_return_nyse_amex: float = Field(-0.30, ge=-1)
    """Stands in for a missing CRSP delisting return after a delisting for poor performance."""
    delisting_return_nasdaq: float = Field(-0.55, ge=-1)
    """The same on Nasdaq."""
